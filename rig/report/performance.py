"""How well the animal did at any task: over its trials, and by a column."""

import math
from statistics import fmean

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.labels import counted, short
from analysis.pages import Content, LeftOut
from analysis.pages.style import GREY, PALETTE, label_ticks, look, new_figure, quick_figure
from analysis.psychometric import fit_curve, wilson
from rig.config.files import suggest
from rig.errors import UserError
from rig.events import Row
from rig.report.behaviour import block_table, smoothed
from rig.report.session_data import SessionData
from rig.session.measures import Score, by_column, groups_by, is_number, score

_SMOOTH_TRIALS = 20
_MAX_BLOCK_LINES = 50
_MAX_MEANS = 6
_USEFUL = ("block", "trial", "choice", "side", "outcome", "stage", "phase")


def over_trials(session: SessionData) -> Content:
    trials = session.trials
    hit = score(session.completed)
    hits = pd.Series([hit.of(row) for row in session.completed], trials.index, dtype=float)
    width = max(_SMOOTH_TRIALS, len(trials) // 50)
    figure, (axes,) = quick_figure(width_in=10, height_in=2.4)
    curve = 100 * smoothed(hits.to_numpy(), width)
    axes.plot(np.arange(1, len(hits) + 1), curve, marker="o" if len(hits) < 30 else "")
    blocks = session.trial_blocks
    if len(starts := 1.5 + np.flatnonzero(np.diff(blocks))) <= _MAX_BLOCK_LINES:
        axes.vlines(starts, 0, 104, color="black", linewidth=0.6)
    axes.set(xlabel="Completed trial", ylabel=f"{short(hit.title, 20)} (%)", ylim=(-4, 104))
    axes.locator_params("x", integer=True)
    return Content(
        f"{hit.title}: {round(100 * hits.mean(), 1):g}% of {counted(hits.count(), 'trial')}. The "
        f"curve is over the {width} trials centred on each one. Lines part any blocks.",
        figure,
        tables={"Blocks": block_table(session, hit.title, hits).dropna(axis=1, how="all")},
    )


def check_column(session: SessionData, column: str) -> None:
    """Refuse a column that no attempt has."""
    if session.rows and all(row.get(column) is None for row in session.rows):
        known = [*session.own, *(name for name in _USEFUL if session.attempts[name].any())]
        raise UserError(
            f"This session has no values in a column '{column}'.{suggest(column, known)} Give "
            f"--by a column of trials.csv, such as {', '.join(known)}."
        )


def by(session: SessionData, column: str) -> Content:
    # An abort has a value of a planned column, but may come before one is recorded.
    with_aborts = column in session.planned
    rows = session.rows if with_aborts else session.completed
    rows = [row for row in rows if row["result"] != "rig_fault" and row.get(column) is not None]
    if not rows:
        raise LeftOut(f"No completed trial has a value of {column}. `--by` picks another column.")
    hit = score(session.completed)
    groups = groups_by(rows, column)
    done = [[row for row in group if row["result"] == "completed"] for group in groups]
    levels = pd.DataFrame(by_column(rows, column, hit))
    values = {row[column] for row in rows}
    numbers = is_number(values)
    x = levels["value"] if numbers else levels.index
    rt_ms = levels["median_rt_ms"].astype(float)
    timed = bool(rt_ms.notna().any())
    figure, panes = (quick_figure if numbers else new_figure)(1 + timed, width_in=5, height_in=3)
    table = pd.DataFrame({"Trials": levels["trials"]})

    if with_aborts and hit.title == "Rewarded" and all(map(hit.of, session.completed)):
        title, style = "Completed", look(0)
        caption = "Nothing is scored, so success is the share of attempts completed."
    else:
        title, style = hit.title, {"color": GREY, "marker": "x", "label": "Attempts completed"}
        caption = "Completed trials, with 95% Wilson intervals."
        share = levels["hits"] / levels["scored"]
        errors = np.abs([end - share for end in wilson(share, levels["scored"])])
        panes[0].errorbar(x, 100 * share, 100 * errors, linestyle="", linewidth=1, **look(0))
        table[f"{title}, %"] = (100 * share).round(1)
        if numbers:
            caption += _draw_curve(panes[0], [row for each in done for row in each], column, hit)
    if with_aborts:
        attempts = [len(group) for group in groups]
        table["Aborts"] = attempts - levels["trials"]
        table["Completed, %"] = (100 * levels["trials"] / attempts).round(1)
        panes[0].plot(x, table["Completed, %"], linestyle="", **style)
    panes[0].set(ylabel=f"{short(title, 24)} (%)", ylim=(-4, 104))
    if timed:
        table["Median reaction time, ms"] = rt_ms.round()
        panes[1].plot(x, rt_ms, linestyle="-" if numbers else "", **look(0))
        panes[1].set(ylabel="Median reaction time (ms)", ymargin=0.3)
    for axes in panes:
        axes.set_xlabel(short(column, 50))
        if not numbers:
            label_ticks(axes, levels["value"])
    if len(levels) < len(values):
        caption += (
            f" Its {len(values):,} values are in bins of like size, each shown at its mean."
            if numbers
            else f" Only the commonest {len(levels)} of its {len(values):,} values are shown."
        )
    table = table.assign(**_means(session, done, column)).dropna(axis=1, how="all")
    table.insert(0, column, levels["value"], allow_duplicates=True)
    return Content(caption, figure, tables={f"By {column}": table})


def _draw_curve(axes: Axes, rows: list[Row], column: str, hit: Score) -> str:
    """Draw the psychometric curve, if there is one. Returns what the caption says of it."""
    pairs = [(row[column], each) for row in rows if (each := hit.of(row)) is not None]
    values, hits = np.array(pairs, float).reshape(-1, 2).T
    if (curve := fit_curve(values, hits)) is None:
        return " No psychometric curve is drawn: these trials show no rise or fall that needs one."
    values = values[values != 0] if curve.without_zero else values
    x = np.linspace(values.min(), values.max(), 200)
    axes.plot(x, 100 * curve.at(x), color=PALETTE[1], label="Fitted psychometric curve")
    crossings = {chance: curve.reaches(chance) for chance in (0.5, 0.75)}
    crossings = {chance: at for chance, at in crossings.items() if x[0] <= at <= x[-1]}
    passes = " and ".join(f"{chance:.0%} at {at:.3g}" for chance, at in crossings.items())
    catch_trials = " The trials at 0 behave as catch trials, and are left out of it."
    return (
        " The curve is a logistic with a free floor and ceiling, fitted to single trials by "
        f"maximum likelihood. It runs from {curve.at(x[0]):.0%} to {curve.at(x[-1]):.0%}"
        f"{passes and f', and passes {passes}'}." + (catch_trials if curve.without_zero else "")
    )


def _means(session: SessionData, groups: list[list[Row]], column: str) -> dict[str, list[float]]:
    """The mean in each group of the numbers and flags that the task recorded."""
    found = []
    for name in (each for each in session.own if each in session.recorded and each != column):
        cells = [[row[name] for row in group if row.get(name) is not None] for group in groups]
        if not any(isinstance(cell, str) for group in cells for cell in group):
            found.append((f"Mean {name}", [fmean(each) if each else math.nan for each in cells]))
    return dict(found[:_MAX_MEANS])
