"""An animal's sessions, whether or not their folders are still there."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from rig.engine.setup import Setup
from rig.session.summary import Summary, at_start
from rig.subjects.registry import Subject
from rig.subjects.session_log import SessionLog, key_of, line_of
from rig.task import PastBlock


class DamageWarning(NamedTuple):
    """Something that is damaged or unknown, and the session that it concerns, if one."""

    text: str
    session: Summary | None = None


@dataclass
class History:
    """All that is known of an animal's sessions."""

    subject: Subject
    sessions: list[Summary] = field(default_factory=list)
    """Oldest first, and each one once."""
    folders: dict[str, Path] = field(default_factory=dict)
    """The best copy of each session that is still there, by its id."""
    damage: dict[Path, str] = field(default_factory=dict)
    """What is wrong with each copy, if anything."""
    earlier: dict[int, tuple[str, list[PastBlock]]] = field(default_factory=dict)
    """The protocol and blocks of sessions of which nothing else is known, by number."""
    last_number: int = 0
    warnings: list[DamageWarning] = field(default_factory=list)

    def folder(self, session: Summary) -> Path | None:
        """Where a session is, unless it has been archived."""
        return self.folders.get(key_of(session))

    @property
    def archived(self) -> int:
        return sum(self.folder(each) is None for each in self.sessions)

    def of(self, protocol: str) -> list[Summary]:
        """The sessions of one protocol."""
        return [each for each in self.sessions if each.protocol == protocol]

    def present(self, protocol: str, before: int) -> dict[Path, int]:
        """The folders that are left of a protocol's sessions before some number, with theirs."""
        earlier = (each for each in self.of(protocol) if each.session < before)
        return {folder: each.session for each in earlier if (folder := self.folder(each))}

    def blocks(self, protocol: str) -> list[PastBlock]:
        """The animal's blocks in a protocol, oldest first."""
        groups = [blocks for name, blocks in self.earlier.values() if name == protocol]
        groups += [each.blocks for each in self.of(protocol)]
        return sorted((each for group in groups for each in group), key=lambda b: b.session)

    def stage_set(self) -> str | None:
        """The stage that `subject set` has named since the last training session, if any."""
        trained_until = max((each.session for each in self.sessions if each.stage), default=0)
        moves = (e for e in reversed(self.subject.records()) if "stage" in e)
        return next((e["stage"] for e in moves if e["after_session"] >= trained_until), None)

    def note_run(self, setup: Setup) -> None:
        """Record that a session starts or resumes, in case its folder goes before it is read."""
        session = next((each for each in self.sessions if each.id == setup.id), at_start(setup))
        self.subject.session_log.add(line_of(session.model_copy(update={"partial": True})))

    @property
    def resumable(self) -> Path | None:
        """The latest session's folder, if it was interrupted and can be carried on."""
        last = self.sessions[-1] if self.sessions else None
        if last is None or last.finished or last.damage or last.session < self.last_number:
            return None
        return self.folder(last)


def read_history(subject: Subject, *, locked: bool = False) -> History:
    """The animal's history, which is first brought up to date if the disk allows.

    A killed session is closed. With `locked`, the caller holds the lock and no session runs.
    """
    log = SessionLog(subject)
    history = History(subject)
    checks = log.check_folders(locked=locked)
    for folder, check in checks.items():
        behind = check.progress < log.known[check.key].progress
        history.damage[folder] = check.damage or ("another copy has got further" if behind else "")
    for folder in sorted(checks, key=lambda each: (not history.damage[each], -len(str(each)))):
        history.folders[checks[folder].key] = folder

    numbered = {each.session for each in log.known.values() if each.id}
    for key, session in log.known.items():
        if session.id or session.session not in numbered:
            session.damage = history.damage[history.folders[key]] if key in history.folders else ""
            history.sessions.append(session)
    history.sessions.sort(key=lambda each: (each.session, each.started))
    numbers = {each.session for each in history.sessions}
    history.earlier = {n: each for n, each in log.earlier.items() if n not in numbers}
    noted = (entry.get("after_session", 0) for entry in subject.entries().values())
    history.last_number = max([0, *noted, *numbers])
    with suppress(OSError):
        _restore_seed(subject, history.sessions)
    history.warnings = [*map(DamageWarning, log.not_counted), *_damage_warnings(history)]
    return history


def _restore_seed(subject: Subject, sessions: list[Summary]) -> None:
    """If both copies of records.jsonl have lost the seed, the sessions still know it."""
    last = next((s for s in reversed(sessions) if s.subject_seed is not None), None)
    if last and "seed" not in (details := subject.details()):
        phase = {"phase": last.phase} if last.phase and "phase" not in details else {}
        subject.record_log.note_loss()
        subject.record("set", seed=last.subject_seed, **phase)


def _damage_warnings(history: History) -> Iterator[DamageWarning]:
    subject, sessions = history.subject, history.sessions
    for log in (subject.record_log, subject.session_log, subject.calibration_log):
        yield from map(DamageWarning, log.damage())
    if unknown := set(range(1, history.last_number + 1)) - {each.session for each in sessions}:
        yield DamageWarning(
            f"The ledger lacks {subject.id}'s session{'s' if len(unknown) > 1 else ''} "
            f"{in_spans(sorted(unknown))}, neither here nor on record. Copy what is archived "
            f"back into {subject.folder} and run `choicerig subject show`; it can then go again."
        )
    for session in (each for each in sessions if each.damage or each.partial):
        name = f"{subject.id}'s session {session.session} of {session.started:%Y-%m-%d}"
        short = "Its trials and fluid may be undercounted"
        if session.damage:
            fate = short if session.partial else "Its place and fluid are on record, and count"
            text = f"is damaged: in {history.folder(session)}, {session.damage}. {fate}. Restore "
            text += "that folder from a backup, or move it out of the animal's."
        else:
            text = f"was cut off or damaged before it was put on record. {short}, until a sound "
            text += f"copy of it is in {subject.folder}."
        yield DamageWarning(f"{name} {text}", session)
    for one, other in pairwise(sessions):
        if one.session == other.session:
            text = f"{subject.id} has two sessions numbered {one.session}. Both count."
            yield DamageWarning(text, other)


def in_spans(rising: list[Any], step: int | timedelta = 1, to: str = "-") -> str:
    """Rising numbers or dates in short, as in 1-4, 7."""
    present = set(rising)
    firsts = [each for each in rising if each - step not in present]
    lasts = [each for each in rising if each + step not in present]
    spans = zip(firsts, lasts, strict=True)
    return ", ".join(str(a) if a == b else f"{a}{to}{b}" for a, b in spans)
