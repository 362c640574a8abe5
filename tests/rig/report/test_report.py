import html
import re
import shutil
from typing import get_args

import numpy as np
import pytest

from rig import events as ev
from rig.engine.inputs import Operator
from rig.errors import UserError
from rig.report import behaviour, fits, methods, pointer, reactions, running, write_report
from rig.report.folders import write_report_of
from rig.report.session_data import SessionData
from rig.session import audit, samples
from tests.helpers.recordings import NOTE, eventful, killed, restate, three_options
from tests.helpers.sessions import SHORT, altered, completed, events, trials, virtual
from tests.helpers.support import ROOT, choicerig


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    return eventful(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def record(session):
    return SessionData(session)


def sections(page):
    found = re.findall(r'<section id="(.*?)">(.*?)</section>', page.read_text("utf-8"), re.DOTALL)
    return dict(found)


def test_the_command_writes_one_page_in_which_typed_text_stays_text(session):
    done = choicerig("report", session)
    assert done.returncode == 0, done.stderr
    text = (session / "report.html").read_text("utf-8")
    assert "SIMULATED" in text and html.escape(NOTE) in text and "<script" not in text
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', text)
    )
    found = sections(session / "report.html")
    drawn = [name for name, section in found.items() if "<img" in section]
    assert drawn == ["choices", "fits", "aborts", "reaction-times", "gaze", "fluid"]
    assert "no evidence of timing" in found["timing"]
    assert "the power failed" in found["faults"] and "Refused" in found["operator"]


def test_the_numbers_are_those_of_the_trial_table(session, record):
    done = completed(session)
    blocks = behaviour.choices(record).tables["Blocks"]
    correct = done["correct"].astype(float).groupby(done["block"]).mean()
    assert blocks["Correct, %"].tolist() == pytest.approx(100 * correct.to_numpy(), abs=0.051)
    first = done[done["trial"] == 1]
    better = first["left"].where(first["p_left"] > first["p_right"], first["right"])
    assert blocks["Best at first"].tolist() == better.tolist()
    assert behaviour.aborts(record).tables["By kind"]["Attempts"].sum() == len(trials(session)) - 12
    fluid = running.fluid(record).tables["Rewards"].set_index("Source")["Confirmed, mL"]
    assert fluid.to_dict() == pytest.approx({"manual": 0.085, "earned": done["reward_ml"].sum()})
    assert fits.by_block(record).tables["After block 2"]["Trials"].tolist() == [12, 12]


def test_the_choice_curve_is_never_smoothed_across_a_reversal(record):
    def best(row):
        return row["left" if row["p_left"] > row["p_right"] else "right"]

    perfect = altered(record, rows=[row | {"choice": best(row)} for row in record.rows])
    _, curve = behaviour.choices(perfect).figure.axes[0].lines
    drawn = curve.get_ydata()
    assert drawn[~np.isnan(drawn)].tolist() == (record.trials["phase"] == "acquisition").tolist()


def test_repeats_whose_cues_were_seen_have_no_reaction_time(record):
    first, seen = {"cues_seen_before": False, "rt_ms": 200}, {"cues_seen_before": True, "rt_ms": 1}
    rows = [row | (seen if row["trial"] > 1 else first) for row in record.rows]
    table = reactions.reaction_times(altered(record, rows=rows)).tables["Quartiles"]
    assert table.loc[0, ["Trials", "Median, ms"]].tolist() == [2, 200]


def test_gaze_in_pieces_is_the_gaze_that_was_judged(session, record, monkeypatch):
    runs = [samples.read(samples.path(session, "gaze", run)) for run in (1, 2)]
    stored = np.concatenate(runs)
    offsets = np.zeros((len(stored), 2), np.float32)
    for move in events(session, "gaze_offset"):
        offsets[stored["received"] >= move["t"] + 1e-6] = move["offset_deg"]
    judged = np.column_stack([stored["x_deg"], stored["y_deg"]]) + offsets
    monkeypatch.setattr(samples, "_CHUNK", 300)
    assert events(session, "gaze_offset") and events(session, "resumed")
    _, x, y = np.hstack(list(pointer.gaze_chunks(record)))
    np.testing.assert_array_equal(np.column_stack([x, y]), judged)
    np.testing.assert_array_equal(samples.read_gaze(session)[1], judged)
    content = pointer.gaze(record)
    assert f"lost in {np.isnan(x).mean():.1%}" in content.caption
    image = content.figure.axes[1].images[0]
    (left, right, low, high), drawn = image.get_extent(), image.get_array()
    seen = np.isfinite(x)
    counts, *_ = np.histogram2d(y[seen], x[seen], drawn.shape, [(low, high), (left, right)])
    assert np.abs(drawn - 100 * counts / len(x)).sum() < 0.1  # but for rounding at a cell's edge


def test_the_methods_list_every_departure(record):
    text = methods.paragraphs(record)
    for departure in (
        "blocks was 2, not 17",
        "block_trials was 6, not 80",
        "57 cm away, not 40",
        "500 Hz, not 1000",
        "reward_ml became 0.1",
        "manual rewards: 1",
        "was interrupted for 1 s",
    ):
        assert departure in text
    assert "became 85" not in text and "cut short" not in text


def test_the_papers_own_protocol_has_no_departure_until_the_day_or_the_code_differs(tmp_path):
    first, second = (virtual(tmp_path, "clarke2014", models=[]) for _ in range(2))
    assert "no departure from the protocol of Clarke" in methods.paragraphs(SessionData(first))
    with (second / "tasks" / "clarke2014.py").open("a") as source:
        source.write("EDITED = True\n")
    code, day = methods.departures(SessionData(second))
    assert "code" in code and "first session of the day" in day
    found = sections(write_report(second))
    assert "<img" in found["touches"] and "<img" in found["history"]


def test_a_task_is_judged_by_the_one_that_was_bundled_when_it_ran(session, tmp_path, monkeypatch):
    def accused(folder):
        return any("code" in each for each in methods.departures(SessionData(folder)))

    stored = ROOT / "tests/stored/format1/simulated"
    (upgraded := tmp_path / "upgraded.py").write_text("NEWER = True\n")
    monkeypatch.setattr("rig.config.protocol.bundled", lambda kind: {"costa2016": upgraded})
    for number, old in enumerate([*stored.glob("gaze/0*"), *stored.glob("touch/0*"), session]):
        folder = shutil.copytree(old, tmp_path / "damaged" / str(number))
        (task,) = folder.glob("tasks/*.py")
        task.write_bytes(b"\r\n".join(task.read_bytes().splitlines()))
        assert not accused(folder)
        task.write_bytes(task.read_bytes() + b"\nEDITED = True\n")
        assert accused(folder)
    assert number == 2


def test_timing_out_of_tolerance_is_a_warning(record):
    real = record.setup.rig.model_copy(update={"clock": "real"})
    late = audit.Audit((audit.Measure("hold error", 9, 0.5, 7.0, 2.0),), 100, 0)
    content = running.timing(
        altered(
            record,
            setup=record.setup.model_copy(update={"rig": real}),
            summary=record.summary.model_copy(update={"timing": late}),
        )
    )
    assert "hold error: p99 7.0 ms" in content.warning and "within" not in content.caption


def test_a_killed_session_is_reported_and_left_as_it_was(session, tmp_path):
    folder = killed(session, tmp_path / "damaged", after="reward", count=2)
    before = {file: file.read_bytes() for file in folder.glob("*.*")}
    text = write_report(folder, tmp_path / "out.html").read_text("utf-8")
    assert "no recorded end" in text and "mL unknown" in text
    assert {file: file.read_bytes() for file in folder.glob("*.*")} == before


def test_a_session_with_no_trials_says_what_is_left_out(tmp_path):
    folder = virtual(tmp_path, script=[(0.0, Operator("stop"))], **SHORT)
    found = sections(write_report(folder))
    assert all("Left out" in found[name] for name in ("aborts", "gaze"))
    assert not {"choices", "fits", "reaction-times"} & set(found)
    assert "cut short, at 0 completed trials" in found["methods"]
    (folder / "events.jsonl").write_bytes(b"")
    (folder / "summary.json").unlink()  # or else it stands in for the journal
    assert "no recorded end" in sections(write_report(folder))["methods"]


def test_training_with_no_choices_and_three_options_are_reported(tmp_path):
    found = sections(
        write_report(virtual(tmp_path, "gaze-training", subject="t", time_limit_min=0.2))
    )
    assert not {"choices", "performance", "history"} & set(found)
    assert "free-juice" in found["methods"] and "<img" in found["fluid"]
    choices = behaviour.choices(SessionData(three_options(tmp_path))).tables["Blocks"]
    assert choices.iloc[0][["Best at first", "Schedule, %"]].tolist() == ["b", "90/40/20"]


def test_a_real_animal_is_not_labelled_simulated_and_a_spoilt_fits_file_loses_only_the_fits(
    session, tmp_path
):
    folder = shutil.copytree(session, tmp_path / "damaged")
    restate(folder, lambda setup: setup.update(simulated=False))
    (folder / "fits.csv").write_text((session / "fits.csv").read_text().replace(",", ";"))
    page = write_report(folder)
    assert "simulated" not in page.read_text("utf-8").lower()
    assert "no longer as it was written" in sections(page)["fits"]


def test_a_report_cannot_replace_a_sessions_file(session):
    with pytest.raises(UserError, match=r"ending in \.html"):
        write_report(session, session / "trials.csv")


def test_a_table_that_is_cut_short_is_named_and_changes_no_number(session, tmp_path):
    folder = shutil.copytree(session, tmp_path / "damaged" / session.name)
    whole = (folder / "trials.csv").read_bytes()
    before = sections(write_report(folder))
    assert "cut short" not in (folder / "report.html").read_text("utf-8")
    (folder / "trials.csv").write_bytes(whole[:-10])
    page, attempts = write_report_of(folder), len(trials(session))
    assert sections(page) == before
    assert f"trials.csv is cut short, at row {attempts - 1} of {attempts}." in page.read_text(
        "utf-8"
    )
    (folder / "trials.csv").rename(folder / "old.csv")  # as the page advises
    assert "cut short" not in write_report_of(folder).read_text("utf-8")
    assert (folder / "trials.csv").read_bytes() == whole


def test_each_of_the_operators_actions_is_said_in_words(record):
    assert set(running._ACTIONS) == set(get_args(ev.Action))
    assert "Gave a reward" in set(
        running.operator(record).tables["Actions, and what followed"].What
    )
