"""The power of a test between groups of animals, by drawing studies from simulated ones."""

from typing import NamedTuple

import numpy as np
from scipy import special

from analysis.arrays import Floats, Integers

ALPHA = 0.05
STUDIES = 10_000
_BOOTSTRAPS = 200
_STUDIES_PER_BOOTSTRAP = 400


class Power(NamedTuple):
    """By later group and size: the estimate, and its 95% Monte Carlo interval."""

    estimate: Floats
    low: Floats
    high: Floats


def power(pools: Floats, ranks: Floats, sizes: Integers, seed: int) -> Power:
    """The power to tell each later group from the first.

    `pools` holds a value by group and animal, with NaN for an animal that was lost. Animals in the
    same place share their seed and their row of `ranks`, the normal scores of their traits. Each
    row of `sizes` gives a study's animals in each group.

    The ranks are stratified, so what follows from them is no matter of chance. The interval comes
    from resampling the rest.
    """
    random, animals = np.random.default_rng(seed), pools.shape[1]
    explained, rest = np.stack([_explained(pool, ranks) for pool in pools], axis=1)
    picks = random.integers(animals, size=(len(pools), sizes.max(), STUDIES))
    estimate = _share_significant(pools, picks, sizes)
    few = picks[:, :, :_STUDIES_PER_BOOTSTRAP]
    again = [
        _share_significant(explained + rest[:, order], few, sizes)
        for order in random.integers(animals, size=(_BOOTSTRAPS, animals))
    ]
    low, middle, high = np.percentile(again, [2.5, 50, 97.5], axis=0)
    drawing = 1.96 * np.sqrt(estimate * (1 - estimate) / STUDIES)
    below, above = np.hypot(middle - low, drawing), np.hypot(high - middle, drawing)
    return Power(estimate, np.maximum(estimate - below, 0), np.minimum(estimate + above, 1))


def _explained(pool: Floats, ranks: Floats) -> tuple[Floats, Floats]:
    """The part of each value that is linear in the ranks, and the rest at its unbiased size."""
    known = np.isfinite(pool)
    terms = np.column_stack([np.ones(len(pool)), ranks])
    if known.sum() < 2 * terms.shape[1]:
        terms = terms[:, :1]
    explained = terms @ np.linalg.lstsq(terms[known], pool[known], rcond=None)[0]
    df = max(known.sum() - terms.shape[1], 1)
    return explained, (pool - explained) * np.sqrt(known.sum() / df)


def _share_significant(pools: Floats, picks: Integers, sizes: Integers) -> Floats:
    """Student's t, two-sided, with the error pooled over all groups as the studies do.

    Each study of a size is the start of one of the next size.
    """
    moments = []
    for pool, own, counts in zip(pools, picks, sizes.T, strict=True):
        known = np.isfinite(pool)
        values = np.where(known, pool, 0)[own]
        total, squares = (each.cumsum(axis=0)[counts - 1] for each in (values, values**2))
        n = counts[:, None] if known.all() else known[own].cumsum(axis=0)[counts - 1]
        mean = total / np.maximum(n, 1)
        moments.append((n, mean, squares - total * mean))
    df = sum(np.maximum(n - 1, 0) for n, _, _ in moments)
    spread = sum(squares for _, _, squares in moments)
    critical = special.stdtrit(np.maximum(np.arange(np.max(df) + 1), 1), 1 - ALPHA / 2)[df]
    (n1, mean1, _), *others = moments
    shares = []
    for n2, mean2, _ in others:
        # t squared against its critical value, multiplied out so that nothing divides by zero.
        large = (mean2 - mean1) ** 2 * (n1 * n2 * df) > spread * (critical**2 * (n1 + n2))
        varies = spread > 1e-12 * (mean1**2 + mean2**2)  # if not, there is no test
        shares.append((large & varies).mean(axis=1))
    return np.array(shares)
