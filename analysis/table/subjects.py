"""The table that gives each animal's group and covariates."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from analysis.errors import InputError
from analysis.table import cell_values
from analysis.table.cell_values import ROW, SOURCE, label_key, map_cells, refuse_rows, text
from analysis.table.files import read_tables
from analysis.table.headers import OTHER_NAMES, header_key, listing

_NAMES = {
    "subject": ("subject", *OTHER_NAMES["subject"], "id", "name"),
    "group": ("group", "lesion", "treatment", "condition"),
}
_CONTROLS = ("control", "controls", "ctrl", "sham", "intact", "unoperated")


def read_subjects(path: Path | None, trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each subject in `trials`, indexed by subject, with `group` and any covariates.

    Rows are ordered by group: the controls, then as listed. With no `path`, groups come from the
    trials' own `group` column, or else all animals are one group.
    """
    present = list(trials["subject"].unique())
    table = _from_trials(trials) if path is None else _from_file(path, present)
    order = sorted(table["group"].unique(), key=lambda group: label_key(group) not in _CONTROLS)
    return table.sort_values("group", key=lambda groups: groups.map(order.index), kind="stable")


def _from_trials(trials: pd.DataFrame) -> pd.DataFrame:
    column = next((name for name in trials.columns if header_key(name) == "group"), None)
    groups = "all" if column is None else cell_values.labels(trials[column], {})
    table = trials[["subject"]].assign(group=groups).drop_duplicates()
    unclear = table["subject"].duplicated() | table["group"].isna()
    if unclear.any():
        raise InputError(
            f"The trials' '{column}' column does not give one group for "
            f"{listing(table.loc[unclear, 'subject'].unique())}. Give the groups with --subjects."
        )
    return table.set_index("subject")


def _score(row: Sequence[object]) -> int:
    keys = {header_key(cell) for cell in row}
    return sum(not keys.isdisjoint(names) for names in _NAMES.values())


def _from_file(path: Path, present: list[str]) -> pd.DataFrame:
    rows = pd.concat(read_tables(path, _score).values(), ignore_index=True)
    headers = {header_key(name): name for name in rows.columns if name not in (SOURCE, ROW)}
    if len(headers) < rows.shape[1] - 2:
        raise InputError(f"{path} has two columns with the same header. Rename one.")
    renamed = {header: header.strip() for header in headers.values()}
    for ours, names in _NAMES.items():
        found = next((headers[name] for name in names if name in headers), None)
        if found is None:
            raise InputError(
                f"{path} has no '{ours}' column. It has: {listing(headers.values(), 30)}. The "
                "subjects table needs 'subject' and 'group'; other columns are covariates."
            )
        renamed[found] = ours
    rows = rows.rename(columns=renamed)

    spelling = {subject.casefold(): subject for subject in present}
    listed = listing(rows["subject"].dropna())
    rows["subject"] = map_cells(rows["subject"], lambda c: spelling.get(text(c).casefold()))
    rows = rows.dropna(subset="subject")
    if absent := [subject for subject in present if subject not in set(rows["subject"])]:
        raise InputError(
            f"{path} has no row for {listing(absent)}. It lists {listed}. Add the missing "
            "animals, or leave their sessions out."
        )
    rows["group"] = cell_values.labels(rows["group"], {}, cell_values.NO_VALUE)
    refuse_rows(rows, rows["group"].isna(), "the group is empty. Fill it in.")
    rows = rows.drop_duplicates([name for name in rows.columns if name not in (SOURCE, ROW)])
    twice = rows["subject"].duplicated()
    animal = cell_values.cell_of(rows["subject"], twice)
    refuse_rows(rows, twice, f"{animal} is listed twice. Keep one row for each animal.")
    table = rows.drop(columns=[SOURCE, ROW]).set_index("subject")
    return table.apply(cell_values.natural).assign(group=table["group"])
