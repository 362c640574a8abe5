"""A history as the steps that a compiled model takes, and the numbers that it reads on each."""

from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Floats, Integers
from analysis.models.compiler.symbols import as_number
from analysis.models.compiler.tracing import FORGET, NEW, RETURN
from analysis.models.definition import Evidence, Memory, Model
from analysis.models.history import ChoiceHistory, changes
from analysis.models.learner import parse_cell


class StepTable:
    """A history as steps: each trial, after any that reset shared state or bring in a stimulus.

    A row of `table` is the kind and then stimuli, as `compiler.tracing` lays them out.
    """

    def __init__(
        self, history: ChoiceHistory, memory: Memory, forgets: Memory | None, returns: bool
    ) -> None:
        self.history = history
        self._known: dict[type[Evidence], Floats] = {}
        width = int(history.count.max())
        offered = history.offered[:, :width]
        trial, place, is_new, new_block = _arrivals(history, memory)
        if not returns:
            trial, place, is_new, new_block = (x[is_new] for x in (trial, place, is_new, new_block))
        resets = np.flatnonzero(changes(getattr(history, forgets)) if forgets else [])

        self._trial = np.concatenate([resets, trial, np.arange(len(history))])
        order = np.argsort(self._trial, kind="stable")
        row = np.empty_like(order)
        row[order] = np.arange(len(order))
        self._trial = self._trial[order]
        _, self._arrivals, self.trials = np.split(row, np.cumsum([len(resets), len(trial)]))
        self._arriving = (trial, place)
        self._new_block = new_block

        # The stimuli are numbered anew from 0, since each takes room in the state.
        arriving, stimuli = pd.factorize(offered[trial, place])
        number = np.zeros(stimuli.max() + 2 - (lowest := stimuli.min()), np.int32)
        number[stimuli - lowest] = np.arange(len(stimuli))
        self.stimulus_count = len(stimuli)
        kinds = np.full(len(row), FORGET, np.int32)
        kinds[self._arrivals], kinds[self.trials] = np.where(is_new, NEW, RETURN), history.count
        self.kinds = tuple((np.flatnonzero(np.bincount(kinds - FORGET)) + FORGET).tolist())
        numbered = number.take(offered - lowest, mode="clip")
        columns = [self._of_option(numbered, column) for column in range(1, 2 * width + 1)]
        self.table = np.column_stack([kinds, *(each.take(self._trial) for each in columns)])
        self.table[self._arrivals, 1] = arriving

    def _of_option(self, by_option: Any, column: int) -> Any:
        """Each trial's entry for the option that a column of the table names."""
        i = (column - 1) // 2
        place = self.history.place
        if column % 2 == 0:
            return by_option[:, i]
        if i == 0:
            return self.history.of_chosen(by_option)
        return np.where(i <= place, by_option[:, i - 1], by_option[:, i])

    def input(self, what: tuple[Any, ...], model: Model) -> Any:
        """One of a program's inputs, on each step."""
        if what[0] in ("start", "new_block"):
            start = self.history.start
            on_step = np.zeros(len(self.table))
            starts = model.start_value if start is None else start[self._arriving]
            on_step[self._arrivals] = starts if what[0] == "start" else self._new_block
            return on_step
        return self._on_trials(what, model).take(self._trial)

    def _on_trials(self, what: tuple[Any, ...], model: Model) -> Any:
        history = self.history
        match what:
            case ("reward" | "scored" | "place" as name,):
                return getattr(history, name)
            case ("option", "side", column):
                sides = np.zeros_like(history.label) if history.side is None else history.side
                return self._of_option(sides, column)
            case ("option", "name", column):
                names = np.array([as_number(parse_cell(label)) for label in history.labels])
                return names.take(self._of_option(history.label, column))
            case ("option", name, column) if model.evidence:
                if (evidence := model.evidence) not in self._known:
                    past = (history.offered, history.chosen, history.reward, history.opens_block)
                    self._known[evidence] = evidence.of(*past)
                return self._of_option(self._known[evidence][evidence.names.index(name)], column)
            case ("level", column, level):
                codes, levels = history.levels(column)
                return codes == (levels.index(level) if level in levels else -1)
        codes, cells = self.cells(what[1], model)
        return np.array([as_number(cell) for cell in cells]).take(codes)

    def cells(self, column: str, model: Model) -> tuple[Integers, list[float | str]]:
        """The different cells of a column that a model reads, and which one each trial has."""
        self.history.require(column, model)
        codes, cells = pd.factorize(self.history.columns[column], use_na_sentinel=False)
        return codes, [parse_cell(cell) for cell in cells.tolist()]


def _arrivals(history: ChoiceHistory, memory: Memory) -> tuple[Any, Any, Any, Any]:
    """Each time that a stimulus comes on offer, or into another block: the trial, its place,
    whether it starts without what was learned about it, and whether the block is new to it."""
    firsts = np.flatnonzero(history.changes_offer)
    run, place = np.nonzero(history.offered[firsts] >= 0)
    trial = firsts[run]
    stimulus = history.offered[trial, place]
    order = np.argsort(stimulus, kind="stable")
    run, place, trial, is_new = run[order], place[order], trial[order], changes(stimulus[order])
    block = history.block[trial]
    new_block = changes(block)
    if memory == "block":
        is_new |= new_block
    elif memory == "session":
        is_new |= changes(history.session[trial])
        is_new[1:] |= np.diff(block) > 1
    arrives = is_new | new_block
    arrives[1:] |= np.diff(run) > 1
    return trial[arrives], place[arrives], is_new[arrives], new_block[arrives]
