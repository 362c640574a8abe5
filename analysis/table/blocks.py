"""Where blocks begin, and the checks that a block's rows make sense together."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.table.cells import where
from analysis.table.headers import listing

BLOCK = ["subject", "session", "block"]
TWO_OPTIONS_ONLY = "The fitter takes two options only."


def block_starts(trials: pd.DataFrame) -> NDArray[np.bool_]:
    """True on each row whose subject, session or block differs from the row before."""
    return changes(plain(trials[name]) for name in BLOCK)


def plain(column: pd.Series) -> pd.api.extensions.ExtensionArray:
    """A column's cells as the kind of array that is quickest to compare."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def changes(columns: Iterable[pd.api.extensions.ExtensionArray]) -> NDArray[np.bool_]:
    """True on the first row, and wherever any of the columns differs from the row before."""
    differs = np.any([np.asarray(cells[1:] != cells[:-1], dtype=bool) for cells in columns], axis=0)
    return np.append(True, differs)


def _block_of(rows: pd.DataFrame, wrong: NDArray[np.bool_]) -> str:
    row = rows.iloc[int(np.argmax(wrong))]
    return ", ".join(f"{name} {row[name]}" for name in BLOCK)


def check_blocks(rows: pd.DataFrame) -> list[str]:
    """Refuse completed trials that are doubled, out of order or among three options."""
    key = [*BLOCK, "trial"]
    doubled = rows.duplicated(key).to_numpy()
    if doubled.any():
        again = rows.iloc[int(np.argmax(doubled))]
        raise InputError(
            f"{where(rows, doubled)}: duplicate trial. Trial {again['trial']} of "
            f"{_block_of(rows, doubled)} is also at "
            f"{where(rows, (rows[key] == again[key]).all(axis=1))}. Remove the duplicate. If "
            "they are different trials, name the column that tells them apart, as in "
            "--column session=THEIRS (or subject, or block)."
        )
    backward = (rows.groupby(BLOCK, sort=False)["trial"].diff() < 0).to_numpy()
    if backward.any():
        raise InputError(
            f"{where(rows, backward)}: the trial numbers of {_block_of(rows, backward)} go "
            "backward, and the models learn in row order. Sort the rows into the order in "
            "which the trials were run."
        )
    starts = block_starts(rows)
    _refuse_third_option(rows, np.cumsum(starts))
    returns = int(rows.loc[starts, BLOCK].duplicated().sum())
    if returns:
        return [
            f"A block's label comes back after other rows {returns:,} times: each run "
            "of rows is a block of its own."
        ]
    return []


def _refuse_third_option(rows: pd.DataFrame, block: NDArray[np.int_]) -> None:
    names = [name for name in ("choice", "left", "right") if name in rows]
    seen = pd.concat(
        pd.DataFrame({"block": block, "option": rows[name].array}).dropna().drop_duplicates()
        for name in names
    )
    seen = seen.sort_index(kind="stable").drop_duplicates()
    third = seen[seen.groupby("block").cumcount().to_numpy() == 2]
    if len(third):
        wrong = np.arange(len(rows)) == third.index[0]
        options = seen.loc[seen["block"] == third["block"].iloc[0], "option"]
        raise InputError(
            f"{where(rows, wrong)}: {_block_of(rows, wrong)} has three or more options "
            f"({listing(options)}). {TWO_OPTIONS_ONLY} If one of these marks a missed trial, "
            "leave its cells empty. If the pair changes, give each pair a block of its own "
            "(--column block=THEIRS)."
        )
