"""A stored session, indexed so that any attempt can be had at once. Nothing here needs Qt."""

import re
import shlex
from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from math import inf
from operator import eq, ge, gt, le, lt, ne
from pathlib import Path

import numpy as np

from analysis.journal import JournalReader
from hardware.pointers import OPERATOR
from rig import events as ev
from rig.config.files import suggest
from rig.console.screen_state import TRAIL_S, ScreenState
from rig.console.tail import during, read_paths
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.session import journal, readings, samples
from rig.session.folder import read_setup
from rig.session.measures import reaction_ms, result_name

_BEFORE_S, _AFTER_S = 0.2, 0.3
_SEEN_S = 0.1
"""A movement is dated by its start, and has been made this much later."""
_TESTS: dict[str, Callable[..., bool]] = {"!=": ne, "<=": le, ">=": ge, "=": eq, "<": lt, ">": gt}


@dataclass(frozen=True)
class Clip:
    """One attempt, with a little of the time around it."""

    setup: Setup
    row: ev.Row
    events: Sequence[ev.Event]
    """In the order in which they happened."""
    paths: dict[str, np.ndarray]
    """Rows of time, x and y by pointer, before any recentring."""
    inputs: dict[str, np.ndarray]
    """Rows of time and value, beginning with the value that stood."""

    @property
    def span_s(self) -> tuple[float, float]:
        return self.row["start_s"] - _BEFORE_S, self.row["end_s"] + _AFTER_S

    @property
    def decided_s(self) -> float:
        """The moment of the abort, or of the last response or else the outcome, before its flip."""
        kinds = ev.Abort, (ev.Choice, ev.Response), ev.Outcome
        times = ([each.t for each in self.events if isinstance(each, kind)] for kind in kinds)
        t: float = next(filter(None, times), [self.row["end_s"]])[-1]
        shown = [e for e in self.events if isinstance(e, ev.Show) and e.t <= t]
        if len(shown) > 1 and not shown[-1].stimuli and any(s.travels for s in shown[-2].stimuli):
            t = shown[-1].t  # where a moving stimulus ended
        flips = (each.t for each in self.events if isinstance(each, ev.Flipped) and each.t >= t)
        return min([t + _SEEN_S, *flips]) - 1e-5

    def at(self, t: float, trail_s: float = TRAIL_S) -> ScreenState:
        """The rig at this moment, with so much of each pointer's path before it."""
        screen = ScreenState(self.setup)
        screen.has_every_flip = any(isinstance(each, ev.Frames) for each in self.events)
        for event in self.events[: bisect(self.events, t, key=lambda each: each.t)]:
            screen.take(event)
        for name, rows in self.inputs.items():
            if before := int(rows[:, 0].searchsorted(t, "right")):
                screen.levels[name] = rows[before - 1, 1]
        screen.see(self.paths, t - trail_s, t)
        return screen

    def ending(self) -> str:
        """Why the attempt ended."""
        row = self.row
        if row["result"] == "rig_fault":
            return f"Rig fault: {row.get('fault')}"
        if row["result"] == "completed":
            choice = f"chose {row['choice']}, " if row.get("choice") else ""
            verdict = {True: "correct, ", False: "wrong, ", None: ""}[row.get("correct")]
            speed = "" if (rt_ms := reaction_ms(row)) is None else f"in {rt_ms:.0f} ms, "
            punished = ", punished" if row["outcome"] == "punishment" else ""
            return f"Completed: {choice}{verdict}{speed}{row['reward_ml']:g} mL{punished}"
        t = next((e.t for e in self.events if isinstance(e, ev.Abort)), row["end_s"])
        text = f"{result_name(row['result'])} at {t - row['start_s']:.2f} s"
        if steps := [e for e in self.events if isinstance(e, ev.Watching) and e.t <= t]:
            if awaited := _in_words(steps[-1].conditions):
                text += f", while waiting until {' or '.join(awaited[:3])}"
                text += " …" if len(awaited) > 3 else ""
            if kept := _in_words(steps[-1].guards):
                text += f", when it had to keep {' and '.join(kept)}"
        return text


def _in_words(conditions: Sequence[ev.Condition]) -> list[str]:
    return [
        f"{c.device} {c.test} {c.target.name if c.target else c.level or ''}".strip()
        for c in conditions
        if c.device
    ]


class Playback:
    """`rows` has each attempt. This runs none of the session's code, and skips damaged lines."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.setup = read_setup(folder)
        self.rows: list[ev.Row] = []
        self._places: list[tuple[int, int, list[ev.Event]]] = []
        """Each attempt's first and last byte in the journal, and the records in force before."""
        with_mouse = (ev.InputRecord,) if OPERATOR.name in self.setup.protocol.pointers else ()
        indexed = journal.starts(ev.Opening, ev.GazeOffset, ev.TrialStart, ev.TrialEnd, *with_mouse)
        latest: dict[type, ev.Event] = {}
        standing: list[ev.Event] = []
        start = 0
        for event in (reader := JournalReader(folder, journal.decode, indexed)):
            if isinstance(event, ev.TrialEnd):
                self.rows.append(event.row)
                self._places.append((start, reader.offset, standing))
            elif not isinstance(event, ev.InputRecord) or event.input == "position":
                latest[type(event)] = event
            if isinstance(event, ev.TrialStart | ev.TrialEnd):
                start, standing = reader.offset, [*latest.values()]
        if not self.rows:
            raise UserError(f"{folder} has no finished attempt to show.")

    def clip(self, index: int) -> Clip:
        """The attempt at this place in `rows`."""
        row, (start, end, standing) = self.rows[index], self._places[index]
        reader = JournalReader(self.folder, journal.decode)
        reader.offset = start
        own = takewhile(lambda _: reader.offset <= end, reader)
        events = sorted([*standing, *own], key=lambda each: each.t)
        run = max((each.run for each in events if isinstance(each, ev.Opening)), default=1)
        span_s = row["start_s"] - _BEFORE_S, row["end_s"] + _AFTER_S
        inputs = {
            name: _levels(samples.path(self.folder, "inputs", run), number, span_s)
            for number, name in enumerate(self.setup.rig.inputs)
            if name in self.setup.protocol.inputs
        }
        paths = read_paths(self.folder, run, self.setup, span_s)
        return Clip(self.setup, row, events, paths, inputs)

    def matching(self, text: str) -> list[int]:
        """The places in `rows` of those that pass tests such as `result=no_choice rt_ms>300`."""
        found = list(range(len(self.rows)))
        columns = {key for row in self.rows for key in row}
        try:
            terms = shlex.split(re.sub(r"\s*([!<>]?=|[<>])\s*", r"\1", text))
        except ValueError:
            raise UserError("A quote in the filter is not closed.") from None
        for term in terms:
            if not (parts := re.fullmatch(r"(.+?)([!<>]?=|[<>])(.*)", term)):
                example = "result=no_choice or rt_ms>300"
                raise UserError(f"'{term}' is no test. Write it like {example}.")
            column, sign, wanted = parts.groups()
            if column not in columns:
                raise UserError(f"There is no column '{column}'.{suggest(column, columns)}")
            found = [n for n in found if _passes(self.rows[n].get(column), sign, wanted)]
        return found


def _passes(cell: ev.Cell, sign: str, wanted: str) -> bool:
    if type(cell) in (int, float):
        with suppress(ValueError):
            return _TESTS[sign](cell, float(wanted))
    text = "" if cell is None else str(cell)
    return sign in ("=", "!=") and _TESTS[sign](text.casefold(), wanted.casefold())


def _levels(file: Path, number: int, span_s: tuple[float, float]) -> np.ndarray:
    stored = readings.as_rows(during(file, (-inf, span_s[1])))
    ours = (stored[:, 2] == number) & (stored[:, 4] != readings.UNJUDGED)
    rows = np.vstack([(-inf, 0.0), stored[ours][:, [0, 3]]])
    return rows[rows[:, 0].searchsorted(span_s[0]) - 1 :]
