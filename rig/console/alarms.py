"""Alarms, which stay up until the operator has seen them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rig import events as ev
from rig.session.measures import as_clock, result_name

_DEVICES = {
    "gaze": "Eye tracker",
    "touch": "Touchscreen",
    "joystick": "Joystick",
    "operator": "Operator's mouse",
    "reward": "Reward device",
    "display": "Animal's screen",
    "sound": "Speaker",
    "window": "Animal's window",
    "board": "Board",
}
_TITLES = {
    "reward": "Reward problem",
    "idle": "The animal has stopped working",
    "task": "The task failed",
}
"""Any other kind of alarm is called by its own name."""


def device_name(device: str) -> str:
    return _DEVICES.get(device) or device.replace("rewards.", "Reward line ")


def alarm_text(alarm: ev.Alarm) -> str:
    if alarm.device:
        return f"{device_name(alarm.device)} lost: {alarm.detail}"
    return f"{_TITLES.get(alarm.kind, result_name(alarm.kind))}: {alarm.detail}"


@dataclass
class UnseenAlarm:
    """The latest of one kind, and how many there have been since the operator last looked."""

    t: float
    number: int
    """Among all the session's alarms."""
    text: str
    times: int
    since: str = ""
    """What has come right since."""

    def __str__(self) -> str:
        times = f" ({self.times} times)" if self.times > 1 else ""
        return f"{as_clock(self.t)}  {self.text.rstrip('.')}{times}. {self.since}"


class Alarms:
    """How many have been seen is kept on disk, so a new console shows only the others."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / ".alarms-seen"
        self._seen = self.raised = 0
        self.unseen: dict[str, UnseenAlarm] = {}
        """By kind, so that a device that keeps failing cannot push another alarm out of sight."""
        self.down: dict[str, str] = {}
        """The devices that are lost now, under the same keys, and what to say of each."""
        self.reread()

    def reread(self) -> None:
        """Drop those that have been seen, at whichever console."""
        with suppress(OSError, ValueError):
            self._seen = int(self._file.read_bytes())
        self.unseen = {key: each for key, each in self.unseen.items() if each.number > self._seen}

    def take(self, event: ev.Event) -> None:
        """Fold in one record. An alarm whose cause has passed stays, and says so."""
        match event:
            case ev.Alarm(device=device):
                key = f"device {device}" if device else event.kind
                if device:
                    self.down[key] = alarm_text(event)
                self.raised += 1
                if self.raised > self._seen:
                    times = self.unseen[key].times + 1 if key in self.unseen else 1
                    self.unseen[key] = UnseenAlarm(event.t, self.raised, alarm_text(event), times)
            case ev.DeviceBack() | ev.Resumed():
                back = self.down if isinstance(event, ev.Resumed) else [f"device {event.device}"]
                for key in list(back):
                    self.down.pop(key, None)
                    if alarm := self.unseen.get(key):
                        alarm.since = "It is back."
            case ev.TrialEnd(result="completed") if "idle" in self.unseen:
                self.unseen["idle"].since = "It is working again."

    def acknowledge(self) -> None:
        self._seen = max(self._seen, self.raised)
        self.unseen.clear()
        with suppress(OSError):  # at worst, a new console shows them again
            self._file.write_text(str(self._seen))
