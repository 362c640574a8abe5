"""Group tests: mixed ANOVAs and their follow-ups, by animal and by session.

Tables are long: a row per measurement, with `group`, `subject`, any within factors and, for tests
by session, `session`. Rows of the same unit and cell are averaged. Results all have COLUMNS, and a
test that the data cannot support has no row. `effect_size` is Cohen's d for a t test, and partial
eta squared for an F test.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import linalg, stats

from analysis.arrays import Floats

Row = dict[str, object]
COLUMNS = [
    *("measure", "effect", "unit", "n", "estimate", "ci95_low", "ci95_high", "effect_size"),
    *("test", "statistic", "df1", "df2", "p"),
]


def group_tests(
    data: pd.DataFrame, measure: str, within: Sequence[str] = (), *, by_session: bool = True
) -> pd.DataFrame:
    """The ANOVA of `measure` by group and the `within` factors, and each pair of groups.

    Means are unweighted (type III). An effect with more than one within-unit degree of freedom
    has the Greenhouse-Geisser correction. Pairs are compared by Fisher's least significant
    difference, on the mean over the within factors. A level that some animal lacks is dropped,
    and then any unit that lacks a cell.
    """
    data = data[np.isfinite(data[measure].astype(float))]
    for factor in within:
        animals = data.groupby(factor, observed=True)["subject"].transform("nunique")
        data = data[animals == data["subject"].nunique()]
    factors = [factor for factor in within if data[factor].nunique() > 1]
    rows = list(_tests(data, measure, factors, "animal"))
    if by_session:
        rows += _tests(data, measure, factors, "session")
    table = pd.DataFrame(rows, columns=COLUMNS[1:]).assign(measure=measure)[COLUMNS]
    order = np.argsort(pd.factorize(table["effect"])[0], kind="stable")
    return table.iloc[order].reset_index(drop=True)


def one_sample_tests(data: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Each group's mean against 0, by a t test over its animals."""
    rows = []
    for group, members in data.dropna(subset=measure).groupby("group", sort=False):
        means = members.groupby("subject")[measure].mean()
        if len(means) > 1 and means.std() > 1e-12:
            test = _t_test(means.mean(), means.sem(), means.std(), len(means) - 1)
            names = {"measure": measure, "effect": f"{group} vs 0", "unit": "animal"}
            rows.append(names | {"n": len(means)} | test)
    return pd.DataFrame(rows, columns=COLUMNS)


def ks_tests(data: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Kolmogorov-Smirnov tests between each pair of groups, with every row as a unit."""
    values = dict(iter(data.dropna(subset=measure).groupby("group", sort=False)[measure]))
    rows = []
    for (a, first), (b, second) in combinations(values.items(), 2):
        if min(len(first), len(second)) > 1:
            result = stats.ks_2samp(first, second, method="asymp")
            rows.append(
                {"measure": measure, "effect": f"{b} - {a}", "unit": "trial"}
                | {"n": len(first) + len(second), "estimate": second.median() - first.median()}
                | {"test": "KS", "statistic": result.statistic, "p": result.pvalue}
            )
    return pd.DataFrame(rows, columns=COLUMNS)


def mean_sem(data: pd.DataFrame, measure: str, by: Sequence[str]) -> pd.DataFrame:
    """The `by` columns, then `mean`, `sem` and `n` over the rows that share them."""
    grouped = data.groupby(list(by), sort=False, observed=True)[measure]
    return grouped.agg(mean="mean", sem="sem", n="count").reset_index()


def stacked(tables: dict[str, pd.DataFrame], name: str) -> pd.DataFrame:
    """Tables one below another, with their keys in a first column."""
    filled = {key: table for key, table in tables.items() if len(table)}
    if not filled:
        return pd.DataFrame()
    return pd.concat(filled, names=[name]).reset_index(level=0).reset_index(drop=True)


def _t_test(estimate: float, error: float, sd: float, df: int) -> Row:
    t, reach = estimate / error, error * stats.t.isf(0.025, df)
    return {
        "estimate": estimate,
        "ci95_low": estimate - reach,
        "ci95_high": estimate + reach,
        "effect_size": estimate / sd,
        "test": "t",
        "statistic": t,
        "df2": df,
        "p": 2 * stats.t.sf(abs(t), df),
    }


def _tests(data: pd.DataFrame, measure: str, factors: list[str], unit: str) -> Iterator[Row]:
    keys = ["group", "subject", *(["session"] if unit == "session" else [])]
    levels = [data[factor].nunique() for factor in factors]
    means = data.groupby([*keys, *factors], observed=True)[measure].mean()
    wide = means.unstack(factors).sort_index(axis=1).dropna() if factors else means.to_frame()
    if wide.empty or wide.shape[1] < np.prod(levels):
        return
    # The fixed cells of the design are the groups or, for sessions, the animals within them.
    cell, _ = pd.factorize(wide.index.get_level_values("group" if unit == "animal" else "subject"))
    sizes = np.bincount(cell)
    cell_group = wide.index.get_level_values("group")[np.unique(cell, return_index=True)[1]]
    groups = [group for group in data["group"].unique() if group in cell_group]
    to_groups = np.array([(cell_group == g) / (cell_group == g).sum() for g in groups])
    n, df_error = len(wide), len(wide) - len(sizes)
    values = wide.to_numpy(dtype=float)
    cell_means = pd.DataFrame(values).groupby(cell).mean().to_numpy()
    residuals = values - cell_means[cell]

    for effect in (c for size in range(len(factors) + 1) for c in combinations(factors, size)):
        scores: Floats = np.ones((1, 1))
        for factor, count in zip(factors, levels, strict=True):
            part = linalg.helmert(count).T if factor in effect else np.full((count, 1), 1 / count)
            scores = np.kron(scores, part).astype(float)
        error = (residuals @ scores).T @ (residuals @ scores)
        if df_error < 1 or np.trace(error) <= 1e-20 * np.sum(values**2):
            continue
        variance = np.trace(error) / df_error
        df_within = np.trace(error) ** 2 / np.sum(error**2)  # Greenhouse-Geisser

        hypotheses = []
        if effect:
            hypotheses.append((" x ".join(effect), to_groups.mean(axis=0, keepdims=True)))
        if len(groups) > 1:
            hypotheses.append((" x ".join(("group", *effect)), to_groups[1:] - to_groups[0]))
        for name, contrast in hypotheses:
            estimate = contrast @ cell_means @ scores
            explained = np.trace(
                estimate.T @ np.linalg.solve((contrast / sizes) @ contrast.T, estimate)
            )
            f = explained / len(contrast) / variance
            df = len(contrast) * df_within, df_error * df_within
            size = explained / (explained + np.trace(error))
            test = {"test": "F", "statistic": f, "df1": df[0], "df2": df[1], "effect_size": size}
            yield {"effect": name, "unit": unit, "n": n, "p": stats.f.sf(f, *df)} | test
        for a, b in combinations(range(len(groups)), 2) if not effect else ():
            pair = to_groups[b] - to_groups[a]
            sd = np.sqrt(variance)
            difference = (pair @ cell_means @ scores).item()
            test = _t_test(difference, sd * np.sqrt(np.sum(pair**2 / sizes)), sd, df_error)
            yield {"effect": f"{groups[b]} - {groups[a]}", "unit": unit, "n": n} | test
