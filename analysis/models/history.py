"""A tidy table as the arrays that kernels read, with stimulus identity and memory settled."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from analysis.models.definition import Memory, Model
from analysis.models.kernel import OPENS_BLOCK, OPENS_SESSION, OPENS_SUBJECT, TRIAL, Trials

if TYPE_CHECKING:
    import pandas as pd

# A row per trial. Subjects, sessions and blocks are numbered by run over the whole table, so any
# selection of rows still knows which blocks really followed each other.
History = NDArray[Any]
_ROW = np.dtype(
    [(name, "i4") for name in ("subject", "session", "block", "chosen", "other")]
    + [(name, "i1") for name in ("rewarded", "side", "scored")]
)


def encode(trials: "pd.DataFrame") -> History:
    """Number the blocks and stimuli of a tidy table. No two subjects share a stimulus."""
    from analysis.table import block_starts, stimulus_rule

    history = np.zeros(len(trials), _ROW)
    opens = block_starts(trials)
    at, block = np.flatnonzero(opens), np.cumsum(opens) - 1
    subject, session = (
        trials[name].array.take(at).factorize()[0] for name in ("subject", "session")
    )
    history["subject"], history["block"] = subject[block], block
    history["session"] = np.cumsum(_changes(subject) | _changes(session))[block]
    history["rewarded"], history["scored"] = trials["rewarded"].to_numpy(), 1
    if "side" in trials:
        side = trials["side"].array
        history["side"] = np.asarray(side == "left", int) - np.asarray(side == "right", int)

    choice, labels = trials["choice"].array.factorize(use_na_sentinel=False)
    chose_second = choice != choice[at][block]
    pairs: NDArray[Any] = np.arange(2 * len(at))
    if stimulus_rule(trials) == "named":
        if "left" in trials:
            first_rows = trials[["choice", "left", "right"]].iloc[at].to_numpy(object)
            chosen, left, right = first_rows.T
            names = np.column_stack([chosen, np.where(chosen == left, right, left)])
            named = np.unique(names, return_inverse=True)[1].reshape(-1, 2)
        else:
            named = np.column_stack([choice[at], np.full(len(at), -1)])
            named[block[chose_second], 1] = choice[chose_second]
            _name_unchosen(named, subject, len(labels))
        pairs = np.unique(named + (named.max() + 1) * subject[:, None], return_inverse=True)[1]
    pairs = pairs.reshape(-1)
    history["chosen"] = pairs[2 * block + chose_second]
    history["other"] = pairs[2 * block + ~chose_second]
    return history


def _name_unchosen(pairs: NDArray[Any], subject: NDArray[Any], label_count: int) -> None:
    """Where only one label was chosen in a block, its partner is the one it had last, or next."""
    blocks = range(len(pairs))
    for order in (blocks, reversed(blocks)):
        partners: dict[tuple[int, int], int] = {}
        for b in order:
            first, second = pairs[b]
            if second < 0:
                pairs[b, 1] = partners.get((subject[b], first), -1)
            else:
                partners[subject[b], first], partners[subject[b], second] = second, first
    alone = pairs[:, 1] < 0
    pairs[alone, 1] = label_count + pairs[alone, 0]


def _changes(values: NDArray[Any]) -> NDArray[np.bool_]:
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes


def kernel_trials(
    history: History, model: Model, start_value: float | None = None, carry_over: bool = True
) -> Trials:
    """Rows of a history as one model's kernel reads them. State starts afresh at the first."""
    trials = np.zeros(len(history), TRIAL)
    for name in ("rewarded", "side", "scored"):
        trials[name] = history[name]
    at = np.flatnonzero(_changes(history["block"]))
    firsts = history[at]
    opens = np.where(_changes(firsts["session"]), OPENS_SESSION, OPENS_BLOCK)
    trials["opens"][at] = np.where(_changes(firsts["subject"]), OPENS_SUBJECT, opens)

    pairs = np.column_stack([firsts["chosen"], firsts["other"]])
    stimuli = np.unique(pairs)
    memory = "block" if model.memory == "session" and not carry_over else model.memory
    start = model.start_value if start_value is None else start_value
    starts = np.where(_is_new(firsts, pairs, memory), start, np.nan)
    for column, name in enumerate(("chosen", "other")):
        trials[name] = np.searchsorted(stimuli, history[name])
        trials[f"{name}_start"] = np.nan
        trials[f"{name}_start"][at] = starts[:, column]
    if model.add_evidence:
        model.add_evidence(trials)
    return trials


def _is_new(firsts: History, pairs: NDArray[Any], memory: Memory) -> NDArray[np.bool_]:
    """For each block's two stimuli, whether they start without what was learned about them."""
    new = np.ones(pairs.shape, bool)
    if memory == "session":
        follows = (np.diff(firsts["block"]) == 1) & (np.diff(firsts["session"]) == 0)
        offered_before = (pairs[1:, :, None] == pairs[:-1, None, :]).any(axis=2)
        new[1:] = ~(offered_before & follows[:, None])
    elif memory == "subject":
        new[:] = False
        new.flat[np.unique(pairs, return_index=True)[1]] = True
    return new
