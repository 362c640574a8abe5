"""The board's simulator on a serial cable in virtual time, with a probe on every pin."""

from collections import deque
from math import inf

from hardware.board import wire
from hardware.board.simulator import BoardSimulator
from hardware.errors import DeviceError
from hardware.ports import READ_TIMEOUT_S
from tests.helpers.reward_bench import next_act_s

_IDEAL_S, _RETRY_S = 0.0005, 0.2
_BYTE_S, _USB_GOING_S, _USB_COMING_S = 10 / wire.BAUD, 0.001, 0.004
_CLOCK_ERROR = 0.005


class Cable:
    """The host's serial port. The board at its far end outlives every run of a session.

    A `realistic` link has a wire's speed, USB's jitter and a resonator's error. Otherwise every
    frame takes half a millisecond, which lets the observer be exact.
    """

    in_waiting = 0

    def __init__(self, timeline, random, *, realistic):
        self._timeline, self._random, self._realistic = timeline, random, realistic
        self._parser = wire.FrameParser()
        self._going, self._coming = deque(), deque()
        self.clock_rate = 1 + random.uniform(-_CLOCK_ERROR, _CLOCK_ERROR) if realistic else 1.0
        """The board's seconds for each of the host's."""
        self.board = BoardSimulator(on_edge=self._edge)
        self.plugged = True
        self.edges = []
        """Each change of a valve's or an output's pin: the pin, its new level, and when."""
        self.refusals = []
        """When the board refused a pulse, and its reason."""

    @property
    def next_s(self):
        """When to call `run_board`. It errs on the late side of rounding."""
        by_itself_s = next_act_s(self.board) / self.clock_rate + 1e-12
        return min(by_itself_s, self._going[0][0] if self._going else inf)

    @property
    def arrives_s(self):
        """When the host next has something to read."""
        return self._coming[0][0] if self._coming else inf

    def write(self, data):
        for at in range(0, len(data) if self.plugged else 0, wire.FRAME_BYTES):
            self._send(self._going, data[at : at + wire.FRAME_BYTES], _USB_GOING_S)

    def to_host(self, data):
        if self.plugged:
            self._send(self._coming, data, _USB_COMING_S)

    def run_board(self):
        """Bring the board up to the present."""
        now = self._timeline.now
        if answer := self.board.step(now * self.clock_rate, self._take(self._going)):
            frames = self._parser.feed(answer)
            self.refusals += [(now, each.value) for each in frames if each.kind == wire.REFUSED]
            self.to_host(answer)

    def set_pin(self, pin, high):
        self.board.set_pin(pin, high, self._timeline.now * self.clock_rate)

    def take_arrived(self):
        return self._take(self._coming)

    def open(self, url, baud):
        if not self.plugged:
            raise DeviceError("the port cannot be opened")
        self._coming.clear()
        return self

    def close(self):
        pass

    def sleep(self, seconds, *, until_data=False):
        """The host blocks, and the board goes on."""
        timeline, end_s = self._timeline, self._timeline.now + seconds
        while self.next_s <= (wake_s := min(end_s, self.arrives_s) if until_data else end_s):
            timeline.now = max(timeline.now, self.next_s)
            self.run_board()
        timeline.now = max(timeline.now, wake_s)

    def read(self, size):
        self.sleep(READ_TIMEOUT_S, until_data=True)
        return self.take_arrived()

    def _send(self, queue, data, usb_s):
        now = self._timeline.now
        arrives_s = now + _IDEAL_S
        if self._realistic:
            begins_s = max(now + self._random.uniform(0, usb_s), queue[-1][0] if queue else 0)
            arrives_s = begins_s + len(data) * _BYTE_S
        queue.append((arrives_s, data))

    def _take(self, queue):
        data = b""
        while queue and queue[0][0] <= self._timeline.now:
            data += queue.popleft()[1]
        return data

    def _edge(self, pin, high, board_s):
        self.edges.append((pin, high, board_s / self.clock_rate))


class PolledReader:
    """Stands in for a `SerialDevice`'s reader thread. Call `poll` at `next_s`."""

    def __init__(self, cable, timeline, device):
        self._cable, self._timeline, self._device = cable, timeline, device
        self._wake_s = timeline.now
        device._read = self._read

    @property
    def up(self):
        return self._device.up

    @property
    def next_s(self):
        return min(self._wake_s, self._cable.arrives_s if self.up else inf)

    def poll(self):
        self._device._step()
        self._wake_s = self._timeline.now + (READ_TIMEOUT_S if self.up else _RETRY_S)
        self._device._emit_waiting()

    def _read(self):
        if not self._cable.plugged:
            raise DeviceError("the port is gone: check the cable")
        return self._cable.take_arrived()
