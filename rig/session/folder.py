"""Make a session's folder, and open it again."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from rig.config.protocol import Tasks
from rig.engine.setup import FORMAT, Setup
from rig.errors import UserError
from rig.session import disk, journal, upgrades
from rig.session.table import TrialsFile
from rig.task.loading import Task, load_task

SETUP = "session.json"


def create(parent: Path, setup: Setup, tasks: Tasks) -> Path:
    """Make the folder, which appears whole or not at all. The caller holds the subject's lock."""
    draft = parent / ".starting"
    shutil.rmtree(draft, ignore_errors=True)
    try:
        draft.mkdir(parents=True)
        for key, file in _task_files(draft, setup).items():
            _write_task(file, tasks[key])
        (draft / journal.NAME).touch()
        TrialsFile(draft).rebuild()
        disk.write_whole(draft / SETUP, setup.model_dump_json(indent=1).encode() + b"\n")
        name = f"{setup.session:04}_{setup.started:%Y-%m-%d}_{setup.protocol.name}"
        folder = draft.rename(parent / name)
        disk.sync_folder(parent)
        return folder
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _task_files(folder: Path, setup: Setup) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for key in dict.fromkeys(stage.task for stage in setup.protocol.stages):
        stem = key.replace("\\", "/").rpartition("/")[2].removesuffix(".py")
        file = folder / "tasks" / f"{stem}.py"
        files[key] = file.with_stem(f"{stem}-{len(files)}") if file in files.values() else file
    return files


def sessions_under(folder: Path) -> Iterator[str]:
    """The paths from a folder to the sessions in it, at any depth and under any name."""
    visited = set()
    for path, below, names in os.walk(folder, followlinks=True):
        status = os.stat(path)  # noqa: PTH116
        identity = (status.st_dev, status.st_ino) if status.st_ino else path
        session = SETUP in names or journal.NAME in names
        if session and identity not in visited:
            yield os.path.relpath(path, folder)
        hidden = session or identity in visited
        below[:] = [] if hidden else sorted(name for name in below if not name.startswith("."))
        visited.add(identity)


def read_setup(folder: Path) -> Setup:
    """A stored session's setup. It is a UserError if that or the journal is not there."""
    missing = [name for name in (SETUP, journal.NAME) if not (folder / name).is_file()]
    if len(missing) > 1:
        raise UserError(
            f"{folder} is not a session: it needs {SETUP} and {journal.NAME}. Give the folder "
            "that `choicerig run` named."
        )
    if missing:
        raise UserError(f"{folder / missing[0]} is missing. Restore it from a backup.")
    try:
        return stored_setup(folder)
    except ValueError:
        raise UserError(f"{folder / SETUP} is damaged. Restore it from a backup.") from None


def stored_setup(folder: Path) -> Setup:
    """What session.json holds. Raises OSError if it is missing, and ValueError if damaged."""
    stored = json.loads((folder / SETUP).read_bytes())
    try:
        if stored["format"] > FORMAT:
            raise UserError(f"{folder} was made by a newer choicerig. Upgrade to open it.")
        return Setup.model_validate(upgrades.upgrade_setup(stored))
    except (KeyError, TypeError) as error:
        raise ValueError(error) from None


def read_tasks(folder: Path, setup: Setup, run: int | None = None) -> Tasks:
    """The tasks of a run, by default the latest. This runs the folder's Python files."""
    files = {key: task_file(folder, setup, key, run) for key in _task_files(folder, setup)}
    return {key: load_task(file, helpers_folder(file)) for key, file in files.items()}


def task_file(folder: Path, setup: Setup, key: str, run: int | None) -> Path:
    """The stored version of a task that a run used, or with None, the latest."""
    first = _task_files(folder, setup)[key]
    later = (each / first.name for each in first.parent.glob("run-*"))
    numbers = {file.parent.name.removeprefix("run-"): file for file in later if file.is_file()}
    changed = {int(number): file for number, file in numbers.items() if number.isdecimal()}
    since = max((each for each in changed if run is None or each <= run), default=0)
    return changed.get(since, first)


def helpers_folder(stored_task: Path) -> Path:
    """Where the files that a stored task imports are. Each task has its own."""
    return stored_task.with_suffix(".helpers")


def keep_task(folder: Path, setup: Setup, key: str, task: Task, run: int) -> Path:
    """Store the version of a task that holds from some run on, beside the earlier ones."""
    first = _task_files(folder, setup)[key]
    file = first.parent / f"run-{run}" / first.name
    _write_task(file, task)
    disk.sync_folder(first.parent)
    return file


def _write_task(file: Path, task: Task) -> None:
    """Write a task and its helpers. Its own file comes last, since it makes a version count."""
    file.parent.mkdir(exist_ok=True)
    file.unlink(missing_ok=True)
    shutil.rmtree(helpers_folder(file), ignore_errors=True)
    for name, source in task.helpers.items():
        helper = helpers_folder(file) / name
        helper.parent.mkdir(parents=True, exist_ok=True)
        disk.write_whole(helper, source)
    disk.write_whole(file, task.source)
