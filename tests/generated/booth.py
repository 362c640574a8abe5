"""The real controller and the board's real driver, run in virtual time with no threads.

Only the edges are replaced: the clock, the serial port, the screen, the speaker and the tracker.
"""

from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from math import floor, inf
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

from hardware.scene import next_slides, onsets
from hardware.signals import Flip, Reading, Touch
from hardware.wired import WiredDevices
from rig.engine.inputs import Tick
from rig.runtime.devices import Devices
from rig.simulation.tracker import channel_labels
from tests.generated.cable import Cable, PolledReader
from tests.generated.timeline import Timeline


def _nothing(*arguments, **keywords):
    pass


class _Device(SimpleNamespace):
    """It has the attributes that it is given, and any other call does nothing."""

    def __getattr__(self, name):
        return _nothing


@contextmanager
def _unwinding(coroutine):
    """End a killed run's task now, and not whenever its garbage is collected."""
    try:
        yield
    except BaseException as death:
        while coroutine.cr_frame:
            with suppress(type(death), StopIteration):
                coroutine.throw(death)
        raise


def _raise(error):
    raise error


class Booth:
    """A rig that lasts through every run of one session. `director` acts out the story."""

    def __init__(self, seed, new_animal, *, realistic_link):
        self._random, self._new_animal = Random(seed), new_animal
        self.timeline = Timeline()
        self.cable = Cable(self.timeline, self._random, realistic=realistic_link)
        self.presented = []
        """When the screen or the speaker was given an order: "scene", "blank" or "sound"."""
        self.director = self.control = self._line = None
        self.gaze_lost = False

    @contextmanager
    def installed(self):
        """Have every session in real time run here."""
        secrets = SimpleNamespace(randbelow=self._random.randrange)
        replaced = {
            "hardware.clock.local_clock": lambda: self.timeline.now,
            "hardware.reward.line.monotonic": lambda: self.timeline.now,
            "hardware.ports.open_port": self.cable.open,
            "hardware.ports._RETRY_S": 0,
            "hardware.ports.log_failure": _raise,
            "hardware.ports.start_reader": lambda *_: None,
            "hardware.board.driver.sleep": self._sleep,
            "hardware.board.driver.secrets": secrets,
            "hardware.board.driver.Random": lambda: self._random,
            "rig.runtime.control._STALL_S": inf,
            "rig.runtime.loader.ThreadPoolExecutor": lambda *_: _Device(submit=self._soon),
            "rig.workflows.run_session.MarkerOutlet": lambda name: _Device(age_s=inf),
            "rig.workflows.run_session.queued_output": nullcontext,
            "rig.workflows.run_session.responsive": nullcontext,
            "rig.workflows.run_session.open_devices": self._open_devices,
            "rig.workflows.run_session.supervise": self._supervise,
        }
        with ExitStack() as stack:
            for name, stand_in in replaced.items():
                stack.enter_context(patch(name, stand_in))
            yield

    def wait(self, seconds):
        """Let time pass with no session running."""
        self.timeline.clear()
        self.cable.sleep(seconds)
        self.cable.plugged, self.gaze_lost = True, False

    def _soon(self, call, *arguments):
        self.timeline.after(0, call, *arguments)

    @contextmanager
    def _open_devices(self, rig, pointers, calibrations, dosings, spec, **options):
        self._rig, self._animal, gaze = rig, self._new_animal(spec), None
        self._scene, self._began = None, {}
        pins = {name: each for name, each in rig.inputs.items() if each.pin}
        rig = rig.model_copy(update={"inputs": pins})  # a joystick's stream is fed directly
        for each in pins.values():
            self.cable.set_pin(each.pin, not each.down_is_high)
        if "gaze" in pointers:
            gaze = _Device(rate_hz=rig.gaze.rate_hz, latency_ms=1.0, start=self._film)
            gaze.channel_labels, gaze.channel_dtype = channel_labels(rig), "f4"
        display = _Device(refresh_hz=rig.screen.refresh_hz, show=self._show)
        speaker = _Device(tone=self._sound, noise=self._sound, play=self._sound)
        bench = _Device(follow=self._follow)
        with closing(WiredDevices(rig, dosings, {rig.board_name: "cable"})) as wired:
            self._line = PolledReader(self.cable, self.timeline, wired.board)
            yield Devices(display, wired, gaze, None, speaker, None, bench)

    def _show(self, scene, stimuli):
        now, hz = self.timeline.now, self._rig.screen.refresh_hz
        self.presented.append((now, "scene" if stimuli else "blank"))
        flip_s = (floor(now * hz + 1e-6) + 1) / hz
        self.timeline.after(flip_s - now, self._flip, scene, stimuli, flip_s)

    def _flip(self, scene, stimuli, flip_s):
        self._scene, self._began = scene, onsets(self._began, stimuli, flip_s)
        self.control.feed(Flip(scene, flip_s))
        self._slide(scene, stimuli, flip_s)

    def _slide(self, scene, stimuli, flip_s):
        """Report the slides that come on at this flip, and go on to the next."""
        hz = self._rig.screen.refresh_hz
        if scene == self._scene and (due := next_slides(scene, stimuli, self._began, flip_s, hz)):
            for onset in due:
                if onset.time_s == flip_s:
                    self.control.feed(onset)
            self.timeline.after(1 / hz, self._slide, scene, stimuli, flip_s + 1 / hz)

    def _sound(self, *arguments):
        self.presented.append((self.timeline.now, "sound"))

    def _film(self, on_sample, emit):
        self.timeline.after(1 / self._rig.gaze.rate_hz, self._film, on_sample, emit)
        if not self.gaze_lost:
            x, y = self._animal.gaze(self.control.time_s)
            on_sample(self.timeline.now, x, y, (x, y, 4.0))

    def _follow(self, event, origin_s):
        self._animal.follow(event, self.control.time_s)
        self.director.follow(event)

    def _supervise(self, control, writer, link, signalled, watch, chores):
        self.control, control._timer = control, _Device()
        self._origin_s = self.timeline.now - control.time_s
        with closing(control), _unwinding(control._engine._session):
            self.director.begin_run()
            control.start()
            while not control._over:
                self._step()
                while control.events:
                    writer.watch(control.events.popleft())
            control._keep_time()  # which has only the session's end left to write
            while control.events:
                writer.watch(control.events.popleft())

    def _step(self):
        """Move on to whatever comes next, and do it."""
        timeline, animal = self.timeline, self._animal
        if animal.contacts or animal.readings:
            self._take_from_hands()
        # A nanosecond late, so that rounding between the two clocks cannot make it early.
        due_s = self.control._engine.due + self._origin_s + 1e-9
        hand_s = animal.hand_s + self._origin_s + 1e-9
        board_s, line_s = self.cable.next_s, self._line.next_s
        next_s = min(board_s, line_s, timeline.next_s, hand_s, due_s)
        timeline.now = max(timeline.now, next_s)
        if next_s == board_s:
            self.cable.run_board()
        elif next_s == line_s:
            self._line.poll()
        elif next_s == timeline.next_s:
            timeline.call_next()
        elif next_s == hand_s:
            animal.advance(self.control.time_s)
        else:
            self.control.feed(Tick())

    def _sleep(self, seconds):
        """The driver waits: between a handshake's pings, or for the board's last answers."""
        self.cable.sleep(seconds)
        if self._line and self._line.up:
            self._line.poll()

    def _take_from_hands(self):
        animal, now = self._animal, self.timeline.now
        for _, down, x, y in animal.contacts:
            self._soon(self.control.feed, Touch(now, "down" if down else "up", x, y, x, y))
        for name, _, level in animal.readings:
            config = self._rig.inputs[name]
            if config.pin:
                self.cable.set_pin(config.pin, bool(level) == config.down_is_high)
            else:
                self._soon(self.control.feed, Reading(name, now, level))
        animal.contacts.clear()
        animal.readings.clear()
