"""Serial touchscreens, each beside its simulator."""

from hardware.touch.simulator import touch_simulator as touch_simulator
