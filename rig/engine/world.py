"""What an attempt acts on: time, the screen, the animal's inputs, the rewards and the outputs.

A rehearsal has a `ScriptedWorld` in its place.
"""

from hardware.scene import Scene, SlideShow
from hardware.signals import Flip
from rig import events as ev
from rig.engine.clock import Clock
from rig.engine.dispenser import RewardDispenser
from rig.engine.faults import Faults
from rig.engine.judge import Judge
from rig.engine.pulses import PulseTracker
from rig.engine.setup import Setup

_FLIP_TIMEOUT_S = 3.0
_FROZEN_S = 0.1
"""A moving stimulus that drops this many seconds of frames invalidates the attempt.

Slides do not, since each has its own record of dropped frames.
"""


class LiveWorld:
    """The world of a running session, in real or virtual time."""

    pulse_slack_s = 0.05
    """How far a train may be put off, to clear the one before it."""

    def __init__(
        self, setup: Setup, refresh_hz: float, gaze_hz: float | None, clock: Clock | None = None
    ) -> None:
        self._refresh_hz = refresh_hz
        self.half_frame_s = 0.5 / refresh_hz
        self.clock = clock = clock or Clock()
        self.faults = faults = Faults(clock)
        self.judge = Judge(setup, clock, faults, gaze_hz)
        self.dispenser = dispenser = RewardDispenser(clock, faults, setup.dosings)
        self.bursts_left = setup.rig.sound.max_bursts_per_session if setup.rig.sound else 0
        self.pulses = PulseTracker(clock, faults, setup.rig.board_name)
        self.cancel_pulses, self.race = self.pulses.cancel, self.judge.race
        self.wait_until_ready, self.give = dispenser.wait_until_ready, dispenser.give
        self.scene: Scene = ()
        """The latest scene that was ordered, whose number is `scenes`."""
        self.scenes = 0
        self.flip: Flip | None = None

    def emit(self, event: ev.Event) -> None:
        if isinstance(event, ev.Noise):
            if self.bursts_left <= 0:
                raise RuntimeError("one more burst of noise would pass max_bursts_per_session")
            self.bursts_left -= 1
        elif isinstance(event, ev.Pulse):
            self.pulses.order(event)
            return
        self.clock.emit(event)

    async def wait(self, until_s: float) -> None:
        """Let time pass, unless the session ends."""
        while self.clock.now < until_s and not self.faults.stop:
            await self.clock.next_input(until_s)

    async def show(self, scene: Scene) -> float | None:
        """Order a scene, and return the time of its flip. None if the display is lost."""
        clock = self.clock
        self.scenes += 1
        at_once = self.flip and clock.now < self.flip.time_s + 1 / self._refresh_hz
        before, self.scene, self.flip = self.scene, scene, None
        clock.emit(ev.Show(clock.now, self.scenes, scene))
        deadline_s = clock.now + _FLIP_TIMEOUT_S
        while "display" not in self.faults.lost_devices:
            await clock.next_input(deadline_s)
            if (flip := self.flip) is not None and flip.scene == self.scenes:
                clock.emit(ev.Flipped(flip.time_s, flip.scene, flip.dropped))
                lost_s = flip.dropped / self._refresh_hz
                if lost_s >= _FROZEN_S and _in_motion(before, scene if at_once else ()):
                    detail = f"the motion lost {1000 * lost_s:.0f} ms"
                    self.faults.invalidate_attempt("display", detail)
                return flip.time_s
            if clock.now >= deadline_s:
                detail = f"the screen did not flip for {_FLIP_TIMEOUT_S:g} s"
                self.faults.set_device_fault("display", detail)
        return None


def _in_motion(scene: Scene, next_frame: Scene) -> bool:
    """Whether something in a scene moves by itself, or the task redraws it on the next frame."""
    redrawn = {each.name for each in next_frame if each not in scene}
    moving = (each for each in scene if each.moves or each.name in redrawn)
    return any(not isinstance(each, SlideShow) for each in moving)
