"""The engine's time, and the events that it emits."""

import types
from collections.abc import Generator
from math import inf
from typing import TypeVar

from rig.engine import rows
from rig.events import Event, Row

E = TypeVar("E", bound=Event)
PARKED = object()
"""What a coroutine yields when it is the clock that it waits for."""
FOREIGN_AWAIT = "a trial may await only the rig"


class Clock:
    """The engine's time and output. Coroutines wait here, with `next_input`."""

    def __init__(self) -> None:
        self.now = 0.0
        """When the latest input arrived."""
        self.wake_at = inf
        self.out: list[Event] = []
        self.row: Row | None = None
        """The row of the attempt under way."""

    def emit(self, event: E) -> E:
        """Emit an event, and add what it says to the attempt's row."""
        event.t = round(event.t, 6)
        self.out.append(event)
        if self.row is not None:
            rows.fold(self.row, event)
        return event

    @types.coroutine
    def next_input(self, by: float = inf) -> Generator[object, None, None]:
        """Wait for the next input, which is a tick if none comes before `by`."""
        self.wake_at = by
        yield PARKED
