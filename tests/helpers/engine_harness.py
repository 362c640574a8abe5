"""An engine whose animal is moved by the test, sample by sample."""

from math import floor, nan
from random import Random

from hardware.signals import Delivery, Flip, Onset, PulseEnd, Reading, Touch
from rig import events as ev
from rig.config.protocol import load_protocol
from rig.config.rigfile import load_rig
from rig.engine.engine import Engine
from rig.engine.inputs import Operator, Tick
from rig.engine.setup import RULES
from rig.workflows.session_setup import new_setup, rehearsed
from tests.helpers.sessions import as_json

LOST = (nan, nan)
CENTRE, LEFT, RIGHT, AWAY = (0, 0), (-6, 0), (6, 0), (0, -10)


def make(protocol="costa2016", rig_edits=(), seed=1, **edits):
    loaded, tasks = load_protocol(str(protocol), edits)
    rig = load_rig("virtual", edits=dict(rig_edits))
    return new_setup(loaded, rig, "m", seed=seed, subject_seed=seed), tasks


class EngineHarness:
    def __init__(self, protocol="costa2016", rate_hz=1000, latency_s=0.0, rig=(), **edits):
        self.setup, tasks = make(protocol, rig, **edits)
        rehearsed(self.setup, tasks)
        self.rate_hz, self.latency_s = rate_hz, latency_s
        gaze_hz = rate_hz if "gaze" in self.setup.protocol.pointers else None
        pointer = self.setup.protocol.pointer
        opening = ev.SessionStart(0.0, rules=RULES, pointer=pointer, gaze_hz=gaze_hz, refresh_hz=60)
        self.engine = Engine(self.setup, tasks, opening)
        self.t = 0.0
        """The stamp of the latest sample. It arrived `latency_s` later."""
        self.journal, self.events = [opening], [as_json(opening)]
        self.coming, self.noise, self.trains = [], Random(0), {}
        self.delivery = "confirmed"
        self.flips, self.dropped = True, 0

    @property
    def now(self):
        return self.t + self.latency_s

    def show(self, order):
        if self.flips:
            flip_s = (floor(order.t * 60 + 0.01) + 1 + self.dropped) / 60
            self.coming.append((flip_s, Flip(order.scene, flip_s, self.dropped)))

    def deliver(self, order):
        if self.delivery:
            self.coming.append((order.t + order.duration_s, Delivery(order.reward, self.delivery)))

    def pulse(self, order):
        start_s, train = order.t + order.delay_s, order.train
        self.trains[order.pulse] = order
        end = PulseEnd(order.pulse, start_s + train.length_s, "done", train.count, train.on_s)
        self.coming += [(start_s, Onset("pulse", order.pulse, start_s)), (end.time_s, end)]

    def cancel_pulses(self, order):
        ends = [each for _, each in self.coming if isinstance(each, PulseEnd)]
        self.coming = [each for each in self.coming if not isinstance(each[1], PulseEnd | Onset)]
        for pulse in (self.trains[end.pulse] for end in ends):
            so_far = pulse.train.until(order.t - pulse.t - pulse.delay_s)
            self.coming.append((order.t, PulseEnd(pulse.pulse, order.t, "cut", *so_far)))

    def _collect(self):
        self.journal += self.engine.out
        self.events += map(as_json, self.engine.out)
        devices = {ev.Show: self.show, ev.Reward: self.deliver, ev.Pulse: self.pulse}
        devices[ev.CancelPulses] = self.cancel_pulses
        for event in self.engine.out:
            if type(event) in devices:
                devices[type(event)](event)
        self.coming.sort(key=lambda each: each[0])
        self.engine.out.clear()

    def feed(self, signal, at=None):
        self.engine.feed(self.now if at is None else at, signal)
        self._collect()

    def operate(self, *command, **more):
        """Returns why it was refused, or nothing."""
        self.feed(Operator(*command, **more))
        return self.named("operator")[-1]["refused"]

    def _pass(self, step_s):
        self.t += step_s
        while not self.engine.ended:
            if self.coming and self.coming[0][0] <= min(self.now, self.engine.due):
                at, signal = self.coming.pop(0)
                self.feed(signal, at)
            elif self.engine.due <= self.now:
                self.feed(Tick(), self.engine.due)
            else:
                break

    def sample(self, place, step_s=None, stamp_s=0.0, noise=0.01):
        self._pass(1 / self.rate_hz if step_s is None else step_s)
        if place is not None:
            x, y = (each + self.noise.uniform(-noise, noise) for each in place)
            self.engine.gaze(self.now, self.t + stamp_s, x, y)
            self._collect()

    def look(self, place, for_s, **how):
        """With no place, no samples come."""
        for _ in range(round(for_s * self.rate_hz)):
            self.sample(place, **how)

    def until(self, event, place=None, limit_s=90):
        before, end_s = len(self.named(event)), self.t + limit_s
        seen = len(self.events)
        while self.t < end_s:
            self.sample(place)
            if len(self.events) > seen and len(self.named(event)) > before:
                return self.named(event)[before]
            seen = len(self.events)
        raise AssertionError(f"no {event} came: {self.events[-4:]}")

    def touch(self, kind, place, stamp_s=0.0):
        self._pass(0.001)
        self.feed(Touch(self.now + stamp_s, kind, *place, *place))

    def lever(self, value, name="lever"):
        self.feed(Reading(name, self.now, value))

    def to_cues(self):
        self.until("fixation_on", AWAY)
        return self.until("cues_on", CENTRE)

    def complete(self, place=LEFT):
        self.to_cues()
        self.look(CENTRE, 0.2)
        return self.until("trial_end", place)["row"]

    def named(self, name):
        return [event for event in self.events if event["event"] == name]

    @property
    def results(self):
        return [event["result"] for event in self.named("trial_end")]
