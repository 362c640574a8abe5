"""A model's rule run as plain Python over a history: to simulate, and where it cannot compile."""

import ctypes
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from analysis.arrays import Floats
from analysis.models.compiler import LANES
from analysis.models.compiler.tracing import flattened
from analysis.models.definition import Model, Record, Varied
from analysis.models.history import ChoiceHistory, changes, level_name
from analysis.models.learner import Cells, Learner, ModelError, parse_cell

Values = Floats | Sequence[float]
# What a model holds on each trial, by option (or None if it is no option's) and name.
Shown = dict[tuple[int | None, str], Floats]


class Interpreted:
    """What compiled code gives, at Python's speed and with a numerical gradient."""

    def __init__(self, model: Model, history: ChoiceHistory) -> None:
        self.model = model
        self.history = history.paired if model.offers == "pair" else history
        self.columns_read: set[str] = set()
        self.interruption: BaseException | None = None
        self._last: dict[tuple[float, ...], list[float]] = {}

    def _cell(self, row: int, column: str) -> Any:
        self.columns_read.add(column)
        return self.history.columns[column][row] if column in self.history.columns else None

    def replay(self, values: Values) -> Iterator[tuple[Learner, list[Record], Cells]]:
        """Each trial's options and cells, with a learner that the caller then teaches."""
        model, history = self.model, self.history
        given = dict(zip(model.parameters, map(float, values), strict=True))
        varied = {name: slot for name, slot in model.slots.items() if isinstance(slot, Varied)}
        lengths = np.bincount(history.block)
        subject, session = changes(history.subject), changes(history.session)
        sides = np.zeros_like(history.label) if history.side is None else history.side
        arrays = (history.opens_block, history.count, history.offered, history.label, sides)
        rows = zip(*(each.tolist() for each in arrays), strict=True)
        for t, (opens, count, offered, labels, side) in enumerate(rows):
            if opens:
                if subject[t]:
                    learner = Learner(model, given)
                elif session[t]:
                    learner.start_session()
                block = history.block[t]
                learner.start_block(int(lengths[block]), skipped=block > history.block[t - 1] + 1)
            for name, slot in varied.items():
                level = level_name(self._cell(t, slot.column))
                setattr(learner.p, name, given[f"{slot.parameter}[{level}]"])
            names = [history.labels[label] for label in labels[:count]]
            options = learner.offer(offered[:count], names, side[:count])
            yield learner, options, partial(self._cell, t)

    def _trials(self, values: Values) -> Iterator[tuple[Any, ...]]:
        """The same, with each option's log probability and the choice, which is then taught."""
        outcomes = zip(self.history.place.tolist(), self.history.reward.tolist(), strict=True)
        trials = zip(self.replay(values), outcomes, strict=True)
        try:
            for (learner, options, cells), (place, reward) in trials:
                yield learner, options, cells, learner.log_probabilities(options, cells), place
                learner.learn(options, place, reward, cells)
        finally:
            for column in sorted(self.columns_read, key=str):
                self.history.require(column, self.model)

    def log_p(self, values: Values) -> Floats:
        return np.array([logs[place] for *_, logs, place in self._trials(values)])

    def loglik(self, values: Values) -> float:
        """The log-likelihood, or NaN where the model's code fails."""
        try:
            with np.errstate(all="ignore"):
                return float(self.log_p(values)[self.history.scored].sum())
        except ModelError:
            return math.nan

    def shown(self, values: Values) -> Shown:
        shown: Shown = defaultdict(lambda: np.full(len(self.history), np.nan))
        rule = self.model.rule
        for t, (learner, options, cells, logs, place) in enumerate(self._trials(values)):
            shared = flattened({name: getattr(learner.p, name) for name in rule.shared})
            row: dict[tuple[int | None, str], float] = {(None, "log_p"): logs[place]}
            row |= {(None, name): number for name, number in shared.items()}
            for i, option in enumerate(options):
                row |= {(i, name): getattr(option, name) for name in rule.state}
                row[i, "p"], row[i, "value"] = math.exp(logs[i]), learner.value(option, cells)
            for key, number in row.items():
                shown[key][t] = math.nan if isinstance(number, str) else parse_cell(number)
        return {key: numbers for key, numbers in shown.items() if key[1][0] != "_"}

    def _sums(self, values: tuple[float, ...]) -> list[float]:
        sums = [self.loglik(values)]
        for k, parameter in enumerate(self.model.parameters.values()):
            step = 1e-7 * max(abs(values[k]), 0.01)
            step *= 1 if values[k] + step <= parameter.high else -1
            moved = [*values[:k], values[k] + step, *values[k + 1 :]]
            sums.append((self.loglik(moved) - sums[0]) / step)
        return sums

    def run(self, parameters: int, sums: int, *_: object) -> None:
        """Stand in for the machine code of `compiler.llvm`, which can raise nothing."""
        count = len(self.model.parameters)
        given, results = _vectors(parameters, count), _vectors(sums, 1 + count)
        results[:] = math.nan
        try:
            if not self.interruption:
                lanes = [tuple(lane) for lane in given.T.tolist()]
                self._last = {x: self._last.get(x) or self._sums(x) for x in set(lanes)}
                results.T[:] = [self._last[x] for x in lanes]
        except BaseException as interruption:
            self.interruption = interruption


def _vectors(address: int, count: int) -> Floats:
    doubles = (ctypes.c_double * (count * LANES)).from_address(address)
    return np.frombuffer(memoryview(doubles)).reshape(count, LANES)
