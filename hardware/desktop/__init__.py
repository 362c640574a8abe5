"""All that differs between desktops: the animal's window, touches on it, and the terminal's keys.

Code for Windows reaches its libraries through `DLLS`, so that a test anywhere can replace them.
"""

import ctypes
import sys

DLLS = ctypes.LibraryLoader(getattr(ctypes, "WinDLL", ctypes.CDLL))
"""Windows's libraries. Not `ctypes.windll`, on whose functions pyglet sets its own types."""
_PER_MONITOR_AWARE_V2 = ctypes.c_void_p(-4)


def use_true_pixels() -> None:
    """Have this process see the monitors unscaled. Call it before pyglet loads."""
    if sys.platform == "win32":
        DLLS.user32.SetProcessDpiAwarenessContext(_PER_MONITOR_AWARE_V2)
