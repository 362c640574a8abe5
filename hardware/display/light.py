"""The delay from a flip to the light, as a photodiode on the patch measures it."""

import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from random import Random
from statistics import median

from hardware.clock import now
from hardware.display import Display, Photodiode
from hardware.display.config import ScreenConfig
from hardware.errors import DeviceError
from hardware.signals import Flip, Link, Signal

_FLIPS = 20
_EDGE_S = 0.5
_FLIP_S = 5.0
_SETTLE_S = 0.04
LATE_FRAMES = 3
_UNEVEN_FRAMES = 1.5
"""A flip that does not wait is shown at some time within a frame, and the rest is for jitter."""


def measure_light(config: ScreenConfig, display: Display, edges: Photodiode) -> list[float]:
    """The delays, in milliseconds, of flips that are begun all through the frame."""
    signals: SimpleQueue[Signal] = SimpleQueue()
    display.start(signals.put)
    edges()
    delays_ms, missed, random = [], 0, Random(0)
    for scene in range(_FLIPS):
        time.sleep(_SETTLE_S + random.random() / display.refresh_hz)
        before = len(edges())
        display.show(scene, ())
        flip_s = _flipped(signals)
        while not (fresh := edges()[before:]) and now() < flip_s + _EDGE_S:
            time.sleep(0.005)
        if fresh:
            delays_ms.append(1000 * (fresh[0] - flip_s))
        elif (missed := missed + 1) > 1:
            raise DeviceError(
                "The photodiode misses the patch. Fix it over the screen's "
                f"{config.photodiode.replace('_', ' ')} corner, and set its threshold between "
                "black and white."
            )
    return delays_ms


def require_light(
    config: ScreenConfig, display: Display, photodiode: Photodiode
) -> tuple[float, float, float]:
    """The least, median and greatest delay. Refuses flips that say too little about the light."""
    delays_ms = measure_light(config, display, photodiode)
    low, usual, high = min(delays_ms), median(delays_ms), max(delays_ms)
    frame_ms = 1000 / display.refresh_hz
    on_time = -frame_ms / 2 <= usual <= LATE_FRAMES * frame_ms
    if not on_time or high - low > _UNEVEN_FRAMES * frame_ms:
        raise DeviceError(
            f"The screen's flips do not wait for its refresh, and the light follows them by "
            f"{low:.0f} to {high:.0f} ms, which is too late or uneven. Turn vertical sync on, and "
            "triple buffering and the monitor's picture processing off."
        )
    return low, usual, high


def _flipped(signals: "SimpleQueue[Signal]") -> float:
    why = "check the graphics driver"
    with suppress(Empty):
        while not isinstance(signal := signals.get(timeout=_FLIP_S), Link):
            if isinstance(signal, Flip):
                return signal.time_s
        why = signal.detail
    raise DeviceError(f"The display stopped flipping: {why}.")
