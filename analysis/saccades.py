"""Finding saccades in a gaze trace, with one setting for every tracker.

A saccade is a run of speeds well above the trace's own noise. Its ends are found by walking out
from the peak until the eye no longer moves along the saccade's direction. See docs/saccades.md.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]

PEAK_SDS = 6.0
EDGE_SDS = 3.0
MIN_PEAK_DEG_S = 40.0
MIN_EDGE_DEG_S = 20.0
SPAN_S = 0.004
MAX_CORRECTION_PAUSE_S = 0.2


@dataclass(frozen=True)
class Saccade:
    onset_s: float
    offset_s: float
    amplitude_deg: float
    peak_speed_deg_s: float


def detect_saccades(time_s: ArrayLike, x_deg: ArrayLike, y_deg: ArrayLike) -> "pd.DataFrame":
    import pandas as pd

    names = ["onset_s", "offset_s", "amplitude_deg", "peak_speed_deg_s"]
    return pd.DataFrame([vars(s) for s in _find(time_s, x_deg, y_deg)], columns=names, dtype=float)


def saccade_onset(
    time_s: ArrayLike, x_deg: ArrayLike, y_deg: ArrayLike, after_s: float, entry_s: float
) -> float | None:
    """When the movement began that carried gaze into the window entered at `entry_s`."""
    found = [s for s in _find(time_s, x_deg, y_deg) if after_s < s.onset_s <= entry_s]
    if not found:
        return None
    largest = max(s.amplitude_deg for s in found)
    return next(s.onset_s for s in found if s.amplitude_deg >= largest / 2)


def _find(time_s: ArrayLike, x_deg: ArrayLike, y_deg: ArrayLike) -> list[Saccade]:
    t, x, y = (np.asarray(values, dtype=float) for values in (time_s, x_deg, y_deg))
    if not t.shape == x.shape == y.shape:
        raise InputError("time_s, x_deg and y_deg must have the same length.")
    keep = np.diff(np.fmax.accumulate(t), prepend=-np.inf) > 0
    t, z = t[keep], (x + 1j * y)[keep]
    if len(t) < 5:
        return []
    k = max(1, round(SPAN_S / np.median(np.diff(t))))
    v = (z[k:] - z[:-k]) / (t[k:] - t[:-k])
    speed = np.abs(v)
    if not np.isfinite(speed).any():
        return []
    sd = np.median(speed[np.isfinite(speed)]) / 1.177
    edge = max(EDGE_SDS * sd, MIN_EDGE_DEG_S)
    edges = np.flatnonzero(np.diff(speed > edge, prepend=False, append=False))
    found = []
    for a, b in zip(edges[::2], edges[1::2], strict=True):
        peak = speed[a:b].max()
        if peak > max(PEAK_SDS * sd, MIN_PEAK_DEG_S):
            found.append(Saccade(t[a + k // 2], t[b], abs(z[b] - z[a]), peak))
    return found
