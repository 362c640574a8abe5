"""Whether groups still differ on trials of equal speed: Figure 6."""

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.pages import GREY, Content, LeftOut, new_figure
from analysis.studies.costa.cohort import SESSION, CostaCohort
from analysis.studies.costa.curves import aligned, draw_curves
from analysis.studies.costa.speed import BIN_MS
from analysis.studies.stats import stacked

REPEATS = 20


def match_weights(timed: pd.DataFrame) -> Floats:
    """For trials of two groups, the share of pairings and repeats in which each one is kept."""
    stratum = timed.groupby(["schedule", timed["rt_ms"] // BIN_MS]).ngroup().to_numpy()
    rows = timed.groupby("subject").indices
    counts = {
        name: np.bincount(stratum[at], minlength=stratum.max() + 1) for name, at in rows.items()
    }
    group = timed.groupby("subject")["group"].first()
    rng = np.random.default_rng(0)
    weights = np.zeros(len(timed))
    for name, at in rows.items():
        # Keeping a stratum's first n, after a shuffle, is a draw of n without replacement.
        partners = group.index[group != group[name]]
        quotas = np.array([counts[other][stratum[at]] for other in partners])
        before = (np.cumsum(counts[name]) - counts[name])[stratum[at]]
        for _ in range(REPEATS):
            place = np.empty(len(at), int)
            place[np.argsort(stratum[at] + rng.random(len(at)))] = np.arange(len(at))
            weights[at] += (place - before < quotas).mean(axis=0) / REPEATS
    return weights


def _matched(cohort: CostaCohort) -> dict[str, pd.DataFrame]:
    """Each later group's trials together with the first group's, weighted by matching."""
    control, *others = cohort.study.groups
    if not others:
        raise LeftOut("Matching needs two groups. --subjects gives them.")
    matched = {}
    for group in others:
        timed = cohort.timed[cohort.timed["group"].isin([control, group])]
        if timed["group"].nunique() == 2:
            trials = cohort.scored[cohort.scored["group"].isin([control, group])]
            weights = pd.Series(match_weights(timed), timed.index).reindex(trials.index)
            if (weights > 0).any():
                matched[group] = trials.assign(weight=weights.fillna(0))
    if not matched:
        raise LeftOut("No group shares a schedule and reaction times with the first group.")
    return matched


def matched_curves(cohort: CostaCohort) -> Content:
    curves = {
        group: aligned(trials, "first_better", ["schedule", "group"], "weight")
        for group, trials in _matched(cohort).items()
    }
    shown = [
        (schedule, group, rows[rows["schedule"] == schedule])
        for schedule in cohort.schedules
        for group, rows in curves.items()
        if rows.loc[rows["schedule"] == schedule, "n"].any()
    ]
    figure, panes = new_figure(len(shown), columns=2, width_in=4.6, height_in=2.6)
    for axes, (schedule, group, rows) in zip(panes, shown, strict=True):
        draw_curves(axes, rows, cohort.study.looks)
        axes.set_title(f"{schedule}, matched with {group}")
    caption = (
        f"Each animal is paired with each animal of the first group, {cohort.study.groups[0]}. In "
        f"each schedule and {BIN_MS} ms bin of reaction time, the one with more trials is "
        f"subsampled to the other's count. The draw is seeded, and averaged over {REPEATS} repeats "
        "and all pairs."
    )
    return Content(caption, figure, stacked(curves, "matched_with"))


def matched_accuracy(cohort: CostaCohort) -> Content:
    matched = _matched(cohort)
    figure, panes = new_figure(len(matched), columns=2, width_in=4.2, sharey=True)
    summaries, tests, kept = {}, {}, {}
    for axes, (group, trials) in zip(panes, matched.items(), strict=True):
        shares = trials.groupby("group", sort=False)["weight"].mean()
        kept[group] = (100 * shares).reset_index(name="trials kept (%)")
        trials = trials.dropna(subset="correct")
        weighted = trials.assign(correct=trials["correct"] * trials["weight"])
        sums = weighted.groupby([*SESSION, "schedule"], sort=False)[["correct", "weight"]].sum()
        cells = (sums["correct"] / sums["weight"]).dropna().reset_index(name="correct")
        summaries[group] = cohort.study.draw_means(
            axes, cells, "correct", "schedule", cohort.schedules
        )
        tests[group] = cohort.tests(cells, "correct", ["schedule"])
        axes.axhline(0.5, color=GREY, linewidth=0.5)
        axes.set(title=f"Matched with {group}", ylabel="Correct choices (fraction)")
    return Content(
        "Trials are matched as for the curves. A difference that goes away here came with a "
        "difference in speed.",
        figure,
        stacked(summaries, "matched_with"),
        {"Trials kept": stacked(kept, "matched_with"), "Tests": stacked(tests, "matched_with")},
    )
