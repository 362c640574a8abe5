"""A model's own choices on a table's design, and whether fitting them finds the model again."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Floats, Integers
from analysis.fitting.group import GroupFitter
from analysis.fitting.inputs import model_for
from analysis.fitting.search import Space
from analysis.fitting.settings import FitSettings, Row
from analysis.models.definition import SIDES, Model
from analysis.models.history import ChoiceHistory, changes
from analysis.models.interpreter import Interpreted
from analysis.models.learner import Cells

_SCATTER = 0.5  # of the true parameters about the fitted ones, in the search's log-like units


def reward_chances(trials: pd.DataFrame, history: ChoiceHistory) -> Floats | None:
    """Each option's probability of reward on each trial, if the table gives them all."""
    places = [name for name in SIDES if name in trials]
    by_side = {f"p_{name}": history.side == SIDES[name] for name in places}
    is_chosen = np.arange(history.offered.shape[1]) == history.place[:, None]
    by_choice = {"p_chosen": is_chosen, "p_unchosen": ~is_chosen}
    for columns in (by_side, by_choice if history.count.max() == 2 else {}):
        if columns and set(columns) <= set(trials.columns) and not history.graded:
            chances = np.zeros(history.offered.shape)
            for name, there in columns.items():
                given = pd.to_numeric(trials[name], errors="coerce").to_numpy(float)
                chances = np.where(there & (history.offered >= 0), given[:, None], chances)
            if ((chances >= 0) & (chances <= 1)).all():
                return chances
    return None


def _donors(history: ChoiceHistory, random: np.random.Generator) -> Integers:
    """For each trial and option, a trial on which the animal did choose that option.

    It is the animal's last or next switch to the option, which samples it while it was out of
    favour. Later choices of a run would flatter it, since an animal stays where it is paid. An
    option that was never chosen is taken to be like those that were chosen least.
    """
    n = len(history)
    offered = history.offered.astype(np.int64)
    at = np.flatnonzero(changes(history.chosen))
    switches = np.sort(history.chosen[at].astype(np.int64) * n + at)
    first, after, end = (
        np.searchsorted(switches, offered * n + trial) for trial in (0, np.arange(n)[:, None], n)
    )
    pick = np.clip(after - random.integers(2, size=offered.shape), first, end - 1)
    donors = switches.take(pick, mode="clip") % n
    times = np.bincount(history.chosen).take(history.chosen)
    seldom = np.flatnonzero(times <= np.quantile(times, 0.05))
    donors = np.where(end > first, donors, random.choice(seldom, offered.shape))
    return np.where(offered == history.chosen[:, None], np.arange(n)[:, None], donors)


@dataclass(frozen=True)
class GroupDesign:
    """One group's trials, on which a model can choose in the animal's place."""

    history: ChoiceHistory
    chances: Floats | None
    settings: FitSettings

    def simulate(self, model: Model, values: Sequence[float], seed: Any) -> ChoiceHistory:
        """The history with the choices of a model as `model_for` gives it, and their outcomes.

        Outcomes follow the table's probabilities, or else are borrowed, with the other columns
        that the model learns from, from a trial on which the animal made that choice.
        """
        history = self.history
        random = np.random.default_rng(seed)
        donors = _donors(history, random)
        rewards = history.reward[donors]
        if self.chances is not None and not model.rule.reads_trial:
            rewards = (random.random(donors.shape) < self.chances).astype(float)
        # The highest log probability plus Gumbel noise is a draw from those probabilities.
        noise = np.where(history.offered >= 0, random.gumbel(size=donors.shape), -np.inf)
        places = []
        python = Interpreted(model, history)
        own = python.columns_read  # a choice depends on these, so they are not borrowed

        def borrowed(cells: Cells, donor: int, column: str) -> Any:
            if column in own or column not in history.columns:
                return cells(column)
            return history.columns[column][donor]

        luck = zip(noise.tolist(), rewards.tolist(), donors.tolist(), strict=True)
        trials = zip(python.replay(values), luck, strict=True)
        for (learner, options, cells), (gumbel, reward, donor) in trials:
            draws = list(map(operator.add, learner.log_probabilities(options, cells), gumbel))
            places.append(place := draws.index(max(draws)))
            learner.learn(options, place, reward[place], partial(borrowed, cells, donor[place]))
        played = replace(history, place=np.array(places))
        rows = played.of_chosen(donors)
        columns = {name: x if name in own else x[rows] for name, x in history.columns.items()}
        return replace(played, reward=played.of_chosen(rewards), columns=columns)

    def shortened(self, most: int) -> "GroupDesign":
        """Its first trials, in whole blocks if there are several."""
        ends = np.append(np.flatnonzero(self.history.opens_block)[1:], len(self.history))
        rows = slice(int(ends[ends <= most].max(initial=0)) or most)
        chances = None if self.chances is None else self.chances[rows]
        return GroupDesign(self.history[rows], chances, self.settings)

    def recover(
        self, player: Model, fitted: Row, fitters: Sequence[Model], scatters: bool, seed: Any
    ) -> tuple[dict[str, float], list[Row]]:
        """The parameters that played, at or about the fitted ones, and each model's fit to that."""
        settings = replace(self.settings, intervals=False, flags=False, folds=None)
        model = model_for(player, settings, self.history)
        values = np.array([fitted[name] for name in model.parameters], float)
        if scatters:
            space = Space(settings.parameters_of(model).values())
            steps = np.random.default_rng([1, *seed]).normal(0, _SCATTER, len(values))
            values = space.values(space.coordinates(values) + steps)
        group = GroupFitter(self.simulate(model, values.tolist(), seed), settings)
        truth = dict(zip(model.parameters, values.tolist(), strict=True))
        return truth, [group.fit(each) for each in fitters]
