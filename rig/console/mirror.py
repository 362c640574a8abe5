"""The animal's screen, with what the animal must never see: windows and pointers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from math import isfinite
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF, QRegion
from PyQt6.QtWidgets import QWidget

from hardware.display.painting import paint
from hardware.pointers import GAZE, JOYSTICK, POINTERS, TOUCH
from hardware.scene import Dots, Point, Stimulus
from rig.console import theme
from rig.console.screen_state import ScreenState
from rig.console.theme import faded
from rig.errors import UserError
from rig.session.kept_files import KeptFiles

_TRAIL_POINTS = 120
_GRID_DEG = 5
_MOUSE_MS = 10
_BELOW = Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom
_TRAIL_COLOURS = {GAZE: theme.AMBER, JOYSTICK: theme.PINK, TOUCH: theme.TEXT}


class Mirror(QWidget):
    """Drawn to scale, by the tangent, as the animal's screen is."""

    pointed = pyqtSignal(float, float)
    """Where the mouse is, in degrees: at most 100 times a second, and always where it stops."""

    def __init__(self, state: ScreenState, folder: Path) -> None:
        super().__init__()
        self.setMinimumSize(200, 120)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._state, self._now_s = state, 0.0
        self._screen = state.setup.rig.screen
        self._files = KeptFiles(folder, state.setup)
        self._mouse = QPointF()
        self._pinned = self._zoomed = False
        self._mouse_timer = QTimer(self)
        self._mouse_timer.setSingleShot(True)
        self._mouse_timer.timeout.connect(self._point)
        self._shown: object = None
        self._painted: tuple[object, QImage] = None, QImage()

    def put(self, state: ScreenState, now_s: float) -> None:
        """Show this moment. It is painted only if it looks different from the last."""
        self._state, self._now_s = state, now_s
        stimuli = [(each, each.moves * frame) for each, frame in state.drawn(now_s)]
        windows = [(state.placed(each, now_s), kept) for each, kept in state.watched.items()]
        trails = [trail.tobytes() for trail in state.trails.values()]
        shown = stimuli, windows, trails, [*state.presses], [*state.misses], [*self._captions()]
        if (state.scene, shown) != self._shown:
            self._shown = state.scene, shown
            self.update()

    def zoom(self) -> None:
        """Double the scale, or go back."""
        self._zoomed = not self._zoomed
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event and not self._pinned:
            self._mouse = event.position()
            if not self._mouse_timer.isActive():
                self._mouse_timer.start(_MOUSE_MS)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        """A right click holds the place, so that the mouse can go to a button, or lets it go."""
        if event and event.button() == Qt.MouseButton.RightButton and self.hasMouseTracking():
            self._pinned = not self._pinned
        self.mouseMoveEvent(event)

    def _point(self) -> None:
        """The inverse of `at`, but never off the screen."""
        from_centre = self._mouse.x() - self.width() / 2, self.height() / 2 - self._mouse.y()
        half_px = np.divide(self._screen.size_px, 2)
        x_px, y_px = np.divide(from_centre, self._scale()).clip(-half_px, half_px).tolist()
        self.pointed.emit(*(round(each, 3) for each in self._screen.px_to_deg(x_px, y_px)))

    def _scale(self) -> float:
        width, height = self._screen.size_px
        return min(self.width() / width, self.height() / height) * (2 if self._zoomed else 1)

    def at(self, x_deg: float, y_deg: float) -> QPointF:
        """Where in the widget a place on the animal's screen is."""
        x, y = self._screen.deg_to_px(max(-85, min(85, x_deg)), max(-85, min(85, y_deg)))
        scale = self._scale()
        return QPointF(self.width() / 2 + scale * x, self.height() / 2 - scale * y)

    def _polygon(self, corners: Iterable[Point]) -> QPolygonF:
        return QPolygonF([self.at(*corner) for corner in corners])

    def paintEvent(self, event: QPaintEvent | None) -> None:
        state, drawn = self._state, self._state.drawn(self._now_s)
        image = self._scene_image(drawn)
        corner = QPointF(self.width() - image.width(), self.height() - image.height()) / 2
        glass = QRectF(image.rect()).translated(corner).intersected(QRectF(self.rect()))
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.CARD))
            painter.drawImage(corner, image)
            self._draw_grid(painter, glass, [each for each, _ in drawn])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(theme.small_font())
            painter.setPen(faded(theme.MUTED, 0.5))
            for shown, _ in drawn:
                if isinstance(shown, Dots) or shown.hole:  # their apertures are hard to see
                    painter.drawPolygon(self._polygon(shown.outline()))
            windows = [each for each in state.scene if each.has_window or each.shape == "bar"]
            for stimulus in dict.fromkeys([*windows, *state.watched]):
                self._draw_window(painter, stimulus)
            self._draw_presses(painter)
            for kind, colour in _TRAIL_COLOURS.items():
                if kind.name in state.setup.protocol.pointers:
                    self._draw_trail(painter, glass, state.trails[kind.name], colour)
            for row, (text, highlight) in enumerate(self._captions()):
                box = QRectF(3, 3 + 17 * row, painter.fontMetrics().horizontalAdvance(text) + 8, 16)
                painter.fillRect(box, QColor(highlight) if highlight else faded(theme.CARD, 0.7))
                painter.setPen(QColor("black" if highlight else theme.MUTED))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)

    def _scene_image(self, drawn: list[tuple[Stimulus, int]]) -> QImage:
        refresh_hz = self._state.refresh_hz
        width_px = round(self._scale() * self._screen.size_px[0])
        scene = tuple(each for each, _ in drawn)
        ages_s = [each.moves * frame / refresh_hz for each, frame in drawn]
        if (key := (scene, ages_s, width_px)) != self._painted[0]:
            scene = tuple(map(self._from_its_file, scene))
            pixels = paint(scene, self._screen, ages_s, refresh_hz, width_px)
            size = width_px, len(pixels), 3 * width_px
            self._painted = key, QImage(pixels.tobytes(), *size, QImage.Format.Format_RGB888).copy()
        return self._painted[1]

    def _from_its_file(self, stimulus: Stimulus) -> Stimulus:
        if stimulus.file:
            with suppress(UserError):  # it is then drawn crossed out
                return stimulus._replace(source=str(self._files.find(stimulus.file)))
        return stimulus

    def _draw_grid(self, painter: QPainter, glass: QRectF, stimuli: list[Stimulus]) -> None:
        """It goes behind the stimuli."""
        free = QRegion(glass.toRect())
        for stimulus in stimuli:
            free -= QRegion(self._polygon(stimulus.outline()).toPolygon())
        painter.setClipRegion(free)
        painter.setPen(faded(theme.MUTED, 0.14))
        for degrees in range(-60, 61, _GRID_DEG):
            crossing = self.at(degrees, degrees)
            painter.drawLine(QLineF(crossing.x(), 0, crossing.x(), self.height()))
            painter.drawLine(QLineF(0, crossing.y(), self.width(), crossing.y()))
        painter.setClipping(False)

    def _draw_window(self, painter: QPainter, stimulus: Stimulus) -> None:
        """Blue while it is waited for or kept, green with the pointer in it, solid if kept."""
        state = self._state
        window = state.placed(stimulus, self._now_s)
        inside = any(window.contains(*each) for each in state.judged_places(stimulus))
        kept = state.watched.get(stimulus)
        colour = theme.GREEN if inside else theme.MUTED if kept is None else theme.BLUE
        style = Qt.PenStyle.SolidLine if kept else Qt.PenStyle.DashLine
        painter.setPen(QPen(QColor(colour), 2 if inside else 1, style))
        painter.drawPolygon(outline := self._polygon(window.window_outline()))
        if stimulus not in state.scene:
            under = outline.boundingRect().adjusted(-100, 0, 100, 26)
            painter.drawText(under, _BELOW, f"{stimulus.name} (unseen)")

    def _draw_presses(self, painter: QPainter) -> None:
        """A dot for each, or a cross for a miss. The older ones are fainter."""
        for age, press in enumerate(reversed(self._state.presses)):
            centre = self.at(press.x_deg, press.y_deg)
            missed = press in self._state.misses
            colour = faded(theme.RED if missed else theme.AMBER, max(0.4, 1 - age / 4))
            painter.setPen(QPen(colour, 2) if missed else QPen(QColor("black")))
            painter.setBrush(colour)
            if missed:
                for arm in (QPointF(5, 5), QPointF(5, -5)):
                    painter.drawLine(centre - arm, centre + arm)
            else:
                painter.drawEllipse(centre, 6, 6)

    def _draw_trail(self, painter: QPainter, glass: QRectF, trail: np.ndarray, colour: str) -> None:
        """A fading line that ends in a dot."""
        thinned = trail[:: -max(1, len(trail) // _TRAIL_POINTS)][::-1]
        points = [self.at(x, y) if isfinite(x + y) else None for x, y in thinned.tolist()]
        for age, (start, end) in enumerate(pairwise(points), 1):
            if start is not None and end is not None:
                painter.setPen(faded(colour, 0.15 + 0.85 * age / len(points)))
                painter.drawLine(start, end)
        if points and points[-1] is not None:
            # One beyond the edge is drawn at the edge, so that the operator sees which way it went.
            x = max(glass.left(), min(glass.right(), points[-1].x()))
            y = max(glass.top(), min(glass.bottom(), points[-1].y()))
            painter.setPen(QColor("black"))
            painter.setBrush(QColor(colour))
            painter.drawEllipse(QPointF(x, y), 4, 4)

    def _captions(self) -> Iterator[tuple[str, str | None]]:
        """What to say of each pointer, input and output, and a colour if it should stand out."""
        state, setup = self._state, self._state.setup
        yield f"grid {_GRID_DEG}°", None
        if any(state.offset_deg):
            yield "offset {:+z.1f}°, {:+z.1f}°".format(*state.offset_deg), None
        for name in setup.protocol.pointers:
            kind, trail = POINTERS[name], state.trails[name]
            if kind.streams and not len(trail):
                yield f"No {name} samples", theme.RED
            elif kind.is_eye and np.isnan(trail[-1]).any():
                yield "Eye not seen", theme.RED
            elif not kind.presses:
                yield (
                    "{} {:+z.1f}°, {:+z.1f}°".format(name, *state.pointers.get(name, (0, 0))),
                    None,
                )
        if self._pinned:
            yield "pinned", theme.AMBER
        for name, level in state.levels.items():
            if not setup.rig.inputs[name].analogue:
                yield (f"{name} down", theme.AMBER) if level else (f"{name} up", None)
            elif not (setup.rig.joystick and name in setup.rig.joystick.axes):
                yield f"{name} {level:+.2f}", None
        for name in setup.protocol.outputs:
            on = state.is_on(name, self._now_s)
            yield (f"{name} on", theme.PINK) if on else (f"{name} off", None)
