"""Trackers that are wrong in known ways, and how much of that a calibration leaves."""

from math import cos, dist, radians, sin, tan
from statistics import fmean

from hardware.planemap import PlaneMap
from hardware.scene import Stimulus
from rig.config.protocol import AnimalConfig
from rig.simulation.animal import Animal
from rig.simulation.choice_policy import AnimalSpec
from rig.workflows.calibration.pointer import _GRID
from rig.workflows.calibration.procedure import PointPlan, Procedure

TARGETS = [(10 * x, 10 * y) for x, y in _GRID]


def skewed(x, y):
    turn = radians(5)
    return 1.2 * (x * cos(turn) - y * sin(turn)) + 2, 0.85 * (x * sin(turn) + y * cos(turn)) - 1.5


def pixels(x, y):
    return 512 + 1100 * tan(radians(x)), 384 - 1100 * tan(radians(y))


def true_error(plane, tracker):
    return fmean(dist(plane.apply(*tracker(*place)), place) for place in TARGETS)


def played(tracker, seed, rate_hz=100, **config):
    in_degrees = tracker is skewed
    guess = PlaneMap() if in_degrees else None
    procedure = Procedure(PointPlan("gaze", TARGETS, not in_degrees, 3, True, guess))
    animal, showing = Animal(AnimalSpec(AnimalConfig(**config), "gaze", seed)), None
    for sample in range(600 * rate_hz):
        t = sample / rate_hz
        procedure.samples.append((t, *tracker(*animal.gaze(t))))
        if sample % (rate_hz // 20):
            continue
        procedure.step(t)
        if procedure.target != showing:
            showing = procedure.target
            animal.see(t, () if showing is None else (Stimulus("dot").at(*TARGETS[showing]),))
            procedure.shown(t)
        if procedure.done:
            return procedure
    raise AssertionError("it never ended")
