"""A `choicerig` command in a process of its own, which outlives the window that started it."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rig.workflows.calibration import prompts

_DOUBLE_CLICK_S = 0.4
_ENVIRONMENT = {
    prompts.FROM_WINDOW: "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
    "COLUMNS": "10000",  # the window wraps long lines itself
}


class RunningCommand:
    """Its output goes to a file, and not to a pipe, so it never waits for the window.

    If the window has gone, it meets the end of its input, which answers no to any question.
    """

    def __init__(self, arguments: Sequence[str]) -> None:
        handle, name = tempfile.mkstemp(prefix="choicerig-", suffix=".txt")
        self._file = Path(name)
        self._answered = 0
        self._answered_s = 0.0
        self.arguments = arguments
        self.output = ""
        self.exit_code: int | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from rig.cli import main; main()", *arguments],
            stdin=subprocess.PIPE,
            stdout=handle,
            stderr=handle,
            bufsize=0,
            env=os.environ | _ENVIRONMENT,
            # Either way, closing the window's terminal does not reach it.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        os.close(handle)

    def poll(self) -> None:
        """Bring `output` and `exit_code` up to date."""
        self.exit_code = self._process.poll()
        with suppress(OSError):
            self.output = self._file.read_text("utf-8", "replace")
            if self.exit_code is not None:
                self._file.unlink()
        if self.exit_code is not None and self._process.stdin:
            self._process.stdin.close()

    @property
    def question(self) -> str:
        """What it is waiting to be told, if anything. A double click never answers two."""
        waiting = self.exit_code is None and self.output.count(prompts.WAITING) > self._answered
        if not waiting or time.monotonic() < self._answered_s + _DOUBLE_CLICK_S:
            return ""
        return self.output.rpartition(prompts.WAITING)[0].rpartition("\n")[2]

    def answer(self, text: str) -> None:
        if self.question and self._process.stdin:
            self._answered += 1
            self._answered_s = time.monotonic()
            with suppress(OSError):
                self._process.stdin.write(f"{' '.join(text.split())}\n".encode())

    def stop(self) -> None:
        """Do what Ctrl-C does. Windows has no such signal, and ends the process."""
        self._process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
