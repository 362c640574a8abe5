"""All that the console shows of a session, folded from its journal. Nothing here needs Qt."""

from collections import deque
from pathlib import Path
from typing import Any, Literal, NamedTuple

from analysis.labels import counted
from rig import events as ev
from rig.console.alarms import Alarms, alarm_text, device_name
from rig.console.screen_state import ScreenState
from rig.console.settings import as_typed
from rig.console.tally import Tally
from rig.engine.commands import edits_of
from rig.engine.curriculum import StageProgress
from rig.engine.setup import Setup
from rig.session.measures import as_clock, result_name
from rig.session.state import SessionState

Tone = Literal["plain", "good", "warning", "bad"]
LOG_LINES = 300
_WARNING_S = 300.0

_OUTCOMES = {"reward": "Reward", "none": "No reward", "punishment": "Punishment"}
_STEPS: dict[type[ev.Event], str] = {
    ev.TrialStart: "In a trial",
    ev.FixationOn: "Waiting for fixation",
    ev.FixationAcquired: "Fixating",
    ev.SceneOn: "Target on",
    ev.TargetAcquired: "On target",
    ev.CuesOn: "Choosing",
}
_COMMANDS = {
    "reward": "Manual reward",
    "reward_up": "Larger reward",
    "reward_down": "Smaller reward",
    "end_trial": "End after this trial",
    "end_block": "End after this block",
    "next_block": "Begin the next block after this trial",
}
"""Any other command is called by its own name."""


class Line(NamedTuple):
    t: float
    text: str
    tone: Tone = "plain"


class ConsoleState(SessionState):
    """A session's state, with what the console adds: the scene, the log and the alarms."""

    def __init__(self, setup: Setup, folder: Path) -> None:
        super().__init__(setup)
        self.tally = Tally()
        self.alarms = Alarms(folder)
        self.screen = ScreenState(setup)
        self.last_result = ""
        self.progress = StageProgress(setup.protocol, setup.protocol.stage(setup.stage))

        self.log: deque[Line] = deque(maxlen=LOG_LINES)
        """The lines that have yet to be shown."""
        self.answer = Line(0.0, "")
        """What came of the operator's latest command."""
        self.last_edit: ev.Command | None = None
        self._begin_run()

    def _begin_run(self) -> None:
        """Reset what the engine forgets when it is resumed."""
        self._in_trial = False
        self.moving = ""
        """The stage that begins after this trial."""
        self.end_after = ""
        self.edits: dict[str, Any] = {}
        """Accepted, and waiting for the next trial."""
        self._step: tuple[str, Tone] = "Starting", "plain"

    def say(self, text: str, tone: Tone = "plain") -> Line:
        self.log.append(line := Line(self.t, text, tone))
        return line

    def take(self, event: ev.Event) -> None:
        super().take(event)
        self.screen.take(event)
        self.tally.take(event)
        self.alarms.take(event)
        if type(event) in _STEPS:
            self._step = _STEPS[type(event)], "plain"
        match event:
            case ev.TrialStart():
                self._in_trial = True
            case ev.Choice():
                self._step = f"Chose {event.choice}", "plain"
            case ev.Outcome(outcome=outcome):
                self._step = _OUTCOMES[outcome], "good" if outcome == "reward" else "plain"
            case ev.TrialEnd():
                self._end_trial(event.row)
            case ev.Mark():
                self._step = result_name(event.name), "plain"
            case ev.Command():
                self._command(event)
            case ev.SessionStart():
                self.say("The session began")
            case ev.Resumed():
                self._begin_run()
                self.say(f"Resumed after a gap of {as_clock(event.gap_s)}", "warning")
            case ev.SessionEnd():
                self.say(f"The session ended: {event.detail or event.reason}")
            case ev.BlockEnd():
                correct = f", {event.correct} correct" if self.tally.choosing else ""
                self.say(f"Block {event.block} ended: {counted(event.completed, 'trial')}{correct}")
            case ev.PlansChanged():
                self.say(f"The task's plans have changed, so a new block begins: {event.detail}")
            case ev.Alarm():
                self.say(alarm_text(event), "bad")
            case ev.DeviceBack():
                self.say(f"{device_name(event.device)} is back", "good")
            case ev.Proposal():
                self.say(f"Proposed: move to {self.proposal}", "good")
            case ev.StageBegan():
                self.moving = ""
                protocol = self.setup.protocol
                self.progress = StageProgress(protocol, protocol.stage(self.stage))
                self.edits = {}
                self.say(f"The stage is now {self.stage}", "good")
            case ev.SettingsChanged():
                self.edits = {}
                for key, value in event.changed.items():
                    if value is not None:
                        self.answer = self.say(f"{key} is now {as_typed(value)}", "good")
            case ev.CalibrationEnd():
                self.answer = self.say(event.detail)
            case ev.ConsoleStatus():
                self.say(f"The console {event.detail}", "warning")
            case ev.Restarted():
                self.say(f"The {event.process} was restarted", "warning")
            case ev.FaultInjected():
                self.say(f"Injected: {event.kind}", "warning")

    def _end_trial(self, row: dict[str, Any]) -> None:
        self._in_trial = False
        self.progress.record(row)
        if row["result"] == "completed":
            choice = f"{row['choice']}, " if "choice" in row else ""
            self.last_result = choice + _OUTCOMES[row["outcome"]].lower()
            self._step = "Interval", "plain"
        else:
            self._step = result_name(row["result"]), "warning"
            self.last_result = result_name(row["result"]).lower()

    def _command(self, event: ev.Command) -> None:
        action, key, value = event.action, event.key, event.value
        text = _COMMANDS.get(action, result_name(action))
        if action == "set":
            self.last_edit = event
            edits = edits_of(key, value).items()
            text = "Set " + " and ".join(f"{name} to {as_typed(new)}" for name, new in edits)
        elif action == "note":
            text = f"Note: {value}"
        if event.refused:
            why = event.refused.removeprefix("the settings: ")
            self.answer = self.say(f"{text} was refused: {why}", "warning")
            return
        if action == "set":
            self.edits |= edits_of(key, value)
        elif action in ("end_trial", "end_block"):
            self.end_after = action.removeprefix("end_")
        elif action == "cancel_end":
            self.end_after = ""
        elif action in ("confirm_stage", "stage_back", "stage_forward"):
            stage = value or self.proposal  # formats 1 and 2 do not name it
            self.edits = {}
            self.moving = "" if stage == self.stage else stage or ""
            text = f"Move to {stage}{key and f' ({key})'}"
        self.answer = self.say(f"{text}, from {event.applies}" if event.applies else text)

    def status(self) -> tuple[str, Tone]:
        if self.end:
            return "Ended", "plain"
        if self.alarms.down:
            return "Waiting for a device", "bad"
        if self.calibrating:
            return "Calibrating the eye", "warning"
        if self.paused:
            return "Pausing after this trial" if self._in_trial else "PAUSED", "warning"
        return self._step

    def stage_lines(self) -> list[str]:
        """The animal's place in a curriculum, if this is one."""
        names = [each.name for each in self.setup.protocol.stages]
        stage = f"Stage {names.index(self.stage) + 1} of {len(names)}, {self.stage}"
        line = ": ".join(filter(None, (stage, self.progress.in_words())))
        return [line] if self.setup.protocol.curriculum else []

    def proposal_lines(self) -> list[str]:
        if self.moving:
            return [f"The stage becomes {self.moving} after this trial."]
        if self.proposal and self.proposal == self.setup.protocol.leads_to:
            return [f"Training is complete. Next time, run {self.proposal}."]
        return [f"Proposed: move from {self.stage} to {self.proposal}."] if self.proposal else []

    def warnings(self, now_s: float) -> list[str]:
        """What stays true whether or not the operator has seen it."""
        if self.end:
            return []
        found = [
            f"{text}. Trials wait until it is back."
            for key, text in self.alarms.down.items()
            if key not in self.alarms.unseen
        ]
        if self.paused:
            found.append("Paused for calibration." if self.calibrating else "Paused. P resumes.")
        if self.end_after:
            found.append(f"The session ends after this {self.end_after}.")
        # The limit's own alarm ends the session, by when it is too late to raise the limit.
        limit_s = 60 * self.settings["time_limit_min"]
        left_s = limit_s + self.gaps_s - now_s
        if left_s < min(_WARNING_S, limit_s / 2):
            found.append(f"Time limit: the session ends in {as_clock(left_s)}.")
        return found
