"""The trials and fits that several panels share, each worked out once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.fitting import fit_cells, predict_cells, with_cells
from analysis.models.history import encode
from analysis.pages import Content, LeftOut, require
from analysis.reversal import why_no_reversal
from analysis.studies.stats import group_tests, stacked
from analysis.studies.study import Study, timed_trials
from analysis.table import block_starts

SESSION = ["group", "subject", "session", "task"]
PHASES = ("acquisition", "reversal")
PAPERS_MODEL = "FeedbackRL"
PHASE_MODELS = (PAPERS_MODEL, "RescorlaWagner", "WinStayLoseShift", "IdealObserver")
BLOCK_MODELS = ("PearceHall", "RescorlaWagner")


@dataclass(frozen=True)
class CostaCohort:
    study: Study

    @cached_property
    def all_trials(self) -> pd.DataFrame:
        """Every completed trial, with its cell, `task`, `run` (its block's number in the table),
        `correct` and `first_better` (1 if the block's initially better stimulus was chosen)."""
        if reason := why_no_reversal(history := encode(self.study.trials)):
            raise InputError(
                f"These trials are not of the paper's task: {reason}. For any other task, "
                "`choicerig compare PATH --out DIR` writes a page."
            )
        trials = with_cells(self.study.trials)
        starts = block_starts(trials)
        run = np.cumsum(starts) - 1
        opening = pd.Series(history.scored).groupby(run).transform("idxmax").to_numpy()
        chances = trials.reindex(columns=["p_chosen", "p_unchosen"])
        advantage = (chances["p_chosen"] - chances["p_unchosen"]).to_numpy(float)
        correct = np.where(np.abs(advantage) > 0, advantage > 0, np.nan)
        choice = pd.factorize(trials["choice"])[0]
        as_opening = choice == choice[opening]
        return trials.assign(
            task=_tasks(trials["schedule"]),
            run=run,
            free_choice=history.scored,
            as_opening=as_opening,
            correct=correct,
            first_better=np.where(as_opening, correct[opening], 1 - correct[opening]),
        )

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The free choices of full blocks. A short one may have ended before its reversal."""
        trials = self.all_trials[self.all_trials["full_block"] & self.all_trials["free_choice"]]
        if trials.empty:
            raise LeftOut("No block has its full number of trials.")
        return trials

    @cached_property
    def scored(self) -> pd.DataFrame:
        """The trials on which it is known which stimulus was better."""
        trials = self.trials.dropna(subset="first_better")
        if trials.empty:
            raise LeftOut(
                "The data do not say which stimulus was better. That takes p_left and p_right, "
                "or p_chosen and p_unchosen."
            )
        return self.study.in_group_order(trials)

    @cached_property
    def timed(self) -> pd.DataFrame:
        """The trials with a reaction time, other than repeats whose cues had been seen."""
        return self.study.in_group_order(timed_trials(self.trials))

    @cached_property
    def phase_fits(self) -> pd.DataFrame:
        return self._fit(PHASE_MODELS, phases=True)

    @cached_property
    def block_fits(self) -> pd.DataFrame:
        return self._fit(BLOCK_MODELS, phases=False)

    @cached_property
    def schedules(self) -> list[str]:
        """The schedules, richest first."""
        richness = self.trials.reindex(columns=["p_chosen", "p_unchosen"]).max(axis=1)
        by_schedule = richness.groupby(self.trials["schedule"]).max()
        return list(by_schedule.sort_values(ascending=False, kind="stable").index)

    def _fit(self, models: Sequence[str], *, phases: bool) -> pd.DataFrame:
        require(self.trials, "choice")
        fits = fit_cells(self.study.trials, models, phases=phases, scheduler=self.study.scheduler)
        return self.study.with_group(fits.assign(task=_tasks(fits["schedule"])))

    def tests(self, data: pd.DataFrame, measure: str, within: Sequence[str] = ()) -> pd.DataFrame:
        """The group tests in each task and, where there are two tasks, between them."""
        data = self.study.in_group_order(data)
        tables = {task: group_tests(rows, measure, within) for task, rows in data.groupby("task")}
        if len(tables) > 1:
            # The tasks are run on different days, so only an animal has both.
            both = group_tests(data, measure, ["task"], by_session=False)
            tables["both"] = both[both["effect"].isin(["task", "group x task"])]
        return stacked(tables, "task")


@dataclass(frozen=True)
class Prediction:
    """A model's probability of each choice that was made."""

    model: str
    fitted_per: str
    table: Callable[[], pd.DataFrame]  # with p_choice. A panel calls it, since it may be LeftOut


def papers_prediction(cohort: CostaCohort) -> Prediction:
    predicted = cache(lambda: predict_cells(cohort.study.trials, PAPERS_MODEL, cohort.phase_fits))
    return Prediction(PAPERS_MODEL, "session, schedule and phase", predicted)


def _tasks(schedules: pd.Series) -> pd.Series:
    named = {"100/0": "deterministic", "unknown": "unknown schedule"}
    return schedules.map({name: named.get(name, "stochastic") for name in schedules.unique()})


def overview(cohort: CostaCohort) -> Content:
    trials = cohort.study.in_group_order(cohort.all_trials)
    counts = trials.assign(short=trials["run"].mask(trials["full_block"]))
    counts = counts.groupby(["group", "subject", "task"], sort=False).agg(
        sessions=("session", "nunique"),
        blocks=("run", "nunique"),
        short_blocks=("short", "nunique"),
        trials=("run", "size"),
    )
    known = trials["correct"].notna()
    never_reverses = known.any() and (trials["correct"] == trials["first_better"])[known].all()
    return Content(
        "The deterministic task is the 100/0 schedule, and the stochastic task is all others. "
        "Each block is split into acquisition and reversal where an ideal observer of the "
        "outcomes would place the reversal. Short blocks count only toward aborts and fixation "
        "latency.\n\n"
        "Bands and bars are 1 SEM across sessions, and small dots are single animals. Each test is "
        "given twice. By session, as in the paper, it speaks only of these animals: it takes any "
        "difference between animals for one between groups. By animal, it is the test that "
        "generalises. No p value is corrected for the number of tests. effect_size is Cohen's d "
        "for a t test, and partial eta squared for an F test.",
        tables={"Data": counts.reset_index()},
        warning="No block reverses, so the two phases mean nothing here." if never_reverses else "",
    )
