"""The driver for the board: reward lines, timed outputs, inputs, codes, sync and photodiode."""

import secrets
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import ceil
from random import Random
from time import sleep

import serial

from hardware.board import wire
from hardware.board.clock import BoardClock
from hardware.board.limits import CLOCK_ERROR, LIMITS, Train, check_train
from hardware.board.pins import ANALOGUE, LIGHT, TIMED, UNO_PINS, WATCHED
from hardware.board.wire import REFUSALS, Frame
from hardware.clock import now
from hardware.errors import DeviceError
from hardware.ports import read_available
from hardware.reward.dosing import Dosing
from hardware.reward.line import REPLY_TIMEOUT_S, Dose, RewardDevice, RewardLine
from hardware.signals import Emit, Onset, PulseEnd, Reading
from hardware.wiring import Wiring

_WATCHING_TIMEOUT_S = 0.25  # a board that is not heard from may be hiding a response
_LAST = 1  # the id of a ping that follows the last code
# Opening the port resets the board. A Mega's bootloader then stays for as long as bytes keep
# coming, so a board that has said nothing is sent nothing between these hellos.
_HELLOS_S = (0.0, 2.5)
_BOOT_S = 8.0
_RETRY_S = 0.2
_FIRST_PINGS = 20
_FLASH = (
    "Open reward_board.ino in the Arduino IDE and upload it: `python -m hardware.board` prints "
    "its path (see docs/guides/board.md)"
)


@dataclass
class _PendingTrain:
    """A train that the board has yet to end. `pulse` is the session's number for it."""

    due_s: float
    pulse: int
    output: str
    train: Train
    first_s: float | None = None


class Board(RewardDevice):
    """The Arduino board. It gives orders its own ids, so a session may number them as it likes."""

    has_light: bool
    """Whether it has a photodiode."""

    def __init__(
        self, wiring: Wiring, dosings: Mapping[str | None, Dosing | None], port: str
    ) -> None:
        self._wiring = wiring
        self.lines = {}
        self._pins: dict[RewardLine, str] = {}
        for name, config in wiring.lines.items():
            if config.board_pin:
                line = RewardLine(self, dosings.get(name), LIMITS[config.kind].max_pulse_s)
                self.lines[name], self._pins[line] = line, config.board_pin
        self._inputs = {each.pin: (name, each) for name, each in wiring.inputs.items() if each.pin}
        latency_s = max((each.latency_s for _, each in self._inputs.values()), default=None)
        self._timeout_s = max(_WATCHING_TIMEOUT_S, latency_s) if latency_s else REPLY_TIMEOUT_S
        self._random = Random()
        self._syncs = self._id = 0
        self.clock = BoardClock()
        super().__init__(wiring.board_name, port, wire.BAUD)
        self._start_reading()  # it needs heartbeats from now on

    def start(self, emit: Emit) -> None:
        """Also start the sync line, and the readings of the inputs and the photodiode."""
        with self.lock:
            super().start(emit)
            self._begin_watching()
            self._send_queued()

    def code(self, code: int) -> None:
        """Strobe 0-255 on the code lines, without blocking. An Onset follows."""
        if not 0 <= code <= 255:
            raise DeviceError(f"Event codes run from 0 to 255, so {code} cannot be sent.")
        with self.lock:
            if self.up:
                self._queued.append(Frame(wire.CODE, 0, code))
                self._send_queued()

    def wait_for_codes(self, timeout_s: float) -> None:
        """Wait until every code so far has been strobed, and its Onset has been emitted."""
        deadline_s = now() + timeout_s
        with self.lock:
            self._queued.append(last := Frame(wire.PING, _LAST))
            self._send_queued()
        while now() < deadline_s and self.up:
            with self.lock:
                if last not in self._queued and not (self._asked and self._asked[0] is last):
                    return
            sleep(0.002)

    def pulse(self, pulse: int, output: str, train: Train) -> None:
        """Order a train, without blocking or raising, and never twice.

        An Onset follows at its first rise, and then one PulseEnd unless the link goes down first.
        """
        config = self._wiring.outputs[output]
        with self.lock:
            try:
                check_train(output, config.max_on_s, train)
                if not self.up:
                    raise ValueError("the board is not connected")
            except ValueError as error:
                self.outbox.append(PulseEnd(pulse, now(), "refused", 0, 0.0, str(error)))
                return
            start_s = now() + train.delay_s
            start = self.clock.stamp(start_s) if train.delay_s else None
            frames = wire.train_frames(self._next_id(), config.pin, train, start)
            self._write(b"".join(frame.encode() for frame in frames))
            # It may have to wait for the output's other trains, or make them wait.
            length_s = train.length_s * (1 + CLOCK_ERROR)
            for other in self._trains.values():
                if other.output == output:
                    start_s = max(start_s, other.due_s)
                    other.due_s += length_s
            self._trains[self._id] = _PendingTrain(start_s + length_s, pulse, output, train)

    def cancel_pulses(self, output: str) -> None:
        """Cut an output's running train and drop its waiting ones. Each gets its PulseEnd."""
        with self.lock:
            self._cancel([output])

    def close(self) -> None:
        """End the trains first, since closing has to wait for the reader thread."""
        with self.lock:
            self._cancel(self._wiring.outputs)
        super().close()

    def _cancel(self, outputs: Iterable[str]) -> None:
        for output in outputs:
            if trains := [each for each in self._trains.values() if each.output == output]:
                pin = self._wiring.outputs[output].pin
                self._write(Frame(wire.CANCEL, TIMED.index(pin)).encode())
            for each in trains:  # so that a cancel that is lost takes the link down
                each.due_s = min(each.due_s, now())

    def send(self, dose: Dose) -> None:
        value = wire.pulse_value(self._pins[dose.line], dose.seconds)
        dose.sent = self._write(Frame(wire.PULSE, self._next_id(), value).encode())
        dose.due_s = now() + dose.seconds * (1 + CLOCK_ERROR)
        self._doses[self._id] = dose

    def warm_up(self) -> None:
        """Make the next `send` quicker, by running its code. Nothing reaches the board."""
        Frame(wire.PULSE, 0, wire.pulse_value(TIMED[0], 0.1)).encode()
        with self.lock:
            self._write(b"")

    def _next_id(self) -> int:
        self._id = (self._id + 1) & 0xFFFF
        return self._id

    def _handshake(self, port: serial.Serial) -> None:
        """Check the board's firmware and model, set its caps, and measure its clock."""
        # A fresh random start, so that nothing left over from another connection can match.
        self._id = secrets.randbelow(1 << 16)
        self.clock = self.clock.for_next_connection()
        self._parser = wire.FrameParser()
        self._check_welcome(self._say_hello(port))
        for output in self._wiring.outputs.values():
            self._ask(port, Frame(wire.CAP, TIMED.index(output.pin), round(output.max_on_s * 1e6)))
        for number in range(_FIRST_PINGS):
            asked_s = now()
            self.clock.observe(asked_s, self._ask(port, Frame(wire.PING, number)), now())
            sleep(0.001 * number / _FIRST_PINGS)  # to meet each phase of USB's frames
        self._parser.skipped = 0
        with self.lock:
            self._doses: dict[int, Dose] = {}
            self._trains: dict[int, _PendingTrain] = {}
            self._queued: deque[Frame] = deque()  # a late code would mark the wrong moment
            self._asked: tuple[Frame, float] | None = None
            self._ping_s = 0.0
            if self._emit:
                self._begin_watching()

    def _say_hello(self, port: serial.Serial) -> int:
        began_s = now()
        due_s, said_s = [began_s + wait_s for wait_s in _HELLOS_S], began_s
        while now() < began_s + _BOOT_S and not self._closed.is_set():
            if due_s and now() >= due_s[0]:
                del due_s[0]
                said_s = now()
                port.write(Frame(wire.HELLO, self._id, wire.VERSION).encode())
            data = read_available(port)
            for frame in self._parser.feed(data):
                if (frame.kind, frame.id) == (wire.WELCOME, self._id):
                    return frame.value
            if data:  # it is past its bootloader
                due_s = [said_s + _RETRY_S]
        raise DeviceError(
            f"No reward board answered on {self._url}. Correct `port` in the rig file, or give the "
            f"board its firmware. {_FLASH}."
        )

    def _check_welcome(self, welcome: int) -> None:
        if (version := welcome & 0xFF) != wire.VERSION:
            raise DeviceError(
                f"The board on {self._url} has firmware {version}, and this release needs firmware "
                f"{wire.VERSION}. {_FLASH}. Its wiring and calibration stay as they are."
            )
        for section, pin in self._wiring.pins():
            if pin not in UNO_PINS and not welcome & wire.IS_MEGA:
                raise DeviceError(
                    f"{section} is on {pin}, but the board on {self._url} is an Uno, which lacks "
                    "that pin. Use a Mega 2560, or one of the Uno's pins in docs/guides/board.md."
                )
        model = "Mega 2560" if welcome & wire.IS_MEGA else "Uno"
        self.identity = f"choicerig board, firmware {wire.VERSION}, on an Arduino {model}"
        self.has_light = bool(welcome & wire.HAS_LIGHT)

    def _ask(self, port: serial.Serial, frame: Frame) -> int:
        port.write(frame.encode())
        deadline_s = now() + REPLY_TIMEOUT_S
        while (data := read_available(port)) or now() < deadline_s:
            for heard in self._parser.feed(data):
                if (heard.kind, heard.id) == (wire.ANSWERS[frame.kind], frame.id):
                    return heard.value
            if now() > deadline_s + REPLY_TIMEOUT_S:
                break
        raise DeviceError(f"The board on {self._url} stopped answering. Check its cable and power.")

    def _begin_watching(self) -> None:
        pins = [*self._inputs, LIGHT] if self.has_light else list(self._inputs)
        bits = {
            wire.FIRST_PAIR + ANALOGUE.index(pin) // 2 if pin in ANALOGUE else WATCHED.index(pin)
            for pin in pins
        }
        self._queued.append(Frame(wire.WATCH, 0, sum(1 << bit for bit in bits)))
        self._queued.append(Frame(wire.SYNC, 0, 1 + secrets.randbelow((1 << 32) - 1)))

    def _stop_device(self, port: serial.Serial) -> None:
        port.write(Frame(wire.STOP).encode())

    def _send_queued(self) -> None:
        # One at a time, so that at most one frame of these stands between a reward and the board.
        if self._asked is None and self._queued and self.up:
            self._asked = self._queued.popleft(), now()
            self._write(self._asked[0].encode())

    def _abandon(self, reason: str) -> None:
        self._cancel(self._wiring.outputs)  # the board may still hear us
        super()._abandon(reason)

    def _handle_bytes(self, data: bytes) -> None:
        now_s = now()
        for frame in self._parser.feed(data):
            self._handle_frame(frame, now_s)
        if self._parser.skipped:
            raise DeviceError("the board sent garbage: check its cable and power")
        # While there is something to read, it may be this thread that was late.
        late_s = now_s - (REPLY_TIMEOUT_S if data else 0)
        if self._asked and not data and now_s > self._asked[1] + self._timeout_s:
            raise DeviceError("the board stopped answering: check its cable and power")
        if self._asked and late_s > self._asked[1] + REPLY_TIMEOUT_S:
            raise DeviceError("the board missed a command: check its cable")
        orders: list[Dose | _PendingTrain] = [*self._doses.values(), *self._trains.values()]
        if any(late_s > order.due_s + REPLY_TIMEOUT_S for order in orders):
            raise DeviceError("the board did not acknowledge a reward or pulse")
        if now_s > self._ping_s:
            # Uneven, so as not to keep step with USB's frames, and more often at first.
            longest_s = min(0.15, 0.01 + self.clock.age_s / 200)
            self._ping_s = now_s + self._random.uniform(0, longest_s)
            self._queued.append(Frame(wire.PING))
        self._send_queued()

    def _handle_frame(self, frame: Frame, now_s: float) -> None:
        kind = frame.kind
        if kind == wire.BOOTED:
            raise DeviceError("the board was reset: check its power and the valve's diode")
        if self._asked and kind == wire.ANSWERS[self._asked[0].kind]:
            if kind == wire.PONG:
                self.clock.observe(self._asked[1], frame.value, now_s)
            self._asked = None
        if kind in (wire.DONE, wire.CUT, wire.REFUSED):
            self._end(frame, now_s)
        elif kind in (wire.OPENED, wire.CODED, wire.SYNCED, wire.EDGE, wire.SAMPLED):
            self._handle_timestamp(frame, min(now_s, self.clock.host_s(frame.value)))

    def _handle_timestamp(self, frame: Frame, time_s: float) -> None:
        emit = self.outbox.append
        if frame.kind == wire.CODED:
            emit(Onset("code", frame.id, time_s))
        elif frame.kind == wire.SYNCED:
            self._syncs += 1
            emit(Onset("sync", self._syncs, time_s))
        elif frame.kind == wire.OPENED and (order := self._trains.get(frame.id)):
            order.first_s = time_s
            emit(Onset("pulse", order.pulse, time_s))
        elif frame.kind == wire.OPENED and (dose := self._doses.get(frame.id)):
            if dose.reward is not None:
                emit(Onset("reward", dose.reward, time_s))
        elif frame.kind == wire.SAMPLED:
            for pin, volts in wire.samples(frame):
                if pin in self._inputs:
                    emit(Reading(self._inputs[pin][0], time_s, volts))
        elif frame.kind == wire.EDGE and frame.id >> 1 < len(WATCHED):
            pin, high = WATCHED[frame.id >> 1], bool(frame.id & 1)
            if pin == LIGHT:
                emit(Onset("light", int(high), time_s))
            elif pin in self._inputs:
                name, config = self._inputs[pin]
                emit(Reading(name, time_s, float(high == config.down_is_high)))

    def _end(self, frame: Frame, now_s: float) -> None:
        if frame.id not in self._trains and frame.id not in self._doses:
            return
        if frame.kind == wire.REFUSED and frame.value not in REFUSALS:
            raise DeviceError("the board has been greeted by another program")
        if order := self._trains.pop(frame.id, None):
            self.outbox.append(_pulse_end(order, frame, now_s))
            return
        dose = self._doses.pop(frame.id)
        if frame.kind == wire.REFUSED:
            dose.line.settle(dose, "refused", REFUSALS[frame.value])
        elif frame.kind == wire.CUT:
            why = f"the board closed early, after {frame.value / 1000:.0f} ms"
            dose.line.settle(dose, "unknown", why)
        else:
            dose.line.settle(dose, "confirmed")


def _pulse_end(order: _PendingTrain, frame: Frame, now_s: float) -> PulseEnd:
    if frame.kind == wire.REFUSED:
        return PulseEnd(order.pulse, now_s, "refused", 0, 0.0, REFUSALS[frame.value])
    count, on_s = ceil(frame.value / round(order.train.for_s * 1e6)), frame.value / 1e6
    if order.first_s is not None:
        now_s = min(now_s, order.first_s + order.train.last_fall_s(count, on_s))
    return PulseEnd(order.pulse, now_s, "done" if frame.kind == wire.DONE else "cut", count, on_s)
