"""Animals that err at random, and make no error after two aborts in a row."""

from random import Random

from hardware.joystick import Joystick
from hardware.pointers import KEY_PREFIX
from hardware.stimulus import turn
from rig import events as ev
from rig.simulation.body import Body, Move
from rig.simulation.eye import Eye

_AWAY = (0.0, -7.0)
_READY_S, _RESPOND_S = 0.06, 0.14
_LAPSES, _MOST_ABORTS = 0.15, 2


def _actions(watching):
    asked = (each for each in watching.conditions if each.device)
    return [each for each in asked if not each.device.startswith(KEY_PREFIX)]


class ScriptedAnimal(Body):
    """It responds and errs quickly, so that no verdict is a close call."""

    rests_at_the_outcome = True
    """An attempt that waits for a late pulse can end at the instant that the next one starts."""

    def __init__(self, spec):
        super().__init__(Eye(0.02, spec.seed), spec.joystick and Joystick(*spec.joystick))
        self._seed, self._random = spec.seed, Random()
        self._completed = self._aborts = 0
        self._guards, self._used, self._failing = (), set(), False
        self._resting = False
        for row in spec.past:
            self._count(row)

    def _pushes(self, moves, turn):
        """Its joystick jumps, and is sampled twice where it lands."""
        for move in moves:
            yield from (move, move._replace(t=move.t + 0.004))

    def on_reward(self):
        """It does not learn."""

    def see(self, t, scene):
        """It is told what to look at."""

    def follow(self, event, now):
        self.advance(now)
        match event:
            case ev.TrialStart():
                # An attempt that the rig cut short is played again in the same way.
                self._random.seed(f"{self._seed}/{self._completed}/{self._aborts}")
                self._guards, self._failing, self._resting = (), False, False
                self.sample_stick(now)
            case ev.Watching() if not self._failing:
                self._watch(event, max(now, event.t))
            case ev.Outcome() if self.rests_at_the_outcome:
                self._rest(now)
            case ev.TrialEnd():
                self._count(event.row)
                if not self._resting:
                    self._rest(now)

    def _rest(self, now):
        self._resting = True
        for device in sorted(self._used):
            # A joystick springs back to where it is after a restart.
            rest = Move(now, (0.0, 0.0)) if device == "joystick" else None
            self.start(device, [rest or self._withdraw(device, now)])

    def _count(self, row):
        if row["result"] == "completed":
            self._completed, self._aborts = self._completed + 1, 0
        elif row["result"] != "rig_fault":
            self._aborts += 1

    def _lapses(self):
        return self._random.random() < _LAPSES and self._aborts < _MOST_ABORTS

    def _watch(self, watching, t):
        held = {each.device for each in self._guards}
        new = [each for each in watching.guards if each.device not in held]
        self._guards = watching.guards
        for device in sorted(self._used):
            self.start(device, ())
        actions = _actions(watching)
        if new and self._lapses():
            self._failing = True
            self._move(new[0].device, [self._break(new[0], t + _READY_S)])
        elif actions and not self._lapses():
            self._respond(self._random.choice(actions), t + _READY_S, t + _RESPOND_S)

    def _break(self, guard, t):
        return Move(t, level=1.0) if guard.test == "up" else self._withdraw(guard.device, t)

    def _respond(self, goal, ready_s, respond_s):
        if goal.target:
            place = turn(*goal.target.place(0.1), -goal.rotation_deg, 1 / goal.gain)
            moves = [self._withdraw(goal.device, ready_s), Move(respond_s, place)]
        else:
            level = float(goal.test == "pressed")
            moves = [Move(ready_s, level=1 - level), Move(respond_s, level=level)]
        self._move(goal.device, moves)

    def _withdraw(self, device, t):
        return Move(t, _AWAY if device in ("gaze", "joystick") else None)

    def _move(self, device, moves):
        self._used.add(device)
        self.start(device, moves)


class RestlessAnimal(ScriptedAnimal):
    """It responds, blinks and lets go at any moment, so two runs of a task need not agree."""

    rests_at_the_outcome = False

    def _watch(self, watching, t):
        if self._aborts >= _MOST_ABORTS:
            return super()._watch(watching, t)
        self._guards, random = watching.guards, self._random
        if actions := _actions(watching):
            respond_s = t + random.uniform(0, 0.32)
            self._respond(random.choice(actions), random.uniform(t, respond_s), respond_s)
        for guard in watching.guards:
            at_s = t + random.uniform(0, 0.5)
            if self._lapses():
                self._move(guard.device, [self._break(guard, at_s)])
            elif guard.device == "gaze":
                self._move("gaze", [Move(at_s, blink_s=random.uniform(0.1, 0.3))])
        return None
