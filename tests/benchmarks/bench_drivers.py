"""The gaze driver against a bare pylsl loop, and the cost of asking for a scene.

Run as `python -m tests.benchmarks.bench_drivers`.
"""

import threading
import time
import uuid

import numpy as np

from hardware import lsl
from hardware.child import spawn
from hardware.clock import now
from hardware.display import ScreenConfig, has_screen, open_display
from hardware.gaze import GazeConfig, open_gaze
from hardware.scene import Stimulus

SCREEN = ScreenConfig(size_px=(1024, 768), width_cm=38, distance_cm=40)
SECONDS = 8


def publish(pipe, source_ids):
    """Push to each stream in turn, so that both readers meet the same load."""
    pylsl = lsl.library()
    infos = [pylsl.StreamInfo("bench", "Gaze", 2, 500, "float32", name) for name in source_ids]
    outlets = [pylsl.StreamOutlet(info) for info in infos]
    pipe.send(None)
    while True:
        for outlet in outlets:
            time.sleep(0.001)
            outlet.push_sample([1.0, 2.0], now())


def gaze():
    ours_id, bare_id = (f"bench-{uuid.uuid4()}" for _ in range(2))
    child = spawn(publish, (ours_id, bare_id))
    child.pipe.recv()
    pylsl, ours, bare = lsl.library(), [], []
    driver = open_gaze(GazeConfig(source_id=ours_id), SCREEN, None)
    inlet = pylsl.StreamInlet(pylsl.resolve_byprop("source_id", bare_id, timeout=5)[0])
    inlet.open_stream(5)
    end_s = now() + SECONDS

    def pull():
        while now() < end_s:
            _, stamp = inlet.pull_sample(1.0)
            bare.append(now() - stamp)

    thread = threading.Thread(target=pull)
    thread.start()
    driver.start(lambda stamp, x, y, raw: ours.append(now() - stamp), print)
    thread.join()
    driver.close()
    child.stop()
    for name, percent in (("median", 50), ("p99", 99)):
        a, b = (np.percentile(delays, percent) * 1e6 for delays in (ours, bare))
        print(f"push to callback, {name}: {a:.0f} us, bare pylsl {b:.0f} us, ratio {a / b:.2f}")


def display():
    began_s = now()
    screen = open_display(SCREEN, bench=True)
    print(f"open_display: {now() - began_s:.1f} s")
    flips, asked, costs = [], [], []
    screen.start(flips.append)
    for scene_id in range(150):
        scene = (Stimulus("cue", size_deg=2, x_deg=scene_id % 2 * 12 - 6),)
        asked.append(now())
        before_s = time.perf_counter()  # unlike `now`, this keeps the interpreter's lock
        screen.show(scene_id, scene)
        costs.append(time.perf_counter() - before_s)
        time.sleep(0.037)
    screen.close()
    frames = [(flip.time_s - asked[flip.scene]) * screen.refresh_hz for flip in flips]
    print(f"show: median {np.median(costs) * 1e6:.0f} us")
    print(f"show to flip: median {np.median(frames):.2f} frames, most {max(frames):.2f}")


if __name__ == "__main__":
    gaze()
    if has_screen():
        display()
