"""summary.json: what later sessions and the fluid ledger need of a journal, kept for speed."""

from collections import Counter, defaultdict
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel, ValidationError

from rig.engine.setup import Setup
from rig.session import audit, journal
from rig.session.folder import read_setup
from rig.task import PastBlock

NAME = "summary.json"


class Fluid(BaseModel):
    """Millilitres. What was commanded is the two together; a refused reward is in neither."""

    confirmed_ml: float = 0.0
    unknown_ml: float = 0.0


class Summary(BaseModel):
    """A session, as far as its journal goes."""

    session: int
    protocol: str
    rig: str
    started: datetime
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
    rewards: int = 0
    fluid: dict[date, Fluid] = {}
    """By the local day."""
    timing: audit.Audit
    journal_bytes: int


def cached(folder: Path) -> Summary | None:
    """The stored summary, if the journal has not grown since."""
    with suppress(FileNotFoundError, ValidationError):
        summary = Summary.model_validate_json((folder / NAME).read_bytes())
        if summary.journal_bytes == (folder / journal.NAME).stat().st_size:
            return summary
    return None


def summarise(folder: Path) -> Summary:
    """A session's summary. This writes nothing, so the session may be running."""
    return cached(folder) or _from_journal(folder, read_setup(folder))


def _from_journal(folder: Path, setup: Setup) -> Summary:
    summary = Summary(
        session=setup.session,
        protocol=setup.protocol.name,
        rig=setup.rig.name,
        started=setup.started,
        stage=setup.stage,
        journal_bytes=(folder / journal.NAME).stat().st_size,
        timing=audit.audit(journal.read(folder, *audit.EVENTS)),
    )
    results: Counter[str] = Counter()
    fluid: defaultdict[date, Fluid] = defaultdict(Fluid)
    block: PastBlock | None = None
    day = Fluid()
    for event in journal.read(folder):
        summary.duration_s = max(summary.duration_s, event["t"])
        match event["event"]:
            case "trial_end":
                row = event["row"]
                results[row["result"]] += 1
                if row["result"] == "completed":
                    correct = (block.correct if block else 0) + (row["correct"] is True)
                    block = PastBlock(
                        setup.session, row["block"], row["stage"], row["trial"], correct
                    )
            case "block_end" if block:
                summary.blocks.append(block)
                block = None
            case "reward":
                summary.rewards += 1
                day = fluid[(setup.started + timedelta(seconds=event["t"])).date()]
                day.unknown_ml = round(day.unknown_ml + event["ml"], 9)
            case "delivery" if event["status"] != "unknown":
                day.unknown_ml = round(day.unknown_ml - event["ml"], 9)
                if event["status"] == "confirmed":
                    day.confirmed_ml = round(day.confirmed_ml + event["ml"], 9)
            case "stage":
                summary.stage, summary.proposal = event["stage"], None
            case "proposal":
                summary.proposal = event["stage"]
            case "session_end":
                summary.ended, summary.detail = event["reason"], event["detail"]
                summary.finished = not event["resumable"]
            case "resumed":
                summary.ended = summary.detail = ""
    summary.blocks += [block] if block else []
    summary.results, summary.fluid = dict(results), dict(fluid)
    return summary
