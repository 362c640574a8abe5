"""A plan's power: at the planned size, and the animals that 0.8 takes."""

import math
import re

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.pages import GREY, Content, LeftOut, facets, look
from rig.workflows.planning.cohort import Group
from rig.workflows.planning.experiment import Design, Results
from rig.workflows.planning.power import ALPHA, STUDIES, Floats

_SIZES = np.arange(2, 41)
_WANTED_POWER = 0.8
_ESTIMATORS = {
    "costa2016": " The measures are those of `study costa2016`: by cell as in its Figure 4, and "
    "otherwise from one fit to all of an animal's trials.",
    "clarke2014": " The measures are those of `study clarke2014`, with each animal's own MAP fit.",
}


def power_tables(results: Results) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each comparison and measure at the planned size, and their curves."""
    design, groups = results.design, results.design.cohort.groups
    sizes = [[each.animals for each in groups], *([n] * len(groups) for n in _SIZES)]
    rows, curves = [], []
    for measure, pools in results.measured():
        counts, found = np.isfinite(pools).sum(axis=1), results.power(pools, sizes)
        for place, (estimate, low, high) in enumerate(zip(*found, strict=True), 1):
            if counts[place] < 2:
                continue
            group, pair = groups[place], pools[[0, place]]
            name = f"{group.name} - {groups[0].name}"
            curve = {"animals": _SIZES, "power": estimate[1:], "low": low[1:], "high": high[1:]}
            curves.append(pd.DataFrame(curve).assign(comparison=name, measure=measure))
            needed, fewest, most = (_enough(each[1:]) for each in (estimate, high, low))
            if fewest != most:
                needed += f" ({fewest} to {most})"
            row = {
                "Comparison": name,
                "Measure": measure,
                "Stated": float(f"{_stated(design, group, measure):.3g}"),
                "Found": float(f"{np.diff(np.nanmean(pair, axis=1)).item():.3g}"),
                "SD": float(f"{math.sqrt(np.nanvar(pair, axis=1).mean()):.3g}"),
                "Animals": f"{group.animals} vs {groups[0].animals}",
                "Power": round(estimate[0], 2),
                "95% interval": f"{low[0]:.2f} to {high[0]:.2f}",
                "Each group, for 0.8": needed,
            }
            rows.append(row)
    if not rows:
        raise LeftOut("Too few animals have trials to compare. Raise the cap on sessions.")
    table = pd.DataFrame(rows)
    order = np.argsort(pd.factorize(table["Comparison"])[0], kind="stable")
    return table.iloc[order], pd.concat(curves, ignore_index=True)


def _stated(design: Design, group: Group, measure: str) -> float:
    """The difference of the true means, if the measure estimates a parameter."""
    logged, name = re.fullmatch(r"(log\(1 \+ )?(.*?)\)?(?:, by cell)?", measure).groups()  # type: ignore[union-attr]
    one, other = (design.means(g).get(name, math.nan) for g in (design.cohort.groups[0], group))
    return round(math.log1p(other) - math.log1p(one) if logged else other - one, 9)


def _enough(curve: Floats) -> str:
    reached = _SIZES[curve >= _WANTED_POWER]
    return str(reached[0]) if len(reached) else f"over {_SIZES[-1]}"


def power_panel(results: Results) -> Content:
    design, checks = results.design, results.design.cohort.checks
    if len(design.cohort.groups) < 2:
        example = design.acting[0]
        shift = -0.2 * design.means(design.cohort.groups[0])[example]
        raise LeftOut(
            "There is one group. Add another to the cohort, or give a difference to find, as in "
            f"--difference {example}={shift:.2g}."
        )
    table, curves = power_tables(results)
    further, warnings = results.further, []
    if design.shortened:
        warnings.append(
            f"The cohort file's checks.sessions lets the animals behind these figures run only "
            f"{checks.sessions} of their sessions. Remove it for the planned study's own power."
        )
    if lost := sum(not each.measures for each in further):
        warnings.append(f"Lost, as they gave no trials to test: {lost} of {len(further)} animals.")
    animals = len(further) // len(results.pools)
    stopped = ""
    if animals < checks.power_animals:
        stopped = (
            f" No more of the {checks.power_animals} allowed were run, since every power at the "
            f"planned size was known to within {checks.power_within:g} (checks.power_within)."
        )
    return Content(
        f"The share of {STUDIES:,} studies in which a two-sided t test over animals gives p < "
        f"{ALPHA}, with no correction for the number of measures. Studies are drawn from "
        f"{animals} further animals of each group{results.scope}.{stopped}"
        f"{_ESTIMATORS.get(design.setup.protocol.study, '')}\n\n"
        "Stated is the difference in a parameter's true mean, Found is that in the measure, and SD "
        "is the measure's between animals. Intervals and bands are the 95% uncertainty that comes "
        "of simulating only so many. They take the stated spreads as true, and the animals needed "
        "grow with the square of the SD. A dotted parameter does not differ, so its curve is the "
        "rate of false alarms, which rises if the fit mistakes one parameter for another.",
        _draw(table, curves),
        curves,
        {"At the planned size": table},
        " ".join(warnings),
    )


def _draw(table: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    names = list(table["Measure"].unique())
    width_in = 5 if table["Comparison"].nunique() > 1 else 8
    figure, panes = facets(curves, "comparison", columns=2, width_in=width_in, height_in=3.6)
    stated = table.set_index(["Comparison", "Measure"])["Stated"].to_dict()
    for axes, comparison, own in panes:
        for measure, curve in own.groupby("measure", sort=False):
            style, shift = look(names.index(measure)), stated[comparison, measure]
            style |= {"linestyle": ":" if shift == 0 else "-", "markevery": 4, "markersize": 4}
            axes.plot(_SIZES, curve["power"], label=measure, **style)
            if abs(shift) > 0:
                band = curve["low"], curve["high"]
                axes.fill_between(_SIZES, *band, color=style["color"], alpha=0.15, linewidth=0)
        axes.axhline(_WANTED_POWER, color=GREY, linewidth=0.8, linestyle="--")
        axes.set(xlabel="Animals in each group", ylabel="Power", ylim=(0, 1.03), title=comparison)
    return figure
