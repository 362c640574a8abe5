"""The options of a fit, the bounds and priors that they give, and the columns of its result."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from analysis.errors import InputError
from analysis.models import Model, Parameter, Prior
from analysis.models.definition import base_name, refuse_unknown_parameters

Row = dict[str, Any]  # of a table of fits

# Where the search stops when a parameter has no upper bound. A prior keeps a MAP well short of it.
_OPEN_HIGH = {"ml": 100.0, "map": 1e4}
MAX_STARTS = 10_000


@dataclass(frozen=True)
class FitSettings:
    """The keyword options that `fit`, `fit_cells` and `compare` share.

    method: "ml" or "map"; by default each model's own.
    bounds: a parameter's name to (low, high).
    priors: a parameter's name to a Prior, or to text such as "gamma(2, 3)". For "map" only.
    fix: a parameter's name to the value at which it is held.
    vary: a parameter's name to a column, for each of whose levels it gets a value of its own.
    folds: into how many parts the sessions are dealt, to add `heldout_loglik`.
    start_value: a new stimulus's value, instead of 0.5.
    carry_over: whether a Costa model keeps a stimulus's value into the session's next block.
    starts: how many points the search starts from; by default at least 20.
    intervals: whether to add NAME_low and NAME_high, the 95% profile interval.
    flags: whether to look for parameters that the data do not constrain, which takes time.
    """

    method: str | None = None
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    priors: Mapping[str, Prior | str] = field(default_factory=dict)
    fix: Mapping[str, float] = field(default_factory=dict)
    vary: Mapping[str, str] = field(default_factory=dict)
    folds: int | None = None
    start_value: float | None = None
    carry_over: bool = True
    starts: int | None = None
    intervals: bool = False
    flags: bool = True

    def check(self, models: Sequence[Model], graded: bool = False) -> None:
        """Refuse, before any work is done, an option that is wrong or would be ignored."""
        if self.method not in (None, "ml", "map"):
            raise InputError(f"The method must be ml or map, not {self.method!r}.")
        if self.starts is not None and not 1 <= self.starts <= MAX_STARTS:
            raise InputError(f"The number of starts must be from 1 to {MAX_STARTS:,}.")
        if self.folds is not None and self.folds < 2:
            raise InputError("The number of folds must be at least 2.")
        start = self.start_value or 0
        if not (math.isfinite(start) if graded else 0 <= start <= 1):
            raise InputError("The starting value must be from 0 to 1, like the rewards.")
        if not self.carry_over and all(model.memory == "subject" for model in models):
            raise InputError(
                f"Carry-over cannot be turned off for {models[0].name}, whose state runs through "
                "all of a subject's sessions. To start every block afresh, fit by "
                "subject,session,block."
            )
        refuse_unknown_parameters([*self.bounds, *self.priors, *self.fix, *self.vary], models)
        for name in self.fix.keys() & {*self.bounds, *self.priors, *self.vary}:
            raise InputError(f"{name} is fixed, so it cannot vary or take a bound or a prior.")
        for name in self.priors:
            if not any(name in m.parameters and self.method_for(m) == "map" for m in models):
                raise InputError(
                    f"The prior on {name} would have no effect under ml. Add --method map."
                )
        for model in models:
            self.parameters_of(model.fixing(self.fix))

    def for_predicting(self) -> str:
        """What `predict` needs besides the parameters, as a cell of the table of fits."""
        start = None if self.start_value is None else float(self.start_value)
        needed = {"start_value": start, "carry_over": self.carry_over, "vary": self.vary}
        changed = {name: x for name, x in needed.items() if x != getattr(FitSettings(), name)}
        return json.dumps(changed, default=dict, ensure_ascii=False) if changed else ""

    def applied_to(self, model: Model) -> Model:
        """The model with the fixed parameters held, and with these rules for a stimulus's start."""
        start = model.start_value if self.start_value is None else self.start_value
        return replace(model.fixing(self.fix), start_value=start, carry_over=self.carry_over)

    def method_for(self, model: Model) -> str:
        return self.method or model.method

    def parameters_of(self, model: Model) -> dict[str, Parameter]:
        """Each parameter's finite bounds and its prior, which is flat under ml."""
        method = self.method_for(model)
        parameters = {}
        for full_name, own in model.parameters.items():
            name = base_name(full_name)
            prior = self.priors.get(name, own.prior) if method == "map" else Prior()
            prior = Prior.parse(prior) if isinstance(prior, str) else prior
            open_high = max(own.low, 0) + _OPEN_HIGH[method]
            low, high = self.bounds.get(name, (own.low, own.high))
            high = open_high if high == math.inf else high
            if not own.low <= low < high <= own.widest:
                raise InputError(
                    f"The bounds {low:g} to {high:g} cannot be used for {name}. Give a lower and "
                    f"then a higher number, between {own.low:g} and {own.widest:g}."
                )
            if low < prior.support[0] or high > prior.support[1]:
                raise InputError(
                    f"The prior {prior} does not cover the bounds of {name}, {low:g} to {high:g}. "
                    "Choose another prior, or narrow the bounds."
                )
            parameters[full_name] = Parameter(float(low), float(high), prior)
        return parameters


def columns_for(models: Sequence[Model], settings: FitSettings) -> list[str]:
    """The columns of a table of fits, after those that name the group."""
    estimates: dict[str, tuple[str, ...]] = {}
    ends = ("", "_low", "_high") if settings.intervals else ("",)
    for model in models:
        estimates |= dict.fromkeys(model.parameters, ends)
        estimates |= dict.fromkeys(model.fixed, ("",))
    extras = {
        "p_equal": settings.vary,
        "heldout_loglik": settings.folds,
        "settings": settings.for_predicting(),
    }
    return [
        *("model", "method", "n_trials", "loglik", "bic"),
        *(name + end for name, ends in estimates.items() for end in ends),
        *("n_parameters", "flags", *(name for name, wanted in extras.items() if wanted)),
    ]
