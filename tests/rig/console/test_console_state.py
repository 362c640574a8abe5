"""What the console makes of a session's files."""

import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PyQt6.QtWidgets import QApplication

from analysis.journal import JournalReader
from rig.console.fits import FitsPanel
from rig.console.settings import as_typed, as_value, hints
from rig.console.state import ConsoleState
from rig.console.tail import decode_shown, read_paths
from rig.engine.inputs import Operator
from rig.replay.exact import replay
from rig.session import journal, samples
from rig.session.folder import read_setup
from rig.session.summary import summarise
from tests.helpers.sessions import SHORT, completed, events, trials, virtual

MODELS = ["FeedbackRL", "WinStayLoseShift"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    script = [(0.5, Operator("reward")), (9.0, Operator("set", "interval_s", 0.7))]
    edits = {"block_trials": 20, "reversal_min": 8, "reversal_max": 12, "models": MODELS}
    edits |= {"animal.fixation_aborts": 0.2, "animal.choice_aborts": 0.2}
    made = virtual(tmp_path_factory.mktemp("data"), script=script, blocks=3, **edits)
    yield made
    replay(made)


@pytest.fixture(scope="module")
def app():
    return QApplication.instance() or QApplication(["test", "-platform", "offscreen"])


@pytest.fixture
def state(folder, tmp_path):
    return ConsoleState(read_setup(folder), tmp_path)


RUN = {"pointer": "gaze", "gaze_hz": 1000, "refresh_hz": 60}


def fold(state, folder):
    for event in JournalReader(folder, decode_shown):
        state.take(event)
    return state


def take(state, event, **fields):
    state.take(journal.decode(journal.encode({"event": event, "t": state.t + 1} | fields)))


def command(state, action, key="", value=None, refused=""):
    take(state, "operator", action=action, key=key, value=value, refused=refused)


def test_the_figures_are_those_of_the_sessions_own_tables(state, folder):
    tally, done = fold(state, folder).tally, completed(folder)
    assert state.results == trials(folder)["result"].value_counts().to_dict()
    assert tally.sides == done["side"].value_counts().to_dict()
    assert list(tally.latest_sides) == list(done["side"][-20:])
    assert (state.correct, state.scored) == (done["correct"].sum(), 60)
    assert done["cues_seen_before"].any()
    assert list(tally.rts_ms) == list(done[~done["cues_seen_before"]]["rt_ms"].dropna())
    (fluid,) = summarise(folder).fluid.values()
    assert state.answered == fluid
    assert state.manual_ml == 0.085
    assert state.settings["interval_s"] == 0.7
    assert state.status()[0] == "Ended"


def test_the_curve_follows_one_option_through_its_reversal(state, folder):
    curve, done = fold(state, folder).tally.curve, completed(folder)
    before = (done["phase"] == "acquisition").tolist()
    assert [point.hit for point in curve] == (done["correct"] == before).tolist()
    assert [point.p > 0.5 for point in curve] == before
    assert [(point.row["block"], point.row["trial"]) for point in curve] == list(
        zip(done["block"], done["trial"], strict=True)
    )
    assert curve[-1].smoothed == np.mean([point.hit for point in curve][-10:])


def test_memory_does_not_grow_with_the_session(state, folder):
    text = (folder / "events.jsonl").read_bytes().splitlines()
    lines = [line for line in text if b'"trial_end"' in line or b'"operator"' in line]

    def held_after(sessions):
        for event in filter(None, map(decode_shown, lines * sessions)):
            state.take(event)
            state.say("something")
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(18), held_after(18)
    finally:
        tracemalloc.stop()
    assert late < 1.2 * early


def test_the_trail_is_the_end_of_this_runs_gaze(folder):
    gaze, setup = samples.read(folder / "gaze.bin"), read_setup(folder)
    last, span_s = gaze[-1], (gaze["received"][-51], np.inf)
    trail = read_paths(folder, 1, setup, span_s)["gaze"]
    assert len(trail) == 50
    np.testing.assert_array_equal(trail[-1], [last["t"], last["x_deg"], last["y_deg"]])
    assert read_paths(folder, 2, setup, span_s)["gaze"].shape == (0, 3)


def test_an_alarm_outlives_its_cause_and_the_console_until_it_is_seen(state, tmp_path):
    def stall(state):
        take(state, "alarm", kind="device", device="reward", detail="it stalled")
        take(state, "device_back", device="reward")
        return list(state.alarms.unseen.values())

    (alarm,) = stall(state)
    assert (alarm.text, alarm.since) == ("Reward device lost: it stalled", "It is back.")
    assert stall(ConsoleState(state.setup, tmp_path))
    state.alarms.acknowledge()
    restarted = ConsoleState(state.setup, tmp_path)
    assert not stall(restarted)
    assert stall(restarted)[0].times == 1


def test_a_lost_device_is_still_shown_once_its_alarm_is_seen(state):
    take(state, "alarm", kind="device", device="gaze", detail="no samples")
    state.alarms.acknowledge()
    assert "Eye tracker lost" in state.warnings(0)[0]
    assert state.status() == ("Waiting for a device", "bad")


def test_many_alarms_of_one_kind_do_not_bury_another(state):
    take(state, "alarm", kind="idle", detail="no trial")
    for number in range(50):
        take(state, "alarm", kind="reward", detail=f"reward {number} is unknown")
    assert [alarm.times for alarm in state.alarms.unseen.values()] == [1, 50]


def test_the_time_limit_is_announced_while_it_can_be_raised(state):
    take(state, "resumed", gap_s=1000.0, **RUN)
    assert state.warnings(1000 + 234 * 60) == []
    assert state.warnings(1000 + 238 * 60) == ["Time limit: the session ends in 0:02:00."]


def test_fluid_counts_what_may_have_flowed(state):
    for status in ("confirmed", "unknown", "refused"):
        take(state, "reward", reward=1, ml=0.25, duration_s=0.25, manual=False)
        assert state.answered.unknown_ml == 0.25 * (status == "refused")
        take(state, "delivery", reward=1, status=status, detail="", ml=0.25, manual=False)
    assert (state.answered.confirmed_ml, state.answered.unknown_ml) == (0.25, 0.25)


def test_a_refused_command_changes_nothing_and_says_why(state):
    command(state, "set", "reward_ml", 85, refused="the settings: too much")
    assert state.edits == {}
    assert state.answer.text == "Set reward_ml to 85 was refused: too much"


def test_a_resumed_session_has_forgotten_the_operators_wishes(state):
    command(state, "pause")
    command(state, "end_block")
    command(state, "set", "interval_s", 3)
    take(state, "alarm", kind="device", device="display", detail="it died")
    take(state, "session_end", reason="display", detail="it died")
    take(state, "resumed", gap_s=5.0, **RUN)
    assert (state.warnings(0), state.edits, state.status()[0]) == ([], {}, "Starting")


def test_fits_are_read_as_they_come(app, folder, tmp_path):
    text, table = (folder / "fits.csv").read_bytes(), pd.read_csv(folder / "fits.csv")
    history = FitsPanel(tmp_path, read_setup(folder))
    for end in (*range(0, len(text), 97), len(text)):
        (tmp_path / "fits.csv").write_bytes(text[:end])
        history.read()
    assert [(each.block, each.model) for each in history.fits] == list(
        zip(table.block, table.model, strict=True)
    )
    assert [each.bic for each in history.fits] == pytest.approx(list(table.bic))
    last = table.query("block == 3").set_index("model")
    (fit,) = (each for each in history.fits if (each.block, each.model) == (3, "FeedbackRL"))
    assert set(fit.parameters) == {"alpha_pos", "alpha_neg", "beta"}
    expected = last.loc["FeedbackRL", ["beta", "beta_low", "beta_high"]]
    assert fit.parameters["beta"] == pytest.approx(tuple(expected))


def test_a_fit_over_the_history_shows_this_protocols_earlier_days(app, folder, tmp_path):
    days = [virtual(tmp_path, blocks=1, **SHORT)]
    days.append(virtual(tmp_path, "clarke2014", block_trials=2, models=[]))
    for day in days:
        shutil.copy(folder / "fits.csv", day)
    days[0].rename(days[0].with_name("good day"))
    today = virtual(tmp_path, blocks=1, fit_over="history", **SHORT)
    history = FitsPanel(today, read_setup(today))
    assert [each.session for each in history.fits] == [1, 1, 1] * len(MODELS)


@pytest.mark.parametrize(
    "value",
    [
        0.085,
        1e-7,
        3,
        True,
        None,
        "noise",
        "",
        "true",
        "5",
        [0.8, 0.7],
        [{"a b": 1}],
        [["é.png", "C:\\b.png"]],
    ],
)
def test_a_value_sent_back_as_it_is_shown_is_unchanged(value):
    back = as_value(as_typed(value))
    assert (back, type(back)) == (value, type(value))


def test_hints_come_from_the_task_as_it_ran(folder):
    found = hints(folder, read_setup(folder))[""]
    assert found["cue_window_deg"] == "The radius of a cue's window. (0.25 to 30)"
    assert "each over 0.5 and at most 1" in found["schedules"]
    assert "(a list in [ ]" in found["schedules"]


def test_touches_are_shown_and_misses_marked(tmp_path):
    folder = virtual(tmp_path, "clarke2014", block_trials=5, models=[])
    state = fold(ConsoleState(read_setup(folder), folder), folder)
    touches = [each["fields"] for each in events(folder, "input") if each["input"] == "touch"]
    downs = [each["x_deg"] for each in touches if each["kind"] == "down"]
    assert downs and [press.x_deg for press in state.screen.presses] == downs
    take(state, "miss", t=state.screen.presses[1].time_s, x_deg=0, y_deg=0)
    assert list(state.screen.misses) == [state.screen.presses[1]]
    replay(folder)


def test_a_task_with_no_choice_shows_how_many_attempts_are_completed(tmp_path):
    folder = virtual(tmp_path, "gaze-training", time_limit_min=0.2)
    tally = fold(ConsoleState(read_setup(folder), folder), folder).tally
    assert not tally.choosing
    assert [point.hit for point in tally.curve] == [True] * len(completed(folder))
    replay(folder)
