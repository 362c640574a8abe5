"""The controller's side of the display process."""

import multiprocessing
import threading
from collections.abc import Iterable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from hardware.child import spawn
from hardware.clock import now
from hardware.display.config import ScreenConfig
from hardware.display.server import serve
from hardware.errors import DeviceError
from hardware.scene import Scene, Stimulus
from hardware.signals import Emit, Link

if TYPE_CHECKING:
    import numpy as np

_OPEN_S = 120.0
_REPLY_S = 20.0
_PING_S = 0.25
_HUNG_AFTER_PINGS = 10
"""Counted, not timed, so that suspending the whole program is not taken for a hang."""
_RATE_TOLERANCE = 0.02


def check_timing(config: ScreenConfig, measured_hz: float | None) -> None:
    """Refuse a screen whose flip times would be wrong."""
    if measured_hz is None:
        raise DeviceError(
            "The screen's flips do not wait for its refresh, so stimulus times would be wrong. "
            "Turn vertical sync on, and triple buffering, variable refresh and the desktop's "
            "compositor off; use full screen on a monitor, not a remote or virtual desktop."
        )
    if abs(measured_hz / config.refresh_hz - 1) > _RATE_TOLERANCE:
        raise DeviceError(
            f"The screen refreshes at {measured_hz:.1f} Hz, but [screen] refresh_hz is "
            f"{config.refresh_hz:g}. Change the monitor's mode, or the rig file."
        )


class RemoteDisplay:
    """A PsychoPy window in a child process. Nothing that happens to it can block `show`."""

    def __init__(self, config: ScreenConfig, bench: bool) -> None:
        self._outbox: SimpleQueue[tuple[Any, ...] | None] = SimpleQueue()
        self._closed = False
        self._asking = threading.Lock()
        # Replies have a pipe of their own, so that a caller never waits on the thread in `emit`.
        self._replies, theirs = multiprocessing.Pipe(duplex=False)
        full_screen = not bench if config.full_screen is None else config.full_screen
        self._child = spawn(serve, theirs, config, full_screen)
        theirs.close()
        threading.Thread(target=self._send, name="display out", daemon=True).start()
        try:
            measured_hz: float | None = self._reply(_OPEN_S)
            if not bench:
                check_timing(config, measured_hz)
        except BaseException:
            self.close()
            raise
        self.waits_for_refresh = measured_hz is not None
        self.refresh_hz = measured_hz or config.refresh_hz
        self.pid = self._child.process.pid

    def start(self, emit: Emit) -> None:
        self._outbox.put(("start",))
        threading.Thread(target=self._listen, args=(emit,), name="display", daemon=True).start()

    def preload(self, stimuli: Iterable[Stimulus]) -> None:
        for stimulus in dict.fromkeys(stimuli):
            self._ask("preload", stimulus)

    def show(self, scene_id: int, scene: Scene) -> None:
        self._outbox.put(("show", scene_id, scene, now()))

    def capture(self) -> "np.ndarray":
        pixels: np.ndarray = self._ask("capture")
        return pixels

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._outbox.put(("close",))
            self._outbox.put(None)
            self._child.stop(wait_s=0.5)

    def _ask(self, *request: Any) -> Any:
        with self._asking:
            self._outbox.put(request)
            return self._reply(_REPLY_S)

    def _reply(self, wait_s: float) -> Any:
        try:
            if not self._replies.poll(wait_s):
                self._child.process.kill()
                raise DeviceError("The display process hangs. Check the graphics driver.")
            reply = self._replies.recv()
        except (EOFError, OSError):
            raise DeviceError("The display process ended. Check the graphics driver.") from None
        if isinstance(reply, DeviceError):
            raise reply
        return reply

    def _send(self) -> None:
        with suppress(OSError):  # `_listen` reports the death
            while message := self._outbox.get():
                self._child.pipe.send(message)

    def _listen(self, emit: Emit) -> None:
        pipe, unanswered, cause = self._child.pipe, 0, "the display process hangs"
        while unanswered <= _HUNG_AFTER_PINGS:
            try:
                if not pipe.poll(_PING_S):
                    if not self._asking.locked():  # a request has its own, longer limit
                        unanswered += 1
                        self._outbox.put(("ping",))
                    continue
                signal, unanswered = pipe.recv(), 0
            except (EOFError, OSError):
                cause = "the display process ended"
                break
            if isinstance(signal, DeviceError):
                cause = str(signal)
                break
            if signal is not None and not self._closed:
                emit(signal)
        if not self._closed:
            self._child.process.kill()  # or it might wake up and show a scene long out of date
            emit(Link("display", False, cause))
