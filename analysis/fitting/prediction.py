"""`predict`: what a model held on each trial, as regressors."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Integers
from analysis.errors import InputError
from analysis.fitting.by_group import group_columns
from analysis.fitting.inputs import by_columns, encode_for_fit, model_for, split, usable_models
from analysis.fitting.settings import FitSettings, columns_for
from analysis.labels import counted
from analysis.models import Model, Name, resolve_one
from analysis.models.definition import SIDES, base_name, refuse_unknown_parameters
from analysis.models.history import ChoiceHistory, level_name
from analysis.models.interpreter import Shown
from analysis.models.learner import parse_cell
from analysis.models.likelihood import Likelihood
from analysis.spreadsheet import as_typed
from analysis.table import tidy
from analysis.table.cell_values import ROW, SOURCE, natural
from analysis.table.files import read_tables

Traces = list[tuple[Integers, Shown]]  # rows of a history, and what a model held on them

_GIVEN_ROW = "row given to predict"
_MOST_LABELS = 12  # with more, options' columns are named by place and not by label


def predict(
    trials: pd.DataFrame,
    model: Name,
    parameters: Mapping[str, float] | pd.DataFrame,
    *,
    start_value: float | None = None,
    carry_over: bool | None = None,
    vary: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The trials, each in its own row and place, with what the model held before its update.

    `parameters` is one set for every subject, or a table from `fit`, also as read back from CSV.
    Its groups then each start afresh, with their own row and the fit's own settings. The added
    columns are p_choice (the probability of the choice that was made), log_p_choice,
    prediction_error, and each option's probability, value and other state. They are NaN on aborted
    and missed trials, and in a group with no fit. See docs/reference/fit-output.md.

    For example::

        per_trial = analysis.predict(trials, "FeedbackRL", analysis.fit(trials, "FeedbackRL"))
    """
    if not isinstance(trials, pd.DataFrame):
        return tidy(trials)  # which says what is wrong
    marked = trials.assign(**{_GIVEN_ROW: np.arange(len(trials))})
    done = tidy(marked)
    model = resolve_one(model)
    fits = rows_of_model(parameters, model) if isinstance(parameters, pd.DataFrame) else None
    settings = settings_of(fits, start_value=start_value, carry_over=carry_over, vary=vary)
    history, settings = encode_for_fit(done, [model], settings)
    usable_models(model, history.why_unusable)
    settings.check([model], history.graded)
    notes: list[str] = []
    if fits is None:
        refuse_unknown_parameters(map(base_name, parameters), [model])
        varied = model_for(model, settings, history)
        trace = Likelihood(varied, history).trace(varied.values(parameters))
        traces = [(np.arange(len(history)), trace)]
    else:
        traces, notes = _predict_groups(done, history, model, fits, settings)

    whole = done
    if len(done) < len(trials):
        whole = marked if "notes" in trials.attrs else tidy(marked, aborted=True)
    added = trace_columns(done, history, traces).set_axis(done[_GIVEN_ROW])
    every = range(len(trials))
    table = with_columns(whole.set_index(_GIVEN_ROW).reindex(every), added.reindex(every))
    table.index, table.attrs = trials.index, done.attrs | {"notes": (*done.attrs["notes"], *notes)}
    return table


def _predict_groups(
    trials: pd.DataFrame,
    whole: ChoiceHistory,
    model: Model,
    fits: pd.DataFrame,
    settings: FitSettings,
) -> tuple[Traces, list[str]]:
    # The groups' columns come before `model`, unless a spreadsheet's user has moved them.
    own = {"settings", "p_equal", *columns_for([model], FitSettings(intervals=True))}
    by = [name for name in fits if name in (*group_columns(fits), "subject", "session", "block")]
    by = [name for name in by if re.sub(r"\[.*]", "", str(name)) not in own]
    if {"schedule", "phase"} <= set(by) and "schedule" not in trials:
        raise InputError("These are fits by cell. Use analysis.fitting.predict_cells for them.")
    keys, rows = split(trials, by_columns(trials, by, [model]))
    traces = []
    differing = 0
    for each, row in zip(rows, _matching(keys, fits, by), strict=True):
        history = whole[each]
        varied = model_for(model, settings, history)
        values = {name: parse_cell(row.get(name)) for name in varied.parameters}
        if not row or any(value != value for value in values.values()):
            continue
        trace = Likelihood(varied, history).trace(varied.values(values))
        traces.append((each, trace))
        loglik = parse_cell(row.get("loglik"))
        if parse_cell(row.get("n_trials")) == history.scored.sum() and isinstance(loglik, float):
            differing += abs(trace[None, "log_p"].sum() - loglik) > 0.01 + 1e-4 * abs(loglik)
    if not traces:
        raise InputError(
            f"The fits have no values of {model.name} for any {', '.join(by) or 'group'} of these "
            "trials. Give the trials that were fitted, read with the same options."
        )
    unfitted = len(rows) - len(traces)
    notes = [f"Groups with no fit, left empty: {unfitted:,}."] if unfitted else []
    if differing:
        notes.append(
            f"In {differing:,} of {counted(len(rows), 'group')} these predictions do not give "
            "the fit's log-likelihood. If they are the trials that were fitted, read them with "
            "the same options."
        )
    return traces, notes


def _matching(keys: pd.DataFrame, fits: pd.DataFrame, by: list[str]) -> Iterator[dict[str, Any]]:
    """Each group's row of the fits, or an empty one. A spreadsheet may have made 07 into 7."""

    def spelt(cells: Any) -> tuple[str, ...]:
        return tuple(as_typed(level_name(cell)) for cell in cells)

    def loosely(cells: Any) -> tuple[str, ...]:
        return spelt(parse_cell(cell) for cell in spelt(cells))

    records = fits.to_dict("records")
    exact = {spelt(row[name] for name in by): row for row in records}
    loose = {loosely(key): row for key, row in exact.items()}
    if len(exact) < len(records):
        raise InputError("The fits have two rows for one group and model. Keep one of each.")
    groups = [spelt(key) for key in keys.to_numpy(object)]
    unambiguous = len(loose) == len(exact) and len(set(map(loosely, groups))) == len(groups)
    for key in groups:
        yield exact.get(key) or (loose.get(loosely(key), {}) if unambiguous else {})


def read_fits(path: Path) -> pd.DataFrame:
    """A table of fits, as `fit` wrote it or a spreadsheet saved it."""
    headers = {"model", "method", "n_trials", "loglik", "parameter", "level"}
    tables = read_tables(path, lambda row: len(headers & {str(cell).strip() for cell in row}))
    fits = pd.concat(tables.values(), ignore_index=True).drop(columns=[SOURCE, ROW])
    fits = fits.rename(columns=str.strip).dropna(how="all")
    if "model" not in fits or fits["model"].isna().all():
        raise InputError(
            f"{path} is not a table of fits. Make one with: choicerig fit ... --out CSV"
        )
    labels = {*group_columns(fits), "model", "subject", "name", "settings"}
    fits = fits.assign(**{n: natural(fits[n]) for n in fits if n not in labels})
    return fits.assign(model=fits["model"].str.strip()).dropna(subset="model")


def rows_of_model(fits: pd.DataFrame, model: Model) -> pd.DataFrame:
    """A model's rows of a table of fits."""
    group_columns(fits)
    own = fits[fits["model"] == model.name]
    if own.empty:
        raise InputError(f"The table of fits has no row for {model.name}. Fit it first.")
    if {"parameter", "level", "name", "mean"} <= set(own.columns):
        own = _subjects_means(own)
    present = {base_name(str(column)) for column in own.columns}
    if missing := [name for name in model.parameters if name not in present]:
        raise InputError(f"The table of fits has no column {missing[0]}. Fit {model.name} again.")
    return own


def _subjects_means(posterior: pd.DataFrame) -> pd.DataFrame:
    """The table of a hierarchical fit, as a row of parameters for each subject, or session."""
    units = ["subject", "session"] if "subject" in posterior else ["subject"]
    own, fixed = (posterior[posterior["level"] == level] for level in (units[-1], "fixed"))
    means = own.pivot(index=[*units[:-1], "name"], columns="parameter", values="mean")
    same = posterior.iloc[0].filter(["model", "settings"]).to_dict()
    same |= dict(zip(fixed["parameter"], fixed["mean"], strict=True))
    return means.assign(**same)[[*same, *means]].rename_axis(units).reset_index()


def settings_of(fits: pd.DataFrame | None, **given: Any) -> FitSettings:
    """The settings under which these fits were made, but for any that are given."""
    cells: set[str] = set()
    if fits is not None and "settings" in fits:  # A caller's read_csv makes empty cells floats.
        cells = set(fits["settings"].astype("str").fillna(""))
    if len(cells) > 1:
        raise InputError("These fits were made with different settings. Predict from each apart.")
    try:
        settings = FitSettings(**json.loads(next(iter(cells), "") or "{}"))
    except (TypeError, ValueError):
        raise InputError("The settings column of the fits was changed. Fit again.") from None
    return replace(settings, **{name: x for name, x in given.items() if x is not None})


def with_columns(trials: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """The trials with more columns. One of theirs that has such a name is kept as recorded_NAME."""
    renamed = {name: f"recorded_{name}" for name in added if name in trials}
    kept = trials.drop(columns=list(renamed.values()), errors="ignore").rename(columns=renamed)
    table = pd.concat([kept, added], axis=1)
    table.attrs = trials.attrs
    return table


def trace_columns(trials: pd.DataFrame, history: ChoiceHistory, traces: Traces) -> pd.DataFrame:
    """The traces of parts of a tidy table's history, gathered into named columns."""
    empty = np.full(len(history), math.nan)
    shown: Shown = defaultdict(empty.copy)
    for rows, trace in traces:
        for key, numbers in trace.items():
            shown[key][rows] = numbers
    log_p = shown[None, "log_p"]
    columns = {"p_choice": np.exp(log_p), "log_p_choice": log_p, "prediction_error": empty}
    places = _places(trials, history)
    width = history.offered.shape[1]
    passed_over = (history.offered >= 0) & (np.arange(width) != history.place[:, None])
    other_count = np.where(history.count > 1, history.count - 1, math.nan)
    for name in dict.fromkeys(["value", *(n for place, n in shown if place is not None)]):
        each = np.column_stack([shown.get((i, name), empty) for i in range(width)])
        if name != "p":
            columns[f"{name}_chosen"] = history.of_chosen(each)
            columns[f"{name}_unchosen"] = each.sum(axis=1, where=passed_over) / other_count
        for suffix, there in places.items():
            own = np.where(there.any(axis=1), each.sum(axis=1, where=there), math.nan)
            columns[f"{'p_choice' if name == 'p' else name}_{suffix}"] = own
    columns["prediction_error"] = history.reward - columns["value_chosen"]
    columns |= {n: x for (place, n), x in shown.items() if place is None and n != "log_p"}
    return pd.DataFrame(columns, trials.index)


def _places(trials: pd.DataFrame, history: ChoiceHistory) -> dict[str, Any]:
    """What the options are called in the columns' names, and where each is on each trial."""
    on_offer, labels = history.offered >= 0, history.labels
    if history.side is not None and (sides := [name for name in SIDES if name in trials]):
        return {name: on_offer & (history.side == SIDES[name]) for name in sides}
    if len(labels) <= _MOST_LABELS and not {"chosen", "unchosen"} & set(labels):
        return {name: history.label == labels.index(name) for name in sorted(labels)}
    numbered = [name for name in trials.columns if str(name).startswith("option_")]
    names = np.array(labels, object).take(history.label)
    return {n: on_offer & (names == trials[[n]].to_numpy(object)) for n in numbered}
