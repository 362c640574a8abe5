"""The driver for our Arduino board, which runs a solenoid valve or a peristaltic pump."""

import secrets
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic

import serial

from hardware.clock import now
from hardware.errors import DeviceError
from hardware.ports import read_available
from hardware.reward import LightEdge, wire
from hardware.reward.config import RewardConfig
from hardware.reward.dosing import Dosing
from hardware.reward.driver import REPLY_TIMEOUT_S, RESTING, Dose, Driver
from hardware.reward.wire import Frame, Refusal

_BOOT_S = 4.0  # opening the port resets an Uno, and its bootloader then waits
_HEARTBEAT_S = 0.2
_CLOCK_ERROR = 0.005  # of an Uno's ceramic resonator
_FIRMWARE = "Flash hardware/firmware/reward_board onto it (see docs/reward.md)"
_REFUSALS: dict[int, str] = {
    Refusal.BUSY: "the board was busy with another pulse",
    Refusal.LENGTH: "the pulse is longer than the board allows",
    Refusal.DUTY: RESTING,
}


class Board(Driver):
    """Pulses carry ids of the connection's own, so a session may number its rewards as it likes."""

    def __init__(self, config: RewardConfig, dosing: Dosing | None, port: str) -> None:
        self._output = wire.OUTPUTS[config.kind]
        self._codes: deque[int] = deque()
        self._light: SimpleQueue[tuple[Frame, float]] = SimpleQueue()
        self._watch_id = 0
        self._watch_s = (0.0, 0.0)
        self._due_s = 0.0
        self.identity = f"choicerig reward board, protocol {wire.VERSION}, {config.kind} output"
        super().__init__(dosing, port, wire.BAUD, self._output.max_pulse_s)

    def code(self, code: int) -> None:
        if not 0 <= code <= 255:
            raise DeviceError(f"Event codes run from 0 to 255, so {code} cannot be sent.")
        with self._lock:
            if self._line.up:
                self._codes.append(code)
                self._send_code()

    def watch_light(self) -> bool:
        self._watch_id = (self._watch_id + 1) & 0xFFFF
        asked_s = now()
        self._line.write(Frame(wire.LIGHT, self._watch_id).encode())
        if (answer := self._next_light(REPLY_TIMEOUT_S)) is None:
            raise DeviceError(f"The reward board on {self._url} did not answer. Check its cable.")
        self._watch_s = (asked_s, answer[1])
        return bool(answer[0].value)

    def light_edge(self, timeout_s: float) -> LightEdge | None:
        if (answer := self._next_light(timeout_s)) is None:
            return None
        # The board counts from when it took our request, which lies within that round trip.
        asked_s, answered_s = self._watch_s
        high, micros = divmod(answer[0].value, 1 << 31)
        return LightEdge(
            (asked_s + answered_s) / 2 + micros / 1e6,
            bool(high),
            (answered_s - asked_s) / 2 + _CLOCK_ERROR * micros / 1e6,
        )

    def _next_light(self, timeout_s: float) -> tuple[Frame, float] | None:
        deadline_s = monotonic() + timeout_s
        with suppress(Empty):
            while True:
                answer = self._light.get(timeout=max(0, deadline_s - monotonic()))
                if answer[0].id == self._watch_id:
                    return answer
        return None

    def _shake_hands(self, port: serial.Serial) -> None:
        # A fresh random start, so that nothing left over from another connection can match.
        self._id = secrets.randbelow(1 << 16)
        self._parser = wire.Parser()
        self._pinged_s = 0.0
        self._unanswered_s: float | None = None
        self._code_sent_s: float | None = None
        self._codes.clear()  # a late code would mark the wrong moment
        deadline_s = monotonic() + _BOOT_S
        while monotonic() < deadline_s and not self._closed:
            if monotonic() > self._pinged_s + _HEARTBEAT_S:
                self._pinged_s = monotonic()
                port.write(Frame(wire.HELLO, self._id, wire.VERSION).encode())
            for frame in self._parser.feed(read_available(port)):
                if (frame.kind, frame.id) != (wire.WELCOME, self._id):
                    continue
                if frame.value != wire.VERSION:
                    raise DeviceError(
                        f"The board on {self._url} speaks protocol {frame.value}, not "
                        f"{wire.VERSION}. {_FIRMWARE}."
                    )
                self._parser.skipped = 0
                return
        raise DeviceError(
            f"No reward board answered on {self._url}. {_FIRMWARE}, or correct `port` in the rig "
            "file."
        )

    def _say_goodbye(self, port: serial.Serial) -> None:
        port.write(Frame(wire.STOP).encode())

    def _send(self, dose: Dose) -> None:
        self._id = (self._id + 1) & 0xFFFF
        frame = Frame(self._output.command, self._id, round(dose.seconds * 1e6))
        dose.sent = self._line.write(frame.encode())
        self._due_s = monotonic() + dose.seconds * (1 + 2 * _CLOCK_ERROR) + REPLY_TIMEOUT_S

    def _send_code(self) -> None:
        # One at a time: a burst of codes must not stand between a reward and the board.
        if self._code_sent_s is None and self._codes:
            self._line.write(Frame(wire.CODE, 0, self._codes.popleft()).encode())
            self._code_sent_s = monotonic()

    def _hear(self, data: bytes) -> None:
        for frame in self._parser.feed(data):
            self._take(frame)
        if self._parser.skipped:
            raise DeviceError("the reward board sent garbage: check its cable and power")
        now_s = monotonic()
        # Judge lateness only when nothing is left to read: it may be this thread that was late.
        if not data:
            if self._unanswered_s is not None and now_s > self._unanswered_s + REPLY_TIMEOUT_S:
                raise DeviceError("the reward board stopped answering: check its cable and power")
            if self._code_sent_s is not None and now_s > self._code_sent_s + REPLY_TIMEOUT_S:
                raise DeviceError("the reward board did not acknowledge an event code")
        if self._active is not None and now_s > self._due_s + (REPLY_TIMEOUT_S if data else 0):
            raise DeviceError("the reward board did not acknowledge the reward")
        if now_s > self._pinged_s + _HEARTBEAT_S:
            self._line.write(Frame(wire.PING).encode())
            self._pinged_s = now_s
            self._unanswered_s = self._unanswered_s or now_s

    def _take(self, frame: Frame) -> None:
        if frame.kind == wire.BOOTED:
            raise DeviceError("the reward board was reset: check its power and the valve's diode")
        if frame.kind == wire.PONG:
            self._unanswered_s = None
        elif frame.kind == wire.CODED:
            self._code_sent_s = None
            self._send_code()
        elif frame.kind in (wire.WATCHING, wire.EDGE):
            self._light.put((frame, now()))
        elif self._active is not None and frame.id == self._id:
            if frame.kind == wire.DONE:
                self._settle(self._active, "confirmed")
            elif frame.kind == wire.CUT:
                detail = f"the board closed early, after {frame.value / 1000:.0f} ms"
                self._settle(self._active, "unknown", detail)
            elif frame.kind == wire.REFUSED:
                if frame.value not in _REFUSALS:
                    self._active.sent = False
                    raise DeviceError("the reward board has been greeted by another program")
                self._settle(self._active, "refused", _REFUSALS[frame.value])
