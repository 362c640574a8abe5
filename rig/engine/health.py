"""Whether the gaze stream can be trusted. A lost eye is no fault: that is the animal's doing."""

from math import inf, nan

from hardware.gaze.config import GazeConfig

_FUTURE_S = 0.02
_RECOVERY_S = 0.25


class GazeHealth:
    """`fault` says what is wrong, until the stream has been sound for a while."""

    def __init__(self, config: GazeConfig, rate_hz: float, now: float) -> None:
        self._max_age_s = config.max_latency_ms / 1000
        self._max_gap_s = max(0.05, 4.5 / rate_hz)
        self._silence_s = max(0.25, self._max_age_s + self._max_gap_s)
        self._frozen_s = inf if config.may_repeat else max(0.2, 10 / rate_hz)
        self._stamp = -inf
        self._x = self._y = self._moved = nan
        self._sound_from = inf
        self.fault = ""
        self.due = now + self._silence_s
        """When silence becomes a fault."""

    def accept(self, at: float, t: float, x: float, y: float) -> bool:
        """Whether a sample that arrived `at` is news of the present, fit to be judged."""
        if t > at + _FUTURE_S:
            return self.fail("the tracker stamps its samples in the future")
        if t < self._stamp:  # some trackers step back now and then
            return False
        gap, self._stamp = t - self._stamp, t
        if at - t > self._max_age_s:
            return self.fail(f"gaze samples arrive {1000 * (at - t):.0f} ms late")
        if gap:
            self.due = at + self._silence_s
        if self._max_gap_s < gap < inf:
            return self.fail(f"the gaze stream has a gap of {1000 * gap:.0f} ms")
        if x == self._x and y == self._y and self._frozen_s < inf:
            # A repeat decides nothing, so a freeze can neither earn a reward nor be an abort.
            return t - self._moved > self._frozen_s and self.fail("the tracker is frozen")
        self._x, self._y, self._moved = x, y, t
        if self.fault:
            self._sound_from = min(self._sound_from, t)
            if t - self._sound_from < _RECOVERY_S:
                return False
            self.fault = ""
        return True

    def tick(self, now: float) -> None:
        """Notice silence."""
        if now >= self.due:
            self.due = inf
            self.fail("no gaze samples arrive")

    def fail(self, why: str) -> bool:
        """Distrust the stream from now on."""
        self.fault, self._sound_from = self.fault or why, inf
        return False
