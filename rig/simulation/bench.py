"""The simulated devices and animal in real time, in a process of their own.

They publish on real LSL and answer on real serial ports, so the real drivers run against them.
"""

import os
import threading
import time
from contextlib import suppress
from functools import partial
from math import inf
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from typing import Any

from analysis.errors import InputError
from hardware import lsl
from hardware.child import spawn
from hardware.clock import now
from hardware.errors import DeviceError
from hardware.gaze.simulator import SimulatedTracker
from hardware.joystick import Joystick
from hardware.scene import Scene
from hardware.simulated_port import SimulatedPort
from hardware.touch import touch_simulator
from rig import events as ev
from rig.config.rigfile import RigFile
from rig.simulation.animal import FOLLOWED, Animal
from rig.simulation.choice_policy import AnimalSpec
from rig.simulation.tracker import FAULTS as TRACKER_FAULTS
from rig.simulation.tracker import Tracker, channel_labels
from rig.simulation.wired import SimulatedWiring

_STEP_S = 0.001
_START_S = 120.0


class Bench:
    """The controller's handle. `source_id`, `inputs_id` and `ports` say where drivers connect.

    It runs the animal's own pointer, or with `every_device` the other one as well.
    """

    def __init__(self, rig: RigFile, spec: AnimalSpec, *, every_device: bool = False) -> None:
        self._sending = threading.Lock()
        self._child = spawn(_serve, rig, spec, every_device)
        try:
            reply = self._child.pipe.recv() if self._child.pipe.poll(_START_S) else None
        except EOFError:
            reply = None
        if not isinstance(reply, tuple):
            self.close()
            raise reply or DeviceError("The simulated rig did not start: see the error above.")
        self.source_id: str | None = reply[0]
        self.inputs_id: str | None = reply[1]
        self.ports: dict[str, str] = reply[2]

    def see(self, time_s: float, scene: Scene) -> None:
        """Light from the screen reaches the animal."""
        self._send("see", time_s, scene)

    def follow(self, event: ev.Event, origin_s: float) -> None:
        """Tell the animal of an event, if it is one that it follows."""
        if isinstance(event, FOLLOWED):
            self._send("follow", event, origin_s)

    def log_to(self, folder: Path, origin_s: float) -> None:
        """Have the simulated board and pumps write down what they really do."""
        self._send("log_to", folder, origin_s)

    def inject(self, fault: str, for_s: float) -> None:
        """Make a device misbehave."""
        self._send("inject", fault, for_s)

    def _send(self, *message: Any) -> None:
        with self._sending, suppress(OSError):  # the drivers notice a bench that has died
            self._child.pipe.send(message)

    def close(self) -> None:
        """End the process, once it has logged what it has been sent."""
        self._send("close")
        self._child.stop(wait_s=1.0)


def _serve(pipe: Connection, rig: RigFile, spec: AnimalSpec, every_device: bool) -> None:
    lsl.configure(rig.lsl)
    try:
        world = _World(rig, spec, every_device)
    except (InputError, DeviceError) as error:
        pipe.send(error)
        return
    source_ids = (each.source_id if each else None for each in (world.tracker, world.wired.stream))
    pipe.send((*source_ids, {name: port.url for name, port in world.ports.items()}))
    while True:
        while pipe.poll():
            match pipe.recv():
                case "see", time_s, scene:
                    world.animal.see(time_s, scene)
                case "follow", event, origin_s:
                    world.animal.follow(event, world.stepped_s, origin_s)
                case "log_to", folder, origin_s:
                    world.wired.log_to(folder, origin_s)
                case "inject", fault, for_s:
                    world.inject(fault, for_s)
                case ("close",):
                    world.step()  # the driver's last order may have cut a pulse
                    return
        time.sleep(max(0.0, world.step() - now()))


class _PublishedTracker(Tracker):
    """The tracker in real time, on LSL."""

    def __init__(self, rig: RigFile, animal: Animal, began_s: float) -> None:
        super().__init__(rig, animal, began_s)
        self.source_id = f"{rig.name}-simulated-eye-{os.getpid()}"
        self._frame_s = began_s
        extra = channel_labels(rig)[2:]
        self._new_outlet = partial(SimulatedTracker, self.source_id, self._rate_hz, extra=extra)
        self._outlet: SimulatedTracker | None = self._new_outlet()

    def step(self, t: float) -> float:
        """Publish what is due by `t`. Returns when the next frame is."""
        samples = []
        while self._frame_s <= t:
            samples += self.capture_frame(self._frame_s)
            self._frame_s += 1 / self._rate_hz
        self._outlet = None if self.is_dead(t) else self._outlet or self._new_outlet()
        if self._outlet and samples:
            self._outlet.push(*zip(*samples, strict=True))
        return self._frame_s


class _World:
    def __init__(self, rig: RigFile, spec: AnimalSpec, every_device: bool) -> None:
        self.animal, self.stepped_s = Animal(spec), now()
        pointers = ("gaze", "touch") if every_device else (spec.pointer,)
        self._faults: dict[str, float] = {}
        self._junk = Random(spec.seed)
        self.tracker = None
        if "gaze" in pointers and rig.gaze and rig.gaze.driver == "simulated":
            self.tracker = _PublishedTracker(rig, self.animal, now())
        self.wired = SimulatedWiring(rig)
        if spec.joystick:  # it rests at the centre from the first sample on
            joystick = Joystick(*spec.joystick)
            for name, level in zip(joystick.axes, joystick.levels(0, 0), strict=True):
                self.wired.set_input(name, level, now())
        self.ports = {name: SimulatedPort() for name in self.wired.devices}
        if "touch" in pointers and rig.touch and rig.touch.driver == "simulated":
            self._panel = touch_simulator(rig.touch, rig.screen)
            self.ports["touch"] = SimulatedPort()

    def inject(self, fault: str, for_s: float) -> None:
        self._faults[fault] = now() + for_s
        if self.tracker and fault in TRACKER_FAULTS:
            self.tracker.inject(fault, now(), for_s)
        elif fault == "board_reset":
            self.wired.devices["reward"].reset()
        elif fault == "lost_ack":
            self.wired.devices["reward"].loses_next_ack = True
        elif fault == "touch_reset":
            self._panel.reset()

    def _failing(self, fault: str) -> bool:
        return now() < self._faults.get(fault, -inf)

    def step(self) -> float:
        """Bring everything up to the present. Returns when to do so again."""
        self.stepped_s = t = now()
        frame_s = self.tracker.step(t) if self.tracker else inf
        self.animal.advance(t)
        if "touch" in self.ports:
            for contact in self.animal.contacts:
                if contact.down:
                    self._panel.press(contact.x, contact.y)
                else:
                    self._panel.release()
        self.animal.contacts.clear()
        for reading in self.animal.readings:
            self.wired.set_input(reading.name, reading.value, reading.time_s)
        self.animal.readings.clear()
        if self.wired.stream:
            self.wired.stream.step(t)
        for name, port in self.ports.items():
            part = "board" if name == "reward" else name  # as the faults name it
            port.unplug() if self._failing(f"{part}_unplug") else port.plug()
            received = port.read()  # before the clock is, or a pulse could precede its order
            device = self._panel if name == "touch" else self.wired.devices[name]
            reply = device.step(now(), received)
            port.write(self._junk.randbytes(2) if self._failing(f"{part}_garbage") else reply)
        for _ in range(self.wired.take_rewards()):
            self.animal.on_reward()
        return min(t + _STEP_S, frame_s)
