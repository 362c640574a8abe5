"""The calibration of a tracker or touchscreen: from its raw x, y to degrees."""

from collections.abc import Callable, Sequence
from math import atan, degrees, dist, isfinite, radians
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from hardware.errors import DeviceError

Point = tuple[float, float]

_MIN_SPREAD = 0.05
"""Points whose spread across their main direction is a smaller share than this lie on a line."""


class PlaneMap(BaseModel):
    """An affine map. Each row holds the weights of raw x and raw y, and an offset."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    x: tuple[float, float, float] = (1.0, 0.0, 0.0)
    y: tuple[float, float, float] = (0.0, 1.0, 0.0)
    tangent: bool = False
    """The rows give a place on the screen, in viewing distances, and the angle is its arctangent.
    That is right for a device that is linear on the screen. Otherwise they give degrees."""
    errors_deg: tuple[float, ...] = ()
    """How far the map leaves each point that it was fitted to from its target."""

    @model_validator(mode="after")
    def _refuse_flat_map(self) -> Self:
        if self.x[0] * self.y[1] == self.x[1] * self.y[0]:
            raise ValueError("this calibration maps every position to one line: calibrate again")
        return self

    def apply(self, raw_x: float, raw_y: float) -> Point:
        """One point in degrees. NaN stays NaN."""
        return self.as_function()(raw_x, raw_y)

    def as_function(self) -> Callable[[float, float], Point]:
        """`apply` with nothing left to look up, for a loop over samples."""
        (a, b, c), (d, e, f) = self.x, self.y
        if self.tangent:
            return lambda x, y: (degrees(atan(a * x + b * y + c)), degrees(atan(d * x + e * y + f)))
        return lambda x, y: (a * x + b * y + c, d * x + e * y + f)


def manual_plane(offset: Point, gain: Point, *, tangent: bool = False) -> PlaneMap:
    """`offset` is the raw reading at the screen's centre, and `gain` degrees per raw unit there."""
    if not all(map(isfinite, (*offset, *gain))) or 0 in gain:
        raise DeviceError("An offset and a gain must be numbers, and a gain cannot be 0.")
    gain_x, gain_y = map(radians, gain) if tangent else gain
    return PlaneMap(
        x=(gain_x, 0.0, -gain_x * offset[0]), y=(0.0, gain_y, -gain_y * offset[1]), tangent=tangent
    )


def fit_plane(
    raw_points: Sequence[Point], target_deg: Sequence[Point], *, tangent: bool = True
) -> PlaneMap:
    """The least-squares map. Three points always fit exactly, so errors need four or more."""
    import numpy as np

    if len(raw_points) != len(target_deg) or len(raw_points) < 3:
        raise DeviceError("A calibration needs a reading for each of at least 3 targets.")
    raw, targets = np.array(raw_points, dtype=float), np.array(target_deg, dtype=float)
    if not (np.isfinite(raw).all() and (np.abs(targets) < 90).all()):
        raise DeviceError("A calibration point has no position. Take that point again.")

    def on_a_line(points: "np.ndarray") -> bool:
        if not np.ptp(points, axis=0).all():
            return True
        # The two axes of a device need not share a unit.
        along, across = np.linalg.svd((points - points.mean(0)) / points.std(0), compute_uv=False)
        return bool(across < _MIN_SPREAD * along)

    if on_a_line(targets):
        raise DeviceError("The calibration targets lie on one line. Add one away from it.")
    if on_a_line(raw):
        raise DeviceError(
            "The readings did not follow the targets in both directions. "
            "Check the device and its x and y channels, and take the points again."
        )
    wanted = np.tan(np.radians(targets)) if tangent else targets
    weights = np.linalg.lstsq(raw - raw.mean(0), wanted - wanted.mean(0), rcond=None)[0]
    x, y = np.vstack([weights, wanted.mean(0) - raw.mean(0) @ weights]).T.tolist()
    plane = PlaneMap(x=x, y=y, tangent=tangent)
    errors = (dist(plane.apply(*point), goal) for point, goal in zip(raw, targets, strict=True))
    return plane.model_copy(update={"errors_deg": tuple(errors)})
