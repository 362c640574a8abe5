"""An eye or touch calibration under way: its procedure, joined to the window, screen and rewards.

`choicerig calibrate` and a paused session both use it. Each brings its own screen and rewards.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

from hardware.child import spawn
from hardware.display import has_screen
from hardware.planemap import PlaneMap, Point
from rig.config.rigfile import RigFile
from rig.console.app import prepare_process
from rig.errors import UserError
from rig.runtime.console_link import ALIVE, CLOSED, Unavailable
from rig.workflows.calibration.procedure import NEXT_FRAME, CalibrationFrame, PointPlan, Procedure

_START_S, _HUNG_S = 60.0, 10.0


class NoWindow(UserError):
    """There is nowhere to show the window."""


class WindowLink:
    """Starts the window's process, and exchanges its commands for frames, on the main thread.

    The window asks for each frame, so one that hangs never blocks the process that gives rewards.
    """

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


@dataclass
class Calibrator:
    """With no `window`, it prints its messages, and saves a good map once the points are taken.

    `give` gives one capped and recorded reward, and returns anything to tell the operator.
    """

    procedure: Procedure
    show: Callable[[Point | None], None]
    give: Callable[[], str | None]
    window: WindowLink | None
    _showing: int | None = None
    _last_command: str = ""
    _warned_about: PlaneMap | None = None
    _saving: bool = False
    _flowing: bool = False

    def step(self, t: float, *, flowing: bool) -> bool:
        """Returns whether the map is ready to be saved. It is a UserError if none will be."""
        procedure, window = self.procedure, self.window
        self._flowing = flowing
        for command in window.poll(procedure.frame) if window else ():
            if not self._saving:
                self._handle(command)
                self._last_command = command
        if window and not window.is_up:
            return False
        drinking = bool(procedure.earned) or self._flowing
        if procedure.earned and not self._flowing:
            procedure.earned -= 1
            self._reward()
        if not self._saving and (procedure.target is not None or not drinking):
            procedure.step(t)
        target = None if self._saving else procedure.target
        if target != self._showing:
            self._showing = target
            self.show(None if target is None else procedure.plan.targets[target])
        if window is None:
            while procedure.messages:
                print(procedure.messages.pop(0), flush=True)
            if procedure.done and not drinking and not procedure.earned:
                self._require_good_fit()
                return True
        return self._saving and not drinking

    def _handle(self, command: str) -> None:
        points, say = self.procedure.points, self.procedure.messages.append
        if command == "r":
            self._reward()
        elif command == "save" and points.plane is None:
            say(f"Nothing to save yet. {points.problem}")
        elif command == "save" and points.warning() and points.plane != self._warned_about:
            say(f"{points.warning()} Save again to keep it anyway.")
            self._warned_about = points.plane
        elif command == "save":
            self._saving = True
        elif command == "q" and points.readings and self._last_command != "q":
            say("Quit again to drop these readings, and save nothing.")
        elif command == "q":
            raise UserError("You quit, so no calibration was saved.")
        else:
            self.procedure.key(command)

    def _reward(self) -> None:
        self._flowing = True
        if problem := self.give():
            self.procedure.messages.append(problem)

    def _require_good_fit(self) -> None:
        points = self.procedure.points
        missing = "" if points.complete else "Some targets got no answer."
        if fault := missing or points.problem or points.warning():
            raise UserError(
                f"No calibration was saved. {fault} Check the device with `choicerig check`, and "
                "run this at the rig's desktop without --yes, where you can redo single points."
            )
