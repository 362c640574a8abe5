"""The event channels of the other files and folders that neo reads."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from analysis.alignment.edges import Edges
from analysis.errors import InputError


def neo_rawio(path: Path) -> Any:
    """neo's readers, which are an optional extra, for reading this path."""
    try:
        from neo import rawio
    except ImportError:
        raise InputError(
            f"If {path} is a recording, reading it needs: pip install 'choicerig[neo]'"
        ) from None
    return rawio


def read_with_neo(path: Path) -> Edges:
    """Every event channel as a line."""
    edges: Edges = {}
    with warnings.catch_warnings(action="ignore"):  # of spikes and signals, which are not read
        reader = _reader(path)
        reader.parse_header()
        segments = reader.segment_count(0)
        for segment in range(segments):
            prefix = f"segment {segment + 1} " if segments > 1 else ""
            for index, channel in enumerate(reader.header["event_channels"]):
                stamps, *_ = reader.get_event_timestamps(0, segment, index)
                times_s = reader.rescale_event_timestamp(stamps, "float64", index)
                name = f"{prefix}{channel['name']}"
                if len(times_s):
                    edges[f"{name} #{index}" if name in edges else name] = np.sort(times_s)
    return edges


def _reader(path: Path) -> Any:
    kinds = neo_rawio(path).get_rawio(path, exclusive_rawio=False)
    if kinds and kinds[0].rawmode == "one-dir":
        return kinds[0](dirname=str(path if path.is_dir() else path.parent))
    # For .pl2, neo would download the vendor's library and run it.
    if len(kinds) != 1 or path.is_dir() or path.suffix.lower() == ".pl2":
        raise InputError(
            f"{path} holds no recording that choicerig reads. Give the recorder's own folder or "
            "file. Convert it if it is a .pl2 (to .plx), or export the sync line's rising edges "
            "as a CSV file with a column time_s."
        )
    return kinds[0](filename=str(path))
