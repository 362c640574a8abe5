"""Decide which of the user's changed files a resumed session takes, and keep them."""

import re
from contextlib import closing, suppress
from pathlib import Path

from rig import events as ev
from rig.config.files import bundled, locate
from rig.config.protocol import Tasks
from rig.engine.branches import DEAD_END
from rig.engine.schedule import Schedule
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.runtime.loader import BAD_FILE
from rig.session import folder as session_folder
from rig.session import journal, log
from rig.session.kept_files import FileKeeper, KeptFiles
from rig.session.summary import Summary
from rig.task.helpers import read_sources
from rig.task.loading import Task, load_task
from rig.workflows import session_setup


def replace_unused_files(folder: Path, setup: Setup) -> None:
    """Take each changed file that no completed trial used. The others stay as they were kept.

    A table is also taken if its copy, which an earlier release read, is now refused or read
    otherwise.
    """
    files = KeptFiles(folder, setup)
    events = list(journal.read(folder, ev.Event))
    presented: set[str] = set()
    pending: set[str] = set()
    last = 0
    for number, event in enumerate(events, 1):
        match event:
            case ev.TrialStart():
                pending = set()
            case ev.Show():
                pending.update(each.file for each in event.stimuli if each.file)
            case ev.Play():
                pending.add(event.path)
            case ev.TrialEnd(result="completed"):
                presented |= pending
                last = number
    if not (changed := files.changed(ignoring=presented)):
        return
    used: set[str | None] = set()
    why = "No completed trial used it."
    if last:  # planning the completed trials again shows which tables they came from
        tasks = session_folder.read_tasks(folder, setup, _runs(events[:last]))
        schedule = Schedule(setup, tasks, files)
        protocol = setup.protocol
        misread = False
        for event in events[:last]:
            schedule.restore(event)
            misread |= setup.format <= 2 and bool(schedule.plans_differ)
        used = {protocol.steer, *protocol.models, protocol.animal.model}
        if misread:
            why = "This release does not read the session's tables as its first trials did."
        else:
            used.update(files.tables)
    with closing(FileKeeper(folder, setup, _runs(events) + 1)) as keeper:
        for name in changed:
            if name in used:
                log.tell(
                    f"{name} has changed, but trials have used it, so the session's copy stays."
                )
            else:
                keeper.keep(name)
                log.tell(f"Going on with {name}, which has changed. {why}")


def _runs(events: list[ev.Event]) -> int:
    return sum(isinstance(each, ev.Opening) for each in events)


def tasks_to_resume(folder: Path, setup: Setup, session: Summary, given: Path | None) -> Tasks:
    """The tasks to go on with. One that stopped the session is replaced by its file, if changed."""
    tasks = session_folder.read_tasks(folder, setup)
    key = setup.protocol.stage(session.stage).task
    events = list(journal.read(folder, ev.Opening, ev.TrialEnd))
    task = load_task(given) if given else None
    if task is None and (session.ended.startswith("task_") or key not in bundled("task")):
        task = _changed_task(folder, setup, key, _at_fault(folder, session, tasks[key], events))
    if task is None or (task.source, task.helpers) == (tasks[key].source, tasks[key].helpers):
        return tasks
    staged = setup.model_copy(update={"stage": session.stage})
    session_setup.rehearsed(staged, {**tasks, key: task}, KeptFiles(folder, setup))
    kept = session_folder.keep_task(folder, setup, key, task, _runs(events) + 1)
    log.tell(f"Going on with {task.path}, which has changed. The session keeps it as {kept}.")
    return session_folder.read_tasks(folder, setup)


def _changed_task(folder: Path, setup: Setup, key: str, at_fault: bool) -> Task | None:
    """The user's task, if it should be run now. Otherwise they are told of any change to it."""
    try:
        path = locate("task", key, setup.protocol.folder)
    except UserError:  # its file has gone, so the stored copy is all there is
        return None
    first, latest = (session_folder.task_file(folder, setup, key, run) for run in (1, None))
    stored = [read_sources(each, session_folder.helpers_folder(each)) for each in (first, latest)]
    with suppress(SyntaxError, ValueError):
        if read_sources(path, path.parent) in stored:
            return None
    if at_fault:
        return load_task(path)
    log.tell(
        f"{path} has changed, but did not stop the session, so the session's copy stays. To run "
        f'the changed one, resume with --task "{path}".'
    )
    return None


def _at_fault(folder: Path, session: Summary, task: Task, events: list[ev.Event]) -> bool:
    """Whether the task may have stopped the session.

    One that hangs or crashes the process leaves no end in the journal, but the log names its line.
    Failing even that, a run that was killed before it completed a trial counts against it.
    """
    if session.ended in ("task_error", "display") or session.detail.startswith(BAD_FILE):
        return True
    logged = log.last_run(folder)
    names = {task.path.name, *(Path(each).name for each in task.helpers)}
    names |= {name.encode("ascii", "backslashreplace").decode() for name in names}  # in a crash
    its_line = rf'[\\/ ]({"|".join(map(re.escape, names))})"?, line \d'
    if DEAD_END in logged or re.search(its_line, logged):
        return True
    progress = [e for e in events if not isinstance(e, ev.TrialEnd) or e.result == "completed"]
    return not session.ended and not (progress and isinstance(progress[-1], ev.TrialEnd))
