"""Finding a tracker's LSL stream, subscribing to it, and relating its clock to ours."""

import socket
from collections.abc import Sequence
from typing import Any

from hardware import lsl
from hardware.errors import DeviceError

CONNECT_S = 3.0
_LOOKS_S = (0.2, 0.8, 2.0)


def find(source_id: str) -> Any:
    """The one stream with this source_id."""
    for wait_s in _LOOKS_S:
        seen = lsl.library().resolve_streams(wait_s)
        if any(info.source_id() == source_id for info in seen):
            break
    return choose(source_id, seen)


def choose(source_id: str, seen: Sequence[Any]) -> Any:
    """The one stream among `seen` with this source_id."""
    matches = [info for info in seen if info.source_id() == source_id]
    if len(matches) == 1:
        return matches[0]
    listing = "; ".join(
        sorted(f"{i.source_id()!r} ({i.name()!r}, {i.type()!r}, on {i.hostname()})" for i in seen)
    )
    problem, remedy = (
        (f"{len(matches)} LSL streams have", "Stop the extra one, or give each its own source_id.")
        if matches
        else ("No LSL stream has", "Start the tracker's LSL program, or correct [gaze] source_id.")
    )
    raise DeviceError(
        f"{problem} the source_id {source_id!r}. Streams seen: {listing or 'none'}. {remedy} "
        "LSL stays on loopback (this computer) unless the rig file's [lsl] section names peers "
        "or a wider scope."
    )


class Subscription:
    """One connection to one run of a tracker program. It never reconnects by itself."""

    def __init__(self, info: Any) -> None:
        pylsl = lsl.library()
        name = repr(info.source_id())
        if info.channel_format() == pylsl.cf_string:
            raise DeviceError(
                f"The LSL stream {name} carries text, not gaze. Correct [gaze] source_id."
            )
        self.uid: str = info.uid()
        self.dtype = "f4" if info.channel_format() == pylsl.cf_float32 else "f8"
        # liblsl's own recovery hides a death. One sample to a chunk stops the sender batching.
        self.inlet = pylsl.StreamInlet(info, max_chunklen=1, recover=False)
        try:
            description = self.inlet.info(CONNECT_S)
            offset_s, _, round_trip_s = self.inlet.time_correction_ex(CONNECT_S)
            self.inlet.open_stream(CONNECT_S)
        except RuntimeError as error:
            raise DeviceError(
                f"The LSL stream {name} was seen, but does not answer ({error}) Restart the "
                "tracker's program, and let TCP and UDP ports 16571-16604 through the firewall."
            ) from None
        # A tracker on this computer reads our clock, so a correction would only add noise.
        self._our_clock = info.hostname() == socket.gethostname() and abs(offset_s) <= round_trip_s
        self._offset_s: float = 0.0 if self._our_clock else offset_s

        self.labels: list[str] = []
        self.units: list[str] = []
        channel = description.desc().child("channels").child("channel")
        for position in range(info.channel_count()):
            self.labels.append(channel.child_value("label") or f"channel_{position}")
            self.units.append(channel.child_value("unit"))
            channel = channel.next_sibling("channel")

    def clock_offset_s(self) -> float:
        """What to add to a stamp. liblsl keeps it fresh in the background, so this never waits."""
        if not self._our_clock:
            try:
                self._offset_s = self.inlet.time_correction(0.0)
            except RuntimeError:
                return self._offset_s  # the next pull reports a loss
        return self._offset_s
