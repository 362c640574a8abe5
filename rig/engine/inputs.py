"""The engine's inputs, other than gaze samples."""

from typing import Any, NamedTuple, get_args

from hardware.signals import KeyPress, Position, Signal
from rig.events import Action, InputRecord


class Operator(NamedTuple):
    """A command. `set` takes a key and a value, and `note` its text as the value."""

    action: Action
    key: str = ""
    value: Any = None


class Tick(NamedTuple):
    """The clock has reached `Engine.due`."""


class Interrupt(NamedTuple):
    """Stop now, in a way that can be resumed."""

    detail: str


class Stall(NamedTuple):
    """The controller did nothing for this long. `where` is the task's line, if that held it up."""

    for_s: float
    where: str = ""


class Fit(NamedTuple):
    """The `steer` model's parameters, fitted up to the end of a block."""

    block: int
    parameters: dict[str, float]


class Notice(NamedTuple):
    """Something that was noticed outside the engine, to be raised as an alarm."""

    kind: str
    detail: str


class CalibrationTarget(NamedTuple):
    """The dot to show while the eye is calibrated in a pause. With no `place`, show nothing."""

    place: tuple[float, float] | None
    size_deg: float


class CalibrationResult(NamedTuple):
    """That calibration is over. `plane` holds the fields of its `PlaneMap`, if one was saved."""

    detail: str
    plane: dict[str, Any] | None = None


class TaskFault(NamedTuple):
    """An injected fault: the task's next attempt raises."""


FromOperator = Operator | Position | KeyPress
FromCalibration = CalibrationTarget | CalibrationResult
FromController = Tick | Interrupt | Stall | Fit | Notice | TaskFault
Input = Signal | FromOperator | FromCalibration | FromController

_KINDS: dict[str, type[Input]] = {kind.__name__.lower(): kind for kind in get_args(Input)}


def as_record(at: float, signal: Input, samples: int) -> InputRecord:
    """An input as the journal keeps it."""
    return InputRecord(at, type(signal).__name__.lower(), samples, signal._asdict())


def as_input(record: InputRecord) -> Input:
    """The inverse of `as_record`."""
    return _KINDS[record.input](**record.fields)
