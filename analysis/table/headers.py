"""Which of a table's headers mean which of our columns."""

import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from analysis.errors import InputError

# Our name always wins. Another name is used only where ours is absent.
OTHER_NAMES: dict[str, tuple[str, ...]] = {
    "subject": (
        *("subjid", "subjectid", "subj", "sub", "subjectname", "subjectnumber", "participant"),
        *("participantid", "animal", "animalid", "monkey", "marmoset", "mouse", "rat"),
    ),
    "session": ("sessionid", "sessionnumber", "sessionnum", "sessionno", "sess"),
    "block": ("blockid", "blocknumber", "blocknum", "blockno"),
    "trial": ("trialnumber", "trialnum", "trialno", "trialindex"),
    "choice": ("choices", "chosen"),
    "outcome": ("outcomes", "reward", "rewards", "rewarded", "feedback"),
    "side": ("choiceside", "chosenside", "sidechosen"),
    "left": ("leftstimulus", "stimulusleft", "leftstim", "stimleft"),
    "right": ("rightstimulus", "stimulusright", "rightstim", "stimright"),
    "centre": ("center",),
    "rt_ms": ("rt", "rts", "choicert", "reactiontime", "reactiontimems", "reactiontimes"),
    **dict.fromkeys(("result", "rewarded", "p_left", "p_right", "p_chosen", "p_unchosen"), ()),
    **dict.fromkeys(("training", "simulated", "phase", "protocol", "block_trials"), ()),
    **dict.fromkeys(("cues_seen_before", "fixation_latency_ms", "stimulus_rule"), ()),
}


def header_key(header: object) -> str:
    """A header without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", str(header).casefold())


def find_column(table: pd.DataFrame, name: str) -> str:
    """The column of a tidy table that a user means by `name`, however they typed it."""
    key = header_key(name)
    meant = [key, *(header_key(ours) for ours, others in OTHER_NAMES.items() if key in others)]
    present = {header_key(column): str(column) for column in table.columns}
    for candidate in meant:
        if candidate in present:
            return present[candidate]
    raise InputError(f"The table has no column '{name}'. It has: {listing(table.columns, 50)}.")


def listing(values: Iterable[object], most: int = 8) -> str:
    """Values for a message, cut short when there are many."""
    words = [str(value)[:60] for value in values]
    return ", ".join(words[:most]) + (", ..." if len(words) > most else "")


def checked_mapping(columns: Mapping[str, str] | None) -> dict[str, str]:
    """The user's NAME=THEIRS pairs, with each NAME in our spelling."""
    spelling = {key: ours for ours, others in OTHER_NAMES.items() for key in others}
    spelling |= {header_key(ours): ours for ours in OTHER_NAMES}
    spelling["rewarded"] = "outcome"
    for name in columns or {}:
        if header_key(name) not in spelling:
            raise InputError(
                f"'{name}' is not a column that choicerig reads. In --column NAME=THEIRS our "
                f"name comes first, and is one of: {listing(OTHER_NAMES, 50)}."
            )
    return {spelling[header_key(name)]: theirs for name, theirs in (columns or {}).items()}


def header_score(cells: Sequence[object], columns: Mapping[str, str]) -> int:
    """How many of our columns a row names. The header is the first row with the most."""
    keys = {header_key(cell) for cell in cells} - {""}
    return sum(
        not keys.isdisjoint((header_key(ours), header_key(columns.get(ours, "")), *others))
        for ours, others in OTHER_NAMES.items()
        if ours != "rewarded"
    )


def our_names(
    headers: Sequence[object], columns: Mapping[str, str], source: str
) -> tuple[list[str], list[str]]:
    """The name that each column takes, and notes on those that were renamed."""
    given = [str(header).strip() for header in headers]
    keys = [header_key(header) for header in given]
    taken: dict[int, str] = {}

    def take(ours: str, wanted: Iterable[str]) -> bool:
        found = [i for i, key in enumerate(keys) if key in wanted and i not in taken]
        exact = [i for i in found if given[i] == columns.get(ours)]
        found = exact or found
        if len(found) > 1:
            raise InputError(
                f"{source}: more than one column could be '{ours}': "
                f"{listing(given[i] for i in found)}. Remove or rename the others, or name "
                f"one with --column {ours}=THEIRS."
            )
        taken.update(dict.fromkeys(found, ours))
        return bool(found)

    for ours, theirs in columns.items():
        if not take(ours, {header_key(theirs)}):
            raise InputError(
                f"{source} has no column '{theirs}' to read as '{ours}'. It has: "
                f"{listing(given, 50)}."
            )
    for ours in OTHER_NAMES:
        if (
            ours not in columns
            and (ours != "rewarded" or "outcome" in keys)
            and not (ours == "rewarded" and "outcome" in columns)
        ):
            take(ours, {header_key(ours)})
    for ours, others in OTHER_NAMES.items():
        if ours not in taken.values():
            take(ours, set(others))
    if "outcome" not in taken.values():
        taken = {i: "outcome" if ours == "result" else ours for i, ours in taken.items()}

    names: list[str] = []
    for i, header in enumerate(given):
        name = taken.get(i, header)
        while i not in taken and (name in OTHER_NAMES or name in names):
            name += "_as_given"
        names.append(name)
    renamed = [
        f"'{given[i]}' as {ours}" for i, ours in taken.items() if keys[i] != header_key(ours)
    ]
    return names, [f"Columns read: {', '.join(renamed)}."] if renamed else []
