"""What a plan reports: cost, aversive events, power, parameter recovery and model confusion."""

import math
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.arrays import Floats
from analysis.labels import counted
from analysis.pages import Content, LeftOut, Panel, make_panel
from analysis.pages.style import GREY, facets, label_ticks, look, new_figure
from rig.workflows.planning.animal_run import AnimalRun
from rig.workflows.planning.cohort import Group, traits
from rig.workflows.planning.experiment import Design, Results
from rig.workflows.planning.measures import method_for
from rig.workflows.planning.power import ALPHA, STUDIES

TRIALS, SUBJECTS = "simulated_trials", "simulated_subjects"
_SIZES = np.arange(2, 41)
_WANTED_POWER = 0.8
_ESTIMATORS = {
    "costa2016": " The measures are those of `study costa2016`: by cell as in its Figure 4, and "
    "otherwise from one fit to all of an animal's trials.",
    "clarke2014": " The measures are those of `study clarke2014`, with each animal's own MAP fit.",
}


def panels(results: Results) -> Iterator[Panel]:
    """The last two are made only if the cohort was simulated, and its trials kept."""
    sections = [
        ("cost", "Days and fluid", cost_panel),
        ("aversive", "Aversive events", events_panel),
        ("power", "Power", power_panel),
        ("recovery", "Parameter recovery", _recovery),
        ("confusion", "Model confusion", _confusion),
    ]
    if results.cohort:
        sections.append((SUBJECTS, "The cohort's animals", _subjects))
    if any(each.attempts is not None for each in results.cohort):
        sections.append((TRIALS, "The cohort's trials", _trials))
    return (make_panel(name, title, make, results) for name, title, make in sections)


def _full_length(results: Results) -> list[AnimalRun]:
    return results.cohort + ([] if results.design.shortened else results.further)


def cost_panel(results: Results) -> Content:
    groups, ends = results.design.cohort.groups, results.can_finish
    animal_runs = _full_length(results)
    lines = sorted({line for each in animal_runs for line in each.line_ml})
    animals = pd.DataFrame(
        {"group": each.animal.group, "days": each.days, "trials": each.trials}
        | {"hours": each.hours, "ml": each.ml, "censored": ends and not each.finished}
        | {f"ml of {line}": each.line_ml.get(line, 0.0) for line in lines}
        | each.measures
        for each in animal_runs
    )
    figure, (days, fluid) = new_figure(2, width_in=5)
    rows, totals = [], []
    for index, group in enumerate(groups):
        own = animals[animals["group"] == group.name]
        x = index + np.linspace(-0.25, 0.25, len(own) + 2)[1:-1]
        faces = np.where(own["censored"], "none", look(index)["color"]).tolist()
        style = {"marker": look(index)["marker"], "edgecolors": look(index)["color"], "s": 22}
        days.scatter(x, own["days"], facecolors=faces, **style)
        fluid.scatter(x, own["ml"] / own["days"], facecolors=faces, **style)
        daily = own.sum(numeric_only=True) / own["days"].sum()
        row = {
            "Group": group.name,
            "Simulated": len(own),
            "Censored": own["censored"].sum(),
            "Days, median": own["days"].median(),
            "Days, 90th percentile": own["days"].quantile(0.9, interpolation="higher"),
            "Minutes a day": 60 * daily["hours"],
            "mL a day": daily["ml"],
        }
        rows.append(row | {f"of which {line}": daily[f"ml of {line}"] for line in lines})
        in_all = (round(group.animals * own[column].mean()) for column in ("days", "ml"))
        totals.append((group.name, group.animals, *in_all))
    days.set_ylabel("Sessions for each animal (days)")
    fluid.set_ylabel("Fluid earned (mL a day)")
    for axes in (days, fluid):
        label_ticks(axes, [group.name for group in groups])
        axes.set(xlabel="Group", ylim=(0, 1.1 * axes.dataLim.y1 or 1))
    days.locator_params("y", integer=True)
    table = pd.DataFrame(rows).round(1).drop(columns=[] if ends else ["Censored"])
    study = pd.DataFrame(totals, columns=["Group", "Animals planned", "Days in all", "mL in all"])
    early = sum((each.early_ends for each in animal_runs), Counter[str]())
    warnings = [f"{counted(count, 'session')} ended early: {why}." for why, count in early.items()]
    if censored := animals["censored"].sum():
        warnings.append(
            f"{censored} of {len(animals)} animals (open marks) had not finished at the cap on "
            "sessions, so their days, mL and aversive events are lower bounds."
        )
    setup, pump = results.design.setup, ""
    if setup.protocol.stages[0].settings["reward_ml"] is None:
        rate = setup.dosing.ml_per_s
        pump = f" Rewards are timed, and the simulated pump gives {rate:.2g} mL a second."
    return Content(
        f"The planned study takes {study['Days in all'].sum():,} sessions, one a day for each "
        f"animal, and {study['mL in all'].sum():,} mL. Training, recovery from surgery, days off "
        f"and top-ups are not counted.{pump}",
        figure,
        animals,
        {"For each animal": table, "For the study": study},
        " ".join(warnings),
    )


def events_panel(results: Results) -> Content:
    animal_runs, rows = _full_length(results), []
    kinds = sorted({kind for each in animal_runs for day in each.events for kind in day})
    if not kinds:
        return Content("There was no punishment, noise burst, time-out, sound file or pulse.")
    for kind in kinds:
        for group in results.design.cohort.groups:
            own = [each for each in animal_runs if each.animal.group == group.name]
            totals = np.array([sum(day[kind] for day in each.events) for each in own])
            each_animal = round(totals.mean()), totals.min(), totals.max()
            worst_day = max(day[kind] for each in own for day in each.events)
            in_all = round(group.animals * totals.mean())
            rows.append((kind, group.name, *each_animal, worst_day, in_all))
    counts = ["Each animal, mean", "Fewest", "Most", "Most in a day", "In the study"]
    table = pd.DataFrame(rows, columns=["Event", "Group", *counts])
    return Content(
        "All that the animals got which may be aversive, before any surgery too. A noise burst is "
        "also a punished trial. Pulses and sound files are listed since only the lab knows what "
        "they drive or hold.",
        data=table,
        tables={"Counts": table},
    )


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
        _draw_power(table, curves),
        curves,
        {"At the planned size": table},
        " ".join(warnings),
    )


def _draw_power(table: pd.DataFrame, curves: pd.DataFrame) -> Figure:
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


def _require_a_model(design: Design) -> None:
    if not design.models:
        raise LeftOut(" ".join(design.notes) or "The task gives a model no choice to make.")


def _recovery(results: Results) -> Content:
    _require_a_model(results.design)
    model = results.design.models[0]
    method = method_for(results.design.setup.protocol) or model.method
    samples = {"further animals": results.further, "the cohort": results.cohort}
    data = pd.DataFrame(
        [
            (sample, each.animal.group, each.days, name, each.animal.after.parameters[name], value)
            for sample, animal_runs in samples.items()
            for each in animal_runs
            for name, value in (each.fitted(model) or {}).items()
        ],
        columns=["sample", "group", "sessions", "parameter", "true", "fitted"],
    )
    if data.empty:
        raise LeftOut(results.further[0].unfitted or f"{model.name} has no fitted parameters.")
    figure, panes = facets(data, "parameter", height_in=3.2)
    rows = []
    for axes, name, own in panes:
        for sample, points in own.groupby("sample", sort=False):
            style = look(0) if sample == "the cohort" else {"color": GREY, "marker": "+"}
            axes.plot("true", "fitted", data=points, ls="", label=sample.capitalize(), **style)
            error = points["fitted"] - points["true"]
            varies = len(points) > 2 and points[["true", "fitted"]].nunique().min() > 1
            r = round(points["true"].corr(points["fitted"]), 2) if varies else math.nan
            sessions, rms = points["sessions"].median(), math.sqrt((error**2).mean())
            rows.append((name, sample, len(points), sessions, r, error.mean(), rms))
        axes.axline((own["true"].mean(),) * 2, slope=1, color="black", linewidth=0.8)
        axes.set(xlabel=f"True {name}", ylabel=f"Fitted {name}")
    measures = ["Sessions, median", "Correlation", "Bias", "RMS error"]
    return Content(
        f"{model.name}, fitted to each animal by {method.upper()}{results.scope}. The "
        "line is perfect recovery. A correlation also depends on how much the animals differ.",
        figure,
        data,
        {"Recovery": pd.DataFrame(rows, columns=["Parameter", "Sample", "Animals", *measures])},
    )


def _confusion(results: Results) -> Content:
    _require_a_model(results.design)
    names = [model.name for model in results.design.models]
    if len(names) < 2:
        raise LeftOut("There is one model. Name its rivals with --model.")
    counts = pd.DataFrame(0, names, names)
    for each in results.confusion_runs:
        if "bic" in each.fits and each.fits["bic"].notna().any():
            counts.loc[each.animal.group, each.fits.loc[each.fits["bic"].idxmin(), "model"]] += 1
    if not (judged := counts.to_numpy().sum()):
        raise LeftOut(results.further[0].unfitted or "No model could be fitted.")
    side_in = 2.5 + 0.45 * len(names) if len(names) < 12 else 4 + 0.22 * len(names)
    figure, (axes,) = new_figure(width_in=side_in + 1, height_in=side_in - 0.6)
    shares = counts.div(counts.sum(axis=1), axis=0).to_numpy(float)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="Share of the row's animals", shrink=0.7)
    for row, column in np.argwhere(counts.to_numpy()):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, counts.iloc[row, column], ha="center", va="center", color=colour)
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Model with the lowest BIC", ylabel="Model that played")
    days = [each.days for each in results.confusion_runs]
    table = counts.rename_axis("Model that played").reset_index()
    return Content(
        f"BIC picked the model that played for {np.trace(counts)} of {judged} animals, from "
        f"all their trials (sessions, median: {np.median(days):g}). Each model plays with the "
        "parameters that it was fitted with to one of the further animals. A model is rightly "
        "confused with a simpler one where those parameters make the two alike.",
        figure,
        table,
        {"Animals, by the model picked": table},
    )


def _subjects(results: Results) -> Content:
    truths, table = [], []
    for animal_run in results.cohort:
        animal = animal_run.animal
        label = {"subject": animal.subject, "group": animal.group}
        table.append(label | {k: float(f"{v:.4g}") for k, v in animal.covariates.items()})
        true = traits(animal.after) | animal.after.parameters
        true = {f"true {name}": true[name] for name in results.design.acting}
        truths.append(label | true | {"days": animal_run.days} | animal_run.measures)
    return Content(
        f"Each animal's true parameters, and what it did{results.scope}. {SUBJECTS}.csv has "
        "their groups and covariates.",
        data=pd.DataFrame(table),
        tables={"Truth": pd.DataFrame(truths)},
    )


def _trials(results: Results) -> Content:
    attempts = pd.concat([each.attempts for each in results.cohort], ignore_index=True)
    return Content(
        f"{TRIALS}.csv holds the cohort's {len(attempts):,} attempts, for `choicerig study`, "
        "`fit` and `compare`.",
        data=attempts.dropna(axis=1, how="all"),
    )
