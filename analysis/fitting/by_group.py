"""`fit` and `likelihood`: any models, on any grouping of a trial table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, groupby
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.fitting import inputs
from analysis.fitting.group import GroupFitter
from analysis.fitting.inputs import By
from analysis.fitting.settings import FitSettings, Row, columns_for
from analysis.models import Model, Name, Names, resolve, resolve_one
from analysis.models.definition import base_name, refuse_unknown_parameters
from analysis.models.history import ChoiceHistory, encode
from analysis.models.likelihood import Likelihood
from analysis.parallel import map_work
from analysis.table import tidy

_MANY_GROUPS = 32  # with fewer, groups alone would leave cores idle and the progress bar still
_FOR_SEARCHING = ("method", "bounds", "priors", "starts", "folds")


def fit(
    trials: pd.DataFrame,
    model: Names = "FeedbackRL",
    *,
    by: By = "subject",
    at: Mapping[str, float] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Fit models to each group of `trials`, and give a row per group and model.

    `model` is a name, a family, "all", a Python file, or a list of these. `by` names the columns
    that make a group; with none, all trials share one set of parameters. `at` scores given
    parameters and fits nothing. `jobs` is the number of cores, `scheduler` a Dask address, and
    `progress` shows a bar. None of those three changes a result.

    `options` are those of `choicerig fit` and `compare`: `method="map"`, `vary={"alpha": "cond"}`,
    `fix={"beta": 5}`, `bounds={"beta": (0, 20)}`, `priors={"beta": "gamma(2,3)"}`, `start_value`,
    `carry_over=False`, `starts` and `folds`. `intervals=True` adds the 95% intervals.

    The columns are those of `by`, then model, method, n_trials, loglik (without the prior), bic,
    the parameters, n_parameters and flags. `attrs["notes"]` names any model that was left out::

        fits = analysis.fit(trials, "FeedbackRL", by="subject,session", intervals=True)
    """
    trials = tidy(trials)
    history, settings = inputs.encode_for_fit(trials, resolve(model), FitSettings(**options))
    models, notes = inputs.usable_models(model, history.why_unusable)
    settings.check(models, history.graded)
    keys, rows = inputs.split(trials, inputs.by_columns(trials, by, models))
    notes += inputs.check_groups(history, list(keys.columns), rows)
    if not all(has_choice := [bool(history.scored[each].any()) for each in rows]):
        notes.append(f"Groups left out for having only forced trials: {has_choice.count(False):,}.")
        keys, rows = keys[has_choice], list(compress(rows, has_choice))
    if forced := np.count_nonzero(~history.scored):
        notes.append(f"Forced trials, which are learned from and not scored: {forced:,}.")
    parts = [history[each] for each in rows]
    as_fitted = [inputs.model_for(each, settings, history) for each in models]
    if at is not None:
        if any(getattr(settings, name) for name in _FOR_SEARCHING):
            raise InputError(
                "--at fits nothing, so leave out the method, bounds, priors, starts and folds."
            )
        refuse_unknown_parameters([n for n in at if base_name(n) not in settings.vary], as_fitted)
        refuse_unknown_parameters([n for n in at if n != base_name(n)], as_fitted)
        groups = (GroupFitter(part, settings) for part in parts)
        scores = [[group.score(each, at) for each in models] for group in groups]
        columns = columns_for(as_fitted, replace(settings, intervals=False))
        return inputs.fits_table(keys, scores, columns, notes)

    if settings.folds:
        for part in parts:
            inputs.assign_folds(part, settings.folds)  # to refuse before any work is done
    inputs.compile_for(as_fitted, history)  # here, so that the workers find it in the cache
    batches = _batches(models, settings) if len(rows) < _MANY_GROUPS else [models]
    results = map_work(
        partial(_fit_group, settings),
        [(part, batch) for part in parts for batch in batches],
        scheduler=scheduler,
        progress="Fitting" if progress else None,
        **inputs.workers_for(jobs, len(trials), len(rows), as_fitted, settings),
    )
    done = [row for result in results for row in result]
    per_group = [done[i : i + len(models)] for i in range(0, len(done), len(models))]
    return inputs.fits_table(keys, per_group, columns_for(as_fitted, settings), notes)


def _batches(models: Sequence[Model], settings: FitSettings) -> list[list[Model]]:
    """Split one group's work. Under ml a family stays together, since its fits share starts."""
    runs = groupby(models, lambda m: m.family if settings.method_for(m) == "ml" else m.name)
    return [list(batch) for _, batch in runs]


def _fit_group(settings: FitSettings, work: tuple[ChoiceHistory, Sequence[Model]]) -> list[Row]:
    history, models = work
    group = GroupFitter(history, settings)
    return [group.fit(model) for model in models]


def likelihood(trials: pd.DataFrame, model: Name) -> Likelihood:
    """The likelihood of a table under a model, for an optimiser or a sampler of your own.

    Give it one subject's rows for that subject's likelihood. Ranges and priors are in
    `.model.parameters`: each has `.low`, `.high` and `.prior` (`.kind`, `.a`, `.b`).
    """
    model = resolve_one(model)
    history = encode(tidy(trials), [model])
    inputs.usable_models(model, history.why_unusable)
    return Likelihood(model, history)


def group_columns(fits: pd.DataFrame) -> list[str]:
    """The columns of a table of fits that name its groups: those before `model`."""
    if "model" not in fits:
        raise InputError("This is not a table of fits: it has no model column.")
    before = fits.columns[: fits.columns.get_loc("model")]
    return [name for name in before if not str(name).startswith("Unnamed: ")]
