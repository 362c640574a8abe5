"""Refuses scenes that a screen could not show as they were meant. It reads no file."""

from collections.abc import Sequence

import numpy as np

from hardware.display.config import ScreenConfig, rgb
from hardware.display.gratings import MOST_OVERLAPPING, combine, layers, light_of
from hardware.errors import DeviceError
from hardware.scene import Dots, Grating, Scene, SlideShow, Stimulus, contents

_AXIS = np.linspace(-0.5, 0.5, 17)
_GRID = _AXIS + 1j * _AXIS[:, None]
_CLIPPING = 0.01
"""The share of the mean light by which a wave may pass black or white, as a Gabor's tail does."""


def check_drawable(scene: Scene, screen: ScreenConfig) -> None:
    """Raise DeviceError unless the screen can show this scene."""
    for each in contents(scene):
        _check_stimulus(each, screen)
        for x, y in each.motion.path_deg:
            _check_place(each.at(each.x_deg + x, each.y_deg + y), screen, " on its path")
    _check_layers(scene, screen)
    for show in (each for each in scene if isinstance(each, SlideShow)):
        for slide in show.slides:
            _check_layers(slide, screen)
        for part in (each for each in contents([show]) if any(each.motion.velocity_deg_s)):
            end = part.fixed_at(part.place(show.on_frames / screen.refresh_hz))
            _check_place(end, screen, " by the slide's end")


def _check_layers(scene: Scene, screen: ScreenConfig) -> None:
    for layer in layers(scene):
        for index, met in layer.items():
            if gratings := [each for n in met if isinstance(each := scene[n], Grating)]:
                _check_light(scene[index], gratings, screen)


def _check_place(stimulus: Stimulus, screen: ScreenConfig, where: str = "") -> None:
    (across, up), (half_width, half_height) = stimulus.reach_deg(), screen.half_size_deg
    if not (across <= half_width and up <= half_height):
        raise DeviceError(
            f"'{stimulus.name}' reaches {across:g} by {up:g} degrees from the centre{where}, and "
            f"the screen ends at {half_width:.1f} by {half_height:.1f}. Make it smaller or more "
            "central, or check the rig file's [screen]."
        )


def _check_stimulus(stimulus: Stimulus, screen: ScreenConfig) -> None:
    _check_place(stimulus, screen)
    try:
        rgb(stimulus.colour)
    except ValueError as error:
        raise DeviceError(f"The stimulus '{stimulus.name}' has an {error}") from None
    pixel_deg = screen.px_to_deg(1, 0)[0]
    thinnest_deg = 2 * min(stimulus.half_size_deg())
    if isinstance(stimulus, Dots):
        thinnest_deg = 2 * stimulus.dot_deg  # half a pixel is rounded up to one
    if 0 < thinnest_deg < pixel_deg:
        raise DeviceError(
            f"The stimulus '{stimulus.name}' is thinner than a pixel, which is {pixel_deg:.3f} "
            "degrees on this screen. Make it, or its dots, at least that large."
        )
    if isinstance(stimulus, Grating):
        finest, fastest = 0.5 / pixel_deg, screen.refresh_hz / 2
        if stimulus.cycles_per_deg >= finest or abs(stimulus.drift_hz) >= fastest:
            raise DeviceError(
                f"The grating '{stimulus.name}' is too fine or too fast for this screen. Keep it "
                f"under {finest:.1f} cycles per degree and {fastest:g} Hz."
            )


def _check_light(grating: Stimulus, met: Sequence[Grating], screen: ScreenConfig) -> None:
    """Refuse gratings that would pass black or white within this one, at some phase."""
    if len(met) > MOST_OVERLAPPING:
        raise DeviceError(
            f"{len(met)} gratings overlap at '{grating.name}', and at most {MOST_OVERLAPPING} can. "
            "Lower their size_deg."
        )
    places = complex(grating.x_deg, grating.y_deg) + grating.size_deg * _GRID
    mean, waves = combine(met, places, light_of(screen.background, screen.gamma), screen.gamma)
    swing = sum(amplitude for amplitude, _ in waves) - _CLIPPING * mean
    if (swing <= np.minimum(mean, 1 - mean)).all():
        return
    if len(met) > 1:
        raise DeviceError(
            f"Overlapping gratings add up, and at '{grating.name}' they would pass black or white. "
            "Lower their contrasts, or to hide one behind another, list a plain shape between them."
        )
    room = 1 / light_of(grating.colour, screen.gamma).max() - 1
    raise DeviceError(
        f"The grating '{grating.name}' would be lighter than white. Give it a darker colour, such "
        f"as 'grey', or a contrast of at most {room:.2f}."
    )
