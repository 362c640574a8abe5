"""Where the session is: its stage, settings, block and trial. The journal can rebuild all of it."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import TYPE_CHECKING, Any

from rig import events as ev
from rig.config.files import validate
from rig.config.protocol import Tasks
from rig.engine import rows
from rig.engine.attempt import Trial
from rig.engine.block import Block
from rig.engine.branches import TaskRequirements
from rig.engine.curriculum import StageProgress
from rig.engine.rehearsal import rehearse
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.task import Day, PastBlock, Plan, TaskSettings
from rig.task.files import TaskFiles
from rig.task.loading import TASK_ERRORS
from rig.task.plan import TrialRows
from rig.task.settings import overlay

if TYPE_CHECKING:
    from analysis.agent import RunningModel


def fixed_model(name: str, files: TaskFiles) -> str:
    """A model's name, which for a file carries the code that `files` gives, to any process."""
    from analysis.models.lab import ModelFile

    if not name.endswith(".py"):
        return name
    model = ModelFile(name)
    model.code = files.find(name).read_bytes()
    return model


class Schedule:
    """The plans of a session in turn. Draws are keyed by seed and place, so a resume agrees."""

    def __init__(self, setup: Setup, tasks: Tasks, files: TaskFiles | None = None) -> None:
        self._setup, self._tasks = setup, tasks
        self._files = files or TaskFiles(setup.protocol.folder)
        self._model: RunningModel | None = None
        """The latest fit of the protocol's `steer` model, run through the trials so far."""
        self._learned_rows: list[ev.Row] = []
        if name := setup.protocol.steer:
            from analysis.models import resolve_one

            self._steer = resolve_one(fixed_model(name, self._files))
        self._past = list(setup.past)
        self._earlier_rows: tuple[ev.Row, ...] = ()
        """The completed trials of the blocks that this session has ended."""
        self.blocks_done = self.attempts = 0
        self.blocks_cut = 0
        """Blocks that are replaced: those cut by changed plans, and a last one by a new stage."""
        self._enter(setup.stage, sides=())
        self._drawn_in = setup.session, 1, self.settings.block_trials
        """The latest plan's session, block and its length, since values may start afresh there."""

    def _enter(self, name: str, sides: Iterable[str]) -> None:
        self.stage = self._setup.protocol.stage(name)
        self.task = self._tasks[self.stage.task]
        self.settings = validate(self.task.settings, self.stage.settings, name)
        self.progress = StageProgress(self._setup.protocol, self.stage)
        self._begin_block(sides)

    def _begin_block(self, sides: Iterable[str]) -> None:
        self.block = self.new_block(self.stage.name, self.settings, sides)
        self._number = self.blocks_done + 1
        self.in_block = False
        """Whether the present block has had an attempt."""
        self.plans_differ = ""
        """While restoring: how the task's plans differ from the present block's recorded ones."""
        self._restore_error: BaseException | None = None

    def new_block(self, stage: str, settings: TaskSettings, sides: Iterable[str] = ()) -> Block:
        """A block of this stage, as it would begin in place of the present one."""
        setup = self._setup
        past, earlier_rows = tuple(self._past), self._earlier_rows
        seed = f"{setup.seed}/{setup.session}/{self.blocks_done}"

        def new_day(sides: Sequence[str], trials: TrialRows) -> Day:
            return Day(
                subject=setup.subject,
                subject_seed=setup.subject_seed,
                phase=setup.phase,
                stage=stage,
                past=past,
                random=Random(seed),
                files=self._files,
                trials=trials,
                session_trials=trials.after(earlier_rows),
                sides_to_correct=sides,
                latest_model=lambda: self._model,
            )

        return Block(self._tasks[setup.protocol.stage(stage).task], settings, new_day, seed, sides)

    @property
    def completed(self) -> int:
        """The trials of the present block so far."""
        return len(self.block.rows)

    @property
    def planned(self) -> bool:
        """Whether the trial to attempt has been drawn."""
        return self.block.drawn is not None

    def blocks_left(self, settings: TaskSettings) -> int:
        """How many blocks the session still has with these settings, the present one included."""
        return settings.blocks + self.blocks_cut - self.blocks_done

    def trial(self) -> Trial | None:
        """The trial to attempt, the same until it is over. None if the block has no more."""
        if not self.planned:
            self._drawn_in = self._setup.session, self._number, self.settings.block_trials
            if self._model:
                self._model.start_block(*self._drawn_in)
        return self.block.trial(self.settings.block_trials - self.completed)

    def first_row(self, plan: Plan, now: float = 0.0) -> ev.Row:
        """What is known of an attempt as it begins."""
        setup, drawn = self._setup, self.block.drawn
        row = {
            "subject": setup.subject,
            "session": setup.session,
            "block": self._number,
            "trial": self.completed + 1,
            "attempt": self.attempts + 1,
            "reward_ml": 0.0,
            "protocol": setup.protocol.name,
            "stage": self.stage.name,
            "training": self.stage.name != "",
            "phase": setup.phase,
            "simulated": setup.simulated,
            "block_trials": self.settings.block_trials,
            "cues_seen_before": bool(drawn and drawn.cues_seen),
            "bias_corrected": False,
            "dropped_frames": 0,
            "start_s": round(now, 6),
        }
        return row | rows.planned_cells(plan)

    def finished_block(self) -> PastBlock:
        """The block so far, as later ones will know it."""
        correct = sum(row["correct"] is True for row in self.block.rows)
        place = self._setup.session, self._number, self.stage.name
        return PastBlock(*place, self.completed, correct, dict(self.block.rows[-1]))

    def edited(self, stage: str, edits: dict[str, Any]) -> TaskSettings:
        """A stage's settings with edits. Nothing changes. May raise UserError."""
        wanted = self._setup.protocol.stage(stage)
        given = self.settings.model_dump() if wanted is self.stage else wanted.settings
        return validate(self._tasks[wanted.task].settings, overlay(given, edits), "the settings")

    def rehearse(self, stage: str, settings: TaskSettings) -> TaskRequirements:
        """What a new block needs with these settings. Nothing changes. May raise UserError."""
        return rehearse(self._setup, self.new_block(stage, settings), settings, self.first_row)

    def restore(self, event: ev.Event) -> None:
        """Follow an event of the journal, and check each attempt against the task's plan for it.

        The task may have been mended since. Once it differs, the block draws no more plans.
        """
        if not isinstance(event, ev.Planned | ev.TrialStart):
            self.follow(event)
        elif not self.plans_differ:
            try:
                self.follow(event)
            except TASK_ERRORS as error:
                self.plans_differ = self.task.describe_error(error)
                self._restore_error = error
            if isinstance(event, ev.TrialStart) and not self.plans_differ:
                self.plans_differ = self._difference(event)

    def check_restored(self) -> None:
        """Refuse to go on with a task that fails on the present block's trials."""
        if self._restore_error:
            message = f"{self.plans_differ}, on trials that the session has already had."
            raise UserError(message) from self._restore_error

    def _difference(self, start: ev.TrialStart) -> str:
        where = f"trial {start.row['trial']} of block {start.row['block']}"
        if self.block.drawn is None:
            return f"the task now has no {where}"
        plan = self.block.drawn.plan
        planned = self.first_row(plan)
        for column, was in start.row.items():
            now = planned.get(column)
            if not rows.nearly_equal(was, now) and rows.may_be_planned(column):
                return f"{where} had {column} = {was}, and the task now gives {now}"
        if start.drawn and start.drawn != rows.checksum(plan):
            return f"the task now gives {where} other stimuli or outcomes"
        return ""

    def follow(self, event: ev.Event) -> None:
        """Advance by one of the engine's events, as it happens or from the journal."""
        match event:
            case ev.Planned() | ev.TrialStart():
                self.in_block |= isinstance(event, ev.TrialStart)
                self.trial()
            case ev.TrialEnd(row=row):
                self.attempts, self._number = row["attempt"], row["block"]
                self.progress.record(row)
                self.block.record(row)
                if self._setup.protocol.steer and row["result"] == "completed":
                    self._learned_rows.append(row)
                    if self._model:
                        self._model.add(row)
            case ev.BlockEnd():
                self._past.append(self.finished_block())
                self._earlier_rows += tuple(self.block.rows)
                self.blocks_done += 1
                self._begin_block(self.block.sides)
            case ev.PlansChanged() if self.completed:
                self.blocks_cut += 1
            case ev.PlansChanged():
                self._begin_block(self.block.sides)
            case ev.StageBegan():
                self._enter(event.stage, self.block.sides)
                self.blocks_cut += max(0, 1 - self.blocks_left(self.settings))
            case ev.ModelFitted():
                from analysis.agent import RunningModel

                self._model = RunningModel(
                    self._steer,
                    event.parameters,
                    self._learned_rows,
                    block_trials=self._drawn_in[2],
                )
                self._model.start_block(*self._drawn_in)
            case ev.SettingsChanged():
                self.block.edit(self.task.settings.model_validate(event.settings))
                if not self.in_block:  # so that they count for its first plan too
                    self._begin_block(self.block.sides)
