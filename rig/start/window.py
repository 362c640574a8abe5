"""The start window: the animals and booths on the left, and one animal's day on the right."""

import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PyQt6.QtCore import QRect, QTimer
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from rig.console import theme
from rig.console.desktop import FRAME, animals_monitor, as_area, centred, may_share
from rig.console.widgets import Banner, Card, Label, button, grid, hbox, vbox
from rig.start.day import DETAILS, DayPanel
from rig.start.lab import COLUMNS, AnimalToday, Lab, read_animal
from rig.start.panes import BoothTile, CommandPane, Fields, Form, Runner
from rig.watch.sessions import SessionWatcher

_TICK_MS, _TICKS_PER_READ = 100, 20
_FIRST_TICKS_MS = 20


class StartWindow(QWidget):
    """Files are read on another thread, so a large or slow data folder never freezes it."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.setWindowTitle("choicerig start window")
        self._lab = lab
        self._reader = ThreadPoolExecutor(1)
        self._read: dict[Path, AnimalToday] = {}
        self._rows: dict[Path, tuple[AnimalToday, QTreeWidgetItem]] = {}
        self._watchers = [*map(SessionWatcher, {rig.data for rig in lab.rigs.values()})]
        self._ticks_to_read = _TICKS_PER_READ
        self._just_added = ""

        self.runner = Runner()
        self.day = DayPanel(lab, self.runner)
        self.table = QTreeWidget()
        self.table.setHeaderLabels(COLUMNS)
        self.table.setRootIsDecorated(False)
        self.table.currentItemChanged.connect(self._show_chosen)
        animals = Card("Animals", self.table, tools=[button("&Add an animal", self._add, "small")])
        self._tiles = {rig.name: BoothTile(rig.name) for rig in lab.rigs.values()}
        self._problems = Banner("warning")

        where = str(lab.folder or "The bundled bench: its animals and devices are simulated")
        top = hbox(Label("choicerig", "title"), (Label(where, "muted", shrinks=True), 1))
        top.add(Label("Entered by", "muted"), self.day.person)
        left = vbox((animals, 1), grid(self._tiles.values(), across=4), (self.runner, 1))
        self.setLayout(vbox(top, self._problems, (hbox((left, 3), (self.day, 2)), 1)))
        self.table.setFocus()
        self._reading = self._reader.submit(self._read_files)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._tick)
        self._timer.start(_FIRST_TICKS_MS)

    def _add(self) -> None:
        """Ask for a new animal's details. Its rig decides the data folder, and if it is real."""
        rigs = {}
        for path, rig in self._lab.rigs.items():
            name = f"{path.stem} (a bench: the animal is simulated)" if rig.bench else path.stem
            rigs[name] = [f"--data={rig.data}", *(["--simulated"] if rig.bench else [])]
        first: Fields = {"id": ("ID", "Letters, digits, - and _"), "rig": ("Works on", rigs)}
        form = Form(self, "Add an animal", ["subject", "add"], {**first, **DETAILS})
        form.lines["id"].textChanged.connect(lambda name: setattr(self, "_just_added", name))

    def _read_files(self) -> None:
        found = {}
        for subject in self._lab.subjects():
            animal = read_animal(subject, self._read.get(subject.folder))
            self._read[subject.folder] = found[subject.folder] = animal
        self._read = found
        for watcher in self._watchers:
            watcher.poll()

    def _tick(self) -> None:
        news = [pane for pane in self.findChildren(CommandPane) if pane.poll()]
        self.runner.show_news(news)
        self._ticks_to_read = 0 if news else self._ticks_to_read - 1
        self._show_animals()
        if self._reading.done():
            error = self._reading.exception()
            unlisted = [f"The animals cannot be listed: {error}"] if error else []
            self._problems.put([*self._lab.problems, *unlisted])
            self._timer.setInterval(_TICK_MS)
            self._show_booths()
            if self._ticks_to_read <= 0:
                self._ticks_to_read = _TICKS_PER_READ
                self._reading = self._reader.submit(self._read_files)
        self.day.enable(busy={name for name, tile in self._tiles.items() if tile.folder})

    def _show_animals(self) -> None:
        read = self._read.copy()
        for folder in self._rows.keys() - read.keys():
            self.table.takeTopLevelItem(self.table.indexOfTopLevelItem(self._rows.pop(folder)[1]))
        for folder, animal in read.items():
            shown, row = self._rows.get(folder) or (None, QTreeWidgetItem(self.table))
            if shown is animal:
                continue
            self._rows[folder] = animal, row
            for column, text in enumerate(animal.cells):
                row.setText(column, text)
                self.table.resizeColumnToContents(min(column, len(COLUMNS) - 2))
            row.setForeground(len(COLUMNS) - 1, QColor(animal.colour))
            just_added = shown is None and animal.subject.id == self._just_added.strip()
            if just_added or self.table.currentItem() is None:
                self.table.setCurrentItem(row)
            self._show_chosen()

    def _show_chosen(self) -> None:
        chosen = self.table.currentItem()
        self.day.put(next((animal for animal, row in self._rows.values() if row is chosen), None))

    def _show_booths(self) -> None:
        sessions = [each for watcher in self._watchers for each in watcher.sessions.values()]
        latest = {each.setup.rig.name: each for each in sorted(sessions, key=lambda s: s.beat)}
        for name, tile in self._tiles.items():
            tile.follow(latest.get(name), self.runner.panes.get(name))


def open_window(lab: Lab) -> None:
    """Show the window, off every animal's monitor if there is another, until it is closed."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Qt's loop would not notice Python's handler
    animals = [animals_monitor(rig) for rig in lab.rigs.values() if not may_share(rig)]
    app = theme.application()
    screens = [as_area(screen.availableGeometry()) for screen in app.screens()]
    free = [each for each in screens if not any(map(each.overlaps, filter(None, animals)))]
    window = StartWindow(lab)
    window.setGeometry(QRect(*centred((free or screens)[0])).marginsRemoved(FRAME))
    window.show()
    app.exec()
