"""Where the animal's window belongs on the desktop, and whether it can be seen there."""

from collections.abc import Sequence
from typing import NamedTuple

CONSOLE_PX = 872
"""The narrowest that the operator's console can be, with its frame."""
_SLIVER_PX = 3
"""Desktops keep unseen strips this thin along a monitor's edges."""
_BORDER_PX, _TITLE_PX = 8, 64
"""Room for a window's frame and the desktop's panels."""


class Area(NamedTuple):
    """A part of the desktop, in pixels from its top left."""

    x: int
    y: int
    width: int
    height: int

    def shared(self, other: "Area") -> "Area":
        """The part that is in both. If there is none, its width or height is 0."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Area(x, y, max(0, right - x), max(0, bottom - y))

    def overlaps(self, other: "Area") -> bool:
        return min(self.shared(other)[2:]) > 0

    def __str__(self) -> str:
        return f"{self.width} x {self.height} pixels at ({self.x}, {self.y})"


class WindowState(NamedTuple):
    """What the desktop says of the animal's window."""

    area: Area | None
    """None if it is minimised, on another workspace, or behind a lock screen."""
    above: Sequence[Area]
    monitors: Sequence[Area]


def misplacement(state: WindowState, monitor: Area | None, full_screen: bool) -> str:
    """Why the window is not all on its monitor, or "" if it is. With None, any monitors will do."""
    area = state.area
    if monitor and monitor not in state.monitors:
        return "the animal's monitor was unplugged, moved or set to another size: put it back"
    if area is None:
        return "the animal's window is hidden: restore it, or unlock the desktop"
    parts = [area.shared(each) for each in ([monitor] if monitor else state.monitors)]
    whole = sum(part.width * part.height for part in parts) >= area.width * area.height
    if not whole or (full_screen and area != monitor):
        return f"the animal's window, {area}, does not fit its monitor: move it back"
    return ""


def obstruction(state: WindowState) -> str:
    """Why a part of the window cannot be seen, or "" if all of it can."""
    if state.area and any(min(state.area.shared(each)[2:]) > _SLIVER_PX for each in state.above):
        return "another window covers the animal's: move or close it"
    return ""


def bench_area(size_px: tuple[int, int], monitor: Area, beside_px: int) -> Area:
    """A bench's window: centred, or to the left of `beside_px`, and shrunk if it would not fit."""
    width = max(monitor.width - beside_px, monitor.width // 4) - 2 * _BORDER_PX
    scale = min(1, width / size_px[0], (monitor.height - 2 * _TITLE_PX) / size_px[1])
    width, height = (round(side * scale) for side in size_px)
    x = _BORDER_PX if beside_px else (monitor.width - width) // 2
    return Area(monitor.x + x, monitor.y + (monitor.height - height) // 2, width, height)
