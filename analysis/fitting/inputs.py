"""From what the user asked for to the models, levels, groups and folds that will be fitted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Integers
from analysis.errors import InputError
from analysis.fitting.descent import compiled_descent
from analysis.fitting.settings import FitSettings, Row, columns_for
from analysis.models import FAMILIES, Model, Names, listed, resolve
from analysis.models.definition import Varied
from analysis.models.history import ChoiceHistory, changes, encode
from analysis.models.likelihood import Likelihood
from analysis.table import find_column

By = str | Sequence[str] | None

MOST_LEVELS = 20
# A search lets go of Python's lock, so threads do for groups of this many trials and more.
_MOSTLY_COMPILED = 4000
# Starting processes takes about two seconds. Below this many trials times parameters, with each
# fit's fixed cost counted as so many trials, one core has finished by then.
_WORTH_PROCESSES = 6_000_000
_FIXED_COST_IN_TRIALS = 1000


def encode_for_fit(
    trials: pd.DataFrame, models: Sequence[Model], settings: FitSettings
) -> tuple[ChoiceHistory, FitSettings]:
    """A tidy table's history, and the settings with the columns of `vary` spelt as it does."""
    vary = {n: c if c in trials else find_column(trials, c) for n, c in settings.vary.items()}
    history = encode(trials, models, vary.values())
    for name, column in vary.items():
        if (count := len(history.levels(column)[1])) > MOST_LEVELS:
            raise InputError(
                f"{column} has {count:,} different values, and {name} can vary over at most "
                f"{MOST_LEVELS}. Put them into a few bins, or fit them apart with --by {column}."
            )
    return history, replace(settings, vary=vary)


def model_for(model: Model, settings: FitSettings, history: ChoiceHistory) -> Model:
    """The model as it is fitted to these trials: some parameters held, and some split by level."""
    return settings.applied_to(model).varying(
        Varied(name, column, tuple(history.levels(column)[1]))
        for name, column in settings.vary.items()
    )


def usable_models(
    names: Names, why_unusable: Callable[[Model], str | None]
) -> tuple[list[Model], list[str]]:
    """The models to fit, and notes. A model that cannot be used is refused if it was asked for by
    name, and left out if it came with its family."""
    by_name = [name for name in listed(names) if str(name).strip().lower() not in FAMILIES]
    named = resolve(by_name) if by_name else []
    models = []
    left_out: dict[str, list[str]] = {}
    for model in resolve(names):
        if (reason := why_unusable(model)) is None:
            models.append(model)
        elif model in named:
            raise InputError(f"{model.name} cannot be fitted: {reason}.")
        else:
            left_out.setdefault(reason, []).append(model.name)
    if not models:
        raise InputError(f"None of these models can be fitted: {next(iter(left_out))}.")
    return models, [f"Left out {', '.join(each)}: {why}." for why, each in left_out.items()]


def by_columns(trials: pd.DataFrame, by: By, models: Sequence[Model]) -> list[str]:
    """The table's columns that `by` means. It is a list of names, or one text with commas."""
    names = by.split(",") if isinstance(by, str) else by or ()
    found = [n if n in trials else find_column(trials, n) for n in names if n.strip()]
    for name in set(found) & set(columns_for(models, FitSettings(intervals=True))):
        raise InputError(f"Cannot group by {name}: a fit has a column of that name. Rename it.")
    return list(dict.fromkeys(found))


def split(trials: pd.DataFrame, by: Sequence[str]) -> tuple[pd.DataFrame, list[Integers]]:
    """Each group's labels and row numbers, in order of appearance. An empty label is a group."""
    codes: Any = np.zeros(len(trials), np.intp)
    for name in by:
        column, labels = trials[name].array.factorize(use_na_sentinel=False)
        codes = pd.factorize(codes * len(labels) + column)[0]
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    firsts = [each[0] for each in rows]
    keys = {name: trials[name].array.take(firsts) for name in by}
    return pd.DataFrame(keys, index=range(len(rows))), rows


def check_groups(history: ChoiceHistory, by: Sequence[str], rows: Sequence[Integers]) -> list[str]:
    """Refuse groups that take turns with the same stimuli, and note any that cut a history.

    A group is fitted as if the other groups' trials had not happened, though the animal learned
    from them. Where the groups alternate, that invents a difference between them.
    """
    conditions = [name for name in by if name not in ("subject", "session", "block")]
    if not conditions:
        return []
    group = np.empty(len(history), int)
    for number, each in enumerate(rows):
        group[each] = number
    trial, place = np.nonzero(history.offered >= 0)
    order = np.argsort(history.offered[trial, place], kind="stable")
    trial, place = trial[order], place[order]
    goes_on = ~changes(history.offered[trial, place])
    if "block" in by or "session" in by:
        goes_on &= ~changes(history.block[trial] if "block" in by else history.session[trial])
    cuts = goes_on & changes(group[trial])
    within = np.cumsum(~goes_on | changes(history.block[trial]))
    visits = np.column_stack([within, group[trial]])[changes(within) | cuts]
    column = conditions[-1]
    remedy = f"Use --vary PARAMETER={column}, which gives each level its own value over one history"
    if len(np.unique(visits, axis=0)) < len(visits):
        raise InputError(
            f"--by {','.join(conditions)} would fit each level as if the others' trials had not "
            "happened, but they alternate within a block, with the same options. That invents "
            f"differences. {remedy}, as in --vary beta={column}."
        )
    if cuts.any():
        return [
            f"Each level of {column} starts afresh, even with stimuli that were known. {remedy}."
        ]
    return []


def assign_folds(history: ChoiceHistory, folds: int) -> Integers:
    """Each trial's fold. A subject's sessions are dealt in turn, or its blocks if they are few."""
    fold = np.empty(len(history), int)
    for own in np.split(np.arange(len(history)), np.flatnonzero(changes(history.subject))[1:]):
        sessions, blocks = (np.cumsum(changes(x[own])) for x in (history.session, history.block))
        if blocks[-1] < folds:
            raise InputError(
                f"--folds {folds} needs at least {folds} sessions or blocks of each subject in "
                f"each group, and one has {blocks[-1]}. Use fewer folds or larger groups, or name "
                "the table's blocks with --column block=THEIRS."
            )
        fold[own] = ((sessions if sessions[-1] >= folds else blocks) - 1) % folds
    return fold


def fits_table(
    keys: pd.DataFrame, results: Sequence[Sequence[Row]], columns: list[str], notes: Sequence[str]
) -> pd.DataFrame:
    """Each group's labels beside each of its rows."""
    group = np.repeat(np.arange(len(results)), [len(rows) for rows in results])
    rows = [row for rows in results for row in rows]
    cells = {name: [row.get(name, np.nan) for row in rows] for name in columns}
    # Arrays spare pandas the guessing of each column's type, which takes as long as a small fit.
    labels = {name: keys[name].array.take(group) for name in keys}
    arrays = {
        n: pd.array(x, "str") if isinstance(x[0], str) else np.array(x) for n, x in cells.items()
    }
    table = pd.DataFrame(labels | arrays, copy=False)
    slow = {row["model"]: row["why_slow"] for row in rows if row.get("why_slow")}
    warnings = [f"{name} runs slowly as Python: {why}." for name, why in slow.items()]
    table.attrs["notes"] = (*notes, *warnings)
    return table


def compile_for(models: Sequence[Model] = (), history: ChoiceHistory | None = None) -> None:
    """Compile, or load from the cache, what fitting runs."""
    compiled_descent()
    for model in models:
        if model.rule.path and history:
            Likelihood(model, history).compile()


def workers_for(
    jobs: int | None, trials: int, groups: int, models: Sequence[Model], settings: FitSettings
) -> dict[str, Any]:
    """The options of `map_work` that finish soonest, where the user left them open."""
    if trials >= _MOSTLY_COMPILED * groups:
        return {"jobs": jobs, "threads": True}
    effort = (3 if settings.intervals else 1) + (settings.folds or 0)
    parameters = sum(len(model.parameters) for model in models)
    work = (trials + _FIXED_COST_IN_TRIALS * groups) * parameters * effort
    return {"jobs": 1 if jobs is None and work < _WORTH_PROCESSES else jobs}
