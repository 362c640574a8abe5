"""Run a trial's code with no animal and no waiting, to find its mistakes before they matter."""

from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from random import Random
from typing import Literal

from analysis.errors import InputError
from hardware.errors import DeviceError
from hardware.scene import Stimulus
from rig.engine import limits, rows
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.task import Day, NotReady, Plan, TaskSettings
from rig.task.loading import Task
from rig.task.rig import AbortKind

_MAX_STEPS = 200


@dataclass
class Needs:
    """What a trial turned out to use."""

    reward_ml: float
    options: int = 0
    noise: bool = False
    stimuli: set[Stimulus] = field(default_factory=set)


class _Enough(BaseException):
    """The trial loops until the animal does something else."""


class StandIn:
    """A rig on which every step succeeds at once."""

    def __init__(self, setup: Setup, s: TaskSettings, needs: Needs, pick: int = 0) -> None:
        self._setup, self._s, self._needs, self._pick = setup, s, needs, pick
        self._steps = 0
        self.kind: Literal["gaze", "touch"] = setup.protocol.pointer
        self.pointer = self
        self.random = Random(0)

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise _Enough

    async def show(self, *stimuli: Stimulus) -> None:
        self._step()
        limits.check_scene(stimuli, self._setup.rig.screen.half_size_deg)
        self._needs.stimuli.update(stimuli)

    async def acquire(self, *targets: Stimulus, within_s: float, otherwise: AbortKind) -> Stimulus:
        self._step()
        if not all(target.window_deg or target.shape == "bar" for target in targets):
            raise ValueError("a target needs a window_deg")
        return targets[self._pick % len(targets)]

    async def hold(self, target: Stimulus, *, for_s: float, otherwise: AbortKind) -> None:
        self._step()

    async def wait(self, for_s: float) -> None:
        self._step()

    def tone(self, hz: float, for_s: float) -> None:
        limits.check_sound(self._setup, for_s, hz=hz)

    async def reward(self, ml: float | None = None) -> None:
        ml = limits.reward_ml(self._setup, self._s, ml)
        self._needs.reward_ml = max(self._needs.reward_ml, ml)

    async def withhold(self) -> None:
        pass

    async def punish(self, for_s: float, noise_db_spl: float | None = None) -> None:
        if noise_db_spl is not None:
            limits.check_sound(self._setup, for_s, db_spl=noise_db_spl)
            self._needs.noise = True


def rehearse(setup: Setup, task: Task, s: TaskSettings, day: Day) -> Needs:
    """Try a block's first trial with every choice and outcome. A failure is a UserError."""
    try:
        plan = next(task.block(s, day))
        check_plan(plan)
        needs = Needs(limits.reward_ml(setup, s), len(plan.options))
        for pick, pays in product(range(max(1, len(plan.options))), (True, False)):
            options = tuple(option._replace(pays=pays) for option in plan.options)
            with suppress(_Enough):
                run_through(
                    task.trial(StandIn(setup, s, needs, pick), s, Plan(options, plan.columns))
                )
    except (UserError, DeviceError, InputError, NotReady) as error:
        raise UserError(str(error)) from None
    except Exception as error:
        raise UserError(task.blame(error)) from error
    return needs


def run_through(trial: Coroutine[None, None, None]) -> None:
    """Run a trial on a rig that never waits."""
    with suppress(StopIteration):
        trial.send(None)
        raise TypeError("a trial may await only the rig")


def check_plan(plan: object) -> None:
    """Refuse what could not be logged."""
    if not isinstance(plan, Plan):
        raise TypeError("block must yield plans, such as day.plan({...})")
    for name, cell in plan.columns.items():
        if name in rows.COLUMNS and name not in rows.PLANNED:
            raise ValueError(f"the column '{name}' is the engine's: give yours another name")
        if not isinstance(cell, str | int | float | None):
            raise TypeError(f"the column '{name}' takes text or a Python number")
