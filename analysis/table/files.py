"""A lab's file as rows of text under its header."""

import csv
import io
import re
import warnings
import zipfile
from itertools import islice, product
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from analysis.errors import InputError
from analysis.table.cell_values import ROW, SOURCE
from analysis.table.editing import NotTrials, not_a_trial_table
from analysis.table.headers import Score, header_score, printable

_TOP_ROWS = 50  # A header is looked for this far down.
_WORKBOOKS = (".xlsx", ".xlsm")
RECORDS = (".nwb", ".bhv2", ".mat")
SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOKS, *RECORDS)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # What Excel saves, in the order in which to try them.
# With no threshold and a short sample, the first encoding in which the file is valid wins.
_FIRST_VALID: Any = {"threshold": 100, "steps": 1, "chunk_size": 1, "preemptive_behaviour": False}
_AS_TEXT: Any = {"dtype": "str", "na_values": [""], "keep_default_na": False}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_SEPARATORS = (",", "\t", ";", "|", " ")


def count_rows(path: Path, most: int) -> int:
    """A text file's rows below the header, without parsing it, and no further than `most`."""
    if path.suffix.lower() in (*_WORKBOOKS, *RECORDS):
        return 0
    lines = 0
    with path.open("rb") as file:
        while lines <= most + 1 and (chunk := file.read(1 << 22)):
            lines += chunk.count(b"\n") or chunk.count(b"\r")
    return max(lines - 1, 0)


def read_tables(path: Path, score: Score, variable: str | None = None) -> dict[str, pd.DataFrame]:
    """A file's tables by name: one, or one per sheet."""
    try:
        if path.suffix.lower() in _WORKBOOKS:
            return _read_workbook(path, score)
        if path.suffix.lower() in RECORDS:
            return {path.stem: numbered(read_record(path, variable, score), str(path), first_row=1)}
        return {path.stem: read_text(path.read_bytes(), path, score)}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_record(
    path: Path, variable: str | None = None, score: Score = header_score
) -> pd.DataFrame:
    """The trials of a MATLAB, NWB or MonkeyLogic file. `attrs["notes"]` says what was lost."""
    if path.suffix.lower() == ".mat":
        from analysis.table.matlab import read_matlab

        return read_matlab(path, score, variable)
    if path.suffix.lower() == ".nwb":
        from analysis.table.nwb_trials import read_nwb_trials

        return read_nwb_trials(path)
    if path.suffix.lower() != ".bhv2":
        raise InputError(
            f"{path} is not .mat, .bhv2 or .nwb. MonkeyLogic's other formats must first be saved "
            "as .bhv2 or .mat, and a CSV or Excel table needs no converting."
        )
    from analysis.table.monkeylogic import read_monkeylogic

    return read_monkeylogic(path)


def numbered(rows: pd.DataFrame, source: str, first_row: int) -> pd.DataFrame:
    """Rows with the SOURCE and ROW columns, by which messages point at them."""
    return rows.assign(**{SOURCE: source, ROW: range(first_row, first_row + len(rows))})


def read_text(content: bytes, path: Path, score: Score = header_score) -> pd.DataFrame:
    """The table in a text file's bytes, in whichever encoding a spreadsheet saved it."""
    text = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, **_FIRST_VALID).best()
    if text is None or _CONTROL.search(str(text)[:10_000]):
        raise InputError(
            f"{path} is not a table of text, nor named .xlsx, .mat, .nwb or .bhv2. Save it as "
            "'CSV UTF-8' or as .xlsx."
        )
    file = io.TextIOWrapper(io.BytesIO(text.output()), encoding="utf-8-sig")
    top = list(islice(iter(lambda: file.readline(1 << 20), ""), _TOP_ROWS))
    if not any(line.strip() for line in top):
        raise NotTrials(f"{path} is empty. Check that it is the right file.")
    try:
        line, separator, widths = _find_header(top, score)
        # Spaces leave no cell empty, so a table's rows are as wide as its header, or 1 wider.
        fitting = sum(each - widths[0] in (0, 1) for each in widths if each)
        if separator == " " and len(set(widths) - {0}) > 2 and fitting < len(widths) / 2:
            raise not_a_trial_table(path)
        file.seek(0)
        for _ in range(line):
            file.readline()
        grid = pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            names=range(max(widths)),
            skip_blank_lines=False,
            skipinitialspace=True,
            **_AS_TEXT,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"{path} is not a regular table ({printable(str(error).strip(), 200)}). Check that "
            "line for a stray quote or separator."
        ) from None
    grid.index += line
    return _under_header(grid, str(path), widths[0])


def _find_header(top: list[str], score: Score) -> tuple[int, str, list[int]]:
    """The header's line and its separator, and how many cells the lines have from there on."""

    def cells(text: str, separator: str) -> list[str]:
        return next(csv.reader([text.strip(" \n")], delimiter=separator, skipinitialspace=True), [])

    def rank(place: tuple[int, str]) -> tuple[bool, bool, int, int]:
        # A title or comment may name the columns too, so spaces count only as a last resort.
        text, separator = top[place[0]], place[1]
        headers = cells(text, separator)
        points = 0 if text.startswith("# ") else score(headers)
        filled = 0 if separator == " " else sum(bool(header.strip()) for header in headers)
        return points > 1 and separator != " ", points > 1, points, filled

    line, separator = max(product(range(len(top)), _SEPARATORS), key=rank)
    return line, separator, [len(cells(text, separator)) for text in top[line:]]


def _read_workbook(path: Path, score: Score) -> dict[str, pd.DataFrame]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles that openpyxl does not know
            sheets = pd.read_excel(path, None, header=None, engine="openpyxl", **_AS_TEXT)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError):
        raise InputError(f"{path} is not an Excel workbook. Save it again as .xlsx.") from None
    found = {}
    for name, grid in sheets.items():
        top = [row.dropna().tolist() for _, row in grid.head(_TOP_ROWS).iterrows()]
        if ranks := [(score(row), len(row)) for row in top]:
            found[name] = max(ranks)[0], grid.iloc[ranks.index(max(ranks)) :]
    if not found:
        raise NotTrials(f"{path} is empty. Check that it is the right file.")
    best = max(points for points, _ in found.values())
    tables = {
        f"{path.stem} {name}": _under_header(grid, f"{path}, sheet {name}", grid.shape[1])
        for name, (points, grid) in found.items()
        if points == best
    }
    return tables if len(tables) > 1 else {path.stem: tables.popitem()[1]}


def _under_header(grid: pd.DataFrame, source: str, width: int) -> pd.DataFrame:
    header, body = grid.iloc[0], grid.iloc[1:].dropna(how="all")
    if body.empty:
        raise NotTrials(f"{source} has a header but no rows. Check that it is the right file.")
    spilled = body.iloc[:, width:].notna().any(axis=1)
    if spilled.any():
        raise InputError(
            f"{source}, row {spilled.idxmax() + 1}: there are more cells than headers. Give "
            "every column a header, and quote cells that contain the separator."
        )
    names = [f"{name}_as_given" if name in (SOURCE, ROW) else name for name in header.dropna()]
    rows = body.loc[:, header.notna()].set_axis(names, axis=1)
    return rows.assign(**{SOURCE: source, ROW: rows.index + 1})
