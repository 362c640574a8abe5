"""The running view in the terminal. It is plain strings, since it shares the control process."""

import logging
import re
import shutil
import sys
import time
from contextlib import suppress

from analysis.labels import counted
from rig import events as ev
from rig.engine.inputs import Operator
from rig.keys import KEYS, SecondPress
from rig.session.state import SessionState

_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[\[.|\[[0-?]*[ -/]*[@-~]|O.|[ -~])")
"""What arrows, function keys and keys with Alt send."""
_LINE_EVERY = 10


class Terminal:
    """Messages scroll past above one line of status. Into a file, that line comes now and then."""

    def __init__(self, state: SessionState, *, chatty: bool = True) -> None:
        self.state = state
        self._live = sys.stdout.isatty()
        self._chatty = chatty
        self._note: str | None = None
        self._second_press = SecondPress()
        self._shown = ""

    def watch(self, event: ev.Event) -> None:
        """Count an event, and print it if the operator should know."""
        self.state.take(event)
        match event:
            case ev.TrialEnd() if not self._live and self._chatty:
                if event.row["attempt"] % _LINE_EVERY == 0:
                    self.say(self._status())
            case ev.BlockEnd():
                self.say(f"\nEnd of {self._status()}")
            case ev.PlansChanged():
                self.say(f"The task's plans have changed, so a new block begins: {event.detail}.")
            case ev.Alarm():
                device = event.device and f"{event.device}: "
                bell = "\a" if self._live else ""
                self.say(f"{bell}ALARM: {device}{event.detail}")
            case ev.DeviceBack(device="window"):
                self.say("The animal's window can be seen again.")
            case ev.DeviceBack():
                self.say(f"The {event.device} device is back.")
            case ev.Proposal() if not self.state.setup.protocol.auto_advance:
                self.say(f"Proposed: move to {event.stage}. Press s to confirm.")
            case ev.StageBegan():
                self.say(f"The stage is now {event.stage}.")
            case ev.SettingsChanged():
                given = ((k, v) for k, v in event.changed.items() if v is not None)
                self.say(", ".join(f"{k} is now {v}" for k, v in given))
            case ev.CalibrationEnd():
                self.say(event.detail)
            case ev.Command():
                refusal = event.refused and f" was refused: {event.refused}"
                when = event.applies and f", from {event.applies}"
                self.say(f"> {event.action.replace('_', ' ')}{refusal}{when}")

    def commands(self, typed: str) -> list[Operator]:
        """Turn keys into commands. After `n`, they are a note until Enter."""
        found = []
        for key in _ESCAPE_SEQUENCE.sub("", typed):
            if self._note is None:
                action = KEYS.get(key.lower())
                if prompt := self._second_press.holds(key.lower(), time.monotonic()):
                    self.say(prompt)
                elif action == "note":
                    self._note = ""
                elif action:
                    resume = action == "pause" and self.state.paused
                    found.append(Operator("resume" if resume else action))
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
        state, fluid = self.state, self.state.answered
        place = f"block {state.block}, trial {state.trial}/{state.settings['block_trials']}"
        parts = [place if state.trial else "waiting for the first trial"]
        if state.scored:
            parts.append(f"{state.correct / state.scored:.0%} correct")
        faults = state.results["rig_fault"]
        parts.append(counted(state.results.total() - state.results["completed"] - faults, "abort"))
        parts.append(f"{fluid.confirmed_ml + fluid.unknown_ml:.2f} mL")
        if faults:
            parts.append(counted(faults, "rig fault"))
        return " | ".join([*parts, "PAUSED"] if state.paused else parts)

    def say(self, text: str) -> None:
        """Print above the status line, and log it."""
        if text:
            logging.getLogger(__name__).info(text.strip("\a\n"))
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
