"""Stepping stages and blocks, taking an end back, and the guards on stray keys."""

from rig.config.protocol import load_protocol
from rig.engine.curriculum import StageProgress
from rig.engine.inputs import Operator
from rig.keys import SecondPress
from rig.replay.exact import replay
from tests.helpers.engine_harness import EngineHarness
from tests.helpers.sessions import SHORT, completed, events, trials, virtual

SLOW = {"gaze.rate_hz": 60}
CURRICULUM = """
name = "short"
pointer = "gaze"
settings = { blocks = 1, block_trials = 12, reward_ml = 0.02, interval_s = 1.0 }
[[stages]]
name = "a"
task = "free_reward"
advance = { attempts = 3, completed_share = 0.6 }
[[stages]]
name = "b"
task = "free_reward"
"""


def curriculum(tmp_path):
    (file := tmp_path / "short.toml").write_text(CURRICULUM)
    return file


def stages(folder):
    return [each["stage"] for each in events(folder, "stage")]


def test_a_stage_can_be_stepped_either_way_even_in_the_last_block(tmp_path):
    moves = [(2, "stage_back"), (3, "stage_forward"), (6, "stage_forward"), (8, "stage_back")]
    script = [(t, Operator(move)) for t, move in moves]
    script.append((2.5, Operator("set", "time_limit_min", 300)))
    day = virtual(tmp_path, curriculum(tmp_path), rig=SLOW, script=script)
    refusals = [each["refused"] for each in events(day, "operator")]
    assert refusals == ["a is the first stage", "", "", "b is the last stage", ""]
    assert stages(day) == ["b", "a"]
    assert events(day, "stage", "settings")[-1]["settings"]["time_limit_min"] == 300
    assert events(day, "block_end")[-1]["completed"] == 12
    replay(day)


def test_auto_advance_moves_without_being_asked(tmp_path):
    day = virtual(tmp_path, curriculum(tmp_path), rig=SLOW, auto_advance=True)
    assert list(trials(day).stage) == ["a"] * 3 + ["b"] * 12
    replay(day)


def test_progress_counts_what_the_criterion_counts(tmp_path):
    protocol, _ = load_protocol(str(curriculum(tmp_path)))
    progress = StageProgress(protocol, protocol.stages[0])
    for result in ("completed", "rig_fault", "no_choice"):
        progress.record({"result": result, "correct": None})
    assert progress.in_words() == "attempts 2 of 3, completed 1 of the 2 needed"


def test_the_next_block_can_be_begun_but_not_past_the_last(tmp_path):
    script = [(t, Operator("next_block")) for t in (0.5, 9, 18)]
    day = virtual(tmp_path, rig=SLOW, script=script, blocks=2, **SHORT)
    early, taken, last = (each["refused"] for each in events(day, "operator"))
    assert "no completed trial" in early and not taken and "last block" in last
    first, second = completed(day).groupby("block").size()
    assert first < 6 == second
    replay(day)


def test_a_pending_end_can_be_cancelled():
    animal = EngineHarness(rate_hz=100)
    assert animal.operate("cancel_end") == "no end is pending"
    animal.to_cues()
    animal.operate("end_trial")
    assert not animal.operate("cancel_end")
    animal.complete()
    animal.complete()
    assert not animal.engine.ended


def test_a_large_recentring_needs_a_second_press_at_the_same_place():
    animal = EngineHarness(rate_hz=100)
    animal.until("fixation_on", (9, 0))
    for place in ((9, 0), (-9, 0)):
        animal.look(place, 0.3)
        assert "jump of 9.0 degrees" in animal.operate("recentre")
    assert not animal.named("gaze_offset")
    assert not animal.operate("recentre")


def test_edits_that_are_valid_only_together_apply_together(tmp_path):
    holds = {"hold_min_s": 1.0, "hold_max_s": 1.2}
    day = virtual(tmp_path, rig=SLOW, script=[(2, Operator("set", "", holds))], blocks=1, **SHORT)
    assert [each["changed"] for each in events(day, "settings")] == [holds]
    replay(day)


def test_only_two_deliberate_presses_end_a_session():
    def passed(keys, gap_s):
        presses = SecondPress()
        return "".join(key for n, key in enumerate(keys) if not presses.holds(key, n * gap_s))

    assert passed("tt", 0.1) == passed("ttt", 1) == "t"
    assert passed("tt", 4) == passed("tbt", 1) == ""
    assert passed("better", 0.15) == "eer"
