"""The reward board's protocol, as in hardware/firmware and docs/reward.md."""

import struct
from binascii import crc_hqx
from enum import IntEnum
from typing import NamedTuple

BAUD = 115200
VERSION = 1
FRAME_BYTES = 10
HOST_SILENCE_S = 1.0
ID_WINDOW = 64
STROBE_S = 0.001
_SYNC = 0xA5
_BODY = struct.Struct(">BcHI")

# From the host.
HELLO, PING, VALVE, PUMP, STOP, CODE, LIGHT = b"H", b"P", b"V", b"M", b"S", b"C", b"L"
# From the board.
BOOTED, WELCOME, PONG, CODED, WATCHING, EDGE = b"b", b"h", b"p", b"c", b"l", b"e"
DONE, CUT, REFUSED = b"d", b"x", b"r"


class Refusal(IntEnum):
    """Why the board did not start a pulse."""

    BAD_ID = 1
    BUSY = 2
    LENGTH = 3
    DUTY = 4


class Output(NamedTuple):
    """One of the board's two outputs, and the caps that the firmware puts on it."""

    command: bytes
    max_pulse_s: float
    budget_s: float
    """Open time that can be spent at once. It comes back over one minute."""


OUTPUTS = {"solenoid": Output(VALVE, 1.0, 20.0), "peristaltic": Output(PUMP, 10.0, 55.0)}


class Frame(NamedTuple):
    """One message, in either direction."""

    kind: bytes
    id: int = 0
    value: int = 0

    def encode(self) -> bytes:
        """Its bytes on the wire."""
        body = _BODY.pack(_SYNC, *self)
        return body + crc_hqx(body, 0xFFFF).to_bytes(2, "big")


class Parser:
    """Finds the frames in a stream, and counts the bytes that belong to none."""

    def __init__(self) -> None:
        self._held = bytearray()
        self.skipped = 0

    def feed(self, data: bytes) -> list[Frame]:
        """The frames that these bytes complete."""
        held, frames = self._held, []
        held += data
        while held and (held[0] != _SYNC or len(held) >= FRAME_BYTES):
            if (
                held[0] == _SYNC
                and held[1:2].isalpha()
                and crc_hqx(held[:FRAME_BYTES], 0xFFFF) == 0
            ):
                frames.append(Frame(*_BODY.unpack_from(held)[1:]))
                del held[:FRAME_BYTES]
            else:
                del held[0]
                self.skipped += 1
        return frames
