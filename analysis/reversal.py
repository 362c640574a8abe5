"""When each block reversed, as an ideal observer would judge it, and as the choices show it."""

from itertools import pairwise

import numpy as np
import pandas as pd

from analysis.models.observer import reversal_estimate
from analysis.table import block_starts, tidy

BLOCK = ["subject", "session", "block"]
EVIDENCE = ["outcome_evidence", "choice_evidence"]


def reversals(trials: pd.DataFrame) -> pd.DataFrame:
    """A row per block, with the posterior mean of its first reversed trial under each evidence.

    Trials are counted from 1 among the block's completed ones. A block of one trial has no
    estimate, and no row.
    """
    trials = with_reversals(trials)
    blocks = trials.loc[block_starts(trials), [*BLOCK, *EVIDENCE]]
    blocks = blocks.dropna(subset=EVIDENCE).reset_index(drop=True)
    blocks.attrs = {}
    return blocks


def with_reversals(trials: pd.DataFrame) -> pd.DataFrame:
    """The tidy table, with each block's `outcome_evidence`, `choice_evidence` and `split`.

    `split` is the trial that opens the reversal phase: the rounded outcome estimate.
    """
    trials = tidy(trials)
    choice, rewarded = trials["choice"].array.factorize()[0], trials["rewarded"].to_numpy()
    by_outcome, by_choice = np.empty((2, len(trials)))
    for start, stop in pairwise([*np.flatnonzero(block_starts(trials)), len(trials)]):
        signs = np.where(choice[start:stop] == choice[start], 1, -1)
        by_outcome[start:stop] = reversal_estimate(signs * (2 * rewarded[start:stop] - 1))
        by_choice[start:stop] = reversal_estimate(signs)
    # The small term keeps an estimate of exactly one half from rounding either way by chance.
    split = np.floor(by_outcome + 0.5 + 1e-9)
    return trials.assign(outcome_evidence=by_outcome, choice_evidence=by_choice, split=split)
