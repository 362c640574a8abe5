"""Keep an animal's sessions.jsonl in step with the session folders that it has.

The file gains a session's summary when a run starts, and again once it is over. That is checked
against the journal wherever one is found, and stands in for it where none is.
"""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec
from pydantic import ValidationError

from rig.errors import UserError
from rig.session import disk, journal, recovery, table
from rig.session.folder import SETUP, sessions_under, stored_setup
from rig.session.progress import FITS
from rig.session.summary import Summary, summarise
from rig.subjects.record_file import SPARE
from rig.subjects.registry import Subject
from rig.task import PastBlock

_STAMPED = (SETUP, journal.NAME, table.NAME, *FITS)
_MANY_FOLDERS = 20


class LoggedSession(Summary):
    """A line of sessions.jsonl."""

    earlier: tuple[PastBlock, ...] = ()
    """Blocks that it knew of, from sessions that were gone before the file was begun."""


class FolderCheck(NamedTuple):
    """What was found in a folder, which holds while its files keep their sizes and times."""

    stamp: list[int]
    """Empty if the session may be running."""
    key: str
    progress: tuple[float, bool, int]
    damage: str


def key_of(session: Summary) -> str:
    """A session's id or, if that is lost, its number."""
    return session.id or f"number {session.session}"


def line_of(session: Summary) -> bytes:
    """A session as the file keeps it."""
    return session.model_dump_json(exclude={"damage"}, exclude_defaults=True).encode()


class SessionLog:
    """What the file says, and after `check_folders`, what the folders add."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.known: dict[str, Summary] = {}
        self.earlier: dict[int, tuple[str, list[PastBlock]]] = {}
        """The protocol and blocks of sessions that only later ones tell of, by number."""
        self.not_counted: list[str] = []
        """A message for each folder that is not counted, which says why."""
        for line in subject.session_log.lines():
            with suppress(ValidationError):  # a lost line leaves a gap in the numbers
                self._take(LoggedSession.model_validate_json(line))

    def _take(self, session: LoggedSession) -> None:
        self.known[key_of(session)] = session
        for number, blocks in groupby(session.earlier, key=lambda block: block.session):
            self.earlier[number] = session.protocol, list(blocks)

    def check_folders(self, *, locked: bool) -> dict[Path, FolderCheck]:
        """Read the folders that are new or have changed, and put on record what they add."""
        home = self._subject.folder
        cache = home / SPARE / "checked.json"
        before: dict[str, FolderCheck] = {}
        with suppress(OSError, ValueError):
            before = msgspec.json.decode(cache.read_bytes(), type=dict[str, FolderCheck])
        names = list(sessions_under(home))
        checks = {
            n: before[n] for n in names if n in before and self._still_holds(before[n], home / n)
        }
        found = {}
        for name in self._with_progress([each for each in names if each not in checks]):
            try:
                found[name], checks[name] = self._examine(home / name, locked)
            except (UserError, OSError) as error:
                self.not_counted.append(f"{home / name} is not counted: {error}")
        new = self._add_sessions(found)
        over = (new[n] for n in new if checks[n].stamp or new[n].ended or checks[n].damage)
        with suppress(OSError):
            if lines := [*map(line_of, over)]:
                self._subject.session_log.add(*lines)
            if checks != before and not self._subject.read_only:
                cache.parent.mkdir(exist_ok=True)
                disk.write_whole(cache, msgspec.json.encode(checks))
        return {home / name: check for name, check in checks.items()}

    def _still_holds(self, check: FolderCheck, folder: Path) -> bool:
        """Whether both a folder and its record are as they were when they were compared."""
        session = self.known.get(check.key)
        same_record = session is not None and session.progress == check.progress
        return same_record and check.stamp == _stamp(folder)

    def _with_progress(self, names: list[str]) -> Iterable[str]:
        if len(names) < _MANY_FOLDERS:
            return names
        from rich.console import Console
        from rich.progress import track

        console = Console(stderr=True)
        text = f"Checking {self._subject.id}'s sessions"
        return track(names, text, console=console, transient=True, disable=not console.is_terminal)

    def _examine(self, folder: Path, locked: bool) -> tuple[Summary, FolderCheck]:
        """A folder's session, which is closed if it was killed."""
        stamp = _stamp(folder)
        session = summarise(folder, self.known.values())
        if not recovery.is_recovered(folder, session):
            try:
                with nullcontext() if locked else self._subject.locked(0):
                    if stamp != _stamp(folder):
                        session = summarise(folder, self.known.values())
                    session, stamp = recovery.recover(folder, session), _stamp(folder)
            except (UserError, OSError):  # the journal still gives the right summary
                stamp = []
        self._refuse_another_animals(session)
        return session, FolderCheck(stamp, key_of(session), session.progress, session.damage)

    def _refuse_another_animals(self, session: Summary) -> None:
        """A session under another ID is this animal's only with its seed, and a free number."""
        if key_of(session) in self.known or session.subject in ("", self._subject.id):
            return
        taken = any(each.session == session.session for each in self.known.values())
        if taken or session.subject_seed != self._subject.details().get("seed"):
            raise UserError(f"it is {session.subject}'s session. Move it to that animal's folder.")

    def _add_sessions(self, found: dict[str, Summary]) -> dict[str, LoggedSession]:
        """Take in what some folders say. Returns, by folder, what the file does not say yet."""
        unrecorded = {}
        numbers = {each.session for each in (*self.known.values(), *found.values())}
        for name, session in sorted(found.items(), key=lambda pair: pair[1].session):
            if not _adds_to(self.known.get(key_of(session)), session):
                continue
            unrecorded[name] = new = LoggedSession.model_construct(**dict(session))
            if missing := set(range(1, session.session)) - numbers - self.earlier.keys():
                with suppress(OSError, ValueError):
                    past = stored_setup(self._subject.folder / name).past
                    new.earlier = tuple(block for block in past if block.session in missing)
            self._take(new)
        return unrecorded


def _adds_to(known: Summary | None, found: Summary) -> bool:
    if known is None or found.progress != known.progress:
        return known is None or found.progress > known.progress
    return (found.journal_crc, found.fits) != (known.journal_crc, known.fits)


def _stamp(folder: Path) -> list[int]:
    stamp = [0]
    for name in _STAMPED:
        with suppress(FileNotFoundError):
            status = (folder / name).stat()
            stamp += [status.st_size, status.st_mtime_ns]
    return stamp
