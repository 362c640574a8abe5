"""What the cells of a column mean: labels, numbers, and yes and no."""

import re
import unicodedata
from collections.abc import Callable, Container, Set
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.spreadsheet import as_typed
from analysis.table.headers import printable

# Every row carries these two columns until the table is finished, for messages to point with.
SOURCE, ROW = "__source", "__row"

NO_VALUE = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "-", "--", "\u2013", "\u2014", ".", "?"}
)
MISSED = NO_VALUE | {
    *("missed", "missing", "noresponse", "noresp", "nochoice", "omission", "omitted"),
    *("abort", "aborted", "toolate", "tooslow"),
}
NO_CHOICE = MISSED | {"none", "miss", "timeout"}
YES = frozenset({"true", "t", "yes", "y", "wahr", "vrai"})
NO = frozenset({"false", "f", "no", "n", "falsch", "faux"})
SPREADSHEET_ERROR = re.compile(r"#(DIV/0|[A-Z]{3,7})[!?]|#{3,}|Err:\d+", re.IGNORECASE)
_AS_PLAIN_DIGITS = {0x2212: "-"} | {wide: chr(wide - 0xFEE0) for wide in range(0xFF0B, 0xFF1A)}
_MARKED = re.compile(r"\d\D\d")
_GROUPED = re.compile("[1-9][0-9]?[.,' \u00a0\u202f][0-9]{3}")


def row_of(rows: pd.DataFrame, wrong: Any) -> str:
    """The file and row of the first row for which `wrong` is true."""
    first = np.argmax(wrong)
    return f"{rows[SOURCE].iloc[first]}, row {rows[ROW].iloc[first]}"


def cell_of(column: pd.Series, wrong: Any) -> str:
    return printable(column.iloc[np.argmax(wrong)])


def refuse_rows(rows: pd.DataFrame, wrong: pd.Series, message: str) -> None:
    """Raise InputError for the first row that is `wrong`, if there is one."""
    if wrong.any():
        raise InputError(f"{row_of(rows, wrong)}: {message}")


def text(cell: object) -> str:
    """A cell as text. A spreadsheet's 2.0 is the label 2."""
    if type(cell) is str and cell.isalnum() and cell.isascii():
        return cell
    written = " ".join(unicodedata.normalize("NFC", as_typed(str(cell))).split())
    whole = re.fullmatch(r"([+-]?\d+)([.,]0{1,2})?", written.translate(_AS_PLAIN_DIGITS))
    return whole[1] if whole else written


def label_key(cell: object) -> str:
    """A label without its letter case, letter width, spacing and closing full stop.

    Spacing between digits is kept, since picture_1_11 is not picture_11_1.
    """
    if type(cell) is str and cell.isalnum() and cell.isascii():
        return cell.lower()
    plain = unicodedata.normalize("NFKC", text(cell)).casefold()
    plain = re.sub(r"(?<=[a-z])-(?=[a-z])|(?<=[a-z])\.$", "", re.sub(r"[\s_]+", "_", plain))
    return re.sub(r"(?<!\d)_|_(?!\d)", "", plain)


def map_cells(column: pd.Series, meaning: Callable[[Any], object], dtype: Any = "str") -> pd.Series:
    """Apply `meaning` once per distinct cell. An empty cell is passed as ''."""
    codes, distinct = column.array.factorize()
    make = pd.array if isinstance(dtype, str) else np.array
    meanings = make([*map(meaning, distinct.tolist()), meaning("")], dtype=dtype)
    return pd.Series(meanings.take(codes), index=column.index, copy=False)


def is_among(column: pd.Series, keys: Container[str]) -> pd.Series:
    """Which cells are one of these words, however they are spelled."""
    return map_cells(column, lambda cell: label_key(cell) in keys, bool)


def is_text(column: Any) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def labels(
    column: pd.Series,
    spellings: dict[str, str],
    missing: frozenset[str] = frozenset({""}),
    *,
    exact: bool = False,
) -> pd.Series:
    """Labels in the spelling in which each was first seen. `spellings` is added to.

    With `exact`, as for the names in our own sessions, each stays just as it is written.
    """

    def spelled(cell: object) -> str | None:
        key = label_key(cell)
        if exact and isinstance(cell, str) and cell:
            spellings.setdefault(key, as_typed(cell))
            return as_typed(cell)
        return None if key in missing else spellings.setdefault(key, text(cell))

    return map_cells(column, spelled)


def number(cell: object) -> float:
    """A cell's value, with a decimal point or comma. NaN if it is not a finite number."""
    written = str(cell).translate(_AS_PLAIN_DIGITS).strip().replace(",", ".")
    try:
        value = float(written[:-1]) / 100 if written.endswith("%") else float(written)
    except ValueError:
        return np.nan
    return value if np.isfinite(value) and "_" not in written else np.nan


def numbers(column: pd.Series, *, thousands: bool = False) -> pd.Series:
    """A column's finite numbers. With `thousands`, 1,430 among whole numbers is 1430."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.astype(float)
        return values.where(np.isfinite(values))
    codes, cells = column.astype("str").array.factorize()
    if thousands and all(_GROUPED.fullmatch(c.strip()) for c in cells if _MARKED.search(c)):
        cells = pd.array([re.sub(r"\D", "", c) if _MARKED.search(c) else c for c in cells], "str")
    try:  # Most columns are plain, and need no Python call for each value.
        values = np.asarray(cells.astype("double[pyarrow]"), float)
    except ValueError:
        values = np.array([number(cell) for cell in cells.tolist()], float)
    return numbers(pd.Series(np.append(values, np.nan)[codes], column.index))


def unreadable(column: pd.Series, values: pd.Series, empty: Set[str] = NO_CHOICE) -> pd.Series:
    """Which cells gave none of these `values`, and are not a word for an empty cell either."""
    wrong = values.isna()
    if wrong.any():
        wrong[wrong] = ~is_among(column[wrong], empty)
    return wrong


def flags(rows: pd.DataFrame, name: str) -> pd.Series:
    """A column of true and false. An empty cell is false."""
    if (wrong := ~is_among(rows[name], YES | NO | NO_VALUE | {"0", "1"})).any():
        raise InputError(
            f"{row_of(rows, wrong)}: {name} is '{cell_of(rows[name], wrong)}', and "
            "must be true or false. Correct the cell or, if the column means something else, "
            f"add --column {name}= to leave it unused."
        )
    return is_among(rows[name], YES | {"1"})


def natural(column: pd.Series, *, exact: bool = False) -> pd.Series:
    """A column that we only pass on: numbers or truth values if it is all such, or else text."""
    if not is_text(column):
        return column
    sample = [cell.strip() for cell in column.dropna().unique()[:200]]
    if sample and {cell.casefold() for cell in sample} <= {"true", "false", ""}:
        truth = {"true": True, "false": False}
        values = map_cells(column, lambda cell: truth.get(label_key(cell)), "boolean")
        return values if values.hasnans else values.astype(bool)
    if not any(re.search(r"^0\d|_", cell) for cell in sample):
        cleaned = column.str.strip().str.replace(",", ".", regex=False)
        empty = cleaned.str.lower().isin(NO_VALUE)
        empty |= cleaned.str.fullmatch(SPREADSHEET_ERROR.pattern, case=False)
        with suppress(ValueError):
            values = cleaned.mask(empty).astype("double[pyarrow]").astype(float)
            if not (values.abs() > 2**53).any():
                return values.astype(int) if (values % 1 == 0).all() else values
    return labels(column, {}, exact=exact)


def set_aside(rows: pd.DataFrame, name: str) -> None:
    """Keep a column that has one of our names, but not our meaning, under another name."""
    rows[f"{name}_as_given"] = rows.pop(name)
