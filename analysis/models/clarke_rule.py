"""The one rule of which every model of Clarke et al. 2014 is a special case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.models.kernel import (
    LARGE_PRODUCT,
    OPENS_SUBJECT,
    START_VALUE,
    Floats,
    Trials,
    logistic_parts,
    prop,
    shared,
    side_of,
    softmax,
    stimulus_count,
)
from analysis.models.rpm import log_p_rpm

# `w` mixes choice probabilities, while `w_value` mixes P_rpm into the values. `rpm` says which
# probability `w` mixes in. The last two let the kernel skip terms that a model lacks.
SLOTS = (
    *("tau_r", "tau_p", "rho_r", "rho_p", "tau_c", "c", "tau_lc", "d_lc", "tau_lr", "d_lr"),
    *("beta", "w", "beta_rpm", "w_value", "rpm", "reliable", "sided"),
)
NO_RPM, EXACT_RPM, SOFTMAX_RPM = 0, 1, 2

# A stimulus's state in the kernel. Columns 1 to 4 are the value's slopes by the first four slots.
_VALUE, _STICKY, _STICKY_SLOPE, _WINS, _CHOICES, _LAST_SEEN = 0, 5, 6, 7, 8, 9
_SMALLEST_PLAIN = 1e-100  # a mixed probability below this is worked out again in log space


@shared
def _reliability(wins: float, choices: float, reward: float) -> float:
    """How often this stimulus has given the present outcome before."""
    q = wins / choices if choices else 0.5
    return prop(reward, 1 - q, q)


@shared
def _trace(rate: float, level: float, slope: float, target: float) -> tuple[float, float]:
    """One step of a trace of unit height, and of its slope by the rate."""
    return prop(rate, level, target), (1 - rate) * slope + target - level


@shared
def _faded(rate: float, level: float, slope: float, steps: float) -> tuple[float, float]:
    """A trace and its slope after at least one step toward zero."""
    kept = (1 - rate) ** (steps - 1)
    return level * kept * (1 - rate), kept * (slope * (1 - rate) - steps * level)


@shared
def _mix_in_logs(w: float, log_rpm: float, log_delta: float) -> tuple[float, float, float]:
    """The log of the mixture, and each part's ratio to it."""
    first, second = np.log(w) + log_rpm, np.log(1 - w) + log_delta
    log_p = max(first, second) + math.log1p(math.exp(-abs(first - second)))
    # The ratios only steer the search, and at w = 0 or 1 one of them can overflow.
    return log_p, math.exp(min(log_rpm - log_p, 230.0)), math.exp(min(log_delta - log_p, 230.0))


def kernel(slots: Floats, trials: Trials, gradient: Floats, trace: Floats) -> float:
    tau_r, tau_p, rho_r, rho_p = slots[0], slots[1], slots[2], slots[3]
    tau_c, c, tau_lc, d_lc = slots[4], slots[5], slots[6], slots[7]
    tau_lr, d_lr, beta, w = slots[8], slots[9], slots[10], slots[11]
    beta_rpm, w_value, rpm = slots[12], slots[13], slots[14]
    reliable, sided = slots[15] > 0, slots[16] > 0
    state = np.zeros((stimulus_count(trials), 10))
    # Sums toward the gradient. Factors that are the same on every trial come in at the end.
    by_tau_r = by_tau_p = by_rho_r = by_rho_p = by_tau_c = by_c = by_tau_lc = by_d_lc = 0.0
    by_tau_lr = by_d_lr = by_beta = by_w = by_beta_rpm = by_w_value = 0.0
    loglik, product = 0.0, 1.0
    lc = lc_slope = lr = lr_slope = 0.0
    for t in range(len(trials)):
        trial = trials[t]
        i, j, side = trial["chosen"], trial["other"], float(trial["side"])
        if trial["opens"]:
            if trial["opens"] == OPENS_SUBJECT:
                lc = lc_slope = lr = lr_slope = 0.0
            # Stickiness fades while a stimulus is away, so it catches up on its return.
            if t:
                state[trials[t - 1]["chosen"], _LAST_SEEN] = t
                state[trials[t - 1]["other"], _LAST_SEEN] = t
            for s, start in ((i, trial["chosen_start"]), (j, trial["other_start"])):
                if not math.isnan(start):
                    state[s, _VALUE] = start
                elif t > state[s, _LAST_SEEN]:
                    state[s, _STICKY], state[s, _STICKY_SLOPE] = _faded(
                        tau_c, state[s, _STICKY], state[s, _STICKY_SLOPE], t - state[s, _LAST_SEEN]
                    )

        value = state[i, _VALUE]
        value_gap, sticky_gap = value - state[j, _VALUE], state[i, _STICKY] - state[j, _STICKY]
        rpm_gap = 1 - 2 * trial["other_evidence"]
        gap = prop(w_value, value_gap, rpm_gap) + c * sticky_gap + side * (d_lc * lc + d_lr * lr)
        head, denominator, miss = logistic_parts(beta * gap)
        w_slope = beta_rpm_slope = 0.0
        if rpm != NO_RPM:
            rpm_head, rpm_denominator, rpm_miss = (
                trial["chosen_evidence"],
                1.0,
                trial["other_evidence"],
            )
            if rpm == SOFTMAX_RPM:
                rpm_head, rpm_denominator, rpm_miss = logistic_parts(beta_rpm * rpm_gap)
            p_rpm = 1 - rpm_miss if rpm_miss < 0.999 else math.exp(rpm_head) / rpm_denominator
            p_delta = 1 - miss if miss < 0.999 else math.exp(head) / denominator
            p = prop(w, p_delta, p_rpm)
            if p > _SMALLEST_PLAIN:
                head, denominator = 0.0, 1 / p
                rpm_ratio, delta_ratio = p_rpm * denominator, p_delta * denominator
            else:
                head, rpm_ratio, delta_ratio = _mix_in_logs(
                    w, rpm_head - math.log(rpm_denominator), head - math.log(denominator)
                )
                denominator = 1.0
            w_slope, beta_rpm_slope = rpm_ratio - delta_ratio, w * rpm_ratio * rpm_miss * rpm_gap
            miss *= (1 - w) * delta_ratio
        if len(trace):
            trace[t, 0] = head - math.log(denominator)
            trace[t, 1], trace[t, 2] = value, state[j, _VALUE]
        if trial["scored"]:
            loglik += head
            product *= denominator
            if product > LARGE_PRODUCT:
                loglik, product = loglik - math.log(product), 1.0
            by_tau_r += miss * (state[i, 1] - state[j, 1])
            by_tau_p += miss * (state[i, 2] - state[j, 2])
            by_tau_c += miss * (state[i, _STICKY_SLOPE] - state[j, _STICKY_SLOPE])
            by_c += miss * sticky_gap
            if reliable:
                by_rho_r += miss * (state[i, 3] - state[j, 3])
                by_rho_p += miss * (state[i, 4] - state[j, 4])
            if sided:
                by_tau_lc += miss * side * lc_slope
                by_d_lc += miss * side * lc
                by_tau_lr += miss * side * lr_slope
                by_d_lr += miss * side * lr
            by_beta += miss * gap
            by_w += w_slope
            by_beta_rpm += beta_rpm_slope
            by_w_value += miss * (rpm_gap - value_gap)

        reward = float(trial["rewarded"])
        rate, error = prop(reward, tau_p, tau_r), reward - value
        by_tau = error
        if reliable:
            q = _reliability(state[i, _WINS], state[i, _CHOICES], reward)
            scale, by_rho = prop(prop(reward, rho_p, rho_r), 1.0, q), error * rate * (q - 1)
            rate, by_tau = rate * scale, error * scale
            state[i, 3] = (1 - rate) * state[i, 3] + by_rho * reward
            state[i, 4] = (1 - rate) * state[i, 4] + by_rho * (1 - reward)
            state[i, _WINS] += reward
            state[i, _CHOICES] += 1
        state[i, _VALUE] = prop(rate, value, reward)
        state[i, 1] = (1 - rate) * state[i, 1] + by_tau * reward
        state[i, 2] = (1 - rate) * state[i, 2] + by_tau * (1 - reward)
        state[i, _STICKY], state[i, _STICKY_SLOPE] = _trace(
            tau_c, state[i, _STICKY], state[i, _STICKY_SLOPE], 1.0
        )
        state[j, _STICKY], state[j, _STICKY_SLOPE] = _trace(
            tau_c, state[j, _STICKY], state[j, _STICKY_SLOPE], 0.0
        )
        if sided:
            lc, lc_slope = _trace(tau_lc, lc, lc_slope, side)
            lr, lr_slope = _trace(tau_lr, lr, lr_slope, side * (2 * reward - 1))
    on_value = beta * (1 - w_value)
    gradient[0], gradient[1] = on_value * by_tau_r, on_value * by_tau_p
    gradient[2], gradient[3] = on_value * by_rho_r, on_value * by_rho_p
    gradient[4], gradient[5] = beta * c * by_tau_c, beta * by_c
    gradient[6], gradient[7] = beta * d_lc * by_tau_lc, beta * by_d_lc
    gradient[8], gradient[9] = beta * d_lr * by_tau_lr, beta * by_d_lr
    gradient[10], gradient[11], gradient[12] = by_beta, by_w, by_beta_rpm
    gradient[13] = beta * by_w_value
    return loglik - math.log(product)


@dataclass(slots=True)
class _Stimulus:
    value: float = START_VALUE
    sticky: float = 0.0
    last_chosen: int = 0
    wins: int = 0
    choices: int = 0


class Learner:
    """The same rule, one trial at a time and for any number of options."""

    def __init__(self, slots: Sequence[float], block_trials: int) -> None:
        self.tau_r, self.tau_p, self.rho_r, self.rho_p, self.tau_c, self.c = slots[:6]
        self.tau_lc, self.d_lc, self.tau_lr, self.d_lr, self.beta = slots[6:11]
        self.w, self.beta_rpm, self.w_value, self.rpm = slots[11:15]
        self.stimuli: dict[str, _Stimulus] = {}
        self.trial = 0
        self.lc = self.lr = 0.0

    def start_block(self, options: Sequence[str], new_session: bool) -> None:
        """State runs on through blocks and sessions."""

    def probabilities(self, options: Sequence[str]) -> list[float]:
        shown = [self.stimuli.get(name) or _Stimulus() for name in options]
        p_rpm = [0.0] * len(shown)
        if self.rpm != NO_RPM or self.w_value:
            a, b = shown
            logs = log_p_rpm(a.wins, a.choices - a.wins, b.wins, b.choices - b.wins)
            p_rpm = [math.exp(log_p) for log_p in logs]
        q = [
            prop(self.w_value, stimulus.value, p) + self.c * self._sticky(stimulus)
            for stimulus, p in zip(shown, p_rpm, strict=True)
        ]
        q[0] += self.d_lc * self.lc + self.d_lr * self.lr
        p_delta = softmax([self.beta * each for each in q])
        if self.rpm == NO_RPM:
            return p_delta
        if self.rpm == SOFTMAX_RPM:
            p_rpm = softmax([self.beta_rpm * p for p in p_rpm])
        return [prop(self.w, *pair) for pair in zip(p_delta, p_rpm, strict=True)]

    def learn(self, options: Sequence[str], chosen: int, rewarded: bool) -> None:
        stimulus = self.stimuli[options[chosen]] = self.stimuli.get(options[chosen]) or _Stimulus()
        reward, side = float(rewarded), side_of(chosen, len(options))
        tau, rho = (self.tau_r, self.rho_r) if rewarded else (self.tau_p, self.rho_p)
        q = _reliability(stimulus.wins, stimulus.choices, reward)
        stimulus.value = prop(tau * prop(rho, 1.0, q), stimulus.value, reward)
        stimulus.wins += rewarded
        stimulus.choices += 1
        stimulus.sticky = prop(self.tau_c, self._sticky(stimulus), 1.0)
        self.trial = stimulus.last_chosen = self.trial + 1
        self.lc = prop(self.tau_lc, self.lc, side)
        self.lr = prop(self.tau_lr, self.lr, side * (2 * reward - 1))

    def _sticky(self, stimulus: _Stimulus) -> float:
        steps = self.trial - stimulus.last_chosen
        return _faded(self.tau_c, stimulus.sticky, 0.0, steps)[0] if steps else stimulus.sticky
