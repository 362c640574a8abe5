"""Serial touchscreens, each beside its simulator."""
