"""The latest gaze, and the offset by which it is recentred."""

from array import array
from bisect import bisect
from collections import deque
from math import dist, hypot, inf

import numpy as np

from analysis.saccades import burst_interval_s, saccade_onset
from hardware.scene import Stimulus
from rig.engine.gaze_rules import Samples
from rig.events import Point

_KEEP = 3 * 40_000
_BASELINE_S = 0.5
_STEADY_S = 0.15
_MAX_RECENTRE_DEG = 10.0
_LARGE_RECENTRE_DEG, _SAME_PLACE_DEG, _CONFIRM_S = 4.0, 2.0, 5.0
"""A large recentring must be asked for twice in this time, with gaze at the same place."""
_DRIFT_GAIN = 0.1
_RECENT, _TOO_MANY_MISSING, _FEW_MISSING = 20, 5, 1
_COARSE_S = 0.005


def describe_bursts(interval_s: float) -> str:
    """The warning for samples that are stamped in bursts this far apart."""
    return (
        f"gaze is stamped in bursts {1000 * interval_s:.0f} ms apart, which is the resolution of "
        "entry times. Reaction times are placed between the bursts by the samples' order. For "
        "exact times, have the tracker's program give each sample its own stamp"
    )


class GazeTrace:
    """`samples` holds t, x and y of each judged sample in turn, with the offset added."""

    def __init__(self) -> None:
        self.samples = array("d")
        self.offset: Point = (0.0, 0.0)
        self.drift: Point = (0.0, 0.0)
        """The part of the offset that drift correction has added."""
        self._large_jump = -inf, (0.0, 0.0)
        self._undo: list[tuple[Point, Point]] = []
        self._missing: deque[bool] = deque(maxlen=_RECENT)
        self.alarms: list[str] = []
        """Those about reaction times that have yet to be raised."""
        self._told_of_missing = False
        self._bursty = 0

    def add(self, t: float, x: float, y: float) -> None:
        """Keep a sample, and at least 20 s of those before it."""
        samples = self.samples
        samples.fromlist([t, x, y])
        if len(samples) > 2 * _KEEP:
            self.samples = samples[-_KEEP:]  # one that shrank in place would regrow page by page

    def add_many(self, t: Samples, x: Samples, y: Samples) -> None:
        """Keep many samples at once. The next `add` trims the old ones."""
        samples = np.empty((len(t), 3))
        samples[:, 0], samples[:, 1], samples[:, 2] = t, x, y
        self.samples.frombytes(samples.tobytes())

    def _between(self, start: float, end: float) -> Samples:
        # A view that outlived this call, as in a debugger, would keep the array from growing.
        return np.frombuffer(self.samples[self.after(start) : self.after(end)]).reshape(-1, 3)

    def after(self, t: float) -> int:
        """Where in `samples` those stamped later than this begin."""
        return 3 * bisect(range(0, len(self.samples), 3), t, key=self.samples.__getitem__)

    def last_seen(self, t: float) -> Point:
        """The last valid place up to a time, or the centre if none is kept."""
        samples = self.samples
        valid = (i for i in range(self.after(t) - 3, -1, -3) if samples[i + 1] == samples[i + 1])
        return next(((samples[i + 1], samples[i + 2]) for i in valid), (0.0, 0.0))

    def onset(self, cues_on: float, entry: float) -> float | None:
        """When the saccade began that entered a cue's window."""
        t, x, y = self._between(cues_on - _BASELINE_S, entry + _BASELINE_S).T
        onset_s = saccade_onset(t, x, y, cues_on, entry)
        self._note_missing(onset_s is None)
        self._note_bursts(burst_interval_s(t))
        return onset_s

    def _note_missing(self, missing: bool) -> None:
        self._missing.append(missing)
        count = sum(self._missing)
        if count >= _TOO_MANY_MISSING and not self._told_of_missing:
            self._told_of_missing = True
            self.alarms.append(
                f"{count} of the last {len(self._missing)} reaction times are missing, since no "
                "saccade to the target was seen to begin. Check the eye's image for noise and "
                "dropouts, and whether the animal moves before its cue"
            )
        elif count <= _FEW_MISSING:
            self._told_of_missing = False

    def _note_bursts(self, interval_s: float) -> None:
        if self._bursty < _TOO_MANY_MISSING:  # once in a run, and not for one hiccup
            self._bursty = self._bursty + 1 if interval_s > _COARSE_S else 0
            if self._bursty == _TOO_MANY_MISSING:
                self.alarms.append(describe_bursts(interval_s))

    def departure(self, entry: float) -> float | None:
        """As `onset`, for simulated gaze that reports only where each saccade begins and ends."""
        return next((t for t in self.samples[-3:-91:-3] if t < entry), None)

    def _error(self, target: Stimulus, end: float) -> Point | None:
        places = self._between(end - _STEADY_S, end)[:, 1:]
        places = places[np.isfinite(places).all(axis=1)]
        if len(places) < 2:
            return None
        x, y = np.median(places, axis=0).tolist()
        return target.x_deg - x, target.y_deg - y

    def recentre(self, target: Stimulus) -> str:
        """Shift the offset so that gaze is now on `target`. Returns why not, if it cannot."""
        error = self._error(target, self.samples[-3]) if self.samples else None
        if error is None:
            return "the eye is not seen"
        if hypot(*error) > _MAX_RECENTRE_DEG:
            return f"gaze is over {_MAX_RECENTRE_DEG:g} degrees off: calibrate the eye instead"
        now_s, (asked_s, asked) = self.samples[-3], self._large_jump
        confirmed = now_s - asked_s <= _CONFIRM_S and dist(error, asked) <= _SAME_PLACE_DEG
        if hypot(*error) > _LARGE_RECENTRE_DEG and not confirmed:
            self._large_jump = now_s, error
            return (
                f"that is a jump of {hypot(*error):.1f} degrees. If the animal really is looking "
                f"at the target, press C again within {_CONFIRM_S:g} s"
            )
        self._large_jump = -inf, error
        self._undo.append((self.offset, self.drift))
        self._move(error)
        self.drift = (0.0, 0.0)
        return ""

    def undo(self) -> str:
        """Go back to before the last recentring. Returns why not, if it cannot."""
        if not self._undo:
            return "there is no recentring to undo"
        (x, y), self.drift = self._undo.pop()
        self._move((x - self.offset[0], y - self.offset[1]))
        self.offset = x, y
        return ""

    def clear_offset(self) -> None:
        """Forget all recentring, which a new calibration replaces."""
        self._move((-self.offset[0], -self.offset[1]))
        self.drift, self._undo = (0.0, 0.0), []

    def correct_drift(self, target: Stimulus, held_until: float, bound_deg: float) -> bool:
        """Take out part of a held fixation's error, as far as the bound allows."""
        error = self._error(target, held_until)
        if error is None:
            return False
        x, y = (have + _DRIFT_GAIN * off for have, off in zip(self.drift, error, strict=True))
        scale = bound_deg / max(bound_deg, hypot(x, y))
        self._move((scale * x - self.drift[0], scale * y - self.drift[1]))
        self.drift = scale * x, scale * y
        return True

    def _move(self, by: Point) -> None:
        self.offset = self.offset[0] + by[0], self.offset[1] + by[1]
        # The kept samples move too, or the step would look like a saccade.
        np.frombuffer(self.samples).reshape(-1, 3)[:, 1:] += by
