"""Let a task import the Python files beside it, apart from those of any other task."""

import ast
import builtins
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from itertools import count
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from rig.task.watchdog import MODULE_PREFIX

_NEVER_HELPERS = {*sys.stdlib_module_names, "rig"}
_loads = count(1)


def read_sources(task: Path, folder: Path) -> tuple[bytes, dict[str, bytes]]:
    """A task's code, and the files in `folder` that it imports, even inside a function."""
    source, found = task.read_bytes(), dict[str, bytes]()
    wanted = list(_imported(ast.parse(source, task), ()))
    while wanted:
        parts = wanted.pop()
        if not parts or parts[0] in _NEVER_HELPERS:
            continue
        wanted.append(parts[:-1])
        for name in ("/".join([*parts, "__init__.py"]), "/".join(parts) + ".py"):
            if name not in found and (folder / name).is_file():
                found[name] = (folder / name).read_bytes()
                tree = ast.parse(found[name], folder / name)
                wanted += _imported(tree, PurePosixPath(name).parent.parts)
    return source, found


def _imported(tree: ast.Module, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The parts of every name in a file's imports that could be a module's."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(each.name.split(".")) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            yield from ((*base, *module, each.name) for each in node.names)


class HelperImporter(Loader):
    """Runs a task and its helpers from memory, in a package that is new for each load."""

    def __init__(self, folder: Path, helpers: Mapping[str, bytes]) -> None:
        self._folder, self._helpers = folder, helpers
        self._package = f"{MODULE_PREFIX}{next(_loads)}"
        self._names = {name.partition("/")[0].removesuffix(".py") for name in helpers}
        if helpers:
            spec = ModuleSpec(self._package, None, is_package=True)
            sys.modules[self._package] = module_from_spec(spec)
            sys.meta_path.insert(0, self)

    def run_task(self, path: Path, source: bytes) -> ModuleType:
        module = ModuleType(f"{self._package}_main")
        module.__package__ = self._package
        sys.modules[module.__name__] = module  # dataclasses and pydantic look their module up
        self._run(module, path, source)
        return module

    def _run(self, module: ModuleType, path: Path, source: bytes) -> None:
        module.__file__ = str(path)
        if self._helpers:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(compile(source, path, "exec"), vars(module))

    def _import(
        self, name: str, scope: Any = None, _: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        first = name.partition(".")[0]
        if level or first not in self._names:
            return __import__(name, scope, None, fromlist, level)
        module = __import__(f"{self._package}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self._package}.{first}"]

    # Python's import system calls the rest.

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, *parts = fullname.split(".")
        stem = "/".join(parts)
        is_package = any(name.startswith(f"{stem}/") for name in self._helpers)
        file = f"{stem}/__init__.py" if is_package else f"{stem}.py"
        if package != self._package or not (is_package or file in self._helpers):
            return None
        return ModuleSpec(fullname, self, origin=file, is_package=is_package)

    def exec_module(self, module: Any) -> None:
        file = module.__spec__.origin
        self._run(module, self._folder / file, self._helpers.get(file, b""))
