"""Start or resume a session: whose it is, whether it may run, and where the animal stands."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from analysis.errors import InputError
from hardware.errors import DeviceError
from rig.config.files import set_key, validate
from rig.config.protocol import Protocol, Tasks
from rig.config.rigfile import RigFile
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.session import folder as session_folder
from rig.session import log
from rig.session.kept_files import KeptFiles
from rig.session.summary import Summary, design
from rig.subjects import ledger, other_data_folders, registry
from rig.subjects.history import History, in_spans, read_history
from rig.subjects.registry import Subject, wall_clock
from rig.task.files import TaskFiles
from rig.workflows import changed_files, keep_settings, session_setup
from rig.workflows.check.tables import check_tables
from rig.workflows.run_session import RunOptions as RunOptions
from rig.workflows.run_session import SessionRun

_UNATTENDED = RunOptions()
_ADDRESSES = ("rig.reward.port", "rig.touch.port", "rig.gaze.source_id", "rig.screen.monitor")


@log.collecting()
def run(
    protocol: Protocol,
    tasks: Tasks,
    rig: RigFile,
    subject_id: str,
    seed: int | None = None,
    options: RunOptions = _UNATTENDED,
    kept: Mapping[str, Any] = {},
) -> Path:
    """Run a new session, and return its folder. `protocol` already has the `kept` settings."""
    subject = (registry.simulated if rig.bench else registry.real)(rig.data, subject_id)
    seed = registry.new_seed() if seed is None else seed
    with subject.locked():
        history = read_history(subject, locked=True)
        _ask_first(history, protocol, rig.data, options.confirm)
        files = TaskFiles(protocol.folder)
        setup = session_setup.next_setup(protocol, tasks, rig, history, files, seed)
        if kept:
            departure = f"settings were kept for this animal: {keep_settings.in_words(kept)}"
            setup = setup.model_copy(update={"departures": (*setup.departures, departure)})
        for name in sorted(rig.inputs.keys() - setup.rig.inputs.keys()):
            log.tell(f"[inputs.{name}] is not recorded, as the protocol's `inputs` lack it.")
        if not subject.exists:
            log.tell(f"{subject.id} is new in {rig.data}, so it starts from the beginning.")
        elif subject.id != subject.folder.name:
            log.tell(f"{subject.folder} is {subject.id}'s folder, and its sessions keep that ID.")
        _tell_what_is_missing(history, setup)
        check_tables(setup, tasks, files)
        folder = SessionRun(setup, tasks, files, history, options).run()
        read_history(subject, locked=True)
    return folder


@log.collecting()
def resume(
    folder: Path,
    options: RunOptions = _UNATTENDED,
    moved: Mapping[str, Any] = {},
    task: Path | None = None,
) -> Path:
    """Carry on with an interrupted session.

    `moved` gives new addresses for its devices, and `task` a file to run in place of its own.
    """
    folder = folder.resolve()
    setup = session_folder.read_setup(folder)
    subject = Subject(folder.parent)
    if not subject.exists:
        raise UserError(f"{folder} is not among {setup.subject}'s sessions. Move it back first.")
    with subject.locked():
        history = read_history(subject, locked=True)
        session = _resumable(history, folder, setup)
        late = setup.started.date() != wall_clock().date() and not setup.simulated
        if late and not options.confirm(f"It began on {setup.started:%Y-%m-%d}. Resume it today?"):
            raise UserError("Nothing was resumed. Add --yes to go ahead, or run a new session.")
        setup = setup.model_copy(update={"rig": _readdressed(setup.rig, folder.parents[2], moved)})
        changed_files.replace_unused_files(folder, setup)
        files = KeptFiles(folder, setup)
        setup = session_setup.with_fixed_models(setup, files)
        _tell_what_is_missing(history, setup)
        tasks = changed_files.tasks_to_resume(folder, setup, session, task)
        try:
            SessionRun(setup, tasks, files, history, options, folder).run()
        except (UserError, InputError, DeviceError) as error:
            error.args = (files.with_own_names(str(error)),)
            raise
        read_history(subject, locked=True)
    return folder


def _resumable(history: History, folder: Path, setup: Setup) -> Summary:
    """The session in this folder, if it can be carried on there."""
    session = next((each for each in history.sessions if each.id == setup.id), None)
    if session is None:
        raise UserError(f"{folder} is not among {setup.subject}'s sessions. Move it back first.")
    if damage := history.damage.get(folder):
        best = history.resumable
        remedy = "Restore it from a backup, or start a new session with `choicerig run`."
        if best and best == history.folder(session):
            remedy = f"Resume its whole copy, {best}."
        raise UserError(f"{folder.name} cannot be resumed: {damage}. {remedy}")
    if session.finished:
        raise UserError(f"{folder.name} has ended. Start a new session with `choicerig run`.")
    if session is not history.sessions[-1] or session.session < history.last_number:
        raise UserError(f"{setup.subject} has had a later session, so this one stays as it is.")
    history.folders[session.id] = folder
    return session


def _readdressed(rig: RigFile, data: Path, moved: Mapping[str, Any]) -> RigFile:
    """After a restart a device may have another address, which changes no decision."""
    tables = rig.model_dump(exclude_none=True) | {"data_dir": data}
    for key, value in moved.items():
        if key not in _ADDRESSES:
            raise UserError(f"A resumed session cannot change {key}, only {', '.join(_ADDRESSES)}.")
        set_key(tables, key.removeprefix("rig."), value)
    return validate(RigFile, tables, "--set")


def _ask_first(
    history: History, protocol: Protocol, data: Path, confirm: Callable[[str], bool]
) -> None:
    subject = history.subject
    questions = []
    if folder := history.resumable:
        print(
            f"{subject.id}'s last session was interrupted. To carry on with it instead:\n"
            f'  choicerig resume "{folder}"'
        )
        questions.append("Leave it unfinished and start a new one?")
    today = [each for each in history.sessions if each.started.date() == wall_clock().date()]
    if protocol.once_a_day and any(each.blocks for each in today):
        questions.append(f"{subject.id} has already worked today. Run a second session?")
    if subject.simulated:
        questions = []
    else:
        known = {each.id for each in history.sessions}
        questions.append(other_data_folders.other_history(data, subject.id, known))
    for question in filter(None, [*questions, _renamed(history, protocol)]):
        if not confirm(question):
            raise UserError(f"Nothing was started: '{question}' needs a yes. Add --yes to give it.")
    if not subject.simulated:
        other_data_folders.remember(data)


def _renamed(history: History, protocol: Protocol) -> str:
    """A question, if this looks like a protocol that the animal has a place in, by a new name."""
    alike = [each for each in history.sessions if each.design == design(protocol) and each.blocks]
    if not alike or history.of(protocol.name):
        return ""
    last = alike[-1]
    stage = f"stage {last.stage}" if last.stage else f"block {last.blocks[-1].block}"
    return (
        f"{history.subject.id} has run the same task as {last.protocol}, and got to {stage} in "
        f"session {last.session}. Its place is kept under that name, so as {protocol.name} it "
        f'starts from the beginning. To carry on instead, put name = "{last.protocol}" in the '
        "protocol file. Start from the beginning?"
    )


def _tell_what_is_missing(history: History, setup: Setup) -> None:
    """The damage to the animal's records, and what today's session has to do without."""
    for text in ledger.recent_warnings(history):
        log.tell(f"Warning: {text}")
    protocol = setup.protocol
    gone = [s.session for s in history.of(protocol.name) if s.damage or not history.folder(s)]
    gone += [number for number, (name, _) in history.earlier.items() if name == protocol.name]
    needs = {
        "today's fits": protocol.fit_over == "history" and bool(protocol.models),
        "the simulated animal's memory": setup.simulated
        and session_setup.animal_remembers(protocol),
    }
    if gone and (users := [user for user, needed in needs.items() if needed]):
        log.tell(
            f"Warning: {' and '.join(users)} will lack trials of archived or damaged sessions: "
            f"{in_spans(sorted(gone))}. To include them, copy their folders back into "
            f"{history.subject.folder}."
        )
