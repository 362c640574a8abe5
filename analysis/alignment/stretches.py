"""Finding one run's sync pulses among one line's edges.

The intervals between pulses are random, so four in a row say which pulses they are. Such matches
are chained while the offset between the clocks changes no faster than drift allows. The strobes of
event codes can stand in for the pulses, with more evidence, since a task repeats many intervals.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter
from scipy.spatial import KDTree

from analysis.alignment.edges import Times

FEWEST_PULSES = 8  # matched, out of twice as many in a row
_TOLERANCE_S = 0.004  # by which two measurements of an interval may differ
_WANDER = 1e-4  # by which the drift may depart from its mean
_MOST_CHAINS = 500
_SMOOTHED = 5  # pulses


class PulseKind(NamedTuple):
    """What is matched: how many intervals in a row identify a place, and how many places count."""

    name: str
    intervals: int
    fewest_places: int


SYNC = PulseKind("sync pulses", intervals=4, fewest_places=1)
CODES = PulseKind("event codes", intervals=10, fewest_places=31)


@dataclass(frozen=True)
class Stretch:
    """Matched pulses, through which both clocks ran without a break."""

    session_s: Times
    recorder_s: Times

    @cached_property
    def drift(self) -> float:
        """The seconds that the recorder's clock gains in each of the session's."""
        elapsed = self.session_s - self.session_s.mean()
        return float(elapsed @ (self.recorder_s - self.session_s) / (elapsed @ elapsed))

    @cached_property
    def offset_s(self) -> float:
        """The recorder's time at the session's time 0, by the straight line."""
        return float(self.recorder_s.mean() - (1 + self.drift) * self.session_s.mean())

    @cached_property
    def wander_s(self) -> Times:
        """Each pulse's distance from the straight line."""
        return self.recorder_s - (1 + self.drift) * self.session_s - self.offset_s

    @cached_property
    def residuals_s(self) -> Times:
        """Each inner pulse's distance from where its two neighbours alone would put it."""
        t, wander = self.session_s, self.wander_s
        share = (t[1:-1] - t[:-2]) / (t[2:] - t[:-2])
        return wander[1:-1] - (1 - share) * wander[:-2] - share * wander[2:]

    def to_recorder(self, times_s: Times) -> Times:
        """The straight line, plus the wander of the nearest pulses."""
        wander_s = np.interp(times_s, _smoothed(self.session_s), _smoothed(self.wander_s))
        return (1 + self.drift) * times_s + self.offset_s + wander_s


def _smoothed(values: Times) -> Times:
    """A moving mean, over fewer values toward the ends."""
    padded = np.pad(values, _SMOOTHED // 2, constant_values=np.nan)
    return np.asarray(np.nanmean(sliding_window_view(padded, _SMOOTHED), axis=1))


def find_stretches(pulses_s: Times, edges_s: Times, kind: PulseKind) -> list[Stretch]:
    """The stretches in which a run's pulses appear among a line's edges, earliest first."""
    if min(len(pulses_s), len(edges_s)) < max(FEWEST_PULSES, kind.intervals + kind.fewest_places):
        return []
    ours, theirs = (sliding_window_view(np.diff(t), kind.intervals) for t in (pulses_s, edges_s))
    distance, pulse = KDTree(ours).query(theirs, 2, p=np.inf, distance_upper_bound=_TOLERANCE_S)
    edge = np.flatnonzero(np.isfinite(distance).sum(axis=1) == 1)  # Two matches identify nothing.
    if not len(edge):
        return []
    pulse = pulse[edge, 0]
    drift = float(np.median(theirs[edge].sum(axis=1) / ours[pulse].sum(axis=1))) - 1
    offsets = edges_s[edge] - (1 + drift) * pulses_s[pulse]
    stretches = []
    for chain in _chains(edges_s[edge], offsets):
        if len(chain) < kind.fewest_places:
            continue
        steps = np.arange(kind.intervals + 1)
        known, at = np.unique(pulse[chain, None] + steps, return_index=True)
        anchors = Stretch(pulses_s[known], edges_s[(edge[chain, None] + steps).flat[at]])
        if stretch := _extended(anchors, pulses_s, edges_s):
            stretches.append(stretch)
    return _joined(stretches)


def _joined(stretches: list[Stretch]) -> list[Stretch]:
    """Stretches that share a match are one, whose chain a few badly timed pulses broke."""
    joined: list[set[tuple[float, float]]] = []
    for stretch in sorted(stretches, key=lambda stretch: stretch.session_s[0]):
        matches = set(zip(stretch.session_s.tolist(), stretch.recorder_s.tolist(), strict=True))
        if joined and joined[-1] & matches:
            matches |= joined.pop()
        joined.append(matches)
    return [Stretch(*np.transpose(sorted(matches))) for matches in joined]


def _chains(times_s: Times, offsets_s: Times) -> list[list[int]]:
    """Matches, in groups within which the offset makes no jump."""
    chains: list[list[int]] = []
    times, offsets = times_s.tolist(), offsets_s.tolist()
    for match, (time, offset) in enumerate(zip(times, offsets, strict=True)):
        for chain in reversed(chains):
            allowed = _TOLERANCE_S + _WANDER * (time - times[chain[-1]])
            if abs(offset - offsets[chain[-1]]) < allowed:
                chain.append(match)
                break
        else:
            chains.append([match])
            if len(chains) > _MOST_CHAINS:  # Regular pulses match anywhere, and so say nothing.
                return []
    return chains


def _extended(anchors: Stretch, pulses_s: Times, edges_s: Times) -> Stretch | None:
    """The matches among the anchors, and beyond each end for as long as they go on."""
    stretch = None
    while True:
        first, last = np.searchsorted(pulses_s, anchors.session_s[[0, -1]])
        nearby = pulses_s[max(first - FEWEST_PULSES, 0) : last + FEWEST_PULSES + 1]
        longer = _filled(anchors, nearby, edges_s)
        if not longer or (stretch and len(longer.session_s) <= len(stretch.session_s)):
            return stretch
        stretch = anchors = longer


def _filled(anchors: Stretch, pulses_s: Times, edges_s: Times) -> Stretch | None:
    """Every pulse that has an edge where the anchors expect one, if there are enough."""
    expected = anchors.to_recorder(pulses_s)
    after = np.clip(np.searchsorted(edges_s, expected), 1, len(edges_s) - 1)
    nearest = edges_s[after - (expected - edges_s[after - 1] < edges_s[after] - expected)]
    found = np.flatnonzero(np.abs(nearest - expected) < _TOLERANCE_S)
    if len(found) < FEWEST_PULSES:
        return None
    # A stray edge may happen to lie near a lost pulse, but is out of line with its neighbours.
    wander_s = Stretch(pulses_s[found], nearest[found]).wander_s
    off = np.abs(wander_s - median_filter(wander_s, 9, mode="mirror"))
    found = found[off <= max(4 * float(np.quantile(off, 0.8)), 1e-4)]
    spans = found[FEWEST_PULSES - 1 :] - found[: max(len(found) - FEWEST_PULSES + 1, 0)]
    if not np.any(spans < 2 * FEWEST_PULSES):
        return None
    return Stretch(pulses_s[found], nearest[found])
