"""The engine: inputs in, and the course of a session from trial to trial."""

from collections.abc import Iterable
from math import inf

from hardware.signals import Delivery, Flip, Link, Touch
from rig.config.protocol import Tasks
from rig.engine import rows
from rig.engine.attempt import Abort, Attempt
from rig.engine.core import Core, Stop
from rig.engine.dry_run import dry_run
from rig.engine.health import GazeHealth
from rig.engine.inputs import Event, Input, Interrupt, Operator, Sabotage
from rig.engine.operator import Desk
from rig.engine.schedule import Schedule
from rig.engine.setup import Setup
from rig.task import NotReady, Plan

_LEAD_IN_S = 1.0


class Engine:
    """Feed it inputs in the order of their arrival, and after each take the events from `out`.

    `journal` is every record so far. It ends with the `session_start` or `resumed` record that
    opens this run, whose `gaze_hz` is None if the pointer reports only changes.
    """

    def __init__(self, setup: Setup, tasks: Tasks, journal: Iterable[Event]) -> None:
        self._core = core = Core(setup)
        self._schedule = Schedule(setup, tasks)
        self._gaps_s = 0.0
        for opening in journal:
            self._restore(opening)
        core.now = opening["t"]
        self._half_frame_s = 0.5 / opening["refresh_hz"]
        self._health = None
        if setup.rig.gaze and opening["gaze_hz"]:
            self._health = GazeHealth(setup.rig.gaze, opening["gaze_hz"], core.now)
        self._desk = Desk(core, self._schedule)
        self._idle_at = core.now + self._schedule.settings.idle_alarm_s
        self._sabotaged = False
        self.out = core.out
        self.ended = False
        self._session = self._run()
        self._resume()

    def _restore(self, event: Event) -> None:
        core = self._core
        self._schedule.follow(event)
        match event["event"]:
            case "reward":
                core.rewards = event["reward"]
                core.purse.spend(event["t"], event["ml"])
            case "delivery" if event["status"] == "refused":
                core.purse.refund()
            case "noise":
                core.bursts += 1
            case "show":
                core.scenes = event["scene"]
            case "gaze_offset":
                core.trace.offset = tuple(event["offset_deg"])
                core.trace.drift = tuple(event["drift_deg"])
            case "resumed":
                self._gaps_s += event["gap_s"]

    @property
    def due(self) -> float:
        """When to feed a `Tick`, if nothing else comes first."""
        silence = self._health.due if self._health else inf
        return min(self._core.wake_at, self._core.paying_until, self._idle_at, silence)

    @property
    def look_due(self) -> float:
        """When a gaze that stays as it is will bring a verdict."""
        return self._core.judge.due if self._core.judge else inf

    def warm_up(self) -> list[Event]:
        """Make the next reward quicker. Returns events like its own, and changes nothing."""
        return dry_run(self._core.setup, self._schedule.settings)

    def gaze(self, at: float, t: float, x: float, y: float) -> bool:
        """Take a sample stamped `t` that arrived `at`. Returns whether anything came of it."""
        core, health = self._core, self._health
        core.now, changed = at, False
        if health is not None:
            before = health.fault
            fit = health.accept(at, t, x, y)
            if changed := health.fault is not before:
                core.link("gaze", health.fault)
                self._resume()
            if not fit:
                return changed
        trace = core.trace
        dx, dy = trace.offset
        x += dx
        y += dy
        trace.add(t, x, y)
        if core.point(t, x, y, "look"):
            self._resume()
            return True
        return changed

    def feed(self, at: float, signal: Input) -> None:
        """Take any other input."""
        core, health = self._core, self._health
        core.now = at
        match signal:
            case Flip():
                core.flip = signal
            case Touch() if core.setup.protocol.pointer == "touch":
                core.point(signal.time_s, signal.x_deg, signal.y_deg, signal.kind)
            case Delivery():
                core.settle(signal)
            case Link(device="gaze"):  # it is back only when its samples are sound again
                if health and not signal.up:
                    health.fail(signal.detail or "the tracker is lost")
            case Link():
                core.link(signal.device, "" if signal.up else signal.detail or "it is lost")
            case Operator():
                self._desk.take(signal)
            case Interrupt():
                core.stop = core.stop or Stop("interrupted", signal.detail, resumable=True)
            case Sabotage():
                self._sabotaged = True
        if health:
            health.tick(at)
            core.link("gaze", health.fault)
        if at >= core.paying_until:
            core.settle(Delivery(core.rewards, "unknown", "the device did not answer"))
        if at >= self._idle_at:
            self._idle_at = inf
            idle_s = self._schedule.settings.idle_alarm_s
            core.emit("alarm", kind="idle", detail=f"no trial was completed for {idle_s:g} s")
        self._resume()

    def _resume(self) -> None:
        if not self.ended:
            try:
                self._session.send(None)
            except StopIteration:
                self.ended = True

    async def _run(self) -> None:
        core, schedule, desk = self._core, self._schedule, self._desk
        start_s = core.now + _LEAD_IN_S
        timed = False
        while not self._between_trials():
            # Half a frame early, so that the flip nearest to the deadline shows the scene.
            ready_s = start_s - self._half_frame_s * timed
            room_s = core.purse.room_at(desk.needs.reward_ml)
            if desk.paused or core.down:
                timed, self._idle_at = False, inf
                await core.wake(self._time_limit_s)
                self._idle_at = core.now + schedule.settings.idle_alarm_s
            elif core.now < max(ready_s, room_s):
                timed = timed and room_s <= ready_s
                await core.wake(min(max(ready_s, room_s), self._time_limit_s))
            elif (plan := self._plan()) is not None:
                start_s, timed = await self._attempt(plan, round(start_s, 6) if timed else None)
        assert core.stop is not None
        await core.paid()
        if not core.stop.resumable:
            self._end_block()
        core.emit("session_end", **core.stop._asdict())

    @property
    def _time_limit_s(self) -> float:
        return self._gaps_s + 60 * self._schedule.settings.time_limit_min

    def _between_trials(self) -> Stop | None:
        """Apply what waited for the trial's end, and return why the session ends, if it does."""
        core, schedule, desk = self._core, self._schedule, self._desk
        if desk.moving:
            self._end_block()
        desk.between_trials()
        if schedule.completed >= schedule.settings.block_trials:
            self._end_block()
        if core.stop:
            return core.stop
        sound = core.setup.rig.sound
        if schedule.blocks_done >= schedule.settings.blocks:
            core.stop = Stop("finished")
        elif desk.end_after == "trial" or (desk.end_after and not schedule.in_block):
            core.stop = Stop("operator", "ended by the operator")
        elif core.now >= self._time_limit_s:
            self._limit("time_limit", "the session has reached its time limit")
        elif core.paying is None and core.purse.room_at(desk.needs.reward_ml) == inf:
            self._limit("fluid_cap", "one more reward would pass the rig's max_ml_per_session")
        elif desk.needs.noise and sound and core.bursts >= sound.max_bursts_per_session:
            self._limit("noise_cap", "the rig's max_bursts_per_session is reached")
        return core.stop

    def _limit(self, kind: str, detail: str) -> None:
        self._core.emit("alarm", kind=kind, detail=detail)
        self._core.stop = Stop(kind, detail)

    def _end_block(self) -> None:
        if self._schedule.completed:
            block = self._schedule.finished_block()
            self._schedule.follow(self._core.emit("block_end", **block._asdict()))

    def _plan(self) -> Plan | None:
        try:
            plan = self._schedule.plan()
        except NotReady as error:
            self._core.stop = Stop("not_ready", str(error))
            return None
        except Exception as error:
            self._task_failed(error)
            return None
        if plan is None:
            self._end_block()
        return plan

    def _task_failed(self, error: Exception) -> None:
        detail = self._schedule.task.blame(error)
        self._core.emit("alarm", kind="task", detail=detail)
        self._core.stop = Stop("task_error", detail, resumable=True)

    async def _attempt(self, plan: Plan, due_s: float | None) -> tuple[float, bool]:
        """Run one attempt. Returns when the next is due, and whether that is a timed interval."""
        core, schedule, s = self._core, self._schedule, self._schedule.settings
        row = schedule.first_row(plan, core.now)
        core.emit("trial_start", row=dict(row))
        core.row, core.fault = row, ""
        attempt = Attempt(core, s, plan, schedule.random(), due_s)
        try:
            if self._sabotaged:
                raise RuntimeError("this fault was injected")
            await schedule.task.trial(attempt, s, plan)
            attempt.complete()
        except Abort:
            pass
        except Exception as error:
            self._task_failed(error)
        result = attempt.aborted or "rig_fault"
        fault = core.fault or (core.stop.detail if core.stop else "")
        blank_s = await core.show(()) if core.scene else core.now
        if attempt.finished:
            await core.paid()
        core.row = None
        core.unjudged.clear()

        rows.close(row, core.now, result, fault if result == "rig_fault" else "")
        if "choice_s" in row and "cues_on_s" in row:
            row["rt_ms"] = self._reaction_ms(row["cues_on_s"], row["choice_s"])
        proposal = schedule.progress.proposal
        schedule.follow(core.emit("trial_end", result=row["result"], row=row))
        if schedule.progress.proposal not in (proposal, None):
            core.emit("proposal", stage=schedule.progress.proposal)
        if not attempt.finished:
            return blank_s + s.abort_timeout_s, False
        self._idle_at = core.now + s.idle_alarm_s
        if attempt.fixated and s.drift_correction_deg:
            trace = core.trace
            if trace.correct_drift(*attempt.fixated, s.drift_correction_deg):
                core.emit("gaze_offset", offset_deg=trace.offset, drift_deg=trace.drift)
        next_s = attempt.time_s + s.interval_s
        return next_s, next_s - self._half_frame_s >= core.now

    def _reaction_ms(self, cues_on: float, entry: float) -> float | None:
        trace = self._core.trace
        start: float | None
        if self._core.setup.protocol.pointer == "touch":
            start = entry
        else:
            start = trace.onset(cues_on, entry) if self._health else trace.departure(entry - 1e-6)
        return None if start is None else rows.since_ms(cues_on, start)
