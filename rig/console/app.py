"""The console's process. Qt is imported only once it is known that it can be."""

import ctypes
import os
import sys
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from hardware.priority import lower_priority
from rig.errors import UserError
from rig.runtime.console_link import Unavailable
from rig.session.folder import read_setup

_PACKAGES = (
    "libegl1 libxkbcommon-x11-0 libdbus-1-3 libxcb-cursor0 libxcb-icccm4 libxcb-image0 "
    "libxcb-keysyms1 libxcb-render-util0 libxcb-shape0 libgl1 libglib2.0-0 libfontconfig1"
)


def serve(pipe: Connection, folder: Path) -> None:
    """Show the session in `folder` until the operator closes the window."""
    if prepare_process(pipe):
        from rig.console.desktop import booth_number, run
        from rig.console.window import Window

        setup = read_setup(folder)
        booth = booth_number()
        run(pipe, setup.rig, partial(Window, folder, setup, booth=booth), booth)


def prepare_process(pipe: Connection) -> bool:
    """Lower this process's priority and load Qt. If Qt does not load, tell the controller why."""
    lower_priority()
    try:
        load_qt()
    except UserError as error:
        pipe.send(Unavailable(str(error)))
        return False
    return True


def load_qt(*, offscreen: bool = False) -> None:
    """Import Qt, or say what it lacks."""
    # Importing OpenCV, which PsychoPy brings, points these at its own copy of Qt 5.
    for name in ("QT_QPA_PLATFORM_PLUGIN_PATH", "QT_QPA_FONTDIR"):
        os.environ.pop(name, None)
    os.environ["PYQTGRAPH_QT_LIB"] = "PyQt6"
    try:
        from PyQt6 import QtCore, QtWidgets  # noqa: F401

        if sys.platform == "linux" and offscreen:  # elsewhere, only the desktop's plugin has fonts
            os.environ["QT_QPA_PLATFORM"] = "offscreen"
        elif sys.platform == "linux":
            os.environ["QT_QPA_PLATFORM"] = "xcb"  # under Wayland a window cannot pick its monitor
            # Qt would abort, without naming the library that its plugin lacks.
            plugins = QtCore.QLibraryInfo.path(QtCore.QLibraryInfo.LibraryPath.PluginsPath)
            ctypes.CDLL(str(Path(plugins, "platforms", "libqxcb.so")))
    except (ImportError, OSError) as error:
        remedy = f"On Debian or Ubuntu: sudo apt install {_PACKAGES}"
        if sys.platform != "linux" or isinstance(error, ModuleNotFoundError):
            remedy = "Run: pip install --force-reinstall pyqt6"
        raise UserError(f"Qt does not load ({error}). {remedy}") from None
