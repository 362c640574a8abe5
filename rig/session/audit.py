"""Every session's check of its own timing, from its journal."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rig import events as ev

EVENTS = (ev.Opening, ev.Held, ev.Appeared, ev.Flipped, ev.Sent, ev.Command, ev.CalibrationEnd)
_SLACK_MS = 1.0
_TOUCH_HOLD_MS = 2.0
_SEND_MS = 2.0
_STALL_MS = 4.0
_DROPPED_SHARE = 0.01


class Measure(NamedTuple):
    """One kind of timing error, in ms."""

    name: str
    events: int
    median_ms: float
    p99_ms: float
    limit_ms: float

    @property
    def passed(self) -> bool:
        """Whether the 99th percentile is within the limit."""
        return self.p99_ms <= self.limit_ms


class Audit(NamedTuple):
    """What the controller can see of its own timing. Camera, USB and monitor delays are not."""

    measures: tuple[Measure, ...]
    flips: int
    late_flips: int

    def complaints(self) -> list[str]:
        """What was out of tolerance."""
        found = []
        for name, _, _, p99, limit in (each for each in self.measures if not each.passed):
            form = ".3f" if round(p99, 1) == round(limit, 1) else ".1f"
            found.append(f"{name}: p99 {p99:{form}} ms, over the limit of {limit:{form}} ms")
        if self.late_flips > _DROPPED_SHARE * self.flips:
            found.append(f"{self.late_flips} of {self.flips} scenes came after a dropped frame")
        return found


def audit(events: Iterable[ev.Event]) -> Audit:
    """Measure holds, stalls, intervals, the delay in sending rewards, and dropped frames."""
    holds, ages, intervals, sends = (array("d") for _ in range(4))
    sample_ms = frame_ms = 0.0
    flips = late_flips = 0
    calibrating = False
    for event in events:
        match event:
            case ev.Opening(gaze_hz=gaze_hz):
                calibrating = False
                sample_ms = max(sample_ms, 1000 / gaze_hz if gaze_hz else _TOUCH_HOLD_MS)
                frame_ms = max(frame_ms, 1000 / event.refresh_hz)
            case ev.Held(graced=False):
                holds.append(event.t - event.due_s)
                ages.append(event.decided_s - event.t)
            case ev.Appeared() if event.due_s is not None:
                intervals.append(event.t - event.due_s)
            case ev.Sent():
                sends.append(event.delay_s)
            case ev.Command(action="calibrate", refused="") | ev.CalibrationEnd():
                calibrating = isinstance(event, ev.Command)
            case ev.Flipped() if not calibrating:  # a calibration's targets are not timed
                flips += 1
                late_flips += event.dropped > 0
    # A tracker's steady delay moves both ends of a hold alike. Anything on top makes it longer.
    stalls = np.subtract(ages, min(ages, default=0.0))
    measures = []
    for name, errors_s, limit_ms in (
        ("hold error", holds, sample_ms + _SLACK_MS),
        ("stall at a hold's end", stalls, sample_ms + _STALL_MS),
        ("interval error", intervals, frame_ms + _SLACK_MS),
        ("input to reward command", sends, _SEND_MS),
    ):
        if len(errors_s):
            median, p99 = (1000 * np.percentile(np.abs(errors_s), [50, 99])).round(3).tolist()
            measures.append(Measure(name, len(errors_s), median, p99, round(limit_ms, 3)))
    return Audit(tuple(measures), flips, late_flips)
