"""inputs.bin: every reading of the levers, sensors and analogue channels, laid out as gaze is."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hardware.signals import Reading
from rig import events as ev
from rig.engine.setup import Setup
from rig.session import journal, samples

CHANNELS = ("input", "value", "place")
"""The input's number in the rig file, its value, and how many samples the engine had before it."""
EDGE, UNJUDGED = -1, -2
"""In place of a place: a digital input's change, which the journal has too; and its raw level."""


def as_rows(stored: NDArray[np.void]) -> NDArray[np.float64]:
    """Rows of stamp, arrival and the three channels."""
    return np.column_stack([stored["t"], stored["received"], stored["raw"].reshape(-1, 3)])


def read_inputs(folder: Path, setup: Setup, *, raw: bool = False) -> dict[str, NDArray[np.float64]]:
    """Each input's rows of time and value, as judged. With `raw`, the levels behind a threshold."""
    return {
        name: np.concatenate([np.zeros((0, 2)), *input_chunks(folder, number, raw=raw)])
        for number, name in enumerate(setup.rig.inputs)
    }


def input_chunks(folder: Path, number: int, *, raw: bool = False) -> Iterator[NDArray[np.float64]]:
    """`read_inputs` for one input, in pieces of a bounded size."""
    for rows in row_chunks(folder):
        yield rows[((rows[:, 4] == UNJUDGED) == raw) & (rows[:, 2] == number)][:, [0, 3]]


def row_chunks(folder: Path) -> Iterator[NDArray[np.float64]]:
    """All the readings of a session, `as_rows`, in pieces of a bounded size."""
    for each in journal.read_intact(folder, ev.Opening):
        yield from map(as_rows, samples.chunks(samples.path(folder, "inputs", each.run)))


def read_joystick(folder: Path, setup: Setup) -> NDArray[np.float64]:
    """The joystick's rows of time, x and y in degrees, before any task has turned it."""
    return np.concatenate([np.zeros((0, 3)), *joystick_chunks(setup, row_chunks(folder))])


def joystick_chunks(
    setup: Setup, pieces: Iterable[NDArray[np.float64]]
) -> Iterator[NDArray[np.float64]]:
    """`read_joystick` for each piece of readings in turn. With no joystick, there is none."""
    joystick, names = setup.joystick(), list(setup.rig.inputs)
    if joystick is None:
        return
    for rows in pieces:
        readings = (Reading(names[int(n)], t, value) for t, n, value in rows[:, [0, 2, 3]].tolist())
        positions = filter(None, map(joystick.take, readings))
        yield np.fromiter((each[1:] for each in positions), np.dtype((float, 3)))
