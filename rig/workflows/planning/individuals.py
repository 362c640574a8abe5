"""Drawing the animals of a group."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy import special
from scipy.stats import qmc

from rig.config.protocol import AnimalConfig, Protocol
from rig.workflows.planning.cohort import Cohort, Group, Values, model_of, traits, typical

# The control monkeys of Costa et al. 2016 differ by 18% to 31% in FeedbackRL's parameters.
_USUAL_SPREAD = 0.25
_USUAL_RT_SPREAD = 0.1
_QUICKEST_MS = 80
_FIRST_BATCH = 10


@dataclass(frozen=True)
class Individual:
    """One animal, drawn from its group."""

    subject: str
    group: str
    seed: int
    sessions: int
    before: AnimalConfig
    after: AnimalConfig
    """After any surgery."""
    covariates: Values


def means(protocol: Protocol, group: Group) -> Values:
    """A group's traits and parameters, after any surgery."""
    return traits(typical(group, protocol)) | group.parameters | group.after_surgery


def _ranges(cohort: Cohort, animal: AnimalConfig) -> dict[str, tuple[float, float]]:
    low, median, _ = animal.rt_ms
    return {name: (each.low, each.high) for name, each in model_of(cohort).parameters.items()} | {
        "accuracy": (0, 1),
        "rt_ms": (median * _QUICKEST_MS / low, math.inf),
        "fixation_aborts": (0, math.inf),
    }


def spread(cohort: Cohort, protocol: Protocol, group: Group, *, after: bool = True) -> Values:
    """The SD between a group's animals of all that varies. If the cohort gives none, each is a
    share of the mean's distance from zero or a bound, and no less than in the first group."""
    given = cohort.spread
    if given is None:
        given = {}
        for each in (cohort.groups[0], group):
            centres = means(protocol, each) | ({} if after else each.parameters)
            for name, (low, high) in _ranges(cohort, typical(each, protocol)).items():
                mean = centres[name]
                usual = _USUAL_SPREAD * min(abs(mean), mean - low, high - mean)
                usual = _USUAL_RT_SPREAD * mean if name == "rt_ms" else usual
                given[name] = max(given.get(name, 0), usual)
    return {name: sd for name, sd in (given | group.spread).items() if sd}


def batches(traits: int, animals: int) -> list[int]:
    """The sizes of the batches in which a group's further animals are run. The first is just large
    enough to tell what the traits explain, and each later one about doubles the total."""
    sizes, first = list[int](), max(_FIRST_BATCH, 2 * (traits + 1))
    while left := animals - sum(sizes):
        size = sum(sizes) or first
        sizes.append(size if left - size >= first / 2 else left)
    return sizes


def stratified(names: Sequence[str], animals: int, seed: int) -> pd.DataFrame:
    """Normal scores by animal and name. Each column has a mean of 0 and an SD of 1 exactly, and
    the columns are hardly correlated."""
    if not names:
        return pd.DataFrame(index=range(animals))
    cube = qmc.LatinHypercube(len(names), scramble=False, rng=seed).random(animals)
    scores = np.asarray(special.ndtri(cube))
    if len(names) < animals - 1:  # order them as the nearest uncorrelated scores (Iman-Conover)
        left, _, right = np.linalg.svd(scores, full_matrices=False)
        scores = np.sort(scores[:, 0])[(left @ right).argsort(axis=0).argsort(axis=0)]
    return pd.DataFrame(scores / scores.std(axis=0), columns=list(names))


def draw(
    cohort: Cohort,
    protocol: Protocol,
    group: Group,
    subject: str,
    seed: int,
    scores: Mapping[str, float] | None = None,
) -> Individual:
    """An animal with these normal scores, or else with random ones. With the same seed or scores
    it has the same rank in any group, and after surgery."""
    usual = typical(group, protocol)
    ranges = _ranges(cohort, usual)

    def varied(centres: Values, sds: Values) -> Values:
        values = dict(centres)
        for name, sd in sds.items():
            rank = Random(f"{seed}/{name}").random()
            rank = NormalDist().cdf(scores[name]) if scores and name in scores else rank
            normal, (low, high) = NormalDist(centres[name], sd), ranges[name]
            share = normal.cdf(low) + rank * (normal.cdf(high) - normal.cdf(low))
            values[name] = min(max(normal.inv_cdf(min(max(share, 1e-12), 1 - 1e-12)), low), high)
        return values

    centres = means(protocol, group)
    before = varied(centres | group.parameters, spread(cohort, protocol, group, after=False))
    after = varied(centres, spread(cohort, protocol, group))
    habits = {name: before[name] for name in ("accuracy", "fixation_aborts")} | {
        "model": cohort.model,
        "rt_ms": tuple(each * before["rt_ms"] / usual.rt_ms[1] for each in usual.rt_ms),
    }
    config, operated = (
        usual.model_copy(update=habits | {"parameters": {n: each[n] for n in group.parameters}})
        for each in (before, after)
    )
    covariates = {
        name: Random(f"{seed}/covariate/{name}").gauss(
            each.intercept + each.slope * after.get(each.follows or "", 0), each.sd
        )
        for name, each in cohort.covariates.items()
    }
    sessions = group.sessions or cohort.sessions
    return Individual(subject, group.name, seed, sessions, config, operated, covariates)
