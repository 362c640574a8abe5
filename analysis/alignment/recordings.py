"""Telling which recorder made a file or folder, and reading its digital lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from analysis.alignment.edges import Edges, Progress
from analysis.alignment.event_files import read_nev, read_plexon
from analysis.alignment.intan import read_intan
from analysis.alignment.neo_files import read_with_neo
from analysis.alignment.open_ephys import STRUCTURE, read_open_ephys
from analysis.alignment.spikeglx import kind_of, read_spikeglx
from analysis.errors import InputError
from analysis.table.cell_values import cell_of, numbers, refuse_rows, unreadable
from analysis.table.files import read_tables
from analysis.table.headers import header_key, listing, printable

_EVENT_READERS = {".nev": read_nev, ".plx": read_plexon}


def read_edges(recording: str | Path, progress: Progress = lambda name, done: None) -> Edges:
    """The rising edges of each digital line of a recording that has any, in its own seconds."""
    return {name: part[name] for part in read_parts(recording, progress) for name in part}


def read_parts(recording: str | Path, progress: Progress) -> Iterator[Edges]:
    """A recording's edges in parts, of which the slowest to read come last."""
    path = Path(recording).expanduser()
    try:
        path.stat()
        if path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx"):
            yield _read_table(path)
        else:
            yield from _read_recording(path, progress)
    except InputError:
        raise
    except Exception as error:  # neo's readers raise whatever a damaged file leads them to.
        if isinstance(error, OSError) and error.filename:
            raise InputError(
                f"Cannot read {error.filename}: {error.strerror}. Check the path."
            ) from None
        raise InputError(
            f"{path} cannot be read as a recording ({type(error).__name__}: "
            f"{printable(error, 200)}). Restore it from a copy, or export the sync line's rising "
            "edges as a CSV file with a column time_s."
        ) from None


def _read_recording(path: Path, progress: Progress) -> Iterable[Edges]:
    files = [path]
    if path.is_dir():
        files = sorted(f for f in path.rglob("*") if f.name[0] != "." and f.is_file())
    elif re.fullmatch(r"\.ns\d", path.suffix.lower()):  # Blackrock's signals, beside its events
        files = [path.with_suffix(".nev")]
    elif path.suffix.lower() == ".ncs":  # Neuralynx's
        files = sorted(path.parent.glob("*.nev"))
    if structures := [file for file in files if file.name == STRUCTURE]:
        return [read_open_ephys(structures)]
    if metas := sorted({file.with_suffix(".meta") for file in files if kind_of(file)}):
        return read_spikeglx(metas, progress)
    files = [file for file in files if file.stat().st_size]
    found = read_intan([f for f in files if f.suffix.lower() in (".rhd", ".rhs")], progress)
    found |= {f: read(f) for f in files if (read := _EVENT_READERS.get(f.suffix.lower()))}
    edges = {} if found else read_with_neo(path)
    for file, lines in found.items():
        prefix = f"{file.relative_to(path if path.is_dir() else path.parent).as_posix()} "
        edges |= {prefix + name: lines[name] for name in lines} if len(found) > 1 else lines
    return [edges]


def _read_table(path: Path) -> Edges:
    def score(row: Sequence[object]) -> int:
        return 2 * any(str(cell).strip().casefold() != "times" == header_key(cell) for cell in row)

    edges = {}
    for name, rows in read_tables(path, score).items():
        found = [i for i, header in enumerate(rows.columns) if score([header])]
        if len(found) != 1:
            raise InputError(
                f"{path} needs one column time_s, with the sync line's rising edges in seconds. "
                f"It has: {listing(rows.columns[:-2])}."
            )
        column = rows.iloc[:, found[0]]
        times_s = numbers(column)
        unread = unreadable(column, times_s)
        problem = f"time_s is '{cell_of(column, unread)}', which is not a number."
        refuse_rows(rows, unread, f"{problem} Correct the cell.")
        edges[f"{name} time_s"] = np.sort(times_s.dropna().to_numpy())
    return edges
