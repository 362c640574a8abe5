"""What a tracker with the faults of `[simulation]` and `--fault` makes of the animal's eye."""

from math import inf, nan
from random import Random

from hardware.stimulus import turn
from rig.config.rigfile import RigFile
from rig.simulation.animal import Animal
from rig.simulation.eye import pupil_mm

Sample = tuple[float, tuple[float, ...]]
"""A stamp, and the channels."""

FAULTS = (
    *("tracker_stall", "tracker_freeze", "tracker_dies", "tracker_backlog"),
    *("stamp_ahead", "stamps_back"),
)
_UNPACKING_S = 1e-5


def channel_labels(rig: RigFile) -> tuple[str, ...]:
    """Of the simulated tracker's stream."""
    return ("x", "y", "pupil", "second_x", "second_y")[: 5 if rig.simulation.zero_eye else 3]


class Tracker:
    """A tracker with no I/O, for real and virtual time. Call `capture_frame` for each frame."""

    def __init__(self, rig: RigFile, animal: Animal, began_s: float) -> None:
        assert rig.gaze is not None
        self._flaws, self._gaze, self._began_s = rig.simulation, animal.gaze, began_s
        self._rate_hz, self._edges = rig.gaze.rate_hz, rig.screen.half_size_deg
        animal.eye.landing_error_deg = rig.simulation.landing_error_deg
        self._random = Random(animal.eye.seed)
        self._until_s = dict.fromkeys(FAULTS, -inf)
        self._ahead_s = self._back_s = 0.0
        self._send_s = began_s
        self._last = 0.0, 0.0, float(pupil_mm(began_s))
        self._unsent: list[Sample] = []

    def inject(self, fault: str, t: float, for_s: float) -> None:
        """Begin a fault. For one of the stamps, `for_s` is by how much they are wrong."""
        if fault == "stamp_ahead":
            self._ahead_s = for_s
        elif fault == "stamps_back":
            self._back_s += for_s
        else:
            self._until_s[fault] = t + for_s

    def is_dead(self, t: float) -> bool:
        """Whether its program is not running."""
        return t < self._until_s["tracker_dies"]

    def capture_frame(self, t: float) -> list[Sample]:
        """Take the frame at `t`, and return the samples that are sent then."""
        flaws, until_s = self._flaws, self._until_s
        channels = self._measure(t)
        if t < until_s["tracker_freeze"]:
            channels = self._last
        elif channels[2] == channels[2]:
            self._last = channels
        if t < until_s["tracker_stall"] or self.is_dead(t):
            self._unsent = []
            return []
        self._unsent.append((t, (*channels, 0.0, 0.0) if flaws.zero_eye else channels))
        if t < until_s["tracker_backlog"] or t < self._send_s - 1e-9:
            return []
        samples, self._unsent = self._unsent, []
        if flaws.burst_ms:
            self._send_s = t + flaws.burst_ms / 1000
            samples = [
                (t - _UNPACKING_S * (len(samples) - 1 - index), each)
                for index, (_, each) in enumerate(samples)
            ]
        error_s = flaws.clock_drift_ppm * 1e-6 * (t - self._began_s) - self._back_s + self._ahead_s
        self._ahead_s = 0.0
        return [(stamp + error_s, each) for stamp, each in samples]

    def _measure(self, t: float) -> tuple[float, float, float]:
        flaws, random = self._flaws, self._random
        x, y = self._gaze(t)
        if x != x:
            rail = nan if flaws.rail_deg is None else flaws.rail_deg
            return rail, rail, nan
        draw = random.random() * self._rate_hz
        if draw < flaws.dropouts_per_s:
            return nan, nan, nan
        if draw < flaws.dropouts_per_s + flaws.wild_per_s:
            x, y = (random.uniform(-edge, edge) for edge in self._edges)
        x, y = turn(x, y, flaws.rotation_deg)
        minutes = (t - self._began_s) / 60
        x = flaws.gain[0] * x + flaws.offset_deg[0] + flaws.drift_deg_per_min[0] * minutes
        y = flaws.gain[1] * y + flaws.offset_deg[1] + flaws.drift_deg_per_min[1] * minutes
        if step := flaws.pixel_deg:
            x, y = round(x / step) * step, round(y / step) * step
        return x, y, float(pupil_mm(t))
