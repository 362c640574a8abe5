"""Find a task by name or path. A lab's task has the same standing as a bundled one."""

import hashlib
import inspect
import sys
import traceback
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from rig.errors import UserError
from rig.task import Day, Plan, Rig, TaskSettings


@dataclass(frozen=True)
class Task:
    """A task file, loaded."""

    path: Path
    source: bytes
    settings: type[TaskSettings]
    block: Callable[[Any, Day], Iterator[Plan]]
    trial: Callable[[Rig, Any, Plan], Coroutine[None, None, None]]

    def blame(self, error: Exception) -> str:
        """One line on an error that arose in this task's code."""
        return _blame(self.path, error)


def load_task(path: Path) -> Task:
    """Run a task file. The bytes that ran are kept, to be saved with the session."""
    source = path.read_bytes()
    module = ModuleType(f"choicerig_task_{hashlib.sha256(source).hexdigest()[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pydantic look their module up
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        raise UserError(_blame(path, error)) from error
    settings, block, trial = (getattr(module, n, None) for n in ("Settings", "block", "trial"))
    if not (isinstance(settings, type) and issubclass(settings, TaskSettings)):
        raise UserError(f"{path} is not a task: it needs `class Settings(TaskSettings)`.")
    if not inspect.isgeneratorfunction(block):
        raise UserError(f"{path} is not a task: it needs `def block(s, day)`, yielding plans.")
    if not inspect.iscoroutinefunction(trial):
        raise UserError(f"{path} is not a task: it needs `async def trial(rig, s, plan)`.")
    return Task(path, source, settings, block, trial)


def _blame(path: Path, error: Exception) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    line = f", line {frames[-1].lineno}" if frames else ""
    return f"The task {path.name}{line} raised {type(error).__name__}: {error}"
