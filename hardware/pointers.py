"""The kinds of pointer. For a new one, add it here, and have its driver send `Position` signals."""

from typing import Literal, NamedTuple

PointerName = Literal["gaze", "touch", "joystick", "operator"]


class PointerKind(NamedTuple):
    """What the engine needs to know of a pointer, to judge it."""

    name: PointerName
    is_eye: bool = False
    """It blinks and makes saccades, so it must land in a window."""
    presses: bool = False
    """It enters a window only by a press, and is nowhere between presses."""
    streams: bool = False
    """It is sampled all the time, with noise. Any other reports only its changes."""
    has_section: bool = True
    """The rig file needs a section of its name."""


GAZE = PointerKind("gaze", is_eye=True, streams=True)
TOUCH = PointerKind("touch", presses=True)
JOYSTICK = PointerKind("joystick", streams=True)
OPERATOR = PointerKind("operator", has_section=False)
POINTERS: dict[str, PointerKind] = {each.name: each for each in (GAZE, TOUCH, JOYSTICK, OPERATOR)}

KEY_PREFIX = "operator."
"""With one of the protocol's `keys` after it, the device of a condition on that key."""
