"""Reading the operator's keys from a terminal, and writing to it, without ever waiting for it."""

import ctypes
import io
import os
import select
import signal
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from queue import Full, Queue
from time import sleep
from typing import TextIO

from hardware.desktop import DLLS

Typed = Callable[[], str]

INPUT_RECORD = struct.Struct("<H2xi6xH4x")
"""Of a Windows console's record: its type, whether a key went down, and the key's character."""
_KEY_EVENT = 1
_STD_INPUT_HANDLE = -10
_ENABLE_QUICK_EDIT_MODE, _ENABLE_EXTENDED_FLAGS = 0x40, 0x80
_CTRL_CLOSE_EVENT, _CLOSE_S = 2, 5
"""Windows gives a process this long once its terminal is closed. Later events are log-offs."""
_MOST_WAITING_WRITES = 10_000


@cache
def treat_closing_as_break() -> object:
    """On Windows, have this process get SIGBREAK when its terminal closes, and time to act."""
    if sys.platform != "win32":
        return None

    def handle(event: int) -> bool:
        if closing := event >= _CTRL_CLOSE_EVENT:
            signal.raise_signal(signal.SIGBREAK)
            sleep(_CLOSE_S)  # Windows ends the process as soon as this returns
        return closing

    handler = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)(ctypes.c_int, ctypes.c_uint)(handle)
    DLLS.kernel32.SetConsoleCtrlHandler(handler, True)
    return handler  # which the cache keeps alive


def terminal_keys() -> AbstractContextManager[Typed | None]:
    """Gives a function that returns what has been typed and never waits; None with no terminal."""
    if not (sys.stdin and sys.stdin.isatty()):
        return nullcontext()
    return console_keys() if sys.platform == "win32" else _tty_keys(sys.stdin.fileno())


@contextmanager
def console_keys() -> Iterator[Typed | None]:
    """The keys of a Windows console. `msvcrt` would give Insert as "à" and then "R"."""
    kernel32, mode = DLLS.kernel32, ctypes.c_uint32()
    console = ctypes.c_void_p(kernel32.GetStdHandle(_STD_INPUT_HANDLE))
    if not kernel32.GetConsoleMode(console, ctypes.byref(mode)):  # NUL claims to be a terminal
        yield None
        return

    def typed() -> str:
        count = ctypes.c_uint32()
        kernel32.GetNumberOfConsoleInputEvents(console, ctypes.byref(count))
        if not count.value:
            return ""
        records = ctypes.create_string_buffer(count.value * INPUT_RECORD.size)
        kernel32.ReadConsoleInputW(console, records, count.value, ctypes.byref(count))
        read = INPUT_RECORD.iter_unpack(records.raw[: count.value * INPUT_RECORD.size])
        return "".join(chr(key) for kind, down, key in read if kind == _KEY_EVENT and down and key)

    # With Quick Edit, a click starts a selection, which swallows the next key.
    kernel32.SetConsoleMode(console, mode.value & ~_ENABLE_QUICK_EDIT_MODE | _ENABLE_EXTENDED_FLAGS)
    try:
        yield typed
    finally:
        kernel32.SetConsoleMode(console, mode.value)


@contextmanager
def _tty_keys(tty_fd: int) -> Iterator[Typed | None]:
    if sys.platform == "win32":
        raise NotImplementedError
    import termios
    import tty

    in_front = False  # a background job would be stopped, and one under setsid has no terminal
    with suppress(OSError):
        in_front = os.tcgetpgrp(tty_fd) == os.getpgrp()
    if not in_front:
        yield None
        return

    def typed() -> str:
        with suppress(OSError):
            if select.select([tty_fd], [], [], 0)[0]:
                return os.read(tty_fd, 1024).decode(errors="ignore")
        return ""

    before = termios.tcgetattr(tty_fd)
    tty.setcbreak(tty_fd)
    # Ctrl-Z would freeze the controller in the middle of a trial, and Ctrl-S its messages.
    attributes = termios.tcgetattr(tty_fd)
    attributes[0] &= ~termios.IXON
    attributes[-1][termios.VSUSP] = os.fpathconf(tty_fd, "PC_VDISABLE")
    termios.tcsetattr(tty_fd, termios.TCSANOW, attributes)
    try:
        yield typed
    finally:
        with suppress(termios.error):
            termios.tcflush(tty_fd, termios.TCIFLUSH)
            termios.tcsetattr(tty_fd, termios.TCSANOW, before)


class _QueuedStream(io.TextIOBase):
    def __init__(self, stream: TextIO, writes: "Queue[tuple[TextIO, str] | None]") -> None:
        self._stream, self._writes = stream, writes

    def write(self, text: str) -> int:
        with suppress(Full):
            self._writes.put_nowait((self._stream, text))
        return len(text)

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()


@contextmanager
def queued_output() -> Iterator[None]:
    """Have a thread do the writing for every `print`, so that a stuck terminal stops nothing.

    Leaving waits until all is written. Text beyond 10,000 waiting writes is dropped.
    """
    writes: Queue[tuple[TextIO, str] | None] = Queue(_MOST_WAITING_WRITES)

    def write() -> None:
        while waiting := writes.get():
            stream, text = waiting
            with suppress(OSError, ValueError):  # a session outlives its terminal
                stream.write(text)
                stream.flush()

    writer = threading.Thread(target=write, name="terminal", daemon=True)
    writer.start()
    out, errors = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = _QueuedStream(out, writes), _QueuedStream(errors, writes)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = out, errors
        writes.put(None)
        writer.join()
