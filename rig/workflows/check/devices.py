"""Measurements on devices that are open."""

import time
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise
from math import isfinite
from statistics import median

import numpy as np

from analysis.labels import counted
from analysis.saccades import burst_interval_s
from hardware.board.driver import Board
from hardware.clock import now
from hardware.display import Display
from hardware.display.light import LATE_FRAMES, measure_light
from hardware.display.remote import check_timing
from hardware.errors import DeviceError
from hardware.gaze.config import GazeConfig
from hardware.gaze.inlet import GazeInlet
from hardware.signals import Link, Onset, Reading, Signal
from hardware.wiring import SIMULATED_STREAM, InputConfig
from rig.config.rigfile import RigFile
from rig.engine.gaze_health import GazeHealth
from rig.engine.gaze_trace import describe_bursts
from rig.simulation.wired import open_streams
from rig.workflows.check.finding import Finding, passed

_WALK = [1 << bit for bit in range(8)]
_SYNC_S = 5.0
_SLOW_S = 0.005
_SETTLE_S = 0.04
_SLOW_TRACKER_HZ = 110


def gaze_bytes_per_s(gaze: GazeInlet) -> float:
    """What a session writes for this tracker: two times, a position, and every raw channel."""
    return gaze.rate_hz * (24 + len(gaze.channel_labels) * np.dtype(gaze.channel_dtype).itemsize)


def tracker(config: GazeConfig, gaze: GazeInlet, seconds: float) -> Finding:
    """Watch the stream, and judge it by the rules of a session."""
    samples: list[tuple[float, float, float, float]] = []
    links: list[Signal] = []
    began_s = now()
    lost_at = gaze.channel_labels.index("lost_frames") if config.bridged else None
    lost: list[float] = []

    def take(t: float, x: float, y: float, raw: Sequence[float]) -> None:
        samples.append((now(), t, x, y))
        lost.append(0 if lost_at is None else raw[lost_at])

    gaze.start(take, links.append)
    time.sleep(seconds)
    ended_s = now()
    gaze.close()
    if links or len(samples) < 2:
        return Finding("FAILED", "The stream stopped. Restart the tracker's program.")

    health, fault = GazeHealth(config, gaze.rate_hz, began_s), ""
    for sample in samples:
        health.accept(*sample)
        fault = fault or health.fault
    health.tick(ended_s)
    stamps, ages_s = sorted(each[1] for each in samples), [at - t for at, t, _, _ in samples]
    rate_hz = (len(stamps) - 1) / max(stamps[-1] - stamps[0], 1e-6)
    seen = sum(isfinite(each[2]) for each in samples) / len(samples)
    text = (
        f"{rate_hz:.0f} Hz; longest gap {1000 * max(b - a for a, b in pairwise(stamps)):.1f} ms; "
        f"sample age {1000 * median(ages_s):.1f} ms, at most {1000 * max(ages_s):.1f}; "
        f"an eye in {seen:.0%} of samples."
    )
    if config.bridged:
        text += f" It lost {counted(lost[-1] - lost[0], 'frame')}."
    if fault := fault or health.fault:
        if "frozen" in fault:
            remedy = "Restart its program or, if it holds values by design, set [gaze] may_repeat."
        else:
            remedy = "Close other programs on both computers, and use a cable, not Wi-Fi."
        return Finding("FAILED", f"{text} A session would fault: {fault}. {remedy}")
    if (interval_s := burst_interval_s(stamps)) > 1 / _SLOW_TRACKER_HZ:
        return Finding("warning", f"{text} But {describe_bursts(interval_s)}.")
    if rate_hz < _SLOW_TRACKER_HZ:
        coarse = f"Reaction times will be good to only {1000 / rate_hz:.0f} ms: raise its rate."
        return Finding("warning", f"{text} {coarse}")
    return passed(config.driver, text)


def screen(rig: RigFile, display: Display) -> Finding:
    """Check flip timing. Opening has refused a real rig's bad screen, and a bench is warned."""
    if rig.screen.driver == "simulated":
        return Finding("simulated", f"No window; paced to {display.refresh_hz:g} Hz.")
    if display.light_delay_ms:
        text = "Flips do not wait for the refresh, so each session measures them by the photodiode."
        return Finding("warning", text)
    try:
        check_timing(rig.screen, display.refresh_hz if display.waits_for_refresh else None)
    except DeviceError as error:
        return Finding("warning", f"Fit for a bench only. {error}")
    return Finding("ok", f"{display.refresh_hz:.2f} Hz, and flips wait for the refresh.")


class WatchedBoard:
    """A started board, and every signal that it has sent."""

    def __init__(self, board: Board, driver: str) -> None:
        self.board, self.driver = board, driver
        self._heard: list[tuple[float, Signal]] = []
        board.start(lambda signal: self._heard.append((now(), signal)))

    def onsets(self, kind: str) -> list[Onset]:
        return [each for _, each in self._heard if isinstance(each, Onset) and each.kind == kind]

    def light_edges(self) -> list[float]:
        """When the photodiode has seen the light change."""
        return [each.time_s for each in self.onsets("light")]

    def pins(self, seconds: float) -> Finding:
        """Raise each code line in turn, and watch for this long and until a sync pulse."""
        began_s = now()
        for code in _WALK:
            self.board.code(code)
        time.sleep(seconds)
        while not self.onsets("sync") and now() < began_s + _SYNC_S:
            time.sleep(_SETTLE_S)
        clock = self.board.clock
        if lost := [each for _, each in self._heard if isinstance(each, Link)]:
            return Finding("FAILED", f"The link was lost: {lost[0].detail}.")
        if [each.number for each in self.onsets("code")] != _WALK or not self.onsets("sync"):
            return Finding("FAILED", "The board made no codes or no sync pulse. Reflash it.")
        text = (
            f"Raised D2 to D9 in turn, and A2 is pulsing: look for them on the recorder. The "
            f"board's clock is {clock.drift_ppm:+.0f} ppm off, and is followed to within "
            f"{1000 * clock.error_s:.1f} ms."
        )
        if clock.error_s > _SLOW_S:
            remedy = "Plug it straight into the computer, and close other programs."
            return Finding("warning", f"{text} That link is slow. {remedy}")
        return passed(self.driver, text)

    def input(self, name: str, config: InputConfig) -> Finding:
        """What an input did while `pins` watched."""
        heard = [(at, s) for at, s in self._heard if isinstance(s, Reading) and s.name == name]
        if not heard:
            return Finding("FAILED", "The board did not report it. Check the board's cable.")
        readings = [each for _, each in heard]
        text = f"On {config.pin}: {_volts(readings) if config.analogue else _presses(readings)}"
        if (late_s := max(at - each.time_s for at, each in heard)) > config.latency_s:
            remedy = "Close other programs, replace a worn switch, or raise max_latency_ms."
            return Finding("warning", f"{text} News took {1000 * late_s:.0f} ms. {remedy}")
        if not config.analogue and all(each.value for each in readings):
            other = "low" if config.down_is_high else "high"
            remedy = f'If nothing holds it, check its wiring or set down = "{other}".'
            return Finding("warning", f"{text} {remedy}")
        return passed(self.driver, text)


def _volts(readings: list[Reading]) -> str:
    volts = [each.value for each in readings]
    return f"now {volts[-1]:.2f} V, and from {min(volts):.2f} to {max(volts):.2f} during the check."


def _presses(readings: list[Reading]) -> str:
    presses = sum(each.value > 0 for each in readings[1:])
    times = "once" if presses == 1 else f"{presses} times"
    return f"now {'down' if readings[-1].value else 'up'}, and pressed {times} during the check."


def lsl_input(name: str, config: InputConfig, simulated: str | None, seconds: float) -> Finding:
    """Watch a channel, by the rules of a session."""
    heard: list[Signal] = []
    levels: list[float] = []
    with closing(open_streams({name: config}, simulated)) as inputs:
        inputs.start(heard.append, lambda name, t, level: levels.append(level))
        time.sleep(seconds)
        rate_hz = inputs.rates_hz[name]
    readings = [each for each in heard if isinstance(each, Reading)]
    faults = [each.detail for each in heard if isinstance(each, Link) and not each.up]
    if faults or not (readings or rate_hz is None):
        fault = faults[0] if faults else "no samples arrive"
        remedy = "Restart the program that publishes it, and use a cable, not Wi-Fi."
        return Finding("FAILED", f"A session would fault: {fault}. {remedy}")
    text = f"{rate_hz:.0f} Hz" if rate_hz else "Sent when it changes"
    text += f"; levels from {min(levels):.3g} to {max(levels):.3g}" if levels else ""
    text += "." if config.analogue or not readings else f"; {_presses(readings)}"
    return passed("simulated" if config.source_id == SIMULATED_STREAM else "lsl", text)


def light(rig: RigFile, display: Display, board: WatchedBoard) -> Finding:
    """Measure the delay from each flip to the photodiode's edge."""
    if rig.screen.photodiode == "none":
        return Finding("not measured", '[screen] photodiode is "none", so there is no patch.')
    if not board.board.has_light:
        return Finding("not measured", "There is no photodiode on the board.")
    try:
        delays_ms = measure_light(rig.screen, display, board.light_edges)
    except DeviceError as error:
        return Finding("FAILED", str(error))
    frame_s = 1 / display.refresh_hz
    error_ms = 1000 * board.board.clock.error_s
    usual_ms, low_ms, high_ms = median(delays_ms), min(delays_ms), max(delays_ms)
    text = (
        f"Median {usual_ms:.1f} ms, from {low_ms:.1f} to {high_ms:.1f} over {len(delays_ms)} "
        f"flips, each good to {error_ms:.1f} ms."
    )
    if usual_ms < -error_ms - 500 * frame_s:
        remedy = "Shield the photodiode, and set the backlight to full so that it does not flicker."
        return Finding("FAILED", f"{text} The light changes before the flip. {remedy}")
    if usual_ms < -error_ms:
        remedy = "Close other programs, and turn off the desktop's compositor."
        return Finding("warning", f"{text} Flips are stamped after their light. {remedy}")
    if usual_ms > 1000 * LATE_FRAMES * frame_s or high_ms - low_ms > 1000 * frame_s:
        remedy = "Turn off the monitor's picture processing and the desktop's compositor."
        return Finding("warning", f"{text} That is late or uneven. {remedy}")
    return passed(rig.screen.driver, text)
