"""Saving, quitting and paying in a calibration, with a stand-in for its window."""

import pytest

from hardware.planemap import PlaneMap
from rig.errors import UserError
from rig.workflows.calibration.calibrator import Calibrator
from rig.workflows.calibration.points import PointReading
from rig.workflows.calibration.procedure import PointPlan, Procedure
from tests.helpers.trackers import TARGETS


class Booth:
    """The window, screen and valve. Points 1 to 5 are taken, with the last `off_deg` out."""

    is_up, flowing = True, False

    def __init__(self, off_deg=0.0):
        self.procedure = Procedure(PointPlan("gaze", TARGETS, False, 1, False, PlaneMap()))
        for n, (x, y) in enumerate(TARGETS[:5]):
            self.procedure.points.add(PointReading(n, (x + off_deg * (n == 4), y), False))
        self.shown, self.given = [], 0
        self.calibrator = Calibrator(self.procedure, self.shown.append, self.give, self)

    def poll(self, frame):
        return self.commands

    def give(self):
        self.given += 1
        self.flowing = True
        return ""

    def step(self, *commands):
        self.commands = commands
        return self.calibrator.step(0.0, flowing=self.flowing)


def test_one_stray_key_does_not_throw_readings_away():
    booth = Booth()
    assert not booth.step("q", "n", "q")
    with pytest.raises(UserError, match="You quit"):
        booth.step("q")


def test_a_poor_fit_is_saved_only_when_confirmed():
    booth = Booth(off_deg=12)
    assert not booth.step("save") and "error is large" in booth.procedure.messages[0]
    assert booth.step("save")


def test_saving_hides_the_target_and_waits_for_every_earned_reward():
    booth = Booth()
    booth.step()
    booth.procedure.earned = 2
    assert not booth.step("save") and booth.shown == [TARGETS[5], None]
    assert not booth.step("l") and booth.given == 1
    booth.flowing = False
    assert not booth.step() and booth.given == 2
    booth.flowing = False
    assert booth.step() and booth.procedure.points.adjusted is None
