"""What a report or an export needs of a session, read from its journal."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from hardware.scene import Stimulus
from rig.engine.inputs import Event
from rig.engine.rows import COLUMNS
from rig.engine.setup import Setup
from rig.session import journal
from rig.session.folder import read_setup
from rig.session.summary import Summary, summarise

SIDES = ("left", "centre", "right")
_KEPT = (
    *journal.OPENINGS,
    *("alarm", "device_back", "fault_injected", "restarted", "console", "session_end"),
    *("operator", "settings", "stage", "proposal", "gaze_offset", "miss"),
)


@dataclass(frozen=True)
class Record:
    """A session, as far as its journal goes."""

    folder: Path
    setup: Setup
    summary: Summary
    attempts: pd.DataFrame
    """The rows of trials.csv, with every standard column."""
    blocks: pd.Series
    """Each attempt's block, counted from 1 in this session. A task may number them otherwise."""
    rewards: pd.DataFrame
    """t, ml, duration_s, manual and status."""
    windows: frozenset[Stimulus]
    """Each place in which a target was shown."""
    kept: list[Event]

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The completed attempts."""
        return self.attempts[self.attempts["result"] == "completed"]

    def events(self, *names: str) -> list[Event]:
        """The events of these names, in order."""
        return [event for event in self.kept if event["event"] in names]


def read_record(folder: Path) -> Record:
    """This writes nothing and takes no lock, so the session may be running."""
    setup = read_setup(folder)
    rows, blocks, kept = [], [], []
    rewards: dict[int, Event] = {}
    windows: set[Stimulus] = set()
    block = 1
    for event in journal.read(
        folder, "trial_end", "block_end", "reward", "delivery", "show", *_KEPT
    ):
        match event["event"]:
            case "trial_end":
                rows.append(event["row"])
                blocks.append(block)
            case "block_end":
                block += 1
            case "reward":
                rewards[event["reward"]] = event | {"status": "unknown"}
            case "delivery":
                rewards[event["reward"]]["status"] = event["status"]
            case "show":
                windows.update(_window(each) for each in event["stimuli"] if each["window_deg"])
            case _:
                kept.append(event)
    columns = dict.fromkeys(COLUMNS) | {name: None for row in rows for name in row}
    return Record(
        folder,
        setup,
        summarise(folder),
        pd.DataFrame(rows, columns=list(columns)),
        pd.Series(blocks, dtype=int),
        pd.DataFrame(list(rewards.values()), columns=["t", "ml", "duration_s", "manual", "status"]),
        frozenset(windows),
        kept,
    )


def _window(shown: Event) -> Stimulus:
    place = {key: shown[key] for key in ("x_deg", "y_deg", "window_deg")}
    if shown["shape"] == "bar":
        return Stimulus(
            "", "bar", size_deg=shown["size_deg"], width_deg=shown["width_deg"], **place
        )
    return Stimulus("", **place)
