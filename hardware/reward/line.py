"""A reward line, and the serial device that carries it: one dose at a time, one result for each."""

from abc import abstractmethod
from collections import deque
from dataclasses import dataclass
from math import ceil
from time import monotonic, sleep
from typing import Literal

from hardware.board.wire import REFUSALS, Refusal
from hardware.errors import DeviceError
from hardware.ports import SerialDevice
from hardware.reward.dosing import Dosing
from hardware.signals import Delivery

REPLY_TIMEOUT_S = 1.0
MAX_FLUSH_S = 30.0
_MAX_WAITING = 8
# A valve must really close between two doses, or the second is larger than its calibration says.
_GAP_S = 0.04


@dataclass
class Dose:
    """A reward, or with no id a raw pulse."""

    line: "RewardLine"
    reward: int | None
    seconds: float
    sent: bool = False
    """Whether anything that could make it flow has been written."""
    due_s: float = 0.0
    """When it should have ended."""
    delivery: Delivery | None = None


class RewardDevice(SerialDevice):
    """The base of the board and the syringe pump, whose `lock` also guards their `lines`."""

    lines: dict[str | None, "RewardLine"]
    identity: str
    """What answered the handshake."""

    @abstractmethod
    def _handle_bytes(self, data: bytes) -> None:
        """As `_receive`, with the lock held."""

    @abstractmethod
    def send(self, dose: Dose) -> None:
        """Start a line's active dose with at most one write. The lock is held."""

    def _receive(self, data: bytes) -> None:
        with self.lock:
            self._handle_bytes(data)
            for line in self.lines.values():
                line.take_next()

    def _abandon(self, reason: str) -> None:
        for line in self.lines.values():
            line.abandon(reason)


class RewardLine:
    """A valve or pump that times its own rewards. Without `dosing`, only raw pulses flow."""

    def __init__(self, device: RewardDevice, dosing: Dosing | None, max_pulse_s: float) -> None:
        self.device, self._dosing, self._max_pulse_s = device, dosing, max_pulse_s
        self.active: Dose | None = None
        self._seen: set[int] = set()
        self._waiting: deque[Dose] = deque()
        self._ended_s = 0.0

    def deliver(self, reward: int, ml: float) -> None:
        """Ask for a reward, without blocking or raising. One Delivery follows for each id.

        A reward asked for while another flows on this line waits its turn. A repeated id is
        ignored, and so is anything asked for after `close`.
        """
        with self.device.lock:
            if reward in self._seen:
                return
            self._seen.add(reward)
            try:
                if self._dosing is None:
                    raise DeviceError("the device has no calibration")
                self._start_or_queue(Dose(self, reward, self._dosing.seconds(ml)))
            except DeviceError as error:
                self.device.outbox.append(Delivery(reward, "refused", str(error)))

    def pulse(self, ms: float) -> None:
        """Flow for this long, with no calibration, and wait. DeviceError unless confirmed."""
        if not 1 <= ms <= 1000 * self._max_pulse_s:
            raise DeviceError(
                f"A pulse must last from 1 to {1000 * self._max_pulse_s:g} ms on this device, "
                f"not {ms:g} ms."
            )
        while True:
            sleep(max(0, self._ended_s + _GAP_S - monotonic()))
            dose = Dose(self, None, ms / 1000)
            with self.device.lock:
                self._start_or_queue(dose)
            while dose.delivery is None:
                sleep(0.005)
            if dose.delivery.status == "confirmed":
                return
            if dose.delivery.detail != REFUSALS[Refusal.DUTY]:
                raise DeviceError(f"The pulse was not confirmed: {dose.delivery.detail}")
            sleep(0.2)  # nothing flowed, and the budget is coming back

    def flush(self, seconds: float) -> None:
        """Flow for up to `MAX_FLUSH_S`, and wait."""
        if not 0 < seconds <= MAX_FLUSH_S:
            raise DeviceError(f"A flush lasts up to {MAX_FLUSH_S:g} s, not {seconds:g} s.")
        pulses = ceil(seconds / self._max_pulse_s)
        for _ in range(pulses):
            self.pulse(1000 * seconds / pulses)

    def close(self) -> None:
        """Close the device that carries this line."""
        self.device.close()

    # The device calls the rest, with its lock held.

    def settle(
        self, dose: Dose, status: Literal["confirmed", "refused", "unknown"], detail: str = ""
    ) -> None:
        """Record and report how a dose ended."""
        if dose is self.active:
            self.active, self._ended_s = None, monotonic()
        dose.delivery = Delivery(dose.reward or 0, status, detail)
        if dose.reward is not None:
            self.device.outbox.append(dose.delivery)

    def take_next(self) -> None:
        """Start a dose that has waited, if the line is free."""
        if self._waiting and self.active is None and monotonic() > self._ended_s + _GAP_S:
            self.active = self._waiting.popleft()
            self.device.send(self.active)

    def abandon(self, reason: str) -> None:
        """Settle every dose, since the device is lost."""
        if self.active is not None:
            self.settle(self.active, "unknown" if self.active.sent else "refused", reason)
        while self._waiting:
            self.settle(self._waiting.popleft(), "refused", reason)

    def _start_or_queue(self, dose: Dose) -> None:
        if not self.device.up:
            self.settle(dose, "refused", "the device is not connected")
        elif len(self._waiting) < _MAX_WAITING:
            self._waiting.append(dose)
            self.take_next()
        else:
            self.settle(dose, "refused", f"{_MAX_WAITING} rewards are already waiting")
