"""A whole rig in virtual time: the engine and the animal take turns, and nothing waits."""

import heapq
from collections.abc import Callable
from itertools import count
from math import floor, inf

from hardware.scene import Scene, next_slides, onsets
from hardware.signals import Delivery, Flip, SlideOnset, Touch
from rig import events as ev
from rig.engine.engine import Engine
from rig.engine.inputs import Input, Interrupt, Operator, Tick
from rig.engine.setup import Setup
from rig.session.recorder import Recorder
from rig.simulation.animal import FOLLOWED, Animal
from rig.simulation.virtual_board import VirtualBoard
from rig.simulation.virtual_gaze import VirtualGaze

_TICK = Tick()


class VirtualDevices:
    """The screen, reward lines and board in virtual time, and the inputs that are on their way."""

    def __init__(self, setup: Setup, animal: Animal, opening: ev.Opening) -> None:
        self._animal, self.now, self._refresh_hz = animal, opening.t, opening.refresh_hz
        self._coming: list[tuple[float, int, Input]] = []
        self._order = count()
        self._scene: Scene = ()
        self._shown: tuple[int, Scene] = -1, ()
        self._began: dict[object, float] = {}
        self._board = VirtualBoard(setup, self.now, lambda told: self.schedule(told.time_s, told))

    @property
    def next_flip_s(self) -> float:
        """When a scene that is ordered now appears."""
        return (floor(self.now * self._refresh_hz + 1e-6) + 1) / self._refresh_hz

    def schedule(self, at: float, signal: Input) -> None:
        """Have an input arrive at this time, or at once if that has passed."""
        heapq.heappush(self._coming, (at, next(self._order), signal))

    def _dispatch(self, event: ev.Event) -> None:
        """Pass an order to its device. The animal is deaf, and nothing is drawn or loaded."""
        match event:
            case ev.Reward():
                if why := self._board.deliver(self.now, event):
                    self.schedule(self.now, Delivery(event.reward, "refused", why))
                else:
                    self._animal.on_reward()
                    self.schedule(self.now + event.duration_s, Delivery(event.reward, "confirmed"))
            case ev.Show():
                self._scene, flip_s = event.stimuli, self.next_flip_s
                self.schedule(flip_s, Flip(event.scene, flip_s))
            case ev.Pulse():
                self._board.pulse(self.now, event)
            case ev.CancelPulses():
                self._board.cancel_pulses(self.now, event.name)

    def _flip(self, flip_s: float, scene_id: int, scene: Scene) -> None:
        self._animal.see(flip_s, scene)
        self._shown, self._began = (scene_id, scene), onsets(self._began, scene, flip_s)
        if self._began:
            self._schedule_slides(flip_s)

    def _slide_is_shown(self, onset: SlideOnset) -> bool:
        """Whether its scene is still up. If so, the last onset of a flip brings on the next."""
        if onset.scene != self._shown[0]:
            return False
        if not any(isinstance(e, SlideOnset) and e.scene == onset.scene for *_, e in self._coming):
            self._schedule_slides(onset.time_s + 1 / self._refresh_hz)
        return True

    def _schedule_slides(self, from_s: float) -> None:
        hz = self._refresh_hz
        for onset in next_slides(*self._shown, self._began, from_s, hz):
            # Rounding must not put a slide ahead of a new scene that takes its flip.
            flip_s = round(onset.time_s * hz) / hz
            self.schedule(flip_s + 1e-9 * (flip_s > self.now), onset._replace(time_s=flip_s))

    def _schedule_touches_and_readings(self) -> None:
        animal = self._animal
        for t, down, x, y in animal.contacts:
            self.schedule(t, Touch(t, "down" if down else "up", x, y, x, y))
        for reading in animal.readings:
            self.schedule(reading.time_s, reading)
        animal.contacts.clear()
        animal.readings.clear()

    def _stop_unless_attended(self) -> None:
        """Stop a paused session, unless a scripted command may resume it."""
        if not any(isinstance(signal, Operator) for _, _, signal in self._coming):
            self.schedule(self.now, Interrupt("it paused after repeated faults"))


class VirtualRig(VirtualDevices):
    """Runs the engine against the virtual devices. `gaze` is None if the task uses only touch."""

    def __init__(
        self,
        setup: Setup,
        engine: Engine,
        animal: Animal,
        opening: ev.Opening,
        recorder: Recorder | None,
        watch: Callable[[ev.Event], None],
        gaze: VirtualGaze | None = None,
    ) -> None:
        super().__init__(setup, animal, opening)
        self._engine, self._recorder, self._watch, self._gaze = engine, recorder, watch, gaze

    def run(self) -> None:
        """Run until the session ends."""
        engine, coming, animal = self._engine, self._coming, self._animal
        trains = self._board.trains
        flawless = self._gaze is not None and self._gaze.flawless
        self._carry_out()
        while not engine.ended:
            if animal.contacts or animal.readings:
                self._schedule_touches_and_readings()
            arrives_s = coming[0][0] if coming else inf
            due_s = engine.due_while_gaze_flows if flawless else engine.due
            next_s = max(self.now, min(arrives_s, due_s, animal.hand_s, trains.next_s))
            if self._advance_gaze(next_s):
                self._carry_out()
            elif trains.next_s <= next_s:
                trains.step(next_s)
            elif arrives_s <= next_s:
                self._feed(next_s, heapq.heappop(coming)[2])
            elif engine.due <= next_s:
                self._feed(next_s, _TICK)
            elif animal.hand_s <= next_s:
                animal.advance(next_s)

    def _advance_gaze(self, until_s: float) -> bool:
        """Feed gaze samples up to `until_s`. Returns True if one moved the session on first."""
        if self._gaze is None:
            return False
        decided = self._gaze.run(until_s, self._engine)
        self.now = max(self.now, self._gaze.now)
        return decided

    def _feed(self, at: float, signal: Input) -> None:
        self.now = at
        if isinstance(signal, Flip):
            self._flip(at, signal.scene, self._scene)
        elif isinstance(signal, SlideOnset) and not self._slide_is_shown(signal):
            return
        if self._recorder:
            self._recorder.input(at, signal)
        self._engine.feed(at, signal)
        self._carry_out()

    def _carry_out(self) -> None:
        events = self._engine.out
        if self._recorder:
            end = len(events) - 1 if self._engine.ended else len(events)  # which is written last
            records = self._board.records(self.now, events)
            self._recorder.write([*events[:end], *records, *events[end:]])
        for event in events:
            self._dispatch(event)
        for event in events:
            if isinstance(event, FOLLOWED):
                self._animal.follow(event, self.now)
            elif isinstance(event, ev.Alarm) and event.kind == "paused":
                self._stop_unless_attended()
            self._watch(event)
        events.clear()
