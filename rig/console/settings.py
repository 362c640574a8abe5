"""A task's settings as the operator reads and types them."""

import json
from pathlib import Path
from typing import Any

from rig.config.files import parse_value
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.session.folder import read_tasks

_USUAL = {
    "cue_offset_deg": "From the centre to each cue.",
    "cue_size_deg": "A cue's diameter or side.",
    "cue_window_deg": "The radius of a cue's window.",
    "target_offset_deg": "From the centre to each target.",
    "target_window_deg": "The radius of a target's window.",
    "choose_s": "The time allowed to choose.",
    "choice_hold_s": "How long the choice must be held.",
}
"""Descriptions of the settings that many tasks have, for a task that gives none."""


def as_typed(value: Any) -> str:
    """The text that `as_value` turns into this value."""
    if value is None:
        return ""
    if isinstance(value, str) and as_value(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False, separators=(", ", " = "))  # which makes it TOML


def as_value(text: str) -> Any:
    """A typed value, in a form that the journal holds exactly, so that it replays."""
    if not text.strip():
        return None
    try:
        return json.loads(json.dumps(parse_value(text), allow_nan=False))
    except (TypeError, ValueError, RecursionError):  # TOML has dates and nan, and JSON does not
        return text.strip()


def hints(folder: Path, setup: Setup) -> dict[str, dict[str, str]]:
    """For each stage, each setting's description."""
    try:
        tasks = read_tasks(folder, setup)
    except UserError:  # a lab's task may need files that its saved copy does not have beside it
        return {}
    return {
        stage.name: {
            name: (field.description or _USUAL.get(name, "")).replace("`", "")
            for name, field in tasks[stage.task].settings.model_fields.items()
        }
        for stage in setup.protocol.stages
    }
