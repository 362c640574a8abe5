"""Which line of a recording carries a session's sync pulses, and how the two clocks relate."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.alignment.edges import ANY_LINE, Edges, Times
from analysis.alignment.stretches import FEWEST_PULSES, SYNC, PulseKind, Stretch, find_stretches
from analysis.errors import InputError
from analysis.labels import counted
from analysis.table.headers import as_flag, listing

_BOUNCE_S = 0.03  # An edge this soon after another is no new pulse.
_SAME_CLOCK_S = 0.001
_FARTHEST_PULSE_S = 10.0  # A time with no matched pulse this near was not recorded.
_REACH_S = 30.0  # A time with none this near has no place on the recorder's clock.
_LEAST_MATCHED = 0.5  # of the pulses that both sides have
_LEAST_COVERAGE = 0.25  # of the session


class PulsesNotFoundError(InputError):
    """These lines do not carry the pulses, though other lines might."""


class Run(NamedTuple):
    """A session's sync pulses from when it began or was resumed, on the session's clock."""

    start_s: float
    pulses_s: Times


@dataclass(frozen=True)
class Alignment:
    """A session's clock as one line of a recording saw it."""

    line: str
    edges_s: Times
    runs: Sequence[Run]
    stretches: Sequence[Sequence[Stretch]]
    """Those of each run. Several if the recorder's clock jumped, and none if it was off."""
    kind: PulseKind = SYNC

    @property
    def all_stretches(self) -> list[Stretch]:
        return list(itertools.chain(*self.stretches))

    @cached_property
    def _sent_s(self) -> Times:
        return np.concatenate([run.pulses_s for run in self.runs])

    @property
    def coverage(self) -> float:
        """The share of the session's pulses that were sent while the line was being recorded."""
        return float(self.covers(self._sent_s).mean())

    @property
    def expected(self) -> int:
        """How many pulses both sides have, in the time that the session and the line share."""
        stretches = self.all_stretches
        ahead_s = [stretches[at].recorder_s[at] - stretches[at].session_s[at] for at in (0, -1)]
        ours = np.searchsorted(self._sent_s, self.edges_s[[0, -1]] - ahead_s)
        theirs = np.searchsorted(self.edges_s, self._sent_s[[0, -1]] + ahead_s)
        return int(min(ours[1] - ours[0], theirs[1] - theirs[0]))

    @property
    def matched(self) -> int:
        return sum(len(stretch.session_s) for stretch in self.all_stretches)

    @property
    def residual_s(self) -> float:
        """The root mean square error of placing each pulse by its neighbours."""
        return _rms(np.concatenate([s.residuals_s for s in self.all_stretches]))

    def to_recorder(self, times_s: ArrayLike) -> Times:
        """Session times on the recorder's clock. NaN far from a matched pulse, or in a jump."""
        times = np.asarray(times_s, float)
        moved = np.full(times.shape, np.nan)
        bounds = [-np.inf, *(run.start_s for run in self.runs[1:]), np.inf]
        for (start, end), stretches in zip(itertools.pairwise(bounds), self.stretches, strict=True):
            for stretch in stretches:
                low = start if stretch is stretches[0] else stretch.session_s[0]
                high = end if stretch is stretches[-1] else stretch.session_s[-1] + 1e-6
                near = np.minimum(*_distances(times, stretch.session_s)) < _REACH_S
                within = (times >= low) & (times < high) & near
                moved[within] = stretch.to_recorder(times[within])
        return moved

    def covers(self, times_s: ArrayLike) -> NDArray[np.bool_]:
        """Whether the pulses on both sides of each session time were matched, or others near it."""
        times = np.asarray(times_s, float)
        found = np.concatenate([stretch.session_s for stretch in self.all_stretches])
        to_found, to_sent = _distances(times, found), _distances(times, self._sent_s)
        near = np.isfinite(to_found) & (to_found <= np.maximum(to_sent, _FARTHEST_PULSE_S))
        return np.asarray(near.all(axis=0) & ~np.isnan(self.to_recorder(times)))

    def summary(self) -> list[str]:
        """What was found, in lines for the user."""
        lines = [
            f"The {self.kind.name} are on {self.line}: {self.matched:,} of {len(self._sent_s):,} "
            f"matched, and {counted(len(self.edges_s) - self.matched, 'other edge')}. "
            f"It covers {self.coverage:.0%} of the session."
        ]
        for number, stretches in enumerate(self.stretches, 1):
            run = f"Run {number}" if len(self.runs) > 1 else "Session"
            if not stretches:
                lines.append(f"{run}: none of its pulses were recorded, so its times are empty.")
            lines += [
                f"{run}, {stretch.session_s[0]:,.0f} to {stretch.session_s[-1]:,.0f} s: offset "
                f"{stretch.offset_s:+.6f} s, drift {1e6 * stretch.drift:+.1f} ppm, "
                f"{1000 * _rms(stretch.wander_s):.3f} ms rms about that line."
                for stretch in stretches
            ]
            if len(stretches) > 1:
                lines.append(
                    "A clock jumped between these stretches. Times between them are empty."
                )
        worst = max(np.abs(s.residuals_s).max() for s in self.all_stretches)
        residual = f"{1000 * self.residual_s:.3f} ms rms, {1000 * worst:.3f} ms at most"
        return [*lines, f"Residual: {residual}."]


def _distances(times_s: Times, pulses_s: Times) -> Times:
    """From each time back to the last pulse, and on to the next."""
    padded = np.concatenate([[-np.inf], pulses_s, [np.inf]])
    before = padded[np.searchsorted(pulses_s, times_s, "right")]
    return np.array([times_s - before, padded[np.searchsorted(pulses_s, times_s) + 1] - times_s])


def _debounced(times_s: Times) -> Times:
    return times_s[np.diff(times_s, prepend=-np.inf) > _BOUNCE_S]


def _rms(values: Times) -> float:
    return float(np.sqrt(np.mean(values**2)))


def refuse_too_few(runs: Sequence[Run]) -> None:
    """Raise InputError if no run has enough pulses to be recognised."""
    if max((len(run.pulses_s) for run in runs), default=0) < FEWEST_PULSES:
        raise InputError(
            f"The session has fewer than {FEWEST_PULSES} sync pulses, so it cannot be aligned. "
            "They come from the board's sync line, about one a second."
        )


def align(
    runs: Sequence[Run],
    edges: Edges,
    line: str | None = None,
    *,
    partial: bool = False,
    kind: PulseKind = SYNC,
) -> Alignment:
    """Find the line that carries these pulses. `line` is its name, or a part of its name.

    A line that covers less than a quarter of the session is refused, unless `partial` is set.
    """
    runs = [Run(run.start_s, _debounced(np.sort(np.asarray(run.pulses_s, float)))) for run in runs]
    if kind == SYNC:
        refuse_too_few(runs)
    found = _lines_that_match(runs, edges, line, kind)
    most = max(each.matched for each in found)
    best = next(each for each in found if each.matched >= 0.9 * most)
    _refuse_repeats(best)
    if not all(_same_clock(best, other) for other in found):
        choices = " or ".join(as_flag("line", each.line) for each in found[:12])
        raise InputError(
            f"The {kind.name} are on several lines, whose clocks differ. Choose the one that "
            f"your signals were recorded with: {choices}"
        )
    if best.coverage < _LEAST_COVERAGE and not partial:
        raise InputError(
            f"The {kind.name} on {best.line} cover only {best.coverage:.0%} of the session "
            f"({best.matched:,} matched). Check that the whole recording is here, and that the "
            "wire stayed in. If you recorded only that part, add --partial."
        )
    return best


def _lines_that_match(
    runs: Sequence[Run], edges: Edges, line: str | None, kind: PulseKind
) -> list[Alignment]:
    """The lines that have most of the pulses that they should, the most exact first."""
    part = re.compile(rf"{re.escape(line)}(?!\d)" if line else "")  # Line 1 is not line 12.
    named = {name: _debounced(edges[name]) for name in edges if part.search(name)}
    if edges and not named:
        raise PulsesNotFoundError(f"The recording has no line '{line}'. It has: {_listed(edges)}.")
    tried = (
        Alignment(name, times, runs, [find_stretches(r.pulses_s, times, kind) for r in runs], kind)
        for name, times in named.items()
    )
    if not (found := [each for each in tried if each.matched]):
        seen = _listed({name: edges[name] for name in named}) or "none"
        raise PulsesNotFoundError(
            f"This is not a recording of this session: no line carries its {kind.name}. Lines with "
            f"edges: {seen}. Check that the two belong together, and that the sync line reaches a "
            "digital input."
        )
    if not (trusted := [each for each in found if each.matched >= _LEAST_MATCHED * each.expected]):
        best = max(found, key=lambda each: each.matched)
        raise PulsesNotFoundError(
            f"On {best.line}, only {best.matched:,} of the {best.expected:,} {kind.name} that "
            "both sides should have were matched, which is too few to trust. Check the wire for "
            "noise, and that the recording is whole."
        )
    return sorted(trusted, key=lambda each: (each.line.endswith(ANY_LINE), each.residual_s))


def _same_clock(best: Alignment, other: Alignment) -> bool:
    stretches = other.all_stretches
    gaps = np.concatenate([best.to_recorder(s.session_s) - s.recorder_s for s in stretches])
    shared = np.abs(gaps[~np.isnan(gaps)])
    return bool(len(shared) and np.median(shared) < _SAME_CLOCK_S)


def _listed(edges: Edges) -> str:
    busiest = sorted(edges, key=lambda name: -len(edges[name]))
    more = f", and {len(busiest) - 8} more" if len(busiest) > 8 else ""
    return ", ".join(f"{listing([name])} ({len(edges[name]):,})" for name in busiest[:8]) + more


def _refuse_repeats(alignment: Alignment) -> None:
    stretches = alignment.all_stretches
    for times in ([s.session_s for s in stretches], [s.recorder_s for s in stretches]):
        if len(np.unique(every := np.concatenate(times))) < len(every) - len(stretches) + 1:
            raise InputError(
                f"The session's pulses match {alignment.line} in more than one place. Give only "
                "the part of the recording that was made during this session."
            )
