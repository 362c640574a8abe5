"""Serial touchscreens, each beside its simulator."""

from hardware.touch.simulator import touch_simulator

__all__ = ["touch_simulator"]
