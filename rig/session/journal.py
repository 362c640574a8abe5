"""The journal's lines as typed events. `analysis.journal` reads the lines themselves."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from operator import or_
from pathlib import Path
from typing import TypeVar

import msgspec

from analysis.journal import NAME as NAME
from analysis.journal import JournalReader, line_starts
from rig import events as ev
from rig.errors import UserError
from rig.session import upgrades

E = TypeVar("E", bound=ev.Event)

_ANY_EVENT = reduce(or_, ev.kinds(ev.Event).values())
_decode = msgspec.json.Decoder(_ANY_EVENT).decode
encode = msgspec.json.Encoder(enc_hook=ev.plain).encode
"""An event as its line, less the newline. NaN is written as null."""


def decode(line: bytes) -> ev.Event:
    """The event on a line of any format. Raises ValueError if there is none."""
    event: ev.Event
    try:
        event = _decode(upgrades.upgrade_dots(line))
    except msgspec.DecodeError:
        event = msgspec.convert(upgrades.upgrade_event(line), _ANY_EVENT)
    return event


def starts(*kinds: type[ev.Event]) -> bytes | tuple[bytes, ...]:
    """How the lines of these events begin. With `Event`, any line does."""
    return b"" if ev.Event in kinds else line_starts(*ev.kinds(*kinds))


def read(folder: Path, *kinds: type[E]) -> Iterator[E]:
    """The records of these types, or with `Event`, all. A damaged one is a UserError.

    A torn last line is no record.
    """
    wanted = starts(*kinds)

    def refuse(number: int, line: bytes) -> None:
        if line.startswith(wanted):
            raise UserError(
                f"Line {number} of {folder / NAME} is damaged. Restore the file from a "
                "backup. `choicerig report` and `fit` read what is left of it."
            ) from None

    for event in JournalReader(folder, decode, wanted, refuse):
        assert isinstance(event, kinds)
        yield event


def read_intact(
    folder: Path, *kinds: type[E], on_damage: Callable[[int, bytes], None] = lambda *_: None
) -> Iterator[E]:
    """The undamaged records of these types. `on_damage` is given each other line, and its number.

    The answer to a reward whose order is lost is left out too, so no fluid is ever made up.
    """
    with_orders = issubclass(ev.Reward, kinds)
    ordered = set[int]()
    with suppress(FileNotFoundError):
        for event in JournalReader(folder, decode, starts(*kinds), on_damage):
            if isinstance(event, ev.Reward):
                ordered.add(event.reward)
            elif with_orders and isinstance(event, ev.Delivered) and event.reward not in ordered:
                continue
            if isinstance(event, kinds):
                yield event


def checksum(folder: Path, size: int = -1) -> tuple[int, int]:
    """The length and CRC-32 of the journal, or of its first `size` bytes."""
    content = b""
    with suppress(FileNotFoundError), (folder / NAME).open("rb") as file:
        content = file.read(size)
    return len(content), zlib.crc32(content)
