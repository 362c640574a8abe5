"""Our own sessions' attempts. They come from the journal, whatever has become of trials.csv."""

import io
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import journal
from analysis.errors import InputError
from analysis.table.cell_values import SOURCE, number
from analysis.table.files import numbered, read_text
from analysis.table.tidying import refuse_too_many

_TABLE = "trials.csv"
_ALWAYS_THERE = ("choice", "outcome")


def is_session(folder: Path) -> bool:
    """Whether a folder is one of our sessions, or what is left of one."""
    return (folder / "session.json").is_file() or (folder / journal.NAME).is_file()


def join_sessions(folders: list[Path], notes: list[str]) -> pd.DataFrame | None:
    """The sessions' attempts by subject and number. Of a session's copies, the fullest is read.

    `notes` gains a line for each session that is damaged.
    """
    found: dict[tuple[str, float], list[tuple[pd.DataFrame, str]]] = {}
    count = 0
    for folder in {folder.resolve(): folder for folder in folders}.values():
        table, damage = _read(folder)
        if table is None:
            notes += [damage] if damage else []
            continue
        row = table.iloc[0]
        same = found.setdefault((str(row.get("subject")), number(row.get("session"))), [])
        copy = next((n for n, (other, _) in enumerate(same) if _copies(table, other)), None)
        if copy is None:
            same.append((table, damage))
            count += len(table)
            refuse_too_many(count, f"With {folder}, the input")
        elif (len(table), not damage) > (len(same[copy][0]), not same[copy][1]):
            same[copy] = table, damage
    read = [each for key in sorted(found) for each in found[key]]
    notes += [damage for _, damage in read if damage]
    return pd.concat(table for table, _ in read) if read else None


def _copies(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    """Whether two tables are of one session: their attempts began at the very same times."""
    if "start_s" not in one or "start_s" not in other:
        return bool(one.drop(columns=SOURCE).equals(other.drop(columns=SOURCE)))
    both = one.merge(other, on="attempt")
    return len(both) > 0 and _agree(both, "start_s") and _agree(both[:-1], "end_s", "choice")


def _agree(both: pd.DataFrame, *columns: str) -> bool:
    shared = [name for name in columns if f"{name}_x" in both]
    return all(both[f"{name}_x"].equals(both[f"{name}_y"]) for name in shared)


def _read(folder: Path) -> tuple[pd.DataFrame | None, str]:
    """A session's attempts as text, if it has any, and what to say if it is damaged."""
    if not (folder / journal.NAME).is_file():
        table = _read_table(folder / _TABLE)
        fate = "it is left out" if table is None else f"its trials come from {_TABLE}, unchecked"
        return table, f"{folder} has no {journal.NAME}, so {fate}."
    least_bytes, least_rows = _known_size(folder)  # first, since the journal may be growing
    damaged: list[bytes] = []
    wanted = journal.line_starts("trial_end", "session_end")
    reader = journal.JournalReader(folder, journal.parse, wanted, lambda _, x: damaged.append(x))
    records = list(reader)
    rows = [record["row"] for record in records if "row" in record]
    table = _as_text(rows, folder) if rows else None
    whole = not damaged and [row.get("attempt") for row in rows] == list(range(1, len(rows) + 1))
    ended = any(record["event"] == "session_end" for record in records)
    if whole and reader.offset >= least_bytes and (ended or len(rows) >= least_rows):
        return table, ""
    with suppress(InputError):
        saved = _read_table(folder / _TABLE)
        if table is None or (saved is not None and _includes(saved, table)):
            table = saved
    more = 0 if table is None else len(table) - len(rows)
    return table, (
        f"{folder / journal.NAME} is damaged, so trials may be missing. Attempts read from it: "
        f"{len(rows)}; and from {_TABLE}: {more}. Restore the file from a backup."
    )


def _as_text(rows: list[dict[str, Any]], folder: Path) -> pd.DataFrame:
    """The rows as trials.csv gives them."""
    names = {name: None for row in rows for name in row} | dict.fromkeys(_ALWAYS_THERE)
    columns = {name: [_text(row.get(name)) for row in rows] for name in names}
    return numbered(pd.DataFrame(columns, dtype="str"), str(folder / _TABLE), first_row=2)


def _text(cell: object) -> str | None:
    if cell is None or cell == "":
        return None
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _known_size(folder: Path) -> tuple[int, int]:
    """How many bytes and attempts the journal has had, by the files that were made from it."""
    size = attempts = 0
    with suppress(OSError, ValueError, KeyError, TypeError):
        size = int(json.loads((folder / "summary.json").read_bytes())["journal_bytes"])
    with suppress(OSError):
        attempts = (folder / _TABLE).read_bytes().count(b"\n") - 1
    return size, attempts


def _includes(table: pd.DataFrame, intact: pd.DataFrame) -> bool:
    """Whether a table agrees with every intact row of a damaged journal."""
    if "attempt" not in table:
        return False
    both = intact.merge(table, on="attempt")
    return len(both) >= len(intact) and _agree(both, "subject", "start_s", "choice", "outcome")


def _read_table(path: Path) -> pd.DataFrame | None:
    content = path.read_bytes() if path.exists() else b""
    # A crash can leave the last line unfinished.
    whole = content[: content.rfind(b"\n") + 1]
    if whole.count(b"\n") < 2:
        return None
    if not whole.startswith(b"subject,"):  # saved again from a spreadsheet
        return read_text(content, path)
    try:
        if b"\0" in whole:
            raise ValueError("it has zero bytes")
        rows = pd.read_csv(io.BytesIO(whole), dtype="str", na_values=[""], keep_default_na=False)
    except ValueError as error:
        raise InputError(
            f"{path} is damaged ({str(error).strip()}). Restore it from a copy."
        ) from None
    return numbered(rows, str(path), first_row=2)
