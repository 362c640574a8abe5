"""gaze.bin and touch.bin: a line of JSON that gives the NumPy dtype, then fixed-size records."""

import json
import struct
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rig import events as ev
from rig.session import disk, journal

TOUCH_CHANNELS = ("raw_x", "raw_y", "kind")
TOUCH_KINDS = ("down", "move", "up")

_FIELDS = [("t", "<f8"), ("received", "<f8"), ("x_deg", "<f4"), ("y_deg", "<f4")]
_FLUSH_S = 0.02
_CHUNK = 1 << 17
_LONGEST_HEADER = 1 << 16
_place = struct.Struct("<ff").unpack_from


def path(folder: Path, source: str, run: int) -> Path:
    """Each resumed run has a file of its own."""
    return folder / (f"{source}.bin" if run == 1 else f"{source}-{run}.bin")


class SampleFile:
    """Samples wait in memory for 20 ms at most."""

    def __init__(self, file: Path, channels: Sequence[str], dtype: str) -> None:
        self._dtype = np.dtype([*_FIELDS, ("raw", f"<{dtype}", (len(channels),))])
        header = {"dtype": self._dtype.descr, "raw": list(channels)}
        self._pack = struct.Struct(f"<ddff{len(channels)}{'f' if dtype == 'f4' else 'd'}").pack
        self._waiting = bytearray(json.dumps(header).encode() + b"\n")
        self._flush_at = 0.0
        self.file = FileIO(file, "w")
        self.count = 0
        disk.sync_folder(file.parent)

    def add(self, t: float, at: float, x: float, y: float, raw: Sequence[float]) -> tuple[Any, ...]:
        """Keep a sample. Returns x and y as stored, so that replay judges the very same values."""
        if at >= self._flush_at:
            self._flush_at = at + _FLUSH_S
            self.flush()
        try:
            record = self._pack(t, at, x, y, *raw)
        except OverflowError:  # no eye is 1e38 degrees away
            record = self._pack(t, at, np.nan, np.nan, *raw)
        self._waiting += record
        self.count += 1
        return _place(record, 16)

    def add_many(self, t: Any, at: Any, x: Any, y: Any, raw: Sequence[Any]) -> None:
        """Keep arrays of samples."""
        records = np.empty(len(t), self._dtype)
        records["t"], records["received"], records["x_deg"], records["y_deg"] = t, at, x, y
        for number, channel in enumerate(raw):
            records["raw"][:, number] = channel
        self._waiting += records.view(np.uint8).data
        self.count += len(t)

    def flush(self) -> None:
        """Hand what waits to the operating system."""
        if self._waiting:
            waiting = self._waiting
            self._waiting = bytearray()
            disk.append(self.file, waiting)


def mapped(file: Path) -> NDArray[np.void]:
    """The whole records of one file as they are, mapped and not loaded.

    A file that is missing, or has lost its first line, has none.
    """
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError), file.open("rb") as opened:
        if (header := opened.readline(_LONGEST_HEADER)).endswith(b"\n"):
            dtype = np.dtype([tuple(field) for field in json.loads(header)["dtype"]])
            count = (file.stat().st_size - len(header)) // dtype.itemsize
            if count:
                return np.memmap(file, dtype, "r", len(header), (count,))
            return np.zeros(0, dtype)
    return np.zeros(0, [(name, "f8") for name in ("t", "received", "x_deg", "y_deg", "raw")])


def channels(file: Path) -> list[str]:
    """The labels of the raw channels, in a file that has records."""
    with file.open("rb") as opened:
        return list(json.loads(opened.readline(_LONGEST_HEADER))["raw"])


def read(file: Path, start: int = 0, stop: int | None = None) -> NDArray[np.void]:
    """The true samples among a file's records. They are mapped, unless some had to be left out."""
    records = mapped(file)[start:stop]
    false = _zeroed(records, from_the_start=start == 0)
    return records[~false] if false.any() else records


def chunks(file: Path) -> Iterator[NDArray[np.void]]:
    """All that `read` gives, in pieces of a bounded size."""
    return (records[~false] if false.any() else records for records, false in _checked(file))


def _checked(file: Path) -> Iterator[tuple[NDArray[np.void], NDArray[np.bool_]]]:
    """A file's records in pieces, and which of them are false."""
    for start in range(0, len(mapped(file)), _CHUNK):
        # Zeros in a neighbouring record count too. Each new map lets go of the last one's memory.
        first = max(0, start - 1)
        records = np.asarray(mapped(file)[first : start + _CHUNK + 1])
        own = slice(start - first, start - first + _CHUNK)
        yield records[own], _zeroed(records, from_the_start=start == 0)[own]


def _zeroed(records: NDArray[np.void], *, from_the_start: bool) -> NDArray[np.bool_]:
    """Which records a run of zero bytes has touched, as a power cut or a bad copy leaves."""
    blank = np.asarray(records["received"] == 0)
    if from_the_start and len(blank) and blank[0]:  # simulated samples can come at time 0
        leading = len(blank) if blank.all() else int(blank.argmin())
        blank[:leading] = ~records[:leading].view(np.uint8).reshape(leading, -1).any(axis=1)
        blank[0] &= blank[:2].all()
    touched: NDArray[np.bool_] = blank.copy()
    touched[1:] |= blank[:-1]
    touched[:-1] |= blank[1:]
    return touched


def gaps(folder: Path) -> list[str]:
    """Where a session's files of gaze, touches and inputs lack samples that were recorded."""
    expected: Counter[Path] = Counter()
    run = levels = 0
    for event in journal.read_intact(folder, ev.Opening, ev.InputRecord):
        if isinstance(event, ev.Opening):
            run = event.run
            gaze, touch, inputs = (path(folder, each, run) for each in ("gaze", "touch", "inputs"))
            expected.update({gaze: 0, touch: 0, inputs: 0})
            # The analogue samples that the engine was given have their place in their last cell.
            levels = sum(int((each["raw"][:, -1] >= 0).sum()) for each, _ in _checked(inputs))
            with_gaze = event.gaze_hz is not None or event.pointer == "gaze"
        elif isinstance(event, ev.InputRecord) and run:
            expected[touch] += event.input == "touch"
            # The count is of the gaze samples and the inputs' levels together.
            expected[gaze if with_gaze else inputs] = event.samples - levels * with_gaze
    found = []
    for file, count in expected.items():
        stored = lost = 0
        starts = []
        for _, false in _checked(file):
            if false.any():
                starts.append(stored + int(false.argmax()))
            stored += len(false)
            lost += int(false.sum())
        if lost := lost + max(0, count - stored):
            first = min(starts, default=stored)
            when = f"after {mapped(file)['t'][first - 1]:.3f} s" if first else "at its start"
            found.append(
                f"{file.name} has lost at least {lost:,} of its {max(count, stored):,} samples. "
                f"The first gap is {when}."
            )
    return found


def read_gaze(folder: Path) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """A session's sample times, and rows of x and y as they were judged, recentring included.

    `folder` is the session's. If the files have lost samples, a warning names the gap::

        time_s, xy_deg = read_gaze(Path("data/animals/M1/0001_2026-03-02_costa2016"))
    """
    for gap in gaps(folder):
        warnings.warn(f"In {folder}, {gap}", stacklevel=2)
    times, places = [np.zeros(0)], [np.zeros((0, 2), np.float32)]
    moves = list(journal.read_intact(folder, ev.GazeOffset))
    for opening in journal.read_intact(folder, ev.Opening):
        for records, x, y in gaze_chunks(path(folder, "gaze", opening.run), moves):
            times.append(np.array(records["t"]))
            places.append(np.column_stack([x, y]))
    return np.concatenate(times), np.concatenate(places)


def gaze_chunks(
    file: Path, moves: Sequence[ev.GazeOffset]
) -> Iterator[tuple[NDArray[np.void], NDArray[np.float32], NDArray[np.float32]]]:
    """Pieces of a gaze file: the records, and x and y with the session's recentring added."""
    moved_s = np.array([move.t + 1e-6 for move in moves])
    offsets = np.array([(0, 0), *(move.offset_deg for move in moves)], np.float32)
    for records in chunks(file):
        starts = np.searchsorted(np.array(records["received"]), moved_s)
        counts = np.diff(starts, prepend=0, append=len(records))
        dx, dy = (np.repeat(each, counts) for each in offsets.T)
        yield records, records["x_deg"] + dx, records["y_deg"] + dy
