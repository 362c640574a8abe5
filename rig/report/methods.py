"""A methods paragraph, with every departure from the paper's protocol."""

from collections.abc import Iterator

import pandas as pd

from analysis.pages import Content
from rig.config.files import bundled
from rig.report.record import Record
from rig.report.running import changes, clock
from rig.session import journal

_PAPERS = {
    "costa2016": "Costa et al. 2016 (Neuron 92:505)",
    "clarke2014": "Clarke et al. 2014 (J Neurosci 34:7663)",
}
_COSTA_SCREEN_PX = (1024, 768)
_COSTA_DISTANCE_CM = 40
_COSTA_GAZE_HZ = 1000
_RATE_TOLERANCE = 0.02  # a tracker's rate is measured, and so is never quite its nominal one


def methods(record: Record) -> Content:
    stages = dict.fromkeys([record.setup.stage, *record.attempts["stage"]])
    tables = {
        f"Settings at the start{name and f' of {name}'}": pd.DataFrame(
            [
                (key, str(value))
                for key, value in record.setup.protocol.stage(name).settings.items()
                if value is not None
            ],
            columns=["Setting", "Value"],
        )
        for name in stages
    }
    return Content(paragraphs(record), tables=tables)


def paragraphs(record: Record) -> str:
    """What was run and how, and then how that differs from the paper."""
    setup, protocol, screen = record.setup, record.setup.protocol, record.setup.rig.screen
    who = (
        f"A simulated animal, {setup.subject}, played by the model {protocol.animal.model},"
        if setup.simulated
        else f"Subject {setup.subject}"
    )
    openings = record.events(*journal.OPENINGS)
    rates = " and ".join(f"{hz} Hz" for hz in _gaze_rates(record))
    refresh = f", refreshed at {openings[0]['refresh_hz']:.0f} Hz" if openings else ""
    stages = ", ".join(filter(None, record.attempts["stage"].unique()))
    text = (
        f"{who} ran the protocol {protocol.name}{stages and f' ({stages})'} on "
        f"{setup.started:%Y-%m-%d}, under choicerig {setup.software.get('choicerig', '')} with "
        f"seed {setup.seed}. It responded by {protocol.pointer}{rates and f', sampled at {rates}'}"
        f", {screen.distance_cm:g} cm from a screen {screen.width_cm:g} cm wide with "
        f"{screen.size_px[0]} x {screen.size_px[1]} pixels{refresh}. It completed "
        f"{len(record.trials)} of {len(record.attempts)} attempts. {ending(record)}\n\n"
    )
    found = "; ".join(departures(record))
    if (paper := _paper(record)) is None:
        return (
            text
            + "The protocol is not a paper's, so it has none to depart from."
            + (found and f" Of note: {found}.")
        )
    if not found:
        return f"{text}There was no departure from the protocol of {_PAPERS[paper]}."
    return f"{text}Departures from the protocol of {_PAPERS[paper]}: {found}."


def ending(record: Record) -> str:
    """A sentence on how the session ended."""
    summary = record.summary
    if not summary.ended:
        return "The session has no recorded end: it is still running, or it was killed."
    if summary.ended == "finished":
        return "The session ran to its end."
    how = "ended early" if summary.finished else "was interrupted, and can be resumed"
    return f"The session {how}: {summary.detail.rstrip('.')}."


def _paper(record: Record) -> str | None:
    protocol = record.setup.protocol
    return None if protocol.curriculum or not protocol.paper else protocol.paper.partition("-")[0]


def _gaze_rates(record: Record) -> list[int]:
    rates = (opening["gaze_hz"] for opening in record.events(*journal.OPENINGS))
    return list(dict.fromkeys(round(hz) for hz in rates if hz))


def departures(record: Record) -> Iterator[str]:
    """Those of the protocol, of the rig, and of how the session went."""
    setup, paper = record.setup, _paper(record)
    yield from setup.departures
    if paper:
        ours = bundled("task")[paper].read_bytes().splitlines()
        if any(f.read_bytes().splitlines() != ours for f in record.folder.glob("tasks/*.py")):
            yield f"the task's code was not that of the {paper} task in the installed choicerig"
    if paper == "costa2016":
        yield from _unlike_costas_rig(record)
    if paper == "clarke2014":
        today = record.folder.resolve().parent.glob(f"[0-9]*_{setup.started:%Y-%m-%d}_*")
        if any(each.name < f"{setup.session:04}" for each in today):
            yield "it was not the animal's first session of the day"
    for event in record.events("settings"):
        yield f"at {clock(event['t'])}, {changes(event)}"
    rewards = record.rewards
    counts = {
        "rewards given by hand": (rewards["manual"] & (rewards["status"] != "refused")).sum(),
        "earned rewards that were refused": (record.trials["reward_status"] == "refused").sum(),
        "earned rewards that may not have flowed": (
            record.trials["reward_status"] == "unknown"
        ).sum(),
        "attempts lost to rig faults": (record.attempts["result"] == "rig_fault").sum(),
        "pauses": sum(each["action"] == "pause" for each in record.events("operator")),
    }
    yield from (f"{what}: {count}" for what, count in counts.items() if count)
    for event in record.events("resumed"):
        yield f"it was interrupted for {event['gap_s']:.0f} s, and resumed at {clock(event['t'])}"
    if record.summary.ended != "finished":
        how = "was cut short" if record.summary.ended else "is unfinished"
        yield f"the session {how}, at {len(record.trials)} completed trials"


def _unlike_costas_rig(record: Record) -> Iterator[str]:
    screen = record.setup.rig.screen
    if screen.size_px != _COSTA_SCREEN_PX:
        yield "the screen had {} x {} pixels, not {} x {}".format(
            *screen.size_px, *_COSTA_SCREEN_PX
        )
    if screen.distance_cm != _COSTA_DISTANCE_CM:
        yield f"the screen was {screen.distance_cm:g} cm away, not {_COSTA_DISTANCE_CM}"
    for hz in _gaze_rates(record):
        if abs(hz / _COSTA_GAZE_HZ - 1) > _RATE_TOLERANCE:
            yield f"gaze was sampled at {hz} Hz, not {_COSTA_GAZE_HZ}"
