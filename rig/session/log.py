"""log.txt: the warnings and tracebacks of every process of a session, and what the terminal said.

Log with the standard `logging` module, from any thread. Use INFO for what must not reach the
terminal when no session is running.
"""

import faulthandler
import logging
import threading
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any

from rig.session.disk import append

NAME = "log.txt"
MOST_WAITING = 10_000
"""Beyond this many unwritten records, the oldest are dropped."""
_MOST_BYTES = 20_000_000
_WRITE_EVERY_S = 0.1
_HEADING = "\n===== Run "
_logger = logging.getLogger(__name__)


class _Handler(logging.Handler):
    """Holds records in memory, for another thread to format and write once there is a file."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(name)s [%(threadName)s] %(message)s"))
        self.waiting = deque[logging.LogRecord](maxlen=MOST_WAITING)
        self.file: FileIO | None = None
        self.cleanup = ExitStack()
        self._written = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.waiting.append(record)

    def flush(self) -> None:
        while self.file and self.waiting and self._written < _MOST_BYTES:
            with suppress(Exception):  # a full disk, or a record that cannot be formatted
                text = f"{self.format(self.waiting.popleft())}\n".encode(errors="backslashreplace")
                self._written += len(text)
                append(self.file, text)


_handlers: list[_Handler] = []


@contextmanager
def collecting() -> Iterator[None]:
    """Collect this process's records, warnings and uncaught errors for `write_to`. It may nest."""
    if _handlers:
        yield
        return
    handler = _Handler()
    root = logging.getLogger()
    show_warning, show_error = warnings.showwarning, threading.excepthook

    def on_warning(message: Any, category: type[Warning], file: str, line: int, *more: Any) -> None:
        _logger.info("%s:%s: %s: %s", file, line, category.__name__, message)
        show_warning(message, category, file, line, *more)

    def on_error(raised: threading.ExceptHookArgs) -> None:
        _logger.info("A thread failed.", exc_info=raised.exc_value)
        show_error(raised)

    for package in ("rig", "hardware"):
        logging.getLogger(package).setLevel(logging.INFO)
    _handlers.append(handler)
    root.addHandler(handler)
    warnings.showwarning, threading.excepthook = on_warning, on_error  # type: ignore[assignment]
    try:
        yield
    except Exception:
        _logger.info("The run ended with an error.", exc_info=True)
        raise
    finally:
        warnings.showwarning, threading.excepthook = show_warning, show_error
        root.removeHandler(_handlers.pop())
        handler.cleanup.close()
        for record in handler.waiting:  # there was no session, or no room for its log
            if logging.lastResort and record.levelno >= logging.WARNING:
                logging.lastResort.handle(record)


def write_to(folder: Path, run: int) -> None:
    """Begin a run's part of the log, with what has been collected so far."""
    (handler,) = _handlers
    over = threading.Event()

    def keep_writing() -> None:
        while not over.wait(_WRITE_EVERY_S):
            handler.flush()
        handler.flush()

    with suppress(OSError):
        file = handler.cleanup.enter_context(FileIO(folder / NAME, "a"))
        append(file, f"{_HEADING}{run}\n".encode())
        handler.file = file
        handler.flush()
        if faulthandler.is_enabled():
            handler.cleanup.callback(faulthandler.enable, 2)
        handler.cleanup.callback(faulthandler.disable)
        faulthandler.enable(file)
        writer = threading.Thread(target=keep_writing, name="log", daemon=True)
        writer.start()
        handler.cleanup.callback(writer.join)
        handler.cleanup.callback(over.set)


def tell(text: str) -> None:
    """Print a notice, and log it."""
    _logger.info(text)
    print(text)


def last_run(folder: Path) -> str:
    """The latest run's part of a session's log."""
    with suppress(OSError):
        return (folder / NAME).read_text("utf-8", "replace").rpartition(_HEADING)[2]
    return ""
