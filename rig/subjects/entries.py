"""What a technician records. A doubtful value is questioned, and nothing is ever erased."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from difflib import get_close_matches
from typing import Any

from rig.config.files import suggest
from rig.errors import UserError
from rig.subjects import parsing
from rig.subjects.history import read_history
from rig.subjects.ledger import Entry, day_of, weighings
from rig.subjects.registry import Subject, uncorrected, wall_clock

Confirm = Callable[[str], bool]

_HEAVIEST_KG = 25.0
_WEIGHT_JUMP = 0.2
_MOST_ML_PER_KG = 150.0
_MOST_ML = 1000.0
_LONG_AGO_DAYS = 31


def _question(confirm: Confirm, doubt: str) -> None:
    if not confirm(f"{doubt} Record it anyway?"):
        raise UserError(f"{doubt} Nothing was recorded. If it is right, add --yes.")


def dated(text: str | None, confirm: Confirm) -> dict[str, Any]:
    """A record's `time`, which is when it happened. On an earlier day that is taken as noon."""
    now = wall_clock()
    day = now.date() if text is None else parsing.past_day(text)
    entered = now.isoformat(timespec="seconds")
    if day == now.date():
        return {"time": entered}
    if (ago := (now.date() - day).days) > _LONG_AGO_DAYS:
        _question(confirm, f"{day} is {ago} days ago.")
    noon = datetime.combine(day, time(12)).astimezone()
    return {"time": noon.isoformat(), "entered": entered}


def _nearest_weight(subject: Subject, day: date, ignoring: int = 0) -> float | None:
    others = [entry for n, entry in uncorrected(subject.entries()).items() if n != ignoring]
    near = min(reversed(weighings(others)), key=lambda each: abs(each[0] - day), default=None)
    return near[1] if near else subject.details().get("baseline_weight_kg")


def _weight_kg(text: str, known_kg: float | None, confirm: Confirm) -> float:
    kg = parsing.amount(text, "a weight", parsing.KG, 0.005, 100)
    if known_kg is None and kg > _HEAVIEST_KG:
        _question(confirm, f"{kg:g} kg is more than a monkey weighs. For grams, type {kg:g}g.")
    if known_kg is not None and abs(kg / known_kg - 1) > _WEIGHT_JUMP:
        _question(confirm, f"{kg:g} kg is far from its other weight, {known_kg:g} kg.")
    return kg


@dataclass(frozen=True)
class EntryForm:
    """What is typed with a weight, a top-up or a correction, besides the amount."""

    subject: Subject
    day: str | None
    note: str
    confirm: Confirm

    def enter(self, kind: str, text: str | None) -> None:
        """Record a `weigh` or a `give`. A `give` with no amount is a day of free water."""
        fields: Entry = {"kind": kind} | dated(self.day, self.confirm)
        fields |= {"note": self.note} if self.note else {}
        self.subject.record(**fields, **self._measure(fields, text))

    def correct(self, number: int, text: str | None, *, cancel: bool) -> Entry:
        """Strike an entry out, or replace its amount, day or note. Returns it as it was."""
        wrong = _correctable(self.subject, number)
        if cancel:
            self.subject.record("cancel", corrects=number, note=self.note)
            return wrong
        now = wall_clock().isoformat(timespec="seconds")
        fields: Entry = wrong | {"entered": now, "corrects": number}
        fields |= {"note": self.note} if self.note else {}
        if self.day is not None:
            fields |= dated(self.day, self.confirm)
        if text is not None:
            fields |= self._measure(fields, text)
        self.subject.record(**fields)
        return wrong

    def _measure(self, entry: Entry, text: str | None) -> Entry:
        if text is None:
            return {"ml": 0.0, "free_water": True}
        known_kg = _nearest_weight(self.subject, day_of(entry), ignoring=entry.get("corrects", 0))
        if entry["kind"] == "weigh":
            return {"weight_kg": _weight_kg(text, known_kg, self.confirm)}
        ml = parsing.amount(text, "a volume", parsing.ML, 0, 5000)
        if ml > (_MOST_ML if known_kg is None else _MOST_ML_PER_KG * known_kg):
            animal = "one animal" if known_kg is None else f"an animal of {known_kg:g} kg"
            _question(self.confirm, f"{ml:g} mL is a great deal for {animal}.")
        return {"ml": ml, "free_water": False}


def _correctable(subject: Subject, number: int) -> dict[str, Any]:
    entries = subject.entries()
    if entries.get(number, {}).get("kind") not in ("weigh", "give"):
        raise UserError(
            f"{subject.id} has no weighing or top-up numbered {number}. `choicerig subject show` "
            "lists them. Details are changed with `choicerig subject set`."
        )
    for later, entry in entries.items():
        if entry.get("corrects") == number:
            remedy = "Enter it anew" if entry["kind"] == "cancel" else "Correct that one"
            raise UserError(f"Entry {number} was already replaced by entry {later}. {remedy}.")
    return entries[number]


def read_details(
    subject: Subject | None, given: Mapping[str, str | None], confirm: Confirm
) -> dict[str, Any]:
    """The details that were typed, as they are stored. `subject` is None for a new animal."""
    known_kg = _nearest_weight(subject, wall_clock().date()) if subject else None
    readers: dict[str, Callable[[str], object]] = {
        "species": str.strip,
        "sex": parsing.sex,
        "date_of_birth": lambda text: parsing.past_day(text).isoformat(),
        "minimum_ml_per_kg": lambda text: _minimum(text, confirm),
        "baseline_weight_kg": lambda text: _weight_kg(text, known_kg, confirm),
        "max_weight_loss_percent": lambda text: parsing.amount(
            text, "a weight-loss limit", {"%": 1.0}, 1, 50
        ),
        "phase": lambda text: _phase(text, confirm),
        "stage": lambda text: _stage(subject, text, confirm),
    }
    return {key: readers[key](text) for key, text in given.items() if text is not None}


def _minimum(text: str, confirm: Confirm) -> float:
    units = {"ml/kg": 1.0, "ml/kg/day": 1.0, "ml": 1.0}
    ml_per_kg = parsing.amount(text, "a daily minimum", units, 1, 200)
    if not 10 <= ml_per_kg <= 100:
        _question(confirm, f"{ml_per_kg:g} mL/kg is an unusual daily minimum.")
    return ml_per_kg


def _phase(text: str, confirm: Confirm) -> str:
    name = parsing.phase(text)
    usual = ("before_surgery", "after_surgery")
    if name not in usual and (near := get_close_matches(name.lower(), usual, n=1, cutoff=0.7)):
        _question(confirm, f"A task that waits for '{near[0]}' will not take '{name}' for it.")
    return name


def _stage(subject: Subject | None, text: str, confirm: Confirm) -> str:
    if not parsing.bare(text):
        raise UserError("--stage needs the name of a stage in the curriculum's file.")
    sessions = read_history(subject).sessions if subject else []
    curriculum = next((each for each in reversed(sessions) if each.stage_names), None)
    if curriculum is None:
        return text.strip()
    names = curriculum.stage_names
    for name in sorted(names, key=lambda name: name != text):
        if parsing.bare(name) == parsing.bare(text):
            return name
    if parsing.bare(text) == parsing.bare(curriculum.leads_to or ""):
        raise UserError(
            f"{curriculum.leads_to} is a protocol, so there is no stage to record. "
            f"Start it with `choicerig run {curriculum.leads_to}`."
        )
    _question(
        confirm,
        f"{curriculum.protocol} has no stage '{text}'.{suggest(text, names)} "
        f"Its stages are {', '.join(names)}.",
    )
    return text.strip()
