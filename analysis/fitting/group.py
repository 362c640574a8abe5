"""Several models fitted to one group of trials: the unit of work that goes to a core."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from analysis.fitting.profile import Profile
from analysis.fitting.search import Point, Search
from analysis.fitting.settings import Settings
from analysis.models import Model, Parameter, contained_in
from analysis.models.history import History, kernel_trials
from analysis.models.kernel import Floats, Trials
from analysis.models.likelihood import Likelihood

Row = dict[str, Any]

AT_BOUND = "at a bound"
REPEATS_PRIOR = "only repeats the prior"
UNCONSTRAINED = "not constrained"
ONE_SIDED = "one-sided chooser"
FAILED = "failed"


class Group:
    """Fits on one history. Work that models have in common is done once.

    `adjust` edits the kernel's trials before they are used.
    """

    def __init__(
        self, history: History, settings: Settings, adjust: Callable[[Trials], None] | None = None
    ) -> None:
        self.history, self.settings, self.adjust = history, settings, adjust
        self.n_trials = int(history["scored"].sum())
        self._trials: dict[tuple[object, ...], Trials] = {}
        self._optima: dict[tuple[str, str], tuple[Search, list[Point]]] = {}
        self._flags = [ONE_SIDED] if _is_one_sided(history[history["scored"] > 0]) else []

    def likelihood(self, model: Model) -> Likelihood:
        key = (model.memory, model.add_evidence, model.start_value)
        if key not in self._trials:
            start_value, carry_over = self.settings.start_value, self.settings.carry_over
            self._trials[key] = kernel_trials(self.history, model, start_value, carry_over)
            if self.adjust:
                self.adjust(self._trials[key])
        return Likelihood(model, self._trials[key])

    def score(self, model: Model, parameters: Mapping[str, float]) -> Row:
        """The row for given parameters."""
        values = {name: float(parameters[name]) for name in model.parameters}
        loglik = self.likelihood(model)(list(values.values()))[0]
        return self._row(model, "given", loglik, [FAILED] if math.isnan(loglik) else []) | values

    def fit(self, model: Model) -> Row:
        """The row for the best parameters."""
        method = self.settings.method_for(model)
        search, optima = self._search(model, method)
        if optima[0].cost == math.inf:
            reason = f"{FAILED}: the likelihood is zero or undefined at every start"
            return self._row(model, method, math.nan, [reason])
        values, profile = search.values(optima[0].u), Profile(search, optima)
        estimates, flags = {}, []
        for i, (name, value) in enumerate(zip(model.parameters, values.tolist(), strict=True)):
            estimates[name] = value
            if self.settings.intervals:
                estimates[f"{name}_low"] = profile.end(i, -1)
                estimates[f"{name}_high"] = profile.end(i, +1)
            if _is_at_bound(value, search.parameters[i]):
                flags.append(f"{name} {AT_BOUND}")
            if profile.unconstrained(i):
                flat = search.parameters[i].prior.kind == "flat"
                flags.append(f"{name} {UNCONSTRAINED if flat else REPEATS_PRIOR}")
        return self._row(model, method, self.likelihood(model)(values)[0], flags) | estimates

    def _search(self, model: Model, method: str) -> tuple[Search, list[Point]]:
        if (model.name, method) not in self._optima:
            parameters = replace(self.settings, method=method).parameters_of(model)
            search = Search(self.likelihood(model), list(parameters.values()))
            special_cases = self._special_cases(model) if method == "ml" else []
            optima = search.optima(self.settings.starts, special_cases)
            self._optima[model.name, method] = search, optima
        return self._optima[model.name, method]

    def _special_cases(self, model: Model) -> list[Floats]:
        """The best fit of each model that this one contains, so that it can never do worse."""
        starts = []
        for inner, setting in contained_in(model):
            search, optima = self._search(inner, "ml")
            best: dict[str | float, float]
            best = dict(zip(inner.parameters, search.values(optima[0].u), strict=True))
            starts.append(np.array([best.get(setting[p], setting[p]) for p in model.parameters]))
        return starts

    def _row(self, model: Model, method: str, loglik: float, flags: Sequence[str]) -> Row:
        return {
            "model": model.name,
            "method": method,
            "n_trials": self.n_trials,
            "loglik": loglik,
            "bic": -2 * loglik + len(model.parameters) * math.log(self.n_trials),
            "n_parameters": len(model.parameters),
            "flags": "; ".join([*self._flags, *flags]),
        }


def columns_for(models: Sequence[Model], intervals: bool) -> list[str]:
    """The columns of a table of fits, after those that name the group."""
    names = dict.fromkeys(name for model in models for name in model.parameters)
    ends = ("", "_low", "_high") if intervals else ("",)
    estimates = [name + end for name in names for end in ends]
    return ["model", "method", "n_trials", "loglik", "bic", *estimates, "n_parameters", "flags"]


def _is_at_bound(value: float, parameter: Parameter) -> bool:
    near = 1e-3 * min(1.0, parameter.high - parameter.low)
    return min(value - parameter.low, parameter.high - value) <= near


def _is_one_sided(history: History) -> bool:
    """Whether every choice was of one side, or no block has a choice of both its stimuli."""
    switches = (np.diff(history["chosen"]) != 0) & (np.diff(history["block"]) == 0)
    return not switches.any() or abs(int(history["side"].sum())) == len(history)
