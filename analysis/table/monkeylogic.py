"""A MonkeyLogic file as a flat table, with a row for each trial."""

import mmap
import re
from collections import Counter
from collections.abc import Iterator
from operator import sub
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.labels import counted
from analysis.table.bhv2 import Bhv2Reader, CutShort, Damaged
from analysis.table.editing import NotTrials

MOST_COLUMNS = 5000
MOST_CELLS = 20_000_000
MOST_PER_TRIAL = 8  # A longer array in each trial is a signal, and gets no columns.
_MOST_REPEATS = 20  # Of a code that is sent again and again, the first times are kept.
TRIAL_NAME = re.compile(r"Trial\d+")
_TRIAL_BEGINS = re.compile(rb"[\x06-\x10]\0{7}Trial(\d+|Record)\x06\0{7}struct")
_NOT_ZERO = re.compile(rb"[^\0]")


def read_monkeylogic(path: Path) -> pd.DataFrame:
    """Each trial's own fields, its codes' times, and its UserVars."""
    if not path.stat().st_size:
        raise NotTrials(f"{path} is empty. Check that it is the right file.")
    rows: list[dict[str, Any]] = []
    settings = None
    notes = []
    names: set[str] = set()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        reader = Bhv2Reader(data)
        whole = 0
        try:
            for name, value in reader.variables():
                whole = reader.at
                if name == "MLConfig":
                    settings = value
                elif TRIAL_NAME.fullmatch(name) and isinstance(value, dict):
                    rows.append(trial_row(value))
                    names.update(rows[-1])
                    _refuse_too_large(path, len(rows), len(names))
        except Damaged as damage:
            # A crash leaves nothing after the last bytes written, or only zeros.
            ended = isinstance(damage, CutShort) or not _NOT_ZERO.search(data, reader.at - 8)
            after_trials = data[whole + 8 : whole + 19] == b"TrialRecord"
            if not rows or not (ended or after_trials) or _TRIAL_BEGINS.search(data, whole + 1):
                raise InputError(
                    f"{path} is damaged, or is no MonkeyLogic file: after "
                    f"{counted(len(rows), 'whole trial')}, near byte {reader.at:,}, {damage}. "
                    "Restore it from a copy."
                ) from None
            state = "is cut short" if ended else f"has an unreadable TrialRecord ({damage})"
            notes.append(f"{path} {state}. Kept: {counted(len(rows), 'whole trial')}.")
    if not rows:
        raise NotTrials(f"{path} holds no trials. Check that it is the right file.")
    trials = trial_table(path, rows, settings)
    trials.attrs["notes"] = tuple(notes)
    return trials


def _refuse_too_large(path: Path, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{path} goes past the limit of {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells. "
            "Export the variables that you need from MATLAB."
        )


def trial_row(trial: dict[str, Any]) -> dict[str, Any]:
    row = {name: value for name, value in trial.items() if is_scalar(value)}
    if len(when := _numbers(trial, "TrialDateTime")) == 6:
        row["TrialDateTime"] = "{:04.0f}-{:02.0f}-{:02.0f} {:02.0f}:{:02.0f}:{:06.3f}".format(*when)
    if isinstance(rewards := trial.get("RewardRecord"), dict):
        starts, ends = _numbers(rewards, "StartTimes"), _numbers(rewards, "EndTimes")
        row["reward_drops"] = len(starts)
        if starts:
            row["reward_start_ms"] = starts[0]
            row["reward_open_ms"] = sum(map(sub, ends, starts))
    row.update(_flattened("UserVars", trial.get("UserVars")))
    if isinstance(codes := trial.get("BehavioralCodes"), dict):
        seen: Counter[float] = Counter()
        numbers, times = _numbers(codes, "CodeNumbers"), _numbers(codes, "CodeTimes")
        for code, time in zip(numbers, times, strict=False):
            seen[code] += 1
            if seen[code] <= _MOST_REPEATS:
                repeat = f"_{seen[code]}" if seen[code] > 1 else ""
                row[f"code_{code:.0f}{repeat}_ms"] = time
    return row


def is_scalar(value: object) -> bool:
    return isinstance(value, int | float | str)


def _numbers(fields: dict[str, Any], name: str) -> list[float]:
    value = fields.get(name)
    if isinstance(value, np.ndarray):
        return list(value.tolist())
    return [value] if isinstance(value, int | float) else []


def _flattened(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _flattened(f"{name}.{field}", inner)
    elif isinstance(value, list) and len(value) == 1:
        yield from _flattened(name, value[0])
    elif isinstance(value, list | np.ndarray) and len(value) <= MOST_PER_TRIAL:
        for number, inner in enumerate(value if isinstance(value, list) else value.tolist(), 1):
            yield from _flattened(f"{name}_{number}", inner)
    elif is_scalar(value):
        yield name, value


def trial_table(path: Path, rows: list[dict[str, Any]], settings: object) -> pd.DataFrame:
    """The subject, the trial's own fields, then its UserVars, then its codes by number."""

    def place(name: str) -> tuple[int, list[int]]:
        if code := re.fullmatch(r"code_(\d+)(?:_(\d+))?_ms", name):
            return 2, [int(code[1]), int(code[2] or 1)]
        return int(name.startswith("UserVars")), []

    _refuse_too_large(path, len(rows), len(set().union(*rows)))
    table = pd.DataFrame(rows)
    table = table[sorted(table.columns, key=place)]
    subject = settings.get("SubjectName") if isinstance(settings, dict) else None
    if isinstance(subject, str) and subject.strip():
        table.insert(0, "subject", subject, allow_duplicates=True)
    return table
