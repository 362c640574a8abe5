"""Writing one session as a Neurodata Without Borders file. This needs the nwb extra."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from hdmf.common import VectorData
from numpy.typing import NDArray
from pynwb import NWBHDF5IO, H5DataIO, NWBFile
from pynwb.behavior import EyeTracking, SpatialSeries
from pynwb.epoch import TimeIntervals
from pynwb.event import DurationVectorData, EventsTable, TimestampVectorData
from pynwb.file import Subject

from analysis.errors import InputError

_FRAME = "degrees of visual angle from the screen's centre, x to the right and y up"
_TICK_S = 1e-6
_MIN_SAMPLES = 3  # NWB's tools take a series that is wider than it is long for a transposed one
_RENAMED = {
    "start_s": "start_time",
    "end_s": "stop_time",
    **{
        f"{event}_s": f"{event}_time"
        for event in ("fixation_on", "fixation_acquired", "cues_on", "choice", "outcome")
    },
}
_DESCRIPTIONS = {
    "start_time": "When the attempt began, in seconds.",
    "stop_time": "When the attempt ended, in seconds.",
    "fixation_on_time": "The flip that showed the fixation point, in seconds.",
    "fixation_acquired_time": "The first sample in the fixation window, in seconds.",
    "cues_on_time": "The flip that showed the cues, in seconds.",
    "choice_time": "The first sample in the chosen cue's window, in seconds.",
    "outcome_time": "When the outcome began, in seconds.",
    "subject": "The animal's ID.",
    "session": "The session's number, from 1 for each animal.",
    "block": "The block, or in a discrimination task the discrimination.",
    "trial": "The trial's number in its block. An abort has the number that it was trying for.",
    "attempt": "The attempt's number in the session.",
    "result": "Either completed, or the kind of abort, or rig_fault.",
    **{side: f"The stimulus at the {side}." for side in ("left", "centre", "right")},
    **{
        f"p_{side}": f"The {side} stimulus's reward probability."
        for side in ("left", "centre", "right")
    },
    "choice": "The stimulus chosen.",
    "side": "The side chosen.",
    "outcome": "Either reward, none or punishment.",
    "reward_ml": "The reward earned, in mL.",
    "reward_status": "The device's word on the reward: confirmed, refused or unknown.",
    "rt_ms": "From cue onset to the saccade's start or the touch, in ms.",
    "correct": "1 if the option with the highest reward probability was chosen, else 0 or NaN.",
    "protocol": "The protocol's name.",
    "stage": "The training stage.",
    "training": "Whether this was a training trial.",
    "phase": "Before or after the block's reversal, or the surgery.",
    "simulated": "Whether the animal was simulated.",
    "reversal_trial": "The first trial of the reversed mapping.",
    "block_trials": "The completed trials in a full block.",
    "cues_seen_before": "Whether this repeats an attempt whose cues had been shown.",
    "bias_corrected": "Whether the sides were set against the animal's side bias.",
    "dropped_frames": "The frames dropped during the attempt.",
    "fault": "The cause of a rig fault.",
    "fixation_latency_ms": "From the fixation point's onset to its acquisition, in ms.",
    "entry_ms": "From cue onset to entering the chosen cue's window, in ms.",
    "timestamp": "In seconds from the session's start.",
    "duration": "How long the device was to run, in seconds.",
    "ml": "The volume ordered, in mL.",
    "manual": "Whether the operator gave it.",
    "status": "The device's word: confirmed, refused (nothing flowed) or unknown.",
    "x_deg": "Degrees of visual angle to the right of the screen's centre.",
    "y_deg": "Degrees of visual angle above the screen's centre.",
    "kind": "Either down, move or up.",
}


@dataclass(frozen=True)
class Recording:
    """One session. Times are seconds from its start."""

    file: Mapping[str, Any]
    """Arguments of pynwb's NWBFile."""
    subject: Mapping[str, Any]
    """Arguments of pynwb's Subject."""
    attempts: pd.DataFrame
    """The rows of trials.csv."""
    rewards: pd.DataFrame
    """t, ml, duration_s, manual and status."""
    touches: pd.DataFrame
    """t, x_deg, y_deg and kind."""
    gaze_s: NDArray[np.float64]
    gaze_deg: NDArray[np.float32]


def write_nwb(recording: Recording, path: Path) -> None:
    """The file appears whole or not at all. Whatever the session lacks is left out."""
    nwb = NWBFile(**recording.file, subject=Subject(**recording.subject))
    if not recording.attempts.empty:
        nwb.trials = _trials(recording.attempts)
    for name, description, events in (
        ("rewards", "Every reward, at the time of its order.", recording.rewards),
        ("touches", "Every report of the touchscreen.", recording.touches),
    ):
        if not events.empty:
            events = events.rename(columns={"t": "timestamp", "duration_s": "duration"})
            columns = _columns(events.sort_values("timestamp", kind="stable"))
            nwb.add_events_table(EventsTable(name=name, description=description, columns=columns))
    if len(recording.gaze_s) >= _MIN_SAMPLES:
        behavior = nwb.create_processing_module("behavior", "The animal's gaze.")
        behavior.add(EyeTracking(_gaze(recording.gaze_s, recording.gaze_deg)))

    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        draft.touch()  # HDF5 words a missing folder badly
        with NWBHDF5IO(draft, "w") as file:
            file.write(nwb)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None
    finally:
        if draft.exists():
            draft.unlink()


def _trials(attempts: pd.DataFrame) -> TimeIntervals:
    attempts = attempts.dropna(axis=1, how="all")
    # A task's own column may have a name that NWB keeps for itself, or that HDF5 cannot hold.
    taken = {*dir(TimeIntervals), *_RENAMED.values(), "tags", "timeseries"}
    names = {
        name: "task_" * (name in taken or name.endswith("_index")) + re.sub(r"[/\\:]", "_", name)
        for name in attempts
    }
    table = attempts.rename(columns=names | _RENAMED)
    # NWB has no interval of no length, which is what a kill can leave.
    table["stop_time"] = table["stop_time"].where(
        table["stop_time"] > table["start_time"], table["start_time"] + _TICK_S
    )
    if "correct" in table:
        table["correct"] = table["correct"].astype(float)
    ordered = table[list(dict.fromkeys(["start_time", "stop_time", *table.columns]))]
    return TimeIntervals(
        name="trials", description="A row per attempt, aborts included.", columns=_columns(ordered)
    )


def _columns(table: pd.DataFrame) -> list[VectorData]:
    columns = []
    for name, cells in table.infer_objects().items():
        if cells.dtype.kind in "biuf":
            data = cells.to_numpy()
        elif pd.api.types.infer_dtype(cells) == "boolean":
            data = cells.to_numpy(float, na_value=np.nan)
        else:
            data = ["" if pd.isna(cell) else str(cell) for cell in cells]
        kind = {"timestamp": TimestampVectorData, "duration": DurationVectorData}
        make = kind.get(name, VectorData) if "start_time" not in table else VectorData
        description = _DESCRIPTIONS.get(name, "A column that the task added.")
        columns.append(make(name=name, description=description, data=data))
    return columns


def _gaze(time_s: NDArray[np.float64], places_deg: NDArray[np.float32]) -> SpatialSeries:
    if not np.all(time_s[1:] >= time_s[:-1]):  # some trackers step back now and then
        order = np.argsort(time_s, kind="stable")[: np.isfinite(time_s).sum()]
        time_s, places_deg = time_s[order], places_deg[order]
    # A tracker's code for a lost eye can be any huge number.
    places_deg = np.where(np.abs(places_deg) <= 360, places_deg, np.nan)
    packed = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
    timing: dict[str, object] = {"timestamps": H5DataIO(time_s, **packed)}
    if np.ptp(np.diff(time_s)) < 1e-9 and time_s[-1] > time_s[0]:
        rate = (len(time_s) - 1) / (time_s[-1] - time_s[0])
        timing = {"starting_time": float(time_s[0]), "rate": float(rate)}
    return SpatialSeries(
        name="gaze",
        description="Calibrated gaze, x and y, with any recentring. NaN where the eye was lost.",
        data=H5DataIO(places_deg, **packed),
        reference_frame=_FRAME,
        unit="degrees",
        **timing,
    )
