"""What was stored in format 3 covers the format, opens whole, replays exactly and resumes."""

import json
import re
import shutil
from typing import get_args

import pandas as pd
import pytest

from rig import events as ev
from rig.config.calibrations import Calibrations
from rig.config.rigfile import load_rig
from rig.engine.inputs import Input
from rig.replay.exact import replay
from rig.session import journal
from rig.session.folder import read_setup
from rig.session.readings import read_joystick
from rig.session.recovery import recover
from rig.subjects import calibration_store, registry
from rig.subjects.history import read_history
from rig.subjects.ledger import read_ledger
from rig.subjects.record_file import TypedRecord
from rig.subjects.reservoir import Reservoir
from rig.workflows import launch
from tests.helpers.bundled_tasks import check_whole
from tests.helpers.commands import succeed
from tests.helpers.sessions import completed, events, trials
from tests.helpers.support import ROOT

STORED = ROOT / "tests/stored/format3"
ENDED = ["animals/M3", "simulated/mixed", "simulated/realtime", "simulated/training"]
KILLED = {"train": 4, "tokens": 8, "pursuit": 6}
"""How many trials each has once it is finished."""


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(STORED, tmp_path / "data")


def session(data, subject):
    (folder,) = data.glob(f"{subject}/0*")
    return folder


def test_every_kind_of_event_input_command_and_entry_is_stored():
    """A new kind needs stored data of the release that first writes it."""
    stored = [each for folder in STORED.glob("*/*/0*") for each in events(folder)]

    def found(event, field):
        return {each[field] for each in stored if each["event"] == event}

    assert {each["event"] for each in stored} == set(ev.kinds(ev.Event))
    inputs = {kind.__name__.lower() for kind in get_args(Input)}
    assert found("input", "input") == inputs - {"framesdrawn"}  # which is stored as `frames`
    assert found("operator", "action") == set(get_args(ev.Action))
    trains = {(e["status"], e["count"] > 0) for e in stored if e["event"] == "pulse_end"}
    assert trains == {("done", True), ("cut", True), ("cut", False)}
    entries = registry.find(STORED, "M3").entries().values()
    kinds = {kind.__struct_config__.tag for kind in get_args(TypedRecord)}
    assert {each["kind"] for each in entries} == kinds


@pytest.mark.parametrize("subject", ENDED)
def test_a_session_replays_and_its_journal_gives_its_summary_and_tables(data, subject):
    folder, original = session(data, subject), session(STORED, subject)
    tables = [name for name in ("trials.csv", "marks.csv") if (original / name).exists()]
    for name in ("summary.json", *tables):
        (folder / name).unlink()
    found = recover(folder).model_dump(mode="json")
    expected = json.loads((original / "summary.json").read_text())
    assert {key: found[key] for key in expected} == expected
    for name in tables:
        before, after = (pd.read_csv(each / name) for each in (original, folder))
        pd.testing.assert_frame_equal(after[before.columns], before)
    assert replay(folder).startswith("Replayed exactly")


@pytest.mark.parametrize(("subject", "trials_in_all"), KILLED.items())
def test_a_killed_session_resumes_in_its_block(data, subject, trials_in_all):
    folder = session(data, f"simulated/{subject}")
    before = trials(folder)
    launch.resume(folder)
    after = trials(folder)
    pd.testing.assert_frame_equal(after[before.columns][: len(before)], before, check_dtype=False)
    assert len(completed(folder)) == trials_in_all and not events(folder, "plans_changed")
    check_whole(folder, subject)
    assert replay(folder).startswith("Replayed exactly")
    killed = after.iloc[len(before)]
    if subject == "tokens":
        assert (killed.result, killed.reward_status, killed.drops_owed) == (
            "completed",
            "unknown",
            2,
        )
    else:
        assert killed.result == "rig_fault"
    if subject == "train":
        assert killed.laser_pulse_status == "unknown"


def test_the_richest_session_gives_a_report_and_an_nwb_file(data, tmp_path):
    import h5py

    folder = session(data, "simulated/mixed")
    succeed("report", folder)
    assert "16 of 22 attempts" in (folder / "report.html").read_text("utf-8")
    succeed("export", folder, "--nwb", tmp_path / "session.nwb")
    with h5py.File(tmp_path / "session.nwb") as file:
        assert list(file["intervals/trials/start_time"]) == list(trials(folder).start_s)
        path = file["processing/behavior/Position/joystick/data"]
        assert len(path) == len(read_joystick(folder, read_setup(folder))) > 100


def test_an_animals_records_and_codes_outlast_its_session(data):
    subject = registry.find(data, "M3")
    shutil.rmtree(session(data, "animals/M3"))
    history, (first, second) = read_history(subject), read_ledger(subject).days[:2]
    assert (history.last_number, history.warnings) == (1, [])
    assert history.sessions[0].codes == {"rewards.apple": 12, "marks.ready": 13, "marks.light": 14}
    assert (first.weight_kg, first.free_water, second.weight_kg) == (8.4, True, 8.3)
    fluid = second.confirmed_ml, second.by_hand_ml, second.minimum_ml, second.owed_ml
    assert fluid == pytest.approx((5 * 0.1 + 4 * 0.12, 170, 166, 0), abs=1e-3)
    assert subject.kept_settings("lab") == {"reward_ml": 0.12}
    assert subject.details()["phase"] == "after_surgery"


def test_the_sheet_has_each_days_values_notes_and_people(data, tmp_path):
    out = tmp_path / "sheet.html"
    succeed("subject", "sheet", "M3", "--data", data, "--month", "2027-01", "--out", out)
    cells = "|".join(re.findall(r"<td[^>]*>(.*?)</td>", out.read_text("utf-8"), re.DOTALL))
    people = "weight: vet; top-up: technician"
    assert f"Fri 01|8.4|1.2|||||168.0|free water|Routine check|{people}" in cells
    assert "Sat 02|8.3|2.4|4|1.0|170.0|171.0|166.0||" in cells
    for note in ("Misread the scale", "With fruit", "(given 50 mL) was cancelled: Another animal"):
        assert note in cells


def test_every_kind_of_calibration_and_each_reservoir_still_serves_its_rig(data):
    setup = read_setup(session(data, "animals/M3"))
    rig = setup.rig.model_copy(update={"data_dir": data})
    found = calibration_store.load(rig, registry.find(data, "M3"))
    assert found == setup.calibrations
    assert all(getattr(found, kind) for kind in Calibrations.model_fields)
    assert found.eye.value.apply(1.5, 0.75) == pytest.approx((1, 1), abs=0.01)
    assert (found.sound.value.db_spl, round(found.valve.value.ml_per_s, 3)) == (83.5, 1.104)
    left_ml = [Reservoir(rig, line).left_ml() for line in (None, "apple")]
    assert left_ml == pytest.approx([500 - 0.24, 5.1 - 0.24], abs=1e-3)


def test_the_eye_calibration_of_a_pause_is_the_next_sessions(data):
    folder = session(data, "simulated/realtime")
    (end,) = journal.read(folder, ev.CalibrationEnd)
    rig = load_rig("simulated", data, {"screen.size_px": [480, 360], "screen.width_cm": 24})
    saved = calibration_store.load(rig, registry.find(data, "realtime")).eye
    assert saved.value.model_dump(mode="json") == end.plane
