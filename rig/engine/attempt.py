"""One attempt at a trial: the `Rig` that a task is given."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from pathlib import Path
from random import Random
from types import EllipsisType, MappingProxyType
from typing import Any, NamedTuple, NoReturn

from hardware.board.limits import Train
from hardware.pointers import POINTERS
from hardware.scene import Point, Scene, SlideShow, Stimulus
from rig import events as ev
from rig.engine import limits, rows
from rig.engine.branches import AttemptEnded, ScriptedWorld
from rig.engine.pulses import PulseTimetable
from rig.engine.responses import Responses, entered
from rig.engine.setup import Setup
from rig.engine.watches import Verdict, Watch
from rig.engine.windows import Courses, WindowFrame
from rig.engine.world import LiveWorld
from rig.task import Input, LiveModel, OperatorPointer, Plan, Pointer, TaskSettings
from rig.task.loading import Task
from rig.task.rig import check_result
from rig.task.steps import Steps, step

_Size = float | EllipsisType | None
"""A reward's mL. It is `...` if the task gave none, since None may come from an empty cell."""


class AttemptAborted(AttemptEnded):
    """Ends an attempt because the animal or the rig has failed."""


class Trial(NamedTuple):
    """What an attempt runs: the task, its settings, one plan and its seed."""

    task: Task
    settings: TaskSettings
    plan: Plan
    seed: str
    model: LiveModel | None = None
    last: Mapping[str, Any] = MappingProxyType({})
    from_table: bool = False
    """Whether its block has read a conditions table."""


class Attempt:
    """One try at a trial. `time_s` is when its last step ended, by that device's own stamp.

    A guard is a condition from `rig.keep`, such as a hold, whose breaking aborts the attempt.
    Time may be ahead of the clock, as while a reward flows, and guards may not yet be judged up to
    it, since gaze is late. Each step first catches up on as much of both as it needs.
    """

    def __init__(
        self,
        world: LiveWorld | ScriptedWorld,
        setup: Setup,
        trial: Trial,
        due_s: float | None = None,
    ) -> None:
        self._world, self._setup, self._trial, self._due_s = world, setup, trial, due_s
        self._clock, self._faults = world.clock, world.faults
        self._settings, self._plan = trial.settings, trial.plan
        self._scene: Scene = ()
        self._guards: list[Watch] = []
        self._guard_until_flip: Watch | None = None
        self._announced: tuple[object, ...] = ()
        self._pending_orders: list[ev.Event] = []
        """Orders that were given ahead of the clock."""
        self._early_s = 0.0
        """How much sooner than `time_s` to order a scene, so that the nearest flip shows it."""
        self._gave = False
        self._timetable: PulseTimetable | None = None
        self.responses = Responses(trial.plan)
        self.steps = Steps()
        self._courses = Courses(world.judge.last_seen)
        self.gaze, self.touch = Pointer(self, "gaze"), Pointer(self, "touch")
        self.joystick = Pointer(self, "joystick")
        self.operator = OperatorPointer(self, "operator")
        self.pointer: Pointer = getattr(self, setup.protocol.pointer)
        self.random = Random(trial.seed)
        self.model, self.last = trial.model, trial.last
        self.time_s = world.clock.now
        self.aborted = ""
        self.finished = False
        self.fixated: tuple[Stimulus, float] | None = None

    async def run(self) -> None:
        """Run the task's `trial` to its end. An error in the task's code is raised."""
        try:
            try:
                await self._trial.task.trial(self, self._settings, self._plan)
            finally:
                self.steps.check()
            if not self.finished:
                await self._wait_for_guards()
                self._outcome("reward" if self._gave else "none")
            await self._wait_for_clock(self._early_s)
        except AttemptAborted:
            self._world.cancel_pulses()
            if self.finished or self.aborted == "rig_fault":
                return
            # A guard may turn out to have failed before the task gave up.
            guard = (await self._world.race(self._guards, self.time_s, inf)).winner
            if self._faults.failed:
                self.aborted = "rig_fault"
                return
            result, t = (guard.otherwise, guard.time_s) if guard else (self.aborted, self.time_s)
            self.aborted = "rig_fault"  # unless every stimulus was still there to be followed
            self._courses.check_on_screen(t, self._setup.rig.screen)
            self.aborted = result
            self._world.emit(ev.Abort(t, result))

    # The present

    def _position(self, pointer: str) -> Point | None:
        limits.check_pointer(self._setup, pointer)
        return self._world.judge.position(pointer)

    def _value(self, name: str) -> float:
        limits.check_input(self._setup, name)
        return self._world.judge.value(name)

    def where(self, stimulus: Stimulus) -> Point:
        if stimulus.motion.pointer:
            limits.check_pointer(self._setup, stimulus.motion.pointer)
        return self._courses.of(stimulus)(max(self.time_s, self._clock.now))

    # Waiting

    def input(self, name: str) -> Input:
        return Input(name, self)

    def after(self, seconds: float) -> ev.Condition:
        return ev.Condition("", "after", level=limits.seconds(seconds))

    @step
    async def first(
        self, *conditions: ev.Condition, name: str = "", correct: ev.Condition | None = None
    ) -> ev.Condition:
        limits.check_wait(self._setup, conditions, correct)
        if self._pending_orders:
            await self._wait_for_clock()
        self._abort_if_failed()
        start_s = self.time_s
        targets = entered(conditions)
        watching = self._watching(conditions)
        if correct is not None:
            watching.correct = conditions.index(correct)
            watching.p_correct = self._p_correct() if self._setup.simulated else None
        self.responses.begin(watching, name and limits.word(name), finished=self.finished)
        self._world.emit(watching)

        fresh = len(targets) > 1 or watching.name == "choice"
        watches = [self._watch(each, fresh=fresh) for each in conditions if each.device]
        timeout = min((c for c in conditions if not c.device), key=lambda c: c.level, default=None)
        until_s = start_s + timeout.level if timeout else inf
        verdict = await self._race([*self._guards, *watches], until_s)
        if self._faults.failed:  # after the outcome: see `_abort_if_failed`
            if watches:
                self.aborted = "rig_fault"
                raise AttemptAborted
            await self._world.wait(until_s)
        met = verdict.winner
        if met is None:
            assert timeout is not None
            met = Watch(timeout, start_s, time_s=until_s)
        self.time_s, self._early_s = met.time_s, 0.0
        if watches or name or correct:
            for event in self.responses.end(watching, met):
                self._world.emit(event)
        else:
            self._emit_held(verdict)
        return met.condition

    @contextmanager
    def keep(
        self, condition: ev.Condition, otherwise: str, *, until_flip: bool = False
    ) -> Iterator[None]:
        limits.check_guard(self._setup, condition)
        self._abort_if_failed()
        guard = self._watch(condition, check_result(otherwise))
        self._guards.append(guard)
        try:
            yield
        finally:
            guard.end_s = self.time_s
            self._guard_until_flip = guard if until_flip else self._guard_until_flip

    def abort(self, result: str) -> NoReturn:
        self._abort_if_failed()
        self.aborted = check_result(result)
        raise AttemptAborted

    @step
    async def wait(self, for_s: float) -> None:
        if self._cleaning_up():
            return
        for_s = limits.seconds(for_s)
        if orders := self._pending_orders:  # only a pulse can be sent early, and still be on time
            early = for_s < self._early_s or all(isinstance(each, ev.Pulse) for each in orders)
            await self._wait_for_clock(self._early_s if early else 0.0)
        self.time_s += for_s
        self._due_s = None
        self._announce_guards()
        await self._wait_for_clock(self._early_s)

    # The screen, sounds and outputs

    @step
    async def show(self, *stimuli: Stimulus, mark: str = "") -> None:
        limits.check_scene(stimuli, self._setup.rig.screen)
        if mark:
            self.responses.claim("a mark", [f"{limits.word(mark)}_s"])
        for each in stimuli:
            if each.motion.pointer:
                limits.check_pointer(self._setup, each.motion.pointer)
            if isinstance(each, SlideShow):
                self.responses.claim("a mark", [f"{limits.word(each.name)}_s"])
        if self._cleaning_up():
            return
        world = self._world
        held = self._guard_until_flip if stimuli else None
        if held:
            held.end_s = inf
            self._guards += [] if held in self._guards else [held]
        self._announce_guards()
        await self._wait_for_clock(self._early_s, to_flip=True)
        if self._faults.stop:
            self.time_s += 2 * world.half_frame_s
            return
        before = {each.name for each in self._scene}
        self._scene = stimuli
        flip_s = await world.show(stimuli)
        self.time_s = self._clock.now if flip_s is None else flip_s
        self._early_s = world.half_frame_s
        self._courses.flip(stimuli, self.time_s)
        for guard in self._guards:
            guard.others = self._others(guard.condition)
        if held:
            held.end_s = self.time_s
        if flip_s is not None:
            if new := [each for each in stimuli if each.name not in before]:
                cues, point = any(map(self._plan.option, new)), new[0].name == "fixation"
                appeared = ev.CuesOn if cues else ev.FixationOn if point else ev.SceneOn
                world.emit(appeared(flip_s, [each.name for each in new], self._due_s))
            if mark:
                world.emit(ev.Mark(flip_s, mark))
        self._due_s = None
        self._abort_if_failed()

    def mark(self, name: str, **values: ev.Cell) -> None:
        self.responses.claim("a mark", [f"{limits.word(name)}_s"])
        event = ev.Mark(self._clock.now, name, limits.mark_values(values))
        if self.aborted:
            self._world.emit(event)
        else:
            self._order(event)

    def record(self, **columns: ev.Cell) -> None:
        self.steps.check()
        self.responses.claim("rig.record", columns)
        self._world.emit(ev.Recorded(self._clock.now, rows.as_cells(columns)))

    def tone(self, hz: float, for_s: float) -> None:
        limits.check_sound(self._setup, for_s, hz=hz)
        self._order(ev.Tone(0.0, float(hz), float(for_s)))

    def play(self, path: str | Path) -> None:
        limits.check_speaker(self._setup)
        self._order(ev.Play(0.0, str(path)))

    def pulse(
        self, name: str, for_s: float, delay_s: float = 0, count: int = 1, hz: float | None = None
    ) -> None:
        limits.check_output(self._setup, name)
        self.responses.claim("a pulse", rows.pulse_columns(name))
        if self._cleaning_up():
            return
        if self._faults.stop:  # nothing is sent now, and the waits between trains are cut short
            self._abort_if_failed()
            return
        self._timetable = self._timetable or PulseTimetable(self._setup, self._world.pulse_slack_s)
        due_s = self._timetable.book(name, self.time_s, Train(for_s, delay_s, count, hz))
        rate = None if hz is None else float(hz)
        self._order(ev.Pulse(due_s, 0, name, float(for_s), float(delay_s), int(count), rate))

    # Fluid and outcomes. These return at once, so what is recorded next is on disk with them.

    @step
    async def give(self, ml: _Size = ..., line: str | None = None) -> None:
        await self._pay(ml, line, outcome=False)

    @step
    async def reward(self, ml: _Size = ..., line: str | None = None) -> None:
        await self._pay(ml, line, outcome=True)

    @step
    async def withhold(self) -> None:
        seconds = self._setup.dosing.seconds(limits.reward_ml(self._setup, self._settings))
        await self._wait_for_guards()
        self._outcome("none")
        self.time_s += seconds

    @step
    async def punish(self, for_s: float, noise_db_spl: float | None = None) -> None:
        for_s = limits.seconds(for_s)
        if noise_db_spl is not None:
            limits.check_sound(self._setup, for_s, db_spl=noise_db_spl)
        await self._wait_for_guards()
        self._outcome("punishment")
        if noise_db_spl is not None:
            self._world.emit(ev.Noise(self.time_s, float(noise_db_spl), for_s))
        self.time_s += for_s

    async def _pay(self, size: _Size, line: str | None, *, outcome: bool) -> None:
        if size is None and self._trial.from_table:
            limits.check_no_empty_cell(self._setup, self._plan.columns)
        ml = limits.reward_ml(self._setup, self._settings, None if size is ... else size, line)
        await self._wait_for_guards()
        await self._world.wait_until_ready(line)
        self._abort_if_failed()
        if outcome:
            self._outcome("reward")
        self.time_s = self._clock.now + self._world.give(ml, line)
        self._gave, self._early_s, self._due_s = True, 0.0, None

    def _outcome(self, outcome: ev.OutcomeKind) -> None:
        if self.finished:
            raise RuntimeError("a trial has only one outcome: for more fluid, use rig.give")
        self.finished, self.time_s, self._early_s = True, self._clock.now, 0.0
        self._guards = []
        self._world.emit(ev.Outcome(self.time_s, outcome, self.responses.correct))

    # Catching up

    def _abort_if_failed(self) -> None:
        """Abort if the rig has failed, unless the trial has had its outcome.

        After the outcome the task goes on, so that the drops that it owes are paid, until it waits
        for the animal. Once aborted, a task can only record and mark.
        """
        if isinstance(closing := sys.exception(), GeneratorExit):
            raise closing  # the run has been dropped, so a `finally` can wait for nothing
        if not (self.finished or self.aborted) and self._faults.failed:
            self.aborted = "rig_fault"
        if self.aborted:
            raise AttemptAborted

    def _cleaning_up(self) -> bool:
        """Whether the task is in a `finally` after an abort, where it may yet record something."""
        return isinstance(sys.exception(), AttemptEnded | GeneratorExit)

    def _order(self, event: ev.Event) -> None:
        self.steps.check()
        if self._cleaning_up():
            return
        self._abort_if_failed()
        self._pending_orders.append(event)
        if self.time_s <= self._clock.now:
            self._send_orders()

    def _send_orders(self) -> None:
        while self._pending_orders and not self._faults.stop:
            event = self._pending_orders.pop(0)
            if isinstance(event, ev.Pulse) and self._timetable:
                self._timetable.send(event, self._clock.now)
            event.t = self._clock.now
            self._world.emit(event)
        self._pending_orders.clear()

    async def _wait_for_clock(self, early_s: float = 0.0, *, to_flip: bool = False) -> None:
        """Wait until the clock reaches `time_s`. A broken guard ends the attempt."""
        self._abort_if_failed()
        leave_s = self.time_s - early_s
        if self._guards or (leave_s > self._clock.now and not self.finished):
            await self._race(self._open_guards(), inf if to_flip else self.time_s, leave_s)
        self._guard_until_flip = None
        await self._world.wait(leave_s)  # after the outcome, only a stop cuts this short
        self._send_orders()

    async def _wait_for_guards(self) -> None:
        """Wait until every guard is judged up to `time_s`, as before fluid or an outcome."""
        self._abort_if_failed()
        if self.time_s > self._clock.now or self._pending_orders:
            await self._wait_for_clock()
        if any(each.clear_s < min(each.end_s, self.time_s) for each in self._guards):
            await self._race(self._guards, self.time_s)
        self._guard_until_flip = None

    async def _race(
        self, watches: Sequence[Watch], until_s: float, leave_s: float = inf
    ) -> Verdict:
        self._guard_until_flip = None
        verdict = await self._world.race(watches, until_s, leave_s)
        self._abort_if_failed()
        if self._guards and self._faults.failed:  # after the outcome, and they cannot be judged
            self.aborted = "rig_fault"
            raise AttemptAborted
        if (guard := verdict.winner) and guard.otherwise:
            self._guards, self.time_s, self.aborted = [], guard.time_s, guard.otherwise
            raise AttemptAborted
        return verdict

    def _open_guards(self) -> list[Watch]:
        """Drop the guards that have been judged to their end."""
        self._guards = [each for each in self._guards if each.clear_s < each.end_s]
        return self._guards

    def _watch(self, condition: ev.Condition, otherwise: str = "", *, fresh: bool = False) -> Watch:
        fresh = fresh and condition.test == "enters"
        grace_s = self._settings.blink_grace_s
        others = self._others(condition)
        watch = Watch(condition, self.time_s, otherwise, inf, fresh, grace_s, others)
        if target := condition.target:
            watch.pointer = POINTERS[condition.device]
            if target.travels or condition.rotation_deg or condition.gain != 1:
                watch.frame = WindowFrame(condition, target, self._courses)
        return watch

    def _others(self, condition: ev.Condition) -> list[Stimulus]:
        """The other windows on the screen that stand still beside a condition's target."""
        if (target := condition.target) is None or target.travels:
            return []
        windows = (each for each in self._scene if each.has_window and not each.travels)
        return [each for each in windows if each.name != target.name]

    def _watching(self, conditions: tuple[ev.Condition, ...]) -> ev.Watching:
        guards = tuple(each.condition for each in self._open_guards() if each.end_s == inf)
        self._announced = (*guards, *(each.device for each in conditions if each.device))
        return ev.Watching(self.time_s, conditions, guards)

    def _announce_guards(self) -> None:
        before = self._announced
        watching = self._watching(())
        if self._announced != before:
            watching.t = self._clock.now
            self._world.emit(watching)

    def _emit_held(self, verdict: Verdict) -> None:
        """Emit `Held` if a wait timed out while a guard kept the pointer on a target."""
        for guard in reversed(self._guards):
            if (target := guard.condition.target) and guard.end_s == inf:
                due_s, now = round(self.time_s, 6), round(self._clock.now, 6)
                self._world.emit(ev.Held(verdict.stamp_s, target.name, due_s, now, verdict.graced))
                if guard.eye and not (verdict.graced or guard.frame or self._plan.option(target)):
                    self.fixated = target, self.time_s
                return

    def _p_correct(self) -> float | None:
        chance = self._trial.task.p_correct
        if chance is not None and not 0 <= (p := float(chance(self._plan))) <= 1:
            raise ValueError(f"p_correct gave {p:g}, and a probability lies between 0 and 1")
        return None if chance is None else p
