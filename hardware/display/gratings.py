"""The light of gratings, alone or overlapping. The shader in drawing.py does the same sums.

Light runs from 0 for black to 1 for white. Each grating's mean covers what is under it, as far as
its envelope goes, and the waves of all the gratings in a layer are added to that.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hardware.display.config import rgb
from hardware.scene import Grating, Scene

MOST_OVERLAPPING = 32
DITHER_STEPS = 0.7548777, 0.5698403
"""Roberts's R2 sequence, which spreads thresholds evenly over even a small patch of pixels."""

Layer = dict[int, list[int]]


@lru_cache(256)
def layers(scene: Scene) -> list[Layer]:
    """The order of drawing, as indices into the scene, each with those in its layer that it meets.

    Gratings share a layer unless a stimulus that is listed between them lies under the later one.
    Any other stimulus has a layer to itself.
    """
    if not any(isinstance(each, Grating) for each in scene):
        return [{index: [index]} for index in range(len(scene))]
    centres = np.array([(each.x_deg, each.y_deg) for each in scene])
    halves = np.array([(np.inf,) * 2 if each.hole else each.at(0).reach_deg() for each in scene])
    meets = (abs(centres[:, None] - centres) < halves[:, None] + halves).all(axis=2)
    found: list[list[int]] = []
    gratings: list[int] = []
    between: list[int] = []
    for index, each in enumerate(scene):
        if not isinstance(each, Grating):
            between.append(index)
            found.append([index])
        elif gratings and not meets[index, between].any():
            gratings.append(index)
        else:
            gratings, between = [index], []
            found.append(gratings)
    return [{a: [b for b in layer if a == b or meets[a, b]] for a in layer} for layer in found]


def light_of(colour: str | np.ndarray, gamma: float) -> np.ndarray:
    """The light of a named colour, or of RGB bytes."""
    return np.asarray(np.divide(rgb(colour) if isinstance(colour, str) else colour, 255) ** gamma)


def combine(
    gratings: Sequence[Grating], places: np.ndarray, under: np.ndarray, gamma: float
) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """The mean light at places (x + iy in degrees), and each grating's amplitude and cycles."""
    mean, waves = under, []
    for each in gratings:
        offset = places[..., None] - complex(each.x_deg, each.y_deg)
        own = offset * np.exp(-1j * np.radians(each.rotation_deg))
        out = abs(own) if each.shape == "circle" else np.maximum(abs(own.real), abs(own.imag))
        envelope = np.exp(-0.5 * (abs(own) / (each.sigma_deg or np.inf)) ** 2)
        envelope *= out <= each.size_deg / 2
        colour = light_of(each.colour, gamma)
        mean = mean + envelope * (colour - mean)
        waves.append((envelope * colour * each.contrast, each.cycles_per_deg * own.real))
    return mean, waves


def dither(light: np.ndarray, x_px: np.ndarray, y_px: np.ndarray, gamma: float) -> np.ndarray:
    """RGB bytes. Each is the level just below or above its light, so that their mean is right."""
    below = np.floor(255 * light.clip(0, 1) ** (1 / gamma)).clip(0, 254)
    low, high = light_of(below, gamma), light_of(below + 1, gamma)
    # The margins keep a light that is exactly a level from tipping over by a rounding error.
    threshold = 0.001 + 0.998 * ((DITHER_STEPS[0] * x_px + DITHER_STEPS[1] * y_px) % 1)
    return np.asarray(below + (light > low + threshold[..., None] * (high - low)), np.uint8)
