"""Bring a session's files into line with its journal, after a kill or a normal end alike."""

import os
from collections.abc import Iterable
from pathlib import Path

from rig import events as ev
from rig.engine import rows
from rig.session import disk, journal, marks, summary, table
from rig.session.measures import all_columns

_INTERRUPTED = "the session was interrupted"


def is_recovered(folder: Path, found: summary.Summary | None = None) -> bool:
    """Whether `recover` has nothing to do. The summary is stored last, so it tells.

    `found` is the session's summary, of a journal that may have been growing as it was read.
    """
    stored = summary.stored(folder)
    files = (folder / journal.NAME, folder / table.NAME)
    journal_bytes, table_bytes = (file.stat().st_size if file.exists() else 0 for file in files)
    if stored is None or not table_bytes:
        return False
    return stored.journal_bytes == journal_bytes == (found or stored).journal_bytes


def recover(folder: Path, found: summary.Summary | None = None) -> summary.Summary:
    """Close what was left open, and complete the tables. The caller holds the subject's lock.

    `found` is the session's summary, if the caller has it. A damaged session is left as it is.
    """
    found = found or summary.summarise(folder)
    if found.damage or is_recovered(folder):
        return found
    # The engine closes every attempt and reward before it ends a session.
    records = [] if found.ended else closing_records(journal.read(folder, ev.Event))
    with disk.open_lines(folder / journal.NAME) as file:
        disk.append(file, b"".join(journal.encode(record) + b"\n" for record in records))
        os.fsync(file.fileno())
        changed = bool(records) or file.seek(0, os.SEEK_END) != found.journal_bytes
    table.TrialsFile(folder).rebuild()
    if marked := marks.read_marks(folder):
        columns = all_columns(marked, marks.COLUMNS)
        disk.write_whole(folder / marks.NAME, table.as_csv(columns, marked))
    found = summary.summarise(folder) if changed else found
    disk.write_whole(folder / summary.NAME, found.model_dump_json(indent=1).encode() + b"\n")
    return found


def closing_records(events: Iterable[ev.Event]) -> list[ev.Event]:
    """What closes the reward and the attempt that these events leave open."""
    row: ev.Row | None = None
    order: ev.Reward | None = None
    t = 0.0
    for event in events:
        t = max(t, event.t)
        if row is not None:
            rows.fold(row, event)
        match event:
            case ev.TrialStart():
                row = event.row
            case ev.TrialEnd():
                row = None
            case ev.Reward():
                order = event
            case ev.Delivered():
                order = None
    records: list[ev.Event] = []
    if order is not None:
        sent = order.ml, order.manual
        records.append(ev.Delivered(t, order.reward, "unknown", _INTERRUPTED, *sent, host=True))
    if row is not None:
        rows.close(row, t, "rig_fault", _INTERRUPTED)
        records.append(ev.TrialEnd(t, row["result"], row, host=True))
    return records
