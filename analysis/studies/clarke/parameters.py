"""The groups' parameters, and how animals' measures go with a covariate."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats
from statsmodels.stats.multitest import multipletests

from analysis.pages import GREY, Content, LeftOut, facets, new_figure
from analysis.studies.clarke.behaviour import FALSE_PUNISHMENT, mean_errors, obeying
from analysis.studies.clarke.cohort import Estimates
from analysis.studies.study import Looks
from analysis.table.cell_values import numbers

_FEWEST_TO_CORRELATE = 3
_SD_PRIORS = {
    "scaled": "The SD between animals has a prior scaled to the parameter's range, where it has "
    "one: a half-normal of 0.2 for a rate. --sd-prior half-cauchy gives the paper's.",
    "half-cauchy": "The SD between animals has the paper's half-Cauchy(0, 5) prior, which is "
    "mostly wider than a rate's whole range. With few animals, it hides real differences in rates.",
}


def hierarchical(estimates: Estimates) -> Content:
    posterior, period = estimates.posterior, estimates.period
    summary, differences = posterior.summary, posterior.differences
    names = list(estimates.model.parameters)
    columns = 2 if len(differences) else 1
    tallest = max(period.groups.nunique(), len(differences) // len(names))
    figure, panes = new_figure(
        len(names) * columns, columns=columns, width_in=5.0, height_in=0.7 + 0.28 * tallest
    )
    for k, name in enumerate(names):
        own, axes = summary[summary["parameter"] == name], panes[columns * k]
        _draw_groups(axes, own, period.groups, period.cohort.study.looks)
        axes.set_xlabel(f"Group mean of {name}")
        if len(differences):
            _draw_differences(panes[2 * k + 1], differences[differences["parameter"] == name])
            panes[2 * k + 1].set_xlabel(f"Difference in {name}")
    caption = (
        f"{period.scope} Markers are posterior means, thick bars 75% HDIs and thin bars 95% HDIs. "
        "Small dots are single animals, and parameters have no units. "
        + _SD_PRIORS[period.cohort.study.sd_prior]
    )
    if len(differences):
        caption += (
            " The percentage is the mass of the widest HDI that excludes zero, which the paper "
            "calls the probability of a non-zero difference. It is not a p value, and can pass 75% "
            "by chance."
        )
    diagnostics = posterior.diagnostics | {"reliable": posterior.reliable}
    tables = {
        "Differences": differences.drop(columns=["r_hat", "ess_bulk", "ess_tail"]),
        "Diagnostics": pd.DataFrame([diagnostics]),
        "Every quantity": summary,
    }
    data = posterior.table().drop(columns="model")
    return Content(caption, figure, data, tables, posterior.warning)


def _draw_interval(axes: Axes, y: float, row: pd.Series, color: str, marker: str) -> None:
    axes.hlines(y, row["hdi95_low"], row["hdi95_high"], color=color, linewidth=1)
    axes.hlines(y, row["hdi75_low"], row["hdi75_high"], color=color, linewidth=3.5)
    axes.plot(row["mean"], y, color=color, marker=marker, markersize=7, markerfacecolor="white")


def _draw_groups(axes: Axes, rows: pd.DataFrame, groups: pd.Series, styles: Looks) -> None:
    means, animals = (rows[rows["level"] == level] for level in ("group", "subject"))
    for y, (_, row) in enumerate(means.iterrows()):
        style = styles[row["name"]]
        _draw_interval(axes, y, row, **style)
        dots = animals.loc[animals["name"].map(groups) == row["name"], "mean"]
        axes.plot(dots, np.full(len(dots), y + 0.35), ".", color=style["color"], alpha=0.55)
    axes.set_yticks(range(len(means)), means["name"])
    axes.set_ylim(len(means) - 0.3, -0.5)


def _draw_differences(axes: Axes, rows: pd.DataFrame) -> None:
    for y, (_, row) in enumerate(rows.iterrows()):
        _draw_interval(axes, y, row, "black", "o")
        percent = "> 99.9" if row["non_zero"] == 1 else f"{100 * row['non_zero']:.1f}"
        axes.annotate(f"{percent}%", (1.01, y), xycoords=("axes fraction", "data"), va="center")
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    axes.set_yticks(range(len(rows)), rows["difference"].str.replace(" - ", " -\n"))
    axes.set_ylim(len(rows) - 0.5, -0.5)


def own_fits(estimates: Estimates) -> Content:
    cohort, fits = estimates.period.cohort, estimates.own_fits
    table = cohort.study.with_group(fits.reset_index())
    table["loglik_per_trial"] = table["loglik"] / table["n_trials"]
    measures = [*estimates.model.parameters, "loglik_per_trial"]
    figure, panes = new_figure(len(measures), columns=6, width_in=1.75, height_in=2.5)
    drawn = []
    for axes, measure in zip(panes, measures, strict=True):
        drawn.append(cohort.study.draw_animals(axes, table, measure, "method"))
        axes.set(xticks=[], xlabel="Group", ylabel=measure)
    panes[-1].set_ylabel("Log-likelihood per trial")
    tests = pd.concat([cohort.tests(table, measure) for measure in measures], ignore_index=True)
    if table["group"].nunique() == 2:
        tests = tests[tests["test"] == "t"]  # F says the same
    return Content(
        f"{estimates.period.scope} {estimates.model.name}, fitted to each animal alone by MAP. "
        "Parameters have no units.",
        figure,
        pd.concat(drawn, ignore_index=True),
        {"Tests": tests, "Animals": table[["group", "subject", *measures, "flags"]]},
    )


def covariates(subjects: pd.DataFrame) -> list[str]:
    """The columns of the subjects table that have numbers."""
    return [name for name in subjects if name != "group" and numbers(subjects[name]).notna().any()]


def correlations(estimates: Estimates, covariate: str | None) -> Content:
    if covariate is None:
        raise LeftOut("There is no covariate. Add a column of numbers to the --subjects table.")
    period, cohort = estimates.period, estimates.period.cohort
    given = cohort.study.subjects.loc[period.groups.index, covariate]
    x = numbers(given)
    if len(unread := given[given.notna() & x.isna()]):
        raise LeftOut(
            f"{covariate} is '{unread.iloc[0]}' for {unread.index[0]}, which is not a number. "
            "Correct the cell, or leave it empty."
        )
    if x.count() < _FEWEST_TO_CORRELATE or x.nunique() < 2:
        raise LeftOut(f"It takes {_FEWEST_TO_CORRELATE} animals, not all alike in {covariate}.")
    points = _measures(estimates)[x.notna()].melt(ignore_index=False, var_name="measure").dropna()
    if points.empty:
        raise LeftOut("There is no parameter or measure to correlate it with.")
    points = points.assign(group=period.groups, covariate=x).reset_index(names="subject")

    figure, panes = facets(points, "measure", columns=4, width_in=2.65, height_in=2.6)
    rows = []
    for axes, measure, own in panes:
        for group, members in own.groupby("group", sort=False):
            style = cohort.study.looks[group]
            axes.plot(members["covariate"], members["value"], linestyle="", label=group, **style)
        r, p = pearson(own, np.zeros(len(own)))
        rows.append((measure, len(own), r, p, *pearson(own, own["group"])))
        if not np.isnan(r):
            line = stats.linregress(own["covariate"], own["value"])
            ends = own["covariate"].agg(["min", "max"])
            axes.plot(ends, line.intercept + line.slope * ends, color=GREY, linewidth=1)
            axes.set_title(f"r = {r:z.2f}")
        axes.set(xlabel=covariate, ylabel=measure)
    table = pd.DataFrame(rows, columns=["measure", "n", "r", "p", "r_within", "p_within"])
    table.insert(4, "p_holm", np.nan)
    if (tested := table["p"].notna()).any():
        table.loc[tested, "p_holm"] = multipletests(table.loc[tested, "p"], method="holm")[1]
    return Content(
        f"Pearson correlations across animals. {estimates.source} p_holm is corrected for this "
        "table's tests. Any two things that differ between the groups will correlate, so r_within "
        "gives what is left after each group's means are taken away.",
        figure,
        points[["measure", "group", "subject", "covariate", "value"]],
        {"Correlations": table},
        estimates.warning,
    )


def _measures(estimates: Estimates) -> pd.DataFrame:
    """By subject: the parameters, then the two measures in which the paper's groups differed."""
    period = estimates.period
    obeyed = obeying(period.trials).set_index("subject")
    errors = mean_errors(period.cohort).set_index("subject")
    table = estimates.by_subject.copy()
    table["P(obey false punishment)"] = obeyed["obeyed"][obeyed["feedback"] == FALSE_PUNISHMENT]
    table["Mean errors (trials)"] = errors["errors"][errors["period"] == period.name]
    return table


def pearson(points: pd.DataFrame, strata: pd.Series | np.ndarray) -> tuple[float, float]:
    """The correlation of `covariate` and `value` about each stratum's means, and its p."""
    pair = points[["covariate", "value"]].astype(float)
    grouped = pair.groupby(strata)
    x, y = (pair - grouped.transform("mean")).to_numpy().T
    df = len(pair) - grouped.ngroups - 1
    if df < 1 or (grouped.nunique().max() < 2).any():
        return np.nan, np.nan
    r = float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1))
    return r, float(stats.beta.sf(r**2, 0.5, df / 2))
