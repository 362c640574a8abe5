"""A tidy table as arrays, with the identity of each stimulus settled."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.arrays import Flags, Floats, Integers
from analysis.errors import InputError
from analysis.models.definition import SIDES, Model, suggestion
from analysis.models.learner import parse_cell
from analysis.table import block_starts, offers, rewards, stimulus_rule


@dataclass(frozen=True, eq=False)
class ChoiceHistory:
    """Trials in the order in which they were run. Each array has a row for each.

    Subjects, sessions and blocks are numbered by run over the whole table, so any selection of
    rows still knows which blocks really followed each other. No two subjects share a stimulus.
    """

    subject: Integers
    session: Integers
    block: Integers
    offered: Integers  # stimuli in the table's order, and then -1
    count: Integers  # of the options
    place: Integers  # of the chosen one among them
    label: Integers  # of each option, in `labels`
    side: Integers | None  # of each option: +1 left, -1 right, 0 between
    reward: Floats
    selected: Flags  # for scoring: a fold or a cell leaves some out, and they only teach
    labels: list[str]
    graded: bool
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    start: Floats | None = None  # the value that each option has if it is new

    def __len__(self) -> int:
        return len(self.block)

    def __getitem__(self, rows: Integers | slice) -> "ChoiceHistory":
        if not isinstance(rows, slice) and len(rows) and (np.diff(rows) == 1).all():
            rows = slice(rows[0], rows[-1] + 1)
        every = ((each.name, getattr(self, each.name)) for each in fields(self))
        arrays: dict[str, Any] = {n: x[rows] for n, x in every if isinstance(x, np.ndarray)}
        return replace(self, **arrays, columns={n: x[rows] for n, x in self.columns.items()})

    def of_chosen(self, by_option: NDArray[Any]) -> NDArray[Any]:
        """The chosen option's entry in each row."""
        offsets = np.arange(0, by_option.size, by_option.shape[1])
        return np.asarray(by_option.ravel().take(offsets + self.place))

    @functools.cached_property
    def chosen(self) -> Integers:
        return self.of_chosen(self.offered)

    @functools.cached_property
    def scored(self) -> Flags:
        """The trials that count in the likelihood. A forced trial, of one option, never does."""
        return self.selected & (self.count > 1)

    @functools.cached_property
    def paired(self) -> "ChoiceHistory":
        """The history with each forced trial beside its block's other stimulus, and not scored.

        This is for what is defined on a pair, where one stimulus's outcome tells of the other.
        """
        if self.count.min() > 1:
            return self
        offered, label = self.offered.copy(), self.label.copy()
        for rows in np.split(np.arange(len(self)), np.flatnonzero(self.opens_block)[1:]):
            shown = self.offered[rows] >= 0
            stimuli, first = np.unique(self.offered[rows][shown], return_index=True)
            if len(stimuli) == 2:
                forced = rows[self.count[rows] == 1]
                other = (self.chosen[forced] == stimuli[0]).astype(int)
                offered[forced, 1] = stimuli[other]
                label[forced, 1] = self.label[rows][shown][first][other]
        count = (offered >= 0).sum(axis=1)
        return replace(self, offered=offered, label=label, count=count, selected=self.scored)

    @property
    def has_one_pair_a_block(self) -> bool:
        within = self.paired.changes_offer & ~self.opens_block
        return self.count.max() <= 2 and not within.any()

    @functools.cached_property
    def opens_block(self) -> Flags:
        return changes(self.block)

    @functools.cached_property
    def changes_offer(self) -> Flags:
        """True where a block begins, and where a stimulus is on offer that just was not."""
        now, before = self.offered[1:].T, self.offered[:-1].T
        changed = self.opens_block | changes(self.count)
        for stimulus in now:
            changed[1:] |= ~functools.reduce(np.logical_or, [stimulus == old for old in before])
        return changed

    def levels(self, column: str) -> tuple[Integers, list[str]]:
        """A column's cells as numbers in a list of its levels, which are sorted."""
        codes, cells = pd.factorize(self.columns[column], use_na_sentinel=False)
        names = [level_name(cell) for cell in cells]
        levels = sorted(set(names), key=_numbers_in_order)
        return np.array([levels.index(name) for name in names]).take(codes), levels

    def require(self, column: str, model: Model) -> None:
        """Refuse a model that reads a column which is not there."""
        if column not in self.columns:
            raise InputError(
                f"{model.name} reads the column {column!r}, which the table does not have."
                f"{suggestion(column, map(str, self.columns))} Rename the table's column, "
                f"or change the name in {model.rule.path}."
            )

    def why_unusable(self, model: Model) -> str | None:
        """Why a model cannot be fitted to these trials, if it cannot."""
        if self.count.max() < 2:
            return "every trial offers just one option, so there is no choice to explain"
        if model.offers != "any" and self.count.max() > 2:
            return f"defined only for two options, and the table offers {self.count.max()}"
        if model.offers == "pair" and not self.has_one_pair_a_block:
            return "defined only for one pair of options a block, and here they change within one"
        if self.graded and not model.takes_graded:
            return "defined only for reward or none, and these outcomes are graded"
        if model.needs_sides and self.side is None:
            return (
                "the table does not give each choice's side. Add a side column, or left and right"
            )
        return None


def changes(values: NDArray[Any]) -> Flags:
    """True on the first row, and wherever the value differs from the one before."""
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def level_name(cell: Any) -> str:
    if pd.isna(cell) or cell == "":
        return "empty"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _numbers_in_order(name: str) -> tuple[float, str]:
    try:
        return float(name), name
    except ValueError:
        return np.inf, name


def encode(
    trials: pd.DataFrame, models: Sequence[Model] = (), columns: Iterable[str] = ()
) -> ChoiceHistory:
    """The history of a tidy table, with these columns and any that the models may read."""
    trials = pd.DataFrame(trials, copy=False)  # without the notes, which each selection would copy
    for rule in (model.rule for model in models):
        for each in (each for each in rule.comparisons if each.column in trials):
            each.check(rule.path, [parse_cell(cell) for cell in trials[each.column].unique()])
    opens = block_starts(trials)
    at, block = np.flatnonzero(opens), np.cumsum(opens) - 1
    subject, session = (trials[n].array.take(at).factorize()[0] for n in ("subject", "session"))
    labels, label, place = offers(trials)
    places = [name for name in SIDES if name in trials]
    side = None
    if len(places) == label.shape[1]:  # not where some trials only number their options
        side = np.tile([SIDES[name] for name in places], (len(trials), 1))
    elif "side" in trials and (label[:, 2:] < 0).all():
        chosen_side = trials["side"].map(SIDES).to_numpy(int)[:, None]
        side = np.where(np.arange(label.shape[1]) == place[:, None], chosen_side, -chosen_side)

    # Empty places go last. Where the table gives no order, the choices must not show in ours.
    if (label < 0).any() or not (places or "option_1" in trials):
        rank = np.argsort(np.argsort(labels)).take(label) if not (label < 0).any() else label < 0
        order = np.argsort(rank, axis=1, kind="stable")
        label, place = np.take_along_axis(label, order, 1), (order == place[:, None]).argmax(1)
        side = None if side is None else np.take_along_axis(side, order, 1)

    scope = subject[block] if stimulus_rule(trials) == "named" else block
    if "context" in trials:
        scope = pd.factorize(scope * len(trials) + trials["context"].array.factorize()[0])[0]
    offered = pd.factorize((scope[:, None] * len(labels) + label.clip(0)).ravel())[0]
    wanted = trials.columns if any(model.rule.reads_trial for model in models) else columns
    return ChoiceHistory(
        subject=subject[block],
        session=np.cumsum(changes(subject) | changes(session))[block],
        block=block,
        offered=np.where(label < 0, -1, offered.reshape(label.shape)).astype(np.int32),
        count=sum(column >= 0 for column in label.T) + np.zeros(len(trials), int),
        place=place,
        label=label,
        side=side,
        reward=rewards(trials).copy(),
        selected=np.ones(len(trials), bool),
        labels=labels,
        graded="graded_outcome" in trials,
        columns={name: trials[name].to_numpy() for name in wanted},
    )
