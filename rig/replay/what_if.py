"""Judge each recorded attempt again, under other settings or later rules.

The animal saw the scenes when it did, so each attempt keeps its recorded flips.
"""

import heapq
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from math import inf
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from analysis.labels import counted
from hardware.scene import Scene
from hardware.signals import KeyPress, Position, Reading, Touch
from rig import events as ev
from rig.engine.attempt import Attempt, Trial
from rig.engine.branches import AttemptEnded
from rig.engine.inputs import as_input
from rig.engine.pulses import PulseRefused
from rig.engine.schedule import Schedule
from rig.engine.setup import Setup
from rig.engine.watches import Verdict, Watch
from rig.engine.world import LiveWorld
from rig.errors import UserError
from rig.session import journal, readings, samples
from rig.session.folder import read_setup, read_tasks
from rig.session.kept_files import KeptFiles

_Report = Touch | Position | Reading | KeyPress
_Sample = tuple[float, _Report | list[float]]
_BEFORE_S, _AFTER_S = 1.5, 3.0


def _in_words(result: str, choice: str | None, outcome: str | None) -> str:
    """How an attempt went."""
    if result != "completed":
        return result
    return f"completed{f' with {choice}' if choice else ''} ({outcome})"


class _Decided(AttemptEnded):
    """The recording can take the attempt no further. The message says how it went."""


class _RecordedWorld(LiveWorld):
    """A world whose flips have already happened, and whose inputs arrive with no delay."""

    pulse_slack_s = inf

    def __init__(self, setup: Setup, run: ev.Opening, flips: Sequence[tuple[float, bool]]) -> None:
        super().__init__(setup, run.refresh_hz, run.gaze_hz)
        self.race, self.give = self._race, lambda ml, line: setup.dosings[line].seconds(ml)
        self._flips, self._step_s = deque(flips), -inf
        self._choice: str | None = None

    def emit(self, event: ev.Event) -> None:
        if isinstance(event, ev.Outcome):
            raise _Decided(_in_words("completed", self._choice, event.outcome))
        if isinstance(event, ev.Choice):
            self._choice = event.choice

    async def show(self, scene: Scene) -> float:
        flip_s, blank = self._flips.popleft() if self._flips else (self.clock.now, True)
        names = ", ".join(each.name for each in scene)
        if scene and blank:
            raise _Decided(f"passed on to a scene that was never shown ({names})")
        if scene and flip_s < self._step_s - 1e-6:
            raise _Decided(f"undecidable ({names} came on too early)")
        await self.wait(flip_s)
        return max(flip_s, self._step_s)

    async def _race(self, watches: Sequence[Watch], until_s: float, leave_s: float) -> Verdict:
        verdict = await self.judge.race(watches, until_s, leave_s)
        self._step_s = verdict.winner.time_s if verdict.winner else min(until_s, leave_s)
        return verdict


class _Recording:
    """A session's pointers, keys and readings, by their stamps."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        times, places = samples.read_gaze(folder)
        forward = times >= np.maximum.accumulate(times)
        self._times, self._places = times[forward], places[forward]
        self._reports: defaultdict[str, list[_Sample]] = defaultdict(list)
        for record in journal.read(folder, ev.InputRecord):
            if record.input in ("touch", "position", "keypress"):  # format 1 had other kinds too
                given: Any = as_input(record)
                self._reports[record.input].append((given.time_s, given))
        self._resumed_s = [each.t for each in journal.read(folder, ev.Resumed)]
        self._sampled: list[Any] = [(Position, "joystick", readings.read_joystick(folder, setup))]
        self._sampled += [(Reading, *each) for each in readings.read_inputs(folder, setup).items()]

    def during(self, start_s: float, end_s: float) -> Iterator[_Sample]:
        """The samples of this time in one run, after each device's state at its start."""
        end_s = min([end_s, *(t for t in self._resumed_s if t > end_s - _AFTER_S)])
        first, last = np.searchsorted(self._times, [start_s, end_s])
        gaze = zip(self._times[first:last].tolist(), self._places[first:last].tolist(), strict=True)
        streams: list[Any] = [gaze]
        for reports in self._reports.values():
            first, last = (bisect_left(reports, t, key=itemgetter(0)) for t in (start_s, end_s))
            streams.append(reports[max(0, first - 1) : last])
        for signal, name, rows in self._sampled:
            first, last = np.searchsorted(rows[:, 0], [start_s, end_s])
            span = rows[max(0, first - 1) : last].tolist()
            streams.append([(row[0], signal(name, *row)) for row in span])
        return heapq.merge(*streams, [(end_s, [])], key=itemgetter(0))


def _judge_again(
    world: _RecordedWorld, setup: Setup, trial: Trial, recording: _Recording, row: ev.Row
) -> str:
    clock, judge = world.clock, world.judge
    clock.now, clock.wake_at = -inf, row["start_s"]

    async def attempt() -> None:
        await world.wait(row["start_s"])
        clock.row, played = {}, Attempt(world, setup, trial)
        await played.run()
        raise _Decided(played.aborted)

    try:
        with closing(attempt()) as steps:
            steps.send(None)
            for t, sample in recording.during(row["start_s"] - _BEFORE_S, row["end_s"] + _AFTER_S):
                while clock.wake_at < t:
                    clock.now = max(clock.now, clock.wake_at)
                    steps.send(None)
                clock.now = max(clock.now, t)
                if isinstance(sample, _Report):
                    judge.add_report(sample)
                elif not (sample and judge.add_gaze_sample(t, *sample)):
                    continue
                steps.send(None)
    except _Decided as decided:
        return str(decided)
    except (PulseRefused, UserError) as error:
        return f"refused ({error})"
    return "undecidable (the recording ends)"


def what_if(folder: Path, edits: Mapping[str, Any]) -> Iterator[str]:
    """A line for each attempt that would have gone otherwise, and then a count."""
    setup = read_setup(folder)
    schedule = Schedule(setup, read_tasks(folder, setup), KeptFiles(folder, setup))
    settings = schedule.edited(schedule.stage.name, dict(edits))
    if edits:
        schedule.rehearse(schedule.stage.name, settings)
    recording = _Recording(folder, setup)
    flips: list[tuple[float, bool]] = []
    differing = judged = 0
    unjudged = Counter[tuple[int, str]]()
    outcome, blank = "", True
    for number, event in enumerate(journal.read(folder, ev.Event)):
        match event:
            case ev.Opening():  # each run may have its own version of the task and its files
                run, tasks = event, read_tasks(folder, setup, event.run)
                schedule = Schedule(setup, tasks, KeptFiles(folder, setup, run.run))
                for earlier in islice(journal.read(folder, ev.Event), number):
                    schedule.restore(earlier)
            case ev.TrialStart():
                flips, outcome = [], ""
            case ev.Show():
                blank = not event.stimuli
            case ev.Flipped():
                flips.append((event.t, blank))
            case ev.Outcome():
                outcome = event.outcome
            case ev.TrialEnd(result="rig_fault"):
                pass
            case ev.TrialEnd(row=row) if schedule.plans_differ:
                unjudged[row["block"], schedule.plans_differ.rstrip(".")] += 1
            case ev.TrialEnd(row=row) if trial := schedule.trial():
                world, trial = _RecordedWorld(setup, run, flips), trial._replace(settings=settings)
                would = _judge_again(world, setup, trial, recording, row)
                # The row says "none" of a reward that the device refused.
                logged = outcome if row.get("reward_status") == "refused" else row.get("outcome")
                was = {_in_words(event.result, row.get("choice"), o) for o in (outcome, logged)}
                judged += 1
                if was != {would}:
                    differing += 1
                    yield (
                        f"block {row['block']} trial {row['trial']} (attempt {row['attempt']}): "
                        f"{min(was - {would})} -> {would}"
                    )
        schedule.restore(event)
        if isinstance(event, ev.Opening | ev.SettingsChanged | ev.StageBegan):
            settings = schedule.edited(schedule.stage.name, dict(edits))
    for (block, why), count in unjudged.items():
        yield f"{counted(count, 'attempt')} of block {block} cannot be judged: {why}."
    yield f"{differing} of {counted(judged, 'attempt')} would have been decided otherwise."
