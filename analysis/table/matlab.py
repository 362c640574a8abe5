"""The trials in a MATLAB file: a table, a struct array, or a struct of vectors of one length."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

import matio
import numpy as np
import pandas as pd
from matio.utils import MatlabOpaque

from analysis.errors import InputError
from analysis.labels import counted, label_order
from analysis.table.blocks import BLOCK
from analysis.table.editing import NotTrials
from analysis.table.headers import Score, as_flag, header_key, listing, meaning, printable
from analysis.table.monkeylogic import MOST_PER_TRIAL, TRIAL_NAME, is_scalar, trial_row, trial_table
from analysis.table.tidying import refuse_too_many

_WIDEST = 50  # A matrix with more columns than this is a signal.
_WORKSPACE = "."


class Candidate(NamedTuple):
    """Columns of one length, within a variable that MATLAB would call `name`."""

    name: str
    columns: dict[str, Any]
    constants: dict[str, Any]
    left_out: Sequence[str] = ()


def read_matlab(path: Path, score: Score, variable: str | None = None) -> pd.DataFrame:
    """The one table that `variable` names, or whose headers `score` knows."""
    saved, notes = _load(path)
    trials = [saved[name] for name in sorted(filter(TRIAL_NAME.fullmatch, saved), key=label_order)]
    for each in (trials, *(v for name, v in saved.items() if variable in (None, name))):
        if _is_struct_array(each) and "BehavioralCodes" in (each[0] or ()):
            rows = [trial_row(trial) for trial in each if trial]
            return trial_table(path, rows, saved.get("MLConfig"))
    found = defaultdict(list)
    for candidate in _candidates("", saved, {}, score):
        found[candidate.name].append(candidate)
    name = _choose(path, found, score, variable)
    refuse_too_many(sum(map(_length, found[name])), str(path))
    table = pd.concat(map(_frame, found[name]), ignore_index=True)
    if len(found) > 1 or len(found[name]) > 1:
        notes.append(f"MATLAB tables read: {len(found[name]):,}, from {name}.")
    if left_out := {other: None for part in found[name] for other in part.left_out}:
        notes.append(f"Left out of {name}, as their lengths differ from its: {listing(left_out)}.")
    table.attrs["notes"] = tuple(notes)
    return table


def _load(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The file's variables as plain values, and what the library could not read."""
    path.open("rb").close()  # so that a missing file is not called damaged
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            saved = matio.load_from_mat(str(path))
        except Exception as error:  # Damage raises whatever the parser happens to trip over.
            raise InputError(
                f"{path} is not a whole MATLAB file ({printable(error, 200)}). Restore it from a "
                "copy, or save it again from MATLAB."
            ) from None
    notes = [f"{path}: {printable(each.message, 200)}" for each in caught[:3]]
    return {name: _plain(value) for name, value in saved.items() if name[:2] != "__"}, notes


def _plain(value: Any) -> Any:
    """A struct or table as a dict, a cell or struct array as a list, and [] as None."""
    if isinstance(value, pd.DataFrame):
        return {name: _vector(np.asarray(column)) for name, column in value.items()}
    if isinstance(value, MatlabOpaque) and isinstance(value.properties, dict):
        # Only plain properties are kept, since objects may refer to each other in a circle.
        return {n: _plain(v) for n, v in value.properties.items() if _holds_no_object(v)}
    if isinstance(value, Enum):
        return value.name
    if not isinstance(value, np.ndarray | pd.Categorical):
        return value if is_scalar(value) else None
    array = np.asarray(value).squeeze()
    if not array.size or array.ndim > 2:
        return None
    if array.ndim == 2:
        if min(array.shape) > _WIDEST or array.dtype.names:
            return None
        rows = array.T if len(array) >= array.shape[1] else array
        return tuple(_vector(row) for row in rows)
    items = _vector(array.ravel())
    return items if array.ndim else (items if isinstance(items, list) else items.tolist())[0]


def _holds_no_object(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.dtype.hasobject


def _vector(array: Any) -> Any:
    if array.dtype.names:
        return [{name: _plain(item[name]) for name in array.dtype.names} for item in array]
    if array.dtype.kind in "biuf":
        if array.dtype == "f4" and len(array) < 100_000:  # so that 0.1 reads as 0.1
            return array.astype(str).astype(float)
        return array.astype(int) if array.dtype == bool else array
    if array.dtype.kind == "m":
        return array.astype("timedelta64[us]") / np.timedelta64(1, "s")
    if array.dtype.kind in "Mc":
        return pd.Series(array).astype("str").tolist()
    return [_plain(item) for item in array.astype(object)]


def _is_struct_array(value: Any) -> bool:
    return isinstance(value, list) and {type(item) for item in value} - {type(None)} == {dict}


def _columns(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A value's vectors, with a field as `name.field` and a matrix's columns as `name_1`."""
    if _is_struct_array(value):
        fields = {field: None for item in value for field in item or ()}
        value = {field: [(item or {}).get(field) for item in value] for field in fields}
    if isinstance(value, list):
        sizes = {len(v) if isinstance(v, list | np.ndarray) else 0 for v in value if v is not None}
        if len(sizes) == 1 and 0 < (size := sizes.pop()) <= MOST_PER_TRIAL:
            value = tuple([None if v is None else v[i] for v in value] for i in range(size))
        elif any(map(is_scalar, value)):  # Several values must not pass for a missed trial.
            yield name, [v if v is None or is_scalar(v) else "(several values)" for v in value]
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _columns(f"{name}.{field}".lstrip("."), inner)
    elif isinstance(value, tuple):
        for i, column in enumerate(value, 1):
            yield from _columns(f"{name}_{i}", column)
    elif isinstance(value, np.ndarray):
        yield name, value


def _candidates(name: str, value: Any, known: dict[str, Any], score: Score) -> Iterator[Candidate]:
    """Every table within a value. `known` has the single values from further up."""
    if isinstance(value, dict):
        own = known | {field: v for field, v in value.items() if is_scalar(v)}
        by_length: defaultdict[int, dict[str, Any]] = defaultdict(dict)
        for header, column in _columns("", value):
            by_length[len(column)][header] = column
        best = max(by_length.values(), key=lambda c: (score(list(c)), len(c)), default={})
        if len({header.split(".")[0] for header in best}) > 1 or score(list(best)):
            left_out = [f"{h} ({n:,})" for n, c in by_length.items() for h in c if c is not best]
            yield Candidate(name or _WORKSPACE, best, own, left_out)
        # An `id` further up may be anything's, and in a column it would name the subject.
        known = {field: v for field, v in own.items() if header_key(field) != "id"}
        for field, inner in value.items():
            yield from _candidates(f"{name}.{field}".lstrip("."), inner, known, score)
    elif _is_struct_array(value):
        # Each element may hold a session's trials. Its number then tells the sessions apart.
        unit = meaning(name.split(".")[-1].removesuffix("s"))
        key = unit if unit in BLOCK else "session"
        above = {field: v for field, v in known.items() if meaning(field) != key}
        inner = []
        for number, item in enumerate(value, 1):
            for part in _candidates(f"{name}(:)", item, above, score):
                nested = unit not in BLOCK and "(:)" in part.name.removeprefix(f"{name}(:)")
                part.constants.setdefault("subject" if nested else key, number)
                inner.append(part)
        yield from inner
        holds_tables = any(score(list(part.columns)) > 1 for part in inner)
        if not holds_tables and (columns := dict(_columns("", value))):
            yield Candidate(name, columns, dict(known))


def _choose(path: Path, found: dict[str, list[Candidate]], score: Score, asked: str | None) -> str:
    if not found:
        raise NotTrials(
            f"{path} holds no table, struct array or struct of vectors. Save the trials as one, "
            f"or as a matrix of up to {_WIDEST} columns."
        )
    scores = {name: score(list(parts[0].columns)) for name, parts in found.items()}
    likely = [name for name, points in scores.items() if points >= min(2, max(scores.values()))]
    if asked in found or (asked is None and len(likely) == 1):
        return asked or likely[0]
    names = sorted(found if asked else likely, key=lambda name: -scores[name])
    described = "; ".join(
        f"{printable(name)} ({counted(sum(map(_length, found[name])), 'row')}: "
        f"{listing(found[name][0].columns, 6)})"
        for name in names[:12]
    )
    problem = f"has no table '{printable(asked)}'. It has" if asked else "holds several tables"
    raise (InputError if any(scores.values()) else NotTrials)(
        f"{path} {problem}: {described}. To choose the trials, add {as_flag('variable', names[0])} "
        "or another of these, or save one in a file of its own."
    )


def _length(candidate: Candidate) -> int:
    return len(next(iter(candidate.columns.values())))


def _frame(candidate: Candidate) -> pd.DataFrame:
    """The columns, and the single values beside them, such as the animal's name or a drug."""
    columns = dict(candidate.columns)
    for name, value in candidate.constants.items():
        # One number called `reward` or `trial` is a setting or a count.
        usable = meaning(name) is None or meaning(name) in {*BLOCK} - set(map(meaning, columns))
        if usable and header_key(name) not in map(header_key, columns):
            columns[name] = value
    table = pd.DataFrame(columns)
    return table.astype({name: "str" for name in table if table[name].dtype == object})
