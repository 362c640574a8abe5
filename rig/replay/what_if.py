"""Judge each recorded attempt again under other settings.

The animal saw the scenes when it did, so each attempt keeps its recorded flips.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from hardware.scene import Scene, Stimulus
from rig.engine.attempt import Abort, Attempt
from rig.engine.core import Core
from rig.engine.inputs import Event
from rig.engine.judges import Judge
from rig.engine.rehearsal import run_through
from rig.engine.rows import Row
from rig.engine.schedule import Schedule
from rig.engine.setup import Setup
from rig.session import journal, samples
from rig.session.folder import read_setup, read_tasks
from rig.task import Plan, TaskSettings
from rig.task.loading import Task

_Sample = tuple[float, float, float, str]
_AFTER_S = 3.0


class _Verdict(BaseException):
    """The recording can take the attempt no further."""


class _Recording(Core):
    """A core whose screen and pointer have already happened."""

    def __init__(self, setup: Setup, flips: Sequence[float], points: Sequence[_Sample]) -> None:
        super().__init__(setup)
        self._flips = list(flips)
        self.unjudged.extend(points)

    def emit(self, event: str, t: float | None = None, **fields: Any) -> Event:
        if event == "outcome":
            raise _Verdict("completed")
        return super().emit(event, t, **fields)

    async def wake(self, by: float = 0.0) -> None:
        self.now = by

    async def show(self, scene: Scene) -> float:
        self.scene = scene
        if scene:
            if not self._flips:
                raise _Verdict(f"passed on to a scene that was never shown ({_names(scene)})")
            if self._flips[0] < self.now - 1e-6:
                raise _Verdict(f"undecidable ({_names(scene)} came on too early)")
            self.now = self._flips.pop(0)
        return self.now

    async def decide(self, judge: Judge) -> None:
        while self.unjudged:
            if judge.see(*self.unjudged[0]):
                self.now = max(self.now, judge.time_s)
                return
            self.unjudged.popleft()
        raise _Verdict("undecidable (the recording ends)")


def _names(scene: Sequence[Stimulus]) -> str:
    return ", ".join(each.name for each in scene)


def _judge_again(
    core: _Recording, task: Task, s: TaskSettings, plan: Plan, random: Random
) -> tuple[str, str | None]:
    attempt = Attempt(core, s, plan, random, None)
    try:
        run_through(task.trial(attempt, s, plan))
        result = "completed"
    except _Verdict as verdict:
        result = str(verdict)
    except Abort:
        result = attempt.aborted
    choices = [event["choice"] for event in core.out if event["event"] == "choice"]
    return result, choices[-1] if choices else None


class _Pointer:
    """The session's gaze or touches."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        self._touches = None
        if setup.protocol.pointer == "gaze":
            times, places = samples.read_gaze(folder)
            forward = times >= np.maximum.accumulate(times)
            self._times, self._places = times[forward], places[forward]
            return
        inputs = (e["fields"] for e in journal.read(folder, "input") if e["input"] == "touch")
        self._touches = [(f["time_s"], f["x_deg"], f["y_deg"], f["kind"]) for f in inputs]
        self._times = np.array([touch[0] for touch in self._touches])

    def during(self, row: Row) -> list[_Sample]:
        end_s = row["end_s"] + _AFTER_S
        first, last = np.searchsorted(self._times, [row["start_s"], end_s])
        if self._touches is not None:
            return [*self._touches[first:last], (end_s, np.nan, np.nan, "tick")]
        places = zip(
            self._times[first:last].tolist(), self._places[first:last].tolist(), strict=True
        )
        return [(t, x, y, "look") for t, (x, y) in places]


def what_if(folder: Path, edits: Mapping[str, Any]) -> Iterator[str]:
    """A line for each attempt that would have gone otherwise, and then a count."""
    setup = read_setup(folder)
    schedule = Schedule(setup, read_tasks(folder, setup))
    settings, _ = schedule.rehearse(schedule.stage.name, dict(edits))
    pointer = _Pointer(folder, setup)
    flips: list[float] = []
    differing = judged = 0
    for event in journal.read(folder):
        name = event["event"]
        if name == "trial_start":
            flips = []
        elif name in ("fixation_on", "cues_on", "scene_on"):
            flips.append(event["t"])
        elif name == "trial_end" and event["result"] != "rig_fault":
            row, plan = event["row"], schedule.plan()
            assert plan is not None
            core = _Recording(setup, flips, pointer.during(row))
            core.now = row["start_s"]
            was = row["result"], row.get("choice")
            would = _judge_again(core, schedule.task, settings, plan, schedule.random())
            judged += 1
            if would != was and (would[0] != was[0] or was[0] == "completed"):
                differing += 1
                yield (
                    f"block {row['block']} trial {row['trial']} (attempt {row['attempt']}): "
                    f"{_worded(*was)} -> {_worded(*would)}"
                )
        schedule.follow(event)
        if name in ("settings", "stage"):
            settings, _ = schedule.rehearse(schedule.stage.name, dict(edits))
    yield f"{differing} of {judged} attempts would have been decided otherwise."


def _worded(result: str, choice: str | None) -> str:
    return f"completed with {choice}" if choice and result == "completed" else result
