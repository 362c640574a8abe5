"""Channels of LSL streams as inputs: a joystick's axis, a lick sensor, any line of a DAQ."""

from collections.abc import Callable, Mapping, Sequence
from math import inf, isfinite

from hardware import lsl
from hardware.board.wire import SETTLE_S
from hardware.clock import now
from hardware.errors import DeviceError
from hardware.gaze.stamps import SharedClock
from hardware.gaze.stream import ENOUGH_SAMPLES, StreamReader, Subscription
from hardware.readers import start_reader
from hardware.signals import Link, Reading
from hardware.staleness import Staleness
from hardware.wiring import InputConfig

EmitInput = Callable[[Reading | Link], None]
OnLevel = Callable[[str, float, float], None]
"""Takes an input's name, a sample's time, and its level before any threshold."""

_MAX_RATE_HZ = 5000
_QUIET_S = 0.05
_NEAR = 0.2
"""A level is near the threshold within this share of it, like the hysteresis of a board's pin."""
_SETTLE_NEAR_S = 0.05


class Threshold:
    """Makes a level digital: it reports a first crossing, and no more until the level settles.

    A level has settled once it has been well clear of the threshold for 5 ms, or on one side of it
    for 50 ms. So a signal with a small swing is never stuck on the wrong side.
    """

    def __init__(self, threshold: float, *, debounce: bool) -> None:
        self._threshold, self._debounce = threshold, debounce
        self._reported: bool | None = None
        self._high = self._settling = False
        self._crossed_s = -inf
        self._clear_s = inf
        """Since when it has been well clear of the threshold, on its present side."""

    def edges(self, time_s: float, level: float) -> list[tuple[float, bool]]:
        """Take a sample. Returns the time of each change that it shows, and whether it is high."""
        edges = []
        settles_s = min(self._clear_s + SETTLE_S, self._crossed_s + _SETTLE_NEAR_S)
        if self._settling and time_s >= settles_s:
            if self._high != self._reported:
                edges.append((self._crossed_s, self._high))
            self._reported, self._settling = self._high, False
        if (high := level >= self._threshold) != self._high:
            self._high, self._crossed_s, self._clear_s = high, time_s, inf
        near = abs(level - self._threshold) < _NEAR * abs(self._threshold)
        self._clear_s = inf if near else min(self._clear_s, time_s)
        if high != self._reported and not self._settling:
            edges.append((time_s, high))
            self._settling = self._debounce and self._reported is not None
            self._reported = high
        return edges


class LslInputs:
    """Connects the inputs that are on LSL, and reads each stream on a thread of its own."""

    def __init__(self, inputs: Mapping[str, InputConfig]) -> None:
        by_stream: dict[str, dict[str, InputConfig]] = {}
        for name, config in inputs.items():
            if config.source_id:
                by_stream.setdefault(config.source_id, {})[name] = config
        self._streams = [_InputStream(*each) for each in by_stream.items()]
        self.rates_hz = {name: each.rate_hz for each in self._streams for name in each.inputs}
        """Of each input. None for a stream that sends only when something changes."""

    def start(self, emit: EmitInput, on_level: OnLevel | None = None) -> None:
        """Emit each analogue sample and each digital edge. `on_level` gets every sample."""
        for each in self._streams:
            each.start(emit, on_level)

    def close(self) -> None:
        """Stop reading. It may be called from `emit`, and more than once."""
        for each in self._streams:
            each.close()


class _InputStream(StreamReader):
    def __init__(self, source_id: str, inputs: Mapping[str, InputConfig]) -> None:
        self.inputs = inputs
        self._max_age_s = min(each.latency_s for each in inputs.values())
        self._thresholds: dict[str, Threshold] = {}
        super().__init__(source_id, f"[inputs.{next(iter(inputs))}]")
        self._subscription = self._subscribe()
        self._check(self._subscription)

    def start(self, emit: EmitInput, on_level: OnLevel | None) -> None:
        self._emit, self._on_level = emit, on_level
        self._reader = start_reader("inputs", self._run, emit, self.inputs)

    def _check(self, subscription: Subscription) -> None:
        self._channels = {
            name: lsl.position_of(each.channel, subscription.labels, f"[inputs.{name}] channel")
            for name, each in self.inputs.items()
        }
        on_change = not subscription.declared_hz
        heard = subscription.listen(self._closed, briefly=on_change)
        self.rate_hz: float | None = None
        if not on_change or len(heard) >= ENOUGH_SAMPLES:
            self.rate_hz = subscription.rate_hz(heard)
            subscription.delay_s(heard, 0.0, self._max_age_s)
        if self.rate_hz and self.rate_hz > _MAX_RATE_HZ * 1.02:
            raise DeviceError(
                f"{subscription.name} runs at {self.rate_hz:.0f} Hz, and an input takes "
                f"{_MAX_RATE_HZ} Hz at most. Publish its channel in a slower stream."
            )
        self._latest = heard[-1].sample if heard else None

    def _read(self, subscription: Subscription) -> None:
        clock = SharedClock()
        while (queued := subscription.pull(0.0)) is not None:
            self._latest = queued.sample
        health = Staleness("input", self.rate_hz, self._max_age_s, now())
        if self.rate_hz is None:  # its state is its last sample, or up if it has sent none
            self._emit_readings(now(), self._latest)
        while not self._closed.is_set():
            if (heard := subscription.pull(_QUIET_S)) is None:
                health.tick(now())
                self._report(health.fault or self._fault)
                if subscription.replaced():
                    return
                continue
            if self.rate_hz:
                subscription.stop_looking()
            at, stamp, sample = heard
            t = clock.place(stamp, at) if self.rate_hz else stamp
            if self._on_level:
                for name, channel in self._channels.items():
                    self._on_level(name, t, sample[channel])
            usable = health.timely(at, t)
            if usable and not all(isfinite(sample[channel]) for channel in self._channels.values()):
                usable = health.fail("its channel holds no number")
            if usable and (not health.fault or health.recovered(t)):
                self._emit_readings(t, sample)
            elif health.fault:
                self._report(health.fault)
                if self.rate_hz is None and health.recovered(t):
                    # No next sample may come for long, and this one still tells the state.
                    self._emit_readings(at, sample)

    def _report(self, fault: str) -> None:
        if bool(fault) != bool(self._fault):
            self._thresholds.clear()
            for name in self.inputs:
                self._emit(Link(name, not fault, fault))
        self._fault = fault

    def _emit_readings(self, t: float, sample: Sequence[float] | None) -> None:
        self._report("")
        for name, config in self.inputs.items():
            level = sample[self._channels[name]] if sample else float("nan")
            if config.threshold is None:
                if isfinite(level):
                    self._emit(Reading(name, t, level))
                continue
            if not isfinite(level):  # it is up until its first sample
                level = -inf if config.down_is_high else inf
            if name not in self._thresholds:
                # A stream with no rate sends no further sample by which to see it settle.
                self._thresholds[name] = Threshold(config.threshold, debounce=bool(self.rate_hz))
            for edge_s, high in self._thresholds[name].edges(t, level):
                self._emit(Reading(name, edge_s, float(high == config.down_is_high)))
