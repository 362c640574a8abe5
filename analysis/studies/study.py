"""What a study is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import pandas as pd

from analysis.pages import look, require
from analysis.studies.drawing import Looks
from analysis.table import tidy


@dataclass(frozen=True)
class Study:
    attempts: pd.DataFrame  # from read_trials, with aborted=True if aborts are to be counted
    subjects: pd.DataFrame  # from read_subjects: indexed by subject, with group and covariates
    scheduler: str | None = None  # a Dask scheduler's address, or None for the local cores
    models: tuple[str, ...] = ()  # those that the user named; empty for the paper's choice
    sd_prior: Literal["scaled", "half-cauchy"] = "scaled"  # of a hierarchical fit

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The completed trials, tidy, with each animal's `group`."""
        trials = tidy(self.attempts)
        return trials.assign(group=trials["subject"].map(self.subjects["group"]))

    @cached_property
    def groups(self) -> list[str]:
        """The groups in a fixed order, with the controls first."""
        return list(self.subjects["group"].unique())

    @cached_property
    def looks(self) -> Looks:
        """Each group's colour and marker."""
        return {group: look(place) for place, group in enumerate(self.groups)}

    def with_group(self, table: pd.DataFrame) -> pd.DataFrame:
        """Any table that has a `subject` column, with `group` added, in the groups' order."""
        return self.in_group_order(table.assign(group=table["subject"].map(self.subjects["group"])))

    def in_group_order(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table that has a `group` column, with the controls' rows first."""
        order = {group: place for place, group in enumerate(self.groups)}
        return table.sort_values("group", key=lambda groups: groups.map(order), kind="stable")


def timed_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials with a reaction time, other than repeats whose cues had been seen."""
    if "cues_seen_before" in trials:
        trials = trials[~trials["cues_seen_before"]]
    require(trials, "rt_ms")
    return trials.dropna(subset="rt_ms")
