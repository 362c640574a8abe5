"""The hierarchical fit with sessions as the unit, for a study of few animals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import InputError
from analysis.fitting.inputs import By, by_columns
from analysis.hierarchical.posterior import Posterior
from analysis.hierarchical.sampling import fit_hierarchical
from analysis.models import Name, resolve_one
from analysis.table import cell_values, tidy
from analysis.table.headers import listing

FEWEST_SESSIONS = 3  # of an animal in a condition
AVERAGE = "average"
_CONTROLS = ("control", "saline", "vehicle", "placebo", "sham", "baseline", "none", "off")


@dataclass(frozen=True)
class SessionFit:
    """Each animal's posterior, whose units are its sessions and whose groups are the conditions.

    With several animals, the last is that of their `average`.
    """

    posteriors: dict[str, Posterior]

    @property
    def notes(self) -> list[str]:
        """For the user: whether each animal's chains converged, and what counts as an effect."""
        shown = {n: each for n, each in self.posteriors.items() if n != AVERAGE or each.warning}
        return [
            *(f"{name}: {each.notes[0]}" for name, each in shown.items()),
            "sd is the spread between sessions. effect_found allows for the number of differences, "
            "so it is stricter than one 95% HDI.",
        ]

    def table(self, settings: str = "") -> pd.DataFrame:
        """Their tables in one. `effect_found` allows for a subject's number of differences."""
        tables = []
        for subject, posterior in self.posteriors.items():
            table = posterior.table(settings)
            table["level"] = table["level"].replace({"subject": "session", "group": "condition"})
            table.insert(1, "subject", subject)
            tested = table["non_zero"].dropna()
            table["effect_found"] = ((1 - tested) * len(tested)).round(6) <= 0.05
            tables.append(table)
        return pd.concat(tables, ignore_index=True)


def fit_sessions(
    trials: pd.DataFrame,
    model: Name = "FeedbackRL",
    *,
    by: By = None,
    seed: int = 0,
    **options: Any,
) -> SessionFit:
    """Sample each animal's sessions as draws about its own mean in each condition.

    `by` is the column of a condition that is constant within a session, such as a drug. The other
    options are those of `fit_hierarchical`::

        effects = analysis.fit_sessions(trials, "Forgetting", by="drug").table()
    """
    trials = tidy(trials)
    model = resolve_one(model)
    conditions = _conditions(trials, by)
    posteriors: dict[str, Posterior] = {}
    for column in by_columns(trials, list(options.get("vary", {}).values()), []):
        if trials.groupby(["subject", "session"])[column].nunique(dropna=False).max() < 2:
            raise InputError(
                f"{column} never changes within a session. To compare its sessions, give --by "
                f"{column} in place of --vary."
            )
    for number, (subject, own) in enumerate(conditions.items()):
        units = trials["session"].astype(str).where(trials["subject"] == subject)
        # Each animal has its own seed, since their draws are averaged as independent.
        posteriors[subject] = fit_hierarchical(
            trials, model, groups=own, units=units, seed=seed * len(conditions) + number, **options
        )
    if len(posteriors) > 1:
        posteriors[AVERAGE] = _average(list(posteriors.values()))
    return SessionFit(posteriors)


def _conditions(trials: pd.DataFrame, by: By) -> dict[str, pd.Series]:
    """Each animal's condition by session, with the control condition first."""
    columns = [name for name in by_columns(trials, by, []) if name not in ("subject", "session")]
    if len(columns) > 1:
        raise InputError(f"--unit session compares one column. Keep one of {listing(columns)}.")
    column = columns[0] if columns else None
    cells = cell_values.labels(trials[column], {}) if column else "all"
    table = trials[["subject", "session"]].astype(str).assign(condition=cells).drop_duplicates()
    if len(empty := table[table["condition"].isna()]):
        subject, session, _ = empty.iloc[0]
        raise InputError(f"{column} is empty in session {session} of {subject}. Fill it in.")
    if len(mixed := table[table.duplicated(["subject", "session"])]):
        subject, session, _ = mixed.iloc[0]
        raise InputError(
            f"{column} changes within session {session} of {subject}, and --by compares whole "
            f"sessions. In its place, give --vary PARAMETER={column}."
        )
    names = pd.Series(table["condition"].unique())
    names = names.sort_values(key=lambda x: pd.to_numeric(x, errors="coerce"), kind="stable")
    order = sorted(names, key=lambda name: cell_values.label_key(name) not in _CONTROLS)
    conditions = {}
    for subject, rows in table.groupby("subject", sort=False):
        own = rows.set_index("session")["condition"]
        counts = own.value_counts()
        if counts.min() < FEWEST_SESSIONS or (column and len(counts) < 2):
            has = listing(f"{n} of {name}" for name, n in counts.items()) if column else len(own)
            raise InputError(
                f"{subject} has too few sessions: {has}. --unit session needs {FEWEST_SESSIONS} "
                "or more of each animal, and with --by that many in each of two or more "
                "conditions. Leave out what is too few, or name the table's sessions with "
                "--column session=THEIRS."
            )
        conditions[str(subject)] = own.sort_values(key=lambda x: x.map(order.index), kind="stable")
    return conditions


def _average(animals: list[Posterior]) -> Posterior:
    """The mean over these animals of each condition's mean and difference that they all have."""
    length = min(each.diagnostics["draws_per_chain"] for each in animals)
    draws = {
        key: np.mean([each.draws[key][:, :length] for each in animals], axis=0)
        for key in animals[0].draws
        if key[1] in ("group", "difference") and all(key in each.draws for each in animals)
    }
    if not draws:
        raise InputError("The animals have no condition in common. Check how each is spelt.")
    warning = next((each.warning for each in animals if each.warning), "")
    return Posterior(animals[0].model, draws, divergences=0, warning=warning)
