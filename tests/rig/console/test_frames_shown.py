"""The viewer draws the frame that the display showed."""

import hashlib
from types import SimpleNamespace

import numpy as np
import pytest

from hardware.scene import Dots, Stimulus
from rig import events as ev
from rig.console.playback import Clip, Playback
from rig.session import journal
from rig.session.folder import read_setup
from tests.helpers.lab_tasks import write_task
from tests.helpers.sessions import only_session, run_arguments
from tests.helpers.support import ROOT, choicerig

STORED = ROOT / "tests/stored/format2/simulated/stimuli/0001_2027-01-02_lab"


def test_frames_come_from_the_displays_record_and_not_from_the_clock():
    """The screen is 0.2% faster than it was measured to be, and stalls after frame 1,500."""
    frames = [*range(1501), *range(1505, 1530)]
    times_s = [round(1 + frame / 60.12, 6) for frame in frames]
    events = [ev.Show(0.99, 7, (Stimulus("point"), Dots("d", seed=1))), ev.Flipped(1.0, 7, 0)]
    for first in range(0, len(frames), 19):  # one of them ends at the stall
        part = slice(first, first + 19)
        events.append(ev.Frames(times_s[first], 7, times_s[part], {1: frames[part]}))
    events = [journal.decode(journal.encode(each)) for each in events]
    clip = Clip(read_setup(STORED), {}, events, {}, {})
    for frame, t in {0: 1.0, 1400: times_s[1400], 1500: times_s[1501] - 1e-4}.items():
        assert clip.at(t).frames(t) == [0, frame]
    live, t = clip.at(times_s[-1]), times_s[-1] + 0.1
    live.has_every_flip = False
    assert live.frames(t) == [0, 1529 + 6]


def test_dots_of_format_2_are_where_that_release_showed_them():
    clip = Playback(STORED).clip(0)
    onset_s = next(each.t for each in clip.events if isinstance(each, ev.Flipped))
    places = []
    for t in onset_s + np.arange(20) / 60:
        screen = clip.at(t)
        places.append(screen.scene[0].positions(screen.frames(t)[0], screen.refresh_hz))
    rounded = np.rint(1000 * np.nan_to_num(places)).astype("<i4")
    assert hashlib.sha256(rounded.tobytes()).hexdigest()[:16] == "1bb98fb2420edb3a"  # by 0.2.0


def test_gaze_keeps_the_earlier_offset_until_a_new_one_is_made_in_the_attempt():
    folder = ROOT / "tests/stored/format1/simulated/operator/0001_2026-12-28_costa2016"
    moves = list(journal.read_intact(folder, ev.GazeOffset))
    clip = Playback(folder).clip(1)
    start_s, end_s = clip.row["start_s"], clip.row["end_s"]
    earlier = [each for each in moves if each.t < start_s][-1]
    new = next(each for each in moves if start_s < each.t <= end_s)
    assert clip.at(new.t - 0.01).offset_deg == earlier.offset_deg != (0, 0)
    assert clip.at(new.t).offset_deg == new.offset_deg


def test_todays_dots_come_back_from_the_journal_as_they_were():
    shown = ev.Show(0.0, 1, (Dots("d", seed=1), Dots("e", seed=1, sets=3)))
    assert journal.decode(journal.encode(shown)) == shown


@pytest.mark.realtime
def test_a_session_keeps_every_flip_of_its_dots_to_the_end_of_the_attempt(xvfb, tmp_path):
    trial = "await rig.show(FIX, Dots('d', seed=1))\nawait rig.wait(0.7)\nawait rig.reward()"
    protocol = write_task(tmp_path, trial, pointer="touch")
    done = choicerig(*run_arguments(tmp_path, {"block_trials": 1, "blocks": 1}, protocol))
    assert done.returncode == 0, done.stderr
    playback = Playback(only_session(tmp_path))
    clip = playback.clip(len(playback.rows) - 1)
    onset, offset = (each for each in clip.events if isinstance(each, ev.Flipped))
    records = [each for each in clip.events if isinstance(each, ev.Frames)]
    flips = [pair for each in records for pair in zip(each.times_s, each.frames[1], strict=True)]
    assert flips[0] == (onset.t, 0)
    assert len(flips) + offset.dropped == pytest.approx(60 * (offset.t - onset.t), abs=1)
    assert [clip.at(t).frames(t)[1] for t, _ in flips] == [frame for _, frame in flips]


def test_a_cursor_and_its_window_are_where_the_display_recorded_or_else_at_the_pointer():
    hand = SimpleNamespace(kind="joystick", rotation_deg=90, gain=1)
    cursor, spot = Stimulus("cursor").following(hand), Stimulus("spot", window_deg=2).moving(10)
    events = [ev.Show(0.99, 1, (cursor, spot)), ev.Flipped(1.0, 1, 0)]
    screen = Clip(read_setup(STORED), {}, events, {}, {}).at(1.5)
    screen.see({"joystick": np.array([(1.1, 3, 0), (1.2, np.nan, np.nan)])}, 1.4)
    assert screen.places(1.5) == {0: pytest.approx((0, 3)), 1: pytest.approx((5, 0))}
    places = {0: [(0, 0), (1, 1)], 1: [(0, 0), (4, 0)]}
    screen.take(ev.Frames(1.0, 1, [1.0, 1.45], {0: [0, 24], 1: [0, 24]}, places))
    screen.has_every_flip = True
    assert [(each.x_deg, each.y_deg) for each, _ in screen.drawn(1.5)] == [(1, 1), (4, 0)]
    assert screen.placed(spot, 1.5).x_deg == 4
    screen.take(ev.Show(1.6, 2, ()))
    screen.take(ev.Flipped(1.6, 2, 0))
    assert screen.placed(spot, 2.0).x_deg == pytest.approx(10)  # it goes on unseen
