"""Open a rig's devices. A simulated one is the real driver, connected to its simulator."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

from hardware import lsl
from hardware.board.driver import Board
from hardware.desktop.layout import CONSOLE_PX
from hardware.display import Display, Photodiode, loading_ahead, open_display
from hardware.errors import DeviceError
from hardware.gaze.inlet import GazeInlet
from hardware.lsl_inputs import LslInputs
from hardware.pointers import GAZE, TOUCH
from hardware.reward.dosing import Dosing
from hardware.signals import Onset, Signal
from hardware.sound.speaker import Speaker
from hardware.touch.driver import Touchscreen
from hardware.wired import WiredDevices
from rig.config.calibrations import Calibrations, value
from rig.config.rigfile import RigFile
from rig.session import log
from rig.simulation.bench import Bench
from rig.simulation.choice_policy import AnimalSpec
from rig.simulation.wired import open_streams


@dataclass(frozen=True)
class Devices:
    """Open, but not yet started. Only the pointers in use are opened."""

    display: Display
    wired: WiredDevices
    gaze: GazeInlet | None
    touch: Touchscreen | None
    speaker: Speaker | None
    streams: LslInputs | None
    bench: Bench | None


@contextmanager
def open_devices(
    rig: RigFile,
    pointers: Collection[str],
    calibrations: Calibrations,
    dosings: Mapping[str | None, Dosing],
    spec: AnimalSpec | None,
    *,
    calibrating: bool = False,
    console: bool = False,
    needs_sound: bool = False,
) -> Iterator[Devices]:
    """Call this from the main thread. `spec` is the animal for a bench.

    Unless the task `needs_sound`, a speaker that cannot be opened is left out.
    """
    lsl.configure(rig.lsl)
    with loading_ahead(rig.screen), ExitStack() as stack:
        bench = gaze = touch = speaker = streams = None
        if spec is not None:
            bench = Bench(rig, spec, every_device=len(pointers) > 1)
            stack.callback(bench.close)
        ports = bench.ports if bench else {}
        wired = WiredDevices(rig.without_unlisted([], []) if calibrating else rig, dosings, ports)
        stack.callback(wired.close)
        if GAZE.name in pointers and rig.gaze:
            source_id = bench.source_id if bench else None
            eye = value(calibrations.eye)
            gaze = GazeInlet(rig.gaze, rig.screen, eye, source_id=source_id, raw=calibrating)
            stack.callback(gaze.close)
        if TOUCH.name in pointers and rig.touch and rig.touch.driver != "window":
            plane = value(calibrations.touch)
            touch = Touchscreen(rig.touch, rig.screen, plane, ports.get("touch"))
            stack.callback(touch.close)
        if not calibrating:
            streams = open_streams(rig.inputs, bench.inputs_id if bench else None)
            stack.callback(streams.close)
        if rig.sound:
            try:
                speaker = Speaker(rig.sound, value(calibrations.sound), mute_noise=rig.bench)
                stack.callback(speaker.close)
            except DeviceError as error:
                if needs_sound:
                    raise
                log.tell(f"Warning: going on without the speaker, as no sound is planned. {error}")
        display = open_display(
            rig.screen,
            bench=rig.bench,
            beside_px=CONSOLE_PX * console,
            photodiode=_photodiode(wired.board),
        )
        stack.callback(display.close)
        if keys := {each.key: name for name, each in rig.inputs.items() if each.key}:
            display.watch_keys(keys)
        yield Devices(display, wired, gaze, touch, speaker, streams, bench)


def _photodiode(board: Board | None) -> Photodiode | None:
    """The board's, if it has one. Only a screen whose flips do not wait asks for its edges."""
    if not (board and board.has_light):
        return None
    heard: list[Signal] = []
    start = cache(lambda: board.start(heard.append))

    def edges() -> list[float]:
        start()
        return [each.time_s for each in heard if isinstance(each, Onset) and each.kind == "light"]

    return edges
