import html
import re
import shutil

import pytest

from rig.engine.inputs import Interrupt
from rig.report import days
from rig.session.progress import StageTally
from rig.session.summary import summarise
from rig.subjects import registry
from rig.subjects.attention import concerns
from rig.subjects.blinding import hide_fits
from rig.subjects.history import read_history
from rig.subjects.ledger import read_ledger
from tests.helpers.colony import days_ago
from tests.helpers.commands import attempt, succeed
from tests.helpers.folders import FORMAT1, costa, marmoset
from tests.helpers.sessions import completed, trials

CELL = r">([^<]*)(?:</a>)?</t"


def page(folder):
    succeed("report", folder)
    return (folder / "report.html").read_text("utf-8")


def rows(text, section):
    part = text.partition(f'<section id="{section}">')[2].partition("</section>")[0]
    lines = re.findall(r"<tr>(.*?)</tr>", part)
    header, *body = ([html.unescape(c) for c in re.findall(CELL, each)] for each in lines)
    return [dict(zip(header, cells, strict=True)) for cells in body]


def test_an_animals_page_is_right_and_the_same_once_its_sessions_are_archived(tmp_path):
    folders, weeks = [], set()
    for ago in (15, 14, 8, 1):
        with days_ago(ago) as day:
            weeks.add(day.isocalendar().week)
            folders.append(marmoset(tmp_path, models=["Delta1"]))
            registry.find(tmp_path, "m").record("weigh", weight_kg=0.4)
    home = folders[0].parent
    before = page(home)
    stages = {}
    for done in map(completed, folders):
        stages.setdefault(f"clarke2014: block {done.block.iloc[0]}", []).extend(done.correct)
    assert len(stages) > 1
    assert {row["Stage"]: (row["Trials"], row["Success, %"]) for row in rows(before, "work")} == {
        name: (str(len(each)), f"{100 * sum(each) / len(each):.0f}")
        for name, each in stages.items()
    }
    assert sum(int(row["Trials"].replace("\u2013", "0")) for row in rows(before, "weeks")) == 20
    weighed = [row["Weight, kg"] for row in rows(before, "weeks") if row["Weight, kg"] != "\u2013"]
    assert weighed == ["0.4"] * len(weeks)
    assert "Delta1, as it was fitted" in before

    for folder in folders:
        shutil.move(folder, tmp_path)
    after = page(home)
    assert {row["Folder"] for row in rows(after, "sessions")} == {"archived"}
    figures = slice(before.index('id="work"'), before.index('id="sessions"'))
    assert before[figures] in after
    hide_fits(home / "any session", True)
    assert "Delta1" not in page(home)


def test_aborts_and_sides_are_counted_as_the_table_has_them(tmp_path):
    attempts = trials(folder := costa(tmp_path, block_trials=30))
    done = attempts[attempts.result == "completed"]
    shown = days.rates(days.work(read_history(registry.find(tmp_path, "m")))).iloc[0]
    assert shown["Aborted, %"] == round(100 * (1 - len(done) / len(attempts))) > 0
    assert shown["Left, %"] == round(100 * (done.side == "left").mean())
    assert summarise(folder).stages[""].aborts == dict(
        attempts.drop(done.index).result.value_counts()
    )


def test_the_colony_has_a_row_for_each_animal_and_the_most_pressing_first(tmp_path):
    details = {"minimum_ml_per_kg": 20.0, "max_weight_loss_percent": 10.0}
    for name, kg, ml in (("well", 8.0, 160), ("thin", 7.0, 160), ("dry", 8.0, 100)):
        with days_ago(1):
            animal = registry.add(tmp_path, name, baseline_weight_kg=8.0, **details)
            animal.record("weigh", weight_kg=kg)
            animal.record("give", ml=ml)
        animal.record("give", ml=ml)
    new = registry.add(tmp_path, "new", species="<script>alert(1)</script>")
    costa(tmp_path, script=[(2, Interrupt("test"))])

    text = page(tmp_path)
    found = [(row["Animal"], row["What"]) for row in rows(text, "today")]
    assert [name for name, _ in found] == ["new", "thin", "dry", "dry", "new"]
    assert "<img" in text.partition('id="work"')[2].partition("</section>")[0]
    weeks = rows(page(registry.find(tmp_path, "dry").folder), "weeks")
    assert sum(int(row["Days short"]) for row in weeks) == 1
    assert "12.5% under" in found[1][1] and "by 60.00 mL" in found[2][1]
    assert {row["Animal"]: (row["Owed, mL"], row["See to"]) for row in rows(text, "animals")} == {
        "dry": ("60", "Fluid"),
        "new": ("\u2013", "Weight, Fluid"),
        "thin": ("0", "Weight"),
        "well": ("0", ""),
    }
    assert "SIMULATED" not in text
    assert "At the weight-loss limit: thin." in text
    bench = page(tmp_path / "simulated")
    assert "SIMULATED" in bench and "Session 1 was interrupted" in bench
    assert "<script>" not in page(new.folder)


def test_a_falling_off_in_work_and_a_side_bias_need_attention(tmp_path):
    costa(tmp_path)
    ledger = read_ledger(registry.find(tmp_path, "m"))

    def said(*counts):
        ledger.history.sessions = [
            ledger.history.sessions[0].model_copy(
                update={
                    "results": {"completed": left + right},
                    "stages": {"": StageTally(left=left, right=right)},
                }
            )
            for left, right in counts
        ]
        return " ".join(text for topic, text in concerns(ledger) if topic == "Behaviour")

    usual = [(50, 50)] * 3
    assert said(*usual, (30, 30)) == ""
    assert "Only 40 trials" in said(*usual, (20, 20))
    assert "85% right" in said(*usual, (15, 85))


def test_a_stored_data_folder_has_both_pages(tmp_path):
    data = shutil.copytree(FORMAT1, tmp_path / "damaged")
    assert [row["Animal"] for row in rows(page(data), "animals")] == ["M1"]
    assert [row["Trials"] for row in rows(page(data / "animals/M1"), "sessions")][-1] == "4"


@pytest.mark.parametrize("name", ["absent", "."])
def test_a_folder_of_no_known_kind_is_refused(tmp_path, name):
    assert "not a session, an animal's folder or a data" in attempt("report", tmp_path / name).error
