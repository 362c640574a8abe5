"""A source's rows under our column names, after --column, --recode and --only."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.table import ambiguities, cell_values, headers
from analysis.table.cell_values import ROW, SOURCE, cell_of, label_key, map_cells
from analysis.table.headers import as_flag, header_key, listing, option_columns, printable
from analysis.table.outcomes import amounts

_TOTALS = ("total", "totals", "sum", "mean", "average")


class NotTrials(InputError):
    """A file that holds no trials at all. Within a folder, it is passed over."""


def not_a_trial_table(source: object) -> NotTrials:
    """The refusal of an event log, which no option can make readable."""
    return NotTrials(
        f"{source}: This is not a trial table. It looks like a log, with a line for each event. "
        "Make a table from it with a row for each trial, and columns for the choice and outcome."
    )


def data_rows(raw: pd.DataFrame) -> pd.DataFrame:
    """The rows, less a last one of totals, and the headers that files joined end to end repeat."""
    if label_key(raw.iat[-1, 0]) in _TOTALS and not raw.iloc[:, 0].duplicated().iat[-1]:
        raw = raw[:-1]
    repeats = raw.drop(columns=[SOURCE, ROW])
    for i, header in enumerate(repeats.columns):
        cells = repeats.iloc[:, i]
        if cells.dtype.kind != "O" or repeats.empty:
            return raw
        repeats = repeats[map_cells(cells, header_key) == header_key(header)]
    return raw.drop(index=repeats.index)


def renamed(
    raw: pd.DataFrame, columns: Mapping[str, str], *, need_choices: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The rows under our names, and a note. A column that `columns` names is kept as well."""
    source = str(raw[SOURCE].iloc[0])
    theirs = raw.drop(columns=[SOURCE, ROW])
    given = [printable(header, 1000).strip() for header in theirs.columns]
    taken = headers.recognised(given, columns, source)
    mapped = {ours: headers.mapped_columns(given, name) for ours, name in columns.items() if name}
    present = {*taken.values(), *(ours for ours, places in mapped.items() if places)}
    if {"left", "right", "side"} <= present or ("outcome" in present and not need_choices):
        present.add("choice")
    refusal = InputError if present & {"choice", "outcome"} else NotTrials
    if not {"choice", "outcome"} <= present and ambiguities.is_event_log(theirs):
        raise not_a_trial_table(source)
    if refusal is NotTrials:
        ambiguities.refuse_missing_header(theirs, source)
    for ours, places in mapped.items():
        if not places:
            raise refusal(
                f"{source} has no column '{columns[ours]}' to read as '{ours}'. It has: "
                f"{listing(given, 50)}."
            )
    if lacking := [name for name in ("choice", "outcome") if name not in present]:
        raise refusal(f"{source} {ambiguities.missing_columns(lacking, given)}")

    names: dict[str, None] = {}
    for i, header in enumerate(given):
        name = taken.get(i, header)
        while i not in taken and (headers.is_ours(name) or name in names):
            name += "_as_given"
        names[name] = None
    rows = theirs.set_axis(list(names), axis=1).assign(**{SOURCE: raw[SOURCE], ROW: raw[ROW]})
    for ours, places in mapped.items():
        parts = [list(names)[i] for i in places]
        rows[ours] = rows[parts[0]] if len(parts) == 1 else _summed(rows, parts)
    read = {ours: given[i] for i, ours in taken.items() if header_key(given[i]) != header_key(ours)}
    read |= {ours: columns[ours] for ours in mapped}
    note = listing((f"'{header}' as {ours}" for ours, header in read.items()), 50)
    return rows, [f"Columns read: {note}."] if read else []


def _summed(rows: pd.DataFrame, parts: list[str]) -> pd.Series:
    """The sum of columns. An empty cell adds nothing, and a row of empty cells stays empty."""
    terms = {name: amounts(rows[name]) for name in parts}
    for name, values in terms.items():
        unread = cell_values.unreadable(rows[name], values, cell_values.MISSED)
        problem = f"{name} is '{cell_of(rows[name], unread)}', which cannot be added."
        cell_values.refuse_rows(rows, unread, f"{problem} Correct the cell, or leave it empty.")
    return pd.DataFrame(terms).sum(axis=1, min_count=1).round(12)


def _column(rows: pd.DataFrame, name: str, option: str) -> str:
    try:
        return name if name in rows else headers.find_column(rows.drop(columns=[SOURCE, ROW]), name)
    except InputError as error:
        raise InputError(f"{rows[SOURCE].iloc[0]}: cannot apply --{option}. {error}") from None


def _key(cell: object) -> object:
    """What a cell is matched by: its value if it is a number, or else its label."""
    value = cell_values.number(cell)
    return label_key("" if cell is None else cell) if np.isnan(value) else value


def recode(rows: pd.DataFrame, codes: Mapping[str, Mapping[object, object]]) -> pd.Series:
    """Rewrite values in place. Returns which rows were recoded to nothing, and so are misses."""
    missed = pd.Series(False, rows.index)
    for asked, pairs in codes.items():
        name = _column(rows, asked, "recode")
        to = {_key(old): "" if new is None else str(new).strip() for old, new in pairs.items()}
        new = map_cells(rows[name], _key, object).map(to).astype("str")
        if not option_columns([name]):  # An option recoded to nothing was not on offer.
            missed |= new == ""
        rows[name] = new.fillna(rows[name].astype("str")).mask(new == "")
    return missed


def selected(rows: pd.DataFrame, only: Mapping[str, object]) -> tuple[pd.Series, list[str]]:
    """Which rows --only keeps, and the columns that it looked at."""
    keep = pd.Series(True, rows.index)
    names = []
    for asked, value in only.items():
        names.append(name := _column(rows, asked, "only"))
        values = [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
        parts = [part for v in values for part in {v, *str(v).split(",")}]
        keep &= map_cells(rows[name], _key, object).isin(set(map(_key, parts)))
    return keep, names


def nothing_selected(rows: pd.DataFrame, names: list[str]) -> str:
    """Why --only may have kept no row."""
    held = "; ".join(f"{name} has {listing(rows[name].dropna().unique(), 20)}" for name in names)
    example = as_flag("only", f"{names[0]}={rows[names[0]].astype('str').fillna('').iloc[-1]}")
    return f"--only keeps no row. In {rows[SOURCE].iloc[0]}, {held}. Write it like {example}"
