"""The 33 models of Clarke et al. 2014, as a table over the terms of one rule."""

import math
from collections.abc import Mapping, Sequence

from analysis.models.arithmetic import blend, log_mixture, log_softmax, where
from analysis.models.costa import is_gain
from analysis.models.definition import START_VALUE, Model, Record, Rule, Slot
from analysis.models.parameters import RATE, WEIGHT
from analysis.models.rpm import ProbabilityMatching

_Slots = dict[str, Slot]
_WEIGHTS = {"beta", "beta_rpm", "c", "d_lc", "d_lr"}
# `w` mixes choice probabilities, while `w_value` mixes P_rpm into the values. `rpm` says which
# probability `w` mixes in. Further slots say which terms a model has: `reliable`, `sticky`,
# `side_sticky`, `side_learning` and `matching`.
SLOTS = (
    *("tau_r", "tau_p", "rho_r", "rho_p", "tau_c", "c", "tau_lc", "d_lc", "tau_lr", "d_lr"),
    *("beta", "w", "beta_rpm", "w_value", "rpm"),
)
NO_RPM, EXACT_RPM, SOFTMAX_RPM = 0, 1, 2


def _q(p: Record, stimulus: Record) -> float:
    value = blend(p.w_value, stimulus.value, stimulus.p_rpm) if p.matching else stimulus.value
    for_left = p.side_stickiness + p.side_reinforcement
    sided = (stimulus.side > 0) * for_left if p.side_sticky or p.side_learning else 0
    return float(value + (stimulus.stickiness if p.sticky else 0) + sided)


def _log_probabilities(p: Record, options: Sequence[Record]) -> list[float]:
    delta = log_softmax([p.beta * _q(p, each) for each in options])
    if p.rpm == NO_RPM:
        return delta
    if p.rpm == EXACT_RPM:
        matching = [each.log_p_rpm for each in options]
    else:
        matching = log_softmax([p.beta_rpm * each.p_rpm for each in options])
    return [log_mixture(p.w, *pair) for pair in zip(matching, delta, strict=True)]


def _learn(p: Record, chosen: Record, others: Sequence[Record], reward: float) -> None:
    error = reward - chosen.value
    rate = p.tau_r if is_gain(error, reward) else p.tau_p
    if p.reliable:
        q = where(chosen.choices, chosen.wins / max(chosen.choices, 1), 0.5)
        rate *= blend(where(reward, p.rho_r, p.rho_p), 1.0, where(reward, q, 1 - q))
        chosen.wins += reward
        chosen.choices += 1
    chosen.value += rate * error
    if p.sticky:
        # Stickiness also fades while a stimulus is away. `_faded` sums the logs of all the fading
        # so far, which lets a stimulus catch up on its return.
        p._faded += math.log(max(1 - p.tau_c, 1e-100))
        chosen.stickiness, chosen._faded = blend(p.tau_c, chosen.stickiness, p.c), p._faded
        for other in others:
            other.stickiness, other._faded = blend(p.tau_c, other.stickiness, 0.0), p._faded
    if p.side_sticky:
        p.side_stickiness = blend(p.tau_lc, p.side_stickiness, p.d_lc * chosen.side)
    if p.side_learning:
        toward = p.d_lr * chosen.side * (2 * reward - 1)
        p.side_reinforcement = blend(p.tau_lr, p.side_reinforcement, toward)


def _catch_up(p: Record, stimulus: Record, new_block: bool) -> None:
    if p.sticky:
        stimulus.stickiness *= math.exp(p._faded - stimulus._faded)


RULE = Rule(
    _learn,
    log_probabilities=_log_probabilities,
    returns=_catch_up,
    state={"value": START_VALUE, "stickiness": 0, "wins": 0, "choices": 0, "_faded": 0},
    shared={"side_stickiness": 0, "side_reinforcement": 0, "_faded": 0},
)


def _model(name: str, free: str, **tied: str | float) -> Model:
    """A parameter fills the slot of its name, and `tau_rp` fills both `tau_r` and `tau_p`."""
    names = free.split()
    slots: _Slots = dict.fromkeys(SLOTS, 0) | {"beta": 1}
    slots |= {parameter: parameter for parameter in names if parameter in SLOTS}
    if "tau_rp" in names:
        slots |= {"tau_r": "tau_rp", "tau_p": "tau_rp"}
    slots |= tied
    uses_rpm = slots["rpm"] != NO_RPM or slots["w_value"] != 0
    has = {"reliable": "rho_r", "sticky": "c", "side_sticky": "d_lc", "side_learning": "d_lr"}
    slots |= {term: bool(slots[slot]) for term, slot in has.items()} | {"matching": uses_rpm}
    return Model(
        name=name,
        family="clarke2014",
        method="map",
        parameters={each: WEIGHT if each in _WEIGHTS else RATE for each in names},
        slots=slots,
        rule=RULE,
        memory="subject",
        evidence=ProbabilityMatching if uses_rpm else None,
        offers="two" if uses_rpm else "any",
        needs_sides=bool(slots["d_lc"] or slots["d_lr"]),
        takes_graded=not (uses_rpm or slots["rho_r"] or slots["d_lr"]),
    )


_DELTA = {
    "Delta1": "tau_rp",
    "Delta1S": "tau_rp beta",
    "Delta2": "tau_r tau_p",
    "Delta1C": "tau_rp tau_c c",
    "Delta1CS": "tau_rp tau_c c beta",
    "Delta2C": "tau_r tau_p tau_c c",
    "Delta1C-LC": "tau_rp tau_c c tau_lc d_lc",
}
MODELS = (
    _model("Random", ""),
    _model("PureRPM", "", w=1, rpm=EXACT_RPM),
    _model("RPMSoftmax", "beta_rpm", w=1, rpm=SOFTMAX_RPM),
    *(_model(name, free) for name, free in _DELTA.items()),
    _model("Delta1CM", "tau_rp c", tau_c="tau_rp"),
    _model("Delta1CR", "tau_rp tau_c", c=1),
    _model("Delta1C-LR", "tau_rp tau_c c tau_lr d_lr"),
    _model("Delta1C-LC-SSMAX", "tau_rp tau_c c d_lc", tau_lc="tau_rp"),
    _model("Delta1C-LC-SSRATE", "tau_rp tau_c c tau_lc", d_lc=1),
    _model("Delta1-LC", "tau_rp tau_lc d_lc"),
    _model("Delta2C-LC", "tau_r tau_p tau_c c tau_lc d_lc"),
    _model("Delta1C-LC-S", "tau_rp tau_c c tau_lc d_lc beta"),
    _model("ReliabilityS", "tau_r tau_p rho_r rho_p beta"),
    _model("ReliabilityC-LC-S", "tau_r tau_p rho_r rho_p tau_c c tau_lc d_lc beta"),
    _model("DeltaRPMSoftmax", "tau_rp beta w", w=0, w_value="w"),
    *(
        _model(f"RPM{name}", f"{_DELTA[name]} w", rpm=EXACT_RPM)
        for name in ("Delta1", "Delta1S", "Delta2", "Delta1C", "Delta1CS")
    ),
    *(
        _model(f"SRPM{name}", f"{free} w beta_rpm", rpm=SOFTMAX_RPM)
        for name, free in _DELTA.items()
    ),
)


def _in_effect(slots: Mapping[str, Slot]) -> _Slots:
    """The slots that can affect a choice, so that two spellings of one model are equal."""
    idle = set(slots) - set(SLOTS)
    for rate, height in (("tau_c", "c"), ("tau_lc", "d_lc"), ("tau_lr", "d_lr")):
        if 0 in (slots[rate], slots[height]):
            idle |= {rate, height}
    if slots["w"] == 0:
        idle |= {"rpm", "beta_rpm"}
    if slots["w"] == 1:
        idle |= set(SLOTS) - {"w", "rpm", "beta_rpm"}
    return {slot: value for slot, value in slots.items() if slot not in idle}


def _as_special_case(inner: Model, outer: Model) -> _Slots | None:
    """The outer model's parameters in terms of the inner one's, if it contains the inner one."""
    slot_of = {filler: slot for slot, filler in reversed(list(outer.slots.items()))}
    setting: _Slots = {name: inner.slots[slot_of[name]] for name in outer.parameters}
    filled = {slot: setting[s] if isinstance(s, str) else s for slot, s in outer.slots.items()}
    return setting if _in_effect(filled) == _in_effect(inner.slots) else None


NESTED = {
    outer.name: {
        inner.name: setting
        for inner in MODELS
        if len(inner.parameters) < len(outer.parameters)
        and (setting := _as_special_case(inner, outer))
    }
    for outer in MODELS
}
# The one case that the slots do not show, since P_rpm enters the two models by different routes.
NESTED["DeltaRPMSoftmax"]["RPMSoftmax"] = {"tau_rp": 0, "beta": "beta_rpm", "w": 1}
NESTED["RPMSoftmax"]["Random"] = {"beta_rpm": 0}
