"""How an attempt's events become its row of trials.csv, live and after a crash alike."""

import re
import zlib
from collections.abc import Mapping
from itertools import count, takewhile
from math import isclose, isfinite
from types import MappingProxyType
from typing import get_args

from rig import events as ev
from rig.events import Cell, Row
from rig.task import Plan
from rig.task.plan import OnAbort

COLUMNS = (
    *("subject", "session", "block", "trial", "attempt", "result"),
    *("left", "right", "p_left", "p_right", "choice", "side", "outcome", "reward_ml", "rt_ms"),
    *("reward_status", "correct", "protocol", "stage", "training", "phase", "simulated"),
    *("reversal_trial", "block_trials", "cues_seen_before", "bias_corrected", "dropped_frames"),
    *("fault", "fixation_latency_ms", "entry_ms", "start_s", "fixation_on_s"),
    *("fixation_acquired_s", "cues_on_s", "choice_s", "outcome_s", "end_s"),
)
PLANNED = frozenset({"block", "phase", "reversal_trial", "bias_corrected"})
"""The standard columns that a plan may fill."""

_EMPTY = dict.fromkeys(COLUMNS)
_OURS = re.compile(r"(p_)?(centre|option_\d+)|reward_on_s|_.*|")
_EARLIER = "_reward_status"
"""While a reward is under way, the worst status of the attempt's earlier ones."""
_MARKS = "__marks"
_WORST_FIRST = ("unknown", "refused", "cut", "done", "confirmed")


def whole(row: Row) -> Row:
    """A row with every standard column, as a task reads it."""
    return _EMPTY | row


def check_column(name: str) -> None:
    """Refuse a task's column that would take the place of one of ours."""
    if name in _EMPTY or _OURS.fullmatch(name):
        raise ValueError(f"the column '{name}' is the engine's: give yours another name")


def as_cells(columns: Mapping[str, object]) -> dict[str, Cell]:
    """Values as the journal gives them back, so that a resumed task reads the very same."""
    cells = {}
    for name, given in columns.items():
        cell = given.item() if getattr(given, "ndim", None) == 0 else given  # type: ignore[attr-defined]
        if not (isinstance(name, str) and isinstance(cell, str | int | float | None)):
            raise TypeError(f"the column {name!r} takes text or a number, not {given!r}")
        cell = getattr(cell, "value", cell)  # an enum's
        cells[name] = None if isinstance(cell, float) and not isfinite(cell) else cell
    return cells


def nearly_equal(recorded: object, computed: object) -> bool:
    """Whether two cells are equal, but for the last bits in which maths libraries differ.

    The journal writes NaN and infinity as null, so those equal a recorded None.
    """
    if isinstance(computed, float) and not isfinite(computed):
        return recorded is None or str(recorded) == str(computed)
    if isinstance(recorded, float) and isinstance(computed, float):
        return isclose(recorded, computed, rel_tol=1e-12, abs_tol=1e-12)
    return bool(recorded == computed)


def checked(plan: object) -> Plan:
    """A plan that can be logged, and cannot be changed."""
    if not (isinstance(plan, Plan) and isinstance(plan.columns, Mapping)):
        raise TypeError("block must yield plans, such as day.plan({...}) or Plan(columns={...})")
    if plan.on_abort not in get_args(OnAbort):
        raise ValueError(f"on_abort is one of {', '.join(get_args(OnAbort))}")
    cells = as_cells(plan.columns)
    for name in cells.keys() - PLANNED:
        check_column(name)
    if type(cells.get("block", 0)) is not int:
        raise TypeError("the column 'block' takes a whole number")
    return Plan(tuple(plan.options), MappingProxyType(cells), plan.on_abort)


def may_be_planned(column: str) -> bool:
    """Whether a column of an attempt's first row can have come from its plan."""
    options = ("left", "right", "p_left", "p_right")
    return column not in _EMPTY or column in PLANNED or column in options


def planned_cells(plan: Plan) -> Row:
    """What a plan puts in its attempts' rows."""
    cells: Row = {}
    for option in plan.options:
        cells[option.side], cells[f"p_{option.side}"] = option.stimulus.name, option.p
    return cells | dict(plan.columns)


def plan_key(plan: Plan) -> object:
    """Equal for plans that give the same trial."""
    return plan.options, (*plan.columns.items(),)


def checksum(plan: Plan) -> str:
    """Stands for what the row does not say of a plan: what its options are, and which pay."""
    drawn = [
        (str(each.shape), str(each.colour), str(each.source), str(each.text), bool(pays))
        for each, _, _, pays in plan.options
    ]
    return f"{zlib.crc32(ascii(drawn).encode()):08x}" if drawn else ""


def fold(row: Row, event: ev.Event) -> None:
    """Add to an attempt's row what one of its events says."""
    t = event.t
    match event:
        case ev.Outcome():
            row.update(outcome_s=t, result="completed", outcome=event.outcome)
            row["correct"] = event.correct
        case ev.Reward(manual=False):
            row[_EARLIER], row["reward_status"] = row.get("reward_status"), "unknown"
            row["reward_ml"] = round(row["reward_ml"] + event.ml, 9)
        case ev.Held() | ev.Show():  # they add nothing, and come just before a reward
            pass
        case ev.Watching():
            if event.places:
                _place_options(row, event.places)
            if event.name == "choice":
                row.setdefault("cues_on_s", t)
        case ev.Flipped():
            row["dropped_frames"] += event.dropped
        case ev.FixationOn():
            row.setdefault("fixation_on_s", t)
        case ev.CuesOn():
            row.setdefault("cues_on_s", t)
        case ev.FixationAcquired():
            row.setdefault("fixation_acquired_s", t)
            if "fixation_on_s" in row:
                row.setdefault("fixation_latency_ms", since_ms(row["fixation_on_s"], t))
        case ev.Choice():
            row.update(choice_s=t, choice=event.choice)
            row.update({"side": event.side} if event.side else {})
            row["entry_ms"] = since_ms(row["cues_on_s"], t) if "cues_on_s" in row else None
        case ev.Delivered(manual=False):
            statuses = row.pop(_EARLIER, None), event.status
            row["reward_status"] = next(each for each in _WORST_FIRST if each in statuses)
            if event.status == "refused":
                row["reward_ml"] = round(row["reward_ml"] - event.ml, 9)
        case ev.Response(name=name) if name:
            row.update({name: event.value, f"{name}_s": t, f"{name}_rt_ms": None})
            if event.x_deg is not None:
                row.update({f"{name}_x_deg": event.x_deg, f"{name}_y_deg": event.y_deg})
        case ev.Mark():
            row.setdefault(f"{event.name}_s", t)
            row.setdefault(_MARKS, {})[event.name] = None
        case ev.Light():
            for name in ("fixation_on", "cues_on", *row.get(_MARKS, ())):
                if row.get(f"{name}_s") == event.flip_s:
                    row.setdefault(f"{name}_light_s", t)
        case ev.Recorded():
            row.update(event.columns)
        case ev.Pulse() | ev.PulseEnded() | ev.Started(kind="pulse"):
            _fold_pulse(row, event)
        case ev.Started(kind="reward") if _EARLIER in row:
            row.setdefault("reward_on_s", t)


def pulse_columns(output: str) -> list[str]:
    """The columns for an output's first rise, its pulses, its time high and how they went."""
    return [f"{output}_{end}" for end in ("s", "pulses_fired", "high_ms", "pulse_status")]


def _fold_pulse(row: Row, event: ev.Pulse | ev.PulseEnded | ev.Started) -> None:
    """Fill a pulse's columns from the board's reports. Until all have come, it is unknown."""
    first_rise, fired, high_ms, status = pulse_columns(event.name)
    key, unheard = f"_trains_{event.name}", f"_unheard_{event.name}"
    trains = row[key] = row.get(key, {})
    row.setdefault(first_rise, None)
    if isinstance(event, ev.Started):
        if row[first_rise] is None and not row.get(unheard):
            row[first_rise] = event.t
        return
    if isinstance(event, ev.Pulse):
        trains[event.pulse] = "unknown", 0, 0.0
    else:
        trains[event.pulse] = event.status, event.count, event.on_s
        if event.status == "unknown":  # it may have risen, so no later rise is surely the first
            row[unheard] = True
    statuses, counts, times_s = zip(*trains.values(), strict=True)
    row[status] = next(each for each in _WORST_FIRST if each in statuses)
    known = row[status] != "unknown"
    row[fired] = sum(counts) if known else None
    row[high_ms] = round(1000 * sum(times_s), 3) if known else None


def _place_options(row: Row, places: Mapping[str, str]) -> None:
    """Move the options' names and probabilities to the columns of the places that they have."""
    chances = {row.pop(place): row.pop(f"p_{place}") for place in option_columns(row)}
    for place, name in places.items():
        row[place], row[f"p_{place}"] = name, chances.get(name)


def option_columns(row: Row) -> list[str]:
    """The columns that name a row's options, from left to right or round the ring."""
    ring = takewhile(row.get, (f"option_{number}" for number in count(1)))
    return [*filter(row.get, ("left", "centre", "right")), *ring]


def close(row: Row, t: float, result: str, fault: str = "") -> None:
    """End an attempt. One that had its outcome is completed, whatever happened after that."""
    row["end_s"] = round(t, 6)
    for key in [key for key in row if key.startswith("_")]:
        del row[key]
    if "result" not in row:
        row.update(result=result, fault=fault)
    elif row["outcome"] == "reward" and not row["reward_ml"]:
        # The animal learns from what it got, so a fit must not be told of a reward.
        row.update(outcome="none", reward_status="refused")


def since_ms(start_s: float, end_s: float) -> float:
    """A latency as it is logged."""
    return round(1000 * (end_s - start_s), 3)
