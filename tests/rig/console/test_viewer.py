"""`choicerig view`, drawn off screen."""

import shutil
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication

from rig.console import theme
from rig.console.playback import Playback
from rig.console.viewer import Viewer
from rig.engine.inputs import Interrupt
from rig.session.samples import read_gaze
from rig.workflows import launch
from tests.helpers.commands import attempt, succeed
from tests.helpers.sessions import SHORT, events, trials, virtual
from tests.helpers.support import ROOT, choicerig

KEY = Qt.Key


@pytest.fixture(scope="module")
def app():
    made = QApplication.instance() or QApplication(["test", "-platform", "offscreen"])
    theme.application()
    return made


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    script = [(12.2, Interrupt("the power failed"))]
    edits = SHORT | {
        "blocks": 2,
        "animal.fixation_aborts": 0.4,
        "interval_s": 0,
        "drift_correction_deg": 1,
    }
    data = tmp_path_factory.mktemp("data")
    return launch.resume(virtual(data, script=script, rig={"gaze.rate_hz": 250}, **edits))


@pytest.fixture
def viewer(app, session):
    made = Viewer(Playback(session))
    made.resize(1200, 740)
    made.open(0)
    made.show()
    yield made
    made.close()


def colour_at(viewer, x_deg, y_deg):
    return viewer.mirror.grab().toImage().pixelColor(viewer.mirror.at(x_deg, y_deg).toPoint())


def test_a_click_on_the_timeline_shows_that_moments_scene_and_gaze(viewer, session):
    rows = trials(session)
    row = rows[rows.result == "completed"].iloc[-1]  # in the second run
    viewer.open(row.name)
    times, places = read_gaze(session)
    for t, cues in ((row.cues_on_s - 0.05, False), (row.cues_on_s + 0.05, True)):
        QTest.mouseClick(
            viewer.timeline,
            Qt.MouseButton.LeftButton,
            pos=QPoint(round(viewer.timeline.x_of(t)), 40),
        )
        assert viewer.t == pytest.approx(t, abs=0.005)
        assert (colour_at(viewer, -6.3, 0.3).name() != "#000000") == cues
        assert colour_at(viewer, *places[times.searchsorted(viewer.t) - 1]).name() == theme.AMBER
    assert f"chose {row.choice}" in viewer.ending.text()
    assert f"in {row.rt_ms:.0f} ms" in viewer.ending.text()


def test_keys_step_to_each_abort_and_fault_and_say_why_it_ended(viewer, session):
    rows, seen = trials(session), []
    while "no later abort" not in viewer.answer.text():
        QTest.keyClick(viewer, KEY.Key_A)
        seen.append(viewer.index)
        broke = rows.result[viewer.index].startswith("broke")
        assert ("it had to keep gaze on" if broke else "while waiting") in viewer.ending.text()
    aborts = rows.index[1:][~rows.result[1:].isin(["completed", "rig_fault"])]
    assert seen[:-1] == list(aborts) and len(aborts) > 1
    assert "broke_fixation" in set(rows.result[aborts])
    viewer.open(0)
    QTest.keyClick(viewer, KEY.Key_F)
    assert viewer.ending.text() == "Rig fault: the power failed"


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("rt_ms > 210 side=LEFT", "rt_ms > 210 and side == 'left'"),
        ("correct=false block!=1", "correct == False and block != 1"),
        ("choice=", "choice.isna()"),
    ],
)
def test_a_filter_keeps_the_attempts_that_pass(viewer, session, text, query):
    viewer.filter.setText(text)
    QTest.keyClick(viewer.filter, KEY.Key_Return)
    expected = list(trials(session).query(query).index)
    assert viewer.shown == expected and viewer.index == expected[0]


def test_playing_goes_on_to_the_next_attempt(viewer):
    QTest.keyClick(viewer, KEY.Key_Space)
    assert viewer.t == viewer.clip.span_s[0]
    viewer.move_to(viewer.clip.span_s[1])
    viewer._advance()
    assert viewer.index == 1
    QTest.keyClick(viewer, KEY.Key_Right)
    assert not viewer._timer.isActive()


def test_a_picture_is_written_with_no_screen(session, tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    ran = choicerig("view", session, "--only", "result=completed", "--out", tmp_path / "a.png")
    assert (ran.returncode, ran.stderr) == (0, "")
    with Image.open(tmp_path / "a.png") as picture:
        shown = {colour for _, colour in picture.convert("RGB").getcolors(10**6)}
    assert len(shown & {(255, 0, 0), (0, 128, 0), (0, 0, 255)}) == 2
    assert "--out trial.png" in attempt("view", session).error


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_movie_lasts_as_long_as_its_attempt(app, session, tmp_path, name):
    index = (trials(session).end_s - trials(session).start_s).idxmin()
    succeed("view", session, "--trial", index + 1, "--out", tmp_path / name)
    frames, _ = imageio_ffmpeg.count_frames_and_secs(str(tmp_path / name))
    assert frames == pytest.approx(25 * np.ptp(Playback(session).clip(index).span_s), abs=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--trial", 999), "this session has"),
        (("--only", "reslt=x"), "Did you mean 'result'"),
        (("--only", "result=never"), "No attempt passes"),
        (("--only", "result"), "Write it like"),
    ],
)
def test_a_mistake_is_named(session, tmp_path, arguments, message):
    assert message in attempt("view", session, *arguments, "--out", tmp_path / "a.png").error


def test_every_stored_session_can_be_drawn_at_every_attempt(app, tmp_path):
    stored = shutil.copytree(ROOT / "tests/stored", tmp_path / "damaged")
    for folder in stored.glob("*/*/*/0*"):
        playback = Playback(folder)
        assert playback.rows == [each["row"] for each in events(folder, "trial_end")]
        viewer = Viewer(playback, controls=False)
        for index in {0, len(playback.rows) - 1}:
            viewer.open(index)
            assert viewer.ending.text() and not viewer.grab().isNull()


def test_each_rewards_amount_and_a_punishment_are_named(viewer, session):
    row = trials(session).query("reward_ml > 0").iloc[0]
    viewer.open(row.name)
    fluid = next(spans for name, _, spans in viewer.timeline._lanes if name == "fluid")
    assert [text for *_, text in fluid] == [f"{row.reward_ml:g} mL"]
    punished = replace(viewer.clip, row=viewer.clip.row | {"outcome": "punishment"})
    assert punished.ending().endswith("punished") and "punished" not in viewer.ending.text()


def test_a_picture_grows_to_hold_a_long_row(app, session):
    playback = Playback(session)
    playback.rows[1] |= {f"column_{n}": "some words " * 6 for n in range(30)}
    viewer = Viewer(playback, controls=False)
    viewer.fit_rows([0, 1])
    viewer.open(1)
    viewer.grab()
    last = viewer.cells.document().lastBlock()
    assert 0 < viewer.cells.blockBoundingGeometry(last).bottom() <= viewer.cells.viewport().height()
