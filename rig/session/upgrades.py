"""Upgrade what was stored in formats 1 and 2, as it is read.

A resumed session goes on in today's format, in the same journal. So the upgrade goes line by line.
"""

import hashlib
import re
from typing import Any

from analysis.journal import parse

_RULES = {"rules": 1, "release": "0.1.0"}
_PAPER_TASKS = {"costa2016": "4d69ece1d2769a2b", "clarke2014": "54776ca11a661930"}
"""The fingerprints of the tasks that format 1 bundled."""
_OLD_DOTS = re.compile(rb'("window_size_deg":\[[^\]]*\],"seed":[^}]*"sets":\w+)\}')


def upgrade_dots(line: bytes) -> bytes:
    """A line of the journal with today's meaning. Format 2 rounded the density of dots up."""
    return _OLD_DOTS.sub(rb'\1,"round_up":true}', line) if line.find(b'"sets":') > 0 else line


def upgrade_event(line: bytes) -> object:
    """A line of format 1 in today's form. Raises ValueError if it is not JSON."""
    record = parse(line)
    match record:
        case {"event": "session_start" | "resumed"}:
            return _RULES | record
        case {"event": "show", "stimuli": list(stimuli)}:
            tagged = [{"kind": "stimulus"} | each for each in stimuli if isinstance(each, dict)]
            return record | {"stimuli": tagged}
    return record


def upgrade_setup(stored: dict[str, Any]) -> dict[str, Any]:
    """What session.json or summary.json holds, in today's form."""
    match stored:
        case {"format": 1, "protocol": {"paper": str(paper)}}:
            stored = {"paper_task": _PAPER_TASKS[paper.partition("-")[0]]} | stored
    # Format 1 had no id. Its start is exact to the microsecond, and is in summary.json too.
    digest = hashlib.sha256(f"{stored['session']} {stored['started']}".encode()).hexdigest()
    return {"id": digest[:32]} | stored
