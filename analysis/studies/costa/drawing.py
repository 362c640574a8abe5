"""The three kinds of plot that the panels are made of."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.pages import GREY, look
from analysis.studies.costa.cohort import PHASES
from analysis.studies.stats import mean_sem

Looks = Mapping[str, Mapping[str, Any]]  # by group


def looks(groups: Sequence[str]) -> Looks:
    return {group: look(place) for place, group in enumerate(groups)}


def band(axes: Axes, x: Any, summary: pd.DataFrame, **style: Any) -> None:
    """A line of means, shaded by 1 SEM."""
    mean, sem = summary["mean"], summary["sem"]
    axes.plot(x, mean, **style)
    axes.fill_between(x, mean - sem, mean + sem, color=style["color"], alpha=0.2, linewidth=0)


def draw_curves(axes: Axes, curves: pd.DataFrame, styles: Looks) -> None:
    """Each group's curve from `aligned`, with the reversal phase after the acquisition phase."""
    for (group, phase), curve in curves.groupby(["group", "phase"], sort=False):
        x = curve["position"] + PHASES.index(phase)
        band(axes, x, curve, label=group, markevery=(5, 10), **styles[group])
    axes.axvline(1, color=GREY, linestyle=":", linewidth=1)
    axes.axhline(0.5, color=GREY, linewidth=0.5)
    axes.set_xticks([0, 0.5, 1, 1.5, 2], ["0", "acquisition", "1 | 0", "reversal", "1"])
    axes.set(xlabel="Position in phase (fraction)", ylabel="P(initially better cue)")
    axes.set_ylim(-0.02, 1.02)


def draw_means(
    axes: Axes, data: pd.DataFrame, measure: str, x: str, levels: Sequence[str], styles: Looks
) -> pd.DataFrame:
    """Each group's mean and SEM over its rows at each level of `x`, with a dot per animal."""
    summary = mean_sem(data, measure, ["group", x])
    animals = mean_sem(data, measure, ["group", "subject", x])
    width = 0.7 / len(styles)
    for place, (group, style) in enumerate(styles.items()):
        shift = (place - (len(styles) - 1) / 2) * width
        at = dict(zip(levels, np.arange(len(levels)) + shift, strict=True))
        means, dots = summary[summary["group"] == group], animals[animals["group"] == group]
        if len(means):
            beside = dots[x].map(at) + min(0.35 * width, 0.08)
            axes.plot(beside, dots["mean"], ".", color=style["color"], alpha=0.55, markersize=4)
            axes.errorbar(
                means[x].map(at),
                means["mean"],
                means["sem"],
                label=group,
                **{**style, "linestyle": ""},
            )
    axes.set_xticks(range(len(levels)), levels, rotation=45 if len(levels) > 6 else 0)
    axes.set_xlim(-0.5, len(levels) - 0.5)
    axes.set_xlabel("Reward schedule (%)" if x == "schedule" else x.capitalize())
    return summary


def draw_bic(axes: Axes, ranking: pd.DataFrame, models: Sequence[str], colour: str) -> None:
    """Each model's summed BIC above the best one's, labelled with the sessions that it won."""
    rows = ranking.set_index("model").loc[list(models)]
    bars = axes.barh(models, rows["bic_above_best"], color=colour, height=0.6)
    labels = [
        f"{'best, ' if row.bic_above_best == 0 else ''}{row.sessions_won_percent:.0f}%"
        for row in rows.itertuples()
    ]
    axes.bar_label(bars, labels, padding=3, fontsize=9)
    axes.set_xlim(0, max(1.0, 1.3 * rows["bic_above_best"].max()))
    axes.locator_params(axis="x", nbins=3)
    axes.invert_yaxis()
    axes.set_xlabel("Summed BIC above best")
