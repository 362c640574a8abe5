"""An animal's history as tables, and the drawings that its page and the colony's share."""

from datetime import date, timedelta
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import date2num

from analysis.pages import GREY, PALETTE
from rig.subjects.history import History
from rig.subjects.ledger import LedgerDay

COUNTS = ["trials", "aborts", "judged", "successes", "left", "right"]
BLUE, RED, PALE = PALETTE[0], PALETTE[1], "#b9dcf2"
SUCCESS = "Success is the share correct or, where nothing is scored, of attempts completed."
_WEEKS_LABELLED = 12


def work(history: History) -> pd.DataFrame:
    """A row for each stage of each session: `day`, `session`, `stage` and the `COUNTS`."""
    by_block = {name for name in {s.protocol for s in history.sessions} if _by_block(history, name)}
    rows = []
    for session in history.sessions:
        for stage, n in session.stages.items():
            label = f"{session.protocol}: {stage}" if stage else session.protocol
            if session.protocol in by_block and session.blocks:
                label += f": block {session.blocks[0].block}"
            _, successes, judged = n.success
            counts = n.completed, sum(n.aborts.values()), judged, successes, n.left, n.right
            rows.append((session.started.date(), session.session, label, *counts))
    return pd.DataFrame(rows, columns=["day", "session", "stage", *COUNTS])


def _by_block(history: History, protocol: str) -> bool:
    """Whether its blocks last for days, as discriminations do, and so are its stages."""
    days = [each.blocks for each in history.of(protocol) if each.blocks and not each.stage]
    return all(len(each) == 1 for each in days) and any(each[0].block > 1 for each in days)


def rates(counts: pd.DataFrame) -> pd.DataFrame:
    """The percentages of some `COUNTS`. One of nothing is empty."""
    table = pd.DataFrame({"Trials": counts["trials"]})
    for label, part, whole in (
        ("Success, %", "successes", counts["judged"]),
        ("Aborted, %", "aborts", counts["aborts"] + counts["trials"]),
        ("Left, %", "left", counts["left"] + counts["right"]),
    ):
        table[label] = (100 * counts[part] / whole.where(whole > 0)).astype(float).round()
    return table


def date_axis(axes: Axes, first: date, last: date, most: int = _WEEKS_LABELLED) -> None:
    """Show these days, with at most so many marked: each one, Mondays, or the months' first."""
    marks, form = [first + timedelta(days=n) for n in range((last - first).days + 1)], "%d %b"
    if len(marks) > 21 * most:
        marks, form = [day for day in marks if day.day == 1], "%b %Y"
    elif len(marks) > most:
        marks = [day for day in marks if day.weekday() == 0]
    marks = marks[:: -(-len(marks) // most)]
    axes.set_xticks(date2num(marks), [f"{day:{form}}" for day in marks])
    axes.set_xlim(date2num(first) - 0.7, date2num(last) + 0.7)
    axes.grid(axis="x", color="#e6e6e6")
    axes.set_axisbelow(True)


def bars(
    axes: Axes, days: list[date], tops: list[float], bottoms: list[float] | None = None, **look: Any
) -> None:
    """A bar for each day. They are one shape, so that years of them are drawn at once."""
    lows = bottoms or [0.0] * len(days)
    if any(top > low for top, low in zip(tops, lows, strict=True)):
        edges = [x + side for x in date2num(days) for side in (-0.4, 0.4)]
        values, floor = ([y for each in ys for y in (each, 0)][:-1] for ys in (tops, lows))
        axes.stairs(values, edges, baseline=floor, fill=True, linewidth=0, **look)


def draw_fluid(axes: Axes, days: list[LedgerDay], today: date) -> None:
    """Each day's fluid against its minimum, with the days that fell short marked."""
    when, earned = [day.when for day in days], [day.confirmed_ml for day in days]
    top = 1.12 * max(1.0, *(max(day.total_ml, day.minimum_ml or 0) for day in days))
    free = [top * day.free_water for day in days]
    bars(axes, when, free, color="#dcefd0", label="Free water")
    bars(axes, when, earned, color=BLUE, label="On the rig")
    bars(axes, when, [day.total_ml for day in days], earned, color=PALE, label="By hand")
    if any(day.minimum_ml for day in days):
        minima = [day.minimum_ml or float("nan") for day in days]
        edges = [*(date2num(when) - 0.5), date2num(when[-1]) + 0.5]
        axes.stairs(minima, edges, baseline=None, color="black", linewidth=1, label="Minimum")
    past = [day for day in days if day.when < today]
    for label, marker, colour, marked in (
        ("Under minimum", "v", RED, [day.when for day in past if day.has_entry and day.owed_ml]),
        ("No entry", "x", GREY, [day.when for day in past if not day.has_entry]),
    ):
        if len(x := date2num(marked)):
            axes.plot(x, [0.96 * top] * len(x), marker, color=colour, label=label)
    axes.set_ylim(0, top)
