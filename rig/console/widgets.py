"""The small widgets and layouts that all the windows are made of."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from textwrap import shorten

from PyQt6 import QtWidgets
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor, QLinearGradient, QPalette
from PyQt6.QtWidgets import QBoxLayout, QLayout, QListWidget, QSizePolicy, QWidget

from rig.console import theme

_LONGEST_MESSAGE = 400
"""In characters. Only the log has the whole of a longer one."""
Part = QWidget | QLayout | tuple[QWidget | QLayout, int]
"""A widget or a layout, alone or with its stretch."""


class Box(QBoxLayout):
    """A row or a column of parts. `hbox` and `vbox` make one."""

    def __init__(self, direction: QBoxLayout.Direction, *parts: Part, gap: int = -1) -> None:
        super().__init__(direction)
        self.setSpacing(gap)  # -1 inherits it
        self.add(*parts)

    def add(self, *parts: Part) -> None:
        for each in parts:
            part, stretch = each if isinstance(each, tuple) else (each, 0)
            if isinstance(part, QLayout):
                self.addLayout(part, stretch)
            else:
                self.addWidget(part, stretch)


hbox = partial(Box, QBoxLayout.Direction.LeftToRight)
vbox = partial(Box, QBoxLayout.Direction.TopToBottom)


def grid(widgets: Iterable[QWidget], across: int) -> QtWidgets.QGridLayout:
    made = QtWidgets.QGridLayout()
    for number, widget in enumerate(widgets):
        made.addWidget(widget, *divmod(number, across))
    return made


def button(text: str, action: Callable[[], object], style: str = "") -> QtWidgets.QPushButton:
    """It never has the focus, so Space and Enter cannot press it by accident."""
    made = QtWidgets.QPushButton(text)
    made.setObjectName(style)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.clicked.connect(lambda: action())
    return made


class Label(QtWidgets.QLabel):
    """Plain text, never markup. If it `shrinks` or `wraps`, it cannot widen its window."""

    def __init__(
        self, text: str = "", style: str = "", *, shrinks: bool = False, wraps: bool = False
    ) -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setObjectName(style)
        if shrinks or wraps:
            self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setWordWrap(wraps)

    def put(self, text: str, colour: str) -> None:
        self.setText(text)
        palette = self.palette()
        palette.setColor(QPalette.ColorRole.WindowText, QColor(colour))
        self.setPalette(palette)


class TextBox(QtWidgets.QPlainTextEdit):
    """Text to read, which never takes the keys."""

    def __init__(self) -> None:
        super().__init__()
        self.setReadOnly(True)
        self.setMinimumHeight(30)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)


class Scroller(QtWidgets.QScrollArea):
    """Scrolls its widget if that is too tall, and never takes the keys."""

    def __init__(self, content: QWidget | None = None) -> None:
        super().__init__()
        self.setWidget(content)
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)


class StyledFrame(QtWidgets.QFrame):
    """A layout as a widget. Its margins are left, top, right and bottom."""

    def __init__(self, layout: QLayout, style: str = "", margins: Sequence[int] = (0,) * 4) -> None:
        super().__init__()
        self.setObjectName(style)
        self.setLayout(layout)
        layout.setContentsMargins(*margins)


class Card(StyledFrame):
    """Something under a heading, which has `tools` beside it. What is `below` does not stretch."""

    def __init__(
        self, heading: str, content: QWidget | QLayout, *below: Part, tools: Iterable[QWidget] = ()
    ) -> None:
        self.heading = Label(heading, "heading", wraps=True)
        self.top = hbox((self.heading, 1), *tools)
        super().__init__(vbox(self.top, (content, 1), *below, gap=3), "card", (10, 6, 10, 6))


class Tile(Card):
    """One figure, and a remark under it."""

    def __init__(self, heading: str, *below: Part) -> None:
        self._figure, self._remark = Label("", "figure"), Label("", "muted", wraps=True)
        self._remark.setAlignment(Qt.AlignmentFlag.AlignTop)
        super().__init__(heading, vbox(self._figure, (self._remark, 1), *below, gap=0))

    def put(self, figure: str, remark: str) -> None:
        self._figure.setText(figure)
        self._remark.setText(remark)


class Banner(StyledFrame):
    """Lines across the window, which take no room while there are none."""

    def __init__(self, style: str, *answers: QWidget) -> None:
        self.text = Label(wraps=True)
        super().__init__(hbox((self.text, 1), *answers), style, (12, 4, 6, 4))
        self.hide()

    def put(self, lines: Sequence[str]) -> None:
        self.setVisible(bool(lines))
        self.text.setText("\n".join(shorten(line, _LONGEST_MESSAGE) for line in lines))


class Bars(QListWidget):
    """Lines of text, each over a bar."""

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # a figure ends each line
        self.setSpacing(1)

    def add(self, text: str, share: float, colour: str, *, bold: bool = False) -> None:
        """Add a line, whose bar fills this share of the width."""
        bar = QLinearGradient(share - 0.001, 0, share, 0)
        bar.setCoordinateMode(QLinearGradient.CoordinateMode.ObjectMode)
        bar.setStops([(0, theme.faded(colour, 0.5)), (1, QColor(theme.RAISED))])
        font = self.font()
        font.setBold(bold)
        item = QtWidgets.QListWidgetItem(text, self)
        item.setBackground(bar)
        item.setFont(font)
