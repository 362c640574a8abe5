"""Models beyond the two papers, which predict their monkeys better."""

import math
from collections.abc import Sequence
from functools import partial

from analysis.models.arithmetic import blend
from analysis.models.costa import BETA, ONE_PAIR, WIN_STAY, by_belief, by_value, delta_rule
from analysis.models.definition import START_VALUE, Model, Record, Rule, Slot
from analysis.models.parameters import RATE, WEIGHT, Parameter, Prior


def _forget(p: Record, chosen: Record, others: Sequence[Record], reward: float) -> None:
    delta_rule(p, chosen, others, reward)
    for other in others:
        other.value *= 1 - p.decay_rate


def _forget_and_repeat(p: Record, chosen: Record, others: Sequence[Record], reward: float) -> None:
    _forget(p, chosen, others, reward)
    chosen.habit = blend(p.kernel_rate, chosen.habit, 1.0)
    for other in others:
        other.habit = blend(p.kernel_rate, other.habit, 0.0)


def _by_value_and_habit(p: Record, stimulus: Record) -> float:
    return float(p.beta * stimulus.value + p.kernel * stimulus.habit)


def _infer(p: Record, chosen: Record, others: Sequence[Record], reward: float) -> None:
    """`_doubt` is 1 - belief, kept apart so that a belief close to 1 can still come down."""
    belief = chosen.belief * blend(reward, math.exp(-p.loss_evidence), 1.0)
    doubt = chosen._doubt * blend(reward, 1.0, math.exp(-p.win_evidence))
    share = 1 / (belief + doubt)
    chosen.belief = blend(p.hazard, belief, doubt) * share
    chosen._doubt = blend(p.hazard, doubt, belief) * share
    for other in others:
        other.belief, other._doubt = chosen._doubt, chosen.belief


_model = partial(Model, "extended")
_FORGETTING = {"alpha_pos": RATE, "alpha_neg": RATE, "beta": BETA, "decay_rate": RATE}
_KERNEL = _FORGETTING | {"kernel": Parameter(-20, 20, Prior("normal", 0, 3)), "kernel_rate": RATE}
_HIDDEN = {"beta": BETA, "hazard": RATE, "win_evidence": WEIGHT, "loss_evidence": WEIGHT}

_KERNEL_RULE = Rule(
    _forget_and_repeat, _by_value_and_habit, state={"value": START_VALUE, "habit": 0.0}
)
_HIDDEN_RULE = Rule(_infer, by_belief, state={"belief": 0.5, "_doubt": 0.5}, value="belief")
_ONE_P: dict[str, Slot] = {"p_win_stay": "p", "p_lose_shift": "p"}

MODELS = (
    _model("Forgetting", _FORGETTING, Rule(_forget, by_value)),
    _model("ForgettingKernel", _KERNEL, _KERNEL_RULE),
    _model("HiddenState", _HIDDEN, _HIDDEN_RULE, offers="pair", takes_graded=False),
    _model("WinStayLoseShift1", {"p": RATE}, WIN_STAY, slots=_ONE_P, **ONE_PAIR),
)

NESTED: dict[str, dict[str, dict[str, Slot]]] = {
    "Forgetting": {"FeedbackRL": {"decay_rate": 0}},
    "ForgettingKernel": {"Forgetting": {"kernel": 0, "kernel_rate": 0.3}},
    "WinStayLoseShift": {"WinStayLoseShift1": _ONE_P},
}
