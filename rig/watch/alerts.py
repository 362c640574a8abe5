"""Send messages through Apprise. Its file holds secrets, so nothing of it is ever shown."""

import logging
import time
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import apprise

from analysis.labels import counted
from rig.errors import UserError
from rig.subjects import registry
from rig.subjects.attention import idle_since
from rig.subjects.ledger import read_ledger, rounded_up

RETRY_S = 30.0
OWED_EVERY_S = 600.0


@dataclass
class _Message:
    text: str
    waiting: list[apprise.NotifyBase]
    """The services that have not taken it yet, so that none gets it twice."""
    tries: int = 0
    due_s: float = 0.0


class Alerts:
    """Messages on their way. `add` is quick, and `send_due` belongs in a thread of its own."""

    def __init__(self, file: Path) -> None:
        logging.getLogger("apprise").disabled = True  # it quotes addresses and replies
        config = apprise.AppriseConfig(recursion=0)
        form = "yaml" if file.suffix.lower() in (".yml", ".yaml") else "text"
        config.add_config(file.read_text("utf-8-sig", "replace"), format=form)
        self.services = config.services()
        if not self.services:
            raise UserError(
                f"{file} has no address that Apprise understands. Write one on each line, such as "
                "ntfys://HOST/TOPIC, and save it as UTF-8. A file in YAML must end in .yml."
            )
        self._unsent: list[_Message] = []

    def add(self, text: str) -> None:
        """Queue a message. It gives its time, since it may arrive late."""
        self._unsent.append(_Message(f"{registry.wall_clock():%H:%M} {text}", [*self.services]))

    def send_due(self) -> None:
        """Try each new message, and each failed one that has waited long enough."""
        for message in [each for each in self._unsent if each.due_s <= time.monotonic()]:
            for service in list(message.waiting):
                if apprise.Apprise(service).notify(message.text, "choicerig", body_format="text"):
                    message.waiting.remove(service)
            message.due_s = time.monotonic() + RETRY_S * 2 ** min(message.tries, 4)
            message.tries += 1
            if not message.waiting:
                self._unsent.remove(message)

    def failures(self) -> list[str]:
        """What the page says of the messages that have not got through."""
        addresses = counted(len(self.services), "address", "addresses")
        return [
            f"This alert failed to reach {len(each.waiting)} of {addresses}, "
            f"and will be tried again: {each.text}"
            for each in list(self._unsent)
            if each.tries
        ]


class OwedFluid:
    """Finds the animals that are still owed fluid late in the day, each once a day."""

    def __init__(self, data: Path, hour: int) -> None:
        self._data = data
        self._hour = hour
        self._due_s = 0.0
        self._told: dict[Path, date] = {}

    def poll(self) -> list[str]:
        """A message for each. One that is in a session is left until that is over."""
        now = registry.wall_clock()
        if now.hour < self._hour or time.monotonic() < self._due_s:
            return []
        self._due_s = time.monotonic() + OWED_EVERY_S
        found = []
        for subject in registry.colony(self._data, read_only=True):
            if self._told.get(subject.folder) == now.date() or subject.in_session:
                continue
            try:
                ledger = read_ledger(subject)
                if not (owed := ledger.today.owed_ml) or idle_since(ledger):
                    continue
                found.append(f"{subject.id} is still owed {rounded_up(owed)} mL today.")
            except (UserError, OSError):
                found.append(f"{subject.folder.name}'s records cannot be read. Check its fluid.")
            self._told[subject.folder] = now.date()
        return found
