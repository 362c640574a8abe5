"""What a study is given, and how its groups' means are drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.pages import look, require
from analysis.studies.stats import mean_sem
from analysis.table import tidy

Looks = Mapping[str, Mapping[str, Any]]  # by group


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

    def draw_means(
        self, axes: Axes, data: pd.DataFrame, measure: str, x: str, levels: Sequence[str] = ()
    ) -> pd.DataFrame:
        """Each group's mean and SEM over its rows at each level of `x`, with a dot per animal.

        The levels are sorted, unless `levels` gives their order.
        """
        levels = levels or sorted(data[x].unique())
        summary = mean_sem(data, measure, ["group", x])
        animals = mean_sem(data, measure, ["group", "subject", x])
        groups = [group for group in self.groups if group in summary["group"].array]
        for place, group in enumerate(groups):
            width = 0.7 / len(groups)
            shift = (place - (len(groups) - 1) / 2) * width
            at = dict(zip(levels, np.arange(len(levels)) + shift, strict=True))
            means, dots = summary[summary["group"] == group], animals[animals["group"] == group]
            beside = dots[x].map(at) + min(0.35 * width, 0.08)
            style = self.looks[group]
            axes.plot(beside, dots["mean"], ".", color=style["color"], alpha=0.55, markersize=4)
            axes.errorbar(means[x].map(at), "mean", "sem", data=means, ls="", label=group, **style)
        axes.set_xticks(range(len(levels)), levels, rotation=45 if len(levels) > 6 else 0)
        axes.set_xlim(-0.5, len(levels) - 0.5)
        axes.set_xlabel("Reward schedule (%)" if x == "schedule" else x.capitalize())
        return summary

    def draw_animals(
        self, axes: Axes, animals: pd.DataFrame, measure: str, x: str, levels: Sequence[str] = ()
    ) -> pd.DataFrame:
        """Draw a table with a row per animal and level. Give back all that was drawn: the animals'
        values, then the groups' means, which have no subject."""
        animals = animals.dropna(subset=measure)
        summary = self.draw_means(axes, animals, measure, x, levels)
        dots = animals[["group", "subject", x, measure]].rename(columns={measure: "mean"})
        drawn = pd.concat([dots, summary], ignore_index=True).assign(measure=measure)
        drawn = drawn.rename(columns={x: "level", "mean": "value"})
        return drawn[["measure", "level", "group", "subject", "value", "sem", "n"]]


def timed_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials with a reaction time, other than repeats whose cues had been seen."""
    if "cues_seen_before" in trials:
        trials = trials[~trials["cues_seen_before"]]
    require(trials, "rt_ms")
    return trials.dropna(subset="rt_ms")
