"""The paper's model against others, each fitted once to all of an animal's trials in a task."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import pandas as pd

from analysis.comparison import rank_models
from analysis.fitting import fit, predict
from analysis.fitting.inputs import usable_models
from analysis.models import FAMILIES, Model, resolve
from analysis.models.history import encode
from analysis.pages import GREY, Content, LeftOut, facets
from analysis.studies.costa.cohort import PAPERS_MODEL, CostaCohort, Prediction

ANIMAL = ["subject", "task"]
FOLDS = 2
# Thousands of trials leave few local optima, and each model also starts from those it contains.
_STARTS = 4
# In log-likelihood per trial. A model with spare parameters can gain this much by chance.
_CLEARLY_BETTER = 0.001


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
        p_choice = cache(lambda: predict(self.trials, model, self.fits)["p_choice"])
        return Prediction(model.name, "animal and task", p_choice)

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
