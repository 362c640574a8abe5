import re
import tomllib
from math import inf, isnan, nan
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError

from hardware.errors import DeviceError
from hardware.gaze import GazeConfig, Player
from hardware.gaze.inlet import GazeInlet
from hardware.gaze.profiles import decoder
from hardware.planemap import fit_plane
from tests.helpers.listening import SCREEN
from tests.helpers.support import ROOT

CUSTOM = {"profile": "custom", "channels": ["b", "a"], "units": "angle"}


def decode(sample, calibration=None, **keys):
    labels = list("abcdefgh"[: len(sample)])
    inlet = SimpleNamespace(_config=GazeConfig(source_id="x", **keys), _screen=SCREEN)
    inlet.channel_labels, inlet.channel_dtype = labels, "f8"
    return GazeInlet.decoder(inlet, calibration)(sample)


@pytest.mark.parametrize(
    ("sample", "keys"),
    [
        ([nan, 1], {}),
        ([1, inf], {}),
        ([-32768, -32768, 0, 0, 900, 0], {"profile": "eyelink"}),
        ([1e8, 1e8, 0, 0, 900, 0], {"profile": "eyelink"}),
        ([500, 300, 0, 0, 0, 900], {"profile": "eyelink"}),
        ([500, 300, 0, 0, 900, 0], {"profile": "eyelink", "eye": "right"}),
        ([nan, nan, 3, 0.5, 0.5, 3], {"profile": "tobii", "eye": "left"}),
        ([0.59, 0.5, 0.5], {"profile": "pupil_core"}),
        ([nan, 0.5, 0.5], {"profile": "pupil_core"}),
        ([0.7, 0.5, 0.5], {"profile": "pupil_core", "valid_min": 0.8}),
        ([1, -999], {**CUSTOM, "lost_values": [-999]}),
        ([1, 2, 0], {**CUSTOM, "valid_channel": "c"}),
    ],
)
def test_a_lost_eye_is_nan_on_both_axes(sample, keys):
    assert all(map(isnan, decode(sample, **keys)))


def test_a_lost_code_is_known_after_rounding_to_float32():
    config = GazeConfig(source_id="x", lost_values=[-99.9])
    read = decoder(config, SCREEN, "xy", "f4")
    assert isnan(read([float(np.float32(-99.9)), 0])[0])


def test_two_eyes_are_averaged_and_one_is_enough():
    keys = {"channels": [0, 1, 2, 3]}
    assert decode([1, 2, 3, 4], **keys) == (2, 3)
    assert decode([nan, 2, 3, 4], **keys) == (3, 4)
    assert decode([1, 2, 3, nan], **keys) == (1, 2)


def test_custom_channels_are_found_by_label_and_flipped():
    assert decode([1, 2], **CUSTOM, flip_y=True) == (2, -1)
    with pytest.raises(DeviceError, match=r"'z'.*a, b"):
        decode([1, 2], channels=["a", "z"])


def test_calibrated_pixels_follow_the_tangent_beyond_the_targets():
    def sample(x_deg, y_deg):
        x, y = SCREEN.deg_to_px(x_deg, y_deg)
        return [512 + x, 384 - y, 0, 0, 900, 0]

    targets = [(0, 0), (5, 0), (0, 5), (-5, -5)]
    raw = [decode(sample(*target), profile="eyelink") for target in targets]
    plane = fit_plane(raw, targets, tangent=GazeConfig(source_id="x", profile="eyelink").tangent)
    assert decode(sample(22, -15), plane, profile="eyelink") == pytest.approx((22, -15))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"source_id": None}, "needs the source_id"),
        ({"source_id": "it's"}, "apostrophe"),
        ({"profile": "custom"}, "channels and units"),
        ({"profile": "tobii", "units": "degrees"}, "its own units"),
        ({"channels": [0, 1, 2]}, "channels are"),
        ({"eye": "left"}, "no eye to choose"),
        ({"driver": "simulated", "profile": "tobii"}, "sends degrees"),
    ],
)
def test_keys_that_disagree_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        GazeConfig(**{"source_id": "x", **keys})


def test_the_examples_in_the_docs_are_valid():
    blocks = re.findall(
        r"```toml\n(\[gaze.*?)```", (ROOT / "docs/guides/gaze.md").read_text("utf-8"), re.S
    )
    assert [GazeConfig(**tomllib.loads(b)["gaze"]).needs_calibration for b in blocks] == [True] * 3


@pytest.mark.parametrize("times", [[0, 0, 0], [0, nan, 2], [2, 1, 0], [0, 1]])
def test_the_player_refuses_times_that_it_cannot_play(times):
    with pytest.raises(ValueError, match="time_s"):
        Player("x", times, [0, 0, 0], [0, 0, 0])
