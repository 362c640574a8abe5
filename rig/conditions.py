"""Conditions tables. Each cell has the value that the lab meant, or the table is refused."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Container, Mapping, Sequence
from functools import lru_cache
from itertools import dropwhile, zip_longest
from types import MappingProxyType
from typing import Any, NamedTuple
from unicodedata import normalize

from analysis.labels import counted
from rig.errors import UserError
from rig.events import Cell

MAX_ROWS = 100_000
_MAX_CELLS = 5_000_000
_Grid = list[tuple[int, list[str]]]
"""The number and the cells of each row, from the header down."""
_MONKEYLOGIC_HEADER = re.compile(r"\t *Timing File *(\t|$)", re.IGNORECASE | re.MULTILINE)
_NUMBER = re.compile(r"[-+]?(?!0\d)(\d{1,99}\.?\d*|\.\d+)([eE][-+]?\d\d?)?")
_NO_BREAK = re.compile(r"(?<!\d)\xa0|\xa0(?!\d)")  # Between digits, it marks thousands.
_WORDS: dict[str, Cell] = {"": None, "true": True, "wahr": True, "vrai": True}
_WORDS |= {"false": False, "falsch": False, "faux": False}
_MERGED, _DATE = "#MERGED!", "#DATE!"
_NOT_A_TRUTH_VALUE = "is '{}', and a task would take any text for true. Write 1 and 0"
_NOT_A_NUMBER = "is '{}', which is not clearly a number. Write it like 1000 or -1.5"
_NO_NUMBER = re.compile(r"n/?a|nan|none|null|[-\u2013\u2014?]+|-?inf(inity)?", re.IGNORECASE)
_UNCLEAR = r"-?[1-9]\d{0,2}([,.]\d{3})*([,'\xa0\u202f]\d{3})+([.,]\d+)?|\([\d.,]+\)|[\d.,]+-"
_NO = "no|off|nein|non|nee|nej|falso|onwaar|falskt?|usann|epätosi|fałsz|nepravda|hamis|ложь"
_REFUSED = {
    _MERGED: "is part of merged cells. Unmerge them, and fill in each",
    _DATE: "is a date or a time. Format the column as text, and type the cell again",
    r"=.*\w.*": "is a formula with no stored result. Open the file in a spreadsheet, and save it",
    r"#\S+[!?]|#\w/\w|#NV|#{3,}|Err:\d+": "is '{}', a spreadsheet's error. Correct it",
    _UNCLEAR: _NOT_A_NUMBER,
    _NO: f"{_NOT_A_TRUTH_VALUE} or, if it is a label, use another word",
}
_ANY_REFUSED = re.compile("|".join(_REFUSED), re.IGNORECASE)


class ConditionsRow(NamedTuple):
    """A row of a conditions table, how often it is to come, and where a message can point."""

    cells: Mapping[str, Cell]
    frequency: int
    place: str


@lru_cache(maxsize=64)  # so that what was checked before a session is not read again during it
def read_conditions(data: bytes, name: str) -> list[ConditionsRow]:
    """The rows of a text table or a workbook, given its bytes and the lab's name for it."""
    grid, separator = (_workbook(data, name), "") if data[:4] == b"PK\3\4" else _text(data, name)
    (top, headers), *rest = grid or [(0, [])]
    body = [(number, cells) for number, cells in rest if cells != headers]
    if not body:
        raise UserError(f"{name} has no conditions. Give it a header, and a row for each.")
    places = [f"{name}, row {number}" for number, _ in body]
    columns = {}
    if re.fullmatch(r"(grand )?totals?:?", body[-1][1][0].casefold()):
        raise UserError(f"{places[-1]} is a row of totals, and would run as a trial. Delete it.")
    if not _is_header(headers, body[0][1]):
        raise UserError(f"{name}, row {top} must name the columns, each with its own word.")
    for header, *texts in zip_longest(headers, *(cells for _, cells in body), fillvalue=""):
        if header in columns:
            raise UserError(f"{name} has two columns named '{header}'. Rename one.")
        if header:
            columns[header] = _values(header, texts, places, separator)
    found = []
    for place, *cells in zip(places, *columns.values(), strict=True):
        if any(cell is not None for cell in cells):
            row = MappingProxyType(dict(zip(columns, cells, strict=True)))
            found.append(ConditionsRow(row, _frequency(row, place), place))
    if not 0 < sum(row.frequency for row in found) <= MAX_ROWS:
        raise UserError(
            f"The frequencies in {name} say how many times each row comes, and must add up to "
            f"between 1 and {MAX_ROWS:,}. If they are in Hz, rename the column, as frequency_hz."
        )
    return found


def _is_header(cells: list[str], below: list[str]) -> bool:
    """False for a row of data, and for a row that only names groups of the headers below it."""
    names_groups = _width(below) > _width(cells) + 1 and not any(map(_NUMBER.fullmatch, below))
    return not (names_groups or _MERGED in cells or any(map(_NUMBER.fullmatch, cells)))


def _frequency(row: Mapping[str, Cell], place: str) -> int:
    times = next((row[key] for key in row if key.casefold() == "frequency"), 1)
    if type(times) is not int or times < 0:
        raise UserError(
            f"{place}: its frequency is {'empty' if times is None else repr(times)}. That "
            "column says how many times a row comes, so give a whole number, or rename it."
        )
    return times


def _values(header: str, texts: list[str], places: Sequence[str], separator: str) -> list[Cell]:
    """A column's values. A workbook has no separator."""
    distinct = dict.fromkeys(texts)
    values = {text: _value(text, separator, distinct) for text in distinct}
    kinds = set(map(type, values.values()))
    of_truth = bool in kinds or {v for v in values.values() if isinstance(v, int | float)} == {0, 1}
    of_truth |= {text.casefold() for text in values} - {""} in ({"y", "n"}, {"t", "f"})
    of_decimals = float in kinds or any(re.fullmatch(r"-?0,\d\d+", text) for text in values)
    for text, value in values.items():
        written = text.replace(".", ",") if separator == ";" else text  # 1.000 may be a thousand
        forms = _REFUSED if _ANY_REFUSED.fullmatch(written) else ()
        why = [_REFUSED[form] for form in forms if re.fullmatch(form, written, re.IGNORECASE)]
        if value == text and of_truth:
            why.append(_NOT_A_TRUTH_VALUE)
        if kinds & {int, float} and _NO_NUMBER.fullmatch(text):
            why.append(f"{_NOT_A_NUMBER}, or leave it empty")
        if value == text and of_decimals and re.search(r"\d", text) and not _NUMBER.fullmatch(text):
            why.append(_NOT_A_NUMBER)
        if why:
            raise UserError(f"{places[texts.index(text)]}: {header} {why[0].format(text[:80])}.")
    return [values[text] for text in texts]


def _value(text: str, separator: str, column: Container[str]) -> Cell:
    digits = text.replace("\u2212", "-").replace(",", "." if separator == ";" else ",")
    if not _NUMBER.fullmatch(digits):
        return _WORDS.get(text.casefold(), text)
    if re.search(r"\.\d*[1-9]0+$", text) and (not separator or text.rstrip("0") in column):
        return text  # 1.10 is a label if a workbook stores it as text, or the column also has 1.1
    if digits.lstrip("+-").isdigit():
        return int(digits)
    return int(number) if (number := float(digits)).is_integer() else number


def _from_header(rows: Sequence[Sequence[str]]) -> _Grid:
    """The rows that are not empty, less any title: a lone first cell above a wider table."""
    tidy = ([_NO_BREAK.sub(" ", normalize("NFC", cell.strip())) for cell in row] for row in rows)
    grid = [(number, cells) for number, cells in enumerate(tidy, 1) if any(cells)]
    if 2 * sum(_width(cells) > 1 for _, cells in grid) < len(grid):
        return grid
    left = min((cells.index(next(filter(None, cells))) for _, cells in grid), default=0)
    return [*dropwhile(lambda row: _width(row[1][left + 1 :]) == 0, grid)]


def _width(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("") - cells.count(_MERGED)


def _text(data: bytes, name: str) -> tuple[_Grid, str]:
    """A text table, and its separator: the one that is on the most lines."""
    try:
        lines = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").readlines()
        separator = max("\t;,", key=lambda mark: sum(mark in line for line in lines))
        if monkeylogic := _MONKEYLOGIC_HEADER.search("".join(lines[:5])):
            rows = [[c.strip(' "\n') for c in line.split("\t") if c.strip()] for line in lines]
        else:
            rows = [*csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)]
    except UnicodeDecodeError:
        raise UserError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from None
    except csv.Error as error:
        raise UserError(f"{name} is not a table ({error}). Look for a stray quote.") from None
    grid = _from_header(rows)
    headers = grid[0][1] if grid else []
    objects = sum(each.casefold().startswith("taskobject") for each in headers)
    fewest = len(headers) - max(objects - 1, 0) if monkeylogic else 0
    for number, cells in grid:
        if len(cells) < fewest or any(cells[len(headers) :]):
            rule = "Put quotes round a cell that has the separator in it, and one title at most"
            if monkeylogic:
                rule = "In a MonkeyLogic file, only the last objects may be empty"
            counts = f"{counted(len(cells), 'cell')} under {counted(len(headers), 'header')}"
            raise UserError(f"{name}, row {number} has {counts}. {rule}.")
    return grid, separator


def _workbook(data: bytes, name: str) -> _Grid:
    """The one visible sheet that has a table. Others may have a column of notes."""
    from openpyxl import load_workbook  # most tasks need none

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            typed, stored = (load_workbook(io.BytesIO(data), data_only=only) for only in (0, 1))
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError):
        raise UserError(f"{name} is not an Excel workbook. Save it again as .xlsx.") from None
    if any(sheet.max_row * sheet.max_column > _MAX_CELLS for sheet in stored.worksheets):
        raise UserError(f"{name} spans over {_MAX_CELLS:,} cells. Copy the table to a new file.")
    grids = [
        _from_header([[_as_text(cell, typed[sheet.title]) for cell in row] for row in sheet.rows])
        for sheet in stored.worksheets
        if sheet.sheet_state == "visible"
    ]
    tables = [g for g in grids if g and _width(g[0][1]) > 1] or [g for g in grids if g]
    if len(tables) > 1:
        raise UserError(f"{name} has tables on several sheets. Hide all but the one to run.")
    return tables[0] if tables else []


def _as_text(cell: Any, formulas: Any) -> str:
    if type(cell).__name__ == "MergedCell":
        return _MERGED
    if cell.value is None and cell.data_type != "str":  # which is a formula's stored ""
        return "=formula" if formulas.cell(cell.row, cell.column).data_type == "f" else ""
    return _DATE if cell.is_date else "" if cell.value is None else str(cell.value)
