"""The options on offer and the one chosen, as a table names them in its columns."""

from itertools import combinations

import pandas as pd

from analysis.errors import InputError
from analysis.table import cell_values
from analysis.table.cell_values import NO_CHOICE, cell_of, is_among, label_key, map_cells, row_of
from analysis.table.headers import SIDES, as_columns, as_recode, listing, option_columns
from analysis.table.places import SIDE_WORDS, as_places, from_left

_UNPLACED = "__unplaced"


def read_options(rows: pd.DataFrame, *, ours: bool) -> list[str]:
    """Spell the options and `choice` alike, with a place read as its stimulus. Returns notes."""
    spellings: dict[str, str] = {}
    notes = _keep_usable_columns(rows, ours=ours)
    columns = option_columns(rows)
    for name in columns:
        rows[name] = cell_values.labels(rows[name], spellings, cell_values.NO_VALUE, exact=ours)
    offered = set(spellings)
    by_side = "choice" not in rows
    given = rows["side" if by_side else "choice"]
    choice = cell_values.labels(given, spellings, NO_CHOICE - offered, exact=ours)
    places = {label_key(name): name for name in columns}
    places |= {word: side for word, side in SIDE_WORDS.items() if side in columns}
    chosen = {label_key(label) for label in choice.dropna().unique()}
    if by_side or (chosen & places.keys() and not chosen & offered):
        place = map_cells(choice, lambda label: places.get(label_key(label)))
        for name in columns:
            choice = choice.mask((place == name) & rows[name].notna(), rows[name])
        # A code that is no place must not pass for a stimulus that happens to have that name.
        rows[_UNPLACED] = place.isna()
        notes.append("Choices are given as places, and were read as the stimulus in that place.")
    rows["choice"] = choice
    return notes


def _keep_usable_columns(rows: pd.DataFrame, *, ours: bool) -> list[str]:
    filled = {}
    for name in option_columns(rows):
        filled[name] = cell_values.labels(rows[name], {}, cell_values.NO_VALUE, exact=ours).notna()
        if not filled[name].any():
            del rows[name], filled[name]
    sides = [name for name in filled if name in SIDES]
    numbered = [name for name in filled if name not in SIDES]
    unused = [group[0] for group in (sides, numbered) if len(group) == 1 and not ours]
    if not unused and sides and numbered:
        on_sides = pd.DataFrame(filled)[sides].sum(axis=1)
        in_numbered = pd.DataFrame(filled)[numbered].sum(axis=1)
        if (both := (on_sides > 0) & (in_numbered > 0)).any():
            unused = sides if (in_numbered > on_sides)[both].any() else numbered
    for name in unused:
        cell_values.set_aside(rows, name)
    return [f"Not read as options on offer: {listing(unused)}."] if unused else []


def check_choices(rows: pd.DataFrame, done: pd.Series) -> None:
    """Refuse a completed trial whose choice is not exactly one of the options on offer."""
    columns = option_columns(rows)
    for name in ("choice", *columns):
        for label in filter(cell_values.SPREADSHEET_ERROR.fullmatch, rows[name].dropna().unique()):
            message = f"{name} is '{label}', a spreadsheet's error. Correct the cell."
            cell_values.refuse_rows(rows, done & (rows[name] == label), message)
    unplaced = rows.pop(_UNPLACED) if _UNPLACED in rows else False
    if not columns:
        return
    named = done & rows[columns].notna().any(axis=1)
    matches = sum((rows[name] == rows["choice"]).astype(int) for name in columns)
    if (wrong := named & ((matches == 0) | unplaced)).any():
        raise InputError(f"{row_of(rows, wrong)}: {_not_on_offer(rows, named, wrong)}")
    for one, other in combinations(columns, 2):
        if (wrong := done & (rows[one] == rows[other])).any():
            raise InputError(
                f"{row_of(rows, wrong)}: {one} and {other} are both '{cell_of(rows[one], wrong)}'. "
                "Correct the row or, if there was only one option, empty one of the two cells."
            )


def _not_on_offer(rows: pd.DataFrame, named: pd.Series, wrong: pd.Series) -> str:
    columns = option_columns(rows)
    choice = cell_of(rows["choice"], wrong)
    on_offer = rows.loc[wrong, columns].iloc[0].dropna()
    said = f"the choice '{choice}' is not among the options on offer ({listing(on_offer)})."
    by_side = "side" in rows and cell_of(map_cells(rows["side"], cell_values.text), wrong) == choice
    name = "side" if by_side else "choice"
    if wrong.sum() < named.sum() / 4:
        as_miss = as_recode(name, {choice: ""})
        return f"{said} Correct the row or, if that marks a missed trial, add {as_miss}"
    codes = rows.loc[named, "choice"].unique()
    unused = as_columns(**dict.fromkeys(columns, ""))
    recoded = f"{as_places(name, from_left(codes), columns[:8])} (exchange them if need be)"
    return (
        f"{said} If {listing(codes)} are keys or places, add {recoded}. If {listing(columns)} do "
        f"not name the stimuli, use {'--column choice=THEIRS ' if name == 'side' else ''}{unused}"
    )


def read_sides(rows: pd.DataFrame, done: pd.Series) -> list[str]:
    """Set `side`, if it is known for every completed trial. Returns notes."""
    side = pd.Series(None, index=rows.index, dtype="str")
    notes = []
    if "side" in rows:
        side = map_cells(rows["side"], lambda cell: SIDE_WORDS.get(label_key(cell)))
        if (odd := done & side.isna() & ~is_among(rows["side"], NO_CHOICE)).any():
            notes.append(
                f"The 'side' column is not used: it has '{cell_of(rows['side'], odd)}', and only "
                "left, centre and right are understood. --recode side:FROM=TO translates it."
            )
            cell_values.set_aside(rows, "side")
            side[:] = None
    for name in SIDES:
        if name not in rows:
            continue
        chosen = rows["choice"] == rows[name]
        if (wrong := done & chosen & side.notna() & (side != name)).any():
            raise InputError(
                f"{row_of(rows, wrong)}: side is '{cell_of(side, wrong)}', but the stimulus "
                f"chosen is under '{name}'. Correct the row or, if that column is not the "
                "side chosen, add --column side="
            )
        side = side.mask(chosen, name)
    if side[done].notna().all() and done.any():
        rows["side"] = side
    elif "side" in rows:
        notes.append("Some trials have no side, so the 'side' column is not used.")
        cell_values.set_aside(rows, "side")
    return notes
