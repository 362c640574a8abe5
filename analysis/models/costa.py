"""The five models of Costa et al. 2016. Each rule has a kernel and, beside it, its learner."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from analysis.models.definition import Model
from analysis.models.kernel import (
    LARGE_PRODUCT,
    START_VALUE,
    Floats,
    Trials,
    compiled,
    logistic_parts,
    prop,
    shared,
    softmax,
    stimulus_count,
)
from analysis.models.observer import Observer
from analysis.models.parameters import RATE, WEIGHT

_OBSERVED_AT_ONCE = 1024  # trials; bounds the observer's memory on a very long block


@shared
def _updated(
    value: float, attention: float, rate: float, eta: float, reward: float
) -> tuple[float, float]:
    """The chosen stimulus's next value and associability."""
    error = reward - value
    return value + rate * attention * error, prop(eta, attention, abs(error))


def _delta_kernel(slots: Floats, trials: Trials, gradient: Floats, trace: Floats) -> float:
    alpha_pos, alpha_neg, eta, beta = slots[0], slots[1], slots[2], slots[3]
    attends, tracing = slots[4] > 0, len(trace) > 0
    # Per stimulus: the value, then its slopes by alpha_pos, alpha_neg and eta; then the same
    # four for the associability.
    state = np.empty((stimulus_count(trials), 8))
    loglik, product = 0.0, 1.0
    by_pos = by_neg = by_eta = by_beta = 0.0
    for t in range(len(trials)):
        trial = trials[t]
        i, j = trial["chosen"], trial["other"]
        if trial["opens"]:
            for stimulus, start in ((i, trial["chosen_start"]), (j, trial["other_start"])):
                for k in range(4 if math.isnan(start) else 0, 8):
                    state[stimulus, k] = 0.0
                if not math.isnan(start):
                    state[stimulus, 0] = start
                state[stimulus, 4] = 1.0
        value = state[i, 0]
        if trial["scored"] or tracing:
            gap = value - state[j, 0]
            head, denominator, miss = logistic_parts(beta * gap)
            if tracing:
                trace[t, 0] = head - math.log(denominator)
                trace[t, 1], trace[t, 2] = value, state[j, 0]
            if trial["scored"]:
                loglik += head
                product *= denominator
                if product > LARGE_PRODUCT:
                    loglik, product = loglik - math.log(product), 1.0
                by_pos += miss * (state[i, 1] - state[j, 1])
                by_neg += miss * (state[i, 2] - state[j, 2])
                by_eta += miss * (state[i, 3] - state[j, 3])
                by_beta += miss * gap

        reward, attention = float(trial["rewarded"]), state[i, 4]
        rate, error = prop(reward, alpha_neg, alpha_pos), reward - value
        if attends:
            for k in range(1, 4):
                slope, attention_slope = state[i, k], state[i, 4 + k]
                state[i, k] += rate * (attention_slope * error - attention * slope)
                state[i, 4 + k] = prop(eta, attention_slope, (1 - 2 * reward) * slope)
            state[i, 7] += abs(error) - attention
            state[i, 1] += attention * error * reward
            state[i, 2] += attention * error * (1 - reward)
            state[i, 0], state[i, 4] = _updated(value, attention, rate, eta, reward)
        else:
            state[i, 1] = (1 - rate) * state[i, 1] + error * reward
            state[i, 2] = (1 - rate) * state[i, 2] + error * (1 - reward)
            state[i, 0] = _updated(value, 1.0, rate, 0.0, reward)[0]
    gradient[0], gradient[1], gradient[2] = beta * by_pos, beta * by_neg, beta * by_eta
    gradient[3], gradient[4] = by_beta, 0.0
    return loglik - math.log(product)


class _DeltaLearner:
    def __init__(self, slots: Sequence[float], block_trials: int) -> None:
        self.alpha_pos, self.alpha_neg, self.eta, self.beta, _ = slots
        self.values: dict[str, float] = {}
        self.attention: dict[str, float] = {}

    def start_block(self, options: Sequence[str], new_session: bool) -> None:
        kept = {} if new_session else self.values
        self.values = {name: kept.get(name, START_VALUE) for name in options}
        self.attention = {}

    def probabilities(self, options: Sequence[str]) -> list[float]:
        return softmax([self.beta * self.values.get(name, START_VALUE) for name in options])

    def learn(self, options: Sequence[str], chosen: int, rewarded: bool) -> None:
        name = options[chosen]
        self.values[name], self.attention[name] = _updated(
            self.values.get(name, START_VALUE),
            self.attention.get(name, 1.0),
            self.alpha_pos if rewarded else self.alpha_neg,
            self.eta,
            float(rewarded),
        )


@shared
def _stay_or_shift(p_win_stay: float, p_lose_shift: float, won: bool, stays: bool) -> float:
    p_obey = p_win_stay if won else p_lose_shift
    return p_obey if stays == won else 1 - p_obey


def _win_stay_kernel(slots: Floats, trials: Trials, gradient: Floats, trace: Floats) -> float:
    counts = np.zeros(5)  # of 2 * won + stayed, and of the blocks' first trials
    for t in range(len(trials)):
        won = trials[t - 1]["rewarded"] > 0
        stays = trials[t]["chosen"] == trials[t - 1]["chosen"]
        counts[4 if trials[t]["opens"] else 2 * won + stays] += trials[t]["scored"]
        if len(trace):
            p = 0.5 if trials[t]["opens"] else _stay_or_shift(slots[0], slots[1], won, stays)
            trace[t, 0], trace[t, 1], trace[t, 2] = np.log(p), np.nan, np.nan
    loglik = counts[4] * math.log(0.5)
    gradient[0] = gradient[1] = 0.0
    for case in range(4):
        if counts[case]:
            won, stays = case >= 2, case % 2 == 1
            p = _stay_or_shift(slots[0], slots[1], won, stays)
            loglik += counts[case] * np.log(p)
            gradient[0 if won else 1] += counts[case] / (p if stays == won else -p)
    return float(loglik)


class _WinStayLearner:
    def __init__(self, slots: Sequence[float], block_trials: int) -> None:
        self.p_win_stay, self.p_lose_shift = slots
        self.last: str | None = None
        self.won = False

    def start_block(self, options: Sequence[str], new_session: bool) -> None:
        self.last = None

    def probabilities(self, options: Sequence[str]) -> list[float]:
        if self.last not in options:
            return [0.5, 0.5]
        return [
            _stay_or_shift(self.p_win_stay, self.p_lose_shift, self.won, name == self.last)
            for name in options
        ]

    def learn(self, options: Sequence[str], chosen: int, rewarded: bool) -> None:
        self.last, self.won = options[chosen], rewarded


def _add_beliefs(trials: Trials) -> None:
    for start, stop in pairwise([*np.flatnonzero(trials["opens"]), len(trials)]):
        observer, first = Observer(stop - start), trials["chosen"][start]
        for at in range(start, stop, _OBSERVED_AT_ONCE):
            part = trials[at : min(at + _OBSERVED_AT_ONCE, stop)]
            chose_first = part["chosen"] == first
            beliefs = observer.observe(np.where(chose_first == part["rewarded"], 1, -1))
            part["chosen_evidence"] = np.where(chose_first, beliefs, 1 - beliefs)
    trials["other_evidence"] = 1 - trials["chosen_evidence"]


def _observer_kernel(slots: Floats, trials: Trials, gradient: Floats, trace: Floats) -> float:
    loglik, product, by_beta = 0.0, 1.0, 0.0
    for t in range(len(trials)):
        trial = trials[t]
        gap = trial["chosen_evidence"] - trial["other_evidence"]
        head, denominator, miss = logistic_parts(slots[0] * gap)
        if len(trace):
            trace[t, 0] = head - math.log(denominator)
            trace[t, 1], trace[t, 2] = trial["chosen_evidence"], trial["other_evidence"]
        if trial["scored"]:
            loglik += head
            product *= denominator
            if product > LARGE_PRODUCT:
                loglik, product = loglik - math.log(product), 1.0
            by_beta += miss * gap
    gradient[0] = by_beta
    return loglik - math.log(product)


class _ObserverLearner:
    def __init__(self, slots: Sequence[float], block_trials: int) -> None:
        (self.beta,) = slots
        self.observer = Observer(block_trials)
        self.first: str | None = None

    def start_block(self, options: Sequence[str], new_session: bool) -> None:
        self.observer, self.first = Observer(self.observer.length), None

    def probabilities(self, options: Sequence[str]) -> list[float]:
        belief = self.observer.belief
        return softmax([self.beta * (belief if n == self.first else 1 - belief) for n in options])

    def learn(self, options: Sequence[str], chosen: int, rewarded: bool) -> None:
        if self.first is None:
            self.first = options[chosen]
        self.observer.observe(np.array([1 if (options[chosen] == self.first) == rewarded else -1]))


_BETA = replace(WEIGHT, high=100.0)
_model = partial(Model, family="costa2016", method="ml", memory="session")
_delta = partial(_model, kernel=partial(compiled, _delta_kernel), learner=_DeltaLearner)

# The delta rule's slots: the rate after reward, the rate after none, eta, beta, and whether
# associability changes.
MODELS = (
    _delta(
        name="FeedbackRL",
        parameters={"alpha_pos": RATE, "alpha_neg": RATE, "beta": _BETA},
        slots=("alpha_pos", "alpha_neg", 0, "beta", 0),
    ),
    _delta(
        name="RescorlaWagner",
        parameters={"alpha": RATE, "beta": _BETA},
        slots=("alpha", "alpha", 0, "beta", 0),
    ),
    _delta(
        name="PearceHall",
        parameters={"kappa": RATE, "eta": RATE, "beta": _BETA},
        slots=("kappa", "kappa", "eta", "beta", 1),
    ),
    _model(
        name="WinStayLoseShift",
        parameters={"p_win_stay": RATE, "p_lose_shift": RATE},
        slots=("p_win_stay", "p_lose_shift"),
        kernel=partial(compiled, _win_stay_kernel),
        learner=_WinStayLearner,
        any_options=False,
    ),
    _model(
        name="IdealObserver",
        parameters={"beta": _BETA},
        slots=("beta",),
        kernel=partial(compiled, _observer_kernel),
        learner=_ObserverLearner,
        add_evidence=_add_beliefs,
        any_options=False,
    ),
)

# For each model, the models that it contains, and its parameters in terms of theirs.
NESTED: dict[str, dict[str, dict[str, str | float]]] = {
    "FeedbackRL": {"RescorlaWagner": {"alpha_pos": "alpha", "alpha_neg": "alpha", "beta": "beta"}},
    "PearceHall": {"RescorlaWagner": {"kappa": "alpha", "eta": 0, "beta": "beta"}},
}
