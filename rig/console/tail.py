"""Read a little of a session's files, even while the controller writes them."""

import re
from bisect import bisect
from pathlib import Path

import numpy as np

from hardware.pointers import GAZE, JOYSTICK
from rig import events as ev
from rig.engine.setup import Setup
from rig.session import journal, readings, samples

_LEVELS = 200
"""An analogue input's last value is sought among this many readings."""
_UNSHOWN = journal.starts(ev.InputRecord, ev.Planned, ev.Held, ev.Sent)
_SHOWN_INPUT = re.compile(b'"input":"(touch|reading|position)"')


def decode_shown(line: bytes) -> ev.Event | None:
    """The event on a line of the journal, or None if the console has no use for it."""
    shown = not line.startswith(_UNSHOWN) or _SHOWN_INPUT.search(line)
    return journal.decode(line) if shown else None


def read_paths(
    folder: Path, run: int, setup: Setup, span_s: tuple[float, float]
) -> dict[str, np.ndarray]:
    """The rows of time, x and y that arrived in this time, by pointer. Gaze is not recentred."""
    gaze = during(samples.path(folder, GAZE.name, run), span_s)
    levels = during(samples.path(folder, "inputs", run), span_s, earlier=_LEVELS)
    stick = next(readings.joystick_chunks(setup, [readings.as_rows(levels)]), np.zeros((0, 3)))
    return {
        GAZE.name: np.column_stack([gaze[name] for name in ("t", "x_deg", "y_deg")]),
        JOYSTICK.name: stick[max(0, stick[:, 0].searchsorted(span_s[0]) - 1) :],
    }


def during(file: Path, span_s: tuple[float, float], earlier: int = 0) -> np.ndarray:
    """The samples that arrived in this time, and so many before them. They are not loaded."""
    received = np.asarray(samples.mapped(file))["received"]
    first, last = (bisect(received, t) for t in span_s)
    return samples.read(file, max(0, first - earlier), last)


def latest_levels(folder: Path, run: int, names: list[str]) -> dict[str, float]:
    """The latest value of each analogue input that has just had one. `names` are all the rig's."""
    rows = readings.as_rows(samples.mapped(samples.path(folder, "inputs", run))[-_LEVELS:])
    return {names[int(number)]: value for *_, number, value, place in rows.tolist() if place >= 0}
