"""The model-free figures recover what was simulated, and their intervals allow for sessions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from analysis.describe import by_column, choice_history, intervals
from analysis.pages import LeftOut
from analysis.table import tidy
from tests.helpers.commands import attempt, succeed
from tests.helpers.known_behaviour import CURVE, WEIGHTS, bandit, discrimination


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("options", [2, 3])
def test_the_regression_recovers_known_weights(random, options):
    table = choice_history.weights(tidy(bandit(random, 40, 1000, options)), 3).data
    for term, truth in WEIGHTS.items():
        assert table[table["term"] == term]["estimate"].tolist() == pytest.approx(truth, abs=0.06)


def test_with_two_options_it_is_the_usual_logistic_regression(random):
    table = bandit(random, 100, 50)
    sign = (table["choice"] == "b") * 2.0 - 1
    past = [(sign * (table["reward"] == r)).groupby(table["session"]).shift(1) for r in (0, 1)]
    usual = sm.Logit(sign > 0, sm.add_constant(pd.concat(past, axis=1).fillna(0))).fit(disp=False)
    ours = choice_history.weights(tidy(table), 1).data
    assert ours["term"].tolist() == ["bias to b", "no reward", "reward"]
    assert ours["estimate"].tolist() == pytest.approx(usual.params.tolist(), abs=1e-3)


def test_a_dealt_sequence_of_answers_is_not_taken_for_a_habit(random):
    answer = np.concatenate([random.permutation([0, 0, 1, 1]) for _ in range(3000)])
    correct = random.random(len(answer)) < 0.8
    choice = np.where(answer == correct, "right", "left")
    table = pd.DataFrame({"choice": choice, "reward": correct, "correct": correct})
    assert (
        choice_history.weights(tidy(table), 2).data.query("lag > 0")["estimate"].abs().max() < 0.15
    )


def test_the_curve_recovers_a_known_threshold_and_lapse_rate(random):
    content = by_column.psychometric(tidy(discrimination(random, 20, 2000)), "x")
    fits = content.tables["Fits"].set_index("measure")["estimate"]
    assert fits[list(CURVE)].tolist() == pytest.approx(list(CURVE.values()), abs=0.012)
    assert not content.warning


def test_a_curve_that_fits_poorly_says_so(random):
    x = np.tile(np.arange(10), 1000)
    hit = random.random(len(x)) < np.take([0.1, 0.2, 0.9, 0.9, 0.5, 0.4, 0.9, 0.9, 0.5, 0.9], x)
    table = pd.DataFrame({"x": x, "choice": hit * 1, "reward": 1})
    assert "poorly" in by_column.psychometric(tidy(table), "x").warning


@pytest.mark.parametrize("share", [True, False])
def test_means_cover_the_truth_when_sessions_differ(random, share):
    chance = np.repeat(random.beta(14, 6, 400 * 6), 100)
    index = np.arange(len(chance))
    value = (random.random(len(chance)) < chance) * 1.0
    rows = pd.DataFrame(
        {"subject": "m", "study": index // 600, "session": index // 100, "value": value}
    )
    table = intervals.means(rows, ["study"], share=share)
    assert 0.92 < ((table["ci95_low"] < 0.7) & (table["ci95_high"] > 0.7)).mean() < 0.99


def test_weights_cover_the_truth_when_sessions_differ(random):
    table = bandit(random, 8 * 40, 300, spread=0.3)
    trials = tidy(table.assign(subject=(table["session"] - 1) // 8))
    found = choice_history.weights(trials, 3).data.query("lag > 0 and subject != @intervals.MEAN")
    truth = [WEIGHTS[row.term][row.lag - 1] for row in found.itertuples()]
    assert ((found["ci95_low"] < truth) & (found["ci95_high"] > truth)).mean() > 0.9


def test_staying_counts_only_real_choices_within_a_block_and_context():
    rows = [
        (1, "x", "a", "b", "a", 1),
        (1, "y", "a", "b", "b", 0),
        (1, "x", "b", "a", "a", 0),  # stays after reward
        (1, "x", "a", None, "a", 1),  # forced
        (1, "x", "a", "b", "b", 1),  # leaves after reward
        (1, "x", "a", "c", "c", 1),  # b is not on offer
        (1, "y", "a", "b", "a", 1),  # leaves after none
        (2, "y", "a", "b", "a", 1),
    ]
    table = pd.DataFrame(rows, columns=["block", "context", "left", "right", "choice", "reward"])
    found = choice_history.staying(tidy(table)).data
    assert found[["after", "estimate", "trials"]].to_numpy().tolist() == [
        ["no reward", 0, 1],
        ["reward", 0.5, 2],
    ]


def test_correct_is_the_likeliest_of_three_and_never_the_rewarded():
    table = pd.DataFrame({"choice": list("abcc"), "reward": [1, 1, 0, 0]})
    table = table.assign(left="a", centre="b", right="c", p_left=0.2, p_centre=0.5, p_right=0.8)
    found = by_column.accuracy(tidy(table), "choice").data
    assert found["estimate"].tolist() == [0, 0, 1]


def test_the_command_writes_each_figure_for_two_animals(random, tmp_path):
    table = discrimination(random, 4, 300)
    table.assign(monkey=np.where(table["session"] > 2, "=A1", "<b>")).to_csv(tmp_path / "t.csv")
    succeed("describe", tmp_path / "t.csv", "--by", "X", "--out", out := tmp_path / "out")
    for name in ("staying", "regression", "accuracy", "reaction-time", "psychometric"):
        assert "=A1" in (out / f"{name}.svg").read_text("utf-8")
        assert set(pd.read_csv(out / f"{name}.csv")["subject"]) == {"'=A1", "<b>"}
    assert "<b>" not in (out / "index.html").read_text("utf-8")
    said = attempt("describe", tmp_path / "t.csv", "--by", "y", "--out", out).error
    assert "has no column 'y'" in said


def test_a_task_with_no_choice_has_accuracy_and_reaction_times(tmp_path):
    run = ("run", "change-detection", "--rig", "virtual", "--subject", "m", "--blocks", "1")
    succeed(*run, "--seed", "1", "--data", tmp_path / "data")
    succeed("describe", tmp_path / "data", "--by", "turn_deg", "--out", out := tmp_path / "out")
    recorded = pd.read_csv(next(tmp_path.rglob("trials.csv"))).query("result == 'completed'")
    correct = recorded["correct"].astype(float).groupby(recorded["turn_deg"]).mean()
    assert pd.read_csv(out / "accuracy.csv")["estimate"].tolist() == pytest.approx(correct.tolist())
    assert (out / "reaction-time.svg").exists()
    assert not (out / "staying.svg").exists()


def test_accuracy_by_labels_is_not_drawn_again_as_a_psychometric_curve():
    drug = ["saline", "drug"] * 20
    table = pd.DataFrame({"choice": list("aabb") * 10, "reward": [1, 0] * 20, "drug": drug})
    with pytest.raises(LeftOut, match="repeat the accuracy"):
        by_column.psychometric(tidy(table), "drug")


def test_choices_that_follow_labels_are_drawn_as_points_with_no_curve():
    offers = ["1B:3A", "1B:3A", "3B:1A", "3B:1A"] * 10
    table = pd.DataFrame({"choice": list("aabb") * 10, "reward": [1, 0] * 20, "offer": offers})
    content = by_column.psychometric(tidy(table), "offer")
    assert "No curve" in content.caption and sorted(content.data["estimate"]) == [0, 1]
