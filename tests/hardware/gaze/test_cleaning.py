from itertools import pairwise
from math import isnan, nan

import numpy as np
import pytest

from hardware.gaze import GazeConfig
from hardware.gaze.cleaning import Cleaner
from hardware.gaze.profiles import decoder, pupil_channels
from tests.helpers.gaze_signals import path
from tests.helpers.listening import SCREEN


def cleaned(rows, rate_hz=500, pupils=()):
    cleaner = Cleaner(SCREEN, rate_hz, pupils)
    return [cleaner.clean(row[0], row[1], row) for row in rows]


@pytest.mark.parametrize("rate_hz", [60, 500, 2000])
@pytest.mark.parametrize("rail", [(-40, -40), (0.1, -40), (40, 3)])
def test_a_rail_is_a_lost_eye_but_a_look_past_the_screen_is_not(rate_hz, rail):
    rows = [(1, 0), (1, -6), rail, (rail[0] + 0.01, rail[1]), rail, rail, (1, 0)]
    assert [isnan(x) for x, _ in cleaned(rows, rate_hz)] == [False] * 2 + [True] * 4 + [False]
    z = path(np.arange(rate_hz) / rate_hz, 0, [(0.1, complex(*rail) * 0.8), (0.5, 0)])
    rows = list(zip(z.real, z.imag, strict=True))
    assert cleaned(rows, rate_hz) == rows


@pytest.mark.parametrize(
    ("third", "pupils", "frozen"),
    [
        (lambda n: 900 + n, (2,), False),
        (lambda n: 900 + n % 2, (), False),
        (lambda n: 900, (2,), True),
        (lambda n: nan, (2,), True),
        (lambda n: n, (), True),
    ],
)
def test_a_position_repeats_exactly_only_if_nothing_else_is_measured(third, pupils, frozen):
    places = cleaned([(1, 2, third(n)) for n in range(20)], pupils=pupils)
    assert all(a == b for a, b in pairwise(places)) == frozen
    assert np.abs(np.array(places) - (1, 2)).max() < 1.01e-4


def test_neither_an_eye_at_zero_nor_its_loss_moves_the_position():
    config = GazeConfig(source_id="a", profile="custom", channels=[0, 1, 2, 3], units="degrees")
    decode = decoder(config, SCREEN, list("abcd"), "f8")
    assert decode([6, 2, 0, 0]) == (6, 2)
    assert isnan(decode([nan, nan, 0, 0])[0])
    for _ in range(200):
        assert decode([6, 2, 8, 1]) == (7, 1.5)
    assert decode([6, 2, 0, 0]) == decode([nan, nan, 8, 1]) == (7, 1.5)


@pytest.mark.parametrize(
    ("keys", "labels", "found"),
    [
        ({}, "x y", ()),
        ({}, "x y PupilX pupil_y pupil_confidence PupilDiameter", (5,)),
        ({"pupil_channels": ["size"]}, "x y size", (2,)),
        ({"profile": "eyelink"}, "a " * 10, (4, 5)),
        ({"profile": "tobii", "eye": "right"}, "a " * 6, (5,)),
        ({"profile": "pupil_core"}, "a " * 22, (19, 18)),
    ],
)
def test_pupil_size_is_found_by_profile_label_or_key(keys, labels, found):
    assert pupil_channels(GazeConfig(source_id="a", **keys), SCREEN, labels.split()) == found
