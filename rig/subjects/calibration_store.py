"""Calibrations on disk. A new one is a new numbered file, and none is ever overwritten."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from rig.config.calibrations import Calibration, Calibrations, geometry
from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.session.disk import write_whole
from rig.subjects.registry import Subject, wall_clock

Kind = Literal["eye", "touch", "joystick", "valve", "sound"]
KINDS: tuple[Kind, ...] = ("eye", "touch", "joystick", "valve", "sound")


def _device(rig: RigFile, kind: Kind, line: str | None) -> str | None:
    """What a calibration is of. One for a simulator never serves a real device."""
    if kind == "eye" and rig.gaze:
        keys = {"driver", "profile", "eye", "channels", "units", "flip_x", "flip_y"}
        return rig.gaze.model_dump_json(include=keys, exclude_defaults=True)
    if kind == "touch" and rig.touch:
        return f"{rig.touch.driver} {rig.touch.panel}"
    if kind == "joystick" and rig.joystick:
        axes = (rig.inputs[name] for name in rig.joystick.axes)
        return " and ".join(each.pin or f"{each.source_id} {each.channel}" for each in axes)
    if kind == "sound" and rig.sound:
        return rig.sound.driver
    if kind != "valve":
        return None
    reward = rig.lines[line]
    moved = reward.board_pin != reward.model_copy(update={"pin": None}).board_pin
    return f"{reward.driver} {reward.kind}" + (f" on {reward.pin}" if moved else "")


def _screen(rig: RigFile, kind: Kind) -> str | None:
    return geometry(rig.screen) if kind in ("eye", "touch") else None


def folder_of(
    rig: RigFile, kind: Kind, subject: Subject | None = None, line: str | None = None
) -> Path:
    """Where calibrations are kept: the eye's with its animal, the others with the rig or line."""
    owner = subject.folder if subject and kind == "eye" else rig.data
    return owner / "calibrations" / rig.name / (line or "")


def versions(
    rig: RigFile, kind: Kind, subject: Subject | None = None, line: str | None = None
) -> list[Path]:
    """The files of every version, oldest first, whichever device each is for."""
    return sorted(folder_of(rig, kind, subject, line).glob(f"{kind}-[0-9][0-9][0-9][0-9].json"))


def save(
    rig: RigFile,
    kind: Kind,
    value: BaseModel,
    subject: Subject | None = None,
    readings: Iterable[tuple[float, ...]] = (),
    line: str | None = None,
) -> Path:
    """Store the next version."""
    folder = folder_of(rig, kind, subject, line)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        files = versions(rig, kind, subject, line)
        record = Calibration[Any](
            version=int(files[-1].stem[-4:]) + 1 if files else 1,
            taken=wall_clock(),
            device=_device(rig, kind, line),
            screen=_screen(rig, kind),
            value=value,
            readings=tuple(readings),
        )
        path = folder / f"{kind}-{record.version:04}.json"
        write_whole(path, record.model_dump_json(indent=1).encode() + b"\n")
    return path


def newest(
    rig: RigFile, kind: Kind, subject: Subject | None = None, line: str | None = None
) -> Calibration[Any] | None:
    """The latest for the rig's present device, even if the screen has changed since."""
    for file in reversed(versions(rig, kind, subject, line)):
        try:
            text = f'{{"{kind}":{file.read_text(encoding="utf-8")}}}'
            record: Calibration[Any] = getattr(Calibrations.model_validate_json(text), kind)
        except (ValidationError, UnicodeDecodeError):
            raise UserError(f"{file} is damaged. Remove it, and calibrate again.") from None
        if record.device == _device(rig, kind, line):
            return record
    return None


def usable(
    rig: RigFile, kind: Kind, subject: Subject | None = None, line: str | None = None
) -> Calibration[Any] | None:
    """The newest, unless it was taken for another screen geometry."""
    record = newest(rig, kind, subject, line)
    return record if record and record.screen == _screen(rig, kind) else None


def load(rig: RigFile, subject: Subject | None = None) -> Calibrations:
    """The usable calibration of each of the rig's present devices."""
    lines = {line: found for line in rig.rewards if (found := usable(rig, "valve", line=line))}
    kinds = {kind: usable(rig, kind, subject) for kind in KINDS}
    return Calibrations.model_validate({**kinds, "lines": lines})
