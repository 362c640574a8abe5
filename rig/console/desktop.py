"""Put the window on the operator's monitor, keep it there, and keep in touch with the session."""

import os
import tempfile
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from urllib.parse import quote

from PyQt6.QtCore import QLockFile, QMargins, QRect, Qt, QTimer
from PyQt6.QtWidgets import QWidget

from hardware.desktop import use_true_pixels
from hardware.desktop.layout import CONSOLE_PX, Area, bench_area
from hardware.desktop.window import monitors
from rig.config.rigfile import RigFile
from rig.console import theme
from rig.runtime.console_link import ALIVE, CLOSED, Unavailable

_ALIVE_MS = 500
_LARGEST = 1680, 1000
_GAP_PX = 8
FRAME = QMargins(6, 36, 6, 6)
"""Room for a title bar and borders, whose size is not known until the window is up."""
_NO_MONITOR = (
    "the only monitor is the animal's, and nothing of the operator's may appear there. "
    "Connect a second one, and check [screen] monitor in the rig file"
)
_HEADER_PX = 72
"""A title bar, and the row that names the animal."""
_locks: list[QLockFile] = []


def booth_number() -> int:
    """The first number that no other console on this desktop has. It is held until exit."""
    desktop = quote(os.environ.get("DISPLAY", ""), safe="")
    for number in range(len(theme.BOOTHS)):
        lock = QLockFile(f"{tempfile.gettempdir()}/choicerig-console{desktop}-{number}.lock")
        lock.setStaleLockTime(0)  # it is stale only once its process has gone
        if lock.tryLock(0):
            _locks.append(lock)
            return number
    return 0


def animals_monitor(rig: RigFile) -> Area | None:
    """The monitor with the animal's window, if that is on this desktop.

    It is asked of pyglet, as PsychoPy does, because Qt may number the monitors otherwise.
    """
    if rig.screen.driver == "simulated":
        return None
    use_true_pixels()
    import pyglet

    pyglet.options["shadow_window"] = False
    found = monitors()
    # Beyond the list, it is an X screen of its own.
    return found[rig.screen.monitor] if rig.screen.monitor < len(found) else None


def may_share(rig: RigFile) -> bool:
    """Whether the console may be on the animal's monitor: only beside a bench's window."""
    return rig.bench and not rig.screen.full_screen


def place(
    screens: Sequence[Area], animals: Area | None, rig: RigFile, scale: float = 1.0
) -> Area | None:
    """The console's area, or None if it has to stay shut. The main screen is given first.

    Qt's screens start where they truly do, but one of its pixels is `scale` true ones.
    """
    for screen in screens:
        if animals is None or not screen.overlaps(animals):
            return centred(screen)
    if not (screens and animals and may_share(rig)):
        return None
    screen = screens[0]
    window = bench_area(rig.screen.size_px, animals, CONSOLE_PX)
    left = animals.x + round((window.x + window.width + _GAP_PX - animals.x) / scale)
    return centred(screen._replace(x=left, width=screen.x + screen.width - left))


def centred(room: Area) -> Area:
    width, height = min(room.width, _LARGEST[0]), min(room.height, _LARGEST[1])
    x, y = room.x + (room.width - width) // 2, room.y + (room.height - height) // 2
    return Area(x, y, width, height)


def run(
    pipe: Connection, rig: RigFile, make: Callable[[Callable[..., None]], QWidget], booth: int = 0
) -> None:
    """Show the window that `make(send)` gives, until it is closed.

    Signs of life come from Qt's loop, so they stop if the window hangs.
    """
    animals = animals_monitor(rig)
    app = theme.application()
    screens = [as_area(screen.availableGeometry()) for screen in app.screens()]
    area = place(screens, animals, rig, app.devicePixelRatio())
    if area is None:
        pipe.send(Unavailable(_NO_MONITOR))
        return

    def send(message: object) -> None:
        try:
            pipe.send(message)
        except OSError:  # the session is over
            os._exit(0)

    def leave(message: object) -> None:
        send(message)
        os._exit(0)  # at once: there is nothing to save

    window = make(send)
    home = QRect(*area).marginsRemoved(FRAME)
    # Earlier consoles' names stay in sight, as far as there is room.
    home.adjust(0, max(0, min(booth * _HEADER_PX, home.height() - window.minimumHeight())), 0, 0)
    window.setGeometry(home)
    window.show()
    if not window.testAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating):
        window.activateWindow()

    def keep_off() -> None:
        if animals and as_area(window.geometry()).overlaps(animals):
            window.showNormal()
            window.setGeometry(home)

    heartbeat = QTimer()
    heartbeat.timeout.connect(lambda: send(ALIVE))
    if animals and not may_share(rig):
        heartbeat.timeout.connect(keep_off)
        # The desktop would move the window to the monitor that is left.
        app.screenRemoved.connect(lambda _: leave(Unavailable("a monitor was unplugged")))
    heartbeat.start(_ALIVE_MS)
    app.exec()
    leave(CLOSED)


def as_area(rect: QRect) -> Area:
    return Area(rect.x(), rect.y(), rect.width(), rect.height())
