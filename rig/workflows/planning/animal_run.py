"""One simulated animal's days, through the real engine and task: the work that goes to a core."""

import gc
import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from analysis import live as live_fits
from analysis.errors import InputError
from analysis.fitting import fit
from analysis.models import Model, resolve_one
from analysis.table import tidy
from rig import events as ev
from rig.config.files import locate
from rig.config.protocol import Protocol, Tasks
from rig.engine.rows import COLUMNS, option_columns, whole
from rig.engine.schedule import Schedule
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.live_fits import steering_fit
from rig.session.state import SessionState
from rig.simulation.animal import Animal
from rig.simulation.choice_policy import AnimalSpec
from rig.simulation.quick import QuickSession
from rig.task import NotReady
from rig.task.loading import load_task
from rig.workflows.planning.cohort import has_surgery
from rig.workflows.planning.individuals import Individual
from rig.workflows.planning.measures import measures, method_for

AFTER = "after_surgery"
_UNKEPT = [*(name for name in COLUMNS if name.endswith("_s")), "dropped_frames", "fault"]
_UNCOUNTED = {ev.Planned, ev.FixationOn, ev.FixationAcquired, ev.Held, ev.CuesOn, ev.Choice}


@dataclass(frozen=True)
class Job:
    """One animal to simulate, and what to do with its trials."""

    setup: Setup
    animal: Individual
    models: Sequence[Model] = ()
    """What to fit to its trials. The first gives its measures."""
    after_surgery_only: bool = False
    keep_trials: bool = False
    measured: bool = True


@dataclass
class AnimalRun:
    """What became of an animal. Days, trials, hours, mL and events are those of its whole life."""

    animal: Individual
    days: int = 0
    trials: int = 0
    hours: float = 0.0
    cpu_s: float = 0.0
    """What simulating it took."""
    ml: float = 0.0
    line_ml: dict[str, float] = field(default_factory=dict)
    """The part of `ml` that came through each named line."""
    events: list[Counter[str]] = field(default_factory=list)
    """Each day's punishments, noise bursts, time-outs, sound files and pulses."""
    finished: bool = False
    """The task had no more for it to do."""
    early_ends: Counter[str] = field(default_factory=Counter)
    chose_by_model: bool = False
    had_right_answers: bool = False
    """Some wait had `correct=`, so its accuracy counted."""
    recorded: dict[str, None] = field(default_factory=dict)
    """The columns that the task recorded."""
    measures: dict[str, float] = field(default_factory=dict)
    fits: pd.DataFrame = field(default_factory=pd.DataFrame)
    unfitted: str = ""
    attempts: pd.DataFrame | None = None

    def fitted(self, model: Model) -> dict[str, float] | None:
        """The model's parameters as they were fitted, if they were."""
        for row in self.fits.to_dict("records"):
            if row["model"] == model.name and math.isfinite(row["loglik"]):
                return {name: row[name] for name in model.parameters}
        return None


def simulate_animal(job: Job) -> AnimalRun:
    """Run the animal until the task is done with it or its sessions are used up, then fit it."""
    gc.set_threshold(50_000)  # as the command does, since this may be a worker's process
    began_s = time.process_time()
    animal_run, attempts = _run_days(job.setup, job.animal)
    animal_run.cpu_s = time.process_time() - began_s
    animal_run.attempts = attempts if job.keep_trials else None
    animal_run.trials = int((attempts["result"] == "completed").sum())
    if job.after_surgery_only:
        attempts = attempts[attempts["phase"] == AFTER]
    trials, protocol = attempts[attempts["result"] == "completed"], job.setup.protocol
    if trials.empty:
        when = " after surgery" if job.after_surgery_only else ""
        animal_run.unfitted = f"No trial was completed{when}."
        return animal_run
    aborts = len(attempts) - len(trials)
    if protocol.study:
        with suppress(InputError):  # once, and not again for each fit and measure
            trials = tidy(trials)
    if job.models:
        try:
            method = method_for(protocol)
            animal_run.fits = fit(
                trials, job.models, method=method, flags=False, jobs=1, progress=False
            )
        except InputError as error:
            animal_run.unfitted = str(error)
    if job.measured:
        parameters = animal_run.fitted(job.models[0]) if job.models else None
        found = measures(protocol.study, trials, parameters or {}, animal_run.recorded)
        animal_run.measures = found | {"aborts, %": 100 * aborts / len(trials)}
    return animal_run


class _Day:
    """Runs a session: counts what the animal gets, and does the fitter's work for `steer`."""

    def __init__(self, setup: Setup, tasks: Tasks, spec: AnimalSpec, animal_run: AnimalRun) -> None:
        self._protocol, self._run = setup.protocol, animal_run
        self._has_options = False
        self._counts = Counter[str]()
        animal_run.events.append(self._counts)
        self.rows: list[ev.Row] = []
        self.state = SessionState(setup)
        self._session = QuickSession(setup, tasks, Animal(spec.on_rig(setup)), self._watch)
        self._session.run()

    def _watch(self, event: ev.Event) -> None:
        if type(event) in _UNCOUNTED:
            return
        run, steer = self._run, self._protocol.steer
        match event:
            case ev.Watching():
                run.had_right_answers |= event.correct is not None
                if event.name == "choice" and event.correct is None:
                    run.chose_by_model |= self._has_options
                return
            case ev.TrialStart():
                self._has_options = run.chose_by_model or len(option_columns(event.row)) > 1
                return
            case ev.TrialEnd():
                self.rows.append(event.row)
            case ev.Outcome():
                if event.outcome == "punishment":
                    self._counts["punished trials"] += 1
                return
            case ev.Reward():
                if event.line:
                    run.line_ml[event.line] = run.line_ml.get(event.line, 0.0) + event.ml
            case ev.BlockEnd() if steer:
                fits = live_fits.refit(pd.DataFrame(map(whole, self.rows)), [steer])
                if steered := steering_fit(steer, event.block, fits):
                    self._session.schedule(self._session.now, steered)
            case ev.Recorded():
                run.recorded |= dict.fromkeys(event.columns)
            case ev.Noise():
                self._counts[f"noise bursts of {event.db_spl:g} dB, {event.duration_s:g} s"] += 1
            case ev.Abort() if seconds := self._protocol.stages[0].settings["abort_timeout_s"]:
                self._counts[f"time-outs of {seconds:g} s after an abort"] += 1
            case ev.Pulse():
                self._counts[f"pulses on {event.name}"] += event.count
            case ev.Play():
                self._counts[f"plays of {Path(event.path).name}"] += 1
        self.state.take(event)


def _tasks_for(protocol: Protocol, animal: Individual) -> Tasks:
    """The task, with any psychometric curve moved by the animal's own accuracy."""
    name = protocol.stages[0].task
    task = load_task(locate("task", name, protocol.folder))
    curve, shift = task.p_correct, animal.before.accuracy - protocol.animal.accuracy
    if curve and shift:
        task = replace(task, p_correct=lambda plan: min(max(curve(plan) + shift, 0.0), 1.0))
    return {name: task}


def _run_days(setup: Setup, animal: Individual) -> tuple[AnimalRun, pd.DataFrame]:
    protocol, stage = setup.protocol, setup.protocol.stages[0]
    tasks = _tasks_for(protocol, animal)
    remembers = resolve_one(animal.before.model).memory == "subject"
    place = {"subject": animal.subject, "seed": animal.seed, "subject_seed": animal.seed}
    setup = setup.model_copy(update=place)
    animal_run, days, rewards = AnimalRun(animal), [], 0
    learned: list[ev.Row] = []
    while True:
        if has_surgery(protocol) and not _ready(setup, tasks):
            setup = setup.model_copy(update={"phase": AFTER})
        animal_run.finished = not _ready(setup, tasks)
        if animal_run.finished or animal_run.days == animal.sessions:
            break
        config = animal.after if setup.phase == AFTER else animal.before
        block_trials = stage.settings["block_trials"]
        spec = AnimalSpec(
            config, protocol.pointer, animal.seed, setup.session, block_trials, rewards, learned
        )
        day = _Day(setup, tasks, spec, animal_run)
        rows, state, end = day.rows, day.state, day.state.end
        assert end is not None
        if end.resumable:
            raise UserError(f"The simulation stopped: {end.detail}")
        if end.reason not in ("finished", "not_ready"):
            animal_run.early_ends[end.detail] += 1
        animal_run.days += 1
        animal_run.hours += end.t / 3600
        animal_run.ml += state.answered.confirmed_ml
        rewards += state.rewards
        learned += rows if remembers else []
        days.append(pd.DataFrame(rows).drop(columns=_UNKEPT, errors="ignore"))
        today = {"session": setup.session + 1, "past": (*setup.past, *state.blocks)}
        setup = setup.model_copy(update=today)
    if not days:
        raise UserError(
            f"{protocol.name} has no trial for a new animal, so there is nothing to plan."
        )
    attempts = pd.concat(days, ignore_index=True)
    columns = dict.fromkeys([*COLUMNS, *attempts.columns])
    return animal_run, attempts.reindex(columns=[name for name in columns if name not in _UNKEPT])


def _ready(setup: Setup, tasks: Tasks) -> bool:
    schedule = Schedule(setup, tasks)
    try:
        schedule.trial()
    except NotReady:
        return False
    except Exception as error:  # a lab's task may raise anything
        raise UserError(schedule.task.describe_error(error)) from None
    return True
