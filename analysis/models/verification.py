"""The checks of a lab's model on the user's own trials, with its plain Python as the authority."""

import functools
import hashlib
import math
import pickle
from collections.abc import Hashable
from dataclasses import fields, replace
from typing import Any

from analysis.errors import InputError
from analysis.models.definition import Model
from analysis.models.history import ChoiceHistory
from analysis.models.interpreter import Interpreted
from analysis.models.lab import with_fresh_code


def starting_points(model: Model) -> list[list[float]]:
    """Two sets of moderate parameters, one in each half of every range, with no two alike."""
    points: list[list[float]] = [[], []]
    for i, parameter in enumerate(model.parameters.values()):
        low, high = max(parameter.low, -5), min(parameter.high, 5)
        if low >= high:
            low, high = parameter.low, min(parameter.high, parameter.low + 10)
        share = 0.1 + 0.35 * ((0.3 + 0.618 * i) % 1)
        points[i % 2].append(low + share * (high - low))
        points[1 - i % 2].append(high - share * (high - low))
    return points


def agree(one: float, other: float, trials: int) -> bool:
    """Whether two log-likelihoods differ only by rounding, or are both undefined."""
    if not (math.isfinite(one) and math.isfinite(other)):
        return math.isfinite(one) == math.isfinite(other)
    return abs(one - other) <= 1e-10 + 1e-15 * trials * abs(one)


def refuse_leaking_state(python: Interpreted) -> None:
    """Refuse a model whose likelihood depends on what was run before."""
    python = replace(python, model=with_fresh_code(python.model))
    point, other_point = starting_points(python.model)
    first, second = python.loglik(point), python.loglik(point)
    replace(python, history=python.history[: (len(python.history) + 1) // 2]).loglik(other_point)
    if not all(agree(first, x, len(python.history)) for x in (second, python.loglik(point))):
        raise InputError(
            f"{python.model.rule.path} gives another likelihood each time that it is run on the "
            "same trials. Keep what changes from trial to trial in SHARED or STATE, which start "
            "afresh for each fit, and draw no random numbers."
        )


def known_answers(model: Model, history: ChoiceHistory, *options: Hashable) -> dict[Hashable, Any]:
    """A place for answers about this model on these very trials, which lasts between fits."""
    trials = pickle.dumps([getattr(history, each.name) for each in fields(history)])
    settings = (*model.slots.items(), *model.parameters, *options)
    return _answers(model.rule, *settings, hashlib.sha256(trials).digest())


@functools.lru_cache(maxsize=5000)
def _answers(*key: Hashable) -> dict[Hashable, Any]:
    return {}
