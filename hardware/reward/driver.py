"""What the board and the syringe pump share: one dose at a time, and one verdict on each."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass
from math import ceil
from time import monotonic, sleep
from typing import Literal

import serial

from hardware.errors import DeviceError
from hardware.ports import SerialLine
from hardware.reward import MAX_FLUSH_S, LightEdge
from hardware.reward.dosing import Dosing
from hardware.signals import Delivery, Emit, Signal

REPLY_TIMEOUT_S = 1.0
RESTING = "the board's duty cap was reached"
_MAX_WAITING = 8
# A valve must really close between two doses, or the second is larger than its calibration says.
_GAP_S = 0.04


@dataclass
class Dose:
    """A reward, or with no id a raw pulse."""

    reward: int | None
    seconds: float
    sent: bool = False
    """Whether anything that could make it flow has been written."""
    verdict: Delivery | None = None
    settled: threading.Event | None = None
    """For a caller that waits."""


class Driver(ABC):
    """A RewardDevice, less its bytes.

    The reader thread runs from the handshake on, since both devices need heartbeats.
    """

    identity = ""

    def __init__(self, dosing: Dosing | None, port: str, baud: int, max_pulse_s: float) -> None:
        self._dosing, self._url, self._max_pulse_s = dosing, port, max_pulse_s
        self._lock = threading.Lock()
        self._seen: set[int] = set()
        self._waiting: deque[Dose] = deque()
        self._active: Dose | None = None
        self._ended_s = 0.0
        self._outbox: list[Signal] = []
        self._emit: Emit | None = None
        self._unheard: deque[Signal] = deque()
        self._closed = False
        self._line = SerialLine("reward", port, baud, self._shake_hands)
        self._line.start(self._forward, self._receive, self._lose)

    @abstractmethod
    def _shake_hands(self, port: serial.Serial) -> None:
        """Leave the device stopped and ready, or raise DeviceError."""

    @abstractmethod
    def _say_goodbye(self, port: serial.Serial) -> None:
        """Stop any flow."""

    @abstractmethod
    def _send(self, dose: Dose) -> None:
        """Start the active dose with at most one write. The lock is held."""

    @abstractmethod
    def _hear(self, data: bytes) -> None:
        """Take the device's bytes or a quiet tick; DeviceError drops the link. The lock is held."""

    @abstractmethod
    def code(self, code: int) -> None: ...

    @abstractmethod
    def watch_light(self) -> bool: ...

    @abstractmethod
    def light_edge(self, timeout_s: float) -> LightEdge | None: ...

    def start(self, emit: Emit) -> None:
        self._emit = emit

    def deliver(self, reward: int, ml: float) -> None:
        with self._lock:
            if reward in self._seen:
                return
            self._seen.add(reward)
            try:
                if self._dosing is None:
                    raise DeviceError("the device has no calibration")
                self._offer(Dose(reward, self._dosing.seconds(ml)))
            except DeviceError as error:
                self._outbox.append(Delivery(reward, "refused", str(error)))

    def pulse(self, ms: float) -> None:
        if not 1 <= ms <= 1000 * self._max_pulse_s:
            raise DeviceError(
                f"A pulse must last from 1 to {1000 * self._max_pulse_s:g} ms on this device, "
                f"not {ms:g} ms."
            )
        while True:
            sleep(max(0, self._ended_s + _GAP_S - monotonic()))
            settled = threading.Event()
            dose = Dose(None, ms / 1000, settled=settled)
            with self._lock:
                if self._closed:
                    raise DeviceError("The reward device has been closed.")
                self._offer(dose)
            while not settled.wait(0.1):  # Ctrl-C cannot end an endless wait on Windows
                pass
            assert dose.verdict is not None
            if dose.verdict.status == "confirmed":
                return
            if dose.verdict.detail != RESTING:
                raise DeviceError(f"The pulse was not confirmed: {dose.verdict.detail}")
            sleep(0.2)  # nothing flowed, and the budget is coming back

    def flush(self, seconds: float) -> None:
        if not 0 < seconds <= MAX_FLUSH_S:
            raise DeviceError(f"A flush lasts up to {MAX_FLUSH_S:g} s, not {seconds:g} s.")
        pulses = ceil(seconds / self._max_pulse_s)
        for _ in range(pulses):
            self.pulse(1000 * seconds / pulses)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._line.close(self._say_goodbye)

    def _offer(self, dose: Dose) -> None:
        if self._closed or not self._line.up:
            self._settle(dose, "refused", "the device is not connected")
        elif self._active is None and not self._waiting:
            self._active = dose
            self._send(dose)
        elif len(self._waiting) < _MAX_WAITING:
            self._waiting.append(dose)
        else:
            self._settle(dose, "refused", f"{_MAX_WAITING} rewards are already waiting")

    def _settle(
        self, dose: Dose, status: Literal["confirmed", "refused", "unknown"], detail: str = ""
    ) -> None:
        if dose is self._active:
            self._active, self._ended_s = None, monotonic()
        dose.verdict = Delivery(dose.reward or 0, status, detail)
        if dose.settled:
            dose.settled.set()
        if dose.reward is not None:
            self._outbox.append(dose.verdict)

    def _receive(self, data: bytes) -> list[Signal]:
        with self._lock:
            self._hear(data)
            if self._active is None and self._waiting and monotonic() > self._ended_s + _GAP_S:
                self._active = self._waiting.popleft()
                self._send(self._active)
            return self._take_signals()

    def _lose(self, reason: str) -> list[Signal]:
        with self._lock:
            if self._active is not None:
                self._settle(self._active, "unknown" if self._active.sent else "refused", reason)
            while self._waiting:
                self._settle(self._waiting.popleft(), "refused", reason)
            return self._take_signals()

    def _take_signals(self) -> list[Signal]:
        signals = [*self._unheard, *self._outbox]
        self._unheard.clear()
        self._outbox.clear()
        return signals

    def _forward(self, signal: Signal) -> None:
        self._unheard.append(signal)
        while self._emit is not None and self._unheard:
            self._emit(self._unheard.popleft())
