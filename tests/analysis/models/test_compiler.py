"""Compiled code against the same file run as Python."""

import ctypes
import math

import numpy as np
import pytest

import analysis
from analysis.errors import InputError
from analysis.fitting import likelihood
from analysis.models import resolve_one
from analysis.models.compiler import machine, program
from analysis.models.compiler.tracing import NEW
from analysis.models.interpreter import Interpreted
from tests.helpers.players import play, play_many

FILE = """
import math
from math import tanh
import numpy as np
from analysis.models import RATE, Parameter, softmax

PARAMETERS = {{"a": RATE, "b": Parameter(-2, 2)}}
STATE = {{"times": 0}}
BONUS = {{"x": 0.5, "y": -1}}
SEEN = []

def halved(x, times=2):
    return x if times == 0 else halved(x / 2, times - 1)

def learn(p, chosen, others, reward):
    chosen.value += p.a * (reward - chosen.value)
    chosen.times += 1
    for other in others:
        if other.value > chosen.value:
            other.value *= 0.9

def {function}
"""
PREFERENCES = [
    "v ** (1 + p.a) + 2 ** (b * v) + v ** 2 + (v * (n > 2)) ** p.a + math.pow(v, b)",
    "math.sqrt(v * n) + tanh(b * v) + math.log1p(v) + math.log(v + 1, 2) + np.exp(b * v)",
    "math.sin(b * v) + math.erf(v) + math.lgamma(v + n + 1) + abs(b - v) + math.expm1(-v)",
    "min(v, p.a, 0.6) + max([v, b]) + n % 3 * b + n // 2 + round(n / 2) + int(-v * 3) + float(v)",
    "b / n * v if n else halved(v)",
    "BONUS[trial.context] * v + (trial['context'] in ('x', 'z')) * (stimulus.name != 'a') * b",
    "(1 < n <= 3 and not v > 0.5) * b + (n == 0 or v < 0.3) + ((v > 0.5) & (n > 1))",
]


def model_file(folder, preference=None, function=None):
    function = function or (
        "preference(p, stimulus, trial):\n"
        f"    v, n, b = stimulus.value, stimulus.times, p.b\n    return {preference}"
    )
    (folder / "own.py").write_text(FILE.format(function=function))
    return folder / "own.py"


@pytest.fixture(scope="module")
def trials():
    return play_many(blocks=2, length=30)


def assert_agrees_with_python(function, x=(0.37, 0.81)):
    python = Interpreted(function.model, function.history).log_p
    x = np.array(x)
    numeric = [(python(x + h) - python(x - h)).sum() / 2e-6 for h in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(function.trace(x)[None, "log_p"], python(x), atol=1e-12)
    assert function(x)[0] == pytest.approx(python(x).sum(), abs=1e-10)
    np.testing.assert_allclose(function(x)[1], numeric, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("preference", PREFERENCES)
def test_compiled_arithmetic_and_its_slopes_are_pythons(tmp_path, trials, preference):
    function = likelihood(trials, model_file(tmp_path, preference))
    assert_agrees_with_python(function)
    assert function.why_slow is None and not function._shows_wrongly


def test_a_choice_rule_sees_the_options_in_the_tables_order(tmp_path, trials):
    rule = """probabilities(p, options):
    soft = softmax([p.b * option.value for option in options])
    return [0.8 * each + 0.2 * (i == 0) for i, each in enumerate(soft)]"""
    function = likelihood(trials, model_file(tmp_path, function=rule))
    assert_agrees_with_python(function)
    assert function.trace([0.5, 0])[0, "p"][0] == pytest.approx(
        0.2 + 0.8 / function.history.count[0]
    )


def test_probabilities_that_do_not_add_up_are_never_fitted(tmp_path, trials):
    rule = "probabilities(p, options):\n    return [0.9 for option in options]"
    fits = analysis.fit(trials, model_file(tmp_path, function=rule))
    assert math.isnan(fits["loglik"][0]) and "add up to 1" in fits["flags"][0]


def test_what_cannot_be_compiled_is_fitted_as_python_with_a_note(tmp_path):
    trials = play(blocks=1, length=20)
    quick = analysis.fit(trials, model_file(tmp_path, "b * v * n"), starts=2)
    path = model_file(tmp_path, "sum(b * v for _ in range(int(n)))")
    assert_agrees_with_python(likelihood(trials, path))
    slow = analysis.fit(trials, path, starts=2, flags=False)
    assert "runs slowly as Python" in slow.attrs["notes"][0] and "line 24" in slow.attrs["notes"][0]
    assert slow["loglik"][0] == pytest.approx(quick["loglik"][0], abs=1e-5)


@pytest.mark.parametrize(
    ("preference", "message"),
    [
        ("SEEN.append(v) or v", "line 24: .*SHARED"),
        ("v * (stimulus.name == '1')", "without quotes"),
        ("v if n < 100 else stimulus.valeu", "line 24: .*valeu"),
    ],
)
def test_a_slip_on_any_branch_is_found_before_fitting(tmp_path, trials, preference, message):
    with pytest.raises(InputError, match=message):
        analysis.fit(trials, model_file(tmp_path, preference))


def test_exp_and_log_are_exact_to_rounding_over_their_whole_range(tmp_path):
    x = np.concatenate([np.linspace(-707, 709, 1001), [0, 1e-9, -800, 800]])
    trials = play(blocks=1, length=len(x))
    rule = (
        "preference(p, stimulus):\n    return 0\n"
        "def reported_value(p, stimulus, trial):\n    return "
    )

    def computed(expression, x):
        path = model_file(tmp_path, function=rule + expression)
        function = likelihood(trials.assign(x=x), path)
        values = function.trace([0.5, 0])[0, "value"]
        assert not function._shows_wrongly
        return values

    with np.errstate(all="ignore"):
        np.testing.assert_allclose(computed("np.exp(trial.x)", x), np.exp(x), rtol=1e-15)
        np.testing.assert_allclose(
            computed("np.log(trial.x)", np.exp(x)), np.log(np.exp(x)), rtol=1e-15
        )
        assert np.isnan(computed("np.log(trial.x)", -1.0)).all()


def test_code_is_kept_on_disk_and_compiled_again_if_the_model_or_the_copy_changes(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("CHOICERIG_CACHE", str(tmp_path / "cache"))
    compiled, compile_assembly = [], machine.compile_assembly
    monkeypatch.setattr(
        machine, "compile_assembly", lambda text: compiled.append(text) or compile_assembly(text)
    )

    def load_as_a_new_process_would(preference):
        own = program.likelihood_code(resolve_one(model_file(tmp_path, preference)), (NEW, 2))
        assert ctypes.cast(machine.load.__wrapped__(own.text), ctypes.c_void_p).value
        return len(compiled)

    assert [load_as_a_new_process_would(each) for each in ("b * v", "b * v  # again")] == [1, 1]
    (kept,) = machine.cache_folder().iterdir()
    kept.write_bytes(kept.read_bytes()[:-20])
    assert [load_as_a_new_process_would(each) for each in ("b * v", "b * v", "b * v * 2")] == [
        2,
        2,
        3,
    ]
    monkeypatch.setenv("CHOICERIG_CACHE", str(kept))  # not a folder, so nothing can be kept
    assert load_as_a_new_process_would("b * v") == 4
