"""95% intervals from the profile, which holds near a bound, and the flags that come from it."""

import functools
import math

import numpy as np

from analysis.arrays import Floats
from analysis.fitting.descent import parameter_at
from analysis.fitting.jumps import STEPPED_DROP
from analysis.fitting.search import ROUGH, Minimum, Search, Space
from analysis.models import Parameter

_SMOOTH_Z, _STEPPED_Z = 1.959964, math.sqrt(2 * STEPPED_DROP)
_CLOSE = 0.003  # in units of z
_MAX_POINTS = 40
_PRIOR_TAIL = 0.15
_RIVALS, _CROSSINGS = 4, 4
_LOOSE = 3.0  # the curvature below which a parameter might have a second optimum


class Profile:
    """The intervals around a search's best optimum. Each end is worked out when first asked for."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.lowest = search.optima[0].cost
        self._end_z = _STEPPED_Z if search.has_steps else _SMOOTH_Z
        drop = self._end_z**2 / 2
        self.inside = [point for point in search.optima if point.cost < self.lowest + drop]
        self.rivals: list[Minimum] = []
        for point in search.optima:
            distinct = not self.rivals or point.cost > self.rivals[-1].cost + 0.01
            if distinct and point.cost < self.lowest + 2 * drop and len(self.rivals) < _RIVALS:
                self.rivals.append(point)
        self.ends: dict[tuple[int, int], float] = {}

    def end(self, i: int, direction: int) -> float:
        """The lower (-1) or upper (+1) end of parameter i's interval."""
        if (i, direction) not in self.ends:
            u = self._farthest(i, direction)
            low, high = self.search.space.box
            parameter = self.search.parameters[i]
            if low[i] < u < high[i]:
                self.ends[i, direction] = parameter_at(self.search.space.table, i, u)
            else:
                self.ends[i, direction] = parameter.high if direction > 0 else parameter.low
        return self.ends[i, direction]

    def unconstrained(self, i: int) -> bool:
        """Whether the interval takes in the central 70% of the prior (under ml, of the bounds)."""
        low, high = _central_range(self.search.parameters[i])
        estimate = parameter_at(self.search.space.table, i, self.inside[0].u[i])
        # The farther side usually settles it, which spares working out the other.
        sides = sorted([(-1, low), (1, high)], key=lambda side: -abs(side[1] - estimate))
        return all(direction * (self.end(i, direction) - x) >= 0 for direction, x in sides)

    def _z(self, point: Minimum) -> float:
        return math.sqrt(2 * max(point.cost - self.lowest, 0.0))

    def _farthest(self, i: int, direction: int) -> float:
        """Walk to the end of a valley, and go on if at that point another valley lies lower."""
        # The interval spans every optimum that is nearly as good, not only the best one's valley.
        point = max(self.inside, key=lambda point: direction * point.u[i])
        for _ in range(_CROSSINGS):
            at, end = self._walk(point, i, direction)
            if at == self.search.space.box[direction > 0][i]:
                break
            loose = [j for j, c in enumerate(np.diag(end.curvature)) if j != i and c < _LOOSE]
            rivals = [rival.u for rival in self.rivals] if len(self.rivals) > 1 else []
            starts = np.vstack([*rivals, self.search.neighbours(end.u, loose)])
            starts[:, i] = at
            point = min(self.search.explore(starts, [end], held=i), key=lambda point: point.cost)
            if point is end or self._z(point) > self._end_z - 0.02:
                break
        return at

    def _walk(self, inside: Minimum, i: int, direction: int) -> tuple[float, Minimum]:
        """Follow the valley outward to the interval's end, by Newton steps on z."""
        box = self.search.space.box
        bound = float(box[direction > 0][i])
        latest, outside = inside, None
        reach, tangent = _first_step(inside, i, self._end_z)
        step = reach
        for _ in range(_MAX_POINTS):
            if inside.u[i] == bound:
                break
            at = latest.u[i] + direction * step
            if outside is None:
                at = min(at, bound) if direction > 0 else max(at, bound)
            elif not (at - inside.u[i]) * (outside.u[i] - at) > 0:
                at = (inside.u[i] + outside.u[i]) / 2
            u = np.clip(inside.u + tangent * (at - inside.u[i]), *box)
            u[i] = at
            (latest,) = self.search.descend(u[None], ROUGH, inside.curvature, held=i)
            z, rise = self._z(latest), direction * latest.slope[i]
            step = (self._end_z - z) * z / rise if rise > 0 and 0 < z < math.inf else math.inf
            if abs(z - self._end_z) < _CLOSE:
                return float(at + direction * step if abs(step) < 0.01 else at), latest
            if at == inside.u[i]:
                break
            if z < self._end_z:
                tangent = np.clip((latest.u - inside.u) / (at - inside.u[i]), -3, 3)
                inside = latest
            else:
                outside = latest
            if outside is None:
                reach *= 2
                step = min(step, reach)
            elif abs(outside.u[i] - inside.u[i]) < 1e-5:
                # A jump: the outer point had left the valley, so go on from the inner one.
                if self._z(inside) > self._end_z - 0.05:
                    break
                latest, outside, step = inside, None, (reach := reach / 4)
        return float(inside.u[i]), inside


def _first_step(point: Minimum, i: int, z: float) -> tuple[float, Floats]:
    """How far the interval reaches if the cost is quadratic, and which way the valley runs."""
    k = len(point.u)
    if np.isfinite(point.curvature).all():
        ridge = 1e-3 + 1e-9 * np.abs(point.curvature).max()
        covariance = np.linalg.solve(point.curvature + ridge * np.eye(k), np.eye(k)[i])
        if covariance[i] > 0:
            reach = min(max(z * math.sqrt(covariance[i]), 1e-3), 0.7)
            return reach, np.clip(covariance / covariance[i], -1.5, 1.5)
    return 0.3, np.zeros(k)


@functools.lru_cache(maxsize=256)
def _central_range(parameter: Parameter) -> tuple[float, float]:
    edges = np.linspace(0, 1, 4001) ** 3 * (parameter.high - parameter.low) + parameter.low
    x = (edges[1:] + edges[:-1]) / 2
    log_density = Space([parameter]).log_prior(x[:, None])
    mass = np.cumsum(np.exp(log_density - log_density.max()) * np.diff(edges))
    low, high = np.interp([_PRIOR_TAIL, 1 - _PRIOR_TAIL], mass / mass[-1], edges[1:])
    return float(low), float(high)
