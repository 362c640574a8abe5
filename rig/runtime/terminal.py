"""The running view in the terminal. It is plain strings, since it shares the control process."""

import re
import shutil
import sys
from contextlib import suppress

from rig.engine.inputs import Event, Operator
from rig.runtime.keys import KEYS

_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|O.)")
_LINE_EVERY = 10


class Terminal:
    """Messages scroll past above one line of status. Into a file, that line comes now and then."""

    def __init__(self, *, chatty: bool = True) -> None:
        self._live, self._chatty = sys.stdout.isatty(), chatty
        self._place = "waiting for the first trial"
        self._correct = self._scored = self._aborts = self._faults = 0
        self._ml = 0.0
        self._paused = False
        self._note: str | None = None
        self._shown = ""

    def count(self, event: Event) -> None:
        """Take an event into the totals."""
        name = event["event"]
        if name == "trial_end":
            row = event["row"]
            self._place = f"block {row['block']}, trial {row['trial']}/{row['block_trials']}"
            self._scored += row.get("correct") is not None
            self._correct += row.get("correct") is True
            self._faults += row["result"] == "rig_fault"
            self._aborts += row["result"] not in ("completed", "rig_fault")
        elif name == "delivery" and event["status"] != "refused":
            self._ml += event["ml"]

    def watch(self, event: Event) -> None:
        """Count an event, and tell of it if the operator should know."""
        self.count(event)
        match event["event"]:
            case "trial_end" if not self._live and self._chatty:
                if event["row"]["attempt"] % _LINE_EVERY == 0:
                    self.say(self._status())
            case "block_end":
                self.say(f"\nEnd of {self._status()}")
            case "alarm":
                device = f"{event['device']}: " if "device" in event else ""
                self.say(f"{chr(7) * self._live}ALARM: {device}{event['detail']}")
            case "device_back":
                self.say(f"The {event['device']} device is back.")
            case "proposal":
                self.say(f"Proposed: move to {event['stage']}. Press s to confirm.")
            case "stage":
                self.say(f"The stage is now {event['stage']}.")
            case "settings":
                self.say(", ".join(f"{k} is now {v}" for k, v in event["changed"].items()))
            case "operator":
                if event["action"] in ("pause", "resume"):
                    self._paused = event["action"] == "pause"
                refusal = event["refused"] and f" was refused: {event['refused']}"
                self.say(f"> {event['action'].replace('_', ' ')}{refusal}")

    def commands(self, typed: str) -> list[Operator]:
        """Turn keys into commands. After `n`, they are a note until Enter."""
        found = []
        for key in _ESCAPE_SEQUENCE.sub("", typed):
            if self._note is None:
                action = KEYS.get(key.lower())
                if action == "note":
                    self._note = ""
                elif action:
                    found.append(
                        Operator("resume" if action == "pause" and self._paused else action)
                    )
            elif key in "\r\n\x1b":
                if key != "\x1b" and self._note:
                    found.append(Operator("note", value=self._note))
                self._note = None
            elif key in "\b\x7f":
                self._note = self._note[:-1]
            elif key.isprintable():
                self._note += key
        return found

    @property
    def taking_a_note(self) -> bool:
        """Whether keys are text just now."""
        return self._note is not None

    def _status(self) -> str:
        parts = [self._place]
        if self._scored:
            parts.append(f"{self._correct / self._scored:.0%} correct")
        parts += [f"{self._aborts} aborts", f"{self._ml:.2f} mL"]
        if self._faults:
            parts.append(f"{self._faults} rig faults")
        return " | ".join([*parts, "PAUSED"] if self._paused else parts)

    def say(self, text: str) -> None:
        """Print above the status line."""
        self._write(f"\r{' ' * len(self._shown)}\r{text}\n" if self._shown else f"{text}\n")
        self._shown = ""

    def refresh(self) -> None:
        """Draw the status line, if it has changed."""
        if self._live:
            line = self._status() if self._note is None else f"Note (Enter keeps it): {self._note}"
            line = line[1 - shutil.get_terminal_size().columns :]
            if line != self._shown:
                self._write(f"\r{line:<{len(self._shown)}}")
                self._shown = line

    def _write(self, text: str) -> None:
        with suppress(OSError, ValueError):  # a session outlives its terminal
            sys.stdout.write(text)
            sys.stdout.flush()
