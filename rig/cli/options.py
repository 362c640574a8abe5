"""How commands declare and read their options, and the options that several of them share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rig.errors import UserError
from rig.workflows.calibration import prompts

if TYPE_CHECKING:
    from rig.config.rigfile import RigFile


def option(
    usage: str, text: str, default: Any = None, panel: str = "Options", **limits: Any
) -> Any:
    """An option as it is typed, such as "--out CSV". With a default of `...`, it is required."""
    flag, _, value = usage.partition(" ")
    return typer.Option(
        default, flag, metavar=value or None, help=text, rich_help_panel=panel, **limits
    )


def argument(usage: str, text: str, default: Any = ...) -> Any:
    """A positional argument. It is required unless it has a default."""
    return typer.Argument(default, metavar=usage, help=text)


def with_option_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """Let a command take a group of options as one parameter.

    A group is a dataclass, or `Annotated[RESULT, function]`. Its own parameters become options of
    the command, which is given what the group makes of them.
    """
    groups = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        group = getattr(parameter.annotation, "__metadata__", [parameter.annotation])[0]
        if is_dataclass(parameter.annotation) or inspect.isfunction(group):
            groups[name] = with_option_groups(group)
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))

    @functools.wraps(command, updated=())
    def call(**given: Any) -> Any:
        for name, group in groups.items():
            given[name] = group(**{key: given.pop(key) for key in group.__annotations__})
        return command(**given)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call


def read_pair(
    text: str, example: str, read: Callable[[str], Any] = str, separator: str = "="
) -> tuple[str, Any]:
    """The two halves of NAME=VALUE. `example` shows how to type it, and begins with its flag."""
    name, found, value = (part.strip() for part in text.partition(separator))
    with suppress(ValueError):
        if name and found:
            return name, read(value)
    raise UserError(f"Cannot read '{text}'. Write it like {example}.")


def read_pairs(
    texts: Sequence[str] | None, example: str, read: Callable[[str], Any] = str
) -> dict[str, Any]:
    """A repeated NAME=VALUE option, in which no name may have two values."""
    values: dict[str, Any] = {}
    for name, value in (read_pair(text, example, read) for text in texts or ()):
        if name in values and values[name] != value:
            raise UserError(f"{example.split()[0]} gives {name} twice. Keep one.")
        values[name] = value
    return values


def parse_edits(edits: list[str] | None = option("--set KEY=VALUE", "Change a setting.")) -> Any:
    """The keys and values of `--set`. A later value replaces an earlier one."""
    from rig.config.files import parse_value

    form = "--set KEY=VALUE, as in reward_ml=0.1"
    return dict(read_pair(text, form, parse_value) for text in edits or ())


def take_rig_edits(edits: dict[str, Any]) -> dict[str, Any]:
    """Remove the edits whose keys begin with `rig.`, and return them without that."""
    return {key.removeprefix("rig."): edits.pop(key) for key in [*edits] if key.startswith("rig.")}


RigName = Annotated[str, typer.Option("--rig", help="simulated, virtual, or a rig file.")]
ProtocolName = Annotated[
    str, typer.Argument(metavar="PROTOCOL", help="A bundled protocol's name, or a protocol file.")
]
Data = Annotated[Path | None, typer.Option(help="The data folder, in place of the rig's data_dir.")]
DataOfRig = Annotated[str | None, typer.Option(help="Use this rig's data folder.")]
Yes = Annotated[bool, typer.Option("--yes", help="Answer yes to any question.")]
Edits = Annotated[dict[str, Any], parse_edits]


def _edited_rig(rig: RigName, edits: Edits, data: Data = None) -> "RigFile":
    from rig.config.rigfile import load_rig

    return load_rig(rig, data, {key.removeprefix("rig."): value for key, value in edits.items()})


def _data_rig(rig: DataOfRig = None, data: Data = None) -> "RigFile":
    return _edited_rig(rig or "simulated", {}, data)


def folder_or_animal(path: Path, rig: str | None, data: Path | None) -> Path:
    """A path as it is or, with --rig or --data, the folder of the animal whose ID it is."""
    from rig.subjects import registry

    if not (rig or data) or len(path.parts) != 1:
        return path
    try:
        return registry.find(_data_rig(rig, data).data, path.name).folder
    except UserError:
        if path.exists():
            return path
        raise


def _session(session: Path = argument("SESSION", "A session's folder.")) -> Path:
    from rig.subjects.recovery import complete_table

    complete_table(session)
    return session


def confirmer(yes: Yes = False) -> Callable[[str], bool]:
    """How questions are answered, with or without --yes."""
    return (lambda question: True) if yes else prompts.ask


Rig = Annotated["RigFile", _edited_rig]
DataRig = Annotated["RigFile", _data_rig]
Session = Annotated[Path, _session]
Confirm = Annotated[Callable[[str], bool], confirmer]
