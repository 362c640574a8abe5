"""MATLAB files. Most are written here by mat-io or SciPy; SciPy also ships some from MATLAB."""

from pathlib import Path

import matio
import numpy as np
import pandas as pd
import pytest
import scipy.io

from analysis.table import read_trials
from analysis.table.files import read_record
from tests.helpers.commands import attempt, succeed
from tests.helpers.lab_tables import load, refusal, remedies

CHOICES = ["star", "moon", None, "moon", "star", "star", "moon", "star", "moon", "moon"]
REWARDS = np.array([1, 0, 0, 1, 1, 0, 1, 1, 0, 0], bool)
RTS = np.array([0.25, 0.3, np.nan, 0.4, 0.1, 0.2, 0.3, 0.2, 0.1, 0.2], "f4")
EXPECTED = [
    [choice, int(reward), round(1000 * float(rt))]
    for choice, reward, rt in zip(CHOICES, REWARDS, RTS, strict=True)
    if choice
]
EMPTY = np.empty((0, 0))


def cells(items):
    array = np.empty((len(items), 1), object)
    for i, item in enumerate(items):
        array[i, 0] = EMPTY if item is None else item
    return array


def structs(items):
    array = np.empty((1, len(items)), [(name, object) for name in items[0]])
    for i, item in enumerate(items):
        for name, value in item.items():
            array[0, i][name] = EMPTY if value is None else value
    return array


def vectors(**more):
    return {"choice": cells(CHOICES), "reward": REWARDS[None], "rt": RTS[:, None], **more}


def struct_array():
    return structs(
        [
            {
                "choice": choice,
                "reward": reward,
                "rt": rt,
                "eye": {"x": np.ones(30), "t": np.ones(30)},
            }
            for choice, reward, rt in zip(CHOICES, REWARDS, RTS, strict=True)
        ]
    )


def table(kind):
    return pd.DataFrame({"choice": pd.Series(CHOICES, dtype=kind), "reward": REWARDS, "rt": RTS})


SHAPES = {
    "table of strings": lambda: {"T": table("str")},
    "table of categoricals": lambda: {"T": table("category")},
    "struct array": lambda: {"trials": struct_array()},
    "struct of vectors": lambda: {"data": vectors(levels=np.arange(3.0), trial=10.0)},
    "loose vectors": vectors,
    "nested": lambda: {"s": {"spikes": {"t": np.ones(50), "unit": np.ones(50)}, "bhv": vectors()}},
    "table in a struct": lambda: {"s": {"name": "x", "T": table("str")}},
    "char matrix": lambda: {"d": vectors(choice=np.array([c or "    " for c in CHOICES]))},
}


@pytest.fixture(params=["v7", "v7.3"])
def saved(request, tmp_path):
    def saved(variables, name="day.mat"):
        matio.save_to_mat(str(tmp_path / name), variables, version=request.param)
        return tmp_path / name

    return saved


def read(trials):
    return trials[["choice", "rewarded", "rt_ms"]].to_numpy().tolist()


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_trials(saved, shape):
    assert read(read_trials(saved(SHAPES[shape]()))) == EXPECTED


@pytest.mark.parametrize("shape", ["struct array", "struct of vectors", "nested"])
def test_another_writers_file_gives_them_too(tmp_path, shape):
    scipy.io.savemat(tmp_path / "day.mat", SHAPES[shape](), do_compression=True)
    assert read(read_trials(tmp_path / "day.mat")) == EXPECTED


def test_a_struct_array_that_matlab_itself_wrote():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    written = read_record(folder / "teststructarr_7.4_GLNX86.mat")
    assert written.to_dict("list") == {"one": ["1.0", "number 1"], "two": ["2.0", "number 2"]}


def test_several_candidates_are_listed_and_one_can_be_chosen(saved, tmp_path):
    path = saved({"main": vectors(), "warm": {"choice": np.ones(3), "reward": np.ones(3)}})
    message = refusal(path)
    assert "main (10 rows: choice, reward, rt); warm (3 rows: choice, reward)" in message
    assert read(load(path, *remedies(message))) == EXPECTED
    assert "has no table 'mian'" in refusal(path, "--variable mian")
    succeed("convert", path, "--variable", "warm", "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "choice,reward\n" + "1,1\n" * 3


def test_nested_fields_and_matrices_have_names_that_column_takes(saved):
    pictures = np.tile([[3.0, 5.0]], (10, 1))
    path = saved({"d": {"pics": pictures, "bhv": {"pick": pictures[:, 1]}, "reward": REWARDS}})
    given = "--column choice=bhv.pick --column left=pics_1 --column right=pics_2"
    assert load(path, given)["side"].tolist() == ["right"] * 10


@pytest.mark.parametrize("array", [structs, cells])
def test_an_array_of_sessions_keeps_them_apart(saved, array):
    days = array([vectors(drug="saline"), vectors(drug="dopa")])
    trials = read_trials(saved({"monkey": "Zoë", "days": days}))
    assert read(trials) == EXPECTED * 2
    assert trials[["subject", "session", "drug"]].drop_duplicates().to_numpy().tolist() == [
        ["Zoë", 1, "saline"],
        ["Zoë", 2, "dopa"],
    ]


def test_a_folder_is_a_session_for_each_file(saved, tmp_path):
    for day in (10, 2):
        saved({"d": vectors(monkey="M", n=float(day))}, f"day{day}.mat")
    saved({"spikes": np.ones((60, 60))}, "spikes.mat")
    trials = load(tmp_path)
    assert trials["session"].unique().tolist() == ["day2", "day10"]
    assert "Passed over, as they hold no trials: spikes.mat." in trials.attrs["notes"]


def test_what_cannot_be_a_column_is_named(saved):
    assert "reward (9)" in refusal(saved({"d": vectors(reward=REWARDS[1:])}))
    drops = cells([1.0, 0.0, 0.0, np.ones(2)] + [1.0] * 6)
    assert "(several values)" in refusal(saved({"d": vectors(reward=drops)}))
    assert "It has: m_1, m_2, m_3." in refusal(saved({"m": np.ones((40, 3))}))
    assert "holds no table" in refusal(saved({"m": np.ones((60, 60))}))


@pytest.mark.parametrize("as_array", [False, True])
def test_monkeylogics_mat_reads_as_its_bhv2_does(saved, as_array):
    trials = [
        {
            "Trial": float(n),
            "TrialError": 0.0,
            "BehavioralCodes": {
                "CodeNumbers": np.array([9.0, 18]),
                "CodeTimes": np.array([1.0, n]),
            },
            "UserVars": {"pick": 1.0 + n % 2, "reward": n > 5},
        }
        for n in range(1, 12)
    ]
    own = {f"Trial{n}": trial for n, trial in enumerate(trials, 1)}
    variables = {"data": structs(trials)} if as_array else own
    path = saved(variables | {"MLConfig": {"SubjectName": "M"}})
    read = load(path, "--column choice=UserVars.pick --column outcome=UserVars.reward")
    assert read[["subject", "trial", "code_18_ms", "rewarded"]].to_numpy().tolist() == [
        ["M", n, n, n > 5] for n in range(1, 12)
    ]


def test_a_damaged_file_gets_one_message(saved):
    whole = (path := saved({"d": vectors()})).read_bytes()
    for content in (b"", b"choice,outcome\na,1\n", whole[:100], whole[: len(whole) // 2 + 64]):
        path.write_bytes(content)
        assert "is not a whole MATLAB file" in attempt("fit", path).error


def test_a_single_value_reaches_the_trials_in_a_struct_beside_it(tmp_path):
    trials = {"choice": [1, 2, 1], "reward": [1, 0, 1], "dose": [1, 2, 3]}
    days = [{"id": 7, "drug": drug, "Dose": 9, "trials": trials} for drug in ("saline", "mph")]
    scipy.io.savemat(path := tmp_path / "days.mat", {"monkey": "Ada", "days": structs(days)})
    read = read_trials(path)
    assert read["drug"].tolist() == ["saline"] * 3 + ["mph"] * 3
    assert read["dose"].tolist() == [1, 2, 3] * 2
    assert not {"Dose", "id"} & {*read}
