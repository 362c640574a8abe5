"""From a deciding touch, lever or gaze sample to the reward command, beside a bare loop.

    xvfb-run -a -s "-screen 0 1920x1080x24" python -m tests.benchmarks.bench_inputs CASE [TRIALS]

touch       The last byte of an Elo packet, whose bytes come as they do at 9600 baud.
lever       A release under a fixation guard. Gaze is 3 ms late, so its sample decides.
slow-lever  The same with gaze on time and the board's news 3 ms late, so that decides.
model       The end of a hold. Every other trial reads the live model before it pays.

As in bench_timing, this process is the animal and every device, for a session and for the floor.
"""

import heapq
import json
import os
import select
import sys
import tempfile
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from random import Random

import serial

from hardware import lsl
from hardware.board.simulator import BoardSimulator
from hardware.child import spawn
from hardware.clock import now
from hardware.priority import set_real_time
from hardware.reward.dosing import SIMULATED_CURVES
from hardware.touch import touch_simulator
from rig.config.rigfile import load_rig
from rig.subjects.calibration_store import CalibrationStore
from tests.benchmarks.bench_timing import RIG, Contender, floor, row
from tests.helpers.lab_tasks import write_task
from tests.helpers.sessions import run_arguments, running

PACKET, BYTE_S, LATE_S, HOLD_S = 10, 10 / 9600, 0.003, 0.08025
LEVER = """
await rig.show(FIX)
with rig.keep(rig.pointer.on(FIX), otherwise=BROKE_FIXATION):
    await rig.first(rig.input("lever").released(), rig.after(1), name="report")
await rig.reward()
"""
TRIALS = {
    "touch": """
    await rig.show(L)
    await rig.pointer.acquire(L, within_s=1, otherwise=NO_CHOICE)
    await rig.reward()
    """,
    "lever": LEVER,
    "slow-lever": LEVER,
    "model": f"""
    await rig.show(*plan.cues(6, 2, 3))
    cue = await rig.pointer.acquire(*plan.cues(6, 2, 3), within_s=1, otherwise=NO_CHOICE)
    await rig.pointer.hold(cue, for_s={HOLD_S}, otherwise=BROKE_CHOICE)
    reads = rig.model and plan.columns["n"] % 2
    rig.record(error=rig.model.prediction_error(cue, 1) if reads else 0.0)
    await rig.reward()
    """,
}
BLOCK = "for n in count(): yield day.plan({A: 1, B: 0.9}, n=n)"


def serial_floor(pipe, source, port):
    panel, board = serial.Serial(source, 9600), serial.Serial(port, 115200)
    set_real_time(True)
    pipe.send("ready")
    while True:
        panel.read(PACKET)
        board.write(b"R")


class World:
    def __init__(self, case, ours, bare, panels, rig):
        self.case, self.ours, self.bare, self.panels = case, ours, bare, panels
        self.board, self.panel = BoardSimulator(), touch_simulator(rig.touch, rig.screen)
        self.resolver = lsl.library().ContinuousResolver("source_id", rig.markers.source_id)
        self.markers, self.random, self.order = None, Random(1), count()
        self.coming, self.x, self.wire_free_s, self.holding_back = [], 0.0, 0.0, False
        self.late_s = LATE_S * (case == "lever")
        self.reads_model, self.by_model = None, {None: [], False: [], True: []}
        self.steered = False

    def at(self, t, action, *arguments):
        heapq.heappush(self.coming, (t, next(self.order), action, arguments))

    def send(self, fd, data, decides=None):
        if decides:
            decides.pushed_s = now()
        os.write(fd, data)

    def trickle(self, fd, data, start_s, decides=None):
        for n, byte in enumerate(data):
            self.at(start_s + n * BYTE_S, self.send, fd, bytes([byte]), n == PACKET - 1 and decides)

    def step_panel(self, received=b"", decides=None):
        if data := self.panel.step(now(), received):
            start_s = max(now(), self.wire_free_s)
            self.trickle(self.panels[0].fd, data, start_s, decides)
            self.wire_free_s = start_s + len(data) * BYTE_S

    def step_board(self, received, read_s):
        if not self.holding_back or received:
            reply = self.board.step(read_s, received)
            if reply and self.holding_back:
                self.at(now() + LATE_S, self.send, self.ours.fd, reply)
            elif reply:
                os.write(self.ours.fd, reply)
        for _ in self.board.take_flows():
            if self.ours.pushed_s:
                self.by_model[self.reads_model].append(read_s - self.ours.pushed_s)
            self.ours.answered(read_s)
            self.x = 0.0
            self.panel.release()

    def respond(self):
        if self.case == "touch":
            self.panel.press(-6, 0)
            self.step_panel(decides=self.ours)
        elif self.case == "model":
            self.x = -6.0
        else:
            self.board.set_pin("A3", True, t := now())
            self.ours.decide_at = t if self.case == "lever" else None
            self.holding_back = self.case == "slow-lever"
            if self.holding_back:
                self.at(t + LATE_S, self.report_release)

    def report_release(self):
        self.holding_back = False
        self.send(self.ours.fd, self.board.step(now(), b""), self.ours)

    def provoke_floor(self):
        if self.case == "touch":
            self.trickle(self.panels[1].fd, bytes(PACKET), now(), self.bare)
        elif self.case == "slow-lever":
            self.send(self.panels[1].fd, bytes(PACKET), self.bare)
        else:
            self.bare.decide_at = now() - self.late_s

    def hear(self, tick_s):
        if self.markers is None and (found := self.resolver.results()):
            self.markers = lsl.library().StreamInlet(found[0])
        while self.markers and (marker := self.markers.pull_sample(0))[0]:
            event = json.loads(marker[0][0])
            self.steered |= event["event"] == "model"
            if event["event"] == "trial_start":
                self.reads_model = bool(event["row"]["n"] % 2) if self.steered else None
                self.board.set_pin("A3", False, now())
                self.panel.release()
            elif event["event"].endswith("_on"):  # halfway between samples, and after a lull
                self.at(tick_s + 0.0705 + self.random.randrange(20) / 1000, self.respond)
                self.at(tick_s + self.random.uniform(0.03, 0.05), self.provoke_floor)

    def tick(self, t):
        self.at(t + 0.001, self.tick, t + 0.001)
        if self.x and self.ours.decide_at is None and self.ours.pushed_s is None:
            self.ours.decide_at = t + HOLD_S
        stamp, pair = t - self.late_s, (self.ours, self.bare) * (self.case != "touch")
        deciding = next((each for each in pair if each.decide_at and stamp >= each.decide_at), None)
        for each in pair:
            x = self.x if each is self.ours else 6.0 * (each is deciding)
            each.unsent.append(([x + self.random.gauss(0, 0.02), 0.0], stamp))
        if deciding:
            deciding.decide_at, deciding.pushed_s = None, now()
            deciding.flush()
        elif not (self.ours.pushed_s and now() < self.ours.pushed_s + 0.002):
            self.hear(t)
            for each in pair:
                each.flush()
            self.step_board(b"", now())
            self.step_panel()

    def run(self, over):
        self.at(now(), self.tick, now())
        readers = {
            self.ours.fd: self.step_board,
            self.bare.fd: lambda data, read_s: self.bare.answered(read_s),
            self.panels[0].fd: lambda data, read_s: self.step_panel(data),
        }
        for turn in count():
            if turn % 500 == 0 and over():
                return
            ready = select.select(list(readers), [], [], max(0.0, self.coming[0][0] - now()))[0]
            for fd, data, read_s in [(fd, os.read(fd, 4096), now()) for fd in ready]:
                readers[fd](data, read_s)
            if now() >= self.coming[0][0]:
                *_, action, arguments = heapq.heappop(self.coming)
                action(*arguments)


def main(case, trials="300"):
    lsl.configure()
    ours, bare, *panels = (Contender(name, 1000) for name in ("ours", "floor", "panel", "other"))
    with ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        wires = f'touch = {{ driver = "elo", port = "{panels[0].port}" }}\ninputs.lever.pin = "A3"'
        (data / "rig.toml").write_text(RIG.format(source_id=ours.source_id, port=ours.port) + wires)
        rig = load_rig(str(data / "rig.toml"), data)
        CalibrationStore(rig, "valve").save(SIMULATED_CURVES["solenoid"])
        on_serial = case in ("touch", "slow-lever")
        source = panels[1].port if on_serial else bare.source_id
        child = spawn(serial_floor if on_serial else floor, source, bare.port)
        stack.callback(child.stop)
        child.pipe.recv()
        steer, pointer = 'steer = "FeedbackRL"' * (case == "model"), case == "touch"
        task = write_task(data, TRIALS[case], BLOCK, steer, "touch" if pointer else "gaze")
        edits = {"blocks": int(trials) // 20, "block_trials": 20, "reward_ml": 0.02}
        arguments = run_arguments(data, edits | {"interval_s": 0.06}, task, data / "rig.toml")
        log = stack.enter_context((data / "log").open("w"))
        session = stack.enter_context(running([*arguments, "--console"], stdout=log))
        world = World(case, ours, bare, panels, rig)

        def over():
            if len(ours.delays_s) < 2:  # each new reader brings this process a new thread
                set_real_time(True)
            return session.poll() is not None

        world.run(over)
        assert session.returncode == 0, (data / "log").read_text()
    print(f"{case:<34}{'n':>6}{'median ms':>10}{'p99 ms':>10}")
    us, them = row("choicerig", ours.delays_s), row("floor", bare.delays_s)
    if case == "model":
        row("  reading the model", world.by_model[True])
        row("  not reading it", world.by_model[False])
    print(
        f"over the floor: median {us[0] / them[0]:.2f} (target 1.3), p99 {us[1] / them[1]:.2f} (2)"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
