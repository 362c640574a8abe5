"""Frame timing: measuring a screen, pacing one that does not wait, and counting late flips."""

import time
from collections.abc import Callable
from itertools import pairwise
from math import ceil
from statistics import median

from hardware.clock import now
from hardware.signals import Flip

_FASTEST_SCREEN_HZ = 550


def measure_refresh(
    flip: Callable[[], float], sleep: Callable[[float], None] = time.sleep
) -> float | None:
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


class FrameClock:
    """When the next scene may appear, and how late it was."""

    def __init__(self, refresh_hz: float) -> None:
        self._period_s = 1 / refresh_hz
        self._last_flip_s = 0.0

    def next_refresh_s(self) -> float:
        """When a screen at this rate would next change, the last scene having had its frame."""
        if now() < self._last_flip_s + self._period_s:
            return self._last_flip_s + self._period_s
        return ceil(now() / self._period_s) * self._period_s

    def flipped(self, scene_id: int, asked_s: float, time_s: float) -> Flip:
        """Record a flip. A third of a frame is allowed for drawing."""
        frames = (time_s - max(asked_s, self._last_flip_s)) / self._period_s
        self._last_flip_s = time_s
        return Flip(scene_id, time_s, max(0, int(frames - 1 / 3)))
