"""An eye that moves like a monkey's, as a tracker would report it."""

from math import hypot, inf, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LID_S = 0.04
_LID_THROW_DEG = 12.0
_DRIFT_DEG = 0.06
_CORRECTION_S = 0.13
_KNOTS, _RAMP = 40, np.linspace(0, 1, 250, endpoint=False)


def pupil_mm(t: Any) -> Any:
    """The pupil's diameter at a time, or many. It swings slowly, whatever the task does."""
    return 4.0 + 0.3 * np.sin(0.7 * t, dtype=np.float32)


class Eye:
    """Saccades follow the main sequence with a minimum-jerk profile: 6 degrees peak at 350/s."""

    def __init__(self, noise_deg: float, seed: int) -> None:
        self.noise, self.seed = GazeNoise(noise_deg, seed), seed
        self.landing_error_deg = 0.0
        """How far past its goal a saccade lands, before a second one corrects it."""
        self._correction: tuple[float, float, float] | None = None
        self._from = self.place = (0.0, -7.0)
        self._gliding = False
        self.start_s = self.lands_s = self._blink_s = -inf
        self.free_s = -inf
        """When the present saccade or blink is over."""

    def saccade(self, t: float, x: float, y: float) -> None:
        """Begin a saccade."""
        dx, dy = x - self.place[0], y - self.place[1]
        error_deg, amplitude = self.landing_error_deg, hypot(dx, dy)
        if not 0 < abs(error_deg) < amplitude:
            self._move(t, x, y)
            return
        self._move(t, x + dx * error_deg / amplitude, y + dy * error_deg / amplitude)
        self._correction = self.lands_s + _CORRECTION_S, x, y
        self.free_s += _CORRECTION_S + _duration_s(abs(error_deg))

    def _move(self, t: float, x: float, y: float) -> None:
        self._correction, self._gliding = None, False
        self._from, self.place, self.start_s = self.place, (x, y), t
        amplitude = hypot(x - self._from[0], y - self._from[1])
        self.free_s = self.lands_s = t + _duration_s(amplitude)

    def glide(self, t: float, x: float, y: float, for_s: float) -> None:
        """Begin a step of smooth pursuit, at a steady speed."""
        self._move(t, x, y)
        self._gliding = True
        self.free_s = self.lands_s = t + for_s

    def blink(self, t: float, for_s: float) -> None:
        """Begin a blink."""
        self._blink_s, self.free_s = t, t + for_s

    def sample(self, t: float) -> tuple[float, float]:
        """The tracker's next sample."""
        if self._correction and t >= self._correction[0]:
            self._move(*self._correction)
        x, y = self.place
        if t < self.lands_s:
            x, y = self._in_flight(max(t, self.start_s))
        elif t < self.free_s and not self._correction:
            # The lid covers the pupil from the top, which throws its centre downward.
            closed = min(t - self._blink_s, self.free_s - t) / _LID_S
            if closed >= 1:
                return nan, nan
            y -= _LID_THROW_DEG * closed * closed
        dx, dy = self.noise.take()
        return x + dx, y + dy

    def samples(self, t: NDArray[np.float64]) -> NDArray[np.float64]:
        """As `sample` at many times before the next move, for an eye with no landing error.

        Add to `noise.used` those that are taken and are not NaN.
        """
        places = np.empty((2, len(t)))
        places[0], places[1] = self.place
        if t[0] < self.lands_s:
            flying = t.searchsorted(self.lands_s)
            places[:, :flying] = self._in_flight(t[:flying])
        elif t[0] < self.free_s:
            closed = np.minimum(t - self._blink_s, self.free_s - t).clip(0) / _LID_S
            places[1] -= _LID_THROW_DEG * closed * closed
            seen = closed < 1
            places[:, seen] += self.noise.coming(int(seen.sum()))
            return np.where(seen, places, nan)
        places += self.noise.coming(len(t))
        return places

    def _in_flight(self, t: Any) -> tuple[Any, Any]:
        (x, y), u = self.place, (t - self.start_s) / (self.lands_s - self.start_s)
        left = 1 - (u if self._gliding else minimum_jerk(u))
        return x + left * (self._from[0] - x), y + left * (self._from[1] - y)


def minimum_jerk(u: Any) -> Any:
    """The share of a smooth movement's length that is covered in the share `u` of its time."""
    return u * u * u * (10 - u * (15 - 6 * u))


def _duration_s(amplitude_deg: float) -> float:
    return 0.020 + 0.002 * amplitude_deg


class GazeNoise:
    """White noise on a slow wander, a column for each sample."""

    def __init__(self, sd_deg: float, seed: int) -> None:
        self._sd_deg, self._random = sd_deg, np.random.default_rng(seed)
        self._made, self._knot = np.zeros((2, 0)), np.zeros((2, 1))
        self.used = 0
        """Add to this the samples that were taken from `coming`."""

    def coming(self, count: int) -> NDArray[np.float64]:
        """The next samples, without using them up."""
        while self.used + count > self._made.shape[1]:
            knots = np.hstack([self._knot, self._random.normal(0, _DRIFT_DEG, (2, _KNOTS))])
            wander = knots[:, :-1, None] + np.diff(knots)[..., None] * _RAMP
            more = wander.reshape(2, -1) + self._random.normal(0, self._sd_deg, (2, wander[0].size))
            self._made, self._knot = np.hstack([self._made[:, self.used :], more]), knots[:, -1:]
            self.used = 0
        return self._made[:, self.used : self.used + count]

    def take(self) -> tuple[float, float]:
        """The next sample."""
        if self.used == self._made.shape[1]:
            self.coming(1)
        self.used += 1
        return self._made.item(0, self.used - 1), self._made.item(1, self.used - 1)
