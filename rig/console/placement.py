"""Where the console may open, so that the animal sees nothing of it."""

from collections.abc import Sequence
from typing import NamedTuple

from rig.config.rigfile import RigFile

_LARGEST = 1680, 1000
_NARROWEST = 860


class Area(NamedTuple):
    """A part of the desktop, in pixels from its top left."""

    x: int
    y: int
    width: int
    height: int

    def overlaps(self, other: "Area") -> bool:
        """Whether they share a pixel."""
        across = self.x < other.x + other.width and other.x < self.x + self.width
        return across and self.y < other.y + other.height and other.y < self.y + self.height


def animals_monitor(rig: RigFile) -> Area | None:
    """The monitor with the animal's window, if that is on this desktop.

    It is asked of pyglet, as PsychoPy does, because Qt may number the monitors otherwise.
    """
    if rig.screen.driver == "simulated":
        return None
    import pyglet

    pyglet.options["shadow_window"] = False
    monitors = pyglet.canvas.get_display().get_screens()
    if rig.screen.monitor >= len(monitors):  # it is an X screen of its own
        return None
    monitor = monitors[rig.screen.monitor]
    return Area(monitor.x, monitor.y, monitor.width, monitor.height)


def may_share(rig: RigFile) -> bool:
    """Whether the console may be on the animal's monitor: only beside a bench's window."""
    return rig.bench and not rig.screen.full_screen


def place(screens: Sequence[Area], animals: Area | None, rig: RigFile) -> Area | None:
    """The console's area, or None if it has to stay shut. The main screen is given first."""
    for screen in screens:
        if animals is None or not screen.overlaps(animals):
            return _centred(screen)
    if not (screens and may_share(rig)):
        return None
    screen, taken = screens[0], rig.screen.size_px[0]
    if screen.width - taken < _NARROWEST:
        return _centred(screen)
    return _centred(screen._replace(x=screen.x + taken, width=screen.width - taken))


def _centred(room: Area) -> Area:
    width, height = min(room.width, _LARGEST[0]), min(room.height, _LARGEST[1])
    x, y = room.x + (room.width - width) // 2, room.y + (room.height - height) // 2
    return Area(x, y, width, height)
