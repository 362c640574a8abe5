"""Which model fits best: Table 1, exceedance, and the n-back regressions."""

import numpy as np
import pandas as pd
from scipy import special

from analysis.arrays import Floats
from analysis.comparison import pooled_bic, rank_models
from analysis.pages import GREY, PALETTE, Content, look, new_figure
from analysis.studies.clarke.cohort import Period
from analysis.studies.lagged import LAGS, lagged, logit_weights

_RIDGE = 0.01  # An animal that never switches separates perfectly, and has no finite fit.
_BEST_SHOWN = 10


def _ranking(period: Period) -> pd.DataFrame:
    return rank_models(period.fits).sort_values("pooled_bic", kind="stable", ignore_index=True)


def table_1(period: Period) -> Content:
    overall = _ranking(period)
    fits = period.cohort.study.with_group(period.fits)
    table = overall[["model", "n_parameters"]].copy()
    rankings = {"": overall}
    if period.groups.nunique() > 1:
        for group, own in fits.groupby("group", sort=False):
            rankings[f", {group}"] = rank_models(own.drop(columns="group"))
    for name, ranking in rankings.items():
        rows = ranking.set_index("model").loc[table["model"]]
        table[f"BIC{name}"] = rows["pooled_bic"].to_numpy()
        table[f"rank{name}"] = rows["pooled_rank"].to_numpy()
    table["AICc"], table["loglik"] = overall["aicc"], overall["loglik"]
    return Content(
        f"{period.scope} Every model is fitted to each animal by MAP. BIC is pooled as in the "
        "paper: -2 LL + (parameters x animals) ln(trials of all those animals), so the groups' "
        "values do not add up to the overall one. Lower is better.",
        data=fits,
        tables={"Models": table},
        warning=" ".join(overall.attrs["notes"]),
    )


def exceedance(period: Period) -> Content:
    ranking = _ranking(period)
    ranking["bic_above_best"] = ranking["pooled_bic"] - ranking["pooled_bic"].min()
    likeliest = ranking.index == ranking["exceedance"].idxmax()
    shown = ranking[(ranking.index < _BEST_SHOWN) | likeliest]
    figure, panes = new_figure(2, width_in=4.6, height_in=3.2)
    for axes, column, label, digits in (
        (panes[0], "bic_above_best", "Pooled BIC above the best", 0),
        (panes[1], "exceedance", "Exceedance probability", 3),
    ):
        bars = axes.barh(shown["model"], shown[column], color=PALETTE[0], height=0.6)
        axes.bar_label(bars, fmt=f"%.{digits}f", padding=3, fontsize=9)
        axes.set(xlabel=label, xlim=(0, 1.15 * max(1.0, shown[column].max())), yinverted=True)
    return Content(
        f"{period.scope} The best of {len(ranking)} models by BIC. Exceedance is the probability "
        "that a model is the commonest of them all among such animals (Stephan et al. 2009), with "
        "-BIC/2 as each animal's log evidence. With few animals it stays well below 1 even when "
        "they all agree.",
        figure,
        ranking[["model", "pooled_bic", "bic_above_best", "share_won", "exceedance"]],
    )


def logit_loglik(signed: Floats) -> float:
    """The log-likelihood of the best conditional logit."""
    return float(special.log_expit(signed @ logit_weights(signed, _RIDGE)).sum())


def n_back(period: Period) -> Content:
    animals = [lagged(own, "stimulus") for _, own in period.trials.groupby("subject")]
    rows = []
    for family, terms in (("outcomes", [0]), ("choices", [1]), ("outcomes and choices", [0, 1])):
        for lags in LAGS:
            z = lags * len(terms)
            loglik = sum(
                logit_loglik(np.hstack([each[term][:, :lags] for term in terms]))
                for each in animals
            )
            bic = pooled_bic(loglik, z, len(animals), len(period.trials))
            rows.append((f"{lags}-back {family}", z, loglik, bic, family, lags))
    columns = ["model", "n_parameters", "loglik", "pooled_bic"]
    logits = pd.DataFrame(rows, columns=[*columns, "family", "lags"])
    learners = _ranking(period)
    table = pd.concat([logits, learners[columns].assign(family="learning model")])
    table = table.sort_values("pooled_bic", kind="stable").reset_index(drop=True)
    table.insert(0, "rank", table["pooled_bic"].rank(method="min").astype(int))

    figure, (axes,) = new_figure(width_in=7, height_in=3.4)
    for place, (family, curve) in enumerate(logits.groupby("family", sort=False)):
        # The first colours stand for the groups in every other figure.
        axes.plot(curve["lags"], curve["pooled_bic"], label=f"past {family}", **look(place + 2))
    best = learners.iloc[0]
    axes.axhline(best["pooled_bic"], color=GREY, linestyle="--", label=best["model"])
    axes.set(xlabel="Trials back", ylabel="Pooled BIC", xticks=LAGS)
    return Content(
        f"{period.scope} Each animal's choice of stimulus is regressed on its last n outcomes, "
        "choices, or both, on the same trials as the learning models. The dashed line is the best "
        "of those. Lower is better.",
        figure,
        table,
        {"The best of each family": table.drop_duplicates("family")[["rank", *columns]]},
    )
