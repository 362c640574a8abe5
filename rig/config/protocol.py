"""A protocol file: a task and its settings, or a curriculum of stages."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hardware.pointers import GAZE, OPERATOR, POINTERS, TOUCH, PointerName
from hardware.section import Section
from hardware.wiring import Name as WireName
from rig.config.codes import CodesConfig
from rig.config.files import bundled, locate, read_toml, set_key, suggest, validate
from rig.config.names import check_name
from rig.errors import UserError
from rig.task.loading import Task, load_task
from rig.task.settings import overlay

Name = Annotated[str, AfterValidator(check_name)]
Key = Annotated[str, Field(pattern="^[a-z0-9]$")]
Share = Annotated[float, Field(ge=0, le=1)]


class Criterion(Section):
    """A test of the latest attempts of a session. Rig faults are not counted."""

    attempts: int = Field(ge=1, le=2000)
    """How many of the latest attempts to look at. Rig faults are left out."""
    completed_share: Share | None = None
    """The share of them that were completed."""
    correct_share: Share | None = None
    """The share of the completed ones that were correct."""


class Stage(Section):
    """One stage of a training curriculum: a task with its settings."""

    name: Name | Literal[""]
    """The stage's name."""
    task: str
    """A bundled task's name, or your own Python file."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Settings for this stage, on top of the protocol's `[settings]`."""
    advance: Criterion | None = None
    """Propose the next stage when every share given is reached."""
    drop_back: Criterion | None = None
    """Propose the stage before when any share given is missed."""


class AnimalConfig(Section):
    """The simulated animal. Its defaults are tuned to the controls of Costa et al. 2016."""

    model: str = "FeedbackRL"
    """A model's name, or a Python file."""
    parameters: dict[str, float] = Field(
        default_factory=lambda: {"alpha_pos": 0.3, "alpha_neg": 0.2, "beta": 8.0}
    )
    """A value for each of the model's parameters."""
    accuracy: float = Field(0.85, ge=0, le=1)
    """Its chance of the right answer to a wait with `correct=`, unless the task has `p_correct`."""
    rt_ms: tuple[float, float, float] = (179, 203, 244)
    """The quartiles of saccade latency. A reach takes 3 times as long, and a press or lick 1.5."""
    fixation_aborts: float = Field(0.112, ge=0, le=2)
    """Aborts with a lone target on the screen, as a share of completed trials."""
    choice_aborts: float = Field(0.01, ge=0, le=2)
    """Any other aborts, as a share of completed trials."""
    blinks_per_minute: float = Field(8.0, ge=0, le=30)
    """How often it blinks."""
    noise_deg: float = Field(0.02, ge=0.001, le=1)
    """The tracker's noise, as a standard deviation."""
    naive: bool = False
    """It begins inattentive, inaccurate and impatient, and improves over a few hundred rewards."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        low, median, high = self.rt_ms
        if not 80 <= low <= median <= high <= 600:
            raise ValueError("rt_ms are three rising quartiles, from 80 to 600")
        return self


class Protocol(Section):
    """Resolved: one stage with no name unless it is a curriculum, and every setting filled in."""

    name: Name
    """An animal's place (deck, discrimination or stage) is kept under this name, so a copy with the
    same name carries on from the same place."""
    pointer: PointerName
    """How the animal points at targets."""
    other_pointers: tuple[PointerName, ...] = ()
    """The rehearsal finds which others the task uses. List one that it misses, or to record it."""
    stages: tuple[Stage, ...] = Field(min_length=1)
    models: tuple[str, ...] = ()
    """The models, families or model files to fit after each block."""
    fit_over: Literal["session", "history"] = "session"
    """`history` fits all of the animal's sessions of this protocol, and not just today's."""
    steer: str | None = None
    """The model whose latest fit the task can read."""
    rewards: tuple[WireName, ...] = ()
    """The named reward lines that the task needs. A real rig that lacks one is refused, and a bench
    makes it. Other lines are not opened, so they may be off."""
    inputs: tuple[WireName, ...] = ()
    """The inputs that it needs. An LSL input is opened and recorded only if it is listed."""
    outputs: tuple[WireName, ...] = ()
    """The outputs that the task needs."""
    keys: dict[Key, str] = Field(default_factory=dict)
    """The operator's keys that the task waits for, as in `{ k = "Keep this place" }`. Each is a
    small letter or a digit, and the console shows it as a button with this label."""
    plot_by: str | None = None
    """The column by which the console and the report show accuracy and reaction time."""
    once_a_day: bool = False
    """Ask before a real animal's second session in one day."""
    paper: Literal["costa2016", "costa2016-deterministic", "clarke2014"] | None = None
    """The bundled protocol from which reports list every departure."""
    leads_to: str | None = None
    """The protocol that a curriculum prepares for."""
    auto_advance: bool = False
    """Move to each stage that the curriculum proposes, forward or back, without asking."""
    codes: CodesConfig = CodesConfig()
    animal: AnimalConfig = AnimalConfig()
    folder: Path = Path()

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [stage.name for stage in self.stages]
        if len(set(names)) < len(names) or self.leads_to in names:
            raise ValueError("each stage needs a name of its own")
        if self.curriculum and (self.models or self.steer):
            raise ValueError("training trials are not fitted: remove models from a curriculum")
        if self.steer and self.fit_over == "history":
            raise ValueError('a task is steered by today\'s trials alone: set fit_over = "session"')
        return self

    @property
    def pointers(self) -> tuple[str, ...]:
        """Every pointer in use. `inputs` can name only gaze and touch, which no input is called."""
        listed = {GAZE.name, TOUCH.name} & {*self.inputs}
        operator = [OPERATOR.name] if self.keys else []
        used = {self.pointer, *self.other_pointers, *listed, *operator}
        return tuple(each for each in POINTERS if each in used)

    @property
    def curriculum(self) -> bool:
        """Whether its trials are training."""
        return self.stages[0].name != ""

    @property
    def study(self) -> str:
        """The name under which `choicerig study` analyses it. Empty if it follows no paper."""
        return (self.paper or "").partition("-")[0]

    def stage(self, name: str) -> Stage:
        for stage in self.stages:
            if stage.name == name:
                return stage
        names = [stage.name for stage in self.stages]
        raise UserError(
            f"{self.name} has no stage '{name}'.{suggest(name, names)} Record one of "
            f"{', '.join(names)} with `choicerig subject set ID --stage NAME --rig RIG`."
        )


Tasks = Mapping[str, Task]
"""A protocol's tasks, by the `task` of its stages."""


def load_protocol(
    name: str,
    edits: Mapping[str, Any] = {},
    kept: Callable[[str], Mapping[str, Any]] = lambda name: {},
) -> tuple[Protocol, Tasks]:
    """A bundled protocol or a file. `edits` are settings, or dotted keys of the file.

    They come on top of an animal's settings, which `kept` gives for the protocol's name.
    """
    path = locate("protocol", name)
    tables = read_toml(path)
    setting_edits = {}
    for key, value in edits.items():
        if key.split(".")[0] in {*Protocol.model_fields, "task"}:
            set_key(tables, key, value)
        else:
            setting_edits[key.removeprefix("settings.")] = value
    if "animal.model" in edits:  # the file's parameters are another model's
        prefix = "animal.parameters."
        if values := {k.removeprefix(prefix): v for k, v in edits.items() if k.startswith(prefix)}:
            tables["animal"]["parameters"] = values

    shared = tables.pop("settings", {})
    if ("task" in tables) == ("stages" in tables) or not isinstance(shared, dict):
        raise UserError(f'{path}: a protocol needs either task = "..." or [[stages]], not both.')
    if "task" in tables:
        tables["stages"] = [{"name": "", "task": tables.pop("task")}]
    protocol = validate(Protocol, tables | {"folder": path.parent}, str(path))

    paths = {stage.task: locate("task", stage.task, path.parent) for stage in protocol.stages}
    tasks = {key: load_task(each) for key, each in paths.items()}
    known = {key for task in tasks.values() for key in task.settings.model_fields}
    for where, given in ((str(path), shared), ("--set", setting_edits)):
        for key in given:
            if key not in known:
                hint = suggest(key, known) or f" The settings are: {', '.join(sorted(known))}."
                raise UserError(f"{where}: unknown setting '{key}'.{hint}")

    stages = []
    animals = kept(protocol.name)
    for stage in protocol.stages:
        model = tasks[stage.task].settings
        prefix = f"{stage.name}."
        in_stage = {k.removeprefix(prefix): v for k, v in animals.items() if k.startswith(prefix)}
        ours, lasting, typed = (
            {key: value for key, value in given.items() if key in model.model_fields}
            for given in (shared, overlay(animals, in_stage), setting_edits)
        )
        where = f"{path}{f', stage {stage.name}' if stage.name else ''}"
        if lasting:
            where += " with the kept settings (`choicerig subject keep` changes or clears them)"
        settings = overlay(overlay(overlay(ours, stage.settings), lasting), typed)
        checked = validate(model, settings, where + (" with --set" if typed else ""))
        stages.append(stage.model_copy(update={"settings": checked.model_dump(mode="json")}))

    def placed(model: str) -> str:
        return str(path.parent / model) if model.endswith(".py") else model

    models = dict.fromkeys(filter(None, (*protocol.models, protocol.steer)))
    resolved = {
        "stages": tuple(stages),
        "models": tuple(map(placed, models)),
        "steer": protocol.steer and placed(protocol.steer),
        "animal": protocol.animal.model_copy(update={"model": placed(protocol.animal.model)}),
    }
    return protocol.model_copy(update=resolved), tasks


def fingerprint(source: bytes) -> str:
    """What a task's code is known by, whatever its line ends."""
    return hashlib.sha256(b"\n".join(source.splitlines())).hexdigest()[:16]


def paper_task(protocol: Protocol) -> str:
    """The fingerprint of the bundled task of a protocol's paper, if it has one."""
    name = protocol.study
    return name and fingerprint(bundled("task")[name].read_bytes())


def departures(protocol: Protocol) -> list[str]:
    """How a protocol differs from the bundled one for its paper."""
    if protocol.paper is None or protocol.curriculum:
        return []
    paper, _ = load_protocol(protocol.paper)
    theirs = {"pointer": paper.pointer, **paper.stages[0].settings}
    ours = {"pointer": protocol.pointer, **protocol.stages[0].settings}
    return [
        f"{key} was {value}, not {theirs[key]}" if key in theirs else f"{key} was added: {value}"
        for key, value in ours.items()
        if key not in theirs or value != theirs[key]
    ]
