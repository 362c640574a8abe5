"""An animal's fluid and weight, day by day, worked out from its journals and records."""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any, Literal

from rig.errors import UserError
from rig.session.fluid import Fluid
from rig.subjects.history import History, read_history
from rig.subjects.registry import Subject, uncorrected, wall_clock

Entry = dict[str, Any]
STALE_WEIGHT_DAYS = 7
_RECENT_DAYS = 7


@dataclass
class LedgerDay(Fluid):
    """One local day. The weight is the latest up to it, and the limits are those then in force."""

    when: date
    by_hand_ml: float = 0.0
    free_water: bool = False
    has_entry: bool = False
    """Whether anything at all is recorded of its fluid."""
    rigs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    weight_kg: float | None = None
    weighed: date | None = None
    baseline_weight_kg: float | None = None
    minimum_ml_per_kg: float | None = None
    max_weight_loss_percent: float | None = None

    def worked_on(self, rig: str) -> None:
        """Note a session or a calibration on this day."""
        self.has_entry = True
        if rig not in self.rigs:
            self.rigs.append(rig)

    @property
    def total_ml(self) -> float:
        """What it certainly had. Unknown fluid may never have flowed, so it is left out."""
        return self.confirmed_ml + self.by_hand_ml

    @property
    def minimum_ml(self) -> float | None:
        if self.minimum_ml_per_kg is None or self.weight_kg is None:
            return None
        return self.minimum_ml_per_kg * self.weight_kg

    @property
    def owed_ml(self) -> float | None:
        """The top-up that is still owed, or None if it cannot be known."""
        if self.free_water:
            return 0.0
        minimum = self.minimum_ml
        return None if minimum is None else max(0.0, round(minimum - self.total_ml, 3))

    @property
    def loss_percent(self) -> float | None:
        """The weight lost since the baseline, which is negative for a gain."""
        if self.weight_kg is None or self.baseline_weight_kg is None:
            return None
        return round(100 * (1 - self.weight_kg / self.baseline_weight_kg), 6)

    @property
    def too_light(self) -> bool:
        loss, limit = self.loss_percent, self.max_weight_loss_percent
        return loss is not None and limit is not None and loss >= limit


@dataclass(frozen=True)
class Ledger:
    """An animal's fluid and weight. `days` has no gaps, from the first record to today."""

    subject: Subject
    days: list[LedgerDay]
    today: LedgerDay
    history: History


def day_of(entry: Entry) -> date:
    """The local day that an entry is about, wherever it is read."""
    return datetime.fromisoformat(entry["time"]).date()


def describe(entry: Entry) -> str:
    """A weighing or a top-up, in a few words."""
    if entry["kind"] == "weigh":
        return f"weighed {entry['weight_kg']:g} kg"
    return "free access to water" if entry.get("free_water") else f"given {entry['ml']:g} mL"


def record_calibration_reward(
    subject: Subject, rig: str, ml: float, status: Literal["ordered", "confirmed", "refused"]
) -> None:
    """Record a reward before it is sent, and again with its answer. The caller holds the lock."""
    now = wall_clock().isoformat(timespec="seconds")
    subject.calibration_log.add_entry({"time": now, "rig": rig, "ml": ml, "status": status})


def read_ledger(subject: Subject, *, with_sessions: bool = True) -> Ledger:
    """The ledger, even while the animal is in a session. Weights need no sessions."""
    days: dict[date, LedgerDay] = {}

    def on(day: date) -> LedgerDay:
        return days.setdefault(day, LedgerDay(day))

    history = read_history(subject) if with_sessions else History(subject)
    for session in history.sessions:
        on(session.started.date()).worked_on(session.rig)
        for when, fluid in session.fluid.items():
            on(when).worked_on(session.rig)
            on(when).add(fluid.confirmed_ml, fluid.unknown_ml)
    ordered_on = None
    for entry in subject.calibration_log.entries().values():
        if entry["status"] == "ordered":
            ordered_on = on(day_of(entry))
            ordered_on.worked_on(entry["rig"])
            ordered_on.order(entry["ml"])
        elif ordered_on:  # or its order is lost
            ordered_on.answer(entry["ml"], entry["status"])
            ordered_on = None

    entries = subject.entries()
    for entry in uncorrected(entries).values():
        day = on(day_of(entry))
        if entry["kind"] == "give":
            day.by_hand_ml = round(day.by_hand_ml + entry["ml"], 9)
            day.free_water |= entry.get("free_water", False)
            day.has_entry = True
        day.notes += [entry["note"]] if entry.get("note") else []
    today = on(wall_clock().date())
    first, last = min(days), max(days)
    in_order = [on(first + timedelta(days=n)) for n in range((last - first).days + 1)]
    for entry in entries.values():
        wrong = entries.get(entry.get("corrects", 0))
        if wrong and wrong["kind"] in ("weigh", "give"):
            cancelled = entry["kind"] == "cancel"
            verdict = "cancelled" if cancelled else f"corrected to {describe(entry)}"
            why = f": {entry['note']}" if cancelled and entry.get("note") else ""
            on(max(first, day_of(wrong))).notes.append(
                f"entry {entry['corrects']} ({describe(wrong)}) was {verdict}{why}"
            )
    _carry_forward(in_order, list(uncorrected(entries).values()))
    return Ledger(subject, in_order, today, history)


def weighings(records: list[Entry]) -> list[tuple[date, float]]:
    """The weights by day, and within a day in the order typed."""
    found = [(day_of(each), each["weight_kg"]) for each in records if each["kind"] == "weigh"]
    return sorted(found, key=lambda pair: pair[0])


def _carry_forward(days: list[LedgerDay], records: list[Entry]) -> None:
    weights = dict(weighings(records))
    weighed: date | None = None
    for day in days:
        day.weighed = weighed = day.when if day.when in weights else weighed
        day.weight_kg = weights[weighed] if weighed else None
        day.baseline_weight_kg = next(iter(weights.values()), None)
    for key in ("baseline_weight_kg", "minimum_ml_per_kg", "max_weight_loss_percent"):
        changes = [each for each in records if each["kind"] == "set" and key in each]
        for number, change in enumerate(changes):
            # The first value also covers the days before it. Later ones leave the past alone.
            since = day_of(change) if number else date.min
            for day in days:
                if day.when >= since:
                    setattr(day, key, change[key])


def closing_line(subject: Subject) -> str:
    """Today's fluid and the top-up still owed, or what must be recorded for that to be known."""
    try:
        return todays_line(read_ledger(subject))
    except (UserError, OSError) as error:  # a session must still end in good order
        return f"The top-up owed to {subject.id} is not known: {error}"


def todays_line(ledger: Ledger) -> str:
    """`closing_line`, for a ledger that has been read."""
    subject, day = ledger.subject, ledger.today
    text = f"{subject.id}{' (simulated)' if subject.simulated else ''} has had "
    text += f"{day.total_ml:.2f} mL today"
    if day.unknown_ml:
        text += f", not counting {day.unknown_ml:.2f} mL that may not have flowed"

    if day.free_water:
        text += ", and free access to water. No top-up is owed."
    elif day.owed_ml is None:
        text += ". The top-up owed is not known until you record what is missing:"
        if day.minimum_ml_per_kg is None:
            text += f"\n  {subject.command_line('set', '--minimum-ml-per-kg APPROVED_ML')}"
        if day.weight_kg is None:
            text += f"\n  {subject.command_line('weigh', 'KG')}"
    else:
        weighed = "" if day.weighed == day.when else f", weighed {day.weighed}"
        basis = f"{day.minimum_ml:.2f} mL ({day.minimum_ml_per_kg:g} mL/kg at "
        basis += f"{day.weight_kg:g} kg{weighed})"
        if day.owed_ml:
            owed = rounded_up(day.owed_ml)
            text += f". Top-up still owed: {owed} mL, to reach {basis}.\nOnce it is given:"
            text += f"\n  {subject.command_line('give', owed)}"
        else:
            text += f". No top-up is owed: its minimum is {basis}."
    return "\n".join([text, *alerts(ledger)])


def rounded_up(ml: float) -> str:
    """Millilitres as text, rounded up so that giving what is printed leaves nothing owed."""
    return f"{ml + 0.0049:.2f}"


def alerts(ledger: Ledger) -> list[str]:
    """What needs attention today, besides the top-up."""
    day = ledger.today
    found = []
    if day.too_light:
        found.append(
            f"WEIGHT LOSS: {ledger.subject.id} is {day.loss_percent:.1f}% under its baseline of "
            f"{day.baseline_weight_kg:g} kg, and the limit is {day.max_weight_loss_percent:g}%. "
            "Tell the veterinarian."
        )
    if day.weighed and (age := (day.when - day.weighed).days) > STALE_WEIGHT_DAYS:
        found.append(f"{ledger.subject.id} was last weighed {age} days ago. Weigh it again.")
    return found + recent_warnings(ledger.history)


def recent_warnings(history: History) -> list[str]:
    """The damage warnings that are of no one session, of the last one, or of the last week."""
    since = wall_clock().date() - timedelta(days=_RECENT_DAYS)
    found = [
        text
        for text, session in history.warnings
        if session is None or session.started.date() >= since or session is history.sessions[-1]
    ]
    if older := len(history.warnings) - len(found):
        found.append(
            f"Older sessions of {history.subject.id} that are damaged or incomplete: {older}. "
            f"`choicerig subject show {history.subject.id}` names them."
        )
    return found
