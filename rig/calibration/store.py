"""Calibrations on disk. A new one is a new numbered file, and none is ever overwritten."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from rig.calibration.records import Calibrations, Record
from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.session.disk import replacing
from rig.subjects.registry import Subject, wall_clock

Kind = Literal["eye", "touch", "valve", "sound"]


def _device(rig: RigFile, kind: Kind) -> str | None:
    """What a calibration is of. One for a simulator never serves a real device."""
    if kind == "eye" and rig.gaze:
        keys = {"driver", "profile", "eye", "channels", "units", "flip_x", "flip_y"}
        return rig.gaze.model_dump_json(include=keys, exclude_defaults=True)
    if kind == "touch" and rig.touch:
        return f"{rig.touch.driver} {rig.touch.panel}"
    if kind == "sound" and rig.sound:
        return rig.sound.driver
    return f"{rig.reward.driver} {rig.reward.kind}" if kind == "valve" else None


def _files(rig: RigFile, kind: Kind, subject: Subject | None) -> tuple[Path, list[Path]]:
    owner = subject.folder if subject and kind == "eye" else rig.data
    folder = owner / "calibrations" / rig.name
    return folder, sorted(folder.glob(f"{kind}-[0-9][0-9][0-9][0-9].json"))


def save(rig: RigFile, kind: Kind, value: BaseModel, subject: Subject | None = None) -> Path:
    """Store the next version. The eye's belongs to one animal."""
    folder, files = _files(rig, kind, subject)
    version = int(files[-1].stem[-4:]) + 1 if files else 1
    record = Record[Any](version=version, taken=wall_clock(), device=_device(rig, kind), value=value)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{kind}-{version:04}.json"
    with replacing(path) as file:
        file.write(record.model_dump_json(indent=1) + "\n")
    return path


def load(rig: RigFile, subject: Subject | None = None) -> Calibrations:
    """The newest calibration of each of the rig's present devices."""
    found: dict[str, object] = {}
    kinds: tuple[Kind, ...] = ("eye", "touch", "valve", "sound")
    for kind in kinds:
        for file in reversed(_files(rig, kind, subject)[1]):
            try:
                text = f'{{"{kind}":{file.read_text(encoding="utf-8")}}}'
                record = getattr(Calibrations.model_validate_json(text), kind)
            except (ValidationError, UnicodeDecodeError):
                raise UserError(f"{file} is damaged. Remove it, and calibrate again.") from None
            if record.device == _device(rig, kind):
                found[kind] = record
                break
    return Calibrations.model_validate(found)
