"""Accuracy and reaction time by any column, for the console and the report alike."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from itertools import chain
from statistics import fmean, median, quantiles
from typing import NamedTuple

from analysis.labels import label_order
from rig.engine.rows import COLUMNS, option_columns
from rig.events import Cell, Row

MAX_LEVELS = 12
_BINS = 8
_SLACK_S = 0.1  # An input carries its own stamp, which may precede the attempt that used it.
_STANDARD = frozenset({*COLUMNS, "reward_on_s"})


class Level(NamedTuple):
    """The completed trials that have one value of a column, or lie in one bin of it."""

    value: Cell
    trials: int
    hits: int
    scored: int
    median_rt_ms: float | None


class Score(NamedTuple):
    """What counts as a hit in a task. `of` gives None for a trial that is neither."""

    title: str
    of: Callable[[Row], bool | None]


def result_name(result: str) -> str:
    """A result as a person reads it."""
    return result.replace("_", " ").capitalize()


def as_clock(seconds: float) -> str:
    """A time in the session, as hours, minutes and seconds."""
    minutes, second = divmod(int(max(0.0, seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def all_columns(rows: Iterable[Row], standard: Iterable[str] = COLUMNS) -> list[str]:
    """A table's standard columns, by default those of trials.csv, then the others as they come."""
    return list(dict.fromkeys(chain(standard, *rows)))


def own_columns(rows: Iterable[Row], times: Iterable[str] = ()) -> list[str]:
    """The task's own columns. The times of the marks, pulses and waits in `times` are not."""
    found: dict[str, None] = {}
    ours = {*_STANDARD, *(f"{name}_s" for name in times)}
    for row in rows:
        ours.update(key for place in option_columns(row) for key in (place, f"p_{place}"))
        found.update((key, None) for key, cell in row.items() if cell is not None)
    return [key for key in found if key not in ours and not key.endswith("_light_s")]


def time_columns(rows: Sequence[Row], planned: Set[str], recorded: Set[str]) -> list[str]:
    """The columns that hold times in the session, of those that end in _s.

    One that a task planned is a duration. So is one that it recorded, unless each value lies
    within its own attempt, as `rig.time_s` does.
    """

    def within(name: str) -> bool:
        return all(
            type(value) in (int, float)
            and row["start_s"] - _SLACK_S <= value <= row["end_s"] + _SLACK_S
            for row in rows
            if (value := row.get(name)) is not None
        )

    return [
        name
        for name in all_columns(rows)
        if name.endswith("_s")
        and (name in _STANDARD or not (name in planned or (name in recorded and not within(name))))
    ]


def reaction_ms(row: Row) -> float | None:
    """The reaction time of the choice, or in a trial with none, of the last named wait."""
    if row.get("choice_s") is not None:
        return row.get("rt_ms")
    return next((row[key] for key in reversed(row) if key.endswith("_rt_ms")), None)


def score(rows: Sequence[Row]) -> Score:
    """Being correct; or else choosing an option that is always there; or else being rewarded."""
    if any(row.get("correct") is not None for row in rows):
        return Score("Correct", lambda row: row.get("correct"))
    chosen = {row["choice"] for row in rows if row.get("choice")}
    offers = ({row[place] for place in option_columns(row)} for row in rows)
    if 1 < len(chosen) <= MAX_LEVELS and (always := chosen.intersection(*filter(None, offers))):
        name = min(always)
        return Score(f"Chose {name}", lambda row: row.get("choice") and row["choice"] == name)
    return Score("Rewarded", lambda row: row.get("outcome") == "reward")


def is_number(cells: Iterable[Cell]) -> bool:
    """Whether these values can go along an axis."""
    return all(type(cell) in (int, float) for cell in cells if cell is not None)


def groups_by(rows: Sequence[Row], column: str) -> list[list[Row]]:
    """Attempts by a column, in its order. Rig faults are left out.

    Many numbers go into equally filled bins. Of many labels, the commonest are kept.
    """
    rows = [row for row in rows if row["result"] != "rig_fault" and row.get(column) is not None]
    values = [row[column] for row in rows]
    numbers = is_number(values)
    edges = quantiles(values, n=_BINS) if numbers and len(set(values)) > MAX_LEVELS else None
    groups: defaultdict[object, list[Row]] = defaultdict(list)
    for row, value in zip(rows, values, strict=True):
        groups[bisect_left(edges, value) if edges else value].append(row)
    kept = sorted(groups.values(), key=len, reverse=True)[:MAX_LEVELS]
    return sorted(
        kept, key=lambda rows: rows[0][column] if numbers else label_order(rows[0][column])
    )


def by_column(rows: Sequence[Row], column: str, hit: Score) -> list[Level]:
    """The measures of each of `groups_by`. A bin's value is its mean."""
    levels = []
    for group in groups_by(rows, column):
        done = [row for row in group if row["result"] == "completed"]
        hits = [each for each in map(hit.of, done) if each is not None]
        timed = (row for row in done if not row.get("cues_seen_before"))
        rts_ms = [each for each in map(reaction_ms, timed) if each is not None]
        values = [row[column] for row in group]
        value = fmean(values) if len(set(values)) > 1 else values[0]
        rt_ms = median(rts_ms) if rts_ms else None
        levels.append(Level(value, len(done), sum(hits), len(hits), rt_ms))
    return levels
