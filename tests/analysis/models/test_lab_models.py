import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.errors import InputError
from analysis.fitting import likelihood
from analysis.live import refit
from analysis.models import resolve
from tests.helpers.players import MONKEY, documented_model, play

STICKY = """
import math
from analysis.models import RATE, Parameter, Prior

PARAMETERS = {"rate": RATE, "bias": Parameter(-5, 5, Prior("normal", 0, 2))}
STATE = {"times": 0}
SHARED = {"habit": 0.0}
MEMORY = "%s"

def toward(x, target, rate):
    return x + rate * (target - x)

def preference(p, stimulus):
    bonus = math.log(41 - stimulus.times)
    return 3 * stimulus.value + bonus + stimulus.side * (p.bias + p.habit)

def learn(p, chosen, others, reward):
    chosen.value = toward(chosen.value, reward, p.rate)
    chosen.times += 1
    p.habit = toward(p.habit, chosen.side, 0.2)
"""


@pytest.fixture(scope="module")
def decay(tmp_path_factory):
    return str(documented_model(tmp_path_factory.mktemp("lab")))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sticky")


def sticky(folder, memory):
    path = folder / f"{memory}.py"
    path.write_text(STICKY % memory)
    return path


def test_the_documented_model_reproduces_and_reaches_the_published_likelihoods(
    reference_data, decay
):
    by = ["subject", "session", "block"]
    published = pd.read_csv(reference_data / "macaque_published_fits.csv").set_index(by)
    published = published.filter(like="decay_").rename(columns={"decay_rate": "decay_decay_rate"})
    published = published.rename(columns=lambda name: name.removeprefix("decay_")).reset_index()
    trials = analysis.read_trials(reference_data / "macaque_trials.csv")
    predicted = analysis.predict(
        trials, decay, published.assign(model="Decay")[[*by, "model", *MONKEY, "decay_rate"]]
    )
    summed = predicted.groupby(by, sort=False)["log_p_choice"].sum()
    np.testing.assert_allclose(summed, published["loglik"], atol=1e-6)

    fits = analysis.fit(trials.iloc[: 60 * 80], decay, by=by)
    assert (fits["loglik"] > published["loglik"][:60] - 0.01).all()


def test_the_documented_model_plays_and_is_recovered_compared_and_fitted_live(decay):
    truth = MONKEY | {"decay_rate": 0.25}
    trials = play(decay, truth, blocks=8)
    np.testing.assert_allclose(
        analysis.predict(trials, decay, truth)["p_choice"], trials["p_agent"]
    )
    assert analysis.compare(trials, [decay, "costa2016"])["model"][0] == "Decay"
    (row,) = refit(trials, [decay]).rows
    assert 0.1 < row["decay_rate_low"] < 0.25 < row["decay_rate_high"] < 0.45


def test_the_numerical_gradient_holds_at_the_bounds(decay):
    trials = play(blocks=2)
    exact = likelihood(trials, "FeedbackRL")([1.0, 0.0, 3.0])
    ours = likelihood(trials, decay)([1.0, 0.0, 3.0, 0.0])
    assert ours[0] == pytest.approx(exact[0])
    np.testing.assert_allclose(ours[1][:3], exact[1], rtol=1e-4)


@pytest.mark.parametrize("memory", ["block", "session", "subject"])
def test_state_sides_and_memory_mean_the_same_in_fits_and_in_play(folder, memory):
    path, truth = sticky(folder, memory), {"rate": 0.4, "bias": -0.5}
    trials = play(str(path), truth, blocks=4, length=5, sessions=2)
    np.testing.assert_allclose(analysis.predict(trials, path, truth)["p_choice"], trials["p_agent"])
    with pytest.raises(InputError, match="side"):
        analysis.fit(trials[["block", "session", "choice", "outcome"]], path)


def test_a_likelihood_that_is_undefined_gives_a_flagged_row(folder):
    trials = pd.concat([play(seed=1, blocks=1, length=200), play(seed=2, blocks=1, length=30)])
    failed, fitted = analysis.fit(trials, sticky(folder, "block"), intervals=True).itertuples()
    assert failed.flags.startswith("failed") and np.isnan([failed.loglik, failed.rate]).all()
    assert fitted.bias_low < fitted.bias < fitted.bias_high


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("p.decay_rate", "p.decay", r"decay\.py, line 24: AttributeError.*decay"),
        ("other.value *=", "other.valeu =", "valeu"),
        ("def learn(", "def learn((", "SyntaxError"),
        ("def learn(", "def update(", "define learn"),
        ('"beta": WEIGHT', '"beta": (0, 1)', "set PARAMETERS"),
        ('"beta": WEIGHT', '"bic": WEIGHT', "bic is taken"),
        ('"Decay"', '"FeedbackRL"', "built-in name"),
        ("    return p.beta", "    p.beta", "TypeError"),
        ("    return p.beta", "    stimulus.value /= 2\n    return p.beta", "only learn"),
        ("other.value *=", "p.beta *=", "beta is a parameter"),
        ("    rate = ", "    global rate\n    rate = ", "not in a global"),
    ],
)
def test_a_slip_in_the_file_is_explained(tmp_path, old, new, message):
    path = documented_model(tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        analysis.fit(play(blocks=1, length=5), path)


def test_text_in_a_column_that_the_model_calculates_with_is_named():
    trials = pd.DataFrame({"choice": list("ABA"), "outcome": 1, "amount_A": ["1", "two", "3"]})
    with pytest.raises(InputError, match="column 'amount_A', which holds the text 'two'"):
        analysis.fit(trials.assign(amount_B=2), "two-juice")


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=r"Cannot read the model file absent\.py"):
        resolve(["absent.py"])


def test_a_labs_model_may_share_a_name_with_an_extended_one_but_not_a_command(tmp_path):
    path = documented_model(tmp_path)
    path.write_text(path.read_text().replace('"Decay"', '"Forgetting"'))
    trials = play(blocks=2)
    theirs, ours = (analysis.fit(trials, name)["loglik"][0] for name in (path, "Forgetting"))
    assert theirs == pytest.approx(ours, abs=1e-4)
    with pytest.raises(InputError, match="Two different models are called Forgetting"):
        resolve([path, "extended"])
