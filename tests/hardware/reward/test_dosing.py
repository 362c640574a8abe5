"""Reward settings, calibration and caps."""

import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from hardware.board import wire
from hardware.board.pins import PINS
from hardware.board.simulator import BoardSimulator
from hardware.errors import DeviceError
from hardware.reward.config import RewardConfig
from hardware.reward.dosing import Dosing, ValveCurve, dosing, fit_valve

SLOW = ValveCurve(ml_per_s=0.2, dead_time_ms=20, min_ms=21, max_ms=2000)


def simulated(kind):
    return dosing(RewardConfig(simulates=kind), None)


def real(kind, curve, **settings):
    return dosing(RewardConfig(driver=kind, port="COM3", **settings), curve)


def test_the_default_caps_allow_a_full_day_of_each_paper():
    valve = simulated("solenoid")
    assert valve.seconds(0.085) == pytest.approx(0.085)
    assert valve.max_ml_per_session >= 25 * 80 * 0.085
    assert valve.max_ml_per_minute >= 23 * 0.085  # a trial takes at least 2.7 s
    for pump in map(simulated, ("peristaltic", "newera")):
        assert pump.ml(5) == pytest.approx(0.5)
        assert pump.max_ml_per_session >= 40 * 0.5
        assert pump.max_ml_per_minute >= 9 * 0.5


@pytest.mark.parametrize("kind", ["solenoid", "peristaltic", "newera"])
def test_dosing_survives_json_and_inverts_at_both_ends_of_its_range(kind):
    doses = Dosing.model_validate_json(simulated(kind).model_dump_json())
    assert doses == simulated(kind)
    for ml in (doses.min_ml, doses.max_ml):
        assert doses.ml(doses.seconds(ml)) == pytest.approx(ml)
    for ml in (0, 0.99 * doses.min_ml, 1.01 * doses.max_ml, float("nan")):
        with pytest.raises(DeviceError, match="Use a"):
            doses.seconds(ml)


def test_a_pumps_five_seconds_is_refused_on_a_valve():
    with pytest.raises(DeviceError, match="max_ml_per_reward"):
        simulated("solenoid").ml(5)
    with pytest.raises(DeviceError, match="calibrated range"):
        real("solenoid", SLOW).ml(1.5)


@pytest.mark.parametrize("kind", ["solenoid", "peristaltic"])
def test_a_real_board_needs_a_calibration(kind):
    with pytest.raises(DeviceError, match="choicerig calibrate valve"):
        real(kind, None)


@pytest.mark.parametrize("kind", ["solenoid", "peristaltic"])
@pytest.mark.parametrize("size", ["min_ml", "max_ml"])
def test_the_greediest_use_of_the_caps_never_trips_the_duty_cap(kind, size):
    doses = real(kind, SLOW, max_ml_per_minute=30)
    ml, board, parser = getattr(doses, size), BoardSimulator(), wire.FrameParser()
    seconds, count = doses.seconds(ml), int(doses.max_ml_per_minute / ml)
    board.step(0, wire.Frame(wire.HELLO).encode())
    for n in range(5 * count):
        start_s = 60 * (n // count) + (n % count) * (seconds + 0.001)
        frame = wire.Frame(wire.PULSE, n + 1, wire.pulse_value(PINS[kind][0], seconds))
        said = board.step(start_s, frame.encode())
        assert wire.REFUSED not in [answer.kind for answer in parser.feed(said)]
    assert len(board.take_flows()) == 5 * count > 0


def test_the_fit_finds_flow_and_dead_time_in_noisy_weighings():
    ms, counts = np.array([30, 60, 120, 240]), np.array([200, 100, 50, 25])
    grams = counts * 0.0011 * (ms - 12) + np.random.default_rng(1).normal(0, 0.02, 4)
    curve = fit_valve(ms, counts, grams)
    assert curve.ml_per_s == pytest.approx(1.1, rel=0.01)
    assert curve.dead_time_ms == pytest.approx(12, abs=0.5)
    assert ValveCurve.model_validate_json(curve.model_dump_json()) == curve
    with pytest.raises(DeviceError, match=r"0\.03 to 0\.24 s"):
        real("solenoid", curve).seconds(0.3)


@pytest.mark.parametrize(
    ("ms", "grams", "message"),
    [
        ([50, 100, 200], [4, 9], "one weight for each"),
        ([50, 100, 100], [4, 9, 9], "three pulse lengths"),
        ([50, 100, 200], [0, 9, 19], "above zero"),
        ([50, 100, 200], [4, float("nan"), 19], "above zero"),
        ([50, 100, 200], [19, 9, 4], "do not grow"),
        ([50, 100, 200], [54, 59, 69], "Tare"),
        ([50, 100, 200], [4000, 9000, 19000], "in grams"),
        ([50, 100, 200], [4, 90, 19], "Tare"),
        ([50, 100, 200], [4, 6.5, 19], "not on a line"),
    ],
)
def test_nonsense_weighings_are_refused(ms, grams, message):
    with pytest.raises(DeviceError, match=message):
        fit_valve(ms, [100] * 3, grams)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"driver": "solenoid"}, "needs a port"),
        ({"driver": "newera", "port": "COM3"}, "syringe_diameter_mm"),
        ({"driver": "solenoid", "port": "COM3", "simulates": "newera"}, "only with"),
        ({"max_ml_per_reward": 85}, "too much for a solenoid"),
        ({"max_ml_per_reward": 0.5, "max_ml_per_minute": 0.2}, "below max_ml_per_reward"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        RewardConfig(**settings)


def test_reading_settings_loads_no_driver_library():
    check = (
        "import sys, hardware.reward.dosing, hardware.sound.config;"
        "print({'pylsl', 'serial', 'sounddevice', 'numpy', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
