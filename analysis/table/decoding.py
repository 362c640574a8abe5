"""One table's rows, from the lab's headers and codings to ours."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.table import cells
from analysis.table.blocks import BLOCK, TWO_OPTIONS_ONLY
from analysis.table.cells import ROW, SOURCE, each, first, label_key, where
from analysis.table.headers import OTHER_NAMES, header_key, listing, our_names

COMPLETED = "completed"
ABORTS = ("no_fixation", "broke_fixation", "no_choice", "broke_choice", "rig_fault")
_RESULTS = {label_key(result): result for result in (COMPLETED, *ABORTS)} | {"complete": COMPLETED}
_SOUNDS_ABORTED = "^no|abort|broke|fault|fail|miss|omi|early|late|timeout|incomplete|oneoption"
_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_SLOWEST_IN_SECONDS = 20  # No animal's median reaction time is under 20 ms or over 20 s.


def decode(
    raw: pd.DataFrame, columns: Mapping[str, str], *, training: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Every attempt, with its `result`, and notes. `raw` has the SOURCE and ROW columns."""
    source = str(raw[SOURCE].iloc[0])
    rows = raw.drop(columns=[SOURCE, ROW]).reset_index(drop=True)
    headers = list(rows.columns)
    rows.columns, notes = our_names(headers, columns, source)
    _require_choice_and_outcome(rows, headers, source)
    outcome_header = header_key(headers[list(rows.columns).index("outcome")])
    rows[SOURCE], rows[ROW] = raw[SOURCE].array, raw[ROW].array
    # Files joined end to end repeat their header.
    repeated = each(rows["outcome"], lambda cell: header_key(cell) == outcome_header, bool)
    if "choice" in rows:
        choice_header = header_key(headers[list(rows.columns).index("choice")])
        rows = rows[~(repeated & (each(rows["choice"], header_key) == choice_header))]

    for name in ("training", "simulated", "cues_seen_before"):
        if name in rows:
            rows[name] = cells.flags(rows, name)
    if "training" in rows and not training and rows["training"].any():
        if rows["training"].all():
            raise InputError(f"{source} has only training trials. Add --training to use them.")
        notes.append(f"Left out {rows['training'].sum():,} training rows (--training keeps them).")
        rows = rows[~rows["training"]]

    notes += _read_options(rows)
    _read_results(rows)
    done = rows["result"] == COMPLETED
    if done.any():
        outcome, note = cells.outcomes(rows[done])
        notes.append(note)
        rows["outcome"] = outcome.reindex(rows.index, fill_value="none")
    else:
        rows["outcome"] = "none"
    _read_rewarded(rows, done)
    notes += _read_sides(rows, done)
    _read_place(rows, done)
    _read_probabilities(rows)
    notes += _read_reaction_times(rows)
    for name in rows.columns:
        if name not in OTHER_NAMES and name not in (SOURCE, ROW):
            rows[name] = cells.natural(rows[name])
    for name in ("block_trials", "fixation_latency_ms"):
        if name in rows:
            rows[name] = cells.numbers(rows, name)
    return rows, notes


def _require_choice_and_outcome(rows: pd.DataFrame, headers: list[object], source: str) -> None:
    present = set(rows.columns)
    if {"left", "right", "side"} <= present:
        present.add("choice")
    for name in ("choice", "outcome"):
        if name not in present:
            raise InputError(
                f"{source} has no '{name}' column. It has: {listing(headers, 50)}. Name the "
                f"one to use with --column {name}=THEIRS."
            )


def _set_aside(rows: pd.DataFrame, name: str) -> None:
    """Keep a column that has one of our names, but not our meaning, under another name."""
    rows[f"{name}_as_given"] = rows.pop(name)


def _read_options(rows: pd.DataFrame) -> list[str]:
    notes = []
    spellings: dict[str, str] = {}
    for name in ("left", "right", "centre"):
        if name in rows:
            rows[name] = cells.labels(rows[name], spellings, cells.NO_VALUE)
            if rows[name].isna().all():
                del rows[name]
    if {"left", "right", "centre"} <= set(rows.columns):
        three = rows[["left", "right", "centre"]].notna().all(axis=1)
        if three.any():
            raise InputError(
                f"{where(rows, three)}: three options are on offer (left, centre, right). "
                f"{TWO_OPTIONS_ONLY} Leave these sessions out."
            )
    for name, other in (("left", "right"), ("right", "left")):
        if name in rows and other not in rows:
            notes.append(f"The '{name}' column is not used, since there is no '{other}'.")
            _set_aside(rows, name)

    shown = set(spellings)
    given = rows["choice"] if "choice" in rows else rows["side"]
    choice = cells.labels(given, spellings, cells.NO_CHOICE - shown)
    chosen = {label_key(label) for label in choice.dropna().unique()}
    if "left" in rows and chosen and chosen <= set(_SIDES) - shown:
        side = each(choice, lambda label: _SIDES.get(label_key(label)))
        choice = rows["left"].where(side == "left", rows["right"]).where(side.notna())
        notes.append("Choices are given as sides, and were read as the stimulus on that side.")
    rows["choice"] = choice
    return notes


def _read_results(rows: pd.DataFrame) -> None:
    """Decide which attempts were completed choices between two options."""
    result = pd.Series(COMPLETED, index=rows.index, dtype="str")
    stated = pd.Series(False, index=rows.index)
    outcome = each(rows["outcome"], label_key)
    if "result" in rows:
        keys = each(rows["result"], label_key)
        if keys.isin(list(_RESULTS)).any():
            result = each(
                rows["result"],
                lambda cell: _RESULTS.get(label_key(cell) or COMPLETED, cells.text(cell)),
            )
            stated = keys != ""
            unknown = (result != COMPLETED) & ~keys.str.contains(_SOUNDS_ABORTED)
            if (unclear := unknown & rows["choice"].notna() & ~outcome.isin(cells.MISSED)).any():
                raise InputError(
                    f"{where(rows, unclear)}: the result '{first(result, unclear)}' does not say "
                    "whether the trial counts. Write 'completed' or 'aborted'."
                )
        else:
            result = result.mask(keys.isin(cells.MISSED - cells.NO_VALUE), "no_choice")
            _set_aside(rows, "result")
    result = result.mask((result == COMPLETED) & rows["choice"].isna(), "no_choice")
    offered = rows.filter(["left", "centre", "right"]).notna().sum(axis=1)
    result = result.mask((result == COMPLETED) & (offered == 1), "one_option")

    open_ended = (result == COMPLETED) & outcome.isin(cells.MISSED)
    others = outcome[(result == COMPLETED) & ~open_ended].unique()
    if open_ended.any() and (len(others) < 2 or (open_ended & stated).any()):
        raise InputError(
            f"{where(rows, open_ended)}: a choice was made but there is no outcome, which could "
            "mean no reward or a missed trial. Write 0 for no reward, or empty the choice too."
        )
    rows["result"] = result.mask(open_ended, "no_outcome")


def _read_rewarded(rows: pd.DataFrame, done: pd.Series) -> None:
    rewarded = rows["outcome"] == "reward"
    if "rewarded" in rows:
        given = each(rows["rewarded"], lambda cell: label_key(cell) not in cells.NO_VALUE, bool)
        differs = done & given & (cells.flags(rows, "rewarded") != rewarded)
        if differs.any():
            raise InputError(
                f"{where(rows, differs)}: 'outcome' and 'rewarded' disagree. Remove the column "
                "that is wrong, or name the right one with --column outcome=THEIRS."
            )
    rows["rewarded"] = rewarded.astype(int)


def _read_sides(rows: pd.DataFrame, done: pd.Series) -> list[str]:
    side = pd.Series(None, index=rows.index, dtype="str")
    notes = []
    if "side" in rows:
        side = each(rows["side"], lambda cell: _SIDES.get(label_key(cell)))
        given = each(rows["side"], lambda cell: label_key(cell) not in cells.NO_CHOICE, bool)
        if (odd := done & given & side.isna()).any():
            notes.append(
                f"The 'side' column is not used: it has '{first(rows['side'], odd)}'"
                ", and only left and right (or L and R) are understood."
            )
            _set_aside(rows, "side")
            side[:] = None
    if "left" in rows:
        on_left, on_right = rows["choice"] == rows["left"], rows["choice"] == rows["right"]
        named = done & rows["left"].notna()
        if (wrong := named & (on_left == on_right)).any():
            raise InputError(
                f"{where(rows, wrong)}: the choice '{first(rows['choice'], wrong)}' must be one "
                f"of two different stimuli, but left is '{first(rows['left'], wrong)}' and right "
                f"is '{first(rows['right'], wrong)}'. Correct the row, or rename 'left' and "
                "'right' if they do not name stimuli."
            )
        shown = side.mask(on_left, "left").mask(on_right, "right")
        if (wrong := named & side.notna() & (side != shown)).any():
            raise InputError(
                f"{where(rows, wrong)}: side is '{first(side, wrong)}', but the stimulus chosen "
                "was on the other side. Correct the row, or rename 'side' if it is not the side "
                "chosen."
            )
        side = shown
    if side[done].notna().all() and done.any():
        rows["side"] = side
    elif "side" in rows:
        notes.append("Some trials have no side, so the 'side' column is not used.")
        _set_aside(rows, "side")
    return notes


def _read_place(rows: pd.DataFrame, done: pd.Series) -> None:
    """Subject, session, block and trial, as far as the table gives them."""
    for name in (*BLOCK, "trial"):
        if name not in rows:
            continue
        if name == "trial":
            values = cells.numbers(rows[done], name, thousands=True)
            others = each(rows.loc[~done, name], cells.number, float)
            rows[name] = pd.concat([values, others])
        else:
            rows[name] = each(rows[name], lambda cell: cells.text(cell) or None)
        if name in ("session", "block"):
            rows[name] = rows[name].mask(each(rows[name], label_key).isin(cells.NO_VALUE))
            worded = done & rows[name].notna() & each(rows[name], cells.number, float).isna()
            if worded.sum() == 1 and done.sum() > 10:
                raise InputError(
                    f"{where(rows, worded)}: {name} is '{first(rows[name], worded)}' on this row "
                    f"alone, and a number on all others, so it would split its {name}. Correct it."
                )
        empty = rows[name].isna()
        if empty.all():
            del rows[name]
        elif (done & empty).any():
            raise InputError(
                f"{where(rows, done & empty)}: {name} is empty. Fill it in on every row, since "
                "it decides which trials belong together."
            )
        elif empty.any():
            rows[name] = rows[name].ffill().bfill()


def place_labels(column: pd.Series, *, keep_text: bool) -> pd.Series:
    """Labels of subjects, sessions or blocks: whole numbers if all are, unless `keep_text`."""
    spellings: dict[str, str] = {}
    # Spacing is kept apart here: sessions 1_11 and 11_1 are not the same.
    column = each(column, lambda cell: spellings.setdefault(str(cell).casefold(), str(cell)))
    if not keep_text and all(re.fullmatch(r"-?\d{1,18}", label) for label in column.unique()):
        return each(column, lambda label: int(label or 0), int)
    return column


def _read_probabilities(rows: pd.DataFrame) -> None:
    names = [name for name in ("p_left", "p_right", "p_chosen", "p_unchosen") if name in rows]
    for name in names:
        rows[name] = cells.numbers(rows, name)
    scale = 100 if names and (rows[names].max() > 1).all() else 1
    for name in names:
        if (wrong := (rows[name] < 0) | (rows[name] > scale)).any():
            raise InputError(
                f"{where(rows, wrong)}: {name} is {first(rows[name], wrong)}, which is not a "
                "probability. Give it between 0 and 1, or leave it empty."
            )
        rows[name] /= scale
    if {"p_left", "p_right", "side"} <= set(rows.columns):
        left = rows["side"] == "left"
        for name, mine, other in (
            ("p_chosen", "p_left", "p_right"),
            ("p_unchosen", "p_right", "p_left"),
        ):
            derived = rows[mine].where(left, rows[other]).where(rows["side"].notna())
            rows[name] = derived.fillna(rows[name]) if name in rows else derived


def _read_reaction_times(rows: pd.DataFrame) -> list[str]:
    if "rt_ms" not in rows:
        return []
    rt = cells.numbers(rows, "rt_ms", thousands=True)
    rows["rt_ms"] = rt = rt.where(np.isfinite(rt) & (rt >= 0))
    if (rt > 0).any() and rt[rt > 0].median() < _SLOWEST_IN_SECONDS:
        rows["rt_ms"] = rt * 1000
        return ["Reaction times were read as seconds."]
    return []
