"""How each attempt ended: whether it counts, and what it earned."""

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.errors import InputError
from analysis.table import cell_values
from analysis.table.cell_values import MISSED, cell_of, is_among, label_key, map_cells, row_of
from analysis.table.headers import as_recode, listing, option_columns, printable

COMPLETED = "completed"
ABORTS = ("no_fixation", "broke_fixation", "no_choice", "broke_choice", "rig_fault")
_RESULTS = {label_key(result): result for result in (COMPLETED, *ABORTS)} | {"complete": COMPLETED}
_OTHER_ABORTS = (cell_values.NO_CHOICE - cell_values.NO_VALUE - {"none"}) | {
    *("nofix", "fixbreak", "fixationbreak", "brokefix", "breakfix", "breakfixation", "fault"),
    *("earlyresponse", "lateresponse", "tooearly", "incomplete", "oneoption", "nooutcome"),
}
_REWARDED = cell_values.YES | {"reward", "rewarded", "win", "won", "gain", "juice", "hit"}
_UNREWARDED = cell_values.NO | {"none", "nothing", "noreward", "nonreward", "unrewarded"}
_UNREWARDED |= {"notrewarded", "nonrewarded", "nowin", "nojuice", "neutral"}
_PUNISHED = {"punishment", "punished", "punish", "loss", "lose", "lost"}
_WORDS = dict.fromkeys(_REWARDED, 1) | dict.fromkeys(_UNREWARDED, 0) | dict.fromkeys(_PUNISHED, -1)
_KINDS = pd.array(["punishment", "none", "reward"], dtype="str")


def rewards(trials: pd.DataFrame) -> Floats:
    """R on each trial of a tidy table: 1 or 0, or the outcome's own number if it is graded."""
    name = "graded_outcome" if "graded_outcome" in trials else "rewarded"
    return np.asarray(trials[name], dtype=float)


def amounts(column: pd.Series) -> pd.Series:
    """Outcomes as numbers, with 1, 0 or -1 for a word."""
    values = cell_values.numbers(column)
    words = column[values.isna()]
    return values.fillna(map_cells(words, lambda word: _WORDS.get(label_key(word)), float))


def read_results(rows: pd.DataFrame, missed: pd.Series, *, ours: bool, mapped: bool) -> None:
    """Give every attempt a `result`. In a table of `ours`, any name but `completed` is an abort."""
    values = cell_values.numbers(rows["outcome"])
    no_outcome = values.isna() & ~cell_values.unreadable(rows["outcome"], values, MISSED)
    missed = missed | rows["choice"].isna()
    result = pd.Series(COMPLETED, index=rows.index, dtype="str")
    stated = False
    if "result" in rows and (ours or mapped or is_among(rows["result"], _RESULTS).any()):
        result = map_cells(rows["result"], _result)
        stated = ~is_among(rows["result"], {""})
        unknown = stated & ~is_among(rows["result"], {*_RESULTS, *_OTHER_ABORTS})
        if not ours and (wrong := unknown & ~no_outcome & ~missed).any():
            word = cell_of(rows["result"], wrong)
            raise InputError(
                f"{row_of(rows, wrong)}: the result '{word}' does not say whether the trial "
                f"counts. If it does, add {as_recode('result', {word: COMPLETED})}. If it is an "
                f"abort, add {as_recode('result', {word: 'aborted'})}. The unknown results are: "
                f"{listing(rows.loc[wrong, 'result'].unique())}."
            )
    elif "result" in rows:
        missed |= is_among(rows["result"], MISSED - cell_values.NO_VALUE)
        cell_values.set_aside(rows, "result")
    result = result.mask((result == COMPLETED) & missed, "no_choice")
    if offers := option_columns(rows):
        alone = rows[offers].notna().sum(axis=1) == 1
        # Among choices, a trial of one option is a forced trial, and stays unless it is training.
        if not alone[result == COMPLETED].all():
            alone &= rows.get("training", False)
        result = result.mask((result == COMPLETED) & alone, "one_option")

    open_ended = (result == COMPLETED) & no_outcome
    if open_ended.any():
        others = map_cells(rows.loc[(result == COMPLETED) & ~no_outcome, "outcome"], label_key)
        if others.nunique() < 2 or (open_ended & stated).any():
            cell = cell_of(rows["outcome"].astype("str").fillna(""), open_ended)
            raise InputError(
                f"{row_of(rows, open_ended)}: a choice was made but there is no outcome. If that "
                f"means no reward, add {as_recode('outcome', {cell: 0})}. If it means a "
                f"missed trial, add {as_recode('outcome', {cell: ''})}"
            )
    rows["result"] = result.mask(open_ended, "no_outcome")


def _result(cell: object) -> str:
    return _RESULTS.get(label_key(cell) or COMPLETED, cell_values.text(cell))


def read_outcomes(rows: pd.DataFrame, done: pd.Series, *, graded: bool, ours: bool) -> list[str]:
    """Set `outcome` and `rewarded`, and `graded_outcome` if it is asked for or given, in which case
    it decides the other two. Returns notes."""
    given = rows["outcome"]
    worded = cell_values.numbers(given).isna()
    values = amounts(given).where(done, 0.0)
    if values.isna().any():
        _refuse_word(rows, values.isna())
    if "graded_outcome" in rows:
        stated = cell_values.numbers(rows["graded_outcome"]).where(done)
        if not graded and stated.isna().all():
            del rows["graded_outcome"]
        else:
            if not (ours or graded):
                problem = "graded_outcome has no number, though other rows do."
                remedy = "Fill it in or, to use the outcome there, add --graded."
                cell_values.refuse_rows(rows, done & stated.isna(), f"{problem} {remedy}")
            values = stated.fillna(values if graded else (values > 0) * 1.0)
            graded = True
    if graded:
        rows["graded_outcome"] = values.where(done)
    else:
        _refuse_unclear_amounts(rows, values.where(done & ~worded))
    sign = np.sign(values).astype(int)
    rows["outcome"] = _KINDS.take(sign.to_numpy() + 1)
    if "rewarded" in rows:
        said = done & ~is_among(rows["rewarded"], cell_values.NO_VALUE)
        differs = said & (cell_values.flags(rows, "rewarded") != (sign > 0))
        remedy = "Name the right one with --column outcome=outcome or --column outcome=rewarded."
        cell_values.refuse_rows(rows, differs, f"'outcome' and 'rewarded' disagree. {remedy}")
    rows["rewarded"] = (sign > 0).astype(int)
    if not done.any():
        return []
    if graded:
        low, high = values[done].min(), values[done].max()
        return [f"Outcomes are graded: each is its own number, from {low:g} to {high:g}."]
    read_as: dict[str, dict[str, None]] = {"reward": {}, "no reward": {}}
    for row in given[done].drop_duplicates().index:
        kind = ("no reward", "reward", "punishment (no reward)")[sign[row]]
        cell = cell_values.text(given[row]).casefold() if worded[row] else f"{values[row]:g}"
        read_as.setdefault(kind, {})[cell] = None
    note = "; ".join(f"{listing(seen)} as {kind}" for kind, seen in read_as.items() if seen)
    return [f"Outcomes read: {note}."]


def _refuse_word(rows: pd.DataFrame, unknown: pd.Series) -> None:
    cells = rows["outcome"][unknown].unique()
    words = {label_key(cell): printable(cell_values.text(cell)) for cell in cells}
    word = next(iter(words.values()))
    if words.keys() <= {"correct", "incorrect", "wrong", "error"}:
        codes = {words[key]: int(key == "correct") for key in sorted(words)}
        remedy = f"If it is the feedback that was given, add {as_recode('outcome', codes)}"
    else:
        reward, none, miss = (as_recode("outcome", {word: new}) for new in (1, 0, ""))
        remedy = (
            f"If it is a reward, add {reward}. If it is not, add {none}. If it marks a missed "
            f"trial, add {miss}"
        )
    raise InputError(
        f"{row_of(rows, unknown)}: the outcome '{word}' does not say whether the trial was "
        f"rewarded (not understood: {listing(words.values())}). {remedy}"
    )


def _refuse_unclear_amounts(rows: pd.DataFrame, values: pd.Series) -> None:
    seen = np.sort(values.dropna().unique())
    gains, losses = seen[seen > 0], seen[seen < 0]
    lopsided = len(gains) and len(losses) and 0 in seen and gains[0] != -losses[0]
    if len(gains) < 2 and len(losses) < 2 and not lopsided:
        return
    rarest = values[values.isin(gains if len(gains) > 1 else losses)].value_counts().idxmin()
    place = row_of(rows, values == rarest)
    if seen.tolist() == [1, 2]:
        raise InputError(
            f"{place}: outcomes are coded 1 and 2, which does not say which is the reward. If it "
            "is 1, add --recode outcome:2=0. If it is 2, add --recode outcome:1=0. If they are "
            "amounts, add --graded."
        )
    remedy = "If the amounts matter, add --graded."
    if len(seen) <= 8:
        codes = ",".join(f"{value:.15g}={int(value > 0)}" for value in seen if value)
        remedy += (
            f" If only reward or none does, add --recode outcome:{codes}. If {rarest:g} marks a "
            f"missed trial, add --recode outcome:{rarest:.15g}="
        )
    raise InputError(f"{place}: outcomes are graded ({listing(f'{a:g}' for a in seen)}). {remedy}")
