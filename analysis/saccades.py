"""Finding saccades in a gaze trace, with one setting for every tracker.

Smoothed speed, judged against the trace's own noise, says that there is a saccade. Smoothing
blurs its start, so the start is found in the positions, as a change point. Positions are complex
numbers here, x + iy, in degrees. docs/explanations/saccades.md has the method and its accuracy.
"""

from bisect import bisect_left
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.arrays import Floats
from analysis.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Points = NDArray[np.complex128]

PEAK_SDS, MIN_PEAK_DEG_S = 6.0, 40.0  # a saccade's speed must pass both
EXPECTED_PEAK_SDS = 4.0  # enough for one that is known to have carried gaze to a target
EDGE_SDS, MIN_EDGE_DEG_S = 3.0, 20.0  # below either, the eye is still
MIN_SMOOTHING_S, MAX_SMOOTHING_S = 0.004, 0.024
QUIET_DEG_S = 10.0  # smoothing is widened until the noise in speed is no more than this
NOISE_WINDOW_S = 2.0
ACCELERATION_DEG_S2 = 20_000.0  # a primate eye's, roughly; it moves an onset by a few ms
SPIKE_DEG = 0.5  # no eye goes this far and back within one sample
EDGE_OF_PEAK = 0.15  # drift before a saccade is slower than this share of its peak speed
MAX_DRIFT_DEG_S = 75.0  # and slower than this
PLACE_S = 0.01  # a position at rest is averaged over this long
WOBBLE_S = 0.04  # the lens rings for this long after a saccade
LOSS_S = 0.025  # a shorter gap is bridged
EYELID_S = 0.03  # movement this close to a loss belongs to the blink
BURST_S = 0.11  # a longer step between stamps is a gap, not a wait for the next delivery
STALE_S = 0.02  # a stamp this far back in time is from another clock


@dataclass(frozen=True)
class _Saccade:
    onset_s: float
    offset_s: float
    start: complex
    end: complex
    peak_speed_deg_s: float
    blink_s: float  # when the eye was lost during or just after it, or infinity


def detect_saccades(time_s: ArrayLike, x_deg: ArrayLike, y_deg: ArrayLike) -> "pd.DataFrame":
    """A row per saccade: `onset_s`, `offset_s`, `amplitude_deg` and `peak_speed_deg_s`.

    Samples are in the order recorded, with NaN where the eye was lost. Blinks give no row.
    """
    import pandas as pd

    rows = [
        (found.onset_s, found.offset_s, abs(found.end - found.start), found.peak_speed_deg_s)
        for found in _find(*_clean(time_s, x_deg, y_deg))
        if found.blink_s == np.inf
    ]
    names = ["onset_s", "offset_s", "amplitude_deg", "peak_speed_deg_s"]
    return pd.DataFrame(rows, columns=names, dtype=float)


def saccade_onset(
    time_s: ArrayLike, x_deg: ArrayLike, y_deg: ArrayLike, after_s: float, entry_s: float
) -> float | None:
    """When the saccade began that carried gaze into the window that it entered at `entry_s`.

    If it fell short and was corrected, this is the first one's onset. None if the movement began
    by `after_s`, was hidden by a blink, or was no saccade.
    """
    t, z = _clean(time_s, x_deg, y_deg)
    onset_s = _onset(t, z, after_s, entry_s, PEAK_SDS)
    return _onset(t, z, after_s, entry_s, EXPECTED_PEAK_SDS) if onset_s is None else onset_s


def _onset(t: Floats, z: Points, after_s: float, entry_s: float, peak_sds: float) -> float | None:
    found = [
        saccade
        for saccade in _find(t, z, peak_sds)
        if saccade.offset_s > after_s and saccade.onset_s <= entry_s < saccade.blink_s
    ]
    if not found:
        return None
    at_entry = z[min(int(t.searchsorted(entry_s)), len(t) - 1)]
    origin = _place_before(t, z, min(found[0].onset_s, after_s))
    way = (found[-1].end if found[-1].offset_s >= entry_s else at_entry) - origin
    if way == 0:
        return None
    # The movement starts with the last saccade to set out from the first quarter of the way.
    covered = 0.0
    for saccade in reversed(found):
        covered += ((saccade.end - saccade.start) / way).real
        if ((_place_before(t, z, saccade.onset_s) - origin) / way).real < 0.25:
            return saccade.onset_s if covered > 0.5 and saccade.onset_s > after_s else None
    return None


def _place_before(t: Floats, z: Points, time_s: float) -> complex:
    """Where gaze was until then. One noisy sample could be a good part of a short saccade away."""
    first, end = t.searchsorted([time_s - PLACE_S, time_s], "right").tolist()
    return complex(z[max(0, min(first, end - 1)) : max(end, 1)].mean())


def burst_interval_s(time_s: ArrayLike) -> float:
    """How far apart the bursts are in which samples were stamped. 0 if each has its own stamp."""
    steps = np.diff(np.asarray(time_s, dtype=float))
    between = steps[steps > _bunched_s(steps)]
    return float(_median(between)) if 0 < len(between) <= 0.6 * len(steps) else 0.0


def _clean(time_s: ArrayLike, x_deg: ArrayLike, y_deg: ArrayLike) -> tuple[Floats, Points]:
    """The valid samples, with rising times and without one-sample spikes."""
    try:
        samples = np.array([time_s, x_deg, y_deg], dtype=float).reshape(3, -1)
    except (TypeError, ValueError):
        raise InputError("time_s, x_deg and y_deg must be numbers, and equally many.") from None
    if not np.isfinite(samples[0]).all():
        samples = samples[:, np.isfinite(samples[0])]
    steps = samples[0, 1:] - samples[0, :-1]
    if len(steps) and steps.min() <= (bunched_s := _bunched_s(steps)):
        samples = _repair_timestamps(samples, bunched_s)
    if not np.isfinite(samples).all():
        samples = samples[:, np.isfinite(samples).all(axis=0)]
    before, here, after = samples[1:, :-2], samples[1:, 1:-1], samples[1:, 2:]
    between = np.minimum(np.maximum(here, np.minimum(before, after)), np.maximum(before, after))
    np.copyto(here, between, where=np.abs(here - between) > SPIKE_DEG)
    return samples[0], samples[1] + 1j * samples[2]


def _bunched_s(steps: Floats) -> float:
    """How close two stamps must be, to have been put on one delivery of samples."""
    regular = steps[np.abs(steps) < BURST_S]
    return max(0.0, float(regular.sum()) / len(regular)) / 4 if len(regular) else 0.0


def _repair_timestamps(samples: Floats, bunched_s: float) -> Floats:
    """Trust the order of samples over their stamps, and space the doubtful ones evenly."""
    t = samples[0]
    # A chunk of samples with one stamp, or nearly, was stamped at its last.
    trusted = np.append(t[:-1] + bunched_s < t[1:], True)
    latest = np.maximum.accumulate(np.where(trusted, t, -np.inf))
    trusted[1:] &= t[1:] > latest[:-1]
    index = np.arange(len(t))
    mended = np.interp(index, index[trusted], t[trusted], left=np.nan, right=np.nan)
    stale = t < latest - STALE_S
    return np.vstack([mended, samples[1:]])[:, ~stale]


def _median(values: Floats) -> Floats:
    middle = values.shape[-1] // 2
    return np.partition(values, middle)[..., middle]


def _running_mean(values: NDArray[np.inexact], count: int) -> NDArray[np.inexact]:
    sums = np.zeros(len(values) + 1, values.dtype)
    (values - values[0]).cumsum(out=sums[1:])
    means: NDArray[np.inexact] = (sums[count:] - sums[:-count]) / count + values[0]
    return means


def _velocity(t: Floats, z: Points, step_s: float) -> tuple[Points, Floats, int]:
    """Velocity, its noise SD, and k: item i compares samples i..i+k-1 with the next k."""
    widest = max(1, min(round(MAX_SMOOTHING_S / step_s), len(t) // 4))
    k = min(max(1, round(MIN_SMOOTHING_S / step_s)), widest)
    while True:
        mean_t, mean_z = _running_mean(t, k), _running_mean(z, k)
        # Stamps jitter more than trackers do, so samples never count as closer than usual.
        velocity = (mean_z[k:] - mean_z[:-k]) / np.maximum(mean_t[k:] - mean_t[:-k], k * step_s)
        windows = max(1, int(len(velocity) * step_s / NOISE_WINDOW_S))
        windows = min(windows, max(1, len(velocity) // 20))
        size = len(velocity) // windows
        parts = velocity[: windows * size].reshape(windows, size)
        sds = _median(np.abs([parts.real, parts.imag])).max(axis=0) / 0.6745
        typical = float(_median(sds))
        if typical <= QUIET_DEG_S or k == widest:
            return velocity, sds[np.minimum(np.arange(len(velocity)) // size, windows - 1)], k
        # White noise in this velocity falls as k to the power 1.5.
        k = min(widest, max(k + 1, round(k * (typical / QUIET_DEG_S) ** (2 / 3))))


def _find(t: Floats, z: Points, peak_sds: float = PEAK_SDS) -> list[_Saccade]:
    if len(t) < 4:
        return []
    steps = t[1:] - t[:-1]
    step_s = float(_median(steps))
    step_s = float(steps[steps < 2.5 * step_s].mean())
    (losses,) = (steps > max(LOSS_S, 2.5 * step_s)).nonzero()
    lost_s, back_s = [*t[losses].tolist(), np.inf], t[losses + 1].tolist()
    velocity, sd, k = _velocity(t, z, step_s)
    speed = np.abs(velocity)
    edge = np.maximum(EDGE_SDS * sd, MIN_EDGE_DEG_S)
    fast = speed > np.maximum(peak_sds * sd, MIN_PEAK_DEG_S)

    found: list[_Saccade] = []
    settled_s, last_size = -np.inf, 0.0
    for a, b in _movements(speed > edge, k):
        if not fast[a:b].any():
            continue
        peak = a + int(speed[a:b].argmax())
        first, last = max(a - k, 0), min(b + 2 * k - 1, len(t) - 1)
        net = complex(z[last - k + 1 : last + 1].mean() - z[a : a + k].mean())
        reach = float(np.abs(z[a : last + 1] - z[a]).max())
        wobble = t[a + k] < settled_s and abs(net) < last_size / 2
        if wobble or abs(net) <= reach / 3:  # the second kind came back: noise or an eyelid
            continue
        along = (z[first : last + 1] * (abs(net) / net)).real
        pace = max(edge[peak], min(EDGE_OF_PEAK * speed[peak], MAX_DRIFT_DEG_S))
        onset_s, start, end = _ends(t[first : last + 1], along, peak + k - first, pace)
        start, end = start + first, end + first
        settled_s, last_size = t[end] + WOBBLE_S, abs(net)
        loss = bisect_left(back_s, onset_s - EYELID_S)
        if start == 0 or lost_s[loss] <= onset_s:  # its beginning was not seen
            continue
        blink_s = lost_s[loss] if lost_s[loss] < t[last] + EYELID_S else np.inf
        found.append(_Saccade(onset_s, t[end], z[start - 1], z[end], speed[peak], blink_s))
    return found


def _movements(moving: NDArray[np.bool_], k: int) -> list[list[int]]:
    """The first index of each run of movement, and the index after its last."""
    padded = np.concatenate([[False], moving, [False]])
    runs: list[list[int]] = []
    for a, b in (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2).tolist():
        # Speed dips where a burst of noise turns round. Its brief way back is no new movement.
        if runs and a - runs[-1][1] < k and b - a <= 2 * k:
            runs[-1][1] = b
        else:
            runs.append([a, b])
    return runs


def _ends(t: Floats, along: Floats, peak: int, pace_deg_s: float) -> tuple[float, int, int]:
    """The onset time, and the last slow sample before a saccade and the first after it.

    Imagine a point that moves along the saccade at a steady, slow pace. The saccade lasts from
    when the eye is furthest behind it to when the eye is furthest ahead: the CUSUM change points.
    """
    elapsed_s = t - t[0]
    start = int((along - pace_deg_s * elapsed_s)[:peak].argmin())
    end = peak + int((along - MIN_EDGE_DEG_S * elapsed_s)[peak:].argmax())  # it slows gently
    # The eye needed time to make its first step, and was still below the pace at `start`.
    step_took_s = np.sqrt(2 * max(along[start + 1] - along[start], 0.0) / ACCELERATION_DEG_S2)
    earliest_s = t[start] - pace_deg_s / ACCELERATION_DEG_S2
    return float(max(earliest_s, t[start + 1] - step_took_s)), start, end
