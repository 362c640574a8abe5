"""The small widgets that the panels are made of."""

from collections.abc import Callable, Sequence
from textwrap import shorten

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor, QLinearGradient, QPalette
from PyQt6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from rig.console import theme

_LONGEST_MESSAGE = 400
"""In characters. Only the log has the whole of a longer one."""
Part = QWidget | QLayout


def label(text: str = "", style: str = "", *, shrinks: bool = False) -> QLabel:
    """Plain text, never markup. One that `shrinks` cannot push the window onto another monitor."""
    made = QLabel(text)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setObjectName(style)
    if shrinks:
        made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return made


def wrapping(style: str = "") -> QLabel:
    """A label that takes more lines where it has too little width."""
    made = label("", style, shrinks=True)
    made.setWordWrap(True)
    return made


def set_text(shown: QLabel, text: str, colour: str) -> None:
    """Set a label's text and colour."""
    shown.setText(text)
    palette = shown.palette()
    palette.setColor(QPalette.ColorRole.WindowText, QColor(colour))
    shown.setPalette(palette)


def button(text: str, action: Callable[[], None], style: str = "") -> QPushButton:
    """It never has the focus, so Space and Enter cannot press it by accident."""
    made = QPushButton(text)
    made.setObjectName(style)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.clicked.connect(lambda: action())
    return made


def scrolling(content: QWidget) -> QScrollArea:
    """An area that scrolls a widget if it is too tall, and never takes the keys."""
    made = QScrollArea()
    made.setWidget(content)
    made.setWidgetResizable(True)
    made.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return made


def fill(layout: QBoxLayout, *parts: Part | tuple[Part, int], tight: bool = False) -> QBoxLayout:
    """Add parts to a row or a column, each alone or with its stretch. `tight` leaves no margin."""
    if tight:
        layout.setContentsMargins(0, 0, 0, 0)
    for each in parts:
        part, stretch = each if isinstance(each, tuple) else (each, 0)
        if isinstance(part, QLayout):
            layout.addLayout(part, stretch)
        else:
            layout.addWidget(part, stretch)
    return layout


class Card(QFrame):
    """A panel under a heading. More can be added to `top`, beside the heading, and to `body`."""

    def __init__(self, heading: str, content: QWidget | None = None) -> None:
        super().__init__()
        self.setObjectName("card")
        self.heading = label(heading, "heading", shrinks=True)
        self.top = fill(QHBoxLayout(), (self.heading, 1))
        self.body = fill(QVBoxLayout(self), self.top)
        self.body.setContentsMargins(10, 6, 10, 6)
        self.body.setSpacing(3)
        if content is not None:
            self.body.addWidget(content, 1)


class Tile(Card):
    """One figure, and a remark under it."""

    def __init__(self, heading: str) -> None:
        super().__init__(heading)
        self._figure, self._remark = label("", "figure"), wrapping("muted")
        self._remark.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.body.setSpacing(0)
        fill(self.body, self._figure, (self._remark, 1))

    def put(self, figure: str, remark: str) -> None:
        """Show these."""
        self._figure.setText(figure)
        self._remark.setText(remark)


class Banner(QFrame):
    """Lines across the window, which take no room while there are none."""

    def __init__(self, style: str, *answers: QWidget) -> None:
        super().__init__()
        self.setObjectName(style)
        self.text = wrapping()
        row = fill(QHBoxLayout(self), (self.text, 1), *answers)
        row.setContentsMargins(12, 4, 6, 4)
        self.hide()

    def put(self, lines: Sequence[str]) -> None:
        """Show these, wrapped."""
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
        item = QListWidgetItem(text, self)
        item.setBackground(bar)
        item.setFont(font)
