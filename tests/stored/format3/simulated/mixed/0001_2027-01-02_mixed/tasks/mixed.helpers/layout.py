"""Where the task's stimuli stand. The task imports this file from beside it."""

from rig.task import Stimulus

CIRCLE = Stimulus("circle", "circle", "orange")
SQUARE = Stimulus("square", "square", "deepskyblue")
HOME = Stimulus("home", y_deg=-6, size_deg=2, window_deg=3)


def probes(count):
    return [Stimulus(f"probe_{n}", "square", size_deg=1).at(n - 1, 4) for n in range(count)]
