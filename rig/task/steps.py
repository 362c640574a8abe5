"""Catch a step that was called without `await`, and would otherwise do nothing."""

import sys
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Step = Coroutine[Any, Any, T]


class Steps:
    """The latest step that a trial asked for, which must have begun before it asks for another."""

    def __init__(self) -> None:
        self.latest: tuple[Any, str, int] = None, "", 0
        """The step, and the file and line that asked for it."""

    def check(self) -> None:
        """Raise if the latest step was never awaited."""
        asked, file, line = self.latest
        if asked and not (asked.cr_running or asked.cr_suspended) and asked.cr_frame:
            asked.close()
            raise NotAwaited(asked.__name__, file, line)


class NotAwaited(TypeError):
    """A step was called, and not awaited."""

    def __init__(self, name: str, file: str, line: int) -> None:
        super().__init__(f"{name}(...) does nothing without `await` in front of it")
        self.file, self.line = file, line


def step(function: Callable[P, Step[T]]) -> Callable[P, Step[T]]:
    """Mark a coroutine function whose first argument has the trial's `steps`."""

    @wraps(function)
    def call(*args: P.args, **keywords: P.kwargs) -> Step[T]:
        owner: Any = args[0] if args else keywords["rig"]
        owner.steps.check()
        begun = function(*args, **keywords)
        caller = sys._getframe(1)
        owner.steps.latest = begun, caller.f_code.co_filename, caller.f_lineno
        return begun

    return call
