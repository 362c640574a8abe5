"""Checks of one animal: its welfare, and whether `run` would accept its next session."""

from rig.config.files import protocol_called
from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.session.folder import read_setup
from rig.subjects.history import read_history
from rig.subjects.ledger import alerts, read_ledger
from rig.subjects.registry import Subject
from rig.task.files import TaskFiles
from rig.workflows import keep_settings, session_setup
from rig.workflows.check.finding import Finding
from rig.workflows.check.tables import check_tables


def welfare(subject: Subject) -> Finding:
    """Its fluid today, and any alert. It is a UserError if it is in a session."""
    if subject.exists:
        with subject.locked():
            pass
    ledger = read_ledger(subject)
    if found := alerts(ledger):
        return Finding("warning", " ".join(found))
    text = f"{subject.id} has had {ledger.today.total_ml:.2f} mL today."
    if ledger.today.minimum_ml is None and not subject.simulated:
        remedy = "Record its weight and daily minimum: `choicerig subject show` says how."
        return Finding("warning", f"{text} Its top-up cannot be known. {remedy}")
    return Finding("simulated" if subject.simulated else "ok", text)


def next_session(rig: RigFile, subject: Subject, file: str | None) -> Finding:
    """Rehearse a protocol as `run` does, with the kept settings. By default it is its last."""
    history = read_history(subject)
    if not file and history.sessions and (folder := history.folder(history.sessions[-1])):
        last = read_setup(folder).protocol
        file = str(protocol_called(last.name, last.folder.glob("*.toml")) or "")
    if not file:
        return Finding("not measured", "Name the animal's next one with --protocol.")
    protocol, tasks, _ = keep_settings.load(file, {}, rig, subject.id)
    files = TaskFiles(protocol.folder)
    try:
        setup = session_setup.next_setup(protocol, tasks, rig, history, files, seed=0)
        check_tables(setup, tasks, files)
        session_setup.rehearsed(setup, tasks, files)
    except UserError as error:
        return Finding("FAILED", f"{protocol.name} would not start: {error}")
    text = f"{protocol.name} can start, with any settings that are kept for {subject.id}."
    return Finding("simulated" if rig.bench else "ok", text)
