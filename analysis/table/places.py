"""Choices that are places or keys, in a table whose other columns say which stimulus was there."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.table import cell_values
from analysis.table.blocks import block_numbers
from analysis.table.cell_values import SOURCE, cell_of, is_among, label_key, map_cells, row_of
from analysis.table.headers import as_columns, as_flag, header_key, listing, printable

SIDE_WORDS = {"left": "left", "l": "left", "right": "right", "r": "right"}
SIDE_WORDS |= dict.fromkeys(("centre", "center", "middle"), "centre")
QUANTITY = re.compile("^[pq](.|left|right)$|prob|rew|(?<!i)mag|amount|val|bait|time|lick|contrast")
_KEYS_FROM_LEFT = "1qaz2wsx3edc4rfv5tgb6yhn7ujm8ik,9ol.p;/"
_PLACE_NAMES = ("123456789", "012345678", "abcdefghi", ("top", "bottom"), ("upper", "lower"))
_STIMULUS = re.compile("stim|im(a?g)|pic(?!k)|shape|colou?r|symbol|fractal|object|cue|face")
_POSITION = re.compile("(.+?)(?:side|position|pos|location|loc)")
_ANSWER = re.compile("corr|targ|best|better|good|high|prev|last|next")
_Found = Iterator[tuple[Sequence[str], str]]  # columns, and the options that would read them


def sided_pairs(headers: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Headers that differ only by left and right, as `arm_left` and `arm_right`, or `stimL`."""
    by_key = {header_key(header): header for header in headers}
    for key, header in by_key.items():
        mirrored = (key.replace("left", "right"), re.sub("l$", "r", key), re.sub("^l", "r", key))
        yield from ((header, by_key[other]) for other in mirrored if other in by_key.keys() - {key})


def from_left(labels: Iterable[object]) -> list[str]:
    """Keys or codes in their likeliest order from left to right."""

    def position(label: str) -> tuple[float, int, str]:
        value = cell_values.number(label)
        return np.nan_to_num(value), _KEYS_FROM_LEFT.find(label.casefold()), label.casefold()

    return sorted({printable(cell_values.text(label)) for label in labels}, key=position)


def as_places(name: str, codes: Sequence[str], places: Sequence[str] = ("left", "right")) -> str:
    """The option that turns each key or code into its place."""
    codes = codes if len(codes) == len(places) else ["KEY"] * len(places)
    return as_flag("recode", f"{name}:" + ",".join(map("{}={}".format, codes, places)))


def complete_the_pair(rows: pd.DataFrame, mapped: Container[str]) -> list[str]:
    """Fill in `left` and `right` where the table places only one of two stimuli. Returns notes."""
    sides = [side for side in ("left", "right") if side in rows]
    if "its_side" in rows:
        given = map_cells(rows.pop("its_side"), label_key)
        side = map_cells(given, SIDE_WORDS.get)
        if (odd := ~side.isin(["left", "right"]) & ~given.isin(cell_values.NO_VALUE)).any():
            raise InputError(
                f"{row_of(rows, odd)}: its_side is '{cell_of(given, odd)}'. Say which is left and "
                "which is right, with --recode its_side:CODE=left,CODE=right"
            )
        one = rows.pop("one_stimulus") if "one_stimulus" in rows else pd.Series("A", rows.index)
    elif len(sides) == 1 and sides[0] in mapped and _are_sides(rows.get("choice", [])):
        one, side = rows[sides[0]], pd.Series(sides[0], rows.index)
    else:
        return []
    one = cell_values.labels(one, {}, cell_values.NO_VALUE)
    block = block_numbers(rows)
    chose = ~is_among(rows.get("choice", side), cell_values.NO_CHOICE)
    if (unknown := chose & (one.isna() | side.isna())).any():
        raise InputError(f"{row_of(rows, unknown)}: the stimulus or its side is empty. Fill it in.")
    if (many := one.groupby(block).transform("nunique") > 2).any():
        raise InputError(
            f"{row_of(rows, many)}: this block has more than two stimuli "
            f"({listing(one[many].unique())}), so one does not tell the other. Correct any that "
            "is mistyped, or give both in columns named left and right."
        )
    pairs = one.groupby(block if one.nunique() > 2 else block * 0)
    low, high = pairs.transform("min"), pairs.transform("max")
    other = low.where(one != low, high).where(low != high, "(not " + one + ")")
    for name in ("left", "right"):
        rows[name] = one.where(side == name, other).where(side.notna() & one.notna())
    return ["One stimulus's side is given, so the other of the pair was put on the other side."]


def _are_sides(cells: Sequence[object]) -> bool:
    keys = {label_key(cell) for cell in pd.Series(cells).dropna().unique()} - cell_values.NO_CHOICE
    return bool(keys) and keys <= {"left", "right", "l", "r"}


def refuse_places_as_stimuli(trials: pd.DataFrame, names: Sequence[str]) -> None:
    """Refuse bare choices, when other columns say which stimulus was in which place."""
    trials = trials.assign(__block=block_numbers(trials))
    names = [name for name in names if not QUANTITY.search(header_key(name))]
    labels = trials["choice"].unique()
    for find in (_column_for_each_place, _column_for_one_stimulus):
        for columns, remedy in find(trials, names, from_left(labels)):
            raise InputError(
                f"{trials[SOURCE].iloc[0]}: the choices are {listing(labels)}, while the stimuli "
                f"seem to be given by {' and '.join(map(printable, columns))}. If those stimuli "
                f"are what is learned, add {remedy}. If the choices themselves are the options on "
                f"every trial, add {as_flag('options', ','.join(map(printable, labels[:50])))}"
            )


def _moves(trials: pd.DataFrame, name: str) -> bool:
    """Whether a column's labels change within a block, and are not merely the choice again."""
    cells = trials[name]
    if cells.dtype == float and (cells.dropna() % 1 != 0).any():
        return False
    return all(cells.groupby(trials[key]).nunique().max() > 1 for key in ("__block", "choice"))


def _families(names: Sequence[str], labels: Sequence[str]) -> Iterator[list[str]]:
    """Headers that differ only by a place, such as `stim1` and `stim2`, in the order of labels."""
    by_key = {header_key(name): name for name in names}
    for places in (list(map(header_key, labels)), *(row[: len(labels)] for row in _PLACE_NAMES)):
        for key in by_key if len(set(places)) == len(labels) > 1 and all(places) else ():
            for found in re.finditer(re.escape(places[0]), key):
                before, after = key[: found.start()], key[found.end() :]
                family = [before + place + after for place in places]
                if len(before + after) > 1 and all(member in by_key for member in family):
                    yield [by_key[member] for member in family]


def _column_for_each_place(trials: pd.DataFrame, names: list[str], labels: list[str]) -> _Found:
    """Columns that list the stimuli place by place."""
    choice = map_cells(trials["choice"], label_key)
    found = [(pair, ["left", "right"]) for pair in sided_pairs(names)]
    numbered = [f"option_{i + 1}" for i in range(len(labels))]
    for columns, places in (*found, *((family, numbered) for family in _families(names, labels))):
        if not _moves(trials, columns[0]):
            continue
        cells = [map_cells(trials[name], label_key) for name in columns]
        # Amounts on offer are often equal, but a stimulus is never in two places.
        if (cells[0] == cells[1]).mean() > (0.5 if places[0] == "left" else 0.02):
            continue
        one_set = cells[0].isin(cells[1]).mean() > 0.9 and cells[0].nunique() < len(trials) / 5
        if not (places[0] == "left" or one_set or _STIMULUS.search(header_key(columns[0]))):
            continue
        remedy = as_columns(**dict(zip(places, columns, strict=True)))
        on_offer = pd.concat([choice == column for column in cells], axis=1).any(axis=1).all()
        if on_offer and not all(label.isdigit() and int(label) <= len(places) for label in labels):
            shown_in = pd.concat(cells).groupby(pd.concat([trials["__block"]] * len(cells)))
            if shown_in.nunique().max() == len(cells):
                continue  # The choices name the stimuli, and all of them are always on offer.
        elif not (places[0] == "left" and _are_sides(labels)):
            remedy += f" {as_places('choice', labels, places)} (exchange them if need be)"
        yield columns, remedy


def _column_for_one_stimulus(trials: pd.DataFrame, names: list[str], labels: list[str]) -> _Found:
    """Columns that name the stimulus chosen, or place one of two."""
    are_keys = all(re.fullmatch(r"-?\d|[c-z]", label_key(label)) for label in labels)
    if not (_are_sides(labels) or (are_keys and "side" not in trials)):
        return
    as_sides = "" if _are_sides(labels) else f" {as_places('choice', labels)}"
    paired = {name for pair in sided_pairs(names) for name in pair}

    def is_pair(name: str) -> bool:
        return bool(trials[name].groupby(trials["__block"]).nunique().max() <= 2)

    for name in names:
        key = header_key(name)
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
        side = next((word for word in words if word in ("left", "right")), None)
        chosen = re.search("chos|choice|picked|selected", key) and _STIMULUS.search(key)
        position = _POSITION.fullmatch(key)
        if not (chosen or side or position) or name in paired or not _moves(trials, name):
            continue
        if chosen and not (side or position or _ANSWER.search(key)):
            yield [name], as_columns(choice=name) + " (in place of any other choice)"
        elif len(labels) != 2 or not is_pair(name):
            continue
        elif side and not _ANSWER.search(key):
            yield [name], as_columns(**{side: name}) + as_sides
        elif position and trials[name].nunique() == 2:
            stem = position[1]
            alike = [n for n in names if n != name and header_key(n).startswith(stem)]
            named = [n for n in alike if _STIMULUS.search(header_key(n)) and is_pair(n)][:1]
            if named or not _ANSWER.search(key):
                remedy = "".join(f"{as_columns(one_stimulus=n)} " for n in named)
                yield [*named, name], remedy + _as_its_side(trials, name, labels[0]) + as_sides


def _as_its_side(trials: pd.DataFrame, name: str, left_choice: str) -> str:
    """The options that read a column of positions. A code is the side more often chosen with it."""
    leftward = (trials["choice"] == left_choice).groupby(trials[name]).mean()
    codes = [cell_values.text(code) for code in leftward.sort_values(ascending=False).index]
    recoded = "" if _are_sides(codes) else f" {as_places('its_side', codes)}"
    return as_columns(its_side=name) + recoded
