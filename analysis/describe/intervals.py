"""Estimates with 95% intervals that allow for sessions (by the jackknife), and their drawing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.special import stdtrit

from analysis.arrays import Floats
from analysis.labels import short
from analysis.pages import GREY, label_ticks, look
from analysis.psychometric import Z, wilson

ESTIMATE = ["estimate", "ci95_low", "ci95_high"]
MEAN = "mean of subjects"
MOST_GROUPS = 20
_MOST_NAMED = 6


def groups(sessions: Any) -> NDArray[np.intp]:
    """What a fit leaves out in turn: sessions, dealt into groups, or stretches of a lone one."""
    codes, names = pd.factorize(sessions)
    if len(names) > 1:
        return np.asarray(codes % MOST_GROUPS)
    return np.arange(len(codes)) * min(MOST_GROUPS, len(codes)) // len(codes)


def half_width(left_out: Floats) -> Floats:
    """Half of the interval, from a row of estimates for each group that was left out."""
    count = len(left_out)
    return np.asarray(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * left_out.var(axis=0)))


def means(rows: pd.DataFrame, keys: Sequence[str], *, share: bool) -> pd.DataFrame:
    """The mean of `value` for each subject and `keys`. `rows` also has `session`.

    No interval is narrower than it would be for independent trials.
    """
    keys = ["subject", *keys]
    rows = rows.dropna(subset=["value", *keys])
    whole = rows.groupby(keys)["value"].agg(["mean", "sem", "count", "sum"])
    parts = rows.groupby([*keys, "session"])["value"].agg(["count", "sum"])
    rest = parts.groupby(keys).transform("sum") - parts
    left_out = (rest["sum"] / rest["count"].where(rest["count"] > 0)).groupby(keys)
    p, n, sessions = whole["mean"], whole["count"], left_out.size()
    half = stdtrit(sessions - 1, 0.975) * np.sqrt((sessions - 1) * left_out.var(ddof=0))
    if share:  # Wilson's interval, for as many independent trials as would vary this much
        low, high = wilson(p, np.fmin(n, (p * (1 - p) * Z**2 / half**2).where(half > 1e-12)))
    else:
        half = np.fmax(half, stdtrit(n - 1, 0.975) * whole["sem"])
        low, high = p - half, p + half
    table = pd.DataFrame(dict(zip(ESTIMATE, (p, low, high), strict=True)))
    table = table.assign(trials=n, sessions=sessions).reset_index()
    return with_mean(table, keys[1:], (0, 1) if share else (-np.inf, np.inf))


def with_mean(
    table: pd.DataFrame, keys: Sequence[str], bounds: tuple[float, float] = (-np.inf, np.inf)
) -> pd.DataFrame:
    """The table, and below it the mean of three or more subjects with its t interval."""
    across = table.groupby(list(keys), sort=False)["estimate"].agg(["mean", "sem", "count"])
    across = across[across["count"] > 2]
    if across.empty:
        return table
    mean, half = across["mean"], stdtrit(across["count"] - 1, 0.975) * across["sem"]
    rows = pd.DataFrame(dict(zip(ESTIMATE, (mean, mean - half, mean + half), strict=True)))
    return pd.concat(
        [table, rows.clip(*bounds).reset_index().assign(subject=MEAN)], ignore_index=True
    )


def explained(trials: pd.DataFrame) -> str:
    """What a caption says of the intervals."""
    sessions = trials.groupby("subject")["session"].nunique()
    if sessions.max() == 1:
        return "Bars are 95% intervals. With one session, they cannot show how sessions differ."
    said = "Bars are 95% intervals that allow for differences between a subject's sessions."
    if sessions.min() < 4:
        said += " Two or three sessions make them wide, and with one they hold only for that one."
    return said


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
