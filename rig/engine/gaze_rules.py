"""The rule that says when gaze enters a window, and when it leaves one.

Gaze counts only where it stays for longer than an eye needs to pass through. Wild samples,
saccades in flight, dropouts and the lids of a blink are all too brief, and decide nothing. A
verdict therefore comes a little after the event, and is dated back to the event's first sample.

Evidence is counted in samples, so stamps that bunch or repeat cannot add weight to one. With no
rate, samples are taken to be noiseless places of rest, and one is enough.
"""

from collections import deque
from collections.abc import Sequence
from math import ceil, copysign, dist, hypot, inf, nan
from statistics import median
from typing import Any

from hardware.scene import Point, Stimulus

Samples = Any
"""A NumPy array."""

LOOK_S = 0.02
"""No eye can leave a window and come back this quickly."""
REST_S, REST_DEG_S = 0.024, 30.0
"""An eye that has been slower than this speed for this long has landed."""
PASSING_S = 0.15
"""No saccade takes this long to cross a window."""
CORRECTION_S, CORRECTION_DEG = 0.25, 0.5
"""An eye that lands at a window's edge has this long to correct, and may stray this far."""
BLINK_S = 0.03
"""A shorter loss of the eye is a dropout of the tracker's, and excuses nothing."""
LID_S = 0.12
"""For this long before and after a blink, the lid may throw gaze anywhere."""
SETTLING_S, SETTLING_DEG = 0.25, 4.0
"""For this long after a blink, the lid may still throw gaze this far out of a window."""

_STEP_S = 0.015
_MEDIAN_STEP_SDS = 1.665
_PLACE_SD_DEG = 0.2
_MAX_REST_S = 0.1


class EyeState:
    """A stream's noise and latest blinks. Give it every sample, before any watcher."""

    def __init__(self, rate_hz: float | None) -> None:
        self.rate_hz = rate_hz
        self.look_samples = max(3, ceil(LOOK_S * rate_hz)) if rate_hz else 1
        self._blink_samples = max(2, round(BLINK_S * rate_hz)) if rate_hz else 1
        self._blinks: deque[list[float]] = deque(maxlen=16)
        self._lost, self._lost_s = 0, nan
        self._places: deque[Point] = deque(maxlen=64)
        self._step = ceil(_STEP_S * rate_hz) if rate_hz else 0
        self._to_step = 1 if rate_hz else -1

    def add_sample(self, t: float, x: float, y: float) -> None:
        """Add a sample. NaN is a lost eye."""
        if x == x:
            self._lost = 0
            self._to_step -= 1
            if not self._to_step:
                self._to_step = self._step
                self._places.append((x, y))
            return
        self._lost += 1
        if self._lost == 1:
            self._lost_s = t
        if self._lost == self._blink_samples:
            self._blinks.appendleft([self._lost_s, t])
        elif self._lost > self._blink_samples:
            self._blinks[0][1] = t

    def skim(self, x: Samples, y: Samples) -> None:
        """Take many valid samples at once, after a valid one."""
        kept = slice(self._to_step - 1, None, self._step)
        self._places.extend(zip(x[kept].tolist(), y[kept].tolist(), strict=True))
        self._to_step = (self._to_step - 1 - len(x)) % self._step + 1

    def noise_deg(self) -> float:
        """The SD of a resting eye's samples on each axis, over the last second or so."""
        places = list(self._places)
        return median(map(dist, places, places[1:])) / _MEDIAN_STEP_SDS if places[4:] else 0.0

    def blink_before(self, t: float) -> tuple[float, float]:
        """The first and last lost sample, up to `t`, of the latest blink by then."""
        for first, last in self._blinks:
            if first <= t:
                return first, min(last, t)
        return -inf, -inf


class _Visit:
    """Gaze in one window since `time_s`, which may yet prove to be passing through."""

    def __init__(self, eye: EyeState, target: Stimulus, time_s: float) -> None:
        self.target, self.time_s = target, time_s
        self.lead = 0
        """By how many its samples inside outnumber those outside. At 0 it is over."""
        self._max_lead = eye.look_samples
        self._places: list[Point] = []
        self._third = 0
        if rate_hz := eye.rate_hz:
            # Rest is three runs of samples that agree. Noise calls for longer runs.
            noise_deg = eye.noise_deg()
            samples = min(3 * (noise_deg / _PLACE_SD_DEG) ** 2, _MAX_REST_S * rate_hz)
            self._third = max(1, round(max(samples, REST_S * rate_hz) / 3))
            self._reach_deg = REST_DEG_S * self._third / rate_hz + 4 * noise_deg / self._third**0.5

    def landing(self, t: float, x: float, y: float) -> Point | None:
        """Take a valid sample. Returns where the eye rests, if it now does so in the window."""
        inside = self.target.contains(x, y)
        self.lead = min(self.lead + 1, self._max_lead) if inside else self.lead - 1
        places, third = self._places, self._third
        if not third:
            return (x, y) if inside else None
        places.append((x, y))
        if len(places) < 3 * third or len(places) % ceil(third / 4):
            return None
        recent = places[-3 * third :]
        if t < self.time_s + PASSING_S:
            middle = _median_place(recent[third:-third])
            for others in (recent[:third], recent[-third:]):
                if dist(_median_place(others), middle) > self._reach_deg:
                    return None
        place = _median_place(recent)
        return place if self.target.contains(*place) else None


class Entry:
    """Watches for the eye to land in a target, at or after `start`.

    With `fresh`, gaze that already rests in the target must leave it first. Once `add_sample` has
    returned True, it was entered at `time_s`, and the eye landed at `x_deg`, `y_deg`.
    """

    def __init__(self, eye: EyeState, target: Stimulus, start: float, fresh: bool = False) -> None:
        self._eye, self.target, self._start = eye, target, start
        self._first_samples = min(2, eye.look_samples) if fresh else 0
        self._resting: Exit | None = None
        self._visit: _Visit | None = None
        self.steady = False
        self.time_s = self.x_deg = self.y_deg = nan
        self.clear_until = start
        """No entry can still be dated before this."""
        self.due = start
        """When a verdict may next come, if gaze stays where it is."""

    def add_sample(self, t: float, x: float, y: float) -> bool:
        """Add a sample. Returns whether the eye has landed."""
        if self.steady and not self.target.contains(x, y):
            self.clear_until = t
            return False
        if t < self._start:
            return False
        blinked_s = self._eye.blink_before(t)[1]
        if self._resting and self._resting.add_sample(t, x, y):
            self._resting = None
        if blinked_s == t:
            self._visit = None
        elif x == x and self._landed(t, x, y, blinked_s + SETTLING_S):
            return True
        self.steady = not (self._visit or self._resting or self._first_samples)
        self.clear_until = min(t, self._visit.time_s) if self._visit else t
        self.due = self._resting.due if self._resting else inf
        if self._visit and t < blinked_s + SETTLING_S:
            self.due = min(self.due, blinked_s + SETTLING_S)
        return False

    def stays_steady(self, x: Samples, y: Samples) -> Samples:
        """Which samples would change nothing, while it is `steady`."""
        return ~self.target.contains(x, y)

    def _landed(self, t: float, x: float, y: float, settled_s: float) -> bool:
        if self._visit is None and self.target.contains(x, y):
            self._visit = _Visit(self._eye, self.target, t)
        if visit := self._visit:
            if self._first_samples and not self._resting:
                self._resting = Exit(self._eye, self.target, (), t, inf)
                self._resting.add_sample(t, x, y)
            place = visit.landing(t, x, y)
            if self._resting:
                # Only a return from what may have been a look away can become an entry.
                if self._resting.clear_until == t:
                    visit.lead = 0
            elif place and t >= settled_s:
                self.x_deg, self.y_deg = place
                self.time_s = self.clear_until = visit.time_s
                return True
            if visit.lead <= 0:
                self._visit = None
        self._first_samples = max(0, self._first_samples - 1)
        return False


class Exit:
    """Watches for the eye to leave a target, or to be lost for longer than `blink_grace_s`.

    Once `add_sample` has returned True, it left at `time_s`. An eye that is elsewhere at `start`
    has left. No blink excuses a landing in one of `others`, which may be replaced at any time.
    """

    def __init__(
        self,
        eye: EyeState,
        target: Stimulus,
        others: Sequence[Stimulus],
        start: float,
        blink_grace_s: float,
    ) -> None:
        self._eye, self._start, self._grace_s = eye, start, blink_grace_s
        # Samples that share the stamp of an entry may be those of the saccade that made it.
        self._counts_after_s = start if eye.rate_hz else -inf
        self.target, self.others = target, others
        self.steady = False
        self.time_s = nan
        self.clear_until = start
        """No exit can still be dated before this."""
        self._reset()
        self.due = start
        """When a verdict may next come, if gaze stays where it is."""

    def _reset(self) -> None:
        self._away_s = self._shut_s = self._far_s = self.due = inf
        # By how many the samples outside, and those clearly outside, outnumber the rest.
        self._outside = self._far = 0
        self._looked_away = False
        self._noise_deg: float | None = None
        self._visit: _Visit | None = None

    def add_sample(self, t: float, x: float, y: float) -> bool:
        """Add a sample. Returns whether the eye has left."""
        if self.steady and self.target.contains(x, y):
            self.clear_until = t
            return False
        if t < self._start:
            return False
        self._away_s = self.clear_until = min(self._away_s, t)
        shut_s, blinked_s = self._eye.blink_before(t)
        if x != x:
            self.steady = False
            self._outside = max(self._outside, 1)
            if blinked_s != t:
                return False
            # The blink explains what came just before it, and one wild sample cannot end it.
            self._outside = min(2, self._eye.look_samples)
            self._far = 0
            self._looked_away = False
            self._shut_s = min(self._shut_s, shut_s)
            self._visit = None
            self.due = self._shut_s + self._grace_s
        elif self._in_another(t, x, y):
            self.due = t
        else:
            self._count_outside(t, x, y, blinked_s)
            self.steady = not (self._outside or self._looked_away)
            if self.steady:
                self._reset()
                self.clear_until = t
            elif self._looked_away:  # it stands, unless a blink follows at once
                self.due = self._far_s + (LID_S if self._grace_s else 0.0)
            else:
                self.due = max(self._away_s, blinked_s + SETTLING_S) + CORRECTION_S
        if t < self.due:
            return False
        self.time_s = self._away_s
        return True

    def stays_steady(self, x: Samples, y: Samples) -> Samples:
        """Which samples would change nothing, while it is `steady`."""
        return self.target.contains(x, y)

    def _in_another(self, t: float, x: float, y: float) -> bool:
        if self._visit is None or self._visit.lead <= 0:
            other = next((each for each in self.others if each.contains(x, y)), None)
            if other is None or self.target.contains(x, y):
                return False
            self._visit = _Visit(self._eye, other, t)
        place = self._visit.landing(t, x, y)
        return place is not None and not within(self.target, *place, self._margin_deg(t))

    def _count_outside(self, t: float, x: float, y: float, blinked_s: float) -> None:
        enough, far = self._eye.look_samples, False
        if self.target.contains(x, y):
            self._outside = max(self._outside - 1, 0)
        elif t > max(blinked_s + LID_S, self._counts_after_s):
            self._outside = min(self._outside + 1, enough)
            lid_deg = SETTLING_DEG if t < blinked_s + SETTLING_S else 0.0
            far = not within(self.target, x, y, self._margin_deg(t) + lid_deg)
        else:
            self._outside = max(self._outside, 1)
        if not self._looked_away:
            if far and not self._far:
                self._far_s = t
            self._far = self._far + 1 if far else max(self._far - 1, 0)
            self._looked_away = self._far >= enough

    def _margin_deg(self, t: float) -> float:
        """How far outside a sample must be, to be more than noise or an uncorrected landing."""
        if self._noise_deg is None:
            self._noise_deg = self._eye.noise_deg()
        return max(2 * self._noise_deg, CORRECTION_DEG if t < self._start + CORRECTION_S else 0.0)


def _median_place(places: Sequence[Point]) -> Point:
    xs, ys = zip(*places, strict=True)
    return median(xs), median(ys)


def within(target: Stimulus, x: float, y: float, margin_deg: float) -> bool:
    """Whether a step of `margin_deg` toward a window's centre, or along an axis, reaches it."""
    dx, dy = target.x_deg - x, target.y_deg - y
    if (distance := hypot(dx, dy)) <= margin_deg:
        return True
    share = margin_deg / distance
    return (
        target.contains(x + share * dx, y + share * dy)
        or target.contains(x + copysign(min(margin_deg, abs(dx)), dx), y)
        or target.contains(x, y + copysign(min(margin_deg, abs(dy)), dy))
    )
