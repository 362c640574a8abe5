"""Reaction times, and whether faster choices are worse ones: Figure 5."""

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.pages import GREY, Content, LeftOut, new_figure
from analysis.studies.costa.cohort import SESSION, CostaCohort, Prediction
from analysis.studies.costa.curves import band
from analysis.studies.stats import ks_tests, mean_sem, stacked

BIN_MS = KERNEL_SD_MS = 20
GRID_MS = np.arange(0, 501, BIN_MS)


def kernel_regression(rt_ms: Floats, p_choice: Floats) -> Floats:
    """The Gaussian-weighted mean at each of GRID_MS, or NaN where no trial is within one SD."""
    distance = np.abs(GRID_MS[:, None] - rt_ms) / KERNEL_SD_MS
    weights = np.exp(-(distance**2) / 2)
    curve = np.full(len(GRID_MS), np.nan)
    np.divide(weights @ p_choice, weights.sum(axis=1), curve, where=distance.min(axis=1) <= 1)
    return curve


def _predicted(cohort: CostaCohort, prediction: Prediction) -> pd.DataFrame:
    trials = cohort.timed[[*SESSION, "schedule", "run", "rt_ms"]]
    return trials.assign(p_choice=prediction.table()["p_choice"]).dropna(subset="p_choice")


def _by_rt(sessions: pd.DataFrame) -> pd.DataFrame:
    """From a row per session and a column per point of the grid, each group's mean and SEM."""
    long = sessions.set_axis(pd.Index(GRID_MS, name="rt_ms"), axis=1).stack().rename("value")
    return mean_sem(long.reset_index(), "value", ["task", "group", "rt_ms"])


def speed_accuracy(cohort: CostaCohort, prediction: Prediction) -> Content:
    trials = _predicted(cohort, prediction)
    rt_ms, p_choice = trials["rt_ms"].to_numpy(), trials["p_choice"].to_numpy()
    keys = trials.drop_duplicates("run").set_index("run")[SESSION]
    rows = trials.groupby("run").indices
    blocks = pd.DataFrame(
        [kernel_regression(rt_ms[rows[run]], p_choice[rows[run]]) for run in keys.index],
        pd.MultiIndex.from_frame(keys),
    )
    curves = _by_rt(blocks.groupby(SESSION, sort=False).mean())
    bins = (trials["rt_ms"] / BIN_MS + 0.5) // 1 * BIN_MS
    shares = bins.groupby([trials[key] for key in SESSION], sort=False).value_counts(normalize=True)
    spread = _by_rt(shares.unstack(fill_value=0).reindex(columns=GRID_MS, fill_value=0))

    tasks = sorted(trials["task"].unique())
    styles = cohort.study.looks
    figure, panes = new_figure(
        2 * len(tasks), columns=len(tasks), width_in=4.6, height_in=2.7, sharex=True
    )
    for summary, row, label in (
        (curves, panes[: len(tasks)], "Softmax P(chosen cue)"),
        (spread, panes[len(tasks) :], "Share of trials per 20 ms"),
    ):
        for (task, group), line in summary.groupby(["task", "group"], sort=False):
            axes = row[tasks.index(task)]
            line = line.sort_values("rt_ms")
            line = line.assign(mean=line["mean"].where(line["n"] >= line["n"].max() / 2))
            band(axes, line["rt_ms"], line, label=group, markersize=3, **styles[group])
            axes.set(title=task.capitalize(), xlabel="Reaction time (ms)", ylabel=label)
            axes.set_xlim(0, 500)

    sessions = trials.groupby([*SESSION, "schedule"], sort=False)["rt_ms"].mean().reset_index()
    spreads = {task: ks_tests(rows, "rt_ms") for task, rows in trials.groupby("task")}
    beyond = (bins > GRID_MS[-1]).mean()
    return Content(
        f"Above: {prediction.model}'s probability of the choice made, against reaction time, by "
        "Gaussian kernel regression (SD 20 ms) in each block. It is drawn where at least half of "
        "the sessions have data. Below: the distribution of reaction times. Repeats of an aborted "
        "trial whose cues had been seen are left out. The KS tests treat trials as independent, "
        "which they are not.",
        figure,
        stacked({"p_choice": curves, "share_of_trials": spread}, "measure"),
        {
            "Tests": cohort.tests(sessions, "rt_ms", ["schedule"]),
            "KS tests": stacked(spreads, "task"),
        },
        f"{beyond:.0%} of reaction times lie beyond the paper's axis." if beyond > 0.05 else "",
    )


def correlation(cohort: CostaCohort, prediction: Prediction) -> Content:
    trials = _predicted(cohort, prediction)
    measures = trials[["rt_ms", "p_choice"]]
    rt, p = (measures - measures.groupby(trials["run"]).transform("mean")).to_numpy().T
    products = trials.assign(both=rt * p, rt=rt**2, p=p**2)
    sums = products.groupby([*SESSION, "schedule", "run"], sort=False)[["both", "rt", "p"]].sum()
    sums = sums[(sums["rt"] > 1e-12) & (sums["p"] > 1e-12)]
    if sums.empty:
        raise LeftOut("In no block do both reaction time and choice probability vary.")
    blocks = (sums["both"] / np.sqrt(sums["rt"] * sums["p"])).rename("r")
    cells = blocks.groupby([*SESSION, "schedule"], sort=False).mean().reset_index()
    figure, (axes,) = new_figure(width_in=5.5)
    summary = cohort.study.draw_means(axes, cells, "r", "schedule", cohort.schedules)
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.set_ylabel("Correlation (Pearson's r)")
    return Content(
        f"The correlation, in each block, of reaction time with {prediction.model}'s probability "
        "of the choice made. Above 0, slower choices follow the values more closely.",
        figure,
        summary,
        {"Tests": cohort.tests(cells, "r", ["schedule"])},
    )
