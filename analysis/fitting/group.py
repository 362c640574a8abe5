"""Several models fitted to one group of trials: the unit of work that goes to a core."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from analysis.fitting.inputs import assign_folds, model_for
from analysis.fitting.profile import Profile
from analysis.fitting.search import Search
from analysis.fitting.settings import FitSettings, Row
from analysis.models import Model, contained_in
from analysis.models.definition import base_name
from analysis.models.history import ChoiceHistory
from analysis.models.likelihood import Likelihood
from analysis.models.steps import StepTable

REPEATS_PRIOR = "only repeats the prior"
UNCONSTRAINED = "not constrained"


class GroupFitter:
    """Fits on one history. Work that models have in common is done once."""

    def __init__(self, history: ChoiceHistory, settings: FitSettings) -> None:
        self.history, self.settings = history, settings
        self.n_trials = int(history.scored.sum())
        self._steps: dict[Any, StepTable] = {}
        self._searches: dict[tuple[str, ...], Search] = {}

    def likelihood(self, model: Model) -> Likelihood:
        """The likelihood of a model as `model_for` gives it."""
        return Likelihood(model, self.history, self._steps)

    def score(self, model: Model, parameters: Mapping[str, float]) -> Row:
        """The row for given parameters."""
        model = model_for(model, self.settings, self.history)
        values = model.values(parameters)
        likelihood = self.likelihood(model)
        loglik = likelihood(values)[0]
        flags = [f"failed: {likelihood.why_undefined(values)}"] if math.isnan(loglik) else []
        estimates = dict(zip(model.parameters, values, strict=True))
        return self._row(likelihood, "given", loglik, flags) | estimates

    def fit(self, model: Model) -> Row:
        """The row for the best parameters."""
        settings = self.settings
        method = settings.method_for(model)
        model = model_for(model, settings, self.history)
        search = self._search(model, method)
        likelihood, values = search.likelihood, list(search.best.values())
        if search.optima[0].cost == math.inf:
            flag = "failed: the likelihood is zero or undefined at every start"
            if cause := likelihood.why_undefined(values):
                flag += f" ({cause})"
            return self._row(likelihood, method, math.nan, [flag])
        profile = Profile(search)
        estimates = dict(search.best)
        flags = []
        for i, (name, value) in enumerate(search.best.items()):
            parameter = search.parameters[i]
            if settings.intervals:
                estimates[f"{name}_low"] = profile.end(i, -1)
                estimates[f"{name}_high"] = profile.end(i, +1)
            near = 1e-3 * min(1.0, parameter.high - parameter.low)
            if min(value - parameter.low, parameter.high - value) <= near:
                flags.append(f"{name} at a bound")
            if settings.flags and profile.unconstrained(i):
                flat = parameter.prior.kind == "flat"
                flags.append(f"{name} {UNCONSTRAINED if flat else REPEATS_PRIOR}")
        if search.has_steps:
            flags.append("likelihood has steps")
        if model.unvaried:
            estimates["p_equal"] = self._p_equal(model.unvaried, model)
        if settings.folds:
            estimates["heldout_loglik"] = self._heldout(model, method, settings.folds)
        return self._row(likelihood, method, likelihood(values)[0], flags) | estimates

    def _search(self, model: Model, method: str) -> Search:
        if (key := (model.family, model.name, method, *model.parameters)) not in self._searches:
            settings = replace(self.settings, method=method)
            also_from = self._special_cases(model, method)
            self._searches[key] = Search(self.likelihood(model), settings, also_from)
        return self._searches[key]

    def _special_cases(self, model: Model, method: str) -> list[list[float]]:
        """The best fit of each model that this one contains, so that it can never do worse."""
        if model.unvaried:
            best = self._search(model.unvaried, method).best
            return [[best[base_name(name)] for name in model.parameters]]
        starts = []
        for inner, setting in contained_in(model) if method == "ml" else ():
            inner = self.settings.applied_to(inner)
            values: dict[Any, Any] = {**self._search(inner, "ml").best, **inner.fixed}
            starts.append([values.get(setting[name], setting[name]) for name in model.parameters])
        return starts

    def _p_equal(self, same: Model, varied: Model) -> float:
        """The likelihood-ratio test of the varied model against one value for all levels."""
        from scipy.special import chdtrc

        before, after = (self._search(each, "ml").optima[0].cost for each in (same, varied))
        extra = len(varied.parameters) - len(same.parameters)
        return float(chdtrc(extra, 2 * max(before - after, 0))) if extra else math.nan

    def _heldout(self, model: Model, method: str, folds: int) -> float:
        """The log-likelihood per trial of each fold under a fit to the others. All trials teach."""
        fold = assign_folds(self.history, folds)
        total = 0.0
        for held in range(folds):
            rest = GroupFitter(replace(self.history, selected=fold != held), self.settings)
            own = GroupFitter(replace(self.history, selected=fold == held), self.settings)
            total += own.likelihood(model)(list(rest._search(model, method).best.values()))[0]
        return total / self.n_trials

    def _row(self, likelihood: Likelihood, method: str, loglik: float, flags: Sequence[str]) -> Row:
        model = likelihood.model
        if _is_one_sided(self.history):
            flags = ["one-sided chooser", *flags]
        return {
            "model": model.name,
            "method": method,
            "n_trials": self.n_trials,
            "loglik": loglik,
            "bic": -2 * loglik + len(model.parameters) * math.log(max(self.n_trials, 1)),
            "n_parameters": len(model.parameters),
            "flags": "; ".join(flags),
            "settings": self.settings.for_predicting(),
            "why_slow": likelihood.why_slow,
            **model.fixed,
        }


def _is_one_sided(history: ChoiceHistory) -> bool:
    """Whether every choice was of one side, or the animal never left a stimulus in a block."""
    chosen, block = history.chosen[history.scored], history.block[history.scored]
    if not ((chosen[1:] != chosen[:-1]) & (block[1:] == block[:-1])).any():
        return True
    return history.side is not None and not np.ptp(history.of_chosen(history.side)[history.scored])
