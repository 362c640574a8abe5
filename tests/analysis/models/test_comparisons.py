"""A comparison in a lab's model that could never be true is refused, and not fitted."""

import pandas as pd
import pytest

import analysis
from analysis.errors import InputError
from analysis.live import refit

FILE = """
from analysis.models import RATE, WEIGHT
PARAMETERS = {{"alpha": RATE, "beta": WEIGHT}}
SHARED = {{"last": 0}}
WON = 1

def is_cued(row):
    return row.cue == "on"

def preference(p, stimulus):
    return p.beta * stimulus.value

def learn(p, chosen, others, reward, trial):
    result = trial.outcome
    if {test}:
        chosen.value += p.alpha * (reward - chosen.value)
    p.last = trial.side
"""
AT = {"alpha": 0.5, "beta": 2}
TABLE = pd.DataFrame({"left": "A", "right": "B", "choice": list("ABAB"), "outcome": [1, 0, 1, 1]})
TABLE = TABLE.assign(cue=["on", "off", None, "on"], dose=["saline", "1", "2", "1"], delay=2)
OUTCOMES = "'reward', 'none', 'punishment'"


def model_file(folder, test):
    (folder / "own.py").write_text(FILE.format(test=test))
    return folder / "own.py"


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("trial.outcome == 1", OUTCOMES),
        ("0 != trial['outcome']", OUTCOMES),
        ("trial.outcome is True", OUTCOMES),
        ("trial.outcome == -1", OUTCOMES),
        ("result == WON", OUTCOMES),
        ("result not in (WON, 'reward')", OUTCOMES),
        ("trial.outcome in ('reward', 'punished')", OUTCOMES),
        ("trial.outcome == 'win' and len(f'{p.alpha}')", OUTCOMES),
        ("trial.side == 'L'", "'left', 'centre', 'right'"),
        ("chosen.side == 'left'", "1, 0, -1"),
    ],
)
def test_what_no_table_can_hold_is_refused_wherever_the_model_is_used(tmp_path, test, words):
    path = model_file(tmp_path, test)
    with pytest.raises(InputError, match=f"own.py, line 15: .*{words}"):
        analysis.fit(TABLE, path, at=AT)
    with pytest.raises(InputError, match=words):
        analysis.Agent(str(path), AT)


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("trial.cue == 1", "'on', 'off'"),
        ("trial.cue == 'ON'", "'on', 'off'"),
        ("trial.choice == 1", "'A', 'B'"),
    ],
)
def test_what_a_column_of_text_cannot_hold_is_refused(tmp_path, test, words):
    path = model_file(tmp_path, test)
    with pytest.raises(InputError, match=f"line 15: .*{words}"):
        analysis.fit(TABLE, path)
    with pytest.raises(InputError, match=words):
        analysis.predict(TABLE, path, AT)
    assert words in " ".join(refit(TABLE, [str(path)]).text.split())


@pytest.mark.parametrize(
    "test",
    [
        "trial.outcome in ('reward', 'punishment')",
        "trial.side == p.last or chosen.side == -1",
        "trial.cue in ('on', 'flashing')",  # a condition that this animal has not had yet
        "trial.dose == 3 or trial.delay == 1",
        "is_cued(trial)",
        "'rew' in trial.outcome or trial.outcome in 'reward none'",
    ],
)
def test_a_comparison_that_can_be_true_is_fitted(tmp_path, test):
    assert analysis.fit(TABLE, model_file(tmp_path, test), at=AT)["loglik"][0] < 0


def test_a_case_that_never_matches_is_refused(tmp_path):
    test = "reward:\n        match result:\n            case 'none' | 0: return\n    else"
    with pytest.raises(InputError, match=f"line 17: outcome is never 0.*{OUTCOMES}"):
        analysis.fit(TABLE, model_file(tmp_path, test))
