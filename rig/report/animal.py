"""An animal's report: its weeks of work, weight and fluid. It needs no session's folder."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from analysis.pages import GREY, Content, LeftOut, look, make_panel, render_page
from rig.report import SIMULATED, days
from rig.subjects import statement
from rig.subjects.attention import concerns, urgent
from rig.subjects.blinding import MARKER
from rig.subjects.history import History
from rig.subjects.ledger import Ledger, read_ledger
from rig.subjects.registry import Subject

_WIDTH_IN = 10.5
_STAGES_NAMED = 24


def animal_page(subject: Subject) -> str:
    """The page's HTML. The animal may be in a session."""
    ledger = read_ledger(subject)
    work = days.work(ledger.history)
    found = pd.DataFrame(concerns(ledger), columns=["Topic", "What"])
    panels = [
        make_panel("today", "Needs attention", attention, found, [ledger]),
        make_panel("work", "Stage, trials and accuracy", _performance, ledger, work),
        make_panel("weeks", "Week by week", _weeks, ledger, work),
        make_panel("welfare", "Weight and fluid", _welfare, ledger),
        make_panel("fits", "Fitted parameters", _fits, ledger),
        make_panel("sessions", "Sessions", session_list, ledger.history),
    ]
    title = f"{subject.id}, to {ledger.today.when}"
    banner = SIMULATED if subject.simulated else ""
    return render_page(title, panels, notes=_overview(ledger.history, work), banner=banner)


def _overview(history: History, work: pd.DataFrame) -> Iterator[str]:
    if details := statement.detail_lines(history.subject.details() | {"stage": None}):
        yield f"{'. '.join(details)}."
    if len(work):
        of_which = f", of which {history.archived} archived" if history.archived else ""
        yield (
            f"Sessions: {len(history.sessions)}{of_which}. Trials: {work['trials'].sum():,}. "
            f"It last worked on {work['day'].iloc[-1]}, at {work['stage'].iloc[-1]}."
        )


def _figure(ledger: Ledger, heights_in: list[float]) -> tuple[Figure, list[Axes]]:
    """Axes one above another, on the days from the animal's first record to today."""
    figure = Figure(figsize=(_WIDTH_IN, sum(heights_in) + 0.7), layout="constrained")
    grid = figure.subplots(len(heights_in), sharex=True, squeeze=False, height_ratios=heights_in)
    for axes in grid.flat:
        days.date_axis(axes, ledger.days[0].when, ledger.days[-1].when)
        for before, session in pairwise(ledger.history.sessions):
            if session.phase != before.phase:
                x, phase = date2num(session.started.date()) - 0.5, session.phase or "no phase"
                axes.axvline(x, color=GREY, linestyle=":", label=f"{phase} begins")
    return figure, list(grid.flat)


def attention(table: pd.DataFrame, ledgers: list[Ledger]) -> Content:
    """A table of these animals' concerns."""
    if table.empty:
        return Content("Nothing needs attention today.")
    return Content(tables={"Today": table}, warning=urgent(ledgers))


def _performance(ledger: Ledger, work: pd.DataFrame) -> Content:
    if work.empty:
        raise LeftOut("It has not worked yet.")
    daily = work.groupby(["day", "stage"], sort=False)[days.COUNTS].sum().reset_index()
    shares = days.rates(daily).drop(columns="Trials")
    number, stages = pd.factorize(daily["stage"])
    stage_in = 0.35 + 0.19 * min(len(stages), _STAGES_NAMED)
    figure, (place, trials, *others) = _figure(ledger, [stage_in, 1.1, 1.5, 1.1, 1.1])
    x = date2num(daily["day"])
    size = 4.5 if len(ledger.days) < 150 else 2
    # A line joins the days of one stay at a stage, since accuracy means something else at the next.
    for axes, values in zip((place, *others), (number, *shares.to_numpy().T), strict=True):
        for stage in range(len(stages)):
            own = np.where(number == stage, values, np.nan)
            axes.plot(x, own, markersize=size, linewidth=1, **look(stage))
    named = range(0, len(stages), -(-len(stages) // _STAGES_NAMED))
    place.set_yticks(named, stages[named], fontsize=8.5)
    place.set_ylim(-0.7, len(stages) - 0.3)
    done = daily.groupby("day")["trials"].sum()
    days.bars(trials, list(done.index), list(done), color=GREY)
    trials.set(ylabel="Trials")
    for axes, name in zip(others, shares, strict=True):
        axes.set(ylabel=name, ylim=(-4, 104), yticks=(0, 50, 100))
    most = 25 * max(1, -(-np.nan_to_num(shares["Aborted, %"].max()) // 25))
    others[1].set(ylim=(-0.04 * most, 1.04 * most), yticks=(0, most))
    others[-1].axhline(50, color=GREY, linewidth=0.7, zorder=0)
    by_stage = work.groupby("stage", sort=False)
    spans = by_stage.agg(From=("day", "min"), To=("day", "max"), Sessions=("session", "nunique"))
    table = spans.join(days.rates(by_stage[days.COUNTS].sum()))
    table["Last day success, %"] = days.rates(daily.groupby("stage").last())["Success, %"]
    return Content(
        "Each point is one day at one stage, in that stage's colour. Aborts are a share of the "
        "attempts, and rig faults count in neither. Left is the share of left choices where both "
        "sides were on offer, so 50 is no side bias. " + days.SUCCESS,
        figure,
        tables={"By stage": table.rename_axis("Stage").reset_index()},
    )


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())


def _weeks(ledger: Ledger, work: pd.DataFrame) -> Content:
    welfare: dict[date, dict[str, float]] = {}
    for day in ledger.days:
        week = welfare.setdefault(_monday(day.when), {"Days short": 0, "No entry": 0})
        if day.when < ledger.today.when:
            week["Days short"] += day.has_entry and bool(day.owed_ml)
            week["No entry"] += not day.has_entry
        if day.weighed == day.when and day.weight_kg:
            week["Weight, kg"] = day.weight_kg
    own = ["Weight, kg", "Days short", "No entry"]
    table = pd.DataFrame(welfare.values(), columns=own).assign(week=list(welfare))
    stages = work.assign(week=work["day"].map(_monday)).groupby(["week", "stage"], sort=False)
    done = stages.agg(Sessions=("session", "nunique")).join(days.rates(stages[days.COUNTS].sum()))
    table = done.reset_index().merge(table, on="week", how="right")[::-1]
    table[own] = table[own].mask(table["week"].duplicated(), axis=0)
    table = table.rename(columns={"week": "Week of", "stage": "Stage"})
    return Content(
        "Weight is the week's last. A day is short if fluid was still owed at midnight, and has no "
        "entry if none was recorded. A week of several stages has these in its first row.",
        tables={"Weeks, from Monday, the latest first": table},
    )


def _welfare(ledger: Ledger) -> Content:
    weighed = {day.when: day.weight_kg for day in ledger.days if day.weighed == day.when}
    figure, (*weight, fluid) = _figure(ledger, [1.9, 2.1] if weighed else [2.1])
    for axes in weight:
        x = date2num([day.when for day in ledger.days])
        axes.plot(pd.Series(weighed), color="black", marker="o", markersize=3, linewidth=1)
        baseline = np.array([day.baseline_weight_kg for day in ledger.days], float)
        limit = np.array([day.max_weight_loss_percent for day in ledger.days], float)
        axes.plot(x, baseline, color=GREY, linewidth=1, label="Baseline weight")
        if np.isfinite(limit).any():
            lowest = baseline * (1 - limit / 100)
            axes.plot(x, lowest, color=days.RED, linestyle="--", label="Weight-loss limit")
        axes.set_ylabel("Weight, kg")
    days.draw_fluid(fluid, ledger.days, ledger.today.when)
    fluid.set_ylabel("Fluid, mL")
    return Content(
        "Fluid on the rig is what its device confirmed. `choicerig subject show --csv` writes "
        "every day's figures.",
        figure,
        warning="" if weighed else "It has never been weighed, so its minimum is not known.",
    )


def _fits(ledger: Ledger) -> Content:
    if (ledger.subject.folder / MARKER).exists():
        raise LeftOut("This animal's fits are hidden, to keep the operator blind.")
    if not (fitted := [each for each in ledger.history.sessions if each.fits]):
        raise LeftOut("No session has a fit. `choicerig fit` fits whatever trials there are.")
    last = fitted[-1]
    fitted = [each for each in fitted if each.protocol == last.protocol]
    best = Counter(min(each.fits, key=lambda name: each.fits[name].bic) for each in fitted)
    model = max(last.fits, key=best.__getitem__)
    names = list(last.fits[model].parameters)
    if not names:
        raise LeftOut(f"{model}, the best model, has no parameters.")
    fits = [(s.started.date(), s.fits[model].parameters) for s in fitted if model in s.fits]
    figure, grid = _figure(ledger, [1.2] * len(names))
    for axes, name in zip(grid, names, strict=True):
        points = [(day, *fit[name]) for day, fit in fits if name in fit]
        x, value, low, high = zip(*points, strict=True)
        axes.vlines(x, low, high, color=days.PALE, linewidth=2.5 if len(x) < 100 else 1)
        axes.plot(x, value, linestyle="", markersize=4 if len(x) < 100 else 2, **look(0))
        axes.set_ylabel(name)
    span = "all the days until then" if last.fit_over == "history" else "that session's trials"
    caption = (
        f"{model}, as it was fitted at the end of each session of {last.protocol}, to {span}. "
        "Bars are 95% intervals."
    )
    if len(last.fits) > 1:
        caption += f" Sessions in which it had the lowest BIC: {best[model]} of {len(fitted)}."
    return Content(caption, figure)


def session_list(history: History, most: int | None = None) -> Content:
    """A row for each session, or for so many of the latest."""
    if not history.sessions:
        raise LeftOut("It has not worked yet.")
    rows = []
    for session in history.sessions[::-1][:most]:
        folder = history.folder(session)
        aborts = sum((Counter(each.aborts) for each in session.stages.values()), Counter[str]())
        row = {
            "Session": session.session,
            "Began": f"{session.started:%Y-%m-%d %H:%M}",
            "Rig": session.rig,
            "Min": round(session.duration_s / 60),
            "Trials": session.results.get("completed", 0),
            "Commonest aborts": ", ".join(f"{n} {kind}" for kind, n in aborts.most_common(2)),
            "Rig faults": session.results.get("rig_fault", 0),
            "mL": round(session.total_fluid.confirmed_ml, 1),
            "Ended": session.ended.replace("_", " ") or "not yet",
            "Folder": folder.name if folder else "archived",
        }
        rows.append(row)
    warning = " ".join(each.text for each in history.warnings)
    return Content(tables={"The latest first": pd.DataFrame(rows)}, warning=warning)
