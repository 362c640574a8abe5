"""The controller's side of the calibration window, which has a process of its own.

The window asks for each frame, so one that hangs never blocks the process that gives rewards.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

from hardware.child import spawn
from hardware.display import has_screen
from rig.config.rigfile import RigFile
from rig.console.app import prepare_process
from rig.errors import UserError
from rig.runtime.console_link import ALIVE, CLOSED, Unavailable
from rig.workflows.calibration.procedure import NEXT_FRAME, CalibrationFrame, PointPlan

_START_S, _HUNG_S = 60.0, 10.0


class NoWindow(UserError):
    """There is nowhere to show the window."""


class WindowLink:
    """Starts the window, and exchanges its commands for frames. Use it from the main thread."""

    def __init__(self, rig: RigFile, title: str, plan: PointPlan) -> None:
        self._child = spawn(_serve, rig, title, plan)
        self._expected_s = time.monotonic() + _START_S
        self.is_up = False

    def poll(self, frame: Callable[[], CalibrationFrame]) -> list[str]:
        """The operator's commands. It is a UserError if the window has gone."""
        pipe, commands = self._child.pipe, []
        with suppress(EOFError, OSError):
            while pipe.poll():
                self._expected_s = time.monotonic() + _HUNG_S
                message = pipe.recv()
                if isinstance(message, Unavailable):
                    raise NoWindow(f"The calibration's window cannot be shown: {message.reason}.")
                if message == CLOSED:
                    raise UserError("The window was closed, so no calibration was saved.")
                if message == NEXT_FRAME:
                    self.is_up = True
                    pipe.send(frame())
                elif message != ALIVE:
                    commands.append(message)
            if time.monotonic() < self._expected_s:
                return commands
        raise UserError("The calibration's window died or hung, so nothing was saved. Try again.")

    def close(self) -> None:
        self._child.stop()


def _serve(pipe: Connection, rig: RigFile, title: str, plan: PointPlan) -> None:
    if not has_screen():
        pipe.send(Unavailable("there is no desktop"))
    elif prepare_process(pipe):
        from rig.console.desktop import run
        from rig.workflows.calibration.window import CalibrationWindow

        run(pipe, rig, partial(CalibrationWindow, pipe, rig, title, plan))
