"""Models at fixed parameters, one trial at a time. This is plain Python: nothing is compiled."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from analysis.errors import InputError
from analysis.models import Model, resolve_one
from analysis.models.definition import SIDES, Record, refuse_unknown_parameters
from analysis.models.learner import Learner

Columns = Mapping[str, Any]

_NO_COLUMNS: Columns = MappingProxyType({})
_TRUE = (True, "True", "true", "1")


@functools.cache
def _sides(count: int) -> list[int]:
    """+1 for the leftmost of several options, -1 for the rightmost, and 0 for any other."""
    return [(i == 0) - (i == count - 1) for i in range(count)]


def _is_given(cell: object) -> bool:
    return cell is not None and cell == cell and cell != ""


class Agent:
    """Any model, or a lab's model file, that plays: the learner inside the simulated animal.

    `options` are stimulus names from left to right, and may change from trial to trial. `trial`
    has the trial's columns: its `context`, and any that a lab's model reads. The agent draws no
    random numbers: the caller samples from `probabilities`, then reports each completed trial to
    `learn`. `block_trials` is the block length that `IdealObserver` assumes.
    """

    def __init__(
        self, model: str | Model, parameters: Mapping[str, float], *, block_trials: int = 80
    ) -> None:
        self.model = resolve_one(model)
        refuse_unknown_parameters(parameters, [self.model])
        values = dict(zip(self.model.parameters, self.model.values(parameters), strict=True))
        self._learner = Learner(self.model, values, block_trials)
        self._pair: list[str] = []  # the block's stimuli so far, for a model of one pair
        self._forced: list[tuple[float, Columns]] = []  # forced trials, until the pair is known

    def start_session(self) -> None:
        """Begin a day. The Costa models forget here, and the Clarke models do not."""
        self.start_block()
        self._learner.start_session()

    def start_block(self, options: Sequence[str] = (), trials: int | None = None) -> None:
        """Begin a block, of so many trials if they are not `block_trials`."""
        self._check(options)
        self._learn_forced_trials()
        self._pair = []
        self._learner.start_block(trials)

    def _learn_forced_trials(self) -> None:
        waiting, self._forced = self._forced, []
        for reward, trial in waiting:
            self._learner.learn(self._offer(self._pair, trial), 0, reward, trial.get)

    def probabilities(self, options: Sequence[str], trial: Columns | None = None) -> list[float]:
        """The probability of choosing each option. This changes no state."""
        trial = trial or _NO_COLUMNS
        logs = self._learner.log_probabilities(self._offer(options, trial), trial.get)
        return [math.exp(log) for log in logs]

    def value(self, option: str, trial: Columns | None = None) -> float:
        """What the option is now worth to the model, or NaN if the model has no values."""
        trial = trial or _NO_COLUMNS
        return self._learner.value(self._offer([option], trial)[0], trial.get)

    def learn(
        self,
        options: Sequence[str],
        chosen: int,
        rewarded: float,
        trial: Columns | None = None,
        sides: Sequence[int] | None = None,
    ) -> None:
        """Update after `options[chosen]` was chosen. `rewarded` may be a graded outcome."""
        trial = trial or _NO_COLUMNS
        reward = float(rewarded)
        if not self.model.takes_graded and reward not in (0, 1):
            raise InputError(
                f"{self.model.name} learns from reward or none, not from {reward:g}. "
                "Use a model that takes graded outcomes, such as FeedbackRL."
            )
        if self.model.offers == "pair" and len(options) == 1:
            # A forced trial tells such a model about the block's other stimulus too.
            self._note_pair(options)
            options, sides = [*options, *(n for n in self._pair if n != options[0])][:2], None
            if len(options) == 1:
                self._forced.append((reward, trial))
                return
        self._learner.learn(self._offer(options, trial, sides), chosen, reward, trial.get)

    def _note_pair(self, options: Sequence[str]) -> None:
        if len(self._pair) < 2:
            self._pair = list(dict.fromkeys([*self._pair, *options]))[:2]
            if len(self._pair) == 2:
                self._learn_forced_trials()

    def _offer(
        self, options: Sequence[str], trial: Columns, sides: Sequence[int] | None = None
    ) -> list[Record]:
        if len(options) > 2:
            self._check(options)
        if self.model.offers == "pair" and len(options) == 2:
            self._note_pair(options)
        context = trial.get("context")
        keys = [(context, name) for name in options] if _is_given(context) else options
        return self._learner.offer(keys, options, sides or _sides(len(options)))

    def _check(self, options: Sequence[str]) -> None:
        if len(options) > 2 and self.model.offers != "any":
            raise InputError(
                f"{self.model.name} chooses between two options, and {len(options)} are on offer. "
                "Use a softmax model, such as FeedbackRL or Delta1C."
            )


def _name(stimulus: Any) -> Any:
    """A steered task may give a stimulus itself in place of its name."""
    return getattr(stimulus, "name", stimulus)


class RunningModel:
    """A fitted model that follows rows of trials.csv, and holds what `predict` would give next.

    `parameters` may be a whole row of a table of fits. Each reading takes the coming trial's
    columns by keyword: its `context`, and any that a lab's model reads.
    """

    def __init__(
        self,
        model: str | Model,
        parameters: Mapping[str, Any],
        rows: Iterable[Columns] = (),
        *,
        block_trials: int = 80,
    ) -> None:
        model = resolve_one(model)
        values = dict(zip(model.parameters, model.values(parameters), strict=True))
        self.parameters: Mapping[str, float] = MappingProxyType(values)
        self._agent = Agent(model, values, block_trials=block_trials)
        self._place: tuple[object, object] | None = None
        for row in rows:
            self.add(row)

    def start_block(self, session: object, block: object, trials: int | None = None) -> None:
        """Say where the coming trial is. Saying the same again changes nothing."""
        if (session, block) != self._place:
            if self._place and session != self._place[0]:
                self._agent.start_session()
            self._agent.start_block((), trials)
            self._place = session, block

    def add(self, row: Columns) -> None:
        """Learn from an attempt, if a fit would: a completed trial that is not training."""
        choice, outcome = row.get("choice"), row.get("outcome")
        if row.get("result", "completed") != "completed" or row.get("training") in _TRUE:
            return
        options, sides = [], []
        for place, side in SIDES.items():
            if (name := row.get(place)) is not None and name == name != "":
                options.append(name)
                sides.append(side)
        while not sides and _is_given(name := row.get(f"option_{len(options) + 1}")):
            options.append(name)
        if choice in options and _is_given(outcome):
            self.start_block(row.get("session"), row.get("block"))
            amount: Any = row.get("graded_outcome")
            reward = amount if _is_given(amount) else outcome == "reward" or outcome in _TRUE
            self._agent.learn(options, options.index(choice), reward, row, sides)

    def value(self, name: Any, /, **columns: Any) -> float:
        """What a stimulus is now worth, or NaN if the model has no values."""
        return self._agent.value(_name(name), columns)

    def p_choice(self, /, *names: Any, **columns: Any) -> tuple[float, ...]:
        """Each stimulus's chance of being chosen, if these were offered from left to right."""
        return tuple(self._agent.probabilities([*map(_name, names)], columns))

    def prediction_error(self, name: Any, reward: float, /, **columns: Any) -> float:
        """The reward (1 or 0, unless outcomes are graded) less the stimulus's value."""
        return reward - self.value(name, **columns)
