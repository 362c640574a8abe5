"""Writing one session as a Neurodata Without Borders file. This needs the nwb extra."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from hdmf.common import VectorData
from numpy.typing import NDArray
from pynwb import NWBHDF5IO, H5DataIO, NWBFile, TimeSeries
from pynwb.behavior import BehavioralTimeSeries, EyeTracking, Position, PupilTracking, SpatialSeries
from pynwb.epoch import TimeIntervals
from pynwb.event import DurationVectorData, EventsTable, TimestampVectorData
from pynwb.file import Subject

from analysis.arrays import Floats
from analysis.column_descriptions import EVENT_COLUMNS, TABLES, TRIAL_COLUMNS
from analysis.errors import InputError
from analysis.sample_chunks import Chunk, OrderedChunks

_FRAME = "degrees of visual angle from the screen's centre, x to the right and y up"
_TICK_S = 1e-6
_MIN_SAMPLES = 3  # NWB's tools take a series that is wider than it is long for a transposed one
_CHUNK = 1 << 16
_ENDS = {"start_s": "start_time", "end_s": "stop_time"}
_EVENT_TIMES = {"t": "timestamp", "valve_open_s": "valve_open_time"}
_MARK_COLUMNS = "timestamp", "mark", "block", "trial", "attempt"
_RESERVED = "tags", "timeseries", "in_recording", "namespace", "neurodata_type"
_HOLDERS = {
    "gaze": EyeTracking,
    "pupil": PupilTracking,
    "position": Position,
    "input": BehavioralTimeSeries,
}


@dataclass(frozen=True)
class Series:
    """What a sampled signal is."""

    kind: Literal["gaze", "pupil", "position", "input"]
    name: str
    description: str


@dataclass(frozen=True)
class SampledSeries:
    """Series that share their times. They are read in chunks, so that any length fits in memory."""

    series: Sequence[Series]
    read: Callable[[], Iterable[Chunk]]
    """Gives the chunks from the start, each time that it is called."""

    def on_clock(self, move: Callable[[Floats], Floats]) -> Self:
        """The same samples with every time moved."""
        return replace(self, read=lambda: ([move(t), *values] for t, *values in self.read()))


@dataclass(frozen=True)
class Recording:
    """One session. Times are in seconds, and whatever has NaN for its time is not written."""

    file: Mapping[str, Any]
    """Arguments of pynwb's NWBFile."""
    subject: Mapping[str, Any]
    """Arguments of pynwb's Subject."""
    attempts: pd.DataFrame
    """The rows of trials.csv."""
    times: Sequence[str]
    """Those of its columns that hold times, and not durations."""
    events: Mapping[str, pd.DataFrame]
    """Tables by their names, each with its times in `t`."""
    series: Sequence[SampledSeries]
    in_recording: NDArray[np.bool_] | None = None

    def on_clock(self, move: Callable[[Floats], Floats]) -> Self:
        """The same session with every time moved."""

        def moved(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
            return table.assign(**{n: move(table[n].to_numpy(float)) for n in names if n in table})

        return replace(
            self,
            attempts=moved(self.attempts, self.times),
            events={name: moved(table, _EVENT_TIMES) for name, table in self.events.items()},
            series=[each.on_clock(move) for each in self.series],
        )


def write_nwb(recording: Recording, path: Path, progress: Callable[[str, float], None]) -> None:
    """The file appears whole or not at all. Whatever the session lacks is left out."""
    nwb = NWBFile(**recording.file, subject=Subject(**recording.subject))
    if trials := _trials(recording):
        nwb.trials = trials
    for name, table in recording.events.items():
        events = table.dropna(subset="t").dropna(axis=1, how="all")
        if not events.empty:
            events = events.sort_values("t", kind="stable")
            events = events.rename(columns=_EVENT_TIMES | {"duration_s": "duration"})
            kinds = {"timestamp": TimestampVectorData, "duration": DurationVectorData}
            described = {key: EVENT_COLUMNS.get(key) for key in events}
            if name == "marks":
                values = [key for key in events if key not in _MARK_COLUMNS]
                names = _column_names(values, {}, dir(EventsTable(name=name, description="")))
                events = events.rename(columns=names)
                described |= {new: f"The mark's value {old!r}." for old, new in names.items()}
            columns = [
                kinds.get(key, VectorData)(name=key, description=described[key], data=_cells(cells))
                for key, cells in events.items()
            ]
            nwb.add_events_table(EventsTable(name=name, description=TABLES[name], columns=columns))
    spaces = _add_series(nwb, recording.series)

    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        draft.touch()  # HDF5 words a refusal badly
        with NWBHDF5IO(draft, "w") as file:
            file.write(nwb)
            done = 0
            size = sum(ordered.count for ordered, _ in spaces)
            for ordered, rooms in spaces:
                for start, chunk in ordered:
                    for room, part in zip(rooms, chunk, strict=True):
                        if room is not None:
                            room.dataset[start : start + len(part)] = part
                    done += len(chunk[0])
                    progress("Writing the samples", done / size)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
    finally:
        if draft.exists():
            draft.unlink()


def _trials(recording: Recording) -> TimeIntervals | None:
    attempts = recording.attempts.dropna(axis=1, how="all")
    if attempts.empty:
        return None
    times = {name: _ENDS.get(name, f"{name[:-2]}_time") for name in recording.times}
    names = _column_names([name for name in attempts if name not in times], times)
    table = attempts.rename(columns=names)
    if recording.in_recording is not None:
        table["in_recording"] = recording.in_recording
    table = table.reindex(columns=list(dict.fromkeys([*_ENDS.values(), *table])))
    table = table.dropna(subset=list(_ENDS.values())).sort_values("start_time", kind="stable")
    # NWB has no interval of no length, which is what a kill can leave.
    table["stop_time"] = table["stop_time"].where(
        table["stop_time"] > table["start_time"], table["start_time"] + _TICK_S
    )
    if "correct" in table:
        table["correct"] = table["correct"].astype(float)
    described = {new: f"The column {old!r} of trials.csv." for old, new in names.items()}
    described |= {names[old]: f"The time of the task's {old[:-2]}, in seconds." for old in times}
    standard = {**names, **_ENDS, "in_recording": "in_recording"}
    described |= {new: TRIAL_COLUMNS[old] for old, new in standard.items() if old in TRIAL_COLUMNS}
    columns = [
        VectorData(name=name, description=described[name], data=_cells(cells))
        for name, cells in table.items()
    ]
    description = "A row per attempt, aborts included."
    return TimeIntervals(name="trials", description=description, columns=columns)


def _column_names(
    others: Sequence[str], times: Mapping[str, str], taken: Iterable[str] = ()
) -> dict[str, str]:
    """Each column's name in the file. A task's may be one that NWB keeps, or HDF5 cannot hold."""
    kept = {*dir(TimeIntervals(name="trials", description="")), *taken, *_RESERVED}
    wanted = {
        old: new if old in _ENDS or new not in _ENDS.values() else f"task_{new}"
        for old, new in times.items()
    }
    for name in others:
        plain = re.sub(r"[/\\:\x00-\x1f]|^\.+$", "_", name)
        # NWB's tools take any column with such an end for times, or for another's index.
        if plain.endswith(("_time", "_index")):
            plain += "_value"
        wanted[name] = f"task_{plain}" if plain in kept else plain
    names: dict[str, str] = {}
    for old in sorted(wanted, key=lambda old: wanted[old] != old):  # a name that can stay, does
        new = wanted[old]
        while new in names.values():
            new = f"task_{new}"
        names[old] = new
    return names


def _cells(cells: pd.Series) -> NDArray[Any] | list[str]:
    typed = cells.infer_objects()
    if typed.dtype.kind in "biuf":
        return np.asarray(typed.to_numpy())
    if pd.api.types.infer_dtype(typed) == "boolean":
        return np.asarray(typed.to_numpy(float, na_value=np.nan))
    return ["" if pd.isna(cell) else str(cell).replace("\0", "") for cell in typed]


def _add_series(
    nwb: NWBFile, sampled: Sequence[SampledSeries]
) -> list[tuple[OrderedChunks, list[H5DataIO | None]]]:
    """Add each series with room for its samples. Returns the chunks, and each array's room."""
    spaces = []
    found: dict[str, list[TimeSeries]] = {}
    for group in sampled:
        ordered = OrderedChunks(group.read)
        if not ordered.count or (ordered.layout[1].ndim > 1 and ordered.count < _MIN_SAMPLES):
            continue
        rooms: list[H5DataIO | None] = [_room(ordered.count, each) for each in ordered.layout]
        timing: dict[str, object] = {"timestamps": rooms[0]}
        if ordered.count >= _MIN_SAMPLES and ordered.exact_rate_hz:
            rooms[0] = None
            timing = {"starting_time": ordered.first_s, "rate": ordered.exact_rate_hz}
        for each, room in zip(group.series, rooms[1:], strict=True):
            fields = {"name": each.name, "description": each.description, "data": room, **timing}
            if each.kind in ("gaze", "position"):
                made = SpatialSeries(reference_frame=_FRAME, unit="degrees", **fields)
            else:
                made = TimeSeries(unit="a.u.", **fields)
            if timing.get("timestamps") is rooms[0] is not None:
                timing = {"timestamps": made}  # the others link to the first one's
            found.setdefault(each.kind, []).append(made)
        spaces.append((ordered, rooms))
    if found:
        described = "Eyes, analogue inputs, and things that moved."
        behavior = nwb.create_processing_module("behavior", described)
        for kind, series in found.items():
            behavior.add(_HOLDERS[kind](series))
    return spaces


def _room(count: int, like: NDArray[Any]) -> H5DataIO:
    """A compressed dataset for `count` rows like these, to be filled once the file is open."""
    chunks = (min(count, _CHUNK), *[1] * (like.ndim - 1))
    packed = {"compression": "gzip", "compression_opts": 1, "shuffle": True, "chunks": chunks}
    return H5DataIO(shape=(count, *like.shape[1:]), dtype=like.dtype, **packed)
