"""The window of an eye or touch calibration. It draws the frames it gets, and sends commands."""

from collections.abc import Callable
from functools import partial
from math import dist
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt, QTimerEvent
from PyQt6.QtGui import QKeyEvent, QMouseEvent
from PyQt6.QtWidgets import QPushButton

from hardware.planemap import Point
from rig.config.calibrations import POOR_DEG
from rig.config.rigfile import RigFile
from rig.console import theme
from rig.console.keyed_window import SHORTCUT, KeyedWindow
from rig.console.plots import Plot
from rig.console.widgets import Card, Label, TextBox, Tile, button, hbox, vbox
from rig.workflows.calibration.procedure import NEXT_FRAME, CalibrationFrame, PointPlan

_FRAME_MS = 50
_REACH = 1.35
"""How far the chart reaches, in distances of the furthest target."""
_ADJUSTMENTS = {
    "Offset": {"j": "Left [←]", "l": "Right [→]", "k": "Down [↓]", "i": "Up [↑]"},
    "Gain": {"x": "Narrower [x]", "X": "Wider [X]", "y": "Shorter [y]", "Y": "Taller [Y]"},
}
_EYE_BUTTONS = {" ": "Accept [Space]", "r": "Reward [R]", "c": "Centre [C]", "a": "Automatic [A]"}
_BUTTONS = {"n": "Next point [N]", "q": "Quit [Q]", "save": "Save [Enter]"}
_COMMANDS = {*_EYE_BUTTONS, *_BUTTONS, *"ijklxXyY123456789"}
_KEY_NAMES: dict[int, str] = {
    Qt.Key.Key_Left: "j",
    Qt.Key.Key_Right: "l",
    Qt.Key.Key_Down: "k",
    Qt.Key.Key_Up: "i",
    Qt.Key.Key_Return: "save",
    Qt.Key.Key_Enter: "save",
}


class _Chart(Plot):
    """The readings, and the pointer with its trail."""

    def __init__(self, unit: str) -> None:
        super().__init__(bottom=f"Horizontal ({unit})", left=f"Vertical ({unit})")
        self._trail = self.plot(pen=theme.AMBER, connect="finite")
        self._readings = self.scatterPlot(symbol="x", symbolPen=None, symbolBrush=theme.GREEN)
        self._pointer = self.scatterPlot(symbol="o", symbolPen=None, symbolBrush=theme.AMBER)

    def put(self, frame: CalibrationFrame, place: Callable[[float, float], Any]) -> None:
        """Draw a frame, with each raw position where `place` puts it."""
        readings = [each.raw for each in frame.points.readings]
        pointer = [frame.position] if frame.position else []
        drawn = (self._trail, frame.trail), (self._readings, readings), (self._pointer, pointer)
        for item, raws in drawn:
            item.setData(*np.array([place(*raw) for raw in raws]).reshape(-1, 2).T)


class _TargetChart(_Chart):
    """The animal's screen in degrees. A click shows the nearest target to the animal."""

    def __init__(self, targets: list[Point], command: Callable[[str], None]) -> None:
        super().__init__("degrees")
        self._targets, self._command = targets, command
        self._edge = _REACH * np.abs(targets).max(axis=0)
        x, y = self._edge
        self.setAspectLocked()
        self.setRange(xRange=(-x, x), yRange=(-y, y))
        self._rings = pg.ScatterPlotItem(pos=targets, size=34, pen=theme.MUTED)
        self._rings.setZValue(-1)
        self.addItem(self._rings)
        for n, target in enumerate(targets):
            self.addItem(number := pg.TextItem(str(n + 1), theme.TEXT, anchor=(-0.9, 1.4)))
            number.setPos(*target)

    def follow(self, frame: CalibrationFrame) -> None:
        """Draw a frame. Gaze beyond the chart stays on its edge."""
        lit = (theme.BLUE if n == frame.target else theme.RAISED for n in range(len(self._targets)))
        self._rings.setBrush(list(map(pg.mkBrush, lit)))
        if plane := frame.plane:
            self.put(frame, lambda x, y: np.clip(plane.apply(x, y), -self._edge, self._edge))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at = self.getViewBox().mapSceneToView(self.mapToScene(event.pos()))
        distances = [dist(target, (at.x(), at.y())) for target in self._targets]
        if min(distances) < self._edge.min() / 4:
            self._command(f"show {np.argmin(distances) + 1}")


class CalibrationWindow(KeyedWindow):
    """Every button has a key. Nothing changes here until a frame says that it has."""

    def __init__(
        self, pipe: Connection, rig: RigFile, title: str, plan: PointPlan, send: Callable[..., None]
    ) -> None:
        super().__init__(f"{title} - choicerig", Label(title, "title"), rig.bench)
        self._pipe, self._plan, self._send = pipe, plan, send
        self._lay_out()
        self.startTimer(_FRAME_MS)
        send(NEXT_FRAME)

    def _button(self, command: str, text: str, style: str = "") -> QPushButton:
        return button(text, partial(self._send, command), "reward" if command == "r" else style)

    def _lay_out(self) -> None:
        self._showing, self._error, self._gaze = Tile("Showing"), Tile("Error"), Tile("Gaze")
        self._fluid = Tile("Fluid")
        tiles = hbox((self._showing, 1), (self._error, 1))
        self._chart = _TargetChart(self._plan.targets, self._send)
        left = vbox((Card("Click a point to show it. Crosses are readings.", self._chart), 1))
        keys = _BUTTONS
        if self._plan.pointer == "gaze":
            keys = _EYE_BUTTONS | keys
            tiles.add((self._gaze, 1), (self._fluid, 1))
            left.add(Card("Adjust by hand: 0.25° or 5% at a press", by_hand := vbox()))
            for name, texts in _ADJUSTMENTS.items():
                buttons = ((self._button(*each, "small"), 2) for each in texts.items())
                by_hand.add(hbox((Label(name, shrinks=True), 1), *buttons))

        points = vbox()
        self._rows = [Label(shrinks=True) for _ in self._plan.targets]
        for number, row in enumerate(self._rows, 1):
            points.add(hbox((row, 1), self._button(str(number), f"Redo [{number}]", "small")))
        self._raw, self._log = _Chart("raw"), TextBox()
        raw = Card("The device's own signal", self._raw)
        right = vbox(Card("Points", points), (raw, 2), (Card("Log", self._log), 1))
        controls = hbox(*(self._button(*each) for each in keys.items()))
        self.stack(self.names, tiles, (hbox((left, 3), (right, 2)), 1), controls)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event is None or event.modifiers() & SHORTCUT:
            return
        text = event.text()
        key = _KEY_NAMES.get(event.key(), text if text in "XY" else text.lower())
        if not key or (self.is_held(event) and key not in "ijkl"):
            return
        if self.is_typing(event, key in _COMMANDS):
            self._log.appendPlainText("Taken as typing, and ignored.")
        else:
            self._send(key)

    def timerEvent(self, event: QTimerEvent | None) -> None:
        if self._pipe.poll():
            self._put(self._pipe.recv())
            self._send(NEXT_FRAME)

    def _put(self, frame: CalibrationFrame) -> None:
        points, errors = frame.points, frame.points.errors_deg()
        self._chart.follow(frame)
        self._raw.put(frame, lambda x, y: (x, y))
        for n, row in enumerate(self._rows):
            text = f"{n + 1}:  {points.count(n)} of {self._plan.repeats} taken"
            colour = theme.AMBER if errors.get(n, 0) > POOR_DEG else theme.TEXT
            text += f", {errors[n]:.2f}° off" if n in errors else ""
            row.put(text, theme.BLUE if n == frame.target else colour)
        for message in frame.messages:
            self._log.appendPlainText(message)

        showing = "Nothing" if frame.target is None else f"Point {frame.target + 1}"
        self._showing.put(showing, frame.hint)
        if errors:
            worst = f"worst {max(errors.values()):.2f}°" + (", by hand" if points.adjusted else "")
            self._error.put(f"mean {np.mean([*errors.values()]):.2f}°", worst)
        else:
            self._error.put("-", "set by hand" if points.adjusted else "no fit yet")
        plane, raw = frame.plane, frame.position
        gaze = "{:+z.1f}°, {:+z.1f}°".format(*plane.apply(*raw)) if plane and raw else "NOT SEEN"
        self._gaze.put(gaze, "raw {:.4g}, {:.4g}".format(*raw) if raw else "")
        self._fluid.put(f"{frame.given_ml:.2f} mL", "in this calibration")
