"""An animal's folder, which holds its details, its records and its sessions."""

import getpass
import secrets
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from rig.config.files import suggest
from rig.config.names import check_name
from rig.errors import UserError
from rig.session.folder import sessions_under, stored_setup
from rig.session.heartbeat import SILENT_S, last_beat
from rig.subjects.record_file import CalibrationReward, RecordFile, SessionHeader, TypedRecord

REAL, SIMULATED = "animals", "simulated"
_NOT_DETAILS = ("kind", "time", "entered", "by", "after_session")


def wall_clock() -> datetime:
    """The local time, which only ever labels things: nothing is timed by it."""
    return datetime.fromtimestamp(time.time()).astimezone()


def uncorrected(entries: dict[int, dict[str, Any]]) -> dict[int, dict[str, Any]]:
    """The entries that no later one has corrected or cancelled."""
    struck = {entry.get("corrects") for entry in entries.values()}
    return {
        number: entry
        for number, entry in entries.items()
        if entry["kind"] == "set" or (number not in struck and entry["kind"] != "cancel")
    }


@dataclass(frozen=True)
class Subject:
    """An animal, by its folder. Real and simulated animals have the same files."""

    folder: Path
    read_only: bool = field(default=False, compare=False)
    """Take no lock and repair nothing, just as on a disk that cannot be written."""
    entered_by: str = field(default="", compare=False)
    """Who is typing its records, if not the person who is logged in."""

    @cached_property
    def id(self) -> str:
        """The ID under which it has worked, whatever its folder has been renamed to since."""
        seed = self.details().get("seed")
        own = [s for s in self._session_headers() if s.subject and seed in (None, s.subject_seed)]
        if not own or any(each.subject == self.folder.name for each in own):
            return self.folder.name
        return max(own, key=lambda each: each.session).subject

    @property
    def simulated(self) -> bool:
        return self.folder.parent.name == SIMULATED

    @property
    def exists(self) -> bool:
        if self.record_log.exists or self.session_log.exists:
            return True
        return self.folder.parent.name in (REAL, SIMULATED) and any(sessions_under(self.folder))

    @property
    def record_log(self) -> RecordFile:
        """What people have typed: details, weights and top-ups."""
        return RecordFile(self.folder / "records.jsonl", TypedRecord, self.read_only)

    @property
    def session_log(self) -> RecordFile:
        """Its sessions' summaries."""
        return RecordFile(self.folder / "sessions.jsonl", SessionHeader, self.read_only)

    @property
    def calibration_log(self) -> RecordFile:
        """The rewards of its eye calibrations."""
        path = self.folder / "calibration-fluid.jsonl"
        return RecordFile(path, CalibrationReward, self.read_only)

    def command_line(self, verb: str, arguments: str) -> str:
        """A `choicerig subject` command for this animal, ready to be pasted."""
        return f'choicerig subject {verb} {self.id} {arguments} --data "{self.folder.parents[1]}"'

    def entries(self) -> dict[int, dict[str, Any]]:
        """Every record ever typed, by its number from 1, with those since corrected."""
        return self.record_log.entries()

    def records(self) -> list[dict[str, Any]]:
        """The uncorrected records, in the order typed. Each has a `kind` and a `time`."""
        return list(uncorrected(self.entries()).values())

    def record(self, kind: str, **fields: Any) -> None:
        """Append a record. A `set` record holds details, each of which replaces the one before."""
        last = max((each.session for each in self._session_headers()), default=0)
        now = wall_clock().isoformat(timespec="seconds")
        entry = {"kind": kind, "time": now, "after_session": last} | fields
        self.record_log.add_entry(entry | {"by": self.entered_by or _login()})

    def kept_settings(self, protocol: str) -> dict[str, Any]:
        """Values by `KEY`, or by `STAGE.KEY`. Each entry replaces the protocol's one before it."""
        entries = (each for each in reversed(self.records()) if each["kind"] == "keep")
        return next((each["settings"] for each in entries if each["protocol"] == protocol), {})

    def details(self) -> dict[str, Any]:
        """The newest value of each detail: `seed`, and whichever others have been set."""
        entries = (each for each in self.entries().values() if each["kind"] == "set")
        return {k: v for entry in entries for k, v in entry.items() if k not in _NOT_DETAILS}

    def _session_headers(self) -> list[SessionHeader]:
        """The headers of the sessions on record or, before there is a record, in its folder."""
        found = []
        for line in self.session_log.lines():
            with suppress(ValueError):
                found.append(msgspec.json.decode(line, type=SessionHeader))
        for name in () if found else sessions_under(self.folder):
            with suppress(OSError, ValueError, UserError):
                setup = stored_setup(self.folder / name)
                found.append(SessionHeader(setup.session, setup.subject, setup.subject_seed))
        return found

    @property
    def in_session(self) -> bool:
        """Whether a session or a calibration has the animal locked now."""
        try:
            with self.locked(0):
                return False
        except UserError:
            return True
        except OSError:  # the lock cannot be tried from here
            beat = last_beat(self.folder)
            return beat is not None and time.time() - beat[1] < SILENT_S

    def locked(self, wait_s: float = 1.0) -> AbstractContextManager[object]:
        """Lock the animal for one session. The system releases the lock if the process dies.

        The wait outlasts a command that only looks, or closes a killed session.
        """
        if self.read_only:
            raise PermissionError(f"{self.folder} is open only for reading")
        try:
            return FileLock(self.folder / ".session.lock").acquire(wait_s)
        except Timeout:
            raise UserError(f"{self.id} is in a session now. End that one first.") from None


def _login() -> str:
    with suppress(KeyError, OSError, ImportError):  # an account with no name
        return getpass.getuser()
    return ""


def _folders(data: Path, kind: str, read_only: bool = False) -> list[Subject]:
    found = (Subject(each, read_only) for each in sorted((data / kind).glob("[!.]*/")))
    return [each for each in found if each.exists]


def all_subjects(data: Path, kind: str = REAL, *, read_only: bool = False) -> list[Subject]:
    """The registered animals, or the simulated ones. A copy of an animal's folder is left out."""
    found: dict[str, Subject] = {}
    folders = _folders(data, kind, read_only)
    for each in sorted(folders, key=lambda each: (each.id, each.folder.name != each.id)):
        found.setdefault(each.id, each)
    return list(found.values())


def colony(data: Path, *, read_only: bool = False) -> list[Subject]:
    """The registered animals or, if there is none, the simulated ones."""
    real_ones = all_subjects(data, read_only=read_only)
    return real_ones or all_subjects(data, SIMULATED, read_only=read_only)


def named(data: Path, kind: str, subject_id: str) -> Subject:
    """The subject with this ID or folder, in any letter case, or else a new one."""
    try:
        check_name(subject_id)
    except ValueError as error:
        raise UserError(f"The ID '{subject_id}' {error}.") from None
    wanted = subject_id.casefold()
    by_folder = next((s for s in _folders(data, kind) if s.folder.name.casefold() == wanted), None)
    if by_folder and by_folder.id.casefold() == wanted:
        return by_folder
    wanted = by_folder.id.casefold() if by_folder else wanted
    found = next((each for each in all_subjects(data, kind) if each.id.casefold() == wanted), None)
    if by_folder and found and found != by_folder:
        raise UserError(
            f"{by_folder.folder} is a copy of {found.id}'s folder, {found.folder}. An animal has "
            f"one history: use the ID {found.id}, or move the copy out of {data}."
        )
    return found or Subject(data / kind / subject_id)


def new_seed() -> int:
    """A seed that is exact in any JSON reader."""
    return secrets.randbits(48)


def add(data: Path, subject_id: str, *, bench: bool = False, **details: Any) -> Subject:
    """Register a real animal, or a simulated one for a `bench`."""
    subject = simulated(data, subject_id) if bench else named(data, REAL, subject_id)
    if subject.exists:
        raise UserError(f"{subject.id} is already in {subject.folder}. Use `subject set`.")
    subject.record("set", seed=new_seed(), **details)
    return subject


def real(data: Path, subject_id: str) -> Subject:
    return find(data, subject_id, kinds=(REAL,))


def simulated(data: Path, subject_id: str) -> Subject:
    """A bench's subject, which may not exist yet."""
    if named(data, REAL, subject_id).exists:
        raise UserError(
            f"{subject_id} is a registered animal, and this rig has a simulated device. Use a "
            "real rig, or give the simulated animal another ID."
        )
    return named(data, SIMULATED, subject_id)


def find(data: Path, subject_id: str, kinds: tuple[str, ...] = (REAL, SIMULATED)) -> Subject:
    """A registered animal, or else a bench's subject that has already worked."""
    for kind in kinds:
        if (subject := named(data, kind, subject_id)).exists:
            return subject
    known = (each.id for kind in kinds for each in all_subjects(data, kind))
    raise UserError(
        f"There is no animal '{subject_id}' in {data}.{suggest(subject_id, known)} Name its data "
        "folder with --rig RIG or --data DIR, or register a new animal with "
        f'`choicerig subject add {subject_id} --data "{data}"`.'
    )
