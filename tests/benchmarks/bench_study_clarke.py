"""How often the Clarke study's group tests give p < 0.05, with and without planted differences.

python -m tests.benchmarks.bench_study_clarke [COHORTS]

A cohort is 3 + 3 simulated marmosets that work to criterion on D1 to D8.
"""

import sys
from functools import partial

import pandas as pd

from analysis.parallel import map_work
from analysis.studies.clarke import behaviour, parameters
from analysis.studies.clarke.cohort import AFTER, ClarkeCohort, Estimates, Period
from tests.helpers.clarke_cohort import CONTROL, LESION, cohort, study_of

PLANTED = {"lesion": LESION | {"c": 2.6}, "slower_ms": 400}


def p_values(options, seed):
    period = Period(ClarkeCohort(study_of(cohort(seed, **options))), AFTER)
    obeying = behaviour.observed_obeying(period).tables
    tables = [
        obeying["Tests"],
        obeying["Follow-up tests"].query("feedback == 'false punishment'").assign(measure="misled"),
        behaviour.errors_to_criterion(period).tables["Tests"].query("test == 't'"),
        behaviour.latencies(period).tables["Tests"].query("test == 'F'"),
        parameters.own_fits(Estimates(period, period.cohort.models[0])).tables["Tests"],
    ]
    tests = pd.concat(tables).set_index(["measure", "effect"])["p"]
    return tests[tests.index.get_level_values("effect").str.contains("group|lesion")]


def main(cohorts=100):
    shares = {}
    for kind, options, count in (
        ("null", {"lesion": CONTROL}, cohorts),
        ("planted", PLANTED, cohorts // 4),
    ):
        p = pd.DataFrame(map_work(partial(p_values, options), range(count)))
        shares[f"{kind} ({count})"] = (p < 0.05).sum() / p.count()
    table = pd.DataFrame(shares)
    print(table.round(3), f"\nAll null tests together: {table.iloc[:, 0].mean():.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
