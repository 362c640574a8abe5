"""Virtual subjects: what a fitted model does when it works through a discrimination itself."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd

from analysis.agent import Agent
from analysis.models import Model
from analysis.pages import GREY, Content, LeftOut, facets, new_figure
from analysis.parallel import map_work
from analysis.studies.clarke.behaviour import mean_errors
from analysis.studies.clarke.cohort import Estimates

RUNS = 1000
MAX_SESSIONS = 50
P_VALID, SESSION_TRIALS, CRITERION_TRIALS = 0.8, 30, 27
_MEASURES = {"errors": "errors to criterion (trials)", "obeyed": "P(obey false punishment)"}
_TERMS = {
    "stimulus stickiness": ("tau_c", "c"),
    "side stickiness": ("tau_lc", "d_lc"),
    "side reinforcement": ("tau_lr", "d_lr"),
    "probability matching": ("w", "beta_rpm"),
}
_LAYOUTS = (("better", "worse"), ("worse", "better"))


def play(model: Model, runs: int, parameters: Mapping[str, float]) -> pd.DataFrame:
    """A row per run: errors, obeyed (after false punishment), sessions and censored.

    Run n has the same random numbers whatever the parameters, which steadies their differences.
    """
    rows = [_one_run(model, parameters, np.random.default_rng(run)) for run in range(runs)]
    return pd.DataFrame(rows, columns=["errors", "obeyed", "sessions", "censored"])


def _one_run(
    model: Model, parameters: Mapping[str, float], rng: np.random.Generator
) -> tuple[int, float, int, bool]:
    agent = Agent(model, parameters, block_trials=SESSION_TRIALS)
    errors = sessions = correct = occasions = shifts = 0
    misled = False
    while correct < CRITERION_TRIALS and sessions < MAX_SESSIONS:
        sessions, correct = sessions + 1, 0
        agent.start_session()
        agent.start_block(_LAYOUTS[0])
        for side, pick, luck in rng.random((SESSION_TRIALS, 3)).tolist():
            better_at = int(side < 0.5)
            options = _LAYOUTS[better_at]
            right, valid = pick < agent.probabilities(options)[better_at], luck < P_VALID
            agent.learn(options, better_at if right else 1 - better_at, right == valid)
            correct += right
            occasions += misled
            shifts += misled and not right
            misled = right and not valid
        errors += SESSION_TRIALS - correct
    return errors, shifts / occasions if occasions else np.nan, sessions, correct < CRITERION_TRIALS


def _play_all(estimates: Estimates, settings: Iterable[pd.Series]) -> list[pd.DataFrame]:
    work = partial(play, estimates.model, RUNS)
    scheduler = estimates.period.cohort.study.scheduler
    parameters = [each.to_dict() for each in settings]
    return map_work(work, parameters, scheduler=scheduler, progress="Virtual subjects")


def _warning(estimates: Estimates, table: pd.DataFrame) -> str:
    worst = table["censored_percent"].max()
    capped = (
        f"Up to {worst:.1f}% of a virtual subject's runs had not met the criterion after "
        f"{MAX_SESSIONS} sessions. Their errors count up to then, so those means are too low."
    )
    return f"{estimates.warning} {capped if worst else ''}".strip()


def virtual_subjects(estimates: Estimates) -> Content:
    period, fitted = estimates.period, estimates.by_subject
    played = _play_all(estimates, [row for _, row in fitted.iterrows()])
    table = pd.DataFrame({"group": period.groups.array, "subject": fitted.index})
    table["errors"] = [runs["errors"].mean() for runs in played]
    table["simulation_se"] = [runs["errors"].sem() for runs in played]
    table["sessions"] = [runs["sessions"].mean() for runs in played]
    table["censored_percent"] = [100 * runs["censored"].mean() for runs in played]
    real = mean_errors(period.cohort)
    real = real[real["period"] == period.name].assign(subjects="observed")
    both = pd.concat([real, table.assign(subjects="virtual")])
    figure, (axes,) = new_figure()
    drawn = period.cohort.study.draw_animals(axes, both, "errors", "subjects")
    axes.set(ylabel="Mean errors to criterion (trials)", ylim=(0, 1.1 * axes.get_ylim()[1]))
    return Content(
        f"Each animal's model learns a new pair {RUNS:,} times. As in the paper's simulation, "
        f"feedback is true with probability {P_VALID}, a session has {SESSION_TRIALS} trials, and "
        f"the criterion is 90% in one session. A run is censored after {MAX_SESSIONS} sessions. "
        "The real task may have differed, so compare the groups' order and not the heights. "
        + estimates.source,
        figure,
        drawn,
        {"Virtual subjects": table},
        _warning(estimates, table),
    )


def conditions(model: Model) -> dict[str, list[str]]:
    """The parameters that differ between groups: all, each set alone, and all but each set."""
    names = list(model.parameters)
    sets: dict[str, list[str]] = {}
    for name in names:
        term = next((term for term, own in _TERMS.items() if name in own), "reinforcement")
        sets.setdefault(term if model.family == "clarke2014" else name, []).append(name)
    varied = {"all": names}
    if len(sets) > 1:
        varied |= {f"only {term}": own for term, own in sets.items()}
    if len(sets) > 2:
        varied |= {f"all but {t}": [n for n in names if n not in own] for t, own in sets.items()}
    return varied


def necessity(estimates: Estimates) -> Content:
    if estimates.period.groups.nunique() < 2:
        raise LeftOut("It takes two groups. --subjects gives them.")
    if not estimates.model.parameters:
        raise LeftOut(f"{estimates.model.name} has no parameters.")
    means = estimates.by_group
    varied = conditions(estimates.model)
    settings = {
        (condition, group): own.where(own.index.isin(names), means.mean())
        for condition, names in varied.items()
        for group, own in means.iterrows()
    }
    played = dict(zip(settings, _play_all(estimates, settings.values()), strict=True))
    table = pd.DataFrame(_contrasts(played, list(varied), list(means.index)))
    figure, panes = facets(
        table, ["groups", "measure"], columns=2, width_in=5.2, height_in=0.9 + 0.3 * len(varied)
    )
    for axes, (groups, measure), rows in panes:
        axes.barh(rows["varied"], rows["difference"], 0.6, xerr=rows["simulation_se"], color=GREY)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set(title=groups, xlabel=f"Difference in {_MEASURES[measure]}")
        axes.locator_params(axis="x", nbins=5)
        axes.invert_yaxis()
    sets = "; ".join(f"{c[5:]}: {', '.join(n)}" for c, n in varied.items() if c.startswith("only"))
    return Content(
        f"{RUNS:,} virtual subjects per group take its animals' average for the parameters named, "
        "and the groups' average for the rest. A set is sufficient if the difference stays when "
        "only it varies, and necessary if the difference goes when all but it vary. Error bars are "
        "1 SE of the simulation alone: they say nothing of whether the real groups differ. "
        + estimates.source
        + (f"\n\nThe sets are {sets}." if sets else ""),
        figure,
        table,
        {"Differences": table},
        _warning(estimates, table),
    )


def _contrasts(
    played: Mapping[tuple[str, str], pd.DataFrame], varied: list[str], groups: list[str]
) -> Iterator[dict[str, object]]:
    for measure, (a, b), condition in product(_MEASURES, combinations(groups, 2), varied):
        own, full = (played[c, b][measure] - played[c, a][measure] for c in (condition, "all"))
        clear = abs(full.mean()) > 3 * full.sem()  # a share of mere noise would mislead
        yield {
            "measure": measure,
            "groups": f"{b} - {a}",
            "varied": condition,
            "difference": own.mean(),
            "simulation_se": own.sem(),
            "percent_of_all": 100 * own.mean() / full.mean() if clear else np.nan,
            "censored_percent": max(100 * played[condition, g]["censored"].mean() for g in (a, b)),
        }
