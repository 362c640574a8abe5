from math import isnan, nan

import numpy as np
import pytest

from hardware.errors import DeviceError
from hardware.planemap import PlaneMap, fit_plane, manual_plane

GRID = [(x, y) for x in (-10, 0, 10) for y in (-8, 0, 8)]


def raw_of(targets):
    """A tracker with an offset, a rotation, a mirrored axis and very unequal gains."""
    return np.array(targets) @ np.array([[400, 0.001], [60, -0.01]]) + (30000, 2)


def test_a_fit_undoes_offset_gain_and_rotation_and_survives_json():
    plane = fit_plane(raw_of(GRID), GRID, tangent=False)
    assert PlaneMap.model_validate_json(plane.model_dump_json()) == plane
    assert plane.apply(*raw_of((3, -4))) == pytest.approx((3, -4))
    assert max(plane.errors_deg) < 1e-9
    assert all(map(isnan, plane.apply(nan, 1)))


def test_a_bad_point_has_the_largest_error_in_degrees():
    looked_at = [*GRID[:4], (0, 3), *GRID[5:]]
    errors = fit_plane(raw_of(looked_at), GRID, tangent=False).errors_deg
    assert np.argmax(errors) == 4
    assert errors[4] == pytest.approx(2.6, abs=0.1)


@pytest.mark.parametrize(
    ("raw", "targets", "message"),
    [
        (GRID[:2], GRID[:2], "at least 3"),
        (GRID[:4], GRID, "at least 3"),
        (GRID[:3], GRID[:3], "one line"),
        ([(1, 1)] * 9, GRID, "did not follow"),
        ([(x + y, x + y + 0.01 * y) for x, y in GRID], GRID, "did not follow"),
        ([(nan, 0), *GRID[1:]], GRID, "no position"),
    ],
)
def test_points_that_fix_no_map_are_refused(raw, targets, message):
    with pytest.raises(DeviceError, match=message):
        fit_plane(raw, targets)


@pytest.mark.parametrize("tangent", [False, True])
def test_a_manual_offset_and_gain_hold_at_the_centre(tangent):
    plane = manual_plane((100, 50), (0.1, -0.2), tangent=tangent)
    assert plane.apply(101, 51) == pytest.approx((0.1, -0.2), rel=1e-4)
    with pytest.raises(DeviceError, match="gain"):
        manual_plane((0, 0), (1, 0), tangent=tangent)
