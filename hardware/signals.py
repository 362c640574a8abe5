"""What drivers tell the controller. Every time is in seconds on LSL's `local_clock`."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple


class Flip(NamedTuple):
    """The scene with this id reached the screen, `dropped` frames later than it could have."""

    scene: int
    time_s: float
    dropped: int = 0


class Touch(NamedTuple):
    """One report from a touchscreen or mouse. Only a fresh press is `down`."""

    time_s: float
    kind: Literal["down", "move", "up"]
    x_deg: float
    y_deg: float
    raw_x: float
    raw_y: float


class Delivery(NamedTuple):
    """The one final word on a reward. `refused` means that certainly nothing flowed."""

    reward: int
    status: Literal["confirmed", "refused", "unknown"]
    detail: str = ""


class Link(NamedTuple):
    """A device was lost, or is back."""

    device: Literal["gaze", "touch", "reward", "display", "sound"]
    up: bool
    detail: str = ""


Signal = Flip | Touch | Delivery | Link

Emit = Callable[[Signal], None]
"""Called on a driver's reader thread, with none of the driver's locks held: the controller decides
on that thread, and may call straight back into any driver."""

OnSample = Callable[[float, float, float, Sequence[float]], bool | None]
"""Takes a gaze sample: its time, x and y in degrees (NaN for a lost eye), and every raw channel.

It returns True when the next sample is urgent, to have the reader stay awake for it.
"""
