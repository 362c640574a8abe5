"""What a model is: a rule in plain Python, and the parameters that fill the rule's slots."""

import difflib
import functools
import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from analysis.errors import InputError
from analysis.models.comparisons import Comparison
from analysis.models.observer import Beliefs
from analysis.models.parameters import Parameter
from analysis.models.rpm import ProbabilityMatching

START_VALUE = 0.5
SIDES = {"left": 1, "centre": 0, "right": -1}

# How long a stimulus keeps what was learned about it: for its block, for as long as it stays on
# offer in a session's successive blocks, or through all of the subject's sessions.
Memory = Literal["block", "session", "subject"]

# What a model can choose among: any options, any two, or the same two throughout a block.
Offers = Literal["any", "two", "pair"]

# What a rule's functions are given: an object whose attributes are the names that it declares.
Record = Any

# Attributes of a stimulus, its `names`, that follow from earlier trials without any parameter.
# `of` gives them by name, trial and option for a whole history, and `now` by option and name for
# the trial after those that `learn` was given.
Evidence = Beliefs | ProbabilityMatching


@dataclass(frozen=True)
class Rule:
    """How a model learns and chooses. The simulated animal runs it, and the fitter compiles it.

    `p` holds the slots and `shared`. A stimulus holds `state`, its `side` and its `name`. A
    function that has a last parameter called `trial` is given the trial's columns too.

    learn(p, chosen, others, reward) updates them after a choice. One of three gives the choice:
    preference(p, stimulus), under a softmax; probabilities(p, options), with the options in the
    table's order; or log_probabilities(p, options), to which their order must not matter.
    returns(p, stimulus, new_block) updates a known stimulus that comes on offer again.
    """

    learn: Callable[..., None]
    preference: Callable[..., float] | None = None
    probabilities: Callable[..., Sequence[float]] | None = None
    log_probabilities: Callable[..., Sequence[float]] | None = None
    returns: Callable[[Record, Record, bool], None] | None = None
    state: Mapping[str, float] = field(default_factory=lambda: {"value": START_VALUE}, hash=False)
    shared: Mapping[str, float | Mapping[Any, float]] = field(default_factory=dict, hash=False)
    # What is reported as a stimulus's value: an attribute, or a function like `preference`.
    value: str | Callable[..., float] | None = "value"
    path: str = ""  # the file that a lab wrote it in
    comparisons: tuple[Comparison, ...] = ()  # of the trial's columns, in that file

    @functools.cached_property
    def reads_trial(self) -> bool:
        functions = (self.learn, self.preference, self.probabilities, self.value)
        return any(takes_trial(each) for each in functions if callable(each))


@functools.lru_cache(maxsize=1024)
def takes_trial(function: Callable[..., Any]) -> bool:
    return list(inspect.signature(function).parameters)[-1:] == ["trial"]


class Varied(NamedTuple):
    """A parameter that has a value of its own for each level of a column."""

    parameter: str
    column: str
    levels: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [f"{self.parameter}[{level}]" for level in self.levels]


Slot = str | float | Varied


@dataclass(frozen=True, eq=False)
class Model:
    """One model. It can be pickled, so a worker needs no access to a lab's file.

    `parameters` maps each free parameter's name to its range and prior, in order. `slots` gives
    each input of the rule a parameter's name or a constant, which is how many models share a rule.
    By default each parameter fills the slot of its own name.
    """

    family: str
    name: str
    parameters: Mapping[str, Parameter]
    rule: Rule
    slots: Mapping[str, Slot] = field(default_factory=dict)
    method: str = "ml"
    memory: Memory = "session"
    evidence: type[Evidence] | None = None
    offers: Offers = "any"
    needs_sides: bool = False
    takes_graded: bool = True
    start_value: float = START_VALUE
    carry_over: bool = True  # of a stimulus's state, into the session's next block
    fixed: Mapping[str, float] = field(default_factory=dict)
    unvaried: "Model | None" = None  # what it was before `varying`

    def __post_init__(self) -> None:
        object.__setattr__(self, "slots", self.slots or {name: name for name in self.parameters})

    def values(self, parameters: Mapping[str, Any]) -> list[float]:
        """The free parameters' values in order, checked. `alpha` serves for any `alpha[level]`."""
        keys = {name: name if name in parameters else base_name(name) for name in self.parameters}
        if missing := [name for name, key in keys.items() if key not in parameters]:
            raise InputError(
                f"{self.name} needs a value for {', '.join(missing)}. "
                f"Its parameters are {', '.join(self.parameters)}."
            )
        return [self._checked(name, parameters[key]) for name, key in keys.items()]

    def _checked(self, name: str, given: Any) -> float:
        parameter = self.parameters[name]
        try:
            value = float(given)
        except (TypeError, ValueError):
            value = math.nan
        if not (math.isfinite(value) and parameter.low <= value <= parameter.widest):
            raise InputError(
                f"{self.name}'s {name} is {given}. "
                f"Give a number from {parameter.low:g} to {parameter.widest:g}."
            )
        return value

    def fixing(self, values: Mapping[str, float]) -> "Model":
        """This model, with those of the named parameters that it has held at the values."""
        held = {n: self._checked(n, value) for n, value in values.items() if n in self.parameters}
        if not held:
            return self
        free = {name: each for name, each in self.parameters.items() if name not in held}
        return self._refilled(held, parameters=free, fixed={**self.fixed, **held})

    def varying(self, varied: Iterable[Varied]) -> "Model":
        """This model, with those of the parameters that it has split by level."""
        split = {each.parameter: each for each in varied if each.parameter in self.parameters}
        if not split:
            return self
        parameters = {
            name: parameter
            for base, parameter in self.parameters.items()
            for name in (split[base].names if base in split else [base])
        }
        return self._refilled(split, parameters=parameters, unvaried=self)

    def _refilled(self, fillers: Mapping[str, Slot], **changes: Any) -> "Model":
        slots = {n: fillers.get(s, s) if isinstance(s, str) else s for n, s in self.slots.items()}
        return replace(self, slots=slots, **changes)


def base_name(name: str) -> str:
    """`alpha` for `alpha[laser]`."""
    return name.partition("[")[0]


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    spelling = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(name.lower(), spelling, n=1, cutoff=0.5)
    return f" Did you mean {spelling[nearest[0]]}?" if nearest else ""


def refuse_unknown_parameters(names: Iterable[str], models: Sequence[Model]) -> None:
    """A name that none of the models has is a typing mistake, never something to ignore."""
    known = list(dict.fromkeys(name for model in models for name in model.parameters))
    for name in names:
        if name not in known:
            owner = models[0].name if len(models) == 1 else "these models"
            raise InputError(
                f"{name} is not a parameter of {owner}.{suggestion(name, known)} "
                f"The parameters are: {', '.join(known) or 'none'}."
            )
