"""The animal's screen, with what the animal must never see: windows, gaze and touches."""

from functools import lru_cache
from itertools import pairwise
from math import isfinite

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from PyQt6.QtWidgets import QWidget

from hardware.display.colours import rgb
from hardware.display.pictures import pixels_of
from hardware.errors import DeviceError
from hardware.scene import Stimulus
from rig.console import theme
from rig.console.state import State

TRAIL_S = 0.6
_TRAIL_POINTS = 60
_SILENCE_S = 0.5
_PRESS_FADES_S = 3.0
_GRID_DEG = 5


@lru_cache(maxsize=16)
def _image(stimulus: Stimulus) -> QImage | None:
    try:
        pixels = np.ascontiguousarray(pixels_of(stimulus))
    except DeviceError:  # the file has gone since the display loaded it
        return None
    height, width, depth = pixels.shape
    form = QImage.Format.Format_RGB888 if depth == 3 else QImage.Format.Format_RGBA8888
    return QImage(pixels.tobytes(), width, height, width * depth, form).copy()


def _faded(colour: str, opacity: float) -> QColor:
    faded = QColor(colour)
    faded.setAlphaF(opacity)
    return faded


class Mirror(QWidget):
    """Drawn to scale, by the tangent, as the animal's screen is."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.setMinimumSize(200, 120)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._state, self._screen = state, state.setup.rig.screen
        self._trail = np.zeros((0, 2))
        self._now_s = 0.0
        self._drawn: object = None
        self.zoomed = False

    def follow(self, now_s: float, gaze: NDArray[np.float64]) -> None:
        """Draw again if anything has changed. `gaze` has rows of time, x and y as recorded."""
        state = self._state
        live = len(gaze) and now_s - gaze[-1, 0] < _SILENCE_S
        every = max(1, len(gaze) // _TRAIL_POINTS)
        self._trail = gaze[::-every, 1:][::-1] + state.offset_deg if live else gaze[:0, 1:]
        self._now_s = now_s
        fading = state.presses and now_s - state.presses[-1].t < _PRESS_FADES_S
        drawn = state.scene, state.finger, self.zoomed, now_s if live or fading else None
        if drawn != self._drawn:
            self._drawn = drawn
            self.update()

    def _scale(self) -> float:
        width, height = self._screen.size_px
        return min(self.width() / width, self.height() / height) * (2 if self.zoomed else 1)

    def at(self, x_deg: float, y_deg: float) -> QPointF:
        """Where in the widget a place on the animal's screen is."""
        x, y = self._screen.deg_to_px(max(-85, min(85, x_deg)), max(-85, min(85, y_deg)))
        scale = self._scale()
        return QPointF(self.width() / 2 + scale * x, self.height() / 2 - scale * y)

    def _box(self, x_deg: float, y_deg: float, across_deg: float, up_deg: float) -> QRectF:
        return QRectF(
            self.at(x_deg - across_deg, y_deg + up_deg), self.at(x_deg + across_deg, y_deg - up_deg)
        )

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter = QPainter(self)
        glass = self._box(0, 0, *self._screen.half_size_deg).intersected(QRectF(self.rect()))
        painter.fillRect(self.rect(), QColor(theme.CARD))
        painter.setClipRect(glass.toRect())
        painter.fillRect(glass, QColor(*rgb(self._screen.background)))
        painter.setPen(_faded(theme.MUTED, 0.14))
        for degrees in range(-60, 61, _GRID_DEG):
            x, y = (corner := self.at(degrees, degrees)).x(), corner.y()
            painter.drawLine(QLineF(x, glass.top(), x, glass.bottom()))
            painter.drawLine(QLineF(glass.left(), y, glass.right(), y))
        painter.setRenderHints(
            QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
        )
        for stimulus in self._state.scene:
            self._draw_stimulus(painter, stimulus)
        for stimulus in self._state.scene:
            self._draw_window(painter, stimulus)
        if self._state.setup.protocol.pointer == "gaze":
            self._draw_gaze(painter, glass)
        else:
            self._draw_touches(painter)
        grid = f"grid {_GRID_DEG}°"
        if any(self._state.offset_deg):
            grid += "   offset {:+.1f}°, {:+.1f}°".format(*self._state.offset_deg)
        self._caption(painter, glass, grid, theme.MUTED, Qt.AlignmentFlag.AlignTop)
        painter.end()

    def _draw_stimulus(self, painter: QPainter, stimulus: Stimulus) -> None:
        width_deg = stimulus.width_deg if stimulus.shape == "bar" else stimulus.size_deg
        box = self._box(stimulus.x_deg, stimulus.y_deg, width_deg / 2, stimulus.size_deg / 2)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(*rgb(stimulus.colour)))
        pictured = stimulus.shape in ("picture", "image")
        if pictured and (image := _image(Stimulus("", stimulus.shape, source=stimulus.source))):
            painter.drawImage(box, image)
        elif stimulus.shape == "circle":
            painter.drawEllipse(box)
        else:
            painter.drawRect(box)

    def _draw_window(self, painter: QPainter, stimulus: Stimulus) -> None:
        finger, reach = self._state.finger, stimulus.window_deg
        place = self._trail[-1] if len(self._trail) else finger[1:3] if finger else None
        if place is not None and stimulus.contains(*place):
            painter.setPen(QPen(QColor(theme.GREEN), 2))
        else:
            painter.setPen(QPen(QColor(theme.MUTED), 1, Qt.PenStyle.DashLine))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        if stimulus.shape == "bar":
            half = stimulus.width_deg / 2 + reach, stimulus.size_deg / 2 + reach
            painter.drawRect(self._box(stimulus.x_deg, stimulus.y_deg, *half))
        elif reach:
            painter.drawEllipse(self._box(stimulus.x_deg, stimulus.y_deg, reach, reach))

    def _draw_gaze(self, painter: QPainter, glass: QRectF) -> None:
        points = [self.at(x, y) if isfinite(x + y) else None for x, y in self._trail.tolist()]
        for age, (start, end) in enumerate(pairwise(points), 1):
            if start is not None and end is not None:
                painter.setPen(_faded(theme.AMBER, 0.15 + 0.85 * age / len(points)))
                painter.drawLine(start, end)
        if not points or points[-1] is None:
            self._caption(
                painter, glass, "Eye not seen" if points else "No gaze samples", theme.RED
            )
            return
        # Gaze beyond the edge is drawn at the edge, so that the operator sees which way it went.
        x = max(glass.left(), min(glass.right(), points[-1].x()))
        y = max(glass.top(), min(glass.bottom(), points[-1].y()))
        painter.setPen(QColor("black"))
        painter.setBrush(QColor(theme.AMBER))
        painter.drawEllipse(QPointF(x, y), 4, 4)
        text = "gaze {:+.1f}°, {:+.1f}°".format(*self._trail[-1])
        self._caption(painter, glass, text, theme.MUTED)

    def _draw_touches(self, painter: QPainter) -> None:
        for press in self._state.presses:
            fresh = max(0.0, min(1.0, 1 - (self._now_s - press.t) / _PRESS_FADES_S))
            centre, radius = self.at(press.x_deg, press.y_deg), 3 + 5 * fresh
            colour = _faded(theme.RED if press.missed else theme.AMBER, 0.5 + 0.5 * fresh)
            painter.setPen(QPen(colour, 2) if press.missed else QPen(QColor("black")))
            painter.setBrush(colour)
            if press.missed:
                for arm in (QPointF(radius, radius), QPointF(radius, -radius)):
                    painter.drawLine(centre - arm, centre + arm)
            else:
                painter.drawEllipse(centre, radius, radius)
        if finger := self._state.finger:
            painter.setPen(QPen(QColor("white"), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawEllipse(self.at(finger.x_deg, finger.y_deg), 13, 13)

    def _caption(
        self,
        painter: QPainter,
        glass: QRectF,
        text: str,
        colour: str,
        edge: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignBottom,
    ) -> None:
        font = painter.font()
        font.setPixelSize(11)
        painter.setFont(font)
        painter.setPen(QColor(colour))
        painter.drawText(glass.adjusted(6, 4, -6, -4), edge, text)
