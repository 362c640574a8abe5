"""What the console, the viewer and the calibration's window share: a heading, and single keys."""

import time
from math import inf

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QKeyEvent
from PyQt6.QtWidgets import QWidget

from rig.console.widgets import Label, Part, hbox, vbox

_TYPING_S = 0.7
_MODIFIER = Qt.KeyboardModifier
SHORTCUT = _MODIFIER.ControlModifier | _MODIFIER.AltModifier | _MODIFIER.MetaModifier


class KeyedWindow(QWidget):
    """A window in which one press is one command. A held key is not more, and a sentence is none.

    Text can arrive by mistake: a note begun without its key, or typing meant for the window that
    had the focus until this one opened. Letters in it would give rewards and end the session.
    Presses are timed by the desktop's stamps, so a slow window does not matter.
    """

    def __init__(self, title: str, name: Label, simulated: bool) -> None:
        super().__init__()
        self.setWindowTitle(title)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.about = Label("", "muted", shrinks=True)
        self.names = hbox(name, (self.about, 1))
        if simulated:
            self.names.insertWidget(1, Label("SIMULATED", "simulated"))
        self._released = 0, 0
        self._typed_s = -inf

    def stack(self, *parts: Part) -> None:
        """Fill the window from the top. Whatever it shows, it never grows onto another monitor."""
        self.setLayout(whole := vbox(*parts))
        whole.setSizeConstraint(whole.SizeConstraint.SetNoConstraint)
        whole.setContentsMargins(10, 8, 10, 8)
        self.setMinimumSize(640, 480)
        self._opened_s = time.monotonic()

    def keyReleaseEvent(self, event: QKeyEvent | None) -> None:
        if event:
            self._released = event.key(), event.timestamp()

    def is_held(self, event: QKeyEvent) -> bool:
        """X11 repeats a key as a release and a press at one instant. Qt can miss that."""
        return event.isAutoRepeat() or (event.key(), event.timestamp()) == self._released

    def is_typing(self, event: QKeyEvent, is_command: bool) -> bool:
        """Take a press. Typing begins with a key that is no command, and ends with a pause."""
        stamp_s = event.timestamp() / 1000
        lately = 0 <= stamp_s - self._typed_s < _TYPING_S
        typing = lately or not is_command or time.monotonic() - self._opened_s < _TYPING_S
        self._typed_s = stamp_s if typing else -inf
        return typing
