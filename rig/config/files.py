"""Find, copy and read the bundled files and a lab's own, and say what is wrong with them."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from rig.errors import UserError

Kind = Literal["rig", "protocol", "task", "cohort"]
M = TypeVar("M", bound=BaseModel)
_MAX_BYTES = 1_000_000
# Beside this package, not by import: a lab's own `tasks` or `configs` folder may come first.
_ROOT = Path(__file__).parents[2]
_STARTER_FOLDERS = {
    "configs/rigs": "rigs",
    "configs/examples": "rigs",
    "configs/protocols": "protocols",
    "tasks": "tasks",
    "configs/cohorts": "cohorts",
}
_BUNDLED_TASK, _COPIED_TASK = re.compile(rb'(?m)^task = "(\w+)"'), rb'task = "../tasks/\1.py"'


def bundled(kind: Kind) -> dict[str, Path]:
    """The files of this kind that come with choicerig, by name."""
    files = _ROOT.glob("tasks/[!_]*.py" if kind == "task" else f"configs/{kind}s/*.toml")
    return {path.stem: path for path in sorted(files)}


def copy_starter_files(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Yields each file, and whether it was written. The protocols point at the copied tasks."""
    for ours, theirs in _STARTER_FOLDERS.items():
        root = _ROOT / ours
        for source in sorted(each for each in root.rglob("[!_.]*.*") if each.suffix != ".pyc"):
            target = folder / theirs / source.relative_to(root)
            if new := not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(_BUNDLED_TASK.sub(_COPIED_TASK, source.read_bytes()))
            yield target, new


def locate(kind: Kind, name: str, folder: Path = Path()) -> Path:
    """A bundled name, or a path from `folder`."""
    known = bundled(kind)
    if name in known:
        return known[name]
    path = folder / Path(name).expanduser()
    if not path.is_file():
        raise UserError(
            f"There is no {kind} '{name}'.{suggest(name, known)} Give the path of a {kind} file, "
            f"or one of: {', '.join(known)}."
        )
    return path.resolve()


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest name, or nothing."""
    near = get_close_matches(name, list(known), n=1)
    return f" Did you mean '{near[0]}'?" if near else ""


def read_toml(path: Path) -> dict[str, Any]:
    """The file's tables."""
    if path.stat().st_size > _MAX_BYTES:
        raise UserError(f"{path} is over 1 MB, so it is not a rig or protocol file.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes (single ones for a "
            "Windows path), and write numbers with a decimal point and no unit."
        ) from None


def parse_value(text: str) -> Any:
    """A value as typed after `--set KEY=` or in the console: TOML, or else plain text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def set_key(tables: dict[str, Any], dotted_key: str, value: Any) -> None:
    """Set `a.b.c` in nested tables."""
    *path, last = dotted_key.split(".")
    for key in path:
        tables = tables.setdefault(key, {})
        if not isinstance(tables, dict):
            raise UserError(f"Cannot set {dotted_key}: {key} is not a table.")
    tables[last] = value


def validate(model: type[M], data: Mapping[str, Any], where: str) -> M:
    """Build a model, or say which keys are wrong."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = []
        for each in error.errors():
            key = ".".join(map(str, each["loc"]))
            message = each["msg"].removeprefix("Value error, ").replace("Input should", "should")
            if each["type"] == "missing":
                problems.append(f"{key} is missing: add it")
            elif isinstance(each["input"], dict):
                problems.append(f"[{key}] {message}" if key else message)
            else:
                problems.append(f"{key} = {each['input']!r} {message}")
        raise UserError(f"{where}: {'; '.join(problems)}") from None


def protocol_called(name: str, files: Iterable[Path]) -> Path | None:
    """The protocol file that has this `name` inside it. One that is also called so comes first."""
    for file in sorted(files, key=lambda file: file.stem != name):
        with suppress(UserError, OSError):
            if read_toml(file).get("name") == name:
                return file
    return None
