"""Stimuli as numbers: their windows, their extent, and how they move."""

import hashlib
import random
from typing import get_args

import msgspec
import numpy as np
import pytest

from hardware.display import dots as dot_fields
from hardware.scene import (
    AnyStimulus,
    Dots,
    Grating,
    Movie,
    Scene,
    Slides,
    Stimulus,
    frame_at,
    onsets,
)

DOTS = Dots("d", size_deg=10, x_deg=4, seed=1, density=300, coherence=0.256, direction_deg=120)


def test_every_kind_comes_back_from_json_as_itself():
    scene = Stimulus("s", window_size_deg=(2, 3)), DOTS, Grating("g"), Movie("m", source="a.mp4")
    scene += (Slides("show", [DOTS.moving(1), scene[:1]], 3).along([(0, 0), (1, 2)], 1),)
    assert msgspec.json.decode(msgspec.json.encode(scene), type=Scene) == scene
    assert tuple(type(each.at(1)) for each in scene) == get_args(AnyStimulus)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Stimulus("s", "triangle"), "use one of circle"),
        (lambda: Stimulus("s", "rectangle"), "width_deg"),
        (lambda: Stimulus("s", text="Go"), "shape='text'"),
        (lambda: Stimulus("s", "text", text=3), "shape='text'"),
        (lambda: Stimulus("s", window_size_deg=[2, 3]), r"\(width, height\)"),
        (lambda: Stimulus("s", window_size_deg=(2, 3), window_deg=1), "two windows"),
        (lambda: DOTS._replace(coherence=51.2), "coherence=51.2: use a number from 0 to 1"),
        (lambda: DOTS._replace(coherence=float("nan")), "coherence"),
        (lambda: DOTS._replace(density=1e9), "density"),
        (lambda: DOTS._replace(seed=0.5), "whole numbers"),
        (lambda: Grating("g", phase=90), "phase=90"),
    ],
)
def test_a_setting_that_cannot_be_drawn_is_refused_where_it_is_written(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_rectangular_window_stays_upright_and_a_bars_turns_with_it():
    box = Stimulus("s", x_deg=5, rotation_deg=90, window_size_deg=(6, 2))
    assert [box.contains(*at) for at in [(7.9, 0.9), (5, 1.1), (np.nan, 0)]] == [True, False, False]
    bar = Stimulus("s", "bar", size_deg=1, width_deg=10, window_deg=0.5, rotation_deg=45)
    assert [bar.contains(*at) for at in [(3.8, 3.8), (3.8, -3.8), (4, 4)]] == [True, False, False]


def test_overlap_and_reach_agree_with_the_points_themselves():
    rng, axis = random.Random(0), np.linspace(-9, 9, 73)

    def some(margin=0.0):
        x, y, a, b, turn = (rng.uniform(-3, 3) for _ in range(5))
        a, b, kind = 1 + abs(a), 1 + abs(b), rng.randrange(3)
        return [
            [
                Stimulus("", "line", size_deg=a, window_deg=b / 2 + m, rotation_deg=60 * turn),
                Stimulus("", "text", text="ab\nc", window_size_deg=(a + 2 * m, b + 2 * m)),
                Stimulus("", "bar", "", a, 0, 0, 0.3 + m, b, rotation_deg=60 * turn),
            ][kind].at(x, y)
            for m in (0, 0.2)
        ]

    def meet(one, other):
        return any(one.contains(x, y) and other.contains(x, y) for x in axis for y in axis)

    verdicts = []
    for _ in range(60):
        (one, wider), (other, other_wider) = some(), some()
        verdicts.append(one.overlaps(other))
        assert meet(wider, other_wider) if verdicts[-1] else not meet(one, other)
        assert one.reach_deg() == pytest.approx(np.abs(one.outline()).max(axis=0))
    assert 15 < sum(verdicts) < 45


@pytest.mark.parametrize("hz", [60, 144])
@pytest.mark.parametrize("coherence", [0, 0.256, 1])
def test_dots_have_the_set_coherence_speed_direction_and_density(coherence, hz):
    dots = DOTS._replace(coherence=coherence, sets=3)
    frames = np.array([dots.positions(n, hz) @ (1, 1j) for n in range(200)]) - dots.x_deg
    step = 5 * 3 / hz * np.exp(1j * np.radians(120))
    stays_inside = abs(frames[:-3] + step) < 5
    moved = abs(frames[3:] - frames[:-3] - step) < 1e-9
    assert moved[stays_inside & (abs(frames[:-3]) < 5)].mean() == pytest.approx(coherence, abs=0.01)
    assert np.nanmax(abs(frames)) <= 5
    assert np.isfinite(frames).sum() / 200 * hz / (np.pi * 25) == pytest.approx(300, rel=0.03)
    assert abs(np.nanmean(frames)) < 0.2


@pytest.mark.parametrize(("hz", "size_deg"), [(60, 2), (144, 3), (240, 5), (360, 5)])
def test_a_few_dots_have_the_density_that_was_asked_for(hz, size_deg):
    dots = Dots("d", size_deg=size_deg, seed=1, coherence=0)
    seen = np.mean([np.isfinite(dots.positions(n, hz)[:, 0]).sum() for n in range(4000)])
    assert seen * hz / (np.pi * size_deg**2 / 4) == pytest.approx(16.7, rel=0.03)


@pytest.mark.parametrize(("hz", "sets"), [(59.94, 3), (75.03, 3), (120, 5), (144, 6), (240, 10)])
def test_a_dot_steps_after_the_fewest_frames_that_last_40_ms(hz, sets):
    dots = DOTS._replace(coherence=1)
    steps = np.hypot(*(dots.positions(sets, hz) - dots.positions(0, hz)).T)
    assert np.nanmedian(steps) == pytest.approx(5 * sets / hz)


def test_a_frame_of_dots_depends_on_nothing_but_its_settings_and_never_changes():
    in_order = [DOTS.positions(n, 60) for n in range(50)]
    dot_fields.dot_field.cache_clear()
    for n in random.Random(0).choices(range(50), k=30):
        np.testing.assert_array_equal(DOTS.positions(n, 60), in_order[n])
    other = DOTS._replace(seed=2).positions(0, 60)
    assert not (other == in_order[0]).any()
    rounded = np.rint(1000 * np.nan_to_num(in_order[49])).astype("<i4")
    assert hashlib.sha256(rounded.tobytes()).hexdigest()[:16] == "f4839b8de5cc2249"


def test_a_stimulus_keeps_its_onset_while_it_stays_even_if_it_turns():
    grating, began = Grating("g", drift_hz=2), {}
    for flip_s, scene in enumerate([(grating,), (grating._replace(rotation_deg=9), DOTS)]):
        began = onsets(began, scene, flip_s)
    assert list(began.values()) == [0, 1]
    assert onsets(onsets(began, (Stimulus("g"),), 2), (grating,), 3) == {grating.identity: 3}
    assert [frame_at(10 + ms / 1000, 10, 100) for ms in (0, 5, 9, 11, 1000)] == [0, 0, 1, 1, 100]
