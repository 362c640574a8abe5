"""The steps of an eye or touch calibration. Like the engine it does no I/O, and has no clock."""

from collections import Counter, deque
from dataclasses import dataclass
from itertools import takewhile
from math import dist, inf
from typing import Literal, NamedTuple

import numpy as np

from hardware.planemap import PlaneMap, Point, manual_plane
from rig.workflows.calibration.points import STRAY_DEG, PointReading, Points, scaled, shifted

NEXT_FRAME = "next frame"
"""The window's request for a frame."""
_TRAIL_S, _TRAIL_POINTS = 1.5, 75
_BLANK_S = 0.45
_STEADY_S = 0.3
_ACCEPT_S = 0.2
_EARLIEST_S = 0.1
_STALE_S = 1.0
_STEADY_DEG = 0.5
_MOVED_DEG = 1.5
_TIMEOUT_S = {"gaze": 3.0, "touch": 60.0}
_MISSES_IN_A_ROW = {"gaze": 10, "touch": 2}
_SPARE_TRIES = 4
_ROAMING_DEG = 20.0
_NUDGES = {"i": (0.0, 0.25), "k": (0.0, -0.25), "j": (-0.25, 0.0), "l": (0.25, 0.0)}
_STRETCHES = {"X": (1.05, 1.0), "x": (1 / 1.05, 1.0), "Y": (1.0, 1.05), "y": (1.0, 1 / 1.05)}


@dataclass(frozen=True)
class PointPlan:
    pointer: Literal["gaze", "touch"]
    targets: list[Point]
    tangent: bool
    repeats: int
    automatic: bool
    guess: PlaneMap | None = None
    """The map until there is a fit. None if the device's units are unknown."""


class CalibrationFrame(NamedTuple):
    """What the window draws. `trail` and `position` are in the device's raw units."""

    points: Points
    plane: PlaneMap | None
    target: int | None
    hint: str
    trail: np.ndarray
    position: Point | None
    given_ml: float
    messages: list[str]


class Procedure:
    """Decides which target to show and which readings to keep, from samples, presses and keys.

    `target` is the point to have on the screen. The caller calls `step`, empties `messages`, and
    counts off the rewards in `earned`. It keeps `given_ml`, the confirmed fluid, for the window.
    """

    def __init__(self, plan: PointPlan) -> None:
        self.plan, self.points = plan, Points(plan.targets, tangent=plan.tangent)
        self.automatic = plan.automatic
        self.target: int | None = None
        self.samples: deque[tuple[float, float, float]] = deque(maxlen=20_000)
        self.messages: list[str] = []
        self.earned = 0
        self.given_ml = 0.0
        self._unpaid: list[PointReading] = []
        self._tries: Counter[int] = Counter()
        self._misses = 0
        self._asked_for: int | None = None
        self._now = self._blank_until = self._guessed_s = -inf
        self._shown_s = inf
        self._before: Point | None = None
        self._guess = plan.guess

    @property
    def plane(self) -> PlaneMap | None:
        """The best map so far, for showing where the pointer is."""
        return self.points.plane or self._guess

    @property
    def done(self) -> bool:
        """Whether there is nothing more to show."""
        return self.target is None and self._next() is None

    def frame(self) -> CalibrationFrame:
        """What the window is to draw now. It takes the messages."""
        messages, self.messages = self.messages, []
        trail = self.latest(_TRAIL_S)[:, 1:]
        trail = trail[:: 1 + len(trail) // _TRAIL_POINTS]
        hint = "accepts by itself" if self.automatic else "Space accepts"
        if self.done:
            hint = "no more targets: save, or redo one"
        place = self.position(0.05)
        return CalibrationFrame(
            self.points, self.plane, self.target, hint, trail, place, self.given_ml, messages
        )

    def shown(self, t: float) -> None:
        """The present target reached the screen."""
        self._shown_s, self._before = t, self.position()

    def press(self, t: float, raw: Point) -> None:
        """A fresh press on the touchscreen."""
        self.samples.append((t, *raw))
        if self.target is not None and t > self._shown_s + _EARLIEST_S:
            if self._plausible(raw):
                self._take(raw, automatic=True)
            else:
                self.messages.append(f"That press was far from point {self.target + 1}.")

    def step(self, t: float) -> None:
        self._now = t
        gaze = self.plan.pointer == "gaze"
        if gaze and self.plan.guess is None and t > self._guessed_s + 0.5:
            self._guess_from_roaming()
        if self.target is None:
            if t >= self._blank_until and (point := self._next()) is not None:
                self.target, self._asked_for = point, None
                self._tries[point] += 1
        elif self.automatic:
            if gaze and (raw := self._fixation()):
                self._take(raw, automatic=True)
            elif t > self._shown_s + _TIMEOUT_S[self.plan.pointer]:
                self._misses += 1
                self.messages.append(f"Point {self.target + 1}: no answer.")
                self._blank()

    def key(self, key: str) -> None:
        """An operator's key, or "show N". Saving, quitting and rewards are the caller's."""
        if (number := key.removeprefix("show ")) in map(str, range(1, len(self.plan.targets) + 1)):
            point = self._asked_for = int(number) - 1
            self._tries[point] = self._misses = 0
            if key == number:
                self.points.forget(point)
                self.messages.append(f"Taking point {number} again.")
            self._blank()
        elif key == "n":
            self._blank()
        elif self.plan.pointer == "touch":
            return
        elif key == "a":
            self.automatic, self._misses = not self.automatic, 0
        elif key == " ":
            self._accept()
        elif key == "c" or key in _NUDGES or key in _STRETCHES:
            self._adjust(key)

    def position(self, over_s: float = _ACCEPT_S) -> Point | None:
        """The median raw position just now, or None if the eye is not seen."""
        rows = self.latest(over_s)
        seen = rows[np.isfinite(rows).all(axis=1)]
        if not len(seen) or len(seen) < len(rows) / 2:
            return None
        _, x, y = np.median(seen, axis=0).tolist()
        return x, y

    def latest(self, over_s: float) -> np.ndarray:
        """The latest samples, newest first. It goes by their stamps, since a tracker runs late."""
        if not self.samples or (last_s := self.samples[-1][0]) < self._now - _STALE_S:
            return np.empty((0, 3))
        return np.array(list(takewhile(lambda s: s[0] > last_s - over_s, reversed(self.samples))))

    def _next(self) -> int | None:
        if self._asked_for is not None:
            return self._asked_for
        repeats, tries = self.plan.repeats, self._tries
        incomplete = [n for n in range(len(self.plan.targets)) if self.points.count(n) < repeats]
        if self.automatic:  # left alone, it must come to an end
            incomplete = [n for n in incomplete if tries[n] < repeats + _SPARE_TRIES]
            if self._misses >= _MISSES_IN_A_ROW[self.plan.pointer]:
                return None
        return min(incomplete, key=lambda n: tries[n], default=None)

    def _blank(self) -> None:
        self.target, self._shown_s, self._blank_until = None, inf, self._now + _BLANK_S

    def _take(self, raw: Point, *, automatic: bool) -> None:
        assert self.target is not None
        reading = PointReading(self.target, raw, automatic)
        strays = self.points.add(reading)
        if reading not in strays:
            self.messages.append(f"Point {self.target + 1} taken.")
            self._misses = 0
            if self.plan.pointer == "gaze":
                self._earn(reading)
        for each in strays:
            self.messages.append(f"A reading of point {each.point + 1} was stray, and is dropped.")
        self._blank()

    def _earn(self, reading: PointReading) -> None:
        """Reward a look once it is known to be at its target, and never after one that is not."""
        guess, target = self.plan.guess, self.plan.targets[reading.point]
        known = self.points.confirmed()
        if not reading.automatic or (guess and dist(guess.apply(*reading.raw), target) < STRAY_DEG):
            known = [*known, reading]
        self._unpaid.append(reading)
        if reading in known:
            self.earned += sum(each in known for each in self._unpaid)
            self._unpaid = [each for each in self._unpaid if each not in known]

    def _accept(self) -> None:
        if self._now < self._shown_s + _ACCEPT_S:
            self.messages.append("There is no target to accept.")
        elif (raw := self.position()) is None:
            self.messages.append("The eye is not seen.")
        else:
            self._take(raw, automatic=False)

    def _plausible(self, raw: Point) -> bool:
        assert self.target is not None
        fitted = self.points.fitted if self.points.trusted else None
        return not fitted or dist(fitted.apply(*raw), self.plan.targets[self.target]) < STRAY_DEG

    def _fixation(self) -> Point | None:
        """Where the eye has come to rest since the target appeared."""
        rows, plane = self.latest(_STEADY_S), self.plane
        if plane is None or len(rows) < 4:
            return None
        seen = np.isfinite(rows).all(axis=1)
        newest_s = rows[0, 0]
        if newest_s - _STEADY_S < self._shown_s + _EARLIEST_S or seen.mean() <= 0.9:
            return None
        rows = rows[seen, 1:]
        x, y = np.median(rows, axis=0).tolist()
        place = plane.apply(x, y)
        # Medians of quarters, so that a noisy tracker's fixations still count as steady.
        parts = (plane.apply(*np.median(part, axis=0)) for part in np.array_split(rows, 4))
        steady = all(dist(part, place) < _STEADY_DEG for part in parts)
        # With no fit to go by, only a movement shows that the eye answered the target.
        moved = self._before is None or dist(plane.apply(*self._before), place) > _MOVED_DEG
        answered = moved or self.points.trusted
        return (x, y) if steady and answered and self._plausible((x, y)) else None

    def _guess_from_roaming(self) -> None:
        """Take the eye's range to be about the screen's. Such a map is never saved as it is."""
        self._guessed_s = self._now
        rows = np.array(self.samples).reshape(-1, 3)[:, 1:]
        rows = rows[np.isfinite(rows).all(axis=1)]
        if len(rows):
            low, middle, high = np.percentile(rows, (2, 50, 98), axis=0)
            if span := float((high - low).max()):
                gain = _ROAMING_DEG / span
                self._guess = manual_plane(tuple(middle), (gain, gain), tangent=self.plan.tangent)

    def _adjust(self, key: str) -> None:
        plane, raw = self.plane, self.position()
        if plane is None or (key == "c" and raw is None):
            self.messages.append("The eye is not seen.")
        elif key in _NUDGES:
            self.points.adjusted = shifted(plane, (0.0, 0.0), _NUDGES[key])
        elif key in _STRETCHES:
            self.points.adjusted = scaled(plane, _STRETCHES[key])
        elif raw is not None:
            goal = self.plan.targets[self.target or 0]
            self.points.adjusted = shifted(plane, plane.apply(*raw), goal)
