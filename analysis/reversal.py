"""When each block reversed, as an ideal observer would judge it, and as the choices show it."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from analysis.arrays import Flags, Floats, Integers
from analysis.errors import InputError
from analysis.labels import counted
from analysis.models.history import ChoiceHistory, encode
from analysis.models.observer import (
    log_evidence,
    log_evidence_of_many,
    reversal_estimate,
    reversal_interval,
)
from analysis.table import tidy
from analysis.table.blocks import BLOCK

MANY, NONE = "several reversals", "no reversal"
UNEVEN = "probabilities do not add up to 1"
_DOUBT = math.log(10)  # the Bayes factor against one reversal at which a block is flagged


def why_no_reversal(history: ChoiceHistory) -> str | None:
    """Why some blocks have no reversal estimate, if some have none."""
    if not history.has_one_pair_a_block:
        return "a reversal is estimated for one pair of options a block, and these blocks have more"
    return None


def _signs(history: ChoiceHistory) -> Iterator[tuple[slice, Integers, Integers]]:
    """Each block of one pair and several trials, and where its outcomes and its choices point."""
    other = (history.paired.changes_offer & ~history.opens_block) | (history.count > 2)
    free = history.count > 1  # a forced trial says nothing of what the animal prefers
    for start, stop in pairwise([*np.flatnonzero(history.opens_block), len(history)]):
        rows = slice(start, stop)
        if stop - start > 1 and not other[rows].any():
            choices = np.where(history.chosen[rows] == history.chosen[start], 1, -1)
            yield rows, np.where(history.reward[rows] > 0, choices, -choices), choices * free[rows]


def _chances(trials: pd.DataFrame) -> tuple[Floats, Flags]:
    """How much likelier the chosen option was to pay, and whether the two do not add up to 1,
    which the observer takes for granted. A table that does not say gives NaN and False."""
    given = trials.reindex(columns=["p_chosen", "p_unchosen"]).apply(pd.to_numeric, errors="coerce")
    chosen, other = given.to_numpy(float).T
    return chosen - other, np.abs(chosen + other - 1) > 0.011


def reversals(trials: pd.DataFrame) -> pd.DataFrame:
    """A row per block, with the posterior mean of its first reversed trial under each evidence.

    Trials are counted from 1 among the block's completed ones. Each estimate has its 95% interval,
    and `flags` says where the outcomes speak against there being just one reversal. A block of one
    trial, or of more than one pair of options, has no estimate and no row.
    """
    trials = tidy(trials)
    history = encode(trials)
    blocks = list(_signs(history))
    reason = why_no_reversal(history)
    if reason and not blocks:
        raise InputError(f"No block has an estimate: {reason}.")
    table = trials[BLOCK].iloc[[rows.start for rows, *_ in blocks]].reset_index(drop=True)
    outcomes, choices = [block[1] for block in blocks], [block[2] for block in blocks]
    for name, signs in (("outcome", outcomes), ("choice", choices)):
        estimates = list(map(reversal_estimate, signs))
        table.insert(4 if name == "choice" else 3, f"{name}_evidence", estimates)
        ends = np.reshape(list(map(reversal_interval, signs)), (-1, 2))
        table[f"{name}_low"], table[f"{name}_high"] = ends.T
    none, one = np.reshape(list(map(log_evidence, outcomes)), (-1, 2)).T
    many = log_evidence_of_many(outcomes)
    doubted = np.maximum(none, many) > one + _DOUBT
    by_trial = _chances(trials)[1]
    uneven = np.array([by_trial[rows].any() for rows, *_ in blocks], bool)
    doubted &= ~uneven
    table["flags"] = np.select([uneven, doubted & (many > none), doubted], [UNEVEN, MANY, NONE], "")
    notes = [f"Some blocks are left out: {reason}."] if reason else []
    if uneven.any():
        some = counted(uneven.sum(), "block")
        notes.append(f"In {some} the {UNEVEN}, which biases the estimate.")
    if doubted.any():
        notes.append(
            f"Blocks that do not seem to reverse just once: {doubted.sum():,} of {len(table):,}. "
            "Their estimates mean little: see flags."
        )
    table.attrs = {"notes": tuple(notes)}
    return table


def with_reversals(trials: pd.DataFrame) -> pd.DataFrame:
    """The tidy table, with each block's `outcome_evidence`, `choice_evidence` and `split`.

    `split` is the trial that opens the reversal phase: the rounded outcome estimate. Where the
    reward probabilities do not add up to 1 that estimate is biased, and is NaN here. `split` is
    then the trial on which the better option changed.
    """
    trials = tidy(trials)
    by_outcome, by_choice, split = np.full((3, len(trials)), np.nan)
    lead, uneven = _chances(trials)
    for rows, outcomes, choices in _signs(encode(trials)):
        by_choice[rows] = reversal_estimate(choices)
        if uneven[rows].any():
            better = np.sign(lead[rows]) * choices
            at_first = better[np.argmax(np.abs(better) > 0)]
            split[rows] = next(iter(np.flatnonzero(better * at_first < 0) + 1), np.nan)
        else:
            by_outcome[rows] = estimate = reversal_estimate(outcomes)
            # The small term keeps an estimate of exactly one half from rounding down by chance.
            split[rows] = math.floor(estimate + 0.5 + 1e-9)
    return trials.assign(outcome_evidence=by_outcome, choice_evidence=by_choice, split=split)
