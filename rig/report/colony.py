"""The colony's report: a row for each animal, and what needs attention today."""

from collections.abc import Callable
from datetime import timedelta
from math import ceil
from pathlib import Path

import pandas as pd
from matplotlib.dates import date2num

from analysis.pages import GREY, Content, Hyperlink, look, make_panel, new_figure, render_page
from rig.errors import UserError
from rig.report import SIMULATED, days
from rig.report.animal import attention, session_list
from rig.subjects.attention import TOPICS, Concern, concerns
from rig.subjects.ledger import Ledger, read_ledger
from rig.subjects.registry import Subject, wall_clock

_DAYS_DRAWN = 28
_SESSIONS_LISTED = 5


def colony_page(
    data: Path, subjects: list[Subject], address: Callable[[Subject], str] | None = None
) -> str:
    """The page's HTML. An animal links to its `address`, or else to a section of its own."""
    if not subjects:
        raise UserError(f"There are no animals in {data}. Register one with `subject add`.")
    ledgers: list[Ledger] = []
    found: dict[Subject, list[Concern]] = {}
    for subject in subjects:
        try:
            ledgers.append(read_ledger(subject))
            found[subject] = concerns(ledgers[-1])
        except (UserError, OSError) as error:  # the others still need their fluid
            found[subject] = [Concern("Records", f"Its records cannot be read: {error}")]
    anchors = {each: f"animal-{number}" for number, each in enumerate(subjects, 1)}
    links = {s: Hyperlink(s.id, address(s) if address else f"#{anchors[s]}") for s in subjects}
    rows = [(each.topic, links[s], each.text) for s in subjects for each in found[s]]
    rows.sort(key=lambda row: TOPICS.index(row[0]))
    table = pd.DataFrame(rows, columns=["Topic", "Animal", "What"])
    panels = [make_panel("today", "Needs attention", attention, table, ledgers)]
    if ledgers:
        panels.append(make_panel("animals", "Animals", _animals, found, ledgers, links))
        panels.append(make_panel("fluid", "Fluid, last four weeks", _fluid, ledgers))
        panels.append(make_panel("work", "Success, last four weeks", _success, ledgers))
    for ledger in () if address else ledgers:
        name, title = anchors[ledger.subject], f"{ledger.subject.id}: latest sessions"
        panels.append(make_panel(name, title, session_list, ledger.history, _SESSIONS_LISTED))
    in_need = [subject for subject in subjects if found[subject]]
    note = (
        f"Animals in {data}: {len(subjects)}. In need of attention: {len(in_need)}. "
        "`choicerig report` on an animal shows all of its weeks."
    )
    title = f"The colony, {wall_clock():%Y-%m-%d at %H:%M}"
    banner = SIMULATED if subjects[0].simulated else ""
    return render_page(title, panels, notes=[note], banner=banner)


def _animals(
    found: dict[Subject, list[Concern]], ledgers: list[Ledger], links: dict[Subject, Hyperlink]
) -> Content:
    rows = []
    for ledger in ledgers:
        today, last = ledger.today, days.work(ledger.history).tail(1)
        row: dict[str, object] = {"Animal": links[ledger.subject]}
        if len(last):
            row |= {"Stage": last["stage"].iloc[-1], "Worked": f"{last['day'].iloc[-1]:%d %b %Y}"}
            row |= days.rates(last).iloc[0].to_dict()
        topics = dict.fromkeys(each.topic for each in found[ledger.subject])
        row |= {
            "Weight, kg": today.weight_kg,
            "Change, %": None if today.loss_percent is None else round(-today.loss_percent, 1) + 0,
            "Today, mL": round(today.total_ml, 1),
            "Owed, mL": today.owed_ml and ceil(round(10 * today.owed_ml, 6)) / 10,
            "See to": ", ".join(topics),
        }
        rows.append(row)
    columns = ["Animal", "Stage", "Worked", "Trials", "Success, %", *list(rows[0])[-5:]]
    return Content(
        "Trials and success are those of the last session, at its last stage. The change in "
        f"weight is from the baseline. {days.SUCCESS}",
        tables={"A row for each": pd.DataFrame(rows, columns=columns)},
    )


def _fluid(ledgers: list[Ledger]) -> Content:
    figure, grid = new_figure(len(ledgers), columns=4, width_in=2.6, height_in=1.7)
    for number, (axes, ledger) in enumerate(zip(grid, ledgers, strict=True)):
        today = ledger.today.when
        first = today - timedelta(days=_DAYS_DRAWN - 1)
        days.draw_fluid(axes, [day for day in ledger.days if first <= day.when <= today], today)
        days.date_axis(axes, first, today, most=2)
        axes.set(title=ledger.subject.id, ylabel="" if number % 4 else "mL")
    return Content(figure=figure)


def _success(ledgers: list[Ledger]) -> Content:
    figure, grid = new_figure(len(ledgers), columns=4, width_in=2.6, height_in=1.6)
    for number, (axes, ledger) in enumerate(zip(grid, ledgers, strict=True)):
        today, work = ledger.today.when, days.work(ledger.history)
        first = today - timedelta(days=_DAYS_DRAWN - 1)
        daily = work[work["day"] >= first].groupby(["stage", "day"], sort=False)[days.COUNTS].sum()
        for _, own in days.rates(daily)["Success, %"].groupby("stage", sort=False):
            x = date2num(own.index.get_level_values("day"))
            axes.plot(x, own, markersize=3, linewidth=1, **look(0))
        if not daily["judged"].any():
            axes.text(0.5, 0.5, "No trials", color=GREY, ha="center", transform=axes.transAxes)
        days.date_axis(axes, first, today, most=2)
        axes.set(title=ledger.subject.id, ylabel="" if number % 4 else "Success, %", ylim=(0, 104))
    return Content("A line joins the days of one stage.", figure)
