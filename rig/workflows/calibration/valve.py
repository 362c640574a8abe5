"""Weigh what a valve or pump gives. Nothing that flows here counts as an animal's fluid."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from math import ceil
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from rich.progress import track

from analysis.labels import counted
from hardware.board.limits import LIMITS
from hardware.errors import DeviceError
from hardware.reward.config import LineConfig
from hardware.reward.dosing import SIMULATED_CURVES, Dosing, ValveCurve, dosing, fit_valve
from hardware.reward.line import MAX_FLUSH_S, RewardLine
from hardware.signals import Delivery, Signal
from hardware.wired import open_device
from rig.config.calibrations import value
from rig.config.protocol import AnimalConfig
from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.session.disk import write_whole
from rig.simulation.bench import Bench
from rig.simulation.choice_policy import AnimalSpec
from rig.subjects import parsing
from rig.subjects.calibration_store import CalibrationStore
from rig.subjects.reservoir import Reservoir
from rig.workflows.calibration import prompts

_LENGTHS_MS = {"solenoid": (30, 70, 150, 300), "peristaltic": (1000, 2500, 5000, 8000)}
_OPEN_MS = {"solenoid": 3000, "peristaltic": 15_000}
"""In all, for each weighing: a few grams at a usual flow."""
_SETTLE_S = 0.15
"""Between pulses, for the pressure in the line to come back."""
_MOST_OPEN_MS = 300_000
_DRAFT_LASTS_S = 12 * 3600


class Weighing(NamedTuple):
    ms: float
    pulses: int
    grams: float | None = None


@contextmanager
def _open(rig: RigFile, line: str | None, doses: Dosing | None) -> Iterator[RewardLine]:
    with ExitStack() as stack:
        port = None
        if rig.lines[line].driver == "simulated":
            spec = AnimalSpec(AnimalConfig(), "gaze", 0)
            bench = stack.enter_context(closing(Bench(rig.model_copy(update={"gaze": None}), spec)))
            port = bench.ports[rig.device_of(line)]
        device = open_device(rig, rig.device_of(line), {line: doses}, port)
        yield stack.enter_context(closing(device)).lines[line]


def flush(rig: RigFile, line: str | None, seconds: float) -> None:
    """Run fluid through the line, with no calibration."""
    if not 0.01 <= seconds <= MAX_FLUSH_S:
        raise UserError(f"A flush lasts from 0.01 to {MAX_FLUSH_S:g} s, not {seconds:g} s.")
    with _open(rig, line, None) as outlet:
        prompts.pause("With no animal at the spout, put a cup under it")
        print(f"Flushing for {seconds:g} s. Ctrl-C stops it.", flush=True)
        curve = value(CalibrationStore(rig, "valve", line=line).usable())
        Reservoir(rig, line).take(curve.ml(1000 * seconds) if curve else 0.0)
        outlet.flush(seconds)
    print("Done. A flush is not counted in any ledger.")


def drop(rig: RigFile, line: str | None, ml: float, count: int) -> None:
    """Give rewards of a known size into a cup, to test the calibration."""
    doses = dosing(rig.lines[line], value(CalibrationStore(rig, "valve", line=line).usable()), line)
    doses.seconds(ml)
    if count * ml > doses.max_ml_per_minute:
        raise UserError(
            f"{count} drops of {ml:g} mL pass this rig's cap of {doses.max_ml_per_minute:.3g} mL "
            "a minute. Use fewer --pulses."
        )
    heard: SimpleQueue[Signal] = SimpleQueue()
    with _open(rig, line, doses) as outlet:
        outlet.device.start(heard.put)
        for number in range(count):
            time.sleep(_SETTLE_S)
            outlet.deliver(number, ml)
            Reservoir(rig, line).take(ml)
            while not isinstance(delivery := heard.get(), Delivery):
                pass
            if delivery.status != "confirmed":
                raise DeviceError(f"Drop {number + 1} is {delivery.status}: {delivery.detail}.")
    print(
        f"Gave {count} x {ml:g} mL, which should weigh {count * ml:.3g} g. "
        "Test drops are not counted in any ledger."
    )


def _planned(reward: LineConfig, lengths_ms: Sequence[float], pulses: int | None) -> list[Weighing]:
    kind = reward.kind
    lengths_ms, longest_ms = lengths_ms or _LENGTHS_MS[kind], 1000 * LIMITS[kind].max_pulse_s
    if len(set(lengths_ms)) < 3 or not all(1 <= ms <= longest_ms for ms in lengths_ms):
        raise UserError(
            f"Give three or more pulse lengths from 1 to {longest_ms:g} ms, each with its own --ms."
        )
    rows = [Weighing(ms, pulses or ceil(_OPEN_MS[kind] / ms)) for ms in sorted(set(lengths_ms))]
    if any(row.ms * row.pulses > _MOST_OPEN_MS for row in rows):
        raise UserError("One weighing would flow for over five minutes. Use fewer --pulses.")
    return rows


def _unfinished(draft: Path, reward: LineConfig) -> list[Weighing]:
    with suppress(OSError, ValueError, TypeError, KeyError):
        stored = json.loads(draft.read_bytes())
        fresh = time.time() - draft.stat().st_mtime < _DRAFT_LASTS_S
        if fresh and stored["device"] == [reward.driver, reward.kind]:
            return [Weighing(*row) for row in stored["rows"]]
    return []


def calibrate_valve(
    rig: RigFile, line: str | None, lengths_ms: Sequence[float], pulses: int | None, resume: bool
) -> Path:
    """Weigh, fit and save. Each weight is on disk once typed, so nothing is weighed twice."""
    reward = rig.lines[line]
    if reward.kind == "newera":
        raise UserError(
            "A syringe pump takes its volumes from syringe_diameter_mm, so there is nothing to "
            "fit. To test it, weigh what `--drop 0.5 --pulses 5` gives."
        )
    store = CalibrationStore(rig, "valve", line=line)
    draft = store.folder / "unfinished-valve.json"
    rows = _unfinished(draft, reward)
    if resume and not rows:
        raise UserError("No weighings from the last 12 hours are unfinished. Leave out --resume.")
    if not (resume or (rows and prompts.ask("Carry on with the unfinished weighings?"))):
        rows = _planned(reward, lengths_ms, pulses)
    draft.parent.mkdir(parents=True, exist_ok=True)

    def keep(number: int, grams: float) -> None:
        Reservoir(rig, line).take(grams)
        rows[number] = rows[number]._replace(grams=grams)
        stored = {"device": [reward.driver, reward.kind], "rows": rows}
        write_whole(draft, json.dumps(stored).encode())

    try:
        with _open(rig, line, None) as outlet:
            for number, row in enumerate(rows):
                if row.grams is None:
                    _pulse(reward, outlet, row)
                    keep(number, _ask_weight(reward, outlet, row))
            while isinstance(outcome := _review(rows), int):
                keep(outcome, _ask_weight(reward, outlet, rows[outcome]))
    except (UserError, DeviceError, KeyboardInterrupt) as error:
        if all(row.grams is None for row in rows):
            raise
        raise UserError(
            f"{str(error) or 'Stopped.'} Your weighings are kept: run this again with --resume."
        ) from None
    before = value(store.usable())
    path = store.save(outcome, ((r.ms, r.pulses, r.grams or 0) for r in rows))
    draft.unlink(missing_ok=True)
    if before:
        print(f"The flow is {outcome.ml_per_s / before.ml_per_s - 1:+.1%} on the last calibration.")
    if reward.driver != "simulated":
        doses = dosing(reward, outcome, line)
        print(f"Rewards may now be {doses.min_ml:.3g} to {doses.max_ml:.3g} mL.")
    return path


def _pulse(reward: LineConfig, outlet: RewardLine, row: Weighing) -> None:
    prompts.pause("Tare an empty cup and put it under the spout")
    what = f"{counted(row.pulses, 'pulse')} of {row.ms:g} ms"
    for _ in track(range(row.pulses), what, transient=True):
        outlet.pulse(row.ms)
        time.sleep(0 if reward.driver == "simulated" else _SETTLE_S)


def _ask_weight(reward: LineConfig, outlet: RewardLine, row: Weighing) -> float:
    usual = row.grams
    if usual is None and reward.driver == "simulated":
        usual = round(row.pulses * SIMULATED_CURVES[reward.kind].ml(row.ms), 4) or None
        print(f"The simulated scale reads {usual or 0:g} g.")
    return prompts.measurement(
        f"Grams from {row.pulses} x {row.ms:g} ms",
        lambda text: parsing.amount(text, "a weight of fluid", parsing.GRAMS, 0, 2000),
        lambda: _pulse(reward, outlet, row),
        usual,
    )


def _review(rows: list[Weighing]) -> ValveCurve | int:
    """The curve to save, or the weighing to change."""
    print("\n   Pulse ms  Pulses     Grams   mL each")
    for number, (ms, pulses, grams) in enumerate(rows, 1):
        print(f"{number:2} {ms:8g} {pulses:7} {grams:9g} {(grams or 0) / pulses:9.4f}")
    curve, fault = None, ""
    try:
        curve = fit_valve(*zip(*rows, strict=True))
        print(
            f"Flow {curve.ml_per_s:.3f} mL/s after a dead time of {curve.dead_time_ms:.1f} ms. "
            f"The worst weighing is {curve.worst_error:.1%} off the line."
        )
    except DeviceError as error:
        print(fault := str(error))
    prompt = f"{'Enter to save, or a' if curve else 'A'} row's number to change it: "
    while True:
        text = prompts.line(prompt)
        if not text and curve:
            return curve
        if text is None:
            raise UserError(fault)
        if text in map(str, range(1, len(rows) + 1)):
            return int(text) - 1
