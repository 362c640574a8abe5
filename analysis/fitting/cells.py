"""The fits of Costa et al. 2016: one per session, reward schedule and phase."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.arrays import Integers
from analysis.errors import InputError
from analysis.fitting import inputs
from analysis.fitting.group import GroupFitter
from analysis.fitting.prediction import rows_of_model, settings_of, trace_columns, with_columns
from analysis.fitting.settings import FitSettings, Row, columns_for
from analysis.models import Model, Name, Names, resolve, resolve_one
from analysis.models.history import ChoiceHistory
from analysis.models.interpreter import Shown
from analysis.parallel import map_work
from analysis.reversal import why_no_reversal, with_reversals
from analysis.table import block_starts

SESSION = ["subject", "session"]
ACQUISITION, REVERSAL, WHOLE = "acquisition", "reversal", "both"
# These have values to take over at the split. The others have no state that is fitted.
_HANDS_OVER = ("FeedbackRL", "RescorlaWagner")
_BY_PHASE = (*_HANDS_OVER, "WinStayLoseShift", "WinStayLoseShift1", "IdealObserver")


def with_cells(trials: pd.DataFrame) -> pd.DataFrame:
    """The tidy table, with the cell to which each trial belongs.

    Adds `schedule` (like "80/20"), `full_block`, the columns of `with_reversals`, and `phase`
    by the ideal observer's estimate. A `phase` that was there is kept as `recorded_phase`.
    A block is full if it has its `block_trials`, or without that column the commonest length.
    """
    trials = with_reversals(trials)
    if "phase" in trials and "recorded_phase" not in trials:
        trials["recorded_phase"] = trials["phase"]
    opens = block_starts(trials)
    firsts, block = np.flatnonzero(opens), np.cumsum(opens) - 1
    lengths = np.bincount(block)
    counts = np.bincount(lengths)
    full_length = np.flatnonzero(counts == counts.max())[-1]
    if "block_trials" in trials:
        stated = pd.to_numeric(trials["block_trials"], errors="coerce").to_numpy(float)
        full_length = np.where(np.isnan(stated), full_length, stated)
    position = np.arange(len(trials)) - firsts[block] + 1
    return trials.assign(
        schedule=np.array(_schedules(trials, block, firsts), object).take(block),
        phase=np.where(position >= trials["split"].to_numpy(), REVERSAL, ACQUISITION),
        full_block=lengths[block] >= np.maximum(full_length, 2),
    )


def _schedules(trials: pd.DataFrame, block: Integers, firsts: Integers) -> list[str]:
    if {"p_chosen", "p_unchosen"} <= set(trials.columns):
        chances = np.sort(trials[["p_chosen", "p_unchosen"]].to_numpy(float))
        chances[np.isnan(chances[:, 1])] = np.nan  # a forced trial gives only one of the two
        pairs = 100 * pd.DataFrame(chances).groupby(block).first().to_numpy()
        return ["unknown" if np.isnan(a + b) else f"{b:.4g}/{a:.4g}" for a, b in pairs]
    if "schedule" in trials:
        return ["unknown" if pd.isna(x) else str(x) for x in trials["schedule"].iloc[firsts]]
    return ["unknown"] * len(firsts)


class _Session(NamedTuple):
    history: ChoiceHistory
    schedule: NDArray[Any]  # "" in a block that is not full
    phase: NDArray[Any]

    def cells(
        self, model: Model, settings: FitSettings, known: Mapping[Any, Row] | None = None
    ) -> Iterator[tuple[Integers, GroupFitter, Row]]:
        """Each cell's rows, group and fit: a new one, or that `known` by schedule and phase."""
        for schedule in sorted(set(self.schedule) - {""}, key=_richest_first):
            inside = self.schedule == schedule
            end = np.flatnonzero(inside)[-1] + 1
            fit: Row = {}
            for phase in (WHOLE,) if self.phase[0] == WHOLE else (ACQUISITION, REVERSAL):
                scored = inside & (self.phase == phase)
                rows = np.flatnonzero(scored)
                if phase != REVERSAL or model.name not in _HANDS_OVER:
                    group = GroupFitter(replace(self.history, selected=scored)[:end], settings)
                else:  # `group` and `fit` are still those of the acquisition
                    held = _trace(group, model, fit)
                    start = np.column_stack([held[place, "value"][rows] for place in range(2)])
                    after = replace(self.history[rows], start=start)
                    group = GroupFitter(after, replace(settings, carry_over=False))
                fit = group.fit(model) if known is None else known.get((schedule, phase), {})
                yield rows, group, fit | {"schedule": schedule, "phase": phase}


def _trace(group: GroupFitter, model: Model, fit: Row) -> Shown:
    model = group.settings.applied_to(model)
    return group.likelihood(model).trace([float(fit.get(n, np.nan)) for n in model.parameters])


def _richest_first(schedule: str) -> tuple[float, str]:
    better = schedule.partition("/")[0]
    return -float(better) if better.replace(".", "", 1).isdecimal() else 0.0, schedule


def _sessions(
    trials: pd.DataFrame, history: ChoiceHistory, rows: Sequence[Integers], phases: bool
) -> list[_Session]:
    schedule = np.where(trials["full_block"], trials["schedule"].to_numpy(object), "")
    phase = trials["phase"].to_numpy(str) if phases else np.full(len(trials), WHOLE)
    return [_Session(history[each], schedule[each], phase[each]) for each in rows]


def _why_unusable(history: ChoiceHistory, phases: bool, model: Model) -> str | None:
    if phases and model.name not in _BY_PHASE:
        return (
            f"fits by phase are defined for {', '.join(_BY_PHASE)} only. "
            "Fit whole blocks with --cells schedules (phases=False)"
        )
    return history.why_unusable(model)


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
    trials = with_cells(trials)
    history, settings = inputs.encode_for_fit(trials, resolve(model), FitSettings(**options))
    if settings.vary or settings.folds:
        raise InputError("--cells makes its own groups. Leave out --vary and --folds, or --cells.")
    if phases and (reason := why_no_reversal(history)):
        raise InputError(f"Phases cannot be told apart: {reason}. Use --cells schedules.")
    models, notes = inputs.usable_models(model, partial(_why_unusable, history, phases))
    settings.check(models, history.graded)
    if not trials["full_block"].any():
        raise InputError(
            "No block is complete, and the paper's fits leave short blocks out. "
            "Fit by subject,session instead."
        )
    keys, rows = inputs.split(trials, SESSION)
    sessions = _sessions(trials, history, rows, phases)
    if short := sum(len(np.unique(s.history.block[s.schedule == ""])) for s in sessions):
        notes.append(f"Blocks left out for being short: {short:,}.")
    if (trials["schedule"] == "unknown").any():
        notes.append("Blocks with no reward probabilities count as one schedule, 'unknown'.")
    inputs.compile_for(models, history)
    results = map_work(
        partial(_fit_session, models, settings),
        sessions,
        scheduler=scheduler,
        progress="Fitting" if progress else None,
        **inputs.workers_for(jobs, 2 * len(trials), 6 * len(sessions), models, settings),
    )
    columns = columns_for([model.fixing(settings.fix) for model in models], settings)
    return inputs.fits_table(keys, results, ["schedule", "phase", *columns], notes)


def _fit_session(models: Sequence[Model], settings: FitSettings, session: _Session) -> list[Row]:
    by_cell = zip(*(session.cells(model, settings) for model in models), strict=True)
    return [fit | {"settings": settings.for_predicting()} for cell in by_cell for *_, fit in cell]


def predict_cells(
    trials: pd.DataFrame,
    model: Name,
    fits: pd.DataFrame,
    *,
    start_value: float | None = None,
    carry_over: bool | None = None,
) -> pd.DataFrame:
    """The table of `with_cells`, with the columns of `predict` under the fits of `fit_cells`.

    Within a cell, log_p_choice sums to that cell's loglik. Short blocks get NaN.
    """
    trials = with_cells(trials)
    model = resolve_one(model)
    own = rows_of_model(fits, model)
    settings = settings_of(own, start_value=start_value, carry_over=carry_over)
    history, settings = inputs.encode_for_fit(trials, [model], settings)
    known: defaultdict[Any, dict[Any, Row]] = defaultdict(dict)
    for fit in own.to_dict("records"):
        subject, number, schedule = (str(fit[name]) for name in (*SESSION, "schedule"))
        known[subject, number][schedule, fit["phase"]] = fit
    keys, rows = inputs.split(trials, SESSION)
    sessions = _sessions(trials, history, rows, phases=not (own["phase"] == WHOLE).any())
    traces = []
    for key, at, session in zip(keys.astype(str).to_numpy(), rows, sessions, strict=True):
        for cell, group, fit in session.cells(model, settings, known[tuple(key)]):
            trace = _trace(group, model, fit)
            traces.append((at[cell], {n: x[group.history.selected] for n, x in trace.items()}))
    return with_columns(trials, trace_columns(trials, history, traces))
