"""A technician's day on a bench, and the next morning, with only the mouse and the keyboard."""

import json
from datetime import UTC, datetime

import pytest

from hardware.reward.dosing import SIMULATED_CURVES
from rig.config.rigfile import load_rig
from rig.subjects.calibration_store import CalibrationStore
from rig.subjects.registry import Subject
from tests.helpers.commands import SCREEN
from tests.helpers.console_driver import Console
from tests.helpers.desktops import xdotool
from tests.helpers.sessions import events, gone
from tests.helpers.start_driver import TITLE, desktop, soon

pytestmark = [pytest.mark.realtime, pytest.mark.linux]

RIG = f"""
name = "bench"
data_dir = "../data"
gaze = {{ driver = "simulated", rate_hz = 250, max_latency_ms = 500 }}
reward = {{ driver = "simulated" }}
simulation = {{ offset_deg = [1.5, -1.0] }}
{SCREEN}driver = "simulated"
"""
TRAINING = """
name = "training"
pointer = "gaze"
settings = { blocks = 9, block_trials = 1000, reward_ml = 0.1, interval_s = 0.2 }
stages = [{ name = "juice", task = "free_reward" }, { name = "dot", task = "central_target" }]
"""
OTHER = """
name = "other"
task = "central_target"
pointer = "gaze"
settings = { blocks = 1, block_trials = 2, reward_ml = 0.1, interval_s = 0.2 }
"""
CONSOLE, EYE = "choicerig console", "Eye calibration of Ada"


def set_the_hour(patch, hour):
    """Choose the time zone in which it is 22 o'clock, or for 25, one the next morning."""
    east = (22 - datetime.now(UTC).hour + 12) % 24 - 12 + hour - 22
    patch.setenv("TZ", f"LAB{-east:+}")


def test_a_whole_day_needs_no_terminal(tmp_path, monkeypatch):
    lab = tmp_path / "our lab"
    files = {"rigs/bench": RIG, "protocols/training": TRAINING, "protocols/other": OTHER}
    for name, text in files.items():
        (lab / name).parent.mkdir(parents=True, exist_ok=True)
        (lab / f"{name}.toml").write_text(text)
    ada = Subject(lab / "data/simulated/Ada")
    set_the_hour(monkeypatch, 22)
    with desktop(monkeypatch, tmp_path) as you:
        you.open(lab)
        add_and_weigh(you, ada)
        calibrate(you, lab / "data")
        first = train(you, ada)

        you.enter("alt+t", "150")
        soon(lambda: typed(ada, "give", "ml") == [150])
        xdotool("key", "alt+p", "Down", "o", "Return")
        other = start(you, ada, 2)
        assert other.name.endswith("_other") and soon(lambda: events(other, "session_end"))
        soon(you.idle)
        you.look("after")
        you.go_to(TITLE)
        xdotool("key", "alt+m")
        soon((tmp_path / "opened").exists)
        (sheet,) = ada.folder.glob("sheet-*.html")
        assert sheet.name in (tmp_path / "opened").read_text()
        assert ">8.2<" in sheet.read_text() and ">150.0<" in sheet.read_text()

        you.kill()
        set_the_hour(monkeypatch, 25)
        you.open(lab)
        next_morning(you, lab, ada, first)


def typed(subject, kind, key):
    return [each[key] for each in subject.records() if each["kind"] == kind]


def start(you, ada, number):
    def begun():
        return next(ada.folder.glob(f"{number:04}_*/events.jsonl"), None)

    you.press("alt+s", until=lambda: any("devices" in each for each in you.printed()))
    return soon(begun).parent


def add_and_weigh(you, ada):
    you.look("empty")
    xdotool("key", "alt+a")
    you.go_to("Add an animal")
    xdotool("type", "Ada\t\t20\t10")
    you.look("add")
    xdotool("key", "Return")
    soon(lambda: not xdotool("search", "--onlyvisible", "--name", "Add an animal"))
    assert ada.details()["minimum_ml_per_kg"] == 20
    you.choose_first_animal()
    you.enter("alt+w", "82")
    you.asked("82 kg is more than a monkey weighs")
    you.look("slip")
    you.answer("Record it anyway", "alt+n")
    soon(you.idle)
    assert not typed(ada, "weigh", "weight_kg")
    xdotool("key", "End", "Left", "period", "Return")  # the 82 is still there
    soon(lambda: typed(ada, "weigh", "weight_kg") == [8.2] and you.idle())


def calibrate(you, data):
    # Three of the four weighings were left from earlier, since each takes seconds of real flow.
    rows = [(ms, 10, 10 * SIMULATED_CURVES["solenoid"].ml(ms)) for ms in (30, 70, 150)]
    draft = {"device": ["simulated", "solenoid"], "rows": [*rows, (300, 2, None)]}
    folder = CalibrationStore(load_rig(str(data.parent / "rigs/bench.toml")), "valve").folder
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "unfinished-valve.json").write_text(json.dumps(draft))
    xdotool("key", "alt+v")
    you.answer("Carry on with the unfinished", "alt+y")
    you.answer("Tare an empty cup", "alt+o")
    you.answer("Grams from", "Return")  # the simulated scale's reading
    you.asked("Enter to save")
    you.look("valve")
    you.answer("Enter to save", "Return")
    soon(you.idle)
    assert list(data.rglob("valve*.json"))

    you.press("alt+e", until=you.printed)
    you.go_to(EYE, settle_s=1)
    you.look("eye")
    you.press("Return", until=you.idle)
    assert len(list(data.rglob("eye*.json"))) == 1
    you.go_to(TITLE)


def train(you, ada):
    xdotool("key", "alt+p", "Down", "t", "Return")
    folder = start(you, ada, 1)
    you.go_to(CONSOLE)
    console = Console(None, folder)
    console.wait_for_a_trial()
    assert console.press("bracketright")["refused"] == ""
    soon(lambda: events(folder, "stage"))
    assert console.press("bracketleft")["refused"] == ""
    soon(lambda: [each["stage"] for each in events(folder, "stage")] == ["dot", "juice"])
    assert console.press("plus")["refused"] == ""
    soon(lambda: events(folder, "settings"))

    console.press("p")
    soon(lambda: len(events(folder, "trial_start")) == len(events(folder, "trial_end")))
    xdotool("sleep", 0.5, "key", "k")
    you.go_to(EYE, settle_s=1)
    you.press("Right Return", until=lambda: events(folder, "calibration_end"))
    assert events(folder, "calibration_end")[0]["plane"]
    you.go_to(TITLE)
    you.look("during")
    you.go_to(CONSOLE, settle_s=1)
    assert console.press("p")["action"] == "resume"
    console.wait_for_a_trial()
    you.look("console")
    end(console)

    you.asked("Keep reward_ml")
    you.look("keep")
    you.answer("Keep reward_ml", "alt+y")
    soon(you.idle)
    assert typed(ada, "keep", "settings") == [{"reward_ml": 0.11}]
    return folder


def end(console):
    ending = console.journalled("sleep", 0.5, "key", "t", "sleep", 0.5, "key", "t")
    assert ending["action"] == "end_trial"
    assert soon(lambda: events(console.folder, "session_end"))[0]["reason"] == "operator"


def next_morning(you, lab, ada, first):
    """It begins with the kept edit, and loses nothing when the start window is killed."""
    you.choose_first_animal()
    xdotool("key", "alt+p", "Down", "t", "Return")
    folder = start(you, ada, 3)
    days = [
        json.loads((each / "session.json").read_text())["started"][:10] for each in (first, folder)
    ]
    assert days[0] < days[1]
    you.go_to(CONSOLE)
    console = Console(None, folder)
    (controller,) = you.kill()
    console.close()
    soon(lambda: events(folder, "console"))
    console.wait_for_a_trial()
    assert {each["ml"] for each in events(folder, "reward")} == {0.11}

    you.open(lab)
    you.choose_first_animal()
    you.press("alt+k", until=lambda: xdotool("search", "--name", CONSOLE))
    you.go_to(CONSOLE)
    console.attach()
    end(console)
    soon(lambda: gone(controller))
    assert (folder / "report.html").exists() and not events(folder, "alarm")
