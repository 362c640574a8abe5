"""The display process. It draws when a scene changes or moves, and otherwise sleeps."""

import gc
import os
import sys
import time
import traceback
from ctypes import CDLL
from math import inf
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any

from msgspec import msgpack

from hardware.clock import now
from hardware.desktop import use_true_pixels
from hardware.display.checks import check_drawable
from hardware.display.frames import DrawingMargin, FrameClock
from hardware.display.record import Drawing, FrameRecord
from hardware.display.shared import SharedState
from hardware.errors import DeviceError
from hardware.priority import set_real_time, set_thread_real_time
from hardware.scene import Scene
from hardware.signals import Link, Reading, Touch, TouchKind

if TYPE_CHECKING:
    from hardware.display.window import StimulusWindow

_POLL_S = 0.001
_BUSY_S = 0.005
_CHECK_EVERY_S = 0.05
_KEEP_AWAKE_S = 20.0
_SWAP_AHEAD_S = 0.006
"""A moving scene's swap is asked for this long before the refresh."""
_REDRAW_S = 0.003
"""A request that comes later than this before that swap waits for the next one."""
_SWITCH_S = 0.0005
_M_MMAP_THRESHOLD, _LARGE_BYTES = -3, 256 << 10


def serve(pipe: Connection, replies: Connection, shared: SharedState) -> None:
    """Load PsychoPy, open the window once told how, reply with its rate, and take requests."""
    # PsychoPy and the graphics driver print freely. That is for the log, and not the terminal.
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    gc.disable()  # importing PsychoPy makes a great many objects, and no garbage
    try:
        use_true_pixels()
        # On Linux a driver that spins while it waits must not get ahead of the desktop's programs.
        if sys.platform == "win32":
            set_real_time(True)
        from hardware.display.window import StimulusWindow

        window = StimulusWindow(*pipe.recv())
        shared.taken.value += 1
        measured_hz = window.measure()
    except DeviceError as error:
        replies.send(error)
        return
    except Exception as error:
        traceback.print_exc()
        why = (
            f"PsychoPy could not open a window ({type(error).__name__}: {error}). It needs OpenGL: "
            "install the graphics driver and, on Debian or Ubuntu, libgl1, libgl1-mesa-dri and "
            "libglu1-mesa."
        )
        replies.send(DeviceError(why))
        return
    if sys.platform == "linux" and hasattr(libc := CDLL(None), "mallopt"):
        # Freed pictures would leave holes in the heap, and the process would grow with each one.
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
    gc.freeze()
    gc.enable()
    sys.setswitchinterval(_SWITCH_S)  # so that loading holds up no frame
    replies.send(measured_hz)
    try:
        _Server(pipe, replies, window, shared).run()
    except Exception as error:
        traceback.print_exc()
        pipe.send(DeviceError(f"the display failed: {error}"))
    os._exit(0)  # unloading PsychoPy takes long, and saves nothing


class _Server:
    """The display process's main loop."""

    def __init__(
        self, pipe: Connection, replies: Connection, window: "StimulusWindow", shared: SharedState
    ) -> None:
        self._pipe, self._replies, self._window, self._shared = pipe, replies, window, shared
        self._loader = window.drawer.loader
        self._clock = FrameClock(window.refresh_hz, waits=window.waits)
        self._decode = msgpack.Decoder(Scene).decode
        self._scene: Scene = ()
        self._margin = DrawingMargin(window.refresh_hz, waits=window.waits)
        self._record = FrameRecord(pipe.send)
        self._patch_lit = self._urgent = self._follows = False
        self._flip_began_s: float | None = None
        self._keys: dict[str, str] = {}
        self._held: dict[str, bool] = {}
        self._problem = ""
        self._next_check_s = inf
        self._wake_s = 0.0

    def run(self) -> None:
        window = self._window
        while True:
            window.native.dispatch_events()
            if self._pipe.poll():
                if (request := self._pipe.recv()) == ("close",):
                    return
                self._shared.taken.value += 1
                self._handle_request(request)
                continue
            self._watch_desktop()
            if self._record.onsets or window.needs_redraw:
                self._redraw()
                self._loader.upload_one()
            elif not self._loader.upload_one():
                busy = self._loader.busy or self._keys
                self._sleep(_BUSY_S if busy else _CHECK_EVERY_S, until_request=True)

    def _handle_request(self, request: tuple[Any, ...]) -> None:
        match request:
            case ("show", scene_id, scene, asked_s):
                self._show(scene_id, self._decode(scene), asked_s)
            case ("prepare", stimuli):
                self._loader.prepare(stimuli)
            case ("ping",):
                self._pipe.send(None)
            case ("start",):
                self._window.native.on_touch = self._touched
                self._problem = ""
                self._next_check_s = 0.0
                self._held = {}
            case ("keys", keys):
                self._keys = keys
            case ("preload", stimulus):
                try:
                    check_drawable((stimulus,), self._window.config)
                    self._window.draw((stimulus,), [0], {}, self._patch_lit)
                    self._loader.load(stimulus)
                    self._replies.send(None)
                except DeviceError as error:
                    self._replies.send(error)

    def _watch_desktop(self) -> None:
        """Once started, report the watched keys, and whether the window can be seen."""
        if now() >= self._wake_s:
            self._wake_s = now() + _KEEP_AWAKE_S
            self._window.native.keep_awake()
        for key, name in self._keys.items() if self._next_check_s < inf else ():
            if (held := self._window.native.key_is_down(key)) != self._held.get(key):
                self._held[key] = held
                self._pipe.send(Reading(name, now(), float(held)))
        if now() >= self._next_check_s:
            self._next_check_s = now() + _CHECK_EVERY_S
            if (problem := self._window.visibility_problem()) != self._problem:
                self._problem, self._window.needs_redraw = problem, True
                self._pipe.send(Link("window", not problem, problem))

    def _sleep(self, limit_s: float, *, until_request: bool = False) -> None:
        """Wait for a request or a window event, or poll where events cannot be waited on."""
        pipes = [self._pipe] if until_request else []
        events = self._window.native.event_socket()
        if events is not None and limit_s > _POLL_S:
            wait([*pipes, events], limit_s - _POLL_S)  # it rounds up to a millisecond
        elif pipes and limit_s > _POLL_S:
            wait(pipes, _POLL_S)
        else:
            time.sleep(min(limit_s, _POLL_S))

    def _wait_until(self, end_s: float, *, yield_until_s: float = -inf) -> bool:
        """Wait, and return True, unless a request comes before `yield_until_s`."""
        while (left_s := end_s - now()) > 0:
            yielding = now() < yield_until_s
            if yielding and self._pipe.poll():
                return False
            self._sleep(left_s, until_request=yielding)
            self._window.native.dispatch_events()
        return True

    def _draw(self, frames: list[int], patch_lit: bool) -> Drawing:
        """Draw the scene, with whatever follows a pointer at its newest position."""
        pointers = self._shared.read() if self._follows else {}
        rate_hz = self._window.refresh_hz
        places = {
            n: each.place(frames[n] / rate_hz, pointers.get(each.motion.pointer, (0.0, 0.0)))
            for n, each in enumerate(self._scene)
            if each.travels
        }
        drawn = self._window.draw(self._scene, frames, places, patch_lit)
        return Drawing(drawn, places, late=drawn != frames)

    def _present(self, *, new_scene: bool) -> tuple[float, Drawing] | None:
        """Draw the next frame and flip. A redraw gives way to a request, while there is time.

        A scene that follows a pointer is drawn as late as is safe, and any other at once.
        """
        due_s = self._clock.next_refresh_s(new_scene=new_scene)
        refresh = self._clock.frame_at(due_s)
        frames = self._record.frames(self._scene, refresh)
        flash = new_scene or any(self._record.new_slides(self._scene, frames))
        # A late start needs a punctual wake-up. Slow drawing must not keep a core from others.
        urgent = self._follows and self._margin.seconds < 0.5 / self._window.refresh_hz
        if urgent != self._urgent:
            set_thread_real_time(urgent)
            self._urgent = urgent
        begin_s = max(now(), due_s - self._margin.seconds) if self._follows else 0.0
        if not self._wait_until(begin_s, yield_until_s=-inf if new_scene else inf):
            return None
        drawing = self._draw(frames, self._patch_lit != flash)
        drawn_s = now()
        committed = new_scene or self._follows
        swap_s = due_s
        if self._window.waits:
            swap_s = 0.0 if committed else due_s - _SWAP_AHEAD_S
        if not self._wait_until(swap_s, yield_until_s=-inf if committed else swap_s - _REDRAW_S):
            self._window.needs_redraw = True
            return None
        time_s = self._flip()
        self._patch_lit ^= flash
        if self._follows:
            missed = self._clock.frame_at(time_s) > refresh
            self._margin.learn(drawn_s - begin_s, spare_s=due_s - drawn_s, missed=missed)
        return time_s, drawing

    def _show(self, scene_id: int, scene: Scene, asked_s: float) -> None:
        self._scene, self._follows = scene, any(each.motion.pointer for each in scene)
        shown = self._present(new_scene=True)
        assert shown
        time_s, drawing = shown
        flip = self._clock.flipped(scene_id, asked_s, time_s, was_moving=bool(self._record.onsets))
        self._record.new_scene(scene, flip, self._clock.frame, drawing)
        self._clock.dropped += drawing.late
        self._loader.showing(scene)

    def _redraw(self) -> None:
        if shown := self._present(new_scene=False):
            time_s, drawing = shown
            self._clock.redrawn(time_s, moving=bool(self._record.onsets))
            self._record.redrawn(time_s, self._clock.frame, drawing)
            self._clock.dropped += drawing.late

    def _flip(self) -> float:
        # A press made during a flip is read only after it. If the system does not say when it was
        # made, dating it from the flip's start keeps it from answering a scene not yet there.
        self._flip_began_s = now()
        time_s = self._window.flip()
        self._window.native.dispatch_events()
        self._flip_began_s = None
        return time_s

    def _touched(self, kind: TouchKind, x: int, y: int, age_s: float | None) -> None:
        time_s = (self._flip_began_s or now()) if age_s is None else now() - age_s
        native, (width, height) = self._window.native, self._window.config.size_px
        x_px, y_px = float(x * width / native.width), float(y * height / native.height)
        x_deg, y_deg = self._window.config.px_to_deg(x_px - width / 2, y_px - height / 2)
        self._pipe.send(Touch(time_s, kind, x_deg, y_deg, x_px, y_px))
