"""The bundled tasks do what their docstrings say, however their sessions are killed."""

import json
import signal
import subprocess
import sys
from collections import Counter
from itertools import groupby, pairwise

import pandas as pd
import pytest

from rig.config.files import copy_starter_files
from rig.errors import UserError
from rig.simulation.animal import Animal
from rig.workflows import run_session
from tests.helpers.bundled_tasks import PAID_BY_THE_DROP, SHORTENED, completed_rows, played
from tests.helpers.sessions import (
    NO_WINDOW,
    events,
    run_arguments,
    running,
    trials,
    virtual,
    wait_for_events,
)
from tests.helpers.support import ROOT, choicerig


@pytest.mark.linux
def test_each_is_killed_at_random_and_goes_on_as_if_it_had_not_been(tmp_path):
    program = [sys.executable, "-m", "tests.helpers.virtual_kills", tmp_path]
    found = json.loads(subprocess.run(program, cwd=ROOT, check=True, capture_output=True).stdout)
    for name in SHORTENED:
        assert isinstance(found[name], dict), found[name]
        assert found[name]["kills"] >= 1 and found[name]["trials"] == 16


class TimedAnimal(Animal):
    """Keeps the attempt, name and true reaction time of its response to each named wait."""

    def __init__(self, spec):
        super().__init__(spec)
        self.answers, self._asked_s = [], 0.0

    def _watch(self, watching, t):
        if self._goal and self._goal.device in self.answered_s and self._watching.name:
            rt_ms = 1000 * (self.answered_s[self._goal.device] - self._asked_s)
            self.answers.append((self._row["attempt"], self._watching.name, rt_ms))
        self._asked_s = t
        super()._watch(watching, t)


UNTIMED = {"pursuit", "visual-search", *PAID_BY_THE_DROP}
STICK_ONSET_MS = 19
"""A minimum-jerk push of 320 ms reaches 5% of its peak speed after this long."""


@pytest.mark.parametrize("name", [each for each in SHORTENED if each not in UNTIMED])
def test_the_copy_from_init_logs_the_animals_true_reaction_times(tmp_path, monkeypatch, name):
    animals = []
    monkeypatch.setattr(
        run_session, "Animal", lambda s: animals.append(TimedAnimal(s)) or animals[0]
    )
    list(copy_starter_files(tmp_path))
    protocol, edits = tmp_path / "protocols" / f"{name}.toml", SHORTENED[name] | {"blocks": 1}
    folder = virtual(tmp_path, protocol, rig={"gaze.rate_hz": 250}, **edits)
    rows = {row["attempt"]: row for row in completed_rows(folder)}
    errors_ms = [
        rows[attempt]["rt_ms" if wait == "choice" else f"{wait}_rt_ms"] - true_ms
        for attempt, wait, true_ms in animals[0].answers
        if attempt in rows
    ]
    expected_ms = STICK_ONSET_MS if name == "centre-out" else 0
    assert len(errors_ms) >= 4 and max(abs(each - expected_ms) for each in errors_ms) <= 2 * 4


def test_each_has_at_most_100_lines():
    for name in SHORTENED:
        task = ROOT / "tasks" / f"{name.replace('-', '_')}.py"
        assert len(task.read_text().splitlines()) <= 100, name


def test_a_dots_trial_journals_no_more_than_twice_a_bandit_trial(tmp_path):
    sizes = {}
    for name, more in {"motion-dots": {}, "costa2016": {"models": [], "reverse": False}}.items():
        edits = {"blocks": 1, "block_trials": 12, "rig": {"gaze.rate_hz": 100}} | more
        folder = virtual(tmp_path / name, name, **edits)
        sizes[name] = (folder / "events.jsonl").stat().st_size / len(trials(folder))
    assert sizes["motion-dots"] <= 2 * sizes["costa2016"]


def test_aborts_leave_each_block_of_memory_saccades_balanced():
    rows = played("memory-saccade", blocks=3, block_trials=16, **{"animal.fixation_aborts": 1})
    assert set(Counter(zip(rows.block, rows.direction_deg, strict=True)).values()) == {2}
    assert (abs(rows.saccade_x_deg - rows.x_deg) < 1.5).all()


def test_an_error_brings_the_same_trial_next():
    edits = {"animal.accuracy": 0.6, "animal.fixation_aborts": 0.5, "block_trials": 80}
    rows = played("match-to-sample", **edits)
    assert list(rows.correct) == list(rows.choice == rows["sample"])
    for before, row in pairwise(rows.to_dict("records")):
        assert row["correction"] is not before["correct"]
        assert before["correct"] or all(row[k] == before[k] for k in ("left", "right", "sample"))


@pytest.mark.parametrize("viewing_s", [0, 0.5])
def test_the_dots_give_a_psychometric_curve(viewing_s):
    edits = {"staircase": False, "coherences": [0, 0.512], "viewing_s": viewing_s}
    rows = played("motion-dots", block_trials=80, **edits)
    assert list(rows.correct) == list(rows.choice == rows.direction)
    weak, strong = rows.groupby("coherence").correct.mean()
    assert 0.3 < weak < 0.7 and strong == 1
    assert list(rows.cues_on_s - rows.motion_s) == pytest.approx([viewing_s] * 80, abs=0.01)


def test_two_step_transitions_and_rewards():
    rows = played("two-step", block_trials=150)
    assert list(rows.choice.str[-1] == rows.state) == list(rows.transition == "common")
    assert (rows.transition == "common").mean() == pytest.approx(0.7, abs=0.1)
    assert list(rows.second.str[0]) == list(rows.state)
    paid = [0.1 * row[f"pays_{row['second']}"] for row in rows.to_dict("records")]
    assert list(rows.reward_ml) == pytest.approx(paid)
    assert min([len(list(run)) for _, run in groupby(rows.pays_A1)][:-1]) >= 5


def test_novel_pictures_come_one_at_a_time_and_never_make_all_alike():
    rows = played("novelty-bandit", block_trials=100, most_swaps=20)
    offered = [set(each) for each in rows[["left", "centre", "right"]].to_numpy()]
    assert Counter(len(b - a) for a, b in pairwise(offered)) == {0: 79, 1: 20}
    assert rows[["p_left", "p_centre", "p_right"]].nunique(axis=1).min() == 2


def test_reward_follows_the_picture_or_the_side():
    rows = played("what-where", blocks=6, block_trials=20)
    left = rows.p_left > rows.p_right
    better = rows.left.where(left, rows.right).where(rows.block_type == "what", left)
    assert set(better.groupby([rows.block, rows.phase]).nunique()) == {1}
    assert set(better.groupby(rows.block).nunique()) == {2} and rows.block_type.nunique() == 2


def test_every_token_is_kept_or_cashed_for_a_drop():
    rows = played("tokens", blocks=2, block_trials=36)
    worth = rows.worth_left.where(rows.side == "left", rows.worth_right)
    assert list(rows.tokens + rows.cashed) == list((rows.tokens_before + worth).clip(0))
    assert list(rows.reward_ml) == pytest.approx(list(0.085 * rows.cashed))
    assert set(pd.Series(rows.index[rows.trials_to_cash == 0]).diff().dropna()) == {2, 3}
    assert rows.cashed.max() > 2 and rows.chose_better.mean() > 0.65


def test_each_juice_comes_from_its_own_line(tmp_path):
    edits = SHORTENED["two-juice"] | {"blocks": 1, "block_trials": 18, "pointer": "touch"}
    folder = virtual(tmp_path, "two-juice", **edits)
    rows = completed_rows(folder)
    expected = [
        ("juice_a" if r["choice"] == "A" else None, r[f"amount_{r['choice']}"]) for r in rows
    ]
    assert [(e["line"], round(e["ml"] / 0.03)) for e in events(folder, "reward")] == expected
    assert {r["choice"] for r in rows if r["offer"] in ("1B:3A", "0B:1A")} == {"A"}


def test_an_offer_that_the_valve_may_not_give_is_refused_before_the_session():
    with pytest.raises(UserError, match=r"0\.6 mL"):
        played("two-juice", offers=[[1, 1]] * 20 + [[12, 1]], reward_ml=0.05)


def test_the_lever_staircase_finds_the_threshold_and_the_laser_marks_its_trials():
    rows = played("change-detection", block_trials=150)
    assert list(rows.correct) == list((rows.report == "released") == (rows.turn_deg > 0))
    assert 5 < rows.staircase_deg.tail(75).median() < 11
    assert list(rows.laser_s.notna()) == list(rows.laser_trial)
    assert (rows.laser_s - rows.change_s).abs().max() < 0.001


def test_licks_are_counted_in_the_trace_and_change_no_reward():
    rows = played("trace-conditioning", block_trials=45, trace_s=1.5)
    assert list(rows.licks > 0) == list(rows.first_lick == "pressed")
    assert rows.licks[rows.p_juice == 1].mean() > 3 > 1.5 > rows.licks[rows.p_juice == 0].mean()
    paid = (rows.outcome == "reward").groupby(rows.p_juice).mean()
    assert (paid[0], paid[1]) == (0, 1)


@pytest.mark.realtime
@pytest.mark.linux
def test_a_steered_session_replays_although_its_fitter_was_killed(tmp_path):
    edits = SHORTENED["error-pulse"] | NO_WINDOW | {"pointer": "touch", "animal.rt_ms": [80] * 3}
    edits |= {"blocks": 1000, "block_trials": 3, "large_error": 0.2}
    with running(run_arguments(tmp_path, edits, "error-pulse", faults=["fitter_dies@1"])) as ran:
        wait_for_events(tmp_path, "restarted")
        folder = wait_for_events(tmp_path, "model")
        wait_for_events(tmp_path, "pulse")
        wait_for_events(tmp_path, "trial_end", len(events(folder, "trial_end")) + 1)
        ran.send_signal(signal.SIGINT)
        assert ran.wait() == 0
    assert events(folder, "restarted")[0]["t"] < events(folder, "model")[-1]["t"]
    rows = completed_rows(folder)
    large = [abs(row["prediction_error"] or 0) > 0.2 for row in rows]
    assert ["stimulator_s" in row for row in rows] == large
    assert "exactly" in choicerig("replay", folder).stdout
