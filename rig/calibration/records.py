"""Calibrations as they are stored, and as each session keeps a copy of them."""

from datetime import datetime
from typing import Generic, TypeVar

from pydantic import BaseModel

from hardware.planemap import PlaneMap
from hardware.reward.dosing import ValveCurve
from hardware.sound.config import SoundLevel

T = TypeVar("T")


class Record(BaseModel, Generic[T], frozen=True):
    """One version of one calibration."""

    version: int
    taken: datetime
    device: str
    """What was calibrated. It does not carry over to another kind of device."""
    value: T


class Calibrations(BaseModel, frozen=True):
    """The newest of each kind for one rig, and for the eye, one animal."""

    eye: Record[PlaneMap] | None = None
    touch: Record[PlaneMap] | None = None
    valve: Record[ValveCurve] | None = None
    sound: Record[SoundLevel] | None = None


def value(record: Record[T] | None) -> T | None:
    """The calibration itself, if there is one."""
    return None if record is None else record.value
