"""An animal's folder, which holds its details, its records and its sessions."""

import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rig.config.files import suggest
from rig.config.names import check_name
from rig.errors import UserError
from rig.session.disk import append, open_lines

REAL, SIMULATED = "animals", "simulated"
_RECORDS = "records.jsonl"
_NOT_DETAILS = ("kind", "time", "entered", "after_session")


def wall_clock() -> datetime:
    """The local time, which only ever labels things: nothing is timed by it."""
    return datetime.fromtimestamp(time.time()).astimezone()


def read_lines(file: Path, *keys: str) -> list[dict[str, Any]]:
    """A file of JSON lines that all have these keys. A torn last line is no record."""
    found = []
    for number, line in enumerate(file.read_bytes().split(b"\n")[:-1] if file.is_file() else (), 1):
        if not line.strip():
            continue
        try:
            found.append(json.loads(line))
            if all(key in found[-1] for key in keys):
                continue
        except (ValueError, TypeError):
            pass
        raise UserError(f"Line {number} of {file} is damaged. Restore the file from a backup.")
    return found


def append_line(path: Path, entry: dict[str, Any]) -> None:
    """Add a line, and wait until it is on the disk. The caller keeps other writers out."""
    with open_lines(path) as file:
        append(file, json.dumps(entry, default=str).encode() + b"\n")
        os.fsync(file.fileno())


def standing(entries: dict[int, dict[str, Any]]) -> dict[int, dict[str, Any]]:
    """The entries that no later one has corrected or cancelled."""
    struck = {entry.get("corrects") for entry in entries.values()}
    return {
        n: entry for n, entry in entries.items() if n not in struck and entry["kind"] != "cancel"
    }


@dataclass(frozen=True)
class Subject:
    """Real and simulated subjects have the same files, in folders apart."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def simulated(self) -> bool:
        return self.folder.parent.name == SIMULATED

    @property
    def exists(self) -> bool:
        return (self.folder / _RECORDS).is_file()

    def entries(self) -> dict[int, dict[str, Any]]:
        """Every record ever typed, by its number from 1, with those since corrected."""
        return dict(enumerate(read_lines(self.folder / _RECORDS, "kind", "time"), 1))

    def records(self) -> list[dict[str, Any]]:
        """The records that stand, in the order typed. Each has a `kind` and a `time`."""
        return list(standing(self.entries()).values())

    def record(self, kind: str, **fields: Any) -> None:
        """Append a record. A `set` record holds details, each of which replaces the one before."""
        entry: dict[str, Any] = {"kind": kind, "time": wall_clock().isoformat(timespec="seconds")}
        entry |= {"after_session": self.last_session()} | fields
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".records.lock"):
            append_line(self.folder / _RECORDS, entry)

    def details(self) -> dict[str, Any]:
        """The newest value of each detail: `seed`, and whichever others have been set."""
        details: dict[str, Any] = {}
        for entry in self.records():
            details |= entry if entry["kind"] == "set" else {}
        return {k: v for k, v in details.items() if k not in _NOT_DETAILS}

    def sessions(self) -> list[Path]:
        """Its sessions' folders, oldest first."""
        found = (file.parent for file in self.folder.glob("[0-9]*_*/session.json"))
        return sorted((each for each in found if _number(each)), key=_number)

    def last_session(self) -> int:
        """The number of its newest session, or 0."""
        return max(map(_number, self.sessions()), default=0)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the animal for one session. The system lets go of it if the process dies."""
        lock = FileLock(self.folder / ".session.lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(f"{self.id} is in a session now. End that one first.") from None
        try:
            yield
        finally:
            lock.release()


def _number(session: Path) -> int:
    digits = session.name.partition("_")[0]
    return int(digits) if digits.isdecimal() else 0


def everyone(data: Path, kind: str = REAL) -> list[Subject]:
    """The registered animals, or the simulated ones."""
    return [Subject(file.parent) for file in sorted((data / kind).glob(f"*/{_RECORDS}"))]


def _named(data: Path, kind: str, subject_id: str) -> Subject:
    """The subject of this ID in any letter case, as some disks would have it, or a new one."""
    try:
        check_name(subject_id)
    except ValueError as error:
        raise UserError(f"The ID '{subject_id}' {error}.") from None
    same = (each for each in everyone(data, kind) if each.id.casefold() == subject_id.casefold())
    return next(same, Subject(data / kind / subject_id))


def new_seed() -> int:
    """A seed that is exact in any JSON reader."""
    return secrets.randbits(48)


def add(data: Path, subject_id: str, **details: Any) -> Subject:
    """Register a real animal."""
    subject = _named(data, REAL, subject_id)
    if subject.exists:
        raise UserError(f"{subject.id} is already in {data}. Change it with `subject set`.")
    subject.record("set", seed=new_seed(), **details)
    return subject


def real(data: Path, subject_id: str) -> Subject:
    """A registered animal."""
    subject = _named(data, REAL, subject_id)
    if not subject.exists:
        raise UserError(
            f"There is no animal '{subject_id}' in {data}."
            f"{suggest(subject_id, (each.id for each in everyone(data)))} Check the ID and the "
            f"folder, or register a new animal with `choicerig subject add {subject_id} "
            f'--data "{data}"`.'
        )
    return subject


def simulated(data: Path, subject_id: str) -> Subject:
    """A bench's subject, which may not exist yet."""
    if _named(data, REAL, subject_id).exists:
        raise UserError(
            f"{subject_id} is a registered animal, and this rig has a simulated device. Use a "
            "real rig, or give the simulated animal another ID."
        )
    return _named(data, SIMULATED, subject_id)


def find(data: Path, subject_id: str) -> Subject:
    """A registered animal, or else a bench's subject that has already worked."""
    for kind in (REAL, SIMULATED):
        if (subject := _named(data, kind, subject_id)).exists:
            return subject
    known = (each.id for kind in (REAL, SIMULATED) for each in everyone(data, kind))
    raise UserError(
        f"There is no animal '{subject_id}' in {data}.{suggest(subject_id, known)} Name its data "
        "folder with --rig RIG or --data DIR. A new animal needs `choicerig subject add` first."
    )
