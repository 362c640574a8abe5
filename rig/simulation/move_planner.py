"""How the simulated animal moves: its latencies, aim, lapses and blinks."""

from collections.abc import Callable, Iterator, Sequence
from math import cos, exp, hypot, inf, log, sin, tau
from random import Random

from hardware.scene import Stimulus
from rig.config.protocol import AnimalConfig
from rig.events import Condition, Point
from rig.simulation.body import STICK_STEP_S, Body, Move

_QUARTILE_Z = 0.6745
_AIM_DEG = 0.25
_LATENCY_FACTORS = {"gaze": 1.0, "touch": 3.0}
_INPUT_FACTOR = 1.5
_IGNORED_SHARE = 0.05
"""Of aborts. In the rest it goes to the target, and leaves too soon."""
_REWARDS_TO_LEARN = 200
_PATIENCE_S = 15.0
_PURSUIT_LAG_S, _PURSUIT_STEP_S, _PURSUIT_GAIN = 0.1, 0.02, 0.92
_CATCH_UP_DEG, _CATCH_UP_GAP_S = 0.8, 0.15
"""The error that brings a catch-up saccade, and the least time between two."""
_EDGES = {"pressed": 1.0, "released": 0.0}
_LEVELS = _EDGES | {"down": 1.0, "up": 0.0}


class MovePlanner:
    """The moves of one action on one device. They are drawn as they are needed."""

    def __init__(self, config: AnimalConfig, body: Body, device: str, seed: int) -> None:
        self._config, self._body, self._device, self._random = config, body, device, Random(seed)

    def latency_s(self) -> float:
        """Log-normal on each side of the median, so that all three quartiles are as set."""
        low, median, high = self._config.rt_ms
        z = max(-3.0, min(3.0, self._random.gauss(0, 1)))
        ms = median * exp(z * log(high / median if z > 0 else median / low) / _QUARTILE_Z)
        return ms / 1000 * _LATENCY_FACTORS.get(self._device, _INPUT_FACTOR)

    def rest(self, t: float, place: Point, level: float) -> Iterator[Move]:
        """Let go, or look away from a place."""
        if self._device == "joystick" and self._body.stick != (0, 0):
            # It springs back at once, so that an attempt starts alike after an abort or a restart.
            yield Move(t, (0.0, 0.0), glide_s=STICK_STEP_S)
            return
        t_away = t + self._random.uniform(0.15, 0.4)
        away = self._away(t_away, place) if self._device == "gaze" else Move(t_away)
        yield away._replace(level=level)
        yield from self._maybe_blink(t + self._random.uniform(0.5, 0.9), 0.7)

    def reach(
        self,
        t: float,
        target: Stimulus,
        aborts: float,
        rewards: int,
        *,
        among: bool = False,
        at_once: bool = False,
        patience_s: float = inf,
    ) -> Iterator[Move]:
        """Go to a target, which may be `among` others, and stay. If it leaves, it tries again."""
        random, body, place = self._random, self._body, (target.x_deg, target.y_deg)
        naivety = exp(-rewards / _REWARDS_TO_LEARN) if self._config.naive else 0.0
        lapse, answers = random.random() < aborts / (1 + aborts), True
        radius_deg = target.window_deg or min(target.window_size_deg) / 2 or inf
        aim_deg = min(_AIM_DEG, radius_deg / 4) + 4 * naivety * naivety
        if self._device == "touch" and body.finger:
            yield Move(t + 0.1)
        elif self._device == "gaze" and among and target.contains(*body.eye.place):
            yield self._away(t, place, upright=True, beyond_deg=_window_reach_deg(target))
        if lapse and random.random() < _IGNORED_SHARE:
            return
        while t < inf:
            if random.random() < 0.6 * naivety:
                t += random.uniform(1, 3)
                continue
            t += 0.0 if at_once else self.latency_s()
            aim = random.gauss(place[0], aim_deg), random.gauss(place[1], aim_deg)
            yield Move(t, aim, answers=answers)
            t = max(t, body.eye.free_s) if self._device == "gaze" else t
            stay_s = inf
            if naivety > 1e-3:
                stay_s = min(random.expovariate(4 * naivety * naivety), _PATIENCE_S)
            if lapse:
                stay_s = random.uniform(0.05, 0.35)
            elif stay_s > 0.5:
                yield from self._maybe_blink(t + random.uniform(0.08, 0.12), 0.15)
            t += min(stay_s, patience_s)
            yield self._away(t, place, upright=among)
            t, lapse, answers, at_once = t + random.uniform(0.3, 0.8), False, False, False

    def pursue(self, t: float, where: Callable[[float], complex], aborts: float) -> Iterator[Move]:
        """Keep up with a target, whose velocity it sees late. The eye catches up by saccades."""
        random, body, is_eye = self._random, self._body, self._device == "gaze"
        step_s = _PURSUIT_STEP_S if is_eye else STICK_STEP_S
        lapse_s = t + random.uniform(0.35, 0.7) if random.random() < aborts / (1 + aborts) else inf
        catch_up_s = t + self.latency_s()
        t = t + _PURSUIT_LAG_S if is_eye else catch_up_s
        step, answers = 0j, True
        while t < lapse_s:
            here = complex(*body.place_of(self._device) or ())
            seen = where(t - _PURSUIT_LAG_S + step_s) - where(t - _PURSUIT_LAG_S)
            step += 0.4 * (_PURSUIT_GAIN * seen - step)
            error = where(t) - here
            if is_eye and t >= catch_up_s and abs(error) > _CATCH_UP_DEG:
                z = where(t + 0.025) + complex(random.gauss(0, 0.15), random.gauss(0, 0.15))
                yield Move(t, (z.real, z.imag), answers=answers)
                catch_up_s, answers = t + _CATCH_UP_GAP_S, False
            else:
                z = here + step + (0 if is_eye else error * step_s / _PURSUIT_LAG_S)
                yield Move(t, (z.real, z.imag), glide_s=step_s)
            t = body.eye.free_s if is_eye else t + step_s
        yield self._away(t, (where(t).real, where(t).imag), upright=True)

    def calibrate(self, t: float, target: Stimulus) -> Iterator[Move]:
        """Reach a point that no trial asks for, and now and then reach it afresh."""
        return self.reach(t, target, self._config.fixation_aborts, 0, patience_s=_PATIENCE_S)

    def leave(self, t: float, target: Stimulus) -> Iterator[Move]:
        """Look or lift away from a target."""
        place, beyond_deg = (target.x_deg, target.y_deg), _window_reach_deg(target)
        away = self._away(t + self.latency_s(), place, upright=True, beyond_deg=beyond_deg)
        yield away._replace(answers=True)

    def operate(self, t: float, goal: Condition, guards: Sequence[Condition]) -> Iterator[Move]:
        """Meet a condition on an input. For an edge, it may first have to go the other way."""
        level = level_for([goal, *guards])
        if goal.test in _EDGES and self._body.levels.get(self._device, 0.0) == level:
            yield Move(t + 0.06, level=1 - level)
        yield Move(t + self.latency_s(), level=level, answers=True)

    def _away(self, t: float, place: Point, upright: bool = False, beyond_deg: float = 0) -> Move:
        if self._device == "touch":
            return Move(t)
        angle, distance = self._random.uniform(0, tau), beyond_deg + self._random.uniform(7, 12)
        if upright:  # up or down, and so not across another target
            angle = tau / 4 if sin(angle) > 0 else -tau / 4
        return Move(t, (place[0] + distance * cos(angle), place[1] + distance * sin(angle)))

    def _maybe_blink(self, t: float, share: float) -> Iterator[Move]:
        """A trial takes about 3.5 s, and this share of its blinks fall here."""
        chance = share * self._config.blinks_per_minute * 3.5 / 60
        if self._device == "gaze" and self._random.random() < chance:
            yield Move(t, blink_s=self._random.uniform(0.18, 0.32))


def level_for(conditions: Sequence[Condition]) -> float:
    """A level of an input that meets the first of these, and if it is analogue, all of them."""
    if conditions[0].test in _LEVELS:
        return _LEVELS[conditions[0].test]
    low = max((each.level for each in conditions if each.test == "above"), default=-inf)
    high = min((each.level for each in conditions if each.test == "below"), default=inf)
    if high == inf:
        return low + 0.1 * (abs(low) or 1)
    return high - 0.1 * (abs(high) or 1) if low == -inf else (low + high) / 2


def is_met(condition: Condition, level: float) -> bool:
    """Whether an input at this level keeps a guard."""
    if condition.test in _LEVELS:
        return level == _LEVELS[condition.test]
    return level > condition.level if condition.test == "above" else level < condition.level


def _window_reach_deg(target: Stimulus) -> float:
    return max(hypot(x - target.x_deg, y - target.y_deg) for x, y in target.window_outline())
