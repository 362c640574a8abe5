"""The targets of an eye or touch calibration, the readings taken at them, and the map they give."""

from contextlib import suppress
from itertools import combinations
from math import dist, radians, tan
from statistics import fmean
from typing import NamedTuple

import numpy as np

from hardware.errors import DeviceError
from hardware.planemap import PlaneMap, Point, fit_plane
from rig.config.calibrations import POOR_DEG

STRAY_DEG = 2.5
"""A reading this far from its target was not aimed at it."""
FEWEST_POINTS = 4
"""Three fit any map exactly, and so show no error."""
_AGREEING_READINGS, _AGREEING_POINTS = 7, 5
_TRIPLES = 3000


class PointReading(NamedTuple):
    """The device's raw position at one target."""

    point: int
    raw: Point
    automatic: bool


class Points:
    """A calibration's readings and their fit. A manual adjustment lasts until the next fit."""

    def __init__(self, targets: list[Point], *, tangent: bool) -> None:
        self.targets, self._tangent = targets, tangent
        self.readings: list[PointReading] = []
        self.fitted: PlaneMap | None = None
        self.adjusted: PlaneMap | None = None
        self.trusted = False
        """Enough readings agree that the fit can tell a stray one."""
        self.problem = ""
        """Why there is no fit."""
        self._refit()

    @property
    def plane(self) -> PlaneMap | None:
        """What would be saved."""
        return self.adjusted or self.fitted

    @property
    def complete(self) -> bool:
        """Whether every point has a reading."""
        return len(self.places()) == len(self.targets)

    def count(self, point: int) -> int:
        return sum(each.point == point for each in self.readings)

    def add(self, reading: PointReading) -> list[PointReading]:
        """Add a reading. Returns the automatic ones that now prove stray, and are dropped."""
        self.readings.append(reading)
        agreeing = self._agreeing()
        strays = [e for e in self.readings if agreeing and e.automatic and e not in agreeing]
        self.readings = [each for each in self.readings if each not in strays]
        self._refit()
        return strays

    def confirmed(self) -> list[PointReading]:
        """The readings that the others show to have been aimed at their targets."""
        if self.fitted and self.complete and max(self.errors_deg().values()) < POOR_DEG:
            return self._agreeing() or self.readings  # a short calibration has no more to go by
        return self._agreeing()

    def forget(self, point: int) -> None:
        """Drop a point's readings, so that it is taken again."""
        self.readings = [each for each in self.readings if each.point != point]
        self._refit()

    def places(self) -> dict[int, Point]:
        """The median raw reading at each point that has any."""
        places = {}
        for point in sorted({each.point for each in self.readings}):
            x, y = np.median([each.raw for each in self.readings if each.point == point], axis=0)
            places[point] = float(x), float(y)
        return places

    def errors_deg(self) -> dict[int, float]:
        """How far the map puts each point's readings from its target."""
        if (plane := self.plane) is None:
            return {}
        return {n: dist(plane.apply(*raw), self.targets[n]) for n, raw in self.places().items()}

    def error_line(self) -> str:
        if not (errors := self.errors_deg().values()):
            return "Error: not measured."
        return f"Error: mean {fmean(errors):.2f} degrees, worst {max(errors):.2f}."

    def warning(self) -> str:
        """What to say of the map if it is poor."""
        errors = self.errors_deg()
        if not errors or fmean(errors.values()) <= POOR_DEG:
            return ""
        worst = max(errors, key=errors.__getitem__)
        return f"The error is large, at {errors[worst]:.1f} degrees for point {worst + 1}."

    def result(self) -> PlaneMap:
        """The map with its errors. There must be one."""
        assert self.plane is not None
        return self.plane.model_copy(update={"errors_deg": tuple(self.errors_deg().values())})

    def _refit(self) -> None:
        places = self.places()
        self.fitted, self.trusted = None, False
        self.problem = f"A fit needs at least {FEWEST_POINTS} points, and has {len(places)}."
        if len(places) < FEWEST_POINTS:
            return
        try:
            goals = [self.targets[point] for point in places]
            self.fitted = fit_plane(list(places.values()), goals, tangent=self._tangent)
        except DeviceError as error:
            self.problem = str(error)
        else:
            self.adjusted, self.problem = None, ""
            self.trusted = len(self._agreeing()) == len(self.readings)

    def _agreeing(self) -> list[PointReading]:
        """The most readings that one map explains, or none if they are too few to judge by.

        Least squares would spread one stray look over every point, so maps through three
        readings are tried in turn.
        """
        readings = self.readings
        if len(readings) < _AGREEING_READINGS:
            return []
        raw = np.array([each.raw for each in readings])
        goals = np.array([self.targets[each.point] for each in readings])
        raw = (raw - raw.mean(0)) / np.where(raw.std(0) > 0, raw.std(0), 1)
        design = np.column_stack([raw, np.ones(len(raw))])
        triples = np.array(list(combinations(range(len(raw)), 3)))
        triples = triples[:: 1 + len(triples) // _TRIPLES]
        corners = np.column_stack([goals, np.ones(len(goals))])
        spread = (np.abs(np.linalg.det(each[triples])) > 1e-6 for each in (design, corners))
        triples = triples[np.logical_and(*spread)]
        flat = np.tan(np.radians(goals)) if self._tangent else goals
        mapped = design @ np.linalg.solve(design[triples], flat[triples])
        mapped = np.degrees(np.arctan(mapped)) if self._tangent else mapped
        near = np.linalg.norm(mapped - goals, axis=2) < STRAY_DEG
        with suppress(ValueError):  # no three readings span the plane
            best = near[near.sum(axis=1).argmax()]
            found = [each for each, agrees in zip(readings, best, strict=True) if agrees]
            points = {each.point for each in found}
            enough = max(_AGREEING_READINGS, 0.6 * len(readings))
            if len(found) >= enough and len(points) >= _AGREEING_POINTS:
                return found
        return []


def shifted(plane: PlaneMap, from_deg: Point, to_deg: Point) -> PlaneMap:
    """The same map, with what it put at one place now at another."""

    def flat(degrees: float) -> float:
        return tan(radians(degrees)) if plane.tangent else degrees

    x, y = (
        (a, b, c + flat(new) - flat(old))
        for (a, b, c), old, new in zip((plane.x, plane.y), from_deg, to_deg, strict=True)
    )
    return PlaneMap(x=x, y=y, tangent=plane.tangent)


def scaled(plane: PlaneMap, by: Point) -> PlaneMap:
    """The same map, stretched about the screen's centre."""
    x, y = ((k * a, k * b, k * c) for (a, b, c), k in zip((plane.x, plane.y), by, strict=True))
    return PlaneMap(x=x, y=y, tangent=plane.tangent)
