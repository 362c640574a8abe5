"""A model's rule run as plain Python, one trial at a time."""

import functools
import math
import traceback
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from analysis.errors import InputError
from analysis.models.arithmetic import log_softmax
from analysis.models.definition import Model, Record, Varied, takes_trial

Cells = Callable[[str], Any]  # a trial's cell by its column, such as a dict's `get`

_TRUTHS = {"true": 1.0, "false": 0.0, "": math.nan}
# The columns that give away a trial's choice or its outcome.
_AFTER_THE_CHOICE = frozenset(
    {"choice", "side", "p_chosen", "p_unchosen", "correct"}
    | {"outcome", "rewarded", "graded_outcome", "reward_ml", "reward_status"}
)


class ModelError(InputError):
    """A model's code failed. At other parameters it may not, so a search goes on."""


def parse_cell(cell: Any) -> float | str:
    """A cell as a model reads it: a number if it is one, NaN if it is empty, and else text."""
    try:
        return float(cell)
    except (TypeError, ValueError):
        text = cell.strip() if isinstance(cell, str) else ""
        return _TRUTHS.get(text.lower(), text)


_as_name = functools.lru_cache(maxsize=4096)(parse_cell)


class TrialCells:
    """A trial's columns, as `trial.amount` or `trial["an amount"]`."""

    __slots__ = ("_cells", "_empty", "_outcome_read")

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._empty: list[str] = []
        self._outcome_read = ""

    def __getitem__(self, column: str) -> float | str:
        if column in _AFTER_THE_CHOICE:
            self._outcome_read = column
        if (cell := parse_cell(self._cells(column))) != cell:
            self._empty.append(column)
        return cell

    __getattr__ = __getitem__


@functools.cache
def record_class(*names: str) -> Callable[[Mapping[str, Any]], Record]:
    """A class that refuses any attribute but these, so that a misspelt one is an error."""

    def fill(self: Record, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            setattr(self, name, value)

    return type("Declared", (), {"__slots__": names, "__init__": fill})


def call(function: Callable[..., Any], trial: object, *arguments: Any) -> Any:
    """Call one of a rule's functions, with the trial if it takes one."""
    return function(*arguments, trial) if takes_trial(function) else function(*arguments)


def check_probabilities(probabilities: Sequence[float], count: int) -> Sequence[float]:
    """A rule's own choice probabilities, if that is what they are."""
    if len(probabilities) != count:
        raise ValueError("probabilities() must give one number for each option")
    if (abs(sum(probabilities) - 1) > 1e-6) + (min(probabilities) < 0):
        raise ValueError("the numbers from probabilities() must be 0 or more, and add up to 1")
    return probabilities


def model_error(path: str, error: Exception) -> InputError:
    """An error in a model's file, with its line. An InputError is the file's own refusal."""
    if isinstance(error, InputError):
        return InputError(str(error))
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
    where = f"{path}, line {lines[-1]}" if lines else path or "The model"
    return ModelError(f"{where}: {type(error).__name__}: {error}")


class Learner:
    """What a model has learned so far. `values` has a number for each free parameter."""

    def __init__(self, model: Model, values: Mapping[str, float], block_trials: int = 80) -> None:
        self.model, self.rule = model, model.rule
        slots = {  # The caller sets a varied one before each trial.
            name: values[slot] if isinstance(slot, str) else slot
            for name, slot in model.slots.items()
            if not isinstance(slot, Varied)
        }
        self.p = record_class(*model.slots, *self.rule.shared)(slots)
        self._start = {**self.rule.state}
        if "value" in self._start:
            self._start["value"] = model.start_value
        self._evidence = model.evidence() if model.evidence else None
        self._block_trials = block_trials
        evidence_names = model.evidence.names if model.evidence else ()
        self._new = record_class(*self._start, *evidence_names, "side", "name", "_key", "_last")
        self._learns_from_trial = takes_trial(self.rule.learn)
        self._stimuli: dict[Hashable, Record] = {}
        # Trials are counted, and a stimulus's `_last` is the one on which it was last on offer.
        self._count = self._block_began = self._block_before_began = 0
        self.start_block()
        self._forget()

    def _forget(self) -> None:
        self._stimuli = {}
        for name, start in self.rule.shared.items():
            setattr(self.p, name, dict(start) if isinstance(start, Mapping) else start)

    def start_session(self) -> None:
        self.start_block()
        if self.model.memory == "session":
            self._forget()

    def start_block(self, trials: int | None = None, skipped: bool = False) -> None:
        """`trials` is its length, if known. `skipped` says that an unseen block came before it."""
        if self._count > self._block_began:
            self._block_before_began, self._block_began = self._block_began, self._count
        if self.model.memory == "block":
            self._forget()
        elif self.model.memory == "session" and (skipped or not self.model.carry_over):
            self._stimuli = {}
        if self._evidence:
            self._evidence.start_block(trials or self._block_trials)

    def offer(
        self, keys: Sequence[Hashable], names: Sequence[str], sides: Sequence[int]
    ) -> list[Record]:
        """The stimuli as they stand on the coming trial. Nothing is changed until `learn`."""
        options = []
        for i, key in enumerate(keys):
            stimulus = self._stimuli.get(key)
            if stimulus is None or not self._block_began <= stimulus._last == self._count - 1:
                stimulus = self._arriving(stimulus)
                stimulus._key, stimulus.name = key, _as_name(names[i])
            stimulus.side = sides[i]
            options.append(stimulus)
        return options

    def _arriving(self, known: Record | None) -> Record:
        fades = self.model.memory == "session"
        if known is None or (fades and known._last < self._block_before_began):
            return self._new(self._start)
        if not self.rule.returns:
            return known
        stimulus = self._new({name: getattr(known, name) for name in self._start})
        self.rule.returns(self.p, stimulus, known._last < self._block_began)
        return stimulus

    def _with_evidence(self, options: Sequence[Record]) -> Sequence[Record]:
        if self._evidence:
            evidence = self._evidence.now([each._key for each in options])
            for stimulus, numbers in zip(options, evidence, strict=True):
                for name, number in zip(self._evidence.names, numbers, strict=True):
                    setattr(stimulus, name, number)
        return options

    def value(self, stimulus: Record, cells: Cells) -> float:
        value = self.rule.value
        if not callable(value):
            return float(getattr(self._with_evidence([stimulus])[0], value)) if value else math.nan
        try:
            return float(call(value, TrialCells(cells), self.p, stimulus))
        except Exception as error:
            raise model_error(self.rule.path, error) from error

    def log_probabilities(self, options: Sequence[Record], cells: Cells) -> Sequence[float]:
        """The log of each option's chance of being chosen."""
        if len(options) == 1:
            return [0.0]
        rule = self.rule
        trial = TrialCells(cells)
        self._with_evidence(options)
        try:
            if rule.preference:
                logs = log_softmax([call(rule.preference, trial, self.p, each) for each in options])
            elif rule.probabilities:
                given = call(rule.probabilities, trial, self.p, options)
                check_probabilities(given, len(options))
                logs = [math.log(each) if each else -math.inf for each in given]
            elif rule.log_probabilities:
                logs = list(rule.log_probabilities(self.p, options))
            if math.isnan(sum(logs)):
                lacking = ", ".join(dict.fromkeys(trial._empty))
                raise ValueError(f"the trial has no {lacking}" if lacking else "a number is NaN")
        except Exception as error:  # a lab's model may raise anything
            raise model_error(rule.path, error) from error
        finally:
            if trial._outcome_read:
                raise InputError(
                    f"{rule.path} reads trial.{trial._outcome_read} to predict that same trial's "
                    "choice, and so is given the answer. Read it in learn(), and keep it in SHARED "
                    "or STATE for later trials. If the animal did know it, rename that column."
                )
        return logs

    def learn(self, options: list[Record], chosen: int, reward: float, cells: Cells) -> None:
        """Update after `options[chosen]` was chosen."""
        for stimulus in options:
            stimulus._last = self._count
            self._stimuli[stimulus._key] = stimulus
        self._count += 1
        if self._evidence:
            self._evidence.learn([each._key for each in options], chosen, reward)
        others = options[:chosen] + options[chosen + 1 :]
        try:
            if self._learns_from_trial:
                self.rule.learn(self.p, options[chosen], others, reward, TrialCells(cells))
            else:
                self.rule.learn(self.p, options[chosen], others, reward)
        except Exception as error:
            raise model_error(self.rule.path, error) from error
