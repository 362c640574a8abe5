"""The labelled trials and the fits that several panels share, each worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.fitting import fit
from analysis.fitting.inputs import usable_models
from analysis.hierarchical import Posterior, fit_hierarchical, missing_extra
from analysis.labels import counted
from analysis.models import Model, Name, resolve, resolve_one
from analysis.models.history import encode
from analysis.pages import Content, LeftOut
from analysis.studies.stats import group_tests
from analysis.studies.study import Study
from analysis.table import cell_values, stimulus_rule

WINNER, WINNER_WITHOUT_SIDES = "Delta1C-LC", "Delta1C"
_PREDICTIVE_DRAWS = 200
BEFORE, AFTER, WHOLE = "before surgery", "after surgery", "all trials"
CRITERION = 0.9

_EVENTS = ("", "surgery", "surgical", "op", "operative", "operation", "lesion")
_PERIODS = {
    word + event: period
    for period, words in ((BEFORE, ("before", "pre")), (AFTER, ("after", "post")))
    for word in words
    for event in _EVENTS
}


def _label_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """A tidy table with these columns added.

    period: BEFORE, AFTER or missing; WHOLE if no trial says which.
    run: the discrimination's number in the whole table, and discrimination: its name, like D5.
    stimulus: a number for the one chosen. correct: 1, 0 or NaN. free_choice: False if forced.
    obeyed, valence and veracity: of the previous trial's feedback; missing on a run's first trial.
    """
    phase = trials.reindex(columns=["phase"])["phase"]
    period = cell_values.map_cells(phase, lambda cell: _PERIODS.get(cell_values.label_key(cell)))
    if period.isna().all():
        period = period.fillna(WHOLE)
    history = encode(trials)
    pair = np.sort(history.paired.offered, axis=1)
    marks = np.column_stack([pair, pd.factorize(period)[0]])
    opens = np.append(True, (marks[1:] != marks[:-1]).any(axis=1))
    trials = trials.assign(period=period, run=np.cumsum(opens), stimulus=history.chosen)
    trials = trials.assign(free_choice=history.scored)
    trials = trials.assign(discrimination=_names(trials, opens), correct=_correct(trials))

    last = trials[["stimulus", "rewarded", "correct"]].shift()
    rewarded, stayed = last["rewarded"] == 1, last["stimulus"] == trials["stimulus"]
    veracity = (last["correct"] == last["rewarded"]).map({True: "true", False: "false"})
    known = last["correct"].notna()
    return trials.assign(
        obeyed=(stayed == rewarded).astype(float).mask(opens | ~history.scored),
        valence=rewarded.map({True: "reward", False: "punishment"}).mask(opens),
        veracity=veracity.where(known).mask(opens),
    )


def _names(trials: pd.DataFrame, opens: np.ndarray) -> pd.Series:
    """Block numbers where they count the discriminations, or else each animal's own count."""
    firsts = trials[opens].set_index("run")
    numbers = firsts.groupby("subject").cumcount() + 1
    if (
        pd.api.types.is_integer_dtype(trials["block"])
        and trials["block"].eq(trials["run"].map(firsts["block"])).all()
        and not firsts.duplicated(["subject", "block", "period"]).any()
    ):
        numbers = firsts["block"]
    return trials["run"].map("D" + numbers.astype(str))


def _correct(trials: pd.DataFrame) -> pd.Series:
    """Whether the stimulus with the higher reward probability was chosen."""
    given = trials.reindex(columns=["p_chosen", "p_unchosen", "correct"])
    advantage = (given["p_chosen"] - given["p_unchosen"]).astype(float)
    meanings = dict.fromkeys((*cell_values.YES, "1", "correct"), 1.0)
    meanings |= dict.fromkeys((*cell_values.NO, "0", "incorrect", "error"), 0.0)
    stated = cell_values.map_cells(
        given["correct"], lambda c: meanings.get(cell_values.label_key(c), np.nan), float
    )
    # Some labs' "correct" means "rewarded". Then one stimulus is correct only some of the time.
    if stated.groupby([trials["run"], trials["stimulus"]]).nunique().max() > 1:
        stated[:] = np.nan
    return (advantage > 0).astype(float).where(advantage.abs() > 0, stated.where(advantage.isna()))


def _discriminations(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each discrimination of a labelled table, with its errors.

    It is `finished` if its last session met the criterion or the animal went on to another, since
    a lab may have a criterion of its own.
    """
    trials = trials[trials["free_choice"]]
    days = trials.groupby(["run", "session"], sort=False)["correct"].agg(["size", "mean"])
    usual = trials.groupby(["subject", "session"]).size().mode().max()
    full = trials.reindex(columns=["block_trials"])["block_trials"].groupby(trials["run"]).last()
    last_day = days.groupby("run").last()
    names = ["group", "subject", "period", "discrimination"]
    runs = trials.groupby("run")
    table = runs[names].first()
    table["sessions"], table["trials"] = runs["session"].nunique(), runs.size()
    table["errors"] = (table["trials"] - runs["correct"].sum()).where(
        runs["correct"].count() == table["trials"]
    )
    met = (last_day["size"] >= full.fillna(usual)) & (last_day["mean"] >= CRITERION - 1e-9)
    table["met_criterion"] = met
    table["finished"] = met | table.duplicated("subject", keep="last")
    return table.reset_index(drop=True)


@dataclass(frozen=True)
class ClarkeCohort:
    study: Study

    @cached_property
    def trials(self) -> pd.DataFrame:
        return _label_trials(self.study.trials)

    @cached_property
    def discriminations(self) -> pd.DataFrame:
        return self.study.in_group_order(_discriminations(self.trials))

    @cached_property
    def models(self) -> list[Model]:
        """The models of the hierarchical fit. A named one that cannot be fitted is refused."""
        why_unusable = encode(self.trials).why_unusable
        if self.study.models:
            return usable_models([resolve_one(name) for name in self.study.models], why_unusable)[0]
        return resolve(WINNER_WITHOUT_SIDES if why_unusable(resolve_one(WINNER)) else WINNER)

    @cached_property
    def last_period(self) -> str:
        return WHOLE if self.trials["period"].eq(WHOLE).any() else AFTER

    def tests(self, data: pd.DataFrame, measure: str, within: Sequence[str] = ()) -> pd.DataFrame:
        """Tests by animal, from a row per animal and cell. One that lacks a cell is left out."""
        data = data.dropna(subset=measure)
        cells = np.prod([data[factor].nunique() for factor in within])
        data = data[data.groupby("subject")[measure].transform("size") == cells]
        return group_tests(self.study.in_group_order(data), measure, within, by_session=False)

    def rows_of(self, table: pd.DataFrame, period: str) -> pd.DataFrame:
        rows = table[table["period"] == period]
        if rows.empty:
            raise LeftOut(
                f"No trial is from {period}."
                if self.last_period == AFTER
                else "The data have no phase of before_surgery or after_surgery."
            )
        return rows


@dataclass(frozen=True)
class Period:
    """The trials that are fitted together: all those after surgery, or the last discrimination
    before it. State starts afresh at the first."""

    cohort: ClarkeCohort
    name: str

    @cached_property
    def trials(self) -> pd.DataFrame:
        trials = self.cohort.rows_of(self.cohort.trials, self.name)
        if self.name == BEFORE:
            return trials[trials["run"] == trials.groupby("subject")["run"].transform("max")]
        return trials

    @property
    def scope(self) -> str:
        """A sentence that says which trials these are."""
        which = {BEFORE: "Each animal's last discrimination before surgery", AFTER: "After surgery"}
        animals = counted(self.trials["subject"].nunique(), "animal")
        return f"{which.get(self.name, 'All the data')}: {len(self.trials):,} trials of {animals}."

    @cached_property
    def groups(self) -> pd.Series:
        """The group of each animal that has trials here."""
        groups = self.cohort.study.subjects["group"]
        return groups[groups.index.isin(self.trials["subject"].unique())]

    @cached_property
    def fits(self) -> pd.DataFrame:
        models: list[Name] = ["clarke2014", *self.cohort.models]
        return fit(self.trials, models, method="map", scheduler=self.cohort.study.scheduler)


@dataclass(frozen=True)
class Estimates:
    """One model's parameters in one period: hierarchical, or failing that each animal's MAP."""

    period: Period
    model: Model

    @cached_property
    def why_not_pooled(self) -> str | None:
        """Why there is no hierarchical fit, if there is none."""
        if not self.model.parameters:
            return f"{self.model.name} has no parameters."
        if not self.period.groups.duplicated().any():
            return "No group has two animals, so nothing tells how much animals vary."
        return missing_extra()

    @cached_property
    def posterior(self) -> Posterior:
        if self.why_not_pooled:
            raise LeftOut(self.why_not_pooled)
        study = self.period.cohort.study
        options: dict[str, Any] = {"sd_prior": study.sd_prior, "scheduler": study.scheduler}
        trials, groups = self.period.trials, self.period.groups
        return fit_hierarchical(trials, self.model, groups=groups, **options)

    @cached_property
    def own_fits(self) -> pd.DataFrame:
        """Each animal's MAP fit, indexed by subject."""
        own = fit(self.period.trials, self.model, method="map", jobs=1).set_index("subject")
        if own["loglik"].isna().any():
            raise LeftOut(f"{self.model.name} could not be fitted to every animal.")
        return own.loc[self.period.groups.index]

    @cached_property
    def by_subject(self) -> pd.DataFrame:
        if self.why_not_pooled:
            return self.own_fits[list(self.model.parameters)]
        return self.posterior.means("subject")

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """The average of each group's animals. With few of them, the posterior of the group mean
        is so wide that its own mean can lie outside them all."""
        return self.by_subject.groupby(self.period.groups, sort=False).mean()

    def sample(self, subject: str) -> Floats:
        """Rows of parameters over which to average a prediction."""
        if self.why_not_pooled:
            return np.asarray(self.by_subject.loc[[subject]], float)
        return self.posterior.sample(subject, _PREDICTIVE_DRAWS)

    @property
    def source(self) -> str:
        fitted = "each animal's own MAP fit" if self.why_not_pooled else "the hierarchical fit"
        return f"Parameters are from {fitted} of {self.model.name}."

    @property
    def warning(self) -> str:
        if self.why_not_pooled or self.posterior.reliable:
            return ""
        return "This rests on a hierarchical fit that is unreliable."


def overview(cohort: ClarkeCohort) -> Content:
    table = cohort.discriminations.fillna({"period": "not known"})
    counts = table.groupby(["group", "subject", "period"], sort=False).agg(
        discriminations=("trials", "size"), sessions=("sessions", "sum"), trials=("trials", "sum")
    )
    stand_in = (
        f"The data give no sides, so {WINNER_WITHOUT_SIDES} stands in for the paper's {WINNER}."
    )
    without_sides = not cohort.study.models and cohort.models[0].name != WINNER
    return Content(
        "A discrimination is one pair of stimuli, however many sessions it takes. Bars are 1 SEM "
        "across animals, and small dots are single animals. Every test has the animal as its "
        "unit, and its p value is uncorrected unless the column says otherwise. effect_size is "
        "Cohen's d for a t test, and partial eta squared for an F test."
        + (f"\n\n{stand_in}" if without_sides else ""),
        tables={"Data": counts.reset_index()},
        warning=" ".join(_table_warnings(cohort.trials)),
    )


def _table_warnings(trials: pd.DataFrame) -> list[str]:
    """Signs that the table does not mean what this study takes it to mean."""
    warnings = []
    if unplaced := trials["period"].isna().sum():
        warnings.append(
            f"Left out: {counted(unplaced, 'trial')} with a phase that is neither before_surgery "
            "nor after_surgery."
        )
    sessions = trials.groupby(["subject", "block"])["session"].nunique()
    if stimulus_rule(trials) == "per-block" and sessions.max() > 1:
        warnings.append(
            "The table does not name its stimuli, so every session starts a new pair. If a pair "
            "runs on for days, give each stimulus its own name in the choice column, and add "
            "--stimuli named."
        )
    if trials.groupby("run")["block"].nunique().max() > 1:
        warnings.append(
            "The same two stimuli run through several blocks, which count as one discrimination. "
            "If the blocks had new stimuli, give those their own names."
        )
    if trials.groupby(["run", "stimulus"])["correct"].nunique().max() > 1:
        warnings.append(
            "The better stimulus changes within a discrimination, which it never did in this "
            "paper's task. For reversals, see `choicerig study costa2016`."
        )
    return warnings
