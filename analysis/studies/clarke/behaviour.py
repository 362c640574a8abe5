"""What the animals did: errors to criterion, obeying feedback, and latencies."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.fitting import likelihood
from analysis.pages import GREY, Content, LeftOut, new_figure
from analysis.studies.clarke.cohort import AFTER, BEFORE, ClarkeCohort, Estimates, Period
from analysis.studies.stats import stacked
from analysis.studies.study import Study, timed_trials
from analysis.table.headers import listing

ANIMAL = ["group", "subject"]
FALSE_PUNISHMENT = "false punishment"
_FEEDBACK = ("true reward", "false reward", "true punishment", FALSE_PUNISHMENT)
_NO_BETTER = (
    "The data do not say which stimulus was better. That takes p_left and p_right, p_chosen and "
    "p_unchosen, or a column named correct that says whether the better one was chosen."
)


def mean_errors(cohort: ClarkeCohort) -> pd.DataFrame:
    """Each animal's errors per finished discrimination, in each period."""
    table = cohort.discriminations
    finished = table[table["finished"]].dropna(subset="errors")
    return finished.groupby([*ANIMAL, "period"], sort=False)["errors"].mean().reset_index()


def errors_to_criterion(period: Period) -> Content:
    cohort, study = period.cohort, period.cohort.study
    every = cohort.rows_of(cohort.discriminations, period.name).dropna(subset="errors")
    if every.empty:
        raise LeftOut(_NO_BETTER)
    finished = every[every["finished"]]
    if finished.empty:
        raise LeftOut("No animal has finished a discrimination.")
    means = mean_errors(cohort)
    tests = {period.name: cohort.tests(means[means["period"] == period.name], "errors")}
    change = pd.DataFrame()
    if period.name == AFTER:
        wide = means.pivot(index=ANIMAL, columns="period", values="errors")
        wide = wide.reindex(columns=[BEFORE, AFTER]).dropna()
        change = (wide[AFTER] - wide[BEFORE]).reset_index(name="change")
    periods = [BEFORE, AFTER] if len(change) else [period.name]

    figure, panes = new_figure(3 if len(change) else 2)
    names = sorted(finished["discrimination"].unique(), key=lambda name: int(name[1:]))
    shown = means[means["period"].isin(periods)]
    drawn = [
        study.draw_animals(panes[0], finished, "errors", "discrimination", names),
        study.draw_animals(panes[1], shown, "errors", "period", periods),
    ]
    step = len(names) // 12 + 1
    panes[0].set_xticks(range(0, len(names), step), names[::step])
    panes[0].set(ylabel="Errors to criterion (trials)", ylim=(0, None))
    panes[1].set(ylabel="Mean errors to criterion (trials)", ylim=(0, None))
    if len(change):
        change["period"] = label = "after - before"
        drawn.append(study.draw_animals(panes[2], change, "change", "period"))
        panes[2].axhline(0, color=GREY, linewidth=0.5)
        panes[2].set_ylabel("Change in mean errors (trials)")
        tests[label] = cohort.tests(change, "change")
    return Content(
        "Choices of the worse stimulus in each discrimination, its last session included."
        + (" The test of the change is the group x period interaction." if len(change) else ""),
        figure,
        pd.concat(drawn, ignore_index=True),
        {"Tests": stacked(tests, "period"), "Discriminations": every},
        _unfinished(every if period.name != AFTER else cohort.discriminations),
    )


def _unfinished(table: pd.DataFrame) -> str:
    table = table.dropna(subset=["errors", "period"])
    names, finished = table["subject"] + " " + table["discrimination"], table["finished"]
    notes = []
    if len(still_open := names[~finished]):
        notes.append(f"Not finished, and so left out: {listing(still_open)}.")
        notes.append("That flatters a slow learner.")
    if len(cut := names[finished & ~table["met_criterion"]]):
        notes.append(f"Counted, though they ended short of 90% in a full session: {listing(cut)}.")
    return " ".join(notes)


def obeying(trials: pd.DataFrame, measure: str = "obeyed", *by: str) -> pd.DataFrame:
    """Each animal's mean after each kind of `feedback`. A kind that it never had has no row."""
    trials = trials.dropna(subset="obeyed")
    factors = ["valence", "veracity"] if trials["veracity"].notna().any() else ["valence"]
    cells = trials.groupby([*ANIMAL, *factors, *by], sort=False)[measure]
    table = cells.agg(**{measure: "mean", "trials": "size"}).reset_index()
    valence = table["valence"]
    return table.assign(feedback=table["veracity"] + " " + valence if factors[1:] else valence)


def _draw_obeying(axes: Axes, study: Study, table: pd.DataFrame, measure: str) -> pd.DataFrame:
    if table.empty:
        raise LeftOut("No discrimination has a second trial.")
    kinds = _FEEDBACK if "veracity" in table else ("reward", "punishment")
    drawn = study.draw_animals(axes, table, measure, "feedback", kinds)
    axes.set_xticks(range(len(kinds)), [kind.replace(" ", "\n") for kind in kinds])
    axes.axhline(0.5, color=GREY, linewidth=0.5)
    axes.set(xlabel="Feedback on the previous trial", ylabel="P(obey)", ylim=(-0.02, 1.02))
    return drawn


def observed_obeying(period: Period) -> Content:
    cohort = period.cohort
    table = obeying(period.trials)
    figure, (axes,) = new_figure(width_in=5.4)
    drawn = _draw_obeying(axes, cohort.study, table, "obeyed")
    factors = [name for name in ("valence", "veracity") if name in table]
    tests = {}
    for valence, rows in table.groupby("valence") if "veracity" in table else ():
        tests[valence] = cohort.tests(rows, "obeyed", ["veracity"])
    for kind, rows in table.groupby("feedback"):
        follow_up = cohort.tests(rows, "obeyed")
        tests[kind] = follow_up[follow_up["test"] == "t"]
    return Content(
        f"{period.scope} To obey is to choose the same stimulus after a reward, or the other one "
        "after anything else. Trials are paired across days, but never across discriminations. "
        + (
            "Feedback is false if it rewarded the worse stimulus or punished the better one."
            if "veracity" in table
            else f"True and false feedback are pooled. {_NO_BETTER}"
        ),
        figure,
        drawn,
        {
            "Tests": cohort.tests(table, "obeyed", factors),
            "Follow-up tests": stacked(tests, "feedback"),
            "Tests of the reward schedule": _schedule_tests(period, factors),
            "Animals": cohort.study.in_group_order(table).drop(columns=factors),
        },
    )


def _schedule_tests(period: Period, factors: list[str]) -> pd.DataFrame:
    """The paper's check that schedules can be pooled."""
    richer = period.trials.reindex(columns=["p_chosen", "p_unchosen"]).max(axis=1)
    if richer.nunique() < 2:
        return pd.DataFrame()
    table = obeying(period.trials.assign(schedule=richer.round(6)), "obeyed", "schedule")
    tests = period.cohort.tests(table, "obeyed", [*factors, "schedule"])
    return tests[tests["effect"].astype(str).str.contains("schedule")]


def predicted_obeying(estimates: Estimates) -> Content:
    period = estimates.period
    p_choice = pd.Series(np.nan, period.trials.index)
    for subject, own in period.trials.groupby("subject"):
        trace = likelihood(own, estimates.model).trace
        log_p = [trace(values)[None, "log_p"] for values in estimates.sample(subject)]
        p_choice[own.index] = np.exp(log_p).mean(axis=0)
    predicted = p_choice.where(period.trials["obeyed"] == 1, 1 - p_choice)
    figure, panes = new_figure(2, width_in=4.8)
    drawn = []
    titles = {"obeyed": "Observed", "predicted": "Predicted"}
    for axes, (measure, title) in zip(panes, titles.items(), strict=True):
        table = obeying(period.trials.assign(predicted=predicted), measure)
        drawn.append(_draw_obeying(axes, period.cohort.study, table, measure))
        axes.set_title(title)
    return Content(
        "The model's probability of the choice that would obey, given all that the animal had "
        f"really chosen and received until then. {estimates.source}"
        + ("" if estimates.why_not_pooled else " Probabilities are averaged over its posterior."),
        figure,
        pd.concat(drawn, ignore_index=True),
        warning=estimates.warning,
    )


def latencies(period: Period) -> Content:
    trials = timed_trials(period.trials)
    kind = trials["correct"].map({1: "correct", 0: "incorrect"})
    trials = trials.assign(choice=kind if kind.notna().any() else "any")
    table = trials.groupby([*ANIMAL, "choice"], sort=False)["rt_ms"].mean().reset_index()
    figure, (axes,) = new_figure()
    drawn = period.cohort.study.draw_animals(axes, table, "rt_ms", "choice")
    axes.set(ylabel="Mean latency (ms)", ylim=(0, 1.1 * axes.get_ylim()[1]))
    return Content(
        f"{period.scope} The latency runs from the stimuli's onset to the response. A repeat whose "
        "stimuli had already been shown is left out.",
        figure,
        drawn,
        {"Tests": period.cohort.tests(table, "rt_ms", ["choice"])},
    )
