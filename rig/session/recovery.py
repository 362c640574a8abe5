"""Bring a session's files into line with its journal, after a kill or a normal end alike."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rig.engine import rows
from rig.engine.inputs import Event
from rig.errors import UserError
from rig.session import journal, summary
from rig.session.disk import append, open_lines, replacing
from rig.session.folder import SETUP
from rig.session.table import TrialsFile
from rig.subjects.registry import Subject

_INTERRUPTED = "the session was interrupted"


def settle(folder: Path) -> summary.Summary:
    """Close what was left open, and complete trials.csv. The caller holds the subject's lock.

    The summary is stored last, so while it is missing or old, this has yet to succeed.
    """
    if (settled := summary.cached(folder)) and (folder / "trials.csv").exists():
        return settled
    records = closing_records(journal.read(folder))
    closing = "".join(journal.encode(record) + "\n" for record in records)
    with open_lines(folder / journal.NAME) as file:
        append(file, closing.encode())
    TrialsFile(folder).rebuild()
    settled = summary.summarise(folder)
    with replacing(folder / summary.NAME) as text:
        text.write(settled.model_dump_json(indent=1) + "\n")
    return settled


def settle_all(folders: Iterable[Path]) -> Iterator[str]:
    """Settle the sessions in some folders, so that their tables are whole. Yields what was not."""
    for file in (each for folder in folders for each in folder.rglob(journal.NAME)):
        session = file.parent.resolve()
        if (session / SETUP).is_file() and not summary.cached(session):
            try:
                with Subject(session.parent).claimed():
                    settle(session)
            except (UserError, OSError):
                yield f"{session} is running or read-only, so its latest trials may be missing."


def closing_records(events: Iterable[Event]) -> list[Event]:
    """What closes the reward and the attempt that these events leave open."""
    row: rows.Row | None = None
    order: Event | None = None
    t = 0.0
    for event in events:
        name, t = event["event"], max(t, event["t"])
        if name in ("trial_start", "trial_end"):
            row = event["row"] if name == "trial_start" else None
        elif row is not None:
            rows.fold(row, event)
        if name in ("reward", "delivery"):
            order = event if name == "reward" else None
    records = []
    if order is not None:
        known = {key: order[key] for key in ("reward", "ml", "manual")}
        records.append(
            journal.host_record("delivery", t, status="unknown", detail=_INTERRUPTED, **known)
        )
    if row is not None:
        rows.close(row, t, "rig_fault", _INTERRUPTED)
        records.append(journal.host_record("trial_end", t, result=row["result"], row=row))
    return records
