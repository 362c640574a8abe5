"""How the animal is doing, from the rows of its attempts. Memory does not grow with them."""

from collections import Counter, deque
from statistics import fmean
from typing import NamedTuple

from rig import events as ev
from rig.engine.rows import option_columns
from rig.session.measures import own_columns, reaction_ms
from rig.task.plan import BIAS_TRIALS

CURVE_TRIALS = 400
SMOOTHING_TRIALS = 10
RT_TRIALS = 200
KEPT_TRIALS = 1000


class CurvePoint(NamedTuple):
    """A trial on the curve. `hit` is a choice of the option that was better as the block began.

    In a task with nothing to choose between, it is an attempt that was completed.
    """

    number: int
    row: ev.Row
    hit: bool
    smoothed: float
    p: float | None
    """That option's chance of reward."""


class Tally:
    """What the plots need: sides over the whole session, and the latest trials."""

    def __init__(self) -> None:
        self.sides: Counter[str] = Counter()
        self.latest_sides: deque[str] = deque(maxlen=BIAS_TRIALS)
        self.rts_ms: deque[float] = deque(maxlen=RT_TRIALS)
        self.curve: deque[CurvePoint] = deque(maxlen=CURVE_TRIALS)
        self.dropped_frames = 0
        self.rows: deque[ev.Row] = deque(maxlen=KEPT_TRIALS)
        """Completed trials."""
        self.completed = 0
        self.columns: dict[str, None] = {}
        """The task's own."""
        self.recorded: set[str] = set()
        self._times: set[str] = set()
        self.choosing = False
        """Whether the block offers options that differ in their chance of reward."""
        self._hits: deque[bool] = deque(maxlen=SMOOTHING_TRIALS)
        self._followed = ""

    def take(self, event: ev.Event) -> None:
        match event:
            case ev.TrialEnd():
                self._add(event.row)
            case ev.Recorded():
                self.recorded.update(event.columns)
            case ev.Mark() | ev.Pulse() | ev.Response():
                self._times.add(event.name)

    def _add(self, row: ev.Row) -> None:
        completed = row["result"] == "completed"
        self.dropped_frames += row["dropped_frames"]
        if completed:
            if side := row.get("side"):
                self.sides[side] += 1
                self.latest_sides.append(side)
            if (rt_ms := reaction_ms(row)) is not None and not row["cues_seen_before"]:
                self.rts_ms.append(rt_ms)
            self.columns.update(dict.fromkeys(own_columns([row], self._times)))
            self.rows.append(row | {"rt_ms": rt_ms})
            self.completed += 1

        offers = {row[side]: row.get(f"p_{side}") or 0.0 for side in option_columns(row)}
        choosing = len(set(offers.values())) > 1
        if choosing != self.choosing and (choosing or row["trial"] == 1):
            self.choosing = choosing
            self.curve.clear()
            self._hits.clear()
        if self.choosing and completed and offers:
            if row["trial"] == 1 or self._followed not in offers:
                self._followed = max(offers, key=offers.__getitem__)
                self._hits.clear()
            self._extend(row, row.get("choice") == self._followed, offers[self._followed])
        elif not self.choosing and row["result"] != "rig_fault":
            self._extend(row, completed, None)

    def _extend(self, row: ev.Row, hit: bool, p: float | None) -> None:
        self._hits.append(hit)
        number = self.curve[-1].number + 1 if self.curve else 1
        self.curve.append(CurvePoint(number, row, hit, fmean(self._hits), p))
