"""The PsychoPy window. Only the display process imports this."""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pyglet
from PIL import Image
from psychopy import visual
from psychopy.visual.shape import BaseShapeStim

from hardware.clock import now
from hardware.display.colours import rgb
from hardware.display.config import ScreenConfig
from hardware.display.pictures import check_drawable, pixels_of
from hardware.errors import DeviceError
from hardware.scene import Scene, Stimulus

Kind = Literal["down", "move", "up"]

_TURN = np.linspace(0, 2 * np.pi, 96, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
_SQUARE = np.array([(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)])
_KEPT = 256


def _check_monitor(monitor: int) -> None:
    """PsychoPy would quietly use the operator's monitor in place of a missing one."""
    display = pyglet.canvas.get_display()
    count = len(display.get_screens())
    if sys.platform == "linux":
        count = max(count, pyglet.libs.x11.xlib.XScreenCount(display._display))
    if monitor >= count:
        raise DeviceError(
            f"[screen] monitor is {monitor}, but this computer has {count}, numbered from 0. "
            "Connect the animal's monitor, or correct the rig file."
        )


class Window:
    """Draws scenes, and passes presses to `on_touch` in pixels from the bottom left."""

    def __init__(self, config: ScreenConfig, full_screen: bool) -> None:
        _check_monitor(config.monitor)
        self.on_touch: Callable[[Kind, float, float], None] = lambda *_: None
        self.needs_redraw = True
        self._config = config
        self._queued = 0
        self._win = visual.Window(
            size=config.size_px,
            screen=config.monitor,
            fullscr=full_screen,
            allowGUI=not full_screen,
            title="choicerig",
            units="norm",  # unlike pixels, these mean the same on a high-density screen
            color=rgb(config.background),
            colorSpace="rgb255",
            winType="pyglet",
            checkTiming=False,  # it would write on the animal's screen
            gammaErrorPolicy="ignore",
            autoLog=False,
        )
        self._handle = self._win.winHandle
        real = tuple(map(int, self._win.frameBufferSize))
        if full_screen and real != config.size_px:
            raise DeviceError(
                f"Monitor {config.monitor} is {real[0]} x {real[1]} pixels, but [screen] size_px "
                f"is {list(config.size_px)}, so every angle would be wrong. Change the monitor's "
                "mode, or correct size_px or monitor."
            )
        self._win.mouseVisible = False
        self._take_events()
        self._shape = lru_cache(_KEPT)(self._make_shape)
        self._texture = lru_cache(_KEPT)(self._make_texture)
        self._patches = self._make_patches()
        # The first use of each kind of stimulus compiles its shaders.
        self.draw((Stimulus("", "circle"), Stimulus("", "picture")), True)
        self._win.clearBuffer()

    def preload(self, stimulus: Stimulus) -> None:
        check_drawable(stimulus, self._config)
        self._placed(stimulus).draw()
        self._win.clearBuffer()

    def draw(self, scene: Scene, patch_lit: bool) -> None:
        """Make a scene ready for the next flip."""
        self.needs_redraw = False
        for stimulus in scene:
            self._placed(stimulus).draw()
        if self._patches:
            self._patches[patch_lit].draw()
        pyglet.gl.glFinish()

    def flip(self) -> float:
        """Show what was drawn, and say when, on our clock."""
        self._win.flip()
        return now()

    def capture(self, scene: Scene, patch_lit: bool) -> np.ndarray:
        """A scene's pixels. It is drawn again, since not every driver can read the front buffer."""
        self.draw(scene, patch_lit)
        pixels = np.asarray(self._win._getFrame(buffer="back"))
        self._win.clearBuffer()
        return pixels

    def dispatch_events(self) -> None:
        self._handle.dispatch_events()

    def event_socket(self) -> int | None:
        """A descriptor that becomes readable with the next event, if waiting on one is safe now."""
        if sys.platform == "linux":
            # An event that Xlib has already read wakes nobody. Some stay in its queue for good.
            before, self._queued = (
                self._queued,
                pyglet.libs.x11.xlib.XQLength(self._handle._x_display),
            )
            if self._queued == before:
                return int(self._handle.display.fileno())
        return None

    def _take_events(self) -> None:
        handle = self._handle
        width, height = self._config.size_px

        def report(kind: Kind, x: int, y: int, buttons: int) -> None:
            if buttons & pyglet.window.mouse.LEFT:
                self.on_touch(kind, x * width / int(handle.width), y * height / int(handle.height))

        # PsychoPy's handlers keep only the present state, in which a quick tap leaves no trace.
        handle.on_mouse_press = lambda x, y, button, _: report("down", x, y, button)
        handle.on_mouse_drag = lambda x, y, _dx, _dy, buttons, _: report("move", x, y, buttons)
        handle.on_mouse_release = lambda x, y, button, _: report("up", x, y, button)
        handle.on_expose = lambda: setattr(self, "needs_redraw", True)
        for ignored in ("on_key_press", "on_text", "on_text_motion", "on_close"):
            setattr(handle, ignored, lambda *_: pyglet.event.EVENT_HANDLED)

    def _outline(self, stimulus: Stimulus) -> np.ndarray:
        """A stimulus's corners, from -1 to 1 across the window, each placed by the tangent."""
        width_deg = stimulus.width_deg if stimulus.shape == "bar" else stimulus.size_deg
        unit = _CIRCLE if stimulus.shape == "circle" else _SQUARE
        corners = unit * (width_deg / 2, stimulus.size_deg / 2) + (stimulus.x_deg, stimulus.y_deg)
        pixels = self._config.distance_px * np.tan(np.radians(corners.clip(-89, 89)))
        return np.asarray(2 * pixels / self._config.size_px)

    def _placed(self, stimulus: Stimulus) -> Any:
        if stimulus.shape not in ("picture", "image"):
            return self._shape(stimulus)
        texture = self._texture(Stimulus("", stimulus.shape, source=stimulus.source))
        low, _, high, _ = self._outline(stimulus)
        texture.pos, texture.size = (low + high) / 2, high - low
        return texture

    def _polygon(self, vertices: np.ndarray, colour: str) -> Any:
        return BaseShapeStim(
            self._win,
            vertices=vertices,
            size=1,
            fillColor=rgb(colour),
            lineColor=None,
            colorSpace="rgb255",
            interpolate=False,
            autoLog=False,
        )

    def _make_shape(self, stimulus: Stimulus) -> Any:
        return self._polygon(self._outline(stimulus), stimulus.colour)

    def _make_texture(self, stimulus: Stimulus) -> Any:
        pixels = Image.fromarray(pixels_of(stimulus))
        return visual.ImageStim(self._win, pixels, size=1, interpolate=True, autoLog=False)

    def _make_patches(self) -> list[Any]:
        corner = self._config.photodiode
        if corner == "none":
            return []
        half = self._config.photodiode_px / np.array(self._config.size_px)
        side = np.array([1 if "right" in corner else -1, 1 if "top" in corner else -1])
        vertices = side * (1 - half) + _SQUARE * half
        return [self._polygon(vertices, colour) for colour in ("black", "white")]
