"""One animal's day, from its weighing to its top-up. Each button runs a command."""

import getpass
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QUrl
from PyQt6.QtGui import QDesktopServices
from PyQt6.QtWidgets import QLayout, QLineEdit, QWidget

from rig.config.files import protocol_called
from rig.console.widgets import Card, Label, StyledFrame, button, hbox, vbox
from rig.start.command import RunningCommand
from rig.start.lab import AnimalToday, Lab
from rig.start.panes import RECORDS, Dropdown, Fields, Findings, Form, Runner, Then, on_success
from rig.subjects.registry import wall_clock

_SIGNED = ("weigh", "give", "correct")
DETAILS = {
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


def _named(text: str, field: QWidget) -> tuple[Label, tuple[QWidget, int]]:
    name = Label(text)
    name.setBuddy(field)
    return name, (field, 1)


def _open_page(page: Path) -> Then:
    return on_success(partial(QDesktopServices.openUrl, QUrl.fromLocalFile(str(page))))


class DayPanel(StyledFrame):
    """The cards for the morning, for before the session, and for after it."""

    def __init__(self, lab: Lab, runner: Runner) -> None:
        self._lab, self._runner = lab, runner
        self._chosen: AnimalToday | None = None
        self._checks: dict[tuple[object, ...], str] = {}
        self.person = QLineEdit(getpass.getuser())
        self.person.setFixedWidth(160)
        self._name, self._attention = Label("", "title", shrinks=True), Label(wraps=True)
        self._summary = Label(wraps=True)
        self._weight, self._top_up = QLineEdit(), QLineEdit()
        self._rig, self._protocol, self._month = Dropdown(), Dropdown(), Dropdown()
        self._protocol.addItems(lab.protocols)
        self._protocol.setPlaceholderText("Choose one")
        self._protocol.setMaxVisibleItems(25)
        self._protocol.setCurrentIndex(-1)
        today = wall_clock()
        months = (divmod(12 * today.year + today.month - 1 - back, 12) for back in range(24))
        self._month.addItems(f"{year}-{month + 1:02}" for year, month in months)
        self._flush = partial(self._on_rig, "Flush", "calibrate", "valve", "--flush=10")
        self._drop = partial(self._on_rig, "Test drop", "calibrate", "valve", "--drop=0.1")
        self._findings = Findings(self._remedies)
        super().__init__(vbox(self._morning(), (self._before(), 1), self._after()))
        for choice in (self._rig, self._protocol):
            choice.activated.connect(self._show_check)
        self.put(None)

    def _entry(self, name: str, verb: str, title: str, field: QLineEdit) -> QLayout:
        """A field whose amount is recorded by `subject VERB`, and cleared once it has been."""

        def enter() -> None:
            def clear_if_unchanged() -> None:
                if self._chosen and self._chosen.subject == subject and field.text() == typed:
                    field.clear()

            subject = self._animal.subject
            if typed := field.text():
                self._subject(title, verb, "--", typed, then=on_success(clear_if_unchanged))

        field.returnPressed.connect(enter)
        return hbox(*_named(name, field), button("Record", enter))

    def _morning(self) -> Card:
        self._weight.setPlaceholderText("As in 8.2, or 350g")
        ledger = button("&Ledger", lambda: self._subject("The ledger", "show"), "small")
        details = partial(self._form, "Change details", "set", DETAILS | _PLACE)
        correct = partial(self._form, "Correct an entry", "correct", _CORRECTION)
        tools = ledger, button("Correct", correct, "small"), button("&Details", details, "small")
        weight = self._entry("&Weight, kg", "weigh", "A weight", self._weight)
        return Card("Morning", vbox(self._name, self._attention, weight), tools=tools)

    def _before(self) -> Card:
        choices = hbox(*_named("R&ig", self._rig), *_named("&Protocol", self._protocol))
        self._tools = [
            button("&Check", self._check),
            button("&Flush", self._flush),
            button("Test drop", self._drop),
            button("Calibrate &valve", partial(self._calibrate, "valve")),
            button("Calibrate &eye", partial(self._calibrate, "eye")),
        ]
        self._start = button("&Start the session", self._run, "reward")
        self._resume = button("Res&ume the interrupted one", self._carry_on, "reward")
        tools, go = hbox(*self._tools), hbox(self._resume, self._start)
        return Card("Before the session", vbox(choices, tools, (self._findings, 1), go, gap=6))

    def _after(self) -> Card:
        row = self._entry("&Top-up given, mL", "give", "A top-up", self._top_up)
        self._pages = button("&Report", self._report), button("Play &back", self._view)
        sheet = button("&Month's sheet", self._sheet)
        pages = hbox(*self._pages, sheet, self._month)
        return Card("After the session", vbox(self._summary, row, pages, gap=6))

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
            self._show_check()
        self._attention.put(animal.attention or "Nothing needs attention.", animal.colour)
        self._summary.setText(animal.last_in_words())
        hint = f"{animal.owed} is owed. " if animal.owed else ""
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
            each.setEnabled(bool(idle and animal and animal.last_folder))

    @property
    def _animal(self) -> AnimalToday:
        assert self._chosen, "the panel is disabled without one"
        return self._chosen

    def _subject_arguments(self, verb: str) -> list[str]:
        subject = self._animal.subject
        by = [f"--by={self.person.text()}"] if verb in _SIGNED else []
        return ["subject", verb, f"--data={subject.folder.parents[1]}", *by, subject.id]

    def _subject(self, title: str, verb: str, *options: str, then: Then | None = None) -> None:
        arguments = [*self._subject_arguments(verb), *options]
        self._runner.run(RECORDS, f"{title} for {self._animal.subject.id}", arguments, then)

    def _form(self, title: str, verb: str, fields: Fields) -> None:
        Form(self, f"{title}: {self._animal.subject.id}", self._subject_arguments(verb), fields)

    def _on_rig(self, title: str, *arguments: str, then: Then | None = None) -> None:
        path = self._rig.currentData()
        rig = self._lab.rigs[path]
        self._runner.run(rig.name, title, [*arguments, f"--rig={path}", f"--data={rig.data}"], then)

    def _choices(self) -> tuple[object, ...]:
        return self._animal.subject, self._rig.currentData(), self._protocol.currentText()

    def _check(self) -> None:
        def keep(command: RunningCommand) -> None:
            self._checks[checked] = command.output
            self._show_check()

        checked, file = self._choices(), self._lab.protocols.get(self._protocol.currentText(), "")
        options = f"--subject={self._animal.subject.id}", f"--protocol={file}"
        self._on_rig("The check", "check", *options, then=keep)

    def _show_check(self) -> None:
        self._findings.put(self._checks.get(self._choices(), ""))

    def _remedies(self, part: str) -> list[QWidget]:
        name, _, kind = part.rpartition(" ")
        line = [f"--line={name}"] if name in self._lab.rigs[self._rig.currentData()].rewards else []
        actions: dict[str, Callable[..., None]] = {"Check again": lambda *line: self._check()}
        if kind == "reservoir":
            refill = partial(self._on_rig, "A refill", "refill")
            actions = {"Refilled": refill, "Flush": self._flush}
        elif kind == "calibration":
            actions = {"Calibrate": partial(self._calibrate, "valve" if line else name)}
            if line or name == "valve":
                actions |= {"Flush": self._flush, "Test drop": self._drop}
        return [button(text, partial(action, *line), "small") for text, action in actions.items()]

    def _calibrate(self, kind: str, *line: str) -> None:
        whose = [f"--subject={self._animal.subject.id}"] if kind == "eye" else []
        self._on_rig(f"The {kind} calibration", "calibrate", kind, *whose, *line)

    def _run(self) -> None:
        name, protocol = self._animal.subject.id, self._protocol.currentText()
        file = str(self._lab.protocols[protocol])
        self._on_rig(f"{name}'s session of {protocol}", "run", file, f"--subject={name}")

    def _carry_on(self) -> None:
        if (animal := self._animal).last:
            title = f"{animal.subject.id}'s session of {animal.last.protocol}"
            self._runner.run(animal.last.rig, title, ["resume", str(animal.unfinished)])

    def _report(self) -> None:
        if folder := self._animal.last_folder:
            arguments = ["report", str(folder)]
            self._runner.run(RECORDS, "The report", arguments, _open_page(folder / "report.html"))

    def _view(self) -> None:
        self._runner.run("Playback", "The viewer", ["view", str(self._animal.last_folder)])

    def _sheet(self) -> None:
        month = self._month.currentText()
        page = self._animal.subject.folder / f"sheet-{month}.html"
        options = f"--month={month}", f"--out={page}"
        self._subject("The month's sheet", "sheet", *options, then=_open_page(page))
