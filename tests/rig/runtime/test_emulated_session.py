"""A session through the real driver and the real firmware, against the trace of its pins."""

import json

import numpy as np
import pandas as pd
import pytest

from hardware.clock import now
from hardware.reward.dosing import SIMULATED_CURVES
from rig.config.rigfile import load_rig
from rig.subjects.calibration_store import CalibrationStore
from tests.helpers import arduino
from tests.helpers.commands import attempt, succeed
from tests.helpers.neural_recordings import write_open_ephys, write_spikeglx
from tests.helpers.reward_bench import running
from tests.helpers.sessions import BRISK, NO_WINDOW, events, only_session, run_arguments, trials
from tests.helpers.support import choicerig

pytestmark = pytest.mark.realtime


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    """A session on the real firmware, whose clock is 0.3% fast, and the true edges of its pins."""
    data = tmp_path_factory.mktemp("emulated")
    board = arduino.Arduino(arduino.build(data, "uno"), now(), rate=1.003, idling=True)
    with running(board) as bench:
        valve = {"reward.driver": "solenoid", "reward.port": bench.port.url}
        store = CalibrationStore(load_rig("simulated", data, valve), "valve")
        store.save(SIMULATED_CURVES["solenoid"])
        edits = BRISK | NO_WINDOW | {f"rig.{key}": value for key, value in valve.items()}
        edits |= {"blocks": 1, "block_trials": 16, "codes.bits": 5, "rig.gaze.rate_hz": 250}
        ran = choicerig(*run_arguments(data, edits))
    assert ran.returncode == 0, ran.stderr
    pulses_s = {
        pin: np.reshape(e[: len(e) // 2 * 2], (-1, 2)) / 1.003 for pin, e in board.edges.items()
    }
    return only_session(data), pulses_s, board.codes()


@pytest.mark.parametrize("write", [write_open_ephys, write_spikeglx])
def test_align_puts_each_reward_on_its_valves_edge(emulated, write, tmp_path):
    folder, pulses_s, _ = emulated
    recorded = {pin: 3.7 + spans * (1 + 50e-6) for pin, spans in pulses_s.items()}
    sync = recorded[arduino.SYNC]
    lines = {1: recorded["D11"], 2: np.delete(sync, slice(7, None, 20), axis=0), 3: recorded["D10"]}
    succeed("align", folder, write(tmp_path / "recording", lines), "--out", tmp_path / "out.csv")
    aligned_s = pd.read_csv(tmp_path / "out.csv").reward_on_s.dropna()
    assert len(aligned_s) > 3
    assert list(aligned_s) == pytest.approx(list(recorded["D11"][:, 0]), abs=0.0002)


def test_another_sessions_recording_is_refused(emulated, reference_data, tmp_path):
    out = tmp_path / "out.csv"
    assert attempt("align", emulated[0], reference_data / "open_ephys", "--out", out).error
    assert not out.exists()


def test_the_code_lines_spell_each_attempt_and_the_journal_has_their_true_times(emulated):
    folder, pulses_s, codes = emulated
    journalled = events(folder, "code")
    assert [each["code"] for each in journalled] == codes
    offsets_s = pulses_s[arduino.STROBE][:, 0] - [each["t"] for each in journalled]
    assert np.ptp(offsets_s) < 0.002
    table = json.loads((folder / "session.json").read_text())["protocol"]["codes"]
    numbers = []
    for code in codes:
        if code == table["trial_end"]:
            numbers.append(0)
        elif code >= 28:
            numbers[-1] = 4 * numbers[-1] + code - 28
    assert numbers == list(trials(folder).attempt)
    assert codes.count(table["reward"]) == len(pulses_s["D11"])
    assert events(folder)[-1]["event"] == "session_end"
    assert "Replayed exactly" in succeed("replay", folder)
