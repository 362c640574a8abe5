"""`fit` and `predict`: any models, on any grouping of a trial table."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.fitting.group import Group, Row, columns_for
from analysis.fitting.inputs import (
    By,
    by_columns,
    compile_for,
    fits_table,
    jobs_for,
    split,
    usable_models,
)
from analysis.fitting.settings import Settings
from analysis.models import Model, Name, Names, resolve_one
from analysis.models.definition import refuse_unknown_parameters
from analysis.models.history import History, encode
from analysis.models.kernel import Floats
from analysis.models.likelihood import lacks_sides
from analysis.parallel import map_work
from analysis.table import tidy

_MANY_GROUPS = 32  # with fewer, groups alone would leave cores idle and the progress bar still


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
    """Fit models to each group of trials, and give a row per group and model.

    `model` is a name, a family, "all", a Python file, or a list of these. `by` names the columns
    that make a group; with none, all trials share one set of parameters. `at` scores given
    parameters and fits nothing. `options` are method, bounds, priors, start_value, carry_over,
    starts and intervals: see `Settings`. `jobs`, `scheduler` and `progress` are those of
    `analysis.parallel.map_work`, and change no result.

    The columns are those of `by`, then model, method, n_trials, loglik (without the prior), bic,
    the parameters, n_parameters and flags. `attrs["notes"]` names any model that was left out.
    """
    trials, settings = tidy(trials), Settings(**options)
    models, notes = usable_models(model, partial(lacks_sides, trials))
    settings.check(models)
    keys, rows = split(trials, by_columns(trials, by, models))
    history = encode(trials)
    if at is not None:
        if settings.method or settings.bounds or settings.priors or settings.starts:
            raise InputError(
                "--at fits nothing, so leave out the method, bounds, priors and starts."
            )
        refuse_unknown_parameters(at, models)
        for each in models:
            each.slot_values(at)
        groups = (Group(history[each], settings) for each in rows)
        scores = [[group.score(each, at) for each in models] for group in groups]
        return fits_table(keys, scores, columns_for(models, intervals=False), notes)

    compile_for(models)  # here, so that the workers find it in the cache
    batches = _batches(models, settings) if len(rows) < _MANY_GROUPS else [models]
    results = map_work(
        partial(_fit_group, settings),
        [(part, batch) for part in (history[each] for each in rows) for batch in batches],
        jobs=jobs_for(jobs, len(trials), len(rows), models),
        scheduler=scheduler,
        progress="Fitting" if progress else None,
    )
    done = [row for result in results for row in result]
    per_group = [done[i : i + len(models)] for i in range(0, len(done), len(models))]
    return fits_table(keys, per_group, columns_for(models, settings.intervals), notes)


def _batches(models: Sequence[Model], settings: Settings) -> list[list[Model]]:
    """Split one group's work. Under ml a family stays together, since its fits share starts."""

    def key(model: Model) -> str:
        return model.family if settings.method_for(model) == "ml" else model.name

    return [list(batch) for _, batch in groupby(models, key)]


def _fit_group(settings: Settings, work: tuple[History, Sequence[Model]]) -> list[Row]:
    history, models = work
    group = Group(history, settings)
    return [group.fit(model) for model in models]


def predict(
    trials: pd.DataFrame,
    model: Name,
    parameters: Mapping[str, float] | pd.DataFrame,
    *,
    start_value: float | None = None,
    carry_over: bool = True,
) -> pd.DataFrame:
    """The tidy table, with what the model held before each trial's update.

    `parameters` is one set for every subject, or a table from `fit`, whose groups then each start
    afresh with their own row (a group with no row, or a failed one, gets NaN). The added columns
    are p_choice (the probability of the choice that was made), log_p_choice, value_chosen and
    value_unchosen. The value is v or V, b for IdealObserver, and NaN for WinStayLoseShift.
    """
    trials, model = tidy(trials), resolve_one(model)
    usable_models(model, partial(lacks_sides, trials))
    settings = Settings(start_value=start_value, carry_over=carry_over)
    settings.check([model])
    history, trace = encode(trials), np.full((len(trials), 3), np.nan)
    if isinstance(parameters, pd.DataFrame):
        keys, rows = split(trials, group_columns(parameters))
        for each, values in zip(rows, fitted_values(parameters, model, keys), strict=True):
            if not np.isnan(values).any():
                trace[each] = Group(history[each], settings).likelihood(model).trace(values)
    else:
        refuse_unknown_parameters(parameters, [model])
        model.slot_values(parameters)
        given = [float(parameters[name]) for name in model.parameters]
        trace = Group(history, settings).likelihood(model).trace(given)
    return with_trace(trials, trace)


def group_columns(fits: pd.DataFrame) -> list[str]:
    """The columns of a table of fits that name its groups: those before `model`."""
    if "model" not in fits:
        raise InputError("This is not a table of fits: it has no model column.")
    return list(fits.columns[: fits.columns.get_loc("model")])


def fitted_values(fits: pd.DataFrame, model: Model, keys: pd.DataFrame) -> Floats:
    """The model's fitted parameters for each row of `keys`, or NaN."""
    own = fits.loc[fits["model"] == model.name, [*keys.columns, *model.parameters]]
    if own.empty:
        raise InputError(f"The table of fits has no row for {model.name}. Fit it first.")
    matched = keys.merge(own, how="left", validate="many_to_one") if len(keys.columns) else own
    values: Floats = matched[list(model.parameters)].to_numpy(float)
    return values


def with_trace(trials: pd.DataFrame, trace: Floats) -> pd.DataFrame:
    log_p, chosen, unchosen = trace.T
    return trials.assign(
        p_choice=np.exp(log_p), log_p_choice=log_p, value_chosen=chosen, value_unchosen=unchosen
    )
