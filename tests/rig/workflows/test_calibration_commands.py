"""The valve and sound procedures, rewards during a calibration, and what is stored."""

import pytest

from hardware.board.simulator import BoardSimulator
from hardware.planemap import PlaneMap
from hardware.reward.dosing import SIMULATED_CURVES
from hardware.signals import Delivery
from rig.config.rigfile import load_rig
from rig.errors import UserError
from rig.subjects import calibration_store, registry
from rig.subjects.calibration_store import CalibrationStore
from rig.subjects.ledger import read_ledger
from rig.subjects.reservoir import Reservoir
from rig.workflows.calibration.pointer import Rewards
from tests.helpers.commands import attempt, rig_file, succeed
from tests.helpers.reward_bench import running

LENGTHS = ("--ms", 20, "--ms", 50, "--ms", 100, "--pulses", 1)
GRAMS = [f"{SIMULATED_CURVES['solenoid'].ml(ms):.5f}" for ms in (20, 50, 100)]
TRACKER = "[gaze]\nsource_id = 'absent'\nprofile = 'custom'\nchannels = [0, 1]\nunits = 'angle'\n"


@pytest.fixture
def board():
    with running(BoardSimulator()) as bench:
        yield bench


@pytest.mark.realtime
def test_no_typing_mistake_or_interruption_loses_a_weighing(tmp_path, board):
    path = rig_file(tmp_path, board.port.url)
    valve = ("calibrate", "valve", "--rig", path)
    assert "no calibration" in attempt(*valve, "--drop", 0.05).error

    typed = f"oops\n{GRAMS[0].replace('.', ',')} g\n\n4.6\n{GRAMS[2]}\n"
    assert "--resume" in attempt(*valve, *LENGTHS, typed=typed).error
    assert calibration_store.load(load_rig(str(path))).valve is None
    succeed(*valve, "--resume", typed=f"2\n{GRAMS[1]}\n")
    assert len(board.flows) == 3
    record = calibration_store.load(load_rig(str(path))).valve
    assert (record.value.dead_time_ms, record.value.max_ms) == pytest.approx((8, 100), abs=0.05)
    assert [row[2] for row in record.readings] == [*map(float, GRAMS)]

    succeed(*valve, "--drop", 0.05)
    assert board.flows[-1][2] == pytest.approx(0.05, rel=0.002)
    succeed(*valve, "--flush", 0.2)
    assert board.flows[-1][1] == 0.2
    for arguments, cause in (
        (("--drop", 0.2), "outside the solenoid's calibrated range"),
        (("--drop", 0.1, "--pulses", 100), "cap"),
        (("--flush", 31), "30 s"),
        (("--ms", 20, "--ms", 50, "--ms", 5000), "1000 ms"),
    ):
        assert cause in attempt(*valve, *arguments).error
    assert len(board.flows) == 5


def test_each_sound_calibration_is_a_new_version_and_none_serves_a_real_speaker(tmp_path):
    sound = ("calibrate", "sound", "--rig", "simulated", "--data", tmp_path)
    succeed(*sound)
    assert "30 to 120" in succeed(*sound, typed="835\nr\n83,5 dB\n")
    rig = load_rig("simulated", tmp_path)
    record = calibration_store.load(rig).sound
    assert (record.version, record.value.db_spl) == (2, 83.5)
    assert len(CalibrationStore(rig, "sound").versions()) == 2
    real = {"sound.driver": "sounddevice", "sound.device": "simulated"}
    assert calibration_store.load(load_rig("simulated", tmp_path, real)).sound is None


def test_a_typed_offset_and_gain_belong_to_one_animal_and_one_screen(tmp_path):
    path = rig_file(tmp_path, more=TRACKER)
    rig = load_rig(str(path))
    ours, other = (registry.add(rig.data, name) for name in ("M1", "M2"))
    eye = ("calibrate", "eye", "--rig", path, "--subject", "M1", "--offset", 2.5, -1)
    assert "both --offset and --gain" in attempt(*eye).error
    with ours.locked():
        assert "in a session" in attempt(*eye, "--gain", 4, -4).error
    succeed(*eye, "--gain", 4, -4)
    assert calibration_store.load(rig, ours).eye.value.apply(3.5, -2) == (4, 4)
    assert calibration_store.load(rig, other).eye is None
    assert (
        calibration_store.load(load_rig(str(path), None, {"screen.distance_cm": 57}), ours).eye
        is None
    )


def test_a_real_animal_needs_a_calibrated_valve_before_its_eye(tmp_path):
    path = rig_file(tmp_path, more=TRACKER)
    registry.add(tmp_path / "data", "M1")
    assert "calibrate valve" in attempt("calibrate", "eye", "--rig", path, "--subject", "M1").error


def test_a_damaged_calibration_is_named_and_not_passed_over(tmp_path):
    rig = load_rig("simulated", tmp_path)
    CalibrationStore(rig, "touch").save(PlaneMap())
    CalibrationStore(rig, "touch").save(PlaneMap()).write_text("{")
    with pytest.raises(UserError, match=r"touch-0002\.json is damaged"):
        calibration_store.load(rig)


def test_a_held_reward_key_stays_within_the_caps_and_the_ledger_follows(tmp_path):
    subject, given = registry.add(tmp_path, "M1"), []

    class Valve:
        def deliver(self, reward, ml):
            assert read_ledger(subject).today.unknown_ml >= ml  # on disk before it flows
            given.append(ml)
            rewards.deliveries.put(
                Delivery(reward, {1: "refused", 2: "unknown"}.get(reward, "confirmed"))
            )

    edits = {"reward.reservoir_ml": 100, "reward.max_ml_per_minute": 1.0}
    rig = load_rig("simulated", tmp_path, edits)
    rewards = Rewards(rig, subject, 0.2)
    for _ in range(100):
        refusal = rewards.give(Valve())
        rewards.record_delivery()
    assert Reservoir(rig).left_ml() == pytest.approx(100 - sum(given))
    today = read_ledger(subject).today
    assert "cap" in refusal and len(given) == 6
    assert (today.confirmed_ml, today.unknown_ml) == (0.8, 0.2)
    assert rewards.confirmed_ml == pytest.approx(0.8)
