"""The start window's buttons, with the real commands behind them."""

import shutil

import pytest
from PyQt6.QtCore import QPoint, QPointF, Qt
from PyQt6.QtGui import QWheelEvent
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication, QLineEdit, QPushButton

from rig.engine.inputs import Interrupt
from rig.errors import UserError
from rig.start.command import RunningCommand
from rig.start.lab import Lab, read_animal
from rig.start.panes import CommandPane, Form
from rig.start.window import StartWindow
from rig.subjects import registry
from tests.helpers.commands import attempt, rig_file, succeed
from tests.helpers.desktops import running as process
from tests.helpers.desktops import two_monitors, xdotool
from tests.helpers.listening import until
from tests.helpers.sessions import SHORT, events, virtual
from tests.helpers.start_driver import TITLE
from tests.helpers.support import CHOICERIG


@pytest.fixture
def opened(qt_app):
    windows = []

    def open_it(lab, data=None):
        windows.append(window := StartWindow(Lab(lab, data)))
        window.show()
        wait(window.day.isEnabled)
        return window

    yield open_it
    for window in windows:
        window.close()
        window.deleteLater()


@pytest.fixture(scope="module")
def qt_app():
    return QApplication.instance() or QApplication(["test", "-platform", "offscreen"])


def wait(condition):
    return until(lambda: QApplication.processEvents() or condition(), 90, 0.02)


def buttons(parent, text):
    found = (each for each in parent.findChildren(QPushButton) if each.isVisible())
    return [each for each in found if each.text().replace("&", "") == text and each.isEnabled()]


def test_an_interrupted_session_is_offered_with_its_own_rig_and_protocol(tmp_path, opened):
    folder = virtual(tmp_path, script=[(3, Interrupt("a test"))], blocks=1, **SHORT)
    window = opened(None, tmp_path)
    assert "interrupted" in window.day._attention.text()
    assert (window.day._rig.currentText(), window.day._protocol.currentText()) == (
        "virtual",
        "costa2016",
    )
    wait(lambda: buttons(window, "Resume the interrupted one"))[0].click()
    wait(lambda: len(events(folder, "session_end")) == 2 and not window.runner.busy("virtual"))
    wait(lambda: "6 trials" in window.day._summary.text())
    wait(lambda: not buttons(window, "Resume the interrupted one"))


def test_a_real_animal_gets_only_real_rigs_and_a_failure_has_its_buttons(
    tmp_path, opened, monkeypatch
):
    monkeypatch.setenv("DISPLAY", "")
    succeed("init", tmp_path)
    for name in ("gaze-booth", "touch-booth"):
        (tmp_path / f"rigs/{name}.toml").write_text("name = ")
    rig_file(tmp_path / "rigs")
    registry.add(tmp_path / "rigs/data", "M1")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    window = opened(tmp_path)
    assert "gaze-booth.toml is not valid TOML" in window._problems.text.text()
    assert [window.day._rig.itemText(n) for n in range(window.day._rig.count())] == ["booth"]
    assert not buttons(window, "Start the session")  # it has no last protocol, and none is guessed
    wait(lambda: buttons(window, "Check"))[0].click()
    findings = window.day._findings
    wait(lambda: buttons(findings, "Calibrate"))
    assert buttons(findings, "Test drop") and buttons(findings, "Flush")


def enter(window, row, field, text):
    window.table.setCurrentItem(wait(lambda: window.table.topLevelItem(row)))
    field.setText(text)
    field.returnPressed.emit()


def running(window):
    return sum(pane.command is not None for pane in window.findChildren(CommandPane))


def test_a_top_up_is_recorded_once_while_another_animals_question_waits(tmp_path, opened):
    first, second = (registry.add(tmp_path, name, bench=True) for name in ("M1", "M2"))
    window = opened(None, tmp_path)
    enter(window, 0, window.day._weight, "82")
    no = wait(lambda: buttons(window, "No"))[0]
    for _ in range(2):
        enter(window, 1, window.day._top_up, "50")
    wait(lambda: running(window) == 1)
    no.click()
    wait(lambda: not running(window))
    assert [each["kind"] for each in second.records()] == ["set", "give"]
    assert [each["kind"] for each in first.records()] == ["set"]


def test_an_entry_leaves_what_is_typed_for_the_next_animal_and_can_be_cancelled(tmp_path, opened):
    first, _ = (registry.add(tmp_path, name, bench=True) for name in ("M1", "M2"))
    window = opened(None, tmp_path)
    second_row = wait(lambda: window.table.topLevelItem(1))
    enter(window, 0, window.day._weight, "8.2")
    window.table.setCurrentItem(second_row)
    window.day._weight.setText("8.2")
    wait(lambda: not running(window))
    assert window.day._weight.text() == "8.2"
    window.table.setCurrentItem(window.table.topLevelItem(0))
    buttons(window, "Correct")[0].click()
    form = window.findChild(Form)
    for field, text in zip(form.findChildren(QLineEdit), ("2", "Cancel"), strict=False):
        field.setText(text)
    buttons(form, "Save")[0].click()
    wait(lambda: not running(window))
    assert [each["kind"] for each in first.entries().values()] == ["set", "weigh", "cancel"]


def test_free_water_is_typed_as_a_word_and_an_amount_is_never_taken_for_an_entry(tmp_path, opened):
    subject = registry.add(tmp_path, "M1", bench=True)
    window = opened(None, tmp_path)
    enter(window, 0, window.day._top_up, "Free")
    wait(lambda: not running(window))
    assert subject.records()[-1]["free_water"]
    buttons(window, "Correct")[0].click()
    form = window.findChild(Form)
    form.lines["amount"].setText("2")
    form.lines["--note"].setText("no entry was named")
    buttons(form, "Save")[0].click()
    wait(lambda: not running(window))
    assert form.isVisible() and len(subject.entries()) == 2


def test_a_stray_key_or_the_wheel_changes_no_rig_or_protocol(tmp_path, opened):
    virtual(tmp_path, blocks=1, **SHORT)
    day = opened(None, tmp_path).day
    held = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    for box, chosen in ((day._protocol, "costa2016"), (day._rig, "virtual")):
        for key in ("g", "s", Qt.Key.Key_Up, Qt.Key.Key_End, Qt.Key.Key_Space):
            QTest.keyClick(box, key)
            assert box.currentText() == chosen and not box.view().isVisible()
        turn = QPointF(), QPointF(), QPoint(), QPoint(0, 120)
        QApplication.sendEvent(box, QWheelEvent(*turn, *held, Qt.ScrollPhase.NoScrollPhase, False))
        assert box.currentText() == chosen
    QTest.keyClick(day._rig, Qt.Key.Key_Down)
    for key in ("s", Qt.Key.Key_Return):
        QTest.keyClick(day._rig.view(), key)
    assert day._rig.currentText() == "simulated"


def test_a_booth_is_not_free_while_its_question_waits(tmp_path, opened):
    registry.add(tmp_path, "M1", bench=True)
    window = opened(None, tmp_path)
    tile = window._tiles["virtual"]
    window.runner.run("virtual", "Asking", ["subject", "weigh", "M1", "82", f"--data={tmp_path}"])
    no = wait(lambda: buttons(window, "No"))[0]
    wait(lambda: tile._figure.text() == "A question")
    no.click()
    wait(lambda: tile._figure.text() == "Free")


@pytest.mark.linux
@pytest.mark.parametrize(("animals", "left", "right"), [(0, 1280, 2304), (1, 0, 1280)])
def test_it_opens_off_the_animals_monitor(tmp_path, monkeypatch, animals, left, right):
    for name in ("rigs", "protocols"):
        (tmp_path / name).mkdir()
    (tmp_path / "protocols/empty.toml").touch()
    rig_file(tmp_path / "rigs", screen=f"monitor = {animals}")
    with two_monitors(monkeypatch, tmp_path):
        xdotool("mousemove", 1800 if animals else 600, 400)  # the desktop opens windows by it
        with process(CHOICERIG, "open", tmp_path):
            window = until(lambda: xdotool("search", "--onlyvisible", "--name", TITLE), 60)
            lines = xdotool("getwindowgeometry", "--shell", window).split()
    at = {key: int(value) for key, value in (line.split("=") for line in lines)}
    assert left <= at["X"] and at["X"] + at["WIDTH"] <= right


def test_a_question_that_loses_its_window_is_answered_no(tmp_path):
    subject = registry.add(tmp_path, "M1")
    command = RunningCommand(["subject", "weigh", "M1", "82", f"--data={tmp_path}"])
    assert "82 kg is more than" in until(lambda: command.poll() or command.question, 60)
    command._process.stdin.close()
    assert until(lambda: command.poll() or command.exit_code, 60) == 1
    assert [each["kind"] for each in subject.records()] == ["set"]


def test_an_animal_is_read_again_only_when_it_has_changed(tmp_path):
    subject = registry.add(tmp_path, "M1", minimum_ml_per_kg=20.0)
    before = read_animal(subject, None)
    assert read_animal(subject, before) is before
    subject.record("weigh", weight_kg=8.2)
    assert read_animal(subject, before).cells[:4] == ["M1", "8.2", "0.00", "164.00"]
    with subject.locked():
        assert read_animal(subject, before).cells[2] == "at work"


def test_a_copy_of_an_animals_folder_is_not_a_second_animal(tmp_path):
    folder = virtual(tmp_path, blocks=1, **SHORT).parent
    shutil.copytree(folder, folder.with_name("backup"))
    assert [each.folder for each in Lab(None, tmp_path).subjects()] == [folder]


def test_a_wrong_folder_or_no_screen_gets_one_message(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="choicerig init"):
        Lab(tmp_path, None)
    monkeypatch.setenv("DISPLAY", "")
    assert "no screen" in attempt("open").error
