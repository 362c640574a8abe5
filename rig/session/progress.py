"""The few numbers of a session that its animal's report plots, long after it has been archived."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, FiniteFloat

from analysis.spreadsheet import as_typed
from rig.events import Row

FITS = ("fits.csv", "fits-continued.csv")
_Rounded = Annotated[FiniteFloat, AfterValidator(lambda number: float(f"{number:.6g}"))]


class StageTally(BaseModel):
    """Counts of the attempts at one stage. The last four are of completed trials."""

    completed: int = 0
    aborts: dict[str, int] = {}
    rig_faults: int = 0
    scored: int = 0
    correct: int = 0
    left: int = 0
    right: int = 0
    """Choices of that side, where there was a choice."""

    @property
    def success(self) -> tuple[str, int, int]:
        attempts = self.completed + sum(self.aborts.values())
        return success(self.correct, self.scored, self.completed, attempts)


class FitSummary(BaseModel):
    """A model's fit after a session's last block."""

    bic: _Rounded
    parameters: dict[str, tuple[_Rounded, _Rounded, _Rounded]]
    """Each one's value, and its 95% interval."""


def tally(rows: Iterable[Row]) -> dict[str, StageTally]:
    """A session's attempts by stage, in the order in which the stages came."""
    stages = defaultdict[str, StageTally](StageTally)
    for row in rows:
        counts, result = stages[row["stage"]], row["result"]
        if result == "completed":
            counts.completed += 1
            counts.scored += row.get("correct") is not None
            counts.correct += row.get("correct") is True
            if "left" in row and "right" in row:
                counts.left += row.get("side") == "left"
                counts.right += row.get("side") == "right"
        elif result == "rig_fault":
            counts.rig_faults += 1
        else:
            counts.aborts[result] = counts.aborts.get(result, 0) + 1
    return stages


def success(correct: int, scored: int, completed: int, attempts: int) -> tuple[str, int, int]:
    """How well it went, as in ("Correct", 38, 50). With nothing scored, the attempts completed."""
    return ("Correct", correct, scored) if scored else ("Completed", completed, attempts)


def read_fit_rows(file: Path) -> list[dict[str, str]]:
    """The whole rows of a fits.csv. It has none while it is missing, or a spreadsheet holds it."""
    with suppress(OSError, csv.Error):
        whole = file.read_text("utf-8-sig", "replace").rpartition("\n")[0]
        return list(csv.DictReader(whole.splitlines(), restval=""))
    return []


def last_fits(folder: Path) -> dict[str, FitSummary]:
    """Each model's latest fit in a session, as far as its files can still be read."""
    rows = (row for name in FITS for row in read_fit_rows(folder / name) if "model" in row)
    fits = {}
    for model, row in {row["model"]: row for row in rows}.items():
        with suppress(KeyError, ValueError):  # a failed fit, or a spreadsheet's doing
            names = [name for name in row if row[name] and f"{name}_low" in row]
            parameters = {n: (row[n], row[f"{n}_low"], row[f"{n}_high"]) for n in names}
            fits[as_typed(model)] = FitSummary.model_validate(row | {"parameters": parameters})
    return fits
