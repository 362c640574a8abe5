"""An attempt along its time: scenes, pointers, inputs, outputs, fluid and marks."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QPolygonF
from PyQt6.QtWidgets import QWidget

from hardware.pointers import POINTERS, TOUCH
from hardware.signals import Touch
from rig import events as ev
from rig.console import theme
from rig.console.playback import Clip
from rig.engine.inputs import as_input
from rig.session.pulses import fired_pulses

Span = tuple[float, float, str]
_LEFT_PX, _RIGHT_PX = 70, 12
_MARKS_PX, _AXIS_PX = 30, 18
_LANE_PX, _CHANNEL_PX = 20, 38
_TICKS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300)


def _lanes(clip: Clip) -> Iterator[tuple[str, str, list[Span]]]:
    """Each lane of things that last: its name, colour and spans."""
    events, end_s = clip.events, clip.span_s[1]
    names = {e.scene: [s.name for s in e.stimuli] for e in events if isinstance(e, ev.Show)}
    flips = [(e.t, ", ".join(names.get(e.scene, ()))) for e in events if isinstance(e, ev.Flipped)]
    yield "screen", theme.BLUE, _lasting(flips, end_s)
    if TOUCH.name in clip.setup.protocol.pointers:
        given = map(as_input, (each for each in events if isinstance(each, ev.InputRecord)))
        touches = [(t.time_s, "" if t.kind == "up" else " ") for t in given if isinstance(t, Touch)]
        yield TOUCH.name, theme.AMBER, _lasting(touches, end_s)
    pulses = list(fired_pulses(events))
    for name in clip.setup.protocol.outputs:
        yield name, theme.PINK, [(p.t, p.t + p.duration_s, "") for p in pulses if p.output == name]
    if sounds := [each for each in events if isinstance(each, ev.Tone | ev.Noise)]:
        yield "sound", theme.PINK, [(e.t, e.t + e.duration_s, ev.name_of(e)) for e in sounds]
    rewards = (each for each in events if isinstance(each, ev.Reward))
    flows = [(e.t, e.t + e.duration_s, f"{e.ml:g} mL {e.line or ''}".strip()) for e in rewards]
    yield "fluid", theme.GREEN, flows


def _traces(clip: Clip) -> Iterator[tuple[str, np.ndarray]]:
    """The name of each pointer and input, and its rows of time and one or two values."""
    start_s, end_s = clip.span_s
    offset = np.array([0, *clip.at(end_s).offset_deg])
    for name, rows in clip.paths.items():
        if len(rows):
            yield name, rows + offset if POINTERS[name].is_eye else rows
    for name, rows in clip.inputs.items():  # a value stands until the next
        times = np.append(rows[:, 0].clip(start_s).repeat(2)[1:], end_s)
        yield name, np.column_stack([times, rows[:, 1].repeat(2)])


def _lasting(changes: Sequence[tuple[float, str]], end_s: float) -> list[Span]:
    return [(a, b, text) for (a, text), (b, _) in pairwise([*changes, (end_s, "")]) if text]


def _marks(events: Iterable[ev.Event]) -> Iterator[tuple[float, str, str]]:
    for event in events:
        match event:
            case ev.Mark():
                yield event.t, str(event.values.get("slide", event.name)), theme.TEXT
            case ev.FixationAcquired() | ev.Choice() | ev.Miss():
                yield event.t, ev.name_of(event).removeprefix("fixation_"), theme.AMBER
            case ev.Response() if event.name:
                yield event.t, f"{event.name}: {event.value}", theme.AMBER
            case ev.Outcome(outcome=outcome):
                yield event.t, outcome, theme.GREEN if outcome == "reward" else theme.MUTED
            case ev.Abort():
                yield event.t, event.result, theme.RED
            case ev.Alarm():
                yield event.t, "alarm", theme.RED


class Timeline(QWidget):
    """`put` gives it an attempt. A click or a drag gives a time."""

    scrubbed = pyqtSignal(float)

    def put(self, clip: Clip) -> None:
        self._clip = clip
        self._drawn = QPixmap()
        self._lanes, self._traces = list(_lanes(clip)), dict(_traces(clip))
        channels = sum(rows.shape[1] - 1 for rows in self._traces.values())
        lanes_px = _LANE_PX * len(self._lanes) + _CHANNEL_PX * channels
        self.setFixedHeight(_MARKS_PX + lanes_px + _AXIS_PX)

    def move_to(self, t: float) -> None:
        self._t = t
        self.update()

    def x_of(self, t: float) -> float:
        """Where in the widget a time is. One outside the clip is at its edge."""
        return float(np.interp(t, self._clip.span_s, (_LEFT_PX, self.width() - _RIGHT_PX)))

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event:
            span_s = self._clip.span_s
            self.scrubbed.emit(np.interp(event.position().x(), [*map(self.x_of, span_s)], span_s))

    mouseMoveEvent = mousePressEvent

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self._drawn.deviceIndependentSize().toSize() != self.size():
            self._drawn = QPixmap(self.size() * self.devicePixelRatio())
            self._drawn.setDevicePixelRatio(self.devicePixelRatio())
            self._drawn.fill(QColor(theme.CARD))
            with QPainter(self._drawn) as painter:
                self._draw(painter)
        x = self.x_of(self._t)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._drawn)
            painter.setPen(QPen(QColor("white"), 2))
            painter.drawLine(QLineF(x, _MARKS_PX - 2, x, self.height() - _AXIS_PX))

    def _draw(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(theme.small_font())
        top, bottom = _MARKS_PX, self.height() - _AXIS_PX
        zero_s, end_s = self._clip.row["start_s"], self._clip.span_s[1]
        step_s = next((each for each in _TICKS_S if end_s - zero_s < 12 * each), 3600)
        for t in np.arange(0, end_s - zero_s, step_s).tolist():
            x = self.x_of(zero_s + t)
            painter.setPen(QColor(theme.RAISED))
            painter.drawLine(QLineF(x, top, x, bottom + 3))
            _write(painter, x - 3, bottom + 2, f"{t:g} s")
        for name, colour, spans in self._lanes:
            _write(painter, 0, top + 2, name)
            limit = self.width()
            for start_s, end_s, text in reversed(spans):
                left, right = self.x_of(start_s), self.x_of(end_s)
                box = QRectF(left, top + 2, max(2, right - left - 1), _LANE_PX - 4)
                painter.fillRect(box, QColor(colour).darker(170))
                if name == "fluid":  # a reward is too brief to hold its label
                    width = painter.fontMetrics().horizontalAdvance(text) + 6
                    left = limit = min(int(left), limit - width)
                    box.setWidth(width)
                _write(painter, left + 4, top + 2, text, theme.TEXT, box.width() - 4)
            top += _LANE_PX
        for name, rows in self._traces.items():
            top += self._draw_trace(painter, name, rows, top)
        free_px = [0.0, 0.0]
        for t, text, colour in _marks(self._clip.events):
            x = self.x_of(t)
            width = painter.fontMetrics().horizontalAdvance(text) + 8
            left = min(x + 3, self.width() - width)
            line = int(free_px[0] > x)
            painter.setPen(QPen(QColor(colour), 1, Qt.PenStyle.DotLine))
            painter.drawLine(QLineF(x, 14 * line + 2, x, bottom))
            if free_px[line] <= x:
                _write(painter, left, 14 * line, text, colour, width)
                free_px[line] = left + width

    def _draw_trace(self, painter: QPainter, name: str, rows: np.ndarray, top: int) -> int:
        """Draw an input's value, or a pointer's x and y. Returns the height taken."""
        sizes, is_pointer = np.abs(rows[:, 1:]), rows.shape[1] > 2
        height = _CHANNEL_PX * sizes.shape[1]
        reach = float(np.ceil(np.percentile(sizes[np.isfinite(sizes)].tolist() or [1], 98))) or 1
        _write(painter, 0, top + 4, name)
        _write(painter, 0, top + 20, f"±{reach:g}{'°' if is_pointer else ''}")
        rows = rows[:: max(1, len(rows) // (3 * self.width()))]
        x = np.interp(rows[:, 0], self._clip.span_s, (_LEFT_PX, self.width() - _RIGHT_PX))
        for number, values in enumerate(rows[:, 1:].T):
            colour = (theme.AMBER, theme.PINK)[number]
            if is_pointer:
                _write(painter, 12 * number, top + 36, "xy"[number], colour)
            y = top + (height / 2 - 3) * (1.1 - (values / reach).clip(-1, 1))
            painter.setPen(QColor(colour))
            for run in np.split(np.column_stack([x, y]), np.flatnonzero(np.isnan(values))):
                seen = run[np.isfinite(run[:, 1])].tolist()
                painter.drawPolyline(QPolygonF([QPointF(*point) for point in seen]))
        return int(height)


def _write(
    painter: QPainter, x: float, y: float, text: str, colour: str = theme.MUTED, room: float = 64
) -> None:
    painter.setPen(QColor(colour))
    fitted = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(room))
    painter.drawText(QPointF(x, y + 12), fitted)
