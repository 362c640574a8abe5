"""Rig faults: lost devices, attempts whose timing is invalid, and requests to stop."""

from typing import NamedTuple

from rig import events as ev
from rig.engine.clock import Clock


class Stop(NamedTuple):
    """Why a session ends."""

    reason: str
    detail: str = ""
    resumable: bool = False


class Faults:
    """Records which devices are lost, and whether the attempt or the session must end."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.lost_devices: dict[str, str] = {}
        self.attempt_fault = ""
        """What went wrong during this attempt, even if the device has since recovered."""
        self.stop: Stop | None = None

    @property
    def failed(self) -> bool:
        """Whether the attempt cannot go on."""
        return bool(self.attempt_fault or self.stop)

    def request_stop(self, stop: Stop) -> None:
        """End the session. An earlier reason to stop is kept."""
        self.stop = self.stop or stop

    def alarm(self, kind: str, detail: str, device: str = "") -> None:
        self._clock.emit(ev.Alarm(self._clock.now, kind, detail, device))

    def invalidate_attempt(self, source: str, detail: str) -> None:
        """Make this attempt a rig fault because of its timing, although no device is lost."""
        self.attempt_fault = self.attempt_fault or f"{source}: {detail}"
        self.alarm("timing", f"{source}: {detail}")

    def set_device_fault(self, device: str, fault: str) -> None:
        """Note that a device is lost, or with no fault, that it is back."""
        if fault and device not in self.lost_devices:
            self.lost_devices[device] = fault
            self.attempt_fault = self.attempt_fault or f"{device}: {fault}"
            self.alarm("device", fault, device)
            if device == "display":
                self.request_stop(Stop("display", fault, resumable=True))
        elif not fault and self.lost_devices.pop(device, ""):
            self._clock.emit(ev.DeviceBack(self._clock.now, device))
