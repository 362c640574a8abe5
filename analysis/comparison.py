"""Ranking models on identical trials: BIC, pooled BIC, AICc, wins and exceedance probability."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from analysis.arrays import Floats
from analysis.errors import InputError
from analysis.fitting import fit
from analysis.fitting.by_group import group_columns
from analysis.fitting.inputs import By
from analysis.models import Names

_TIE = 1e-6


def compare(
    trials: pd.DataFrame, models: Names = "all", *, by: By = "subject", **options: Any
) -> pd.DataFrame:
    """Fit `models` to each group of `trials`, and rank them.

    The arguments are those of `fit`::

        ranking = analysis.compare(trials, "extended", folds=2)
    """
    return rank_models(fit(trials, models, by=by, **{"flags": False, **options}))


def rank_models(fits: pd.DataFrame, unit: Sequence[str] | None = None) -> pd.DataFrame:
    """Rank the models of a table from `fit` or `fit_cells`, the lowest summed BIC first.

    `unit` names the columns over which wins and exceedance are counted; by default each fitted
    group is one. For `fit_cells`, ["subject", "session"] sums each session's cells first. A group
    in which any model failed is left out for all, and `attrs["notes"]` says so.
    """
    by = group_columns(fits)
    notes = list(fits.attrs.get("notes", ()))
    unit = by if unit is None else unit
    fits = fits.assign(_group=_numbered(fits, by), _unit=_numbered(fits, unit))
    groups = fits.groupby("_group")
    if fits.duplicated(["_group", "model"]).any() or groups["n_trials"].nunique().max() > 1:
        raise InputError("Models can be ranked only on identical trials, with one fit of each.")
    usable = groups["loglik"].transform("count") == fits["model"].nunique()
    if not usable.all():
        failed = ", ".join(fits.loc[fits["loglik"].isna(), "model"].unique()) or "a model"
        if not usable.any():
            raise InputError(f"No group has a fit of every model. Compare without {failed}.")
        lost = fits.loc[~usable, "_group"].nunique()
        notes.append(f"Groups left out for every model because {failed} has no fit: {lost:,}.")
    fits = fits[usable]

    table = fits.groupby("model", sort=False).agg(
        method=("method", "first"),
        n_parameters=("n_parameters", "max"),
        n_trials=("n_trials", "sum"),
        loglik=("loglik", "sum"),
        bic=("bic", "sum"),
    )
    n = int(table["n_trials"].iloc[0])
    k = fits.groupby("model")["n_parameters"].sum()
    table["pooled_bic"] = pooled_bic(table["loglik"], k, 1, n)
    table["pooled_rank"] = table["pooled_bic"].rank(method="min").astype(int)
    table["aicc"] = 2 * k - 2 * table["loglik"] + 2 * k * (k + 1) / (n - k - 1).where(n > k + 1)
    bic = fits.groupby(["_unit", "model"])["bic"].sum().unstack()[table.index].to_numpy(float)
    wins = bic <= bic.min(axis=1, keepdims=True) + _TIE
    table["share_won"] = (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0)
    table["exceedance"] = exceedance(model_frequencies(-bic / 2))
    if "heldout_loglik" in fits:
        weighted = (fits["heldout_loglik"] * fits["n_trials"]).groupby(fits["model"])
        table["heldout_loglik"] = weighted.sum(skipna=False) / table["n_trials"]
    table = table.sort_values("bic", kind="stable").reset_index()
    table.insert(0, "rank", table["bic"].rank(method="min").astype(int))
    table.attrs = {"notes": tuple(notes)}
    return table


def _numbered(fits: pd.DataFrame, columns: Sequence[str]) -> Any:
    return fits.groupby(list(columns), sort=False, dropna=False).ngroup() if columns else 0


def pooled_bic(loglik: float, parameters: int, subjects: int, trials: int) -> float:
    """The BIC of Clarke et al. 2014, which charges every subject's parameters for all trials."""
    return -2 * loglik + parameters * subjects * math.log(trials)


def model_frequencies(log_evidence: Floats) -> Floats:
    """The Dirichlet posterior of Stephan et al. 2009, from subjects by models."""
    alpha = np.ones(log_evidence.shape[1])
    for _ in range(10_000):
        before = alpha
        alpha = 1 + special.softmax(log_evidence + special.digamma(alpha), axis=1).sum(axis=0)
        if np.abs(alpha - before).max() < 1e-9:
            break
    return alpha


def exceedance(alpha: Floats) -> Floats:
    """The probability that each share of a Dirichlet is the largest.

    The shares are independent gammas over their sum, so this is one integral per model: its
    gamma's density times the chance that all the others lie below.
    """
    top = alpha.max()
    x = np.linspace(max(top - 10 * math.sqrt(top), 0), top + 10 * math.sqrt(top) + 25, 8001)
    below = special.gammainc(alpha[:, None], x)
    middle = special.gammainc(alpha[:, None], (x[1:] + x[:-1]) / 2)
    largest: Floats = np.array(
        [(np.diff(below[k]) * np.delete(middle, k, 0).prod(0)).sum() for k in range(len(alpha))]
    )
    return largest / math.fsum(largest)
