"""All that the console shows of a session, folded from its journal. Nothing here needs Qt."""

from collections import deque
from pathlib import Path
from typing import Any, Literal, NamedTuple

from hardware.scene import Scene, Stimulus
from rig.console.alarms import Alarms, device_name
from rig.console.settings import as_typed
from rig.console.tally import Tally
from rig.engine.inputs import Event
from rig.engine.setup import Setup

Tone = Literal["plain", "good", "warning", "bad"]
LOG_LINES = 300
_WARNING_S = 300.0

RESULTS = {
    "no_fixation": "No fixation",
    "broke_fixation": "Broke fixation",
    "no_choice": "No choice",
    "broke_choice": "Broke choice",
    "rig_fault": "Rig fault",
}
_OUTCOMES = {"reward": "Reward", "none": "No reward", "punishment": "Punishment"}
_STEPS = {
    "fixation_on": "Waiting for fixation",
    "fixation_acquired": "Fixating",
    "scene_on": "Target on",
    "target_acquired": "On target",
    "cues_on": "Choosing",
}
_COMMANDS = {
    "reward": "Manual reward",
    "reward_up": "Larger reward",
    "reward_down": "Smaller reward",
    "recentre": "Recentre",
    "undo_recentre": "Undo recentring",
    "pause": "Pause",
    "resume": "Resume",
    "end_trial": "End after this trial",
    "end_block": "End after this block",
    "stop": "Stop",
    "confirm_stage": "Confirm the stage",
}


class Line(NamedTuple):
    """Something to tell the operator."""

    t: float
    text: str
    tone: Tone = "plain"


class Press(NamedTuple):
    """Where the screen was touched."""

    t: float
    x_deg: float
    y_deg: float
    missed: bool = False


def as_clock(seconds: float) -> str:
    """Hours, minutes and seconds."""
    minutes, second = divmod(int(max(0.0, seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


class State:
    """Give `take` each event in turn."""

    def __init__(self, setup: Setup, folder: Path) -> None:
        self.setup = setup
        self.tally, self.alarms = Tally(), Alarms(folder)
        self.t = self.gaps_s = 0.0
        self.opening: Event | None = None
        self.ended = ""

        self.stage = setup.stage
        self.settings: dict[str, Any] = setup.protocol.stage(setup.stage).settings
        self.proposal: str | None = None
        self.block, self.trial, self.blocks_done = 0, 0, 0
        self.fluid_ml = self.unknown_ml = self.manual_ml = 0.0

        self.offset_deg = (0.0, 0.0)
        self.presses: deque[Press] = deque(maxlen=20)
        self.last_result = ""

        self.log: deque[Line] = deque(maxlen=LOG_LINES)
        self.logged = 0
        self.answer: Line | None = None
        """What came of the operator's latest command."""
        self.last_edit: Event | None = None
        self._begin_run()

    def _begin_run(self) -> None:
        """What the engine forgets when it is resumed."""
        self.scene: Scene = ()
        self.finger: Press | None = None
        self.paused = self.moving = self._in_trial = False
        self.end_after = ""
        self.edits: dict[str, Any] = {}
        """Accepted, and waiting for the next trial."""
        self._step: tuple[str, Tone] = "Starting", "plain"

    def say(self, text: str, tone: Tone = "plain") -> Line:
        """Add to the log."""
        self.log.append(line := Line(self.t, text, tone))
        self.logged += 1
        return line

    def take(self, event: Event) -> None:
        """Fold in one record of the journal."""
        self.t = max(self.t, event["t"])
        match name := event["event"]:
            case "show":
                self.scene = tuple(Stimulus(**each) for each in event["stimuli"])
            case "input" if event["input"] == "touch":
                self._touch(event["fields"])
            case "miss" if self.presses:
                self._miss(event["t"])
            case "trial_start":
                self.block, self.trial = event["row"]["block"], event["row"]["trial"]
                self._in_trial, self._step = True, ("In a trial", "plain")
            case "choice":
                self._step = f"Chose {event['side']}", "plain"
            case "outcome":
                paid = event["outcome"] == "reward"
                self._step = _OUTCOMES[event["outcome"]], "good" if paid else "plain"
            case "trial_end":
                self._end_trial(event["row"])
            case "delivery" if event["status"] != "refused":
                self.fluid_ml += event["ml"]
                self.unknown_ml += event["ml"] * (event["status"] == "unknown")
                self.manual_ml += event["ml"] * event["manual"]
            case "gaze_offset":
                self.offset_deg = tuple(event["offset_deg"])
            case "operator":
                self._command(event)
            case _ if name in _STEPS:
                self._step = _STEPS[name], "plain"
            case _:
                self._news(event)

    def _news(self, event: Event) -> None:
        match event["event"]:
            case "session_start":
                self.opening = event
                self.say("The session began")
            case "resumed":
                self.opening, self.ended = event, ""
                self.gaps_s += event["gap_s"]
                self._begin_run()
                for device in list(self.alarms.down):
                    self.alarms.device_back(device)
                self.say(f"Resumed after a gap of {as_clock(event['gap_s'])}", "warning")
            case "session_end":
                self.ended, self.scene = event["detail"] or event["reason"], ()
                self.say(f"The session ended: {self.ended}")
            case "block_end":
                self.blocks_done += 1
                correct = f", {event['correct']} correct" if self.tally.choosing else ""
                self.say(f"Block {event['block']} ended: {event['completed']} trials{correct}")
            case "alarm":
                self.say(self.alarms.add(event), "bad")
            case "device_back":
                self.alarms.device_back(event["device"])
                self.say(f"{device_name(event['device'])} is back", "good")
            case "proposal":
                self.proposal = event["stage"]
                self.say(f"Proposed: move to {self.proposal}", "good")
            case "stage":
                self.stage, self.settings = event["stage"], event["settings"]
                self.proposal, self.moving, self.edits = None, False, {}
                self.say(f"The stage is now {self.stage}", "good")
            case "settings":
                self.settings, self.edits = event["settings"], {}
                for key, value in event["changed"].items():
                    if value is not None:
                        self.answer = self.say(f"{key} is now {as_typed(value)}", "good")
            case "console":
                self.say(f"The console {event['detail']}", "warning")
            case "restarted":
                self.say(f"The {event['process']} was restarted", "warning")
            case "fault_injected":
                self.say(f"Injected: {event['kind']}", "warning")

    def _touch(self, touch: dict[str, Any]) -> None:
        press = Press(touch["time_s"], touch["x_deg"], touch["y_deg"])
        self.finger = None if touch["kind"] == "up" else press
        if touch["kind"] == "down":
            self.presses.append(press)

    def _miss(self, t: float) -> None:
        nearest = min(self.presses, key=lambda press: abs(press.t - t))
        self.presses[self.presses.index(nearest)] = nearest._replace(missed=True)

    def _end_trial(self, row: dict[str, Any]) -> None:
        self.tally.add(row)
        self._in_trial = False
        if row["result"] == "completed":
            self.alarms.working()
            choice = f"{row['choice']} ({row['side']}), " if "choice" in row else ""
            self.last_result = choice + _OUTCOMES[row["outcome"]].lower()
            self._step = "Interval", "plain"
        else:
            self._step = RESULTS[row["result"]], "warning"
            self.last_result = RESULTS[row["result"]].lower()

    def _command(self, event: Event) -> None:
        action, key, value = event["action"], event["key"], event["value"]
        text = _COMMANDS.get(action) or str(action)
        if action == "set":
            self.last_edit, text = event, f"Set {key} to {as_typed(value)}"
        elif action == "note":
            text = f"Note: {value}"
        if event["refused"]:
            why = event["refused"].removeprefix("the settings: ")
            self.answer = self.say(f"{text} was refused: {why}", "warning")
            return
        if action == "set":
            self.edits[key] = value
        elif action in ("pause", "resume"):
            self.paused = action == "pause"
        elif action in ("end_trial", "end_block"):
            self.end_after = action.removeprefix("end_")
        elif action == "confirm_stage":
            self.moving = True
        waits = action in ("set", "reward_up", "reward_down", "confirm_stage")
        self.answer = self.say(f"{text}, from the next trial" if waits else text)

    def status(self) -> tuple[str, Tone]:
        """What the session is doing, in a few words."""
        if self.ended:
            return "Ended", "plain"
        if self.alarms.down:
            return "Waiting for a device", "bad"
        if self.paused:
            return "Pausing after this trial" if self._in_trial else "PAUSED", "warning"
        return self._step

    def warnings(self, now_s: float) -> list[str]:
        """What stays true whether or not the operator has seen it."""
        if self.ended:
            return []
        found = [
            f"{text}. Trials wait until it is back."
            for device, text in self.alarms.down.items()
            if f"device {device}" not in self.alarms.unseen
        ]
        if self.paused:
            found.append("Paused. P resumes.")
        if self.end_after:
            found.append(f"The session ends after this {self.end_after}.")
        # The limit's own alarm ends the session, by when it is too late to raise the limit.
        limit_s = 60 * self.settings["time_limit_min"]
        left_s = limit_s + self.gaps_s - now_s
        if left_s < min(_WARNING_S, limit_s / 2):
            found.append(f"Time limit: the session ends in {as_clock(left_s)}.")
        return found
