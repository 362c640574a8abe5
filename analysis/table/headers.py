"""Which of a table's headers mean which of our columns."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice

import pandas as pd

from analysis.errors import InputError

# Our name always wins. Another name is used only where ours is absent.
OTHER_NAMES: dict[str, tuple[str, ...]] = {
    "subject": (
        *("subjid", "subjectid", "subj", "sub", "subjectname", "subjectnumber", "participant"),
        *("participantid", "animal", "animalid", "monkey", "marmoset", "mouse", "rat"),
        *("ppt", "pid", "sid", "mouseid", "ratid", "monkeyid", "subjectnr"),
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
    "forced": ("isforced", "forcedtrial", "forcedtrials"),
    "rt_ms": ("rt", "rts", "choicert", "reactiontime", "reactiontimems", "reactiontimes"),
    **dict.fromkeys(("result", "rewarded", "p_left", "p_right", "p_chosen", "p_unchosen"), ()),
    **dict.fromkeys(("training", "simulated", "phase", "protocol", "block_trials"), ()),
    **dict.fromkeys(("cues_seen_before", "fixation_latency_ms", "stimulus_rule"), ()),
    **dict.fromkeys(("context", "graded_outcome", "source_row", "one_stimulus", "its_side"), ()),
}
SIDES = ("left", "centre", "right")
Score = Callable[[Sequence[object]], int]  # how like a header a row is


@lru_cache(4096, typed=True)
def header_key(header: Hashable) -> str:
    """A header without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", str(header).casefold())


_MEANING = {header_key(ours): ours for ours in OTHER_NAMES} | {
    key: ours for ours, others in OTHER_NAMES.items() for key in others
}


def meaning(header: Hashable) -> str | None:
    """Which of our columns a header stands for, if any: `Option 2` stands for `option_2`."""
    numbered = re.fullmatch(r"option0*(\d{1,4})", header_key(header))
    return f"option_{numbered[1]}" if numbered else _MEANING.get(header_key(header))


def option_columns(names: Iterable[object]) -> list[str]:
    """Those of our columns that hold the options on offer: the sides, then the numbered ones."""
    present = set(map(str, names))
    numbered = [name for name in present if re.fullmatch(r"option_\d+", name)]
    return [side for side in SIDES if side in present] + sorted(numbered, key=lambda n: int(n[7:]))


def is_ours(name: str) -> bool:
    """Whether a column of this name has a meaning to choicerig."""
    return name in OTHER_NAMES or name == meaning(name)


def find_column(table: pd.DataFrame, name: str) -> str:
    """The column of a tidy table that a user means by `name`, however they typed it."""
    present = {header_key(column): str(column) for column in table.columns}
    for key in map(header_key, (name, meaning(name) or name)):
        if key in present:
            return present[key]
    raise InputError(f"The table has no column '{name}'. It has: {listing(table.columns, 50)}.")


def listing(values: Iterable[object], most: int = 8) -> str:
    """Values for a message, cut short when there are many."""
    words = [printable(value) for value in islice(values, most + 1)]
    return ", ".join(words[:most]) + (", ..." if len(words) > most else "")


def printable(value: object, most: int = 60) -> str:
    """A cell or header for a message: short, and with nothing that a terminal would act on."""
    return "".join(letter if letter.isprintable() else " " for letter in str(value)[:most])


def as_flag(name: str, value: str) -> str:
    """An option as it can be pasted into a shell."""
    if re.fullmatch(r"[\w=:,.+/-]+", value):
        return f"--{name} {value}"
    return f"--{name} '{value}'" if re.search('[$`!"]', value) else f'--{name} "{value}"'


def as_columns(**headers: str) -> str:
    """The options that read these headers as our columns."""
    return " ".join(as_flag("column", f"{ours}={theirs}") for ours, theirs in headers.items())


def as_recode(name: str, codes: Mapping[str, object]) -> str:
    """The option that rewrites these values of a column."""
    return as_flag("recode", f"{name}:" + ",".join(f"{old}={new}" for old, new in codes.items()))


def our_name(name: str) -> str:
    """The NAME of --column NAME=THEIRS, in our spelling."""
    if ours := meaning(name):
        return ours
    raise InputError(
        f"'{name}' is not a column that choicerig reads. In --column NAME=THEIRS our "
        f"name comes first, and is one of: {listing(OTHER_NAMES, 50)}, option_1, ..."
    )


def header_score(cells: Sequence[object], asked_for: Iterable[str] = ()) -> int:
    """How many of our columns a row names. The header is the first row with the most."""
    keys = {header_key(cell) for cell in cells} - {""}
    mapped = {header_key(part) for theirs in asked_for for part in theirs.split("+")}
    return len(keys & mapped) + len({_MEANING[key] for key in keys - mapped if key in _MEANING})


def mapped_columns(given: Sequence[str], theirs: str) -> list[int]:
    """Which headers THEIRS names: one, or several joined by +. Empty if one of them is absent."""
    places = []
    for wanted in [theirs] if theirs in given else theirs.split("+"):
        alike = [i for i, header in enumerate(given) if header_key(header) == header_key(wanted)]
        found = [i for i in alike if given[i] == wanted.strip()] or alike
        if not found:
            return []
        if len(found) > 1:
            raise InputError(
                f"More than one column could be '{wanted}': {listing(given[i] for i in alike)}. "
                "Rename the others."
            )
        places += found
    return places


def recognised(given: Sequence[str], columns: Mapping[str, str], source: str) -> dict[int, str]:
    """Our name for each header that has one, leaving aside the names and headers in `columns`."""
    keys = [header_key(header) for header in given]
    mapped = {i for theirs in columns.values() for i in mapped_columns(given, theirs)}
    taken: dict[int, str] = {}

    def take(ours: str, wanted: Sequence[str]) -> None:
        if ours in columns or ours in taken.values():
            return
        found = [i for i, key in enumerate(keys) if key in wanted and i not in {*taken, *mapped}]
        if ours == "rt_ms":  # No fit depends on it, so the likeliest will do.
            found = sorted(found, key=lambda i: wanted.index(keys[i]))[:1]
        if len(found) > 1:
            remedy = f"Name the one to use, as in {as_columns(**{ours: given[found[0]]})}."
            if given.count(given[found[0]]) > 1:
                remedy = "Rename all but one."
            raise InputError(
                f"{source}: more than one column could be '{ours}': "
                f"{listing(given[i] for i in found)}. {remedy}"
            )
        taken.update(dict.fromkeys(found, ours))

    for ours in OTHER_NAMES:
        if ours != "rewarded" or "outcome" in taken.values():
            take(ours, [header_key(ours)])
    for key in keys:
        if (option := meaning(key)) and option not in OTHER_NAMES:
            take(option, [key])
    for ours, others in OTHER_NAMES.items():
        take(ours, others)
    if "outcome" not in {*taken.values(), *columns}:
        taken = {i: "outcome" if ours == "result" else ours for i, ours in taken.items()}
    return taken
