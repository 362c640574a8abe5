"""Choice curves aligned on the reversal, with each phase stretched to one length."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.arrays import Floats
from analysis.pages import GREY
from analysis.studies.costa.cohort import PHASES
from analysis.studies.stats import mean_sem
from analysis.studies.study import Looks

POINTS = 41
_SMOOTHING_TRIALS = 6


@cache
def _smooth_and_stretch(length: int) -> Floats:
    """The matrix that takes a phase's trials to POINTS smoothed values from 0 to 1."""
    trial = np.arange(length)
    # An even window is centred by giving its two outermost trials half the weight.
    window = np.clip(_SMOOTHING_TRIALS / 2 + 0.5 - np.abs(trial[:, None] - trial), 0, 1)
    at = np.linspace(0, length - 1, POINTS)
    stretch = np.clip(1 - np.abs(at[:, None] - trial), 0, 1)
    matrix: Floats = stretch @ (window / window.sum(axis=1, keepdims=True))
    return matrix


def aligned(
    trials: pd.DataFrame, measure: str, by: Sequence[str], weight: str | None = None
) -> pd.DataFrame:
    """The mean and SEM across sessions of `measure`, for each of `by`, `phase` and `position`.

    `trials` holds whole blocks. With `weight`, each trial counts by that column.
    """
    keys = [*by, "subject", "session", "phase"]
    weights = trials[weight].to_numpy(float) if weight else np.ones(len(trials))
    weights = np.where(trials[measure].isna(), 0, weights)
    weighted = np.column_stack([trials[measure].fillna(0) * weights, weights])
    phases = trials.groupby([*keys, "run"], sort=False)
    segment = phases.ngroup().to_numpy()
    pieces = np.split(weighted[np.argsort(segment, kind="stable")], np.cumsum(phases.size())[:-1])
    sums = np.array([_smooth_and_stretch(len(piece)) @ piece for piece in pieces])
    positions = np.linspace(0, 1, POINTS).round(3)
    top, bottom = (
        pd.DataFrame(sums[:, :, i], phases.size().index, positions).groupby(keys, sort=False).sum()
        for i in (0, 1)
    )
    sessions = (top / bottom).rename_axis(columns="position").stack().rename(measure).reset_index()
    return mean_sem(sessions, measure, [*by, "phase", "position"])


def band(axes: Axes, x: pd.Series, summary: pd.DataFrame, **style: Any) -> None:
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
