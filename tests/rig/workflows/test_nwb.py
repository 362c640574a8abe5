import shutil
import tracemalloc
from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from nwbinspector import Importance, inspect_nwbfile, load_config
from pynwb import NWBHDF5IO
from pynwb.epoch import TimeIntervals

from analysis.nwb import Recording, write_nwb
from rig import events as ev
from rig.errors import UserError
from rig.session import journal, readings, samples
from rig.session.recovery import recover
from rig.subjects import registry
from rig.workflows import export
from rig.workflows.export import export_nwb
from tests.helpers.commands import attempt, succeed
from tests.helpers.neural_recordings import sync_pulses, write_open_ephys
from tests.helpers.recordings import NOTE, eventful, killed, lever_task, restate, three_options
from tests.helpers.sessions import SHORT, completed, events, trials, virtual
from tests.helpers.support import ROOT, choicerig

STARTED = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    return eventful(tmp_path_factory.mktemp("data"))


@contextmanager
def inspected(path):
    found = inspect_nwbfile(path, config=load_config("dandi"))
    assert [each for each in found if each.importance != Importance.BEST_PRACTICE_SUGGESTION] == []
    with NWBHDF5IO(path) as file:
        yield file.read()


def exported(folder, tmp_path):
    export_nwb(folder, tmp_path / "out.nwb")
    return inspected(tmp_path / "out.nwb")


def gaze_of(nwb):
    series = nwb.processing["behavior"]["EyeTracking"]["gaze"]
    assert series.unit == "degrees"
    return series.get_timestamps()[:], series.data[:]


def assert_same_trials(nwb, folder, renamed=()):
    names = {"start_s": "start_time", "end_s": "stop_time", **dict(renamed)}
    ours = trials(folder).dropna(axis=1, how="all")
    ours = ours.rename(columns=lambda c: names.get(c, c[:-1] + "time" if c[-2:] == "_s" else c))
    theirs = nwb.trials.to_dataframe().reset_index(drop=True).replace("", np.nan)
    pd.testing.assert_frame_equal(
        theirs.dropna(axis=1, how="all"),
        ours.astype({"correct": float}),
        check_like=True,
        check_dtype=False,
        rtol=1e-12,
    )


def test_a_resumed_session_passes_the_dandi_profile_and_reads_back_equal(session, tmp_path):
    done = choicerig("export", session, "--nwb", tmp_path / "out.nwb")
    assert (done.returncode, done.stderr) == (0, "")
    with inspected(tmp_path / "out.nwb") as nwb:
        assert_same_trials(nwb, session)
        for theirs, ours in zip(gaze_of(nwb), samples.read_gaze(session), strict=True):
            np.testing.assert_array_equal(theirs, ours)
        rewards = nwb.events["rewards"].to_dataframe()
        assert rewards[["timestamp", "ml", "manual"]].to_numpy().tolist() == [
            [each["t"], each["ml"], each["manual"]] for each in events(session, "reward")
        ]
        assert "SIMULATED" in nwb.session_description and "Simulated" in nwb.subject.description
        assert NOTE in nwb.notes


def test_stamps_that_step_back_are_sorted_and_a_trackers_code_becomes_nan(session, tmp_path):
    folder = shutil.copytree(session, tmp_path / "damaged")
    stored = samples.read(folder / "gaze.bin")
    raw = np.memmap(folder / "gaze.bin", stored.dtype, "r+", stored.offset)
    raw["t"][[5, 50]] -= 0.005
    raw["x_deg"][20] = -32768
    raw.flush()
    time_s, places = samples.read_gaze(folder)
    places[20, 0] = np.nan
    order = np.argsort(time_s, kind="stable")
    assert order[3] == 5
    with exported(folder, tmp_path) as nwb:
        np.testing.assert_array_equal(gaze_of(nwb)[0], time_s[order])
        np.testing.assert_array_equal(gaze_of(nwb)[1], places[order])


def test_a_long_session_is_exported_in_chunks_and_sorted_across_them(
    session, tmp_path, monkeypatch
):
    monkeypatch.setattr(samples, "_CHUNK", 10_000)

    def peak_bytes(count):
        folder = shutil.copytree(session, tmp_path / str(count) / "damaged")
        file = folder / "gaze.bin"
        records = np.resize(samples.read(file), count)
        records["t"] = records["received"] = np.linspace(0.001, 1, count)
        records["t"][15_000::20_000] -= 14_000 / count  # each belongs to an earlier chunk
        header = file.read_bytes().partition(b"\n")[0]
        file.write_bytes(header + b"\n" + records.tobytes())
        tracemalloc.start()
        export_nwb(folder, folder / "out.nwb")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        time_s, places = samples.read_gaze(folder)
        order = np.argsort(time_s, kind="stable")
        with NWBHDF5IO(folder / "out.nwb") as opened:
            for theirs, ours in zip(gaze_of(opened.read()), (time_s, places), strict=True):
                np.testing.assert_array_equal(theirs, ours[order])
        return peak

    assert 1.3 * peak_bytes(60_000) > peak_bytes(300_000)


def test_touches_and_a_tasks_own_columns_read_back_equal(tmp_path):
    folder = three_options(tmp_path)
    with exported(folder, tmp_path) as nwb:
        assert_same_trials(nwb, folder, {"name": "task_name", "a/b": "a_b"})
        touches, stored = nwb.events["touches"].to_dataframe(), samples.read(folder / "touch.bin")
        np.testing.assert_array_equal(touches["timestamp"], stored["t"])
        np.testing.assert_array_equal(touches["x_deg"], stored["x_deg"])
        assert (touches["kind"] == "down").sum() == 15


@pytest.mark.parametrize(("after", "attempts"), [("session_start", 0), ("trial_start", 1)])
def test_a_session_killed_at_its_start_is_still_valid(session, tmp_path, after, attempts):
    folder = killed(session, tmp_path / "damaged", after)
    recover(folder)
    with exported(folder, tmp_path) as nwb:
        assert len(nwb.trials or ()) == attempts


def test_a_real_animals_details_are_asked_for_and_never_invented(tmp_path):
    bench = virtual(tmp_path / "bench", **SHORT, blocks=1)
    animal = registry.add(tmp_path / "damaged", "m", species="rhesus", sex="F")
    folder = shutil.copytree(bench, animal.folder / bench.name)
    restate(folder, lambda setup: setup.update(simulated=False))
    with pytest.raises(UserError, match=r"subject set m --date-of-birth \S+ --species"):
        export_nwb(folder, tmp_path / "out.nwb")
    animal.record("set", species="Macaca mulatta", date_of_birth="2019-03-04")
    animal.record("weigh", weight_kg=8.2, time="2024-01-01T09:00:00+00:00")
    animal.record("weigh", weight_kg=9.9, time="2999-01-01T09:00:00+00:00")
    with exported(folder, tmp_path) as nwb:
        subject = nwb.subject
        assert (subject.species, subject.sex, subject.weight) == ("Macaca mulatta", "F", "8.2 kg")
        assert subject.date_of_birth.date().isoformat() == "2019-03-04"
        np.testing.assert_allclose(gaze_of(nwb)[0], samples.read_gaze(folder)[0], atol=1e-9, rtol=0)


def test_mistakes_get_a_message_and_replace_nothing(session, tmp_path, monkeypatch):
    (kept := tmp_path / "kept.nwb").write_text("spikes")
    with pytest.raises(UserError, match="exists already"):
        export_nwb(session, kept)
    with pytest.raises(UserError, match="Cannot write"):
        export_nwb(session, tmp_path / "missing" / "out.nwb")
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    with pytest.raises(UserError, match="pip install"):
        export_nwb(session, tmp_path / "out.nwb")
    assert list(tmp_path.iterdir()) == [kept] and kept.read_text() == "spikes"


@pytest.fixture(scope="module")
def lever(tmp_path_factory):
    return lever_task(tmp_path_factory.mktemp("data"))


def test_marks_responses_inputs_outputs_lines_and_pupil_are_those_of_the_journal(lever, tmp_path):
    done = completed(lever)
    with exported(lever, tmp_path) as nwb:
        assert_same_trials(nwb, lever, {"delay_s": "delay_s", "held_s": "held_s"})
        table = {name: each.to_dataframe() for name, each in nwb.events.items()}
        assert table["marks"][["timestamp", "mark"]].to_numpy().tolist() == [
            [each["t"], each["name"]] for each in events(lever, "mark")
        ]
        responses = table["responses"][table["responses"]["attempt"].isin(done["attempt"])]
        for wait, device in (("look", "gaze"), ("report", "lever")):
            own = responses.query("wait == @wait")
            assert own["response"].tolist() == done[wait].tolist()
            assert own["timestamp"].tolist() == pytest.approx(done[f"{wait}_s"].tolist())
            assert set(own.query("response != 'timeout'")["device"]) == {device}
        assert (responses["response"] == "unseen").sum() == len(done)
        presses = table["inputs"].query("input == 'lever' and down")["timestamp"].round(6)
        pressed = done.query("report == 'pressed'")["report_s"].round(6)
        assert len(pressed) and set(pressed) <= set(presses)
        assert table["outputs"]["timestamp"].tolist() == pytest.approx(done["laser_s"].tolist())
        assert set(table["outputs"]["duration"]) == {0.02}
        assert table["rewards"]["line"].tolist() == [
            each["line"] or "" for each in events(lever, "reward")
        ]
        pupil = nwb.processing["behavior"]["PupilTracking"]["pupil"]
        stored = samples.read(lever / "gaze.bin")
        np.testing.assert_array_equal(pupil.data[:], stored["raw"][:, 2])
        np.testing.assert_allclose(pupil.get_timestamps()[:], stored["t"], atol=1e-9, rtol=0)


def test_an_analogue_input_is_a_series_and_a_format_1_header_may_name_the_pupil(tmp_path):
    (old,) = (ROOT / "tests/stored/format1/simulated/gaze").glob("0*")
    folder = shutil.copytree(old, tmp_path / "damaged")
    stored = np.array(samples.read(folder / "gaze.bin"))
    gaze = samples.SampleFile(folder / "gaze.bin", ["x", "y", "Pupil diameter"], "f4")
    levels = samples.SampleFile(folder / "inputs.bin", readings.CHANNELS, "f8")
    for t, at, x, y, raw in stored.tolist():
        gaze.add(t, at, x, y, (*raw, 1 + t))
    for t in (1.0, 1.1, 1.3, 1.4):
        levels.add(t, t, 0, 0, (0, -t, 0))
    for each in (gaze, levels):
        each.flush()
        each.file.close()
    restate(folder, lambda setup: setup["rig"].update(inputs={"stick": {"source_id": "joy"}}))
    with exported(folder, tmp_path) as nwb:
        behavior = nwb.processing["behavior"]
        pupil, stick = behavior["PupilTracking"]["pupil"], behavior["BehavioralTimeSeries"]["stick"]
        seen = np.isfinite(gaze_of(nwb)[1][:, 0])
        assert pupil.data[:][seen] == pytest.approx(1 + pupil.get_timestamps()[:][seen])
        assert (-stick.data[:]).tolist() == stick.timestamps[:].tolist() == [1.0, 1.1, 1.3, 1.4]


def test_any_column_name_is_taken_and_keeps_its_values(tmp_path):
    names = [*dir(TimeIntervals(name="t", description="")), "tags", "timeseries", "namespace"]
    names = [name for name in names if name[0] != "_"]
    names += ["neurodata_type", "start_time", "go_time", "task_id", "a/b", "a_b", "a:b", "."]
    names += ["x_index", "x", "in_recording", "timestamp", "duration", "\u733f", "a\0", " ", "ml"]
    names += ["go_time_value", "colnames", "description", "meanings_tables", "object_id"]
    cells = {name: f"cell {number}\0" for number, name in enumerate(dict.fromkeys(names))}
    times = {"start_s": 1.0, "end_s": 2.0, "go_s": 1.5, "stop_s": 1.7}
    rows = pd.DataFrame([times | cells, times | cells | {"start_s": 1.2}])
    file = {"session_description": "d", "identifier": "i", "session_start_time": STARTED}
    subject = {"subject_id": "m", "species": "Macaca mulatta", "sex": "F", "age": "P6Y"}
    write_nwb(Recording(file, subject, rows, list(times), {}, []), tmp_path / "a.nwb", print)
    with inspected(tmp_path / "a.nwb") as nwb:
        row = nwb.trials.to_dataframe().iloc[0]
    assert row[["start_time", "stop_time", "go_time", "task_stop_time"]].tolist() == [
        1,
        2,
        1.5,
        1.7,
    ]
    assert row.tolist()[4:] == [cell.rstrip("\0") for cell in cells.values()]
    assert row["a_b"] + "\0" == cells["a_b"]


def test_every_time_and_no_duration_moves_to_a_recorders_clock(lever, tmp_path):
    folder = shutil.copytree(lever, tmp_path / "damaged")
    end_s = trials(folder)["end_s"].max()
    pulses = sync_pulses(end_s + 2)
    kept = [each for each in journal.read(folder, ev.Event) if not isinstance(each, ev.Sync)]
    same = {"rules": kept[0].rules, "pointer": "gaze", "gaze_hz": 250, "refresh_hz": 60}
    cut_s = trials(folder)["start_s"].iloc[-3] - 1e-4  # the recorder missed the run from here on
    more = [*map(ev.Sync, pulses.tolist()), ev.Resumed(cut_s, **same, run=2, gap_s=0)]
    lines = (journal.encode(each) + b"\n" for each in sorted(kept + more, key=lambda e: e.t))
    (folder / journal.NAME).write_bytes(b"".join(lines))

    def clock(times_s):
        return np.asarray(times_s) * 1.00005 + 100

    recording = write_open_ephys(tmp_path / "ephys", {2: clock(pulses[pulses < cut_s])})
    assert "--recording" in attempt("export", folder, "--nwb", tmp_path / "a.nwb", "--line=2").error
    said = succeed("export", folder, "--nwb", tmp_path / "a.nwb", "--recording", recording)
    assert "recorder's clock has no time for 3 of " in said
    with exported(folder, tmp_path) as before, inspected(tmp_path / "a.nwb") as after:
        assert set(before.events) == set(after.events)
        pairs = [(each, after.events[name], "timestamp") for name, each in before.events.items()]
        for ours, theirs, key in [(before.trials, after.trials, "start_time"), *pairs]:
            ours = ours.to_dataframe().query(f"{key} < {cut_s}")
            times = [name for name in ours if name.endswith(("_time", "timestamp"))]
            ours[times] = clock(ours[times])
            theirs = theirs.to_dataframe()[list(ours)]
            pd.testing.assert_frame_equal(theirs, ours, rtol=0, atol=2e-4)
        assert "cue_seen_time" in after.trials.colnames and any(after.trials["in_recording"][:])
        time_s, places = gaze_of(before)
        np.testing.assert_allclose(gaze_of(after)[0], clock(time_s[time_s < cut_s]), 0, 2e-4)
        np.testing.assert_array_equal(gaze_of(after)[1], places[time_s < cut_s])
        earlier = after.session_start_time - after.timestamps_reference_time
        assert earlier.total_seconds() == pytest.approx(100, abs=0.01)
