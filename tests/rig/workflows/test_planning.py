import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from scipy import stats
from typer.testing import CliRunner

import analysis
from analysis import parallel
from analysis.studies.clarke import behaviour
from analysis.studies.clarke.cohort import AFTER, ClarkeCohort, Period
from analysis.studies.costa import choices, learning
from analysis.studies.costa.cohort import CostaCohort
from analysis.studies.study import Study
from analysis.table import tidy
from analysis.table.subjects import read_subjects
from rig.cli import app
from rig.config.protocol import load_protocol
from rig.config.rigfile import load_rig
from rig.errors import UserError
from rig.workflows.planning import experiment
from rig.workflows.planning.animal_run import Job, simulate_animal
from rig.workflows.planning.cohort import load_cohort, locate_cohort, resized, with_difference
from rig.workflows.planning.individuals import draw, stratified
from rig.workflows.planning.panels import events_panel, power_panel
from rig.workflows.planning.power import power
from tests.helpers.sessions import completed, virtual

SMALL = """
model = "FeedbackRL"
sessions = 2
parameters = { alpha_pos = 0.5, alpha_neg = 0.4, beta = 8 }
spread = { beta = 0.5, alpha_pos = 0.05 }
checks = { power_animals = 10, confusion_animals = 3, sessions = 1 }
covariates.twice = { follows = "beta", slope = 2, sd = 0 }
[[groups]]
name = "control"
animals = 3
[[groups]]
name = "=lesion"
animals = 3
parameters = { beta = 1.5 }
"""
SHORT_DAY = {"blocks": 2, "block_trials": 12, "reversal_min": 5, "reversal_max": 8}
QUICK_CLARKE = {"sequence": [0.8, 0.8], "surgery_after": 1, "criterion_share": 0.7, "models": []}


def designed(name, cohort=None, **edits):
    protocol, tasks = load_protocol(name, edits)
    loaded = load_cohort(cohort or locate_cohort(None, protocol), protocol)
    return experiment.design(protocol, tasks, load_rig("virtual"), loaded, (), seed=1)


def plan(*arguments):
    return CliRunner().invoke(app, ["plan", *map(str, arguments)], catch_exceptions=False).output


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    return tmp_path / "small.toml"


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        ("costa2016", SHORT_DAY),
        ("clarke2014", {}),
    ],
)
def test_a_planned_animal_chooses_as_one_with_every_sample_does(tmp_path, name, edits):
    design = designed(name, **edits)
    cohort = design.cohort.model_copy(update={"sessions": 2})
    animal = draw(cohort, design.setup.protocol, cohort.groups[0], "m", seed=7)
    animal_run = simulate_animal(Job(design.setup, animal, keep_trials=True))
    same = edits | {"models": [], "animal": animal.before.model_dump()}
    full = pd.concat(completed(virtual(tmp_path, name, seed=7, **same)) for _ in range(2))
    sparse = animal_run.attempts.query("result == 'completed'")
    columns = ["session", "block", "trial", "left", "right", "choice", "outcome"]
    assert sparse[columns].to_numpy().tolist() == full[columns].to_numpy().tolist()
    assert animal_run.ml == pytest.approx(full["reward_ml"].sum()) and animal_run.days == 2


def test_a_plan_finds_the_stated_difference_and_keeps_a_cohort_to_study(small, tmp_path):
    out = tmp_path / "out"
    options = ["--cohort", small, "--set", "blocks=2", "--model", "WinStayLoseShift", "--jobs", 1]
    assert "choicerig study costa2016" in plan("costa2016", *options, "--keep-trials", "--out", out)
    assert "SIMULATED" in (out / "index.html").read_text("utf-8")
    found = pd.read_csv(out / "power.csv").query("animals == 6").set_index("measure")
    assert found.loc["correct, %", "low"] > 0.6 and found.loc["mean RT, ms", "power"] < 0.1
    beta = pd.read_csv(out / "recovery.csv").query("parameter == 'beta' and sessions == 2")
    assert beta["true"].corr(beta["fitted"]) > 0.9
    confusion = pd.read_csv(out / "confusion.csv", index_col=0)
    assert confusion.sum(axis=1).tolist() == [3, 3] and np.trace(confusion) >= 5

    trials = analysis.read_trials(out / "simulated_trials.csv")
    assert len(trials) == 6 * 2 * 160 and trials["simulated"].all()
    cost = pd.read_csv(out / "cost.csv")
    assert cost["ml"].sum() == pytest.approx(0.085 * trials["rewarded"].sum())
    assert not cost["censored"].any()
    subjects = read_subjects(out / "simulated_subjects.csv", trials)
    assert subjects["group"].tolist() == ["control"] * 3 + ["=lesion"] * 3
    assert subjects["twice"].tolist() == pytest.approx(2 * beta["true"].to_numpy(), rel=1e-3)


def test_two_cores_give_the_results_of_one(small):
    design = designed("costa2016", small, **SHORT_DAY, models=["RescorlaWagner"])
    try:
        one, two = (experiment.run(design, keep_trials=True, jobs=jobs) for jobs in (1, 2))
    finally:
        get_reusable_executor(reuse=True).shutdown()
    for part in (lambda r: r.cohort, lambda r: r.confusion_runs):
        for a, b in zip(part(one), part(two), strict=True):
            assert a.fits.equals(b.fits) and a.measures == b.measures
    assert one.cohort[0].attempts.equals(two.cohort[0].attempts)


def test_surgery_changes_the_animal_only_from_then_on():
    design = designed("clarke2014", **QUICK_CLARKE)
    cohort = with_difference(design.cohort, design.setup.protocol, {"d_lc": 30})
    sham, operated = (
        simulate_animal(
            Job(design.setup, draw(cohort, design.setup.protocol, g, "m", 3), keep_trials=True)
        )
        for g in (group.model_copy(update={"sessions": 12}) for group in cohort.groups)
    )
    before = [each.attempts.query("phase == 'before_surgery'") for each in (sham, operated)]
    assert set(before[0]["block"]) == {1} and before[0].equals(before[1])
    assert operated.attempts.query("phase == 'after_surgery'")["side"].dropna().nunique() == 1
    assert sham.finished and sham.days < 12
    assert not operated.finished and operated.days == 12


def test_animals_that_never_reach_surgery_are_reported_as_censored(tmp_path):
    short = ["--set", "block_trials=10", "--set", "models=[]"]
    text = plan("clarke2014", *short, "--sessions", 1, "--jobs", 1, "--out", tmp_path)
    assert "40 of 40 animals (open marks) had not finished" in text
    assert "Power: left out" in text and "Parameter recovery: left out" in text


def studied(name, days, **edits):
    """Two animals a group, as the plan measures them and as a study is given them."""
    design = designed(name, **edits)
    cohort = resized(design.cohort, 2, days)
    animals = experiment.members(replace(design, cohort=cohort))[:4]
    after = name == "clarke2014"
    runs = [
        simulate_animal(Job(design.setup, each, design.models[:1], after, True)) for each in animals
    ]
    trials = tidy(pd.concat(each.attempts.assign(group=each.animal.group) for each in runs))
    measures = pd.DataFrame(each.measures for each in runs)
    return (
        design,
        runs,
        measures[2:].mean() - measures[:2].mean(),
        Study(trials, read_subjects(None, trials)),
    )


def contrast(tests):
    return tests.query("unit == 'animal' and test == 't'")["estimate"].iloc[0]


def test_the_costa_plan_measures_what_the_study_tests():
    short = {"blocks": 4, "block_trials": 30, "reversal_min": 10, "reversal_max": 20}
    *_, planned, study = studied("costa2016", 2, **short, schedules=[0.8])
    cohort = CostaCohort(study)
    rates = learning.learning_rates(cohort).tables["Tests, alpha_pos only"]
    assert planned["alpha_pos, by cell"] == pytest.approx(contrast(rates))
    beta = learning.consistency(cohort).tables["Tests"]
    assert planned["log(1 + beta), by cell"] == pytest.approx(contrast(beta))
    accuracy = choices.accuracy(cohort).tables["Tests"]
    assert planned["correct, %"] == pytest.approx(100 * contrast(accuracy))


def test_the_clarke_plan_measures_what_the_study_tests_and_counts_every_noise_burst():
    short = QUICK_CLARKE | {"block_trials": 20, "criterion_trials": 20}
    design, runs, planned, study = studied("clarke2014", 30, **short)
    period = Period(ClarkeCohort(study), AFTER)
    latency = behaviour.latencies(period).tables["Tests"]
    assert planned["mean latency, ms"] == pytest.approx(contrast(latency))

    pools = {"control": runs[:2], "lesion": runs[2:]}
    counts = events_panel(experiment.Results(design, [], pools)).data
    noise = counts[counts["Event"].str.startswith("noise bursts of 100 dB")].set_index("Group")
    punished = study.trials.query("outcome == 'punishment'").groupby(["group", "subject"]).size()
    assert noise["Most"].to_dict() == punished.groupby("group").max().to_dict()
    assert noise.loc["control", "In the study"] == round(3 * punished["control"].mean()) > 0


def scores(animals):
    return stratified(["x"], animals, seed=1).to_numpy()


@pytest.mark.parametrize("shift", [0.0, 1.5])
def test_power_is_that_of_the_noncentral_t_with_the_error_of_all_groups(shift):
    ranks, sizes = scores(400), np.array([(4, 3, 3), (8, 8, 2)])
    found = power(100 + ranks.T + [[0], [shift], [9]], ranks, sizes, seed=1)
    for index, (a, b, c) in enumerate(sizes):
        df, centre = a + b + c - 3, shift * np.sqrt(a * b / (a + b))
        exact = stats.ncf.sf(stats.f.isf(0.05, 1, df), 1, df, centre**2) if shift else 0.05
        assert found.estimate[0, index] == pytest.approx(exact, abs=0.015)


def test_the_interval_covers_the_true_power_of_a_noisy_measure():
    sizes, shift, covered, widths = np.array([(10, 10)]), 1.3, 0, []
    exact = stats.ncf.sf(stats.f.isf(0.05, 1, 18), 1, 18, 5 * shift**2 / 1.25)
    for seed in range(40):
        ranks = stratified(["x", "y"], 20, seed).to_numpy()
        noise = np.random.default_rng(seed).normal(0, 0.5, (2, 20))
        found = power(ranks[:, 0] + noise + [[0], [shift]], ranks, sizes, seed)
        covered += found.low.item() < exact < found.high.item()
        widths.append((found.high - found.low).item())
    assert covered >= 34 and np.mean(widths) < 0.5


def test_a_smaller_pool_is_less_certain_and_lost_animals_cost_power():
    def of(pool):
        return power(np.array([pool, pool + 2]), np.empty((len(pool), 0)), np.array([(4, 4)]), 1)

    pool = np.sort(scores(200)[:, 0])
    large, few = of(pool), of(pool[10::20])
    assert few.high - few.low > 2 * (large.high - large.low)
    assert of(np.where(np.arange(200) % 2, pool, np.nan)).estimate < large.estimate - 0.2


def test_with_the_real_spread_no_seed_is_lucky_and_four_animals_are_too_few():
    design = designed("costa2016", **SHORT_DAY)
    cohort = with_difference(design.cohort, design.setup.protocol, {"alpha_pos": -0.1})
    for seed in range(5):
        planned = replace(design, cohort=cohort, seed=seed)
        animals = experiment.pool(planned)
        assert {each.sessions for each in animals} == {23}
        true = pd.DataFrame(each.before.parameters for each in animals)
        assert true[::2].std(ddof=0).tolist() == pytest.approx([0.092, 0.042, 1.46], rel=0.02)
        assert abs(true[::2].corr().to_numpy() - np.eye(3)).max() < 0.3
        pools = true["alpha_pos"].to_numpy().reshape(-1, 2).T
        sizes = np.array([(4, 4), (13, 13), (16, 16)])
        found = power(pools, planned.scores.to_numpy(), sizes, seed).estimate[0]
        assert found[0] == pytest.approx(0.25, abs=0.025) and found[1] < 0.8 < found[2]


def test_with_no_spread_given_animals_differ_by_a_quarter_and_keep_their_rank():
    design = designed("clarke2014", **QUICK_CLARKE)
    control, lesion = map(design.spread, design.cohort.groups)
    assert (control["c"], control["tau_rp"], control["d_lc"]) == pytest.approx((0.55, 0.0175, 0.3))
    assert (lesion["tau_rp"], lesion["d_lc"]) == pytest.approx((0.125, 0.3))
    operated = experiment.pool(design)[1::2]
    rates = [[each.parameters["tau_rp"] for each in (a.before, a.after)] for a in operated]
    assert stats.spearmanr(rates).statistic == pytest.approx(1)
    assert np.std(rates, axis=0) == pytest.approx([0.0175, 0.125], rel=0.02)


def test_animals_vary_as_stated_and_stay_in_range(small):
    small.write_text(SMALL.replace("alpha_pos = 0.05", "alpha_pos = 3"))
    design = designed("costa2016", small, **SHORT_DAY)
    cohort, protocol = design.cohort, design.setup.protocol
    drawn = pd.DataFrame(
        draw(cohort, protocol, cohort.groups[0], "m", seed).before.parameters for seed in range(400)
    )
    assert drawn["beta"].agg(["mean", "std"]).tolist() == pytest.approx([8, 0.5], abs=0.06)
    assert drawn["alpha_pos"].between(0, 1, inclusive="neither").all()
    assert set(drawn["alpha_neg"]) == {0.4}


def test_sessions_that_are_asked_for_are_those_that_power_is_found_for(small):
    cohort = resized(designed("costa2016", small, **SHORT_DAY).cohort, animals=None, sessions=5)
    assert [(group.animals, group.sessions) for group in cohort.groups] == [(3, 5), (3, 5)]
    assert cohort.checks.sessions is None


def test_the_example_cohorts_have_the_papers_sizes():
    costa, clarke = map(
        experiment.members, (designed("costa2016", **SHORT_DAY), designed("clarke2014"))
    )
    assert (len(costa), sum(each.sessions for each in costa)) == (11, 250)
    assert [each.group for each in clarke] == ["control"] * 3 + ["lesion"] * 3
    assert len({each.seed for each in costa}) == 11 and all(each.covariates for each in clarke)


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("spread = { beta", "spread = { bta", [], "Did you mean beta"),
        ("beta = 1.5", "alpha_pos = 1.5", [], "from 0 to 1"),
        ("parameters = { beta", "after_surgery = { beta", [], "has no surgery"),
        ("animals = 3\np", "animals = 3\nrt_ms = [3, 2, 1]\np", [], "rising quartiles"),
        ("=lesion", "Control", [], "a name of its own"),
        ("", "", ["--difference", "beta=0,5"], "PARAMETER=SHIFT"),
        ("", "", ["--difference", "alpha_pos=0.6"], "from 0 to 1"),
        ("", "", ["--difference", "alpha=0.1"], "It takes accuracy, rt_ms"),
        ("", "", ["--difference", "accuracy=-0.1"], "no effect in costa2016"),
        ("", "", ["--animals", 100, "--sessions", 1000], "the limit is"),
        ("", "", ["--set", "animal.model=Random"], "cohort file"),
    ],
)
def test_a_mistake_is_named_before_anything_is_simulated(small, old, new, options, message):
    small.write_text(SMALL.replace(old, new))
    with pytest.raises(UserError, match=message):
        plan("costa2016", "--cohort", small, "--out", small.parent / "out", *options)


@pytest.mark.parametrize(("within", "animals"), [(0.5, 10), (0.001, 16)])
def test_further_animals_are_added_only_while_power_is_uncertain(small, within, animals):
    checks = f"power_animals = 16, power_within = {within}"
    small.write_text(SMALL.replace("power_animals = 10", checks))
    design = designed("costa2016", small, **SHORT_DAY, models=[])
    results = experiment.run(replace(design, cohort=resized(design.cohort, None, 1)), jobs=1)
    assert [len(pool) for pool in results.pools.values()] == [animals, animals]
    betas = [each.animal.before.parameters["beta"] for each in results.pools["control"]]
    assert (np.mean(betas), np.std(betas)) == pytest.approx((8, 0.5), rel=1e-3)
    assert ("No more of the 16" in power_panel(results).caption) == (animals < 16)


def test_the_time_left_is_told_off_a_terminal_before_the_first_animal_is_done(monkeypatch, capsys):
    monkeypatch.setattr(parallel, "_LINE_EVERY_S", 0.02)
    parallel.map_work(time.sleep, [0.3], progress="Simulating", expected_s=600)
    assert "Simulating: 0 of 1 done in 0:00:00, about 0:10:00 left" in capsys.readouterr().err


def test_a_slow_group_keeps_its_stated_reaction_time_and_spread():
    design = designed("motion-dots")  # its upper quartile is the most that [animal] may have
    protocol = design.setup.protocol
    cohort = with_difference(design.cohort, protocol, {"rt_ms": -30})
    scores = stratified(["rt_ms"], 20, seed=0).to_dict("records")
    for group, stated in zip(cohort.groups, (550, 520), strict=True):
        medians = [draw(cohort, protocol, group, "m", 0, each).before.rt_ms[1] for each in scores]
        assert (np.mean(medians), np.std(medians)) == pytest.approx((stated, 55), abs=1)
