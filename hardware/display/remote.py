"""The controller's side of the display process."""

import multiprocessing
import pickle
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from msgspec import msgpack

from hardware.child import spawn
from hardware.clock import now
from hardware.desktop.window import KEYS
from hardware.display import Display, Photodiode
from hardware.display.config import ScreenConfig
from hardware.display.frames import is_rate
from hardware.display.light import require_light
from hardware.display.server import serve
from hardware.display.shared import SharedState
from hardware.errors import DeviceError
from hardware.readers import start_reader
from hardware.scene import Scene, Stimulus
from hardware.signals import Emit, Link


class _Process:
    """A process that loads PsychoPy and waits for its settings."""

    def __init__(self) -> None:
        # Replies have a pipe of their own, so that a caller never waits on the thread in `emit`.
        self.replies, theirs = multiprocessing.Pipe(duplex=False)
        self.shared = SharedState()
        with theirs:
            self.child = spawn(serve, theirs, self.shared)


_spare: list[_Process] = []
_PIPE_BYTES = 4096
"""An empty pipe takes this much without making its writer wait, on every system."""
_encode = msgpack.Encoder(enc_hook=lambda v: v.item() if hasattr(v, "item") else str(v)).encode
"""For a scene this is quicker than pickle. The hook takes NumPy's numbers, and paths."""
_OPEN_S = 120.0
_REPLY_S = 20.0
_PING_S = 0.25
_HUNG_AFTER_PINGS = 10
"""Counted, not timed, so that suspending the whole program is not taken for a hang."""


def check_timing(config: ScreenConfig, measured_hz: float | None) -> None:
    """Refuse a screen whose flip times would be wrong."""
    if measured_hz is None:
        raise DeviceError(
            "The screen's flips do not wait for its refresh, so stimulus times would be wrong. "
            "Turn vertical sync on, and triple buffering and variable refresh off; use full screen "
            "on a monitor, not a remote desktop. Or fit a photodiode, which then measures them."
        )
    if not is_rate(measured_hz, config.refresh_hz):
        raise DeviceError(
            f"The screen refreshes at {measured_hz:.1f} Hz, but [screen] refresh_hz is "
            f"{config.refresh_hz:g}. Change the monitor's mode, or the rig file."
        )


@contextmanager
def spare_process() -> Iterator[None]:
    """Have a process ready for the next RemoteDisplay, and end it if none takes it."""
    if not _spare:
        _spare.append(_Process())
    try:
        yield
    finally:
        while _spare:
            _spare.pop().child.stop()


class RemoteDisplay(Display):
    """A PsychoPy window in a child process. Nothing that happens to it can block `show`."""

    def __init__(
        self, config: ScreenConfig, bench: bool, beside_px: int, photodiode: Photodiode | None
    ) -> None:
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._posting, self._posted = threading.Lock(), 0
        self._scratch_pipe = multiprocessing.Pipe(duplex=False)
        self._closed = False
        self._emit: Emit | None = None
        self._failure: Link | None = None
        self._asking = threading.Lock()
        process = _spare.pop() if _spare else _Process()
        self._child, self._replies, self._shared = process.child, process.replies, process.shared
        self._post((config, bench, beside_px))
        self.pid = self._child.process.pid
        start_reader("display out", self._send, self._on_lost, ["display"])
        try:
            measured_hz: float | None = self._reply(_OPEN_S)
            self.waits_for_refresh = measured_hz is not None
            self.refresh_hz = measured_hz or config.refresh_hz
            if bench:
                return
            if measured_hz is None and photodiode and config.photodiode != "none":
                self.light_delay_ms = require_light(config, self, photodiode)
            else:
                check_timing(config, measured_hz)
        except BaseException:
            self.close()
            raise

    def start(self, emit: Emit) -> None:
        listening, self._emit = self._emit is not None, emit
        self._post(("start",))
        if self._failure:  # before the reader starts, or a loss that it finds is reported twice
            emit(self._failure)
        if not listening:
            start_reader("display", self._listen, self._on_lost)

    def watch_keys(self, inputs: Mapping[str, str]) -> None:
        for key in inputs.keys() - KEYS:
            named = ", ".join(each for each in KEYS if len(each) > 1)
            raise DeviceError(
                f"The input {inputs[key]} has the key '{key}'. "
                f"Use a small letter, a digit, or one of {named}."
            )
        self._post(("keys", dict(inputs)))

    def prepare(self, stimuli: Iterable[Stimulus]) -> None:
        self._post(("prepare", tuple(stimuli)))

    def preload(self, stimuli: Iterable[Stimulus]) -> None:
        for stimulus in dict.fromkeys(stimuli):
            with self._asking:
                self._post(("preload", stimulus))
                self._reply(_REPLY_S)

    def show(self, scene_id: int, scene: Scene) -> None:
        self._post(("show", scene_id, _encode(scene), now()))

    def warm_up(self, scene: Scene) -> None:
        reader, writer = self._scratch_pipe
        with self._posting, suppress(OSError):
            writer.send_bytes(pickle.dumps(("warm", 0, _encode(scene), now())))
            reader.recv_bytes()

    def point(self, kind: str, x_deg: float, y_deg: float) -> None:
        self._shared.write(kind, x_deg, y_deg)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._post(("close",))
            self._outbox.put(None)
            self._child.stop(wait_s=0.5)

    def _post(self, request: tuple[Any, ...]) -> None:
        """Send a request from this thread if that cannot block, since waking another is slow."""
        message = pickle.dumps(request)
        with self._posting:
            self._posted += 1
            if self._posted == self._shared.taken.value + 1 and len(message) < _PIPE_BYTES:
                with suppress(OSError):  # `_listen` reports the death
                    self._child.pipe.send_bytes(message)
            else:
                self._outbox.put(message)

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
                self._child.pipe.send_bytes(message)

    def _listen(self) -> None:
        assert self._emit is not None
        pipe, unanswered = self._child.pipe, 0
        cause = "the display process hangs"
        while unanswered <= _HUNG_AFTER_PINGS:
            try:
                if not pipe.poll(_PING_S):
                    if not self._asking.locked():  # a request has its own, longer limit
                        unanswered += 1
                        self._post(("ping",))
                    continue
                signal, unanswered = pipe.recv(), 0
            except (EOFError, OSError):
                cause = "the display process ended"
                break
            if isinstance(signal, DeviceError):
                cause = str(signal)
                break
            if signal is not None and not self._closed:
                self._emit(signal)
        self._on_lost(Link("display", False, cause))

    def _on_lost(self, failure: Link) -> None:
        if not self._closed and not self._failure:
            self._failure = failure
            self._child.process.kill()  # or it might wake up and show a scene long out of date
            if self._emit is not None:
                self._emit(failure)
