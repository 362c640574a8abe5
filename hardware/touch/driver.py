"""The driver of a serial touchscreen, of either make."""

import time
from collections.abc import Callable

import serial

from hardware.clock import now
from hardware.display.config import ScreenConfig
from hardware.errors import DeviceError
from hardware.planemap import PlaneMap
from hardware.ports import SerialDevice, read_available
from hardware.signals import Emit, Touch
from hardware.touch.config import TouchConfig
from hardware.touch.elo import Elo
from hardware.touch.microtouch import LEAVE_7N2, MicroTouch
from hardware.touch.packets import Packet, PanelProtocol, RawTouch

PROTOCOLS: dict[str, type[PanelProtocol]] = {"elo": Elo, "microtouch": MicroTouch}

_POLL_EVERY_S = 0.25
_OVERDUE_S = 0.15
_ANSWER_S = 1.0
_STORE_S = 0.2
_TRIES = 2
_JUNK_LIMIT = 100
_JUNK_FORGIVEN_PER_S = 50


class PanelConnection:
    """One connection to a panel, with no port or clock of its own: bytes in, contacts out.

    An idle panel says nothing, so it is asked who it is, one question at a time. A panel that
    restarts misses a question, and so is noticed however soon it is back.
    """

    def __init__(self, protocol: PanelProtocol, write: Callable[[bytes], object]) -> None:
        self._protocol, self._write = protocol, write
        self._asked_s: float | None = None
        self._heard_s: float | None = None
        self._answered_s = 0.0
        self._tries = 0
        self._junk = 0.0
        self._junk_since_asked = False

    def receive(self, data: bytes, time_s: float) -> list[RawTouch]:
        """Take one read, empty if it timed out. Raises DeviceError when the panel is lost."""
        before_s, self._heard_s = self._heard_s, time_s
        packets = self._protocol.parse(data)
        contacts = [] if data else self._protocol.quiet()
        if "identity" in packets:
            self._asked_s, self._answered_s, self._tries = None, time_s, 0
        junk = packets.count("junk")
        for packet in packets:
            contacts += self._protocol.see(packet, time_s)
        if before_s is None:
            return []  # these bytes may have waited since the handshake
        self._junk = max(0.0, self._junk - _JUNK_FORGIVEN_PER_S * (time_s - before_s)) + junk
        self._junk_since_asked |= junk > 0
        if self._junk > _JUNK_LIMIT:
            raise DeviceError("the touchscreen is sending garbage: check its cable")
        if "restarted" in packets:
            raise DeviceError("the touchscreen restarted: check its power")

        waited_s = 0.0 if self._asked_s is None else time_s - self._asked_s
        overdue = waited_s > _OVERDUE_S
        if overdue or self._tries > 1:
            # The panel may be waking up under a hand that came down while it was away.
            contacts = [c._replace(kind="move") if c.kind == "down" else c for c in contacts]
        if waited_s > _ANSWER_S:
            raise DeviceError("the touchscreen stopped answering: check its power and cable")
        answer_damaged = overdue and self._junk_since_asked and self._tries < _TRIES
        if answer_damaged or (self._asked_s is None and time_s - self._answered_s >= _POLL_EVERY_S):
            self._asked_s, self._junk_since_asked = time_s, False
            self._tries += 1
            self._write(self._protocol.poll)
        return contacts


class Touchscreen(SerialDevice):
    """An open serial touchscreen, calibrated by `plane`. A `port` replaces the rig file's."""

    def __init__(
        self, config: TouchConfig, screen: ScreenConfig, plane: PlaneMap | None, port: str | None
    ) -> None:
        self._config, self._protocol = config, PROTOCOLS[config.panel]
        if plane is None:  # take the panel's range to cover the picture exactly
            low, high = self._protocol.nominal_range
            gain_x, gain_y = (side / screen.distance_px / (high - low) for side in screen.size_px)
            middle = (low + high) / 2
            x, y = (gain_x, 0, -gain_x * middle), (0, gain_y, -gain_y * middle)
            plane = PlaneMap(x=x, y=y, tangent=True)
        self._to_degrees = plane.as_function()
        super().__init__("touch", port or str(config.port), config.baud)

    def start(self, emit: Emit, on_begun: Callable[[], None] = lambda: None) -> None:
        """Begin to report touches. A hold that a lost link cuts short gets no `up`.

        A report takes 5 to 10 ms to cross the wire. `on_begun` is called while one may be coming.
        """
        self._emit, self._on_begun = emit, on_begun
        self._start_reading()

    def _receive(self, data: bytes) -> None:
        with self.lock:
            contacts = self._connection.receive(data, now())
        for time_s, kind, x, y in contacts:
            self.outbox.append(Touch(time_s, kind, *self._to_degrees(x, y), x, y))
        if data and not contacts:
            self._on_begun()

    def _handshake(self, port: serial.Serial) -> None:
        protocol, junk = self._protocol(), 0

        def answers(command: bytes, answer: Packet) -> bool:
            nonlocal junk
            port.write(command)
            deadline_s = now() + _ANSWER_S
            while now() < deadline_s and junk <= _JUNK_LIMIT:
                packets = protocol.parse(read_available(port))
                junk += packets.count("junk")
                if answer in packets:
                    return junk <= _JUNK_LIMIT
            return False

        if self._config.framing == "7N2":
            for command in LEAVE_7N2:  # to a controller that is at 8N1 already, these are noise
                port.write(command)
                time.sleep(_STORE_S)
                read_available(port)  # a 7N2 answer would pass for the start of a report
        for command, answer in protocol.setup:
            if not any(answers(command, answer) for _ in range(_TRIES)):
                heard = "sends something else" if junk else "is silent"
                raise DeviceError(
                    f"No {protocol.name} touchscreen answers on {self._url} at {self._baud} baud: "
                    f"the port {heard}. Check its power and cable, and driver, port, baud and "
                    "framing in [touch]."
                )
        self._connection = PanelConnection(self._protocol(), self._write)
