"""A session's trials on the clock of a neural recording."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np

from analysis.alignment import Alignment, Run, align
from analysis.alignment.edges import Edges, Progress
from analysis.alignment.matching import PulsesNotFoundError, refuse_too_few
from analysis.alignment.recordings import read_parts
from analysis.alignment.stretches import CODES
from analysis.labels import counted
from rig import events as ev
from rig.session import disk, journal, marks, table
from rig.session.folder import read_setup
from rig.session.measures import all_columns
from rig.session.state import ROW_EVENTS, StoredSession


def align_session(
    folder: Path,
    recording: Path,
    line: str | None = None,
    progress: Progress = lambda name, done: None,
    *,
    partial: bool = False,
) -> Alignment:
    """How a session's clock relates to a recording's, by the sync pulses or else the codes."""
    read_setup(folder)
    runs = _runs(folder, ev.Sync)
    edges = Edges()
    refuse_too_few(runs)  # before a long read
    for part in read_parts(recording, progress):
        edges |= part
        try:
            return align(runs, edges, line, partial=partial)
        except PulsesNotFoundError as error:
            no_sync = error
    with suppress(PulsesNotFoundError):
        return align(_runs(folder, ev.Code), edges, line, partial=partial, kind=CODES)
    raise no_sync


def _runs(folder: Path, pulse: type[ev.Sync | ev.Code]) -> list[Run]:
    runs: list[tuple[float, list[float]]] = []
    for event in journal.read(folder, ev.Opening, pulse):
        if isinstance(event, ev.Opening):
            runs.append((event.t, []))
        elif runs:
            runs[-1][1].append(event.t)
    return [Run(start, np.array(times)) for start, times in runs]


def write_aligned(folder: Path, alignment: Alignment, out: Path) -> list[str]:
    """Write trials.csv with its times moved, and `in_recording`. Returns lines for the user."""
    session = StoredSession(read_setup(folder), journal.read(folder, *ROW_EVENTS))
    rows, times = session.rows, session.times
    columns = all_columns(rows)
    others = [name for name in columns if name.endswith("_s") and name not in times]
    covered = alignment.covers([[row["start_s"], row["end_s"]] for row in rows]).reshape(-1, 2)
    for name in times:
        moved = alignment.to_recorder(np.array([row.get(name) for row in rows], float))
        for row, time_s in zip(rows, moved.round(6).tolist(), strict=True):
            row[name] = None if math.isnan(time_s) else time_s
    for row, ends in zip(rows, covered.tolist(), strict=True):
        row["in_recording"] = all(ends)
    disk.write_whole(out, table.as_csv([*columns, "in_recording"], rows))
    said = [f"On the recorder's clock: {', '.join(times)}."]
    if others:
        said.append(
            f"Left as they are, since they are not times in the trial: {', '.join(others)}."
        )
    if outside := sum(not row["in_recording"] for row in rows):
        said.append(
            f"Outside the recorded pulses, with in_recording false: {counted(outside, 'attempt')}. "
            "Their times are empty, unless they are within 30 s of one."
        )
    return [*said, f"Wrote {counted(len(rows), 'row')} to {out}."]


def write_aligned_marks(folder: Path, alignment: Alignment, out: Path) -> str:
    """Write marks.csv with its times moved, and `in_recording`. Returns a line for the user."""
    rows = marks.read_marks(folder)
    times_s = np.array([row["time_s"] for row in rows], float)
    moved, covered = alignment.to_recorder(times_s).round(6), alignment.covers(times_s)
    for row, time_s, within in zip(rows, moved.tolist(), covered.tolist(), strict=True):
        row.update(time_s=None if math.isnan(time_s) else time_s, in_recording=within)
    disk.write_whole(out, table.as_csv(all_columns(rows, marks.COLUMNS), rows))
    return f"Wrote {counted(len(rows), 'mark')} to {out}."
