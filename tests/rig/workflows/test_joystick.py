"""A joystick in the rig file, its calibration, and what happens when it is lost."""

import signal
import time

import numpy as np
import pytest
from pynwb import NWBHDF5IO

from hardware.errors import DeviceError
from hardware.joystick import Joystick, JoystickMap
from hardware.signals import Reading
from rig.config.rigfile import load_rig
from rig.console.playback import Playback
from rig.errors import UserError
from rig.report.pointer import joystick as joystick_paths
from rig.report.session_data import SessionData
from rig.session.folder import read_setup
from rig.session.readings import read_joystick
from rig.subjects import calibration_store
from rig.subjects.calibration_store import CalibrationStore
from rig.workflows.calibration.joystick import calibrate_joystick
from rig.workflows.check import records
from rig.workflows.export import export_nwb
from tests.helpers.commands import SCREEN, attempt, rig_file, succeed
from tests.helpers.joystick import SECTIONS, held_stick
from tests.helpers.lab_tasks import write_task
from tests.helpers.sessions import (
    NO_WINDOW,
    completed,
    run_arguments,
    running,
    trials,
    virtual,
    wait_for_events,
)

STOPS = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)]


@pytest.mark.parametrize(
    ("x", "y", "names", "refusal"),
    [
        ("A8", "A9", "aa", "as both x and y"),
        ("A8", "A9", "ac", r"add \[inputs.c\]"),
        ("A8", "A3", "ab", "must be analogue"),
        ("A9", "A10", "ab", "sampled together"),
    ],
)
def test_axes_that_cannot_make_a_joystick_are_refused(tmp_path, x, y, names, refusal):
    more = f"[inputs.a]\npin='{x}'\n[inputs.b]\npin='{y}'\n"
    more += "[joystick]\nx='{}'\ny='{}'".format(*names)
    with pytest.raises(UserError, match=refusal):
        load_rig(str(rig_file(tmp_path, more=more)))


def test_a_rig_with_no_real_joystick_is_not_calibrated(tmp_path):
    assert "no [joystick]" in attempt("calibrate", "joystick", "--rig", rig_file(tmp_path)).error
    assert "needs no" in attempt("calibrate", "joystick", "--rig", "simulated").error


@pytest.mark.realtime
def test_calibration_maps_volts_to_degrees_and_a_dead_axis_saves_nothing(tmp_path, monkeypatch):
    rig = load_rig(str(rig_file(tmp_path, more=SECTIONS)))
    with held_stick() as stick:
        monkeypatch.setattr("builtins.input", stick.obeying((x, 0) for x, _ in STOPS))
        with pytest.raises(DeviceError, match="did not follow"):
            calibrate_joystick(rig, 12)
        assert records.calibration(CalibrationStore(rig, "joystick"), None).status == "FAILED"
        assert calibration_store.load(rig).joystick is None
        monkeypatch.setattr("builtins.input", stick.obeying(STOPS))
        calibrate_joystick(rig, 12)
    record = calibration_store.load(rig).joystick
    assert records.calibration(CalibrationStore(rig, "joystick"), record).status == "ok"
    joystick = Joystick(rig.joystick, record.value)

    def place(across, along):
        assert joystick.take(Reading("along", 1.0, along)) is None
        return joystick.take(Reading("across", 1.0, across))

    assert place(2.4, 2.6)[2:] == pytest.approx((0, 0), abs=0.02)
    assert place(3.15, 1.4)[2:] == pytest.approx((6, 12), abs=0.05)
    assert joystick.levels(6, 12) == pytest.approx((3.15, 1.4), abs=0.01)
    assert place(5.0, 2.6) is None and "across reads 5" in joystick.fault
    assert place(0.9, 3.8) and not joystick.fault

    rewired = load_rig(str(rig_file(tmp_path, more=SECTIONS.replace("channel = 1", "channel = 2"))))
    assert calibration_store.load(rewired).joystick is None


HOLD = """
await rig.show(FIX)
await rig.joystick.acquire(FIX, within_s=30, otherwise=NO_FIXATION)
rig.mark("holding")
with rig.keep(rig.joystick.on(FIX), otherwise=BROKE_FIXATION):
    await rig.first(rig.after(0.5 if plan.columns["n"] == 1 else 30))
await rig.reward()
"""


@pytest.mark.realtime
def test_a_silent_or_unplugged_stick_is_a_rig_fault_and_never_an_abort(tmp_path):
    booth = tmp_path / "booth.toml"
    devices = f"{SCREEN}driver = 'simulated'\n[reward]\ndriver = 'simulated'\n{SECTIONS}"
    booth.write_text(f"name = 'booth'\n{devices}")
    protocol = write_task(tmp_path / "lab", HOLD, pointer="joystick")
    arguments = run_arguments(tmp_path, {}, protocol, booth)
    with held_stick() as stick:
        assert "calibrate joystick" in attempt(*arguments).error
        known = JoystickMap(x=(10 / 1.5, 0, -16), y=(0, -10, 26), limits=((0.7, 4.1), (1.2, 4)))
        CalibrationStore(load_rig(str(booth), tmp_path), "joystick").save(known)
        with running(arguments) as process:
            for holds, harm in ((2, None), (3, (1.7, 0))):
                folder = wait_for_events(tmp_path, "mark", holds)
                stick.tilt = harm
                wait_for_events(tmp_path, "trial_end", holds)
                stick.tilt = (0, 0)
            wait_for_events(tmp_path, "mark", 4)
            stick.tilt = (0.9, 0)
            wait_for_events(tmp_path, "trial_end", 4)
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=60)
    rows = trials(folder)
    assert list(rows["result"][:4]) == ["completed", "rig_fault", "rig_fault", "broke_fixation"]
    assert rows["fault"][1].startswith("across: ") and "check its cable" in rows["fault"][2]
    assert read_joystick(folder, read_setup(folder))[-1, 1:] == pytest.approx((9, 0), abs=0.2)


def test_the_viewer_the_report_and_nwb_have_the_path_that_was_judged(tmp_path):
    folder = virtual(tmp_path, "centre-out", blocks=1, block_trials=2)
    row = completed(folder).iloc[-1]
    reached = pytest.approx((row["reach_x_deg"], row["reach_y_deg"]), abs=1e-3)
    stick = Playback(folder).clip(row["attempt"] - 1).paths["joystick"]
    assert stick[stick[:, 0].searchsorted(row["reach_s"] - 1e-6), 1:] == reached
    assert "stick's path in" in joystick_paths(SessionData(folder)).caption
    export_nwb(folder, tmp_path / "out.nwb")
    with NWBHDF5IO(tmp_path / "out.nwb") as file:
        series = file.read().processing["behavior"]["Position"]["joystick"]
        assert (
            series.data[series.get_timestamps()[:].searchsorted(row["reach_s"] - 1e-6)] == reached
        )


@pytest.mark.parametrize("name", ["joystick", "operator"])
def test_a_plain_input_may_have_a_new_pointers_name(tmp_path, name):
    trial = f"await rig.first(rig.input('{name}').above(0.5), name='push')\nawait rig.reward()"
    folder = virtual(
        tmp_path, write_task(tmp_path / "lab", trial, protocol=f"inputs = ['{name}']"), blocks=1
    )
    assert list(completed(folder)["push"]) == ["above"] * 6
    assert read_setup(folder).protocol.pointers == ("gaze",)


def test_a_joystick_is_opened_only_for_a_task_that_uses_it(tmp_path):
    trial = (
        "await rig.show(R)\nawait rig.{}.acquire(R, within_s=5, otherwise='no')\nawait rig.reward()"
    )
    for pointer in ("gaze", "joystick"):
        protocol = write_task(tmp_path / pointer, trial.format(pointer))
        folder = virtual(tmp_path, protocol, subject=pointer, blocks=1)
        assert len(completed(folder)) == 6
        assert bool(read_setup(folder).rig.inputs) == (pointer == "joystick")


@pytest.mark.parametrize("use", ["rig.joystick.position", "FIX.following(rig.joystick)"])
def test_the_rehearsal_finds_a_joystick_that_is_never_waited_for(tmp_path, use):
    line = f"await rig.show({use})" if "FIX" in use else use
    folder = virtual(
        tmp_path, write_task(tmp_path / "lab", f"{line}\nawait rig.reward()"), blocks=1
    )
    assert read_setup(folder).protocol.pointers == ("gaze", "joystick")
    assert len(completed(folder)) == 6


ON_PINS = {"inputs.x.pin": "A8", "inputs.y.pin": "A9", "joystick.x": "x", "joystick.y": "y"}


@pytest.mark.linux
@pytest.mark.realtime
def test_centre_out_runs_on_a_megas_analogue_pins_and_replays_after_a_stall(tmp_path):
    edits = NO_WINDOW | {f"rig.{key}": value for key, value in ON_PINS.items()}
    edits |= {"blocks": 1, "block_trials": 2, "interval_s": 0.2}
    with running(run_arguments(tmp_path, edits, "centre-out")) as process:
        folder = wait_for_events(tmp_path, "fixation_acquired", 1)
        process.send_signal(signal.SIGSTOP)  # the samples that pile up then arrive late
        time.sleep(0.2)
        process.send_signal(signal.SIGCONT)
        output, _ = process.communicate(timeout=60)
    assert process.returncode == 0, output
    setup, rows = read_setup(folder), completed(folder)
    assert [setup.rig.inputs[name].pin for name in "xy"] == ["A8", "A9"]
    assert len(rows) == 2
    path = read_joystick(folder, setup)
    assert 1 / np.median(np.diff(path[:, 0])) == pytest.approx(300, rel=0.02)
    assert path[0, 1:] == pytest.approx((0, 0), abs=0.1)
    for row in rows.itertuples():
        angle = np.radians(row.direction_deg)
        held = path[path[:, 0].searchsorted(row.reach_s + 0.25), 1:]
        assert held == pytest.approx(8 * np.array([np.cos(angle), np.sin(angle)]), abs=1)
    assert "exactly" in succeed("replay", folder)


def test_a_stick_on_pins_also_works_in_virtual_time(tmp_path):
    folder = virtual(tmp_path, "centre-out", rig=ON_PINS, blocks=1, block_trials=4)
    assert read_setup(folder).rig.inputs["x"].pin == "A8"
    assert len(completed(folder)) == 4
