"""Acts out a case's story in a booth, and plays the operator who keeps an eye on it."""

from hardware.signals import KeyPress, Link, Position
from rig import events as ev
from rig.engine.inputs import Interrupt, Operator, Stall
from rig.session import recorder

_IDLE_S = 4.0
"""Longer than any interval or injected fault, so a session that is idle this long has paused."""
_MOST_RESUMES = 2
MOST_ATTEMPTS, _LONGEST_ATTEMPT_S, _TIME_LIMIT_S = 30, 90.0, 300.0
_ORDERS = (b'"event":"reward"', b'"event":"pulse"')
_append = recorder.append


class Killed(BaseException):
    """Ends a run where it stands."""


class Abandoned(BaseException):
    """Ends a session that shows no sign of ending."""


class Director:
    """`log` has what it did or noticed, each with its time on the host's clock."""

    def __init__(self, booth, story):
        self._booth, self._story, self._after = booth, story, booth.timeline.after
        self._kill_at_write = ""
        self._resumes = self._changes = 0
        self.log = []
        self.presented_before_stop = {}
        self.sizes_at_kill = {}
        self.mend_wanted = False

    def begin_run(self):
        self._began_s, self._animal_failed = self._booth.timeline.now, False
        self._kill_at_write = ""
        self._expect_progress(_IDLE_S, self._attend)

    def follow(self, event):
        if isinstance(event, ev.TrialStart):
            attempt = event.row["attempt"]
            # A task may be too hard for the animal. Its session must then end at its time limit.
            in_time = self._booth.timeline.now < self._began_s + _TIME_LIMIT_S + 1
            going_on = attempt <= MOST_ATTEMPTS or (self._animal_failed and in_time)
            self._expect_progress(_LONGEST_ATTEMPT_S * going_on, self._abandon)
            for incident in self._story:
                if incident.attempt == attempt:
                    self._after(incident.after_s, self._act, incident)
        elif isinstance(event, ev.TrialEnd):
            self._animal_failed |= event.result not in ("completed", "rig_fault")
            self._expect_progress(_IDLE_S, self._attend)

    def append(self, file, lines):
        """Takes the place of the journal's write."""
        how = self._kill_at_write
        if not how or ("order" in how and not any(order in lines for order in _ORDERS)):
            return _append(file, lines)
        if how != "kill before an order":
            _append(file, lines[: len(lines) * 2 // 3] if how == "torn write" else lines)
        return self._kill()

    def _note(self, what):
        now = self._booth.timeline.now
        self.log.append((now, what))
        if what in ("stop", "interrupt"):
            self.presented_before_stop.setdefault(now, len(self._booth.presented))

    def _expect_progress(self, within_s, otherwise):
        self._changes = changes = self._changes + 1
        self._after(within_s, lambda: self._changes == changes and otherwise())

    def _abandon(self):
        self._note("abandoned")
        self._kill(Abandoned)

    def _attend(self):
        self._note("idle")
        self._resumes += 1
        going_on = self._resumes <= _MOST_RESUMES
        self._expect_progress(_IDLE_S, self._attend if going_on else self._abandon)
        self._command("resume" if going_on else "stop")

    def _command(self, *command):
        self._note(command[0])
        self._booth.control.feed(Operator(*command))

    def _kill(self, error=Killed):
        """Nothing that the dying run still does may reach the board or the disk."""
        self._note("kill")
        self._kill_at_write, self._booth.cable.plugged = "", False
        writer = self._booth.control.recorder
        files = (writer.journal, *(each.file for each in writer.files.values()))
        self.sizes_at_kill = {file.name: file.seek(0, 2) for file in files}
        raise error

    def _act(self, incident):
        booth, kind, feed = self._booth, incident.kind, self._booth.control.feed
        self._note(kind)
        match kind:
            case "kill" | "kill and mend":
                self.mend_wanted = kind == "kill and mend"
                self._kill()
            case "kill before an order" | "kill after an order" | "kill after a write":
                self._kill_at_write = kind
            case "torn write":
                self._kill_at_write = kind
            case "interrupt":
                feed(Interrupt("it received SIGTERM"))
            case "unplug":
                booth.cable.plugged = False
                self._after(incident.for_s, setattr, booth.cable, "plugged", True)
            case "reset":
                booth.cable.run_board()
                booth.cable.board.reset()
                booth.cable.run_board()
            case "garbage":
                booth.cable.to_host(b"\x00\xff\x13")
            case "lost answer":
                booth.cable.board.loses_next_ack = True
            case "gaze lost":
                booth.gaze_lost = True
                self._after(incident.for_s, setattr, booth, "gaze_lost", False)
            case "touch lost":
                feed(Link("touch", False, "its cable is out"))
                self._after(incident.for_s, feed, Link("touch", True))
            case "stall":
                feed(Stall(0.2))
            case "pause":
                feed(Operator("pause"))
                self._after(incident.for_s, self._command, "resume")
            case "key":
                feed(Position("operator", booth.timeline.now, 3.0, -2.0))
                feed(KeyPress("k", booth.timeline.now))
            case "edit":
                feed(Operator("set", "pause_s", incident.for_s / 5))
            case _:
                feed(Operator(kind))
