"""An animal's append-only files of JSON lines, each with a spare copy from which it is repaired."""

import json
import os
import re
from codecs import BOM_UTF8
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from difflib import SequenceMatcher
from functools import cache
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any, Literal

import msgspec
from filelock import FileLock
from msgspec import Struct

from rig.session.disk import append, sync_folder, write_whole

SPARE = ".spare"
LOST = b'{"kind": "lost"}'
"""Stands for a line that neither copy has, so that the lines after it keep their numbers."""

_KEY = re.compile(rb'"\w+": ')
_decoder = cache(msgspec.json.Decoder)


class _Record(Struct, tag_field="kind", kw_only=True):
    time: datetime
    after_session: int = 0
    corrects: int = 0
    note: str | None = None


class _Details(_Record, tag="set", kw_only=True):
    seed: int = 0
    phase: str = ""
    stage: str = ""
    date_of_birth: date | None = None
    minimum_ml_per_kg: float | None = None
    baseline_weight_kg: float | None = None
    max_weight_loss_percent: float | None = None


class _Weighing(_Record, tag="weigh", kw_only=True):
    weight_kg: float


class _TopUp(_Record, tag="give", kw_only=True):
    ml: float
    free_water: bool = False


class _Cancellation(_Record, tag="cancel", kw_only=True):
    pass


class _KeptSettings(_Record, tag="keep", kw_only=True):
    protocol: str
    settings: dict[str, Any]


TypedRecord = _Details | _Weighing | _TopUp | _Cancellation | _KeptSettings
"""A line of records.jsonl."""


class SessionHeader(Struct):
    """Whose a session is, which a line of sessions.jsonl says among much else."""

    session: int
    subject: str = ""
    subject_seed: int | None = None


class CalibrationReward(Struct):
    """A line of calibration-fluid.jsonl."""

    time: datetime
    rig: str
    ml: float
    status: Literal["ordered", "confirmed", "refused"]


@dataclass(frozen=True)
class RecordFile:
    """One such file. A line is valid if it decodes as `line_type`. It may hold more."""

    path: Path
    line_type: Any
    read_only: bool = False

    @property
    def _spare(self) -> Path:
        return self.path.parent / SPARE / self.path.name

    @property
    def exists(self) -> bool:
        return self.path.is_file() or self._spare.is_file()

    def lines(self) -> list[bytes]:
        """Every line that either copy has. A damaged file is repaired, if the disk allows."""
        if (lines := self._agreed()) is not None:
            return lines
        with suppress(OSError), self._locked():
            return self._repair()
        return self._merged()

    def entries(self) -> dict[int, dict[str, Any]]:
        """The entries that are not lost, by their numbers from 1."""
        lines = enumerate(self.lines(), 1)
        return {n: json.loads(line) for n, line in lines if line != LOST and self._is_valid(line)}

    def add_entry(self, entry: dict[str, object]) -> None:
        """Append an entry, as a line that people can read."""
        self.add(json.dumps(entry, default=str).encode())

    def add(self, *lines: bytes) -> None:
        """Append lines, and wait until they are on the disk."""
        with self._locked():
            if self._agreed() is None:
                self._repair()
            for path in (self.path, self._spare):
                with path.open("a+b", buffering=0) as file:
                    file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
                    ending = b"" if file.read(1) in (b"", b"\n") else b"\n"  # of a torn line
                    append(file, ending + b"\n".join(lines) + b"\n")
                    os.fsync(file.fileno())
                sync_folder(path.parent)

    def note_loss(self) -> None:
        """Record that lines are known to be lost."""
        self.add(LOST)
        if not self._damaged_copies():
            self._next_damaged_copy().touch()

    def damage(self) -> list[str]:
        """Warnings of damage to the file, which last until its damaged version is deleted."""
        lines = self.lines()
        if not (aside := self._damaged_copies()):
            mended = lines == _split(_content(self.path))[: len(lines)]  # it may have grown
            return [] if mended else [f"{self.path} is damaged, and cannot be mended. Check it."]
        fate = "Every entry was restored from its spare copy."
        if LOST in lines:
            fate = (
                f"Entries are LOST, from number {lines.index(LOST) + 1}: check the animal's "
                "details, weights, fluid and corrections, and enter again what is missing."
            )
        return [f"{self.path} was damaged. {fate} Delete {aside[-1].name} to end this notice."]

    def _locked(self) -> FileLock:
        if self.read_only:
            raise PermissionError(f"{self.path} is open only for reading")
        self._spare.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path.with_name(".records.lock"))

    def _damaged_copies(self) -> list[Path]:
        return sorted(self.path.parent.glob(f"{self.path.stem}.damaged-*"))

    def _next_damaged_copy(self) -> Path:
        names = (self.path.with_stem(f"{self.path.stem}.damaged-{n}") for n in count(1))
        return next(each for each in names if not each.exists())

    def _agreed(self) -> list[bytes] | None:
        """The lines, if the two copies are the same and whole."""
        content = _content(self.path)
        whole = b"\0" not in content and content.rstrip()[-1:] in (b"", b"}")
        return _split(content) if whole and content == _content(self._spare) else None

    def _is_valid(self, line: bytes) -> bool:
        with suppress(ValueError):
            return line == LOST or bool(_decoder(self.line_type).decode(line.decode()))
        return False

    def _merged(self) -> list[bytes]:
        """The lines of both copies."""
        ours = _split(_content(self.path))
        spare = [line for line in _split(_content(self._spare)) if self._is_valid(line)]
        usual = median([len(line) for line in ours if self._is_valid(line)] or [float("inf")])
        merged = []
        for _, a, b, c, d in SequenceMatcher(None, ours, spare, autojunk=False).get_opcodes():
            valid = [line for line in ours[a:b] if self._is_valid(line)]
            if c == d == len(spare):  # past all that the spare has
                for line in ours[a:b]:
                    merged += [line] if self._is_valid(line) else _lost(line, usual)
            elif len(valid) == b - a == d - c:  # the same, or edited by hand
                merged += valid
            else:
                merged += valid + spare[c:d]
        return merged

    def _repair(self) -> list[bytes]:
        lines = self._merged()
        if lines != _split(_content(self.path)):
            self._next_damaged_copy().write_bytes(_content(self.path))
            write_whole(self.path, b"".join(line + b"\n" for line in lines))
        write_whole(self._spare, _content(self.path))
        return lines


def _lost(damaged: bytes, usual_bytes: float) -> list[bytes]:
    """A run of zeros may have joined several lines, so tell by its length and what is left."""
    if b"\0" not in damaged and b'"' not in damaged:  # someone's remark, and no entry
        return []
    repeats = Counter(_KEY.findall(damaged)).values()
    return [LOST] * max(1, round(len(damaged) / usual_bytes), *repeats)


def _content(path: Path) -> bytes:
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return b""


def _split(content: bytes) -> list[bytes]:
    """The lines, however an editor has saved them."""
    return [line for each in content.removeprefix(BOM_UTF8).splitlines() if (line := each.strip())]
