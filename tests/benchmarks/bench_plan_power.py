"""Whether a plan's power is that of running the whole study again and again on fresh cohorts.

python -m tests.benchmarks.bench_plan_power [STUDIES [SESSIONS [BLOCKS]]]

Each fresh cohort is 4 + 4 animals, drawn at random with the real spread, run through the engine,
and tested by the Costa study's own code.
"""

import sys
from dataclasses import replace
from functools import partial

import pandas as pd

from analysis.fitting import fit, fit_cells
from analysis.parallel import map_work
from analysis.studies.costa.cohort import SESSION, CostaCohort
from analysis.studies.costa.learning import LOG_BETA, fits_of
from analysis.studies.study import Study
from analysis.table.subjects import read_subjects
from rig.config.files import bundled
from rig.config.protocol import load_protocol
from rig.config.rigfile import load_rig
from rig.workflows.planning import experiment
from rig.workflows.planning.animal_run import Job, simulate_animal
from rig.workflows.planning.cohort import load_cohort, resized, with_difference
from rig.workflows.planning.panels import power_tables

SHIFTS = {"alpha_pos": 0.25, "beta": -3.5}
PLANS = 12
CELLS = ["schedule", "phase"]


def one_study(design, seed):
    animals = experiment.members(replace(design, seed=seed))
    runs = [
        simulate_animal(Job(design.setup, each, keep_trials=True, measured=False))
        for each in animals
    ]
    attempts = pd.concat(each.attempts.assign(group=each.animal.group) for each in runs)
    study = Study(attempts, read_subjects(None, attempts))
    cohort, quietly = CostaCohort(study), {"flags": False, "jobs": 1, "progress": False}

    def p(table, measure, within=()):
        tests = cohort.tests(study.with_group(table).assign(task="stochastic"), measure, within)
        return tests.query("unit == 'animal' and test == 't'")["p"].item()

    def sessions(trials, measure, cells):
        return trials.groupby([*SESSION, *cells])[measure].mean().reset_index()

    by_cell = fits_of(fit_cells(study.trials, **quietly), "FeedbackRL")
    whole = fits_of(fit(study.trials, **quietly), "FeedbackRL").assign(session=1)
    names = ("alpha_pos", "alpha_neg", LOG_BETA)
    return {
        **{f"{name}, by cell": p(by_cell, name, CELLS) for name in names},
        **{name: p(whole, name) for name in names},
        "correct, %": p(sessions(cohort.scored, "correct", CELLS), "correct", CELLS),
        "mean RT, ms": p(sessions(cohort.timed, "rt_ms", CELLS[:1]), "rt_ms", CELLS[:1]),
    }


def one_plan(design):
    return power_tables(experiment.run(design))[0].set_index("Measure")


def main(studies=200, sessions=1, blocks=4):
    protocol, tasks = load_protocol(
        "costa2016", {"blocks": blocks, "schedules": [0.8], "models": []}
    )
    cohort = resized(load_cohort(bundled("cohort")["costa2016"], protocol), 4, sessions)
    cohort = with_difference(cohort, protocol, SHIFTS)
    design = experiment.design(protocol, tasks, load_rig("virtual"), cohort, (), seed=1)
    seeds = range(PLANS + 1, PLANS + 1 + studies)
    fresh = (pd.DataFrame(map_work(partial(one_study, design), seeds)) < 0.05).mean()
    plans = pd.concat(one_plan(replace(design, seed=seed + 1)) for seed in range(PLANS))
    plans = plans[plans.index.isin(fresh.index)]
    low, high = plans["95% interval"].str.split(" to ", expand=True).astype(float).to_numpy().T
    plans["covered"] = fresh[plans.index].between(low, high).to_numpy()
    table = plans.groupby("Measure").agg(planned=("Power", "mean"), covered=("covered", "sum"))
    print(f"{studies} studies of 4 + 4 animals, each of {sessions * blocks * 80} trials: {SHIFTS}")
    print(table.assign(fresh=fresh).round(2).to_string())
    print(f"{plans['covered'].sum()} of the {len(plans)} intervals of {PLANS} plans hold it")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
