"""What a plan reports: cost, aversive events, power, parameter recovery and model confusion."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.pages import GREY, Content, LeftOut, Panel, facets, look, make_panel, new_figure
from rig.workflows.planning.cohort import traits
from rig.workflows.planning.cost_panel import cost_panel, events_panel
from rig.workflows.planning.experiment import Design, Results
from rig.workflows.planning.measures import method_for
from rig.workflows.planning.power_panel import power_panel

TRIALS, SUBJECTS = "simulated_trials", "simulated_subjects"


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
    days = []
    for played, animal_runs in results.confusion_runs.items():
        for each in animal_runs:
            days.append(each.days)
            if "bic" in each.fits and each.fits["bic"].notna().any():
                counts.loc[played, each.fits.loc[each.fits["bic"].idxmin(), "model"]] += 1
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
