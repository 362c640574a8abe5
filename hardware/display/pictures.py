"""The pixels of `picture`, `image` and `text` stimuli. Nothing here needs PsychoPy or a screen.

An animal meets a picture on many days, so its pixels must never change. They come from a hash and
from arithmetic that IEEE 754 fixes exactly: no random generator, trigonometry or drawing library.
"""

import colorsys
import hashlib
import warnings
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from hardware.display.config import ScreenConfig, rgb
from hardware.errors import DeviceError
from hardware.scene import Movie, Stimulus
from hardware.stimulus import CHARACTER_WIDTH, SQUARE

_SIDE_PX = 256
_SIDE_STEP_PX, _LINE_STEP_PX = 1024, 100
"""Sizes are rounded up to these, so that one loading serves a stimulus of any like size."""
_MAX_TEXT_PX = 8192
CORNERS = np.array(SQUARE)
_DARK, _LIGHT = 0.06, 0.55
_WARM_HUES, _COOL_HUES = (0.0, 0.25), (0.52, 0.78)
"""Either side of the blue-yellow axis, the one that dichromatic marmosets and people keep."""

Field = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _radius(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(x * x + y * y))


def _bearing(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """From 0 to 4 in one turn about the origin."""
    share = x / (abs(x) + abs(y) + 1e-12)
    return np.where(y >= 0, 1 - share, 3 + share)


def _spots(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    inside = _radius(x % 1.5 - 0.75, y % 1.5 - 0.75) < 0.6
    return np.where(inside, 1 + 2 * (x // 1.5 + y // 1.5), 0)


# A motif numbers the bands of a pattern. Even bands are dark, and odd ones light.
_MOTIFS: tuple[Field, ...] = (
    lambda x, y: 1.3 * _radius(x, y),
    lambda x, y: 3 * _bearing(x, y),
    lambda x, y: 1.2 * x,
    lambda x, y: np.floor(x) + np.floor(y),
    lambda x, y: y + abs((1.3 * x) % 2 - 1),  # a zigzag
    _spots,
)
# An emblem is the region in which its field is under 1.
_EMBLEMS: tuple[Field, ...] = (
    _radius,
    lambda x, y: 1.2 * np.maximum(abs(x), abs(y)),
    lambda x, y: np.maximum(-1.6 * y, 1.5 * abs(x) + 0.9 * y),
    lambda x, y: np.maximum(np.maximum(abs(x), abs(y)), 2.8 * np.minimum(abs(x), abs(y))),
    lambda x, y: 4 * abs(_radius(x, y) - 0.8),
    lambda x, y: 0.62 * (np.sqrt(abs(x)) + np.sqrt(abs(y))),
)


def _hash_random(text: str) -> Callable[[float, float], float]:
    stream = iter(hashlib.shake_256(text.encode()).digest(128))
    return lambda low, high: low + (high - low) * next(stream) / 256


def _colour(hue: float, luminance: float) -> list[int]:
    """The most vivid colour of this hue that has this luminance, taking a gamma of 2."""
    linear = [c * c for c in colorsys.hsv_to_rgb(hue % 1, 1, 1)]
    full = 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]
    if full >= luminance:
        linear = [c * luminance / full for c in linear]
    else:
        linear = [c + (1 - c) * (luminance - full) / (1 - full) for c in linear]
    return [round(255 * float(np.sqrt(c))) for c in linear]


def picture(source: str) -> np.ndarray:
    """An abstract multicoloured square, as rows of RGB bytes from the top.

    "SEED/a" and "SEED/b" differ in motif, in emblems and along the blue-yellow axis. SEED decides
    which gets what, so the letter tells an animal nothing.
    """
    seed, slash, letter = source.rpartition("/")
    if not (slash and len(letter) == 1):
        seed, letter = source, "a"
    member = ord(letter) - ord("a")
    shared, own = _hash_random(f"set {seed}"), _hash_random(f"picture {source}")
    motif = sorted(_MOTIFS, key=lambda _: shared(0, 1))[member % len(_MOTIFS)]
    emblems = sorted(_EMBLEMS, key=lambda _: shared(0, 1))
    low, high = (_WARM_HUES, _COOL_HUES)[(int(shared(0, 2)) + member) % 2]

    def turned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        t = own(-1, 1)  # the tangent of half the angle
        cos, sin = (1 - t * t) / (1 + t * t), 2 * t / (1 + t * t)
        return cos * x + sin * y, cos * y - sin * x

    axis = (np.arange(_SIDE_PX) + 0.5) * 2 / _SIDE_PX - 1
    x, y = np.meshgrid(axis, axis)
    scale = own(1.9, 2.8)
    bands = motif(*turned(scale * (x - own(-0.3, 0.3)), scale * (y - own(-0.3, 0.3))))
    first = own(0, 1)
    palette = [
        _colour(low + (high - low) * ((first + step) % 1), luminance)
        for step, luminance in ((0, _DARK), (0.25, _LIGHT), (0.5, _DARK), (0.75, _LIGHT))
    ]
    pixels = np.array(palette, dtype=np.uint8)[np.floor(bands).astype(int) % 4]

    across, along = turned(x, y)
    for place, side in enumerate((-1, 1)):
        size, emblem = own(0.28, 0.4), emblems[(2 * member + place) % len(emblems)]
        field = emblem(*turned((across - side * own(0.42, 0.55)) / size, along / size))
        pixels[field < 1.15] = 255 * place
        pixels[field < 1] = _colour(own(0, 1), 0.25)
    return np.asarray(pixels)


def image(path: str, side_px: int) -> np.ndarray:
    """A lab's image file, upright and with neither side over `side_px`, as rows of RGBA bytes."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(path) as file:
                _check_image(file)
                upright = ImageOps.exif_transpose(file)
        if upright.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
            grey = np.asarray(upright)
            alpha = 255 * (grey != upright.info.get("transparency", -1))
            upright = Image.fromarray(np.dstack([grey >> 8, alpha]).astype(np.uint8))
        upright = upright.convert("RGBA")
    except Exception as error:  # Pillow's decoders raise many kinds
        reason = getattr(error, "strerror", None) or error
        raise DeviceError(
            f"Cannot read the image {path} ({reason}). Name an 8-bit grey or RGB file, such as "
            "a PNG or JPEG."
        ) from None
    upright.thumbnail((side_px, side_px))
    return np.asarray(upright)


def _check_image(file: Image.Image) -> None:
    """Refuse an image that does not say which RGB values it should have."""
    if file.mode in ("CMYK", "LAB"):
        raise ValueError(f"its colours are {file.mode}")
    if getattr(file, "is_animated", False) and file.format not in ("MPO", "PSD"):
        raise ValueError("it has several frames: save one, or show it as a Movie")
    tags = getattr(file, "tag_v2", {})  # a TIFF's bits, and whether 0 is black
    plain = file.format in ("PNG", "PPM") or (tags.get(258), tags.get(262)) == ((16,), 1)
    if file.mode[0] in "FI" and not (plain and (file.mode[:4] == "I;16" or file.format == "PPM")):
        raise ValueError("it is not clear which of its values are black and white")


@lru_cache(8)
def _font(line_px: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans Mono, from Matplotlib's files, so that text is the same on every computer."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    path = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSansMono.ttf"
    return ImageFont.truetype(path, 0.86 * line_px, layout_engine=ImageFont.Layout.BASIC)


def render_text(text: str, colour: str, line_px: int) -> np.ndarray:
    """Centred lines of text on a clear ground, as rows of RGBA bytes."""
    lines, font = text.split("\n"), _font(line_px)
    width, height = round(CHARACTER_WIDTH * line_px * max(map(len, lines))), line_px * len(lines)
    if len(text) > 1000 or not width:
        raise DeviceError(f"A text has {len(text)} characters. Use from 1 to 1,000.")
    lacking = bytes(font.getmask("\uffff"))
    for character in set("".join(lines)):
        if bytes(font.getmask(character)) == lacking:
            raise DeviceError(f"The font has no {character!r}, in {text!r}. Show it as an image.")
    ink = Image.new("L", (width, height))
    for row, line in enumerate(lines):
        ImageDraw.Draw(ink).text((width / 2, (row + 0.5) * line_px), line, 255, font, "mm")
    ink.thumbnail((_MAX_TEXT_PX, _MAX_TEXT_PX))
    pixels = Image.new("RGB", ink.size, rgb(colour))
    pixels.putalpha(ink)
    return np.asarray(pixels)


class PixelSource(NamedTuple):
    """All that decides a stimulus's pixels."""

    stimulus: Stimulus
    size_px: int = 0
    """The longest side of an image or movie, or the height of a line of text."""


def pixel_source(stimulus: Stimulus, screen: ScreenConfig) -> PixelSource | None:
    """What a stimulus is made of, if that is pixels: enough of them for any place on the screen."""

    def size_px(size_deg: float, step_px: int) -> int:
        edge_deg = max(screen.half_size_deg)  # where a degree has the most pixels
        outer, inner = screen.deg_to_px(edge_deg, max(-edge_deg, edge_deg - size_deg))
        return step_px * max(1, ceil((outer - inner) / step_px))

    if stimulus.shape == "picture":
        return PixelSource(Stimulus("", "picture", source=stimulus.source))
    if stimulus.shape == "text":
        text = Stimulus("", "text", stimulus.colour, text=stimulus.text)
        return PixelSource(text, size_px(stimulus.size_deg, _LINE_STEP_PX))
    if stimulus.shape != "image":
        return None
    side_px = size_px(2 * max(stimulus.half_size_deg()), _SIDE_STEP_PX)
    if isinstance(stimulus, Movie):
        movie = Movie(stimulus.name, source=stimulus.source, loop=stimulus.loop)
        return PixelSource(movie, side_px)
    return PixelSource(Stimulus("", "image", source=stimulus.source), side_px)


def pixels_of(still: PixelSource) -> np.ndarray:
    """The pixels of a `picture` (RGB), an `image` or a `text` (RGBA)."""
    stimulus, size_px = still
    if stimulus.shape == "text":
        return render_text(stimulus.text, stimulus.colour, size_px)
    if stimulus.shape == "picture":
        return picture(stimulus.source)
    return image(stimulus.source, size_px)


def premultiplied(pixels: np.ndarray) -> np.ndarray:
    """Colours times their opacity, so that a clear pixel's colour tints no edge."""
    if pixels.shape[2] == 3 or pixels[..., 3].min() == 255:
        return pixels
    return np.asarray(Image.fromarray(pixels).convert("RGBa"))


def fitted(stimulus: Stimulus, corners: np.ndarray, height: int, width: int) -> np.ndarray:
    """The corners of an image or movie, within those of its outline on the flat screen."""
    if stimulus.shape != "image":
        return corners
    across, up = np.tan(np.radians(stimulus.half_size_deg())).clip(1e-9)
    wider = width / height * up / across
    inner = CORNERS * (min(1, wider), min(1, 1 / wider))
    weights = (1 + inner[:, None] * CORNERS).prod(axis=2) / 4
    return np.asarray(weights @ corners)


def pixel_box(corners_px: np.ndarray, size: tuple[int, int]) -> list[int]:
    """The least x and y, and then the greatest, of an image's pixels round these places."""
    edges = np.floor(corners_px.min(axis=0)), np.ceil(corners_px.max(axis=0))
    return [int(each) for each in np.array(edges).clip(0, size).flat]
