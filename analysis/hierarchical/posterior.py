"""The draws of a hierarchical fit, their intervals, and whether they can be trusted."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from analysis.arrays import Floats
from analysis.labels import counted
from analysis.models.definition import Model, Varied

R_HAT_BELOW, ESS_ABOVE, DIVERGENT_BELOW_PERCENT = 1.01, 400, 1.0
_KEY = ["parameter", "level", "name"]

Draws = dict[tuple[str, str, str], Floats]


@dataclass(repr=False, eq=False)
class Posterior:
    """A hierarchical fit.

    `summary` has a row for each parameter and `level` (sd, group, subject or difference), with
    its `name`, mean, median, HDIs and convergence. `draws` maps each row's (parameter, level,
    name) to an array of chains by draws. `warning` says which marks were missed, unless the fit is
    `reliable`.
    """

    model: Model
    draws: Draws
    divergences: int
    heavy_tailed: Sequence[str] = ()  # parameters whose SD has a half-Cauchy's tail, and so no mean
    warning: str = ""

    def __post_init__(self) -> None:
        rows = [dict(zip(_KEY, key, strict=True)) | _summary(x) for key, x in self.draws.items()]
        summary = pd.DataFrame(rows)
        no_mean = summary["parameter"].isin(self.heavy_tailed) & (summary["level"] == "sd")
        summary.loc[no_mean, "mean"] = np.nan
        chains, length = next(iter(self.draws.values())).shape
        self.diagnostics: dict[str, Any] = {
            "chains": chains,
            "draws_per_chain": length,
            "max_r_hat": float(summary["r_hat"].to_numpy().max()),
            "min_ess": float(summary[["ess_bulk", "ess_tail"]].to_numpy().min()),
            "divergences": self.divergences,
            "divergent_percent": 100 * self.divergences / (chains * length),
        }
        self.warning = self.warning or convergence_warning(self.diagnostics)
        self.reliable = not self.warning
        self.summary = summary.assign(reliable=self.reliable)

    @property
    def notes(self) -> list[str]:
        """What `choicerig fit` says: that the chains converged, or the warning."""
        found = self.diagnostics
        if self.warning:
            return [f"{self.warning} Or give --draws more than {found['draws_per_chain']}."]
        return [
            f"Converged: R-hat at most {found['max_r_hat']:.3f}, ESS at least "
            f"{found['min_ess']:,.0f}, {counted(found['divergences'], 'divergence')}."
        ]

    @property
    def differences(self) -> pd.DataFrame:
        """Each difference of group means, with `non_zero` (the mass of the widest HDI that
        excludes zero) and `p_above_zero`."""
        rows = self.summary[self.summary["level"] == "difference"].reset_index(drop=True)
        ordered = [np.sort(self.draws[tuple(key)], axis=None) for key in rows.to_numpy()[:, :3]]
        at = rows.columns.get_loc("r_hat")
        rows.insert(at, "p_above_zero", [np.mean(each > 0) for each in ordered])
        rows.insert(at, "non_zero", [widest_hdi_without_zero(each) for each in ordered])
        return rows.drop(columns=["level", "median"]).rename(columns={"name": "difference"})

    def table(self, settings: str = "") -> pd.DataFrame:
        """`summary`, with the model's name, the tests of `differences`, and all that `predict`
        needs: the values that were fixed, and the fit's `settings`."""
        tests = self.differences.rename(columns={"difference": "name"}).assign(level="difference")
        table = self.summary.merge(tests[[*_KEY, "non_zero", "p_above_zero"]], how="left", on=_KEY)
        if fixed := self.model.fixed:
            rows: dict[str, Any] = {"parameter": list(fixed), "level": "fixed", "name": "all"}
            rows |= {"mean": list(fixed.values()), "median": list(fixed.values())}
            table = pd.concat([table, pd.DataFrame(rows)], ignore_index=True)
        table.insert(0, "model", self.model.name)
        return table.assign(settings=settings) if settings else table

    def means(self, level: str) -> pd.DataFrame:
        """The posterior means of each "subject" or each "group", with a column per parameter."""
        rows = self.summary[self.summary["level"] == level]
        table = rows.pivot(index="name", columns="parameter", values="mean")
        table = table.loc[rows["name"].unique(), list(self.model.parameters)]
        return table.rename_axis(index=level, columns=None)

    def sample(self, subject: str, count: int) -> Floats:
        """Evenly spaced draws of one subject's parameters, a row each."""
        draws = np.column_stack(
            [self.draws[name, "subject", subject].ravel() for name in self.model.parameters]
        )
        return draws.take(np.linspace(0, len(draws) - 1, count).astype(int), axis=0)


def import_quietly(name: str) -> Any:
    """Import nutpie or ArviZ, which are an optional extra."""
    with warnings.catch_warnings():
        # ArviZ announces its next version once a day, which is nothing that a user can act on.
        warnings.simplefilter("ignore", FutureWarning)
        return import_module(name)


def named_draws(model: Model, groups: pd.Series, values: Floats) -> Draws:
    """From values by chain, draw, parameter, and then SD, groups and subjects."""
    names = list(groups.unique())
    places = [("sd", "shared"), *(("group", name) for name in names)]
    places += [("subject", subject) for subject in groups.index]
    draws: Draws = {}
    for k, parameter in enumerate(model.parameters):
        draws |= {(parameter, *place): values[:, :, k, at] for at, place in enumerate(places)}
        for first, second in combinations(names, 2):
            difference = draws[parameter, "group", second] - draws[parameter, "group", first]
            draws[parameter, "difference", f"{second} - {first}"] = difference
    for varied in dict.fromkeys(s for s in model.slots.values() if isinstance(s, Varied)):
        for (first, second), name in product(combinations(varied.names, 2), names):
            difference = draws[second, "group", name] - draws[first, "group", name]
            draws[f"{second} - {first}", "difference", name] = difference
    return draws


def _summary(chains: Floats) -> dict[str, Any]:
    """Estimates, rank-normalised split R-hat, and bulk and tail ESS, from chains by draws."""
    arviz = import_quietly("arviz")
    ordered = np.sort(chains, axis=None)
    row = {"mean": float(ordered.mean()), "median": float(np.median(ordered))}
    for percent in (75, 95):
        row[f"hdi{percent}_low"], row[f"hdi{percent}_high"] = hdi(ordered, percent / 100)
    with np.errstate(divide="ignore", invalid="ignore"):  # a stuck chain has no variance
        row["r_hat"] = float(arviz.rhat(chains))
        for part in ("bulk", "tail"):
            row[f"ess_{part}"] = float(arviz.ess(chains, method=part))
    return row


def convergence_warning(diagnostics: dict[str, Any]) -> str:
    """Why a fit is unreliable, or nothing. A diagnostic that is NaN misses its mark."""
    r_hat, ess, divergent = (diagnostics[k] for k in ("max_r_hat", "min_ess", "divergent_percent"))
    marks = {
        f"R-hat reaches {r_hat:.3f} (it should be under {R_HAT_BELOW})": r_hat < R_HAT_BELOW,
        f"ESS falls to {ess:.0f} (it should be over {ESS_ABOVE})": ess > ESS_ABOVE,
        f"{divergent:.1f}% of draws diverged (it should be under {DIVERGENT_BELOW_PERCENT:g}%)": (
            divergent < DIVERGENT_BELOW_PERCENT
        ),
    }
    missed = "; ".join(text for text, met in marks.items() if not met)
    return missed and (
        f"This hierarchical fit is unreliable: {missed}. Do not report it. Try a --model "
        "with fewer parameters."
    )


def hdi(ordered: Floats, mass: float) -> tuple[float, float]:
    """The narrowest interval that holds this share of some sorted draws."""
    inside = math.ceil(round(mass * len(ordered), 6))
    start = int(np.argmin(ordered[inside - 1 :] - ordered[: len(ordered) - inside + 1]))
    return float(ordered[start]), float(ordered[start + inside - 1])


def widest_hdi_without_zero(ordered: Floats) -> float:
    """Its mass, to three places."""
    for thousandths in range(1000, 0, -1):
        low, high = hdi(ordered, thousandths / 1000)
        if low > 0 or high < 0:
            return thousandths / 1000
    return 0.0
