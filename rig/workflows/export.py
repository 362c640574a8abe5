"""Gather a session and its animal's details for an NWB file."""

import re
import uuid
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis.labels import counted
from rig import events as ev
from rig.errors import UserError
from rig.report import methods
from rig.report.session_data import SessionData, damage
from rig.session.measures import as_clock
from rig.subjects import ledger
from rig.subjects.registry import Subject

if TYPE_CHECKING:
    from analysis.alignment import Alignment

# The archive wants a species of every subject. This is NCBI's taxon for a synthetic construct.
_SYNTHETIC = "http://purl.obolibrary.org/obo/NCBITaxon_32630"
_SPECIES = re.compile(r"[A-Z][a-z]* [a-z]+|http://purl\.obolibrary\.org/obo/NCBITaxon_\d+")
_NEEDED = {
    "species": '--species "GENUS SPECIES"',
    "sex": "--sex M|F|U|O",
    "date_of_birth": "--date-of-birth YYYY-MM-DD",
}


def check_path(path: Path) -> None:
    """Refuse, before any slow work, an export that cannot be written."""
    if find_spec("pynwb") is None:
        raise UserError('The export needs pynwb. Install it with: pip install "pynwb>=4.2"')
    if path.suffix != ".nwb":
        raise UserError(f"An NWB file's name ends in .nwb, and {path} does not. Rename it.")
    if path.exists():  # it may have had recordings added since
        raise UserError(f"{path} exists already. Delete it, or choose another name.")
    if not path.parent.is_dir():
        raise UserError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")


def export_nwb(
    folder: Path,
    path: Path,
    alignment: "Alignment | None" = None,
    progress: Callable[[str, float], None] = lambda name, done: None,
) -> list[str]:
    """Write a session, with `alignment` on its recorder's clock. No file is ever replaced.

    Returns what the file lacks, which its notes say too.
    """
    check_path(path)
    from analysis.nwb import Recording, write_nwb
    from rig.report import nwb_content

    session = nwb_content.ExportData(folder)
    subject = _subject(session)
    lost = damage(session)
    attempts = session.attempts
    events, series = nwb_content.events(session), nwb_content.series(session)
    recording = Recording({}, subject, attempts, session.times, events, series)
    clock: dict[str, Any] = {}
    if alignment:
        first = next(stretch for stretches in alignment.stretches for stretch in stretches)
        zero_s = float(first.session_s[0] - alignment.to_recorder(first.session_s[0]))
        said = ["Times are on the recorder's clock.", *alignment.summary()]
        clock["timestamps_reference_time"] = session.setup.started + timedelta(seconds=zero_s)
        clock["data_collection"] = " ".join(said)
        recording = recording.on_clock(alignment.to_recorder)
        covered = alignment.covers(attempts[["start_s", "end_s"]].to_numpy(float))
        recording = replace(recording, in_recording=covered[:, 0] & covered[:, 1])
        if untimed := recording.attempts[["start_s", "end_s"]].isna().any(axis=1).sum():
            lost.append(
                f"The recorder's clock has no time for {untimed:,} of "
                f"{counted(len(attempts), 'attempt')}. They are left out, as are the events and "
                "samples of that time."
            )
    write_nwb(replace(recording, file=_file(session, lost) | clock), path, progress)
    return lost


def _file(session: SessionData, lost: list[str]) -> dict[str, Any]:
    setup = session.setup
    label = "SIMULATED: no real animal made these choices. " if setup.simulated else ""
    tags = ["simulated"] if setup.simulated else []
    commands = session.events(ev.Command)
    notes = [f"{as_clock(each.t)} {each.value}" for each in commands if each.action == "note"]
    return {
        "session_description": f"{label}Session {setup.session} of {setup.protocol.name}.",
        "identifier": str(uuid.uuid4()),
        "session_id": f"{setup.session:04}",
        "session_start_time": setup.started,
        "experiment_description": methods.paragraphs(session),
        "protocol": setup.protocol.model_dump_json(include={"name", "pointer", "stages"}),
        "keywords": ["decision making", setup.protocol.name, *tags],
        "notes": "\n".join(lost + notes).replace("\0", "") or None,
        "was_generated_by": [list(pair) for pair in setup.software.items()] or None,
    }


def _subject(session: SessionData) -> dict[str, Any]:
    setup = session.setup
    if setup.simulated:
        return {
            "subject_id": setup.subject,
            "description": f"Simulated: the model {setup.protocol.animal.model}, not an animal.",
            "species": _SYNTHETIC,
            "sex": "U",
            "age": "P0D",
        }
    animal = Subject(session.folder.resolve().parent)
    if not animal.exists or animal.id != setup.subject:
        raise UserError(
            f"{session.folder} is not in {setup.subject}'s folder, which holds the animal's "
            "details. Export the session from its place in the data folder."
        )
    details = animal.details()
    day = setup.started.date()
    faults = {key: f"no {key.replace('_', ' ')}" for key in _NEEDED if not details.get(key)}
    if "species" not in faults and not _SPECIES.fullmatch(details["species"]):
        faults["species"] = "a species that is not written in Latin, like Macaca mulatta"
    if "date_of_birth" not in faults and date.fromisoformat(details["date_of_birth"]) > day:
        faults["date_of_birth"] = "a date of birth after this session"
    if faults:
        raise UserError(
            f"NWB needs the animal's details, and {animal.id} has {', '.join(faults.values())}. "
            "Record them, and export again:\n  "
            + animal.command_line("set", " ".join(_NEEDED[key] for key in faults))
        )
    born = date.fromisoformat(details["date_of_birth"])
    subject = {
        "subject_id": animal.id,
        "species": details["species"],
        "sex": details["sex"],
        "date_of_birth": datetime.combine(born, time(), setup.started.tzinfo),
        "age": f"P{(day - born).days}D",
    }
    if weights := [pair for pair in ledger.weighings(animal.records()) if pair[0] <= day]:
        weighed, kg = weights[-1]
        subject |= {"weight": f"{kg:g} kg", "description": f"Last weighed on {weighed}."}
    return subject
