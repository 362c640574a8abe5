"""What the real screen and the simulated one both offer."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from hardware.scene import Scene, Stimulus
from hardware.signals import Emit


class Display(Protocol):
    """An open screen. Any thread may call it, including the one that `emit` is called on."""

    refresh_hz: float
    """Measured if flips wait for the refresh. If not, the configured rate, which paces them."""
    waits_for_refresh: bool
    light_delay_ms: tuple[float, float, float] | None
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
