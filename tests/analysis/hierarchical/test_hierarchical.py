import math
import re

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from scipy import stats

import analysis
from analysis.errors import InputError
from analysis.hierarchical import fit_hierarchical, sampling
from analysis.hierarchical.posterior import convergence_warning, hdi, widest_hdi_without_zero
from analysis.hierarchical.sampling import Effort, density_of
from analysis.models import MODELS, resolve_one
from tests.helpers.clarke_cohort import CONTROL, cohort
from tests.helpers.commands import succeed

GROUPS = pd.Series({"c1": "control", "l1": "lesion", "c2": "control"})
RATE = (0, 1, stats.beta(1.1, 1.1))
WEIGHT = (0, math.inf, stats.gamma(1.2, scale=5))
LAB_MODEL = """
from analysis.models import Parameter, Prior

PARAMETERS = {"bias": Parameter(-2, 3, Prior("normal", 0.5, 2)), "gain": Parameter(1, float("inf"))}

def preference(p, stimulus):
    return p.bias * stimulus.side + p.gain * stimulus.value / 100

def learn(p, chosen, others, reward):
    chosen.value = reward
"""


@pytest.fixture(scope="module")
def few():
    trials = cohort(0, animals=2, blocks=(5, 6), days=1)
    return trials[trials["subject"].isin(GROUPS.index)]


def plain_loglik(trials, tau_rp, tau_c, c, tau_lc, d_lc):
    value = dict.fromkeys([name for trial in trials for name in (trial.left, trial.right)], 0.5)
    sticky, side, total = dict.fromkeys(value, 0.0), 0.0, 0.0
    for t in trials:
        for_left = value[t.left] + sticky[t.left] + side - value[t.right] - sticky[t.right]
        sign = 1 if t.choice == t.left else -1
        total -= math.log1p(math.exp(-sign * for_left))
        value[t.choice] += tau_rp * (t.rewarded - value[t.choice])
        sticky = {k: old + tau_c * (c * (k == t.choice) - old) for k, old in sticky.items()}
        side += tau_lc * (sign * d_lc - side)
    return total


def plain_lab_loglik(trials, bias, gain):
    value, total = {}, 0.0
    for t in trials:
        if t.trial == 1:
            value = {t.left: 0.5, t.right: 0.5}
        for_left = 2 * bias + gain * (value[t.left] - value[t.right]) / 100
        total -= math.log1p(math.exp(-for_left if t.choice == t.left else for_left))
        value[t.choice] = t.rewarded
    return total


def assert_matches_plain_model(trials, model, priors, loglik, sd_prior):
    """The model as it is defined, in its own units, with a numerical Jacobian."""
    density = density_of(trials, model, GROUPS, sd_prior)
    rows = [list(trials[trials["subject"] == subject].itertuples()) for subject in GROUPS.index]
    size = math.prod(density.shape)

    def plain(position):
        values = density.values(position)
        total = sum(loglik(own, *values[:, 3 + s]) for s, own in enumerate(rows))
        for (low, high, prior), (sd, *rest) in zip(priors, values, strict=True):
            means = np.array(rest)[[0, 1, 0]]
            scaled = sd_prior == "scaled" and high < math.inf
            spread = stats.halfnorm(0, (high - low) / 5) if scaled else stats.halfcauchy(0, 5)
            total += spread.logpdf(sd) + prior.logpdf(rest[:2]).sum()
            ends = (low - means) / sd, (high - means) / sd
            total += stats.truncnorm.logpdf(rest[2:], *ends, means, sd).sum()
        jacobian = [
            (density.values(position + h) - density.values(position - h)).ravel() / 2e-5
            for h in 1e-5 * np.eye(size)
        ]
        return total + np.linalg.slogdet(jacobian)[1]

    rng = np.random.default_rng(1)
    positions = rng.normal(0, 1.3, (6, size))
    constants = [density(position)[0] - plain(position) for position in positions]
    assert np.ptp(constants) < 1e-5
    for position in positions:
        way = rng.normal(size=size)
        slope = (plain(position + 1e-4 * way) - plain(position - 1e-4 * way)) / 2e-4
        assert density(position)[1] @ way == pytest.approx(slope, rel=1e-3, abs=1e-2)


@pytest.mark.parametrize("sd_prior", ["scaled", "half-cauchy"])
def test_the_density_and_its_gradient_are_those_of_the_plain_model(few, sd_prior):
    priors = [RATE, RATE, WEIGHT, RATE, WEIGHT]
    assert_matches_plain_model(few, MODELS["Delta1C-LC"], priors, plain_loglik, sd_prior)


def test_a_labs_model_keeps_its_own_ranges_and_priors(few, tmp_path):
    (tmp_path / "biased.py").write_text(LAB_MODEL)
    priors = [(-2, 3, stats.norm(0.5, 2)), (1, 101, stats.uniform(1, 100))]
    assert_matches_plain_model(
        few, resolve_one(tmp_path / "biased.py"), priors, plain_lab_loglik, "scaled"
    )


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.parameters])
def test_every_model_has_a_density_with_the_right_gradient(few, name):
    density = density_of(few, MODELS[name], GROUPS)
    position, way = np.random.default_rng(2).normal(size=(2, math.prod(density.shape)))
    slope = (density(position + 1e-6 * way)[0] - density(position - 1e-6 * way)[0]) / 2e-6
    assert density(position)[1] @ way == pytest.approx(slope, rel=1e-5, abs=1e-5)


def test_a_wild_position_is_rejected_quietly(few):
    density = density_of(few, MODELS["Delta1C"], GROUPS)
    for far in (-1e4, 1e4):
        assert density(np.full(math.prod(density.shape), far))[0] == -math.inf


def test_data_that_say_nothing_give_back_the_priors(few):
    first_trials = few.drop_duplicates("subject")
    posterior = fit_hierarchical(first_trials, "Delta1S", draws=1000, jobs=1)
    assert posterior.reliable
    for key, prior in (
        (("tau_rp", "group", "control"), RATE[2]),
        (("beta", "group", "lesion"), WEIGHT[2]),
        (("tau_rp", "sd", "shared"), stats.halfnorm(scale=0.2)),
        (("beta", "sd", "shared"), stats.halfcauchy(scale=5)),
    ):
        assert stats.kstest(posterior.draws[key].ravel(), prior.cdf).statistic < 0.05


def test_a_planted_difference_is_found_and_no_other():
    trials = cohort(3, CONTROL | {"c": 3.2}, animals=5, spread=0.05, blocks=(5, 6), days=3)
    posterior = analysis.fit_hierarchical(trials, "Delta1CM", draws=200, jobs=1)
    found = posterior.differences.set_index("parameter")
    assert found.loc["c", "difference"] == "lesion - control"
    assert found.loc["tau_rp", "hdi95_low"] < 0 < found.loc["c", "hdi95_low"]
    assert found.loc["c", "non_zero"] > 0.95 > found.loc["tau_rp", "non_zero"]
    assert found.loc["c", "p_above_zero"] > 0.975
    c = posterior.means("subject")["c"]
    assert c.filter(like="l").min() > c.filter(like="c").max()


def test_the_seed_alone_decides_the_draws(few):
    options = {"model": "Delta1", "groups": GROUPS.to_dict(), "draws": 30}
    here = fit_hierarchical(few, jobs=1, **options).summary
    try:
        assert fit_hierarchical(few, jobs=2, **options).summary.equals(here)
    finally:
        get_reusable_executor(reuse=True).shutdown()
    assert not fit_hierarchical(few, jobs=1, seed=1, **options).summary.equals(here)


def test_a_fit_that_misses_its_marks_is_tried_again_and_then_flagged(few, monkeypatch):
    monkeypatch.setattr(sampling, "EFFORTS", (Effort(20), Effort(30)))
    posterior = fit_hierarchical(few, "Delta1", jobs=1)
    assert posterior.diagnostics["draws_per_chain"] == 30
    assert not posterior.reliable
    assert "unreliable" in posterior.warning
    assert not posterior.differences["reliable"].any()


@pytest.mark.parametrize(
    ("miss", "named"),
    [
        ({"max_r_hat": 1.01}, "R-hat"),
        ({"max_r_hat": math.nan}, "R-hat"),
        ({"min_ess": 400}, "ESS"),
        ({"divergent_percent": 1.0}, "diverged"),
    ],
)
def test_each_mark_must_be_met(miss, named):
    met = {"max_r_hat": 1.009, "min_ess": 401, "divergent_percent": 0.99}
    assert not convergence_warning(met)
    assert named in convergence_warning(met | miss)


def test_intervals_are_the_narrowest():
    quantiles = (np.arange(20_000) + 0.5) / 20_000
    assert hdi(stats.expon.ppf(quantiles), 0.95) == pytest.approx((0, -math.log(0.05)), abs=0.01)
    for mean in (-1.96, 1.96):
        normal = stats.norm.ppf(quantiles, mean)
        assert widest_hdi_without_zero(normal) == pytest.approx(0.95, abs=0.002)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "Random"}, "no parameters"),
        ({"model": "clarke2014"}, "is a family"),
        ({"groups": {"c1": "a"}}, "one group for .*c2"),
        ({"groups": "group"}, "groups by subject"),
        ({"draws": 0}, "number of draws"),
    ],
)
def test_a_mistake_is_explained(few, options, message):
    with pytest.raises(InputError, match=message):
        fit_hierarchical(few, **options)


def test_the_remedy_for_an_unreliable_fit_has_only_options_of_the_command_that_prints_it(few):
    posterior = fit_hierarchical(few, "Delta1", draws=20, jobs=1)
    for command, text in (("study", posterior.warning), ("fit", posterior.notes[0])):
        options = re.findall(r"--\w+", text)
        assert options and all(option in succeed(command, "--help") for option in options)
    assert "--draws more than 20" in posterior.notes[0]
