"""The engine's entry point: it routes each input, and then resumes the session loop."""

from collections.abc import Iterable
from itertools import chain
from math import inf
from typing import Any

from hardware import signals
from hardware.pointers import GAZE, JOYSTICK, TOUCH
from rig import events as ev
from rig.config.protocol import Tasks
from rig.engine import inputs
from rig.engine.cache_warming import warm_up
from rig.engine.clock import FOREIGN_AWAIT, PARKED
from rig.engine.faults import Stop
from rig.engine.gaze_health import GazeHealth
from rig.engine.gaze_rules import Samples
from rig.engine.photodiode import Photodiode
from rig.engine.schedule import Schedule
from rig.engine.session_loop import SessionLoop
from rig.engine.setup import Setup
from rig.engine.world import LiveWorld
from rig.task.files import TaskFiles

_ONE_BY_ONE, _WORTH_SKIMMING, _SKIMMED = 40, 12, 2000


class Engine:
    """One run of a session. Feed it inputs as they arrive, and empty `out` after each.

    `journal` is every record before this run's `opening`.
    """

    def __init__(
        self,
        setup: Setup,
        tasks: Tasks,
        opening: ev.Opening,
        journal: Iterable[ev.Event] = (),
        files: TaskFiles | None = None,
    ) -> None:
        self._setup = setup
        self._board_name = setup.rig.board_name
        self._world = LiveWorld(setup, opening.refresh_hz, opening.gaze_hz)
        self._clock, self._faults = self._world.clock, self._world.faults
        self.judge, self._dispenser = self._world.judge, self._world.dispenser
        self._pulses = self._world.pulses
        self._trace = self.judge.trace
        self._schedule = Schedule(setup, tasks, files)
        self._photodiode = Photodiode(self._clock, self._faults)
        self._joystick = setup.joystick()
        self._gaps_s = 0.0
        self.restored_eye: dict[str, Any] | None = None
        """The last eye calibration that an earlier run took in a pause."""
        for event in chain(journal, [opening]):
            self._restore(event)
        self._schedule.check_restored()
        self._clock.now = opening.t
        self._health = None
        if setup.rig.gaze and opening.gaze_hz:
            self._health = GazeHealth(setup.rig.gaze, opening.gaze_hz, opening.t)
        self._loop = SessionLoop(setup, self._world, self._schedule, self._gaps_s)
        self.rehearse_command = self._loop.commands.rehearse_command
        self.out = self._clock.out
        self.ended = False
        self._session = self._loop.run(opening.lead_in_s)
        self._resume()

    def _restore(self, event: ev.Event) -> None:
        self._schedule.restore(event)
        match event:
            case ev.Reward() | ev.Delivered():
                self._dispenser.count_fluid(event)
            case ev.Noise():
                self._world.bursts_left -= 1
            case ev.Pulse():
                self._pulses.count = event.pulse
            case ev.Show():
                self._world.scenes = event.scene
            case ev.GazeOffset():
                self._trace.offset, self._trace.drift = event.offset_deg, event.drift_deg
            case ev.CalibrationEnd() if event.plane:
                self.restored_eye = event.plane
            case ev.Resumed():
                self._gaps_s += event.gap_s

    @property
    def due(self) -> float:
        """When to feed a `Tick`, if nothing else comes first."""
        return min(self.due_while_gaze_flows, self._health.due if self._health else inf)

    @property
    def due_while_gaze_flows(self) -> float:
        """The same, but for the deadline that each gaze sample puts off."""
        return min(self._clock.wake_at, self._loop.due, self._dispenser.due, self._pulses.due)

    def warm_up(self, test: ev.PointerTest) -> list[ev.Event]:
        """Make the end of such a wait quicker. Returns events like its own, and changes nothing."""
        trial = self._schedule.trial() if self._clock.row is not None else None
        return warm_up(self._setup, trial, test) if trial else []

    def gaze(self, at: float, t: float, x: float, y: float) -> bool:
        """Judge a sample stamped `t` that arrived `at`. Returns whether the session moved on."""
        health = self._health
        self._clock.now = at
        changed = False
        if health is not None:
            before = health.fault
            valid = health.accept(at, t, x, y)
            if changed := health.fault is not before:
                self._faults.set_device_fault(GAZE.name, health.fault)
                self._resume()
            if not valid:
                return changed
        dx, dy = self._trace.offset
        if self.judge.add_gaze_sample(t, x + dx, y + dy):
            self._resume()
            return True
        return changed

    def gaze_many(self, samples: Samples) -> tuple[int, bool]:
        """As `gaze` on each column of `samples` in turn, until one returns True.

        Returns how many it took, and whether the last returned True. Steady gaze is skimmed.
        """
        gaze, judge, health = self.gaze, self.judge, self._health
        taken = 0
        count = samples.shape[1]
        skim_at = 0
        while taken < count:
            for at, t, x, y in samples[:, taken : taken + _ONE_BY_ONE].T.tolist():
                taken += 1
                if gaze(at, t, x, y):
                    return taken, True
                worth_trying = x == x and skim_at <= taken < count - _WORTH_SKIMMING
                if worth_trying and health and judge.steady:
                    ats, ts, xs, ys = samples[:, taken - 1 : taken + _SKIMMED]
                    dx, dy = self._trace.offset
                    acceptable = health.acceptable(ats, ts, xs)
                    if skimmed := judge.skim(ts[1:], xs[1:] + dx, ys[1:] + dy, acceptable):
                        health.skip_to(ts.item(skimmed))
                    taken += skimmed
                    skim_at = taken + (2 if skimmed > _WORTH_SKIMMING else _ONE_BY_ONE)
                    break
        return taken, False

    def feed(self, at: float, signal: inputs.Input) -> None:
        """Handle any input other than a gaze sample."""
        clock, faults, health = self._clock, self._faults, self._health
        clock.now = at
        match signal:
            case signals.Touch() | signals.Position() | signals.KeyPress():
                self.judge.add_report(signal)
            case signals.Reading():
                self.judge.add_report(signal)
                if self._joystick:
                    if position := self._joystick.take(signal):
                        self.judge.add_report(position)
                    faults.set_device_fault(JOYSTICK.name, self._joystick.fault)
            case signals.SlideOnset(scene, name, slide, time_s):
                clock.emit(ev.Mark(time_s, name, {"slide": slide}))
                self._photodiode.take(signals.Flip(scene, time_s))
            case signals.SlideDropped(_, name, slide, time_s, frames):
                clock.emit(ev.SlideLate(time_s, name, slide, frames))
            case signals.Flip():
                self._world.flip = signal
            case signals.Delivery():
                self._dispenser.on_delivery(signal)
            case signals.Onset(kind="reward"):
                clock.emit(ev.Started(signal.time_s, "reward", signal.number))
            case signals.Onset(kind="pulse"):
                self._pulses.on_onset(signal)
            case signals.PulseEnd():
                self._pulses.on_end(signal)
            case signals.Onset(kind="light"):
                self._photodiode.take(signal)
            case signals.Link(device=GAZE.name):  # it is back only when its samples are valid again
                if health and not signal.up:
                    health.fail(signal.detail or "the tracker is lost")
            case signals.Link():
                if signal.device == TOUCH.name:  # a lift may be missed meanwhile
                    self.judge.add_report(signals.Touch(at, "up", 0.0, 0.0, 0.0, 0.0))
                elif signal.device == self._board_name:
                    self._photodiode.reset()
                fault = "" if signal.up else signal.detail or "it is lost"
                faults.set_device_fault(signal.device, fault)
            case inputs.Stall(for_s, where) if where or clock.row is not None:
                cause = f"the task {where}" if where else "this computer"
                detail = f"{cause} held it up for {1000 * for_s:.0f} ms"
                faults.invalidate_attempt("controller", detail)
            case inputs.Operator():
                self._loop.commands.handle(signal)
            case inputs.CalibrationTarget() | inputs.CalibrationResult():
                self._loop.commands.follow_calibration(signal)
            case inputs.Notice():
                faults.alarm(signal.kind, signal.detail)
            case inputs.Fit():
                self._loop.fit = signal
            case inputs.Interrupt():
                faults.request_stop(Stop("interrupted", signal.detail, resumable=True))
            case inputs.TaskFault():
                self._loop.task_fault = True
        if health:
            health.tick(at)
            faults.set_device_fault(GAZE.name, health.fault)
        if at >= self._dispenser.due:
            self._dispenser.mark_unknown()
        if at >= self._pulses.due or self._board_name in faults.lost_devices:
            self._pulses.mark_unknown()
        if at >= self._loop.due:
            self._loop.on_timeout()
        self._resume()
        if isinstance(signal, signals.Flip) and not self.ended:
            self._photodiode.take(signal)  # now that its scene's events are out

    def _resume(self) -> None:
        if self._pulses.unfinished and self._loop.attempt_failed:
            self._pulses.cancel()  # at once, whatever the task is waiting for
        if not self.ended:
            try:
                awaited = self._session.send(None)
                while awaited is not PARKED:
                    awaited = self._session.throw(TypeError(FOREIGN_AWAIT))
            except StopIteration:
                self.ended = True
