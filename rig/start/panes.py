"""The start window's parts: commands' output, a booth's tile, the check's findings, a form."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count

from PyQt6 import QtWidgets
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QFontDatabase, QKeyEvent, QWheelEvent
from PyQt6.QtWidgets import QDialogButtonBox, QLineEdit, QWidget

from analysis.labels import counted
from rig.console import theme
from rig.console.widgets import Banner, Card, Label, Scroller, StyledFrame, Tile, button, hbox, vbox
from rig.runtime.console_link import OPEN_REQUEST
from rig.start.command import RunningCommand
from rig.watch.sessions import FollowedSession
from rig.workflows.calibration.prompts import PRESS_ENTER, WAITING, YES_OR_NO

RECORDS = "Animals' records"
_FOR_A_TERMINAL = re.compile(
    rf"(?m:^.*{WAITING}\Z)|[\a{WAITING}]|\[y/N\] |(?m:^choicerig: )"
    r"|\nOnce it is given:\n.*| Ctrl-C stops it\.| (If it is right, add|Add) --yes[^.]*\."
)
"""What a pane leaves out: the question that its banner shows, and advice on what to type."""
_FINDING = re.compile(r"(?m)^(.+?)  +(ok|simulated|not measured|warning|FAILED) +(.*)\n")
Fields = Mapping[str, tuple[str, str | Mapping[str, list[str]]]]
Then = Callable[[RunningCommand], object]
"""What to do when a command is over."""
_COLOURS = {"ok": theme.GREEN, "warning": theme.AMBER, "FAILED": theme.RED}


class Dropdown(QtWidgets.QComboBox):
    """A choice that changes only in its open list, and never by a stray key or the wheel."""

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() == Qt.Key.Key_Down:
            self.showPopup()
        elif event:
            event.ignore()

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        pass


class CommandPane(Card):
    """Runs one command at a time, shows what it prints, and puts its questions."""

    def __init__(self, hint: str) -> None:
        self._text = QtWidgets.QPlainTextEdit()
        self._text.setReadOnly(True)
        self._text.setPlaceholderText(hint)
        if bar := self._text.verticalScrollBar():
            bar.rangeChanged.connect(lambda _, end: bar.setValue(end))
        self.command: RunningCommand | None = None
        self.question = ""
        self._then: Then | None = None
        self._title = self._shown = ""
        self._stop = button("Stop", self.stop, "small")
        self._stop.hide()
        self._typed = QLineEdit()
        self._typed.setFixedWidth(110)
        self._continue = button("C&ontinue", lambda: self._answer(self._typed.text()))
        self._typed.returnPressed.connect(self._continue.click)
        self._yes = button("&Yes", partial(self._answer, "yes"))
        self._no = button("&No", partial(self._answer, "no"))
        self._banner = Banner("proposal", self._typed, self._continue, self._yes, self._no)
        super().__init__("", self._text, self._banner, tools=[self._stop])

    def start(self, title: str, arguments: Sequence[str], then: Then | None) -> None:
        """Run a command. It has no Stop if it is a session, which is ended from its console."""
        self.command, self._title, self._then = RunningCommand(arguments), title, then
        self._stop.setVisible(arguments[0] not in ("run", "resume"))
        self._head("under way", theme.BLUE)

    def stop(self) -> None:
        if self.command:
            self.command.stop()

    def poll(self) -> bool:
        """Show what is new. Returns whether that needs to be seen: a question, or the end."""
        if (command := self.command) is None:
            return False
        command.poll()
        if command.output != self._shown:
            self._shown = command.output
            text = _FOR_A_TERMINAL.sub("", _FINDING.sub("", command.output)).strip()
            table = re.search(r"\S {4,}\S", text)
            fixed = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
            self._text.setStyleSheet(f"font-family: '{fixed}'" if table else "font-size: 13px")
            self._text.clear()
            self._text.appendPlainText(text)
        changed = command.question != self.question
        if changed:
            self._ask(command.question)
        if command.exit_code is None:
            return changed and bool(self.question)
        self.command = None
        self._stop.hide()
        self._head(*("not completed", theme.RED) if command.exit_code else ("done", theme.GREEN))
        if self._then:
            self._then(command)
        return True

    def _head(self, verdict: str, colour: str) -> None:
        self.heading.setText(f"{self._title}: {verdict}")
        self.heading.setStyleSheet(f"color: {colour}")

    def _ask(self, question: str) -> None:
        self.question = question
        choice, pause = question.endswith(YES_OR_NO), question.endswith(PRESS_ENTER)
        self._banner.text.setText(question.removesuffix(YES_OR_NO).replace(PRESS_ENTER, "."))
        self._yes.setVisible(choice)
        self._no.setVisible(choice)
        self._continue.setVisible(not choice)
        self._typed.setVisible(not (choice or pause))
        self._typed.clear()
        self._banner.setVisible(bool(question))
        if question and not (choice or pause):
            self._typed.setFocus()

    def _answer(self, text: str) -> None:
        if self.command:
            self.command.answer(text)
            self._ask("")


class Runner(QtWidgets.QTabWidget):
    """Each rig's commands and the records' have a tab, which comes forward when it has news."""

    def __init__(self) -> None:
        super().__init__()
        self.panes = {RECORDS: CommandPane("What each button did, and any question, shows here.")}
        self.addTab(self.panes[RECORDS], RECORDS)

    def busy(self, tab: str) -> bool:
        return tab in self.panes and self.panes[tab].command is not None

    def run(self, tab: str, title: str, arguments: Sequence[str], then: Then | None = None) -> None:
        """Start a command, unless the tab is busy. One for the records takes another tab."""
        if tab == RECORDS:
            tab = self._tab_for_records(arguments)
        if tab not in self.panes:
            self.panes[tab] = CommandPane("")
            self.addTab(self.panes[tab], tab)
        self.setCurrentWidget(self.panes[tab])
        if not self.busy(tab):
            self.panes[tab].start(title, arguments, then)

    def _tab_for_records(self, arguments: Sequence[str]) -> str:
        """The tab that already has this command, so that Enter twice enters once, or a free one."""
        for tab, pane in self.panes.items():
            if pane.command and pane.command.arguments == arguments:
                return tab
        tabs = chain([RECORDS], (f"Records {number}" for number in count(2)))
        return next(tab for tab in tabs if not self.busy(tab))

    def show_news(self, news: Sequence[CommandPane]) -> None:
        """Bring forward a pane that has just asked or ended."""
        for tab, pane in self.panes.items():
            self.setTabText(self.indexOf(pane), f"{tab}: a question" if pane.question else tab)
            # An answer that is meant for one booth must never go to another.
            shown = self.currentWidget()
            if pane in news and not (isinstance(shown, CommandPane) and shown.question):
                self.setCurrentWidget(pane)


class BoothTile(Tile):
    """Who is at work on a rig, and how far they have got."""

    def __init__(self, name: str) -> None:
        self._status = Label(shrinks=True)
        super().__init__(name, self._status)
        self._console = button("Console", self._open_console, "small")
        self._console.setShortcut("Alt+K")
        self._console.setToolTip("Open the console again, if it has been closed (Alt+K).")
        self.top.addWidget(self._console)
        self.follow(None, None)

    def follow(self, session: FollowedSession | None, pane: CommandPane | None) -> None:
        """Show the rig's latest session if that has not ended, or else what its pane is doing."""
        self.folder = session.folder if session and not (session.end or session.dead) else None
        self._console.setEnabled(self.folder is not None)
        self._status.clear()
        if pane and pane.question:
            self.put("A question", "Answer it in this rig's tab")
        elif session and not session.end:
            tile, ml = session.tile(), session.answered.confirmed_ml
            self.put(tile.animal, f"{counted(session.results['completed'], 'trial')}, {ml:.2f} mL")
            self._status.put(tile.status, theme.TONES[tile.tone])
        elif pane and pane.command:
            self.put("Busy", pane.heading.text())
        else:
            self.put("Free", "No session is running")

    def _open_console(self) -> None:
        if self.folder:
            with suppress(OSError):
                (self.folder / OPEN_REQUEST).touch()


class Findings(Scroller):
    """What `check` printed, with the worst first. `remedies` gives the buttons for a part."""

    def __init__(self, remedies: Callable[[str], Sequence[QWidget]]) -> None:
        super().__init__()
        self._remedies = remedies
        self.put("")

    def put(self, output: str) -> None:
        column = vbox()
        found = _FINDING.findall(output)
        found.sort(key=lambda row: (row[1] != "FAILED", row[1] != "warning"))
        for part, status, text in found:
            verdict = Label()
            verdict.put(f"{part}: {status}", _COLOURS.get(status, theme.TEXT))
            detail = re.sub(r"(\. Run|, and run) `choicerig [^`]*` on this rig|`", "", text)
            words = vbox(verdict, Label(detail, "muted", wraps=True), gap=0)
            buttons = self._remedies(part) if status in ("FAILED", "warning") else ()
            column.add(hbox((words, 1), *buttons))
        if not found:
            column.add(Label("This rig has not been checked for this animal yet.", "muted"))
        column.addStretch()
        self.setWidget(StyledFrame(column, "rows", (0, 0, 6, 0)))


class Form(QtWidgets.QDialog):
    """Fields for a command's arguments. It stays open until the command has accepted them.

    `fields` gives each one a label, and either a hint or choices with the options for each.
    """

    def __init__(self, parent: QWidget, title: str, command: list[str], fields: Fields) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(560)
        self._command = command
        self.lines: dict[str, QLineEdit] = {}
        rows = QtWidgets.QFormLayout(self)
        for key, (name, hint) in fields.items():
            if isinstance(hint, str):
                self.lines[key] = QLineEdit()
                self.lines[key].setPlaceholderText(hint)
                rows.addRow(name, self.lines[key])
            else:
                rows.addRow(name, choice := Dropdown())
                for text, options in hint.items():
                    choice.addItem(text, options)
        self._pane = CommandPane("")
        self._pane.setMaximumHeight(170)
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Save | kinds.Cancel)
        buttons.accepted.connect(self._save)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self._pane.stop)
        rows.addRow(self._pane)
        rows.addRow(buttons)
        self._pane.hide()
        self.open()

    def _save(self) -> None:
        typed = {key: line.text().strip() for key, line in self.lines.items()}
        options = [f"{key}={text}" for key, text in typed.items() if text and key.startswith("--")]
        options += [each for choice in self.findChildren(Dropdown) for each in choice.currentData()]
        others = [text for key, text in typed.items() if not key.startswith("--")]
        if self._pane.command is None:
            self._pane.show()
            arguments = [*self._command, *options, "--", *others]
            self._pane.start("Saving", arguments, on_success(self.accept))


def on_success(action: Callable[[], object]) -> Then:
    return lambda command: command.exit_code or action()
