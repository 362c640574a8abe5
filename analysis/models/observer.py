"""The Bayesian observer of one block with one reversal.

The unknowns are which stimulus is better at first, the first reversed trial r in 2..N, and how
reliably a trial points at the better stimulus. A trial's `sign` is +1 if it points at the first
stimulus of the pair and -1 if at the second.
"""

import functools
import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_RELIABILITY = np.arange(51, 100) / 100
_LOG_HIT, _LOG_MISS = np.log(_RELIABILITY), np.log1p(-_RELIABILITY)
# The log odds that one trial of sign +1 gives each stimulus, by stimulus and reliability.
_WEIGHT = np.outer([0.5, -0.5], _LOG_HIT - _LOG_MISS)
_LOG_BASE = (_LOG_HIT + _LOG_MISS) / 2


def reversal_estimate(signs: NDArray[np.int64]) -> float:
    """The posterior mean of the first reversed trial, from 1. NaN for a block of one trial."""
    n = len(signs)
    if n < 2:
        return math.nan
    hits_before = np.cumsum(signs > 0)[:-1]
    hits_after = np.cumsum(signs[::-1] < 0)[::-1][1:]
    log_posterior = _log_likelihood_of_hits(n)[hits_before + hits_after]
    posterior = np.exp(log_posterior - log_posterior.max())
    return float((posterior * np.arange(2, n + 1)).sum() / posterior.sum())


@functools.lru_cache(maxsize=64)
def _log_likelihood_of_hits(n: int) -> Floats:
    """For 0..n trials that agree with a mapping: summed over reliability and over its mirror."""
    hits = np.arange(n + 1)
    total = np.full(n + 1, -np.inf)
    for log_hit, log_miss in zip(_LOG_HIT, _LOG_MISS, strict=True):
        total = np.logaddexp(total, hits * log_hit + (n - hits) * log_miss)
    both: Floats = np.logaddexp(total, total[::-1])
    return both


@dataclass
class Observer:
    """The running posterior of a block of `length` trials, in time linear in the trials."""

    length: int
    seen: int = 0
    lead: int = 0  # the sum of the signs so far
    # By the stimulus that is better afterwards, and reliability: the log sum, over the reversal
    # points so far, of the likelihood relative to that stimulus having been better throughout.
    switched: Floats = field(default_factory=lambda: np.full(_WEIGHT.shape, -np.inf))
    belief: float = 0.5  # that the first stimulus is the better one on the coming trial

    def observe(self, signs: NDArray[np.int64]) -> Floats:
        """Take in trials, and give the belief that was held before each."""
        leads = self.lead + np.cumsum(signs)
        seen = self.seen + np.arange(1, len(signs) + 1)
        throughout = leads[:, None, None] * _WEIGHT
        reversing_next = np.where((seen < self.length)[:, None, None], -2 * throughout, -np.inf)
        switched = np.logaddexp.accumulate(np.concatenate([self.switched[None], reversing_next]))
        later_points = np.maximum(self.length - seen - 1, 0)
        with np.errstate(divide="ignore"):
            not_yet = np.log(later_points if self.length > 1 else np.ones(len(seen)))
        log_mass = np.logaddexp(switched[1:], not_yet[:, None, None])
        log_mass += throughout + seen[:, None, None] * _LOG_BASE
        mass = np.exp(log_mass - log_mass.max(axis=(1, 2), keepdims=True)).sum(axis=2)
        beliefs: Floats = np.concatenate([[self.belief], mass[:, 0] / mass.sum(axis=1)])
        self.seen, self.lead = int(seen[-1]), int(leads[-1])
        self.switched, self.belief = switched[-1], float(beliefs[-1])
        return beliefs[:-1]
