"""Frame timing: measuring a screen, pacing one that does not wait, and counting late flips."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from math import ceil
from statistics import median
from time import sleep

from hardware.clock import now
from hardware.signals import Flip

_FASTEST_SCREEN_HZ = 550
_RATE_TOLERANCE = 0.02

Wait = Callable[[], object]


def measure_refresh(flip: Callable[[], float]) -> float | None:
    """The refresh rate, or None if flips do not wait for it. `flip` returns when it ended."""
    times = [flip() for _ in range(24)][4:]
    period_s = median(later - earlier for earlier, later in pairwise(times))
    if period_s < 1 / _FASTEST_SCREEN_HZ:
        return None
    # Slow drawing, or a driver that queues frames, also gives a steady rate. Only a flip that
    # waits ends on the same beat whenever it is begun.
    off_beat, frames, span_s = 0, 0, 0.0
    last = times[-1]
    for step in range(20):
        sleep(period_s * (1.15 + 0.035 * step))
        before, last = last, flip()
        beats = (last - before) / period_s
        if abs(beats - round(beats)) < 0.1:
            frames, span_s = frames + round(beats), span_s + last - before
        elif (off_beat := off_beat + 1) > 4:
            return None
    return frames / span_s


def is_rate(measured_hz: float, refresh_hz: float) -> bool:
    """Whether a measured rate is the rig file's."""
    return abs(measured_hz / refresh_hz - 1) <= _RATE_TOLERANCE


def choose_wait(
    waits: Sequence[Wait], flip: Callable[[Wait], float], refresh_hz: float
) -> tuple[Wait, float | None]:
    """The first way of waiting for a swap that gives the expected rate, or else any rate."""
    best: tuple[Wait, float | None] = waits[0], None
    for wait in waits:
        if measured_hz := measure_refresh(partial(flip, wait)):
            if is_rate(measured_hz, refresh_hz):
                return wait, measured_hz
            best = best if best[1] else (wait, measured_hz)
    return best


class DrawingMargin:
    """How long before a refresh to begin drawing, learnt from the latest frames."""

    _KEPT, _IGNORED = 200, 1
    """Of this many drawing times, so many of the longest are put down to chance."""
    _LEAD_STEP_S, _LEAD_DECAY = 0.001, 0.99999

    def __init__(self, refresh_hz: float, *, waits: bool) -> None:
        self._period_s, self._waits = 1 / refresh_hz, waits
        self._took_s: deque[float] = deque(maxlen=self._KEPT)
        self._lead_s = self._least_lead_s = self._LEAD_STEP_S if waits else self._LEAD_STEP_S / 4
        """How long before the refresh to have drawn. Under a compositor it may be several ms."""
        self.seconds = self._period_s / 2

    def learn(self, took_s: float, *, spare_s: float, missed: bool) -> None:
        """Take a frame's drawing time, from when it should have begun, and what it had to spare."""
        self._took_s.append(took_s)
        if self._waits and missed and spare_s >= self._lead_s:  # so the swap needs longer
            self._lead_s = min(self._lead_s + self._LEAD_STEP_S, self._period_s)
        self._lead_s = max(self._least_lead_s, self._lead_s * self._LEAD_DECAY)
        longest_s = sorted(self._took_s)[-1 - self._IGNORED * len(self._took_s) // self._KEPT]
        self.seconds = longest_s + self._lead_s


class FrameClock:
    """Numbers the refreshes, and says when the next flip is due and how late each one was.

    If flips do not `wait`, the refreshes are imagined ones, at even steps of the clock.
    """

    def __init__(self, refresh_hz: float, *, waits: bool = False) -> None:
        self._period_s, self._waits = 1 / refresh_hz, waits
        self._last_flip_s = self._last_scene_s = self._refresh_s = 0.0
        self.dropped = 0
        """The frames lost since the scene's first flip."""
        self.frame = 0
        """The number of the refresh that the latest flip was on."""

    def next_refresh_s(self, *, new_scene: bool = True) -> float:
        """When the screen could next change. A new scene waits until the last has had its frame."""
        steps = max(1, ceil((now() - self._refresh_s) / self._period_s))
        due_s = self._refresh_s + steps * self._period_s
        return max(due_s, self._last_scene_s + self._period_s) if new_scene else due_s

    def frame_at(self, time_s: float) -> int:
        """The number of the refresh that a flip ending then would be on."""
        return self.frame + max(1, round((time_s - self._refresh_s) / self._period_s))

    def redrawn(self, time_s: float, *, moving: bool) -> None:
        """Record a flip of the same scene. While that is `moving`, no refresh should be missed."""
        steps = self.frame_at(time_s) - self.frame
        if moving:
            self.dropped += steps - 1
        self._last_flip_s, self.frame = time_s, self.frame + steps
        self._refresh_s = time_s if self._waits else self.frame * self._period_s

    def flipped(
        self, scene_id: int, asked_s: float, time_s: float, *, was_moving: bool = False
    ) -> Flip:
        """Record a new scene's flip, with the frames dropped since the last scene's.

        A third of a frame is allowed for drawing.
        """
        late = int((time_s - max(asked_s, self._last_flip_s)) / self._period_s - 1 / 3)
        self.redrawn(time_s, moving=was_moving)
        dropped = self.dropped if was_moving else max(0, late)
        self._last_scene_s, self.dropped = time_s, 0
        return Flip(scene_id, time_s, dropped)
