"""The best parameters of one model on one group of trials, from many starting points."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from analysis.arrays import Floats
from analysis.fitting import jumps
from analysis.fitting.descent import PRIOR, compiled_descent, parameter_at
from analysis.fitting.settings import FitSettings
from analysis.models import Parameter
from analysis.models.likelihood import Likelihood

# The largest slope of the cost at which a search ends. Only the best few go on to the fine one.
ROUGH, FINE = 1e-2, 1e-5
_POLISHED = 3
_OFF_THE_POLE = 1e-10
_FAR = 1e9
_cost = attrgetter("cost")


@dataclass(frozen=True)
class Minimum:
    """Where a descent ended, in search coordinates. The cost is minus the log posterior."""

    cost: float
    u: Floats
    slope: Floats
    curvature: Floats


def _space_row(parameter: Parameter) -> list[float]:
    """Choose coordinates in which a parameter's plausible values are about evenly spread.

    Rates and weights trade off as products, so both are searched on roughly a log scale. Where a
    prior vanishes at an end, the pole goes there, and the search is in effect unbounded.
    """
    low, high = parameter.low, parameter.high
    on_log, on_log_rest, *_ = coefficients = parameter.prior.coefficients
    width = high - low
    if low < 0:
        pole_low, pole_high = low - width, high + width
    elif high > 1:
        pole_low, pole_high = -min(0.3, 0.02 * high), _FAR * high
    else:
        pole_low, pole_high = -0.02 * high, 1.2 * high
    if on_log:
        pole_low, low = 0.0, max(low, _OFF_THE_POLE)
    if on_log_rest:
        pole_high, high = 1.0, min(high, 1 - _OFF_THE_POLE)
    ends = [math.log((x - pole_low) / (pole_high - x)) for x in (low, high)]
    return [pole_low, pole_high, low, high, *ends, *coefficients]


class Space:
    """The coordinates `u` in which some parameters are searched, within the `box` of two ends."""

    def __init__(self, parameters: Iterable[Parameter]) -> None:
        self.table = np.array([_space_row(each) for each in parameters], float).reshape(-1, 10)
        self._pole_low, self._pole_high, self._low, self._high, *self.box = self.table.T[:PRIOR]

    def coordinates(self, values: Floats) -> Floats:
        x = np.clip(values, self._low, self._high)
        u = np.log((x - self._pole_low) / (self._pole_high - x))
        return np.where(x == self._high, self.box[1], np.where(x == self._low, self.box[0], u))

    def values(self, u: Floats) -> Floats:
        """The parameters at one point, exactly as the compiled descent has them."""
        return np.array([parameter_at(self.table, i, each) for i, each in enumerate(u.tolist())])

    def rows_of_values(self, rows: Floats) -> Floats:
        x: Floats = self._pole_low + (self._pole_high - self._pole_low) / (1 + np.exp(-rows))
        return x.clip(self._low, self._high)

    def log_prior(self, rows: Floats) -> Floats:
        """The log prior, up to a constant, at each row of values."""
        on_log, on_log_rest, linear, square = self.table.T[PRIOR:]
        logs = (linear + square * rows) * rows + on_log * np.log(np.where(on_log, rows, 1))
        logs += on_log_rest * np.log1p(np.where(on_log_rest, -rows, 0))
        return np.asarray(logs.sum(axis=1))


def _likely_range(parameter: Parameter) -> tuple[float, float]:
    """The part of the bounds in which it is worth starting."""
    prior = parameter.prior
    width = 5 * prior.a * prior.b if prior.kind == "gamma" else 100
    return parameter.low, min(parameter.high, max(parameter.low, 0) + width)


@functools.lru_cache(maxsize=256)
def _spread(parameters: tuple[Parameter, ...], count: int) -> Floats:
    """Starting values that fill the bounds evenly, by the additive golden-ratio sequence."""
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / (len(parameters) + 1))
    unit = (0.5 + np.outer(np.arange(count), ratio ** -np.arange(1.0, len(parameters) + 1))) % 1
    space = Space(Parameter(*_likely_range(parameter)) for parameter in parameters)
    low, high = space.box
    return space.rows_of_values(low + unit * (high - low))


class Search:
    """The `optima` that many starts lead to, the best first. Nothing in it is random."""

    def __init__(
        self, likelihood: Likelihood, settings: FitSettings, also_from: Sequence[Sequence[float]]
    ) -> None:
        self.likelihood = likelihood
        parameters = settings.parameters_of(likelihood.model)
        self.parameters = tuple(parameters.values())
        self.space = Space(self.parameters)
        # At a given slope, what is left to gain shrinks as the trials sharpen the optimum.
        self._slack = math.sqrt(max(1.0, likelihood.history.scored.sum() / 1000))
        count = (settings.starts or max(20, 5 * len(parameters))) if parameters else 1
        points = self.space.coordinates(np.vstack([*also_from, _spread(self.parameters, count)]))
        while True:  # once more if the check finds the compiled model wrong, and Python takes over
            self.optima = self._descents(points)
            # The built-in models are smooth, and tested.
            self.has_steps = bool(likelihood.model.rule.path) and self._has_jumps()
            if self.has_steps:
                self.optima = self._across_jumps()
            values = self.space.values(self.optima[0].u)
            if likelihood.check(values):
                break
        self.best = dict(zip(parameters, values.tolist(), strict=True))

    def descend(
        self,
        starts: Floats,
        tolerance: float,
        curvatures: Floats | float = 0.0,
        held: int = -1,
        known: Sequence[Minimum] = (),
    ) -> list[Minimum]:
        """The minima that some starts lead to. One that falls into a known minimum is dropped."""
        first, k = len(known), len(self.parameters)
        count = first + len(starts)
        costs, slopes = np.full(count, math.nan), np.empty((count, k))
        points, hessians = np.empty((count, k)), np.zeros((count, k, k))
        for i, point in enumerate(known):
            costs[i], points[i] = point.cost, point.u
        points[first:] = starts
        hessians[first:] = curvatures
        if len(starts):
            problem = (self.likelihood.kernel.addresses, self.space.table, held, tolerance, first)
            compiled_descent()(*problem, costs, points, slopes, hessians)
            self.likelihood.raise_pending_error()
        ends = enumerate(costs[first:].tolist(), first)
        return [Minimum(x, points[i], slopes[i], hessians[i]) for i, x in ends if not math.isnan(x)]

    def _has_jumps(self) -> bool:
        best, answers = self.optima[0].u, self.likelihood.answers
        question = self.parameters, best.tobytes(), self.likelihood.why_slow
        if question not in answers:
            answers[question] = jumps.has_jumps(self._costs, best, *self.space.box)
        return bool(answers[question])

    def _across_jumps(self) -> list[Minimum]:
        """The best that sampling finds, and the intervals' ends."""
        k = len(self.parameters)
        leaders = jumps.sample(self._costs, np.array([x.u for x in self.optima]), *self.space.box)
        pairs = zip(self._costs(leaders).tolist(), leaders, strict=True)
        sampled = [Minimum(cost, u, np.zeros(k), np.zeros((k, k))) for cost, u in pairs]
        return sorted([*self.descend(leaders[:1], FINE * self._slack), *sampled], key=_cost)

    def _costs(self, rows: Floats) -> Floats:
        """The cost at each row of search coordinates, with no slopes."""
        x = self.space.rows_of_values(rows)
        total = self.likelihood.at_each(x) + self.space.log_prior(x)
        return np.where(np.isfinite(total), -total, math.inf)

    def _descents(self, starts: Floats) -> list[Minimum]:
        k = len(self.parameters)
        found = self.explore(starts, [])
        if k > 2:
            found = self.explore(self.neighbours(min(found, key=_cost).u, range(k)), found)
        found.sort(key=_cost)
        if best := [point for point in found[:_POLISHED] if point.cost < found[0].cost + 0.2]:
            at, curvatures = np.array([x.u for x in best]), np.array([x.curvature for x in best])
            found[: len(best)] = self.descend(at, FINE * self._slack, curvatures)
        return sorted(found, key=_cost)

    def explore(self, starts: Floats, found: list[Minimum], held: int = -1) -> list[Minimum]:
        """The optima found so far, and any others that these starts lead to."""
        return found + self.descend(starts, ROUGH * self._slack, held=held, known=found)

    def neighbours(self, u: Floats, which: Iterable[int]) -> Floats:
        """Starts that differ from an optimum in one of some parameters.

        A weak term often has several optima in its rate, and at zero height its rate has no slope
        at all. Few random starts get everything else right and that rate too.
        """
        values = self.space.values(u)
        starts = []
        moved = []
        for i in which:
            low, high = _likely_range(self.parameters[i])
            for share in (0.02, 0.25, 0.95) if high <= 1 else (0.9,):
                starts.append(values.copy())
                starts[-1][i] = low + share * (high - low)
                moved.append(i)
        points = self.space.coordinates(np.reshape(starts, (-1, len(u))))
        far: Floats = points[np.abs(points - u)[range(len(moved)), moved] > 1]
        return far
