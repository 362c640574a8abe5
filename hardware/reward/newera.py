"""The driver for New Era syringe pumps, in their checksummed safe mode."""

import re
from collections.abc import Generator
from time import monotonic

import serial

from hardware.errors import DeviceError
from hardware.ports import read_available
from hardware.reward.config import LineConfig
from hardware.reward.dosing import Dosing
from hardware.reward.line import REPLY_TIMEOUT_S, Dose, RewardDevice, RewardLine
from hardware.reward.newera_wire import PumpReply, ReplyParser, number, packet

_LINK_TIMEOUT_S = 3  # after which the pump stops by itself
_HEARTBEAT_S = 0.5
_MAX_RAW_ML = 5.0
_SIMULATED_DIAMETER_MM = 26.59
_DISPENSED = re.compile(r"I(\d+\.?\d*)W[\d.]+([UM])L")
_ALARMS = {
    "A?R": "lost power: check its supply",
    "A?S": "stalled: refill the syringe, or clear the line",
    "A?T": "heard nothing from the computer and stopped",
    "A?E": "has an error in its program",
    "A?O": "has a program phase out of range",
}
_ERRORS = {
    "?": "unknown command",
    "?NA": "not possible now",
    "?OOR": "out of range: check syringe_diameter_mm and rate_ml_per_minute in the rig file",
    "?COM": "damaged on the way: check the cable",
    "?IGN": "ignored",
}

Exchange = Generator[str | None, PumpReply, None]
"""A generator that yields a command and is sent the reply, or yields None to let time pass."""


class SyringePump(RewardDevice):
    """A New Era pump. It answers one command at a time, so each exchange is a generator."""

    def __init__(
        self, name: str, line: str | None, config: LineConfig, dosing: Dosing | None, port: str
    ) -> None:
        self._config = config
        self._ml_per_s = config.rate_ml_per_minute / 60
        self._line = RewardLine(self, dosing, min(30.0, _MAX_RAW_ML / self._ml_per_s))
        self.lines = {line: self._line}
        super().__init__(name, port, config.baud)
        self._start_reading()  # it needs heartbeats from now on

    def _handshake(self, port: serial.Serial) -> None:
        self._exchange: Exchange | None = None
        self._asked: str | None = None
        self._volume = ""
        # The first answer is often an alarm, which takes the place of obeying.
        safe_mode = f"SAF{_LINK_TIMEOUT_S}"
        try:
            self._ask(port, safe_mode)
        except DeviceError:
            self._ask(port, safe_mode)
        while read_available(port) and monotonic() < self._asked_s + REPLY_TIMEOUT_S:
            pass  # an alarm that the pump announced by itself would put us one reply behind
        self._stop(port)
        config = self._config
        for command in (
            safe_mode,
            f"DIA{number(config.syringe_diameter_mm or _SIMULATED_DIAMETER_MM)}",
            *("PHN2", "FUNSTP", "PHN1", "FUNRAT"),
            f"RAT{number(config.rate_ml_per_minute)}MM",
            *("VOLUL", "DIRINF", "CLDINF"),
            # A stored volume of 0 would make the pump's own start key pump for ever.
            "VOL1",
            "VER",
        ):
            reply = self._ask(port, command)
            self._check(command, reply)
        self.identity = f"New Era syringe pump {reply.data}, address {config.address}"
        self._parser = ReplyParser()

    def _stop_device(self, port: serial.Serial) -> None:
        if self._asked is not None:
            read_available(port)  # the pump cannot listen while it answers
        self._stop(port)
        self._ask(port, "SAF0")  # or it would sound its alarm once we have gone

    def _stop(self, port: serial.Serial) -> None:
        # STP pauses a running pump, and RUN would then give the rest. A second STP ends it.
        for _ in range(4):
            if self._ask(port, "STP").status == "S":
                return
        raise DeviceError(f"The pump on {self._url} will not stop. Switch it off and on.")

    def _ask(self, port: serial.Serial, command: str) -> PumpReply:
        parser = ReplyParser()
        port.write(self._packet(command))
        self._asked_s = monotonic()
        while monotonic() < self._asked_s + REPLY_TIMEOUT_S:
            if replies := parser.feed(read_available(port)):
                return replies[-1]
        raise DeviceError(
            f"No New Era pump answered on {self._url}. Switch it on, and check that `port`, "
            f"`baud` ({self._config.baud}) and `address` ({self._config.address}) in the rig "
            "file match it."
        )

    def _packet(self, command: str) -> bytes:
        return packet(f"{self._config.address}{command}")

    def _check(self, command: str | None, reply: PumpReply) -> None:
        if reply.status.startswith("A"):
            raise DeviceError(f"The pump {_ALARMS.get(reply.status, f'reports {reply.status}')}.")
        if command is None or not reply.checked or reply.address != self._config.address:
            raise DeviceError("The pump sent garbage: check its cable.")
        if reply.data.startswith("?"):
            if command == "RUN" and reply.status == "S" and self._line.active is not None:
                self._line.active.sent = False
            raise DeviceError(
                f"The pump rejected '{command}' ({_ERRORS.get(reply.data, reply.data)})."
            )

    def send(self, dose: Dose) -> None:
        if self._exchange is None:  # otherwise it starts when the present exchange ends
            self._resume(self._dispense(dose))

    def _handle_bytes(self, data: bytes) -> None:
        replies = self._parser.feed(data)
        if self._parser.skipped:
            raise DeviceError("The pump sent garbage: check its cable.")
        for reply in replies:  # all are checked before any is acted on
            self._check(self._asked, reply)
            self._asked = None
        if self._asked is not None:
            if not data and monotonic() > self._asked_s + REPLY_TIMEOUT_S:
                raise DeviceError("The pump stopped answering: check its cable and power.")
        elif self._exchange is not None:
            self._resume(self._exchange, replies[0] if replies else None)
        elif monotonic() > self._asked_s + _HEARTBEAT_S:
            self._resume(self._heartbeat())

    def _resume(self, exchange: Exchange, reply: PumpReply | None = None) -> None:
        """Run an exchange up to its next command, and write that."""
        self._exchange = exchange
        try:
            self._asked = next(exchange) if reply is None else exchange.send(reply)
        except StopIteration:
            self._exchange = None
            if self._line.active is not None:
                self.send(self._line.active)
            return
        if self._asked is not None:
            self._asked_s = monotonic()
            written = self._write(self._packet(self._asked))
            if self._asked == "RUN" and self._line.active is not None:
                self._line.active.sent = written

    def _heartbeat(self) -> Exchange:
        if (yield "").status != "S":
            raise DeviceError("The pump was started from its keys, so that fluid is not counted.")

    def _dispense(self, dose: Dose) -> Exchange:
        volume = number(max(0.001, 1000 * dose.seconds * self._ml_per_s))
        if volume != self._volume:  # the usual reward needs no exchange before RUN
            yield f"VOL{volume}"
            self._volume = volume
        reply = yield "RUN"
        due_s = monotonic() + 1.1 * dose.seconds + REPLY_TIMEOUT_S
        while reply.status == "I" and monotonic() < due_s:
            yield None
            reply = yield ""
        if reply.status != "S":
            raise DeviceError(f"The pump did not finish the reward (status {reply.status}).")
        # "Stopped" is also what it says after someone has pressed its keys, so ask how far it got.
        if not (total := _DISPENSED.fullmatch((yield "DIS").data)):
            raise DeviceError("The pump did not say how much it gave.")
        given_ul = float(total[1]) * (1 if total[2] == "U" else 1000)
        if abs(given_ul - float(volume)) > 1 + 0.02 * float(volume):
            raise DeviceError(f"The pump gave {given_ul:g} of {volume} microlitres.")
        self._line.settle(dose, "confirmed")
        yield "CLDINF"
