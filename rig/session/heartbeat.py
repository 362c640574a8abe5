"""A controller's sign of life, since a paused session's journal is as silent as a dead one's.

The file is in the animal's folder. It names the session, and its time changes every second.
"""

import os
from contextlib import suppress
from pathlib import Path

NAME = ".heartbeat"
SILENT_S = 5.0
"""A controller that has missed its beats for this long has died or hung."""
_EVERY_S = 1.0


class Heartbeat:
    """The controller's side. No failure of it can stop a session."""

    def __init__(self, session: Path) -> None:
        self._file = session.parent / NAME
        self._due_s = 0.0
        with suppress(OSError):
            self._file.write_bytes(os.fsencode(session.name))

    def beat(self, awake_s: float) -> None:
        """Beat if the engine, which last ran at this time of the session, has run long enough."""
        if awake_s >= self._due_s:
            self._due_s = awake_s + _EVERY_S
            with suppress(OSError):
                os.utime(self._file)


def last_beat(animal: Path) -> tuple[Path, float] | None:
    """An animal's latest session in real time, and when its controller last beat."""
    with suppress(OSError), (animal / NAME).open("rb") as file:  # a shared disk checks on opening
        if name := os.fsdecode(file.read()):
            return animal / Path(name).name, os.fstat(file.fileno()).st_mtime
    return None
