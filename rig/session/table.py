"""trials.csv, which follows the journal and can always be made again from it."""

import csv
import io
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from analysis.spreadsheet import as_text, as_typed
from rig.engine.rows import COLUMNS
from rig.events import Row, TrialEnd
from rig.session import disk, journal, measures

NAME = "trials.csv"


def read_rows(folder: Path) -> Iterator[Row]:
    """The rows that the journal has, or still has. A cell with no value may be absent."""
    return (event.row for event in journal.read_intact(folder, TrialEnd))


def count_completed(folder: Path) -> int:
    """About how many completed trials the file has, whatever the journal says."""
    with suppress(OSError), (folder / NAME).open("rb") as file:
        return sum(b",completed," in line for line in file)
    return 0


def as_line(cells: Iterable[object]) -> str:
    """One line of CSV, in which text stays text in a spreadsheet."""
    text = io.StringIO()
    # It quotes a carriage return only if its own lines end with one.
    csv.writer(text).writerow(map(_as_cell, cells))
    return text.getvalue().removesuffix("\r\n") + "\n"


def _as_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return as_text(value) if isinstance(value, str) else value


def as_csv(columns: Sequence[str], rows: Iterable[Row]) -> bytes:
    """A whole CSV file."""
    lines = [as_line(columns), *(as_line(map(row.get, columns)) for row in rows)]
    return "".join(lines).encode()


class TrialsFile:
    """Appends each row. While a spreadsheet holds the file, rows wait in the journal."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / NAME
        self._columns: Sequence[str] = COLUMNS
        self._attempt = 0
        self._size: int | None = None

    def add(self, row: Row) -> None:
        """Take a row that the journal already has. Raises OSError if it has to wait."""
        if row["attempt"] <= self._attempt:
            return
        behind = row["attempt"] > self._attempt + 1
        if behind or row.keys() - self._columns or not self._as_we_left_it():
            self.rebuild()
            return
        with self._path.open("ab") as file:
            file.write(as_line(map(row.get, self._columns)).encode())
            self._size = file.tell()
        self._attempt = row["attempt"]

    def _as_we_left_it(self) -> bool:
        return self._path.exists() and self._path.stat().st_size == self._size

    def rebuild(self) -> None:
        """Write the whole file from the journal. Raises OSError if it has to wait."""
        rows = list(read_rows(self._folder))
        columns = measures.all_columns(rows)
        if self._path.exists():
            self._path.open("ab").close()  # replacing it would get round a lock
            if not self._as_we_left_it() and self._edited(columns, rows):
                count = len(list(self._folder.glob("trials.edited-*.csv")))
                shutil.copy(self._path, self._folder / f"trials.edited-{count + 1}.csv")
        disk.write_whole(self._path, as_csv(columns, rows))
        self._columns = columns
        self._attempt = rows[-1]["attempt"] if rows else 0
        self._size = self._path.stat().st_size

    def _edited(self, columns: Sequence[str], rows: Sequence[Row]) -> bool:
        """Whether the file holds anything that we did not write, such as notes saved into it."""
        content = self._path.read_bytes()
        header, newline, _ = content.partition(b"\n")
        names = map(as_typed, header.decode(errors="replace").split(","))
        its_columns = [name for name in names if name in columns] if newline else COLUMNS
        return not as_csv(its_columns, rows).startswith(content)
