"""A month of an animal's weight, work and fluid, as one printed page for the veterinarian."""

from collections.abc import Iterator
from datetime import datetime
from importlib.resources import files
from pathlib import Path

import jinja2

from analysis.outputs import check_output
from rig import events as ev
from rig.errors import UserError
from rig.session import journal
from rig.session.summary import Summary, operator_notes
from rig.subjects.ledger import Entry, Ledger, LedgerDay, day_of, read_ledger
from rig.subjects.registry import Subject, wall_clock
from rig.subjects.statement import day_flags, detail_lines

_ENTRIES = {"weigh": "weight", "give": "top-up"}


def write_sheet(subject: Subject, month: str | None, out: Path) -> None:
    """Write the page of a month, given as 2027-01, or by default of this one."""
    try:
        first = datetime.strptime(month or f"{wall_clock():%Y-%m}", "%Y-%m").date()
    except ValueError:
        raise UserError(f"'{month}' is not a month. Type the year first, as in 2027-01.") from None
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The sheet is a web page, and {out} is not. Give a name ending in .html.")
    check_output(out)
    ledger = read_ledger(subject)
    if not (days := [day for day in ledger.days if day.when.replace(day=1) == first]):
        raise UserError(
            f"{subject.id} has no records in {first:%B %Y}. They run from "
            f"{ledger.days[0].when:%Y-%m} to {ledger.days[-1].when:%Y-%m}."
        )
    entries = [each for each in subject.records() if each["kind"] in _ENTRIES]
    details = subject.details() | {"stage": None, "phase": None}
    for limit in ("minimum_ml_per_kg", "baseline_weight_kg", "max_weight_loss_percent"):
        details[limit] = getattr(days[-1], limit)  # as it was then
    template = files(__package__).joinpath("sheet.html").read_text("utf-8")
    html = jinja2.Template(template, autoescape=True).render(
        title=f"{subject.id}{' (SIMULATED)' if subject.simulated else ''}, {first:%B %Y}",
        details=detail_lines(details),
        rows=[_row(ledger, day, entries) for day in days],
        warnings=[
            text
            for text, session in ledger.history.warnings
            if session is None or session.started.date().replace(day=1) == first
        ],
        made=f"{wall_clock():%Y-%m-%d at %H:%M}",
    )
    out.write_text(html, "utf-8")


def _row(ledger: Ledger, day: LedgerDay, entries: list[Entry]) -> dict[str, object]:
    sessions = [each for each in ledger.history.sessions if each.started.date() == day.when]
    weighed = day.weighed == day.when
    notes = [*day.notes, *(note for each in sessions for note in _notes(ledger, each))]
    if day.unknown_ml:
        notes.append(f"{day.unknown_ml:.2f} mL more may not have flowed, and is not counted")
    people = (
        f"{_ENTRIES[each['kind']]}: {each.get('by') or 'not recorded'}"
        for each in entries
        if day_of(each) == day.when
    )
    return {
        "Day": f"{day.when:%a %d}",
        "Weight, kg": f"{day.weight_kg:g}" if weighed else "",
        "Loss, %": f"{day.loss_percent:.1f}" if weighed else "",
        "Trials": sum(each.results.get("completed", 0) for each in sessions) if sessions else "",
        "Earned, mL": f"{day.confirmed_ml:.1f}" if day.confirmed_ml else "",
        "Top-up, mL": f"{day.by_hand_ml:.1f}" if day.by_hand_ml else "",
        "Total, mL": f"{day.total_ml:.1f}" if day.total_ml else "",
        "Minimum, mL": "?" if day.minimum_ml is None else f"{day.minimum_ml:.1f}",
        "Flags": ", ".join(day_flags(day, ledger.today)),
        "Notes": "; ".join(notes),
        "Entered by": "; ".join(dict.fromkeys(people)),
    }


def _notes(ledger: Ledger, session: Summary) -> Iterator[str]:
    notes = session.notes
    if notes is None and (folder := ledger.history.folder(session)):
        notes = operator_notes(journal.read_intact(folder, ev.Command))
    return (f"session {session.session}: {note}" for note in notes or ())
