"""How the rig ran: fluid, timing, faults and the operator's actions."""

from collections.abc import Callable

import pandas as pd

from analysis.pages import Content, legend, look, new_figure
from rig.engine.inputs import Event
from rig.report.record import Record

_ACTIONS = {
    "reward": "Gave a reward",
    "reward_up": "Made the reward larger",
    "reward_down": "Made the reward smaller",
    "recentre": "Recentred the gaze",
    "undo_recentre": "Undid a recentring",
    "pause": "Paused",
    "resume": "Carried on",
    "end_trial": "Asked to end after the trial",
    "end_block": "Asked to end after the block",
    "stop": "Stopped the session",
    "note": "Note",
    "confirm_stage": "Confirmed the proposed stage",
    "set": "Changed a setting",
}


def fluid_total(record: Record) -> str:
    ml = record.rewards.groupby("status")["ml"].sum().round(9)
    unknown = f", and {ml['unknown']:.2f} mL unknown" if "unknown" in ml else ""
    return f"Fluid: {ml.get('confirmed', 0):.2f} mL confirmed{unknown}."


def fluid(record: Record) -> Content:
    rewards = record.rewards
    if rewards.empty:
        return Content("No reward was ordered.")
    figure, (axes,) = new_figure(width_in=10, height_in=2.6)
    minutes = rewards["t"] / 60
    so_far = rewards["ml"].where(rewards["status"] == "confirmed", 0).cumsum()
    x, y = [0, *minutes, record.summary.duration_s / 60], [0, *so_far, so_far.iloc[-1]]
    axes.step(x, y, where="post", label="Confirmed")
    marked = {
        "By hand": rewards["manual"],
        "Unknown": rewards["status"] == "unknown",
        "Refused": rewards["status"] == "refused",
    }
    for index, (label, which) in enumerate(marked.items(), 1):
        if which.any():
            axes.plot(minutes[which], so_far[which], linestyle="", label=label, **look(index))
    axes.set(xlabel="Time in the session (min)", ylabel="Fluid so far (mL)")
    legend(figure)
    source = rewards["manual"].map({False: "earned", True: "by hand"}).rename("Source")
    table = rewards.groupby([source, rewards["status"].rename("Status")])["ml"].agg(
        Rewards="count", mL="sum"
    )
    return Content(
        f"{fluid_total(record)} Confirmed means that the device acknowledged the order. An unknown "
        "reward was ordered and may not have flowed, and a refused one did not flow. This is one "
        "session: `choicerig subject show` gives the day's total.",
        figure,
        tables={"Rewards": table.reset_index()},
    )


def timing(record: Record) -> Content:
    if record.setup.rig.clock == "virtual":
        return Content("This session ran in virtual time, so it is no evidence of timing.")
    audit = record.summary.timing
    if not (audit.measures or audit.flips):
        return Content("Nothing has been timed.")
    table = pd.DataFrame(
        [(*each, "yes" if each.passed else "NO") for each in audit.measures],
        columns=["Measure", "Events", "Median, ms", "99th percentile, ms", "Limit, ms", "Within"],
    )
    complaints = audit.complaints()
    return Content(
        f"{'' if complaints else 'Timing was within tolerance. '}{audit.late_flips} of "
        f"{audit.flips} scenes came after a dropped frame. These are the errors that the "
        "controller can see: the delays of a camera, a USB link or a monitor are not among them."
        + (" Simulated devices say nothing of real ones." if record.setup.simulated else ""),
        tables={"Absolute errors": table} if audit.measures else {},
        warning=f"Out of tolerance: {'; '.join(complaints)}." if complaints else "",
    )


def clock(t: float) -> str:
    """A time in the session, as hours, minutes and seconds."""
    minutes, seconds = divmod(max(0, int(t)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _log(events: list[Event], word: Callable[[Event], tuple[str, str]]) -> pd.DataFrame:
    rows = [(clock(event["t"]), *word(event)) for event in events]
    return pd.DataFrame(rows, columns=["Time, h:min:s", "What", "Detail"])


def faults(record: Record) -> Content:
    events = record.events(
        "alarm", "device_back", "fault_injected", "restarted", "console", "resumed", "session_end"
    )
    events = [each for each in events if each["event"] != "session_end" or each["resumable"]]
    lost = record.attempts[record.attempts["result"] == "rig_fault"]
    tables = {"Faults and alarms": _log(events, _fault)} if events else {}
    if not lost.empty:
        tables["Attempts lost"] = pd.DataFrame(
            {
                "Time, h:min:s": lost["end_s"].map(clock),
                "Block": lost["block"],
                "Trial": lost["trial"],
                "Cause": lost["fault"],
            }
        )
    return Content("" if tables else "No fault or alarm was recorded.", tables=tables)


def _fault(event: Event) -> tuple[str, str]:
    match event["event"]:
        case "alarm":
            about = event["device" if "device" in event else "kind"]
            return f"Alarm: {about.replace('_', ' ')}", event["detail"]
        case "device_back":
            return "Working again", event["device"]
        case "fault_injected":
            return "Injected on purpose", event["kind"]
        case "restarted":
            return "Restarted", event["process"]
        case "resumed":
            return "Resumed", f"after {event['gap_s']:.0f} s"
    return "Console" if event["event"] == "console" else "Interrupted", event["detail"]


def operator(record: Record) -> Content:
    events = record.events("operator", "settings", "stage", "proposal")
    if not events:
        return Content("The operator did nothing.")
    return Content(tables={"Actions, and what followed": _log(events, _action)})


def changes(event: Event) -> str:
    """What a `settings` event changed."""
    return ", ".join(f"{key} became {value}" for key, value in event["changed"].items())


def _action(event: Event) -> tuple[str, str]:
    match event["event"]:
        case "settings":
            return "Took effect", changes(event)
        case "stage":
            return "A stage began", event["stage"]
        case "proposal":
            return "A move was proposed", event["stage"]
    typed = " = ".join(
        str(part) for part in (event["key"], event["value"]) if part not in ("", None)
    )
    action: str = event["action"]
    refused = f"Refused: {event['refused']}" if event["refused"] else ""
    return _ACTIONS.get(action, action), ". ".join(filter(None, (typed, refused)))
