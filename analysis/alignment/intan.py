"""The digital inputs of Intan's .rhd and .rhs files.

neo reads only the header, since it refuses a file that has a gap or was cut short.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from analysis.alignment.edges import (
    Edges,
    Progress,
    joined,
    whole_records,
    word_changes,
    word_edges,
)
from analysis.alignment.neo_files import neo_rawio

_DIGITAL_INPUTS = "USB board digital input channel"


def read_intan(files: Sequence[Path], progress: Progress) -> dict[Path, Edges]:
    """Each recording's edges, by its first file. Timestamps run on through a series of files."""
    series: list[tuple[Path, list[Edges]]] = []
    last = 0
    for file in files:
        stamps, edges = _read_file(file, progress)
        if not stamps.size:
            continue
        if not series or series[-1][0].parent != file.parent or stamps.flat[0] <= last:
            series.append((file, []))
        series[-1][1].append(edges)
        last = stamps.flat[-1]
    return {first: joined(parts) for first, parts in series}


def _read_file(path: Path, progress: Progress) -> tuple[NDArray[Any], Edges]:
    intan = neo_rawio(path).intanrawio
    stimulating = path.suffix.lower() == ".rhs"
    read_header = intan.read_rhs if stimulating else intan.read_rhd
    header, channels, block, header_bytes, *_ = read_header(path, "header-attached")
    inputs = {
        channel["native_channel_name"]: int(channel["native_order"])
        for channel in channels
        if channel["signal_type"] == (5 if stimulating else 4)
    }
    if path.stem != "info":
        blocks = whole_records(path, block, header_bytes)
        stamps, sources = blocks["timestamp"], [(blocks[_DIGITAL_INPUTS], inputs)] if inputs else []
    else:  # The samples are beside the header, in one file or in one for each input.
        stamps = whole_records(path.with_name("time.dat"), "<i4")
        files = {"digitalin.dat": inputs} | {f"board-{name}.dat": {name: 0} for name in inputs}
        sources = [
            (whole_records(path.with_name(name), "<u2")[: len(stamps)], bits)
            for name, bits in files.items()
            if path.with_name(name).exists()
        ]
    edges: Edges = {}
    for levels, bits in sources:
        samples, words = word_changes(levels, partial(progress, path.name))
        edges |= word_edges(bits, stamps.flat[samples] / float(header["sampling_rate"]), words)
    return stamps, edges
