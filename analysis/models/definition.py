"""What a model is: a table row over the slots of a rule, which both fits and plays."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from analysis.errors import InputError
from analysis.models.kernel import START_VALUE, Kernel, Trials
from analysis.models.parameters import Parameter

# How long a stimulus keeps what was learned about it: for its block, for as long as it stays on
# offer in a session's successive blocks, or through all of the subject's sessions.
Memory = Literal["block", "session", "subject"]


class Learner(Protocol):
    """A rule's state, advanced one trial at a time. Options are names, from left to right."""

    def start_block(self, options: Sequence[str], new_session: bool) -> None: ...

    def probabilities(self, options: Sequence[str]) -> list[float]: ...

    def learn(self, options: Sequence[str], chosen: int, rewarded: bool) -> None: ...


@dataclass(frozen=True, eq=False)
class Model:
    """One model. It can be pickled, so a worker needs no access to a lab's file.

    `parameters` maps each free parameter's name to its range and prior, in order. `slots` gives
    each input of the rule a parameter's name or a constant, which is how many models share a rule.
    """

    name: str
    family: str
    method: str
    parameters: Mapping[str, Parameter]
    slots: tuple[str | float, ...]
    memory: Memory
    kernel: Callable[[], Kernel]  # compiles on the first call
    learner: Callable[[Sequence[float], int], Learner]  # from the slots' values and block length
    add_evidence: Callable[[Trials], None] | None = None  # the part that no parameter affects
    needs_sides: bool = False
    any_options: bool = True
    start_value: float = START_VALUE

    def slot_values(self, parameters: Mapping[str, float]) -> list[float]:
        """The rule's inputs at these parameters, which must be complete and in range."""
        if missing := [name for name in self.parameters if name not in parameters]:
            raise InputError(
                f"{self.name} needs a value for {', '.join(missing)}. "
                f"Its parameters are {', '.join(self.parameters)}."
            )
        values = {}
        for name, parameter in self.parameters.items():
            try:
                value = values[name] = float(parameters[name])
            except (TypeError, ValueError):
                value = math.nan
            if not (math.isfinite(value) and parameter.low <= value <= parameter.high):
                raise InputError(
                    f"{self.name}'s {name} is {parameters[name]}. "
                    f"Give a number from {parameter.low:g} to {parameter.high:g}."
                )
        return [values[slot] if isinstance(slot, str) else float(slot) for slot in self.slots]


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
