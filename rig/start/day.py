"""One animal's day, from its weighing to its top-up. Each button runs a command."""

import getpass
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QUrl
from PyQt6.QtGui import QDesktopServices
from PyQt6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from rig.config.files import protocol_called
from rig.console.widgets import Card, button, fill, label, set_text
from rig.start.command import RunningCommand
from rig.start.lab import AnimalToday, Lab
from rig.start.panes import Findings, Form, as_arguments, paragraph
from rig.start.runner import RECORDS, Runner, Then
from rig.subjects.ledger import rounded_up
from rig.subjects.registry import wall_clock

_FLUSH_S, _DROP_ML = 10, 0.1
_SIGNED = ("weigh", "give", "correct")
_DETAILS = {
    "--minimum-ml-per-kg": ("Daily minimum, mL/kg", "From your approved protocol"),
    "--max-weight-loss-percent": ("Weight-loss limit, %", "From your approved protocol"),
    "--baseline-weight-kg": ("Baseline weight, kg", "If it is not the first weighing"),
    "--species": ("Species", "As in Macaca mulatta"),
    "--sex": ("Sex", "M, F, U or O"),
    "--date-of-birth": ("Date of birth", "YYYY-MM-DD"),
}
_PLACE = {
    "--stage": ("Stage", "Where its next training session begins"),
    "--phase": ("Phase", "As in after_surgery"),
}
_CORRECTION = {
    "entry": ("Entry", "Its number, which Ledger lists"),
    "amount": ("Right amount", "In kg or mL. If it never happened, type cancel"),
    "--date": ("Right day", "YYYY-MM-DD, if that was wrong"),
    "--note": ("Note", "Why it is corrected"),
}


def _named(text: str, field: QWidget) -> tuple[QLabel, tuple[QWidget, int]]:
    name = label(text)
    name.setBuddy(field)
    return name, (field, 1)


def _open_page(page: Path) -> Then:
    def show(command: RunningCommand) -> None:
        if command.exit_code == 0:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(page)))

    return show


class DayPanel(QWidget):
    """The cards for the morning, for before the session, and for after it."""

    def __init__(self, lab: Lab, runner: Runner) -> None:
        super().__init__()
        self._lab, self._runner = lab, runner
        self._chosen: AnimalToday | None = None
        self._checks: dict[tuple[Path, Path], str] = {}
        self.person = QLineEdit(getpass.getuser())
        self.person.setFixedWidth(160)
        self._name, self._attention = label("", "title", shrinks=True), paragraph()
        self._summary = paragraph()
        self._weight, self._top_up = QLineEdit(), QLineEdit()
        self._rig, self._protocol, self._month = QComboBox(), QComboBox(), QComboBox()
        self._protocol.addItems(lab.protocols)
        self._protocol.setPlaceholderText("Choose one")
        self._protocol.setMaxVisibleItems(25)
        self._protocol.setCurrentIndex(-1)
        self._rig.currentIndexChanged.connect(self._show_check)
        today = wall_clock()
        months = (divmod(12 * today.year + today.month - 1 - back, 12) for back in range(24))
        self._month.addItems(f"{year}-{month + 1:02}" for year, month in months)
        self._findings = Findings(self._remedies)
        column = fill(QVBoxLayout(self), self._morning(), (self._before(), 1), tight=True)
        column.addWidget(self._after())
        self.put(None)

    def _morning(self) -> Card:
        card = Card("Morning")
        weigh = partial(self._enter, "weigh", self._weight)
        self._weight.returnPressed.connect(weigh)
        self._weight.setPlaceholderText("As in 8.2, or 350g")
        ledger = button("&Ledger", lambda: self._subject("The ledger", "show"), "small")
        details = partial(self._form, "Change details", "set", _DETAILS | _PLACE)
        correct = partial(self._form, "Correct an entry", "correct", _CORRECTION)
        fill(card.top, ledger, button("Correct", correct, "small"))
        card.top.addWidget(button("&Details", details, "small"))
        row = fill(QHBoxLayout(), *_named("&Weight, kg", self._weight), button("Record", weigh))
        fill(card.body, self._name, self._attention, row)
        return card

    def _before(self) -> Card:
        card = Card("Before the session")
        choices = fill(QHBoxLayout(), *_named("R&ig", self._rig))
        fill(choices, *_named("&Protocol", self._protocol))
        self._tools = [
            button("&Check", self._check),
            button("&Flush", partial(self._valve, "Flush", f"--flush={_FLUSH_S}")),
            button("Test drop", partial(self._valve, "Test drop", f"--drop={_DROP_ML}")),
            button("Calibrate &valve", partial(self._calibrate, "valve")),
            button("Calibrate &eye", partial(self._calibrate, "eye")),
        ]
        self._start = button("&Start the session", self._run, "reward")
        self._resume = button("Res&ume the interrupted one", self._carry_on, "reward")
        go = fill(QHBoxLayout(), self._resume, self._start)
        fill(card.body, choices, fill(QHBoxLayout(), *self._tools), (self._findings, 1), go)
        card.body.setSpacing(6)
        return card

    def _after(self) -> Card:
        card = Card("After the session")
        give = partial(self._enter, "give", self._top_up)
        self._top_up.returnPressed.connect(give)
        row = fill(QHBoxLayout(), *_named("&Top-up given, mL", self._top_up))
        row.addWidget(button("Record", give))
        self._pages = button("&Report", self._report), button("Play &back", self._view)
        sheet = button("&Month's sheet", self._sheet)
        fill(card.body, self._summary, row, fill(QHBoxLayout(), *self._pages, sheet, self._month))
        card.body.setSpacing(6)
        return card

    def put(self, animal: AnimalToday | None) -> None:
        """Show this animal. What was typed for another is cleared, and its own choices are made."""
        before, self._chosen = self._chosen, animal
        self.setEnabled(animal is not None)
        self._name.setText(animal.subject.id if animal else "Add an animal to begin")
        if animal is None or animal is before:
            return
        last = animal.last
        if before is None or before.subject != animal.subject:
            self._weight.clear()
            self._top_up.clear()
            self._rig.clear()
            for path, rig in self._lab.rigs_for(animal.subject).items():
                self._rig.addItem(path.stem, path)
                if last and rig.name == last.rig:
                    self._rig.setCurrentText(path.stem)
            file = protocol_called(last.protocol, self._lab.protocols.values()) if last else None
            self._protocol.setCurrentIndex(self._protocol.findText(file.stem) if file else -1)
        attention = " ".join(each.text for each in animal.attention)
        set_text(self._attention, attention or "Nothing needs attention.", animal.colour)
        self._summary.setText(animal.last_in_words())
        owed = animal.ledger.today.owed_ml if animal.ledger and not animal.at_work else None
        hint = f"{rounded_up(owed)} is owed. " if owed else ""
        self._top_up.setPlaceholderText(f"{hint}For free water, type free")

    def enable(self, busy: Collection[str]) -> None:
        """Offer only what can be done now. `busy` names the rigs that have a session."""
        animal, rig = self._chosen, self._lab.rigs.get(self._rig.currentData())
        taken = rig is None or rig.name in busy or self._runner.busy(rig.name)
        idle = animal is not None and not animal.at_work
        for each in (*self._tools, self._findings):
            each.setEnabled(not taken)
        self._start.setEnabled(idle and not taken and self._protocol.currentIndex() >= 0)
        self._resume.setVisible(bool(idle and animal and animal.unfinished))
        self._resume.setEnabled(not taken)
        for each in self._pages:
            each.setEnabled(idle and self._last_folder() is not None)

    @property
    def _animal(self) -> AnimalToday:
        assert self._chosen, "the panel is disabled without one"
        return self._chosen

    def _last_folder(self) -> Path | None:
        animal = self._animal
        return animal.ledger.history.folder(animal.last) if animal.ledger and animal.last else None

    def _subject_arguments(self, verb: str, *options: str) -> list[str]:
        subject = self._animal.subject
        by = [f"--by={self.person.text()}"] if verb in _SIGNED and self.person.text() else []
        return ["subject", verb, f"--data={subject.folder.parents[1]}", *by, subject.id, *options]

    def _subject(self, title: str, verb: str, *options: str, then: Then = lambda _: None) -> None:
        arguments = self._subject_arguments(verb, *options)
        self._runner.run(RECORDS, f"{title} for {self._animal.subject.id}", arguments, then)

    def _enter(self, verb: str, field: QLineEdit) -> None:
        def clear_if_recorded(command: RunningCommand) -> None:
            same = self._chosen and self._chosen.subject == subject and field.text() == typed
            if same and command.exit_code == 0:
                field.clear()

        subject = self._animal.subject
        if typed := field.text():
            title = "A weight" if verb == "weigh" else "A top-up"
            free = verb == "give" and typed.strip().lower() in ("free", "free water")
            amount = ["--free-water"] if free else ["--", typed]
            self._subject(title, verb, *amount, then=clear_if_recorded)

    def _form(self, title: str, verb: str, fields: dict[str, tuple[str, str]]) -> None:
        def arguments(typed: dict[str, str]) -> list[str]:
            if typed.get("amount", "").lower() != "cancel":
                return [*first, *as_arguments(typed)]
            del typed["amount"]
            return [*first, "--cancel", *as_arguments(typed)]

        first = self._subject_arguments(verb)
        Form(self, f"{title}: {self._animal.subject.id}", fields, arguments)

    def add_animal(self, added: Callable[[str], None]) -> None:
        """Ask for a new animal's details. Its rig decides the data folder, and if it is real."""
        rigs = {
            path.stem + (" (a bench: the animal is simulated)" if rig.bench else ""): rig
            for path, rig in self._lab.rigs.items()
        }

        def arguments(typed: dict[str, str]) -> list[str]:
            rig = rigs[typed.pop("rig")]
            added(typed.setdefault("id", ""))
            kind = ["--simulated"] if rig.bench else []
            return ["subject", "add", f"--data={rig.data}", *kind, *as_arguments(typed)]

        first = {"id": ("ID", "Letters, digits, - and _"), "rig": ("Works on", list(rigs))}
        Form(self.window() or self, "Add an animal", first | _DETAILS, arguments)

    def _on_rig(self, title: str, *arguments: str, then: Then = lambda _: None) -> None:
        path = self._rig.currentData()
        rig = self._lab.rigs[path]
        self._runner.run(rig.name, title, [*arguments, f"--rig={path}", f"--data={rig.data}"], then)

    def _check(self) -> None:
        def keep(command: RunningCommand) -> None:
            self._checks[key] = command.output
            self._show_check()

        key = self._rig.currentData(), self._animal.subject.folder
        self._on_rig("The check", "check", f"--subject={self._animal.subject.id}", then=keep)

    def _show_check(self) -> None:
        key = self._rig.currentData(), self._animal.subject.folder
        self._findings.put(self._checks.get(key, ""))

    def _remedies(self, part: str) -> list[QPushButton]:
        name, _, kind = part.rpartition(" ")
        line = [f"--line={name}"] if name in self._lab.rigs[self._rig.currentData()].rewards else []
        flush = partial(self._valve, "Flush", f"--flush={_FLUSH_S}", *line)
        actions: dict[str, Callable[[], None]] = {}
        if kind == "reservoir":
            actions = {
                "Refilled": partial(self._on_rig, "A refill", "refill", *line),
                "Flush": flush,
            }
        elif kind == "calibration":
            actions = {"Calibrate": partial(self._calibrate, "valve" if line else name, *line)}
            if line or name == "valve":
                drop = partial(self._valve, "Test drop", f"--drop={_DROP_ML}", *line)
                actions |= {"Flush": flush, "Test drop": drop}
        actions = actions or {"Check again": self._check}
        return [button(text, action, "small") for text, action in actions.items()]

    def _valve(self, title: str, *options: str) -> None:
        self._on_rig(title, "calibrate", "valve", *options)

    def _calibrate(self, kind: str, *options: str) -> None:
        whose = [f"--subject={self._animal.subject.id}"] if kind == "eye" else []
        self._on_rig(f"The {kind} calibration", "calibrate", kind, *whose, *options)

    def _run(self) -> None:
        name, protocol = self._animal.subject.id, self._protocol.currentText()
        file = str(self._lab.protocols[protocol])
        self._on_rig(f"{name}'s session of {protocol}", "run", file, f"--subject={name}")

    def _carry_on(self) -> None:
        if (animal := self._animal).last:
            title = f"{animal.subject.id}'s session of {animal.last.protocol}"
            self._runner.run(animal.last.rig, title, ["resume", str(animal.unfinished)])

    def _report(self) -> None:
        if folder := self._last_folder():
            arguments = ["report", str(folder)]
            self._runner.run(RECORDS, "The report", arguments, _open_page(folder / "report.html"))

    def _view(self) -> None:
        self._runner.run("Playback", "The viewer", ["view", str(self._last_folder())])

    def _sheet(self) -> None:
        month = self._month.currentText()
        page = self._animal.subject.folder / f"sheet-{month}.html"
        options = f"--month={month}", f"--out={page}"
        self._subject("The month's sheet", "sheet", *options, then=_open_page(page))
