"""An output fires only when the task meant it to, and its row says what fired."""

import pytest

from hardware import signals
from hardware.signals import Link
from rig import events as ev
from rig.engine.inputs import Interrupt, Operator, Stall
from rig.errors import UserError
from rig.session.recovery import closing_records
from tests.helpers.commands import succeed
from tests.helpers.engine_harness import AWAY, CENTRE, LOST, EngineHarness
from tests.helpers.lab_tasks import FIRST_LINE, write_task
from tests.helpers.sessions import events, trials, virtual

LASER = 'outputs = ["laser"]'
DELAYED = """
rig.pulse("laser", 0.3, delay_s=1.5)
with rig.keep(rig.gaze.on(FIX), otherwise="broke"):
    await rig.wait(2)
await rig.reward()
"""


@pytest.fixture
def lab(tmp_path):
    return lambda trial, **edits: EngineHarness(
        write_task(tmp_path, trial, protocol=LASER), **edits
    )


def fired(row):
    return [row.get(f"laser_{end}") for end in ("pulses_fired", "high_ms", "pulse_status")]


def test_an_abort_cancels_a_waiting_pulse_and_the_row_shows_none(lab):
    animal = lab(DELAYED)
    animal.until("pulse", CENTRE)
    row = animal.until("trial_end", AWAY)["row"]
    assert (row["result"], row["laser_s"], fired(row)) == ("broke", None, [0, 0, "cut"])


def test_an_abort_cuts_a_running_pulse_and_the_row_has_its_real_length(lab):
    animal = lab(DELAYED)
    rose_s = animal.until("started", CENTRE)["t"]
    row = animal.until("trial_end", AWAY)["row"]
    cut_s = animal.named("cancel_pulses")[0]["t"]
    assert row["laser_s"] == rose_s < cut_s < rose_s + 0.2
    assert fired(row) == [1, pytest.approx(1000 * (cut_s - rose_s), abs=0.01), "cut"]


@pytest.mark.parametrize(
    "trouble", [Operator("stop"), Interrupt("quit"), Stall(0.2), Link("gaze", False)]
)
def test_a_stop_or_a_fault_cancels_at_once_even_while_a_flip_is_awaited(lab, trouble):
    animal = lab('rig.pulse("laser", 0.3, delay_s=1.5)\nawait rig.show(FIX)\nawait rig.reward()')
    animal.flips = False
    animal.until("pulse", CENTRE)
    animal.feed(trouble)
    assert [each["name"] for each in animal.named("cancel_pulses")] == ["laser"]


def test_a_task_that_raises_cancels_its_pulses(lab):
    animal = lab('rig.pulse("laser", 0.3, delay_s=1.5)\nassert rig.time_s < 1\nawait rig.reward()')
    assert fired(animal.until("trial_end", CENTRE)["row"]) == [0, 0, "cut"]


def test_no_trial_starts_until_the_last_ones_train_has_ended(lab):
    animal = lab('rig.pulse("laser", 0.005, delay_s=1, count=20, hz=40)\nawait rig.reward()')
    row = animal.until("trial_end", CENTRE)["row"]
    assert fired(row) == [20, 100, "done"]
    assert animal.until("trial_start", CENTRE)["t"] >= row["laser_s"] + 19 / 40 + 0.005


def test_a_stop_after_the_outcome_pays_the_drops_and_sends_nothing_else(lab):
    animal = lab("""
        await rig.reward()
        for n in range(5):
            await rig.wait(0.6)
            rig.pulse("laser", 0.01)
            rig.tone(1000, 0.1)
            rig.mark("drop")
            await rig.show(FIX)
            await rig.give()
        """)
    animal.until("reward", CENTRE)
    animal.look(CENTRE, 0.2)
    animal.operate("stop")
    animal.until("session_end", CENTRE)
    assert [len(animal.named(each)) for each in ("pulse", "tone", "show", "mark")] == [0] * 4
    assert len(animal.named("reward")) == 6


def test_a_stop_that_cuts_a_wait_short_does_not_make_the_next_pulse_an_error(lab):
    animal = lab("""
        await rig.reward()
        for n in range(3):
            await rig.give()
            rig.pulse("laser", 0.05, count=4, hz=5)
            await rig.wait(0.75)
        """)
    animal.until("pulse", CENTRE)
    animal.operate("stop")
    assert animal.until("session_end", CENTRE)["reason"] == "operator"
    assert [len(animal.named(each)) for each in ("alarm", "pulse", "reward")] == [0, 1, 4]


def test_a_stop_pays_no_drop_that_the_animal_had_yet_to_earn(lab):
    animal = lab("""
        await rig.reward()
        with rig.keep(rig.gaze.on(FIX), otherwise="broke"):
            await rig.wait(2)
        await rig.give()
        """)
    animal.until("delivery", CENTRE)
    animal.operate("stop")
    assert len(animal.named("reward")) == 1 and animal.named("session_end")


def test_a_pulse_in_a_finally_does_not_fire_after_an_abort(lab):
    animal = lab("""
        try:
            await rig.gaze.hold(FIX, for_s=1, otherwise="broke")
            await rig.reward()
        finally:
            rig.pulse("laser", 0.1)
            await rig.show(FIX)
            rig.mark("over")
            rig.record(tidied=True)
        """)
    row = animal.until("trial_end", AWAY)["row"]
    assert (row["result"], row["tidied"], row["over_s"] > 0) == ("broke", True, True)
    assert not animal.named("pulse") and not animal.named("show")


def test_a_pulse_that_the_board_never_answers_is_unknown_and_not_absent(lab):
    animal = lab(DELAYED)
    animal.until("pulse", CENTRE)
    (killed,) = (each for each in closing_records(animal.journal) if isinstance(each, ev.TrialEnd))
    animal.feed(Link("reward", False, "unplugged"))
    for row in (killed.row, animal.named("trial_end")[0]["row"]):
        assert (row["result"], fired(row)) == ("rig_fault", [None, None, "unknown"])


def test_a_pulse_that_the_board_refuses_is_a_rig_fault(lab):
    animal = lab(DELAYED)
    order = animal.until("pulse", CENTRE)
    animal.feed(signals.PulseEnd(order["pulse"], animal.now, "refused", 0, 0.0, "it was busy"))
    row = animal.named("trial_end")[0]["row"]
    assert (row["result"], fired(row)) == ("rig_fault", [0, 0, "refused"])
    assert "it was busy" in row["fault"]


def test_pulses_keep_their_gap_when_a_blink_makes_the_first_late(lab):
    animal = lab("""
        await rig.gaze.hold(FIX, for_s=1, otherwise="broke")
        rig.pulse("laser", 0.1)
        await rig.wait(0.15)
        rig.pulse("laser", 0.1)
        await rig.reward()
        """)
    animal.until("trial_start", CENTRE)
    animal.look(CENTRE, 0.95)
    animal.look(LOST, 0.4)
    assert fired(animal.until("trial_end", CENTRE)["row"]) == [2, 200, "done"]
    first, second = (each["t"] + each["delay_s"] for each in animal.named("pulse"))
    assert second > first + 0.1


@pytest.mark.parametrize("later_s", [0.15, 0.6])
def test_trains_ordered_out_of_time_order_each_say_how_long_they_wait(lab, later_s):
    animal = lab(f"""
        await rig.gaze.hold(FIX, for_s=1, otherwise="broke")
        rig.pulse("laser", 0.4)
        await rig.wait(0.45)
        rig.pulse("laser", 0.1, delay_s={later_s})
        rig.pulse("laser", 0.1)
        await rig.reward()
        """)
    animal.until("trial_start", CENTRE)
    animal.look(CENTRE, 0.95)
    animal.look(LOST, 0.4)
    animal.until("trial_end", CENTRE)
    late, last, middle = (each["t"] + each["delay_s"] for each in animal.named("pulse"))
    assert middle == pytest.approx(late + 0.4001, abs=1e-5)
    asked_s = animal.named("pulse")[1]["t"] + later_s
    assert last == pytest.approx(max(asked_s, middle + 0.1001), abs=1e-3)


@pytest.mark.parametrize(
    ("trial", "why"),
    [
        ('for n in range(20): rig.pulse("laser", 0.005, delay_s=n / 40)', "as one train"),
        ('rig.pulse("laser", 0.3); rig.pulse("laser", 0.3, delay_s=0.2)', "overlap"),
        ('rig.pulse("laser", 0.005, count=200, hz=10)', "max_on_s"),
        ('rig.pulse("laser", 0.001, count=5, hz=600)', "500 Hz"),
        ('rig.pulse("laser", 0.5, hz=40)', "for_s is one pulse's length"),
        ('rig.pulse("laser", 0.00005)', "at least 0.0001"),
        (
            'rig.pulse("laser", 0.1); await rig.first(rig.gaze.enters(L)); rig.pulse("laser", 0.1)',
            "if the animal is quick",
        ),
        (
            'rig.pulse("laser", 1, 2); await rig.first(rig.gaze.enters(L)); rig.pulse("laser", 1)',
            "before an earlier step's has ended",
        ),
    ],
)
def test_the_rehearsal_refuses_what_the_board_could(tmp_path, trial, why):
    with pytest.raises(UserError, match=f"line {FIRST_LINE} .*{why}"):
        virtual(tmp_path, write_task(tmp_path, f"{trial}\nawait rig.reward()", protocol=LASER))


def test_a_draw_that_aborts_every_repeat_of_its_trial_is_refused(tmp_path):
    trial = """
        rig.pulse("laser", 0.1)
        await rig.wait(0.2)
        if rig.random.random() < 0.5:
            rig.abort("catch")
        await rig.reward()
        """
    with pytest.raises(UserError, match=r'repeated for ever.*on_abort="skip"'):
        virtual(tmp_path, write_task(tmp_path, trial, protocol=LASER), time_limit_min=1)


def test_a_trial_that_aborts_itself_on_every_repeat_pauses_though_the_rehearsal_missed_it(tmp_path):
    trial = """
        rig.pulse("laser", 0.1)
        await rig.wait(0.2)
        if rig.last.get("trial") == 3:
            rig.abort("catch")
        await rig.reward()
        """
    task = write_task(tmp_path, trial, protocol=LASER)
    folder = virtual(tmp_path, task, block_trials=6, time_limit_min=1)
    assert list(trials(folder).result) == ["completed"] * 3 + ["catch"] * 5
    assert 'on_abort="skip"' in events(folder, "alarm")[0]["detail"]
    write_task(tmp_path, trial.replace('rig.abort("catch")', "pass"), protocol=LASER)
    succeed("resume", folder)
    assert list(trials(folder).result)[8:] == ["completed"] * 3


def test_the_next_trial_waits_until_an_outputs_budget_has_come_back(lab):
    animal = lab('rig.pulse("laser", 9)\nawait rig.withhold()', rate_hz=60)
    row = animal.until("trial_end", CENTRE)["row"]
    assert animal.until("trial_start", CENTRE)["t"] >= row["laser_s"] + 9 * 60 / 55


def test_three_faults_from_one_cause_pause_the_session_with_one_alarm(lab):
    animal = lab("await rig.wait(0.5)\nawait rig.reward()")
    for _ in range(3):
        animal.until("trial_start", CENTRE)
        animal.feed(Stall(0.15, "lab.py, line 9"))
    animal.look(CENTRE, 3)
    (alarm,) = (each for each in animal.named("alarm") if each["kind"] == "paused")
    assert animal.results == ["rig_fault"] * 3 and "lab.py, line 9" in alarm["detail"]
    animal.operate("resume")
    assert animal.until("trial_end", CENTRE)["result"] == "completed"


def test_a_session_that_has_paused_itself_can_be_stopped_and_resumed(lab):
    animal = lab("await rig.wait(0.5)\nawait rig.reward()")
    for _ in range(3):
        animal.until("trial_start", CENTRE)
        animal.feed(Stall(0.15, "lab.py, line 9"))
    animal.operate("stop")
    assert animal.named("session_end")[0]["resumable"]


def test_a_virtual_session_that_pauses_itself_stops_since_nobody_attends_it(tmp_path):
    script = [(1.1 + 0.1 * n, Stall(0.2)) for n in range(3)]
    task = write_task(tmp_path, "await rig.wait(0.5)\nawait rig.reward()")
    folder = virtual(tmp_path, task, script=script)
    assert list(trials(folder).result) == ["rig_fault"] * 3
    assert events(folder, "session_end")[0]["resumable"]
