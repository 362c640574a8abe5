"""Confirm that the recorded inputs give the recorded decisions."""

import json
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from rig.engine.engine import Engine
from rig.engine.inputs import Event
from rig.errors import UserError
from rig.session import journal, samples
from rig.session.folder import read_setup, read_tasks
from rig.session.recovery import closing_records

_CHUNK = 20_000


def gaze_samples(folder: Path, run: int) -> Iterator[tuple[float, ...]]:
    """One run's samples as the engine took them: arrival, stamp, x and y."""
    stored = samples.read(samples.path(folder, "gaze", run))
    for start in range(0, len(stored), _CHUNK):
        chunk = stored[start : start + _CHUNK]
        columns = (chunk[name].tolist() for name in ("received", "t", "x_deg", "y_deg"))
        yield from zip(*columns, strict=True)


class _Run:
    """One run of the engine, fed only as far as it takes to give the next event."""

    def __init__(self, engine: Engine, gaze: Iterator[tuple[float, ...]]) -> None:
        self._engine, self._gaze, self._fed = engine, gaze, 0
        self._made: deque[Event] = deque()

    def _look(self, until: float) -> None:
        """Feed samples up to a count, stopping at the first that brings an event."""
        judge, out = self._engine.gaze, self._engine.out
        while self._fed < until and not out and (sample := next(self._gaze, None)):
            self._fed += 1
            judge(*sample)

    def next_event(self, until: float = float("inf")) -> Event | None:
        if not self._made:
            self._look(until)
            self._made.extend(json.loads(journal.encode(event)) for event in self._engine.out)
            self._engine.out.clear()
        return self._made.popleft() if self._made else None

    def feed(self, record: Event) -> str:
        """Feed an input. Returns what is amiss, if anything."""
        if unrecorded := self.next_event(record["samples"]):
            return f"before it, the engine gives {journal.encode(unrecorded)}"
        if self._fed != record["samples"]:
            return f"it follows {record['samples']} gaze samples, and the replay had {self._fed}"
        self._engine.feed(record["t"], journal.as_input(record))
        return ""


def replay(folder: Path) -> str:
    """Say what was confirmed. The first difference is a UserError."""
    setup = read_setup(folder)
    tasks = read_tasks(folder, setup)
    run: _Run | None = None
    events = attempts = 0
    closing: list[Event] = []
    for line, record in enumerate(journal.read(folder), 1):
        name, amiss = record["event"], ""
        if name in journal.OPENINGS:
            engine = Engine(setup, tasks, islice(journal.read(folder), line))
            run, closing = _Run(engine, gaze_samples(folder, record["run"])), []
        elif run is None:
            amiss = "the journal must begin with session_start"
        elif name == "input":
            amiss = run.feed(record)
        elif not record.get("host"):
            events += 1
            amiss = _difference(record, run.next_event())
        elif name in ("delivery", "trial_end"):  # written on recovery, from the lines before
            closing = closing or closing_records(islice(journal.read(folder), line - 1))
            made = json.loads(journal.encode(closing.pop(0))) if closing else None
            amiss = _difference(record, made)
        if amiss:
            raise UserError(
                f"The replay differs at line {line} of {journal.NAME} ({name} at "
                f"{record['t']:.3f} s, attempt {attempts + 1}): {amiss}."
            )
        attempts += name == "trial_end"
    return f"Replayed exactly: {events:,} events in {attempts:,} attempts."


def _difference(recorded: dict[str, Any], made: dict[str, Any] | None) -> str:
    if made is None:
        return "the recorded inputs do not lead to it"
    for key in recorded | made:
        theirs, ours = recorded.get(key), made.get(key)
        if isinstance(theirs, dict) and isinstance(ours, dict):
            if inner := _difference(theirs, ours):
                return inner
        elif theirs != ours and journal.encode(theirs) != journal.encode(ours):  # NaN is NaN
            return f"{key} is recorded as {theirs!r}, and the engine gives {ours!r}"
    return ""
