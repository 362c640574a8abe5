"""Eye trackers over LSL, and a simulated one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hardware.gaze.config import GazeConfig

if TYPE_CHECKING:
    from hardware.gaze.inlet import GazeInlet, open_gaze
    from hardware.gaze.simulator import Player, SimulatedTracker

__all__ = ["GazeConfig", "GazeInlet", "Player", "SimulatedTracker", "open_gaze"]


def __getattr__(name: str) -> Any:
    """Load LSL on first use, so that reading a rig file does not."""
    if name not in __all__:
        raise AttributeError(name)
    module = "simulator" if name in ("Player", "SimulatedTracker") else "inlet"
    return getattr(import_module(f"{__name__}.{module}"), name)
