"""All that is settled before a session's first trial. It is stored as session.json."""

import secrets
from datetime import datetime
from typing import Final

from pydantic import BaseModel, Field

from hardware.joystick import SIMULATED_ON_PINS, Joystick
from hardware.pointers import JOYSTICK
from hardware.reward.dosing import Dosing
from rig.config.calibrations import Calibrations, value
from rig.config.protocol import Protocol
from rig.config.rigfile import RigFile
from rig.task import PastBlock

FORMAT: Final = 3
RULES: Final = 3
"""The version of the engine's rules. Raise it with any change that could alter a decision."""


class Setup(BaseModel, frozen=True):
    """With the task's source and the inputs, this fixes every decision."""

    format: int = FORMAT
    id: str = Field(default_factory=lambda: secrets.token_hex(16))
    """What the session is known by, wherever its folder is and whatever that is called."""
    subject: str
    session: int
    started: datetime
    simulated: bool
    seed: int
    subject_seed: int
    phase: str = ""
    stage: str = ""
    past: tuple[PastBlock, ...] = ()
    rig: RigFile
    protocol: Protocol
    departures: tuple[str, ...] = ()
    paper_task: str = ""
    """The `fingerprint` of the paper's task, as it was bundled when the session began."""
    calibrations: Calibrations = Calibrations()
    dosing: Dosing
    lines: dict[str, Dosing] = {}
    software: dict[str, str] = {}

    @property
    def dosings(self) -> dict[str | None, Dosing]:
        """What each reward line may be asked for. The default one is under None."""
        return {None: self.dosing} | self.lines

    def joystick(self) -> Joystick | None:
        """A new converter of the joystick's readings, if the protocol uses a joystick."""
        if self.rig.joystick and JOYSTICK.name in self.protocol.pointers:
            # Only a simulated stick gets this far without a calibration.
            default = SIMULATED_ON_PINS if self.rig.inputs[self.rig.joystick.x].pin else None
            return Joystick(self.rig.joystick, value(self.calibrations.joystick) or default)
        return None
