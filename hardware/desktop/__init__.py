"""All that differs between desktops: the animal's window, touches on it, and the terminal's keys.

Code for Windows reaches its libraries through `DLLS`, so that a test anywhere can replace them.
"""

import ctypes
import sys

from hardware.desktop.window import AnimalWindow

DLLS = ctypes.LibraryLoader(getattr(ctypes, "WinDLL", ctypes.CDLL))
"""Windows's libraries. Not `ctypes.windll`, on whose functions pyglet sets its own types."""
_PER_MONITOR_AWARE_V2 = ctypes.c_void_p(-4)


def use_true_pixels() -> None:
    """Have this process see the monitors unscaled. Call it before pyglet loads."""
    if sys.platform == "win32":
        DLLS.user32.SetProcessDpiAwarenessContext(_PER_MONITOR_AWARE_V2)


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
