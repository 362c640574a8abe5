"""What each trial offered: inferred where a table does not say, and as arrays for the models."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.arrays import Flags, Integers
from analysis.errors import InputError
from analysis.table import cell_values
from analysis.table.blocks import block_starts
from analysis.table.cell_values import cell_of, label_key, row_of
from analysis.table.headers import (
    as_flag,
    as_recode,
    header_key,
    listing,
    option_columns,
    printable,
)
from analysis.table.outcomes import rewards

MOST_INFERRED = 100
_SHORT_TABLE = 200
_NEVER_CHOSEN = "(not {})"
_REACTION = re.compile(r"rt(ms|s|\d+)?|.*(rea?ction|resp(onse)?)(time|latency|rt).*|choicert")
_MISS_CODE = re.compile(r"0|-\d+|9+")


class Offers(NamedTuple):
    """The options of each trial of a tidy table."""

    labels: list[str]
    offered: Integers  # trials x places: a number in `labels`, or -1 for an empty place
    chosen: Integers  # the place that was chosen


def offers(trials: pd.DataFrame) -> Offers:
    """What each trial of a tidy table offered. With no option columns, each block has a pair."""
    columns = option_columns(trials.columns)
    bare = pd.DataFrame(trials, copy=False)  # without the notes, which each selection would copy
    codes, seen = pd.concat([bare[name] for name in ("choice", *columns)]).array.factorize()
    choice, *places = codes.astype(np.int32).reshape(1 + len(columns), len(trials))
    labels = list(seen)
    offered = np.column_stack(places) if places else _pairs(bare, choice, labels)
    return Offers(labels, offered, np.argmax(offered == choice[:, None], axis=1).astype(np.int32))


def _pairs(trials: pd.DataFrame, choice: Integers, labels: list[str]) -> Integers:
    """Each trial's block's two labels. Made-up partners are added to `labels`."""
    opens = block_starts(trials)
    at, block = np.flatnonzero(opens), np.cumsum(opens) - 1
    pairs = np.column_stack([choice[at], np.full(len(at), -1, np.int32)])
    second = choice != choice[at][block]
    pairs[block[second], 1] = choice[second]
    if (pairs[:, 1] < 0).any():
        # Where only one label was chosen in a block, its partner is the one it had last, or next.
        subject = trials["subject"].array.take(at).factorize()[0]
        for order in (range(len(at)), reversed(range(len(at)))):
            partners: dict[tuple[int, int], int] = {}
            for b in order:
                one, other = pairs[b]
                if other < 0:
                    pairs[b, 1] = partners.get((subject[b], one), -1)
                else:
                    partners[subject[b], one], partners[subject[b], other] = other, one
        alone = pairs[:, 1] < 0
        lonely, number = np.unique(pairs[alone, 0], return_inverse=True)
        pairs[alone, 1] = len(labels) + number
        labels += [_NEVER_CHOSEN.format(labels[one]) for one in lonely]
    return pairs.take(block, axis=0)


def stated_options(
    trials: pd.DataFrame, options: str | Iterable[object], spellings: dict[str, str]
) -> dict[str, Any]:
    """The option columns that --options stands for."""
    given = options.split(",") if isinstance(options, str) else list(options)
    labels = cell_values.labels(pd.Series(given, dtype=object), spellings).dropna().tolist()
    if len(set(labels)) != len(given) or len(given) < 2:
        raise InputError(
            f"--options takes two or more different labels, as in A,B,C, not {listing(given)}."
        )
    if (wrong := ~trials["choice"].isin(labels)).any():
        label = cell_of(trials["choice"], wrong)
        raise InputError(
            f"{row_of(trials, wrong)}: the choice '{label}' is not among --options "
            f"({listing(labels)}). Add it there or, if it marks a missed trial, add "
            f"{as_recode('choice', {label: ''})}"
        )
    return {f"option_{i}": label for i, label in enumerate(labels, 1)}


def inferred_options(trials: pd.DataFrame) -> tuple[dict[str, Any], list[str]]:
    """Option columns for completed trials that have none, and notes. Pairs need no columns."""
    block = np.cumsum(block_starts(trials)) - 1
    choice, labels = trials["choice"].array.factorize()
    if len(labels) <= 2 or _labels_in(block, choice)[1].max() <= 2:
        return {}, []
    unit = block
    if "context" in trials:
        cued = pd.factorize(block * len(trials) + trials["context"].array.factorize()[0])[0]
        used, counts = _labels_in(cued, choice)
        if counts.max() > 1 and len(used) == len(_labels_in(block, choice)[0]):
            unit = cued  # No label is shared between contexts, so each has its own options.
    used, counts = _labels_in(unit, choice)
    if counts.max() > MOST_INFERRED:
        raise InputError(
            f"{row_of(trials, unit == counts.argmax())}: this block has {counts.max():,} different "
            f"choices ({listing(labels)}), and at most {MOST_INFERRED} options are inferred. Name "
            "the right column with --column choice=THEIRS, or list the options with --options."
        )
    notes = _refuse_stray_label(trials, used, counts)
    if counts.max() == len(labels):
        order = sorted(labels, key=lambda label: (np.nan_to_num(cell_values.number(label)), label))
        columns = {f"option_{i}": label for i, label in enumerate(order, 1)}
        return columns, [f"Every trial offers {len(order)} options: {listing(order, 20)}.", *notes]
    table = np.full((len(counts), max(counts.max(), 2)), None, object)
    place_in_unit = np.arange(len(used)) - (np.cumsum(counts) - counts)[used[:, 0]]
    table[used[:, 0], place_in_unit] = np.asarray(labels, object)[used[:, 1]]
    table[counts == 1, 1] = [_NEVER_CHOSEN.format(label) for label in table[counts == 1, 0]]
    offered = pd.DataFrame(table, dtype="str").take(unit).set_axis(trials.index)
    whose = "block" if unit is block else "context of a block"
    note = f"Each {whose} offers the labels that were chosen in it, up to {table.shape[1]}."
    return {f"option_{i + 1}": offered[i] for i in offered}, [note]


def _labels_in(unit: Integers, choice: Integers) -> tuple[Integers, Integers]:
    """Each pair of a unit and a label chosen in it, sorted, and how many labels each unit has."""
    count = choice.max() + 1
    used = np.column_stack(np.divmod(np.sort(pd.unique(unit * count + choice)), count))
    return used, np.bincount(used[:, 0])


def _refuse_stray_label(trials: pd.DataFrame, used: Integers, counts: Integers) -> list[str]:
    """Refuse a further label that looks like a code for a miss or a typing error, or note it."""
    choice, labels = trials["choice"].array.factorize()
    everywhere = counts.max() == len(labels)
    times = np.bincount(choice)
    earned = rewards(trials) != 0
    unrewarded = np.bincount(choice, earned) == 0
    rare = (times <= max(1, len(choice) // 500)) & (len(choice) >= 20)
    crowded = np.bincount(used[counts[used[:, 0]] > 2, 1], minlength=len(labels))
    untimed = _without_reaction_times(trials, choice)
    coded = _seldom_codes(labels, times, counts.max()) if untimed is None else untimed
    if everywhere:
        stray = unrewarded | rare | coded
    elif np.median(counts) <= 2:
        stray = (crowded > 0) & (unrewarded | coded | (times == 1))
    else:  # Where each block has several new stimuli, a poor one may well go unrewarded.
        stray = (crowded > max(2, len(counts) / 2)) & (unrewarded | coded)
    if not stray.any():
        return []
    code = np.flatnonzero(stray)[np.argmin(times[stray])]
    label = printable(labels[code])
    why = f"is made in only {times[code]:,} of the trials"
    if untimed is not None and untimed[code]:
        why = "has no reaction time"
    if unrewarded[code]:
        why = "is never rewarded"
    as_miss = f"If it marks a missed trial, add {as_recode('choice', {label: ''})}"
    # One of arms 1, 2, 3 that was tried too seldom for its lack of reward to mean anything.
    numbered = set(labels) == {str(arm + 1) for arm in range(len(labels))}
    by_chance = (1 - earned[choice != code].mean()) ** times[stray].max() > 0.05
    if everywhere and numbered and by_chance and not coded.any() and len(choice) < _SHORT_TABLE:
        return [f"The choice '{label}' {why}, but was read as an option. {as_miss}"]
    as_option = "give each trial's options in columns option_1, option_2, ..."
    if everywhere:
        listed = ",".join(sorted(map(printable, labels), key=label_key))
        as_option = f"add {as_flag('options', listed)}"
    raise InputError(
        f"{row_of(trials, choice == code)}: the choice '{label}' {why}, and would be a further "
        f"option. {as_miss}. If it is mistyped, correct it. If it is an option, {as_option}"
    )


def _without_reaction_times(trials: pd.DataFrame, choice: Integers) -> Flags | None:
    """Which label has no reaction time, or always the deadline. None if the times cannot tell."""
    name = next((name for name in trials if _REACTION.fullmatch(header_key(name))), None)
    if name is None or (rt := cell_values.numbers(trials[name]))[rt > 0].nunique() <= 2:
        return None
    distinct = rt.where(rt > 0).groupby(choice).nunique().to_numpy()
    times = np.bincount(choice)
    untimed: Flags = ((distinct == 0) & (times > 2)) | ((distinct == 1) & (times > 10))
    return untimed if untimed.sum() < 2 else None


def _seldom_codes(labels: Sequence[str], times: Integers, most: int) -> Flags:
    """Which labels are usual codes for a miss, and seldom chosen among a block's `most`."""
    ends = {"2"} if set(labels) == set("012") else ()  # Of 0, 1 and 2, either end may be the miss.
    usual = np.array([bool(_MISS_CODE.fullmatch(label)) or label in ends for label in labels])
    seldom = (times < times.sum() / most / (2 if most == 3 else 4)) & (times.sum() >= 20)
    return np.asarray(usual & seldom)
