"""The tidy form: finishing decoded rows, and recognising a table that is tidy already."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.labels import counted
from analysis.table.blocks import BLOCK, block_starts, check_blocks, complete_blocks, plain
from analysis.table.cell_values import ROW, SOURCE, flags, is_text, labels, refuse_rows, row_of
from analysis.table.decoding import Decoded, ReadOptions, StimulusRule, decode, written_by_us
from analysis.table.headers import SIDES, listing, option_columns
from analysis.table.offering import inferred_options, offers, stated_options
from analysis.table.outcomes import COMPLETED

MAX_ROWS = 10_000_000
ALWAYS = [*BLOCK, "trial", "choice", "rewarded", "outcome"]
_CHECKED = (*ALWAYS, "side", "result", "simulated", "stimulus_rule", "context", "graded_outcome")
_RULE_NOTES = {
    "named": "Stimuli are named: a name is the same stimulus wherever it appears.",
    "per-block": "Stimuli are per-block: every block has new ones, whatever their labels.",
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
    return "named" if option_columns(trials.columns) else "per-block"


def every_source_row(table: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """`table`, with a row for each row of the source of `trials`, in the source's order.

    `table` has a `source_row` column. The rows that it lacks are empty but for that.
    """
    if not table["source_row"].is_unique:  # several sources, joined after they were read
        return table
    count = max(trials.attrs.get("source_rows", 0), table["source_row"].max())
    whole = table.set_index("source_row")
    if len(whole) < count:  # Whole numbers and truth values are to stay such beside empty cells.
        kinds = {"i": "Int64", "b": "boolean"}
        whole = whole.astype({n: kinds[t.kind] for n, t in whole.dtypes.items() if t.kind in kinds})
    whole = whole.reindex(pd.RangeIndex(1, count + 1, name="source_row"))
    return whole.reset_index()[table.columns]


def tidy(table: pd.DataFrame, *, stimuli: StimulusRule | None = None, **how: Any) -> pd.DataFrame:
    """Any table of trials in the tidy form. One that is tidy already is returned as it is.

    It takes the options of `read_trials`.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError("Trials must be a DataFrame. Read a file or folder with read_trials.")
    refuse_too_many(len(table), "The table")
    if table.empty:
        raise InputError("The table has no trials. Check the filter that made it.")
    was_tidy = set(ALWAYS) <= set(table.columns)
    if was_tidy and not how and stimuli in (None, stimulus_rule(table)) and _is_tidy(table):
        return table
    if was_tidy and "notes" in table.attrs and "result" in table:
        done = table["result"].fillna(COMPLETED) == COMPLETED
        if done.any() and not done.all():
            return tidy(table[done].reset_index(drop=True), stimuli=stimuli, **how)
    if any(name in BLOCK and name not in table for name in table.index.names):
        table = table.reset_index()
    raw = table.assign(**{SOURCE: "The table", ROW: np.arange(1, len(table) + 1)})
    # Training rows in a table that was tidy are there because they were asked for.
    how = {"training": was_tidy, "pool_simulated": bool(table.attrs.get("pool_simulated"))} | how
    request = ReadOptions(stimuli=stimuli, **how)
    decoded = decode(raw, request, was_tidy=was_tidy)
    if was_tidy and "notes" in table.attrs:
        notes = [note for note in table.attrs["notes"] if note not in _RULE_NOTES.values()]
        decoded = decoded._replace(notes=notes, source_rows=table.attrs.get("source_rows", 0))
    return finish([decoded], [], request)


def _is_tidy(table: pd.DataFrame) -> bool:
    """Check what filtering, sorting, concatenating or editing a tidy table could have broken."""
    if "notes" not in table.attrs or not table.columns.is_unique or "source_row" not in table:
        return False
    # Selecting a column copies the notes, which would take longer than all the checks.
    bare = pd.DataFrame(table, copy=False)
    options = option_columns(bare.columns)
    column = {name: plain(bare[name]) for name in (*_CHECKED, *options) if name in bare.columns}
    words = [column[name] for name in ("subject", "choice", "outcome", "context") if name in column]
    if not all(is_text(cells) and not cells.isna().any() for cells in words):
        return False
    trial, rewarded = column["trial"], column["rewarded"]
    if not trial.dtype == rewarded.dtype == np.int64:
        return False
    if not np.array_equal(rewarded, column["outcome"] == "reward"):
        return False
    if "result" in column and set(pd.unique(column["result"])) != {COMPLETED}:
        return False
    if options and not _choices_are_on_offer(column, options):
        return False
    if "graded_outcome" in column:
        amount = column["graded_outcome"]
        if amount.dtype != float or np.isnan(amount).any() or np.any((amount > 0) != rewarded):
            return False
    uniform = ["stimulus_rule"]
    if not table.attrs.get("pool_simulated"):
        uniform.append("simulated")
    if any(len(pd.unique(column[name])) > 1 for name in uniform if name in column):
        return False
    starts = block_starts(bare)
    if not np.all((trial[1:] > trial[:-1]) | starts[1:]):
        return False
    at = np.flatnonzero(starts)
    if not options:
        choice = column["choice"].factorize()[0]
        block = np.cumsum(starts) - 1
        one, other = np.minimum.reduceat(choice, at), np.maximum.reduceat(choice, at)
        if np.any((choice != one[block]) & (choice != other[block])):
            return False
    subjects, *others = (np.asarray(column[name].take(at)).tolist() for name in BLOCK)
    blocks_once_each = len(set(zip(subjects, *others, strict=True))) == len(subjects)
    return blocks_once_each and len(set(subjects)) == len(list(groupby(subjects)))


def _choices_are_on_offer(column: Mapping[str, Any], options: Sequence[str]) -> bool:
    if not all(is_text(column[name]) for name in options):
        return False
    chosen = {name: column["choice"] == column[name] for name in options}
    if np.any(sum(chosen.values()) != 1):
        return False
    if "side" not in column:
        return options[-1] not in SIDES
    return not any(np.any(chosen[n] & (column["side"] != n)) for n in SIDES if n in chosen)


def finish(tables: Sequence[Decoded], notes: list[str], request: ReadOptions) -> pd.DataFrame:
    """Join decoded tables, check them as a whole, and put them in the tidy form."""
    notes = [*notes, *(note for table in tables for note in table.notes)]
    before = np.cumsum([0, *(table.source_rows for table in tables)])
    parts = [
        table.rows.assign(source_row=table.rows["source_row"] + offset)
        for table, offset in zip(tables, before, strict=False)
        if len(table.rows)
    ]
    if not parts:
        raise InputError(tables[0].why_empty)
    spellings: dict[str, str] = {}
    contexts: dict[str, str] = {}
    for part in parts if len(parts) > 1 or request.options is not None else ():
        for name in (*option_columns(part), "choice", *{"context"} & {*part}):
            seen = contexts if name == "context" else spellings
            part[name] = labels(part[name], seen, exact=written_by_us(part))
    rows = pd.concat(parts, ignore_index=True)
    complete_blocks(rows)
    notes += _keep_simulated_apart(rows, request.pool_simulated)
    if "context" in rows:
        rows["context"] = rows["context"].fillna("none")
    # State never passes between subjects, so gathering each one's rows changes no model.
    rows = rows.iloc[np.argsort(pd.factorize(rows["subject"])[0], kind="stable")]

    done = rows["result"] == COMPLETED
    counts = rows.loc[~done, "result"].value_counts()
    reasons = ", ".join(f"{count:,} {result}" for result, count in counts.items())
    if not done.any() and not request.aborted:
        raise InputError(
            f"{rows[SOURCE].iloc[0]} has no completed choices ({reasons}). Check that these are "
            "the right data, and the right choice and outcome columns."
        )
    _number_trials(rows, done)
    if done.any():
        notes += check_blocks(rows[done])
    notes += _complete_options(rows, done, request, spellings)
    if "graded_outcome" in rows:
        ungraded = done & rows["graded_outcome"].isna()
        refuse_rows(rows, ungraded, "this table is not graded, and another is. Add --graded.")
    if not request.aborted:
        rows = rows[done]
    if not any(" completed trials" in note for note in notes):
        fate = "not completed" if request.aborted else "left out"
        why = f" ({reasons})" if reasons else ""
        kept, others = counted(done.sum(), "completed trial"), counted((~done).sum(), "row")
        notes.append(f"{kept}; {others} {fate}{why}.")

    rest = [name for name in rows.columns if name not in (*ALWAYS, SOURCE, ROW)]
    trials = rows[[*ALWAYS, *rest]].reset_index(drop=True)
    notes.append(_RULE_NOTES[stimulus_rule(trials)])
    trials.attrs = {"notes": tuple(dict.fromkeys(notes)), "source_rows": int(before[-1])}
    if request.pool_simulated:
        trials.attrs["pool_simulated"] = True
    return trials


def _number_trials(rows: pd.DataFrame, done: pd.Series) -> None:
    """Number trials where the table does not. An abort has the number that it was trying for."""
    if "trial" not in rows or rows["trial"].isna().any():
        counted = done.groupby([rows[name] for name in BLOCK], sort=False).cumsum() + ~done
        rows["trial"] = rows["trial"].fillna(counted) if "trial" in rows else counted
    wrong = (rows["trial"] % 1 != 0) | (rows["trial"].abs() > 2**53)
    remedy = "Correct it or, to number the trials in row order, add --column trial="
    refuse_rows(rows, wrong, f"the trial number is not a whole number. {remedy}")
    rows["trial"] = rows["trial"].astype(int)


def _keep_simulated_apart(rows: pd.DataFrame, pool_simulated: bool) -> list[str]:
    for name in {"training", "simulated", "cues_seen_before"} & {*rows}:
        rows[name] = rows[name].astype("boolean").fillna(False).astype(bool)
    if "simulated" not in rows or not rows["simulated"].any():
        return []
    simulated = rows["simulated"]
    if simulated.all():
        return ["These data are simulated."]
    if not pool_simulated:
        raise InputError(
            f"Simulated trials ({row_of(rows, simulated)}) and real ones "
            f"({row_of(rows, ~simulated)}) would be pooled. Give only one kind, or add "
            "--pool-simulated (pool_simulated=True in read_trials)."
        )
    namesake = simulated & rows["subject"].isin(rows.loc[~simulated, "subject"].unique())
    rows["subject"] = rows["subject"].mask(namesake, rows["subject"] + " (simulated)")
    return [f"Real rows are pooled with {counted(simulated.sum(), 'simulated row')}."]


def _complete_options(
    rows: pd.DataFrame, done: pd.Series, request: ReadOptions, spellings: dict[str, str]
) -> list[str]:
    """Settle the stimulus rule, and what was on offer where no column says. Returns notes."""
    columns = option_columns(rows)
    rule = request.stimuli
    notes: list[str] = []
    forced = pd.Series(False, rows.index)
    if "forced" in rows and not written_by_us(rows):  # A task's own column may mean anything.
        forced = done & flags(rows, "forced")
    unnamed = done & rows[columns].isna().all(axis=1)
    if rule is None and "stimulus_rule" in rows:
        by_default = pd.Series(np.where(unnamed, "per-block", "named"), rows.index)
        rules = rows["stimulus_rule"].astype("str").fillna(by_default)[done].unique()
        if len(rules) > 1 or not set(rules) <= set(_RULE_NOTES):
            raise InputError(
                "These tables were read under different stimulus rules. Choose one for all "
                "with --stimuli named or --stimuli per-block."
            )
        rule = next(iter(rules), None)
    if rule is None and columns and unnamed.any() and request.need_choices:
        remedy = (
            "Keep one protocol with --only protocol=NAME" if written_by_us(rows) else "Fill them in"
        )
        raise InputError(
            f"{row_of(rows, unnamed)}: the options on offer ({listing(columns)}) are not given, "
            f"though other rows name them. {remedy}, or say what a label means with "
            "--stimuli named or --stimuli per-block."
        )
    if unnamed.any():
        if request.options is None:
            offered, notes = inferred_options(rows[unnamed])
        else:
            offered = stated_options(rows[unnamed], request.options, spellings)
        # Beside trials that name their options, or that offer just one, a pair needs names.
        if (columns or forced.any()) and not offered:
            pairs = offers(rows[unnamed].drop(columns=columns))
            named = pd.DataFrame(np.array(pairs.labels)[pairs.offered], rows.index[unnamed])
            offered = {"option_1": named[0], "option_2": named[1]}
        for name, label in offered.items():
            column = rows[name] if name in rows else pd.Series(None, rows.index, dtype="str")
            rows[name] = column.mask(unnamed, label)
        if offered:
            rule = rule or "per-block"
    elif request.options is not None and done.any():
        raise InputError(
            f"{rows[SOURCE].iloc[0]} names its options in {listing(columns)}. Leave out --options."
        )
    if forced.any():  # A forced trial offers only its choice.
        for name in option_columns(rows):
            absent = forced & (rows[name] != rows["choice"])
            for other in {name, f"p_{name}", "p_unchosen"} & {*rows}:
                rows[other] = rows[other].mask(absent)
    if "side" in rows and rows.loc[done, "side"].isna().any():
        del rows["side"]
    if rule is not None:
        rows["stimulus_rule"] = rule
    return notes
