"""Tables that could be read in two ways. Each refusal gives the options for either reading."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.table import cell_values
from analysis.table.blocks import block_numbers
from analysis.table.cell_values import SOURCE, is_text, label_key, numbers, row_of
from analysis.table.headers import (
    as_columns,
    as_flag,
    as_recode,
    header_key,
    listing,
    option_columns,
    printable,
)
from analysis.table.places import QUANTITY, sided_pairs

_PRACTICE = re.compile("practi[cs]e|warmup")
_CONTEXT = re.compile(".*pair.*|(trial|stim|stimulus|cue)?type|(cue|stim|stimulus|image)(id)?")
_REWARD = re.compile("rew|outcome|feedback|gain")
_LOG_HEADER = re.compile(r"\d+|events?(name|type)?|message|msg")
_EMPTY_PLACE = re.compile(r"0|-\d+|99+|none|nothing|blank|empty")
_FEWEST_OFFERS = 10  # A real option may go unchosen in fewer by chance.
_MOST_KINDS = 20
_MOST_CONTEXTS = 100


def is_event_log(theirs: pd.DataFrame) -> bool:
    """Whether a table holds little but times, and words for what happened then."""
    if len(theirs) < 8 or theirs.shape[1] > 4:
        return False
    columns = [numbers(column).dropna() for _, column in theirs.items()]
    worded = [len(values) < len(theirs) / 2 for values in columns]
    timed = any(each.diff().min() >= 0 and each.diff().max() not in (0, 1) for each in columns)
    # With no header, a log's first line is taken for one.
    headed = any(_LOG_HEADER.fullmatch(header_key(header)) for header in theirs)
    varied = theirs.loc[:, worded].nunique().max() > 3
    return bool(varied and ((timed and headed) or theirs.shape[1] == 1))


def refuse_missing_header(theirs: pd.DataFrame, source: str) -> None:
    """Refuse a table whose first row looks like the rows below it."""
    worded = [(h, cells) for h, cells in theirs.items() if np.isnan(cell_values.number(h))]
    if len(worded) < theirs.shape[1] and all((cells == header).any() for header, cells in worded):
        raise InputError(
            f"{source}: the header is missing, since the first row ({listing(theirs.columns)}) "
            "looks like data. Add a first line that names the columns, with 'choice' and "
            "'outcome' among them."
        )


def missing_columns(lacking: Sequence[str], headers: Sequence[str]) -> str:
    """What to say of a table that has no choice or no outcome."""
    said = (
        f"has no {' and no '.join(map(repr, lacking))} column. It has: {listing(headers, 50)}. "
        f"Name what to use with {' '.join(f'--column {name}=THEIRS' for name in lacking)}, and "
        "translate any codes with --recode NAME:FROM=TO."
    )
    for left, right in sided_pairs(headers):
        if "outcome" in lacking and _REWARD.search(header_key(left)) and "prob" not in left.lower():
            said += f" For a reward on either side: {as_columns(outcome=f'{left}+{right}')}."
        elif "choice" in lacking and not QUANTITY.search(header_key(left)):
            said += (
                f" If {left} and {right} name the stimuli, and the response is a key or side: "
                f"{as_columns(side='THEIRS', left=left, right=right)} "
                "--recode side:KEY=left,KEY=right."
            )
    return said


def subject_column(rows: pd.DataFrame) -> str | None:
    """A column `id`, if it tells subjects apart and does not merely number the rows."""
    name = next((name for name in rows.columns if header_key(name) == "id"), None)
    if name is None or not (ids := rows[name].dropna().astype("str")).duplicated().any():
        return None
    if (ids != ids.shift()).sum() > len(ids) / 2:
        raise InputError(
            f"{rows[SOURCE].iloc[0]}: '{name}' changes from row to row. If it names the subjects, "
            f"add {as_columns(subject=name)}. If all rows are one subject's, add --column subject="
        )
    return str(name)


def refuse_one_sided_outcome(rows: pd.DataFrame, header: str) -> None:
    """Refuse the rewards of one side alone, when the table has the other side's too."""
    for pair in sided_pairs(rows.columns):
        if header_key(header) in map(header_key, pair):
            raise InputError(
                f"{rows[SOURCE].iloc[0]}: '{header}' holds the outcomes of one side only. For "
                f"both, use {as_columns(outcome='+'.join(pair))}. If it holds them all, rename it."
            )


def refuse_practice(trials: pd.DataFrame, names: Iterable[str]) -> None:
    """Refuse completed trials of which some are marked as practice."""
    for name in names:
        yes = cell_values.YES | {"1"} if _PRACTICE.search(header_key(name)) else ()
        if not (yes or is_text(trials[name])):
            continue
        levels = trials[name].astype("str").fillna("")
        if len(seen := levels.unique()) > _MOST_CONTEXTS:
            continue
        real = [x for x in seen if not (_PRACTICE.match(label_key(x)) or label_key(x) in yes)]
        if 0 < len(real) < len(seen):
            only = as_flag("only", f"{name}=" + ",".join(map(printable, real)))
            raise InputError(
                f"{row_of(trials, ~levels.isin(real))}: '{name}' marks some trials as practice. "
                f"To leave them out, add {only}. To use them too, add --training."
            )


def refuse_trial_errors(trials: pd.DataFrame, names: Iterable[str]) -> None:
    """Refuse MonkeyLogic's trials that have a choice, and by its usual codes were aborted."""
    for name in names:
        if header_key(name) != "trialerror":
            continue
        codes = numbers(trials[name])
        if (aborted := codes.notna() & ~codes.isin([0, 6])).any():
            seen = ",".join(f"{code:g}" for code in sorted(codes.dropna().unique())[:20])
            usual, every = (as_flag("only", f"{name}={kept}") for kept in ("0,6", seen))
            raise InputError(
                f"{row_of(trials, aborted)}: {name} is {codes[aborted].iloc[0]:g}, yet the trial "
                "has a choice and an outcome. If only 0 (correct) and 6 (incorrect) count, add "
                f"{usual}. If all such trials do, add {every}"
            )


def refuse_coded_empty_place(trials: pd.DataFrame) -> None:
    """Refuse an option such as 0 that is never chosen, and so may mark an empty place."""
    offered = trials[option_columns(trials)]
    for label in sorted({each for name in offered for each in offered[name].dropna().unique()}):
        if not _EMPTY_PLACE.fullmatch(label_key(label)) or (trials["choice"] == label).any():
            continue
        if (there := (offered == label).any(axis=1)).sum() >= _FEWEST_OFFERS:
            emptied = " ".join(as_recode(name, {label: ""}) for name in offered)
            renamed = " ".join(as_recode(name, {label: f"option{label}"}) for name in offered)
            raise InputError(
                f"{row_of(trials, there)}: the option '{label}' is never chosen. If it marks an "
                f"empty place, as on a forced trial, add {emptied}. If it could have been chosen, "
                f"add {renamed}"
            )


def refuse_unread_forced(trials: pd.DataFrame, names: Iterable[str]) -> None:
    """Refuse trials that a column calls forced, and that would be scored as free choices."""
    scored = trials[option_columns(trials)].notna().sum(axis=1) != 1
    for name in names:
        if not is_text(trials[name]):
            continue
        kinds = trials[name].dropna().unique()
        forced = [kind for kind in kinds if label_key(kind).startswith("forced")]
        wrong = scored & trials[name].isin(forced)
        if len(forced) < len(kinds) <= _MOST_KINDS and wrong.any():
            codes = {printable(kind): int(kind in forced) for kind in kinds}
            raise InputError(
                f"{row_of(trials, wrong)}: '{name}' calls some trials forced. If the animal had no "
                f"choice in them, add {as_columns(forced=name)} {as_recode('forced', codes)}. If "
                "it had one, add --column forced="
            )


def refuse_unread_context(trials: pd.DataFrame, names: Iterable[str]) -> None:
    """Refuse bare choices, when a column seems to say which pair or cue each trial had."""
    choice = trials["choice"]
    labels = choice.nunique()
    for name in names:
        named_so = _CONTEXT.fullmatch(header_key(name))
        if not named_so and (labels < 4 or not is_text(trials[name])):
            continue
        levels = trials[name]
        count = levels.nunique()
        if not 1 < count <= min(_MOST_CONTEXTS, len(trials) / 3):
            continue
        follows_choice = levels.groupby(choice).nunique().max() == 1
        # Where each label has a level of its own, the column only describes the choice.
        if 2 * count > labels if follows_choice else not named_so:
            continue
        if levels.groupby(block_numbers(trials)).nunique().max() > 1:
            raise InputError(
                f"{trials[SOURCE].iloc[0]}: '{name}' changes within a block "
                f"({listing(levels.dropna().unique())}). If it names the pair or cue, so that each "
                f"has values of its own, add {as_columns(context=name)}. If the same "
                "options are learned throughout, add --column context="
            )
