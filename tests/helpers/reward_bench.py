"""A reward simulator on a serial port, in a thread, and a place for a driver's signals."""

import threading
import time
from contextlib import contextmanager

from hardware.board.simulator import BoardSimulator
from hardware.clock import now
from hardware.reward.newera_simulator import SyringePumpSimulator
from hardware.signals import Delivery, Link
from hardware.simulated_port import SimulatedPort
from tests.helpers.listening import until


class Bench:
    """Steps `device` every millisecond. Hold `lock` to touch it or the port."""

    def __init__(self, device):
        self.device, self.port, self.lock = device, SimulatedPort(), threading.Lock()
        self.heard = bytearray()
        self.flows = []
        self.running = True

    def run(self):
        while self.running:
            with self.lock:
                received = self.port.read()
                self.heard += received
                self.port.write(self.device.step(now(), received))
                self.flows += self.device.take_flows()
            time.sleep(0.001)


@contextmanager
def running(device):
    bench = Bench(device)
    thread = threading.Thread(target=bench.run)
    thread.start()
    try:
        yield bench
    finally:
        bench.running = False
        thread.join()
        bench.port.close()


class Signals(list):
    """An `emit` that keeps what it gets."""

    def __call__(self, signal):
        self.append(signal)

    def brief(self, count):
        """Wait for this many verdicts and links, and give (id, status) or (device, up) for each."""
        until(lambda: len(self.of(Delivery | Link)) >= count)
        return [signal[:2] for signal in self.of(Delivery | Link)]

    def of(self, kind):
        return [signal for signal in self if isinstance(signal, kind)]


def next_act_s(board):
    """When a simulated board will next do something by itself."""
    return max(board._now_s, min(due_s for due_s, _ in board._timers()))


def flowing(device, now_s):
    """Whether a simulator would be giving fluid at this time, if it heard nothing more."""
    if isinstance(device, BoardSimulator):
        return any(now_s < pulse.start_s + pulse.seconds for pulse in device._high.values())
    if not isinstance(device, SyringePumpSimulator):  # the emulated firmware
        return device.flowing(now_s)
    return device._status == "I" and (now_s - device._now_s) * device._ml_per_s < device._left_ml


def reward_simulator(config):
    """The device at the other end of a line's port."""
    return SyringePumpSimulator(config.address) if config.kind == "newera" else BoardSimulator()
