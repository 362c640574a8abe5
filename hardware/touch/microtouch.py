"""3M MicroTouch in Format Tablet: five-byte reports with no checksum, and text replies.

One random byte in 32 starts what looks like a report, and one flipped bit turns a hold into a
lift. So no single report is trusted.
"""

import re

from hardware.touch.packets import Packet, PanelProtocol, RawTouch, Report

_WHOLE = re.compile(rb"[\x80-\xff][\x00-\x7f]{4}|\x01[\x20-\x7e]{1,16}\r")
_BEGUN = re.compile(rb"[\x80-\xff][\x00-\x7f]{0,3}|\x01[\x20-\x7e]{0,16}")
_TOUCHING = 0x40
_NEAR = 400
"""Two reports this close, a fortieth of the panel, are of one finger."""
_AGREEING, _AGREEING_AFTER_JUNK = 2, 4


def command(text: bytes) -> bytes:
    """A command, or a reply, in its frame."""
    return b"\x01" + text + b"\r"


def as_7n2(data: bytes) -> bytes:
    """The bytes that an 8N1 port sends or reads for 7N2 text: its eighth bit is a stop bit."""
    return bytes(byte | 0x80 for byte in data)


LEAVE_7N2 = as_7n2(command(b"AD")), as_7n2(command(b"PN81"))
"""AutoBaud Disable and Parameter Set, which the controller stores. Format Tablet needs 8 bits."""


def _decode(packet: bytes) -> Packet:
    if packet[0] & 0x80:
        status, x_low, x_high, y_low, y_high = packet
        x, y = x_low + 128 * x_high, y_low + 128 * y_high
        return Report("held" if status & _TOUCHING else "lifted", x, y)
    text = packet[1:-1]
    if re.fullmatch(rb"\w{3},\w{3}", text):  # a position in a format that we did not ask for
        return "restarted"
    return "ok" if text == b"0" else "identity" if len(text) >= 4 else "error"


class MicroTouch(PanelProtocol):
    """A press is several reports that agree, and a lift is a live panel's silence.

    In Mode Stream the panel reports without pause for as long as it is touched.
    """

    name = "MicroTouch"
    nominal_range = (0, 16383)
    poll = command(b"OI")
    setup = (
        (command(b"R"), "ok"),
        (command(b"FT"), "ok"),
        (command(b"MS"), "ok"),
        (poll, "identity"),
    )

    def __init__(self) -> None:
        self._held = True
        self._alive = True
        self._needed = _AGREEING
        self._run_length = 0
        self._run_start: RawTouch | None = None
        self._previous: Report | None = None
        self._latest: RawTouch | None = None

    def _first_packet(self, data: bytes) -> tuple[Packet, int] | None:
        # Only a report's first byte has its top bit set, so every report is a fresh start.
        if whole := _WHOLE.match(data):
            return _decode(whole[0]), whole.end()
        return None if _BEGUN.fullmatch(data) else ("junk", 1)

    def see(self, packet: Packet, time_s: float) -> list[RawTouch]:
        if packet == "junk":
            self._alive, self._previous, self._needed = False, None, _AGREEING_AFTER_JUNK
            return []
        if not isinstance(packet, Report):
            self._alive = True
            return []

        previous, contact = self._previous, RawTouch(time_s, "move", packet.x, packet.y)
        self._previous = packet if packet.state == "held" else None
        if previous is None or max(abs(packet.x - previous.x), abs(packet.y - previous.y)) > _NEAR:
            self._alive, self._run_length, self._run_start = False, 1, contact
            return []
        self._alive = packet.state == "lifted"
        self._run_length += 1
        if self._held:
            self._latest = contact
            return [contact] if packet.state == "held" else []
        if self._run_length < self._needed:
            return []
        assert self._run_start is not None
        self._held, self._latest = True, contact
        return [self._run_start._replace(kind="down")]

    def quiet(self) -> list[RawTouch]:
        self._needed = _AGREEING
        if not self._alive:
            return []
        self._previous = None
        latest, self._latest, self._held = self._latest, None, False
        return [latest._replace(kind="up")] if latest else []
