"""What was stored in format 2 opens whole, and says what its own summaries and tables say."""

import json
import shutil

import pandas as pd
import pytest

from analysis.labels import counted
from rig import events as ev
from rig.config.rigfile import load_rig
from rig.errors import UserError
from rig.replay.exact import replay
from rig.session import journal
from rig.session.folder import read_setup
from rig.session.readings import read_inputs
from rig.session.summary import summarise
from rig.session.table import read_rows
from rig.subjects import calibration_store, registry
from rig.subjects.history import read_history
from rig.subjects.ledger import read_ledger
from rig.workflows import launch
from tests.helpers.commands import rig_file, succeed
from tests.helpers.sessions import completed, trials
from tests.helpers.support import ROOT

STORED = ROOT / "tests/stored/format2"
SESSIONS = sorted(each.relative_to(STORED).as_posix() for each in STORED.glob("*/*/0*"))


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(STORED, tmp_path / "data")


def test_every_kind_of_event_that_format_2_had_is_stored():
    events = (event for name in SESSIONS for event in journal.read(STORED / name, ev.Event))
    assert len(set(map(ev.name_of, events))) == 47


@pytest.mark.parametrize("name", SESSIONS)
def test_a_session_opens_whole_in_every_command(data, name, tmp_path):
    folder, table = data / name, trials(STORED / name)
    expected = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").unlink()
    found = summarise(folder).model_dump(mode="json")
    assert {key: found[key] for key in expected} == expected
    rows = pd.DataFrame(read_rows(folder))
    for column in ("result", "end_s"):
        assert list(rows[column]) == list(table[column])

    judged = (table.result != "rig_fault").sum()
    assert f"\n0 of {counted(judged, 'attempt')} would" in succeed("replay", folder)
    succeed("report", folder)
    assert f"of {len(table)} attempts" in (folder / "report.html").read_text("utf-8")
    succeed("export", folder, "--nwb", tmp_path / "session.nwb")
    import h5py

    with h5py.File(tmp_path / "session.nwb") as file:
        assert len(file["intervals/trials/id"]) == len(table)


def test_an_archived_session_leaves_the_animals_records_and_calibrations(data, tmp_path):
    subject = registry.find(data, "M2")
    (folder,) = subject.folder.glob("0*")
    assert {len(each) > 5 for each in read_inputs(folder, read_setup(folder)).values()} == {True}
    kept = read_setup(folder).calibrations
    shutil.rmtree(folder)
    history, day = read_history(subject), read_ledger(subject).days[0]
    assert (history.last_number, history.warnings) == (1, [])
    assert (day.confirmed_ml, day.weight_kg) == pytest.approx((0.3, 8.2), abs=1e-3)
    more = "[rewards.apple]\ndriver = 'solenoid'\npin = 'A5'\n[gaze]\nsource_id = 'booth-eye'\n"
    assert calibration_store.load(load_rig(str(rig_file(tmp_path, more=more))), subject) == kept
    assert kept.eye and kept.valve and kept.lines["apple"]


def test_an_interrupted_session_resumes_with_its_kept_files(data):
    (folder,) = data.glob("simulated/stimuli/0*")
    before = trials(folder)
    launch.resume(folder)
    after = trials(folder)[before.columns]
    pd.testing.assert_frame_equal(after[: len(before)], before, check_dtype=False)
    assert len(completed(folder)) == 12 > (before.result == "completed").sum()


def interrupted(tmp_path, subject):
    data = shutil.copytree(ROOT / "tests/stored/format2-interrupted", tmp_path / "data")
    (folder,) = data.glob(f"simulated/{subject}/0*")
    return folder, trials(folder)


def check_resumed(folder, before, trials_in_all):
    after = trials(folder)
    pd.testing.assert_frame_equal(after[before.columns][: len(before)], before, check_dtype=False)
    assert len(completed(folder)) == trials_in_all
    assert not list(journal.read(folder, ev.PlansChanged))
    assert "Since it was resumed: Replayed exactly" in replay(folder)
    succeed("report", folder)


@pytest.mark.parametrize(
    ("subject", "trials_in_all"), [("tokens", 24), ("steered", 18), ("dots", 8)]
)
def test_a_killed_session_of_a_bundled_task_resumes_in_its_block(tmp_path, subject, trials_in_all):
    folder, before = interrupted(tmp_path, subject)
    launch.resume(folder)
    check_resumed(folder, before, trials_in_all)


@pytest.mark.realtime
def test_a_session_killed_during_its_pulses_resumes_and_says_that_they_are_unknown(tmp_path):
    folder, before = interrupted(tmp_path, "pulses")
    succeed("resume", folder, "--no-console")
    check_resumed(folder, before, 6)
    assert list(completed(folder).laser_pulses_fired[-3:]) == [2, 2, 2]


@pytest.mark.parametrize(
    ("subject", "why", "old", "new", "trials_in_all"),
    [
        ("points", "rig.last", '"later"', '"repeat"', 24),
        pytest.param(
            "refused", "as one train", "range(s.pulses)", "range(2)", 6, marks=pytest.mark.realtime
        ),
    ],
)
def test_a_task_that_is_now_refused_resumes_once_it_is_mended(
    tmp_path, subject, why, old, new, trials_in_all
):
    folder, before = interrupted(tmp_path, subject)
    with pytest.raises(UserError, match=why):
        launch.resume(folder)
    stored = max(folder.glob("tasks/**/*.py"), key=lambda file: len(file.parts))
    (tmp_path / "mended.py").write_text(stored.read_text().replace(old, new))
    launch.resume(folder, task=tmp_path / "mended.py")
    after = trials(folder)
    pd.testing.assert_frame_equal(after[before.columns][: len(before)], before, check_dtype=False)
    assert summarise(folder).finished and len(completed(folder)) >= trials_in_all
