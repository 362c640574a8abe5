"""The report of a task that is no bandit."""

import numpy as np
import pytest

from rig.report import behaviour, columns, performance, pointer, reactions, running, write_report
from rig.report.session_data import SessionData
from tests.helpers.commands import attempt, succeed
from tests.helpers.recordings import lever_task, three_options
from tests.helpers.sessions import altered, completed, trials
from tests.rig.report.test_report import sections


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    return lever_task(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def record(session):
    return SessionData(session)


def test_only_the_panels_that_apply_appear_and_labels_stay_text(session):
    found = sections(write_report(session))
    assert list(found) == [
        *("performance", "by-column", "columns", "aborts", "reaction-times", "gaze", "touches"),
        *("wires", "marks", "fluid", "timing", "faults", "operator", "methods"),
    ]
    assert "&lt;b&gt;1" in found["columns"] and "<b>" not in found["columns"]


def test_accuracy_and_reaction_time_by_a_number_are_those_of_the_table(session, record):
    content, done = performance.by(record, "level"), completed(session)
    table, groups = content.tables["By level"], done.groupby("level")
    assert table["Correct, %"].tolist() == pytest.approx(
        list(100 * groups["correct"].mean()), abs=0.051
    )
    np.testing.assert_array_equal(
        table["Median reaction time, ms"], groups["report_rt_ms"].median().round()
    )
    assert table["Aborts"].sum() == len(trials(session)) - len(done)
    assert table["Mean easy"].tolist() == [0, 0, 1, 1]
    assert "passes 50% at" in content.caption


def test_the_operator_picks_another_column_or_is_told_which_there_are(session, tmp_path):
    succeed("report", session, "--by", "kind", "--out", tmp_path / "a.html")
    section = sections(tmp_path / "a.html")["by-column"]
    assert "By kind" in section and "psychometric" not in section
    assert "'level'" in attempt("report", session, "--by", "levle").error
    assert "one session" in attempt("report", session.parent, "--by", "level").error


def test_its_aborts_waits_lines_and_wires_have_their_own_names(session, record):
    done, results = completed(session), trials(session)["result"]
    aborts = behaviour.aborts(record).tables["By kind"].set_index("Result")["Attempts"]
    assert aborts["Looked bored"] == (results == "looked_bored").sum()
    assert aborts.sum() == (results != "completed").sum()
    quartiles = reactions.reaction_times(record).tables["Quartiles"].set_index("Wait")
    timed = done[~done["cues_seen_before"]]
    assert quartiles["Trials"].to_dict() == {
        w: timed[f"{w}_rt_ms"].count() for w in ("look", "report")
    }
    fluid = running.fluid(record).tables["Rewards"].set_index("Line")["Confirmed, mL"]
    paid = done.groupby(np.where(done["level"] > 2, "apple", "default"))["reward_ml"].sum()
    assert fluid.to_dict() == pytest.approx(paid.to_dict())
    curves = {e.get_label(): e.get_ydata()[-1] for e in running.fluid(record).figure.axes[0].lines}
    assert {line: curves[f"Line: {line}"] for line in paid.index} == pytest.approx(paid.to_dict())
    wires = running.wires(record).tables
    assert wires["Outputs"]["Pulses ordered"].tolist() == [len(done)]
    assert wires["Inputs"]["Recorded"].tolist() == [f"{done['correct'].sum()} presses"]


def test_columns_that_vary_are_drawn_and_times_are_not(session, record):
    content = columns.over_trials(record, first="level")
    assert [axes.get_title() for axes in content.figure.axes] == ["level", "easy", "report", "kind"]
    drawn = content.figure.axes[0].lines[0].get_ydata()
    assert drawn.tolist() == completed(session)["level"].tolist()
    listed = set(content.tables["Values"]["Column"])
    assert {"delay_s", "held_s"} <= listed and not {"go_s", "cue_seen_s", "laser_s"} & listed


def test_an_unseen_rectangular_window_is_drawn_as_such(record):
    lines = {each.get_label(): each for each in pointer.gaze(record).figure.axes[1].lines}
    x, y = lines["An unseen target's window"].get_data()
    assert set(zip(x[:-1], y[:-1], strict=True)) == {(2, -2.5), (10, -2.5), (10, 2.5), (2, 2.5)}
    assert lines["An unseen target's window"].get_linestyle() == "--"


def test_the_choice_curve_follows_a_place_that_pays_among_any_number_of_options(tmp_path):
    record, rows = SessionData(three_options(tmp_path)), []
    for number, row in enumerate(record.rows):
        row = {k: v for k, v in row.items() if not k.endswith(("left", "centre", "right"))}
        for place, name in enumerate(np.roll(list("abcde"), number).tolist(), 1):
            row |= {f"option_{place}": name, f"p_option_{place}": 0.8 if place == 4 else 0.1}
        rows.append(row | {"choice": row["option_4"]})
    content = behaviour.choices(altered(record, rows=rows))
    assert content.tables["Blocks"]["Best at first"].tolist() == ["the place option_4"]
    assert np.nanmin(content.figure.axes[0].lines[1].get_ydata()) == 1
