"""The memory that the controller and the display process share."""

import ctypes
import multiprocessing
import struct

from hardware.pointers import POINTERS
from hardware.scene import Point

_SLOTS = {name: slot for slot, name in enumerate(POINTERS)}
_XY = struct.Struct("ff")


class SharedState:
    """Each pointer's newest position, which one process writes and another reads with no lock.

    x and y share one 8-byte word, so a reader never gets half of a sample.
    """

    def __init__(self) -> None:
        self._words = multiprocessing.RawArray(ctypes.c_uint64, len(_SLOTS))
        self.taken = multiprocessing.RawValue(ctypes.c_uint64)
        """How many messages the display process has read."""

    def write(self, kind: str, x_deg: float, y_deg: float) -> None:
        self._words[_SLOTS[kind]] = int.from_bytes(_XY.pack(x_deg, y_deg))

    def read(self) -> dict[str, Point]:
        """Each pointer's position. One that was never seen is at the centre."""
        return {kind: _XY.unpack(self._words[slot].to_bytes(8)) for kind, slot in _SLOTS.items()}
