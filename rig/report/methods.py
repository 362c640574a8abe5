"""A methods paragraph, with every departure from the paper's protocol."""

from collections.abc import Iterator

import pandas as pd

from analysis.labels import counted
from analysis.pages import Content
from rig import events as ev
from rig.config.protocol import fingerprint
from rig.report.running import changes
from rig.report.session_data import SessionData
from rig.session.measures import as_clock
from rig.subjects.history import read_history
from rig.subjects.registry import Subject

_PAPERS = {
    "costa2016": "Costa et al. 2016 (Neuron 92:505)",
    "clarke2014": "Clarke et al. 2014 (J Neurosci 34:7663)",
}
_RATE_TOLERANCE = 0.02  # a tracker's rate is measured, and so is never quite its nominal one


def methods(session: SessionData) -> Content:
    tables = {}
    for name in dict.fromkeys([session.setup.stage, *session.attempts["stage"]]):
        settings = session.setup.protocol.stage(name).settings
        rows = [(key, str(value)) for key, value in settings.items() if value is not None]
        heading = f"Settings at the start of {name}" if name else "Settings at the start"
        tables[heading] = pd.DataFrame(rows, columns=["Setting", "Value"])
    return Content(paragraphs(session), tables=tables)


def paragraphs(session: SessionData) -> str:
    """What was run and how, and then how that differs from the paper."""
    setup, protocol, screen = session.setup, session.setup.protocol, session.setup.rig.screen
    who = f"A simulated animal, {setup.subject}," if setup.simulated else f"Subject {setup.subject}"
    if setup.simulated and session.places:
        who += f" played by the model {protocol.animal.model},"
    rates = " and ".join(f"{hz} Hz" for hz in _gaze_rates(session))
    devices = " and ".join(
        f"gaze (sampled at {rates})" if name == "gaze" and rates else name
        for name in dict.fromkeys([protocol.pointer, *protocol.inputs, *protocol.other_pointers])
    )
    openings = session.events(ev.Opening)
    refresh = f", refreshed at {openings[0].refresh_hz:.0f} Hz" if openings else ""
    stages = ", ".join(filter(None, session.attempts["stage"].unique()))
    text = (
        f"{who} ran the protocol {protocol.name}{stages and f' ({stages})'} on "
        f"{setup.started:%Y-%m-%d}, under choicerig {setup.software.get('choicerig', '')} with "
        f"seed {setup.seed}. The rig recorded its {devices}. The animal sat"
        f" {screen.distance_cm:g} cm from a screen {screen.width_cm:g} cm wide with "
        f"{screen.size_px[0]} x {screen.size_px[1]} pixels{refresh}, and completed "
        f"{len(session.trials)} of {counted(len(session.attempts), 'attempt')}. "
        f"{ending(session)}\n\n"
    )
    found = "; ".join(departures(session))
    if (paper := _paper(session)) is None:
        of_note = f" Of note: {found}." if found else ""
        return f"{text}The protocol is not a paper's, so it has none to depart from.{of_note}"
    if not found:
        return f"{text}There was no departure from the protocol of {_PAPERS[paper]}."
    return f"{text}Departures from the protocol of {_PAPERS[paper]}: {found}."


def ending(session: SessionData) -> str:
    """A sentence on how the session ended."""
    summary = session.summary
    if not summary.ended:
        return "The session has no recorded end: it is still running, or it was killed."
    if summary.ended == "finished":
        return "The session ran to its end."
    how = "ended early" if summary.finished else "was interrupted, and can be resumed"
    return f"The session {how}: {summary.detail.rstrip('.')}."


def _paper(session: SessionData) -> str | None:
    protocol = session.setup.protocol
    return None if protocol.curriculum else protocol.study or None


def _gaze_rates(session: SessionData) -> list[int]:
    rates = (opening.gaze_hz for opening in session.events(ev.Opening))
    return list(dict.fromkeys(round(hz) for hz in rates if hz))


def departures(session: SessionData) -> Iterator[str]:
    """Those of the protocol, of the rig, and of how the session went."""
    setup = session.setup
    paper = _paper(session)
    yield from setup.departures
    if paper and setup.paper_task:
        stored = {fingerprint(file.read_bytes()) for file in session.folder.glob("tasks/**/*.py")}
        if stored - {setup.paper_task}:
            yield f"the task's code was not that of the {paper} task that came with choicerig"
    if paper == "costa2016":
        yield from _unlike_costas_rig(session)
    if paper == "clarke2014":
        subject = Subject(session.folder.resolve().parent)
        sessions = read_history(subject).sessions if subject.exists else []
        today = (each for each in sessions if each.started.date() == setup.started.date())
        if any(each.session < setup.session for each in today):
            yield "it was not the animal's first session of the day"
    for event in session.events(ev.SettingsChanged):
        yield f"at {as_clock(event.t)}, {changes(event)}"
    rewards = session.reward_table
    earned = session.trials["reward_status"]
    commands = [each.action for each in session.events(ev.Command) if not each.refused]
    counts = {
        "manual rewards": (rewards["manual"] & (rewards["status"] != "refused")).sum(),
        "earned rewards that were refused": (earned == "refused").sum(),
        "earned rewards that may not have flowed": (earned == "unknown").sum(),
        "attempts lost to rig faults": (session.attempts["result"] == "rig_fault").sum(),
        "blocks that the operator cut short": commands.count("next_block"),
        "new eye calibrations": sum(bool(each.plane) for each in session.events(ev.CalibrationEnd)),
        "pauses": commands.count("pause"),
    }
    yield from (f"{what}: {count}" for what, count in counts.items() if count)
    for run in session.events(ev.Resumed):
        yield f"it was interrupted for {run.gap_s:.0f} s, and resumed at {as_clock(run.t)}"
    if session.summary.ended != "finished":
        how = "was cut short" if session.summary.ended else "is unfinished"
        yield f"the session {how}, at {counted(len(session.trials), 'completed trial')}"


def _unlike_costas_rig(session: SessionData) -> Iterator[str]:
    screen = session.setup.rig.screen
    if screen.size_px != (1024, 768):
        yield f"the screen had {screen.size_px[0]} x {screen.size_px[1]} pixels, not 1024 x 768"
    if screen.distance_cm != 40:
        yield f"the screen was {screen.distance_cm:g} cm away, not 40"
    for hz in _gaze_rates(session):
        if abs(hz / 1000 - 1) > _RATE_TOLERANCE:
            yield f"gaze was sampled at {hz} Hz, not 1000"
