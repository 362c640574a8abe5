"""The bundled tasks, shortened, and what must hold of a session of each however it was killed."""

from collections import Counter
from itertools import pairwise

import pandas as pd

from rig import events as ev
from rig.config.protocol import load_protocol
from rig.config.rigfile import load_rig
from rig.session import journal
from rig.session.table import read_rows
from rig.simulation.choice_policy import AnimalSpec
from rig.workflows import session_setup
from tests.helpers.sessions import trials
from tests.helpers.unsampled import simulate

_HOLDS = {"hold_min_s": 0.1, "hold_max_s": 0.15}
_CHOICE = _HOLDS | {"choice_hold_s": 0.1}
_OWN = {
    "memory-saccade": _HOLDS | {"flash_s": 0.1, "delay_s": 0.2, "target_hold_s": 0.1},
    "match-to-sample": _CHOICE | {"sample_s": 0.1, "delay_s": 0.1, "timeout_s": 0.1},
    "motion-dots": _CHOICE | {"staircase": True, "mean_wait_s": 0.1, "timeout_s": 0.1},
    "two-step": _CHOICE | {"large_delay_s": 0.1, "small_delay_s": 0.1, "reward_ml": 0.1},
    "novelty-bandit": _CHOICE | {"swap_min": 2, "swap_max": 4},
    "what-where": _CHOICE | {"reversal_min": 3, "reversal_max": 6},
    "tokens": _CHOICE | {"cash_trials": [2, 3], "feedback_s": 0.1, "drop_gap_s": 0.05},
    "two-juice": _CHOICE | {"offer_min_s": 0.1, "offer_max_s": 0.2, "reward_ml": 0.03},
    "change-detection": _HOLDS | {"change_min_s": 0.1, "change_max_s": 0.2, "abort_timeout_s": 0.4},
    "trace-conditioning": {"cue_s": 0.1, "trace_s": 0.7, "jitter_s": 0.1, "reward_ml": 0.1},
    "error-pulse": _CHOICE,
    "pursuit": _HOLDS | {"pursue_s": 0.2},
    "centre-out": _HOLDS | {"target_hold_s": 0.1},
    "saccade-adaptation": _HOLDS | {"target_hold_s": 0.1},
    "visual-search": _HOLDS | {"set_sizes": [2, 3], "dwell_s": 0.3, "aperture_deg": 10},
    "passive-viewing": {"pictures": 3, "slides": 4, "view_s": 0.8, "pay_every_s": 0.4},
    "hand-mapping": {"map_s": 1.0, "pay_every_s": 0.5},
}
_ANY = {"block_trials": 8, "interval_s": 0.4, "models": []}
SHORTENED = {name: _ANY | own for name, own in _OWN.items()}
_PAPERS = {
    "costa2016": _CHOICE | {"reversal_min": 3, "reversal_max": 6},
    "clarke2014": {"blocks": 1, "block_trials": 40, "reward_s": 0.2, "noise_s": 0.1},
}
_TRAINING = {"free_reward": {}, "central_target": _HOLDS, "one_target": _CHOICE}
EVERY_TASK = (*SHORTENED, *_PAPERS, *_TRAINING)
PAID_BY_THE_DROP = ("passive-viewing", "hand-mapping")
_CARRIED = {
    "motion-dots": ("next_coherence", "coherence"),
    "change-detection": ("next_turn_deg", "staircase_deg"),
    "tokens": ("tokens", "tokens_before"),
}


def shortened(name, folder):
    """A protocol and edits for any bundled task. A training stage's is written in `folder`."""
    if name not in _TRAINING:
        return name, _ANY | (_OWN | _PAPERS)[name]
    folder.mkdir(parents=True, exist_ok=True)
    protocol = folder / "stage.toml"
    protocol.write_text(f'name = "stage"\ntask = "{name}"\npointer = "gaze"\n')
    return protocol, _ANY | {"reward_ml": 0.085} | _TRAINING[name]


def played(name, **edits):
    """The completed trials of a session with no files, of a bundled protocol or a lab's."""
    protocol, tasks = load_protocol(str(name), SHORTENED.get(name, {}) | {"blocks": 1} | edits)
    setup = session_setup.new_setup(protocol, load_rig("virtual"), "m", seed=1, subject_seed=1)
    setup, _ = session_setup.rehearsed(setup, tasks)
    rows, state = simulate(setup, tasks, AnimalSpec(protocol.animal, protocol.pointer, 1))
    assert state.end.reason == "finished", state.end
    return pd.DataFrame(row for row in rows if row["result"] == "completed")


def completed_rows(folder):
    return [row for row in read_rows(folder) if row["result"] == "completed"]


def check_whole(folder, name):
    """Nothing is lost, doubled or ordered twice, and what a task carries on has no break."""
    rows, done = list(read_rows(folder)), completed_rows(folder)
    assert [row["attempt"] for row in rows] == list(range(1, len(rows) + 1))
    assert list(trials(folder).attempt) == list(range(1, len(rows) + 1))
    assert len(done) == len(list(journal.read(folder, ev.Outcome)))
    for before, row in pairwise(done):
        assert row["trial"] == (before["trial"] + 1 if row["block"] == before["block"] else 1)
        if name in _CARRIED:
            assert before[_CARRIED[name][0]] == row[_CARRIED[name][1]]

    orders, attempt = Counter(), 0
    for event in journal.read(folder, ev.TrialStart, ev.Reward):
        if isinstance(event, ev.TrialStart):
            attempt = event.row["attempt"]
        else:
            orders[attempt] += 1
            assert event.reward == orders.total()
    owed = 0
    for row in rows:
        earned = int(row.get("outcome") == "reward")
        if "drops_owed" in row and row["result"] == "completed":
            earned, owed = row["cashed"] + owed - row["drops_owed"], row["drops_owed"]
        if name in PAID_BY_THE_DROP:  # whose drops count even if the attempt is cut short
            earned = row["drops"] if row["result"] == "completed" else orders[row["attempt"]]
        assert orders[row["attempt"]] == earned, row
