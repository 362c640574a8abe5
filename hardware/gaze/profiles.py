"""How each tracker lays out a sample, and how that becomes one position or a lost eye."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import degrees, inf, nan
from typing import NamedTuple

from hardware.display.config import ScreenConfig
from hardware.errors import DeviceError
from hardware.gaze.config import CAMERA_PROFILES, GazeConfig
from hardware.lsl import position_of
from hardware.planemap import Point

Decode = Callable[[Sequence[float]], Point]

_LOST = (nan, nan)
_SCENE_CAMERA_DEG = (90.0, 50.0)
_PUPIL_LABEL = re.compile(r"diam|pupil(?!.*([xyz]|conf\w*|valid\w*)$)", re.IGNORECASE)
_DISPARITY_SAMPLES = 128
_SIDES = {"left": slice(1), "right": slice(1, 2), "both": slice(2)}
_CHANNELS_KEY = "[gaze] profile or channels"


class _EyeChannels(NamedTuple):
    """The channels of one eye. It is lost while `valid` is below the profile's `valid_min`."""

    x: int | str
    y: int | str
    valid: int | str | None = None


@dataclass
class _Profile:
    eyes: tuple[_EyeChannels, ...] = (_EyeChannels(0, 1),)
    centre: Point = (0.0, 0.0)
    gain: Point = (1.0, 1.0)
    valid_min: float = 0.0
    lost_values: tuple[float, ...] = ()
    zero_is_lost: bool = False
    pupils: tuple[int, ...] = ()
    """Left, then right."""


def _profile(config: GazeConfig, screen: ScreenConfig) -> _Profile:
    width, height = screen.size_px
    deg_per_px = degrees(1 / screen.distance_px)
    profile = {
        "eyelink": _Profile(
            eyes=(_EyeChannels(0, 1, valid=4), _EyeChannels(2, 3, valid=5)),
            centre=(width / 2, height / 2),
            gain=(deg_per_px, -deg_per_px),
            valid_min=1e-9,  # any pupil at all
            lost_values=(-32768.0, 1e8),
            zero_is_lost=True,
            pupils=(4, 5),
        ),
        "tobii": _Profile(
            eyes=(_EyeChannels(0, 1), _EyeChannels(3, 4)),
            centre=(0.5, 0.5),
            gain=(width * deg_per_px, -height * deg_per_px),
            pupils=(2, 5),
        ),
        "pupil_core": _Profile(
            eyes=(_EyeChannels(1, 2, valid=0),),
            centre=(0.5, 0.5),
            gain=_SCENE_CAMERA_DEG,
            valid_min=config.valid_min,
            pupils=(19, 18),
        ),
        "camera": _Profile(
            eyes=(_EyeChannels(0, 1), _EyeChannels(2, 3)), gain=(1, -1), pupils=(4, 5)
        ),
    }.get("camera" if config.profile in CAMERA_PROFILES else config.profile, _Profile())

    eyes = profile.eyes
    if config.channels:
        # Pupil Core has one confidence for any position. A pupil's size belongs to one eye.
        valid = eyes[0].valid if len(eyes) == 1 else None
        pairs = zip(config.channels[::2], config.channels[1::2], strict=True)
        eyes = tuple(_EyeChannels(x, y, valid) for x, y in pairs)
        # Publishers with room for two eyes fill an untracked one with zeros.
        profile.zero_is_lost |= len(eyes) == 2
    if config.valid_channel is not None:
        eyes = tuple(eye._replace(valid=config.valid_channel) for eye in eyes)
        profile.valid_min = config.valid_min
    gain_x, gain_y = profile.gain
    profile.eyes = eyes[_SIDES[config.eye]]
    profile.gain = -gain_x if config.flip_x else gain_x, -gain_y if config.flip_y else gain_y
    profile.lost_values += config.lost_values
    return profile


def pupil_channels(
    config: GazeConfig, screen: ScreenConfig, labels: Sequence[str]
) -> tuple[int, ...]:
    """The positions of the channels that hold pupil size. There may be none."""
    if config.pupil_channels is not None:
        key = "[gaze] pupil_channels"
        return tuple(position_of(each, labels, key) for each in config.pupil_channels)
    found = [each for each in _profile(config, screen).pupils if each < len(labels)]
    found = found or [i for i, label in enumerate(labels) if _PUPIL_LABEL.search(label)]
    return tuple(found[_SIDES[config.eye]] if len(found) == 2 else found)


def check_units(
    config: GazeConfig, screen: ScreenConfig, labels: Sequence[str], units: Sequence[str]
) -> None:
    """Refuse to read as degrees a stream that says it is in something else.

    Positions from 0 to 1 would otherwise pass for perfect fixation.
    """
    if config.profile != "degrees":
        return
    unit = units[position_of(_profile(config, screen).eyes[0].x, labels, _CHANNELS_KEY)]
    if unit and not any(word in unit.lower() for word in ("deg", "dva", "°")):
        raise DeviceError(
            f"The gaze stream's unit is '{unit}', but the [gaze] profile is 'degrees'. "
            "Set the tracker's own profile, or 'custom'."
        )


def decoder(config: GazeConfig, screen: ScreenConfig, labels: Sequence[str], dtype: str) -> Decode:
    """The function from a sample's channels to x and y, both NaN for a lost eye.

    A named profile's position is centred, y up and in rough degrees.
    """
    import numpy as np

    profile = _profile(config, screen)
    # A code such as -999.9 is a different number once it has been through a float32 stream.
    profile.lost_values = tuple(np.array(profile.lost_values, dtype).tolist())
    readers = [_eye_reader(eye, profile, labels) for eye in profile.eyes]
    return readers[0] if len(readers) == 1 else _mean_of_seen(*readers)


def _eye_reader(eye: _EyeChannels, profile: _Profile, labels: Sequence[str]) -> Decode:
    at_x, at_y = (position_of(each, labels, _CHANNELS_KEY) for each in (eye.x, eye.y))
    at_valid = None if eye.valid is None else position_of(eye.valid, labels, _CHANNELS_KEY)
    (centre_x, centre_y), (gain_x, gain_y) = profile.centre, profile.gain
    lost = frozenset(profile.lost_values)
    valid_min, zero_is_lost = profile.valid_min, profile.zero_is_lost

    def read(sample: Sequence[float]) -> Point:
        x, y = sample[at_x], sample[at_y]
        if (
            not -inf < x + y < inf
            or (lost and (x in lost or y in lost))
            or (zero_is_lost and x == 0 == y)
            or (at_valid is not None and not sample[at_valid] >= valid_min)
        ):
            return _LOST
        return (x - centre_x) * gain_x, (y - centre_y) * gain_y

    return read


def _mean_of_seen(read_left: Decode, read_right: Decode) -> Decode:
    """Average both eyes. A lone eye is shifted by its usual offset, so that no loss is a jump."""
    half_x = half_y = sum_x = sum_y = 0.0
    count = 0

    def read(sample: Sequence[float]) -> Point:
        nonlocal half_x, half_y, sum_x, sum_y, count
        (left_x, left_y), (right_x, right_y) = read_left(sample), read_right(sample)
        if left_x != left_x:
            return right_x - half_x, right_y - half_y
        if right_x != right_x:
            return left_x + half_x, left_y + half_y
        sum_x += right_x - left_x
        sum_y += right_y - left_y
        count += 1
        if count == _DISPARITY_SAMPLES:
            half_x, half_y = sum_x / count / 2, sum_y / count / 2
            sum_x, sum_y, count = 0.0, 0.0, 0
        return (left_x + right_x) / 2, (left_y + right_y) / 2

    return read
