"""From the paths that a user gives to one tidy table."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from analysis.errors import InputError
from analysis.table.cells import SOURCE, number
from analysis.table.decoding import decode
from analysis.table.files import count_rows, read_session_table, read_trial_tables
from analysis.table.headers import checked_mapping
from analysis.table.tidying import MAX_ROWS, StimulusRule, finish, refuse_too_many

PathLike = str | os.PathLike[str]


def read_trials(
    paths: PathLike | Iterable[PathLike],
    *,
    columns: Mapping[str, str] | None = None,
    stimuli: StimulusRule | None = None,
    training: bool = False,
    pool_simulated: bool = False,
    aborted: bool = False,
) -> pd.DataFrame:
    """Read session folders, folders of them, or any lab's tables, as one tidy table.

    `columns` maps our names to the table's headers. `stimuli` overrides the stimulus rule.
    `training` keeps training trials, `pool_simulated` lets simulated and real trials mix, and
    `aborted` keeps the attempts that were not completed. `.attrs["notes"]` says how it was read.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    mapping = checked_mapping(columns)
    try:
        files, notes = _distinct([f for path in given for f in _files(Path(path).expanduser())])
        sessions = _join_sessions([file for file in files if _is_session(file)])
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path."
        ) from None

    tables = [
        (name, *decode(raw, mapping, training=training))
        for file in files
        if not _is_session(file)
        for name, raw in read_trial_tables(file, mapping).items()
    ]
    if sessions is not None:
        # --column is for other labs' tables, unless there are none.
        tables.insert(0, ("", *decode(sessions, {} if tables else mapping, training=training)))
    if not tables:
        raise InputError(f"No trials are recorded in {', '.join(map(str, given)) or 'no path'}.")
    names = [name for name, _, _ in tables]
    for name, rows, table_notes in tables:
        notes += table_notes
        lacking = next((key for key in ("subject", "session") if key not in rows), None)
        if lacking and len(tables) > 1:
            rows[lacking] = name if names.count(name) == 1 else rows[SOURCE]
            notes.append(f"Each table with no {lacking} column is one {lacking}, named after it.")
    rows = pd.concat([rows for _, rows, _ in tables])
    return finish(rows, notes, stimuli=stimuli, pool_simulated=pool_simulated, aborted=aborted)


def _is_session(file: Path) -> bool:
    return file.name == "trials.csv" and file.with_name("session.json").is_file()


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = []
    visited = set()
    for folder, below, _ in os.walk(path, onerror=_raise, followlinks=True):
        if (real := Path(folder).resolve()) in visited:
            below.clear()
        visited.add(real)
        below[:] = [name for name in below if not name.startswith(".")]
        if _is_session(file := Path(folder, "trials.csv")) and file.is_file():
            found.append(file)
    if not found:
        raise InputError(
            f"{path} holds no session folder (one with session.json and trials.csv). To read "
            "other tables, give the files themselves."
        )
    return sorted(found)


def _raise(error: OSError) -> None:
    raise error


def _distinct(files: list[Path]) -> tuple[list[Path], list[str]]:
    """Each file once, whether it was named twice or copied."""
    distinct: dict[bytes, Path] = {}
    rows = 0
    for file in {file.resolve(): file for file in files}.values():
        more = count_rows(file, MAX_ROWS)
        refuse_too_many(more, str(file))
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").digest()
        if digest not in distinct:
            distinct[digest] = file
            rows += more
            refuse_too_many(rows, f"With {file}, the input")
    repeats = len(files) - len(distinct)
    return list(distinct.values()), [f"Files given twice, read once: {repeats}."] * bool(repeats)


def _join_sessions(files: list[Path]) -> pd.DataFrame | None:
    tables = [table for table in map(read_session_table, files) if table is not None]

    def order(table: pd.DataFrame) -> tuple[str, float]:
        row = table.iloc[0]
        return str(row.get("subject")), number(row.get("session"))

    return pd.concat(sorted(tables, key=order)) if tables else None
