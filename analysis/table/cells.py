"""What the cells of a column mean: labels, numbers, yes and no, and outcomes."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.spreadsheet import as_typed
from analysis.table.headers import listing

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
OUTCOME_WORDS = {
    **dict.fromkeys((*YES, "reward", "rewarded", "win", "won", "gain", "juice", "hit"), "reward"),
    **dict.fromkeys((*NO, "none", "nothing", "noreward", "nonreward", "unrewarded"), "none"),
    **dict.fromkeys(("notrewarded", "nonrewarded", "nowin", "nojuice", "neutral"), "none"),
    **dict.fromkeys(("punishment", "punished", "punish", "loss", "lose", "lost"), "punishment"),
}
_GROUPED = re.compile(r"[1-9]\d?[.,' \u00a0\u202f]\d{3}")


def where(rows: pd.DataFrame, wrong: Any) -> str:
    """The file and row of the first row for which `wrong` is true."""
    first = int(np.argmax(np.asarray(wrong)))
    return f"{rows[SOURCE].iloc[first]}, row {rows[ROW].iloc[first]}"


def first(column: pd.Series, wrong: Any) -> str:
    return str(column.iloc[int(np.argmax(np.asarray(wrong)))])[:60]


def text(cell: object) -> str:
    """A cell as text. A spreadsheet's 2.0 is the label 2."""
    written = " ".join(unicodedata.normalize("NFC", as_typed(str(cell))).split())
    return re.sub(r"^([+-]?\d+)[.,]0{1,2}$", r"\1", written)


def label_key(cell: object) -> str:
    """A label without its letter case, letter width, spacing and closing full stop."""
    plain = unicodedata.normalize("NFKC", text(cell)).casefold()
    return re.sub(r"[\s_]|(?<=[a-z])-(?=[a-z])|(?<=[a-z])\.$", "", plain)


def each(column: pd.Series, meaning: Callable[[Any], object], dtype: Any = "str") -> pd.Series:
    """Apply `meaning` once per distinct cell. An empty cell is passed as ''."""
    codes, distinct = pd.factorize(column)
    meanings = pd.array([*map(meaning, distinct), meaning("")], dtype=dtype)
    return pd.Series(meanings.take(codes), index=column.index, dtype=dtype)


def labels(
    column: pd.Series, spellings: dict[str, str], missing: frozenset[str] = frozenset({""})
) -> pd.Series:
    """Labels in the spelling in which each was first seen. `spellings` is added to."""

    def spelled(cell: object) -> str | None:
        key = label_key(cell)
        return None if key in missing else spellings.setdefault(key, text(cell))

    return each(column, spelled)


def number(cell: object) -> float:
    """A cell's value, with a decimal point or comma. NaN if it is not a finite number."""
    written = str(cell).strip().replace("\u2212", "-").replace(",", ".")
    try:
        value = float(written[:-1]) / 100 if written.endswith("%") else float(written)
    except ValueError:
        return np.nan
    return value if np.isfinite(value) and "_" not in written else np.nan


def numbers(rows: pd.DataFrame, name: str, *, thousands: bool = False) -> pd.Series:
    """A column that must hold numbers. With `thousands`, 1,430 among whole numbers is 1430."""
    column = rows[name]
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    if thousands:
        marked = [c for c in map(str, column.dropna().unique()) if re.search(r"\d\D\d", c)]
        if marked and all(_GROUPED.fullmatch(cell.strip()) for cell in marked):
            column = column.replace({cell: re.sub(r"\D", "", cell) for cell in marked})
    values = each(column, number, float)
    unread = column[values.isna()]
    wrong = each(unread, lambda cell: label_key(cell) not in NO_CHOICE, bool)
    if wrong.any():
        raise InputError(
            f"{where(rows[values.isna()], wrong)}: {name} is '{first(unread, wrong)}', which is "
            "not a number. Correct the cell, or leave it empty."
        )
    return values


def flags(rows: pd.DataFrame, name: str) -> pd.Series:
    """A column of true and false. An empty cell is false."""
    meanings = dict.fromkeys((*YES, "1"), 1.0) | dict.fromkeys((*NO, *NO_VALUE, "0"), 0.0)
    values = each(rows[name], lambda cell: meanings.get(label_key(cell), np.nan), float)
    if values.isna().any():
        raise InputError(
            f"{where(rows, values.isna())}: {name} is '{first(rows[name], values.isna())}', and "
            "must be true or false. Correct the cell, or rename the column if it means "
            "something else."
        )
    return values == 1


def natural(column: pd.Series) -> pd.Series:
    """A column that we only pass on: numbers or truth values if it is all such, or else text."""
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    sample = [cell.strip() for cell in column.dropna().unique()[:200]]
    if sample and {cell.casefold() for cell in sample} <= {"true", "false", ""}:
        truth = {"true": True, "false": False}
        values = each(column, lambda cell: truth.get(label_key(cell)), "boolean")
        return values if values.hasnans else values.astype(bool)
    if not any(re.search(r"^0\d|_", cell) for cell in sample):
        cleaned = column.str.strip().str.replace(",", ".", regex=False)
        try:
            values = cleaned.mask(cleaned.str.lower().isin(NO_VALUE)).astype(float)
        except ValueError:
            pass
        else:
            if not (values.abs() > 2**53).any():
                return values.astype(int) if (values % 1 == 0).all() else values
    return labels(column, {})


def outcomes(rows: pd.DataFrame) -> tuple[pd.Series, str]:
    """Each row's outcome as reward, none or punishment, and a note on how they were read."""
    column = rows["outcome"]
    cells = {cell: number(cell) for cell in column.unique()}
    meanings: dict[object, str] = {}
    for cell, value in cells.items():
        if not np.isnan(value):
            meanings[cell] = "reward" if value > 0 else "punishment" if value < 0 else "none"
        elif label_key(cell) in OUTCOME_WORDS:
            meanings[cell] = OUTCOME_WORDS[label_key(cell)]
        else:
            raise InputError(
                f"{where(rows, column == cell)}: the outcome '{text(cell)[:60]}' does not say "
                "whether the trial was rewarded. Write 1 or 'reward', 0 or 'none', or "
                "'punishment', and leave a missed trial's cell empty."
            )
    _refuse_unclear_amounts(rows, {v for v in cells.values() if not np.isnan(v)})
    read_as: dict[str, dict[str, None]] = {"reward": {}, "none": {}, "punishment": {}}
    for cell, meaning in meanings.items():
        shown = text(cell).casefold() if np.isnan(cells[cell]) else f"{cells[cell]:g}"
        read_as[meaning][shown] = None
    words = {"reward": "reward", "none": "no reward", "punishment": "punishment (no reward)"}
    note = "; ".join(f"{listing(seen)} as {words[key]}" for key, seen in read_as.items() if seen)
    return each(column, meanings.get), f"Outcomes read: {note}."


def _refuse_unclear_amounts(rows: pd.DataFrame, amounts: set[float]) -> None:
    gains = sorted(amount for amount in amounts if amount > 0)
    losses = sorted(amount for amount in amounts if amount < 0)
    lopsided = bool(gains and losses and 0 in amounts and gains[0] != -losses[0])
    if len(gains) < 2 and len(losses) < 2 and not lopsided:
        return
    values = each(rows["outcome"], number, float)
    odd = gains if len(gains) > 1 else losses
    place = where(rows, values == values[values.isin(odd)].value_counts().idxmin())
    if amounts == {1, 2}:
        raise InputError(
            f"{place}: outcomes are coded 1 and 2, which does not say which is the reward. "
            "Recode them as 1 for reward and 0 for none."
        )
    raise InputError(
        f"{place}: outcomes are graded ({listing(f'{a:g}' for a in sorted(amounts))}), and the "
        "models know only reward and no reward. Recode them as 1 and 0, and leave a missed "
        "trial's cell empty."
    )
