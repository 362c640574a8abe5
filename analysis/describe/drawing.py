"""Estimates and their intervals, drawn with a series for each subject."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.describe.intervals import ESTIMATE, MEAN
from analysis.labels import short
from analysis.pages import GREY, label_ticks, look

_MOST_NAMED = 6


def subject_styles(trials: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Each series' colour, marker and label. Many subjects are all grey, behind their mean."""
    subjects = trials["subject"].unique()
    styles = {name: look(i) | {"label": short(name, 40)} for i, name in enumerate(subjects)}
    if len(subjects) > _MOST_NAMED:
        styles = {name: {"color": GREY, "alpha": 0.4, "label": "each subject"} for name in subjects}
    return styles | {MEAN: {"color": "black", "marker": "*", "markersize": 8, "label": MEAN}}


def draw(
    axes: Axes,
    table: pd.DataFrame,
    column: str,
    trials: pd.DataFrame,
    labels: Sequence[str] = (),
    line: str = "",
) -> None:
    """Draw the estimates along a column of numbers, or of these `labels`, joined by `line`."""
    x = table[column].map(labels.index) if labels else table[column]
    series = dict(list(table.assign(x=x).sort_values("x").groupby("subject")))
    styles = {name: style for name, style in subject_styles(trials).items() if name in series}
    named = [name for name, style in styles.items() if "marker" in style]
    step = 0.08 if labels else 0.008 * np.ptp(x)  # so that bars do not hide each other
    for name, style in styles.items():
        at, y, low, high = series[name][["x", *ESTIMATE]].to_numpy(float).T
        if name in named:
            at = at + step * (named.index(name) - (len(named) - 1) / 2)
            errors = np.maximum(0, [y - low, high - y])
            axes.errorbar(at, y, errors, linestyle=line, linewidth=1, zorder=3, **style)
        else:
            axes.plot(at, y, f".{line}", linewidth=0.6, **style)
    if labels:
        label_ticks(axes, labels)
