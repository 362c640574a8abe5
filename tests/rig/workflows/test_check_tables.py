"""A session starts only if its tables can be used, and an older one resumes by their meaning."""

import time
from functools import partial

import pytest

from rig import conditions
from rig.engine.inputs import Interrupt
from rig.errors import UserError
from rig.replay.exact import replay
from rig.task import files, watchdog
from rig.workflows import launch, run_session, session_setup
from tests.helpers.commands import succeed
from tests.helpers.lab_tasks import write_task
from tests.helpers.sessions import completed, virtual

DEAL = "for row in day.deal(day.conditions({})): yield Plan(columns=row)"
USE_X = "await rig.wait(plan.columns['x'])\nawait rig.reward()"


def run(folder, table="'c.csv'", protocol="", **edits):
    return virtual(
        folder, write_task(folder, USE_X, DEAL.format(table), protocol, "touch"), **edits
    )


@pytest.mark.parametrize(
    ("third", "message"),
    [
        ("x\n1\n#REF!\n", "3.csv, row 3: x is '#REF!'"),
        ("x\n1\nsix\n", "3.csv, row 3: "),
        ("X,y\n1,2\n", "KeyError: 'x'.* 3.csv are 'X', 'y'"),
        (None, "no file .*3.csv"),
    ],
)
def test_a_later_blocks_table_is_refused_before_the_session(tmp_path, third, message):
    for name, text in (("1.csv", "x\n1\n"), ("2.csv", "x\n2\n"), ("3.csv", third)):
        if text:
            (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        run(tmp_path, "f'{len(day.past) + 1}.csv'", blocks=3)
    assert not list(tmp_path.glob("*/*/0*"))
    assert set(completed(run(tmp_path, "f'{len(day.past) + 1}.csv'", blocks=2)).x) == {1, 2}


@pytest.mark.parametrize("other", ["gaze", "joystick"])
def test_a_task_with_tables_need_not_list_its_other_pointers(tmp_path, other):
    for name in ("1.csv", "2.csv"):
        (tmp_path / name).write_text("x\n0.1\n")
    trial = f"await rig.show(R)\nawait rig.{other}.acquire(R, within_s=5, otherwise='no')\n{USE_X}"
    protocol = write_task(tmp_path, trial, DEAL.format("f'{len(day.past) + 1}.csv'"), "", "touch")
    folder = virtual(tmp_path, protocol, blocks=2, block_trials=1)
    assert list(completed(folder).block) == [1, 2]


def test_a_later_stages_table_is_refused_before_the_session(tmp_path):
    protocol = write_task(tmp_path, USE_X, DEAL.format("day.stage + '.csv'"), pointer="touch")
    stages = "".join(f'[[stages]]\nname = "{name}"\ntask = "lab.py"\n' for name in ("easy", "hard"))
    protocol.write_text(protocol.read_text().replace('task = "lab.py"\n', "") + stages)
    (tmp_path / "easy.csv").write_text("x\n1\n")
    (tmp_path / "hard.csv").write_text("x\n#DIV/0!\n")
    with pytest.raises(UserError, match=r"hard.csv, row 2"):
        virtual(tmp_path, protocol)


def test_frequencies_that_no_block_could_deal_are_refused_with_both_readings(tmp_path):
    (tmp_path / "c.csv").write_text("x,frequency\n1,500\n2,2000\n3,8000\n")
    with pytest.raises(UserError, match=r"row 2: a frequency of 500.*in Hz.*a count"):
        run(tmp_path)
    (tmp_path / "c.csv").write_text("x,frequency\n0.1,110\n0.2,10\n")
    assert completed(run(tmp_path, block_trials=120)).x.value_counts().tolist() == [110, 10]


def test_the_time_taken_to_read_a_table_is_not_held_against_the_task(tmp_path, monkeypatch):
    def slow_width(cells, width=conditions._width):
        time.sleep(0.2)
        return width(cells)

    monkeypatch.setattr(watchdog, "PATIENCE_S", 0.4)
    monkeypatch.setattr(conditions, "_width", slow_width)
    (tmp_path / "c.csv").write_text("x\n0.11\n0.12\n0.13\n")
    assert len(completed(run(tmp_path))) == 6


@pytest.mark.parametrize("call", ["reward", "give"])
def test_an_empty_cell_does_not_pay_the_default_reward(tmp_path, call):
    (tmp_path / "c.csv").write_text("x,ml\n1,0.1\n2,\n")
    pay, deal = f"await rig.{call}(plan.columns['ml'])", DEAL.format("'c.csv'")
    with pytest.raises(UserError, match=r"c.csv, row 3: .*size is None.*no value for ml"):
        virtual(tmp_path, write_task(tmp_path, pay, deal, pointer="touch"))
    protocol = write_task(tmp_path, f"await rig.{call}()", deal, pointer="touch")
    assert len(completed(virtual(tmp_path, protocol))) == 6


LASER = "rig.record(fired=bool(plan.columns['laser']))\nawait rig.wait(0.5)\nawait rig.reward()"


def interrupted_in_format_2(folder, monkeypatch, yes, no):
    """A session of the release that took these words for text, and so fired on every trial."""
    (folder / "c.csv").write_text(f"x;laser\n1;{yes}\n0;{no}\n")
    cells = {"x": 1, "laser": yes}, {"x": 0, "laser": no}
    rows = [conditions.ConditionsRow(each, 1, "") for each in cells]
    protocol = write_task(folder, LASER, DEAL.format("'c.csv'"), pointer="touch")
    with monkeypatch.context() as older:
        older.setattr(session_setup, "Setup", partial(session_setup.Setup, format=2))
        older.setattr(run_session, "RULES", 2)
        older.setattr(files, "read_conditions", lambda *_: rows)
        session = virtual(folder, protocol, script=[(4.5, Interrupt("test"))])
    assert set(completed(session).x) == {0, 1} and completed(session).fired.all()
    return session, len(completed(session))


def check_control_trials_are_spared(session, before):
    since = completed(session).iloc[before:]
    assert sorted(zip(since.x, since.fired, strict=True)) == [(0, False)] * 3 + [(1, True)] * 3
    said = replay(session)
    assert f"{before} attempts of block 1 cannot be judged" in said and "Replayed exactly" in said


def test_a_format_2_session_resumes_with_its_table_as_it_was_meant(tmp_path, monkeypatch):
    session, before = interrupted_in_format_2(tmp_path, monkeypatch, "WAHR", "FALSCH")
    check_control_trials_are_spared(launch.resume(session), before)


def test_a_format_2_session_with_a_refused_table_resumes_once_it_is_mended(tmp_path, monkeypatch):
    session, before = interrupted_in_format_2(tmp_path, monkeypatch, "yes", "no")
    with pytest.raises(UserError, match=r"c.csv, row 3: laser is 'no'"):
        launch.resume(session)
    assert "laser is 'no'" in succeed("replay", session)
    (tmp_path / "c.csv").write_text("x;laser\n1;1\n0;0\n")
    assert "Going on with c.csv" in succeed("resume", session)
    check_control_trials_are_spared(session, before)
