"""A model's compiled log-likelihood on given trials, as a function of its parameters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from analysis.errors import InputError
from analysis.models import Name, resolve_one
from analysis.models.definition import Model
from analysis.models.history import encode, kernel_trials
from analysis.models.kernel import Floats, Trials

if TYPE_CHECKING:
    import pandas as pd

_NO_TRACE = np.empty((0, 3))


class Likelihood:
    """Call it with an array of the parameters, in the order of `model.parameters`.

    It gives the log-likelihood and its gradient, which is exact for the built-in models and by
    finite differences for a lab's. It can be pickled, and several threads can call it at once.
    Parameters are not checked: keep them inside `model.parameters[name].low` and `.high`.
    """

    def __init__(self, model: Model, trials: Trials) -> None:
        self.model, self.trials = model, trials
        names = list(model.parameters)
        # For each slot of the rule, the parameter that fills it, or -1 and then its constant.
        self.source = np.array(
            [names.index(slot) if isinstance(slot, str) else -1 for slot in model.slots], np.int64
        )
        self.constants = np.array([0 if isinstance(s, str) else s for s in model.slots], float)
        self._free = np.flatnonzero(self.source >= 0)
        self._fillers = self.source[self._free]

    def __call__(self, values: Floats | Sequence[float]) -> tuple[float, Floats]:
        gradient = np.empty(len(self.source))
        loglik = self.model.kernel()(self._slots(values), self.trials, gradient, _NO_TRACE)
        return loglik, np.asarray(np.bincount(self._fillers, gradient[self._free]), float)

    def trace(self, values: Floats | Sequence[float]) -> Floats:
        """Per trial: the choice's log probability, then the chosen and the other's value."""
        trace = np.empty((len(self.trials), 3))
        self.model.kernel()(self._slots(values), self.trials, np.empty(len(self.source)), trace)
        return trace

    def _slots(self, values: Floats | Sequence[float]) -> Floats:
        slots = self.constants.copy()
        slots[self._free] = np.asarray(values)[self._fillers]
        return slots


def likelihood(trials: "pd.DataFrame", model: Name) -> Likelihood:
    """The likelihood of a table under a model, for an optimiser or a sampler of your own.

    Give it one subject's rows for that subject's likelihood. Ranges and priors are in
    `.model.parameters`: each has `.low`, `.high` and `.prior` (`.kind`, `.a`, `.b`).
    """
    from analysis.table import tidy

    trials, model = tidy(trials), resolve_one(model)
    if reason := lacks_sides(trials, model):
        raise InputError(f"{model.name} cannot be fitted: {reason}.")
    return Likelihood(model, kernel_trials(encode(trials), model))


def lacks_sides(trials: "pd.DataFrame", model: Model) -> str | None:
    """Why a model that needs sides cannot be fitted to a tidy table, if it cannot."""
    if not model.needs_sides or ("side" in trials and trials["side"].notna().all()):
        return None
    return "the table does not give each choice's side. Add a side column, or left and right"
