"""The figures that need no model: staying, choice history, accuracy, speed and psychometrics."""

from collections.abc import Iterator

import pandas as pd

from analysis.describe.by_column import accuracy, psychometric, reaction_time
from analysis.describe.choice_history import staying, weights
from analysis.pages import Panel, make_panel
from analysis.table import find_column, option_columns, tidy
from analysis.table.decoding import WITHOUT_CHOICE


def describe(trials: pd.DataFrame, by: str | None = None, lags: int = 5) -> Iterator[Panel]:
    """Each figure for a table of trials. A panel's `content.data` holds its numbers.

    `by` is the column for accuracy, reaction time and the psychometric curve, and `lags` is how
    many trials the regression looks back.
    """
    trials = pd.DataFrame(tidy(trials))  # without the notes, which each selection would copy
    by = by and find_column(trials, by)
    if "protocol" in trials and trials["protocol"].nunique() > 1:
        trials = trials.assign(subject=trials["subject"] + ", " + trials["protocol"].fillna(""))
    free = trials[trials[option_columns(trials)].notna().sum(axis=1) != 1]
    chosen = trials[trials["choice"] != WITHOUT_CHOICE]
    of_column = f" by {by}" if by else ""
    yield make_panel("staying", "Staying after reward and after none", staying, chosen)
    yield make_panel("regression", "Earlier choices and rewards", weights, chosen, lags)
    yield make_panel("accuracy", f"Accuracy{of_column}", accuracy, free, by)
    yield make_panel("reaction-time", f"Reaction time{of_column}", reaction_time, free, by)
    yield make_panel("psychometric", "Psychometric curve", psychometric, free, by)
