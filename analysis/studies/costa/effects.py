"""Figure 4's effects under the paper's model and under its rivals, side by side."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.models import MODELS, Model
from analysis.pages import GREY, Content, LeftOut, facets, look
from analysis.studies.costa.cohort import PAPERS_MODEL, PHASES
from analysis.studies.costa.learning import LOG_BETA
from analysis.studies.costa.rivals import ANIMAL, Rivals
from analysis.studies.stats import group_tests, one_sample_tests

_FIGURE_4 = ("alpha_pos", "alpha_neg", "beta")
_EFFECT = ["task", "effect", "parameter"]
_TEST = ["ci95_low", "ci95_high", "effect_size", "p"]


def _named(parameter: str) -> str:
    return LOG_BETA if parameter == "beta" else parameter


def _scaled(parameter: str, values: pd.Series) -> pd.Series:
    return np.log1p(values.clip(lower=0)) if parameter == "beta" else values


def _within_animals(rivals: Rivals, model: Model) -> Iterator[tuple[str, str, pd.Series]]:
    """Each effect and parameter, and its size by animal and task."""
    plain = rivals.fits[rivals.fits["model"] == model.name].set_index(ANIMAL)
    has_rates = set(_FIGURE_4) <= set(model.parameters)
    if has_rates:
        yield "alpha_pos - alpha_neg", "learning rate", plain["alpha_pos"] - plain["alpha_neg"]
    names = _FIGURE_4 if has_rates else tuple(model.parameters)
    trials = rivals.trials
    schedules = set(trials.loc[trials["task"] == "stochastic", "schedule"])
    for column, levels in (
        ("phase", PHASES[::-1]),
        ("schedule", [name for name in rivals.cohort.schedules if name in schedules]),
    ):
        if len(levels) < 2 or not names:
            continue
        fits = rivals.fit([model], vary=dict.fromkeys(names, column)).set_index(ANIMAL)
        ends = levels[0], levels[-1]
        seen = trials.groupby([*ANIMAL, column]).size().unstack().reindex(columns=ends)
        if (has_both := seen.notna().all(axis=1)).any():
            for name in names:
                one, other = (_scaled(name, fits[f"{name}[{end}]"]) for end in ends)
                yield " - ".join(ends), _named(name), (one - other)[has_both.index[has_both]]


def _effects(rivals: Rivals, model: Model) -> Iterator[dict[str, object]]:
    """A row for each effect: within animals, with all groups together, then between groups."""
    for effect, parameter, sizes in _within_animals(rivals, model):
        for task, own in sizes.dropna().reset_index(name="size").groupby("task"):
            tests = one_sample_tests(own.assign(group="all"), "size")[_TEST].to_dict("records")
            sizes = own["size"]
            row = {"task": task, "effect": effect, "parameter": parameter, "n": len(own)}
            row |= {"above_zero": (sizes > 0).sum(), "estimate": sizes.mean(), "sem": sizes.sem()}
            yield row | (tests[0] if tests else {})
    fits = rivals.cohort.study.with_group(rivals.fits[rivals.fits["model"] == model.name])
    for task, own in fits.groupby("task"):
        for name in model.parameters:
            tests = group_tests(own.assign(size=_scaled(name, own[name])), "size", units=["animal"])
            for row in tests[tests["test"] == "t"].to_dict("records"):
                sem = row["estimate"] / row["statistic"] if row["statistic"] else np.nan
                yield row | {"task": task, "parameter": _named(name), "sem": sem}


def under_each_model(rivals: Rivals) -> Content:
    models = [MODELS[PAPERS_MODEL], *rivals.shown]
    table = pd.DataFrame(
        [row | {"model": model.name} for model in models for row in _effects(rivals, model)],
        columns=[*_EFFECT, "model", "n", "above_zero", "estimate", "sem", *_TEST],
    )
    if table.empty:
        raise LeftOut(f"{PAPERS_MODEL} could not be fitted to any animal.")
    order = [table.groupby(_EFFECT[:depth], sort=False).ngroup() for depth in (3, 2)]
    table = table.iloc[np.lexsort([*order, table["task"]])].reset_index(drop=True)
    return Content(
        "Each model is fitted once to all of an animal's trials in a task. For the effects of "
        "phase and of schedule, the rates and beta (or all the parameters of a model that lacks "
        "them) take a value for each level, over one shared history. Marks are means over "
        "animals, bars are 1 SEM, and the tests are by animal. Effects within animals pool the "
        "groups, and above_zero counts the animals in which one is positive. An effect that holds "
        "only under the worse model says more of that model than of the animals.",
        _draw(table, [model.name for model in models]),
        table,
        {"Effects": table.drop(columns="sem")},
        _not_robust(table, rivals.best),
    )


def _not_robust(table: pd.DataFrame, best: str) -> str:
    """Names the effects that are clear under the paper's model, and not kept by the best one."""
    papers, rival = (table[table["model"] == m].set_index(_EFFECT) for m in (PAPERS_MODEL, best))
    unanimous = (papers["above_zero"] == 0) | (papers["above_zero"] == papers["n"])
    kept = (rival["estimate"].reindex(papers.index) / papers["estimate"])[
        unanimous | (papers["p"] < 0.05)
    ]
    fates = {"change sign": kept < 0, "lose over half of their size": kept.between(0, 0.5)}
    return " ".join(
        f"Under {best}, which predicts better, these effects {fate}: "
        + "; ".join(f"{name}, {effect} ({task})" for task, effect, name in kept.index[which])
        + "."
        for fate, which in fates.items()
        if which.any()
    )


def _draw(table: pd.DataFrame, models: list[str]) -> Figure:
    by = ["task", "effect"]
    tallest = table.groupby(by)["parameter"].nunique().max()
    figure, panes = facets(table, by, width_in=3.6, height_in=1.1 + 0.3 * tallest)
    for axes, (task, effect), rows in panes:
        names = list(rows["parameter"].unique())
        for model, own in rows.groupby("model", sort=False):
            place = models.index(model)
            y = own["parameter"].map(names.index) + 0.6 * ((place + 0.5) / len(models) - 0.5)
            # The first colours stand for the groups in every other figure.
            style = look(place + 3)
            axes.errorbar(own["estimate"], y, xerr=own["sem"], linestyle="", label=model, **style)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_yticks(range(len(names)), names)
        axes.set(title=f"{effect}\n{task}", xlabel="Difference", ylim=(len(names) - 0.4, -0.6))
        axes.locator_params(axis="x", nbins=4)
    return figure
