import csv
from datetime import timedelta

import pytest

from rig.engine.inputs import Interrupt, Operator
from rig.replay.exact import replay
from rig.session import journal
from rig.session.folder import read_setup
from rig.subjects import registry
from rig.subjects.ledger import closing_line, read_ledger, record_calibration_reward
from rig.workflows import launch
from tests.helpers.commands import attempt, rig_file, succeed
from tests.helpers.motion_examples import write_example
from tests.helpers.sessions import SHORT, completed, forget, trials, virtual


@pytest.fixture(autouse=True)
def noon(monkeypatch):
    """So that no test meets midnight."""
    at = registry.wall_clock().replace(hour=12).timestamp()
    monkeypatch.setattr(registry, "time", type("Clock", (), {"time": lambda: at}))


def ago(days):
    return registry.wall_clock().date() - timedelta(days=days)


class Technician:
    def __init__(self, data, name):
        self.data, self.name = data, name

    def __call__(self, verb, *more):
        return succeed("subject", verb, self.name, *more, "--data", self.data)

    def refusal(self, verb, *more):
        before = self.subject.entries()
        error = attempt("subject", verb, self.name, *more, "--data", self.data).error
        assert self.subject.entries() == before
        return error

    @property
    def subject(self):
        return registry.find(self.data, self.name)

    def day(self, days_ago=0):
        return next(day for day in read_ledger(self.subject).days if day.when == ago(days_ago))


@pytest.fixture
def monkey(tmp_path):
    animal = Technician(tmp_path, "M1")
    animal("add", "--minimum-ml-per-kg", 20)
    animal("weigh", 8)
    return animal


def test_fluid_adds_up_across_sessions_and_rigs_and_unknown_fluid_pays_no_debt(tmp_path):
    first = virtual(tmp_path, blocks=1, script=[(0.5, Operator("reward"))], **SHORT)
    second = virtual(tmp_path, blocks=1, rig={"name": "booth-2"}, **SHORT)
    earned = sum(completed(each).reward_ml.sum() for each in (first, second)) + 0.085
    # A session killed between an order and its verdict leaves that reward unknown.
    killed = virtual(tmp_path, blocks=1, **SHORT)
    lines = (killed / journal.NAME).read_text().splitlines(keepends=True)
    order = next(n for n, line in enumerate(lines) if line.startswith('{"event":"reward"'))
    (killed / journal.NAME).write_text("".join(lines[: order + 1]))
    (killed / "trials.csv").unlink()
    forget(killed)
    animal = Technician(tmp_path, "m")
    animal("set", "--minimum-ml-per-kg", 20)
    animal("weigh", 5)
    said = animal("give", 30)

    day = animal.day()
    assert (day.confirmed_ml, day.unknown_ml) == pytest.approx((earned, 0.085))
    assert day.owed_ml == pytest.approx(100 - 30 - earned)
    assert day.rigs == ["virtual", "booth-2"]
    assert "not counting 0.09 mL" in said
    animal("give", said.split(" give m ")[1].split()[0])
    assert "No top-up is owed" in closing_line(animal.subject)


def test_what_a_killed_attempt_gave_counts_and_its_repeat_pays_again(tmp_path):
    protocol = write_example(tmp_path / "lab", "viewing")
    size = {"blocks": 1, "block_trials": 1, "rig": {"gaze.rate_hz": 120}}
    folder = virtual(tmp_path, protocol, **size)
    undisturbed_ml = completed(folder).reward_ml.sum()
    lines = (folder / journal.NAME).read_text().splitlines(keepends=True)
    orders = [n for n, line in enumerate(lines) if line.startswith('{"event":"reward"')]
    (folder / journal.NAME).write_text("".join(lines[: orders[3] + 1]))
    forget(folder)
    rows = trials(launch.resume(folder))
    assert list(rows.result) == ["rig_fault", "completed"]
    assert list(rows.reward_ml) == pytest.approx([0.4, undisturbed_ml])
    day = Technician(tmp_path, "m").day()
    assert (day.confirmed_ml, day.unknown_ml) == pytest.approx((0.3 + undisturbed_ml, 0.1))


def test_a_calibration_reward_counts_only_once_it_is_confirmed(monkey):
    for status in ("ordered", "confirmed", "ordered", "refused", "ordered"):
        record_calibration_reward(monkey.subject, "booth", 0.1, status)
    day = monkey.day()
    assert (day.confirmed_ml, day.unknown_ml, day.owed_ml) == (0.1, 0.1, 159.9)


def test_the_closing_line_names_just_what_is_missing(tmp_path):
    animal = Technician(tmp_path, "M1")
    animal("add")
    assert "--minimum-ml-per-kg" in (line := closing_line(animal.subject)) and " weigh " in line
    animal("weigh", 8, "--date", ago(9))
    assert "--minimum-ml-per-kg" in (line := closing_line(animal.subject)) and " weigh " not in line
    animal("set", "--minimum-ml-per-kg", 20)
    assert "owed: 160.00 mL" in (line := closing_line(animal.subject)) and "9 days ago" in line


def test_each_day_keeps_its_own_weight_and_minimum_and_empty_days_stand_out(monkey):
    monkey("weigh", 9, "--date", ago(5))
    monkey("give", 100, "--date", ago(5))
    monkey("give", "--free-water", "--date", "yesterday")
    monkey("set", "--minimum-ml-per-kg", 30)
    assert [monkey.day(n).owed_ml for n in (5, 4, 1, 0)] == [80, 180, 0, 240]
    shown = monkey("show")
    assert f"no entry for fluid (3): {ago(4)} to {ago(2)}" in shown
    assert shown.count("UNDER MINIMUM") == 1


def test_weight_loss_raises_an_alert_at_the_limit(monkey):
    monkey("set", "--baseline-weight-kg", 8, "--max-weight-loss-percent", "15%")
    assert "WEIGHT LOSS" not in monkey("weigh", 6.9)
    assert "15.0% under" in monkey("weigh", 6.8)


def test_a_correction_replaces_an_entry_and_erases_nothing(monkey):
    monkey("give", 500, "--date", "yesterday")
    monkey("correct", 3, 50)
    assert monkey.day(1).by_hand_ml == 50
    assert "already replaced by entry 4" in monkey.refusal("correct", 3, 40)
    monkey("correct", 4, "--date", "today")
    assert [day.by_hand_ml for day in read_ledger(monkey.subject).days] == [50]
    monkey("correct", 5, "--cancel")
    monkey("correct", 2, 0.4)  # it is not doubted for being far from the weight that it replaces
    assert monkey.day().by_hand_ml == 0
    assert [each["weight_kg"] for each in monkey.subject.records() if "weight_kg" in each] == [0.4]
    assert "given 500 mL [corrected by 4]" in monkey("show")


@pytest.mark.parametrize("typed", ["8.2", "8,2", "8.2kg", " 8.2 KG ", "8200g", "8200 g"])
def test_a_weight_is_read_as_people_type_it(monkey, typed):
    monkey("weigh", typed)
    assert monkey.day().weight_kg == 8.2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("weigh", "8200", "--yes"), "For grams, type 8200g"),
        (("weigh", "82"), "far from its other weight"),
        (("weigh", "8,200"), "two ways"),
        (("weigh", "nan"), "not a weight"),
        (("weigh", "18 lb"), "in kg"),
        (("give", "2000"), "a great deal"),
        (("give", "20", "--date", "01/02/2024"), "year first"),
        (("give", "20", "--date", "2999-01-01"), "future"),
        (("give", "20", "--date", "2020-01-01"), "days ago"),
        (("give",), "--free-water"),
        (("set", "--minimum-ml-per-kg", "200"), "unusual daily minimum"),
        (("set", "--minimum-ml-per-kg", "2"), "unusual daily minimum"),
        (("set", "--max-weight-loss-percent", "0.15"), "1 to 50"),
        (("set", "--phase", "after_surgey"), "'after_surgery'"),
        (("set", "--phase", "=cmd()"), "cannot name a phase"),
        (("set",), "something to set"),
        (("correct", "1", "5"), "no weighing or top-up"),
        (("add",), "already"),
    ],
)
def test_a_doubtful_entry_is_not_recorded(monkey, arguments, cause):
    assert cause in monkey.refusal(*arguments)


def test_a_doubted_value_is_recorded_on_insistence(monkey):
    monkey("weigh", 6, "--yes")
    assert monkey.day().weight_kg == 6
    monkey("set", "--minimum-ml-per-kg", 200, "--yes")
    assert monkey.day().minimum_ml == 1200


@pytest.mark.parametrize("typed", ["after surgery", "After-Surgery", "AfterSurgery", "post-op"])
def test_every_usual_spelling_records_the_phase_that_the_task_waits_for(monkey, typed):
    monkey("set", "--phase", typed)
    assert monkey.subject.details()["phase"] == "after_surgery"


def test_details_are_stored_as_the_export_reads_them(tmp_path):
    details = ("--species", "Macaca mulatta", "--sex", "female", "--date-of-birth", "2019/3/4")
    succeed("subject", "add", "M1", "--rig", rig_file(tmp_path), *details)
    stored = registry.real(tmp_path / "data", "m1").details()
    assert stored.pop("seed") >= 0
    assert stored == {"species": "Macaca mulatta", "sex": "F", "date_of_birth": "2019-03-04"}


def test_a_real_animal_is_never_put_in_the_default_bench_folder():
    for flags in ((), ("--rig", "simulated")):
        assert "--data DIR" in attempt("subject", "add", "M1", *flags).error


def test_a_real_rig_does_not_take_a_simulated_subject_for_an_animal(tmp_path):
    registry.simulated(tmp_path / "data", "m").record("set", seed=1)
    assert "no animal" in attempt("subject", "give", "m", 5, "--rig", rig_file(tmp_path)).error


def test_a_proposed_stage_is_shown_until_it_is_confirmed_and_then_runs(tmp_path):
    first = virtual(tmp_path, "gaze-training", interval_s=0.3)
    animal = Technician(tmp_path, "m")
    assert "--stage large-dot" in animal("show")
    assert "Did you mean 'large-dot'" in animal.refusal("set", "--stage", "larg-dot")
    assert "is a protocol" in animal.refusal("set", "--stage", "costa2016")
    animal("set", "--stage", "Large dot")
    assert "Proposed" not in animal("show")

    second = virtual(tmp_path, "gaze-training", script=[(2.0, Interrupt("test"))])
    assert read_setup(second).stage == "large-dot"
    assert f'choicerig resume "{second}"' in animal("show")
    with animal.subject.locked():
        assert "at work now" in animal("show")
    assert replay(first) and replay(second)


def test_the_veterinarians_file_keeps_text_as_text_and_replaces_only_a_ledger(monkey, tmp_path):
    note = '=HYPERLINK("x"), café\nsecond line'
    monkey("give", 60, "--note", note, "--date", "yesterday")
    monkey("set", "--species", "@macaque")
    for _ in range(2):
        monkey("show", "--csv", tmp_path / "vet.csv")
    with (tmp_path / "vet.csv").open(encoding="utf-8-sig", newline="") as file:
        before, today = csv.DictReader(file)
    assert (before["notes"], before["species"]) == (f"'{note}", "'@macaque")
    assert (before["by_hand_ml"], before["owed_ml"], today["owed_ml"]) == ("60.0", "", "160.0")
    assert "not a ledger" in monkey.refusal(
        "show", "--csv", monkey.subject.folder / "records.jsonl"
    )
    assert "Cannot write" in monkey.refusal("show", "--csv", tmp_path / "absent" / "vet.csv")


def test_the_ledgers_row_owes_what_its_last_line_asks_for(tmp_path):
    succeed("subject", "add", "M1", "--minimum-ml-per-kg", 20, "--data", tmp_path)
    technician = Technician(tmp_path, "M1")
    technician("weigh", 5)
    technician("give", 10.007)
    shown = technician("show")
    assert "still owed: 90.00 mL" in shown and "100.00     90.00" in shown
