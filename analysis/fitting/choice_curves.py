"""Curves that describe the choices in any history, real or simulated."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.models.history import ChoiceHistory

_LAGS = 6


def _measures(history: ChoiceHistory, chances: Floats | None) -> Iterator[tuple[str, Any, Any]]:
    """Each measure's name, and its x and y on the trials that have one."""
    position = np.arange(len(history))
    position -= np.maximum.accumulate(np.where(history.opens_block, position, 0))
    if chances is None:
        yield "Outcome", position + 1, history.reward
    else:
        differ = np.ptp(np.where(history.offered >= 0, chances, chances[:, :1]), axis=1) > 0
        best = history.of_chosen(chances) == chances.max(axis=1)
        yield "Chose the best option", position[differ] + 1, best[differ]
    good = history.reward > (np.median(history.reward) if history.graded else 0)
    names = ("a high outcome", "a low one") if history.graded else ("a reward", "no reward")
    for name, outcomes in zip(names, (good, ~good), strict=True):
        for lag in range(1, _LAGS + 1):
            then = history.chosen[:-lag]
            can = (history.offered[lag:] == then[:, None]).any(axis=1) & (position[lag:] >= lag)
            can &= history.count[lag:] > 1
            repeats = (history.chosen[lag:] == then)[can & outcomes[:-lag]]
            yield f"Repeats after {name}", np.full(len(repeats), lag), repeats


def choice_curves(histories: Iterable[tuple[ChoiceHistory, Floats | None]]) -> pd.DataFrame:
    """Each measure's mean and its standard error, in at most 20 bins of x."""
    found: dict[str, list[Sequence[Any]]] = {}
    for history, chances in histories:
        for name, x, y in _measures(history, chances):
            found.setdefault(name, []).append((x, y))
    curves = {}
    for name, parts in found.items():
        x, y = (np.concatenate(each).astype(float) for each in zip(*parts, strict=True))
        last = np.quantile(x, 0.97) if len(x) else 1  # a few long blocks would only add noise
        points = pd.DataFrame({"x": x, "y": y})[x <= last]
        bins = points.groupby((points["x"] - 1) // np.ceil(last / 20))
        curves[name] = bins.agg(x=("x", "mean"), mean=("y", "mean"), sem=("y", "sem"))
    return pd.concat(curves, names=["measure"]).reset_index(level=0).reset_index(drop=True)
