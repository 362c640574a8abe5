"""The window of an eye or touch calibration. It draws the frames it gets, and sends commands."""

import time
from collections.abc import Callable
from functools import partial
from math import dist
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt, QTimerEvent
from PyQt6.QtGui import QKeyEvent, QMouseEvent
from PyQt6.QtWidgets import QHBoxLayout, QPlainTextEdit, QPushButton, QVBoxLayout, QWidget

from hardware.planemap import Point
from rig.config.calibrations import POOR_DEG
from rig.config.rigfile import RigFile
from rig.console import theme
from rig.console.behaviour import add_plot, canvas
from rig.console.keyboard import Keyboard
from rig.console.widgets import Card, Tile, button, fill, label, set_text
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
_SHORTCUT = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier
_KEY_NAMES: dict[int, str] = {
    Qt.Key.Key_Left: "j",
    Qt.Key.Key_Right: "l",
    Qt.Key.Key_Down: "k",
    Qt.Key.Key_Up: "i",
    Qt.Key.Key_Return: "save",
    Qt.Key.Key_Enter: "save",
}


class _Chart(Card):
    """The readings, and the pointer with its trail, on a pair of axes."""

    def __init__(self, heading: str, unit: str) -> None:
        super().__init__(heading, surface := canvas())
        surface.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.plot = plot = add_plot(surface)
        for side, name in (("bottom", "Horizontal"), ("left", "Vertical")):
            plot.setLabel(side, f"{name} ({unit})", color=theme.MUTED)
            plot.getAxis(side).enableAutoSIPrefix(False)
        plot.getAxis("left").setWidth(52)
        plot.getAxis("bottom").setHeight(36)
        self._trail = plot.plot(pen=pg.mkPen(theme.AMBER), connect="finite")
        self._readings = plot.scatterPlot(symbol="x", symbolPen=None, symbolBrush=theme.GREEN)
        self._pointer = plot.scatterPlot(symbol="o", symbolPen=None, symbolBrush=theme.AMBER)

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
        super().__init__("Click a point to show it. Crosses are readings.", "degrees")
        self._targets, self._command = targets, command
        self._edge = _REACH * np.abs(targets).max(axis=0)
        x, y = self._edge
        self.plot.setAspectLocked()
        self.plot.setRange(xRange=(-x, x), yRange=(-y, y))
        self._rings = pg.ScatterPlotItem(pos=targets, size=34, pen=theme.MUTED)
        self._rings.setZValue(-1)
        self.plot.addItem(self._rings)
        for n, target in enumerate(targets):
            self.plot.addItem(number := pg.TextItem(str(n + 1), theme.TEXT, anchor=(-0.9, 1.4)))
            number.setPos(*target)

    def follow(self, frame: CalibrationFrame) -> None:
        """Draw a frame. Gaze beyond the chart stays on its edge."""
        lit = (theme.BLUE if n == frame.target else theme.RAISED for n in range(len(self._targets)))
        self._rings.setBrush(list(map(pg.mkBrush, lit)))
        if plane := frame.plane:
            self.put(frame, lambda x, y: np.clip(plane.apply(x, y), -self._edge, self._edge))

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        assert event is not None
        surface = self.plot.getViewWidget()
        at = self.plot.vb.mapSceneToView(surface.mapToScene(surface.mapFrom(self, event.pos())))
        distances = [dist(target, (at.x(), at.y())) for target in self._targets]
        if min(distances) < self._edge.min() / 4:
            self._command(f"show {np.argmin(distances) + 1}")


class CalibrationWindow(QWidget):
    """Every button has a key. Nothing changes here until a frame says that it has."""

    def __init__(
        self, pipe: Connection, rig: RigFile, title: str, plan: PointPlan, send: Callable[..., None]
    ) -> None:
        super().__init__()
        self._pipe, self._plan, self._send = pipe, plan, send
        self._keyboard = Keyboard({*_EYE_BUTTONS, *_BUTTONS, *"ijklxXyY123456789"})
        self._opened_s = time.monotonic()
        self.setWindowTitle(f"{title} - choicerig")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._lay_out(title, rig.bench)
        self.startTimer(_FRAME_MS)
        send(NEXT_FRAME)

    def _button(self, command: str, text: str, style: str = "") -> QPushButton:
        return button(text, partial(self._send, command), "reward" if command == "r" else style)

    def _lay_out(self, title: str, simulated: bool) -> None:
        eye = self._plan.pointer == "gaze"
        header = fill(QHBoxLayout(), (label(title, "title", shrinks=True), 1))
        if simulated:
            header.addWidget(label("SIMULATED", "simulated"))
        self._showing, self._error, self._gaze = Tile("Showing"), Tile("Error"), Tile("Gaze")
        tiles = fill(QHBoxLayout(), self._showing, self._error)
        self._chart = _TargetChart(self._plan.targets, self._send)
        left = fill(QVBoxLayout(), (self._chart, 1))
        if eye:
            tiles.addWidget(self._gaze)
            left.addWidget(by_hand := Card("Adjust by hand: 0.25° or 5% at a press"))
            for name, keys in _ADJUSTMENTS.items():
                buttons = ((self._button(*each, "small"), 2) for each in keys.items())
                fill(by_hand.body, fill(QHBoxLayout(), (label(name, shrinks=True), 1), *buttons))

        points = Card("Points")
        self._rows = [label(shrinks=True) for _ in self._plan.targets]
        for number, row in enumerate(self._rows, 1):
            redo = self._button(str(number), f"Redo [{number}]", "small")
            fill(points.body, fill(QHBoxLayout(), (row, 1), redo))
        self._raw = _Chart("The device's own signal", "raw")
        self._raw.plot.enableAutoRange()
        self._log = QPlainTextEdit()
        self._log.setReadOnly(True)
        self._log.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        right = fill(QVBoxLayout(), points, (self._raw, 2), (Card("Log", self._log), 1))

        keys = (_EYE_BUTTONS if eye else {}) | _BUTTONS
        controls = fill(QHBoxLayout(), *(self._button(*each) for each in keys.items()))
        middle = fill(QHBoxLayout(), (left, 3), (right, 2))
        whole = fill(QVBoxLayout(self), header, tiles, (middle, 1), controls)
        # Whatever is to be shown, the window must not grow onto the animal's monitor.
        whole.setSizeConstraint(QVBoxLayout.SizeConstraint.SetNoConstraint)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event is not None
        key, stamp_s = _key_name(event), event.timestamp() / 1000
        held = event.isAutoRepeat() or self._keyboard.is_repeat(key, stamp_s)
        if not key or (held and key not in "ijkl"):
            return
        if self._keyboard.is_typing(key, stamp_s, time.monotonic() - self._opened_s):
            self._log.appendPlainText("Taken as typing, and ignored.")
        else:
            self._send(key)

    def keyReleaseEvent(self, event: QKeyEvent | None) -> None:
        assert event is not None
        self._keyboard.release(_key_name(event), event.timestamp() / 1000)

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
            set_text(row, text, theme.BLUE if n == frame.target else colour)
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
        gaze = "{:+.1f}°, {:+.1f}°".format(*plane.apply(*raw)) if plane and raw else "NOT SEEN"
        self._gaze.put(gaze, "raw {:.4g}, {:.4g}".format(*raw) if raw else "")


def _key_name(event: QKeyEvent) -> str:
    """The command that a key stands for, or nothing for a modifier or a desktop's shortcut."""
    if event.modifiers() & _SHORTCUT:
        return ""
    text = event.text()
    return _KEY_NAMES.get(event.key(), text if text in "XY" else text.lower())
