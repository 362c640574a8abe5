"""Where moving stimuli are, and how a pointer's samples look from a moving window."""

from collections import defaultdict
from collections.abc import Callable
from math import inf

from hardware.display.config import ScreenConfig
from hardware.scene import Point, Scene, Stimulus
from hardware.stimulus import turn
from rig.errors import UserError
from rig.events import Condition

LastSeen = Callable[[str, float], Point]
"""Gives a pointer's last valid position up to a time."""


class Courses:
    """When each of an attempt's moving stimuli set off.

    One that has not been shown waits at its start. One that is hidden again goes on unseen.
    """

    def __init__(self, last_seen: LastSeen) -> None:
        self._last_seen = last_seen
        self._onsets_s: defaultdict[object, list[float]] = defaultdict(list)
        self._shown: dict[object, Stimulus] = {}

    def flip(self, scene: Scene, flip_s: float) -> None:
        """Note that a scene reached the screen."""
        before, self._shown = self._shown, {each.identity: each for each in scene if each.travels}
        for identity in self._shown.keys() - before.keys():
            self._onsets_s[identity].append(flip_s)

    def of(self, stimulus: Stimulus) -> Callable[[float], Point]:
        """A function that gives the stimulus's centre at any time."""
        onsets_s = self._onsets_s[stimulus.identity] if stimulus.travels else []
        pointer = stimulus.motion.pointer

        def place(t: float) -> Point:
            age_s = next((t - each for each in reversed(onsets_s) if each <= t), 0.0)
            return stimulus.place(age_s, self._last_seen(pointer, t) if pointer else (0.0, 0.0))

        return place

    def check_on_screen(self, t: float, screen: ScreenConfig) -> None:
        """Refuse a stimulus whose own motion has taken it off the screen by this time."""
        for identity, each in self._shown.items():
            if any(each.motion.velocity_deg_s) and not each.motion.pointer:
                age_s = t - self._onsets_s[identity][-1]
                across, up = each.fixed_at(each.place(age_s)).reach_deg()
                half_width, half_height = screen.half_size_deg
                if across > half_width or up > half_height:
                    raise UserError(
                        f"'{each.name}' moves off the screen: after {age_s:.2f} s it reaches "
                        f"{across:.1f} by {up:.1f} degrees from the centre, and the screen ends at "
                        f"{half_width:.1f} by {half_height:.1f}. Slow it, start it further back, "
                        "or take it off sooner."
                    )


class WindowFrame:
    """Moves a pointer's samples so that a rule for a still window can judge them.

    A sample is turned as its pointer is, and then moved back by as far as the target had come.
    """

    def __init__(self, condition: Condition, target: Stimulus, courses: Courses) -> None:
        self._turn = condition.rotation_deg, condition.gain
        self._target, self._place = target, courses.of(target)
        self.moves = target.travels

    def sample(self, t: float, x: float, y: float) -> Point:
        """Where a device's sample is, from the target's point of view."""
        (x, y), (now_x, now_y) = turn(x, y, *self._turn), self._place(t)
        return x - now_x + self._target.x_deg, y - now_y + self._target.y_deg

    def on_screen(self, t: float, x: float, y: float) -> Point:
        """Where on the screen such a place was."""
        now_x, now_y = self._place(t)
        return x + now_x - self._target.x_deg, y + now_y - self._target.y_deg


class Crossing:
    """Watches for `needed` valid samples in a row on the other side of a window's edge.

    Give it a few samples from before `start` too, which say on which side the pointer began.
    """

    due = inf

    def __init__(self, target: Stimulus, start: float, needed: int) -> None:
        self.target, self._start, self._needed = target, start, needed
        self._began_inside: bool | None = None
        self._inside: bool | None = None
        self._in_a_row, self.time_s = 0, inf
        self.steady = self.under_way = False
        self.clear_until = start
        """No crossing can still be dated before this."""

    def add_sample(self, t: float, x: float, y: float) -> bool:
        """Add a sample. Returns whether the pointer has crossed, which it did at `time_s`."""
        inside = self.target.contains(x, y) if x == x else None
        if inside != self._inside:
            self._inside, self._in_a_row, self.time_s = inside, 0, max(t, self._start)
        self._in_a_row += 1
        sure = inside is not None and self._in_a_row >= self._needed
        if sure and (self._began_inside is None or t <= self._start):
            self._began_inside = inside
        self.under_way = inside is not None and self._began_inside not in (inside, None)
        self.steady = sure and not self.under_way
        self.clear_until = self.time_s if self.under_way else max(t, self._start)
        return sure and self.under_way

    def stays_steady(self, x: float, y: float) -> bool:
        """Which samples of an array would change nothing, while it is `steady`."""
        return self.target.contains(x, y) == self._inside
