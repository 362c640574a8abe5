"""Which model fits best, and with what parameters: Figures 3A-B, 4 and 7."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from analysis.comparison import rank_models
from analysis.pages import Content, Tables, new_figure
from analysis.studies.costa.cohort import SESSION, CostaCohort
from analysis.studies.stats import stacked

_RATES = {"alpha_pos": "alpha_pos (after reward)", "alpha_neg": "alpha_neg (after none)"}
_BETA = {"beta": "beta (log scale)"}
_PEARCE_HALL = {"kappa": "kappa (learning rate)", "eta": "eta (associability rate)", **_BETA}
_HIGHEST = {"beta": 100.0}  # every other parameter's upper bound is 1
# Where a rate is fitted near 0, beta runs up toward its bound. A few such cells can give the
# noisier group the higher mean beta, so beta is averaged and tested on this scale.
LOG_BETA = "log(1 + beta)"
_BETA_TICKS = (0, 1, 2, 5, 10, 20, 50, 100)


def four_models(cohort: CostaCohort) -> Content:
    return _comparison(cohort, cohort.phase_fits, "session, schedule and phase")


def two_models(cohort: CostaCohort) -> Content:
    return _comparison(cohort, cohort.block_fits, "session and schedule")


def _comparison(cohort: CostaCohort, fits: pd.DataFrame, cell: str) -> Content:
    models = list(fits["model"].unique())
    sets = fits.sort_values("task", kind="stable").groupby(["task", "group"], sort=False)
    columns = min(3, len(cohort.study.groups)) if len(cohort.study.groups) > 1 else 2
    height_in = 1.2 + 0.3 * len(models)
    figure, panes = new_figure(sets.ngroups, columns=columns, width_in=3.7, height_in=height_in)
    rankings, notes = [], []
    for axes, ((task, group), rows) in zip(panes, sets, strict=True):
        rows.attrs = {}
        ranked = rank_models(rows, ["subject", "session"])
        notes += ranked.attrs["notes"]
        ranking = ranked[["model", "n_trials", "loglik", "bic"]].assign(
            bic_above_best=ranked["bic"] - ranked["bic"].min(),
            sessions_won_percent=100 * ranked["share_won"],
        )
        shown = ranking.set_index("model").loc[models]
        above, colour = shown["bic_above_best"], cohort.study.looks[group]["color"]
        labels = [f"{percent:.0f}%" for percent in shown["sessions_won_percent"]]
        axes.bar_label(axes.barh(models, above, 0.6, color=colour), labels, padding=3, fontsize=9)
        axes.set(title=f"{group}, {task}", xlabel="Summed BIC above best", yinverted=True)
        axes.set_xlim(0, max(1.0, 1.3 * above.max()))
        axes.locator_params(axis="x", nbins=3)
        rankings.append(ranking.assign(task=task, group=group)[["task", "group", *ranking]])
    table = pd.concat(rankings, ignore_index=True)
    return Content(
        f"The models were fitted to the same trials, per {cell}, by maximum likelihood. Lower BIC "
        "is better. Labels give the share of sessions in which a model had the lowest. BIC charges "
        "for every parameter in every cell, so it favours the simpler of two close models even "
        "when the other is true. The comparison per animal does not.",
        figure,
        table,
        {"BIC": table},
        " ".join(notes),
    )


def learning_rates(cohort: CostaCohort) -> Content:
    fits = fits_of(cohort.phase_fits, "FeedbackRL")
    rates = fits.melt([*SESSION, "schedule", "phase"], list(_RATES), "feedback", "rate")
    tests = {"Tests": cohort.tests(rates, "rate", ["feedback", "schedule", "phase"])}
    for name in _RATES:
        tests[f"Tests, {name} only"] = cohort.tests(fits, name, ["schedule", "phase"])
    return _parameters(cohort, fits, _RATES, "FeedbackRL's learning rates", tests)


def consistency(cohort: CostaCohort) -> Content:
    fits = fits_of(cohort.phase_fits, "FeedbackRL")
    tests = {
        "Tests": cohort.tests(fits, LOG_BETA, ["schedule", "phase"]),
        "Tests on plain beta, as in the paper": cohort.tests(fits, "beta", ["schedule", "phase"]),
    }
    return _parameters(cohort, fits, _BETA, "FeedbackRL's inverse temperature", tests)


def pearce_hall(cohort: CostaCohort) -> Content:
    fits = fits_of(cohort.block_fits, "PearceHall")
    measures = (*_PEARCE_HALL, LOG_BETA)
    tests = {f"Tests, {name}": cohort.tests(fits, name, ["schedule"]) for name in measures}
    return _parameters(cohort, fits, _PEARCE_HALL, "PearceHall, fitted to whole blocks", tests)


def fits_of(fits: pd.DataFrame, model: str) -> pd.DataFrame:
    fits = fits[fits["model"] == model]
    return fits.assign(**{LOG_BETA: np.log1p(fits["beta"])})


def _parameters(
    cohort: CostaCohort, fits: pd.DataFrame, labels: dict[str, str], what: str, tests: Tables
) -> Content:
    figure, summary = _draw_parameters(cohort, fits, labels)
    highest = fits[list(labels)].ge([_HIGHEST.get(name, 1) - 1e-6 for name in labels])
    shares = (highest | (fits[list(labels)] < 1e-6)).mean()
    at_bound = ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
    estimates = fits.groupby(["group", "task", "phase"], sort=False)
    typical = estimates[list(labels)].agg(["mean", "median"])
    typical.columns = [" ".join(pair) for pair in typical.columns]
    scale = f" A few very high betas would rule a mean, so the figure averages {LOG_BETA}."
    return Content(
        f"{what}, by maximum likelihood. Each fit has only a few blocks. Estimates on a bound "
        f"({at_bound}) count like the rest." + (scale if "beta" in labels else ""),
        figure,
        summary,
        {"Means and medians": typical.reset_index(), **tests},
    )


def _draw_parameters(
    cohort: CostaCohort, fits: pd.DataFrame, labels: dict[str, str]
) -> tuple[Figure, pd.DataFrame]:
    phases = sorted(fits["phase"].unique())
    columns, width_in = (2, 4.2) if len(phases) > 1 else (3, 3.5)
    figure, panes = new_figure(len(labels) * len(phases), columns=columns, width_in=width_in)
    summaries = []
    for place, (name, phase) in enumerate(product(labels, phases)):
        axes, rows = panes[place], fits[fits["phase"] == phase]
        if place % len(phases):
            axes.sharey(panes[place - 1])
        measure = LOG_BETA if name == "beta" else name
        summary = cohort.study.draw_means(axes, rows, measure, "schedule", cohort.schedules)
        summaries.append(stacked({measure: stacked({phase: summary}, "phase")}, "parameter"))
        axes.set(ylabel=labels[name], title=phase.capitalize() if len(phases) > 1 else "")
        if name == "beta":
            axes.yaxis.set_major_locator(FixedLocator(np.log1p(_BETA_TICKS).tolist()))
            axes.yaxis.set_major_formatter(lambda value, _: f"{np.expm1(value):.0f}")
        axes.update_datalim([(0, 0)])
        axes.autoscale(axis="y")
    return figure, pd.concat(summaries, ignore_index=True)
