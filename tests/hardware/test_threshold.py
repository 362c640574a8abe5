"""A sampled level as a digital input."""

import numpy as np
import pytest

from hardware.lsl_inputs import Threshold


def edges(levels, threshold, rate_hz):
    digital = Threshold(threshold, debounce=True)
    found = [edge for i, level in enumerate(levels) for edge in digital.edges(i / rate_hz, level)]
    return found[1:]  # the first is its state at the start


@pytest.mark.parametrize("rate_hz", [250, 1000, 5000])
@pytest.mark.parametrize("lick_hz", [1, 3, 8])
def test_noise_adds_no_presses_however_slow_the_swing(rate_hz, lick_hz):
    swing = 2.5 - 2.5 * np.cos(2 * np.pi * np.arange(0, 10, lick_hz / rate_hz))
    noisy = swing + np.random.default_rng(1).normal(0, 0.1, len(swing))
    assert [high for _, high in edges(noisy, 2.5, rate_hz)] == [True, False] * 10


@pytest.mark.parametrize(
    ("low", "high", "threshold", "samples", "rate_hz"),
    [(0, 5, 2.5, 1, 1000), (0, 1, 1, 1, 20), (1000, 1100, 1050, 30, 1000), (-1, 1, 0, 10, 1000)],
)
def test_a_clean_press_keeps_its_own_stamps_however_short_or_small(
    low, high, threshold, samples, rate_hz
):
    levels = [low] * 100 + [high] * samples + [low] * 100
    assert edges(levels, threshold, rate_hz) == [
        (100 / rate_hz, True),
        ((100 + samples) / rate_hz, False),
    ]
