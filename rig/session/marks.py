"""marks.csv: a row for every mark, with its values. It can always be made from the journal."""

from pathlib import Path

from rig import events as ev
from rig.session import journal

NAME = "marks.csv"
COLUMNS = ("block", "trial", "attempt", "mark", "time_s")


def read_marks(folder: Path) -> list[ev.Row]:
    """Each mark in order of time, with the attempt that made it, and a slide's dropped frames."""
    rows = []
    attempt: ev.Row = {}
    latest: dict[str, ev.Row] = {}
    early: dict[str, ev.SlideLate] = {}  # a slide's first frames are missed before its onset
    for event in journal.read_intact(folder, ev.TrialStart, ev.Mark, ev.SlideLate):
        if isinstance(event, ev.TrialStart):
            attempt = {key: event.row[key] for key in ("block", "trial", "attempt")}
            latest, early = {}, {}
        elif isinstance(event, ev.Mark):
            own = attempt | {"mark": event.name, "time_s": round(event.t, 6)}
            latest[event.name] = event.values | own
            rows.append(latest[event.name])
            if (late := early.pop(event.name, None)) and late.slide == event.values.get("slide"):
                rows[-1]["dropped_frames"] = late.frames
        elif isinstance(event, ev.SlideLate):
            row = latest.get(event.name, {})
            if row.get("slide") == event.slide:
                row["dropped_frames"] = row.get("dropped_frames", 0) + event.frames
            else:
                early[event.name] = event
    return sorted(rows, key=lambda row: row["time_s"])
