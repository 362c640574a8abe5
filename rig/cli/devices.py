"""The commands for a rig's devices: `check`, `refill`, and each kind of `calibrate`."""

import shutil
import textwrap
from collections import Counter

import typer

from rig.cli.options import Confirm, Rig, option
from rig.errors import UserError

_COLOURS = {"ok": "green", "warning": "yellow", "FAILED": "red"}
_PART, _STATUS = 22, 14
_LINE = option("--line NAME", "The NAME of a rewards.NAME section. Left out, the default line.")
_POINTS = option("--points N", "How many targets.", 9, min=5, max=9)
_REACH = option(
    "--reach-deg N", "How far out the targets lie. For the eye, 10 if that fits.", min=2
)
_SEED = option("--seed N", "The simulated animal's seed.", min=0)
_UNATTENDED = option(
    "--yes",
    "Save with no window, unless a point is missing or the mean error is over 1 degree.",
    False,
)


def check(
    rig: Rig,
    subject: str | None = option("--subject ID", "Also check this animal and its eye calibration."),
    protocol: str | None = option("--protocol NAME", "Its next protocol. By default, its last."),
    seconds: float = option(
        "--seconds N", "How long to watch the tracker and the inputs.", 2.0, min=0.5, max=600
    ),
) -> None:
    """Check every device, the disk and the calibrations. No fluid flows and no sound plays."""
    from rig.workflows.check.full import RigCheck

    def report(part: str, finding: tuple[str, str]) -> None:
        status, text = finding
        counts[status] += 1
        lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
        verdict = typer.style(status.ljust(_STATUS), fg=_COLOURS.get(status))
        typer.echo(f"{part}  ".ljust(_PART) + verdict + f"\n{' ' * (_PART + _STATUS)}".join(lines))

    if protocol and subject is None:
        raise UserError("A protocol is checked for one animal. Name it with --subject.")
    print(f"Checking {rig.name}{' (SIMULATED: a bench)' if rig.bench else ''}", flush=True)
    # Into a file, each finding stays on one line.
    width = max(30, shutil.get_terminal_size((10_000, 0)).columns - _PART - _STATUS - 1)
    counts: Counter[str] = Counter()
    RigCheck(rig, report).run(subject, protocol, seconds)
    if rig.bench:
        print("\nThis rig is a bench. Its simulated parts say nothing about any hardware.")
    if counts["FAILED"]:
        raise UserError(f"{counts['FAILED']} of the checks failed. Each names its remedy above.")
    warnings = counts["warning"]
    print("Nothing failed" + (f", with {warnings} to look into." if warnings else "."))


def refill(
    rig: Rig,
    line: str | None = _LINE,
    ml: float | None = option("--ml N", "What it holds, if it is not full."),
) -> None:
    """Record that a reservoir has been filled, even during a session."""
    from rig.subjects.reservoir import Reservoir

    if line not in rig.lines:
        raise UserError(f"Rig {rig.name} has no [rewards.{line}] section. Check --line.")
    print(f"The reservoir now counts as holding {Reservoir(rig, line).refill(ml):g} mL.")


def _require(rig: Rig, section: str, line: str | None = None) -> None:
    if rig.clock == "virtual":
        raise UserError("A rig in virtual time has no devices. To practise, use --rig simulated.")
    device = rig.rewards.get(line) if line else getattr(rig, section)
    if device is None:
        missing = f"rewards.{line}" if line else section
        raise UserError(f"Rig {rig.name} has no [{missing}] section. Add one to its file first.")
    if device.driver == "simulated":
        print(f"SIMULATED: this is practice, and no real {section} device will use it.")


def eye(
    rig: Rig,
    subject: str = option("--subject ID", "The animal's ID.", ...),
    auto: bool = option("--auto", "Accept steady fixations without a key.", False),
    points: int = _POINTS,
    repeats: int = option("--repeats N", "Readings of each target.", 3, min=1, max=5),
    size_deg: float = option("--size-deg N", "The targets' diameter.", 0.5, min=0.1, max=10),
    reach_deg: float | None = _REACH,
    reward_ml: float | None = option(
        "--reward-ml N", "For each target: 0.1, or 0 for none. Capped, and in the ledger.", min=0
    ),
    offset: tuple[float, float] | None = option(
        "--offset X Y", "With no targets: the raw reading at the centre."
    ),
    gain: tuple[float, float] | None = option(
        "--gain X Y", "With no targets: degrees per raw unit."
    ),
    seed: int | None = _SEED,
    yes: bool = _UNATTENDED,
) -> None:
    """Map one animal's gaze to degrees, with rewarded targets or by hand."""
    from rig.subjects import ledger, registry
    from rig.workflows.calibration import pointer

    _require(rig, "gaze")
    animal = (registry.simulated if rig.bench else registry.real)(rig.data, subject)
    if offset or gain:
        path = pointer.set_eye(rig, animal, offset, gain)
        print(f"Set by hand, so its error is not measured. Saved {path}")
        return
    options = pointer.CalibrationOptions(
        points, repeats, size_deg, reach_deg, reward_ml, auto, yes, seed
    )
    try:
        print(f"Saved {pointer.calibrate_eye(rig, animal, options)}")
    finally:
        if animal.exists:
            print(ledger.closing_line(animal))


def touch(
    rig: Rig,
    points: int = _POINTS,
    repeats: int = option("--repeats N", "Readings of each target.", 1, min=1, max=5),
    size_deg: float = option("--size-deg N", "The targets' diameter.", 1.0, min=0.1, max=10),
    reach_deg: float | None = _REACH,
    seed: int | None = _SEED,
    yes: bool = _UNATTENDED,
) -> None:
    """Map the touchscreen to the picture. You press the targets yourself."""
    from rig.workflows.calibration.pointer import CalibrationOptions, calibrate_touch

    _require(rig, "touch")
    options = CalibrationOptions(points, repeats, size_deg, reach_deg, unattended=yes, seed=seed)
    print(f"Saved {calibrate_touch(rig, options)}")


def joystick(
    rig: Rig,
    reach_deg: float = option(
        "--reach-deg N", "How far out the stick's stops lie.", 10.0, min=1, max=60
    ),
) -> None:
    """Map the joystick to degrees. You hold it at rest and at its four stops."""
    from rig.workflows.calibration.joystick import calibrate_joystick

    if rig.with_joystick().joystick_is_simulated:
        raise UserError("A simulated joystick needs no calibration.")
    if rig.joystick is None:
        raise UserError(f"Rig {rig.name} has no [joystick] section. Add one to its file first.")
    print(f"Saved {calibrate_joystick(rig, reach_deg)}")


def valve(
    rig: Rig,
    line: str | None = _LINE,
    ms: list[float] | None = option("--ms N", "A pulse length. Give three or more."),
    pulses: int | None = option(
        "--pulses N", "How many to a weighing, or of --drop.", min=1, max=1000
    ),
    resume: bool = option("--resume", "Carry on with unfinished weighings.", False),
    drop: float | None = option("--drop ML", "Only give a test drop."),
    flush: float | None = option("--flush SECONDS", "Only flush the line, for up to 30 s."),
) -> None:
    """Weigh what the valve or pump gives, try a drop, or flush the line."""
    from rig.workflows.calibration import valve as procedure

    if (drop is not None) + (flush is not None) + (bool(ms) or resume) > 1:
        raise UserError("Flush, try a drop and weigh one at a time.")
    _require(rig, "reward", line)
    if flush is not None:
        procedure.flush(rig, line, flush)
    elif drop is not None:
        procedure.drop(rig, line, drop, pulses or 1)
    else:
        print(f"Saved {procedure.calibrate_valve(rig, line, ms or (), pulses, resume)}")


def sound(
    rig: Rig,
    confirm: Confirm,
    seconds: float = option("--seconds N", "The noise's length.", 5.0, min=0.1, max=30),
) -> None:
    """Play a reference noise, and record what a sound level meter reads."""
    from rig.workflows.calibration.sound import calibrate_sound

    _require(rig, "sound")
    print(f"Saved {calibrate_sound(rig, seconds, confirm)}")


CALIBRATIONS = eye, touch, joystick, valve, sound
