"""Any scene at any moment as an array of pixels, for mirrors and viewers. It needs no screen."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw
from PIL.Image import Resampling, Transform

from hardware.display.config import ScreenConfig, rgb
from hardware.display.gratings import combine, dither, layers, light_of
from hardware.display.movies import MovieReader
from hardware.display.pictures import PixelSource, fitted, pixel_box, pixel_source, pixels_of
from hardware.errors import DeviceError
from hardware.scene import Dots, Grating, Movie, Point, Scene, Stimulus, frame_at, still_scene

_reader = lru_cache(4)(MovieReader)


def paint(
    scene: Scene,
    screen: ScreenConfig,
    ages_s: Sequence[float] = (),
    refresh_hz: float | None = None,
    width_px: int | None = None,
) -> np.ndarray:
    """The screen without its photodiode patch, as rows of RGB bytes from the top.

    `ages_s` says how long each stimulus has been moving, 0 by default. `refresh_hz` is the
    session's. A file that cannot be read is shown as a crossed box.
    """
    refresh_hz = refresh_hz or screen.refresh_hz
    canvas = _Canvas(screen, width_px or screen.size_px[0])
    frames = [frame_at(age_s, 0, refresh_hz) for age_s in ages_s or [0.0] * len(scene)]
    parts = still_scene(scene, frames, refresh_hz, {})
    scene, frames = tuple(each for _, each, _ in parts), [frame for _, _, frame in parts]
    for layer in layers(scene):
        gratings = {
            n: each._replace(phase=each.phase_at(frames[n], refresh_hz))
            for n in layer
            if isinstance(each := scene[n], Grating)
        }
        under = np.asarray(canvas.image) if gratings else None
        for n, met in layer.items():
            try:
                if under is None:
                    canvas.draw(scene[n], frames[n], refresh_hz)
                else:
                    canvas.draw_gratings(scene[n], [gratings[each] for each in met], under)
            except DeviceError:
                canvas.cross_out(scene[n])
    return np.asarray(canvas.image)


@lru_cache(32)
def _still(source: PixelSource, reduction: int = 1) -> Image.Image:
    if reduction > 1:
        return _still(source).reduce(reduction)
    return Image.fromarray(pixels_of(source)).convert("RGBA")


class _Canvas:
    def __init__(self, screen: ScreenConfig, width_px: int) -> None:
        scale = width_px / screen.size_px[0]
        size = width_px, max(1, round(scale * screen.size_px[1]))
        self.image = Image.new("RGB", size, rgb(screen.background))
        self._screen, self._pen = screen, ImageDraw.Draw(self.image)
        self._distance = scale * screen.distance_px * np.array([1, -1])
        self._centre = np.array(size) / 2

    def draw(self, stimulus: Stimulus, frame: int, refresh_hz: float) -> None:
        source = pixel_source(stimulus, self._screen)
        if isinstance(stimulus, Dots):
            places, colour = stimulus.positions(frame, refresh_hz), rgb(stimulus.colour)
            side = max(1, round(self._distance[0] * np.radians(stimulus.dot_deg)))
            for x, y in (self._px(places[~np.isnan(places[:, 0])]) - side / 2).round().tolist():
                self._pen.rectangle((x, y, x + side - 1, y + side - 1), colour)
        elif source:
            if isinstance(stimulus, Movie):
                reader = _reader(*source)
                reader.seek(frame, refresh_hz)
                whole = Image.frombytes("RGBa", reader.pixels.shape[1::-1], reader.pixels.tobytes())
            else:
                whole = _still(source)
            corners = fitted(stimulus, self._px(stimulus.outline()), whole.height, whole.width)
            if (shrinks := int(whole.width / max(1, np.hypot(*(corners[1] - corners[0]))))) > 1:
                whole = whole.reduce(shrinks) if stimulus.moves else _still(source, shrinks)
            self._stretch(whole, corners)
        else:  # Pillow fills the pixels that a polygon's corners are in
            polygon = (self._px(stimulus.outline()) - 0.5).round().ravel().tolist()
            if stimulus.hole:
                mask = Image.new("1", self.image.size, 1)
                ImageDraw.Draw(mask).polygon(polygon, 0)
                self.image.paste(rgb(stimulus.colour), mask=mask)
            else:
                self._pen.polygon(polygon, rgb(stimulus.colour))

    def cross_out(self, stimulus: Stimulus) -> None:
        corners = self._px(stimulus.outline())[[0, 1, 2, 3, 0, 2, 1, 3]]
        self._pen.line(corners.ravel().tolist(), "red")

    def _px(self, points: Sequence[Point] | np.ndarray) -> np.ndarray:
        tangents = np.tan(np.radians(points).clip(-1.5, 1.5))
        return np.asarray(self._centre + self._distance * tangents)

    def draw_gratings(self, grating: Stimulus, met: Sequence[Grating], under: np.ndarray) -> None:
        """Fill a grating's box with the light of all the gratings that reach it."""
        left, top, right, bottom = pixel_box(self._px(grating.outline()), self.image.size)
        x_px, y_px = np.arange(left, right) + 0.5, np.arange(top, bottom)[:, None] + 0.5
        x_deg = np.degrees(np.arctan((x_px - self._centre[0]) / self._distance[0]))
        y_deg = np.degrees(np.arctan((y_px - self._centre[1]) / self._distance[1]))
        gamma, finest = self._screen.gamma, np.radians(self._distance[0]) / 2
        ground = light_of(under[top:bottom, left:right], gamma)
        light, waves = combine(met, x_deg + 1j * y_deg, ground, gamma)
        for each, (amplitude, cycles) in zip(met, waves, strict=True):
            if each.cycles_per_deg < finest:  # or a small picture would show false bars
                light += amplitude * np.cos(2 * np.pi * (cycles - each.phase))
        pixels = dither(light, x_px, self.image.height - y_px, gamma)
        self.image.paste(Image.fromarray(pixels), (left, top))

    def _stretch(self, picture: Image.Image, corners: np.ndarray) -> None:
        """Lay a picture over four corners, of which the first is its bottom left."""
        left, top, right, bottom = pixel_box(corners, self.image.size)
        if left < right and top < bottom:
            own = np.array([(0, 1), (1, 1), (1, 0), (0, 0)]) * picture.size
            onto = np.column_stack([corners - (left, top), np.ones(4)])
            mapping = np.linalg.lstsq(onto, own)[0].T.ravel().tolist()
            size = right - left, bottom - top
            laid = picture.transform(size, Transform.AFFINE, mapping, Resampling.BILINEAR)
            laid = laid.convert("RGBA")
            self.image.paste(laid, (left, top), laid)
