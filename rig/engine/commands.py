"""The operator's commands, and the pending edits that apply when a trial ends."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from hardware.errors import DeviceError
from hardware.pointers import GAZE
from hardware.scene import Scene, SlideShow, Stimulus
from rig import events as ev
from rig.engine import limits
from rig.engine.branches import TaskRequirements
from rig.engine.edits import TriedEdit, try_edit
from rig.engine.faults import Stop
from rig.engine.inputs import CalibrationResult, CalibrationTarget, Operator
from rig.engine.schedule import Schedule
from rig.engine.setup import Setup
from rig.engine.world import LiveWorld
from rig.errors import UserError
from rig.task import TaskSettings
from rig.task.settings import overlay

_MOVES = ("confirm_stage", "stage_back", "stage_forward")
_CHANGES = ("reward_up", "reward_down", "set", *_MOVES)
_SIZE_STEP = 1.1
_CENTRE = Stimulus("centre")


def edits_of(key: str, value: Any) -> dict[str, Any]:
    """What a `set` asks for. With no key, its value is several edits that apply together."""
    return value if not key and isinstance(value, dict) else {key: value}


class CommandHandler:
    """Carries out or refuses each command, and journals which it did."""

    def __init__(self, setup: Setup, world: LiveWorld, schedule: Schedule) -> None:
        self._setup, self._world, self._schedule = setup, world, schedule
        self._clock, self._faults, self._trace = world.clock, world.faults, world.judge.trace
        self._edits: dict[str, Any] = {}
        self._next_stage: str | None = None
        self._next_block = False
        self._last_rehearsal: tuple[object, TriedEdit | str] = None, ""
        self._edited_settings = schedule.edited(schedule.stage.name, {})
        self.needs = TaskRequirements({None: limits.reward_ml(setup, self._edited_settings)})
        """The most that a trial is expected to use, which grows as each is previewed."""
        self.paused = self.paused_by_faults = self._calibrating = False
        self.scene_between_trials: Scene = ()
        """Empty, unless a calibration shows a target."""
        self.end_after: str | None = None

    def rehearse_command(self, command: Operator) -> None:
        """Do a command's slow part ahead of `handle`. It changes nothing, so needs no lock."""
        if command.action in _CHANGES:
            for _ in range(2):  # the second is free, unless a trial ended during the first
                with suppress(UserError):
                    self._rehearsed(*self._change(command))

    def handle(self, command: Operator) -> None:
        record = self._clock.emit(ev.Command(self._clock.now, *command))
        try:
            record.refused = self._carry_out(command, record) or ""
        except (UserError, DeviceError) as error:
            record.refused = str(error)

    def _carry_out(self, command: Operator, record: ev.Command) -> str | None:
        pointers, lost = self._setup.protocol.pointers, self._faults.lost_devices
        has_gaze = GAZE.name in pointers and GAZE.name not in lost
        match command.action:
            case "reward":
                return self._reward()
            case action if action in _CHANGES:
                stage, edits = self._change(command)
                self._edited_settings, tried = self._rehearsed(stage, edits)
                self.needs = tried.needs
                record.applies = self._applies(tried, edits_of(command.key, command.value))
                self._edits = edits
                self._next_stage = None if stage == self._schedule.stage.name else stage
                if action in _MOVES:
                    record.value = stage
            case "next_block":
                if not self._schedule.completed:
                    return "this block has no completed trial yet"
                if self._schedule.blocks_left(self._edited_settings) <= 1:
                    return "this is the last block. Raise the setting `blocks` first"
                self._next_block = True
            case "cancel_end":
                if not self.end_after or self._faults.stop:
                    return "no end is pending"
                self.end_after = None
            case "resume" | "calibrate" | "recentre" | "undo_recentre" if self._calibrating:
                return "the eye is being calibrated: save or quit in that window first"
            case "calibrate" | "recentre" | "undo_recentre" if not has_gaze:
                return f"there is no gaze to {command.action.removeprefix('undo_')}"
            case "calibrate":
                if not self.paused or self._clock.row is not None:
                    return "pause first, and wait for the trial to end"
                self._calibrating = True  # the pause now holds, so no trial or pulse can start
            case "recentre" | "undo_recentre":
                return self._recentre(undo=command.action == "undo_recentre")
            case "pause" | "resume":
                self.paused = command.action == "pause"
                self.paused_by_faults &= self.paused
            case "end_trial" | "end_block":
                self.end_after = command.action.removeprefix("end_")
            case "stop" if self.paused_by_faults:  # the remedy may need the session closed
                why = "it paused after repeated faults"
                self._faults.request_stop(Stop("interrupted", why, resumable=True))
            case "stop":
                self._faults.request_stop(Stop("operator", "stopped by the operator"))
        return None

    def _reward(self) -> str | None:
        dispenser = self._world.dispenser
        ml = limits.reward_ml(self._setup, self._edited_settings)
        if self._faults.stop:
            return "the session is ending"
        if "reward" in self._faults.lost_devices:
            return "the reward device is lost"
        if dispenser.order is not None:
            return "a reward is still flowing"
        # Room is kept for the trial's own reward, which the animal may be about to earn.
        if dispenser.room_at({None: ml + self.needs.ml[None]}) > self._clock.now:
            return "it would pass the cap per minute or per session"
        dispenser.order_reward(ml, None, manual=True)
        return None

    def _recentre(self, *, undo: bool) -> str | None:
        shown, trace = self._world.scene, self._trace
        scene = [each for each in shown if not (each.motion.pointer or isinstance(each, SlideShow))]
        if not undo and len(scene) > 1:
            return "several targets are on the screen"
        if not undo and scene and scene[0].travels:
            return "the target is moving"
        refusal = trace.undo() if undo else trace.recentre((*scene, _CENTRE)[0])
        if not refusal:
            self._clock.emit(ev.GazeOffset(self._clock.now, trace.offset, trace.drift))
        return refusal

    def follow_calibration(self, signal: CalibrationTarget | CalibrationResult) -> None:
        """Show a target of the calibration under way, or end it."""
        if not self._calibrating:
            return
        clock, trace = self._clock, self._trace
        if isinstance(signal, CalibrationTarget):
            dot = Stimulus("calibration", size_deg=signal.size_deg)
            self.scene_between_trials = (dot.at(*signal.place),) if signal.place else ()
            return
        self._calibrating, self.scene_between_trials = False, ()
        clock.emit(ev.CalibrationEnd(clock.now, *signal))
        if signal.plane:
            was_offset = any(trace.offset)
            trace.clear_offset()
            if was_offset:
                clock.emit(ev.GazeOffset(clock.now, trace.offset, trace.drift))

    def _change(self, command: Operator) -> tuple[str, dict[str, Any]]:
        """The stage and the edits that a command asks for."""
        schedule, wanted = self._schedule, self._edited_settings
        edit = edits_of(command.key, command.value)
        if command.action in _MOVES:
            stage = self._stage_after(command.action)
            # The reward's size and the time limits are about this animal today, not the stage.
            size = wanted.model_dump(include={"reward_ml", "reward_s"})
            limits_set = wanted.model_dump(include={"time_limit_min", "idle_alarm_s"})
            given = schedule.stage.settings
            carried = {key: value for key, value in limits_set.items() if value != given.get(key)}
            return stage, carried if size.items() <= given.items() else carried | size
        if self._next_stage is not None:
            raise UserError("the stage is about to change")
        if command.action != "set":
            key = "reward_s" if wanted.reward_ml is None else "reward_ml"
            step = _SIZE_STEP if command.action == "reward_up" else 1 / _SIZE_STEP
            edit = {key: float(f"{getattr(wanted, key) * step:.3g}")}
        return schedule.stage.name, overlay(self._edits, edit)

    def _stage_after(self, move: str) -> str:
        protocol = self._setup.protocol
        if move == "confirm_stage":
            if (proposal := self._schedule.progress.proposal) is None:
                raise UserError("no move is proposed")
            if proposal == protocol.leads_to:
                raise UserError(f"training is over: next time, run {proposal}")
            return proposal
        if not protocol.curriculum:
            raise UserError(f"{protocol.name} has no stages")
        names = [stage.name for stage in protocol.stages]
        here = self._next_stage or self._schedule.stage.name
        place = names.index(here) + (1 if move == "stage_forward" else -1)
        if not 0 <= place < len(names):
            raise UserError(f"{here} is the {'first' if place < 0 else 'last'} stage")
        return names[place]

    def _applies(self, tried: TriedEdit, keys: Iterable[str]) -> str:
        """When edits of these settings will all have reached a trial."""
        if tried.with_next_block.intersection(keys):
            return "the next block"
        next_is_planned = self._schedule.planned and self._clock.row is None
        if next_is_planned and tried.with_next_plan.intersection(keys):
            return "the trial after next"
        return "the next trial"

    def _rehearsed(self, stage: str, edits: dict[str, Any]) -> tuple[TaskSettings, TriedEdit]:
        schedule = self._schedule
        settings = schedule.edited(stage, edits)
        key = stage, settings, schedule.block, len(schedule.block.log), schedule.in_block
        tried, result = self._last_rehearsal
        if key != tried:
            try:
                result = try_edit(self._setup, schedule, stage, settings)
            except UserError as error:
                result = str(error)
            self._last_rehearsal = key, result
        if isinstance(result, str):
            raise UserError(result)
        return settings, result

    @property
    def ends_block(self) -> bool:
        """Whether another stage, or the next block, waits to begin."""
        return self._next_stage is not None or self._next_block

    def apply_pending(self) -> bool:
        """Apply a confirmed stage and pending edits. Returns whether there were any."""
        clock, schedule = self._clock, self._schedule
        changes = self._next_stage is not None or bool(self._edits)
        if self._next_stage is not None:
            settings = self._setup.protocol.stage(self._next_stage).settings
            schedule.follow(clock.emit(ev.StageBegan(clock.now, self._next_stage, settings)))
        if self._edits:
            settings = self._edited_settings.model_dump(mode="json")
            changed = {key: settings[key] for key in self._edits}
            schedule.follow(clock.emit(ev.SettingsChanged(clock.now, changed, settings)))
        self._next_stage, self._edits, self._next_block = None, {}, False
        return changes
