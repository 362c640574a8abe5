"""Subjects, sessions, blocks and trial numbers, and the checks that they make sense together."""

import re

import numpy as np
import pandas as pd

from analysis.arrays import Flags
from analysis.errors import InputError
from analysis.labels import counted
from analysis.table import cell_values
from analysis.table.cell_values import NO_VALUE, cell_of, is_among, map_cells, numbers, row_of

BLOCK = ["subject", "session", "block"]
SHORTEST_RUN = 5  # Labels that come back after shorter runs than this are interleaved.


def block_starts(trials: pd.DataFrame) -> Flags:
    """True on each row whose subject, session or block differs from the row before."""
    columns = (plain(trials[name]) for name in BLOCK)
    differs = np.any([np.asarray(cells[1:] != cells[:-1], dtype=bool) for cells in columns], axis=0)
    return np.append(True, differs)


def block_numbers(rows: pd.DataFrame) -> pd.Series:
    """A number for each row's block, in a table that may lack a subject, session or block."""
    place = [name for name in BLOCK if name in rows]
    if not place:
        return pd.Series(0, rows.index)
    return rows.groupby(place, sort=False, dropna=False).ngroup()


def plain(column: pd.Series) -> pd.api.extensions.ExtensionArray:
    """A column's cells as the kind of array that is quickest to compare."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def read_blocks(rows: pd.DataFrame, done: pd.Series) -> None:
    """Read subject, session, block and trial, as far as one table gives them."""
    for name in (*BLOCK, "trial"):
        if name not in rows:
            continue
        rows[name] = _trial_numbers(rows, done) if name == "trial" else _labels(rows, name, done)
        empty = rows[name].isna()
        if empty.all():
            del rows[name]
        elif empty.any():
            remedy = "Fill it in on every row, since it decides which trials belong together."
            cell_values.refuse_rows(rows, done & empty, f"{name} is empty. {remedy}")
            rows[name] = rows[name].ffill().bfill()


def _trial_numbers(rows: pd.DataFrame, done: pd.Series) -> pd.Series:
    given = rows["trial"].where(done)
    values = numbers(given, thousands=True)
    wrong = cell_values.unreadable(given, values)
    problem = f"trial is '{cell_of(given, wrong)}', which is not a number."
    remedy = "Correct the cell or, to number the trials in row order, add --column trial="
    cell_values.refuse_rows(rows, wrong, f"{problem} {remedy}")
    return values if done.all() else values.where(done, numbers(rows["trial"]))


def _labels(rows: pd.DataFrame, name: str, done: pd.Series) -> pd.Series:
    labels = map_cells(rows[name], lambda cell: cell_values.text(cell) or None)
    if name != "subject":  # An animal may be called NA.
        labels = labels.mask(is_among(labels, NO_VALUE))
    worded = done & labels.notna() & numbers(labels).isna()
    if worded.sum() == 1 and done.sum() > 10:
        raise InputError(
            f"{row_of(rows, worded)}: {name} is '{cell_of(labels, worded)}' on this row alone, "
            f"and a number on all others, so it would split its {name}. Correct it."
        )
    return labels


def complete_blocks(rows: pd.DataFrame) -> None:
    """Give joined tables a subject, session and block. The last two are numbers if all are."""
    for name, constant in (("subject", "unnamed"), ("session", "1"), ("block", "1")):
        given = rows[name].fillna(constant) if name in rows else pd.Series(constant, rows.index)
        # Only letter case is ignored here: sessions 1_11 and 11_1 are not the same.
        first = {label.casefold(): label for label in reversed(given.unique().tolist())}
        if name != "subject" and all(re.fullmatch(r"-?\d{1,18}", label) for label in first):
            rows[name] = map_cells(given, lambda label: int(label or 0), int)
        else:
            rows[name] = map_cells(map_cells(given, str.casefold), first.get)


def _block_of(rows: pd.DataFrame, wrong: pd.Series) -> str:
    return ", ".join(f"{name} {cell_of(rows[name], wrong)}" for name in BLOCK)


def check_blocks(rows: pd.DataFrame) -> list[str]:
    """Refuse completed trials that are doubled, out of order, or in interleaved blocks."""
    key = [*BLOCK, "trial"]
    if (doubled := rows.duplicated(key)).any():
        again = rows[doubled].iloc[0]
        raise InputError(
            f"{row_of(rows, doubled)}: duplicate trial. Trial {again['trial']} of "
            f"{_block_of(rows, doubled)} is also at "
            f"{row_of(rows, (rows[key] == again[key]).all(axis=1))}. Remove the duplicate. If "
            "they are different trials, name the column that tells them apart, as in "
            "--column session=THEIRS (or subject, or block)."
        )
    if (backward := rows.groupby(BLOCK, sort=False)["trial"].diff() < 0).any():
        raise InputError(
            f"{row_of(rows, backward)}: the trial numbers of {_block_of(rows, backward)} go "
            "backward, and the models learn in row order. Sort the rows into the order in "
            "which the trials were run."
        )
    starts = np.flatnonzero(block_starts(rows))
    runs = rows.iloc[starts]
    if not (returns := runs.duplicated(BLOCK)).any():
        return []
    lengths = np.diff(starts, append=len(rows))[runs.duplicated(BLOCK, keep=False)]
    if np.median(lengths) < SHORTEST_RUN:
        by_session = (runs["session"] != runs["session"].shift()).sum() > len(runs) / 2
        name = "session" if by_session else "block"
        raise InputError(
            f"{row_of(runs, returns)}: the {name}s are interleaved ({_block_of(runs, returns)} "
            "comes back after other rows), and learning would start afresh at each change. If that "
            "column tells pairs or cues apart, read it as a context: --column context=THEIRS in "
            f"place of --column {name}=THEIRS, or --column context={name} if that is its header. "
            "If the rows were sorted, put them back in the order in which they were run."
        )
    return [
        f"A block's label comes back after other rows {counted(returns.sum(), 'time')}: each "
        "run of rows is a block of its own."
    ]
