"""The session's events as an LSL marker stream, for a recorder to line up with other data."""

import time

from hardware import lsl
from hardware.section import Section

_DRAIN_S = 0.5


class MarkersConfig(Section):
    """The LSL marker stream."""

    source_id: lsl.SourceId | None = None
    """The name by which a recorder finds it. By default the rig's name, then `-markers`."""


class MarkerOutlet:
    """A stream of type `Markers` with one string channel."""

    def __init__(self, source_id: str) -> None:
        pylsl = lsl.library()
        info = pylsl.StreamInfo(
            "choicerig", "Markers", 1, pylsl.IRREGULAR_RATE, pylsl.cf_string, source_id
        )
        info.set_channel_labels(["event"])
        self._outlet = pylsl.StreamOutlet(info)
        self._opened_s = time.monotonic()

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._opened_s

    def push(self, json_text: str, time_s: float) -> None:
        """Send one marker, stamped with the time of its event. A slow reader never blocks it."""
        if (outlet := self._outlet) is not None:
            outlet.push_sample((json_text,), time_s)

    def close(self) -> None:
        """End the stream, once its readers have had time to take the last markers."""
        outlet, self._outlet = self._outlet, None
        # liblsl drops what is still queued, and cannot say whether anything is.
        if outlet is not None and outlet.have_consumers():
            time.sleep(_DRAIN_S)
