"""The device's end of a simulated serial port. A driver opens its `url`. Nothing ever blocks."""

import os
import socket
import sys
from contextlib import suppress


class SocketPort:
    """A loopback server for one driver at a time."""

    def __init__(self) -> None:
        self._number = 0
        self._server: socket.socket | None = None
        self._client: socket.socket | None = None
        self.plug()
        self.url = f"socket://127.0.0.1:{self._number}"

    def read(self) -> bytes:
        """What the driver has written since the last call."""
        data = b""
        if self._client is not None:
            with suppress(BlockingIOError):
                with suppress(ConnectionError):
                    data = self._client.recv(4096)
                if not data:
                    self._hang_up()
        if self._server is not None:
            with suppress(OSError):
                caller, _ = self._server.accept()
                if self._client is None:
                    caller.setblocking(False)
                    caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    self._client = caller
                else:
                    caller.close()
        return data

    def write(self, data: bytes) -> None:
        """Send to the driver. As on a wire, what nobody takes is lost."""
        if data and self._client is not None:
            with suppress(OSError):
                self._client.send(data)

    def plug(self) -> None:
        """Put the cable in, if it is out. The `url` stays the same."""
        if self._server is None:
            self._server = socket.create_server(("127.0.0.1", self._number))
            self._server.setblocking(False)
            self._number = self._server.getsockname()[1]

    def unplug(self) -> None:
        """Pull the cable: the driver's port dies, and `url` cannot be opened."""
        self._hang_up()
        if self._server is not None:
            self._server.close()
            self._server = None

    close = unplug

    def _hang_up(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None


if sys.platform == "linux":  # elsewhere a pseudo-terminal cannot keep its name when replugged
    import tty

    class SimulatedPort:
        """As `SocketPort`, on a pseudo-terminal that is named through one of our own descriptors.

        Unlike /dev/pts/N that name survives replugging, and unlike a link it dies with the process.
        """

        def __init__(self) -> None:
            self._dead_end = socket.socket(socket.AF_UNIX)  # which cannot be opened by name
            self._name = os.dup(self._dead_end.fileno())
            self._master: int | None = None
            self.plug()
            self.url = f"/proc/{os.getpid()}/fd/{self._name}"

        def read(self) -> bytes:
            with suppress(OSError):
                return b"" if self._master is None else os.read(self._master, 4096)
            return b""

        def write(self, data: bytes) -> None:
            if data and self._master is not None:
                with suppress(OSError):
                    os.write(self._master, data)

        def plug(self) -> None:
            if self._master is None:
                self._master, slave = os.openpty()
                tty.setraw(slave)
                os.set_blocking(self._master, False)
                os.dup2(slave, self._name, inheritable=False)
                os.close(slave)

        def unplug(self) -> None:
            if self._master is not None:
                os.dup2(self._dead_end.fileno(), self._name, inheritable=False)
                os.close(self._master)
                self._master = None

        def close(self) -> None:
            self.unplug()
            if self._dead_end.fileno() >= 0:
                os.close(self._name)
                self._dead_end.close()

else:
    SimulatedPort = SocketPort
