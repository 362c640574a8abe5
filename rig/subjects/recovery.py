"""Bring sessions' files up to date before an analysis reads them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from rig.errors import UserError
from rig.session import summary
from rig.session.folder import sessions_under
from rig.session.recovery import is_recovered, recover
from rig.subjects.history import in_spans, read_history
from rig.subjects.registry import Subject


def recover_all(folders: Sequence[Path]) -> Iterator[str]:
    """Close the killed sessions in some folders. Yields what an analysis of them will lack."""
    given = [folder.resolve() for folder in folders]
    sessions = [(folder / name).resolve() for folder in given for name in sessions_under(folder)]
    homes = map(Subject, dict.fromkeys(session.parent for session in sessions))
    # Reading a history closes its killed sessions, and leaves alone those that are damaged.
    histories = {each.folder: read_history(each) for each in homes if each.exists}
    for session in (each for each in sessions if not is_recovered(each)):
        history = histories.get(session.parent)
        if not (history.damage.get(session) if history else _recovered(session)):
            yield f"{session} is running or read-only, so its latest trials may be missing."
    elsewhere = (summary.stored(each) for each in sessions if each.parent not in histories)
    found = {each.id for each in elsewhere if each}
    for home, history in histories.items():
        gone = [s.session for s in history.sessions if not history.folder(s) and s.id not in found]
        if gone and any(home.is_relative_to(folder) for folder in given):
            yield (
                f"Archived sessions of {history.subject.id} are left out: {in_spans(gone)}. "
                "To include them, give their folder as another PATH."
            )


def complete_table(session: Path) -> None:
    """Add the rows that trials.csv lacks because a spreadsheet held it past the session's end."""
    with suppress(UserError, OSError):  # what is not a session is for the caller to refuse
        if not is_recovered(session) and summary.summarise(session).ended:
            _recovered(session.resolve())


def _recovered(session: Path) -> bool:
    """Close a session that is outside its animal's folder, if that can be done."""
    with suppress(UserError, OSError), Subject(session.parent).locked(0):
        recover(session)
        return True
    return False
