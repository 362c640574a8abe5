"""Rough guesses at each subject's parameters, from which the sampler's coordinates are laid out."""

import numpy as np
from scipy import optimize, special

from analysis.arrays import Floats, Integers
from analysis.hierarchical.density import Density
from analysis.models.likelihood import Likelihood

OPEN_RANGE = 100.0  # where a flat prior with no upper bound ends, so that it is a distribution
_FARTHEST_LINK = 7.0
_VAGUE_PRECISION = 0.3


def build_density(
    likelihoods: list[Likelihood], group_of: Integers, ranges: Floats, fitted: Floats
) -> Density:
    """The density of these subjects, given each one's own fit as a row of `fitted`."""
    links, precisions = np.stack(
        [_laplace(each, ranges, own) for each, own in zip(likelihoods, fitted, strict=True)], axis=2
    )
    members = group_of[:, None] == np.arange(group_of.max() + 1)
    totals = precisions @ members
    groups = np.stack([(links * precisions) @ members / totals, totals], axis=2)
    guesses = np.concatenate([groups, np.stack([links, precisions], axis=2)], axis=1)
    return Density(likelihoods, group_of, ranges, guesses)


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
