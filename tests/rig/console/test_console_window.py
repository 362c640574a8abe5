"""What the window shows, drawn off screen from a session that is cut short."""

import json
import shutil
from types import SimpleNamespace

import pytest
from PyQt6 import sip
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtGui import QColor
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication, QLabel, QListWidget

from hardware.display.pictures import picture
from rig.console import theme, window
from rig.console.keyed_window import KeyedWindow
from rig.console.plots import Plot
from rig.console.widgets import Label
from rig.replay.exact import replay
from rig.session import journal, samples
from rig.session.folder import read_setup
from rig.subjects.registry import Subject
from tests.helpers.sessions import SHORT, completed, events, virtual


@pytest.fixture(scope="module")
def app():
    made = QApplication.instance() or QApplication(["test", "-platform", "offscreen"])
    theme.application()
    return made


@pytest.fixture(scope="module")
def costa(tmp_path_factory):
    edits = SHORT | {"models": ["FeedbackRL", "WinStayLoseShift"]}
    made = virtual(tmp_path_factory.mktemp("data"), blocks=3, **edits)
    yield made
    replay(made)


def cut(source, parent, last):
    """A copy of a session, as it was just after the last event of this name."""
    folder = shutil.copytree(source, parent / "damaged" / source.name)
    records = events(source)
    end = max(i for i, each in enumerate(records) if each["event"] == last)
    (folder / journal.NAME).write_bytes(b"")
    append(folder, *records[: end + 1])
    if len(gaze := samples.read(source / "gaze.bin")):
        with (folder / "gaze.bin").open("r+b") as file:
            file.truncate(gaze.offset + gaze.itemsize * int((gaze["t"] <= records[end]["t"]).sum()))
    return folder


def append(folder, *records):
    with (folder / journal.NAME).open("a") as file:
        file.writelines(
            journal.encode({"event": "", "t": 0} | each).decode() + "\n" for each in records
        )


@pytest.fixture
def show(app):
    opened = []

    def show(folder, size=(1354, 690)):
        sent = []
        opened.append(console := window.Window(folder, read_setup(folder), sent.append))
        console.sent = sent
        console.resize(*size)
        console.show()
        settle(console)
        return console

    yield show
    for console in opened:
        sip.delete(console)


def settle(console):
    for _ in range(2):
        console._refresh_at = 0
        console.timerEvent(None)
        QApplication.processEvents()


def texts(console):
    return "\n".join(each.text() for each in console.findChildren(QLabel) if each.isVisible())


def colour_at(mirror, x_deg, y_deg):
    return mirror.grab().toImage().pixelColor(mirror.at(x_deg, y_deg).toPoint())


def test_the_mirror_has_the_cues_and_the_recentred_gaze_in_their_places(show, costa, tmp_path):
    folder = cut(costa, tmp_path, "cues_on")
    append(folder, {"event": "gaze_offset", "offset_deg": [3.0, 8.0], "drift_deg": [0, 0]})
    console = show(folder)
    mirror = console.mirror
    for cue in events(folder, "show")[-1]["stimuli"]:
        assert colour_at(mirror, cue["x_deg"], 0) == QColor(cue["colour"])
    last = samples.read(folder / "gaze.bin")[-1]
    assert colour_at(mirror, last["x_deg"] + 3, last["y_deg"] + 8).name() == theme.AMBER
    assert mirror.at(3, 8).x() > mirror.width() / 2 and mirror.at(3, 8).y() < mirror.height() / 2
    assert "SIMULATED" in texts(console) and "Choosing" in texts(console)


def test_the_mirror_has_the_animals_own_pictures_upright(show, tmp_path):
    source = virtual(tmp_path, "clarke2014", block_trials=1, models=[])
    folder = cut(source, tmp_path, "cues_on")
    mirror = show(folder, (1900, 1050)).mirror
    cue, alike = events(folder, "show")[-1]["stimuli"][0], 0
    places = [(row, column) for row in range(32, 256, 48) for column in range(32, 256, 48)]
    pixels, image = picture(cue["source"]), mirror.grab().toImage()
    top_left, bottom_right = (mirror.at(cue["x_deg"] + d, -d) for d in (-6, 6))
    for row, column in places:
        span = (bottom_right - top_left) / 256
        point = top_left.toPoint() + QPoint(int(column * span.x()), int(row * span.y()))
        alike += image.pixelColor(point).getRgb()[:3] == tuple(pixels[row, column])
    assert alike > 0.6 * len(places)  # the rest are on edges, which scaling blends
    replay(source)


def test_another_task_gets_plots_by_its_columns_and_no_panel_of_a_bandit(show, tmp_path):
    source = virtual(
        tmp_path, "change-detection", rig={"gaze.rate_hz": 60}, blocks=1, block_trials=12
    )
    console = show(cut(source, tmp_path, "watching"))
    done, measures = completed(source)[:-1], console.measures
    assert measures.isVisible() and not console.curve.isVisible()
    assert "Side bias" not in texts(console)
    assert console.state.screen.levels == {"lever": 1}
    assert list(measures.points[2].yData) == list(done.next_turn_deg)
    while "laser_trial" not in measures.buttons["by"].text():
        measures.buttons["by"].click()
    by_laser = done.groupby("laser_trial")
    assert list(measures.points[0].yData) == list(by_laser.correct.mean())
    assert list(measures.points[1].yData) == pytest.approx(
        list(by_laser.report_rt_ms.median().dropna())
    )
    console.buttons["v"].click()
    settle(console)
    assert console.curve.isVisible()


def test_hidden_fits_stay_hidden_in_a_new_console_and_on_the_next_day(show, costa, tmp_path):
    folder = cut(costa, tmp_path, "choice")

    def fits_in_sight(console):
        settle(console)
        words = "intervals" in texts(console) or "estimated" in texts(console)
        return [
            words,
            console.fits.ranking.isVisible(),
            len(console.curve.estimates.data) > 0,
        ]

    console = show(folder)
    assert all(fits_in_sight(console))
    console.buttons["h"].click()
    assert not any(fits_in_sight(console))
    assert not any(fits_in_sight(show(folder)))
    tomorrow = show(shutil.copytree(folder, folder.with_name("0002_2027-01-01_costa2016")))
    tomorrow._opened_s -= 10
    QTest.keyClick(tomorrow, "h")
    assert not any(fits_in_sight(tomorrow))
    tomorrow.buttons["h"].click()
    assert all(fits_in_sight(tomorrow))
    assert [each.value for each in tomorrow.sent] == ["Fits were shown"]


def test_a_click_on_a_model_plots_its_parameters(show, costa, tmp_path):
    console = show(cut(costa, tmp_path, "choice"))
    ranking = console.fits.ranking
    lines = [ranking.item(row).text().split(": ") for row in range(ranking.count())]
    gaps = [float(gap) for _, gap in lines]
    assert gaps == sorted(gaps) and gaps[0] == 0 < gaps[1]
    for row, (name, _) in enumerate(lines):
        place = ranking.visualItemRect(ranking.item(row)).center()
        QTest.mouseClick(ranking.viewport(), Qt.MouseButton.LeftButton, pos=place)
        assert ("alpha_pos" in texts(console)) == (name == "FeedbackRL")
        assert ("p_win_stay" in texts(console)) == (name == "WinStayLoseShift")


def test_each_reversal_is_drawn_at_its_trial(show, costa):
    done = completed(costa).reset_index()
    before = done.index[done.trial == done.reversal_trial]
    assert len(before) == 3 and list(show(costa).curve._reversals.xData[::2]) == list(before + 0.5)


def test_the_aborts_and_the_sides_are_on_show(show, costa, tmp_path):
    console = show(cut(costa, tmp_path, "choice"))
    lists = [each for each in console.habits.findChildren(QListWidget) if each.isVisible()]
    lines = [each.item(row).text() for each in lists for row in range(each.count())]
    sides = console.state.tally.sides
    assert len(lists) == 2 and f"Left, session: {sides['left'] / sides.total():.0%}" in lines


def test_a_refused_edit_is_explained_and_its_box_returns_to_the_truth(show, costa, tmp_path):
    folder = cut(costa, tmp_path, "choice")
    console = show(folder)
    console.buttons["e"].click()
    settle(console)
    assert set(console.settings.boxes) == set(console.state.settings)
    box = console.settings.boxes["reward_ml"]
    box.setFocus()
    box.setText("85")
    QTest.keyClick(box, Qt.Key.Key_Return)
    (command,) = console.sent
    append(folder, {"event": "operator", **command._asdict(), "refused": "it is too much"})
    settle(console)
    assert console.settings.remarks["reward_ml"].text() == "Refused: it is too much"
    assert box.text() == "85"
    QTest.keyClick(box, Qt.Key.Key_Escape)
    settle(console)
    assert box.text() == "0.085"


def test_a_new_stage_does_not_take_the_box_that_is_being_typed_in(show, tmp_path):
    source = virtual(tmp_path, "gaze-training", time_limit_min=0.2)
    folder = cut(source, tmp_path, "outcome")
    console = show(folder)
    console.buttons["e"].click()
    settle(console)
    (box := console.settings.boxes["interval_s"]).setFocus()
    stage = json.loads((folder / "session.json").read_text())["protocol"]["stages"][1]
    append(folder, {"event": "stage", "stage": stage["name"], "settings": stage["settings"]})
    settle(console)
    assert console.focusWidget() is box
    QTest.keyClick(box, Qt.Key.Key_Escape)
    settle(console)
    assert console.settings.boxes["fixation_window_deg"].text() == "8.0"
    replay(source)


def test_long_text_and_markup_stay_text_and_do_not_grow_the_window(show, costa, tmp_path):
    folder, text = cut(costa, tmp_path, "choice"), "<h1>loud</h1> " * 200
    note = {"event": "operator", "action": "note", "key": "", "value": text, "refused": ""}
    append(folder, note, {"event": "alarm", "kind": "task", "detail": text})
    console = show(folder)
    assert console.log.toPlainText().count("<h1>loud</h1>") == 400
    assert (console.width(), console.height()) == (1354, 690)
    assert console.buttons["a"].geometry().right() < console.width()


def test_a_long_journal_is_caught_up_a_little_at_a_time(show, costa, tmp_path, monkeypatch):
    folder = cut(costa, tmp_path, "choice")
    console = show(folder)
    before = console.state.results.total()
    append(folder, *events(costa, "trial_end")[:1] * 3000)
    monkeypatch.setattr(window, "_READING_S", 0)
    console.timerEvent(None)
    assert console.status.text().startswith("Catching up")
    for _ in range(20):
        console.timerEvent(None)
    assert console.state.results.total() == before + 3000


def test_an_alarm_can_be_read_as_soon_as_it_comes(show, costa, tmp_path):
    console = show(folder := cut(costa, tmp_path, "choice"))
    append(folder, {"event": "alarm", "kind": "idle", "detail": "no trial was completed for 120 s"})
    console.timerEvent(None)
    assert "The animal has stopped working: no trial was completed for 120 s." in texts(console)


def test_two_edits_with_tab_between_them_both_apply(show, costa, tmp_path):
    console = show(cut(costa, tmp_path, "choice"))
    console.buttons["e"].click()
    settle(console)
    keys = list(console.settings.boxes)
    assert keys.index("schedules") < keys.index("hold_min_s") < keys.index("blocks")
    for key, text in (("hold_min_s", "1"), ("hold_max_s", "1.2")):
        (box := console.settings.boxes[key]).setFocus()
        settle(console)
        box.selectAll()
        QTest.keyClicks(box, text)
    QTest.keyClick(box, Qt.Key.Key_Return)
    assert [each.value for each in console.sent] == [{"hold_min_s": 1, "hold_max_s": 1.2}]


def test_an_alarm_sounds_until_it_is_seen_or_muted(show, costa, tmp_path, monkeypatch):
    beeps = []
    monkeypatch.setattr(QApplication, "beep", lambda: beeps.append(1))
    monkeypatch.setattr(window, "_BEEP_EVERY_S", 0)
    console = show(folder := cut(costa, tmp_path, "choice"))
    for key in "am":
        append(folder, {"event": "alarm", "kind": "idle", "detail": "none"})
        settle(console)
        assert len(beeps) > 1
        console.buttons[key].click()
        beeps.clear()
        settle(console)
        assert not beeps


def test_the_days_fluid_has_each_session_once_and_the_top_ups(show, tmp_path):
    days = [virtual(tmp_path, "memory-saccade", blocks=1, block_trials=3) for _ in range(2)]
    animal = Subject(days[0].parent)
    animal.record("set", minimum_ml_per_kg=20)
    animal.record("weigh", weight_kg=5)
    animal.record("give", ml=30)
    had_ml = 30 + sum(completed(day).reward_ml.sum() for day in days)
    shown = texts(show(days[1]))
    assert f"Fluid today\n{had_ml:.2f} mL\n{100 - had_ml:.2f} still owed" in shown
    assert f"\n3 of {len(events(days[1], 'trial_end'))}\n" in shown and "Completed" in shown


@pytest.mark.parametrize("size", [(860, 690), (960, 540), (1354, 690)])
def test_no_button_or_alarm_is_clipped(show, costa, tmp_path, size):
    folder = cut(costa, tmp_path, "choice")
    append(folder, {"event": "alarm", "kind": "task", "detail": "a long reason " * 15})
    console = show(folder, size)
    for each in console.buttons.values():
        assert not each.isVisible() or each.width() >= each.sizeHint().width(), each.text()
    text = console.alarm.text
    assert text.text().count("a long reason") == 15
    assert text.height() >= text.heightForWidth(text.width())


def test_the_eye_can_be_calibrated_only_from_a_pause(show, costa, tmp_path):
    console = show(folder := cut(costa, tmp_path, "choice"))
    for action, offered in (("reward", False), ("pause", True), ("calibrate", False)):
        append(folder, {"event": "operator", "action": action})
        settle(console)
        assert console.buttons["k"].isVisible() == offered
    assert console.status.text() == "Calibrating the eye"


def test_an_axis_label_stays_centred_when_it_gets_longer(app):
    plot = Plot()
    plot.show()
    for name in ("block", "speed_deg_s"):
        plot.name_axis("left", name)
        app.processEvents()
    axis = plot.getAxis("left")
    middle = axis.label.mapToParent(axis.label.boundingRect().center()).y()
    assert middle == pytest.approx(axis.size().height() / 2, abs=1)
    plot.close()


def key_event(key, at_s):
    return SimpleNamespace(key=lambda: key, timestamp=lambda: 1000 * at_s, isAutoRepeat=bool)


def test_typing_is_no_command_until_it_pauses(app):
    keyed = KeyedWindow("", Label(), simulated=False)
    keyed.stack()
    assert keyed.is_typing(key_event("t", 9.0), is_command=True)  # it has only just opened
    keyed._opened_s -= 9
    presses = [("r", 0.0), ("r", 0.1), ("o", 0.2), ("t", 0.8), ("r", 1.4), ("r", 2.2)]
    typing = [keyed.is_typing(key_event(key, at_s), key in "rt") for key, at_s in presses]
    assert typing == [False, False, True, True, True, False]


def test_a_press_at_the_instant_of_its_release_is_a_repeat(app):
    keyed = KeyedWindow("", Label(), simulated=False)
    keyed.keyReleaseEvent(key_event("r", 5.0))
    assert keyed.is_held(key_event("r", 5.0)) and not keyed.is_held(key_event("r", 5.05))


def test_the_mirror_is_painted_only_when_it_would_look_different(show, costa, tmp_path):
    console, painted = show(folder := cut(costa, tmp_path, "choice")), []
    console.mirror.update = lambda: painted.append(True)
    settle(console)
    assert not painted
    append(folder, events(costa, "session_end")[-1])
    settle(console)
    assert len(painted) == 1
