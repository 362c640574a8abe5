"""summary.json: what later sessions, the fluid ledger and an animal's report need of a journal."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rig import events as ev
from rig.config.protocol import Protocol, Stage
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.session import audit, journal, table, upgrades
from rig.session.fluid import Fluid, total
from rig.session.folder import SETUP, stored_setup
from rig.session.progress import FitSummary, StageTally, last_fits, tally
from rig.session.state import StoredSession
from rig.task import PastBlock

NAME = "summary.json"
_FROM_SETUP = {"subject", "subject_seed", "design", "stage_names", "leads_to", "fit_over", "phase"}
"""A summary of format 1 lacks these, and the stages."""


class Summary(BaseModel):
    """A session, as far as its journal goes."""

    id: str
    """Nothing if all that is left of the session is its journal."""
    subject: str = ""
    subject_seed: int | None = None
    session: int
    protocol: str
    design: str = ""
    """The protocol's paper and tasks, by which it is known again under another name."""
    stage_names: list[str] = []
    """Those of a curriculum."""
    leads_to: str | None = None
    fit_over: str = "session"
    codes: dict[str, int] = {}
    """The event codes of its marks and reward lines, which later sessions keep."""
    rig: str
    started: datetime
    phase: str = ""
    duration_s: float = 0.0
    ended: str = ""
    """Why it ended. Nothing if it is running, or was killed."""
    detail: str = ""
    finished: bool = False
    """It ended for good, and so cannot be resumed."""
    stage: str
    proposal: str | None = None
    blocks: list[PastBlock] = []
    results: dict[str, int] = {}
    stages: dict[str, StageTally] = {}
    fits: dict[str, FitSummary] = {}
    notes: list[str] | None = None
    """The operator's. None in a summary from before 0.3.0."""
    rewards: int = 0
    fluid: dict[date, Fluid] = {}
    """By the local day."""
    timing: audit.Audit = audit.Audit((), 0, 0)
    journal_bytes: int = 0
    journal_crc: int | None = None
    partial: bool = False
    """Its figures may fall short: it dates from the start of a run, or from damaged files."""
    damage: str = ""
    """What is wrong with the session's folder now."""

    @property
    def total_fluid(self) -> Fluid:
        return total(self.fluid.values())

    @property
    def progress(self) -> tuple[float, bool, int]:
        """Of two summaries of one session, the greater by this knows more."""
        return self.duration_s, not self.partial, self.journal_bytes


def design(protocol: Protocol) -> str:
    """What a protocol is, apart from its name and its settings."""
    return " ".join([protocol.paper or "-", *(Path(each.task).stem for each in protocol.stages)])


def operator_notes(events: Iterable[ev.Event]) -> list[str]:
    return [str(e.value) for e in events if isinstance(e, ev.Command) and e.action == "note"]


def at_start(setup: Setup) -> Summary:
    """A session in which nothing has happened yet."""
    return Summary(
        **setup.model_dump(include={"id", "subject", "subject_seed", "session", "phase", "stage"}),
        started=setup.started,
        protocol=setup.protocol.name,
        design=design(setup.protocol),
        stage_names=[each.name for each in setup.protocol.stages if each.name],
        **setup.protocol.model_dump(include={"leads_to", "fit_over"}),
        codes={key: code for key, code in setup.protocol.codes.table().items() if "." in key},
        rig=setup.rig.name,
    )


def stored(folder: Path) -> Summary | None:
    """What summary.json says, which may be out of date."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return Summary(**upgrades.upgrade_setup(json.loads((folder / NAME).read_bytes())))
    return None


def summarise(folder: Path, known: Collection[Summary] = ()) -> Summary:
    """A session's summary. This writes nothing, so the session may be running.

    The journal is checked against summary.json and any summary of it among `known`. If it has lost
    or changed what they saw, the fuller of them stands in, and `damage` says so.
    """
    own = stored(folder)
    try:
        setup, damage = stored_setup(folder), ""
        start = at_start(setup)
    except (OSError, ValueError):
        start = own or _from_rows(folder, known)
        setup = _minimal_setup(start)
        damage = f"{SETUP} is {'damaged' if (folder / SETUP).exists() else 'missing'}"
    others = [each for each in (*known, own) if each and each.id and each.id == start.id]
    earlier = max(others, key=lambda each: each.duration_s, default=None)
    table_trials = table.count_completed(folder)  # first, since the journal may be growing
    size, crc = journal.checksum(folder)
    if size and own and (own.id, own.journal_bytes, own.journal_crc) == (start.id, size, crc):
        found = own
    else:
        found = _fold(folder, setup, start, size, crc)
    if lost := _loss(folder, found, earlier or start, table_trials):
        if earlier and earlier.duration_s >= found.duration_s:
            stages = {"stages": earlier.stages or found.stages}
            found = earlier.model_copy(update=start.model_dump(include=_FROM_SETUP) | stages)
        else:
            found = found.model_copy(update={"partial": True, "journal_crc": None})
    fits = last_fits(folder) or (earlier or found).fits
    damage = ", and ".join(filter(None, (damage, lost)))
    return found.model_copy(update={"fits": fits, "damage": damage})


def _loss(folder: Path, found: Summary, earlier: Summary, table_trials: int) -> str:
    """How a journal falls short of what it is known to have held."""
    size = earlier.journal_bytes
    if found.damage or not (folder / journal.NAME).is_file():
        return found.damage or f"{journal.NAME} is missing"
    if found.journal_bytes < size:
        return f"{journal.NAME} has lost its last {size - found.journal_bytes:,} bytes"
    # A power cut can leave the table one trial ahead.
    if not found.ended and table_trials > found.results.get("completed", 0) + 1:
        return f"{journal.NAME} ends before {table.NAME} does"
    now = found.journal_crc if found.journal_bytes == size else journal.checksum(folder, size)[1]
    return "" if earlier.journal_crc in (None, now) else f"{journal.NAME} has been altered"


def _fold(folder: Path, setup: Setup, start: Summary, size: int, crc: int) -> Summary:
    damaged: list[int] = []
    events = journal.read_intact(folder, ev.Event, on_damage=lambda n, _: damaged.append(n))
    state = StoredSession(setup, events, keep=(*audit.EVENTS, ev.Command))
    end = state.end or ev.SessionEnd(state.t, "", resumable=True)
    found: dict[str, Any] = {
        "duration_s": state.t,
        "ended": end.reason,
        "detail": end.detail,
        "finished": not end.resumable,
        "stage": state.stage,
        "proposal": state.proposal,
        "blocks": state.blocks,
        "results": state.results,
        "stages": tally(state.rows),
        "notes": operator_notes(state.kept),
        "rewards": state.rewards,
        "fluid": state.fluid,
        "timing": audit.audit(state.kept),
        "journal_bytes": size,
        "journal_crc": crc,
        "partial": not start.id,
        "damage": f"{journal.NAME} is damaged at line {damaged[0]}" if damaged else "",
    }
    return Summary(**dict(start) | found)


def _from_rows(folder: Path, known: Iterable[Summary]) -> Summary:
    """Which session a journal is of, by its rows. If none is known, it is dated by its file."""
    events = list(journal.read_intact(folder, ev.TrialStart))
    if not events:
        raise UserError(
            f"{folder} is not a session, or has lost both {SETUP} and {journal.NAME}. Give the "
            "folder that `choicerig run` named, or restore it from a backup."
        )
    row = events[0].row
    ended = datetime.fromtimestamp((folder / journal.NAME).stat().st_mtime)
    for each in known:
        if (each.subject, each.session) == (row["subject"], row["session"]):
            return each
    return Summary(
        **{key: row[key] for key in ("subject", "session", "protocol", "stage")},
        id="",
        rig="unknown",
        started=ended.astimezone() - timedelta(seconds=events[-1].t),
    )


def _minimal_setup(start: Summary) -> Setup:
    """As much of a setup as it takes to fold a journal."""
    stages = (Stage(name=start.stage, task=""),)
    protocol = Protocol(name=start.protocol, pointer="gaze", stages=stages)
    known: dict[str, Any] = start.model_dump(include={"session", "started", "stage"})
    return Setup.model_construct(protocol=protocol, **known)
