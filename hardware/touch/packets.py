"""What a touchscreen's parser finds in its bytes, and what a driver must know of each make."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

from hardware.signals import TouchKind

ReportState = Literal["first", "held", "lifted"]


class Report(NamedTuple):
    """One position, in the panel's units with y up. Not every make marks the `first`."""

    state: ReportState
    x: int
    y: int


Packet = Report | Literal["identity", "ok", "error", "restarted", "junk"]
"""A report, an answer to a command, or one byte of junk. A `restarted` panel has lost its setup."""


class RawTouch(NamedTuple):
    """A touch that has been confirmed, in the panel's units."""

    time_s: float
    kind: TouchKind
    x: int
    y: int


class PanelProtocol(ABC):
    """One connection in one make's protocol. It starts out supposing that a hand may be resting."""

    name: str
    nominal_range: tuple[int, int]
    setup: tuple[tuple[bytes, Packet], ...]
    """Each command of the handshake, with the answer that it must get."""
    poll: bytes
    _pending = b""

    @abstractmethod
    def _first_packet(self, data: bytes) -> tuple[Packet, int] | None:
        """The packet that some bytes begin with, and its length, or None if more are needed."""

    @abstractmethod
    def see(self, packet: Packet, time_s: float) -> list[RawTouch]:
        """Follow the hand through the next packet."""

    @abstractmethod
    def quiet(self) -> list[RawTouch]:
        """Take note that the line has been silent for a whole read."""

    def parse(self, data: bytes) -> list[Packet]:
        """The packets that these bytes complete, however the stream was cut up."""
        self._pending += data
        packets = []
        while self._pending and (found := self._first_packet(self._pending)):
            packet, length = found
            packets.append(packet)
            self._pending = self._pending[length:]
        return packets
