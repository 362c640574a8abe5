"""Eye trackers over LSL, and a simulated one (`hardware.gaze.simulator`)."""

from hardware.gaze.config import GazeConfig
from hardware.gaze.inlet import GazeInlet, open_gaze

__all__ = ["GazeConfig", "GazeInlet", "open_gaze"]
