"""Elo SmartSet: ten-byte packets with a checksum, in both directions."""

from hardware.touch.packets import Packet, PanelProtocol, RawTouch, Report, ReportState

LENGTH = 10
_LEAD = 0x55
_STATES: dict[int, ReportState] = {1: "first", 2: "held", 4: "lifted"}
_MAX_RAW = 4095


def frame(body: bytes) -> bytes:
    """The packet that carries a type letter and up to seven bytes."""
    packet = bytes([_LEAD]) + body.ljust(8, b"\0")
    return packet + bytes([(0xAA + sum(packet)) % 256])


IDENTIFY = frame(b"i")
REPORT_ALL = frame(b"M\x00\x07\x40")


def _decode(packet: bytes) -> Packet | None:
    if packet != frame(packet[1:9]):
        return None
    if packet[1:2] == b"T":
        state = _STATES.get(packet[2] & 0x07)
        x, y = int.from_bytes(packet[3:5], "little"), int.from_bytes(packet[5:7], "little")
        # One splice in 256 of two broken packets passes the checksum, but seldom these too.
        return Report(state, x, y) if state and max(x, y) <= _MAX_RAW else None
    if packet[1:2] == b"A":
        return "ok" if packet[2:6] == b"0000" else "error"
    return "identity" if packet[1:2] == b"I" else None


class Elo(PanelProtocol):
    """An Elo marks a first touch, but also a hand that it finds on waking."""

    name = "Elo"
    nominal_range = (96, 4000)
    setup = ((IDENTIFY, "identity"), (REPORT_ALL, "ok"))
    poll = IDENTIFY

    def __init__(self) -> None:
        self._settled = False
        self._held: bool | None = None
        self._junk = 0

    def _first_packet(self, data: bytes) -> tuple[Packet, int] | None:
        if data[0] == _LEAD and len(data) < LENGTH:
            return None
        packet = _decode(data[:LENGTH])
        # The lead byte also occurs inside packets, so a bad packet costs one byte, not ten.
        return (packet, LENGTH) if packet else ("junk", 1)

    def see(self, packet: Packet, time_s: float) -> list[RawTouch]:
        if packet == "junk":
            self._junk += 1
        if not isinstance(packet, Report):
            return []
        was_held, one_lost = self._held, self._junk >= LENGTH // 2
        self._held, self._junk = packet.state != "lifted", 0
        if packet.state == "lifted":
            return [RawTouch(time_s, "up", packet.x, packet.y)]
        # The packet lost before a first touch was a release; the one lost after a release, a first.
        fresh = (not was_held or one_lost) if packet.state == "first" else was_held is False
        return [RawTouch(time_s, "down" if fresh and self._settled else "move", packet.x, packet.y)]

    def quiet(self) -> list[RawTouch]:
        self._settled = True
        return []
