"""The quick part of the check, before each session.

Opening the devices has already done their handshakes, and measured the tracker and the screen.
"""

from rig.engine.setup import Setup
from rig.errors import UserError
from rig.runtime.devices import Devices
from rig.subjects import calibration_store, ledger
from rig.subjects.registry import REAL, SIMULATED, named
from rig.workflows.check import records
from rig.workflows.check.devices import gaze_bytes_per_s


def before_session(setup: Setup, devices: Devices | None) -> list[str]:
    """Check the rig. Returns warnings, and raises UserError for what must stop the session.

    The devices are open but not started. In virtual time there are none.
    """
    rig, gaze = setup.rig, devices.gaze if devices else None
    subject = named(rig.data, SIMULATED if setup.simulated else REAL, setup.subject)
    settings = setup.protocol.stage(setup.stage).settings
    longest_s = 60 * settings["time_limit_min"]
    findings = [records.disk(rig, gaze_bytes_per_s(gaze) * longest_s if gaze else 0)]
    warnings = ledger.alerts(ledger.read_ledger(subject, with_sessions=False))
    for line in (None, *setup.protocol.rewards):
        doses = setup.dosings[line]
        each_ml = settings["reward_ml"] or settings["reward_s"] * setup.dosing.ml_per_s
        most_ml = each_ml * settings["blocks"] * settings["block_trials"]
        findings.append(records.reservoir(rig, line, min(most_ml, doses.max_ml_per_session)))
    if devices:
        calibrations = setup.calibrations
        used = {*setup.protocol.pointers, "valve"}
        for store in calibration_store.stores(rig, subject):
            kind, line = store.kind, store.line
            record = calibrations.of_line(line) if line else getattr(calibrations, kind)
            if ("gaze" if kind == "eye" else kind) in used:
                findings.append(records.calibration(store, record))
            elif kind == "sound" and record:
                # The rehearsal refuses a task that needs noise and cannot have it. Others may run.
                sound = records.calibration(store, record)
                warnings += [sound.text] if sound.status in ("warning", "FAILED") else []
    if gaze and rig.gaze and gaze.latency_ms > rig.gaze.max_latency_ms / 2:
        warnings.append(
            f"Gaze arrives {gaze.latency_ms:.0f} ms late, and {rig.gaze.max_latency_ms:g} ms is a "
            "rig fault. Close other programs, and run `choicerig check`."
        )
    if failures := [each.text for each in findings if each.status == "FAILED"]:
        raise UserError(f"Nothing was started. {' '.join(failures)}")
    return [each.text for each in findings if each.status == "warning"] + warnings
