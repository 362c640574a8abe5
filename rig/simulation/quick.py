"""A simulated session for planning: the real loop and attempts, in a world that never waits.

Where the engine would pause for its next input, this world makes that input on the spot. Gaze is
judged by where each saccade lands, so there are no samples, no noise and no blinks.
"""

import heapq
from collections.abc import Callable, Sequence
from math import inf

from hardware.pointers import GAZE
from hardware.scene import Scene
from hardware.signals import Delivery, Onset, PulseEnd, Reading, SlideOnset, Touch
from rig import events as ev
from rig.config.protocol import Tasks
from rig.engine.attempt import Trial
from rig.engine.branches import TaskRequirements, run_through
from rig.engine.clock import Clock
from rig.engine.faults import Faults, Stop
from rig.engine.gaze_rules import LID_S, LOOK_S
from rig.engine.inputs import Fit, Input, Interrupt
from rig.engine.judge import Judge
from rig.engine.schedule import Schedule
from rig.engine.session_loop import SessionLoop
from rig.engine.setup import RULES, Setup
from rig.engine.watches import Verdict, Watch
from rig.engine.world import LiveWorld
from rig.simulation.animal import FOLLOWED, Animal
from rig.simulation.eye import Eye
from rig.simulation.stuck import StuckAnimal
from rig.simulation.virtual import VirtualDevices

_PREVIEWED_TRIALS = 4
_FOLLOWED = frozenset(FOLLOWED)
_ORDERS = frozenset((ev.Reward, ev.Pulse, ev.CancelPulses))


class _SteppedClock(Clock):
    """A clock that never blocks: each wait steps to its deadline, or to an earlier input."""

    def __init__(self, step: Callable[[float], bool]) -> None:
        super().__init__()
        self.step = step

    async def next_input(self, by: float = inf) -> None:  # type: ignore[override]
        self.step(by)


class _LandingJudge(Judge):
    """Judges gaze by where the eye lands, and every other device as a session does."""

    def __init__(self, setup: Setup, clock: _SteppedClock, faults: Faults, eye: Eye) -> None:
        super().__init__(setup, clock, faults, None)
        self._step, self._landings = clock.step, [(eye.lands_s, eye.place)]

    def position(self, pointer: str) -> ev.Point | None:
        if pointer == GAZE.name:
            return self.last_seen(pointer, self._clock.now)
        return super().position(pointer)

    def last_seen(self, pointer: str, t: float) -> ev.Point:
        if pointer == GAZE.name:
            return next((xy for at_s, xy in reversed(self._landings) if at_s <= t), (0.0, 0.0))
        return super().last_seen(pointer, t)

    def note_saccade(self, eye: Eye) -> None:
        """Take the eye's latest saccade, if it is new. It may not have landed yet."""
        if eye.lands_s != self._landings[-1][0]:
            self.trace.add(eye.start_s, *self._landings[-1][1])
            self._landings.append((eye.lands_s, eye.place))

    def end_attempt(self) -> None:
        super().end_attempt()
        del self._landings[:-2]

    async def race(self, watches: Sequence[Watch], until_s: float, leave_s: float) -> Verdict:
        clock, faults = self._clock, self._faults
        gazes: list[Watch] = []
        hands: list[Watch] = []
        for watch in watches:
            (gazes if watch.pointer is GAZE else hands).append(watch)
        if hands:
            self._begin(hands)
        winner, known_s = None, inf
        while not faults.failed:
            for watch in gazes:
                self._judge_gaze(watch)
            winner = self._earliest(watches, until_s)
            known_s = time_s = winner.time_s if winner else until_s
            if winner and winner.reports is None and _is_exit(winner):
                # A session that excuses blinks believes it only once none has followed.
                known_s += LID_S if winner.blink_grace_s else LOOK_S
            if hands:
                known_s = max(known_s, self._final_at(hands, time_s, winner))
            end_s = min(known_s, leave_s) if winner or leave_s == inf else leave_s
            if clock.now >= end_s or not self._step(end_s):
                break
        if known_s > clock.now or (leave_s < inf and winner is None):
            return Verdict(None, clock.now)
        for watch in watches:
            watch.clear_s = winner.time_s if winner else until_s
        return Verdict(winner, clock.now)

    def _judge_gaze(self, watch: Watch) -> None:
        """Date a watch by the first place of rest, from its start on, that meets it."""
        landings, first = self._landings, len(self._landings) - 1
        while first and landings[first][0] > watch.start_s:
            first -= 1
        wants_inside, counts = not _is_exit(watch), not watch.fresh
        if watch.condition.test == "crosses":
            wants_inside = not _contains(watch, watch.start_s, landings[first][1])
        watch.time_s = inf
        for t, place in landings[first:]:
            if _contains(watch, max(t, watch.start_s), place) != wants_inside:
                counts = True
            elif counts:
                watch.time_s, watch.place = max(t, watch.start_s), place if wants_inside else None
                return


def _contains(watch: Watch, t: float, place: ev.Point) -> bool:
    assert watch.condition.target is not None
    return watch.condition.target.contains(*watch.frame.sample(t, *place) if watch.frame else place)


def _is_exit(watch: Watch) -> bool:
    return bool(watch.otherwise) or watch.condition.test == "leaves"


class _QuickLoop(SessionLoop):
    """Nothing is loaded, so only the first trials are previewed, for the fluid that they need."""

    def _preview(self, trial: Trial) -> TaskRequirements:
        if self._schedule.attempts < _PREVIEWED_TRIALS:
            return super()._preview(trial)
        return TaskRequirements({})


class QuickSession(VirtualDevices):
    """One session with no files. `watch` sees the engine's events, and may `schedule` a fit."""

    def __init__(
        self, setup: Setup, tasks: Tasks, animal: Animal, watch: Callable[[ev.Event], None]
    ) -> None:
        pointer, hz = setup.protocol.pointer, setup.rig.screen.refresh_hz
        self._opening = ev.SessionStart(
            0.0, rules=RULES, pointer=pointer, gaze_hz=None, refresh_hz=hz
        )
        super().__init__(setup, animal, self._opening)
        self._clock, self._watch = _SteppedClock(self._step), watch
        self._world = world = LiveWorld(setup, self._refresh_hz, None, self._clock)
        self._judge = _LandingJudge(setup, self._clock, world.faults, animal.eye)
        world.judge, world.race = self._judge, self._judge.race
        world.show = self._show  # type: ignore[method-assign]
        self._stuck, self._joystick = StuckAnimal(setup), setup.joystick()
        self._loop = _QuickLoop(setup, world, Schedule(setup, tasks), 0.0)

    def run(self) -> None:
        """Run until the session ends."""
        run_through(self._loop.run(self._opening.lead_in_s))
        self._carry_out()

    async def _show(self, scene: Scene) -> float | None:
        self._world.scene, flip_s = scene, self.next_flip_s
        while self._step(flip_s):
            pass
        self._flip(flip_s, self._shown[0] + 1, scene)
        return flip_s

    def _step(self, by: float) -> bool:
        """Let time pass until `by`, or until something happens. Returns whether something did."""
        clock, animal, coming, trains = self._clock, self._animal, self._coming, self._board.trains
        if clock.out:
            self._carry_out()
        if animal.contacts or animal.readings:
            self._schedule_touches_and_readings()
        arrives_s, overdue_s = coming[0][0] if coming else inf, self._loop.due
        t = min(animal.next_s, trains.next_s, arrives_s, overdue_s)
        self.now = clock.now = max(clock.now, min(t, by))
        if t > clock.now:
            return False
        if t == animal.next_s:
            animal.advance(t)
            self._judge.note_saccade(animal.eye)
        elif t == arrives_s:
            self._take(heapq.heappop(coming)[2])
        elif t == overdue_s:
            self._loop.on_timeout()
        else:
            trains.step(t)
        return True

    def _take(self, signal: Input) -> None:
        world = self._world
        match signal:
            case Delivery():
                world.dispenser.on_delivery(signal)
            case Touch():
                self._judge.add_report(signal)
            case Reading():
                self._judge.add_report(signal)
                if self._joystick and (position := self._joystick.take(signal)):
                    self._judge.add_report(position)
            case SlideOnset() if self._slide_is_shown(signal):
                self._clock.emit(ev.Mark(signal.time_s, signal.name, {"slide": signal.slide}))
            case Onset():
                world.pulses.on_onset(signal)
            case PulseEnd():
                world.pulses.on_end(signal)
            case Fit():
                self._loop.fit = signal
            case Interrupt():
                world.faults.stop = Stop("interrupted", signal.detail, resumable=True)

    def _carry_out(self) -> None:
        for event in self._clock.out:
            if (kind := type(event)) in _FOLLOWED:
                self._animal.follow(event, self.now)
                self._judge.note_saccade(self._animal.eye)
                if isinstance(event, ev.TrialEnd) and (stop := self._stuck.check(event.row)):
                    self.schedule(self.now, stop)
            elif kind in _ORDERS:
                self._dispatch(event)
            elif kind is ev.Noise:
                self._loop.commands.needs.noise = True
            elif kind is ev.Alarm and self._loop.commands.paused:
                self._stop_unless_attended()
            self._watch(event)
        self._clock.out.clear()
