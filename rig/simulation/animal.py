"""The simulated animal. Like a trained one it knows what a trial asks, and never what will pay."""

from cmath import rect
from math import nan, radians
from random import Random

from hardware.joystick import Joystick
from hardware.pointers import KEY_PREFIX, OPERATOR, POINTERS
from hardware.scene import Scene, Stimulus, onsets
from rig import events as ev
from rig.engine.rows import option_columns
from rig.simulation.body import Body
from rig.simulation.choice_policy import AnimalSpec, ChoicePolicy
from rig.simulation.eye import Eye
from rig.simulation.move_planner import MovePlanner, is_met, level_for

FOLLOWED = (ev.TrialStart, ev.Watching, ev.Recorded, ev.TrialEnd)
"""The events that it has to be told of."""


class Animal(Body):
    """Tell it of events, scenes and rewards, and `advance` it in time."""

    def __init__(self, spec: AnimalSpec) -> None:
        self._config, self._pointer, self._rewards = spec.config, spec.pointer, spec.rewards
        self._key, self._policy = f"{spec.seed}/{spec.session}", ChoicePolicy(spec)
        self._random = Random(f"{self._key}/{len(spec.past)}/body")
        eye = Eye(spec.config.noise_deg, self._random.getrandbits(64))
        super().__init__(eye, Joystick(*spec.joystick) if spec.joystick else None)
        self._completed = self._aborts = 0
        for row in spec.past:
            if row["session"] == spec.session:
                self._count(row)
        self._row: ev.Row = {}
        self._scene: Scene = ()
        self._began: dict[object, float] = {}
        self._watching = ev.Watching(0.0, (), ())
        self._goal: ev.Condition | None = None
        """What it set out to meet in the present wait."""
        self._busy: dict[str, Stimulus | None] = {}
        """The devices that are not at rest, and where each pointer was last sent."""
        self._rest_levels: dict[str, float] = {}

    def on_reward(self) -> None:
        """A reward arrived."""
        self._rewards += 1

    def see(self, t: float, scene: Scene) -> None:
        """React to a new scene. In a calibration, which has no trials, go to what is there."""
        self.advance(t)
        self._scene, self._began = scene, onsets(self._began, scene, t)
        for device, identity in list(self._pursued.items()):
            if identity not in self._began:
                self.start(device, ())
        self._pursue_unasked(t)
        if scene and not self._row:
            self._busy[self._pointer] = scene[0]
            self.start(self._pointer, self._planner(self._pointer).calibrate(t, scene[0]))
        elif not scene:
            kept = {each.device for each in self._watching.guards}
            self._rest(t, [each for each in POINTERS if each in self._busy and each not in kept])

    def _window_at(self, target: Stimulus, t: float) -> Stimulus:
        """A target, standing where it is at this time."""
        if not target.travels:
            return target
        age_s = t - self._began.get(target.identity, t)
        return target.fixed_at(target.place(age_s, self.place_of(target.motion.pointer) or (0, 0)))

    def follow(self, event: ev.Event, now: float, origin_s: float = 0.0) -> None:
        """React to a `FOLLOWED` event. On the animal's clock, the session began at `origin_s`."""
        self.advance(now)
        match event:
            case ev.Watching():
                self._watch(event, event.t + origin_s)
            case ev.TrialStart():
                # An attempt that a kill or a fault cut short is played again in just the same way.
                self._random.seed(f"{self._key}/{self._completed}/{self._aborts}")
                self._row = dict(event.row)
                self.sample_stick(now)
            case ev.Recorded():
                self._row |= event.columns
            case ev.TrialEnd():
                self._watch(ev.Watching(now, (), ()), now)
                self._rest(now, list(self._busy))
                self._policy.learn(event.row)
                self._count(event.row)
                self._row = {}

    def _count(self, row: ev.Row) -> None:
        if row["result"] == "completed":
            self._completed, self._aborts = self._completed + 1, 0
        elif row["result"] != "rig_fault":
            self._aborts += 1

    def _planner(self, device: str) -> MovePlanner:
        return MovePlanner(self._config, self, device, self._random.getrandbits(64))

    def _rest(self, t: float, devices: list[str]) -> None:
        for device in devices:
            target, level = self._busy.pop(device), self._rest_levels.get(device, 0.0)
            place = (target.x_deg, target.y_deg) if target else (0.0, 0.0)
            self.start(device, self._planner(device).rest(t, place, level))

    def _watch(self, watching: ev.Watching, t: float) -> None:
        before = self._goal
        unmet = before is not None and before.device not in (*self.answered_s, *self._pursued)
        if before and unmet and not any(_agree(before, guard) for guard in watching.guards):
            self.start(before.device, ())  # it is too late
        self._watching = watching
        self.answered_s = {}
        for guard in filter(_is_asked_of_it, watching.guards):
            self._keep(guard, t)
        self._goal = goal = self._decide(watching)
        if goal is None:
            self._pursue_unasked(t)
            return
        device, target, planner = goal.device, goal.target, self._planner(goal.device)
        self._busy[device] = target
        if target is None:
            self.start(device, planner.operate(t, goal, self._guards_on(device)))
            return
        turn, leaves = _turn(goal), goal.test == "leaves"
        if goal.test == "crosses" and self._is_in(device, target, turn, t):
            # It crosses on its way to another target, if there is one.
            others = [each for each in self._scene if each.has_window and each.name != target.name]
            target, leaves = (others[-1], False) if others else (target, True)
        if not leaves and self._pursue(t, device, target, turn):
            return
        target = self._window_at(target, t if leaves else t + 0.6)
        if turn != 1:
            aim = complex(target.x_deg, target.y_deg) / turn
            target = target.at(aim.real, aim.imag)
        if leaves:
            self.start(device, planner.leave(t, target))
        else:
            among = sum(each.target is not None for each in watching.conditions) > 1
            lone = not among and any(each.name == target.name for each in self._scene)
            aborts = self._config.fixation_aborts if lone else self._config.choice_aborts
            under_way = before is not None and (before.device, before.test) == (device, "leaves")
            moves = planner.reach(t, target, aborts, self._rewards, among=among, at_once=under_way)
            self.start(device, moves, turn)

    def _is_in(self, device: str, target: Stimulus, turn: complex, t: float) -> bool:
        z = complex(*self.place_of(device) or (nan, nan)) * turn
        return self._window_at(target, t).contains(z.real, z.imag)

    def _pursue(self, t: float, device: str, target: Stimulus, turn: complex = 1) -> bool:
        """Go after a target, if it moves by itself and this device can. Returns whether it does."""
        if device == "touch" or not target.travels or target.motion.pointer:
            return False
        if self._pursued.get(device) != target.identity:

            def where(at_s: float) -> complex:
                return complex(*target.place(at_s - self._began.get(target.identity, at_s))) / turn

            self.start(device, self._planner(device).pursue(t, where, self._config.choice_aborts))
            self._busy[device], self._pursued[device] = target, target.identity
        return True

    def _pursue_unasked(self, t: float) -> None:
        """With nothing else to do, follow a window that moves, since it may have to be kept."""
        if not self._began or self._pointer in self._pursued:
            return
        device, asked = self._pointer, (*self._watching.conditions, *self._watching.guards)
        if all(each.device != device for each in asked):
            for each in self._scene:
                if each.has_window and self._pursue(t, device, each):
                    return

    def _guards_on(self, device: str) -> list[ev.Condition]:
        return [each for each in self._watching.guards if each.device == device]

    def _keep(self, guard: ev.Condition, t: float) -> None:
        """Stay put. If an input was not where the guard wants it, it rests there from now on."""
        device = guard.device
        if guard.target and self._pursue(t, device, guard.target, _turn(guard)):
            return
        if device in self._busy:
            return
        self._busy[device] = guard.target
        self.start(device, ())
        if guard.target is None and not is_met(guard, self.levels.get(device, 0.0)):
            self._rest_levels[device] = level_for(self._guards_on(device))

    def _decide(self, watching: ev.Watching) -> ev.Condition | None:
        """The condition that it sets out to meet, or None to let time run out."""
        actions = list(filter(_is_asked_of_it, watching.conditions))
        if watching.correct is not None:
            right = watching.conditions[watching.correct]
            chance = self._config.accuracy if watching.p_correct is None else watching.p_correct
            if self._random.random() < chance:
                return right if right in actions else None
            actions = [each for each in actions if each != right]
        elif watching.name == "choice" and len(actions) > 1:
            reaching = {e.target.name: e for e in actions if e.target and e.test != "leaves"}
            places = watching.places or self._row
            offered = [places[each] for each in option_columns(places) if places[each] in reaching]
            if offered:
                return reaching[offered[self._policy.choose(offered, self._row)]]
        if not watching.name and len(actions) > 1:  # as it looks about, it goes somewhere new
            looks = [e for e in actions if e.target and e.device == "gaze" and e.test == "enters"]
            here = [e for e in looks if e.target and e.target.contains(*self.eye.place)]
            actions = [each for each in actions if each not in here] or actions
        goal = self._random.choice(actions) if actions else None
        if goal and goal.test == "leaves" and not watching.name and watching.correct is None:
            may_dwell = not all(each.device for each in watching.conditions)
            if may_dwell and self._random.random() < self._config.accuracy:
                return None
        return goal


def _is_asked_of_it(condition: ev.Condition) -> bool:
    """Whether it is for the animal to meet, and not for the clock or the operator."""
    if condition.target:
        return condition.device != OPERATOR.name
    return bool(condition.device) and not condition.device.startswith(KEY_PREFIX)


def _turn(condition: ev.Condition) -> complex:
    """What a pointer's place, as x + iy, is multiplied by before it is judged."""
    return rect(condition.gain, radians(condition.rotation_deg))


def _agree(goal: ev.Condition, guard: ev.Condition) -> bool:
    """Whether going on to a goal would keep a pointer's guard."""
    if goal.device != guard.device or goal.test == "leaves" or not (goal.target and guard.target):
        return False
    return guard.target.contains(goal.target.x_deg, goal.target.y_deg)
