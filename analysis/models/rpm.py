"""Randomised probability matching: the exact chance that one stimulus pays more than another."""

import functools
import math
from collections.abc import Callable

import numba
import numpy as np

from analysis.models.kernel import TRIALS_TYPE, Trials, shared, stimulus_count


@shared
def _log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@shared
def log_p_rpm(
    wins: float, losses: float, other_wins: float, other_losses: float
) -> tuple[float, float]:
    """log P(theta > theta_other) and log P(theta < theta_other), under Beta posteriors.

    With whole counts each theta is an order statistic of uniform draws, so the probability is a
    hypergeometric tail. The smaller tail is summed from its largest term, which keeps the relative
    precision however small it is, and needs only the terms that matter.
    """
    ahead = (wins + 1) * (other_losses + 1) > (other_wins + 1) * (losses + 1)
    if ahead:
        wins, losses, other_wins, other_losses = other_wins, other_losses, wins, losses
    n, other_n, drawn = wins + losses + 1, other_wins + other_losses + 1, wins + other_wins + 1
    k, term, total = wins, 1.0, 1.0
    while term > 1e-17 * total:
        term *= k * (other_n - drawn + k) / ((n - k + 1) * (drawn - k + 1))
        total += term
        k -= 1
    log_behind = (
        _log_choose(n, wins)
        + _log_choose(other_n, drawn - wins)
        - _log_choose(n + other_n, drawn)
        + math.log(total)
    )
    log_ahead = math.log1p(-math.exp(log_behind))
    return (log_ahead, log_behind) if ahead else (log_behind, log_ahead)


def _fill(trials: Trials) -> None:
    counts = np.zeros((stimulus_count(trials), 2))  # losses and wins
    for t in range(len(trials)):
        trial = trials[t]
        i, j = trial["chosen"], trial["other"]
        log_chosen, log_other = log_p_rpm(counts[i, 1], counts[i, 0], counts[j, 1], counts[j, 0])
        trial["chosen_evidence"] = log_chosen
        trial["other_evidence"] = math.exp(log_other)
        counts[i, trial["rewarded"]] += 1


@functools.cache
def _compiled_fill() -> Callable[[Trials], None]:
    fill: Callable[[Trials], None]
    fill = numba.njit(numba.void(TRIALS_TYPE), cache=True, error_model="numpy")(_fill)
    return fill


def add_p_rpm(trials: Trials) -> None:
    """Store the choice's log P_rpm, since P can be too small for a float, and the other's P."""
    _compiled_fill()(trials)
