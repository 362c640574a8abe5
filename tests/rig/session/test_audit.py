from rig.events import Sent
from rig.session.audit import audit
from tests.helpers.engine_harness import CENTRE, EngineHarness


def test_a_punctual_session_passes_its_audit():
    animal = EngineHarness(latency_s=0.05)
    rows = [animal.complete() for _ in range(3)]
    found = audit(animal.journal)
    assert [(each.name, each.events) for each in found.measures] == [
        ("hold error", 6),
        ("stall at a hold's end", 6),
        ("interval error", 2),
    ]
    assert found.complaints() == []
    assert {row["dropped_frames"] for row in rows} == {0}


def test_dropped_frames_are_flagged_on_the_trial_and_fail_the_audit():
    animal = EngineHarness()
    animal.complete()
    animal.dropped = 2
    assert animal.complete()["dropped_frames"] == 6
    interval, frames = audit(animal.journal).complaints()
    assert interval.startswith("interval error")
    assert frames == "3 of 6 scenes came after a dropped frame"


def test_a_hold_that_overran_and_a_slow_reward_fail_the_audit():
    animal = EngineHarness(hold_min_s=0.5, hold_max_s=0.5)
    entered_s = animal.until("fixation_acquired", CENTRE)["t"]
    animal.look(CENTRE, entered_s + 0.49 - animal.t)
    animal.sample(CENTRE, step_s=0.03)
    complaints = audit([*animal.journal, Sent(9.0, 0.005)]).complaints()
    assert complaints == [
        "hold error: p99 20.0 ms, over the limit of 2.0 ms",
        "input to reward command: p99 5.0 ms, over the limit of 2.0 ms",
    ]


def test_a_stall_that_leaves_no_gap_in_the_stamps_fails_the_audit():
    animal = EngineHarness(hold_min_s=0.5, hold_max_s=0.5)
    animal.complete()
    animal.until("fixation_acquired", CENTRE)
    animal.latency_s = 0.03
    animal.until("held", CENTRE)
    (complaint,) = audit(animal.journal).complaints()
    assert complaint == "stall at a hold's end: p99 29.4 ms, over the limit of 5.0 ms"


def test_a_figure_just_over_its_limit_is_not_rounded_to_it():
    assert audit([Sent(9.0, 0.00203)]).complaints() == [
        "input to reward command: p99 2.030 ms, over the limit of 2.000 ms"
    ]
