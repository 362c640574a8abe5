"""Finding a device's LSL stream, checking its stamps, and reading it until it is closed.

A `section`, such as `[gaze]`, is the part of the rig file that messages point to.
"""

import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean, median
from typing import Any, NamedTuple

from hardware import lsl
from hardware.clock import now
from hardware.errors import DeviceError

_CONNECT_S = 3.0
ENOUGH_SAMPLES = 20
_LOOKS_S = (0.2, 0.8, 2.0)
_LISTEN_S, _LISTEN_LIMIT_S = 0.4, 3.0
_FUTURE_S = 0.005


class StreamGone(DeviceError):
    """The stream's program has ended, or has not been started."""


class ReceivedSample(NamedTuple):
    """One sample. Its stamp has LSL's clock correction, and no other."""

    arrived_s: float
    stamp: float
    sample: list[float]


class Subscription:
    """One connection to one run of a program. It never reconnects by itself."""

    def __init__(self, info: Any, section: str) -> None:
        pylsl = lsl.library()
        self.name, self._section = f"The LSL stream {info.source_id()!r}", section
        if info.channel_format() == pylsl.cf_string:
            raise DeviceError(
                f"{self.name} carries text, not numbers. Correct {section} source_id."
            )
        self._uid, self._source_id = info.uid(), info.source_id()
        self._resolver: Any = None
        self.declared_hz: float = info.nominal_srate()
        self.dtype = "f4" if info.channel_format() == pylsl.cf_float32 else "f8"
        # liblsl's own recovery hides a death. One sample to a chunk stops the sender batching.
        self.inlet = pylsl.StreamInlet(info, max_chunklen=1, recover=False)
        try:
            description = self.inlet.info(_CONNECT_S)
            offset_s, _, round_trip_s = self.inlet.time_correction_ex(_CONNECT_S)
            self.inlet.open_stream(_CONNECT_S)
        except RuntimeError as error:
            raise DeviceError(
                f"{self.name} was seen, but does not answer ({error}) Restart its "
                "program, and let TCP and UDP ports 16571-16604 through the firewall."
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

    def pull(self, wait_s: float) -> ReceivedSample | None:
        """The next sample, if it comes in time."""
        try:
            sample, stamp = self.inlet.pull_sample(wait_s)
        except RuntimeError:
            raise StreamGone(f"{self.name} ended. Restart its program.") from None
        if sample is None:
            return None
        return ReceivedSample(now(), stamp + self.clock_offset_s(), sample)

    def listen(self, closed: threading.Event, *, briefly: bool = False) -> list[ReceivedSample]:
        """Collect samples for 0.4 s or, unless `briefly`, for up to 3 s to get enough."""
        heard: list[ReceivedSample] = []
        if not briefly:
            self.inlet.flush()  # what queued up while we were busy says nothing of its delay
        began_s = now()
        while not closed.is_set():
            enough = briefly or len(heard) >= ENOUGH_SAMPLES
            if now() - began_s > (_LISTEN_S if enough else _LISTEN_LIMIT_S):
                break
            if each := self.pull(0.1):
                heard.append(each)
        return heard

    def rate_hz(self, heard: Sequence[ReceivedSample]) -> float:
        """The true rate. Several publishers declare a wrong one."""
        if len(heard) < ENOUGH_SAMPLES:
            raise DeviceError(
                f"{self.name} sent {len(heard) or 'no'} samples in {_LISTEN_LIMIT_S:g} s. Start it "
                "recording: some trackers send nothing until their own calibration is done."
            )
        stamps, run = sorted(each.stamp for each in heard), len(heard) // 5
        # Rates over short runs of samples, so that neither a gap nor bunched stamps can bend it.
        spans_s = [b - a for a, b in zip(stamps, stamps[run:], strict=False)]
        usual_s = median(spans_s)
        if not 0 < usual_s < _LISTEN_LIMIT_S:
            raise DeviceError(
                f"{self.name} has stamps that do not count seconds. "
                "Have its program stamp each sample with LSL's local_clock()."
            )
        return run / fmean(each for each in spans_s if each <= 2.5 * usual_s)

    def delay_s(self, heard: Sequence[ReceivedSample], offset_s: float, max_age_s: float) -> float:
        """A sample's usual age on arrival. Refuses a stream that is late, or on another clock."""
        ages_s = [each.arrived_s - each.stamp - offset_s for each in heard]
        least_s, usual_s = min(ages_s), median(ages_s)
        if usual_s < -_FUTURE_S or least_s > 1.0:
            other = ", or set [gaze] own_clock = true" if self._section == "[gaze]" else ""
            raise DeviceError(
                f"{self.name} is stamped {abs(usual_s):.3f} s in the "
                f"{'future' if usual_s < 0 else 'past'}, so not on LSL's clock. Have its program "
                f"stamp with local_clock(){other}."
            )
        if least_s > max_age_s:
            raise DeviceError(
                f"{self.name} arrives {least_s * 1000:.0f} ms late, past {self._section} "
                f"max_latency_ms ({max_age_s * 1000:g}). Find the delay, or raise that limit."
            )
        return usual_s

    def replaced(self) -> bool:
        """Whether a silent stream has a successor. A hung program never closes its connection."""
        self._resolver = self._resolver or lsl.library().ContinuousResolver(forget_after=1.0)
        runs = {i.uid() for i in self._resolver.results() if i.source_id() == self._source_id}
        return bool(runs) and self._uid not in runs

    def stop_looking(self) -> None:
        self._resolver = None

    def clock_offset_s(self) -> float:
        """What to add to a stamp. liblsl keeps it fresh in the background, so this never waits."""
        if not self._our_clock:
            with suppress(RuntimeError):  # the next pull reports a loss
                self._offset_s = self.inlet.time_correction(0.0)
        return self._offset_s


class StreamReader(ABC):
    """The base of the gaze and input drivers: it reads a stream, and finds it again if it ends."""

    def __init__(self, source_id: str, section: str) -> None:
        self._source_id, self._section = source_id, section
        self._closed = threading.Event()
        self._reader: threading.Thread | None = None
        self._fault = ""
        self._subscription: Subscription | None = None

    @abstractmethod
    def _check(self, subscription: Subscription) -> None:
        """Prepare to read a new connection, or raise DeviceError."""

    @abstractmethod
    def _read(self, subscription: Subscription) -> None:
        """Pass samples on until the stream is lost or replaced, or we are closed."""

    @abstractmethod
    def _report(self, fault: str) -> None:
        """Take the reason why the stream cannot be used, or "" once it can."""

    def close(self) -> None:
        """Stop reading. It may be called from the reader's own thread, and more than once."""
        self._closed.set()
        if self._reader and self._reader is not threading.current_thread():
            self._reader.join(1.0)  # bounded, since the reader may be waiting for our caller
        self._subscription = None

    def _subscribe(self, *, patient: bool = True) -> Subscription:
        """Connect to the one stream with our source_id."""
        for wait_s in _LOOKS_S if patient else _LOOKS_S[:1]:
            seen = lsl.library().resolve_streams(wait_s)
            if matches := [info for info in seen if info.source_id() == self._source_id]:
                break
        if len(matches) == 1:
            return Subscription(matches[0], self._section)
        each = (f"{i.source_id()!r} ({i.name()!r}, {i.type()!r}, on {i.hostname()})" for i in seen)
        listing = "; ".join(sorted(each)) or "none"
        if matches:
            raise DeviceError(
                f"{len(matches)} LSL streams have the source_id {self._source_id!r}. Streams seen: "
                f"{listing}. Stop the extra one, or give each its own source_id."
            )
        raise StreamGone(
            f"No LSL stream has the source_id {self._source_id!r}. Streams seen: {listing}. Start "
            f"its LSL program, or correct {self._section} source_id. LSL stays on loopback (this "
            "computer) unless the rig file's [lsl] section names peers or a wider scope."
        )

    def _run(self) -> None:
        while not self._closed.is_set():
            fault = f"the stream {self._source_id!r} ended"
            if subscription := self._subscription:
                with suppress(StreamGone):
                    self._read(subscription)
                self._subscription = None
            else:
                fault = self._reconnect()
            if fault and not self._closed.is_set():
                self._report(fault)

    def _reconnect(self) -> str:
        """Try once. Returns what is wrong with a stream that is there and cannot be used."""
        try:
            subscription = self._subscribe(patient=False)
            self._check(subscription)
        except DeviceError as error:
            return "" if isinstance(error, StreamGone) else str(error)
        self._subscription = subscription
        return ""
