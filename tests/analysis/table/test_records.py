"""MonkeyLogic and NWB files, converted and as a PATH."""

import datetime

import numpy as np
import pandas as pd
import pytest

from analysis.errors import InputError
from analysis.table import read_trials
from analysis.table.files import read_record
from tests.helpers import mutation
from tests.helpers.commands import attempt, succeed
from tests.helpers.monkeylogic import Raw, bhv2, count, trial, variable

TRIALS = [
    trial(1, {"pick": 1, "reward": 1, "cue": {"name": "=é", "big": True}, "path": np.ones(9)}),
    trial(2, {}, error=4),
    trial(3, {"pick": 2, "reward": 0, "gain": np.float32(0.1)}, error=6),
]
COLUMNS = {"choice": "UserVars.pick", "outcome": "UserVars.reward"}


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        (tmp_path / "day.bhv2").write_bytes(content)
        return tmp_path / "day.bhv2"

    return saved


@pytest.mark.parametrize("indexed", [True, False])
def test_both_layouts_convert_to_a_row_for_each_trial(saved, tmp_path, indexed):
    succeed("convert", saved(bhv2(TRIALS, indexed=indexed)), "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines() == [
        "subject,Trial,Block,TrialWithinBlock,Condition,TrialError,ReactionTime,"
        "AbsoluteTrialStartTime,TrialDateTime,reward_drops,reward_start_ms,reward_open_ms,"
        "UserVars.pick,UserVars.reward,UserVars.cue.name,UserVars.cue.big,UserVars.gain,"
        "code_9_ms,code_18_ms,code_40_ms,code_40_2_ms",
        "Zoë,1,1,1,2,0,201.5,0.0,2024-09-03 14:05:07.250,2,700,100,1,1,'=é,True,,0.5,901,100,400",
        "Zoë,2,1,2,2,4,,3000.25,2024-09-03 14:05:07.250,0,,,,,,,,0.5,902,100,400",
        "Zoë,3,1,3,2,6,,6000.5,2024-09-03 14:05:07.250,0,,,2,0,,,0.1,0.5,903,100,400",
    ]


def test_the_file_and_its_table_give_the_same_trials(saved, tmp_path):
    succeed("convert", path := saved(bhv2(TRIALS)), "--out", tmp_path / "out.csv")
    for source in (path, tmp_path / "out.csv"):
        trials = read_trials(source, columns=COLUMNS, recode={"choice": {1: "A", 2: "B"}})
        assert trials[["subject", "trial", "choice", "rewarded"]].to_numpy().tolist() == [
            ["Zoë", 1, "A", 1],
            ["Zoë", 3, "B", 0],
        ]
    by_error = COLUMNS | {"outcome": "TrialError"}
    trials = read_trials(path, columns=by_error, recode={"outcome": {0: 1, 6: 0}})
    assert trials["rewarded"].tolist() == [1, 0]


def test_a_short_array_that_a_task_saved_gets_a_column_for_each_item(saved):
    table = read_record(saved(bhv2([trial(1, {"pictures": np.array([7.0, 4.0])})])))
    assert table[["UserVars.pictures_1", "UserVars.pictures_2"]].to_numpy().tolist() == [[7, 4]]


def test_an_aborted_trial_with_a_choice_is_not_fitted_unasked(saved):
    path = saved(bhv2([*TRIALS, trial(4, {"pick": 2, "reward": 0}, error=3)]))
    with pytest.raises(InputError, match=r"row 4.*--only TrialError=0,6.*--only TrialError=0,3,6"):
        read_trials(path, columns=COLUMNS)
    for codes, kept in (("0,6", 2), ("0,3,6", 3)):
        assert len(read_trials(path, columns=COLUMNS, only={"TrialError": codes})) == kept


def test_every_class_of_variable_is_read_or_stepped_over(saved):
    fields = count(1) + variable("Format", "s")
    user_vars = {
        "handle": Raw("function_handle", (1, 1), variable("", "@sin")),
        "text": Raw("string", (1, 1), variable("", ["hello"])),
        "map": Raw("containers.Map", (1, 1), variable("keys", ["a"]) + variable("values", [1])),
        "when": Raw("datetime", (1, 1), fields),
        "lasted": Raw("duration", (1, 1), variable("", 1) + fields),
        "table": Raw("table", (1, 1), variable("", [1]) + fields + b"\1" + variable("More", 1)),
        "object": Raw("mlconfig", (1, 1), fields),
        "none": Raw("struct", (0, 0), count(3)),
        "rows": Raw("char", (2, 2), b"acbd"),
        "bytes": Raw("char", (1, 2), "é".encode()),
        "letters": "猿é",
        "small": np.int8(-3),
    }
    row = read_record(saved(bhv2([trial(1, user_vars)]))).filter(like="UserVars").iloc[0]
    assert {name.removeprefix("UserVars."): value for name, value in row.items()} == {
        **{"handle": "@sin", "text": "hello", "object.Format": "s", "rows": "ab cd"},
        **{"bytes": "é", "letters": "猿é", "small": -3},
    }


@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize("closed", [True, False])
def test_a_file_cut_anywhere_keeps_its_whole_trials(saved, indexed, closed):
    content = bhv2(TRIALS, indexed=indexed, closed=closed)
    ends = [len(bhv2(TRIALS[:n], indexed=indexed, closed=False)) for n in (1, 2, 3)]
    for size in (*range(ends[0], len(content), 97), ends[1] - 1, ends[1], ends[1] + 3):
        trials = read_record(saved(content[:size]))
        assert len(trials) == sum(end <= size for end in ends)
        assert size in ends or "cut short" in trials.attrs["notes"][0]
    assert len(read_record(saved(content[: ends[1] + 11] + bytes(4096)))) == 2


def nested(depth):
    return Raw("cell", (1, 1), variable("", Raw("cell", (1, 1))) * depth + variable("", 1))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (Raw("double", (2**40, 2**40)), "a count asks for more bytes"),
        (Raw("cell", (1, 2**60)), "a count asks for more bytes"),
        (Raw("struct", (1, 1), count(2**62)), "a count asks for more bytes"),
        (Raw("double", (1,) * 33), "33 dimensions"),
        (nested(100_000), "nested more than 64 deep"),
        (Raw("sparse", (1, 1)), "unknown class 'sparse'"),
        ({f"v{i}": 1 for i in range(5001)}, "limit of 5,000 columns"),
    ],
)
def test_impossible_counts_and_deep_nesting_are_refused(saved, value, message):
    with pytest.raises(InputError, match=message):
        read_record(saved(bhv2([*TRIALS, trial(4, {"x": value})], closed=False)))


def test_damage_before_later_trials_is_not_taken_for_the_end(saved):
    trials = [TRIALS[0], trial(2, {"x": Raw("double", (1, 10**6))}), TRIALS[2]]
    with pytest.raises(InputError, match="after 1 whole trial,"):
        read_record(saved(bhv2(trials, indexed=False, closed=False)))


def test_convert_says_what_it_cannot_do_and_harms_nothing(saved, tmp_path):
    path, out = saved(bhv2([])), tmp_path / "out.csv"
    assert "holds no trials" in attempt("convert", path, "--out", out).error
    assert "would overwrite" in attempt("convert", path, "--out", path).error
    assert "is not .mat, .bhv2 or .nwb" in attempt("convert", tmp_path / "a.h5", "--out", out).error
    assert "No such file" in attempt("convert", tmp_path / "a.nwb", "--out", out).error
    assert (
        "not a whole NWB" in attempt("convert", path.rename(tmp_path / "a.nwb"), "--out", out).error
    )
    assert not out.exists()


def test_an_nwb_table_comes_with_its_subject_and_its_lists(tmp_path):
    import pynwb

    start = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
    subject = pynwb.file.Subject(subject_id="007")
    file = pynwb.NWBFile("bandit", "x", start, session_id="day 1", subject=subject)
    for name in ("choice", "reward", "licks"):
        file.add_trial_column(name, name, index=name == "licks")
    file.add_trial(0.0, 1.0, choice="é", reward=np.float32(0.1), licks=[0.5, 0.75])
    file.add_trial(1.0, 2.0, choice="b", reward=np.float32(0), licks=[])
    with pynwb.NWBHDF5IO(tmp_path / "a.nwb", "w") as io:
        io.write(file)
    succeed("convert", tmp_path / "a.nwb", "--out", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", dtype=str).fillna("").to_numpy().tolist() == [
        ["007", "day 1", "0", "1", "é", "0.1", "0.5 0.75"],
        ["007", "day 1", "1", "2", "b", "0.0", ""],
    ]
    assert read_trials(tmp_path / "a.nwb")["rewarded"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("attempt", "tries"), [(mutation.try_bhv2, 300), (mutation.try_table, 120)]
)
def test_a_damaged_file_is_read_or_refused_in_plain_words(tmp_path, attempt, tries):
    assert {attempt(tmp_path, seed) for seed in (*range(tries), 20543, 22381)} == {True, False}
