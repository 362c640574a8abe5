import hashlib
import random
from contextlib import closing
from itertools import cycle, islice, pairwise
from math import ceil
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from pydantic import ValidationError

from hardware.display import ScreenConfig, light, open_display
from hardware.display.frames import FrameClock, choose_wait, measure_refresh
from hardware.display.pictures import picture
from hardware.display.remote import check_timing
from hardware.errors import DeviceError
from hardware.scene import Stimulus, frame_at
from hardware.signals import Flip
from tests.helpers.listening import SCREEN, Heard


def test_degrees_convert_by_the_tangent():
    screen = ScreenConfig(size_px=(1000, 500), width_cm=80, distance_cm=40)
    assert screen.half_size_deg == pytest.approx((45, 26.565), abs=1e-3)
    assert screen.deg_to_px(-45, 26.565) == pytest.approx((-500, 250), abs=0.01)


def test_a_mistyped_colour_gets_a_suggestion():
    with pytest.raises(ValidationError, match="did you mean 'black'"):
        ScreenConfig(**{**SCREEN.model_dump(), "background": "blak"})


class ModelScreen:
    """A flip ends `queued` frames before the refresh that shows it, or at once with no refresh."""

    def __init__(self, hz, queued=0, drawing_s=0.001):
        self.hz, self.queued, self.drawing_s = hz, queued, drawing_s
        self.time_s, self.frame, self.rng = 0.0, 0, random.Random(4)

    def sleep(self, seconds):
        self.time_s += seconds

    def flip(self):
        self.time_s += self.drawing_s
        if self.hz:
            self.frame = max(self.frame + 1, ceil(self.time_s * self.hz))
            self.time_s = max(self.time_s, (self.frame - self.queued) / self.hz)
        return self.time_s + self.rng.uniform(0, 2e-4)


def measured(screen):
    with patch("hardware.display.frames.sleep", screen.sleep):
        return measure_refresh(screen.flip)


@pytest.mark.parametrize("hz", [59.94, 75, 144, 240])
def test_a_screen_that_waits_is_measured(hz):
    assert measured(ModelScreen(hz)) == pytest.approx(hz, rel=0.002)


@pytest.mark.parametrize(
    "screen",
    [ModelScreen(None), ModelScreen(None, drawing_s=1 / 60), ModelScreen(60, queued=1)],
    ids=["no sync", "slow drawing", "queued frames"],
)
def test_a_steady_rate_is_not_taken_for_waiting(screen):
    assert measured(screen) is None


def test_a_real_animal_needs_the_configured_rate():
    check_timing(SCREEN, 59.94)
    with pytest.raises(DeviceError, match=r"75\.0 Hz"):
        check_timing(SCREEN, 75)


def test_only_frames_missed_count_as_dropped():
    frames = FrameClock(100)
    flips = [(1, 1.011), (1, 1.021), (1, 1.041), (2, 2.001), (3, 3.038)]
    assert [frames.flipped(0, *flip).dropped for flip in flips] == [0, 0, 1, 0, 3]


@pytest.mark.realtime
def test_the_simulated_display_gives_each_scene_a_frame_and_refuses_what_a_window_would():
    config = SCREEN.model_copy(update={"driver": "simulated", "refresh_hz": 100})
    with pytest.raises(DeviceError, match="real screen"):
        open_display(config, bench=False)
    with closing(open_display(config, bench=True)) as display:
        for scene_id in range(5):
            display.show(scene_id, ())
        display.start(heard := Heard())
        flips = heard.wait(Flip, 5)
        assert [flip.scene for flip in flips] == list(range(5))
        assert min(b.time_s - a.time_s for a, b in pairwise(flips)) > 0.0099
        for message, stimulus in {
            "screen ends": Stimulus("s", x_deg=30),
            "did you mean 'red'": Stimulus("s", colour="redd"),
            "Cannot read": Stimulus("s", "image", source="missing.png"),
        }.items():
            with pytest.raises(DeviceError, match=message):
                display.preload([stimulus])


def test_a_picture_never_changes():
    pixels = b"".join(picture(f"{seed}/{x}").tobytes() for seed in range(6) for x in "ab")
    assert hashlib.sha256(pixels).hexdigest()[:16] == "8d6323788a443e24"


def test_a_pair_differs_for_a_dichromat_and_the_letter_gives_nothing_away():
    a_is_bluer, seen = [], set()
    for seed in range(60):
        pair = np.array([picture(f"{seed}/{letter}")[::4, ::4] for letter in "ab"])
        seen.update(pixels.tobytes() for pixels in pair)
        red, green, blue = np.moveaxis((pair / 255) ** 2.2, -1, 0)
        # Roughly what the short cone and the one remaining cone catch: a protanope, a deuteranope.
        for other in (0.11 * red + 0.89 * green, 0.29 * red + 0.71 * green):
            a, b = np.median((blue - other) / (blue + other + 1e-3), axis=(1, 2))
            assert abs(a - b) > 0.25
        a_is_bluer.append(a > b)
    assert len(seen) == 120
    assert 20 <= sum(a_is_bluer) <= 40


class TestWaitingForTheSwap:
    @staticmethod
    def chosen(screens):
        """Each way of waiting is stood in for by the screen that it would make."""

        def sleep(seconds):
            for screen in screens:
                screen.sleep(seconds)

        with patch("hardware.display.frames.sleep", sleep):
            wait, hz = choose_wait(screens, ModelScreen.flip, 60)
        return screens.index(wait), hz and round(hz)

    def test_a_swap_that_does_not_block_is_waited_for(self):
        assert self.chosen([ModelScreen(60, queued=1), ModelScreen(60)]) == (1, 60)

    def test_a_wait_that_follows_another_monitor_or_halves_the_rate_is_passed_over(self):
        assert self.chosen([ModelScreen(30), ModelScreen(60)]) == (1, 60)
        assert self.chosen([ModelScreen(None), ModelScreen(144)]) == (1, 144)
        assert self.chosen([ModelScreen(None), ModelScreen(None)]) == (0, None)


def test_frames_missed_while_a_scene_moves_are_counted_once_by_the_next_flip():
    frames = FrameClock(100, waits=True)
    frames.flipped(1, 1, 1.003)
    onset = frames.frame
    for time_s in (1.013, 1.0232, 1.0529, 1.063):
        frames.redrawn(time_s, moving=True)
    assert frames.flipped(2, 1.064, 1.083, was_moving=True).dropped == 2 + 1
    assert frames.frame - onset == frame_at(1.083, 1.003, 100) == 8
    frames.redrawn(5.003, moving=False)
    assert frames.flipped(3, 6, 6.003).dropped == 0


@pytest.mark.parametrize(
    ("delays_ms", "message"),
    [((9, 25), None), ((5, 60), "too late or uneven"), ((70, 71), "late"), ((), "misses")],
)
def test_flips_that_do_not_wait_pass_only_if_the_light_follows_them(
    delays_ms, message, monkeypatch
):
    monkeypatch.setattr(light.time, "sleep", lambda _: None)
    delays, edges = cycle(delays_ms), []

    def show(scene, _):
        edges.extend(5 + ms / 1000 for ms in islice(delays, 1))
        display.emit(Flip(scene, 5))

    display = SimpleNamespace(refresh_hz=60, show=show)
    display.start = lambda emit: setattr(display, "emit", emit)
    if message:
        with pytest.raises(DeviceError, match=message):
            light.require_light(SCREEN, display, edges.copy)
    else:
        assert light.require_light(SCREEN, display, edges.copy) == pytest.approx((9, 17, 25))
