"""Eye trackers over LSL, and a simulated one."""

from importlib import import_module
from typing import Any

from hardware.gaze.config import GazeConfig as GazeConfig

_MODULES = {"open_gaze": "inlet", "Player": "simulator", "SimulatedTracker": "simulator"}


def __getattr__(name: str) -> Any:
    """Load LSL on first use, so that reading a rig file does not."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
