"""The five models of Costa et al. 2016."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from analysis.models.arithmetic import blend, where
from analysis.models.definition import START_VALUE, Model, Record, Rule, Slot
from analysis.models.observer import Beliefs
from analysis.models.parameters import RATE, WEIGHT

BETA = replace(WEIGHT, high=100.0)


def is_gain(error: float, reward: float) -> bool:
    """Whether the rate for positive prediction errors applies."""
    return where(error, error, reward) > 0


def by_value(p: Record, stimulus: Record) -> float:
    return float(p.beta * stimulus.value)


def delta_rule(p: Record, chosen: Record, others: Sequence[Record], reward: float) -> None:
    error = reward - chosen.value
    chosen.value += (p.alpha_pos if is_gain(error, reward) else p.alpha_neg) * error


def _pearce_hall(p: Record, chosen: Record, others: Sequence[Record], reward: float) -> None:
    error = reward - chosen.value
    chosen.value += p.kappa * chosen.associability * error
    chosen.associability = blend(p.eta, chosen.associability, abs(error))


def _reset_associability(p: Record, stimulus: Record, new_block: bool) -> None:
    if new_block:
        stimulus.associability = 1.0


def _advise(p: Record, chosen: Record, others: Sequence[Record], reward: float) -> None:
    """The advice is +1 for the stimulus that win-stay, lose-shift points to, and else -1."""
    p.won, chosen.advice = reward, 2 * reward - 1
    for other in others:
        other.advice = -chosen.advice


def _follow_advice(p: Record, options: Sequence[Record]) -> list[float]:
    first, second = options
    if first.advice == second.advice:
        return [0.5, 0.5]
    obey = p.p_win_stay if p.won else p.p_lose_shift
    return [obey, 1 - obey] if first.advice > second.advice else [1 - obey, obey]


def by_belief(p: Record, stimulus: Record) -> float:
    return float(p.beta * stimulus.belief)


def _only_observe(p: Record, chosen: Record, others: Sequence[Record], reward: float) -> None:
    """The belief depends on no parameter: see `Beliefs`."""


_model = partial(Model, "costa2016")
_DELTA = Rule(delta_rule, by_value)
_PEARCE_HALL = Rule(
    _pearce_hall,
    by_value,
    returns=_reset_associability,
    state={"value": START_VALUE, "associability": 1.0},
)
WIN_STAY = Rule(
    _advise, probabilities=_follow_advice, state={"advice": 0}, shared={"won": 0}, value=None
)
_OBSERVER = Rule(_only_observe, by_belief, state={}, value="belief")
# For a model of one pair of stimuli, that starts every block afresh.
ONE_PAIR: dict[str, Any] = {"memory": "block", "offers": "pair", "takes_graded": False}
_ONE_RATE: dict[str, Slot] = {"alpha_pos": "alpha", "alpha_neg": "alpha", "beta": "beta"}

MODELS = (
    _model("FeedbackRL", {"alpha_pos": RATE, "alpha_neg": RATE, "beta": BETA}, _DELTA),
    _model("RescorlaWagner", {"alpha": RATE, "beta": BETA}, _DELTA, slots=_ONE_RATE),
    _model("PearceHall", {"kappa": RATE, "eta": RATE, "beta": BETA}, _PEARCE_HALL),
    _model("WinStayLoseShift", {"p_win_stay": RATE, "p_lose_shift": RATE}, WIN_STAY, **ONE_PAIR),
    _model("IdealObserver", {"beta": BETA}, _OBSERVER, evidence=Beliefs, **ONE_PAIR),
)

# For each model, the models that it contains, and its parameters in terms of theirs, where the
# names differ.
NESTED: dict[str, dict[str, dict[str, Slot]]] = {
    "FeedbackRL": {"RescorlaWagner": _ONE_RATE},
    "PearceHall": {"RescorlaWagner": {"kappa": "alpha", "eta": 0}},
}
