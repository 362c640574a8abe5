"""The display process. It draws only when a scene changes, and otherwise sleeps on its inputs."""

import gc
import os
import time
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Literal

from hardware.clock import now
from hardware.display.config import ScreenConfig
from hardware.display.frames import FrameClock, measure_refresh
from hardware.errors import DeviceError
from hardware.scene import Scene
from hardware.signals import Touch

if TYPE_CHECKING:
    from hardware.display.window import Window

_POLL_S = 0.001
_IDLE_S = 0.25


def serve(pipe: Connection, replies: Connection, config: ScreenConfig, full_screen: bool) -> None:
    """Open the window, reply with its measured rate, and carry out requests until `close`."""
    # PsychoPy and the graphics driver print freely. Whatever matters goes back as an error.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    gc.disable()  # importing PsychoPy makes a great many objects, and no garbage
    try:
        from hardware.display.window import Window

        window = Window(config, full_screen)
        measured_hz = measure_refresh(window.flip)
    except DeviceError as error:
        replies.send(error)
        return
    except Exception as error:
        replies.send(
            DeviceError(
                f"PsychoPy could not open a window ({type(error).__name__}: {error}). It needs "
                "OpenGL: install the graphics driver and, on Debian or Ubuntu, libgl1, "
                "libgl1-mesa-dri and libglu1-mesa."
            )
        )
        return
    gc.freeze()
    gc.enable()
    replies.send(measured_hz)
    try:
        _Server(pipe, replies, config, window, measured_hz).run()
    except Exception as error:
        pipe.send(DeviceError(f"the display failed: {error}"))
    os._exit(0)  # unloading PsychoPy takes long, and saves nothing


class _Server:
    def __init__(
        self,
        pipe: Connection,
        replies: Connection,
        config: ScreenConfig,
        window: "Window",
        measured_hz: float | None,
    ) -> None:
        self._pipe, self._replies, self._config, self._window = pipe, replies, config, window
        self._paced = measured_hz is None
        self._frames = FrameClock(measured_hz or config.refresh_hz)
        self._scene: Scene = ()
        self._patch_lit = False
        self._flip_began_s: float | None = None

    def run(self) -> None:
        window = self._window
        while True:
            window.dispatch_events()
            if not self._pipe.poll():
                if window.needs_redraw:
                    window.draw(self._scene, self._patch_lit)
                    self._flip()
                self._sleep(_IDLE_S, self._pipe)
                continue
            match self._pipe.recv():
                case ("show", scene_id, scene, asked_s):
                    self._show(scene_id, scene, asked_s)
                case ("ping",):
                    self._pipe.send(None)
                case ("start",):
                    window.on_touch = self._touched
                case ("preload", stimulus):
                    try:
                        window.preload(stimulus)
                        self._replies.send(None)
                    except DeviceError as error:
                        self._replies.send(error)
                case ("capture",):
                    self._replies.send(window.capture(self._scene, self._patch_lit))
                case ("close",):
                    return

    def _sleep(self, limit_s: float, *pipes: Connection) -> None:
        """Wait for a request or a window event, or poll where events cannot be waited on."""
        events = self._window.event_socket()
        if events is not None and limit_s > _POLL_S:
            wait([*pipes, events], limit_s - _POLL_S)  # it rounds up to a millisecond
        elif pipes:
            wait(pipes, _POLL_S)
        else:
            time.sleep(min(limit_s, _POLL_S))

    def _show(self, scene_id: int, scene: Scene, asked_s: float) -> None:
        due_s = self._frames.next_refresh_s()
        self._scene, self._patch_lit = scene, not self._patch_lit
        self._window.draw(scene, self._patch_lit)
        while self._paced and (left_s := due_s - now()) > 0:
            self._sleep(left_s)
            self._window.dispatch_events()
        self._pipe.send(self._frames.flipped(scene_id, asked_s, self._flip()))

    def _flip(self) -> float:
        # A press made during a flip is read only after it. Dating it from the flip's start keeps
        # it from counting as an answer to a scene that was not yet there.
        self._flip_began_s = now()
        time_s = self._window.flip()
        self._window.dispatch_events()
        self._flip_began_s = None
        return time_s

    def _touched(self, kind: Literal["down", "move", "up"], x_px: float, y_px: float) -> None:
        width, height = self._config.size_px
        x_deg, y_deg = self._config.px_to_deg(x_px - width / 2, y_px - height / 2)
        self._pipe.send(Touch(self._flip_began_s or now(), kind, x_deg, y_deg, x_px, y_px))
