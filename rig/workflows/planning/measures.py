"""What a study would measure in one animal.

A paper's analyses are slow to import, so only its own plans import them.
"""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.fitting import fit_cells
from analysis.table.subjects import read_subjects
from rig.config.protocol import Protocol
from rig.workflows.planning.cohort import Values


def method_for(protocol: Protocol) -> str | None:
    """How its study fits an animal. None leaves it to each model."""
    return {"costa2016": "ml", "clarke2014": "map"}.get(protocol.study)


def measures(study: str, trials: pd.DataFrame, fitted: Values, recorded: Iterable[str]) -> Values:
    """By name: those of the study if there is one, or else whatever the trials hold."""
    found = None
    if study:
        with suppress(InputError):  # settings can take a protocol beyond what its study analyses
            found = {"costa2016": _of_costa, "clarke2014": _of_clarke}[study](trials, fitted)
    found = found or fitted | _of_any_task(trials, recorded)
    return {name: float(value) for name, value in found.items() if math.isfinite(value)}


def _of_costa(trials: pd.DataFrame, fitted: Values) -> Values:
    """Figure 4's estimates, those `fitted` to all the trials at once, accuracy and speed."""
    from analysis.studies.costa.cohort import PAPERS_MODEL, CostaCohort
    from analysis.studies.costa.learning import LOG_BETA, fits_of
    from analysis.studies.study import Study

    cohort = CostaCohort(Study(trials, read_subjects(None, trials)))
    fits = fit_cells(trials, PAPERS_MODEL, flags=False, jobs=1, progress=False)
    fits = fits_of(fits, PAPERS_MODEL)
    cells = ["schedule", "phase"]
    found = {f"{n}, by cell": _mean(fits, n, cells) for n in ("alpha_pos", "alpha_neg", LOG_BETA)}
    found |= fitted
    if "beta" in found:
        found[LOG_BETA] = np.log1p(found.pop("beta"))
    found["correct, %"] = 100 * _mean(cohort.scored, "correct", cells)
    return found | {"mean RT, ms": _mean(cohort.timed, "rt_ms", ["schedule"])}


def _mean(table: pd.DataFrame, measure: str, cells: list[str]) -> float:
    """Each session counts alike within a cell, and then each cell."""
    sessions = table.groupby([*cells, "session"])[measure].mean()
    return float(sessions.groupby(cells).mean().mean())


def _of_clarke(trials: pd.DataFrame, fitted: Values) -> Values:
    """For the trials of one period: the animal's own fit, its errors, obeying and latency."""
    from analysis.studies.clarke.behaviour import FALSE_PUNISHMENT, mean_errors, obeying
    from analysis.studies.clarke.cohort import ClarkeCohort
    from analysis.studies.study import Study

    cohort = ClarkeCohort(Study(trials, read_subjects(None, trials)))
    obeyed = obeying(cohort.trials)
    fresh = cohort.trials[~cohort.trials["cues_seen_before"]]
    return fitted | {
        "errors to criterion": mean_errors(cohort)["errors"].mean(),
        "P(obey false punishment)": obeyed["obeyed"][obeyed["feedback"] == FALSE_PUNISHMENT].mean(),
        "mean latency, ms": fresh.groupby("correct")["rt_ms"].mean().mean(),
    }


def _of_any_task(trials: pd.DataFrame, recorded: Iterable[str]) -> Values:
    def numbers(column: pd.Series) -> pd.Series:
        return pd.to_numeric(column, errors="coerce").astype(float).dropna()

    correct, fresh = numbers(trials["correct"]), trials[~trials["cues_seen_before"]]
    found = {"correct, %": 100 * correct.mean(), "errors": (1 - correct).sum(min_count=1)}
    for column in trials.columns:
        if column == "rt_ms" or column.endswith("_rt_ms"):
            found[f"median {column[:-5].replace('_', ' ')}RT, ms"] = numbers(fresh[column]).median()
    return found | {f"mean {name}": numbers(trials[name]).mean() for name in recorded}
