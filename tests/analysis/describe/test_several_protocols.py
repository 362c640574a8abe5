"""An animal's sessions of different protocols are described and joined, and none is misread."""

import pandas as pd
import pytest

from analysis.table import read_trials
from tests.helpers.commands import attempt, succeed


@pytest.fixture(scope="module")
def three_protocols(tmp_path_factory):
    """One animal's sessions: with no choice, with unnamed options, and with named ones."""
    data = tmp_path_factory.mktemp("data")
    for name, more in {
        "change-detection": (),
        "motion-dots": (),
        "costa2016": ("--set", "models=[]", "--set", "reversal_min=5", "--set", "reversal_max=8"),
    }.items():
        short = ("--blocks", 1, "--set", "block_trials=24", "--seed", 1, "--yes", *more)
        succeed("run", name, "--rig", "virtual", "--subject", "m", "--data", data, *short)
    return data


def test_every_protocol_of_an_animal_is_described(three_protocols, tmp_path):
    succeed("describe", three_protocols, "--out", tmp_path)
    choosing = {"m, motion-dots", "m, costa2016"}
    accuracy = pd.read_csv(tmp_path / "accuracy.csv").set_index("subject")["trials"]
    assert accuracy[[*choosing, "m, change-detection"]].tolist() == [24] * 3
    assert set(pd.read_csv(tmp_path / "staying.csv")["subject"]) == choosing


def test_both_remedies_for_fitting_several_protocols_work(three_protocols):
    assert "--only protocol=" in attempt("fit", three_protocols).error
    assert ",ml,24," in succeed("fit", three_protocols, "--only", "protocol=costa2016")
    assert ",ml,48," in succeed("fit", three_protocols, "--stimuli", "named")
    dots = read_trials(three_protocols, stimuli="named").query("protocol == 'motion-dots'")
    assert set(dots[["option_1", "option_2"]].iloc[0]) == set(dots["choice"])


def test_convert_keeps_each_result_and_outcome_as_recorded(three_protocols, tmp_path):
    succeed("convert", three_protocols, "--out", out := tmp_path / "all.csv")
    recorded = pd.concat(map(pd.read_csv, sorted(three_protocols.rglob("trials.csv"))))
    columns = ["result", "choice", "outcome", "reward_ml"]
    assert pd.read_csv(out)[columns].to_csv(index=False) == recorded[columns].to_csv(index=False)
