"""Running the chains, with nutpie's NUTS over our own likelihood."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.errors import InputError
from analysis.fitting.group import GroupFitter
from analysis.fitting.inputs import encode_for_fit, model_for, usable_models
from analysis.fitting.settings import FitSettings
from analysis.hierarchical.density import OPEN_RANGE, Density
from analysis.hierarchical.posterior import Posterior, import_quietly, named_draws
from analysis.models import Model, Name, resolve_one
from analysis.models.definition import base_name
from analysis.parallel import map_work
from analysis.table import tidy
from analysis.table.headers import listing
from analysis.table.subjects import read_subjects

SdPrior = Literal["scaled", "half-cauchy"]

CHAINS = 4
_FEWEST_DRAWS, _MOST_DRAWS = 20, 100_000


class Effort(NamedTuple):
    draws: int  # per chain
    target_accept: float = 0.92


# The second is for the few data sets on which the first does not converge.
EFFORTS = (Effort(1500), Effort(6000, 0.98))


def missing_extra() -> str | None:
    """What must be installed before a fit can be sampled, if anything."""
    if find_spec("nutpie") and find_spec("arviz"):
        return None
    return "The hierarchical fit needs nutpie and ArviZ. Install choicerig with its bayes extra."


def fit_hierarchical(
    trials: pd.DataFrame,
    model: Name = "Delta1C-LC",
    *,
    groups: "Mapping[Any, str] | pd.Series | None" = None,
    units: "pd.Series | None" = None,
    sd_prior: SdPrior = "scaled",
    seed: int = 0,
    draws: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Posterior:
    """Sample each subject's parameters, each group's means and the SDs that the groups share.

    `groups` maps subjects to groups, and a difference is a later group minus an earlier one.
    Without it they come from a `group` column, controls first, or all subjects are one group.
    `units` labels each trial with what takes its subject's place, as `fit_sessions` does.
    `sd_prior` is "scaled", a half-normal with a fifth of the parameter's range, or the paper's
    "half-cauchy" with scale 5, which a parameter with no upper bound always has. `options` are
    bounds, priors, fix, vary, start_value and carry_over, as for `fit`.
    `draws` fixes the length of each of the four chains; by default a fit that has not converged is
    sampled once more, longer and more finely. `jobs`, `scheduler` and `progress` are as for
    `fit`. Check the result's `.reliable` before you use it::

        table = analysis.fit_hierarchical(trials, "Forgetting").table()
    """
    if reason := missing_extra():
        raise InputError(reason)
    if draws is not None and not _FEWEST_DRAWS <= draws <= _MOST_DRAWS:
        raise InputError(f"The number of draws must be from {_FEWEST_DRAWS} to {_MOST_DRAWS:,}.")
    if seed < 0:
        raise InputError("The seed must be a whole number, 0 or more.")
    if sd_prior not in ("scaled", "half-cauchy"):
        raise InputError(f"The SD's prior must be scaled or half-cauchy, not {sd_prior!r}.")
    trials = tidy(trials)
    model = resolve_one(model)
    membership = _membership(trials, groups) if units is None else pd.Series(groups)
    density = density_of(trials, model, membership, sd_prior, units, **options)
    model = density.likelihoods[0].model
    heavy_tailed = list(compress(model.parameters, density.ranges[:, -1] == 0))
    seeds = np.random.SeedSequence(seed).generate_state(CHAINS).tolist()
    for effort in EFFORTS if draws is None else (Effort(draws),):
        chains = map_work(
            partial(_chain, density, effort),
            seeds,
            jobs=jobs,
            scheduler=scheduler,
            progress=f"Sampling {CHAINS} chains of {effort.draws:,} draws" if progress else None,
        )
        values, divergences = zip(*chains, strict=True)
        named = named_draws(model, membership, np.stack(values))
        posterior = Posterior(model, named, sum(divergences), heavy_tailed)
        if posterior.reliable:
            break
    return posterior


def density_of(
    trials: pd.DataFrame,
    model: Model,
    membership: pd.Series,
    sd_prior: SdPrior = "scaled",
    units: "pd.Series | None" = None,
    **options: Any,
) -> Density:
    """The log density of a tidy table. `membership` gives the subjects' order and groups."""
    if idle := options.keys() & {"method", "starts", "folds"}:
        raise InputError(f"The hierarchical fit has no {idle.pop()}. Leave that option out.")
    settings = FitSettings(**options, method="map", flags=False)
    history, settings = encode_for_fit(trials, [model], settings)
    usable_models(model, history.why_unusable)
    settings.check([model], history.graded)
    unvaried, model = model, model_for(model, settings, history)
    if not model.parameters:
        raise InputError(f"{model.name} has no parameters, so there is nothing to sample.")
    subjects = (trials["subject"] if units is None else units).to_numpy()
    alone = replace(settings, vary={})
    groups = [GroupFitter(history[np.flatnonzero(subjects == s)], alone) for s in membership.index]
    fits = pd.DataFrame([group.fit(unvaried) for group in groups], membership.index)
    if len(failed := fits.index[fits["loglik"].isna()]):
        raise InputError(
            f"{model.name} gives the choices of {listing(failed)} no probability at any "
            "parameters. Check the model for a division by zero or the like."
        )
    ranges = []
    for name, searched in settings.parameters_of(model).items():
        own = model.parameters[name]
        low, high = settings.bounds.get(base_name(name), (own.low, own.high))
        if high == math.inf and searched.prior.kind == "flat":
            high = max(low, 0) + OPEN_RANGE
        is_scaled = sd_prior == "scaled" and high < math.inf
        ranges.append([low, high, *searched.prior.coefficients, is_scaled])
    likelihoods = [group.likelihood(model) for group in groups]
    group_of = pd.factorize(membership)[0].astype(np.int64)
    fitted = fits[list(map(base_name, model.parameters))].to_numpy(float)
    return Density(likelihoods, group_of, np.array(ranges), fitted)


def _membership(trials: pd.DataFrame, groups: "Mapping[Any, str] | pd.Series | None") -> pd.Series:
    if groups is None:
        return read_subjects(None, trials)["group"]
    if not isinstance(groups, Mapping | pd.Series):
        raise InputError('Give groups by subject, like {"m1": "control", "m2": "lesion"}.')
    given = pd.Series(groups, dtype=object).dropna().astype(str).rename(index=str)
    present = trials["subject"].unique()
    if absent := [subject for subject in present if (given.index == subject).sum() != 1]:
        raise InputError(f"groups must give exactly one group for {listing(absent)}.")
    return given[given.index.isin(present)]


def _chain(density: Density, effort: Effort, seed: int) -> tuple[Floats, int]:
    """One chain's draws and its divergences. A chain to a process, since the density is Python."""
    nutpie = import_quietly("nutpie")
    size = math.prod(density.shape)
    compiled = import_quietly("nutpie.compiled_pyfunc").from_pyfunc(
        size,
        lambda: density,
        lambda *_: lambda position: {"values": density.values(position).ravel()},
        [np.dtype(np.float64)],
        [(size,)],
        ["values"],
        make_initial_point_fn=lambda start: np.random.default_rng(start).uniform(-1.5, 1.5, size),
    )
    trace = nutpie.sample(
        compiled,
        draws=effort.draws,
        tune=min(effort.draws, 1000),
        target_accept=effort.target_accept,
        chains=1,
        cores=1,
        seed=seed,
        save_warmup=False,
        progress_bar=False,
    )
    values = trace.posterior["values"].to_numpy().reshape(-1, *density.shape)
    return values, int(trace.sample_stats["diverging"].sum())
