"""A session's report: one page that needs no other file. See docs/reports.md."""

from functools import partial
from pathlib import Path

from analysis.pages import make_panel, write_page
from rig.errors import UserError
from rig.report import behaviour, fits, methods, pointer, running
from rig.report.record import Record, read_record

NAME = "report.html"


def write_report(folder: Path, out: Path | None = None) -> Path:
    """Write the page, by default in the session's folder. The session may still be running."""
    out = out or folder / NAME
    if out.suffix.lower() not in (".html", ".htm"):  # so it can never replace a session's file
        raise UserError(f"The report is a web page, and {out} is not. Give a name ending in .html.")
    record = read_record(folder)
    setup = record.setup
    gaze = setup.protocol.pointer == "gaze"
    sections = (
        ("choices", "Choices", behaviour.choices),
        ("history", "Accuracy over sessions", behaviour.history),
        ("fits", "Fits by block", fits.by_block),
        ("aborts", "Aborts", behaviour.aborts),
        ("reaction-times", "Reaction times", behaviour.reaction_times),
        ("gaze", "Gaze", pointer.gaze) if gaze else ("touches", "Touches", pointer.touches),
        ("fluid", "Fluid", running.fluid),
        ("timing", "Timing audit", running.timing),
        ("faults", "Faults", running.faults),
        ("operator", "Operator actions", running.operator),
        ("methods", "Methods", methods.methods),
    )
    write_page(
        out,
        f"{setup.subject}, session {setup.session}: {setup.protocol.name}",
        [make_panel(name, title, partial(make, record)) for name, title, make in sections],
        notes=_overview(record),
        banner="SIMULATED: this session ran on a bench, and no real animal made these choices."
        if setup.simulated
        else "",
    )
    return out


def _overview(record: Record) -> list[str]:
    setup, summary, results = record.setup, record.summary, record.attempts["result"]
    faults = (results == "rig_fault").sum()
    notes = [
        f"Began {setup.started:%Y-%m-%d at %H:%M} on rig {setup.rig.name}, and lasted "
        f"{summary.duration_s / 60:.1f} min. {methods.ending(record)}",
        f"Trials completed: {len(record.trials)}. Aborts: "
        f"{len(results) - len(record.trials) - faults}. Attempts lost to rig faults: {faults}.",
        running.fluid_total(record),
    ]
    if setup.rig.clock == "real" and summary.timing.complaints():
        notes.append("Timing was OUT OF tolerance: see the timing audit.")
    if summary.proposal:
        notes.append(f"The curriculum proposes a move to {summary.proposal}.")
    return notes
