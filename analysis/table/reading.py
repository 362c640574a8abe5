"""From the paths that a user gives to one tidy table."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from analysis.errors import InputError
from analysis.table.cell_values import ROW, SOURCE
from analysis.table.decoding import Decoded, ReadOptions, StimulusRule, decode
from analysis.table.editing import NotTrials
from analysis.table.files import SUFFIXES, count_rows, read_tables
from analysis.table.headers import header_score, listing
from analysis.table.sessions import is_session, join_sessions
from analysis.table.tidying import MAX_ROWS, finish, refuse_too_many

PathLike = str | os.PathLike[str]


def read_trials(
    paths: PathLike | Iterable[PathLike],
    *,
    columns: Mapping[str, str] | None = None,
    recode: Mapping[str, Mapping[object, object]] | None = None,
    only: Mapping[str, object] | None = None,
    options: str | Iterable[object] | None = None,
    graded: bool = False,
    stimuli: StimulusRule | None = None,
    training: bool = False,
    pool_simulated: bool = False,
    aborted: bool = False,
    variable: str | None = None,
    need_choices: bool = True,
) -> pd.DataFrame:
    """Read sessions, any lab's tables, or folders of either, as one tidy table.

    `columns` maps our names to the table's headers, `recode` maps a column to its old and new
    values, and `only` maps a column to the value or values to keep. `options` lists what every
    trial offers, `graded` keeps each outcome's number, and `stimuli` overrides the stimulus rule.
    `training` keeps training trials, `pool_simulated` lets simulated and real trials mix, and
    `aborted` keeps the attempts that were not completed, whose `result` says why. `variable` names
    the table in a MATLAB file. With `need_choices=False`, a task that has no choice can be read.
    `.attrs["notes"]` says how the table was read::

        analysis.read_trials("lab.csv", columns={"choice": "Picked"}, recode={"choice": {2: None}})
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    how = (options, graded, stimuli, training, pool_simulated, aborted, variable, need_choices)
    request = ReadOptions(columns or {}, recode or {}, only or {}, *how)
    named = [Path(path).expanduser() for path in given]
    try:
        found = [each for path in named for each in _sources(path)]
        files, notes = _distinct([path for path in found if not path.is_dir()])
        sessions = join_sessions([path for path in found if path.is_dir()], notes)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path."
        ) from None
    tables = _decode_files(files, set(named), request, notes, alone=sessions is None)
    if sessions is not None:
        # --column and --recode are for other labs' tables, unless there are none.
        plain = replace(request, columns={}, recode={}) if tables else request
        tables.insert(0, decode(sessions, plain, recorded=True))
    if not tables:
        raise InputError(f"No trials are recorded in {', '.join(map(str, given)) or 'no path'}.")
    return finish(tables, notes, request)


def recorded_attempts(folder: Path) -> pd.DataFrame:
    """The rows of every session in a folder, as text and just as they were recorded."""
    notes: list[str] = []
    rows = join_sessions([path for path in _sources(folder) if path.is_dir()], notes)
    if rows is None:
        raise InputError(f"{folder} holds no session with trials. Give sessions, or one file.")
    rows = rows.drop(columns=[SOURCE, ROW])
    rows.attrs["notes"] = notes
    return rows


def _decode_files(
    files: list[Path], named: set[Path], request: ReadOptions, notes: list[str], *, alone: bool
) -> list[Decoded]:
    """Each file's tables. One that was found in a folder and holds no trials is passed over."""
    passed_over: dict[Path, InputError] = {}
    stems = Counter(file.stem for file in files)
    score = partial(header_score, asked_for=request.columns.values())
    tables = []
    for file in files:
        losses: list[str] = []
        try:
            raws = read_tables(file, score, request.variable)
            for name, raw in raws.items():
                losses += raw.attrs.pop("notes", ())
                name = name if stems[file.stem] == 1 else raw[SOURCE].iloc[0]
                only_table = alone and len(files) == len(raws) == 1
                tables.append(decode(raw, request, name="" if only_table else name))
            notes += losses
        except InputError as error:
            explained = type(error)("\n".join((str(error), *losses)))
            if file in named or not isinstance(error, NotTrials):
                raise explained from None
            passed_over[file] = explained
    if passed_over and not tables:
        raise next(iter(passed_over.values()))
    if passed_over:
        names = listing(file.name for file in passed_over)
        notes.append(f"Passed over, as they hold no trials: {names}.")
    return tables


def _sources(path: Path) -> list[Path]:
    """The session folders that a path stands for or, if there are none, the files."""
    if not path.is_dir():
        return [path.parent if path.name == "trials.csv" and is_session(path.parent) else path]
    sessions = []
    files: list[Path] = []
    visited = set()
    for folder, below, names in os.walk(path, onerror=_raise, followlinks=True):
        below[:] = [name for name in below if not name.startswith(".")]
        if (real := Path(folder).resolve()) in visited:
            below.clear()
        elif is_session(Path(folder)):
            sessions.append(Path(folder))
        else:
            files += (Path(folder, name) for name in names if not name.startswith((".", "~$")))
        visited.add(real)
    if sessions:
        return sorted(sessions)
    files = sorted((file for file in files if file.suffix.lower() in SUFFIXES), key=_as_counted)
    if not files:
        raise InputError(
            f"{path} holds no session folder, and no table ({listing(SUFFIXES)}). Check the path, "
            "or give the files themselves."
        )
    forms: dict[Path, Path] = {}
    for file in files:
        other = forms.setdefault(file.with_suffix(""), file)
        if other != file and ".txt" not in (file.suffix, other.suffix):
            raise InputError(
                f"{other} and {file.name} may hold the same trials. Give the files that you mean, "
                f"as in {file.with_name('*' + file.suffix)}"
            )
    return files


def _as_counted(file: Path) -> list[str | int]:
    """A sort key under which day2 comes before day10."""
    parts = re.split(r"([0-9]+)", str(file).casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def _raise(error: OSError) -> None:
    raise error


def _distinct(files: list[Path]) -> tuple[list[Path], list[str]]:
    """Each file once, whether it was named twice or copied."""
    sizes = {file: file.stat().st_size for file in {f.resolve(): f for f in files}.values()}
    alike = Counter(sizes.values())
    distinct: dict[object, Path] = {}
    rows = 0
    for file, size in sizes.items():
        more = count_rows(file, MAX_ROWS)
        refuse_too_many(more, str(file))
        identity: object = size
        if alike[size] > 1:  # An NWB file can be far too large to read without need.
            with file.open("rb") as content:
                identity = hashlib.file_digest(content, "sha256").digest()
        if identity not in distinct:
            distinct[identity] = file
            rows += more
            refuse_too_many(rows, f"With {file}, the input")
    repeats = len(files) - len(distinct)
    notes = [f"Files given twice, read once: {repeats}."] if repeats else []
    return list(distinct.values()), notes
