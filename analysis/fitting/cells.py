"""The fits of Costa et al. 2016: one per session, reward schedule and phase."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.fitting.by_group import fitted_values, with_trace
from analysis.fitting.group import Group, Row, columns_for
from analysis.fitting.inputs import (
    compile_for,
    fits_table,
    jobs_for,
    split,
    usable_models,
)
from analysis.fitting.settings import Settings
from analysis.models import Model, Name, Names, resolve_one
from analysis.models.history import History, encode
from analysis.models.kernel import OPENS_BLOCK, Floats, Trials
from analysis.models.likelihood import lacks_sides
from analysis.parallel import map_work
from analysis.reversal import with_reversals

SESSION = ["subject", "session"]
ACQUISITION, REVERSAL, WHOLE = "acquisition", "reversal", "both"
# These have values to take over at the split. The other two have no state that is fitted.
_HANDS_OVER = ("FeedbackRL", "RescorlaWagner")
_BY_PHASE = (*_HANDS_OVER, "WinStayLoseShift", "IdealObserver")


def with_cells(trials: pd.DataFrame) -> pd.DataFrame:
    """The tidy table, with the cell to which each trial belongs.

    Adds `schedule` (like "80/20"), `full_block`, the columns of `with_reversals`, and `phase`
    by the ideal observer's estimate. A `phase` that was there is kept as `recorded_phase`.
    A block is full if it has its `block_trials`, or without that column the commonest length.
    """
    trials = with_reversals(trials)
    if "phase" in trials and "recorded_phase" not in trials:
        trials["recorded_phase"] = trials["phase"]
    block = encode(trials)["block"]
    lengths = np.bincount(block)
    counts = np.bincount(lengths)
    full_length = np.full(len(trials), np.flatnonzero(counts == counts.max())[-1], float)
    if "block_trials" in trials:
        stated = pd.to_numeric(trials["block_trials"], errors="coerce").to_numpy(float)
        full_length = np.where(np.isnan(stated), full_length, stated)
    position = np.arange(len(trials)) - (np.cumsum(lengths) - lengths)[block] + 1
    return trials.assign(
        schedule=_schedules(trials, block),
        phase=np.where(position >= trials["split"].to_numpy(), REVERSAL, ACQUISITION),
        full_block=lengths[block] >= np.maximum(full_length, 2),
    )


def _schedules(trials: pd.DataFrame, block: NDArray[Any]) -> NDArray[Any]:
    firsts = np.flatnonzero(np.diff(block, prepend=-1))
    if {"p_chosen", "p_unchosen"} <= set(trials.columns):
        pairs = 100 * np.sort(trials[["p_chosen", "p_unchosen"]].to_numpy(float)[firsts])
        names = ["unknown" if np.isnan(a + b) else f"{b:.4g}/{a:.4g}" for a, b in pairs]
    elif "schedule" in trials:
        names = ["unknown" if pd.isna(x) else str(x) for x in trials["schedule"].iloc[firsts]]
    else:
        names = ["unknown"] * len(firsts)
    return np.array(names, object).take(block)


@dataclass(frozen=True)
class _Session:
    history: History
    schedule: NDArray[Any]  # "" in a block that is not full
    is_reversal: NDArray[np.bool_]

    def cells(
        self,
        model: Model,
        settings: Settings,
        phases: bool,
        values_for: Callable[[str, str, Group], Floats],
    ) -> Iterator[tuple[NDArray[np.intp], Group, Floats]]:
        """Each cell's rows, group and parameters. A reversal cell depends on the one before it."""
        for schedule in sorted(set(self.schedule) - {""}, key=_richest_first):
            inside = self.schedule == schedule
            scored = inside & ~self.is_reversal if phases else inside
            group = self._scoring(scored, inside, settings)
            values = values_for(schedule, ACQUISITION if phases else WHOLE, group)
            yield np.flatnonzero(scored), group, values
            if not phases:
                continue
            scored = inside & self.is_reversal
            if model.name in _HANDS_OVER:
                rows = np.flatnonzero(scored)
                splits = rows[np.diff(self.history["block"][rows], prepend=-1) != 0]
                held = group.likelihood(model).trace(values)[splits]
                group = Group(self.history[rows], settings, partial(_start_from, held))
            else:
                group = self._scoring(scored, inside, settings)
            yield np.flatnonzero(scored), group, values_for(schedule, REVERSAL, group)

    def _scoring(self, scored: NDArray[Any], inside: NDArray[Any], settings: Settings) -> Group:
        """The session up to the end of the schedule's last block, with only some trials scored."""
        history = self.history[: np.flatnonzero(inside)[-1] + 1].copy()
        history["scored"] = scored[: len(history)]
        return Group(history, settings)


def _richest_first(schedule: str) -> tuple[float, str]:
    better = schedule.partition("/")[0]
    return -float(better) if better.replace(".", "", 1).isdecimal() else 0.0, schedule


def _start_from(held: Floats, trials: Trials) -> None:
    opens = trials["opens"] >= OPENS_BLOCK
    trials["chosen_start"][opens], trials["other_start"][opens] = held[:, 1], held[:, 2]


def _sessions(trials: pd.DataFrame) -> tuple[pd.DataFrame, list[NDArray[np.intp]], list[_Session]]:
    history = encode(trials)
    schedule = np.where(trials["full_block"], trials["schedule"].to_numpy(object), "")
    is_reversal = (trials["phase"] == REVERSAL).to_numpy(bool)
    keys, rows = split(trials, SESSION)
    return keys, rows, [_Session(history[r], schedule[r], is_reversal[r]) for r in rows]


def _objection(trials: pd.DataFrame, phases: bool, model: Model) -> str | None:
    if phases and model.name not in _BY_PHASE:
        return (
            f"fits by phase are defined for {', '.join(_BY_PHASE)} only. "
            "Fit whole blocks with --cells schedules (phases=False)"
        )
    return lacks_sides(trials, model)


def fit_cells(
    trials: pd.DataFrame,
    model: Names = "FeedbackRL",
    *,
    phases: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Fit models per subject, session, schedule and phase, as Costa et al. 2016 did.

    With `phases=False` the cells hold whole blocks and `phase` is "both", which is how the paper
    fits PearceHall and its RescorlaWagner comparator. Blocks that are not full are run but not
    scored. The other arguments and the columns are those of `fit`.
    """
    trials, settings = with_cells(trials), Settings(**options)
    models, notes = usable_models(model, partial(_objection, trials, phases))
    settings.check(models)
    if not trials["full_block"].any():
        raise InputError(
            "No block is complete, and the paper's fits leave short blocks out. "
            "Fit by subject,session instead."
        )
    keys, _, sessions = _sessions(trials)
    if short := sum(len(np.unique(s.history["block"][s.schedule == ""])) for s in sessions):
        notes.append(f"Blocks left out for being short: {short:,}.")
    if (trials["schedule"] == "unknown").any():
        notes.append("Blocks with no reward probabilities count as one schedule, 'unknown'.")
    compile_for(models)
    results = map_work(
        partial(_fit_session, models, settings, phases),
        sessions,
        jobs=jobs_for(jobs, 2 * len(trials), 6 * len(sessions), models),
        scheduler=scheduler,
        progress="Fitting" if progress else None,
    )
    columns = ["schedule", "phase", *columns_for(models, settings.intervals)]
    return fits_table(keys, results, columns, notes)


def _fit_session(
    models: Sequence[Model], settings: Settings, phases: bool, session: _Session
) -> list[Row]:
    cells: dict[tuple[str, str], list[Row]] = {}

    def fitted(model: Model, schedule: str, phase: str, group: Group) -> Floats:
        row = {"schedule": schedule, "phase": phase} | group.fit(model)
        cells.setdefault((schedule, phase), []).append(row)
        return np.array([row.get(name, np.nan) for name in model.parameters])

    for model in models:
        list(session.cells(model, settings, phases, partial(fitted, model)))
    return [row for rows in cells.values() for row in rows]


def predict_cells(
    trials: pd.DataFrame,
    model: Name,
    fits: pd.DataFrame,
    *,
    start_value: float | None = None,
    carry_over: bool = True,
) -> pd.DataFrame:
    """The table of `with_cells`, with the columns of `predict` under the fits of `fit_cells`.

    Within a cell, log_p_choice sums to that cell's loglik. Short blocks get NaN.
    """
    trials, model = with_cells(trials), resolve_one(model)
    settings = Settings(start_value=start_value, carry_over=carry_over)
    cells = fits.loc[fits["model"] == model.name, [*SESSION, "schedule", "phase"]]
    known = dict(zip(map(tuple, cells.to_numpy()), fitted_values(fits, model, cells), strict=True))
    phases = not (cells["phase"] == WHOLE).any()
    missing = np.full(len(model.parameters), np.nan)

    def fitted(key: tuple[Any, ...], schedule: str, phase: str, _: Group) -> Floats:
        values: Floats = known.get((*key, schedule, phase), missing)
        return values

    trace = np.full((len(trials), 3), np.nan)
    keys, rows, sessions = _sessions(trials)
    for key, at, session in zip(map(tuple, keys.to_numpy()), rows, sessions, strict=True):
        for cell, group, values in session.cells(model, settings, phases, partial(fitted, key)):
            trace[at[cell]] = group.likelihood(model).trace(values)[group.history["scored"] > 0]
    return with_trace(trials, trace)
