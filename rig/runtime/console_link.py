"""The console's process, which can close, die or hang without disturbing the session.

It reads the session's files for itself. Over its pipe come only what the operator does, and
signs of life.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from hardware.child import Child, spawn
from rig.engine.inputs import FromOperator

Serve = Callable[[Connection, Path], None]
"""What the console's process runs."""
ALIVE, CLOSED = "alive", "closed"
OPEN_REQUEST = ".open-console"
"""The start window leaves this file in a session's folder, to have a closed console opened."""
_START_S = 60.0
_HUNG_S = 5.0
_STABLE_S = 30.0
"""A console that lived this long does not count as a failed start."""
_TRIES = 3
_REOPEN = "press o here to open it again"


class Unavailable(NamedTuple):
    """The console's last message, when restarting it would not help."""

    reason: str


class ConsoleLink:
    """Starts, watches and restarts the console. Use it from the main thread only."""

    def __init__(self, serve: Serve | None, folder: Path) -> None:
        self._serve, self._folder = serve, folder
        self._opened_s = self._expected_s = 0.0
        self._failed_starts = 0
        self.child: Child | None = None
        self.lost = False
        """It has closed or failed, and no new one has been heard from."""

    def open(self) -> None:
        """Open the console, unless it is open or there is none."""
        if self.child is None and self._serve:
            self.child = spawn(self._serve, self._folder)
            self._opened_s = time.monotonic()
            self._expected_s = self._opened_s + _START_S

    def wait(self, timeout_s: float) -> None:
        """Sleep, but only until the console has something to say."""
        with suppress(OSError):  # `poll` finds that it has died
            self.child.pipe.poll(timeout_s) if self.child else time.sleep(timeout_s)

    def poll(self) -> tuple[list[FromOperator], str]:
        """The commands that have come, and a message if the console has closed or failed."""
        commands: list[FromOperator] = []
        if self.child is None:
            if self._serve and (self._folder / OPEN_REQUEST).exists():
                self.open()
            return commands, ""
        try:
            while self.child.pipe.poll():
                message = self.child.pipe.recv()
                self.lost = False
                self._expected_s = time.monotonic() + _HUNG_S
                if time.monotonic() - self._opened_s > _STABLE_S:
                    self._failed_starts = 0
                if isinstance(message, FromOperator):
                    commands.append(message)
                elif message == CLOSED:
                    self.close()
                    return commands, f"was closed: {_REOPEN}"
                elif isinstance(message, Unavailable):
                    self.close()
                    remedy = f"Use the keys, or {_REOPEN}"
                    return commands, f"cannot be shown: {message.reason}\n{remedy}"
            if time.monotonic() < self._expected_s:
                return commands, ""
        except (EOFError, OSError):
            pass
        self.close()
        self._failed_starts += 1
        if self._failed_starts > _TRIES:
            self._failed_starts = 0
            return commands, f"keeps failing. Use the keys, or {_REOPEN}"
        self.open()
        return commands, "died or hung, and was restarted"

    def close(self) -> None:
        if self.child:
            self.child.stop()
            self.lost = True
            with suppress(OSError):  # a request from while it was open
                (self._folder / OPEN_REQUEST).unlink()
        self.child = None
