"""The ledger as people read it: on the terminal, and as a CSV for the veterinarian."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from textwrap import indent

from analysis.labels import counted
from analysis.outputs import check_output
from rig.errors import UserError
from rig.events import Row
from rig.session import disk, table
from rig.session.summary import Summary
from rig.subjects.history import History, in_spans
from rig.subjects.ledger import Ledger, LedgerDay, day_of, describe, rounded_up, todays_line
from rig.subjects.registry import Subject

_DETAILS = {
    "species": "Species: {}",
    "sex": "Sex: {}",
    "date_of_birth": "Born: {}",
    "minimum_ml_per_kg": "Daily minimum: {:g} mL/kg",
    "baseline_weight_kg": "Baseline weight: {:g} kg",
    "max_weight_loss_percent": "Weight-loss limit: {:g}%",
    "phase": "Phase: {}",
    "stage": "Stage: {}",
}
_COLUMNS = (
    *("subject", "date", "confirmed_ml", "unknown_ml", "by_hand_ml", "total_ml", "minimum_ml"),
    *("owed_ml", "weight_kg", "weighed_on", "baseline_weight_kg", "weight_loss_percent"),
    *("minimum_ml_per_kg", "flags", "rigs", "notes", "species", "simulated"),
)
_HEADINGS = ("Confirmed", "Unknown", "By hand", "Minimum", "Owed", "kg", "Loss %")


def detail_lines(details: dict[str, object]) -> list[str]:
    """Each detail that has a value."""
    return [text.format(details[key]) for key, text in _DETAILS.items() if details.get(key)]


def statement(ledger: Ledger, days: int) -> Iterator[str]:
    """All that `subject show` prints, with this many of the latest days."""
    subject = ledger.subject
    yield f"{subject.id}{' (SIMULATED)' if subject.simulated else ''}, in {subject.folder}"
    yield from (f"  {line}" for line in detail_lines(subject.details() | {"stage": None}))
    if places := list(_places(ledger.history)):
        yield from ("", *places)

    shown = [day for day in ledger.days if (ledger.today.when - day.when).days < days]
    yield f"\n{'Day (mL)':10}" + "".join(f"{heading:>10}" for heading in _HEADINGS)
    for day in shown:
        had_ml = day.confirmed_ml, day.unknown_ml, day.by_hand_ml
        cells = [f"{ml:.2f}" if ml else "-" for ml in had_ml]
        cells += ["?" if day.minimum_ml is None else f"{day.minimum_ml:.2f}"]
        cells += ["?" if day.owed_ml is None else rounded_up(day.owed_ml)]
        weighed = day.weighed == day.when
        cells += [f"{day.weight_kg:g}", f"{day.loss_percent:.1f}"] if weighed else ["-", "-"]
        remarks = ", ".join([*day.rigs, *day_flags(day, ledger.today)])
        yield f"{day.when}{''.join(f'{cell:>10}' for cell in cells)}  {remarks}".rstrip()
    if empty := [d.when for d in ledger.days if not d.has_entry and d.when < ledger.today.when]:
        gaps = in_spans(empty, timedelta(days=1), " to ")
        yield f"Days with no entry for fluid ({len(empty)}): {gaps}"
    if ledger.today.weight_kg is not None and "baseline_weight_kg" not in subject.details():
        yield "No baseline weight is set, so loss counts from the first weighing."
    if entries := list(_entries(subject, shown[0].when)):
        yield from ("", "Entries (`choicerig subject correct` takes their numbers):", *entries)
    today = todays_line(ledger)
    if older := [each.text for each in ledger.history.warnings if each.text not in today]:
        yield from ("", *older)
    yield from ("", today)


def day_flags(day: LedgerDay, today: LedgerDay) -> list[str]:
    past = day.when < today.when
    flags = {
        "free water": day.free_water,
        "NO ENTRY": past and not day.has_entry,
        "UNDER MINIMUM": past and day.has_entry and bool(day.owed_ml),
        "WEIGHT LOSS": day.too_light,
    }
    return [flag for flag, raised in flags.items() if raised]


def _entries(subject: Subject, since: date) -> Iterator[str]:
    entries = subject.entries()
    struck = {
        entry["corrects"]: "cancelled" if entry["kind"] == "cancel" else f"corrected by {number}"
        for number, entry in entries.items()
        if "corrects" in entry
    }
    for number, entry in entries.items():
        typed_on = date.fromisoformat(entry.get("entered", entry["time"])[:10])
        if entry["kind"] in ("weigh", "give") and typed_on >= since:
            fate = f" [{struck[number]}]" if number in struck else ""
            note = f": {' '.join(entry['note'].split())}" if entry.get("note") else ""
            yield f"{number:5}  {day_of(entry)}  {describe(entry)}{fate}{note}"


def _places(history: History) -> Iterator[str]:
    subject, sessions = history.subject, history.sessions
    move = history.stage_set()
    for protocol, last in {each.protocol: each for each in sessions}.items():
        ours, blocks = history.of(protocol), history.blocks(protocol)
        text = f"{protocol}: {f'stage {last.stage}, ' if last.stage else ''}"
        text += f"{counted(len(ours), 'session')} to {last.started:%Y-%m-%d}, "
        text += f"{counted(sum(block.completed for block in blocks), 'trial')}"
        tallies = (each.stages[each.stage] for each in reversed(ours) if each.stage in each.stages)
        if (latest := next(tallies, None)) and not latest.scored:
            _, completed, attempts = latest.success
            text += f"; last time, {completed} of {counted(attempts, 'attempt')} completed"
        elif blocks:
            block = blocks[-1]
            text += f"; last in block {block.block}, {block.correct} of {block.completed} correct"
        yield text
        if last.proposal and not move:
            yield indent(proposal(subject, last), "  ")
    if archived := history.archived:
        of_all = f"{archived} of {counted(len(sessions), 'session')}"
        yield f"Archived, and counted from its record: {of_all}."
    if move:
        yield f"Its next training session begins at stage {move}."
    if (folder := history.resumable) and subject.in_session:
        yield f"It is at work now. Its latest session is {folder.name}."
    elif folder:
        yield f'{folder.name} was interrupted. To carry on:\n  choicerig resume "{folder}"'


def proposal(subject: Subject, session: Summary) -> str:
    """What a session proposed, and how to confirm it."""
    if session.proposal == session.leads_to:
        return f"Training is complete: {subject.id} is ready for {session.proposal}."
    command = subject.command_line("set", f"--stage {session.proposal}")
    return f"Proposed: move to {session.proposal}. To confirm it:\n  {command}"


def write_csv(ledgers: Sequence[Ledger], path: Path) -> None:
    """A row for every day of every animal. It replaces no file but an earlier ledger."""
    if path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as old:
            if old.readline(1000).strip() not in ("", ",".join(_COLUMNS)):
                raise UserError(f"{path} exists, and is not a ledger. Choose another name.")
    check_output(path)
    rows = (row for ledger in ledgers for row in _rows(ledger))
    try:
        disk.write_whole(path, BOM_UTF8 + table.as_csv(_COLUMNS, rows))  # or Excel garbles accents
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot write {path}: {getattr(error, 'strerror', 'it is a folder')}. Choose another "
            "path, or close the program that has it open."
        ) from None


def _rows(ledger: Ledger) -> Iterator[Row]:
    subject, today = ledger.subject, ledger.today
    species = subject.details().get("species")
    warnings: dict[date, list[str]] = {}
    for text, session in ledger.history.warnings:
        warnings.setdefault(session.started.date() if session else today.when, []).append(text)
    for day in ledger.days:
        notes = day.notes + warnings.get(day.when, [])
        cells = [
            *(subject.id, day.when, day.confirmed_ml, day.unknown_ml, day.by_hand_ml),
            *(day.total_ml, day.minimum_ml, day.owed_ml, day.weight_kg, day.weighed),
            *(day.baseline_weight_kg, day.loss_percent, day.minimum_ml_per_kg),
            *("; ".join(each) for each in (day_flags(day, today), day.rigs, notes)),
            *(species, subject.simulated),
        ]
        rounded = (round(cell, 4) if isinstance(cell, float) else cell for cell in cells)
        yield dict(zip(_COLUMNS, rounded, strict=True))
