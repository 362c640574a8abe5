"""Checks that need no device: the disk, the reservoirs, the calibrations and the animal."""

import shutil
import tempfile
from statistics import fmean
from typing import Any

from hardware.reward.dosing import dosing
from hardware.wiring import section_of
from rig.config.calibrations import POOR_DEG, Calibration
from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.subjects.calibration_store import CalibrationStore, Kind
from rig.subjects.history import read_history
from rig.subjects.ledger import alerts, read_ledger
from rig.subjects.registry import Subject, wall_clock
from rig.subjects.reservoir import Reservoir
from rig.task.files import TaskFiles
from rig.workflows import keep_settings, session_setup
from rig.workflows.check.finding import Finding, passed
from rig.workflows.check.tables import check_tables

OLD_AFTER_DAYS = {"eye": 7, "touch": 180, "joystick": 180, "valve": 30, "sound": 90}
_WITHOUT = {
    "eye": "the tracker's own degrees are trusted",
    "touch": "the panel is taken to cover the picture exactly",
    "sound": "tones play quietly",
}
_SPARE_BYTES = 50e6
_LOW_BYTES = 2e9


def disk(rig: RigFile, gaze_bytes: float) -> Finding:
    """Whether a session that records this much gaze can be written. It makes no folder."""
    folder = next(each for each in (rig.data, *rig.data.parents) if each.exists())
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"\n")
        free = shutil.disk_usage(folder).free
    except OSError as error:
        remedy = "Give this user the right to, free some space, or correct data_dir"
        text = f"Cannot write in {folder}: {error.strerror}. {remedy} in the rig file."
        return Finding("FAILED", text)
    text, needed = f"{free / 1e9:.2f} GB is free for {rig.data}", _SPARE_BYTES + gaze_bytes
    if free < needed:
        remedy = "Free some space, or move data_dir to a larger disk."
        return Finding(
            "FAILED", f"Only {text}, and a session may need {needed / 1e9:.2f} GB. {remedy}"
        )
    if free < needed + _LOW_BYTES and not rig.bench:
        return Finding("warning", f"Only {text}. Free some space soon.")
    if folder != rig.data and not rig.bench:
        remedy = "If the lab has data already, mount its disk or correct data_dir."
        return Finding("warning", f"{text}, which does not exist yet. {remedy}")
    return Finding("ok", f"{text}.")


def reservoir(rig: RigFile, line: str | None, needed_ml: float = 0.0) -> Finding:
    """Whether a line's reservoir is low, or cannot give this much."""
    part, reward = f"{line or 'reward'} reservoir", rig.lines[line]
    if not reward.reservoir_ml:
        text = f"An empty {part} would go unnoticed. In {section_of(line)}, set reservoir_ml."
        on_board = reward.driver in ("solenoid", "peristaltic")  # a syringe has its own cap
        return Finding("warning" if on_board else "not measured", text)
    counted = Reservoir(rig, line)
    if warning := counted.warning(needed_ml):
        return Finding("warning", warning)
    return passed(reward.driver, f"About {counted.left_ml():.4g} mL is left.")


def calibration(store: CalibrationStore, record: Calibration[Any] | None) -> Finding:
    """Check `record`, which is the calibration that a session would use."""
    kind, line, config = store.kind, store.line, store.config
    part = f"{line or kind} calibration"
    whose = f" --subject {store.subject.id}" if store.subject and kind == "eye" else ""
    whose += f" --line {line}" if line else ""
    remedy = f"Run `choicerig calibrate {kind}{whose}` on this rig."
    if kind == "joystick":
        driver = "simulated" if store.rig.joystick_is_simulated else "joystick"
    else:
        driver = config.driver
    if kind == "valve" and driver == "newera" and not config.syringe_ml:
        text = (
            f"A session stops at {config.holds_ml:.3g} mL, which a short syringe of this diameter "
            f"holds. In {section_of(line)}, set syringe_ml to what you fill it with."
        )
        return Finding("warning", text)
    if kind == "valve" and (driver == "simulated" or config.kind == "newera"):
        return passed(driver, "None is needed: its flow is known.")
    if kind == "joystick" and driver == "simulated" and record is None:
        return passed(driver, "None is needed for a simulated joystick.")
    if record is None:
        other = store.newest()
        if other and other.screen != store.screen:
            text = f"The {part} is for a screen of {other.screen}, not {store.screen}."
            return Finding("FAILED", f"{text} {remedy} Or put [screen] back as it was.")
        changed = other is None and bool(store.versions())
        text = f"There is no {part}" + (" for the device as it is now set up" if changed else "")
        if refusal := _refused_without(kind, config):
            return Finding("FAILED", f"{text}, {refusal}. {remedy}")
        text += f", so {_WITHOUT[kind]}."
        if driver != "simulated" and (changed or driver in ("elo", "microtouch")):
            return Finding("warning", f"{text} {remedy}")
        return passed(driver, text)

    text = f"Version {record.version}, of {record.taken:%Y-%m-%d}"
    if kind == "sound" and config.device not in (None, record.value.device):
        text = f"The sound calibration is for '{record.value.device}'. {remedy}"
        return Finding("FAILED" if config.allow_noise else "warning", text)
    if kind == "valve":
        doses = dosing(config, record.value, line)
        text += f", for rewards of {doses.min_ml:.3g} to {doses.max_ml:.3g} mL"
    if kind in ("eye", "touch"):
        errors = record.value.errors_deg
        text += f", with a mean error of {fmean(errors):.2f} degrees" if errors else ", set by hand"
        if errors and fmean(errors) > POOR_DEG:
            poor = f"The {part} is {fmean(errors):.1f} degrees out on average. {remedy}"
            return Finding("warning", poor)
    if (days := (wall_clock().date() - record.taken.date()).days) > OLD_AFTER_DAYS[kind]:
        return Finding("warning", f"The {part} is {days} days old. {remedy}")
    return passed(driver, f"{text}.")


def _refused_without(kind: Kind, config: Any) -> str:
    """Why a session cannot do without this calibration, if it cannot."""
    if kind == "valve":
        return "so no reward can be given"
    if kind == "eye" and config.needs_calibration:
        return "and the tracker's units are not degrees"
    if kind == "joystick":
        return "and its levels are not degrees"
    if kind == "sound" and config.allow_noise and config.driver != "simulated":
        return "so noise is refused"
    return ""


def welfare(subject: Subject) -> Finding:
    """Its fluid today, and any alert. It is a UserError if it is in a session."""
    if subject.exists:
        with subject.locked():
            pass
    ledger = read_ledger(subject)
    if found := alerts(ledger):
        return Finding("warning", " ".join(found))
    text = f"{subject.id} has had {ledger.today.total_ml:.2f} mL today."
    if ledger.today.minimum_ml is None and not subject.simulated:
        remedy = "Record its weight and daily minimum: `choicerig subject show` says how."
        return Finding("warning", f"{text} Its top-up cannot be known. {remedy}")
    return Finding("simulated" if subject.simulated else "ok", text)


def next_session(rig: RigFile, subject: Subject, file: str | None) -> Finding:
    """Rehearse a protocol as `run` does, with the kept settings. By default it is its last."""
    history = read_history(subject)
    if not (file := file or keep_settings.last_file(history)):
        return Finding("not measured", "Name the animal's next one with --protocol.")
    protocol, tasks, _ = keep_settings.load(file, {}, rig, subject.id)
    files = TaskFiles(protocol.folder)
    try:
        setup = session_setup.next_setup(protocol, tasks, rig, history, files, seed=0)
        check_tables(setup, tasks, files)
        session_setup.rehearsed(setup, tasks, files)
    except UserError as error:
        return Finding("FAILED", f"{protocol.name} would not start: {error}")
    text = f"{protocol.name} can start, with any settings that are kept for {subject.id}."
    return Finding("simulated" if rig.bench else "ok", text)
