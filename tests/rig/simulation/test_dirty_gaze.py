"""Each dirty signal, from the rig file's setting to `trials.csv`, in virtual time."""

import numpy as np
import pytest

from rig.config.protocol import load_protocol
from rig.config.rigfile import load_rig
from rig.session import samples
from rig.simulation.eye import Eye
from rig.workflows import launch
from tests.helpers.commands import succeed
from tests.helpers.sessions import BRISK, completed, events, trials

OWN_CLOCK = {"gaze.own_clock": True}
SECOND_EYE = {"gaze.profile": "custom", "gaze.units": "degrees", "gaze.channels": [0, 1, 3, 4]}
BLINKING = {"animal.blinks_per_minute": 30}


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Runs 12 trials. Its rows gain columns from what the eye really did."""
    saccades, saccade = [], Eye.saccade

    def spy(eye, t, x, y):
        saccades.append((t, x, t - eye.free_s))
        saccade(eye, t, x, y)

    def play(rig=(), edits=(), injected=()):
        edits = BRISK | {"blocks": 2, "choice_hold_s": 0.5, "interval_s": 0.6} | dict(edits)
        booth = load_rig("virtual", tmp_path, {"gaze.rate_hz": 500} | dict(rig))
        options = launch.RunOptions(faults=injected)
        play.folder = launch.run(*load_protocol("costa2016", edits), booth, "m", 1, options)
        rows, moves = completed(play.folder).copy(), np.array(saccades)
        onset_s, x, rested_s = moves[np.searchsorted(moves[:, 0], rows.cues_on_s)].T
        rows["rt_error_ms"] = rows.rt_ms - 1000 * (onset_s - rows.cues_on_s)
        rows["meant"] = np.where(x < 0, "left", "right")
        rows["just_blinked"] = rested_s < 0.01  # a saccade from under the lid has no onset to see
        return rows

    monkeypatch.setattr(Eye, "saccade", spy)
    return play


@pytest.mark.parametrize(
    ("rig", "edits"),
    [
        ({"simulation.wild_per_s": 10}, {"choice_hold_s": 0}),
        ({"simulation.wild_per_s": 10, "simulation.dropouts_per_s": 10}, BLINKING),
        ({"simulation.landing_error_deg": 5}, {}),
        ({"simulation.landing_error_deg": -3}, {"animal.noise_deg": 0.3}),
        ({"simulation.pixel_deg": 0.5}, {"animal.noise_deg": 0.01}),
        ({"simulation.rail_deg": -40}, BLINKING),
        ({"simulation.zero_eye": True} | SECOND_EYE, {}),
        ({"simulation.clock_drift_ppm": -500}, {}),
        ({"simulation.clock_drift_ppm": 500} | OWN_CLOCK, {}),
    ],
    ids=str,
)
def test_a_good_animal_loses_no_trial_and_no_reaction_time(play, rig, edits):
    rows = play(rig, edits)
    assert list(trials(play.folder).result) == ["completed"] * 12
    assert list(rows.side) == list(rows.meant)
    assert rows.rt_ms[~rows.just_blinked].notna().all()
    assert rows.rt_error_ms.abs().median() < 5
    assert not events(play.folder, "alarm")


def test_dropouts_excuse_no_look_away(play):
    rows = play({"simulation.dropouts_per_s": 20}, {"animal.choice_aborts": 1})
    t, places = samples.read_gaze(play.folder)
    assert (trials(play.folder).result == "broke_choice").sum() > 4
    for row in rows.itertuples():
        assert np.nanmax(np.abs(places[(t > row.choice_s) & (t < row.choice_s + 0.5), 1])) < 3


def test_bursts_keep_their_reaction_times_and_their_resolution_is_stated_once(play):
    rows = play({"simulation.burst_ms": 30})
    assert len(trials(play.folder)) == 12
    assert rows.rt_error_ms.abs().max(skipna=False) < 5
    (alarm,) = events(play.folder, "alarm")
    assert "bursts 30 ms apart" in alarm["detail"]
    assert succeed("replay", play.folder)


@pytest.mark.parametrize(
    ("rig", "fault"),
    [
        (OWN_CLOCK, "stamp_ahead@9+0.06"),
        (OWN_CLOCK, "stamp_ahead@9+200000"),
        (OWN_CLOCK, "stamps_back@9+10"),
        ({}, "stamp_ahead@9+200000"),
        ({}, "tracker_freeze@9+1"),
    ],
    ids=str,
)
def test_a_bad_stamp_or_a_freeze_costs_one_trial_at_most(play, rig, fault):
    rows = play(rig, injected=[fault])
    lost = trials(play.folder).query("result != 'completed'")
    assert list(lost.result) == ([] if rig else ["rig_fault"])
    assert rows.rt_error_ms.abs().max(skipna=False) < 5
    assert len(events(play.folder, "fault_injected")) == 1
    assert succeed("replay", play.folder)


def test_stamps_that_step_off_lsls_clock_are_an_alarm_that_names_it(play):
    play(edits={"time_limit_min": 0.25}, injected=["stamps_back@9+10"])
    assert "stepped back" in events(play.folder, "alarm")[0]["detail"]


def test_a_session_that_loses_its_reaction_times_says_so_as_it_runs(play, monkeypatch):
    monkeypatch.setattr("rig.engine.gaze_trace.saccade_onset", lambda *_: None)
    rows = play()
    (alarm,) = events(play.folder, "alarm")
    assert "reaction times are missing" in alarm["detail"]
    assert alarm["t"] < rows.cues_on_s.iloc[5]


def test_pupil_size_is_recorded_and_lost_in_blinks(play):
    play(edits=BLINKING)
    stored = samples.read(play.folder / "gaze.bin")
    pupil = stored["raw"][:, 2]
    assert np.isnan(pupil).any()
    assert np.array_equal(np.isnan(pupil), np.isnan(stored["x_deg"]))
    assert 3.6 < np.nanmin(pupil) < np.nanmax(pupil) < 4.4
