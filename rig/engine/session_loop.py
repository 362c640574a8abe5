"""The session's main loop: plan a trial, run an attempt, wait out the interval, and repeat."""

from collections import Counter
from contextlib import suppress
from math import inf

from rig import events as ev
from rig.engine import rows
from rig.engine.attempt import Attempt, Trial
from rig.engine.branches import DEAD_END, TaskRequirements
from rig.engine.commands import CommandHandler
from rig.engine.faults import Stop
from rig.engine.inputs import Fit
from rig.engine.rehearsal import BranchWalker, preview
from rig.engine.schedule import Schedule
from rig.engine.setup import Setup
from rig.engine.world import LiveWorld
from rig.task import NotReady
from rig.task.loading import TASK_ERRORS

_LAST_ATTEMPT_S = 900.0
"""How long past the session's time limit an attempt may run."""
_PREVIEWS = 256
_FAULTS_OF_ONE_CAUSE, _FAULTS_OF_ANY = 3, 6
"""The session pauses after this many rig faults in a row."""
_ABORTS_BEFORE_CHECK = 5


class SessionLoop:
    """Runs the trials, and between them applies edits and fits and decides whether to go on."""

    def __init__(self, setup: Setup, world: LiveWorld, schedule: Schedule, gaps_s: float) -> None:
        self._setup, self._world, self._schedule, self._gaps_s = setup, world, schedule, gaps_s
        self._clock, self._faults = world.clock, world.faults
        self._previews: dict[object, TaskRequirements] = {}
        self._previewed = False
        self._recent_faults: list[str] = []
        """The faults of the latest unbroken run of rig faults."""
        self._aborts = Counter[str]()
        """How often each trial, by its seed, has not been completed."""
        self._idle_at = world.clock.now + schedule.settings.idle_alarm_s
        self._cut_off_at = inf
        self.commands = CommandHandler(setup, world, schedule)
        self.fit: Fit | None = None
        """A fit that waits for the trial's end."""
        self.task_fault = False

    @property
    def due(self) -> float:
        """When to call `on_timeout`."""
        return min(self._idle_at, self._cut_off_at)

    @property
    def attempt_failed(self) -> bool:
        """Whether the attempt under way has been stopped, or has faulted before its outcome."""
        row, faults = self._clock.row, self._faults
        before_outcome = row is not None and "result" not in row
        return bool(faults.stop or (faults.attempt_fault and before_outcome))

    def on_timeout(self) -> None:
        """Raise the idle alarm, or stop an attempt that has outlasted the time limit."""
        if self._clock.now >= self._idle_at:
            self._idle_at, idle_s = inf, self._schedule.settings.idle_alarm_s
            self._faults.alarm("idle", f"no trial was completed for {idle_s:g} s")
        else:
            self._cut_off_at = inf
            self._stop_at_limit(
                "time_limit", "an attempt has run long past the session's time limit"
            )

    async def run(self, lead_in_s: float) -> None:
        clock, dispenser = self._clock, self._world.dispenser
        start_s = clock.now + lead_in_s
        timed = False
        if detail := self._schedule.plans_differ:
            self._schedule.follow(clock.emit(ev.PlansChanged(clock.now, detail)))
            self._end_block()
        while not (stop := self._between_trials()):
            # Half a frame early, so that the flip nearest to the deadline shows the scene.
            ready_s = start_s - self._world.half_frame_s * timed
            room_s = max(dispenser.room_at(self.commands.needs.ml), self._world.pulses.rested_s)
            if self._world.scene != self.commands.scene_between_trials:
                await self._world.show(self.commands.scene_between_trials)
            elif self.commands.paused or self._faults.lost_devices:
                timed, self._idle_at = False, inf
                await clock.next_input(self._time_limit_s)
                self._idle_at = clock.now + self._schedule.settings.idle_alarm_s
            elif not self._previewed:
                await clock.next_input(clock.now)  # so that the last trial's events go out first
                if not self._between_trials():
                    self._plan()
            elif clock.now < max(ready_s, room_s):
                timed = timed and room_s <= ready_s
                await clock.next_input(min(max(ready_s, room_s), self._time_limit_s))
            elif trial := self._schedule.trial():
                start_s, timed = await self._attempt(trial, round(start_s, 6) if timed else None)
        if self._world.scene:  # a calibration's target
            await self._world.show(())
        await dispenser.wait_until_idle()
        if not stop.resumable:
            self._end_block()
        clock.emit(ev.SessionEnd(clock.now, *stop))

    @property
    def _time_limit_s(self) -> float:
        return self._gaps_s + 60 * self._schedule.settings.time_limit_min

    def _between_trials(self) -> Stop | None:
        """Apply pending edits and fits, and return why the session ends, if it does."""
        faults, schedule, commands = self._faults, self._schedule, self.commands
        if commands.ends_block:
            self._end_block()
        if commands.apply_pending():
            self._previewed, self._previews = False, {}
        if self.fit:
            schedule.follow(self._clock.emit(ev.ModelFitted(self._clock.now, *self.fit)))
            self.fit, self._previews = None, {}
        if schedule.completed >= schedule.settings.block_trials:
            self._end_block()
        if faults.stop:
            return faults.stop
        dispenser = self._world.dispenser
        if schedule.blocks_left(schedule.settings) <= 0:
            faults.stop = Stop("finished")
        elif commands.end_after == "trial" or (commands.end_after and not schedule.in_block):
            faults.stop = Stop("operator", "ended by the operator")
        elif self._clock.now >= self._time_limit_s:
            self._stop_at_limit("time_limit", "the session has reached its time limit")
        elif not dispenser.order and dispenser.room_at(commands.needs.ml) == inf:
            self._stop_at_limit(
                "fluid_cap", "one more reward would pass the rig's max_ml_per_session"
            )
        elif commands.needs.noise and self._world.bursts_left <= 0:
            self._stop_at_limit("noise_cap", "the rig's max_bursts_per_session is reached")
        return faults.stop

    def _stop_at_limit(self, limit: str, detail: str) -> None:
        self._faults.alarm(limit, detail)
        self._faults.stop = Stop(limit, detail)

    def _end_block(self) -> None:
        if self._schedule.completed:
            block = self._schedule.finished_block()[:5]
            self._schedule.follow(self._clock.emit(ev.BlockEnd(self._clock.now, *block)))
            self._previewed = False

    def _plan(self) -> None:
        """Draw the next trial, make room for what it may give, and have its stimuli loaded."""
        try:
            if (trial := self._schedule.trial()) is None:
                if not self._schedule.completed:
                    self._faults.stop = Stop("no_trials", "the task's `block` has no more trials")
                self._end_block()
                return
            needs = self._preview(trial)
        except NotReady as error:
            self._faults.stop = Stop("not_ready", str(error))
        except TASK_ERRORS as error:
            self._task_failed(error)
        else:
            self.commands.needs.add(needs)
            self._clock.emit(ev.Planned(self._clock.now, (*needs.stimuli,), sorted(needs.sounds)))
            self._previewed = True

    def _preview(self, trial: Trial) -> TaskRequirements:
        """What a trial may use. A repeated plan of plain shapes is not previewed again."""
        key = rows.plan_key(trial.plan)
        if key in self._previews:
            return self._previews[key]
        needs = preview(self._setup, trial)
        if len(self._previews) >= _PREVIEWS:
            self._previews = {}
        if not any(each.moves or each.source or each.text for each in needs.stimuli):
            self._previews[key] = TaskRequirements({}, sounds=needs.sounds)
        return needs

    def _task_failed(self, error: BaseException) -> None:
        detail = self._schedule.task.describe_error(error)
        self._faults.alarm("task", detail)
        self._faults.stop = Stop("task_error", detail, resumable=True)

    async def _attempt(self, trial: Trial, due_s: float | None) -> tuple[float, bool]:
        """Run one attempt. Returns when the next is due, and whether that is a timed interval."""
        world, clock, faults, s = self._world, self._clock, self._faults, trial.settings
        row = self._schedule.first_row(trial.plan, clock.now)
        start_s = clock.now
        start = ev.TrialStart(start_s, dict(row), rows.checksum(trial.plan))
        self._schedule.follow(clock.emit(start))
        clock.row = row
        faults.attempt_fault = ""
        self._cut_off_at = self._time_limit_s + _LAST_ATTEMPT_S
        attempt = Attempt(world, self._setup, trial, due_s)
        try:
            if self.task_fault:
                raise RuntimeError("this fault was injected")
            await attempt.run()
        except TASK_ERRORS as error:
            world.pulses.cancel()
            self._task_failed(error)
        result = attempt.aborted or "rig_fault"
        fault = faults.attempt_fault or (faults.stop.detail if faults.stop else "")
        world.judge.end_attempt()
        blank_s = (await world.show(()) if world.scene else None) or clock.now
        if attempt.finished or "reward_status" in row:
            await world.dispenser.wait_until_idle()
        while world.pulses.unfinished:
            await clock.next_input()
        clock.row, self._cut_off_at = None, inf

        rows.close(row, clock.now, result, fault if result == "rig_fault" else "")
        for column, met in attempt.responses.reactions.items():
            began_s, met_s = round(met.start_s, 6), round(met.time_s, 6)
            moved_s = world.judge.movement_start(met.condition.device, began_s, met_s)
            row[column] = None if moved_s is None else rows.since_ms(began_s, moved_s)
        self._end_attempt(row)
        soonest_s = start_s + 2 * world.half_frame_s  # even a trial with no steps takes time
        if not attempt.finished:
            self._pause_if_dead_end(trial)
            return max(soonest_s, blank_s + s.abort_timeout_s), False
        self._idle_at = clock.now + s.idle_alarm_s
        trace, bound_deg = world.judge.trace, s.drift_correction_deg
        if attempt.fixated and bound_deg and trace.correct_drift(*attempt.fixated, bound_deg):
            clock.emit(ev.GazeOffset(clock.now, trace.offset, trace.drift))
        next_s = max(soonest_s, attempt.time_s + s.interval_s)
        return next_s, next_s - world.half_frame_s >= clock.now

    def _end_attempt(self, row: ev.Row) -> None:
        clock, schedule = self._clock, self._schedule
        before = schedule.progress.proposal
        schedule.follow(clock.emit(ev.TrialEnd(clock.now, row["result"], row)))
        self._previewed = schedule.planned
        if (proposal := schedule.progress.proposal) not in (before, None):
            clock.emit(ev.Proposal(clock.now, proposal))
        while alarms := self._world.judge.trace.alarms:
            self._faults.alarm("reaction_times", alarms.pop(0))
        if row["result"] == "rig_fault":
            self._recent_faults.append(row["fault"])
            self._pause_if_faults_repeat()
        else:
            self._recent_faults = []

    def _pause_if_faults_repeat(self) -> None:
        """Pause after several rig faults in a row, which could otherwise go on for ever."""
        recent = self._recent_faults
        sources = [fault.partition(":")[0] for fault in recent[-_FAULTS_OF_ONE_CAUSE:]]
        one_cause = len(sources) == _FAULTS_OF_ONE_CAUSE and len(set(sources)) == 1
        if (one_cause or len(recent) >= _FAULTS_OF_ANY) and not self._faults.stop:
            self._recent_faults = []
            self._pause(
                f"{len(recent)} attempts in a row were rig faults ({recent[-1]}), so the session "
                "has paused. Mend the cause, and press P to go on."
            )

    def _pause_if_dead_end(self, trial: Trial) -> None:
        """Pause if nothing can complete a trial. The rehearsal cannot try every draw."""
        self._aborts[trial.seed] += 1
        if self._aborts[trial.seed] % _ABORTS_BEFORE_CHECK == 0 and not self._faults.stop:
            walker = BranchWalker(self._setup, TaskRequirements({}), failures=True)
            with suppress(*TASK_ERRORS):
                if walker.is_dead_end(trial):
                    self._pause(f"nothing can complete this trial. {DEAD_END}")

    def _pause(self, why: str) -> None:
        self.commands.paused = self.commands.paused_by_faults = True
        how = "To mend the task, first stop the session with Ctrl-C: it can then be resumed"
        self._faults.alarm("paused", f"{why} {how}")
