"""The engine in real time. Each device's reader thread decides on its own input, under one lock.

Handing a sample to another thread would cost more than deciding on it.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf
from typing import Any

from hardware import signals
from hardware.clock import now
from hardware.errors import DeviceError
from hardware.markers import MarkerOutlet
from hardware.planemap import PlaneMap, Point
from hardware.pointers import GAZE, TOUCH
from hardware.scene import Scene
from hardware.signals import Flip, Onset, PulseEnd, Reading, SlideDropped, SlideOnset, Touch
from rig import events as ev
from rig.config.calibrations import value
from rig.config.codes import EventCodes
from rig.engine.engine import Engine
from rig.engine.inputs import Input, Operator, Stall, Tick
from rig.engine.setup import Setup
from rig.runtime.devices import Devices
from rig.runtime.loader import FileLoader
from rig.session.kept_files import FileKeeper
from rig.session.recorder import Recorder
from rig.task import watchdog

_LAST_CODES_S = 0.5
_COARSE_S = 0.02
"""Waiting on a lock can overshoot by a whole scheduler tick on Windows. Sleeping does not."""
_FINE_S = 0.002
_WARM_S = 0.003
"""How long before a hold ends the path to its reward is warmed, if that is over a sample."""
_WARM_PASSES = 3
_STALL_S = 0.1
"""The timer wakes several times in this long, unless the controller is held up."""
_StampedByDevice = Flip | SlideOnset | SlideDropped | Touch | Reading | Onset | PulseEnd


class Control:
    """Feeds the engine and carries out its orders. `events` passes on to the main thread."""

    def __init__(
        self,
        setup: Setup,
        engine: Engine,
        recorder: Recorder,
        devices: Devices,
        markers: MarkerOutlet,
        files: FileKeeper,
        origin_s: float,
    ) -> None:
        self._engine, self.recorder, self.devices = engine, recorder, devices
        self._markers, self._origin_s = markers, origin_s
        touch = setup.rig.touch if TOUCH.name in setup.protocol.pointers else None
        self._window_touch = touch is not None and touch.driver == "window"
        self._other_pointers = [each for each in setup.protocol.pointers if each != GAZE.name]
        self._files = files
        self._loader = FileLoader(files, setup.rig, devices, self.feed)
        self._gaze_file = recorder.files.get(GAZE.name)
        self._sample_s = 1 / devices.gaze.rate_hz if devices.gaze else 0.0
        self._warm_s = max(_WARM_S, 1.2 * self._sample_s)
        self._awake_s = inf
        """When the lock was last taken. A long gap since then is a stall."""
        self._window_map = value(setup.calibrations.touch)
        self._eye = value(setup.calibrations.eye)
        self._use_eye(engine.restored_eye)
        self._lock = threading.Lock()
        self._wake_timer = threading.Event()
        self._timer_due_s = 0.0
        self._scene: Scene = ()
        self._sent_s: float | None = None
        self._over = self.finished = False
        """Whether it takes no more input, and whether it has also put out its last event."""
        self._codes = EventCodes(setup.protocol.codes)
        self._end: list[ev.Event] = []
        self._watches_light = setup.rig.screen.photodiode != "none"
        self._inputs = setup.rig.inputs
        self._timer = threading.Thread(target=self._keep_time, name="timer", daemon=True)
        self.events: deque[ev.Event] = deque()
        self.failure: Exception | None = None
        """What stopped the session before the engine could end it."""

    @property
    def time_s(self) -> float:
        """The session's time."""
        return now() - self._origin_s

    @property
    def awake_s(self) -> float:
        """When the deciding threads last ran. It stands still if they hang."""
        return min(self._awake_s, self.time_s)

    @property
    def eye_calibration(self) -> tuple[PlaneMap | None, Point]:
        """The calibration in use, and the offset that recentring has added."""
        return self._eye, self._engine.judge.trace.offset

    def _use_eye(self, plane: dict[str, Any] | None) -> None:
        if plane and self.devices.gaze:
            self._eye = PlaneMap(**plane)
            self.devices.gaze.set_calibration(self._eye)

    def start(self) -> None:
        """Carry out the engine's first orders, and then start the reader threads."""
        devices = self.devices
        with self._locked():
            self._carry_out(self.time_s)
        if devices.gaze:
            devices.gaze.start(self._on_sample, self.feed)
        for device in (devices.wired, devices.speaker):
            if device:
                device.start(self.feed)
        if devices.touch:
            devices.touch.start(self.feed, self._on_touch_begun)
        if devices.streams:
            devices.streams.start(self.feed, self._on_level)
        devices.display.start(self._from_display)
        self._timer.start()

    def close(self) -> None:
        """Take no more input."""
        with self._lock:
            self._over = True
        self._wake_timer.set()
        if self._timer.is_alive():
            self._timer.join()
        self.finished = True
        self._loader.close()

    def note(self, record: ev.HostRecord) -> None:
        """Journal a record that does not come from the engine."""
        with self._locked(OSError):
            if not self.finished:
                self.recorder.write([record])

    def _on_sample(self, t: float, x: float, y: float, raw: Sequence[float]) -> bool:
        with self._lock:
            if self._over:
                return False
            try:
                at, t = now() - self._origin_s, t - self._origin_s
                if at - self._awake_s > _STALL_S:
                    self._note_stall(at)
                self._awake_s = at
                x, y = self._gaze_file.add(t, at, x, y, raw)  # type: ignore[union-attr]
                if self._engine.gaze(at, t, x, y):
                    self._carry_out(at)
                judge = self._engine.judge
                if position := judge.position(GAZE.name):
                    self.devices.display.point(GAZE.name, *position)
                if judge.about_to_cross:  # it has one sample's notice, where a hold has several
                    for _ in range(_WARM_PASSES):
                        if self.time_s < at + 0.7 * self._sample_s:
                            self._warm_up("crosses")
                    return True
                if t < judge.horizon_s < t + self._warm_s:
                    self._warm_up("on")
                    return True
            except Exception as error:
                self._fail(error)
            return False

    def _on_touch_begun(self) -> None:
        with self._locked():
            if self._engine.judge.awaits_touch and not self._over:
                self._warm_up("enters")

    def _warm_up(self, test: ev.PointerTest) -> None:
        """The next input may end a wait, so fetch the code that follows into the caches."""
        events = self._engine.warm_up(test)
        self.recorder.warm_up(events)
        if events and isinstance(events[-1], ev.Show):
            self.devices.display.warm_up(self._loader.scene(events[-1]))
        elif board := self.devices.wired.board:
            board.warm_up()

    def _on_level(self, name: str, t: float, level: float) -> None:
        if not self._inputs[name].analogue:  # whose every sample is fed, and so recorded
            with self._locked(OSError):
                if not self._over:
                    self.recorder.level(self.time_s, Reading(name, t - self._origin_s, level))

    def _from_display(self, signal: signals.Signal) -> None:
        if isinstance(signal, Touch):
            if not self._window_touch:  # the operator's mouse is not the animal's hand
                return
            if self._window_map:
                x, y = self._window_map.apply(signal.raw_x, signal.raw_y)
                signal = signal._replace(x_deg=x, y_deg=y)
        elif isinstance(signal, Flip) and self.devices.bench:
            self.devices.bench.see(signal.time_s, self._scene)
        self.feed(signal)

    def feed(self, signal: Input) -> None:
        """Give the engine an input, from any thread."""
        if isinstance(signal, _StampedByDevice):
            signal = signal._replace(time_s=signal.time_s - self._origin_s)
        elif isinstance(signal, signals.Link) and signal.detail:
            signal = signal._replace(detail=self._files.with_own_names(signal.detail))
        elif isinstance(signal, Operator):
            self._engine.rehearse_command(signal)
        match signal:
            case signals.FramesDrawn(scene, flips_s, frames, places):
                times_s = [round(each - self._origin_s, 6) for each in flips_s]
                return self.note(ev.Frames(times_s[0], scene, times_s, frames, places))
            case Onset("sync", _, time_s):
                return self.note(ev.Sync(round(time_s, 6)))
            case Onset("code", code, time_s):
                return self.note(ev.Code(round(time_s, 6), code, self._codes.name(code)))
            case Onset("light") if not self._watches_light:
                return None
        with self._lock:
            if self._over:
                return None
            try:
                self._note_stall(at := self.time_s)
                if not self._over:
                    self._take(at, signal)
            except Exception as error:
                self._fail(error)

    def _take(self, at: float, signal: Input) -> None:
        self.recorder.input(at, signal)
        self._engine.feed(at, signal)
        for kind in self._other_pointers:
            if position := self._engine.judge.cursor(kind):
                self.devices.display.point(kind, *position)
        self._carry_out(at)

    def _note_stall(self, at: float) -> None:
        """Tell the engine if nothing has run for a while, before it takes the next input."""
        for_s = at - self._awake_s
        self._awake_s = at
        if for_s > _STALL_S:
            self._take(at, Stall(round(for_s, 3), watchdog.take_slow_line()))

    @contextmanager
    def _locked(self, fatal: type[Exception] = Exception) -> Iterator[None]:
        """Hold the lock, and end the session on an error. Paths to a reward inline this."""
        with self._lock:
            try:
                yield
            except fatal as error:
                self._fail(error)

    def _fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self._over = True

    def _dispatch(self, event: ev.Event) -> None:
        """Pass an order, which the journal must already have, to its device. None may block."""
        wired, speaker = self.devices.wired, self.devices.speaker
        match event:
            case ev.Reward():
                wired.lines[event.line].deliver(event.reward, event.ml)
                self._sent_s = self.time_s
            case ev.Show():
                self._scene = event.stimuli
                self.devices.display.show(event.scene, self._loader.scene(event))
            case ev.Pulse() if wired.board:  # a rig with outputs has one
                wired.board.pulse(event.pulse, event.name, event.train)
            case ev.CancelPulses() if wired.board:
                wired.board.cancel_pulses(event.name)
            case ev.Planned():
                self._loader.preload(event)
            case ev.Tone() if speaker:
                speaker.tone(event.hz, event.duration_s)
            case ev.Noise() if speaker:
                speaker.noise(event.db_spl, event.duration_s)
            case ev.Play() if speaker:
                speaker.play(self._loader.sound(event))
            case ev.Tone() | ev.Noise() | ev.Play():
                raise DeviceError(
                    "the task now plays a sound, and the speaker did not open: check it"
                )

    def _carry_out(self, at: float) -> None:
        events = self._engine.out
        if self._engine.ended and not self._over:  # its end is journalled after the last codes
            self._end.append(events.pop())
        lines = self.recorder.write(events)
        for event in events:
            self._dispatch(event)
        for event, line in zip(events, lines, strict=True):
            self._markers.push(line.decode(), event.t + self._origin_s)
            if board := self.devices.wired.board:
                for code in self._codes.of(event):
                    board.code(code)
            if isinstance(event, ev.CalibrationEnd):
                self._use_eye(event.plane)
            if self.devices.bench:
                self.devices.bench.follow(event, self._origin_s)
        if self._sent_s is not None:
            self.recorder.write([ev.Sent(self._sent_s, round(self._sent_s - at, 6))])
            self._sent_s = None
        self.events.extend(events)
        events.clear()
        self._over = self._engine.ended
        if self._over or self._engine.due < self._timer_due_s:
            self._wake_timer.set()

    def _keep_time(self) -> None:
        while not self._over:
            with self._lock:
                self._wake_timer.clear()
                self._timer_due_s, at = self._engine.due, self.time_s
                if not (stalled := at - self._awake_s > _STALL_S):
                    self._awake_s = at
            left_s = self._timer_due_s - at
            if left_s <= 0 or stalled:
                self.feed(Tick())
            elif left_s > _COARSE_S:
                self._wake_timer.wait(min(left_s - _COARSE_S, _STALL_S / 4))
            else:
                time.sleep(min(left_s, _FINE_S))
        self._finish()

    def _finish(self) -> None:
        if self._end and (board := self.devices.wired.board):
            board.wait_for_codes(_LAST_CODES_S)
        with self._lock:
            try:
                for event in () if self.failure else self._end:
                    (line,) = self.recorder.write([event])
                    self._markers.push(line.decode(), event.t + self._origin_s)
                    self.events.append(event)
            except Exception as error:
                self._fail(error)
            self.finished = True
