"""How the rig ran: fluid, timing, faults and the operator's actions."""

import numpy as np
import pandas as pd

from analysis.labels import counted
from analysis.pages import Content, look, quick_figure
from rig import events as ev
from rig.report.session_data import SessionData
from rig.session.fluid import Fluid
from rig.session.measures import as_clock
from rig.session.readings import read_inputs

_TIME = "Time, h:min:s"
_ACTIONS = {
    "reward": "Gave a reward",
    "reward_up": "Made the reward larger",
    "reward_down": "Made the reward smaller",
    "recentre": "Recentred the gaze",
    "undo_recentre": "Undid a recentring",
    "calibrate": "Began to calibrate the eye",
    "pause": "Paused",
    "resume": "Carried on",
    "end_trial": "Asked to end after the trial",
    "end_block": "Asked to end after the block",
    "stop": "Stopped the session",
    "note": "Note",
    "stage_back": "Went a stage back",
    "stage_forward": "Went a stage forward",
    "next_block": "Asked for the next block",
    "cancel_end": "Cancelled the end",
    "confirm_stage": "Confirmed the proposed stage",
    "set": "Changed a setting",
}


def fluid_total(session: SessionData) -> str:
    return f"Fluid: {session.summary.total_fluid.in_words()}."


def _added_up(rewards: pd.DataFrame) -> tuple[Fluid, list[float]]:
    """Some rewards' fluid, and how much was confirmed after each."""
    given, so_far = Fluid(), []
    for ml, status in zip(rewards["ml"], rewards["status"], strict=True):
        given.order(ml)
        given.answer(ml, status)
        so_far.append(given.confirmed_ml)
    return given, so_far


def fluid(session: SessionData) -> Content:
    rewards = session.reward_table
    if rewards.empty:
        return Content("No reward was ordered.")
    figure, (axes,) = quick_figure(width_in=10, height_in=2.6)
    minutes, so_far = rewards["t"] / 60, np.array(_added_up(rewards)[1])
    x, y = [0, *minutes, session.summary.duration_s / 60], [0, *so_far, so_far[-1]]
    axes.step(x, y, where="post", label="Confirmed")
    lines = rewards["line"].fillna("default")
    for index, line in enumerate(sorted(set(lines)) if lines.nunique() > 1 else ()):
        ml = _added_up(rewards.assign(ml=rewards["ml"].where(lines == line, 0)))[1]
        style = {"color": look(index + 4)["color"], "dashes": (2 + 2 * index, 2)}
        axes.step(x, [0, *ml, ml[-1]], where="post", label=f"Line: {line}", **style)
    marked = {
        "Manual": rewards["manual"],
        "Unknown": rewards["status"] == "unknown",
        "Refused": rewards["status"] == "refused",
    }
    for index, (label, which) in enumerate(marked.items(), 1):
        if which.any():
            axes.plot(minutes[which], so_far[which], linestyle="", label=label, **look(index))
    axes.set(xlabel="Time in the session (min)", ylabel="Fluid so far (mL)")
    rows = []
    for (line, manual), own in rewards.groupby([lines, "manual"]):
        given, _ = _added_up(own)
        counts = len(own), (own["status"] == "refused").sum()
        source = "manual" if manual else "earned"
        rows.append((line, source, *counts, given.confirmed_ml, given.unknown_ml))
    columns = ["Line", "Source", "Rewards", "Refused", "Confirmed, mL", "Unknown, mL"]
    return Content(
        f"{fluid_total(session)} Confirmed means that the device acknowledged the order. An "
        "unknown reward was ordered and may not have flowed, and a refused one did not flow. This "
        "is one session: `choicerig subject show` gives the day's total.",
        figure,
        tables={"Rewards": pd.DataFrame(rows, columns=columns)},
    )


def wires(session: SessionData) -> Content:
    inputs = []
    for name, rows in read_inputs(session.folder, session.setup).items():
        values = rows[np.isfinite(rows[:, 1]), 1]
        if not len(values):
            seen = "Nothing"
        elif session.setup.rig.inputs[name].analogue:
            seen = (
                f"{counted(len(values), 'sample')}, from {values.min():.4g} to {values.max():.4g}"
            )
        else:
            seen = counted((np.diff(values, prepend=0) > 0).sum(), "press", "presses")
        inputs.append((name, seen))
    outputs = []
    for name in session.setup.protocol.outputs:
        ordered = sum(each.count for each in session.events(ev.Pulse) if each.name == name)
        pulses = session.pulses[session.pulses["output"] == name]
        fired_s = pulses["duration_s"][pulses["confirmed"].astype(bool)]
        unknown = len(pulses) - len(fired_s)
        outputs.append((name, ordered, len(fired_s), unknown, float(fired_s.sum())))
    columns = ["Output", "Pulses ordered", "Fired", "Unknown", "Time high, s"]
    tables = {
        "Inputs": pd.DataFrame(inputs, columns=["Input", "Recorded"]),
        "Outputs": pd.DataFrame(outputs, columns=columns),
    }
    return Content("Over the whole session, intervals included.", tables=tables)


def timing(session: SessionData) -> Content:
    if session.setup.rig.clock == "virtual":
        return Content("This session ran in virtual time, so it is no evidence of timing.")
    audit = session.summary.timing
    if not (audit.measures or audit.flips):
        return Content("Nothing has been timed.")
    table = pd.DataFrame(
        [(*each, "yes" if each.passed else "NO") for each in audit.measures],
        columns=["Measure", "Events", "Median, ms", "99th percentile, ms", "Limit, ms", "Within"],
    )
    complaints = audit.complaints()
    return Content(
        f"{'' if complaints else 'Timing was within tolerance. '}{audit.late_flips} of "
        f"{counted(audit.flips, 'scene')} came after a dropped frame. "
        "These are the errors that the controller can see: the delays of a camera, a USB link or a "
        "monitor are not among them."
        + (" Simulated devices say nothing of real ones." if session.setup.simulated else ""),
        tables={"Absolute errors": table},
        warning=f"Out of tolerance: {'; '.join(complaints)}." if complaints else "",
    )


def faults(session: SessionData) -> Content:
    kinds = ev.Alarm, ev.DeviceBack, ev.FaultInjected, ev.Restarted, ev.ConsoleStatus, ev.Resumed
    log = _log(session.events(*kinds, ev.SessionEnd))
    lost = session.attempts[session.attempts["result"] == "rig_fault"]
    if log.empty and lost.empty:
        return Content("No fault or alarm was recorded.")
    table = lost[["block", "trial", "fault"]].set_axis(["Block", "Trial", "Cause"], axis=1)
    table.insert(0, _TIME, lost["end_s"].map(as_clock))
    return Content(tables={"Faults and alarms": log, "Attempts lost": table})


def operator(session: SessionData) -> Content:
    kinds = ev.Command, ev.CalibrationEnd, ev.SettingsChanged, ev.StageBegan, ev.Proposal
    if (log := _log(session.events(*kinds))).empty:
        return Content("The operator did nothing.")
    return Content(tables={"Actions, and what followed": log})


def changes(event: ev.SettingsChanged) -> str:
    """What a `settings` event changed."""
    return ", ".join(f"{key} became {value}" for key, value in event.changed.items())


def _log(events: list[ev.Event]) -> pd.DataFrame:
    rows = [(as_clock(event.t), *said) for event in events if (said := _in_words(event))]
    return pd.DataFrame(rows, columns=[_TIME, "What", "Detail"])


def _in_words(event: ev.Event) -> tuple[str, str] | None:
    match event:
        case ev.Alarm():
            return f"Alarm: {(event.device or event.kind).replace('_', ' ')}", event.detail
        case ev.DeviceBack():
            return "Working again", event.device
        case ev.FaultInjected():
            return "Injected on purpose", event.kind
        case ev.Restarted():
            return "Restarted", event.process
        case ev.Resumed():
            return "Resumed", f"after {event.gap_s:.0f} s"
        case ev.ConsoleStatus():
            return "Console", event.detail
        case ev.SessionEnd(resumable=True):
            return "Interrupted", event.detail
        case ev.SettingsChanged():
            return "Took effect", changes(event)
        case ev.CalibrationEnd():
            return "The eye calibration ended", event.detail
        case ev.StageBegan():
            return "A stage began", event.stage
        case ev.Proposal():
            return "A move was proposed", event.stage
        case ev.Command():
            typed = " = ".join(str(x) for x in (event.key, event.value) if x not in ("", None))
            refused = event.refused and f"Refused: {event.refused}"
            return _ACTIONS[event.action], ". ".join(filter(None, (typed, refused)))
    return None
