"""The time to draw a frame of dots beside PsychoPy's DotStim, and what moving stimuli cost.

Run as `xvfb-run -s "-screen 0 1920x1080x24" python -m tests.benchmarks.bench_dots`.
"""

import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from hardware.display import open_display
from hardware.scene import Dots, Grating, Stimulus
from hardware.signals import Flip
from tests.helpers.listening import SCREEN, Heard

SIDE_DEG = 10


def drawing():
    """Both draw in turn into one window, the same number of visible dots of the same size."""
    from psychopy import visual
    from pyglet import gl

    from hardware.display.window import StimulusWindow

    window = StimulusWindow(SCREEN, bench=True, beside_px=0)
    side_px = 2 * SCREEN.deg_to_px(SIDE_DEG / 2, 0)[0]
    for count in (7, 100, 1000, 10_000):
        density = count * 60 / (np.pi * SIDE_DEG**2 / 4)
        ours = Dots("d", size_deg=SIDE_DEG, seed=count, coherence=0.5, density=density)
        theirs = visual.DotStim(
            window._win,
            units="pix",
            nDots=count,
            coherence=0.5,
            fieldSize=side_px,
            fieldShape="circle",
            dotSize=2,
            dotLife=-1,
            noiseDots="position",
            autoLog=False,
        )
        times = []
        for frame in range(300):
            began_s = time.perf_counter()
            window.drawer.draw(ours, frame, 60)
            gl.glFinish()
            between_s = time.perf_counter()
            theirs.draw()
            gl.glFinish()
            times.append((between_s - began_s, time.perf_counter() - between_s))
            for unit in (gl.GL_TEXTURE1, gl.GL_TEXTURE0):  # which DotStim leaves on
                gl.glActiveTexture(unit)
                gl.glDisable(gl.GL_TEXTURE_2D)
        a, b = 1000 * np.median(times, axis=0)
        print(f"{count} dots: {a:.3f} ms a frame, DotStim {b:.3f} ms, ratio {a / b:.2f}")
    window._win.close()


def running():
    with closing(open_display(SCREEN, bench=True)) as display, tempfile.TemporaryDirectory() as tmp:
        display.start(heard := Heard())
        moving = Dots("d", size_deg=5, seed=1), Grating("g", size_deg=4, drift_hz=2).at(10)
        display.show(1, moving)
        time.sleep(5)
        display.show(2, ())
        print(f"dots and a grating for 5 s: {heard.wait(Flip, scene=2)[0].dropped} frames dropped")
        Image.new("RGB", (1024, 1024), "red").save(Path(tmp, "0.png"))
        for n in range(1, 401):
            Path(tmp, f"{n}.png").hardlink_to(Path(tmp, "0.png"))
            display.preload([Stimulus("i", "image", source=f"{tmp}/{n}.png")])
            if n in (1, 100, 400):
                print(f"after {n} images: {psutil.Process(display.pid).memory_info().rss >> 20} MB")


if __name__ == "__main__":
    running()
    drawing()
