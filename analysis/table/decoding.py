"""One table's rows, from the lab's headers and codings to ours."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

from analysis.errors import InputError
from analysis.labels import counted
from analysis.table import ambiguities, cell_values, editing, headers, places
from analysis.table.blocks import BLOCK, read_blocks
from analysis.table.cell_values import ROW, SOURCE, cell_of, map_cells, row_of
from analysis.table.headers import header_key, listing, meaning, option_columns
from analysis.table.options import check_choices, read_options, read_sides
from analysis.table.outcomes import COMPLETED, read_outcomes, read_results

StimulusRule = Literal["named", "per-block"]
WITHOUT_CHOICE = "(the task has no choice)"
_SLOWEST_IN_SECONDS = 20  # No animal's median reaction time is under 20 ms or over 20 s.
_PROBABILITIES = ("p_left", "p_right", "p_chosen", "p_unchosen")
_MEASURES = ("rt_ms", "block_trials", "fixation_latency_ms")


@dataclass
class ReadOptions:
    """The options of `read_trials`, which its docstring explains."""

    columns: Mapping[str, str] = field(default_factory=dict)
    recode: Mapping[str, Mapping[object, object]] = field(default_factory=dict)
    only: Mapping[str, object] = field(default_factory=dict)
    options: str | Iterable[object] | None = None
    graded: bool = False
    stimuli: StimulusRule | None = None
    training: bool = False
    pool_simulated: bool = False
    aborted: bool = False
    variable: str | None = None
    need_choices: bool = True

    def __post_init__(self) -> None:
        if self.stimuli not in (None, "named", "per-block"):
            raise InputError(f"stimuli must be 'named' or 'per-block', not '{self.stimuli}'.")
        self.columns = {headers.our_name(name): theirs for name, theirs in self.columns.items()}


class Decoded(NamedTuple):
    """One table's attempts, each with its `result` and `source_row`."""

    rows: pd.DataFrame
    notes: list[str]
    source_rows: int  # those left out included
    why_empty: str = ""


def decode(
    raw: pd.DataFrame,
    request: ReadOptions,
    *,
    name: str = "",
    was_tidy: bool = False,
    recorded: bool = False,
) -> Decoded:
    """Decode a table that has the SOURCE and ROW columns.

    `name` stands in for a missing subject or session. A table that `was_tidy` has had its reading
    settled already, and one that is `recorded` comes straight from our session folders.
    """
    raw = editing.data_rows(raw.reset_index(drop=True)).reset_index(drop=True)
    if raw.empty:
        raise editing.NotTrials("A table has only its header. Check that it is the right file.")
    rows, notes = editing.renamed(raw, request.columns, need_choices=request.need_choices)
    ours = written_by_us(rows)
    if ours and not (recorded or was_tidy):
        _undo_resaving(rows)
    if not (was_tidy and "source_row" in rows):
        rows["source_row"] = rows.index + 1
    if "subject" not in {*rows, *request.columns} and (ids := ambiguities.subject_column(rows)):
        rows = rows.rename(columns={ids: "subject"})
        notes.append(f"Columns read: '{ids}' as subject.")
    if name and (lacking := next((key for key in BLOCK[:2] if key not in rows), None)):
        rows[lacking] = name
        notes.append(f"Each table with no {lacking} column is one {lacking}, named after it.")

    missed = editing.recode(rows, request.recode)
    keep, filters = editing.selected(rows, request.only)
    if not keep.all():
        dropped = counted((~keep).sum(), "row")
        notes.append(f"--only left out {dropped}, as if they had never been run.")
        if not keep.any():
            return Decoded(rows[:0], notes, len(raw), editing.nothing_selected(rows, filters))
        rows = rows[keep]
    for column in ("training", "simulated", "cues_seen_before"):
        if column in rows:
            rows[column] = cell_values.flags(rows, column)
    if "training" in rows and not request.training and rows["training"].any():
        training = counted(rows["training"].sum(), "training row")
        notes.append(f"Left out {training} (--training keeps them).")
        if rows["training"].all():
            why = f"{rows[SOURCE].iloc[0]} has only training trials. Add --training to use them."
            return Decoded(rows[:0], notes, len(raw), why)
        rows = rows[~rows["training"]]

    if not request.need_choices and (without := _of_a_task_without_choice(rows)).any():
        choice = rows.get("choice", pd.Series(None, rows.index, "str"))
        rows["choice"] = choice.mask(without, WITHOUT_CHOICE)
        rows.loc[without, option_columns(rows)] = None
    elif "choice" not in rows and not option_columns(rows):
        rows["choice"] = rows["side"]
    notes += places.complete_the_pair(rows, request.columns)
    notes += read_options(rows, ours=ours)
    read_results(rows, missed[rows.index], ours=ours, mapped=bool(request.columns.get("result")))
    done = rows["result"] == COMPLETED
    check_choices(rows, done)
    notes += read_outcomes(rows, done, graded=request.graded, ours=ours)
    notes += read_sides(rows, done)
    read_blocks(rows, done)
    if "context" in rows:
        rows["context"] = cell_values.labels(rows["context"], {}, cell_values.NO_VALUE, exact=ours)
        if rows["context"].isna().all():
            del rows["context"]
    notes += _read_measures(rows)
    others = [each for each in rows if not headers.is_ours(each) and each not in (SOURCE, ROW)]
    for column in {*others, "forced"} & {*rows}:
        rows[column] = cell_values.natural(rows[column], exact=ours)
    if not (ours or was_tidy) and done.any():
        notes += _check_unused(rows[done], raw.columns, others, request, filters)
    return Decoded(rows, notes, len(raw))


def written_by_us(rows: pd.DataFrame) -> bool:
    """Whether a table is a session's, so that its names and results mean just what they say."""
    return {"attempt", "protocol"} <= set(rows.columns)


def _of_a_task_without_choice(rows: pd.DataFrame) -> pd.Series:
    """The rows of each protocol that never has a choice. A lab's own table is one protocol."""
    unchosen = rows.reindex(columns=["choice", "side"]).isna().all(axis=1)
    protocol = rows["protocol"] if written_by_us(rows) else pd.Series(0, rows.index)
    return unchosen.groupby(protocol, dropna=False).transform("all")


def _undo_resaving(rows: pd.DataFrame) -> None:
    """Take back the NA and 2.0 that R and pandas write in our tables for an empty cell and 2."""
    for name in {"choice", "context", *option_columns(rows)} & set(rows.columns):
        rows[name] = map_cells(rows[name], cell_values.text).replace(["", "NA", "NaN", "nan"], None)


def _check_unused(
    trials: pd.DataFrame, given: pd.Index, others: list[str], request: ReadOptions, only: list[str]
) -> list[str]:
    """Refuse trials whose `others`, the columns that are not ours, suggest a second reading."""
    asked = [part for each in request.columns.values() for part in (each, *each.split("+"))]
    spoken = {header_key(header) for header in (*asked, *only)}
    unused = [name for name in others if header_key(name.removesuffix("_as_given")) not in spoken]
    note = f"Columns not used, unless an option or a model names them: {listing(unused, 40)}."
    # A side without its fellow was set aside. A remedy must name it as the file does.
    lone = {f"{meaning(h)}_as_given": h for h in given if meaning(h) in ("left", "right")}
    lone = {aside: h for aside, h in lone.items() if aside in unused and h not in trials}
    trials = trials.rename(columns=lone)
    others, unused = ([lone.get(name, name) for name in names] for names in (others, unused))
    if outcome := request.columns.get("outcome"):
        ambiguities.refuse_one_sided_outcome(trials, outcome)
    ambiguities.refuse_trial_errors(trials, unused)
    if not request.training:
        parts = [name for name in ("session", "block", "phase") if name in trials]
        ambiguities.refuse_practice(trials, [n for n in (*unused, *parts) if n not in only])
    ambiguities.refuse_coded_empty_place(trials)
    if "forced" not in {*trials, *request.columns}:
        ambiguities.refuse_unread_forced(trials, unused)
    if not option_columns(trials):
        if request.options is None and request.columns.get("left") != "":
            places.refuse_places_as_stimuli(trials, others)
        if "context" not in {*trials, *request.columns}:
            ambiguities.refuse_unread_context(trials, unused)
    return [note] if unused else []


def _read_measures(rows: pd.DataFrame) -> list[str]:
    """The columns of numbers that no plain fit needs, in which a bad cell is an empty one."""
    notes = []
    for name in (*_PROBABILITIES, *_MEASURES):
        if name not in rows:
            continue
        values = cell_values.numbers(rows[name], thousands=name == "rt_ms")
        if (unread := cell_values.unreadable(rows[name], values)).any():
            notes.append(
                f"{row_of(rows, unread)}: {name} is '{cell_of(rows[name], unread)}'. "
                f"Read as empty, for want of a number: {counted(unread.sum(), 'cell')}."
            )
        rows[name] = values
    _read_probabilities(rows)
    if "rt_ms" in rows:
        rows["rt_ms"] = rt = rows["rt_ms"].where(rows["rt_ms"] >= 0)
        if (rt > 0).any() and rt[rt > 0].median() < _SLOWEST_IN_SECONDS:
            rows["rt_ms"] = rt * 1000
            notes.append("Reaction times were read as seconds.")
    return notes


def _read_probabilities(rows: pd.DataFrame) -> None:
    names = [name for name in _PROBABILITIES if name in rows]
    scale = 100 if names and (rows[names].max() > 1).all() else 1
    for name in names:
        if (wrong := (rows[name] < 0) | (rows[name] > scale)).any():
            raise InputError(
                f"{row_of(rows, wrong)}: {name} is {cell_of(rows[name], wrong)}, which is not a "
                "probability. Give it between 0 and 1 or, to leave the column unused, add "
                f"--column {name}="
            )
        rows[name] /= scale
    if {"p_left", "p_right", "side"} <= set(rows.columns):
        left, sided = rows["side"] == "left", rows["side"].isin(["left", "right"])
        paired = sided & rows["centre"].isna() if "centre" in rows else sided
        chosen = rows["p_left"].where(left, rows["p_right"]).where(sided)
        unchosen = rows["p_right"].where(left, rows["p_left"]).where(paired)
        rows["p_chosen"] = chosen.fillna(rows.get("p_chosen", chosen))
        rows["p_unchosen"] = unchosen.fillna(rows.get("p_unchosen", unchosen))
