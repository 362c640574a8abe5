"""The tidy form: finishing decoded rows, and recognising a table that is tidy already."""

from collections.abc import Iterable
from itertools import groupby
from typing import Literal

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.table.blocks import BLOCK, changes, check_blocks, plain
from analysis.table.cells import ROW, SOURCE, labels, where
from analysis.table.decoding import COMPLETED, decode, place_labels

StimulusRule = Literal["named", "per-block"]

MAX_ROWS = 10_000_000
ALWAYS = [*BLOCK, "trial", "choice", "rewarded", "outcome"]
_CHECKED = (*ALWAYS, "left", "right", "side", "result", "simulated", "stimulus_rule")
_RULE_NOTES = {
    "named": "Stimuli are named: a name is the same stimulus wherever it appears.",
    "per-block": "Stimuli are per-block: every block has two new ones, whatever their labels.",
}


def refuse_too_many(rows: int, source: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"{source} goes past the limit of {MAX_ROWS:,} rows. Split the data, by subject "
            "for example, and give one part at a time."
        )


def stimulus_rule(trials: pd.DataFrame) -> StimulusRule:
    """Whether a label means one stimulus throughout a tidy table, or only within its block."""
    # An override is a column, not an attribute, so that it outlives concat and a saved CSV.
    if "stimulus_rule" in trials and len(trials):
        return "named" if trials["stimulus_rule"].iloc[0] == "named" else "per-block"
    return "named" if "left" in trials and "right" in trials else "per-block"


def tidy(table: pd.DataFrame, *, stimuli: StimulusRule | None = None) -> pd.DataFrame:
    """Any table of trials in the tidy form. One that is tidy already is returned as it is."""
    if not isinstance(table, pd.DataFrame):
        raise InputError("Trials must be a DataFrame. Read a file or folder with read_trials.")
    refuse_too_many(len(table), "The table")
    if table.empty:
        raise InputError("The table has no trials. Check the filter that made it.")
    was_tidy = set(ALWAYS) <= set(table.columns)
    if was_tidy and stimuli in (None, stimulus_rule(table)) and _is_tidy(table):
        return table
    if was_tidy and "notes" in table.attrs and "result" in table:
        done = table["result"].fillna(COMPLETED) == COMPLETED
        if done.any() and not done.all():
            return tidy(table[done].reset_index(drop=True), stimuli=stimuli)
    if any(name in BLOCK and name not in table for name in table.index.names):
        table = table.reset_index()
    raw = table.assign(**{SOURCE: "The table", ROW: np.arange(1, len(table) + 1)})
    # Training rows in a table that was tidy are there because they were asked for.
    rows, notes = decode(raw, {}, training=was_tidy)
    if was_tidy and "notes" in table.attrs:
        notes = [note for note in table.attrs["notes"] if note not in _RULE_NOTES.values()]
    pooled = bool(table.attrs.get("pool_simulated"))
    return finish(rows, notes, stimuli=stimuli, pool_simulated=pooled, aborted=False)


def _is_tidy(table: pd.DataFrame) -> bool:
    """Check what filtering, sorting, concatenating or editing a tidy table could have broken."""
    if "notes" not in table.attrs or not table.columns.is_unique:
        return False
    # Selecting a column copies the notes, which would take longer than all the checks.
    bare = pd.DataFrame(table, copy=False)
    column = {name: plain(bare[name]) for name in _CHECKED if name in bare.columns}
    for name in ("subject", "choice", "outcome", "left", "right"):
        if name in column and not _is_text(column[name]):
            return False
    trial, rewarded = column["trial"], column["rewarded"]
    if trial.dtype != np.int64 or rewarded.dtype != np.int64:
        return False
    if not np.array_equal(rewarded, column["outcome"] == "reward"):
        return False
    if "result" in column and set(pd.unique(column["result"])) != {COMPLETED}:
        return False
    if "left" in column:
        if "side" not in column or "right" not in column:
            return False
        on_left, on_right = column["choice"] == column["left"], column["choice"] == column["right"]
        if np.any(on_left == on_right) or np.any(on_left != (column["side"] == "left")):
            return False
    if "simulated" in column and not table.attrs.get("pool_simulated"):
        simulated = np.asarray(column["simulated"])
        if np.any(simulated != simulated[0]):
            return False
    if "stimulus_rule" in column and len(pd.unique(column["stimulus_rule"])) > 1:
        return False
    starts = changes(column[name] for name in BLOCK)
    if not np.all((trial[1:] > trial[:-1]) | starts[1:]):
        return False
    at = np.flatnonzero(starts)
    choice, block = column["choice"].factorize()[0], np.cumsum(starts) - 1
    one, other = np.minimum.reduceat(choice, at), np.maximum.reduceat(choice, at)
    if np.any((choice != one[block]) & (choice != other[block])):
        return False
    subjects, *others = (np.asarray(column[name].take(at)).tolist() for name in BLOCK)
    blocks_once_each = len(set(zip(subjects, *others, strict=True))) == len(subjects)
    return blocks_once_each and len(set(subjects)) == len(list(groupby(subjects)))


def _is_text(cells: pd.api.extensions.ExtensionArray) -> bool:
    return isinstance(cells.dtype, pd.StringDtype) and not cells.isna().any()


def finish(
    rows: pd.DataFrame,
    notes: Iterable[str],
    *,
    stimuli: StimulusRule | None,
    pool_simulated: bool,
    aborted: bool,
) -> pd.DataFrame:
    """Check decoded rows as a whole, and put them in the tidy form."""
    if stimuli not in (None, *_RULE_NOTES):
        raise InputError(f"stimuli must be 'named' or 'per-block', not '{stimuli}'.")
    notes = list(notes)
    rows = rows.reset_index(drop=True)
    for name, constant in (("subject", "unnamed"), ("session", "1"), ("block", "1")):
        given = rows[name].fillna(constant) if name in rows else pd.Series(constant, rows.index)
        rows[name] = place_labels(given, keep_text=name == "subject")
    notes += _keep_simulated_apart(rows, pool_simulated)
    spellings: dict[str, str] = {}
    for name in ("left", "right", "choice"):
        if name in rows:
            rows[name] = labels(rows[name], spellings)
    # State never passes between subjects, so gathering each one's rows changes no model.
    rows = rows.iloc[np.argsort(pd.factorize(rows["subject"])[0], kind="stable")]

    done = rows["result"] == COMPLETED
    counts = rows.loc[~done, "result"].value_counts()
    reasons = ", ".join(f"{count:,} {result}" for result, count in counts.items())
    if not done.any() and not aborted:
        raise InputError(
            f"{rows[SOURCE].iloc[0]} has no completed choices ({reasons}). Check that these are "
            "the right data, and the right choice and outcome columns."
        )
    _number_trials(rows, done)
    if done.any():
        notes += check_blocks(rows[done])
    _set_rule(rows, done, stimuli)
    if not aborted:
        rows = rows[done]
    if not any(" completed trials" in note for note in notes):
        notes.append(
            f"{done.sum():,} completed trials; {(~done).sum():,} rows "
            + ("not completed" if aborted else "left out")
            + (f" ({reasons})." if reasons else ".")
        )

    rest = [name for name in rows.columns if name not in (*ALWAYS, SOURCE, ROW)]
    trials = rows[[*ALWAYS, *rest]].reset_index(drop=True)
    notes.append(_RULE_NOTES[stimulus_rule(trials)])
    trials.attrs = {"notes": tuple(dict.fromkeys(notes))}
    if pool_simulated:
        trials.attrs["pool_simulated"] = True
    return trials


def _number_trials(rows: pd.DataFrame, done: pd.Series) -> None:
    """Number trials where the table does not. An abort has the number that it was trying for."""
    if "trial" not in rows or rows["trial"].isna().any():
        counted = done.groupby([rows[name] for name in BLOCK], sort=False).cumsum() + ~done
        rows["trial"] = rows["trial"].fillna(counted) if "trial" in rows else counted
    if (wrong := rows["trial"] % 1 != 0).any():
        raise InputError(
            f"{where(rows, wrong)}: the trial number is not a whole number. Correct it, or "
            "rename the column to have the trials numbered in row order."
        )
    rows["trial"] = rows["trial"].astype(int)


def _keep_simulated_apart(rows: pd.DataFrame, pool_simulated: bool) -> list[str]:
    for name in ("training", "simulated", "cues_seen_before"):
        if name in rows:
            rows[name] = rows[name].astype("boolean").fillna(False).astype(bool)
    if "simulated" not in rows or not rows["simulated"].any():
        return []
    simulated = rows["simulated"]
    if simulated.all():
        return ["These data are simulated."]
    if not pool_simulated:
        raise InputError(
            f"Simulated trials ({where(rows, simulated)}) and real ones "
            f"({where(rows, ~simulated)}) would be pooled. Give only one kind, or add "
            "--pool-simulated (pool_simulated=True in read_trials)."
        )
    namesake = simulated & rows["subject"].isin(rows.loc[~simulated, "subject"].unique())
    rows["subject"] = rows["subject"].mask(namesake, rows["subject"] + " (simulated)")
    return [f"{simulated.sum():,} simulated rows are pooled with real ones."]


def _set_rule(rows: pd.DataFrame, done: pd.Series, stimuli: StimulusRule | None) -> None:
    unnamed = done & rows["left"].isna() if "left" in rows else pd.Series(False, rows.index)
    if stimuli is None and "stimulus_rule" in rows:
        rules = rows["stimulus_rule"].unique()
        if len(rules) > 1 or rules[0] not in _RULE_NOTES:
            raise InputError(
                "These tables were read under different stimulus rules. Choose one for all "
                "with --stimuli named or --stimuli per-block."
            )
    elif stimuli is None and unnamed.any():
        raise InputError(
            f"{where(rows, unnamed)}: left and right are not given, though other rows name "
            "their stimuli. Fill them in, or say what a label means with --stimuli named or "
            "--stimuli per-block."
        )
    if unnamed.any():
        del rows["left"], rows["right"]
    if "side" in rows and rows.loc[done, "side"].isna().any():
        del rows["side"]
    if stimuli is not None:
        rows["stimulus_rule"] = stimuli
