"""The gaze driver: every sample of one LSL stream, in degrees and on our clock."""

import ctypes
from functools import partial
from math import hypot
from statistics import median

from hardware.clock import now
from hardware.display.config import ScreenConfig
from hardware.errors import DeviceError
from hardware.gaze import eyelink, openiris
from hardware.gaze.bridge import Bridge
from hardware.gaze.cleaning import Cleaner
from hardware.gaze.config import GazeConfig
from hardware.gaze.profiles import Decode, check_units, decoder, pupil_channels
from hardware.gaze.stamps import OwnClock, SharedClock
from hardware.gaze.stream import ENOUGH_SAMPLES, StreamReader, Subscription
from hardware.planemap import PlaneMap
from hardware.readers import start_reader
from hardware.signals import Emit, Link, OnSample

_BRIDGES = {"openiris": openiris.frames, "eyelink": eyelink.frames}
_QUIET_S = 0.1
"""How long a pull waits, and so how soon the reader notices `close`."""
_AWAKE_SAMPLES = 2
"""For how many samples the reader polls for an urgent one. A core that sleeps loses its caches."""
_CORRECT_EVERY = 100


class GazeInlet(StreamReader):
    """An open tracker, whose stream has been checked. Open it from a thread that outlives it.

    With `raw`, x and y are the profile's uncalibrated position, which a calibration is fitted to.
    `rate_hz` and `latency_ms` were measured as it last connected. `pupil_channels` are the
    positions of pupil size among the raw channels.
    """

    def __init__(
        self,
        config: GazeConfig,
        screen: ScreenConfig,
        calibration: PlaneMap | None,
        *,
        source_id: str | None = None,
        raw: bool = False,
    ) -> None:
        if config.needs_calibration and calibration is None and not raw:
            raise DeviceError(
                f"The '{config.profile}' gaze profile is not in degrees, and this animal has no "
                "eye calibration. Run `choicerig calibrate eye` first."
            )
        self._config, self._screen = config, screen
        frames = _BRIDGES.get(config.driver)
        self._bridge = Bridge(config, partial(frames, config, screen)) if frames else None
        source_id = self._bridge.source_id if self._bridge else source_id or config.source_id
        if source_id is None:
            raise DeviceError("No gaze stream is named. Set [gaze] source_id in the rig file.")
        super().__init__(source_id, "[gaze]")
        try:
            self._subscription = first = self._subscribe()
            self.channel_labels, self.channel_dtype = tuple(first.labels), first.dtype
            self._layout = first.labels, first.units, first.dtype
            check_units(config, screen, first.labels, first.units)
            self.set_calibration(None if raw else calibration)
            self.pupil_channels = pupil_channels(config, screen, first.labels)
            self._check(first)
        except BaseException:
            self.close()
            raise
        # Before a calibration, nothing says where the screen's edges are.
        self._clean = Cleaner(None if raw else screen, self.rate_hz, self.pupil_channels).clean

    def decoder(self, calibration: PlaneMap | None) -> Decode:
        """The function from raw channels to a position."""
        read = decoder(self._config, self._screen, self.channel_labels, self.channel_dtype)
        if calibration is None:
            return read
        to_degrees = calibration.as_function()
        return lambda sample: to_degrees(*read(sample))

    def set_calibration(self, calibration: PlaneMap | None) -> None:
        """Use this calibration from the next sample on. Any thread may call it."""
        self._decode = self.decoder(calibration)

    def start(self, on_sample: OnSample, emit: Emit) -> None:
        """Drop what has queued up, then hand over each sample as it arrives."""
        assert self._subscription is not None
        self._subscription.inlet.flush()
        self._on_sample, self._emit = on_sample, emit
        self._reader = start_reader("gaze", self._run, emit)

    def close(self) -> None:
        super().close()
        if self._bridge:
            self._bridge.close()

    def _reconnect(self) -> str:
        if self._bridge:
            self._bridge.restart_if_dead()
        return super()._reconnect()

    def _check(self, subscription: Subscription) -> None:
        """Watch the stream briefly, for its rate and its latency, and start to follow its clock."""
        config = self._config
        if (subscription.labels, subscription.units, subscription.dtype) != self._layout:
            raise DeviceError("The tracker came back with other channels. Restart it as it was.")
        # A new run may have a new clock, and must be sending before it counts as back.
        heard = subscription.listen(self._closed)
        self.rate_hz = subscription.rate_hz(heard)
        self._clock = OwnClock() if config.own_clock else SharedClock()
        for each in heard:
            self._clock.place(each.stamp, each.arrived_s)
        self._delay_s = config.delay_ms / 1000 if config.own_clock else 0.0
        offset_s, max_age_s = self._clock.offset_s - self._delay_s, config.max_latency_ms / 1000
        self.latency_ms = 1000 * subscription.delay_s(heard, offset_s, max_age_s)
        reach = [r for r in (hypot(*self._decode(each.sample)) for each in heard) if r == r]
        if config.profile == "degrees" and len(reach) >= ENOUGH_SAMPLES and min(reach) > 180:
            raise DeviceError(
                f"{subscription.name} reads about {median(reach):.0f}, which cannot be degrees. "
                "Set the tracker's own [gaze] profile, or list that value in lost_values."
            )

    def _report(self, fault: str) -> None:
        if fault != self._fault:
            self._fault = fault
            self._emit(Link("gaze", not fault, fault))

    def _read(self, subscription: Subscription) -> None:
        self._report("")
        # This is pylsl's pull_sample with its arguments made once, and nothing else between the
        # arrival of a sample and the decision on it.
        inlet, error = subscription.inlet, ctypes.c_int()
        pull, channels = inlet.do_pull_sample, inlet.sample
        into = inlet.obj, ctypes.byref(channels), ctypes.c_int(inlet.channel_count)
        waiting, polling = (
            (*into, ctypes.c_double(wait_s), ctypes.byref(error)) for wait_s in (_QUIET_S, 0)
        )
        on_sample, clean, closed = self._on_sample, self._clean, self._closed.is_set
        place, delay_s = self._clock.place, self._delay_s
        awake_until, awake_s = 0.0, _AWAKE_SAMPLES / self.rate_hz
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
                x, y = self._decode(sample)
                x, y = clean(x, y, sample)
                stamp = place(stamp + offset_s, now()) - delay_s
                awake_until = now() + awake_s if on_sample(stamp, x, y, sample) else 0.0
            else:
                subscription.stop_looking()
                continue
            if error.value or subscription.replaced():
                return


open_gaze = GazeInlet
