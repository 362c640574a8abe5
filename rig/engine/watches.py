"""A condition while it is being watched, and the rules for every device but the eye."""

from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, nan
from operator import itemgetter
from typing import Any, NamedTuple

from hardware.pointers import PointerKind
from hardware.scene import Stimulus
from hardware.signals import Touch
from rig.engine.gaze_rules import CORRECTION_DEG, CORRECTION_S, Entry, Exit, within
from rig.engine.windows import Crossing, WindowFrame
from rig.events import Condition, Point

Reports = list[tuple[float, Any]]
"""A device's stamps, each with the `Touch` or the value that it then reported.

A pointer that does not press is kept as a finger that only ever moves.
"""
LOOK_BACK = 16
"""How many reports or samples from before a watch's start may bear on it."""


@dataclass(eq=False, slots=True)
class Watch:
    """A condition that is waited for or, with `otherwise`, a guard, which is waited on to fail."""

    condition: Condition
    start_s: float
    otherwise: str = ""
    end_s: float = inf
    """When a guard's block was left."""
    fresh: bool = False
    """A pointer that already rests on the target must leave it first."""
    blink_grace_s: float = 0.0
    others: Sequence[Stimulus] = ()
    """The other windows on the screen."""
    pointer: PointerKind | None = None
    frame: WindowFrame | None = None
    """Set if the window moves, or the pointer is turned."""

    time_s: float = inf
    """When it was met, or the guard failed."""
    place: Point | None = None
    """Where the pointer landed."""
    clear_s: float = -inf
    """The guard is known to have held until then."""
    eye: Entry | Exit | Crossing | None = None
    reports: "ReportWatcher | KeyWatcher | None" = None

    @property
    def awaits_press(self) -> bool:
        """Whether a finger that comes down could meet it."""
        return bool(self.pointer and self.pointer.presses and self.condition.test == "enters")

    def sample(self, t: float, report: Touch) -> Point:
        """Where a report lies for this watch's window. NaN if no finger is down."""
        if report.kind == "up":
            return nan, nan
        return self.frame.sample(max(t, self.start_s), *report[2:4]) if self.frame else report[2:4]


class Verdict(NamedTuple):
    """The end of a race: the earliest watch, or None if time ran out."""

    winner: Watch | None
    stamp_s: float
    """The stamp of the input that decided it."""
    graced: bool = False
    """A blink or a slower device kept it waiting."""


class ReportWatcher:
    """Judges a watch on an input, or on a pointer whose reports need no filtering."""

    def __init__(self, watch: Watch, history: Reports) -> None:
        self._watch, self._history = watch, history
        self._crossing: Crossing | None = None
        self._test = self._pointer_test(watch) if watch.pointer else _input_test(watch.condition)
        self._press = watch.awaits_press
        self._edge = self._press or watch.fresh or watch.condition.test in ("pressed", "released")
        self._next = max(0, bisect(history, watch.start_s, key=itemgetter(0)) - LOOK_BACK)
        self._true = False

    def update(self) -> None:
        """Judge new reports. One stamped before the start may still alter the state then."""
        watch, history = self._watch, self._history
        while self._next < len(history):
            t, report = history[self._next]
            true = self._test(t, report) != bool(watch.otherwise)
            if t > watch.start_s:
                if self._true and not self._edge:
                    break
                if true and (not self._true or self._press):
                    watch.time_s = self._crossing.time_s if self._crossing else t
                    watch.place = watch.sample(t, report) if watch.pointer else None
                    return
            self._true = true
            self._next = self._next + 1
        watch.time_s = watch.start_s if self._true and not self._edge else inf
        if watch.time_s < inf and watch.pointer:
            watch.place = watch.sample(*history[self._next - 1])

    def _pointer_test(self, watch: Watch) -> Callable[[float, Touch], bool]:
        target, test = watch.condition.target, watch.condition.test
        assert watch.pointer and target
        if watch.awaits_press:
            return lambda t, touch: (
                touch.kind == "down" and target.contains(*watch.sample(t, touch))
            )
        if test == "crosses":
            crossing = self._crossing = Crossing(target, watch.start_s, 1 + watch.pointer.streams)
            return lambda t, report: crossing.add_sample(t, *watch.sample(t, report))
        # A noisy pointer that has just come in may seem to step back over the edge.
        forgives = watch.pointer.streams and (watch.otherwise or test == "leaves")
        forgiven_s = watch.start_s + CORRECTION_S if forgives else -inf

        def is_true(t: float, report: Touch) -> bool:
            x, y = watch.sample(t, report)
            forgiven = t < forgiven_s and within(target, x, y, CORRECTION_DEG)
            return (forgiven or target.contains(x, y)) != (test == "leaves")

        return is_true


class KeyWatcher:
    """Judges a wait for an operator's key, given the times of its presses that are still unused."""

    def __init__(self, watch: Watch, presses_s: list[float]) -> None:
        self._watch, self.presses_s = watch, presses_s

    def update(self) -> None:
        if self.presses_s:
            self._watch.time_s = max(self.presses_s[0], self._watch.start_s)


def _input_test(condition: Condition) -> Callable[[float, float], bool]:
    match condition.test:
        case "above":
            return lambda t, value: value > condition.level
        case "below":
            return lambda t, value: value < condition.level
        case "pressed" | "down":
            return lambda t, value: value > 0
    return lambda t, value: value <= 0
