"""The host's side of a conversation with a board, frame by frame and in virtual time."""

import pytest

from hardware.board import wire
from hardware.board.limits import Train
from hardware.board.pins import TIMED
from hardware.board.wire import Frame
from tests.helpers.reward_bench import flowing

FIRST = 0xFFFE  # so that ids wrap round in every conversation
TICK_S = 0.001


def nth(count):
    return (FIRST + count) & 0xFFFF


def pulse(count, ms, pin="D11"):
    return Frame(wire.PULSE, nth(count), wire.pulse_value(pin, ms / 1000))


def train(count, shape, start_s=None, pin="A4"):
    start = None if start_s is None else round(start_s * 1e6) % (1 << 32)
    return wire.train_frames(nth(count), pin, shape, start)


def later(count, ms, start_s, pin="A4"):
    return train(count, Train(ms / 1000), start_s, pin)


def cancel(pin="A4"):
    return Frame(wire.CANCEL, TIMED.index(pin))


def about(kind, number, ms, within_us=100):
    return (kind, number, pytest.approx(1000 * ms, abs=within_us))


class Host:
    """`opened` has the stamp of each pulse's start, which `say` leaves out of its answer."""

    def __init__(self, board):
        self.board, self.parser, self.now_s = board, wire.FrameParser(), 0.0
        self.open_ms, self.opened = 0, {}

    def say(self, *frames, raw=b"", ms=5):
        """Send, let time pass, and give the frames that came back."""
        data = self.board.step(self.now_s, raw + b"".join(frame.encode() for frame in frames))
        for _ in range(ms):
            self.now_s += TICK_S
            data += self.board.step(self.now_s, b"")
            self.open_ms += flowing(self.board, self.now_s)
        heard = self.parser.feed(data)
        assert not self.parser.skipped
        self.opened |= {frame.id: frame.value / 1e6 for frame in heard if frame.kind == wire.OPENED}
        return [frame for frame in heard if frame.kind != wire.OPENED]

    def greet(self):
        *_, welcome = self.say(Frame(wire.HELLO, FIRST, wire.VERSION), ms=8)
        assert (*welcome[:2], welcome.value & 0xFF) == (wire.WELCOME, FIRST, wire.VERSION)
        return welcome.value

    def stamp_s(self, time_s):
        """What the board's clock reads at this time. The firmware's starts after its boot."""
        return time_s - getattr(self.board, "boot_s", 0)

    def wiggle(self, pin, high, offsets_ms):
        """Take a pin to this level and back, at each of these times from now. Stamps the first."""
        for offset_ms in offsets_ms:
            self.board.set_pin(pin, high, self.now_s + offset_ms / 1000)
            high = not high
        first_s = self.now_s + offsets_ms[0] / 1000
        self.now_s += offsets_ms[-1] / 1000
        return self.stamp_s(first_s)
