"""From a deciding gaze sample to the reward command, measured from outside the control process.

    xvfb-run -a -s "-screen 0 1920x1080x24" python -m tests.benchmarks.bench_timing [TRIALS [HZ]]

This process is the tracker, the monkey and the board for three contenders at once: a whole
choicerig session, the floor, and a frame loop. Each gets one event in every trial. Linux only.
Where real-time priority is allowed, this process and the floor take it, as the controller does.
With --watched, the start window and `watch` are open on the same data folder throughout.
"""

import json
import os
import select
import sys
import tempfile
import time
import tty
from contextlib import ExitStack
from pathlib import Path
from random import Random

import numpy as np
import psutil
import serial

from hardware import lsl
from hardware.child import spawn
from hardware.clock import now
from hardware.priority import set_real_time
from hardware.reward.dosing import SIMULATED_CURVES
from rig.config.rigfile import load_rig
from rig.session import samples
from rig.subjects.calibration_store import CalibrationStore
from tests.helpers.reward_bench import reward_simulator
from tests.helpers.sessions import events, only_session, run_arguments, running
from tests.helpers.watching import fetch, keep_page_open, watching

HOLD_S = 0.06025  # between two samples at every rate, so that the deciding one is certain
INTERVAL_S = 0.1
BLOCK = 20
RIG = """
name = "bench"
screen = {{ size_px = [1024, 768], width_cm = 38.0, distance_cm = 40.0 }}
gaze = {{ source_id = "{source_id}" }}
reward = {{ driver = "solenoid", port = "{port}" }}
sound = {{ driver = "simulated" }}
markers = {{ source_id = "{source_id}-markers" }}
"""


def connect(source_id, port):
    pylsl = lsl.library()
    (info,) = pylsl.resolve_byprop("source_id", source_id, timeout=20)
    inlet = pylsl.StreamInlet(info, max_chunklen=1)
    inlet.info(5), inlet.open_stream(5)
    return inlet, serial.Serial(port, 115200)


def floor(pipe, source_id, port):
    inlet, board = connect(source_id, port)
    set_real_time(True)
    pipe.send("ready")
    while True:
        sample, _ = inlet.pull_sample(1.0)
        if sample and sample[0] > 3:
            board.write(b"R")


def frame_loop(pipe, source_id, port):
    from psychopy import visual

    window = visual.Window((400, 300), pos=(0, 780), units="pix", checkTiming=False)
    point = visual.Circle(window, radius=5)
    inlet, board = connect(source_id, port)
    pipe.send("ready")
    while True:
        point.draw()
        window.flip()
        time.sleep(-now() % (1 / 60))  # Xvfb's flips do not wait for a refresh
        if any(sample[0] > 3 for sample in inlet.pull_chunk()[0]):
            board.write(b"R")


class Contender:
    def __init__(self, name, rate_hz):
        pylsl = lsl.library()
        self.source_id = f"bench-{name}-{os.getpid()}"
        info = pylsl.StreamInfo(name, "Gaze", 2, rate_hz, "float32", self.source_id)
        self.outlet = pylsl.StreamOutlet(info)
        self.fd, slave = os.openpty()
        tty.setraw(slave)
        self.port = os.ttyname(slave)
        self.unsent, self.delays_s, self.reads_s = [], [], []
        self.decide_at = self.pushed_s = None

    def flush(self):
        while self.unsent:
            self.outlet.push_sample(*self.unsent.pop(0))

    def answered(self, read_s):
        if self.pushed_s is not None:
            self.delays_s.append(read_s - self.pushed_s)
            self.reads_s.append(read_s)
        self.pushed_s = None


class World:
    def __init__(self, rate_hz, ours, others, rig):
        self.rate_hz, self.ours, self.others = rate_hz, ours, others
        self.board, self.random = reward_simulator(rig.reward), Random(1)
        self.resolver = lsl.library().ContinuousResolver("source_id", rig.markers.source_id)
        self.markers = None
        self.x, self.target, self.move_at, self.entered_s = 0.0, 0.0, None, None
        self.ends_s, self.after_block = None, False
        self.holds_s, self.net_holds_s, self.intervals_s = [], [], {False: [], True: []}
        self.late_s, self.real_time = 0.0, False

    def hear(self):
        if self.markers is None:
            if found := self.resolver.results():
                self.markers = lsl.library().StreamInlet(found[0])
            return
        while (marker := self.markers.pull_sample(0))[0]:
            event, t = json.loads(marker[0][0]), marker[1]
            if event["event"] == "trial_start":
                self.target = -6.0 if event["row"]["p_left"] else 6.0
            elif event["event"] == "fixation_on":
                if self.ends_s:
                    self.intervals_s[self.after_block].append(t - self.ends_s - INTERVAL_S)
                self.ends_s, self.after_block = None, False
                # The same lull as our own event has: 25 ms or more after a flip.
                self.others[0].decide_at = t + self.random.uniform(0.03, 0.05)
            elif event["event"] == "cues_on":
                self.move_at = t + 0.04
                self.others[1].decide_at = t + self.random.uniform(0.02, 0.02 + 2 / 60)
            elif event["event"] == "trial_end":
                self.x, self.move_at, self.ours.decide_at = 0.0, None, None
            elif event["event"] == "block_end":
                self.after_block = True

    def push(self, t):
        """At a deciding sample, whoever it is for, the other two streams wait a tick."""
        if self.move_at and t >= self.move_at:
            self.x, self.move_at, self.entered_s = self.target, None, t
            self.ours.decide_at = t + HOLD_S
        everyone = [self.ours, *self.others]
        deciding = next((c for c in everyone if c.decide_at and t >= c.decide_at), None)
        for each in everyone:
            x = self.x if each is self.ours else 6.0 * (each is deciding)
            each.unsent.append(([x + self.random.gauss(0, 0.02), 0.0], t))
        if deciding:
            deciding.decide_at, deciding.pushed_s = None, now()
            deciding.flush()
            if deciding is self.ours:
                self.late_s = deciding.pushed_s - t
        else:
            self.hear()
            for each in everyone:
                each.flush()

    def run(self, over):
        by_fd = {each.fd: each for each in (self.ours, *self.others)}
        began, count = now(), 0
        while count % 200 or not over():
            due = began + count / self.rate_hz
            ready = select.select(list(by_fd), [], [], max(0.0, due - now()))[0]
            for fd, data, read_s in [(fd, os.read(fd, 4096), now()) for fd in ready]:
                if by_fd[fd] is self.ours:
                    self.step_board(data, read_s)
                else:
                    by_fd[fd].answered(read_s)
            if now() >= due:
                self.push(due)
                count += 1
                if self.ours.pushed_s is None:
                    self.step_board(b"", now())

    def step_board(self, data, read_s):
        if reply := self.board.step(read_s, data):
            os.write(self.ours.fd, reply)
        for _, duration_s, *_ in self.board.take_flows():
            self.ours.answered(read_s)
            self.holds_s.append(read_s - self.entered_s - HOLD_S)
            self.net_holds_s.append(self.holds_s[-1] - self.late_s)
            self.ends_s = read_s + duration_s


def row(name, seconds):
    median, p99 = 1000 * np.percentile(np.abs(seconds), [50, 99])
    print(f"{name:<34}{len(seconds):>6}{median:>10.3f}{p99:>10.3f}")
    return median, p99


def main(trials=1020, rate_hz=1000, watched=False):
    lsl.configure()
    ours, *others = (Contender(name, rate_hz) for name in ("choicerig", "floor", "frames"))
    with ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        file = data / "rig.toml"
        file.write_text(RIG.format(source_id=ours.source_id, port=ours.port))
        rig = load_rig(str(file), data)
        CalibrationStore(rig, "valve").save(SIMULATED_CURVES["solenoid"])
        for each, loop in zip(others, (floor, frame_loop), strict=True):
            child = spawn(loop, each.source_id, each.port)
            stack.callback(child.stop)
            child.pipe.recv()
        edits = {"blocks": trials // BLOCK, "block_trials": BLOCK, "reversal_min": 5}
        edits |= {"reversal_max": 15, "schedules": [1.0], "reward_ml": 0.02, "models": ["all"]}
        edits |= {"hold_min_s": 0.07, "hold_max_s": 0.09, "choice_hold_s": HOLD_S}
        arguments = run_arguments(data, edits | {"interval_s": INTERVAL_S}, rig=file)
        log = stack.enter_context((data / "log").open("w"))
        if watched:
            _, address = stack.enter_context(watching(data))
            stack.callback(spawn(keep_page_open, address).stop)
            window = stack.enter_context(running(["open", "--data", data]))
        session = stack.enter_context(running([*arguments, "--console"], stdout=log))
        world, used = World(rate_hz, ours, others, rig), {}

        def over():
            if len(ours.delays_s) < 2:  # each new reader brings this process a new thread
                world.real_time = set_real_time(True)
            if len(ours.delays_s) >= trials - 2 and not used:
                parent = psutil.Process(session.pid)
                for process in (parent, *parent.children()):
                    busy_s = sum(process.cpu_times()[:2]) / (time.time() - process.create_time())
                    used[process.pid] = f"{busy_s:.0%} at nice {process.nice()}"
            return session.poll() is not None

        world.run(over)
        assert session.returncode == 0, (data / "log").read_text()
        assert not watched or (window.poll() is None and "<article" in fetch(address + "tiles"))
        folder = only_session(data)
        stamps = samples.read(folder / "gaze.bin")["t"]
        sent = round((stamps[-1] - stamps[0]) * rate_hz) + 1
        faults = sum(event["result"] == "rig_fault" for event in events(folder, "trial_end"))
        origin_s = events(folder, "session_start")[0]["origin_s"]
        taken_s = origin_s + np.array([event["t"] for event in events(folder, "reward")])
        inside_s = np.array([event["delay_s"] for event in events(folder, "sent")])
        lsl_s = taken_s - np.subtract(ours.reads_s, ours.delays_s)

    print(f"real-time priority: {world.real_time}")
    print(f"{f'gaze at {rate_hz} Hz':<34}{'n':>6}{'median ms':>10}{'p99 ms':>10}")
    us, bare, frames = (
        row(name, each.delays_s)
        for name, each in zip(("choicerig", "floor", "frame loop"), (ours, *others), strict=True)
    )
    row("  of ours, LSL and decoding", lsl_s)
    row("  of ours, inside the controller", inside_s)
    row("  of ours, in the pseudo-terminal", np.maximum(0, ours.delays_s - lsl_s - inside_s))
    row("hold error", world.holds_s)
    row("  less the tracker's own lateness", world.net_holds_s)
    row("interval error", world.intervals_s[False])
    row("interval error after a block", world.intervals_s[True])
    print(
        f"over the floor: median {us[0] / bare[0]:.2f} (target 1.3), p99 {us[1] / bare[1]:.2f} (2)"
    )
    print(f"faster than the frame loop: {frames[0] / us[0]:.1f} times (target 15)")
    print(f"samples recorded: {len(stamps):,} of {sent:,}; rig faults: {faults}")
    print(f"share of a core, the controller first: {', '.join(used.values())}")
    return us


if __name__ == "__main__":
    main(*(int(each) for each in sys.argv[1:] if each.isdigit()), watched="--watched" in sys.argv)
