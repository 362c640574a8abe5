"""How much each of the last ten outcomes weighs on a choice: Figure 2D."""

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.pages import GREY, Content, facets
from analysis.studies.costa.cohort import SESSION, CostaCohort
from analysis.studies.lagged import LAGS, lagged, logit_weights
from analysis.studies.stats import mean_sem

OUTCOMES = ("rewarded", "unrewarded")
_RIDGE = 0.1  # keeps weights finite where 100/0 separates the choices: a normal prior with SD 3.2
_TAUS = np.geomspace(0.25, 100, 1500)


def lag_weights(trials: pd.DataFrame) -> Floats:
    """Logistic weights of past choices, by their outcome and lag."""
    outcomes, choices = lagged(trials, "as_opening")
    rewarded, unrewarded = (choices + outcomes) / 2, (choices - outcomes) / 2
    return logit_weights(np.hstack([rewarded, unrewarded]), _RIDGE).reshape(len(OUTCOMES), -1)


def exponential_fit(weights: Floats) -> tuple[float, float]:
    """The least-squares a and tau of a * exp(-lag / tau). For a given tau, a has a closed form."""
    shapes = np.exp(-LAGS / _TAUS[:, None])
    heights = shapes @ weights / (shapes**2).sum(axis=1)
    best = ((heights[:, None] * shapes - weights) ** 2).sum(axis=1).argmin()
    return float(heights[best]), float(_TAUS[best])


def lagged_regression(cohort: CostaCohort) -> Content:
    sessions = cohort.study.in_group_order(cohort.trials).groupby(SESSION, sort=False)
    rows = [
        (*key, OUTCOMES[outcome], LAGS[lag], weight)
        for key, trials in sessions
        for (outcome, lag), weight in np.ndenumerate(lag_weights(trials))
    ]
    weights = pd.DataFrame(rows, columns=[*SESSION, "outcome", "lag", "weight"])
    summary = mean_sem(weights, "weight", ["task", "outcome", "group", "lag"])

    by = ["task", "outcome"]
    figure, panes = facets(summary, by, sort=True, columns=2, width_in=4.2, sharey=True)
    styles = cohort.study.looks
    fine = np.linspace(1, 10, 91)
    decays = []
    for axes, (task, outcome), pane in panes:
        for group, line in pane.groupby("group", sort=False):
            a, tau = exponential_fit(line["mean"].to_numpy())
            decays.append((task, outcome, group, a, tau))
            axes.errorbar(LAGS, line["mean"], line["sem"], ls="", label=group, **styles[group])
            axes.plot(fine, a * np.exp(-fine / tau), color=styles[group]["color"], linewidth=1)
        axes.axhline(0, color=GREY, linewidth=0.5)
        axes.set(title=f"{task.capitalize()}, {outcome}", xticks=LAGS)
        axes.set(xlabel="Lag (trials)", ylabel="Weight (log odds)")
    fits = pd.DataFrame(decays, columns=[*by, "group", "a", "tau (trials)"])
    tables = {"Exponential fits": fits, "Tests": cohort.tests(weights, "weight", ["outcome"])}
    for outcome, own in weights.groupby("outcome"):
        tables[f"Tests, {outcome} only"] = cohort.tests(own, "weight")
    return Content(
        "Logistic regression of each choice on the last 10 in its block, per session. A positive "
        "weight is a tendency to choose the same cue again. Lines are a * exp(-lag / tau), with "
        "tau from 0.25 to 100. The tests are on the mean weight over lags.",
        figure,
        summary,
        tables,
    )
