"""The animal's screen, drawn by PsychoPy in a process of its own."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from hardware.display.config import ScreenConfig
from hardware.errors import DeviceError
from hardware.scene import Scene, Stimulus
from hardware.signals import Emit

Photodiode = Callable[[], Sequence[float]]
"""Gives the time of each change of the light since it was first called."""
_connected: set[str] = set()
"""These X displays stay open: a bare server restarts when its last client leaves, and meanwhile
refuses the next."""


class Display:
    """An open screen, real or simulated. Any thread may call it, even from within `emit`."""

    refresh_hz: float
    """Measured if flips wait for the refresh. If not, the configured rate, which paces them."""
    waits_for_refresh = False
    light_delay_ms: tuple[float, float, float] | None = None
    """The least, median and greatest delay from flip to light, if opening had to measure it."""

    def start(self, emit: Emit) -> None:
        """Report flips, their frames and slides, and presses on the window to `emit`, from now on.

        The link "window" is down while the animal cannot see it. "display" is lost for good.
        """

    def watch_keys(self, inputs: Mapping[str, str]) -> None:
        """Report each of these keys as a Reading of the input that it maps to, once started."""

    def preload(self, stimuli: Iterable[Stimulus]) -> None:
        """Check stimuli and make them ready to be drawn anywhere. This blocks."""

    def prepare(self, stimuli: Iterable[Stimulus]) -> None:
        """Load what the next trial will show, wherever it shows it, without waiting."""

    def show(self, scene_id: int, scene: Scene) -> None:
        """Queue a scene, without waiting. Each is up for at least a frame, and gets one Flip."""

    def warm_up(self, scene: Scene) -> None:
        """Make the next `show` quicker, by running its code. Nothing reaches the screen."""

    def point(self, kind: str, x_deg: float, y_deg: float) -> None:
        """Give a pointer's newest valid position, for whatever follows it."""

    def close(self) -> None:
        """Close the window."""


def has_screen() -> bool:
    """Whether there is a desktop to open a window on."""
    if sys.platform != "linux":
        return True
    name = os.environ.get("DISPLAY", "")
    if name and name not in _connected:
        with suppress(OSError):
            x11 = ctypes.CDLL("libX11.so.6")
            x11.XOpenDisplay.restype = ctypes.c_void_p
            if x11.XOpenDisplay(None):
                _connected.add(name)
    return name in _connected


def loading_ahead(config: ScreenConfig) -> AbstractContextManager[None]:
    """Do the slow part of `open_display` meanwhile. Enter this from the main thread."""
    if config.driver == "simulated" or not has_screen():
        return nullcontext()
    from hardware.display.remote import spare_process

    return spare_process()


def open_display(
    config: ScreenConfig, *, bench: bool, beside_px: int = 0, photodiode: Photodiode | None = None
) -> Display:
    """Open the screen and measure it. Call this from the main thread.

    Flips that do not wait for the refresh are for a `bench`, where no real animal works, or must
    be measured by the `photodiode`. On a lone monitor, a bench's window leaves `beside_px` free.
    """
    if config.driver == "simulated":
        from hardware.display.simulator import SimulatedDisplay

        if not bench:
            raise DeviceError(
                "A real animal needs a real screen. Set [screen] driver = 'psychopy'."
            )
        return SimulatedDisplay(config)
    if not has_screen():
        raise DeviceError(
            "There is no screen to open the animal's window on. Run from the rig's desktop or set "
            "DISPLAY to it; on a bench, use xvfb-run or set [screen] driver = 'simulated'."
        )
    from hardware.display.remote import RemoteDisplay

    return RemoteDisplay(config, bench, beside_px, photodiode)
