"""Accuracy, reaction time and a psychometric curve, along one of the table's columns."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pandas.api.types import is_any_real_numeric_dtype

from analysis.arrays import Floats
from analysis.describe import intervals
from analysis.describe.intervals import ESTIMATE, draw, subject_styles
from analysis.labels import label_order, short
from analysis.pages import Content, LeftOut, new_figure, quick_figure
from analysis.psychometric import Curve, fit_curve, refit, wilson
from analysis.table import cell_values, option_columns
from analysis.table.headers import header_key, listing
from analysis.table.outcomes import amounts

_MOST_LEVELS = 30
_BINS = 10
_FITTED_LEVELS = 200
_CURVE_MEASURES = ("value at 50%", "value at 75%", "scale", "floor", "lapse rate")


def _binned(column: pd.Series, most: int, bins: int) -> pd.Series:
    """Numbers as they are or, if there are over `most`, as the means of equally filled bins."""
    if column.nunique() <= most:
        return column
    return column.groupby(pd.qcut(column, bins, labels=False, duplicates="drop")).transform("mean")


def _figure(
    trials: pd.DataFrame, by: str | None, values: pd.Series, title: str, line: str = "-"
) -> tuple[Figure, pd.DataFrame, str]:
    """The mean of `values` at each level of a column: its figure, its table and a caption."""
    column = trials[by] if by else pd.Series("all trials", trials.index)
    column = column.where(values.notna())
    labels: list[str] = []
    said = ""
    if column.isna().all():
        raise LeftOut(f"No trial with this measure has a value of {by}.")
    if is_any_real_numeric_dtype(column):
        # A large table can bear a point for each trial of a learning curve.
        level = _binned(column, np.clip(len(column) // 100, _MOST_LEVELS, 120), _BINS)
    else:
        level = column.astype("str")
        labels = sorted(level.value_counts().index[:_MOST_LEVELS], key=label_order)
        level = level.where(level.isin(labels))
    if (count := column.nunique()) > level.nunique():
        kept = f"only the commonest {len(labels)} are shown" if labels else "they are binned"
        said = f" As {by} has {count:,} values, {kept}."
    share = bool(values.dropna().isin([0, 1]).all())
    rows = trials[["subject", "session"]].assign(level=level, value=values)
    table = intervals.means(rows, ["level"], share=share)
    figure, (axes,) = (new_figure if labels else quick_figure)(width_in=7, height_in=3.2)
    draw(axes, table, "level", trials, labels, "" if labels else line)
    axes.set(xlabel=short(by or "", 50), ylabel=title, ylim=(-0.04, 1.04) if share else None)
    if by and by not in table:
        table = table.rename(columns={"level": by})
    return figure, table, f"{said} {intervals.explained(trials)}"


def correctness(trials: pd.DataFrame) -> tuple[pd.Series, str] | None:
    """1 for a correct choice and 0 for an error, and what that means, if the table can tell."""
    for name in trials:
        if header_key(name) in ("correct", "iscorrect", "accuracy", "acc", "corr"):
            words = {"correct": "1", "incorrect": "0", "error": "0", "wrong": "0"}
            flags = amounts(trials[name].astype("str").str.lower().replace(words))
            if flags.notna().any() and flags.dropna().isin([0, 1]).all():
                return flags, f"Correct is what the column '{name}' says."
    places = [name for name in option_columns(trials) if f"p_{name}" in trials]
    chances = pd.DataFrame({name: cell_values.numbers(trials[f"p_{name}"]) for name in places})
    if chances.notna().any(axis=None):
        chosen = chances.where(trials[places].eq(trials["choice"], axis=0)).max(axis=1)
    else:
        chances = trials.reindex(columns=["p_chosen", "p_unchosen"])
        chosen = chances["p_chosen"]
    best = chances.max(axis=1)
    flags = (chosen == best).astype(float).where((best > chances.min(axis=1)) & chosen.notna())
    said = "Correct means choosing the highest reward probability, where the options differ in it."
    return (flags, said) if flags.notna().any() else None


def _measures(trials: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """What a psychometric curve might be a curve of."""
    if correct := correctness(trials):
        yield "Correct", correct[0]
    for name in ("choice", "side"):
        if name in trials and len(labels := sorted(trials[name].unique(), key=label_order)) == 2:
            yield f"Chose {short(labels[1], 20)}", (trials[name] == labels[1]).astype(float)
    if not correct:
        yield "Rewarded", trials["rewarded"].astype(float)


def accuracy(trials: pd.DataFrame, by: str | None) -> Content:
    """The share of correct choices or, where the table cannot tell, of rewarded trials."""
    correct = correctness(trials)
    unknown = "The table does not say what was correct, so this is the share of rewarded trials."
    values, meaning = correct or (trials["rewarded"].astype(float), unknown)
    title = "Correct (share)" if correct else "Rewarded (share)"
    figure, table, said = _figure(trials, by, values, title)
    return Content(meaning + said, figure, table, {title: table})


def reaction_time(trials: pd.DataFrame, by: str | None) -> Content:
    """The mean reaction time of the choice or, in a task with none, of its last named wait."""
    waits = [name for name in reversed(trials.columns) if name.endswith("_rt_ms")]
    name = next((n for n in ("rt_ms", *waits) if n in trials and trials[n].notna().any()), None)
    if name is None:
        raise LeftOut("There are no reaction times. If a column holds them: --column rt_ms=THEIRS")
    values = cell_values.numbers(trials[name])
    meaning = f"The mean of {name}, errors included."
    if "cues_seen_before" in trials and (seen := trials["cues_seen_before"]).any():
        values = values.mask(seen)
        meaning += f" Repeats left out, as their cues had been seen: {seen.sum():,}."
    figure, table, said = _figure(trials, by, values, "Mean reaction time (ms)")
    return Content(meaning + said, figure, table, {"Mean reaction time, ms": table})


def psychometric(trials: pd.DataFrame, by: str | None) -> Content:
    """A logistic with lapses for each subject, of whichever measure follows the column best."""
    if not by:
        raise LeftOut("--by COLUMN gives it, with a column such as coherence.")
    if trials[by].nunique() < 2:
        raise LeftOut(f"The column {by} does not vary.")
    numbers = is_any_real_numeric_dtype(trials[by])
    order = sorted(trials[by].dropna().unique(), key=label_order) if not numbers else []
    x = trials[by].astype(float) if numbers else trials[by].map({v: i for i, v in enumerate(order)})
    with np.errstate(invalid="ignore", divide="ignore"):
        title, hits = max(_measures(trials), key=lambda m: np.nan_to_num(abs(x.corr(m[1]))))
    if not numbers and title in ("Correct", "Rewarded"):
        raise LeftOut(f"As {by} does not hold numbers, it would only repeat the accuracy figure.")
    figure, points, said = _figure(trials, by, hits, f"{title} (share)", line="")
    if not numbers:
        return Content(f"No curve is fitted, as {by} does not hold numbers.{said}", figure, points)
    rows, flat, poor = [], [], []
    given = trials[["subject", "session"]].assign(x=_binned(x, _FITTED_LEVELS, _FITTED_LEVELS))
    styles = subject_styles(trials)
    for subject, own in given.assign(hit=hits).dropna().groupby("subject", sort=False):
        if (curve := fit_curve(own["x"], own["hit"])) is None:
            flat.append(short(subject, 40))
            continue
        if curve.without_zero:
            own = own[own["x"] != 0]
            said += f" The trials of {subject} at 0 behave as catch trials, and are not fitted."
        along = np.linspace(own["x"].min(), own["x"].max(), 200)
        figure.axes[0].plot(along, curve.at(along), color=styles[subject]["color"], linewidth=1.2)
        level, _, low, high = points[points["subject"] == subject].iloc[:, 1:5].to_numpy(float).T
        outside = (curve.at(level) < low - 0.01) | (curve.at(level) > high + 0.01)
        if outside.sum() > max(2, len(level) / 4):
            poor.append(short(subject, 40))
        rows += [(subject, *row) for row in _curve_rows(curve, own)]
    if flat:
        said += f" No curve is drawn where the trials show no rise or fall: {', '.join(flat)}."
    fits = pd.DataFrame(rows, columns=["subject", "measure", *ESTIMATE])
    return Content(
        "Each curve is a logistic with a free floor and ceiling, fitted to single trials by "
        f"maximum likelihood. The lapse rate is how far its ceiling lies below 1.{said}",
        figure,
        points,
        {"Fits": intervals.with_mean(fits, ["measure"])} if rows else {},
        f"A logistic fits {listing(poor)} poorly, so do not rely on its numbers." if poor else "",
    )


def _curve_rows(curve: Curve, own: pd.DataFrame) -> Iterator[tuple[str, float, float, float]]:
    """A curve's measures with their intervals. A crossing beyond the values tested is left out."""

    def measures(curve: Curve) -> Floats:
        floor, ceiling = sorted((curve.low, curve.high))
        return np.array([curve.reaches(0.5), curve.reaches(0.75), curve.scale, floor, 1 - ceiling])

    group = intervals.groups(own["session"])
    x, hit = own["x"].to_numpy(), own["hit"].to_numpy()
    refits = [measures(refit(curve, x, hit, group != each)) for each in np.unique(group)]
    halves = intervals.half_width(np.array(refits))
    for name, value, half in zip(_CURVE_MEASURES, measures(curve), halves, strict=True):
        low, high = value - half, value + half
        if name in ("floor", "lapse rate"):
            # At 0 every refit agrees, yet only the trials near that end bear on it.
            least, most = wilson(value, len(own) / 4)
            yield name, value, max(0, min(low, least)), min(1, max(high, most))
        elif name == "scale":
            yield name, value, value * np.exp(-half / value), value * np.exp(half / value)
        elif x.min() <= value <= x.max():
            yield name, value, low, high
