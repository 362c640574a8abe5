"""What a trial can do. Each step's time runs from the end of the step before it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from math import isfinite
from pathlib import Path
from random import Random
from typing import Any, Final, NoReturn, Protocol, Self

from hardware.pointers import KEY_PREFIX, PointerName
from hardware.stimulus import Stimulus, turn
from rig.events import Cell, Condition, Point, PointerTest
from rig.task.plan import LiveModel
from rig.task.settings import FixationSettings
from rig.task.steps import Steps, step

NO_FIXATION: Final = "no_fixation"
BROKE_FIXATION: Final = "broke_fixation"
NO_CHOICE: Final = "no_choice"
BROKE_CHOICE: Final = "broke_choice"


class Rig(Protocol):
    """What a trial is given: the screen, the animal's inputs, rewards and outputs.

    Each step is timed from the end of the one before: a flip, a response or a deadline.
    """

    steps: Steps
    random: Random
    """This trial's own `random.Random`, which starts again on a repeat."""
    time_s: float
    """When the latest step ended, in the session's time."""
    pointer: "Pointer"
    """Gaze, touch or the joystick, as the protocol says."""
    gaze: "Pointer"
    """The eye, for a task that uses several pointers."""
    touch: "Pointer"
    """The hand, likewise."""
    joystick: "Pointer"
    """The joystick, likewise. A real rig needs a `[joystick]` section for it."""
    operator: "OperatorPointer"
    """The operator's mouse over the console's mirror, and the protocol's `keys`."""
    model: LiveModel | None
    """The protocol's `steer` model, once its first fit has arrived."""
    last: Mapping[str, Any]
    """The latest completed row, as `day.last` is at the start of this attempt."""

    def input(self, name: str) -> "Input":
        """The `Input` of this name: a section of the rig file that the protocol lists."""

    def where(self, stimulus: Stimulus) -> Point:
        """A stimulus's `(x_deg, y_deg)` now, however it moves."""

    def after(self, seconds: float) -> Condition:
        """A condition that is met when this many seconds have passed."""

    async def first(
        self, *conditions: Condition, name: str = "", correct: Condition | None = None
    ) -> Condition:
        """Wait for the earliest of the `conditions` to be met, and return that very one.

        `name` gives the wait its own columns. `correct` is the right answer. A timeout aborts
        nothing, so it can be the right one::

            release = rig.input("lever").released()
            met = await rig.first(release, rig.after(0.8), name="report", correct=release)
        """

    def keep(
        self, condition: Condition, otherwise: str, *, until_flip: bool = False
    ) -> AbstractContextManager[None]:
        """End the attempt with the result `otherwise`, unless `condition` stays true inside.

        Guards nest. With `until_flip`, it also covers a `show` that comes next::

            with rig.keep(rig.pointer.on(s.fixation), otherwise=BROKE_FIXATION):
                await rig.wait(1.5)
        """

    def abort(self, result: str) -> NoReturn:
        """End the attempt. `result` is any lower-case name but `completed` and `rig_fault`."""

    async def show(self, *stimuli: Stimulus, mark: str = "") -> None:
        """Replace what is on the screen with `stimuli`, and wait for the flip.

        Later stimuli lie on top. The screen goes blank when the attempt ends. `mark` records the
        time of the flip::

            await rig.show(s.fixation, cue, mark="cue")
        """

    async def wait(self, for_s: float) -> None:
        """Let `for_s` seconds pass, by the clock. A blink does not stretch it."""

    def mark(self, name: str, **values: Cell) -> None:
        """Record the time and any `values` in marks.csv, and send an LSL marker and an event code.

        The attempt's first mark of each name also fills the column `NAME_s`::

            rig.mark("probe", x_deg=3)
        """

    def record(self, **columns: Cell) -> None:
        """Put text, numbers, truth values or None in the row, as in `rig.record(licks=3)`.

        If you record `graded_outcome`, models learn from it in place of reward or none.
        """

    def tone(self, hz: float, for_s: float) -> None:
        """Start a tone of pitch `hz` that lasts `for_s` seconds."""

    def play(self, path: str | Path) -> None:
        """Start a sound file. `path` counts from the protocol's folder."""

    def pulse(
        self, name: str, for_s: float, delay_s: float = 0, count: int = 1, hz: float | None = None
    ) -> None:
        """Start a TTL pulse of `for_s` seconds on the output `name`, after `delay_s`.

        `count` and `hz` make it a train. The board times it. An abort, a rig fault or a stop
        cancels what has not yet fired::

            rig.pulse("laser", 0.005, count=20, hz=40)
        """

    async def give(self, ml: float | None = None, line: str | None = None) -> None:
        """Give fluid as `reward` does, but not as the outcome, and as often as you like.

        It counts even if the attempt then aborts.
        """

    async def reward(self, ml: float | None = None, line: str | None = None) -> None:
        """Give fluid as the outcome, which completes the trial. It lasts while the fluid flows.

        `ml` is by default the protocol's size. `line` is the default line, or one from the
        protocol's `rewards`::

            await rig.reward(0.1, line="apple")
        """

    async def withhold(self) -> None:
        """Give nothing as the outcome. It lasts as long as a reward would have."""

    async def punish(self, for_s: float, noise_db_spl: float | None = None) -> None:
        """Punish as the outcome: a timeout of `for_s`, or noise if a level is given."""

    def _position(self, pointer: str) -> Point | None: ...

    def _value(self, name: str) -> float: ...


class Pointer:
    """Something that points at the screen. Its `kind` is gaze, touch, joystick or operator.

    A target needs a window, and need not be on the screen. The window moves with its stimulus.
    """

    def __init__(
        self, rig: Rig, kind: PointerName, rotation_deg: float = 0, gain: float = 1
    ) -> None:
        self._rig, self.steps, self.kind = rig, rig.steps, kind
        self.rotation_deg, self.gain = float(rotation_deg), float(gain)

    @property
    def position(self) -> Point | None:
        """The latest `(x_deg, y_deg)`, or None while the eye is lost or no finger is down."""
        place = self._rig._position(self.kind)
        return place and turn(*place, self.rotation_deg, self.gain)

    def turned(self, rotation_deg: float, gain: float = 1) -> Self:
        """The same pointer, turned anticlockwise and scaled about the centre.

        It is judged where a stimulus that follows it is drawn.
        """
        if not (isfinite(rotation_deg + gain) and gain):
            raise ValueError(f"turned({rotation_deg}, {gain}) needs an angle, and a gain but not 0")
        rotation_deg += self.rotation_deg
        return type(self)(self._rig, self.kind, rotation_deg, gain * self.gain)

    def enters(self, target: Stimulus) -> Condition:
        """Met when gaze lands in the target's window, by a fresh press there, or as a cursor does.

        In a choice, a pointer that already rests there must leave first. For gaze, the verdict
        comes about 25 ms after the landing, and no sooner than 250 ms after a blink.
        """
        return self._condition("enters", target)

    def leaves(self, target: Stimulus) -> Condition:
        """Met when the pointer is no longer in the target's window.

        For gaze, the verdict comes after 120 ms, in case it is a blink. With `blink_grace_s = 0`
        it comes after 20 ms, or three samples if they take longer.
        """
        return self._condition("leaves", target)

    def on(self, target: Stimulus) -> Condition:
        """True while the pointer is there, blinks of `blink_grace_s` aside. It can be kept.

        It comes true with the delay of `enters`, and fails with the delay of `leaves`.
        """
        return self._condition("on", target)

    def crosses(self, target: Stimulus) -> Condition:
        """Met as soon as two valid samples in a row are on the other side of the window's edge.

        The delay is one sample, so a task can act during a saccade. A closing lid can meet it too.
        For touch and the operator's mouse, one report is enough.
        """
        return self._condition("crosses", target)

    def _condition(self, test: PointerTest, target: Stimulus) -> Condition:
        return Condition(self.kind, test, target, 0.0, self.rotation_deg, self.gain)

    @step
    async def acquire(
        self,
        *targets: Stimulus,
        within_s: float,
        otherwise: str,
        name: str = "",
        correct: Stimulus | None = None,
    ) -> Stimulus:
        """Wait for the pointer to enter one of the `targets`, and return that one.

        After `within_s` the attempt ends with the result `otherwise`. `name` and `correct` are as
        in `rig.first`::

            chosen = await rig.pointer.acquire(left, right, within_s=1, otherwise=NO_CHOICE)
        """
        check_result(otherwise)
        if not targets or (correct is not None and correct not in targets):
            raise ValueError("acquire needs targets, and `correct` must be one of them")
        entries = [self.enters(target) for target in targets]
        right = None if correct is None else entries[targets.index(correct)]
        met = await self._rig.first(*entries, self._rig.after(within_s), name=name, correct=right)
        return met.target or self._rig.abort(otherwise)

    @step
    async def hold(self, target: Stimulus, *, for_s: float, otherwise: str) -> None:
        """Wait `for_s` while the pointer stays on `target`, or end with the result `otherwise`.

        If `show` comes next, the hold lasts until that flip.
        """
        if for_s > 0:
            with self._rig.keep(self.on(target), otherwise, until_flip=True):
                await self._rig.first(self._rig.after(for_s))


class OperatorPointer(Pointer):
    """`rig.operator`: a `Pointer` that also has the protocol's `keys`."""

    def key(self, name: str) -> "Input":
        """One of those keys, whose only condition is `pressed()`.

        A press between two waits for it, in one attempt, meets the second.
        """
        return Input(f"{KEY_PREFIX}{name}", self._rig)


class Input:
    """A lever, button, lick sensor or analogue channel, as `rig.input(name)` gives it.

    Each method gives a condition for `rig.first`. All but the first two also suit `rig.keep`.
    The only delay is the device's own.
    """

    def __init__(self, name: str, rig: Rig) -> None:
        self.name, self._rig = name, rig

    @property
    def value(self) -> float:
        """The latest reading: an analogue channel's level, or else 1 for down and 0 for up."""
        return self._rig._value(self.name)

    def pressed(self) -> Condition:
        """Met when it next goes down."""
        return Condition(self.name, "pressed")

    def released(self) -> Condition:
        """Met when it next comes up."""
        return Condition(self.name, "released")

    def down(self) -> Condition:
        """True while it is down."""
        return Condition(self.name, "down")

    def up(self) -> Condition:
        """True while it is up."""
        return Condition(self.name, "up")

    def above(self, level: float) -> Condition:
        """True while the channel is above this level."""
        return Condition(self.name, "above", level=float(level))

    def below(self, level: float) -> Condition:
        """True while the channel is below this level."""
        return Condition(self.name, "below", level=float(level))


@step
async def fixate(
    rig: Rig, s: FixationSettings, point: Stimulus | None = None, beside: Sequence[Stimulus] = ()
) -> None:
    """Show the central point, and have the animal reach and hold it: `await fixate(rig, s)`.

    `point` replaces `s.fixation`, and `beside` lists stimuli to show with it.
    """
    point, hold_s = point or s.fixation, rig.random.uniform(s.hold_min_s, s.hold_max_s)
    await rig.show(point, *beside)
    await rig.pointer.acquire(point, within_s=s.acquire_s, otherwise=NO_FIXATION)
    await rig.pointer.hold(point, for_s=hold_s, otherwise=BROKE_FIXATION)


@lru_cache(maxsize=256)
def check_result(result: str) -> str:
    """Refuse what could not be the result of an abort."""
    if not re.fullmatch("[a-z][a-z0-9_]*", result) or result in ("completed", "rig_fault"):
        raise ValueError(f"{result!r} cannot be a result: use a name such as 'early_release'")
    return result
