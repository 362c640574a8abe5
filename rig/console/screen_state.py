"""What the mirror draws, folded from the journal: the scene, the windows, pointers and inputs."""

from bisect import bisect
from collections import deque
from collections.abc import Iterator, Mapping
from math import inf

import numpy as np

from hardware.pointers import POINTERS, TOUCH
from hardware.scene import Point, Scene, Stimulus, frame_at, onsets, still_scene
from hardware.signals import Position, Reading, Touch
from hardware.stimulus import turn
from rig import events as ev
from rig.engine.inputs import as_input
from rig.engine.setup import Setup

TRAIL_S = 0.6


class ScreenState:
    """The rig at one moment. Give `take` each event in turn."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.refresh_hz = setup.rig.screen.refresh_hz
        self.has_every_flip = False
        """If not, frames after the last known flip are reckoned from the time."""
        self.offset_deg = (0.0, 0.0)
        self.presses: deque[Touch] = deque(maxlen=20)
        self.misses: deque[Touch] = deque(maxlen=20)
        self.levels = {name: 0.0 for name in setup.protocol.inputs if name in setup.rig.inputs}
        self._began_s: dict[object, float] = {}
        """The first flip of each of the attempt's stimuli that travel, by its identity."""
        self._conditions: tuple[ev.Condition, ...] = ()
        self._ordered: Scene = ()
        self._scene_id = 0
        self._begin_run()

    def _begin_run(self) -> None:
        self.scene: Scene = ()
        self.watched: dict[Stimulus, bool] = {}
        """The targets of the present wait, and whether each is one that must be kept."""
        self.pointers: dict[str, Point] = {}
        """Where each pointer was last seen, before a task turned it."""
        self.trails = dict.fromkeys(POINTERS, np.zeros((0, 2)))
        """The latest rows of x and y of each of the animal's pointers."""
        self._flips: dict[object, tuple[list[float], list[int]]] = {}
        """The latest known flips of each moving stimulus, and its frames, by its identity."""
        self._recorded: ev.Frames | None = None
        self._trains: dict[int, ev.Pulse] = {}
        """Those that wait or run, by number."""

    def frames(self, t: float) -> list[int]:
        """The frame of each stimulus in the scene, at a time since the last record."""
        found = []
        for each in self.scene:
            times_s, frames = self._flips.get(each.identity, ([t], [0]))
            last = max(0, bisect(times_s, t) - 1)
            known = self.has_every_flip or t < times_s[-1]
            found.append(frames[last] + (0 if known else frame_at(t, times_s[-1], self.refresh_hz)))
        return found

    def see(self, paths: Mapping[str, np.ndarray], since_s: float, until_s: float = inf) -> None:
        """Take rows of time, x and y, from the pointers whose samples are not in the journal."""
        for pointer, rows in paths.items():
            first, last = rows[:, 0].searchsorted([since_s, until_s], "right")
            places = rows[:last, 1:]
            if POINTERS[pointer].is_eye:
                places = places + self.offset_deg
            else:  # it stays where it was left
                first = max(0, first - 1)
            self.trails[pointer] = places[first:]
            if len(valid := places[np.isfinite(places).all(axis=1)]):
                self.pointers[pointer] = tuple(valid[-1].tolist())

    def judged_places(self, target: Stimulus) -> Iterator[Point]:
        """Where each of the animal's pointers is, turned as the present wait turns it."""
        turns = {c.device: (c.rotation_deg, c.gain) for c in self._conditions if c.target == target}
        for pointer, trail in self.trails.items():
            if pointer in turns or not turns:
                yield from (turn(x, y, *turns.get(pointer, (0, 1))) for x, y in trail[-1:])

    def places(self, t: float) -> dict[int, Point]:
        """The centre of each stimulus that travels, by its index: as recorded, or else reckoned."""
        if (known := self._recorded) and (self.has_every_flip or t < known.times_s[-1]):
            flip = max(0, bisect(known.times_s, t) - 1)
            return {index: each[flip] for index, each in known.places.items()}
        return {
            index: self._reckoned(each, frame)
            for index, (each, frame) in enumerate(zip(self.scene, self.frames(t), strict=True))
            if each.travels
        }

    def _reckoned(self, stimulus: Stimulus, frame: int) -> Point:
        pointer = self.pointers.get(stimulus.motion.pointer, (0.0, 0.0))
        return stimulus.place(frame / self.refresh_hz, pointer)

    def drawn(self, t: float) -> list[tuple[Stimulus, int]]:
        """What is on the screen, as stimuli that stand still, each with its frame."""
        parts = still_scene(self.scene, self.frames(t), self.refresh_hz, self.places(t))
        return [(each, frame) for _, each, frame in parts]

    def placed(self, target: Stimulus, t: float) -> Stimulus:
        """A target where its window now is."""
        if not target.travels:
            return target
        if target in self.scene:
            return target.fixed_at(self.places(t)[self.scene.index(target)])
        began_s = self._began_s.get(target.identity, t)  # it goes on unseen
        return target.fixed_at(self._reckoned(target, frame_at(t, began_s, self.refresh_hz)))

    def is_on(self, output: str, t: float) -> bool:
        """Whether a pulse or a train runs on an output, at a time since the last record."""
        trains = (each for each in self._trains.values() if each.name == output)
        return any(0 <= t - each.t - each.delay_s < each.train.length_s for each in trains)

    def take(self, event: ev.Event) -> None:
        match event:
            case ev.Show():
                self._ordered = event.stimuli
            case ev.Flipped():
                self.scene, self._scene_id = self._ordered, event.scene
                new = (s for s in self.scene if s.travels and s.identity not in self._flips)
                self._began_s |= {each.identity: event.t for each in new}
                self._flips = onsets(self._flips, self.scene, ([event.t], [0]))
                self._recorded = None
            case ev.Frames() if event.scene == self._scene_id:
                self._recorded = event
                for index, each in enumerate(self.scene):
                    if index in event.frames:
                        self._flips[each.identity] = event.times_s, event.frames[index]
            case ev.Watching(guards=guards):
                self._conditions = (*event.conditions, *guards)
                self.watched = {c.target: c in guards for c in self._conditions if c.target}
            case ev.TrialStart():
                self._began_s = {}
            case ev.Outcome() | ev.TrialEnd():
                self.watched = {}
            case ev.InputRecord(input="touch" | "reading" | "position"):
                self._sense(as_input(event))
            case ev.Miss() if self.presses:
                self.misses.append(min(self.presses, key=lambda each: abs(each.time_s - event.t)))
            case ev.Pulse():
                self._trains[event.pulse] = event
            case ev.PulseEnded():
                self._trains.pop(event.pulse, None)
            case ev.GazeOffset():
                self.offset_deg = event.offset_deg
            case ev.Opening():
                self.refresh_hz = event.refresh_hz
                self._begin_run()
            case ev.SessionEnd():
                self.scene = ()

    def _sense(self, signal: object) -> None:
        if isinstance(signal, Reading):
            self.levels[signal.name] = signal.value
        elif isinstance(signal, Position):
            self.pointers[signal.pointer] = signal.x_deg, signal.y_deg
        elif isinstance(signal, Touch) and signal.kind == "up":
            self.trails[TOUCH.name] = np.zeros((0, 2))
        elif isinstance(signal, Touch):
            place = self.pointers[TOUCH.name] = signal.x_deg, signal.y_deg
            self.trails[TOUCH.name] = np.array([place])
            if signal.kind == "down":
                self.presses.append(signal)
