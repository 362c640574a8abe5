"""A world in which the real attempt runs along one branch, with no animal and no waiting."""

from collections import defaultdict
from collections.abc import Coroutine, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from math import inf

from hardware.pointers import POINTERS
from hardware.scene import Point, Scene, SlideShow, Stimulus
from rig import events as ev
from rig.engine import rows
from rig.engine.clock import FOREIGN_AWAIT, Clock
from rig.engine.faults import Faults
from rig.engine.setup import Setup
from rig.engine.watches import Verdict, Watch
from rig.engine.windows import Courses

MAX_STEPS = 2000
"""In one branch. A trial may loop until the animal does something else."""
DEAD_END = (
    "A repeat has the same draws, so it would be repeated for ever. End it with an outcome, such "
    'as `await rig.withhold()`, or give its plan on_abort="skip".'
)
RESPONSE_S = 0.25
_MOST_CHASED = 4
_AT_ONCE_S = 1e-6
_NOISE = 1e-6
"""An analogue input never rests at exactly 0."""


@dataclass
class TaskRequirements:
    """What a task's trials turned out to use."""

    ml: dict[str | None, float]
    """The most that one attempt gave on each named line, and under None on all lines together."""
    rows: list[ev.Row] = field(default_factory=list)
    """The trials that were rehearsed, as they were completed."""
    speaker: bool = False
    noise: bool = False
    pulses: bool = False
    stimuli: dict[Stimulus, None] = field(default_factory=dict)
    sounds: set[str] = field(default_factory=set)
    devices: set[str] = field(default_factory=set)
    analogue: set[str] = field(default_factory=set)

    def add(self, other: "TaskRequirements") -> None:
        """Raise the fluid and noise requirements to cover another trial's."""
        self.ml |= {line: max(ml, self.ml.get(line, 0.0)) for line, ml in other.ml.items()}
        self.noise |= other.noise


class AttemptEnded(BaseException):
    """Ends the task's coroutine. It is no Exception, so that a task does not catch it by chance."""


class EndlessBranch(AttemptEnded):
    """Raised into a branch that has taken too many steps."""


@dataclass
class BranchOptions:
    """What holds for all the branches of a trial, which add what they use to `needs`."""

    setup: Setup
    needs: TaskRequirements
    failures: bool = False
    """Whether guards break too."""
    quickest: bool = False
    """Whether the animal and the screen take as little time as they could."""
    max_steps: int = MAX_STEPS
    unscripted_row: ev.Row | None = None
    """The row of a branch that read a position or a value, whose course no script can decide."""


class ScriptedWorld:
    """Stands in for `LiveWorld`, and for its judge.

    Its waits end at once: as the script says, and then in the animal's favour.
    """

    half_frame_s = pulse_slack_s = 0.0

    def __init__(self, search: BranchOptions, script: Sequence[int]) -> None:
        self._search, self._needs, self._script = search, search.needs, script
        self.clock = Clock()
        self.faults = Faults(self.clock)
        self.judge = self
        self._frame_s = 1 / search.setup.rig.screen.refresh_hz
        self._flip_s = -inf
        self.steps = self._trains = 0
        self.ways: list[int] = []
        """How many ways each race could have gone."""
        self.given: defaultdict[str | None, float] = defaultdict(float)
        self.row: ev.Row = {"reward_ml": 0.0}
        self._courses = Courses(self.last_seen)
        self._scene: Scene = ()
        self._met: dict[str, ev.Condition] = {}
        """What each device last did."""
        self._surely_seen: set[str] = set()
        self._habits: dict[str, int] = {}

    def _pick(self, ways: int) -> int:
        """Which way this branch goes, where it could go several."""
        turn = len(self.ways)
        self.ways.append(ways)
        return self._script[turn] % ways if turn < len(self._script) else 0

    def _habit(self, pointer: str) -> tuple[bool, Stimulus | None]:
        """In each branch a pointer rests, or is lost whenever it could be, or chases a stimulus."""
        self._needs.devices.add(pointer)
        self._search.unscripted_row = self.row
        chased = [each for each in self._scene if not each.motion.pointer][:_MOST_CHASED]
        if pointer not in self._habits:
            self._habits[pointer] = self._pick(2 + len(chased))
        habit = self._habits[pointer]
        return habit == 1, chased[habit - 2] if 2 <= habit < 2 + len(chased) else None

    def position(self, pointer: str) -> Point | None:
        (lost, _), kind = self._habit(pointer), POINTERS[pointer]
        if lost and (kind.is_eye or kind.presses) and pointer not in self._surely_seen:
            return None
        return self.last_seen(pointer, self.clock.now)

    def last_seen(self, pointer: str, t: float) -> Point:
        if chased := self._habit(pointer)[1]:
            return self._courses.of(chased)(t)
        met = self._met.get(pointer)
        return met.target.place(0.0) if met and met.target else (0.0, 0.0)

    def value(self, name: str) -> float:
        self._search.unscripted_row = self.row
        met = self._met.get(name)
        level = met.level + (met.test in ("pressed", "down")) if met else 0.0
        analogue = name in self._needs.analogue or self._search.setup.rig.inputs[name].analogue
        return level + analogue * (-_NOISE if met and met.test == "below" else _NOISE)

    def emit(self, event: ev.Event) -> None:
        self._needs.speaker |= isinstance(event, ev.Tone | ev.Noise | ev.Play)
        match event:
            case ev.Noise():
                self._needs.noise = True
            case ev.Play():
                self._needs.sounds.add(event.path)
            case ev.Pulse(now, _, name):
                self._needs.pulses, train = True, event.train
                rows.fold(self.row, ev.Started(now + train.delay_s, "pulse", 0, name))
                ended = ev.PulseEnded(now, self._trains, name, "done", train.count, train.on_s)
                rows.fold(self.row, ended)
                self._trains += 1
            case ev.Watching():
                for each in (*event.conditions, *event.guards):
                    self._needs.devices.add(each.device)
                    if each.test in ("above", "below"):
                        self._needs.analogue.add(each.device)
            case _:
                rows.fold(self.row, event)

    def cancel_pulses(self) -> None:
        pass

    async def wait(self, until_s: float) -> None:
        if until_s > self.clock.now:
            self._surely_seen = set()
        self.clock.now, self.steps = max(self.clock.now, until_s), self.steps + 1
        if "result" not in self.row:
            self._courses.check_on_screen(self.clock.now, self._search.setup.rig.screen)
        if self.steps > self._search.max_steps:
            raise EndlessBranch

    async def show(self, scene: Scene) -> float:
        self._needs.stimuli.update(dict.fromkeys(scene))
        last_s = self._flip_s if self._search.quickest else self.clock.now
        self.clock.now = self._flip_s = max(self.clock.now, last_s + self._frame_s)
        self._scene, self._surely_seen = scene, set()
        self._courses.flip(scene, self.clock.now)
        for each in scene:
            if each.motion.pointer:
                self._needs.devices.add(each.motion.pointer)
            if isinstance(each, SlideShow):
                self.emit(ev.Mark(self.clock.now, each.name))
        return self.clock.now

    async def race(self, watches: Sequence[Watch], until_s: float, leave_s: float) -> Verdict:
        if leave_s < inf:
            return Verdict(None, self.clock.now)
        ways: list[Watch | None] = [each for each in watches if not each.otherwise]
        if until_s < inf:  # with no time left, as at the end of a loop, a timeout is the likeliest
            ways.insert(len(ways) if until_s > self.clock.now + 1e-6 else 0, None)
        if self._search.failures:
            ways += [each for each in watches if each.otherwise and each.end_s == inf]
        winner = ways[self._pick(len(ways)) if len(ways) > 1 else 0]
        response_s = _AT_ONCE_S if self._search.quickest else RESPONSE_S
        await self.wait(min(until_s, self.clock.now + response_s) if winner else until_s)
        for watch in watches:
            watch.clear_s = self.clock.now
            if watch.end_s == inf and bool(watch.otherwise) != (watch is winner):
                lifted = watch.condition.test == "leaves"
                self._surely_seen |= set() if lifted else {watch.condition.device}
        if winner:
            self._met[winner.condition.device] = winner.condition
            target, winner.time_s = winner.condition.target, self.clock.now
            winner.place = (target.x_deg, target.y_deg) if target else None
        return Verdict(winner, self.clock.now)

    async def wait_until_ready(self, line: str | None) -> None:
        await self.wait(self.clock.now)

    def give(self, ml: float, line: str | None) -> float:
        for each in {None, line}:
            self.given[each] += ml
        self.row["reward_ml"] += ml
        return 0.0


def run_through(steps: Coroutine[None, None, None]) -> None:
    """Run an attempt in a world that never waits."""
    with closing(steps), suppress(StopIteration):
        steps.send(None)
        steps.throw(TypeError(FOREIGN_AWAIT))
