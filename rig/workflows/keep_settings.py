"""Make edits last: keep settings for an animal, apply them, and offer those of a session."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hardware.errors import DeviceError
from rig import events as ev
from rig.config.files import protocol_called, suggest
from rig.config.protocol import Protocol, Tasks, load_protocol
from rig.config.rigfile import RigFile
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.session import journal, log
from rig.session.folder import read_setup
from rig.subjects import registry
from rig.subjects.history import History, read_history
from rig.subjects.registry import Subject
from rig.task.files import TaskFiles
from rig.task.settings import REWARD_SIZES, overlay
from rig.workflows.session_setup import next_setup, rehearsed


def keep(
    subject: Subject, name: str, values: Mapping[str, Any], rig: RigFile, *, clear: bool = False
) -> str:
    """Record more settings, if they would run on this rig. Returns a line on what is kept."""
    history = read_history(subject)
    name = last_file(history, name) or name
    protocol, _ = load_protocol(name)
    known = _keys(protocol)
    if key := next((key for key in values if key not in known), None):
        raise UserError(f"{protocol.name} has no setting '{key}'.{suggest(key, known)}")
    if values or clear:
        settings = _merged({} if clear else subject.kept_settings(protocol.name), values)
        edited, tasks = load_protocol(name, kept=lambda _: settings)
        files = TaskFiles(protocol.folder)
        try:
            for stage in (each for each in edited.stages if each not in protocol.stages):
                setup = next_setup(edited, tasks, rig, history, files, seed=1)
                rehearsed(setup.model_copy(update={"stage": stage.name}), tasks, files)
        except (UserError, DeviceError) as error:
            raise UserError(f"Nothing was kept, since rig {rig.name} refuses it. {error}") from None
        subject.record("keep", protocol=protocol.name, settings=settings)
    return _kept_line(subject, protocol.name)


def last_file(history: History, name: str | None = None) -> str:
    """The file of the animal's last protocol, or its last with this name. Empty if unknown."""
    sessions = history.sessions if name is None else history.of(name)
    if sessions and (folder := history.folder(sessions[-1])):
        with suppress(UserError):  # a damaged session must not keep the animal from working
            last = read_setup(folder).protocol
            return str(protocol_called(last.name, last.folder.glob("*.toml")) or "")
    return ""


def load(
    name: str, edits: Mapping[str, Any], rig: RigFile, subject_id: str
) -> tuple[Protocol, Tasks, dict[str, Any]]:
    """A protocol with the animal's kept settings under `edits`, and those that are in force."""
    subject = (registry.simulated if rig.bench else registry.real)(rig.data, subject_id)
    protocol, tasks = load_protocol(name, edits, subject.kept_settings)
    settings, known = subject.kept_settings(protocol.name), _keys(protocol)
    if settings:
        log.tell(_kept_line(subject, protocol.name))
    for key in sorted(settings.keys() - known):
        log.tell(f"Warning: {key} is not applied, since {protocol.name} no longer has it.")
    typed = {key.removeprefix("settings."): value for key, value in edits.items()}
    merged = _merged(settings, typed)
    return protocol, tasks, {k: v for k, v in merged.items() if k in known and k not in typed}


def offer(folder: Path, ask: Callable[[str], bool]) -> None:
    """List the settings that the operator changed in a session, and keep them if asked to."""
    setup = read_setup(folder)
    protocol, subject = setup.protocol, Subject(folder.resolve().parent)
    if not (changed := _changed(folder, setup)):
        return
    print(f"Changed during the session: {in_words(changed)}")
    if ask(f"Keep {in_words(changed)} for {subject.id}'s next sessions of {protocol.name}?"):
        settings = _merged(subject.kept_settings(protocol.name), changed)
        subject.record("keep", protocol=protocol.name, settings=settings)
        print(_kept_line(subject, protocol.name))
    else:
        command = subject.command_line("keep", f"{protocol.name} KEY=VALUE")
        print(f"They are not kept. To keep any of them:\n  {command}")


def _changed(folder: Path, setup: Setup) -> dict[str, Any]:
    """An edit belongs to the stage in which it was made, but a reward's size to the animal."""
    stage = setup.stage
    changed: dict[str, Any] = {}
    for event in journal.read(folder, ev.StageBegan, ev.SettingsChanged):
        if isinstance(event, ev.StageBegan):
            stage = event.stage
            continue
        assert isinstance(event, ev.SettingsChanged)
        for setting, value in event.changed.items():
            if value is None and setting in REWARD_SIZES:  # the size is given the other way
                continue
            key = f"{stage}.{setting}" if stage and setting not in REWARD_SIZES else setting
            changed = overlay(changed, {key: value})
            if value == setup.protocol.stage(stage).settings.get(setting):
                del changed[key]
    return changed


def _merged(settings: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A value for every stage replaces those that were kept for single stages."""
    replaced = values.keys() | (REWARD_SIZES if REWARD_SIZES & values.keys() else set())
    others = {k: v for k, v in settings.items() if k.rpartition(".")[2] not in replaced}
    return others | dict(values)


def _keys(protocol: Protocol) -> set[str]:
    pairs = [(stage.name, key) for stage in protocol.stages for key in stage.settings]
    return {key for _, key in pairs} | {f"{stage}.{key}" for stage, key in pairs if stage}


def in_words(settings: Mapping[str, Any]) -> str:
    """The settings, as in "reward_ml = 0.1, interval_s = 2"."""
    return ", ".join(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in settings.items())


def _kept_line(subject: Subject, protocol: str) -> str:
    settings = in_words(subject.kept_settings(protocol))
    return f"Kept for {subject.id} in {protocol}: {settings or 'nothing'}"
