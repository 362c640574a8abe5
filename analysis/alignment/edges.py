"""From a recorder's digital samples or events to the times at which each line's pulses begin."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Times = NDArray[np.float64]
Edges = dict[str, Times]
"""Each line's rising edges, by its name, in seconds on the recorder's clock."""
Progress = Callable[[str, float], None]
"""A callback that takes the name of the file being read, and the share that is done."""
ANY_LINE = "any line"
"""Ends the name of the times at which a port logged a word, whichever line caused that."""
_CHUNK_SAMPLES = 1 << 20


def whole_records(path: Path, record: DTypeLike, header_bytes: int = 0) -> NDArray[Any]:
    """A file's records, mapped into memory, without a last one that was cut short."""
    count = (path.stat().st_size - header_bytes) // np.dtype(record).itemsize
    return np.memmap(path, record, "r", header_bytes, count) if count else np.zeros(0, record)


def pulse_starts(name: str, times_s: Times, rises: NDArray[np.bool_]) -> Edges:
    """A line's rising edges. One that rests high, as behind an isolator, gives its falling ones."""
    lasted = np.diff(times_s)
    high, low = lasted[rises[:-1]], lasted[~rises[:-1]]
    # Neither a long pause nor bouncing contacts sway this quantile.
    if min(len(high), len(low)) > 4 and np.quantile(high, 0.9) > 5 * np.quantile(low, 0.9):
        return {f"{name} (inverted)": times_s[~rises]}
    return {name: times_s[rises]} if rises.any() else {}


def word_changes(
    word: NDArray[np.uint16], progress: Callable[[float], None]
) -> tuple[NDArray[np.int64], NDArray[np.uint16]]:
    """The first sample of a digital word, and each one at which it changes: numbers and values."""
    samples, words = [np.zeros(0, np.int64)], [np.zeros(0, np.uint16)]
    before, last = 0, None
    for rows in np.array_split(word, 1 + word.size // _CHUNK_SAMPLES) if word.size else ():
        chunk = rows.ravel()
        at = np.flatnonzero(np.append(chunk[0] != last, chunk[1:] != chunk[:-1]))
        samples.append(at + before)
        words.append(chunk[at])
        before, last = before + len(chunk), chunk[-1]
        progress(before / word.size)
    return np.concatenate(samples), np.concatenate(words)


def word_edges(bits: dict[str, int], times_s: Times, words: NDArray[np.uint16]) -> Edges:
    """The edges of a word's lines, given each one's bit. Its first value is no edge."""
    edges: Edges = {}
    flipped = words[1:] ^ words[:-1]
    for name, bit in bits.items():
        at = np.flatnonzero(flipped >> bit & 1) + 1
        edges |= pulse_starts(name, times_s[at], words[at] >> bit & 1 == 1)
    return edges


def port_edges(name: str, times_s: Times, words: NDArray[np.uint16]) -> Edges:
    """The edges of a port that logs its word at each change, rising edge or strobe."""
    order = np.argsort(times_s, kind="stable")
    times_s, words = times_s[order], words[order]
    if len(words) < 2:
        return {}
    varying = int(np.bitwise_or.reduce(words ^ words[0]))
    bits = {f"{name} line {bit}": bit for bit in range(16) if varying >> bit & 1}
    edges = word_edges(bits, times_s, words)
    if np.mean(words[1:] == words[:-1]) > 0.01:
        # The falls were not logged, so a line that is high in two words may have risen twice.
        edges = {line: times_s[words >> bit & 1 == 1] for line, bit in bits.items()}
    return edges | {f"{name}, {ANY_LINE}": times_s}


def joined(parts: Iterable[Edges]) -> Edges:
    """The edges of several files that share a clock."""
    found: dict[str, list[Times]] = {}
    for part in parts:
        for name, times_s in part.items():
            found.setdefault(name, []).append(times_s)
    return {name: np.sort(np.concatenate(times_s)) for name, times_s in found.items()}
