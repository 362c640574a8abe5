"""Calibrations on disk. A new one is a new numbered file, and none is ever overwritten."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from rig.config.calibrations import Calibration, Calibrations, geometry
from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.session.disk import write_whole
from rig.subjects.registry import Subject, wall_clock

Kind = Literal["eye", "touch", "joystick", "valve", "sound"]


@dataclass(frozen=True)
class CalibrationStore:
    """The versions of one calibration: the eye's with its animal, others with the rig or line."""

    rig: RigFile
    kind: Kind
    subject: Subject | None = None
    line: str | None = None

    @property
    def folder(self) -> Path:
        owner = self.subject.folder if self.subject and self.kind == "eye" else self.rig.data
        return owner / "calibrations" / self.rig.name / (self.line or "")

    @property
    def config(self) -> Any:
        """The device's section of the rig file, or None if there is none."""
        if self.kind == "valve":
            return self.rig.lines[self.line]
        return getattr(self.rig, "gaze" if self.kind == "eye" else self.kind)

    @property
    def screen(self) -> str | None:
        """The present screen's geometry, if the calibration depends on it."""
        return geometry(self.rig.screen) if self.kind in ("eye", "touch") else None

    def _device(self) -> str:
        """What a calibration is of. One for a simulator never serves a real device."""
        config = self.config
        if self.kind == "eye":
            keys = {"driver", "profile", "eye", "channels", "units", "flip_x", "flip_y"}
            return str(config.model_dump_json(include=keys, exclude_defaults=True))
        if self.kind == "touch":
            return f"{config.driver} {config.panel}"
        if self.kind == "joystick":
            axes = (self.rig.inputs[name] for name in config.axes)
            return " and ".join(each.pin or f"{each.source_id} {each.channel}" for each in axes)
        if self.kind == "sound":
            return str(config.driver)
        moved = config.board_pin != config.model_copy(update={"pin": None}).board_pin
        return f"{config.driver} {config.kind}" + (f" on {config.pin}" if moved else "")

    def versions(self) -> list[Path]:
        """The files of every version, oldest first, whichever device each is for."""
        return sorted(self.folder.glob(f"{self.kind}-[0-9][0-9][0-9][0-9].json"))

    def save(self, value: BaseModel, readings: Iterable[tuple[float, ...]] = ()) -> Path:
        """Store the next version."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            files = self.versions()
            record = Calibration[Any](
                version=int(files[-1].stem[-4:]) + 1 if files else 1,
                taken=wall_clock(),
                device=self._device(),
                screen=self.screen,
                value=value,
                readings=tuple(readings),
            )
            path = self.folder / f"{self.kind}-{record.version:04}.json"
            write_whole(path, record.model_dump_json(indent=1).encode() + b"\n")
        return path

    def newest(self) -> Calibration[Any] | None:
        """The latest for the rig's present device, even if the screen has changed since."""
        for file in reversed(self.versions()):
            try:
                text = f'{{"{self.kind}":{file.read_text(encoding="utf-8")}}}'
                stored = Calibrations.model_validate_json(text)
            except (ValidationError, UnicodeDecodeError):
                raise UserError(f"{file} is damaged. Remove it, and calibrate again.") from None
            record: Calibration[Any] = getattr(stored, self.kind)
            if record.device == self._device():
                return record
        return None

    def usable(self) -> Calibration[Any] | None:
        """The newest, unless it was taken for another screen geometry."""
        record = self.newest()
        return record if record and record.screen == self.screen else None


def stores(rig: RigFile, subject: Subject | None) -> list[CalibrationStore]:
    """Those of the devices that the rig has, with its named reward lines last."""
    found = [CalibrationStore(rig, kind, subject) for kind in get_args(Kind)]
    found += [CalibrationStore(rig, "valve", line=line) for line in rig.rewards]
    return [each for each in found if each.config]


def load(rig: RigFile, subject: Subject | None = None) -> Calibrations:
    """The usable calibration of each of the rig's present devices."""
    found = [(store, record) for store in stores(rig, subject) if (record := store.usable())]
    kinds = {store.kind: record for store, record in found if not store.line}
    lines = {store.line: record for store, record in found if store.line}
    return Calibrations.model_validate({**kinds, "lines": lines})
