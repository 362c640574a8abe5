"""The arguments of every command that reads trial tables, and `convert`."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from analysis.labels import counted
from rig.cli.options import argument, folder_or_animal, option, read_pair, read_pairs
from rig.cli.output import check_csv, tell
from rig.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

_reading = functools.partial(option, panel="Reading the trials")
_VARIABLE = "--variable NAME", "Which table to read, if a .mat file has several."


@dataclass(frozen=True)
class TrialSource:
    """Which trials a command was given, and how to read them."""

    paths: list[Path] = argument("PATH...", "Sessions, trial tables, folders of either, or IDs.")
    column: list[str] | None = _reading(
        "--column NAME=THEIRS",
        "Read your header THEIRS, or the sum A+B, as our NAME. An empty THEIRS says it has none.",
    )
    recode: list[str] | None = _reading(
        "--recode NAME:FROM=TO,...",
        "Rewrite a column's values. An empty TO is a miss or, as in left:0=, an empty place. "
        "An empty FROM matches empty cells.",
    )
    only: list[str] | None = _reading(
        "--only COLUMN=VALUE,...",
        "Keep only these rows. Models skip the rest, so for interleaved conditions use --vary.",
    )
    options: str | None = _reading("--options A,B,C", "The options of every trial.")
    graded: bool = _reading("--graded", "Learn from the outcome's number, with its sign.", False)
    stimuli: Literal["named", "per-block"] | None = _reading(
        "--stimuli",
        "Whether a label is one stimulus throughout, or new in every block. "
        "By default named if the table has columns for the options on offer.",
    )
    training: bool = _reading("--training", "Include training and practice trials.", False)
    pool_simulated: bool = _reading(
        "--pool-simulated",
        "Let simulated and real trials mix. A simulated animal with a real ID is 'ID (simulated)'.",
        False,
    )
    variable: str | None = _reading(*_VARIABLE)
    rig: str | None = _reading("--rig RIG", "Look for animals' IDs in this rig's data folder.")
    data: Path | None = _reading("--data DIR", "Look for animals' IDs in this data folder.")

    def __post_init__(self) -> None:
        self.paths[:] = [folder_or_animal(each, self.rig, self.data) for each in self.paths]

    def load(self, *, aborted: bool = False, need_choices: bool = True) -> "pd.DataFrame":
        """Read the trials, and tell the user how they were read."""
        from analysis.table import read_trials

        _recover(self.paths)
        only: dict[str, list[str]] = {}
        for name, value in (read_pair(each, "--only phase=test") for each in self.only or ()):
            only.setdefault(name, []).append(value)
        trials = read_trials(
            self.paths,
            columns=read_pairs(self.column, "--column choice=Response"),
            recode=_recodes(self.recode or ()),
            only=only,
            options=self.options,
            graded=self.graded,
            stimuli=self.stimuli,
            training=self.training,
            pool_simulated=self.pool_simulated,
            aborted=aborted,
            variable=self.variable,
            need_choices=need_choices,
        )
        tell(*trials.attrs["notes"])
        return trials


def _recover(paths: list[Path]) -> None:
    if folders := [path for path in paths if path.is_dir()]:
        from rig.subjects.recovery import recover_all

        tell(*recover_all(folders))


def _recodes(texts: Sequence[str]) -> dict[str, dict[object, object]]:
    def changes(text: str) -> list[list[str]]:
        pairs = (each.split("=", 1) for each in text.rstrip(",").split(","))
        return [[old.strip(), new.strip()] for old, new in pairs]

    recode: dict[str, dict[object, object]] = {}
    for text in texts:
        name, pairs = read_pair(text, "--recode side:f=left,j=right", changes, separator=":")
        for old, new in pairs:
            if recode.setdefault(name, {}).setdefault(old, new) != new:
                raise UserError(f"--recode gives {name}'s '{old}' twice. Keep one.")
    return recode


def convert(
    file: Path = argument("FILE", "A .mat, .bhv2 or .nwb file, or a folder of sessions."),
    out: Path = option("--out CSV", "The table to write.", ...),
    variable: str | None = option(*_VARIABLE),
) -> None:
    """Write the trials of a MATLAB, MonkeyLogic or NWB file, or of sessions, as one flat table."""
    from analysis.spreadsheet import write_csv
    from analysis.table.files import read_record
    from analysis.table.reading import recorded_attempts

    check_csv(out, file)
    _recover([file])
    table = recorded_attempts(file) if file.is_dir() else read_record(file, variable)
    tell(*table.attrs.get("notes", ()))
    write_csv(table.convert_dtypes(), out)
    print(f"Wrote {counted(len(table), 'row')} to {out}.")
