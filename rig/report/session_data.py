"""What a report or an export needs of a session, read from its journal."""

from functools import cached_property
from pathlib import Path

import pandas as pd
from msgspec.structs import asdict

from hardware.scene import Scene, Stimulus
from rig import events as ev
from rig.engine.rows import option_columns
from rig.session import journal, samples
from rig.session.folder import read_setup
from rig.session.marks import read_marks
from rig.session.measures import all_columns, own_columns
from rig.session.pulses import FiredPulse, fired_pulses
from rig.session.state import ROW_EVENTS, StoredSession
from rig.session.summary import summarise

_KEPT = (
    *(ev.Opening, ev.Alarm, ev.DeviceBack, ev.FaultInjected, ev.Restarted, ev.ConsoleStatus),
    *(ev.SessionEnd, ev.Command, ev.SettingsChanged, ev.StageBegan, ev.Proposal, ev.GazeOffset),
    *(ev.Miss, ev.Pulse, ev.PulseEnded, ev.Reward, ev.Delivered, ev.Started, ev.CalibrationEnd),
)
_REWARD_COLUMNS = ["t", "ml", "duration_s", "manual", "status", "line", "valve_open_s"]


class SessionData(StoredSession):
    """A session as tables. This writes nothing and takes no lock, so it may be running."""

    def __init__(self, folder: Path, *also: type[ev.Event]) -> None:
        """`also` are further kinds of event, to `take` or, if codes or sync pulses, to keep."""
        self.folder = folder
        self._scene: Scene = ()
        self._targets: set[Stimulus] = set()
        self._unseen: set[Stimulus] = set()
        events = journal.read_intact(folder, *ROW_EVENTS, *_KEPT, ev.Show, ev.Watching, *also)
        super().__init__(read_setup(folder), events, keep=(*_KEPT, ev.Code, ev.Sync))
        self.summary = summarise(folder)

    def take(self, event: ev.Event) -> None:
        match event:
            case ev.Show():
                self._scene = event.stimuli
                self._targets.update(each for each in event.stimuli if each.has_window)
            case ev.Watching():
                for each in (*event.conditions, *event.guards):
                    if (target := each.target) and target not in self._scene:
                        self._targets.add(target)
                        places = [(shown.x_deg, shown.y_deg) for shown in self._scene]
                        if (target.x_deg, target.y_deg) not in places:
                            self._unseen.add(target)
            case _:
                super().take(event)

    @cached_property
    def windows(self) -> list[tuple[Stimulus, bool]]:
        """Each window that is not on a pointer, and whether it was ever judged with no target."""
        unseen = set(map(_window, self._unseen))
        windows = {_window(each) for each in self._targets if not each.motion.pointer}
        return [(each, each in unseen) for each in sorted(windows)]

    @cached_property
    def reward_table(self) -> pd.DataFrame:
        """t, ml, duration_s, manual, status, line (empty for the default one) and valve_open_s."""
        rewards = {e.reward: asdict(e) | {"status": "unknown"} for e in self.events(ev.Reward)}
        for event in self.kept:
            if isinstance(event, ev.Delivered):
                rewards[event.reward]["status"] = event.status
            elif isinstance(event, ev.Started) and event.kind == "reward":
                rewards.get(event.number, {})["valve_open_s"] = event.t
        return pd.DataFrame(list(rewards.values()), columns=_REWARD_COLUMNS).astype({"line": "str"})

    @cached_property
    def marks(self) -> list[ev.Row]:
        """The rows of marks.csv."""
        return read_marks(self.folder)

    @cached_property
    def trial_blocks(self) -> pd.Series:
        """Each completed trial's block, counted from 1 in this session."""
        return pd.Series(self.row_blocks, dtype=int)[self.trials.index]

    @cached_property
    def pulses(self) -> pd.DataFrame:
        """t, duration_s, output and confirmed, for each pulse that rose or may have."""
        found = fired_pulses(self.kept, ends_reported=self.setup.format > 2)
        table = pd.DataFrame(list(found), columns=FiredPulse._fields)
        return table.sort_values("t", kind="stable", ignore_index=True)

    @cached_property
    def attempts(self) -> pd.DataFrame:
        """The rows, with every standard column."""
        return pd.DataFrame(self.rows, columns=all_columns(self.rows))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The completed attempts."""
        return self.attempts[self.attempts["result"] == "completed"]

    @cached_property
    def completed(self) -> list[ev.Row]:
        """Their rows."""
        return [row for row in self.rows if row["result"] == "completed"]

    @cached_property
    def places(self) -> list[str]:
        """The columns that name options."""
        return list(dict.fromkeys(place for row in self.rows for place in option_columns(row)))

    @cached_property
    def own(self) -> list[str]:
        """The task's own columns, less its times."""
        return own_columns(self.rows, (name.removesuffix("_s") for name in self.times))

    def events(self, *kinds: type[journal.E]) -> list[journal.E]:
        """The events of these types, in order."""
        return [event for event in self.kept if isinstance(event, kinds)]


def _window(shown: Stimulus) -> Stimulus:
    """A target with all left out that does not shape its window. A moving one is at its start."""
    if shown.shape == "bar":
        return shown._replace(name="", colour="white")
    window = Stimulus("", window_deg=shown.window_deg, window_size_deg=shown.window_size_deg)
    return window.at(shown.x_deg, shown.y_deg)


def damage(session: SessionData) -> list[str]:
    """What the session's files have lost."""
    gaps = samples.gaps(session.folder)
    if what := session.summary.damage:
        return [f"This session is DAMAGED, and only what is left is shown: {what}.", *gaps]
    return gaps
