"""What a trial can do. Each step's time runs from the end of the step before it."""

from random import Random
from typing import Final, Literal, Protocol

from hardware.scene import Stimulus
from rig.task.settings import FixationSettings

AbortKind = Literal["no_fixation", "broke_fixation", "no_choice", "broke_choice"]
NO_FIXATION: Final = "no_fixation"
BROKE_FIXATION: Final = "broke_fixation"
NO_CHOICE: Final = "no_choice"
BROKE_CHOICE: Final = "broke_choice"


class Pointer(Protocol):
    """The animal's gaze or its hand, as the protocol says. A failure aborts the attempt."""

    @property
    def kind(self) -> Literal["gaze", "touch"]:
        """Which of the two it is."""

    async def acquire(self, *targets: Stimulus, within_s: float, otherwise: AbortKind) -> Stimulus:
        """Wait for gaze to be in a target's window, or for a fresh press there."""

    async def hold(self, target: Stimulus, *, for_s: float, otherwise: AbortKind) -> None:
        """Wait while it stays there. If `show` comes next, the hold lasts until that flip."""


class Rig(Protocol):
    """The screen, pointer, reward and speaker. A trial has one outcome, which completes it."""

    @property
    def pointer(self) -> Pointer:
        """Where the animal is looking or touching."""

    @property
    def random(self) -> Random:
        """This trial's own random stream, which starts again on a repeat."""

    async def show(self, *stimuli: Stimulus) -> None:
        """Replace what is on the screen, and wait for the flip."""

    async def wait(self, for_s: float) -> None:
        """Let time pass."""

    def tone(self, hz: float, for_s: float) -> None:
        """Start a tone."""

    async def reward(self, ml: float | None = None) -> None:
        """The outcome is a reward, by default of the protocol's size. Wait while it flows."""

    async def withhold(self) -> None:
        """The outcome is nothing. Wait as long as a reward would have taken."""

    async def punish(self, for_s: float, noise_db_spl: float | None = None) -> None:
        """The outcome is a punishment: a timeout, or with a level, a burst of noise."""


async def fixate(rig: Rig, s: FixationSettings, point: Stimulus | None = None) -> None:
    """Show the central point, and have the animal reach it and hold it."""
    point, hold_s = point or s.fixation, rig.random.uniform(s.hold_min_s, s.hold_max_s)
    await rig.show(point)
    await rig.pointer.acquire(point, within_s=s.acquire_s, otherwise=NO_FIXATION)
    await rig.pointer.hold(point, for_s=hold_s, otherwise=BROKE_FIXATION)
