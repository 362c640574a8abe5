"""Millilitres to seconds and back, within a device's calibration and caps. No I/O."""

from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from hardware.board.limits import LIMITS
from hardware.errors import DeviceError
from hardware.reward.config import Kind, LineConfig
from hardware.section import Section

SYRINGE_MIN_ML = 0.005
_SYRINGE_MAX_S = 30.0
_MAX_ML_PER_S = 20.0
_MAX_FIT_ERROR = 0.10
_ROUNDING = 1e-9


def _calibrate(line: str | None) -> str:
    return f"`choicerig calibrate valve{f' --line {line}' if line else ''}`"


class ValveCurve(Section):
    """A valve's or peristaltic pump's calibration: mL = ml_per_s x (pulse - dead time)."""

    ml_per_s: float = Field(gt=0, le=_MAX_ML_PER_S)
    dead_time_ms: float
    """Negative if it takes longer to close than to open."""
    min_ms: float = Field(gt=0)
    max_ms: float
    worst_error: float = Field(0.0, ge=0)
    """How far the worst weighing lay from the line, as a fraction."""

    def ml(self, pulse_ms: float) -> float:
        """The line itself, at any length. `Dosing` is what keeps to the calibrated range."""
        return max(0.0, self.ml_per_s * (pulse_ms - self.dead_time_ms) / 1000)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.dead_time_ms < self.min_ms < self.max_ms:
            raise ValueError("dead_time_ms, min_ms and max_ms must rise in that order")
        return self


class Flow(NamedTuple):
    """Fluid that a simulated device has begun to give."""

    time_s: float
    duration_s: float
    ml: float
    pin: str | None = None


SIMULATED_CURVES = {
    "solenoid": ValveCurve(ml_per_s=85 / 77, dead_time_ms=8, min_ms=15, max_ms=500),
    "peristaltic": ValveCurve(ml_per_s=0.5 / 4.98, dead_time_ms=20, min_ms=200, max_ms=10_000),
}


class Dosing(Section):
    """What one device may be asked for."""

    kind: Kind
    line: str | None = None
    ml_per_s: float = Field(gt=0)
    dead_time_s: float
    min_ml: float = Field(gt=0)
    max_ml: float
    max_ml_per_reward: float
    """The rig's cap. `max_ml` is lower where the calibration or the device ends first."""
    max_ml_per_minute: float
    max_ml_per_session: float

    def seconds(self, ml: float) -> float:
        """How long this volume takes."""
        if not self._allows(ml):
            raise self._refusal(ml, f"{ml:g} mL")
        return self._seconds(ml)

    def ml(self, seconds: float) -> float:
        """The volume that flows in this time."""
        ml = (seconds - self.dead_time_s) * self.ml_per_s
        if not self._allows(ml):
            raise self._refusal(ml, f"{seconds:g} s ({max(ml, 0):.3g} mL)")
        return ml

    def _seconds(self, ml: float) -> float:
        return self.dead_time_s + ml / self.ml_per_s

    def _allows(self, ml: float) -> bool:
        return self.min_ml - _ROUNDING <= ml <= self.max_ml + _ROUNDING

    def _refusal(self, ml: float, asked: str) -> DeviceError:
        if ml > self.max_ml_per_reward:
            return DeviceError(
                f"A reward of {asked} is over the {self.kind}'s cap of "
                f"{self.max_ml_per_reward:g} mL. Use a smaller reward, or raise "
                "that line's max_ml_per_reward in the rig file."
            )
        remedy = ""
        if self.kind != "newera":
            longest_s = LIMITS[self.kind].max_pulse_s
            remedy = f", or cover it with {_calibrate(self.line)} (up to {longest_s:g} s)"
        elif ml > self.max_ml:
            remedy = ", or raise rate_ml_per_minute in the rig file"
        return DeviceError(
            f"A reward of {asked} is outside the {self.kind}'s calibrated range, "
            f"{self.min_ml:.3g} to {self.max_ml:.3g} mL ({self._seconds(self.min_ml):.3g} to "
            f"{self._seconds(self.max_ml):.3g} s). Use a reward in that range{remedy}."
        )


def dosing(config: LineConfig, curve: ValveCurve | None, line: str | None = None) -> Dosing:
    """Join a rig's caps to its calibration. A simulated device needs no curve."""
    kind, caps = config.kind, config.caps
    per_minute = caps.max_ml_per_minute
    if kind == "newera":
        ml_per_s, dead_time_s = config.rate_ml_per_minute / 60, 0.0
        min_ml, max_ml = SYRINGE_MIN_ML, ml_per_s * _SYRINGE_MAX_S
    else:
        if config.driver == "simulated":
            curve = SIMULATED_CURVES[kind]
        if curve is None:
            raise DeviceError(
                f"The {line or kind} line has no calibration. Run {_calibrate(line)} on this rig."
            )
        output = LIMITS[kind]
        ml_per_s, dead_time_s = curve.ml_per_s, curve.dead_time_ms / 1000
        # A pulse that is nearly all dead time does not repeat well.
        min_ms = max(curve.min_ms, 1.5 * curve.dead_time_ms)
        max_ms = min(curve.max_ms, 1000 * output.max_pulse_s)
        min_ml, max_ml = curve.ml(min_ms), curve.ml(max_ms)
        # Stay under the firmware's duty cap even with the reward size that wastes most time.
        slowest_ml_per_s = 1000 * min(min_ml / min_ms, max_ml / max_ms)
        per_minute = min(per_minute, 0.95 * output.budget_s * slowest_ml_per_s)
    max_ml = min(max_ml, caps.max_ml_per_reward)
    if min_ml > max_ml:
        raise DeviceError(
            f"The {kind}'s smallest calibrated reward, {min_ml:.3g} mL, is over the most that it "
            f"may give, {max_ml:.3g} mL. Raise max_ml_per_reward in the rig file, or run "
            f"{_calibrate(line)} with shorter pulses."
        )
    return Dosing(
        kind=kind,
        line=line,
        ml_per_s=ml_per_s,
        dead_time_s=dead_time_s,
        min_ml=min_ml,
        max_ml=max_ml,
        max_ml_per_reward=caps.max_ml_per_reward,
        max_ml_per_minute=per_minute,
        max_ml_per_session=caps.max_ml_per_session,
    )


def fit_valve(
    pulse_ms: Sequence[float], pulse_counts: Sequence[int], weights_g: Sequence[float]
) -> ValveCurve:
    """Fit weighings, each of `count` pulses of one length. A gram is taken as 1 mL."""
    import numpy as np

    if not len(pulse_ms) == len(pulse_counts) == len(weights_g):
        raise DeviceError("Give one pulse count and one weight for each pulse length.")
    if not all(isfinite(x) and x > 0 for x in (*pulse_ms, *pulse_counts, *weights_g)):
        raise DeviceError(
            "Every pulse length, count and weight must be above zero. If nothing flowed, "
            "flush the air out of the line or use longer pulses."
        )
    if len(set(pulse_ms)) < 3:
        raise DeviceError("Weigh at least three pulse lengths: two cannot reveal a wrong weight.")
    ms, ml = np.array(pulse_ms, float), np.divide(weights_g, pulse_counts)
    # Relative errors, so that the smallest reward is as accurate as the largest.
    slope, intercept = np.polyfit(ms, ml, 1, w=1 / ml)
    again = "Tare the cup before each weighing, check the line for air, and weigh again."
    if slope * ms.max() < 0.5 * ml.max():
        raise DeviceError(f"The weights do not grow in step with the pulse length. {again}")
    if 1000 * slope > _MAX_ML_PER_S:
        raise DeviceError(
            f"These weights mean a flow of {1000 * slope:.3g} mL a second, which no reward line "
            "has. Give them in grams, without the cup."
        )
    errors = np.abs((slope * ms + intercept) / ml - 1)
    if errors.max() > _MAX_FIT_ERROR:
        raise DeviceError(
            f"The weights are not on a line: the one for {ms[errors.argmax()]:g} ms is "
            f"{errors.max():.0%} off the best fit, and {_MAX_FIT_ERROR:.0%} is allowed. {again}"
        )
    return ValveCurve(
        ml_per_s=1000 * slope,
        dead_time_ms=-intercept / slope,
        min_ms=ms.min(),
        max_ms=ms.max(),
        worst_error=errors.max(),
    )
