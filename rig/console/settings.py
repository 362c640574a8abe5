"""A task's settings as the operator reads and types them."""

import json
from pathlib import Path
from typing import Any

from rig.config.files import parse_value
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.session.folder import read_tasks

_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "over",
    "maximum": "at most",
    "exclusiveMaximum": "under",
}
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
    """For each stage, each setting's description and range."""
    try:
        tasks = read_tasks(folder, setup)
    except UserError:  # a lab's task may need files that its saved copy does not have beside it
        return {}
    schemas = {key: task.settings.model_json_schema()["properties"] for key, task in tasks.items()}
    return {
        stage.name: {name: _hint(name, schema) for name, schema in schemas[stage.task].items()}
        for stage in setup.protocol.stages
    }


def _hint(name: str, schema: dict[str, Any]) -> str:
    text = schema.get("description", _USUAL.get(name, "")).replace("`", "").replace("\n", " ")
    return f"{text} ({allowed})".strip() if (allowed := _allowed(schema)) else text


def _allowed(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", or ".join(filter(None, map(_allowed, schema["anyOf"])))
    if "const" in schema:
        return f"only {as_typed(schema['const'])}"
    if "enum" in schema:
        return " or ".join(map(as_typed, schema["enum"]))
    if schema.get("type") == "boolean":
        return "true or false"
    if schema.get("type") == "array":
        each = _allowed(items := schema.get("items", {}))
        return f"a list in [ ], each {each}" if each and "anyOf" not in items else "a list in [ ]"
    if "minimum" in schema and "maximum" in schema:
        return f"{schema['minimum']:g} to {schema['maximum']:g}"
    return " and ".join(f"{word} {schema[key]:g}" for key, word in _BOUNDS.items() if key in schema)
