"""Which presses of a key are meant as commands."""

from collections.abc import Container

_TYPING_S = 0.7


class Keyboard:
    """One press is one command. A held key is not more, and a typed sentence is none.

    Text can arrive by mistake: a note begun without its key, or typing meant for the window that
    had the focus until the console opened. Letters in it would give rewards and end the session.
    """

    def __init__(self, commands: Container[str]) -> None:
        self._commands = commands
        self._released = "", 0.0
        self._typed_s: float | None = None

    def release(self, key: str, stamp_s: float) -> None:
        """Note that a key came up. Stamps are the desktop's, so a slow console does not matter."""
        self._released = key, stamp_s

    def is_repeat(self, key: str, stamp_s: float) -> bool:
        """X11 repeats a key as a release and a press at one instant. Qt can miss that."""
        return (key, stamp_s) == self._released

    def is_typing(self, key: str, stamp_s: float, open_for_s: float) -> bool:
        """Take a press. Typing begins with a key that is no command, and ends with a pause."""
        lately = self._typed_s is not None and 0 <= stamp_s - self._typed_s < _TYPING_S
        typing = lately or key not in self._commands or open_for_s < _TYPING_S
        self._typed_s = stamp_s if typing else None
        return typing
