"""What the animal's window needs of the desktop, added to the pyglet window that PsychoPy opens."""

import sys
from collections.abc import Callable, Sequence
from string import ascii_lowercase, digits
from typing import Any

from hardware.desktop.layout import Area, WindowState
from hardware.errors import DeviceError
from hardware.signals import TouchKind

_LEFT_BUTTON = 1
KEYS = {
    "space": (0x20, 0x20),
    "left": (0xFF51, 0x25),
    "up": (0xFF52, 0x26),
    "right": (0xFF53, 0x27),
    "down": (0xFF54, 0x28),
    "lshift": (0xFFE1, 0xA0),
    "rshift": (0xFFE2, 0xA1),
} | {key: (ord(key), ord(key.upper())) for key in ascii_lowercase + digits}
"""The keys that can stand in for a lever, with their codes under X11 and Windows."""


def monitors(display: Any = None) -> list[Area]:
    """The monitors as they are now, in true pixels, numbered as PsychoPy numbers them."""
    import pyglet

    display = display or pyglet.canvas.get_display()
    display._screens = None  # pyglet would keep its first answer
    return [Area(each.x, each.y, each.width, each.height) for each in display.get_screens()]


class AnimalWindow:
    """A mixin for pyglet's window. By itself it serves a desktop that has no subclass."""

    # These are pyglet's.
    display: Any
    context: Any
    width: int
    height: int
    dispatch_events: Callable[[], None]
    get_location: Callable[[], tuple[int, int]]

    on_touch: Callable[[TouchKind, int, int, float | None], None]
    """Takes pixels from the bottom left, and how many seconds ago, if the system says."""
    event_age_s: float | None = None
    """How long ago the mouse event that is being handled happened."""

    def take_touches(self) -> None:
        """Pass each contact to `on_touch`. PsychoPy's own handlers would miss a quick tap."""

        def report(kind: TouchKind, x: int, y: int, buttons: int) -> None:
            if buttons & _LEFT_BUTTON:
                self.on_touch(kind, x, y, self.event_age_s)

        self.on_mouse_press = lambda x, y, button, _: report("down", x, y, button)
        self.on_mouse_drag = lambda x, y, _dx, _dy, buttons, _: report("move", x, y, buttons)
        self.on_mouse_release = lambda x, y, button, _: report("up", x, y, button)

    def activate(self) -> None:
        """Do nothing: pyglet would take the keyboard from the operator."""

    def event_socket(self) -> int | None:
        """A descriptor that becomes readable with the next event, if waiting on one is safe now."""
        return None

    def state(self) -> WindowState:
        """Ask the desktop where the window is, and what is over it."""
        area = Area(*self.get_location(), self.width, self.height)
        return WindowState(area, (), monitors(self.display))

    def keep_awake(self) -> None:
        """Put off the screen saver and the monitor's sleep."""

    def key_is_down(self, key: str) -> bool:
        """Whether one of `KEYS` is held, whichever window has the keyboard."""
        raise DeviceError("A key can be an input only on Linux and Windows. Use a simulated pin.")

    def swap_waits(self) -> Sequence[Callable[[], object]]:
        """Ways to wait until a swap has reached the screen, the likeliest to be right first."""
        return [no_wait]


def install_window_class() -> None:
    """Make the pyglet windows of this process `AnimalWindow`s."""
    import pyglet.window

    mixin: type[AnimalWindow] = AnimalWindow
    if sys.platform == "linux":
        from hardware.desktop.x11 import X11Window

        mixin = X11Window
        # A window manager would choose the monitor itself, and give the window the keyboard.
        pyglet.options["xlib_fullscreen_override_redirect"] = True
    elif sys.platform == "win32":
        from hardware.desktop.win32 import Win32Window

        mixin = Win32Window
    pyglet.window.Window = type("Window", (mixin, pyglet.window.Window), {})


def no_wait() -> None:
    """The wait for a driver that blocks in the swap itself."""
