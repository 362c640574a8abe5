"""The animal's window on Windows 10 and 11. The constants are from Windows's headers."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import Structure, byref, c_int16, c_int32, c_uint32, c_uint64, c_void_p, sizeof

from hardware.desktop import DLLS
from hardware.desktop.layout import Area, WindowState
from hardware.desktop.window import KEYS, AnimalWindow, monitors, no_wait
from hardware.signals import TouchKind

WM_MOUSEACTIVATE, WM_POINTERACTIVATE = 0x21, 0x24B
WM_POINTERUPDATE, WM_POINTERDOWN, WM_POINTERUP = 0x245, 0x246, 0x247
WM_POINTERCAPTURECHANGED = 0x24C
_TOUCH_KINDS: dict[int, TouchKind] = {WM_POINTERDOWN: "down", WM_POINTERUPDATE: "move"}
_MA_NOACTIVATE = 3
_GWL_EXSTYLE = -20
_WS_EX_TRANSPARENT, _WS_EX_APPWINDOW, _WS_EX_NOACTIVATE = 0x20, 0x40000, 0x8000000
_HWND_TOPMOST = -1
_SWP_SHOW_IN_PLACE = 0x1 | 0x2 | 0x10 | 0x40
"""NOSIZE, NOMOVE, NOACTIVATE and SHOWWINDOW."""
_GW_HWNDPREV = 3
_DWMWA_EXTENDED_FRAME_BOUNDS, _DWMWA_CLOAKED = 9, 14
_UOI_IO = 6
_FEEDBACK_TYPES = range(1, 12)
_ES_SYSTEM_AND_DISPLAY_REQUIRED = 0x1 | 0x2
_MOST_WINDOWS = 2000


class PointerInfo(Structure):
    """POINTER_INFO."""

    _fields_ = (
        ("ids_and_flags", c_uint32 * 4),
        ("handles", c_void_p * 2),
        ("points", c_int32 * 8),
        ("history", c_uint32 * 4),
        ("PerformanceCount", c_uint64),
        ("ButtonChangeType", c_int32),
    )


class Win32Window(AnimalWindow):
    """The animal's window on Windows. It never takes focus, and reads touches as pointer messages.

    Left to itself, Windows waits to see whether a touch is a gesture, and only then makes a click.
    """

    # These are pyglet's. The view is the child window that is drawn in.
    _hwnd: int
    _view_hwnd: int
    _event_handlers: dict[int, Callable[[int, int, int], int]]
    _view_event_handlers: dict[int, Callable[[int, int, int], int]]

    _finger: int | None = None
    _finger_at = (0, 0)

    def set_visible(self, visible: bool = True) -> None:
        user32, window = DLLS.user32, c_void_p(self._hwnd)
        style = user32.GetWindowLongW(window, _GWL_EXSTYLE)
        user32.SetWindowLongW(window, _GWL_EXSTYLE, style | _WS_EX_NOACTIVATE | _WS_EX_APPWINDOW)
        user32.SetWindowPos(window, c_void_p(_HWND_TOPMOST), 0, 0, 0, 0, _SWP_SHOW_IN_PLACE)

    def flip(self) -> None:
        self.context.flip()  # pyglet would wait for the compositor before the swap, not after it

    def take_touches(self) -> None:
        super().take_touches()
        for message in (WM_MOUSEACTIVATE, WM_POINTERACTIVATE):
            self._event_handlers[message] = lambda *_: _MA_NOACTIVATE
        for message in (WM_POINTERDOWN, WM_POINTERUPDATE, WM_POINTERUP, WM_POINTERCAPTURECHANGED):
            self._view_event_handlers[message] = self._on_pointer
        for feedback in _FEEDBACK_TYPES:  # the rings that Windows draws round a finger
            with suppress(AttributeError):  # Wine has none, and lacks the function
                DLLS.user32.SetWindowFeedbackSetting(
                    c_void_p(self._view_hwnd), feedback, 0, 4, byref(c_int32(False))
                )

    def _on_pointer(self, message: int, w_param: int, l_param: int) -> int:
        """Follow the newest finger. All messages count as handled, so no gesture or click comes."""
        finger = w_param & 0xFFFF
        if message != WM_POINTERDOWN and finger != self._finger:
            return 0
        kind = _TOUCH_KINDS.get(message, "up")
        self._finger = None if kind == "up" else finger
        if message != WM_POINTERCAPTURECHANGED:  # which carries no place
            point = (c_int32 * 2)(c_int16(l_param).value, c_int16(l_param >> 16).value)
            DLLS.user32.ScreenToClient(c_void_p(self._view_hwnd), byref(point))
            self._finger_at = point[0], self.height - point[1]
        self.on_touch(kind, *self._finger_at, self._pointer_age_s(finger))
        return 0

    def _pointer_age_s(self, finger: int) -> float | None:
        info, count, rate = PointerInfo(), c_uint64(), c_uint64()
        if not DLLS.user32.GetPointerInfo(finger, byref(info)):
            return None
        DLLS.kernel32.QueryPerformanceCounter(byref(count))
        DLLS.kernel32.QueryPerformanceFrequency(byref(rate))
        age_s: float = (count.value - info.PerformanceCount) / rate.value
        return age_s if info.PerformanceCount and 0 <= age_s < 60 else None

    def state(self) -> WindowState:
        user32, above, window = DLLS.user32, [], self._hwnd
        # The walk is bounded, since windows that change order meanwhile can make it circle.
        for _ in range(_MOST_WINDOWS):
            if not (window := user32.GetWindow(c_void_p(window), _GW_HWNDPREV)):
                break
            # An overlay that clicks pass through, such as a graphics driver's, is see-through too.
            overlay = user32.GetWindowLongW(c_void_p(window), _GWL_EXSTYLE) & _WS_EX_TRANSPARENT
            if not overlay and self._is_drawn(window):
                above.append(self._frame(window))
        area = None
        if self._is_drawn(self._hwnd) and self._desktop_is_shown():
            corners = (c_int32 * 4)()
            user32.GetWindowRect(c_void_p(self._view_hwnd), byref(corners))
            area = _area(*corners)
        return WindowState(area, above, monitors(self.display))

    def keep_awake(self) -> None:
        DLLS.kernel32.SetThreadExecutionState(_ES_SYSTEM_AND_DISPLAY_REQUIRED)

    def key_is_down(self, key: str) -> bool:
        return bool(DLLS.user32.GetAsyncKeyState(KEYS[key][1]) & 0x8000)

    def swap_waits(self) -> Sequence[Callable[[], object]]:
        # A full-screen swap may bypass the compositor, and a wait for that would then add a frame.
        return [no_wait, DLLS.dwmapi.DwmFlush]

    def _is_drawn(self, window: int) -> bool:
        handle, cloaked = c_void_p(window), c_uint32()
        if not DLLS.user32.IsWindowVisible(handle) or DLLS.user32.IsIconic(handle):
            return False
        # A window on another virtual desktop, or of a suspended app, is visible but cloaked.
        DLLS.dwmapi.DwmGetWindowAttribute(handle, _DWMWA_CLOAKED, byref(cloaked), 4)
        return not cloaked.value

    def _frame(self, window: int) -> Area:
        """Without the unseen border by which a maximised window reaches onto the next monitor."""
        corners = (c_int32 * 4)()
        DLLS.dwmapi.DwmGetWindowAttribute(
            c_void_p(window), _DWMWA_EXTENDED_FRAME_BOUNDS, byref(corners), sizeof(corners)
        )
        return _area(*corners)

    def _desktop_is_shown(self) -> bool:
        """A password prompt and the screen saver each have a desktop of their own."""
        user32, has_input = DLLS.user32, c_int32(True)
        desktop = user32.GetThreadDesktop(DLLS.kernel32.GetCurrentThreadId())
        user32.GetUserObjectInformationW(c_void_p(desktop), _UOI_IO, byref(has_input), 4, None)
        return bool(has_input.value)


def _area(left: int, top: int, right: int, bottom: int) -> Area:
    return Area(left, top, right - left, bottom - top)
