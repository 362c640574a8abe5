"""Confirm that the recorded inputs give the recorded decisions."""

from collections import deque
from itertools import filterfalse, islice
from math import inf
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from analysis.journal import JournalReader
from analysis.labels import counted
from hardware.signals import Reading
from rig import events as ev
from rig.engine.engine import Engine
from rig.engine.inputs import as_input
from rig.engine.rows import nearly_equal
from rig.engine.setup import RULES, Setup
from rig.errors import UserError
from rig.replay.what_if import what_if
from rig.session import journal, readings, samples
from rig.session.folder import read_setup, read_tasks
from rig.session.kept_files import KeptFiles
from rig.session.recovery import closing_records

_PROSE = ("detail", "fault", "refused")
"""Only whether these are empty is a decision."""
_CHUNK = 20_000
_GAZE = ("received", "t", "x_deg", "y_deg")


class _ReplayedRun:
    """One run of the engine, fed only as far as it takes to give the next event."""

    def __init__(self, engine: Engine, folder: Path, setup: Setup, run: int) -> None:
        self._engine, self._names = engine, list(setup.rig.inputs)
        self._gaze = samples.mapped(samples.path(folder, "gaze", run))
        stored = readings.as_rows(samples.read(samples.path(folder, "inputs", run)))
        self._levels = stored[stored[:, 4] >= 0]
        self._chunk = np.zeros((4, 0))
        self._gaze_fed = self._fed = 0
        self._made: deque[ev.Event] = deque()

    def _feed_samples(self, until: float) -> None:
        """Feed gaze and analogue samples up to a count, stopping at one that brings an event."""
        engine = self._engine
        while self._fed < until and not engine.out:
            levels = self._levels[self._fed - self._gaze_fed :]
            if len(levels) and levels[0, 4] <= self._fed:
                t, at, number, value, _ = levels[0].tolist()
                engine.feed(at, Reading(self._names[int(number)], t, value))
                self._fed += 1
                continue
            if not self._chunk.size:
                stored = self._gaze[self._gaze_fed : self._gaze_fed + _CHUNK]
                self._chunk = np.array([stored[name] for name in _GAZE], float)
                if not self._chunk.size:
                    return
            most = min(until, levels[0, 4] if len(levels) else inf, self._fed + _CHUNK) - self._fed
            taken, _ = engine.gaze_many(self._chunk[:, : int(most)])
            self._chunk = self._chunk[:, taken:]
            self._gaze_fed, self._fed = self._gaze_fed + taken, self._fed + taken

    def next_event(self, until: float = inf) -> ev.Event | None:
        while not self._made:
            self._feed_samples(until)
            if not self._engine.out:
                return None
            self._made.extend(filterfalse(_follows_the_detector, self._engine.out))
            self._engine.out.clear()
        return self._made.popleft()

    def feed(self, record: ev.InputRecord) -> str:
        """Feed an input. Returns the mismatch, if anything."""
        if unrecorded := self.next_event(record.samples):
            return f"before it, the engine gives {journal.encode(unrecorded).decode()}"
        if self._fed != record.samples:
            return f"it follows {counted(record.samples, 'sample')}, and the replay had {self._fed}"
        self._engine.feed(record.t, as_input(record))
        return ""


def replay(folder: Path) -> str:
    """Say what was confirmed. The first difference is a UserError."""
    setup = read_setup(folder)
    runs = list(journal.read(folder, ev.Opening))
    others = [each for each in runs if each.rules != RULES]
    if not others:
        return _confirm(folder, setup)
    lines = [
        "This session was recorded under other rules than today's, so only choicerig "
        f"{others[0].release} can confirm what they decided exactly. By today's rules:",
        *what_if(folder, {}),
    ]
    if runs != others:
        lines.append(f"Since it was resumed: {_confirm(folder, setup)}")
    return "\n".join(lines)


def _confirm(folder: Path, setup: Setup) -> str:
    """Replay the runs that today's rules decided."""
    run: _ReplayedRun | None = None
    events = attempts = 0
    opened, closing = False, list[ev.Event]()
    lines = zip(journal.read(folder, ev.Event), JournalReader(folder, bytes), strict=False)
    for number, (record, line) in enumerate(lines, 1):
        mismatch = ""
        if isinstance(record, ev.Opening):
            run, opened, closing = None, True, []
            if record.rules == RULES:
                before = islice(journal.read(folder, ev.Event), number - 1)
                tasks = read_tasks(folder, setup, record.run)
                files = KeptFiles(folder, setup, record.run)
                engine = Engine(setup, tasks, record, before, files)
                run = _ReplayedRun(engine, folder, setup, record.run)
        elif run is None:
            mismatch = "" if opened else "the journal must begin with session_start"
        elif isinstance(record, ev.InputRecord):
            mismatch = run.feed(record)
        elif isinstance(record, ev.HostRecord) or _follows_the_detector(record):
            continue
        elif not getattr(record, "host", False):
            events += 1
            mismatch = _compare(line, run.next_event())
        else:  # recovery wrote it, from the lines before
            closing = closing or closing_records(islice(journal.read(folder, ev.Event), number - 1))
            mismatch = _compare(line, closing.pop(0) if closing else None)
        if mismatch:
            raise UserError(
                f"The replay differs at line {number} of {journal.NAME} ({ev.name_of(record)} at "
                f"{record.t:.3f} s, attempt {attempts + 1}): {mismatch}."
            )
        attempts += isinstance(record, ev.TrialEnd)
    return f"Replayed exactly: {events:,} events in {counted(attempts, 'attempt')}."


def _follows_the_detector(event: ev.Event) -> bool:
    return isinstance(event, ev.Alarm) and event.kind == "reaction_times"


def _compare(line: bytes, made: ev.Event | None) -> str:
    if made is None:
        return "the recorded inputs do not lead to it"
    ours = journal.encode(made)
    return "" if line[:-1] == ours else _difference("", *map(msgspec.json.decode, (line, ours)))


def _difference(key: str, recorded: Any, made: Any) -> str:
    """The first decision that differs. A field that came later than the recording is none."""
    if key.endswith("rt_ms"):  # a measurement, which follows the saccade detector
        return ""
    if isinstance(recorded, dict) and isinstance(made, dict):
        inner = (_difference(name, cell, made.get(name)) for name, cell in recorded.items())
    elif isinstance(recorded, list) and isinstance(made, list) and len(recorded) == len(made):
        inner = (_difference(key, *pair) for pair in zip(recorded, made, strict=True))
    elif nearly_equal(recorded, made) or (key in _PROSE and recorded and made):
        return ""
    else:
        return f"{key} is recorded as {recorded!r}, and the engine gives {made!r}"
    return next(filter(None, inner), "")
