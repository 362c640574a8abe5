"""One attempt at a trial: the `Rig` that a task is given in a session."""

from random import Random
from typing import Literal, get_args

from hardware.scene import Stimulus
from rig.engine import limits
from rig.engine.core import Core
from rig.engine.judges import GazeAcquire, GazeHold, Judge, TouchAcquire, TouchHold
from rig.task import Plan, TaskSettings
from rig.task.rig import AbortKind


class Abort(BaseException):
    """Ends the task's coroutine. It is no Exception, so that a task does not catch it by chance."""


class Attempt:
    """`time_s` is when the last step ended, by the pointer's or the screen's own stamp."""

    def __init__(
        self, core: Core, s: TaskSettings, plan: Plan, random: Random, due_s: float | None
    ) -> None:
        self._core, self._s, self._plan, self._due_s = core, s, plan, due_s
        self._holding: tuple[GazeHold | TouchHold, Stimulus, AbortKind] | None = None
        self._correct: bool | None = None
        self.kind: Literal["gaze", "touch"] = core.setup.protocol.pointer
        self.pointer = self
        self.random = random
        self.time_s = core.now
        self.aborted = ""
        self.finished = False
        self.fixated: tuple[Stimulus, float] | None = None

    def _step(self) -> None:
        """Abort if the rig has failed. Once aborted, a task can do nothing more."""
        self._holding = None
        if not (self.finished or self.aborted) and (self._core.fault or self._core.stop):
            self.aborted = "rig_fault"
        if self.aborted:
            raise Abort

    async def show(self, *stimuli: Stimulus) -> None:
        core, holding = self._core, self._holding
        self._step()
        limits.check_scene(stimuli, core.setup.rig.screen.half_size_deg)
        self.time_s = flip_s = await core.show(stimuli)
        if stimuli and "display" not in core.down:
            cues = any(map(self._plan.option, stimuli))
            name = "cues" if cues else "fixation" if stimuli[0].name == "fixation" else "scene"
            core.emit(f"{name}_on", flip_s, names=[s.name for s in stimuli], due_s=self._due_s)
        self._due_s = None
        self._step()
        if holding and stimuli:
            judge, target, otherwise = holding
            judge.extend(flip_s, self._others(target))
            await self._verdict(judge, otherwise)

    async def acquire(self, *targets: Stimulus, within_s: float, otherwise: AbortKind) -> Stimulus:
        self._step()
        start, end = self.time_s, self.time_s + within_s
        judge: Judge
        if self.kind == "gaze":
            judge = GazeAcquire(targets, start, end, fresh=any(map(self._plan.option, targets)))
        else:
            judge = TouchAcquire(targets, start, end, self._missed)
        target = await self._verdict(judge, otherwise)
        self.time_s = judge.time_s
        if (option := self._plan.option(target)) is None:
            name = "fixation" if target.name == "fixation" else "target"
            self._core.emit(f"{name}_acquired", self.time_s, name=target.name)
        elif not self.finished:
            offered = {each.p for each in self._plan.options}
            self._correct = option.p == max(offered) if len(offered) > 1 else None
            self._core.emit("choice", self.time_s, choice=target.name, side=option.side)
        return target

    async def hold(self, target: Stimulus, *, for_s: float, otherwise: AbortKind) -> None:
        self._step()
        if for_s <= 0:
            return
        core, start, end = self._core, self.time_s, self.time_s + for_s
        judge: GazeHold | TouchHold
        if self.kind == "gaze":
            judge = GazeHold(target, self._others(target), start, end, self._s.blink_grace_s)
        else:
            judge = TouchHold(target, start, end)
        await self._verdict(judge, otherwise)
        self.time_s = judge.time_s
        core.emit(
            "held",
            core.unjudged[0][0] if self.kind == "gaze" else core.now,
            name=target.name,
            due_s=round(end, 6),
            decided_s=round(core.now, 6),
            graced=judge.time_s != end,
        )
        self._holding = judge, target, otherwise
        if self.kind == "gaze" and not self._plan.option(target):
            self.fixated = target, self.time_s

    async def wait(self, for_s: float) -> None:
        self._step()
        self.time_s, self._due_s = self.time_s + for_s, None
        core = self._core
        while core.now < self.time_s and not core.stop:
            await core.wake(self.time_s)
            self._step()
        self._step()

    def tone(self, hz: float, for_s: float) -> None:
        if self.aborted:
            raise Abort
        limits.check_sound(self._core.setup, for_s, hz=hz)
        self._core.emit("tone", hz=hz, duration_s=for_s)

    async def reward(self, ml: float | None = None) -> None:
        core = self._core
        ml = limits.reward_ml(core.setup, self._s, ml)
        await core.paid()  # the operator's reward may still be flowing
        self._outcome("reward")
        if core.purse.room_at(ml) <= core.now:
            await self.wait(core.pay(ml, manual=False))
        else:
            core.emit("alarm", kind="reward", detail=f"{ml:g} mL would pass a cap: none was given")

    async def withhold(self) -> None:
        setup = self._core.setup
        self._outcome("none")
        await self.wait(setup.dosing.seconds(limits.reward_ml(setup, self._s)))

    async def punish(self, for_s: float, noise_db_spl: float | None = None) -> None:
        core, sound = self._core, self._core.setup.rig.sound
        if noise_db_spl is not None:
            limits.check_sound(core.setup, for_s, db_spl=noise_db_spl)
            if sound is None or core.bursts >= sound.max_bursts_per_session:
                raise RuntimeError("one more burst of noise would pass max_bursts_per_session")
        self._outcome("punishment")
        if noise_db_spl is not None:
            core.bursts += 1
            core.emit("noise", db_spl=noise_db_spl, duration_s=for_s)
        await self.wait(for_s)

    def complete(self) -> None:
        """The task has returned. With no outcome of its own, the outcome is nothing."""
        if not self.finished:
            self._outcome("none")

    def _outcome(self, outcome: str) -> None:
        self._step()
        if self.finished:
            raise RuntimeError("a trial has only one outcome")
        self.finished, self.time_s = True, self._core.now
        self._core.emit("outcome", outcome=outcome, correct=self._correct)

    async def _verdict(self, judge: Judge, otherwise: AbortKind) -> Stimulus:
        await self._core.decide(judge)
        self._step()
        if judge.target is None:
            if otherwise not in get_args(AbortKind):
                raise ValueError(f"otherwise must be one of {', '.join(get_args(AbortKind))}")
            self.aborted = otherwise
            if not self.finished:
                self._core.emit("abort", judge.time_s, result=otherwise)
            raise Abort
        return judge.target

    def _others(self, target: Stimulus) -> list[Stimulus]:
        return [each for each in self._core.scene if each.name != target.name and each.window_deg]

    def _missed(self, t: float, x: float, y: float) -> None:
        self._core.emit("miss", t, x_deg=round(x, 3), y_deg=round(y, 3))
