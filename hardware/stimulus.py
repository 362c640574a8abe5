"""A stimulus's shape, path and window, in degrees from the screen's centre, y up.

Angles run anticlockwise.
"""

from collections.abc import Iterable
from math import cos, hypot, isfinite, radians, sin, tau
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, TypeVar, get_args, overload

from msgspec import Struct, structs

from hardware.pointers import PointerName

if TYPE_CHECKING:
    import numpy as np

Shape = Literal["circle", "square", "rectangle", "bar", "line", "text", "picture", "image"]
Point = tuple[float, float]
Axis = TypeVar("Axis", float, "np.ndarray")

CHARACTER_WIDTH = 0.52
"""Of the one font, as a share of a line's height."""
_SHAPES = get_args(Shape)
_LINE_DEG = 0.1
_CIRCLE = [(cos(tau * step / 96), sin(tau * step / 96)) for step in range(96)]
SQUARE = [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)]
_HOLE_SHAPES = "circle", "square", "rectangle", "bar"


class Followable(Protocol):
    """A pointer, as far as a stimulus that follows it needs to know."""

    kind: PointerName
    rotation_deg: float
    gain: float


class Motion(Struct, frozen=True, order=True, omit_defaults=True):
    """How a stimulus leaves its own place. The velocity, the path and the pointer add up."""

    velocity_deg_s: Point = (0.0, 0.0)
    path_deg: tuple[Point, ...] = ()
    """Offsets from its own place, which it reaches at equal times over `path_s`."""
    path_s: float = 0.0
    pointer: str = ""
    """The kind of pointer that it follows, turned by `rotation_deg` and scaled by `gain`."""
    rotation_deg: float = 0.0
    gain: float = 1.0


_STILL = Motion()


class Stimulus(Struct, frozen=True, order=True, tag_field="kind", tag="stimulus"):
    """One thing on the screen, and the window in which gaze or a touch counts as on it.

    For example::

        cue = Stimulus("cue", "square", "red", size_deg=2, window_deg=3).at(-6, 0)
    """

    name: str
    """Its name in the results."""
    shape: Shape = "circle"
    """`circle`, `square`, `rectangle`, `bar`, `line`, `text`, `picture` or `image`."""
    colour: str = "white"
    """A CSS name, or `#rrggbb`."""
    size_deg: float = 1.0
    """Diameter or side. The height of a rectangle, bar or line of text. The length of a line."""
    x_deg: float = 0.0
    """Its centre, to the right of the screen's."""
    y_deg: float = 0.0
    """Its centre, above the screen's."""
    window_deg: float = 0.0
    """The window's radius. A bar's window is the bar itself, with this margin."""
    width_deg: float = 0.0
    """The width of a rectangle, bar or image. The thickness of a line, 0.1 by default."""
    source: str = ""
    """The text that seeds a `picture`, or an image or movie file, from the protocol's folder."""
    rotation_deg: float = 0.0
    """Anticlockwise, about its centre. Unturned, a line is horizontal."""
    text: str = ""
    """The words to show, with the shape `text`."""
    window_size_deg: tuple[float, float] = (0.0, 0.0)
    """The width and height of an upright rectangular window, in place of `window_deg`."""
    hole: bool = False
    """Cover the whole screen with `colour` but for this shape. What is listed later is on top."""
    motion: Motion = _STILL
    """What `moving`, `along` and `following` set."""

    def __post_init__(self) -> None:
        if self.shape not in _SHAPES:
            raise self._error(f"the shape '{self.shape}'", f"use one of {', '.join(_SHAPES)}")
        if self.shape == "rectangle" and not self.width_deg > 0:
            raise self._error("no width", "give a rectangle width_deg")
        if (self.shape == "text") != bool(self.text) or not isinstance(self.text, str):
            raise self._error(f"text={self.text!r}", "shape='text' and some text go together")
        if not isfinite(self.rotation_deg):
            raise self._error(f"rotation_deg={self.rotation_deg}", "give an angle")
        if self.hole and (type(self) is not Stimulus or self.shape not in _HOLE_SHAPES):
            raise self._error("hole=True", f"use a plain Stimulus: {', '.join(_HOLE_SHAPES)}")
        if self.hole and not self.size_deg > 0:
            raise self._error("a hole of no size", "give it a size_deg above 0")
        size = self.window_size_deg
        if size != (0, 0):
            if not (isinstance(size, tuple) and len(size) == 2 and min(size) > 0):
                raise self._error(f"window_size_deg={size}", "write it as (width, height)")
            if self.window_deg:
                raise self._error("two windows", "give window_deg or window_size_deg")

    def at(self, x_deg: float, y_deg: float = 0.0) -> Self:
        """The same stimulus in another place."""
        return structs.replace(self, x_deg=x_deg, y_deg=y_deg)

    def moving(self, x_deg_s: float, y_deg_s: float = 0.0) -> Self:
        """The same stimulus, moving from its place at this velocity from its first flip."""
        if not isfinite(x_deg_s + y_deg_s):
            raise self._error(f"the velocity ({x_deg_s}, {y_deg_s})", "give degrees a second")
        return self._with_motion(velocity_deg_s=(float(x_deg_s), float(y_deg_s)))

    def along(self, points: Iterable[Point], for_s: float) -> Self:
        """The same stimulus, running through each `(x_deg, y_deg)` at equal times.

        It is at the first on its first flip, reaches the last after `for_s`, and stays there.
        """
        try:
            (x0, y0), *rest = ((float(x), float(y)) for x, y in points)
        except (TypeError, ValueError):
            rest = []
        if not (rest and isfinite(x0 + y0 + sum(map(sum, rest)))):
            raise self._error("no usable path", "give along two or more (x_deg, y_deg)")
        if not (for_s > 0 and isfinite(for_s)):
            raise self._error(f"a path with for_s={for_s}", "give it a time above 0")
        path = (0.0, 0.0), *((x - x0, y - y0) for x, y in rest)
        return self.at(x0, y0)._with_motion(path_deg=path, path_s=float(for_s))

    def following(self, pointer: Followable) -> Self:
        """The same stimulus, drawn at the pointer and offset by its own place.

        It stays put while the pointer is lost. A pointer that was never seen is at the centre.
        """
        if not hasattr(pointer, "gain"):
            raise self._error("no pointer to follow", "give it one, such as rig.gaze")
        rotation_deg, gain = float(pointer.rotation_deg), float(pointer.gain)
        return self._with_motion(pointer=pointer.kind, rotation_deg=rotation_deg, gain=gain)

    def _with_motion(self, **changes: Any) -> Self:
        return structs.replace(self, motion=structs.replace(self.motion, **changes))

    def place(self, age_s: float, pointer: Point = (0.0, 0.0)) -> Point:
        """Its centre `age_s` after its first flip, with the pointer that it follows as given.

        `pointer` is the device's last valid position, before it is turned or scaled.
        """
        motion, age_s = self.motion, max(age_s, 0.0)
        x = self.x_deg + motion.velocity_deg_s[0] * age_s
        y = self.y_deg + motion.velocity_deg_s[1] * age_s
        if path := motion.path_deg:
            steps = min(age_s / motion.path_s, 1) * (len(path) - 1)
            step = min(int(steps), len(path) - 2)
            (x0, y0), (x1, y1) = path[step : step + 2]
            x, y = x + x0 + (steps - step) * (x1 - x0), y + y0 + (steps - step) * (y1 - y0)
        if motion.pointer:
            dx, dy = turn(*pointer, motion.rotation_deg)
            x, y = x + motion.gain * dx, y + motion.gain * dy
        return x, y

    def fixed_at(self, place: Point) -> Self:
        """The same stimulus, standing still in this place."""
        return structs.replace(self, x_deg=place[0], y_deg=place[1], motion=_STILL)

    def _replace(self, **changes: Any) -> Self:
        """The same stimulus with other settings, as in `cue._replace(colour="blue")`."""
        return structs.replace(self, **changes)

    @property
    def travels(self) -> bool:
        """Whether its place can change."""
        return self.motion != _STILL

    @property
    def moves(self) -> bool:
        """Whether it differs from frame to frame."""
        return self.travels

    @property
    def identity(self) -> tuple[object, ...]:
        """It keeps moving from one scene into the next if this stays the same."""
        timed = self.motion.path_deg or any(self.motion.velocity_deg_s)
        course = (self.x_deg, self.y_deg, self.motion) if timed else ()
        return type(self), self.name, self.source, *course

    @property
    def file(self) -> str | None:
        """The path of the file that it shows."""
        return self.source if self.shape == "image" else None

    @property
    def has_window(self) -> bool:
        """Whether it was given a window."""
        return self.window_deg > 0 or self.window_size_deg[0] > 0

    @overload
    def contains(self, x_deg: float, y_deg: float) -> bool: ...
    @overload
    def contains(self, x_deg: "np.ndarray", y_deg: "np.ndarray") -> "np.ndarray": ...
    def contains(self, x_deg: Axis, y_deg: Axis) -> Any:
        """Whether a point, or each of an array, is in the window. A lost eye (NaN) never is."""
        dx, dy, reach = x_deg - self.x_deg, y_deg - self.y_deg, self.window_deg
        if self.shape != "bar" and not self.window_size_deg[0]:
            return dx * dx + dy * dy <= reach * reach
        across, up, angle_deg, _ = self._window()
        dx, dy = turn(dx, dy, -angle_deg)
        return (abs(dx) <= across) & (abs(dy) <= up)

    def overlaps(self, other: "Stimulus") -> bool:
        """Whether both have windows, and these share more than an edge."""
        if not (self.has_window and other.has_window):
            return False
        return self._reached_by(other) and other._reached_by(self)

    def half_size_deg(self) -> Point:
        """Half of its width and height, before it is turned."""
        half = self.size_deg / 2
        if self.shape == "line":
            return half, (self.width_deg or _LINE_DEG) / 2
        if self.shape == "text":
            lines = self.text.split("\n")
            return half * CHARACTER_WIDTH * max(map(len, lines)), half * len(lines)
        if self.shape == "image":
            return self.width_deg / 2 or half, half
        return self.width_deg / 2 if self.shape in ("rectangle", "bar") else half, half

    def reach_deg(self) -> Point:
        """How far it reaches from the screen's centre, across and up or down."""
        angle_deg = 0.0 if self.shape == "circle" else self.rotation_deg
        across, up = _bounding_box(*self.half_size_deg(), angle_deg)
        return abs(self.x_deg) + across, abs(self.y_deg) + up

    def outline(self) -> list[Point]:
        """Its edge, as a polygon. Four corners start at what was its bottom left."""
        unit = _CIRCLE if self.shape == "circle" else SQUARE
        return self._placed(unit, *self.half_size_deg(), self.rotation_deg)

    def window_outline(self) -> list[Point]:
        """Its window's edge, as a polygon."""
        across, up, angle_deg, radius = self._window()
        return self._placed(_CIRCLE if radius else SQUARE, across + radius, up + radius, angle_deg)

    def _window(self) -> tuple[float, float, float, float]:
        """A rectangle's half width, half height and angle, or else a circle's radius."""
        if self.window_size_deg[0]:
            return self.window_size_deg[0] / 2, self.window_size_deg[1] / 2, 0.0, 0.0
        if self.shape == "bar":
            across, up = self.half_size_deg()
            return across + self.window_deg, up + self.window_deg, self.rotation_deg, 0.0
        return 0.0, 0.0, 0.0, self.window_deg

    def _reached_by(self, other: "Stimulus") -> bool:
        """Whether the other's window, boxed along this one's axes, meets this one."""
        across, up, angle_deg, radius = self._window()
        other_across, other_up, other_deg, other_radius = other._window()
        more_across, more_up = _bounding_box(other_across, other_up, other_deg - angle_deg)
        dx, dy = turn(other.x_deg - self.x_deg, other.y_deg - self.y_deg, -angle_deg)
        dx, dy = abs(dx) - across - more_across, abs(dy) - up - more_up
        return (dx < 0 and dy < 0) or hypot(max(dx, 0), max(dy, 0)) < radius + other_radius

    def _placed(self, unit: list[Point], across: float, up: float, angle_deg: float) -> list[Point]:
        c, s = turn(1, 0, angle_deg)
        return [
            (self.x_deg + c * across * x - s * up * y, self.y_deg + s * across * x + c * up * y)
            for x, y in unit
        ]

    def _error(self, what: str, remedy: str) -> ValueError:
        return ValueError(f"the stimulus '{self.name}' has {what}: {remedy}")

    def _require(self, shapes: tuple[str, ...], **ranges: tuple[float, float]) -> None:
        Stimulus.__post_init__(self)
        if self.shape not in shapes:
            raise self._error(f"the shape '{self.shape}'", f"use {' or '.join(shapes)}")
        for setting, (low, high) in ranges.items():
            if not low <= (value := getattr(self, setting)) <= high:
                raise self._error(f"{setting}={value:g}", f"use a number from {low:g} to {high:g}")


def turn(x: Axis, y: Axis, angle_deg: float, gain: float = 1.0) -> tuple[Axis, Axis]:
    """A place, or arrays of them, turned anticlockwise and scaled about the origin."""
    if not angle_deg and gain == 1.0:
        return x, y
    c, s = gain * cos(radians(angle_deg)), gain * sin(radians(angle_deg))
    return c * x - s * y, s * x + c * y


def _bounding_box(across: float, up: float, angle_deg: float) -> Point:
    """Half of the width and height of the upright box round a turned rectangle."""
    c, s = map(abs, turn(1, 0, angle_deg))
    return c * across + s * up, s * across + c * up
