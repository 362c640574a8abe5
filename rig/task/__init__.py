"""The task API: all that a task file imports.

A task file defines three things:

- `Settings`, a subclass of `TaskSettings`;
- `block(s, day)`, which yields a `Plan` for each trial of one block;
- `async trial(rig, s, plan)`, which runs one attempt at a plan.
"""

from pydantic import Field, model_validator

from hardware.scene import Dots, Grating, Movie, Slides, Stimulus
from rig.events import Condition
from rig.task.plan import Day, LiveModel, NotReady, Option, PastBlock, Plan
from rig.task.rig import (
    BROKE_CHOICE,
    BROKE_FIXATION,
    NO_CHOICE,
    NO_FIXATION,
    Input,
    OperatorPointer,
    Pointer,
    Rig,
    fixate,
)
from rig.task.settings import FixationSettings, TaskSettings

__all__ = [
    "BROKE_CHOICE",
    "BROKE_FIXATION",
    "NO_CHOICE",
    "NO_FIXATION",
    "Condition",
    "Day",
    "Dots",
    "Field",
    "FixationSettings",
    "Grating",
    "Input",
    "LiveModel",
    "Movie",
    "NotReady",
    "OperatorPointer",
    "Option",
    "PastBlock",
    "Plan",
    "Pointer",
    "Rig",
    "Slides",
    "Stimulus",
    "TaskSettings",
    "fixate",
    "model_validator",
]
