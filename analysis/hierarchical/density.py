"""The hierarchical model's log density, in coordinates that a sampler can cross.

Sampling the subjects' parameters directly meets a funnel where the SD is small. Sampling them as
standard scores meets a curved ridge where the SD is large and the data pin each subject down. Half
a dozen animals leave the SD free to visit both. So a subject's coordinate is a standard score of a
rough guess at its conditional posterior, which follows the group when the SD is small and the
subject's own data when it is large. A group mean's coordinate widens with the SD likewise. The
Jacobians are exact, so a poor guess costs only speed.

Inside, a parameter is a share of its range (or its height above the bound, if the range is open),
and its link is the logit (or the log) of that.
"""

import functools
import math
from typing import Any

import numba
import numpy as np
from scipy import optimize, special

from analysis.arrays import Floats, Integers
from analysis.fitting.descent import call_kernel, shared
from analysis.models.compiler import LANES
from analysis.models.likelihood import Likelihood

SD_SCALE = 5.0  # of the paper's half-Cauchy prior on an SD
SD_SHARE = 0.2  # of the range: the scale of the half-normal prior that takes its place
OPEN_RANGE = 100.0  # where a flat prior with no upper bound ends, so that it is a distribution
_FARTHEST_LINK = 7.0
_VAGUE_PRECISION = 0.3
_NO_KERNELS = np.empty((0, 5), np.int64)
_WIDEST_MEAN = 1.4  # about the SD of a group mean's link when only its prior holds it

# Once the SD is about half of a closed range, the truncated normal is nearly flat, the data no
# longer hold the group means, and the half-Cauchy makes a second peak of the posterior. The SD's
# coordinate hurries across the valley between the peaks, which makes it shorter and shallower.
_FLAT_SD = 0.5
_HURRY, _VALLEY = 1.0, 0.7


class Density:
    """The log density, up to a constant, and its gradient, as a function of a position.

    A position, like the values that it stands for, has for each parameter the SD, then each
    group's mean, then each subject's value.
    """

    def __init__(
        self, likelihoods: list[Likelihood], group_of: Integers, ranges: Floats, fitted: Floats
    ) -> None:
        """`likelihoods`, `group_of` and `fitted`, each one's own fit, are by subject. `ranges` is
        by parameter: low, high, the prior's four coefficients, and 1 for a scaled SD."""
        self.likelihoods, self.group_of, self.ranges = likelihoods, group_of, ranges
        own = [_laplace(each, ranges, x) for each, x in zip(likelihoods, fitted, strict=True)]
        links, precisions = np.stack(own, axis=2)
        members = group_of[:, None] == np.arange(group_of.max() + 1)
        totals = precisions @ members
        groups = np.stack([(links * precisions) @ members / totals, totals], axis=2)
        # By parameter, then group and subject: a link and its precision.
        self.guesses = np.concatenate([groups, np.stack([links, precisions], axis=2)], axis=1)
        self.shape = len(ranges), 1 + self.guesses.shape[1]

    def __call__(self, position: Floats) -> tuple[float, Floats]:
        log_p, _, gradient = self._at(position, self._kernels)
        for likelihood in self.likelihoods if math.isnan(log_p) else ():
            likelihood.raise_pending_error()
        return log_p, gradient.ravel()

    def values(self, position: Floats) -> Floats:
        return self._at(position, _NO_KERNELS)[1]

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name != "_kernels"}

    @functools.cached_property
    def _kernels(self) -> Integers:
        """By subject, the addresses and sizes that a kernel takes, which hold in this process."""
        return np.array([likelihood.kernel.addresses for likelihood in self.likelihoods], np.int64)

    def _at(self, position: Floats, kernels: Integers) -> tuple[float, Floats, Floats]:
        rows = position.reshape(self.shape)
        return _log_density(rows, self.ranges, self.guesses, self.group_of, kernels)  # type: ignore[no-any-return]


def _laplace(likelihood: Likelihood, ranges: Floats, fitted: Floats) -> Floats:
    """The peak of one subject's links under a vague prior, and each link's precision there."""
    low, bounded = ranges[:, 0], np.isfinite(ranges[:, 1])
    width = np.where(bounded, ranges[:, 1] - low, 1.0)

    def cost(links: Floats) -> tuple[float, Floats]:
        share = np.where(bounded, special.expit(links), np.exp(links))
        loglik, slope = likelihood(low + width * share)
        slope = slope * width * share * (1 - bounded * share)
        pull = _VAGUE_PRECISION * links
        return float(pull @ links) / 2 - loglik, pull - slope

    share = np.clip((fitted - low) / width, 0.01, np.where(bounded, 0.99, OPEN_RANGE))
    start = np.log(share / (1 - bounded * share))
    bounds = [(-_FARTHEST_LINK, _FARTHEST_LINK)] * len(start)
    peak = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    steps = 1e-2 * np.eye(len(peak))
    hessian = np.nan_to_num([(cost(peak + h)[1] - cost(peak - h)[1]) / 2e-2 for h in steps])
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    variances = axes**2 @ (1 / np.maximum(curvatures, _VAGUE_PRECISION))
    return np.stack([peak, 1 / variances])


@shared
def _unlink(link: float, bounded: bool) -> tuple[float, float]:
    """The share, and what is left of the range above it (1 if the range is open).

    Their product is the share's slope by the link, and the log of that has the slope
    `2 * rest - 1`.
    """
    if bounded:
        return 1 / (1 + np.exp(-link)), 1 / (1 + np.exp(link))
    return np.exp(link), 1.0


@shared
def _log_sd(u: float, bounded: bool) -> tuple[float, float, float]:
    """The log SD at a coordinate, its slope by the coordinate, and the slope of that one's log."""
    turn = math.tanh(u / _VALLEY)
    extra = bounded * _HURRY * (1 - turn**2) / _VALLEY
    log_sd = math.log(_FLAT_SD) + u + bounded * _HURRY * turn
    return log_sd, 1 + extra, -2 * turn * extra / (_VALLEY * (1 + extra))


@shared
def _mean_prior(x: float, limits: Floats) -> tuple[float, float]:
    """The log prior of a group mean, and its slope."""
    on_log, on_log_rest, on_x, on_square = limits[2], limits[3], limits[4], limits[5]
    log_p, slope = x * (on_x + on_square * x), on_x + 2 * on_square * x
    if on_log:
        log_p, slope = log_p + on_log * np.log(x), slope + on_log / x
    if on_log_rest:
        log_p, slope = log_p + on_log_rest * np.log(1 - x), slope - on_log_rest / (1 - x)
    return log_p, slope


@shared
def _toward_bound(gap: float, sd: float) -> tuple[float, float, float, float]:
    """For a bound this far from a normal's mean: the mass between them and its slope by the gap,
    and a subject's typical distance from the bound and the part of that which is SD."""
    z, distance = gap / sd, math.hypot(gap, sd)
    height = math.exp(-z * z / 2) / (sd * math.sqrt(2 * math.pi))
    return math.erf(z / math.sqrt(2)) / 2, height, distance, sd / distance


@shared
def _log_prior(
    position: Floats, ranges: Floats, guesses: Floats, group_of: Integers, slopes: Floats
) -> tuple[float, Floats, Floats]:
    """The log prior with its Jacobians, the values, and the gradient of the whole log density,
    given the log-likelihood's `slopes` by the subjects' values. `by_x` is a derivative by x."""
    values, gradient = np.empty_like(position), np.empty_like(position)
    groups = guesses.shape[1] - len(group_of)
    log_p = 0.0
    for k in range(len(ranges)):
        low, bounded = ranges[k, 0], math.isfinite(ranges[k, 1])
        width = ranges[k, 1] - low if bounded else 1.0
        log_sd, stretch, by_stretch = _log_sd(position[k, 0], bounded)
        sd = np.exp(log_sd)
        values[k, 0], cauchy = sd * width, 1 + (sd * width / SD_SCALE) ** 2
        log_sd_prior, by_log_sd = -np.log(cauchy), 2 / cauchy - 1
        if ranges[k, 6]:
            log_sd_prior, by_log_sd = -((sd / SD_SHARE) ** 2) / 2, 1 - (sd / SD_SHARE) ** 2
        log_p += log_sd_prior + log_sd + np.log(stretch)
        held = 1 / (1 + bounded * (sd / _FLAT_SD) ** 2)

        for g in range(groups):
            size = (group_of == g).sum()
            y = position[k, 1 + g]
            share, rest = _unlink(guesses[k, g, 0], bounded)
            between = (sd / (share * rest)) ** 2 / size
            variance = between + 1 / guesses[k, g, 1]
            reach = 1 / np.sqrt(1 / _WIDEST_MEAN**2 + 1 / variance)
            mean, mean_rest = _unlink(held * guesses[k, g, 0] + reach * y, bounded)
            values[k, 1 + g] = low + width * mean
            log_mean_prior, by_mean = _mean_prior(values[k, 1 + g], ranges[k])

            # The truncated normal's mass, and roughly its centre and scale on the link.
            mass, height, below, low_part = _toward_bound(mean, sd)
            high_mass, high_height, above, high_part = 0.5, 0.0, 1.0, 0.0
            if bounded:
                high_mass, high_height, above, high_part = _toward_bound(mean_rest, sd)
            mass += high_mass
            centre, scale = np.log(below / above), low_part + high_part
            log_p += log_mean_prior + np.log(reach * mean * mean_rest) - size * np.log(mass * sd)
            by_mean = width * by_mean - size * (height - high_height) / mass
            by_log_sd += size * ((height * mean + high_height * mean_rest) / mass - 1)

            by_centre = by_scale = 0.0
            for s in range(len(group_of)):
                if group_of[s] != g:
                    continue
                at = 1 + groups + s
                z, guess, precision = position[k, at], guesses[k, at - 1, 0], guesses[k, at - 1, 1]
                pooling = 1 / (1 + precision * scale**2)
                step = scale * np.sqrt(pooling)
                share, rest = _unlink(guess + pooling * (centre - guess) + step * z, bounded)
                values[k, at], score = low + width * share, (share - mean) / sd
                log_p += np.log(step * share * rest) - score**2 / 2
                by_link = (width * slopes[s, k] - score / sd) * share * rest + 2 * rest - 1
                gradient[k, at] = by_link * step
                by_mean += score / sd
                by_log_sd += score**2
                by_centre += by_link * pooling
                by_log_step = by_link * (step * z - 2 * (1 - pooling) * (centre - guess)) + 1
                by_scale += by_log_step * pooling / scale

            by_below, by_above = by_centre - by_scale * low_part, -by_centre - by_scale * high_part
            by_log_sd += by_scale * scale + by_below * low_part**2 + by_above * high_part**2
            by_mean += by_below * mean / below**2 - bounded * by_above * mean_rest / above**2
            by_link = by_mean * mean * mean_rest + 2 * mean_rest - 1
            gradient[k, 1 + g] = by_link * reach
            by_log_sd += (by_link * reach * y + 1) * (reach / variance) ** 2 * between
            by_log_sd -= by_link * guesses[k, g, 0] * 2 * held * (1 - held)
        gradient[k, 0] = by_log_sd * stretch + by_stretch
    return log_p, values, gradient


@numba.njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _log_density(
    position: Floats, ranges: Floats, guesses: Floats, group_of: Integers, kernels: Integers
) -> tuple[float, Floats, Floats]:
    """The log density, the values and the gradient. With no kernels, those of the prior."""
    count, subjects = len(ranges), len(group_of)
    slopes = np.zeros((subjects, count))
    log_p, values, gradient = _log_prior(position, ranges, guesses, group_of, slopes)
    if not math.isfinite(log_p):
        return -math.inf, values, np.zeros(position.shape)
    own, sums = np.zeros((count, LANES)), np.zeros((1 + count, LANES))
    for s in range(len(kernels)):
        for k in range(count):
            for lane in range(LANES):
                own[k, lane] = values[k, s - subjects]
        address, length, steps, inputs, state_size = kernels[s]
        state = np.zeros((state_size // LANES + 1, LANES))
        call_kernel(address, (own, sums, length, steps, inputs, state, 0))
        log_p += sums[0, 0]
        for k in range(count):
            slopes[s, k] = sums[1 + k, 0]
    if len(kernels):
        gradient = _log_prior(position, ranges, guesses, group_of, slopes)[2]
    return log_p, values, gradient
