"""The PsychoPy window. Only the display process imports this."""

import sys
import time

import pyglet
from psychopy import visual

from hardware.clock import now
from hardware.desktop import window as desktop
from hardware.desktop.layout import Area, bench_area, misplacement, obstruction
from hardware.display.config import ScreenConfig, rgb
from hardware.display.drawing import Drawer
from hardware.display.frames import Wait, choose_wait
from hardware.errors import DeviceError
from hardware.scene import Grating, Places, Scene, Stimulus, still_scene

_SETTLE_S = 2.0


def _monitor(number: int) -> Area:
    """Find a monitor. PsychoPy would quietly use the operator's in place of a missing one."""
    found = desktop.monitors()
    if sys.platform == "linux":
        screens = pyglet.libs.x11.xlib.XScreenCount(pyglet.canvas.get_display()._display)
        if 0 < number < screens:  # an X screen of its own, which PsychoPy prefers
            found = desktop.monitors(pyglet.canvas.Display(x_screen=number))
            return found[number if number < len(found) else 0]
    if number >= len(found):
        raise DeviceError(
            f"[screen] monitor is {number}, but this computer has {len(found)}, numbered from 0. "
            "Connect the animal's monitor, or correct the rig file."
        )
    return found[number]


class StimulusWindow:
    """Draws scenes. `waits` says whether its flips wait for the refresh, once measured."""

    def __init__(self, config: ScreenConfig, bench: bool, beside_px: int) -> None:
        self.waits = False
        self.needs_redraw = True
        self.refresh_hz = config.refresh_hz
        self.config = config
        self._monitor = _monitor(config.monitor)
        self._full_screen = not bench if config.full_screen is None else config.full_screen
        self._wait: Wait = desktop.no_wait
        monitor, size, place = self._monitor, config.size_px, None
        if self._full_screen and monitor[2:] != size:
            raise DeviceError(
                f"Monitor {config.monitor} is {monitor.width} x {monitor.height} pixels, but "
                f"[screen] size_px is {list(size)}, so every angle would be wrong. Change the "
                "monitor's mode, or correct size_px or monitor."
            )
        self._movable = bench and not self._full_screen
        if self._movable:
            area = bench_area(size, monitor, beside_px if {*desktop.monitors()} == {monitor} else 0)
            size, place = area[2:], (area.x - monitor.x, area.y - monitor.y)
        desktop.install_window_class()
        self._win = visual.Window(
            size=size,
            pos=place,
            screen=config.monitor,
            fullscr=self._full_screen,
            allowGUI=not self._full_screen,
            title="choicerig",
            units="norm",  # unlike pixels, these mean the same on a high-density screen
            color=rgb(config.background),
            colorSpace="rgb255",
            winType="pyglet",
            checkTiming=False,  # it would write on the animal's screen
            gammaErrorPolicy="ignore",
            autoLog=False,
        )
        self.native: desktop.AnimalWindow = self._win.winHandle
        self._win.mouseVisible = False
        self.native.on_touch = lambda *_: None
        self.native.take_touches()
        self._win.winHandle.on_expose = lambda: setattr(self, "needs_redraw", True)
        for ignored in ("on_key_press", "on_text", "on_text_motion", "on_close"):
            setattr(self.native, ignored, lambda *_: pyglet.event.EVENT_HANDLED)
        self._check_place()
        self.drawer = Drawer(self._win, config)
        self._win.flip()  # which sets the projection that all drawing uses
        # The first use of each kind of stimulus compiles its shaders.
        self.draw((Stimulus(""), Stimulus("", "picture"), Grating("")), [0, 0, 0], {}, True)
        self._win.clearBuffer()

    def measure(self) -> float | None:
        """Find a way to make flips wait for the refresh, and return its rate, or else None."""

        def flip(wait: Wait) -> float:
            self._wait = wait
            self._win.clearBuffer()
            return self.flip()

        self._wait, measured_hz = choose_wait(self.native.swap_waits(), flip, self.refresh_hz)
        self.waits = measured_hz is not None
        self.refresh_hz = measured_hz or self.refresh_hz
        return measured_hz

    def visibility_problem(self) -> str:
        """Why the animal may not be seeing what is drawn, or "" if all is well."""
        state, monitor = self.native.state(), None if self._movable else self._monitor
        return misplacement(state, monitor, self._full_screen) or obstruction(state)

    def draw(self, scene: Scene, frames: list[int], places: Places, patch_lit: bool) -> list[int]:
        """Make a scene ready for the next flip, and return the frame drawn of each stimulus."""
        self.needs_redraw = False
        self._win.clearBuffer()
        drawn = list(frames)
        if parts := still_scene(scene, frames, self.refresh_hz, places):
            indices, still, wanted = zip(*parts, strict=True)
            got = self.drawer.draw_scene(still, wanted, self.refresh_hz)
            for index, due, frame in zip(indices, wanted, got, strict=True):
                drawn[index] -= due - frame
        self.drawer.draw_patch(patch_lit)
        pyglet.gl.glFinish()
        return drawn

    def flip(self) -> float:
        """Show what was drawn, and say when, on our clock."""
        self._win.flip(clearBuffer=False)  # `draw` does that
        self._wait()
        return now()

    def _check_place(self) -> None:
        """Ask the desktop where the window really is. PsychoPy repeats what it was asked for."""
        deadline_s = now() + _SETTLE_S
        while self._full_screen and (why := misplacement(self.native.state(), self._monitor, True)):
            if now() > deadline_s:
                raise DeviceError(f"The desktop did not open the window as asked: {why}.")
            self.native.dispatch_events()
            time.sleep(0.02)
