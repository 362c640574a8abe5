"""The trials and fits that several panels share, each worked out once."""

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
from analysis.studies.clarke.discriminations import (
    AFTER,
    BEFORE,
    WHOLE,
    discriminations,
    label_trials,
)
from analysis.studies.stats import group_tests
from analysis.studies.study import Study
from analysis.table import stimulus_rule

WINNER, WINNER_WITHOUT_SIDES = "Delta1C-LC", "Delta1C"
_PREDICTIVE_DRAWS = 200


@dataclass(frozen=True)
class ClarkeCohort:
    study: Study

    @cached_property
    def trials(self) -> pd.DataFrame:
        return label_trials(self.study.trials)

    @cached_property
    def discriminations(self) -> pd.DataFrame:
        return self.study.in_group_order(discriminations(self.trials))

    @cached_property
    def models(self) -> list[Model]:
        """The models of the hierarchical fit. A named one that cannot be fitted is refused."""
        why_unusable = encode(self.trials).why_unusable
        if self.study.models:
            return usable_models([resolve_one(name) for name in self.study.models], why_unusable)[0]
        return resolve(WINNER_WITHOUT_SIDES if why_unusable(resolve_one(WINNER)) else WINNER)

    @cached_property
    def has_surgery(self) -> bool:
        return not self.trials["period"].eq(WHOLE).any()

    def tests(self, data: pd.DataFrame, measure: str, within: Sequence[str] = ()) -> pd.DataFrame:
        """Tests by animal, from a row per animal and cell. One that lacks a cell is left out."""
        data = data.dropna(subset=measure)
        cells = np.prod([data[factor].nunique() for factor in within])
        data = data[data.groupby("subject")[measure].transform("size") == cells]
        return group_tests(self.study.in_group_order(data), measure, within, units=["animal"])

    def rows_of(self, table: pd.DataFrame, period: str) -> pd.DataFrame:
        rows = table[table["period"] == period]
        if rows.empty:
            raise LeftOut(
                f"No trial is from {period}."
                if self.has_surgery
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
