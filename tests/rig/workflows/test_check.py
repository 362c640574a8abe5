import re
import shutil
import threading
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace
from uuid import uuid4

import pytest

from hardware.board.pins import LIGHT
from hardware.board.simulator import BoardSimulator
from hardware.display.simulator import SimulatedDisplay
from hardware.gaze import GazeConfig, open_gaze
from hardware.planemap import PlaneMap
from hardware.ports import open_port
from hardware.reward import open_reward
from hardware.reward.dosing import SIMULATED_CURVES
from rig.config.files import bundled
from rig.config.protocol import load_protocol
from rig.config.rigfile import load_rig
from rig.errors import UserError
from rig.subjects import calibration_store, registry
from rig.subjects.calibration_store import CalibrationStore
from rig.subjects.reservoir import Reservoir
from rig.workflows.check import devices
from rig.workflows.check.preflight import before_session
from rig.workflows.session_setup import new_setup
from tests.helpers.commands import attempt, rig_file, succeed
from tests.helpers.foreign_tracker import ForeignTracker
from tests.helpers.reward_bench import running
from tests.helpers.sessions import SHORT, virtual

OPEN = SimpleNamespace(
    gaze=SimpleNamespace(rate_hz=1000, latency_ms=2, channel_labels="xy", channel_dtype="f4")
)


def check(*arguments):
    out, error = attempt("check", "--seconds", 0.5, *arguments)
    rows = re.findall(r"(?m)^(\S.*?)  +(ok|simulated|not measured|warning|FAILED) +(.*)", out)
    return {part: (status, text) for part, status, text in rows}, out, error


@pytest.fixture(autouse=True)
def wide(monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")


@pytest.mark.realtime
def test_a_bench_passes_and_is_never_called_hardware(tmp_path):
    edits = ("--set=screen.driver=simulated", "--set=rig.gaze.max_latency_ms=1000")
    found, out, error = check("--rig", "simulated", "--data", tmp_path, *edits)
    assert not error, out
    assert [part for part, (status, _) in found.items() if status == "ok"] == ["disk"]
    assert {found[part][0] for part in ("reward", "gaze", "touch", "sound")} == {"simulated"}
    assert found["gaze"][1].startswith("1000 Hz")
    assert found["flip to light"][0] == "not measured"
    assert not list(tmp_path.iterdir())


@pytest.mark.realtime
def test_every_failure_is_reported_with_its_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr("hardware.display.has_screen", lambda: False)
    monkeypatch.setattr("hardware.gaze.stream._LOOKS_S", (0.2,))
    more = f"[gaze]\nsource_id = '{uuid4()}'\n[touch]\ndriver = 'elo'\nport = 'usb:ABSENT'\n"
    found, _, error = check("--rig", rig_file(tmp_path, more=more), "--subject", "M1")
    remedies = {
        "reward": "Plug the device in",
        "gaze": "Start its LSL program",
        "touch": "serial number 'ABSENT'",
        "screen": "Run from the rig's desktop",
        "animal": "subject add M1",
        "valve calibration": "calibrate valve",
    }
    for part, remedy in remedies.items():
        assert found[part][0] == "FAILED" and remedy in found[part][1]
    assert found["touch calibration"][0] == "warning"
    assert "6 of the checks failed" in error


def test_kept_settings_that_run_refuses_fail_the_check(tmp_path):
    virtual(tmp_path, blocks=1, **SHORT)
    cap = "--set=rig.reward.max_ml_per_reward=0.3"
    where = "--rig=virtual", "--data", tmp_path, "--subject=m", cap
    assert not check(*where)[2]
    succeed("subject", "keep", "m", "costa2016", "reward_ml=0.4", "--data", tmp_path)
    refusal = attempt("run", "costa2016", *where).error.removeprefix("choicerig: ")
    found, _, error = check(*where)
    assert error and found["protocol"][0] == "FAILED" and refusal in found["protocol"][1]
    found, _, error = check(*where, "--protocol=gaze-training")
    assert not error and found["protocol"][0] == "simulated"
    assert len(list(tmp_path.rglob("session.json"))) == 1


@pytest.mark.realtime
def test_a_busy_port_keeps_the_check_off_the_animals_screen(tmp_path):
    with running(BoardSimulator()) as board, closing(open_port(board.port.url, 115200)):
        found, _, error = check("--rig", rig_file(tmp_path, board.port.url))
    assert error and "busy" in found["reward"][1]
    assert found["screen"][0] == "not measured"


@pytest.mark.realtime
@pytest.mark.parametrize(("moving", "status"), [(1, "ok"), (0, "FAILED")])
def test_a_trackers_true_rate_is_measured_and_a_frozen_one_fails(moving, status):
    config = GazeConfig(source_id=str(uuid4()), max_latency_ms=1000)
    with closing(ForeignTracker(config.source_id, lambda n: [moving * (n % 2), 0])):
        inlet = open_gaze(config, load_rig("virtual").screen, None, raw=True)
        finding = devices.tracker(config, inlet, 0.6)
    assert finding.status == status
    assert finding.text.startswith("250 Hz; longest gap 4.0 ms")


@pytest.mark.realtime
@pytest.mark.parametrize("photodiode", ["absent", "covered", "on the patch"])
def test_flip_to_light_is_measured_only_with_a_working_photodiode(photodiode, monkeypatch):
    monkeypatch.setattr("hardware.display.light._FLIPS", 7)
    monkeypatch.setattr("hardware.display.light._EDGE_S", 0.1 if photodiode == "covered" else 10)
    rig, board = load_rig("virtual"), BoardSimulator()
    if photodiode != "absent":
        board.set_pin(LIGHT, False)

    def light(high):
        with bench.lock:
            board.set_pin(LIGHT, high)

    class SlowMonitor(SimulatedDisplay):
        def start(self, emit):
            def glow(flip):
                if photodiode == "on the patch":
                    threading.Timer(0.06, light, [flip.scene % 2 == 0]).start()
                emit(flip)

            super().start(glow)

    with (
        running(board) as bench,
        closing(open_reward(rig.reward, None, bench.port.url)) as driver,
        closing(SlowMonitor(rig.screen)) as display,
    ):
        status, text = devices.light(rig, display, devices.WatchedBoard(driver.device, "arduino"))
    assert status == {"absent": "not measured", "covered": "FAILED"}.get(photodiode, "warning")
    if photodiode == "on the patch":
        assert 50 < float(re.search(r"Median (\S+) ms", text)[1]) < 160


@pytest.fixture
def booth(tmp_path):
    """Gives the setup of a session on a calibrated rig, after edits to the rig's file."""
    path = str(rig_file(tmp_path, more="[gaze]\nsource_id = 'eye'\n"))
    rig = load_rig(path)
    subject = registry.add(rig.data, "M1")
    CalibrationStore(rig, "valve").save(SIMULATED_CURVES["solenoid"])
    CalibrationStore(rig, "eye", subject).save(PlaneMap(errors_deg=(0.2,) * 9))
    CalibrationStore(load_rig(path, None, {"touch.driver": "window"}), "touch").save(PlaneMap())

    def setup(edits=(), protocol="costa2016"):
        rig = load_rig(path, None, {"reward.reservoir_ml": 500, **dict(edits)})
        Reservoir(rig).refill()
        facts = {"seed": 1, "subject_seed": 1, "calibrations": calibration_store.load(rig, subject)}
        return new_setup(load_protocol(protocol)[0], rig, "M1", **facts)

    return setup


def test_an_old_calibration_and_a_lost_weight_are_warned_of(booth, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e11))
    assert before_session(booth(), OPEN) == []
    later = registry.wall_clock() + timedelta(days=10)
    monkeypatch.setattr("rig.workflows.check.records.wall_clock", lambda: later)
    subject = registry.real(booth().rig.data, "M1")
    subject.record("set", baseline_weight_kg=10, max_weight_loss_percent=15)
    subject.record("weigh", weight_kg=8)
    old, light = before_session(booth(), OPEN)
    assert "eye calibration is 10 days old" in old and "20.0% under" in light


def test_a_calibration_that_no_longer_applies_is_never_dropped_in_silence(booth):
    with pytest.raises(UserError, match=r"at 40 cm, not .* at 57 cm"):
        before_session(booth({"screen.distance_cm": 57}), OPEN)
    with pytest.raises(UserError, match="calibrate touch"):
        moved = {"screen.size_px": [1280, 960], "touch.driver": "window"}
        before_session(booth(moved, "clarke2014"), SimpleNamespace(gaze=None))
    assert "as it is now set up" in " ".join(before_session(booth({"gaze.flip_x": True}), OPEN))


def test_a_disk_too_small_for_the_sessions_gaze_stops_it(booth, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e8))
    assert "Free some space soon" in before_session(booth(), None)[0]
    with pytest.raises(UserError, match="Free some space"):
        before_session(booth(), OPEN)


@pytest.mark.realtime
def test_the_verdicts_stay_in_one_column_with_a_joystick(tmp_path):
    rig = tmp_path / "stick.toml"
    stick = '[inputs.x]\npin = "A8"\n[inputs.y]\npin = "A9"\n[joystick]\nx = "x"\ny = "y"\n'
    rig.write_text(bundled("rig")["simulated"].read_text() + stick)
    found, out, _ = check("--rig", rig, "--data", tmp_path, "--set", "screen.driver=simulated")
    assert "joystick calibration" in found
    assert len({len(start) for start in re.findall(r"(?m)^\S.*?  +", out)}) == 1
