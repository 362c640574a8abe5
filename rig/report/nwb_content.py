"""A session's events and sampled signals, as an NWB file holds them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.nwb import SampledSeries, Series
from hardware.gaze.profiles import pupil_channels
from rig import events as ev
from rig.report.pointer import read_touches
from rig.report.session_data import SessionData
from rig.session import readings, samples

_RESPONSES = (ev.Response, ev.Choice, ev.FixationAcquired, ev.TargetAcquired)


class ExportData(SessionData):
    """A session with what only an export needs, gathered in the same pass over the journal."""

    def __init__(self, folder: Path) -> None:
        self.responses: list[tuple[Any, ...]] = []
        self.drawn: dict[str, list[NDArray[np.float64]]] = {}
        """By name, where the animal's window drew each stimulus that travelled."""
        self._names: dict[int, list[str]] = {}
        self._attempt = 0
        self._conditions: tuple[ev.Condition, ...] = ()
        super().__init__(folder, ev.Code, ev.Sync, ev.Frames, *_RESPONSES)

    def take(self, event: ev.Event) -> None:
        super().take(event)
        match event:
            case ev.TrialStart():
                self._attempt = event.row["attempt"]
            case ev.Watching():
                self._conditions = event.conditions or self._conditions
            case ev.Choice():
                self._respond(event.t, "choice", event.choice)
            case ev.FixationAcquired() | ev.TargetAcquired():
                self._respond(event.t, "", event.name)
            case ev.Response(t=t):
                if event.name and self.responses and self.responses[-1][:3] == (t, "", event.value):
                    self.responses.pop()  # a named wait for a target says it twice
                self.responses.append((t, event.name, event.value, event.device, self._attempt))
            case ev.Show():
                self._names[event.scene] = [each.name for each in event.stimuli]
            case ev.Frames() if event.scene in self._names:
                for index, places in event.places.items():
                    rows = np.column_stack([event.times_s, places])
                    self.drawn.setdefault(self._names[event.scene][index], []).append(rows)

    def _respond(self, t: float, wait: str, name: str) -> None:
        """Add a response, with whichever of the wait's devices gave it."""
        meant = (c.device for c in self._conditions if name in (c.test, c.target and c.target.name))
        device = next(meant, "" if name == "timeout" else self.setup.protocol.pointer)
        self.responses.append((t, wait, name, device, self._attempt))


def events(session: ExportData) -> dict[str, pd.DataFrame]:
    """Each table of events, by its name."""
    inputs = [
        (t, name, bool(value))
        for number, (name, config) in enumerate(session.setup.rig.inputs.items())
        if not config.analogue
        for rows in readings.input_chunks(session.folder, number)
        for t, value in rows.tolist()
    ]
    codes = [(each.t, each.code, each.name) for each in session.events(ev.Code)]
    of_responses = ["t", "wait", "response", "device", "attempt"]
    return {
        "rewards": session.reward_table,
        "touches": read_touches(session),
        "marks": _marks(session),
        "responses": pd.DataFrame(session.responses, columns=of_responses),
        "inputs": pd.DataFrame(inputs, columns=["t", "input", "down"]),
        "outputs": session.pulses,
        "codes": pd.DataFrame(codes, columns=["t", "code", "meaning"]),
        "sync": pd.DataFrame({"t": [each.t for each in session.events(ev.Sync)]}),
    }


def _marks(session: SessionData) -> pd.DataFrame:
    """A value whose name NWB would take for a time or a duration gains a prefix."""
    table = pd.DataFrame(session.marks)
    table = table.reindex(columns=list(dict.fromkeys(["time_s", "mark", "attempt", *table])))
    taken = "t", "timestamp", "duration", "duration_s", "valve_open_s"
    return table.rename(columns={name: f"task_{name}" for name in taken} | {"time_s": "t"})


def series(session: ExportData) -> list[SampledSeries]:
    """Gaze, pupil size, the joystick, stimuli that travelled, and each input that was sampled."""

    def joystick() -> Iterator[NDArray[np.float64]]:
        return readings.joystick_chunks(session.setup, readings.row_chunks(session.folder))

    described = "The calibrated joystick, x and y, before the task turned or scaled it."
    stick = _from_rows(Series("position", "joystick", described), joystick)
    return [_gaze(session), stick, *_drawn_places(session), *_levels(session)]


def _from_rows(series: Series, read: Callable[[], Iterable[NDArray[np.float64]]]) -> SampledSeries:
    """A series from pieces whose rows hold a time, and then a level or a position."""
    values = slice(1, 3) if series.kind == "position" else 1
    return SampledSeries([series], lambda: ([rows[:, 0], rows[:, values]] for rows in read()))


def _drawn_places(session: ExportData) -> Iterator[SampledSeries]:
    for number, (name, parts) in enumerate(session.drawn.items(), 1):
        label = name if name.isidentifier() else number
        described = f"The centre of the stimulus {name!r} on each flip that showed it."
        series = Series("position", f"stimulus_{label}", described)
        yield _from_rows(series, partial(iter, [np.concatenate(parts)]))


def _gaze(session: SessionData) -> SampledSeries:
    """Gaze, and the size of each pupil that the tracker sent."""
    rig = session.setup.rig
    described = "Calibrated gaze, x and y, with any recentring. NaN where the eye was lost."
    found = {"gaze": Series("gaze", "gaze", described)}
    pupils = {}  # the channels of each run's file, which may differ
    for opening in session.events(ev.Opening):
        file = samples.path(session.folder, "gaze", opening.run)
        if rig.gaze and len(samples.mapped(file)):
            labels = samples.channels(file)
            pupils[file] = pupil_channels(rig.gaze, rig.screen, labels)[:2]
            for name, channel in zip(("pupil", "pupil_2"), pupils[file], strict=False):
                whose = f"The tracker's channel {labels[channel]!r}, in its units."
                found.setdefault(
                    name, Series("pupil", name, f"{whose} NaN where the eye was lost.")
                )

    def read() -> Iterator[list[NDArray[Any]]]:
        for file, channels in pupils.items():
            for records, x, y in samples.gaze_chunks(file, session.events(ev.GazeOffset)):
                places_deg = np.column_stack([x, y])
                places_deg[np.abs(places_deg) > 360] = np.nan  # a tracker's code for a lost eye
                sizes = np.full((len(found) - 1, len(records)), np.nan, np.float32)
                sizes[: len(channels)] = records["raw"][:, list(channels)].T
                sizes[np.isnan(places_deg[:, 0]) | ~(sizes > 0)] = np.nan
                yield [np.array(records["t"]), places_deg, *sizes]

    return SampledSeries(list(found.values()), read)


def _levels(session: SessionData) -> Iterator[SampledSeries]:
    for number, (name, config) in enumerate(session.setup.rig.inputs.items()):
        raw = not config.analogue
        behind = f" Its threshold was {config.threshold}." if raw else ""
        described = f"Every sample of the input {name}, in its own units.{behind}"
        read = partial(readings.input_chunks, session.folder, number, raw=raw)
        yield _from_rows(Series("input", name, described), read)
