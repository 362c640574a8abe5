"""Edits that last from one session to the next."""

import pytest

from rig.config.files import bundled
from rig.config.rigfile import load_rig
from rig.engine.inputs import Operator
from rig.errors import UserError
from rig.session.folder import read_setup
from rig.subjects import registry
from rig.workflows import keep_settings
from tests.helpers.commands import attempt, succeed
from tests.helpers.sessions import SHORT, run_arguments, running, virtual


def settings(data, protocol, **edits):
    loaded, _, in_force = keep_settings.load(protocol, edits, load_rig("virtual", data), "m")
    return {stage.name: stage.settings for stage in loaded.stages}, in_force


def test_a_stages_edits_are_offered_for_that_stage_and_the_reward_for_all(tmp_path):
    before, _ = settings(tmp_path, "gaze-training")
    edits = [("interval_s", 2.5), ("reward_ml", 0.123), ("idle_alarm_s", 9), ("idle_alarm_s", 120)]
    script = [(2 + 8 * n, Operator("set", *edit)) for n, edit in enumerate(edits)]
    script.append((35, Operator("stage_forward")))
    day = virtual(tmp_path, "gaze-training", script=script, time_limit_min=0.8)
    keep_settings.offer(day, lambda question: False)
    assert settings(tmp_path, "gaze-training") == (before, {})
    keep_settings.offer(day, lambda question: True)
    after, in_force = settings(tmp_path, "gaze-training")
    assert in_force == {"free-juice.interval_s": 2.5, "reward_ml": 0.123}
    assert after["free-juice"]["interval_s"] == 2.5
    assert after["large-dot"] == before["large-dot"] | {"reward_ml": 0.123}
    assert settings(tmp_path, "costa2016")[1] == {}


def test_a_bad_value_is_refused_and_what_was_kept_stays(tmp_path):
    (animal := registry.simulated(tmp_path, "m")).record("set", seed=1)
    rig = load_rig("virtual", tmp_path)
    keep_settings.keep(animal, "costa2016", {"reward_ml": 0.1}, rig)
    for bad, why in (({"reward_mll": 1}, "reward_ml"), ({"hold_min_s": 5}, "over hold_max_s")):
        with pytest.raises(UserError, match=why):
            keep_settings.keep(animal, "costa2016", bad, rig)
    assert animal.kept_settings("costa2016") == {"reward_ml": 0.1}
    keep_settings.keep(animal, "costa2016", {"reward_s": 0.2}, rig)
    assert animal.kept_settings("costa2016") == {"reward_s": 0.2}
    assert keep_settings.keep(animal, "costa2016", {}, rig, clear=True).endswith("nothing")


@pytest.mark.parametrize(
    ("protocol", "value"),
    [
        ("costa2016", "reward_ml=5"),
        ("gaze-training", "small-window.reward_ml=5"),
    ],
)
def test_a_value_that_the_rig_would_refuse_is_not_kept(tmp_path, protocol, value):
    (animal := registry.simulated(tmp_path, "m")).record("set", seed=1)
    where = ("--rig", "virtual", "--data", tmp_path)
    run = attempt("run", protocol, "--subject", "m", "--set", value.split(".")[-1], *where)
    refusal = attempt("subject", "keep", "m", protocol, value, *where).error
    assert "Nothing was kept" in refusal and run.error[-40:] in refusal
    assert animal.kept_settings(protocol) == {}


def test_a_value_is_tried_against_the_limits_of_the_rig_that_is_named(tmp_path):
    registry.simulated(tmp_path, "m").record("set", seed=1)
    rig = tmp_path / "strict.toml"
    text = bundled("rig")["virtual"].read_text()
    rig.write_text(text.replace("[reward]", "[reward]\nmax_ml_per_reward = 0.15"))
    keep = ("subject", "keep", "m", "costa2016", "reward_ml=0.2", "--data", tmp_path)
    assert "Nothing was kept" in attempt(*keep, "--rig", rig).error
    assert "reward_ml = 0.2" in succeed(*keep)


def test_run_applies_prints_and_reports_them_with_set_on_top(tmp_path):
    registry.simulated(tmp_path, "m").record("set", seed=1)
    keep = [
        "subject",
        "keep",
        "m",
        "costa2016",
        "reward_ml=0.1",
        "interval_s=2",
        "--data",
        tmp_path,
    ]
    run = run_arguments(tmp_path, SHORT | {"blocks": 1, "interval_s": 1}, rig="virtual")
    for command in (keep, run):
        with running(command) as process:
            output = process.communicate(timeout=90)[0]
        assert "Kept for m in costa2016: reward_ml = 0.1, interval_s = 2" in output
    (report,) = tmp_path.rglob("report.html")
    used = read_setup(report.parent).protocol.stages[0].settings
    assert (used["reward_ml"], used["interval_s"]) == (0.1, 1)
    assert "kept for this animal: reward_ml = 0.1." in report.read_text()


@pytest.mark.parametrize("name", ["costa2016", "our-own"])
def test_the_printed_command_keeps_a_value_in_the_labs_own_protocol(tmp_path, capsys, name):
    file = tmp_path / "ours.toml"
    head = f'name = "{name}"\ntask = "costa2016"\npointer = "gaze"\n'
    file.write_text(f"{head}[settings]\nreward_ml = 0.1\nblock_trials = 80\nhold_max_s = 2\n")
    script = [(2, Operator("set", "hold_min_s", 1.5))]  # too long for the bundled protocol
    day = virtual(tmp_path, str(file), script=script, **SHORT)
    keep_settings.offer(day, lambda question: False)
    assert f"choicerig subject keep m {name} KEY=VALUE" in capsys.readouterr().out
    said = succeed("subject", "keep", "m", name, "hold_min_s=1.5", "--data", tmp_path)
    assert f"Kept for m in {name}: hold_min_s = 1.5" in said


def test_a_damaged_last_session_stops_neither_keeping_nor_the_check(tmp_path):
    file = virtual(tmp_path, "costa2016", time_limit_min=0.1) / "session.json"
    whole = file.read_bytes()
    file.write_text("{")
    where = ("--rig", "virtual", "--data", tmp_path)
    said = succeed("check", "--subject", "m", "--seconds", 0.5, *where)
    assert "is damaged" in said and "with --protocol" in said
    assert "Kept" in succeed("subject", "keep", "m", "costa2016", "reward_ml=0.1", *where)
    file.write_bytes(whole)  # every session is replayed at the end of the run
