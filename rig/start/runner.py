"""The commands that the start window has running: one for each rig, and those for the records."""

from collections.abc import Sequence
from itertools import chain, count

from PyQt6.QtWidgets import QTabWidget

from rig.start.panes import CommandPane, Then

RECORDS = "Animals' records"


class Runner(QTabWidget):
    """A tab for each. One comes forward when it begins, asks or ends."""

    def __init__(self) -> None:
        super().__init__()
        self.panes = {RECORDS: CommandPane("What each button did, and any question, shows here.")}
        self.addTab(self.panes[RECORDS], RECORDS)

    def busy(self, tab: str) -> bool:
        """Whether this tab's command is still running."""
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
