"""Follow the running sessions of a data folder, by their journals and heartbeats."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from analysis.journal import JournalReader
from analysis.labels import counted
from rig import events as ev
from rig.console.alarms import Alarms
from rig.errors import UserError
from rig.session import heartbeat, journal
from rig.session.folder import read_setup
from rig.session.measures import as_clock, result_name
from rig.session.progress import success
from rig.session.state import SessionState
from rig.subjects.registry import REAL, SIMULATED

ALARM_S = 60.0
"""An alarm that has stood this long is worth a message."""
DEAD = "Controller died or hung"
_SHOWN_S = 12 * 3600
_FOLLOWED = journal.starts(
    *(ev.Opening, ev.TrialEnd, ev.Reward, ev.Delivered, ev.StageBegan, ev.Command),
    *(ev.Alarm, ev.DeviceBack, ev.SessionEnd),
)


class SessionTile(NamedTuple):
    """What the page shows of a session. `tone` is bad, warning, good or plain."""

    animal: str
    page: str
    task: str
    status: str
    tone: str
    figures: list[tuple[str, str, str]]
    """Each one's name, value and remark."""
    alarms: list[str]
    note: str


class FollowedSession(SessionState):
    """A session as it is being written. Silence is timed here, since rigs' clocks may differ."""

    def __init__(self, folder: Path, beat: float, silent_s: float) -> None:
        super().__init__(read_setup(folder))
        self.folder = folder
        self.beat = beat
        self.dead = False
        self._heard_s = time.monotonic() - silent_s
        self._reader = JournalReader(folder, journal.decode, _FOLLOWED)
        self._alarms = Alarms(folder)
        self._standing_since: dict[str, float] = {}
        self._last_trial_s: float | None = None
        self._note = ""
        self._own_pause = ""

    def take(self, event: ev.Event) -> None:
        super().take(event)
        self._alarms.take(event)
        match event:
            case ev.TrialEnd(result="completed"):
                self._last_trial_s = event.t
            case ev.Command(action="note"):
                self._note = str(event.value)
            case ev.Alarm(kind="paused"):
                self._own_pause = event.detail
        if not self.paused:
            self._own_pause = ""

    def update(self, beat: float) -> None:
        """Read what is new, given the time of the latest heartbeat."""
        now_s = time.monotonic()
        opening = self.opening
        with suppress(OSError):  # it was archived, or its disk has gone
            for event in self._reader:
                self.take(event)
        if beat != self.beat or (opening and opening is not self.opening):
            self.beat = beat
            self._heard_s = now_s
        self.dead = not self.end and now_s - self._heard_s > heartbeat.SILENT_S
        self._alarms.reread()
        unseen = self._alarms.unseen
        standing = [key for key, each in unseen.items() if not each.since and key != "paused"]
        standing += self._alarms.down
        self._standing_since = {key: self._standing_since.get(key, now_s) for key in standing}

    def _alarm_texts(self) -> dict[str, str]:
        unseen = self._alarms.unseen
        texts = {k: f"{a.text}. {a.since}" if a.since else a.text for k, a in unseen.items()}
        return texts | self._alarms.down

    def news(self) -> dict[str, str]:
        """What holds now and deserves a message, each under a key that lasts while it holds."""
        setup = self.setup
        simulated = ", SIMULATED" if setup.simulated else ""
        who = f"{setup.subject} ({setup.rig.name}{simulated})"
        run = self.opening.run if self.opening else 1
        if self.end or self.dead:
            trials = counted(self.results["completed"], "trial")
            so_far = f"{trials}, {self.answered.confirmed_ml:.1f} mL"
            key = f"{'end' if self.end else 'dead'} {run}"
            return {key: f"{who}: {self._status()[0]}. {so_far}."}
        found = {
            key: f"{who} has had an alarm for a minute. {self._alarm_texts()[key]}"
            for key, since_s in self._standing_since.items()
            if time.monotonic() - since_s >= ALARM_S
        }
        if self._own_pause:
            found["paused"] = f"{who} has paused itself: {self._own_pause}"
        return found

    def _status(self) -> tuple[str, str]:
        if self.end:
            why = self.end.detail or result_name(self.end.reason).lower()
            return (f"Stopped: {why}", "bad") if self.end.resumable else (f"Ended: {why}", "plain")
        if self.dead:
            return DEAD, "bad"
        if self.paused:
            return ("Paused itself", "bad") if self._own_pause else ("Paused", "warning")
        return ("Running, with an alarm", "bad") if self._standing_since else ("Running", "good")

    def tile(self) -> SessionTile:
        setup, completed = self.setup, self.results["completed"]
        attempts = self.results.total() - self.results["rig_fault"]
        word, hits, total = success(self.correct, self.scored, completed, attempts)
        since = "-"
        if self._last_trial_s is not None:
            since = as_clock(time.time() - setup.started.timestamp() - self._last_trial_s)
        figures = [
            (word, f"{hits / total:.0%}" if total else "-", f"{hits:,} of {total:,}"),
            ("Fluid", f"{self.answered.confirmed_ml:.1f} mL", "this session"),
            ("Last trial", since, "ago" if completed else "none yet"),
        ]
        about = (setup.protocol.name, self.stage, setup.rig.name, setup.simulated and "SIMULATED")
        task = " · ".join(each for each in about if each)
        page = "/".join(self.folder.parts[-3:-1])
        alarms = [*self._alarm_texts().values()]
        return SessionTile(setup.subject, page, task, *self._status(), figures, alarms, self._note)


class SessionWatcher:
    """Each animal's latest session of the last twelve hours."""

    def __init__(self, data: Path) -> None:
        self.data = data
        self.sessions: dict[Path, FollowedSession] = {}
        self.problems: list[str] = []
        self._news: dict[tuple[Path, str], str] | None = None

    def poll(self) -> list[str]:
        """Catch up, and return a message for each thing that has happened since the last call."""
        self.problems = [] if self.data.is_dir() else [f"{self.data} cannot be reached."]
        animals = (each for kind in (REAL, SIMULATED) for each in (self.data / kind).glob("*"))
        beats = dict(filter(None, map(heartbeat.last_beat, animals)))
        for folder, beat in beats.items():
            age_s = time.time() - beat
            if folder not in self.sessions and age_s < _SHOWN_S and folder.is_dir():
                try:
                    silent_s = max(0.0, age_s) if self._news is None else 0.0
                    self.sessions[folder] = FollowedSession(folder, beat, silent_s)
                except (UserError, OSError) as error:
                    self.problems.append(str(error))
        news: dict[tuple[Path, str], str] = {}
        for folder, session in list(self.sessions.items()):
            session.update(beats.get(folder, session.beat))
            news |= {(folder, key): text for key, text in session.news().items()}
            replaced = any(each.parent == folder.parent and each != folder for each in beats)
            too_old = time.time() - session.beat > _SHOWN_S
            if (session.end or session.dead) and (replaced or too_old):
                del self.sessions[folder]
        before = news if self._news is None else self._news
        self._news = news
        return [text for key, text in news.items() if key not in before]

    def tiles(self) -> list[SessionTile]:
        """Those that need someone first, and those that have ended last."""
        tiles = (each.tile() for each in self.sessions.values())
        return sorted(tiles, key=lambda t: (t.tone != "bad", t.tone == "plain", t.animal))
