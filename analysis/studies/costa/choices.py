"""What the animals chose, and what a model says that they would: Figures 2A-C and 3C-D."""

import pandas as pd

from analysis.pages import GREY, Content, facets, new_figure
from analysis.studies.costa.cohort import PHASES, SESSION, CostaCohort, Prediction
from analysis.studies.costa.curves import aligned, draw_curves
from analysis.studies.stats import one_sample_tests, stacked

_CELL = [*SESSION, "schedule", "phase"]


def choice_curves(cohort: CostaCohort) -> Content:
    trials = cohort.scored
    curves = aligned(trials, "first_better", ["task", "group"])
    figure, panes = facets(curves, "task", sort=True, width_in=4.6, height_in=3.2)
    for axes, task, rows in panes:
        draw_curves(axes, rows, cohort.study.looks)
        axes.set_title(task.capitalize())

    shares = trials.groupby([*SESSION, "phase"], sort=False)["first_better"].mean().unstack()
    falls = (shares[PHASES[0]] - shares[PHASES[1]]).rename("fall at reversal").reset_index()
    learning = {
        task: one_sample_tests(rows, "fall at reversal") for task, rows in falls.groupby("task")
    }
    return Content(
        "The share of choices of the cue that was better at the start of the block, smoothed over "
        "6 trials within each phase. The dotted line is the estimated reversal. The test asks "
        "whether that share is lower after the reversal than before it.",
        figure,
        curves,
        {"Reversal learning": stacked(learning, "task")},
    )


def accuracy(cohort: CostaCohort) -> Content:
    cells = cohort.scored.groupby(_CELL, sort=False)["correct"].mean().reset_index()
    figure, panes = new_figure(2, width_in=4.2, sharey=True)
    summaries = {}
    for axes, phase in zip(panes, PHASES, strict=True):
        rows = cells[cells["phase"] == phase]
        summaries[phase] = cohort.study.draw_means(
            axes, rows, "correct", "schedule", cohort.schedules
        )
        axes.axhline(0.5, color=GREY, linewidth=0.5)
        axes.set(title=phase.capitalize(), ylabel="Correct choices (fraction)")
    return Content(
        "A choice is correct if its cue had the higher reward probability on that trial, whether "
        "or not it was rewarded.",
        figure,
        stacked(summaries, "phase"),
        {"Tests": cohort.tests(cells, "correct", ["schedule", "phase"])},
    )


def _with_predictions(cohort: CostaCohort, prediction: Prediction) -> pd.DataFrame:
    observed = cohort.scored["first_better"]
    p_choice = prediction.table()["p_choice"].reindex(observed.index)
    predicted = p_choice.where(observed == 1, 1 - p_choice)
    return cohort.scored.assign(observed=observed, predicted=predicted)


def predicted_curves(cohort: CostaCohort, prediction: Prediction) -> Content:
    trials = _with_predictions(cohort, prediction)
    curves = {
        kind: aligned(trials, kind, ["schedule", "group"]) for kind in ("observed", "predicted")
    }
    schedules = [name for name in cohort.schedules if name in set(trials["schedule"].unique())]
    figure, panes = new_figure(len(schedules), columns=2, width_in=4.6)
    for axes, schedule in zip(panes, schedules, strict=True):
        observed, predicted = (rows[rows["schedule"] == schedule] for rows in curves.values())
        draw_curves(axes, observed, cohort.study.looks)
        for (_, phase), curve in predicted.groupby(["group", "phase"]):
            x = curve["position"] + PHASES.index(phase)
            axes.plot(x, curve["mean"], "k--", linewidth=1, label=prediction.model)
        axes.set_title(schedule)
    return Content(
        f"Each group's choices, with {prediction.model}'s probability of the same choice (dashed). "
        f"The model was fitted to these trials, per {prediction.fitted_per}, and predicts one "
        "trial ahead.",
        figure,
        stacked(curves, "curve"),
    )


def agreement(cohort: CostaCohort, prediction: Prediction) -> Content:
    trials = _with_predictions(cohort, prediction)
    cells = trials.groupby(_CELL, sort=False)[["predicted", "observed"]].mean().reset_index()
    figure, panes = facets(cells, "group", height_in=3.2)
    fits = []
    for axes, group, rows in panes:
        axes.axline((0, 0), (1, 1), color=GREY, linewidth=0.5)
        style = {"linestyle": "", "alpha": 0.45, "markersize": 3, **cohort.study.looks[group]}
        axes.plot(rows["predicted"], rows["observed"], **style)
        axes.set(title=group, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
        axes.set(xlabel="Predicted P(initially better cue)", ylabel="Observed share")
        error = (rows["observed"] - rows["predicted"]).abs().mean()
        r = rows[["predicted", "observed"]].corr().iloc[0, 1]
        fits.append({"group": group, "points": len(rows), "r": r, "mean absolute error": error})
    return Content(
        "A point for each session, schedule and phase. The line is equality.",
        figure,
        cells,
        {"Agreement": pd.DataFrame(fits)},
    )
