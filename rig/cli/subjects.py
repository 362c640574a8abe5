"""`subject`: register animals, and keep their fluid and weight."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rig.cli.options import Confirm, DataRig, ProtocolName, argument, option, parse_edits
from rig.errors import UserError

if TYPE_CHECKING:
    from rig.subjects.entries import EntryForm
    from rig.subjects.registry import Subject

Id = Annotated[str, typer.Argument(metavar="ID", help="The animal's ID.")]
_DATE = option("--date DATE", "YYYY-MM-DD or yesterday. By default, a new entry is for today.")


def _find(subject_id: Id, booth: DataRig) -> "Subject":
    from rig.subjects import registry

    return (registry.find if booth.bench else registry.real)(booth.data, subject_id)


def _form(
    subject_id: Id,
    booth: DataRig,
    confirm: Confirm,
    by: str = option("--by NAME", "Who did it. Default: your login.", ""),
    date: str | None = _DATE,
    note: str = option("--note TEXT", "Kept with the entry.", ""),
) -> "EntryForm":
    from rig.subjects.entries import EntryForm

    return EntryForm(replace(_find(subject_id, booth), entered_by=by.strip()), date, note, confirm)


def _details(
    species: str | None = option("--species NAME", "For NWB, as in 'Macaca mulatta'."),
    sex: str | None = option("--sex M|F|U|O", "U is unknown, O other."),
    born: str | None = option("--date-of-birth DATE", "YYYY-MM-DD."),
    minimum: str | None = option(
        "--minimum-ml-per-kg ML",
        "The daily minimum, from your approved protocol. It has no default.",
    ),
    baseline: str | None = option(
        "--baseline-weight-kg KG", "Weight loss counts from this, or else from the first weighing."
    ),
    limit: str | None = option(
        "--max-weight-loss-percent PERCENT", "Alert at this loss. No default."
    ),
) -> dict[str, str | None]:
    given = {"species": species, "sex": sex, "date_of_birth": born, "minimum_ml_per_kg": minimum}
    return given | {"baseline_weight_kg": baseline, "max_weight_loss_percent": limit}


Animal = Annotated["Subject", _find]
Form = Annotated["EntryForm", _form]
Details = Annotated[dict[str, str | None], _details]


def _report(animal: "Subject") -> None:
    from rig.subjects.ledger import closing_line, day_of, describe

    number, entry = max(animal.entries().items())
    if entry["kind"] in ("weigh", "give"):
        print(f"Entry {number}: {animal.id}, {describe(entry)} on {day_of(entry)}.")
    print(closing_line(animal))


def add(
    subject_id: Id,
    booth: DataRig,
    given: Details,
    confirm: Confirm,
    simulated: bool = option("--simulated", "It is for practice on a bench.", False),
) -> None:
    """Register an animal."""
    from rig.subjects import entries, other_data_folders, registry, statement

    folder = booth.data if simulated else booth.data_dir
    if folder is None:
        raise UserError(
            "A real animal belongs in the lab's data folder: give --data DIR, or --rig with a rig "
            "file that has a data_dir. A simulated animal needs no registering."
        )
    details = entries.read_details(None, given, confirm)
    doubt = "" if simulated else other_data_folders.other_history(folder, subject_id)
    if doubt and not confirm(doubt):
        raise UserError(f"Nothing was registered: '{doubt}' needs a yes. Add --yes to give it.")
    animal = registry.add(folder, subject_id, bench=simulated, **details)
    print(f"Registered {animal.id} in {folder}", *statement.detail_lines(details), sep="\n  ")
    _report(animal)


def set_details(
    animal: Animal,
    given: Details,
    confirm: Confirm,
    phase: str | None = option(
        "--phase NAME",
        "Such as after_surgery, for which clarke2014 waits after D4. 'After surgery' and 'post-op' "
        "mean the same, and likewise before_surgery. Other names stay as typed.",
    ),
    stage: str | None = option(
        "--stage NAME",
        "Where its next training session begins. For a stage of another curriculum than its last, "
        "add --yes.",
    ),
    date: str | None = _DATE,
) -> None:
    """Change an animal's details, phase or training stage."""
    from rig.subjects import entries, statement

    details = entries.read_details(animal, given | {"phase": phase, "stage": stage}, confirm)
    if not details:
        raise UserError("Give something to set. `choicerig subject set --help` lists the details.")
    if date is not None and details.keys() & {"phase", "stage"}:
        raise UserError("A phase or stage begins with the next session, so leave out --date.")
    animal.record("set", **details, **entries.dated(date, confirm))
    name = animal.id + (" (simulated)" if animal.simulated else "")
    print(f"Recorded for {name}:", *statement.detail_lines(details) or ["cleared"], sep="\n  ")
    if details.get("phase") not in (None, "", "before_surgery", "after_surgery"):
        print("That is a phase of your own. After surgery, clarke2014 needs --phase after_surgery.")
    if details.keys() & {"minimum_ml_per_kg", "baseline_weight_kg", "max_weight_loss_percent"}:
        _report(animal)


def weigh(form: Form, weight: str = argument("KG", "As in 8.2, or 350g.")) -> None:
    """Record a weight."""
    form.enter("weigh", weight)
    _report(form.subject)


def give(
    form: Form,
    ml: str | None = argument("ML", "Millilitres, or `free` for --free-water.", None),
    free_water: bool = option("--free-water", "It could drink at will that day.", False),
) -> None:
    """Record fluid given by hand."""
    if (ml is not None) == free_water:
        raise UserError("Give either the millilitres or --free-water.")
    if ml and ml.strip().lower() in ("free", "free water"):
        ml = None
    form.enter("give", ml)
    _report(form.subject)


def correct(
    form: Form,
    entry: int = argument("ENTRY", "Its number in `subject show`."),
    amount: str | None = argument("AMOUNT", "The right kg or mL, or `cancel` for --cancel.", None),
    cancel: bool = option("--cancel", "It never happened.", False),
) -> None:
    """Correct or cancel a weight or a top-up, or its --date. The wrong entry stays on record."""
    from rig.subjects.ledger import day_of, describe

    if amount and amount.lower() == "cancel":
        amount, cancel = None, True
    changes = bool(amount) or form.day is not None
    if changes if cancel else not (changes or form.note):
        raise UserError("Give either the right amount or --date, or else --cancel.")
    wrong = form.correct(entry, amount or None, cancel=cancel)
    print(f"Entry {entry} ({describe(wrong)} on {day_of(wrong)}) no longer counts.")
    _report(form.subject)


def keep(
    subject_id: Id,
    booth: DataRig,
    protocol: ProtocolName,
    values: list[str] | None = argument(
        "[KEY=VALUE]...", "For one stage, write STAGE.KEY=VALUE.", None
    ),
    clear: bool = option("--clear", "First forget all that is kept.", False),
) -> None:
    """Keep settings for an animal's sessions of a protocol, or list those that are kept."""
    from rig.workflows import keep_settings

    animal = _find(subject_id, booth)
    print(keep_settings.keep(animal, protocol, parse_edits(values), booth, clear=clear))


def show(
    booth: DataRig,
    subject_id: str | None = argument("ID", "Left out, every animal's day.", None),
    days: int = option("--days N", "How many of the latest days to list.", 14, min=1),
    csv: Path | None = option("--csv FILE", "Also write every day to this file."),
) -> None:
    """Show an animal's details, its place in each protocol, and its ledger."""
    from rig.subjects import registry, statement
    from rig.subjects.ledger import read_ledger, todays_line

    if subject_id is None:
        ledgers = [read_ledger(each) for each in registry.colony(booth.data)]
        if not ledgers:
            raise UserError(f"There are no animals in {booth.data}. Give --rig RIG or --data DIR.")
        print(*map(todays_line, ledgers), sep="\n\n")
    else:
        ledgers = [read_ledger(_find(subject_id, booth))]
        print(*statement.statement(ledgers[0], days), sep="\n")
    if csv:
        statement.write_csv(ledgers, csv)
        print(f"Wrote {csv}")


def sheet(
    animal: Animal,
    out: Path = option("--out HTML", "The page to write.", ...),
    month: str | None = option("--month YYYY-MM", "By default, this month."),
) -> None:
    """Write a month's weights, work, fluid and notes as one page to print for the vet."""
    from rig.subjects.sheet import write_sheet

    write_sheet(animal, month, out)
    print(f"Wrote {out}")


COMMANDS = add, set_details, weigh, give, correct, keep, show, sheet
