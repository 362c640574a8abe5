"""A whole rig in virtual time: the engine and the animal take turns, and nothing waits."""

import heapq
from collections.abc import Callable, Iterable
from itertools import count
from math import floor, inf

from hardware.scene import Stimulus
from hardware.signals import Delivery, Flip, Touch
from rig.config.protocol import Tasks
from rig.engine.engine import Engine
from rig.engine.inputs import Event, Input, Tick
from rig.engine.rows import Row
from rig.engine.setup import Setup
from rig.session.journal import host_record
from rig.session.recorder import Recorder
from rig.simulation.animal import Animal
from rig.simulation.mind import Life

_TICK = Tick()


class VirtualRig:
    """With a `gaze_hz`, every sample is simulated. Without, only where the eye starts and lands."""

    def __init__(
        self,
        engine: Engine,
        animal: Animal,
        opening: Event,
        recorder: Recorder | None,
        watch: Callable[[Event], None],
    ) -> None:
        self._engine, self._animal, self._recorder, self._watch = engine, animal, recorder, watch
        self._refresh_hz, self._gaze_hz = opening["refresh_hz"], opening["gaze_hz"]
        self._touch = opening["pointer"] == "touch"
        self.now: float = opening["t"]
        self._sample = floor(self.now * (self._gaze_hz or 0)) + 1
        self._looked_s = self.now
        self._coming: list[tuple[float, int, Input]] = []
        self._order = count()
        self._scene: tuple[Stimulus, ...] = ()

    def schedule(self, at: float, signal: Input) -> None:
        """Have an input arrive at this time, or at once if that has passed."""
        heapq.heappush(self._coming, (at, next(self._order), signal))

    def run(self) -> None:
        """Run until the session ends."""
        engine, coming = self._engine, self._coming
        self._carry_out()
        while not engine.ended:
            arrives_s = coming[0][0] if coming else inf
            next_s = max(self.now, min(arrives_s, engine.due))
            if self._point(next_s):
                self._carry_out()
            elif arrives_s <= next_s:
                self._feed(next_s, heapq.heappop(coming)[2])
            elif engine.due <= next_s:
                self._feed(next_s, _TICK)

    def _point(self, until_s: float) -> bool:
        """Move the animal on. Returns True if it did something before `until_s`."""
        animal = self._animal
        if self._gaze_hz:
            return self._stream(until_s)
        if self._touch:
            if animal.next_s >= until_s and not animal.contacts:
                return False
            animal.advance(min(animal.next_s, until_s))
            for t, down, x, y in animal.contacts:
                self.schedule(t, Touch(t, "down" if down else "up", x, y, x, y))
            animal.contacts.clear()
            return True
        lands_s = animal.eye.lands_s if animal.eye.lands_s > self._looked_s else inf
        t = min(animal.next_s, lands_s, self._engine.look_due)
        if t >= until_s:
            return False
        self.now, self._looked_s = max(self.now, t), t
        animal.advance(t)
        self._engine.gaze(self.now, t, *animal.eye.still(t))
        return True

    def _stream(self, until_s: float) -> bool:
        assert self._recorder is not None
        look, keep, judge = self._animal.gaze, self._recorder.samples.add, self._engine.gaze
        rate_hz, decided = self._gaze_hz, False
        sample = self._sample
        while not decided and (t := sample / rate_hz) < until_s:
            sample += 1
            raw = look(t)
            x, y = keep(t, t, raw[0], raw[1], raw)
            decided = judge(t, t, x, y)
        self._sample = sample
        self.now = max(self.now, (sample - 1) / rate_hz)
        return decided

    def _feed(self, at: float, signal: Input) -> None:
        self.now = at
        if isinstance(signal, Flip):
            self._animal.see(at, self._scene)
        if self._recorder:
            self._recorder.input(at, signal)
        self._engine.feed(at, signal)
        self._carry_out()

    def _carry_out(self) -> None:
        events = self._engine.out
        if self._recorder:
            self._recorder.write(events)
        for event in events:
            if event["event"] == "show":
                self._scene = tuple(Stimulus(**each) for each in event["stimuli"])
                flip_s = (floor(self.now * self._refresh_hz + 1e-6) + 1) / self._refresh_hz
                self.schedule(flip_s, Flip(event["scene"], flip_s))
            elif event["event"] == "reward":
                self._animal.taste()
                done_s = self.now + event["duration_s"]
                self.schedule(done_s, Delivery(event["reward"], "confirmed"))
            self._watch(event)
        events.clear()


def simulate(
    setup: Setup, tasks: Tasks, life: Life, script: Iterable[tuple[float, Input]] = ()
) -> tuple[list[Row], list[Event]]:
    """A session with no files and no raw gaze. `script` holds inputs to arrive at given times.

    Returns its rows, and the events that are not part of a trial's routine.
    """
    opening = host_record(
        "session_start",
        0.0,
        pointer=setup.protocol.pointer,
        gaze_hz=None,
        refresh_hz=setup.rig.screen.refresh_hz,
    )
    found: list[Row] = []
    notable: list[Event] = []
    kept = {"block_end", "session_end", "alarm", "operator", "settings", "stage", "proposal"}

    def watch(event: Event) -> None:
        if event["event"] == "trial_end":
            found.append(event["row"])
        elif event["event"] in kept:
            notable.append(event)

    rig = VirtualRig(Engine(setup, tasks, [opening]), Animal(life), opening, None, watch)
    for at, signal in script:
        rig.schedule(at, signal)
    rig.run()
    return found, notable
