"""Serial touchscreens, each beside its simulator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hardware.touch.config import TouchConfig

if TYPE_CHECKING:
    from hardware.touch.driver import Touchscreen, open_touch
    from hardware.touch.simulator import TouchSimulator, touch_simulator

__all__ = ["TouchConfig", "TouchSimulator", "Touchscreen", "open_touch", "touch_simulator"]


def __getattr__(name: str) -> Any:
    """Load the clock and pyserial on first use, so that reading a rig file does not."""
    if name not in __all__:
        raise AttributeError(name)
    module = "driver" if name in ("Touchscreen", "open_touch") else "simulator"
    return getattr(import_module(f"{__name__}.{module}"), name)
