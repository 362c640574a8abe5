"""The gaze driver: every sample of one LSL stream, in degrees and on our clock."""

import ctypes
import threading
from math import hypot
from statistics import median
from typing import Any

from hardware import lsl
from hardware.clock import now
from hardware.display.config import ScreenConfig
from hardware.errors import DeviceError
from hardware.gaze import stream
from hardware.gaze.config import GazeConfig
from hardware.gaze.profiles import check_units, decoder
from hardware.planemap import PlaneMap
from hardware.signals import Emit, Link, OnSample

_PROBE_S = 0.4
_PROBE_SAMPLES = 20
_PROBE_LIMIT_S = 3.0
_FUTURE_S = 0.005
_QUIET_S = 0.1
"""How long a pull waits, and so how soon the reader notices `close`."""
_LOOK_S = 0.2
_AWAKE_S = 0.002
"""How long the reader polls for an urgent sample. A core that sleeps loses its caches."""
_CORRECT_EVERY = 100
_MAX_DRIFT = 2e-4
"""The fastest that a tracker's own clock is followed in running slow: 0.2 ms a second."""


def open_gaze(
    config: GazeConfig,
    screen: ScreenConfig,
    calibration: PlaneMap | None,
    *,
    source_id: str | None = None,
    raw: bool = False,
) -> "GazeInlet":
    """Connect to a running tracker and check its stream.

    With `raw`, x and y are the profile's uncalibrated position, which a calibration is fitted to.
    """
    if config.needs_calibration and calibration is None and not raw:
        raise DeviceError(
            f"The '{config.profile}' gaze profile is not in degrees, and this animal has no eye "
            "calibration. Run `choicerig calibrate eye` first."
        )
    source_id = source_id or config.source_id
    if source_id is None:
        raise DeviceError("No gaze stream is named. Set [gaze] source_id in the rig file.")
    return GazeInlet(config, screen, None if raw else calibration, source_id)


class GazeInlet:
    """An open tracker. `rate_hz` and `latency_ms` were measured as it was opened."""

    def __init__(
        self, config: GazeConfig, screen: ScreenConfig, calibration: PlaneMap | None, source_id: str
    ) -> None:
        self._config = config
        self._source_id = source_id
        self._closed = threading.Event()
        self._reader: threading.Thread | None = None
        subscription = stream.Subscription(stream.find(source_id))
        self.channel_labels = tuple(subscription.labels)
        self.channel_dtype = subscription.dtype
        self._layout = subscription.labels, subscription.units, subscription.dtype
        check_units(config, screen, subscription.labels, subscription.units)
        self._decode = decoder(
            config,
            screen,
            subscription.labels,
            calibration,
            single_precision=subscription.dtype == "f4",
        )
        self.rate_hz, self.latency_ms, self._own_offset_s = self._probe(subscription)
        self._subscription: stream.Subscription | None = subscription

    def start(self, on_sample: OnSample, emit: Emit) -> None:
        """Drop what has queued up, then hand over each sample as it arrives."""
        assert self._subscription is not None
        self._subscription.inlet.flush()
        self._reader = threading.Thread(
            target=self._run, args=(on_sample, emit), name="gaze", daemon=True
        )
        self._reader.start()

    def close(self) -> None:
        """Stop reading. It may be called from `on_sample`, and more than once."""
        self._closed.set()
        if self._reader is None:
            self._subscription = None
        elif self._reader is not threading.current_thread():
            self._reader.join(1.0)  # bounded, since the reader may be waiting for our caller

    def _probe(self, subscription: stream.Subscription) -> tuple[float, float, float]:
        """Watch the stream briefly, for its rate, its latency and the offset of an own clock."""
        config, name = self._config, f"The gaze stream {self._source_id!r}"
        offset_s = subscription.clock_offset_s()
        stamps: list[float] = []
        ages_s, samples = [], []
        began = now()
        while not self._closed.is_set():
            if now() - began > (_PROBE_S if len(stamps) >= _PROBE_SAMPLES else _PROBE_LIMIT_S):
                break
            try:
                sample, stamp = subscription.inlet.pull_sample(_QUIET_S)
            except RuntimeError:
                raise DeviceError(f"{name} ended. Restart the tracker's program.") from None
            if sample is not None:
                ages_s.append(now() - stamp - offset_s)
                stamps.append(stamp)
                samples.append(sample)
        if len(stamps) < _PROBE_SAMPLES:
            raise DeviceError(
                f"{name} sent {len(stamps) or 'no'} samples in {_PROBE_LIMIT_S:g} s. Start the "
                "tracker recording: some send nothing until their own calibration is done."
            )

        stamps.sort()
        # Rates over short runs of samples: one gap cannot bend their median, nor can equal stamps.
        run = len(stamps) // 5
        span_s = median(b - a for a, b in zip(stamps, stamps[run:], strict=False))
        if not 0 < span_s < _PROBE_LIMIT_S:
            raise DeviceError(
                f"{name} has stamps that do not count seconds. "
                "Have its program stamp each sample with LSL's local_clock()."
            )
        own_offset_s = min(ages_s) if config.own_clock else 0.0
        least_s, usual_s = min(ages_s) - own_offset_s, median(ages_s) - own_offset_s
        if usual_s < -_FUTURE_S or least_s > 1.0:
            raise DeviceError(
                f"{name} is stamped {abs(usual_s):.3f} s in the "
                f"{'future' if usual_s < 0 else 'past'}, so not on LSL's clock. Have its program "
                "stamp with local_clock(), or set [gaze] own_clock = true."
            )
        if least_s * 1000 > config.max_latency_ms:
            raise DeviceError(
                f"{name} arrives {least_s * 1000:.0f} ms late, past [gaze] max_latency_ms "
                f"({config.max_latency_ms:g}). Find the delay, or raise that limit."
            )
        reach = [r for r in (hypot(*self._decode(s)) for s in samples) if r == r]
        if config.profile == "degrees" and len(reach) >= _PROBE_SAMPLES and min(reach) > 180:
            raise DeviceError(
                f"{name} reads about {median(reach):.0f}, which cannot be degrees. Set the "
                "tracker's own [gaze] profile, or list that value in lost_values."
            )
        return run / span_s, usual_s * 1000, own_offset_s

    def _run(self, on_sample: OnSample, emit: Emit) -> None:
        subscription, self._subscription = self._subscription, None
        while subscription is not None:
            self._read(subscription, on_sample)
            if self._closed.is_set():
                return
            emit(Link("gaze", False, f"the stream {self._source_id!r} ended"))
            subscription = self._reconnect(emit)
            if subscription is not None:
                emit(Link("gaze", True))

    def _read(self, subscription: stream.Subscription, on_sample: OnSample) -> None:
        """Pass samples on until the stream is lost or replaced, or we are closed."""
        # This is pylsl's pull_sample with its arguments made once, and nothing else between the
        # arrival of a sample and the decision on it.
        inlet, error = subscription.inlet, ctypes.c_int()
        pull, channels = inlet.do_pull_sample, inlet.sample
        into = inlet.obj, ctypes.byref(channels), ctypes.c_int(inlet.channel_count)
        waiting, polling = (
            (*into, ctypes.c_double(wait_s), ctypes.byref(error)) for wait_s in (_QUIET_S, 0)
        )
        decode, closed, own_clock = self._decode, self._closed.is_set, self._config.own_clock
        own_offset_s, arrived_s = self._own_offset_s, now()
        lookout: Any = None
        awake_until = 0.0
        while not closed():
            offset_s = subscription.clock_offset_s()
            for _ in range(_CORRECT_EVERY):
                stamp = 0.0
                while awake_until and not (stamp := pull(*polling)) and now() < awake_until:
                    pass
                stamp = stamp or pull(*waiting)
                if not stamp or closed():
                    break
                sample = channels[:]
                x, y = decode(sample)
                stamp += offset_s
                if own_clock:
                    # The quickest arrival sets the offset, so a backlog still looks old.
                    before_s, arrived_s = arrived_s, now()
                    own_offset_s += _MAX_DRIFT * (arrived_s - before_s)
                    own_offset_s = min(own_offset_s, arrived_s - stamp)
                    stamp += own_offset_s
                awake_until = now() + _AWAKE_S if on_sample(stamp, x, y, sample) else 0.0
            else:
                lookout = None
                continue
            if error.value:
                return
            # A pulled cable or a hung program never closes its connection: watch for a successor.
            lookout = lookout or lsl.library().ContinuousResolver(forget_after=1.0)
            runs = {i.uid() for i in lookout.results() if i.source_id() == self._source_id}
            if runs and subscription.uid not in runs:
                return

    def _reconnect(self, emit: Emit) -> stream.Subscription | None:
        complaint = ""
        while not self._closed.is_set():
            seen = lsl.library().resolve_streams(_LOOK_S)
            if not any(info.source_id() == self._source_id for info in seen):
                continue
            try:
                subscription = stream.Subscription(stream.choose(self._source_id, seen))
                if (subscription.labels, subscription.units, subscription.dtype) != self._layout:
                    raise DeviceError(
                        "The tracker came back with other channels. Restart it as it was."
                    )
                # A new run may have a new clock, and must be sending before it counts as back.
                self._own_offset_s = self._probe(subscription)[2]
            except DeviceError as error:
                if str(error) != complaint and not self._closed.is_set():
                    complaint = str(error)
                    emit(Link("gaze", False, complaint))
            else:
                return None if self._closed.is_set() else subscription
        return None
