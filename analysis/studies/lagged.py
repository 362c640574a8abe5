"""Logistic regression of each choice on the trials before it, as both papers do it."""

import numpy as np
import pandas as pd
from scipy import special

from analysis.arrays import Floats

LAGS = np.arange(1, 11)


def lagged(trials: pd.DataFrame, choice: str) -> tuple[Floats, Floats]:
    """Past outcomes and past choices by lag, signed so that +1 speaks for the choice now made.

    A lag that reaches back past the start of the trial's `run` is 0, so that no trial is lost.
    """
    outcomes, choices = np.zeros((2, len(trials), len(LAGS)))
    run, chosen, rewarded = trials[["run", choice, "rewarded"]].to_numpy(float).T
    for lag in LAGS:
        same = np.where(chosen[lag:] == chosen[:-lag], 1, -1) * (run[lag:] == run[:-lag])
        choices[lag:, lag - 1] = same
        outcomes[lag:, lag - 1] = same * (2 * rewarded[:-lag] - 1)
    return outcomes, choices


def logit_weights(signed: Floats, ridge: float) -> Floats:
    """The best weights of such columns under a ridge penalty, by Newton's method from zero."""
    weights = np.zeros(signed.shape[1])
    for _ in range(100):
        miss = special.expit(-signed @ weights)
        curvature = (signed.T * (miss * (1 - miss))) @ signed + ridge * np.eye(len(weights))
        step = np.linalg.solve(curvature, signed.T @ miss - ridge * weights)
        weights += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            break
    return weights
