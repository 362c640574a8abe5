"""What a plan costs the lab and the animals: days, fluid and aversive events."""

from collections import Counter

import numpy as np
import pandas as pd

from analysis.labels import counted
from analysis.pages import Content, label_ticks, look, new_figure
from rig.workflows.planning.animal_run import AnimalRun
from rig.workflows.planning.experiment import Results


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
