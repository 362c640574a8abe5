"""events.jsonl: one JSON object to a line, only ever appended."""

import json
from collections.abc import Iterator
from pathlib import Path

from rig.engine.inputs import KINDS, Event, Input
from rig.errors import UserError

NAME = "events.jsonl"
OPENINGS = ("session_start", "resumed")

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=str).encode

_NAMES = {kind: name for name, kind in KINDS.items()}


def read(folder: Path, *only: str) -> Iterator[Event]:
    """The records, or only those of the events named. A torn last line is no record."""
    wanted = tuple(f'{{"event":"{name}"'.encode() for name in only) or b""
    with (folder / NAME).open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.startswith(wanted) and line.endswith(b"\n"):
                try:
                    yield json.loads(line)
                except ValueError:
                    raise UserError(
                        f"Line {number} of {folder / NAME} is damaged. Restore the file from a "
                        "backup, or move the session's folder out of the data folder."
                    ) from None


def host_record(event: str, t: float, **fields: object) -> Event:
    """A record that the engine did not make, so that replay does not expect it."""
    return {"event": event, "t": t, "host": True, **fields}


def input_record(at: float, signal: Input, samples: int) -> Event:
    """An input, and how many of this run's gaze samples came before it."""
    kind = _NAMES[type(signal)]
    return host_record("input", at, input=kind, samples=samples, fields=signal._asdict())


def as_input(record: Event) -> Input:
    """The inverse of `input_record`."""
    return KINDS[record["input"]](**record["fields"])
