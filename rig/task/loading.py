"""Find a task by name or path. A lab's task has the same standing as a bundled one."""

import ast
import inspect
import logging
import re
import traceback
from collections.abc import Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig.errors import UserError
from rig.task import Day, Plan, Rig, TaskSettings, watchdog
from rig.task.helpers import HelperImporter, read_sources
from rig.task.steps import NotAwaited

TASK_ERRORS = (Exception, SystemExit, watchdog.Stuck)
"""All that a task's code may raise by mistake."""


@dataclass(frozen=True)
class Task:
    """A task file, loaded."""

    path: Path
    source: bytes
    helpers: Mapping[str, bytes]
    """The files beside it that it imports, by their paths from its folder."""
    settings: type[TaskSettings]
    block: Callable[[Any, Day], Iterator[Plan]]
    trial: Callable[[Rig, Any, Plan], Coroutine[None, None, None]]
    p_correct: Callable[[Plan], float] | None = None

    def describe_error(self, error: BaseException) -> str:
        """One line on an error that arose in this task's code. The log gets its traceback."""
        logging.getLogger(__name__).info("The task failed.", exc_info=error)
        return _describe_error(self.path, error)


def load_task(path: Path, helpers_folder: Path | None = None) -> Task:
    """Run a task file. The bytes that ran are kept, to be saved with the session.

    The files that it imports are looked for beside it, unless `helpers_folder` is given.
    """
    folder = helpers_folder or path.parent
    path.stat()  # a missing file is not a mistake in its code
    watchdog.start()
    try:
        source, helpers = read_sources(path, folder)
        _check_awaits({path: source} | {folder / name: code for name, code in helpers.items()})
        module = HelperImporter(folder, helpers).run_task(path, source)
    except TASK_ERRORS as error:
        raise UserError(_describe_error(path, error)) from error
    settings, block, trial = (getattr(module, n, None) for n in ("Settings", "block", "trial"))
    if not (isinstance(settings, type) and issubclass(settings, TaskSettings)):
        raise UserError(f"{path} is not a task: it needs `class Settings(TaskSettings)`.")
    if not inspect.isgeneratorfunction(block):
        raise UserError(f"{path} is not a task: it needs `def block(s, day)`, yielding plans.")
    if not inspect.iscoroutinefunction(trial):
        raise UserError(f"{path} is not a task: it needs `async def trial(rig, s, plan)`.")
    return Task(path, source, helpers, settings, block, trial, getattr(module, "p_correct", None))


def _check_awaits(sources: Mapping[Path, bytes]) -> None:
    """The task's own coroutines must be awaited too. The rig checks its own steps."""
    files = {path: list(ast.walk(ast.parse(source))) for path, source in sources.items()}
    everywhere = [node for nodes in files.values() for node in nodes]
    modules = {path.stem for path in files}
    unambiguous = _defined(everywhere, ast.AsyncFunctionDef) - _defined(everywhere, ast.FunctionDef)
    for path, nodes in files.items():
        own = _defined(nodes, ast.AsyncFunctionDef) | unambiguous
        for node in nodes:
            match node:
                case ast.Expr(ast.Call(ast.Name(name))) if name in own:
                    raise NotAwaited(name, str(path), node.lineno)
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(module), name))):
                    if module in modules and name in unambiguous:
                        raise NotAwaited(name, str(path), node.lineno)


def _defined(nodes: list[ast.AST], kind: type[ast.FunctionDef | ast.AsyncFunctionDef]) -> set[str]:
    return {node.name for node in nodes if isinstance(node, kind)}


def _describe_error(path: Path, error: BaseException) -> str:
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(watchdog.MODULE_PREFIX)
    ]
    if isinstance(error, NotAwaited):
        places.append((error.file, error.line))
    own = [line for file, line in places if file == str(path)]
    where = f"The task {path.name}, line {own[-1]}" if own else f"The task {path.name}"
    if places and places[-1][0] != str(path):
        where += f", in {Path(places[-1][0]).name}, line {places[-1][1]}"
    if isinstance(error, NotAwaited):
        return f"{where}: {error}"
    if isinstance(error, TypeError) and re.search("NoneType.* can't be .*await", str(error)):
        return f"{where}: leave out `await`. rig.mark, record, tone, play and pulse return at once"
    if isinstance(error, watchdog.Stuck):
        return f"{where} does not return: {error}"
    return f"{where} raised {type(error).__name__}: {error}"
