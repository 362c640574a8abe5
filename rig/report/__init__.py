"""A session's report: one page that needs no other file. See docs/guides/reports.md."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from analysis.pages import make_panel, render_page, write_html
from rig.errors import UserError
from rig.report import behaviour, columns, fits, methods, performance, pointer, reactions, running
from rig.report.session_data import SessionData, damage
from rig.session import table

SIMULATED = "SIMULATED: this ran on a bench, and no real animal made these choices."


def page_path(folder: Path, out: Path | None) -> Path:
    """Where a folder's report goes. It ends in .html, so it can never replace a record."""
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is a web page, and {out} is not. Give a name ending in .html.")
    return out or folder / "report.html"


def write_report(folder: Path, out: Path | None = None, by: str | None = None) -> Path:
    """Write the page, by default in the session's folder. The session may still be running.

    `by` is the column for accuracy and reaction time, in place of the protocol's `plot_by`.
    """
    out = page_path(folder, out)
    session = SessionData(folder)
    setup, protocol = session.setup, session.setup.protocol
    if by is not None:
        performance.check_column(session, by)
    by = by or protocol.plot_by or ""
    bandit = not behaviour.bandit_trials(session).empty
    scored = session.trials[["correct", "choice"]].notna().any(axis=None)
    sections = (
        (bandit, "choices", "Choices", behaviour.choices),
        (scored and not bandit, "performance", "Performance", performance.over_trials),
        (by, "by-column", f"By {by}", partial(performance.by, column=by)),
        (session.own, "columns", "The task's columns", partial(columns.over_trials, first=by)),
        (behaviour.has_history(session), "history", "Accuracy over sessions", behaviour.history),
        (protocol.models, "fits", "Fits by block", fits.by_block),
        (True, "aborts", "Aborts", behaviour.aborts),
        (reactions.timed(session), "reaction-times", "Reaction times", reactions.reaction_times),
        ("gaze" in protocol.pointers, "gaze", "Gaze", pointer.gaze),
        ("touch" in protocol.pointers, "touches", "Touches", pointer.touches),
        ("joystick" in protocol.pointers, "joystick", "Joystick paths", pointer.joystick),
        (setup.rig.inputs or protocol.outputs, "wires", "Inputs and outputs", running.wires),
        (session.marks, "marks", "Marks", columns.marks),
        (True, "fluid", "Fluid", running.fluid),
        (True, "timing", "Timing audit", running.timing),
        (True, "faults", "Faults", running.faults),
        (True, "operator", "Operator actions", running.operator),
        (True, "methods", "Methods", methods.methods),
    )
    panels = [
        make_panel(name, title, make, session) for applies, name, title, make in sections if applies
    ]
    title = f"{setup.subject}, session {setup.session}: {protocol.name}"
    banner = SIMULATED if setup.simulated else ""
    write_html(out, render_page(title, panels, notes=_overview(session), banner=banner))
    return out


def _table_rows(session: SessionData) -> int:
    with suppress(OSError):
        return (session.folder / table.NAME).read_bytes().partition(b"\n")[2].count(b"\n")
    return 0


def _overview(session: SessionData) -> list[str]:
    setup, summary, results = session.setup, session.summary, session.attempts["result"]
    faults = (results == "rig_fault").sum()
    notes = [
        f"Began {setup.started:%Y-%m-%d at %H:%M} on rig {setup.rig.name}, and lasted "
        f"{summary.duration_s / 60:.1f} min. {methods.ending(session)}",
        f"Trials completed: {len(session.trials)}. Aborts: "
        f"{len(results) - len(session.trials) - faults}. Attempts lost to rig faults: {faults}.",
        running.fluid_total(session),
        *damage(session),
    ]
    # Until a session ends its table may lag, and beside a damaged journal it cannot be remade.
    if summary.ended and not summary.damage and (rows := _table_rows(session)) < len(results):
        notes.append(
            f"trials.csv is cut short, at row {rows} of {len(results)}. This report is made from "
            "the journal, and is whole. For a new table, rename that file and run "
            "`choicerig report` again."
        )
    if setup.rig.clock == "real" and summary.timing.complaints():
        notes.append("Timing was OUT OF tolerance: see the timing audit.")
    if summary.proposal:
        notes.append(f"The curriculum proposes a move to {summary.proposal}.")
    return notes
