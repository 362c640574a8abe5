"""A joystick: the `[joystick]` section, its calibration, and its two axes as one position."""

from collections.abc import Mapping
from math import inf

from hardware.board.pins import ANALOGUE
from hardware.planemap import PlaneMap, Point
from hardware.section import Section
from hardware.signals import Position, Reading
from hardware.wiring import InputConfig, Name


class JoystickConfig(Section):
    """A joystick: two analogue inputs of one LSL stream, or on A8 and A9, or on A10 and A11."""

    x: Name
    """The input that changes as the stick goes left and right."""
    y: Name
    """The input that changes as it goes up and down."""

    @property
    def axes(self) -> tuple[str, str]:
        """The names of its two inputs."""
        return self.x, self.y

    def check(self, inputs: Mapping[str, InputConfig]) -> None:
        """Raise ValueError unless its axes are two analogue inputs that are sampled together."""
        if self.x == self.y:
            raise ValueError(f"[joystick] has {self.x} as both x and y: name two inputs")
        for name in self.axes:
            if name not in inputs:
                raise ValueError(f"[joystick] names the input {name}: add [inputs.{name}]")
            if not inputs[name].analogue:
                raise ValueError(
                    f"[inputs.{name}] is an axis of the joystick, so it must be analogue: give it "
                    f"one of the pins {', '.join(ANALOGUE)}, or a source_id with no threshold"
                )
        x, y = inputs[self.x], inputs[self.y]
        pairs = ({None}, {*ANALOGUE[:2]}, {*ANALOGUE[2:]})
        if x.source_id != y.source_id or {x.pin, y.pin} not in pairs:
            raise ValueError(
                "the joystick's axes must be sampled together: put them in one LSL stream, "
                "or on A8 and A9, or on A10 and A11"
            )


class JoystickMap(PlaneMap):
    """A joystick's calibration. A simulated one on LSL needs none, since it reads in degrees."""

    limits: tuple[Point, Point] | None = None
    """For each axis, the levels below and above which a stick that is plugged in never reads."""


SIMULATED_ON_PINS = JoystickMap(x=(16, 0, -40), y=(0, 16, -40))
"""A pin takes 0 to 5 V, so a simulated stick on pins rests at 2.5 V and reaches 40 degrees."""


class Joystick:
    """Pairs the readings of the two axes, and converts them to degrees. It does no I/O."""

    def __init__(self, config: JoystickConfig, calibration: JoystickMap | None) -> None:
        self.axes = config.axes
        self.calibration = calibration or JoystickMap()
        self._to_degrees = self.calibration.as_function()
        self._limits = self.calibration.limits or [(-inf, inf)] * 2
        self._first: Reading | None = None
        self.fault = ""
        """Why the latest sample cannot be the stick's place, if it cannot."""

    def take(self, reading: Reading) -> Position | None:
        """Take any input's reading. The second axis of a sample gives its position."""
        if reading.name not in self.axes:
            return None
        first, self._first = self._first, reading
        if first is None or first.name == reading.name or first.time_s != reading.time_s:
            return None
        self._first = None
        x, y = (first, reading) if first.name == self.axes[0] else (reading, first)
        for axis, (low, high) in zip((x, y), self._limits, strict=True):
            if not low <= axis.value <= high:
                self.fault = (
                    f"{axis.name} reads {axis.value:.3g}, which is past the stick's calibrated "
                    "travel: check its cable, or calibrate it again"
                )
                return None
        self.fault = ""
        return Position("joystick", reading.time_s, *self._to_degrees(x.value, y.value))

    def levels(self, x_deg: float, y_deg: float) -> Point:
        """What the two axes read when the stick is at this place."""
        (a, b, c), (d, e, f) = self.calibration.x, self.calibration.y
        x, y, determinant = x_deg - c, y_deg - f, a * e - b * d
        return (e * x - b * y) / determinant, (a * y - d * x) / determinant
