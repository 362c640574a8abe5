"""The paper's model against others: which predicts best, and Figure 4's effects under each.

Each is fitted once to all of an animal's trials in a task.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.comparison import rank_models
from analysis.fitting import fit, predict
from analysis.fitting.inputs import usable_models
from analysis.models import FAMILIES, MODELS, Model, resolve
from analysis.models.history import encode
from analysis.pages import GREY, Content, LeftOut, facets, look
from analysis.studies.costa.cohort import PAPERS_MODEL, PHASES, CostaCohort, Prediction
from analysis.studies.costa.learning import LOG_BETA
from analysis.studies.stats import Row, group_tests, one_sample_tests

ANIMAL = ["subject", "task"]
FOLDS = 2
# Thousands of trials leave few local optima, and each model also starts from those it contains.
_STARTS = 4
# In log-likelihood per trial. A model with spare parameters can gain this much by chance.
_CLEARLY_BETTER = 0.001
_FIGURE_4 = ("alpha_pos", "alpha_neg", "beta")
_EFFECT = ["task", "effect", "parameter"]
_TEST = ["ci95_low", "ci95_high", "effect_size", "p"]


@dataclass(frozen=True)
class Rivals:
    cohort: CostaCohort

    @cached_property
    def models(self) -> list[Model]:
        """The paper's five, the extended family and the user's. A named one must be usable."""
        study = self.cohort.study
        names = ["costa2016", "extended", *study.models]
        return usable_models(names, encode(study.trials).why_unusable)[0]

    @cached_property
    def trials(self) -> pd.DataFrame:
        trials = self.cohort.trials
        trials = trials[trials.groupby(ANIMAL)["run"].transform("nunique") >= FOLDS]
        if trials.empty:
            raise LeftOut(f"No animal has {FOLDS} full blocks of a task.")
        return trials

    def fit(self, models: Sequence[Model], **options: Any) -> pd.DataFrame:
        """A row for each animal, task and model, by maximum likelihood."""
        study = self.cohort.study
        options |= {"method": "ml", "starts": _STARTS, "flags": False, "scheduler": study.scheduler}
        return fit(self.trials, models, by=ANIMAL, **options)

    @cached_property
    def fits(self) -> pd.DataFrame:
        return self.fit(self.models, folds=FOLDS)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Indexed by model, with the best on held-out trials first."""
        ranking = rank_models(self.fits).set_index("model")
        return ranking.sort_values("heldout_loglik", ascending=False, kind="stable")

    @cached_property
    def best(self) -> str:
        """The best on held-out trials, of the paper's model and those that clearly beat it."""
        ranking, papers = self.ranking, self.ranking.loc[PAPERS_MODEL]
        gains = ranking["heldout_loglik"] > papers["heldout_loglik"] + _CLEARLY_BETTER
        better = ranking.index[gains & (ranking["bic"] < papers["bic"])]
        return str(better[0]) if len(better) else PAPERS_MODEL

    @cached_property
    def shown(self) -> list[Model]:
        """Those under which the effects are shown again: the best, then any that the user named."""
        usable = {model.name: model for model in self.models}
        named = [name for name in self.cohort.study.models if name.strip().lower() not in FAMILIES]
        try:
            names = [self.best, *(model.name for model in (resolve(named) if named else ()))]
        except LeftOut:
            return []
        return [usable[name] for name in dict.fromkeys(names) if name != PAPERS_MODEL]

    def prediction(self, model: Model) -> Prediction:
        predicted = cache(lambda: predict(self.trials, model, self.fits))
        return Prediction(model.name, "animal and task", predicted)

    @property
    def warning(self) -> str:
        """A warning if the paper's model is not the best, and else nothing."""
        if not self.shown or self.best == PAPERS_MODEL:
            return ""
        scores = self.ranking["heldout_loglik"]
        return (
            f"The paper's model, {PAPERS_MODEL}, is not the one that best predicts these animals. "
            f"{self.best} is: on held-out trials its log-likelihood is {scores[self.best]:.3f} a "
            f"trial, against {scores[PAPERS_MODEL]:.3f}. An effect on {PAPERS_MODEL}'s parameters "
            "may come from its misfit, so see 'The effects under each model'."
        )


def per_animal(rivals: Rivals) -> Content:
    study, ranking = rivals.cohort.study, rivals.ranking
    fits = study.with_group(rivals.fits)
    papers = fits[fits["model"] == PAPERS_MODEL].set_index(ANIMAL)["heldout_loglik"]
    fits["gain"] = fits["heldout_loglik"] - fits[ANIMAL].join(papers, ANIMAL)["heldout_loglik"]
    names, styles = list(ranking.index), study.looks
    height_in = 1.2 + 0.3 * len(names)
    figure, panes = facets(fits, "task", sort=True, width_in=5.4, height_in=height_in, sharex=True)
    for axes, task, rows in panes:
        for place, (group, own) in enumerate(rows.groupby("group", sort=False)):
            y = own["model"].map(names.index) + 0.6 * ((place + 0.5) / len(styles) - 0.5)
            axes.plot(own["gain"], y, linestyle="", alpha=0.7, label=group, **styles[group])
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set_yticks(range(len(names)), names)
        axes.set(title=task.capitalize(), ylim=(len(names) - 0.4, -0.6))
        axes.set_xlabel(f"Held-out log-likelihood per trial, above {PAPERS_MODEL}")

    table = ranking[["n_parameters", "n_trials", "heldout_loglik", "loglik", "bic"]].assign(
        bic_above_best=ranking["bic"] - ranking["bic"].min(),
        won_by_bic_percent=100 * ranking["share_won"],
    )
    verdict = "" if rivals.warning else f" No model clearly beats the paper's, {PAPERS_MODEL}."
    return Content(
        "Each model has one set of parameters for each animal and task. A mark is an animal, and "
        "further right is better. Alternate sessions (or blocks, if there is one session) are held "
        "out, and scored by a fit to the others. A model displaces the paper's if it gains over "
        f"{_CLEARLY_BETTER} a trial there, and has the lower BIC too." + verdict,
        figure,
        fits,
        {"Models": table.reset_index()},
        " ".join([rivals.warning, *(n for n in ranking.attrs["notes"] if "no fit" in n)]).strip(),
    )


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


def _effects(rivals: Rivals, model: Model) -> Iterator[Row]:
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
            tests = group_tests(own.assign(size=_scaled(name, own[name])), "size", by_session=False)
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
        _draw_effects(table, [model.name for model in models]),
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


def _draw_effects(table: pd.DataFrame, models: list[str]) -> Figure:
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
