"""The board's protocol, as in hardware/firmware and docs/reference/wire-protocol.md."""

import struct
from binascii import crc_hqx
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from hardware.board.limits import TRAIN_SLOTS, Train
from hardware.board.pins import ANALOGUE, TIMED

BAUD = 115200
VERSION = 3
FRAME_BYTES = 10
WRAP_US = 1 << 32
HOST_SILENCE_S = 1.0
ID_WINDOW = 64
CODE_SETUP_S, STROBE_S = 0.0001, 0.001
SYNC_S = 0.02
SPIKE_S, SETTLE_S = 0.0005, 0.005
SAMPLE_S = 0.003333
FULL_SCALE_V = 5.0
PERIODS_PER_S = 256e6
"""The unit of a train's period."""
_TOP_LEVEL = 1023
_START = 0xA5
_BODY = struct.Struct(">BcHI")

# From the host.
HELLO, PING, STOP, CODE = b"H", b"P", b"S", b"C"
PULSE, START_TIME, REPEATS, CANCEL = b"V", b"W", b"N", b"X"
CAP, WATCH, SYNC = b"K", b"I", b"Y"
# From the board.
BOOTED, WELCOME, PONG, SET = b"b", b"h", b"p", b"k"
OPENED, DONE, CUT, REFUSED = b"o", b"d", b"x", b"r"
CODED, SYNCED, EDGE, SAMPLED = b"c", b"s", b"i", b"a"
ANSWERS = {PING: PONG, CODE: CODED, CAP: SET, WATCH: SET, SYNC: SET}
# Bits of a welcome's value, above the version.
IS_MEGA, HAS_LIGHT = 1 << 8, 1 << 9
# Bits of a pulse's value, above its length.
HAS_START, HAS_REPEATS = 1 << 27, 1 << 26
FIRST_PAIR = 8
"""The bit of a watch's value for the first pair of analogue pins."""


class Refusal(IntEnum):
    """Why the board did not start a pulse."""

    BAD_ID = 1
    BUSY = 2
    LENGTH = 3
    DUTY = 4
    NO_PIN = 5
    TIME = 6


REFUSALS: dict[int, str] = {
    Refusal.BUSY: "it was still on from the pulse before",
    Refusal.LENGTH: "the pulse is longer or shorter than the board allows",
    Refusal.DUTY: "the board's duty cap was reached",
    Refusal.TIME: f"{TRAIN_SLOTS} trains were already waiting, or its timing did not arrive",
}


def signed_us(difference: int) -> int:
    """The difference between two stamps, whichever way round the clock has wrapped."""
    return (difference + WRAP_US // 2) % WRAP_US - WRAP_US // 2


def pulse_value(pin: str, seconds: float) -> int:
    """A pulse's value: the pin's number in the top four bits, and then microseconds."""
    return TIMED.index(pin) << 28 | min(round(seconds * 1e6), HAS_REPEATS - 1)


class Frame(NamedTuple):
    """One message, in either direction."""

    kind: bytes
    id: int = 0
    value: int = 0

    def encode(self) -> bytes:
        body = _BODY.pack(_START, *self)
        return body + crc_hqx(body, 0xFFFF).to_bytes(2, "big")


def train_frames(number: int, pin: str, train: Train, start: int | None) -> list[Frame]:
    """The order for a train that `check_train` accepts. It starts at this stamp, or at once."""
    frames, value = [], pulse_value(pin, train.for_s)
    if train.count > 1:
        frames.append(Frame(REPEATS, int(train.count), int(train.period_s * PERIODS_PER_S)))
        value |= HAS_REPEATS
    if start is not None:
        frames.append(Frame(START_TIME, number, start))
        value |= HAS_START
    return [*frames, Frame(PULSE, number, value)]


def samples_frame(pair: int, volts: list[float], stamp: int) -> Frame:
    """A pair's number and its two levels fill the id and the stamp's lowest five bits."""
    first, second = (round(_TOP_LEVEL * min(1, max(0, each / FULL_SCALE_V))) for each in volts)
    return Frame(SAMPLED, pair << 15 | first << 5 | second >> 5, stamp & ~31 | second & 31)


def samples(frame: Frame) -> Iterator[tuple[str, float]]:
    """The two pins of such a frame, each with its volts."""
    pair, levels = divmod(frame.id << 5 | frame.value & 31, 1 << 20)
    for pin, level in zip(ANALOGUE[2 * pair :], divmod(levels, 1 << 10), strict=False):
        yield pin, level * FULL_SCALE_V / _TOP_LEVEL


def sync_gaps_s(seed: int) -> Iterator[float]:
    """The time before each rise of the sync line, as the firmware draws it."""
    yield 0.5
    while True:
        seed ^= seed << 13 & 0xFFFFFFFF
        seed ^= seed >> 17
        seed ^= seed << 5 & 0xFFFFFFFF
        yield 0.5 + (seed & 0xFFFFF) / 1e6


class FrameParser:
    """Finds the frames in a stream, and counts the bytes that belong to none."""

    def __init__(self) -> None:
        self._held = bytearray()
        self.skipped = 0

    def feed(self, data: bytes) -> list[Frame]:
        """The frames that these bytes complete."""
        held, frames = self._held, []
        held += data
        while held and (held[0] != _START or len(held) >= FRAME_BYTES):
            begins_frame = held[0] == _START and held[1:2].isalpha()
            if begins_frame and crc_hqx(held[:FRAME_BYTES], 0xFFFF) == 0:
                frames.append(Frame(*_BODY.unpack_from(held)[1:]))
                del held[:FRAME_BYTES]
            else:
                del held[0]
                self.skipped += 1
        return frames
