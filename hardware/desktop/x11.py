"""The animal's window under X11, and under Wayland through Xwayland."""

import time
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_int64, c_uint, c_ulong, create_string_buffer
from typing import Any

from pyglet.gl import glx, glxext_arb
from pyglet.libs.x11 import xlib

from hardware.desktop.layout import Area, WindowState
from hardware.desktop.window import KEYS, AnimalWindow, monitors, no_wait

_POINTER_EVENTS = xlib.ButtonPress, xlib.ButtonRelease, xlib.MotionNotify
_OLDEST_EVENT_MS = 60_000


class X11Window(AnimalWindow):
    """The animal's window on X11. It never takes focus, and in full screen it is unmanaged."""

    # These are pyglet's.
    _x_display: Any
    _window: int
    _get_root: Callable[[], int]

    _queued = 0

    def set_visible(self, visible: bool = True) -> None:
        hints = xlib.XWMHints(flags=xlib.InputHint, input=False)
        xlib.XSetWMHints(self._x_display, self._window, byref(hints))
        super().set_visible(visible)  # type: ignore[misc]

    def _update_exclusivity(self) -> None:
        """Do nothing: pyglet would lock the operator's mouse into a full-screen window."""

    def dispatch_platform_event_view(self, event: Any) -> None:
        if event.type in _POINTER_EVENTS:  # which all keep their time in the same place
            # A server on this computer stamps events with the monotonic clock's whole milliseconds.
            age_ms = (1000 * time.monotonic() - event.xbutton.time) % 2**32
            self.event_age_s = max(0.0, age_ms - 0.5) / 1000 if age_ms < _OLDEST_EVENT_MS else None
        super().dispatch_platform_event_view(event)  # type: ignore[misc]
        self.event_age_s = None

    def event_socket(self) -> int | None:
        # An event that Xlib has already read wakes nobody. Some stay in its queue for good.
        before, self._queued = self._queued, xlib.XQLength(self._x_display)
        return int(self.display.fileno()) if self._queued == before else None

    def state(self) -> WindowState:
        # The stack is read, since under a compositor X11 calls every window unobscured.
        root, top = self._get_root(), self._window
        while (parent := self._query_tree(top)[0]) not in (root, 0):
            top = parent
        stack = self._query_tree(root)[1]
        higher = stack[stack.index(top) + 1 :] if top in stack else []
        above = [area for window in higher if (area := self._drawn_area(window))]
        area = self._drawn_area(self._window)
        if area:
            area = Area(*self.get_location(), area.width, area.height)
        return WindowState(area, above, monitors(self.display))

    def keep_awake(self) -> None:
        xlib.XResetScreenSaver(self._x_display)

    def key_is_down(self, key: str) -> bool:
        code, held = xlib.XKeysymToKeycode(self._x_display, KEYS[key][0]), create_string_buffer(32)
        xlib.XQueryKeymap(self._x_display, held)
        return bool(int.from_bytes(held.raw, "little") >> code & 1)

    def swap_waits(self) -> Sequence[Callable[[], object]]:
        if not self.context.config.glx_info.have_extension("GLX_OML_sync_control"):
            return [no_wait]
        return [self._wait_for_swaps, no_wait]

    def _wait_for_swaps(self) -> None:
        """Wait for every swap so far (a target of 0), since Mesa's DRI3 returns at once."""
        counters = [byref(c_int64()) for _ in range(3)]
        glxext_arb.glXWaitForSbcOML(self._x_display, glx.glXGetCurrentDrawable(), 0, *counters)

    def _query_tree(self, window: int) -> tuple[int, list[int]]:
        """A window's parent, and its children from the lowest. One that has gone has neither."""
        root, parent, children, count = c_ulong(), c_ulong(), POINTER(c_ulong)(), c_uint()
        xlib.XQueryTree(self._x_display, window, *map(byref, (root, parent, children, count)))
        found = children[: count.value] if children else []
        xlib.XFree(children)
        return parent.value, found

    def _drawn_area(self, window: int) -> Area | None:
        """A window's place in its parent, or None if nothing of it is drawn."""
        attributes = xlib.XWindowAttributes()
        known = xlib.XGetWindowAttributes(self._x_display, window, byref(attributes))
        if known and attributes.map_state == xlib.IsViewable and attributes.depth > 0:
            return Area(attributes.x, attributes.y, attributes.width, attributes.height)
        return None
