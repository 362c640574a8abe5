"""Serial ports: opening one, and keeping it open."""

import errno
import os
import sys
import threading
from abc import ABC, abstractmethod
from collections import deque
from contextlib import closing, suppress
from weakref import WeakValueDictionary

import serial
from serial.tools.list_ports import comports

from hardware.errors import DeviceError
from hardware.readers import log_failure, start_reader
from hardware.signals import Emit, Link, Signal

# All that a dead port raises. SerialException is an OSError; the next three come from using a
# port that has just been closed.
PORT_ERRORS: tuple[type[Exception], ...] = (OSError, TypeError, AttributeError, ValueError)
if sys.platform != "win32":
    import termios

    PORT_ERRORS += (termios.error,)

READ_TIMEOUT_S = 0.05
_WRITE_TIMEOUT_S = 1.0  # a write waits only once the system's buffer is full
_RETRY_S = 0.2

# The system locks device files. Nothing locks a URL, so this process at least remembers them.
_open_urls: WeakValueDictionary[str, serial.Serial] = WeakValueDictionary()


def open_port(port: str, baud: int) -> serial.Serial:
    """Open a device path, a pyserial URL or `usb:SERIALNUMBER`, for this caller alone."""
    busy = (
        f"The serial port {port} is busy. Close the session or program that has it open, such "
        "as a serial monitor, and check that no two devices are given the same port."
    )
    if (earlier := _open_urls.get(port)) is not None and earlier.is_open:
        raise DeviceError(busy)
    try:
        opened = serial.serial_for_url(
            _find_usb(port[4:].strip()) if port.lower().startswith("usb:") else port,
            baudrate=baud,
            timeout=READ_TIMEOUT_S,
            write_timeout=_WRITE_TIMEOUT_S,
            exclusive=True,
        )
    except PORT_ERRORS as error:
        number = getattr(error, "errno", None)
        # Windows reports a port in use as "access denied", with no number.
        if number in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in str(error):
            raise DeviceError(busy) from error
        if number == errno.EACCES:
            raise DeviceError(
                f"You may not use the serial port {port}. Join the group that owns it "
                "(`sudo usermod -aG dialout $USER` on most Linux systems) and log in again."
            ) from error
        raise DeviceError(
            f"Cannot open the serial port {port} ({os.strerror(number) if number else error}). "
            f"Plug the device in, or correct `port` in the rig file. {_ports_seen()}"
        ) from error
    if "://" in port:
        _open_urls[port] = opened
    # FTDI adapters otherwise sit on incoming bytes for 16 ms. Only Linux offers the switch.
    with suppress(*PORT_ERRORS, NotImplementedError):
        opened.set_low_latency_mode(True)
    return opened


def _find_usb(serial_number: str) -> str:
    found = [
        str(port.device)
        for port in comports()
        if port.serial_number and port.serial_number.lower() == serial_number.lower()
    ]
    if not found:
        raise DeviceError(
            f"No USB serial port has the serial number '{serial_number}'. Plug the device in, "
            f"or correct `port` in the rig file. {_ports_seen()}"
        )
    if len(found) > 1:
        raise DeviceError(
            f"{' and '.join(found)} share the serial number '{serial_number}'. "
            "Give the device's path as `port` in the rig file."
        )
    return found[0]


def _ports_seen() -> str:
    seen = [
        f"{port.device} (usb:{port.serial_number})" if port.serial_number else port.device
        for port in sorted(comports())
    ]
    return f"Ports seen: {', '.join(seen) or 'none'}."


def read_available(port: serial.Serial) -> bytes:
    """Whatever has come, as soon as one byte has; nothing after `READ_TIMEOUT_S`."""
    data: bytes = port.read(1)
    while data and len(data) < 4096 and (waiting := port.in_waiting):
        data += port.read(waiting)
    return data


class SerialDevice(ABC):
    """The base of every serial driver: a port, and a thread that reads it and reopens it if lost.

    `lock` guards the device. Signals wait in `outbox` until that thread can emit them without it.
    """

    def __init__(self, name: str, url: str, baud: int) -> None:
        """Open the port and shake hands. `name` is the device's in Link signals."""
        self._name, self._url, self._baud = name, url, baud
        self.lock = threading.Lock()
        self.outbox: deque[Signal] = deque()
        self._closed = threading.Event()
        self._emit: Emit | None = None
        self._write_failed = False
        self._reader: threading.Thread | None = None
        self._port: serial.Serial | None = self._connect()

    @abstractmethod
    def _handshake(self, port: serial.Serial) -> None:
        """Leave the device stopped and ready, or raise DeviceError. It runs on each opening."""

    @abstractmethod
    def _receive(self, data: bytes) -> None:
        """Take what was read, or b"" after a quiet `READ_TIMEOUT_S`. Any error drops the link."""

    def _abandon(self, reason: str) -> None:  # noqa: B027
        """End what is under way, since the port is about to close. The lock is held."""

    def _stop_device(self, port: serial.Serial) -> None:  # noqa: B027
        """Stop any flow, as the last thing before the port is closed for good."""

    @property
    def up(self) -> bool:
        """Whether it can take an order."""
        return self._port is not None and not self._closed.is_set()

    def start(self, emit: Emit) -> None:
        """Send signals to `emit`, beginning with any that have waited."""
        self._emit = emit

    def close(self) -> None:
        """Stop any flow and release the port. Rewards still owed a Delivery get it first."""
        self._closed.set()
        if self._reader and self._reader is not threading.current_thread():
            self._reader.join(5.0)
        with self.lock:
            port, self._port = self._port, None
        if port is not None:
            with suppress(DeviceError, *PORT_ERRORS), closing(port):
                self._stop_device(port)

    def _write(self, data: bytes) -> bool:
        """Write without raising, with the lock held. False means that certainly nothing went."""
        if self._port is None or self._write_failed:
            return False
        try:
            self._port.write(data)
        except PORT_ERRORS:  # some of it may have gone out
            self._write_failed = True
        return True

    def _read(self) -> bytes:
        if not self._write_failed:
            with suppress(*PORT_ERRORS):
                return read_available(self._port)
        raise DeviceError(f"{self._url} is gone: check the cable")

    def _connect(self) -> serial.Serial:
        port = open_port(self._url, self._baud)
        try:
            self._handshake(port)
        except BaseException as error:
            with suppress(*PORT_ERRORS):
                port.close()
            if isinstance(error, PORT_ERRORS):
                raise DeviceError(
                    f"The serial port {self._url} went away ({error}). Check the cable."
                ) from error
            raise
        self._write_failed = False
        return port

    def _start_reading(self) -> None:
        def give_up(lost: Link) -> None:
            self._closed.set()  # with no reader, an order would never be answered
            self.outbox.append(lost)
            self._emit_waiting()

        self._reader = start_reader(self._name, self._run, give_up)

    def _run(self) -> None:
        while not self._closed.is_set():
            self._step()
        with self.lock:
            self._abandon("the port was closed")
        self._emit_waiting()

    def _step(self) -> None:
        """Emit what is waiting, and then read once or try once to reconnect."""
        try:
            self._emit_waiting()
            if self.up:
                self._receive(self._read())
            elif not self._closed.wait(_RETRY_S):
                self._port = self._connect()
                if self._closed.is_set():  # `close` may have tired of waiting for the handshake
                    self.close()
                else:
                    self.outbox.append(Link(self._name, True))
        except DeviceError as error:
            self._lose(str(error))
        except BaseException as error:
            self._lose(log_failure(error))

    def _lose(self, reason: str) -> None:
        with self.lock:
            self._abandon(reason)
            port, self._port = self._port, None
        if port is not None:
            self.outbox.append(Link(self._name, False, reason))
            with suppress(*PORT_ERRORS):
                port.close()

    def _emit_waiting(self) -> None:
        if self._emit is not None:
            for _ in range(len(self.outbox)):  # what `emit` itself adds must not hold up reading
                self._emit(self.outbox.popleft())
