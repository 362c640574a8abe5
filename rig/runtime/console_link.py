"""The console's process, which can close, die or hang without disturbing the session.

It reads the session's files for itself. Over its pipe come only commands, and signs of life.
"""

import time
from multiprocessing.connection import Connection
from pathlib import Path

from hardware.child import Child, spawn
from rig.engine.inputs import Operator

ALIVE, CLOSED = "alive", "closed"
_START_S = 60.0
_HUNG_S = 5.0
_TRIES = 3


class ConsoleLink:
    """Use it from the main thread only."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._expected_s = 0.0
        self._failed_starts = 0
        self.child: Child | None = None

    def open(self) -> None:
        """Open the console, unless it is open."""
        if self.child is None:
            self.child = spawn(_serve, self._folder)
            self._expected_s = time.monotonic() + _START_S

    def poll(self) -> tuple[list[Operator], str]:
        """The commands that have come, and any news of the console itself."""
        commands: list[Operator] = []
        if self.child is None:
            return commands, ""
        try:
            while self.child.pipe.poll():
                message = self.child.pipe.recv()
                self._expected_s, self._failed_starts = time.monotonic() + _HUNG_S, 0
                if isinstance(message, Operator):
                    commands.append(message)
                elif message == CLOSED:
                    self.close()
                    return commands, "was closed: press o here to open it again"
            if time.monotonic() < self._expected_s:
                return commands, ""
        except (EOFError, OSError):
            pass
        self.close()
        self._failed_starts += 1
        if self._failed_starts > _TRIES:
            return commands, "cannot start, so use the keys here"
        self.open()
        return commands, "died or hung, and was restarted"

    def close(self) -> None:
        """End the process."""
        if self.child:
            self.child.stop()
        self.child = None


def _serve(pipe: Connection, folder: Path) -> None:
    from rig.console.app import serve

    serve(pipe, folder)
