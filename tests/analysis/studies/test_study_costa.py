import sys
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from statsmodels.api import Logit
from typer.testing import CliRunner

from analysis.errors import InputError
from analysis.pages import LeftOut
from analysis.studies import costa
from analysis.studies.costa import aborts, choices, lags, learning, matching, speed
from analysis.studies.costa.cohort import CostaCohort, papers_prediction
from analysis.studies.costa.curves import aligned
from analysis.studies.costa.rivals import Rivals, per_animal, under_each_model
from analysis.studies.stats import group_tests
from analysis.table import read_trials
from rig.cli import app
from tests.helpers.costa_cohort import Kind, simulate, study_of

PLANTED = {
    "control": Kind(animals=3),
    "slow": Kind(animals=3, alpha_pos=0.1, alpha_neg=0.1, aborts=0.2),
    "hasty": Kind(animals=3, rt_ms=160, haste=0.9),
}


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)


@pytest.fixture(scope="module")
def planted():
    attempts = simulate(PLANTED, sessions=1, blocks=12)
    return CostaCohort(replace(study_of(attempts), attempts=attempts))


def predicting(panel):
    return lambda cohort: panel(cohort, papers_prediction(cohort))


def by_animal(content, effect, table="Tests"):
    tests = content.tables[table]
    return tests[(tests["unit"] == "animal") & (tests["effect"] == effect)].iloc[0]


@pytest.mark.parametrize(
    ("panel", "table", "group", "sign"),
    [
        (choices.accuracy, "Tests", "slow", -1),
        (lags.lagged_regression, "Tests, rewarded only", "hasty", -1),
        (learning.learning_rates, "Tests, alpha_pos only", "slow", -1),
        (learning.consistency, "Tests", "hasty", -1),
        (predicting(speed.speed_accuracy), "Tests", "hasty", -1),
        (predicting(speed.correlation), "Tests", "hasty", +1),
        (aborts.abort_rates, "Tests", "slow", +1),
    ],
)
def test_planted_differences_are_found_by_animal(planted, panel, table, group, sign):
    found = by_animal(panel(planted), f"{group} - control", table)
    assert np.sign(found["estimate"]) == sign
    assert found["p"] < 0.05


def test_matching_speeds_shrinks_only_the_deficit_that_came_from_haste(planted):
    plain, matched = choices.accuracy(planted), matching.matched_accuracy(planted)

    def remaining(effect):
        return by_animal(matched, effect)["estimate"] / by_animal(plain, effect)["estimate"]

    assert remaining("hasty - control") < 0.75
    assert remaining("slow - control") == pytest.approx(1, abs=0.2)


def test_matching_keeps_the_smaller_count_of_each_bin():
    timed = pd.DataFrame(
        {"subject": list("aaaabbb"), "rt_ms": [101, 105, 119, 300, 110, 301, 302]}
    ).assign(group=lambda table: table["subject"], schedule="80/20")
    weights = matching.match_weights(timed)
    assert [weights[:3].sum(), *weights[3:5], weights[5:].sum()] == pytest.approx([1] * 4)
    assert weights.tolist() == matching.match_weights(timed).tolist()


def test_with_nothing_planted_tests_by_animal_keep_their_error_rate():
    trials = CostaCohort(
        study_of(simulate({"pool": Kind(animals=44)}, sessions=3, blocks=3))
    ).scored
    cells = trials.groupby(["subject", "session", "schedule"])["correct"].mean().reset_index()
    rng, animals, tests = np.random.default_rng(0), cells["subject"].unique(), []
    for _ in range(150):
        groups = dict(zip(rng.choice(animals, 11, replace=False), "ccccaaaasss", strict=True))
        drawn = cells.assign(group=cells["subject"].map(groups)).dropna()
        tests.append(group_tests(drawn, "correct", ["schedule"], by_session=False))
    tests = pd.concat(tests)
    assert 0.02 < (tests["p"][tests["effect"] != "schedule"] < 0.05).mean() < 0.08


def test_a_coin_flipper_shows_no_reversal_learning():
    kinds = {"coin": Kind(animals=5, beta=0), "learner": Kind(animals=3)}
    content = choices.choice_curves(CostaCohort(study_of(simulate(kinds, sessions=2, blocks=15))))
    coin, learner = content.tables["Reversal learning"].itertuples()
    assert abs(coin.estimate) < 0.03
    assert coin.p > 0.05
    assert learner.estimate > 0.3
    assert content.data.query("group == 'coin'")["mean"].between(0.42, 0.58).all()


def test_a_curve_is_smoothed_within_its_phase_without_shifting():
    ramp = np.linspace(0, 1, 41)
    trials = pd.DataFrame(
        {"phase": ["acquisition"] * 41 + ["reversal"] * 5, "v": [*ramp, *[0] * 5]}
    ).assign(subject="m", session=1, run=0)
    curve = aligned(trials, "v", []).set_index("phase")["mean"]
    assert curve["acquisition"].tolist()[3:-3] == pytest.approx(ramp[3:-3])
    assert (curve["reversal"] == 0).all()


def test_lag_weights_match_a_plain_logit_and_stay_within_blocks(planted):
    trials = planted.trials.query("group == 'control'")
    side = pd.Series(np.where(trials["as_opening"], 1.0, -1.0), trials.index)
    past = [
        (side * (trials["rewarded"] == outcome)).groupby(trials["run"]).shift(lag, fill_value=0)
        for outcome in (1, 0)
        for lag in lags.LAGS
    ]
    expected = Logit(side > 0, np.column_stack(past)).fit(disp=False).params
    found = lags.lag_weights(trials)
    assert found.ravel() == pytest.approx(expected.to_numpy(), abs=0.01)
    assert lags.exponential_fit(2 * np.exp(-lags.LAGS / 3)) == pytest.approx((2, 3), rel=0.01)


def test_the_speed_accuracy_curve_is_masked_where_no_trials_lie():
    curve = speed.kernel_regression(np.array([190.0, 210.0]), np.array([0.4, 0.8]))
    assert speed.GRID_MS[np.isfinite(curve)].tolist() == [180, 200, 220]
    assert curve[10] == pytest.approx(0.6)


def test_short_blocks_and_repeats_with_seen_cues_are_left_out():
    attempts = simulate({"a": Kind(animals=1, aborts=0)}, sessions=1, blocks=3)[:-10]
    cohort = CostaCohort(study_of(attempts.assign(cues_seen_before=attempts["trial"] == 5)))
    assert (len(cohort.trials), len(cohort.timed)) == (160, 158)
    with pytest.raises(LeftOut, match="which stimulus was better"):
        choices.accuracy(CostaCohort(study_of(attempts.drop(columns=["p_left", "p_right"]))))


def test_effects_that_come_of_the_papers_model_misfitting_are_exposed():
    forgetful = Kind(animals=3, alpha_pos=0.35, alpha_neg=0.45, beta=5, decay_rate=0.6)
    cohort = CostaCohort(study_of(simulate({"all": forgetful}, sessions=2, blocks=15)))
    rivals = Rivals(cohort)
    assert rivals.best.startswith("Forgetting")
    content = under_each_model(rivals)
    sizes = content.data.set_index(["effect", "parameter", "model"])["estimate"].sort_index()
    asymmetry = sizes["alpha_pos - alpha_neg", "learning rate"]
    assert asymmetry["FeedbackRL"] > 0.1
    assert asymmetry[rivals.best] == pytest.approx(-0.1, abs=0.07)
    assert abs(sizes["reversal - acquisition", "alpha_pos", rivals.best]) < 0.05
    assert "change sign: learning rate, alpha_pos - alpha_neg" in content.warning
    assert "FeedbackRL, is not the one that best predicts" in per_animal(rivals).warning


def test_per_animal_the_true_model_wins_where_by_cell_a_simpler_one_does():
    attempts = simulate({"all": Kind(animals=2)}, sessions=3, blocks=15)
    cohort = CostaCohort(study_of(attempts, models=("Delta1",)))
    assert learning.four_models(cohort).data["model"][0] == "RescorlaWagner"
    rivals = Rivals(cohort)
    content = per_animal(rivals)
    assert content.tables["Models"].sort_values("bic")["model"].iloc[0] == "FeedbackRL"
    assert rivals.best == "FeedbackRL" and not content.warning
    shown = under_each_model(rivals)
    assert set(shown.data["model"]) == {"FeedbackRL", "Delta1"} and not shown.warning
    assert "tau_rp" in set(shown.data["parameter"])


def test_a_mistyped_model_or_another_task_is_refused_before_any_work():
    attempts = simulate({"a": Kind(animals=1, aborts=0)}, sessions=1, blocks=1)
    with pytest.raises(InputError, match="Did you mean Forgetting"):
        next(costa.run(study_of(attempts, models=("Forgeting",))))
    with pytest.raises(InputError, match="not of the paper's task"):
        next(costa.run(study_of(attempts.assign(centre="third", p_centre=0.5))))


def test_the_real_monkeys_learn_and_reverse(reference_data):
    cohort = CostaCohort(study_of(read_trials(reference_data / "macaque_trials.csv")))
    assert cohort.scored.groupby("schedule")["correct"].mean().to_dict() == pytest.approx(
        {"80/20": 0.85, "70/30": 0.78}, abs=0.04
    )
    assert choices.choice_curves(cohort).tables["Reversal learning"]["estimate"][0] > 0.4


def test_the_command_makes_every_panel_that_real_data_allow(reference_data, tmp_path, monkeypatch):
    trials = pd.read_csv(reference_data / "macaque_trials.csv")
    trials.groupby("subject").head(400).to_csv(tmp_path / "trials.csv", index=False)
    (tmp_path / "animals.csv").write_text("subject,group\nBB6,<i>$x\nBB10,control\n")
    out = tmp_path / "new" / "study"
    files = [tmp_path / "trials.csv", "--out", out, "--subjects", tmp_path / "animals.csv"]
    monkeypatch.setattr(sys, "argv", ["/bin/choicerig", "study", "costa2016", *map(str, files)])
    done = CliRunner().invoke(app, sys.argv[1:], catch_exceptions=False)
    assert done.exit_code == 0
    figures = sorted(out.glob("*.svg"))
    assert [path.name.split("-")[0] for path in figures] == [
        *("fig2ab", "fig2c", "fig2d", "fig3", "fig3ab", "fig3c", "fig3c", "fig3d", "fig3d"),
        *("fig4", "fig4ab", "fig4cd", "fig7ac", "fig7d"),
    ]
    assert all(len(pd.read_csv(path.with_suffix(".csv"))) for path in figures)
    assert "Speed and accuracy: left out. The data have no rt_ms." in done.stderr
    page = (out / "index.html").read_text("utf-8")
    assert page.count("Left out.") == 6
    assert page.count("is not the one that best predicts") == 4
    assert f"Made by choicerig {version('choicerig')}: choicerig study costa2016 " in page
