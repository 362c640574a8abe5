"""Windows that move, crossings, the joystick, the operator, slides and marks."""

import re
from math import cos, inf, radians, sin
from pathlib import Path

import numpy as np
import pytest

from hardware.signals import KeyPress, Link, Onset, Position, Reading, SlideDropped, SlideOnset
from rig.engine.judge import movement_onset
from rig.errors import UserError
from tests.helpers.engine_harness import AWAY, CENTRE, LOST, RIGHT, EngineHarness
from tests.helpers.gaze_signals import false_crossings, path
from tests.helpers.lab_tasks import write_task


@pytest.fixture
def lab(tmp_path):
    def start(trial, pointer="gaze", protocol="", block=None, **edits):
        task = {"block": block} if block else {}
        file = write_task(tmp_path, trial, protocol=protocol, pointer=pointer, **task)
        animal = EngineHarness(file, **edits)
        animal.until("trial_start", CENTRE if pointer == "gaze" else None)
        return animal

    return start


def play(animal, place_at, step=None):
    """Move by the time since the first flip until the attempt ends, and return its row."""
    step = step or animal.sample
    while not animal.named("flip"):
        step(place_at(0))
    flip_s = animal.named("flip")[0]["t"]
    while not animal.named("trial_end"):
        assert animal.t < 10
        step(place_at(animal.t + 0.001 - flip_s))
    return animal.named("trial_end")[0]["row"]


def stick(animal):
    def step(place):
        animal._pass(0.004)
        for axis, level in zip(animal.setup.rig.joystick.axes, place, strict=True):
            animal.feed(Reading(axis, animal.t, level + animal.noise.gauss(0, 0.02)))

    return step


PURSUE = """
spot = FIX.at(-12).moving(40)
await rig.show(spot, mark="ramp")
await rig.pointer.acquire(spot, within_s=0.3, otherwise="missed", name="catch")
await rig.pointer.hold(spot, for_s=0.4, otherwise="lost_target")
rig.record(x=rig.where(spot)[0], eye=rig.pointer.position[0])
await rig.reward()
"""


def test_an_eye_that_keeps_up_with_a_window_lands_in_it_and_holds_it(lab):
    animal = lab(PURSUE)
    row = play(animal, lambda t: (-12 + 40 * t, 0) if t > 0.1 else AWAY)
    assert row["result"] == "completed"
    assert row["catch_s"] - row["ramp_s"] == pytest.approx(0.1, abs=0.002)
    assert row["catch_x_deg"] == pytest.approx(-8, abs=0.1)
    assert [row["x"], row["eye"]] == pytest.approx([8, 8], abs=0.1)


@pytest.mark.parametrize("latency_s", [0, 0.03])
def test_a_sample_is_judged_where_the_window_was_at_its_stamp(lab, latency_s):
    animal = lab(PURSUE, latency_s=latency_s)
    row = play(animal, lambda t: (-12 + 40 * min(t, 0.2), 0))
    assert row["result"] == "lost_target"
    assert animal.named("abort")[0]["t"] - row["ramp_s"] == pytest.approx(0.25, abs=0.002)


def test_a_moving_window_leaves_a_finger_that_rests(lab):
    animal = lab(PURSUE.replace("40", "10"), "touch")
    flip_s = animal.until("flip")["t"]
    animal.touch("down", (-12, 0))
    assert animal.until("abort")["t"] - flip_s == pytest.approx(0.2, abs=0.011)


def test_a_hidden_target_goes_on_and_one_that_was_never_shown_waits(lab):
    trial = """
    spot, unseen = FIX.moving(10), L.moving(5)
    await rig.show(spot, mark="on")
    await rig.show()
    await rig.wait(0.5)
    rig.record(spot=rig.where(spot)[0], unseen=rig.where(unseen)[0])
    """
    row = play(lab(trial), lambda t: CENTRE)
    assert (row["spot"], row["unseen"]) == (pytest.approx(10 * (0.5 + 1 / 60), abs=0.01), -6)


def test_a_path_that_leaves_the_screen_is_refused_or_else_is_no_abort(lab):
    trial = """
    spot = FIX.moving(plan.columns["speed"])
    await rig.show(spot)
    await rig.wait(0.5)
    await rig.pointer.hold(spot, for_s=0.1, otherwise="lost_target")
    """
    with pytest.raises(UserError, match="'fixation' moves off the screen"):
        lab(trial, block="yield Plan(columns={'speed': 200})")
    animal = lab(trial, block="for v in 1, 1, 200: yield Plan(columns={'speed': v})")
    end = animal.until("session_end", CENTRE)
    assert animal.results == ["completed", "completed", "rig_fault"] and not animal.named("abort")
    assert end["resumable"] and "moves off the screen" in end["detail"]


STEP = """
await rig.show(FIX, R)
await rig.first(rig.pointer.crosses(FIX), rig.after(1), name="go")
await rig.show(R.at(8))
"""


def test_the_second_sample_past_the_edge_orders_the_next_scene(lab):
    animal = lab(STEP)
    animal.look(CENTRE, 0.2)
    for place in (RIGHT, CENTRE, RIGHT, LOST, RIGHT, CENTRE, (2.5, 0)):
        animal.sample(place)
    assert len(animal.named("show")) == 1 and animal.engine.judge.about_to_cross
    animal.sample((3, 0))
    assert animal.named("show")[1]["t"] == pytest.approx(animal.now)
    row = animal.until("trial_end", RIGHT)["row"]
    assert row["go"] == "crossed"
    assert row["go_s"] == pytest.approx(animal.named("show")[1]["t"] - 0.001)


def test_a_pointer_that_starts_outside_crosses_inwards(lab):
    animal = lab(STEP.replace("crosses(FIX)", "crosses(R)"))
    row = play(animal, lambda t: RIGHT if t > 0.3 else CENTRE)
    assert row["go_s"] - row["fixation_on_s"] == pytest.approx(0.3, abs=0.002)


@pytest.mark.parametrize("rate_hz", [60, 250, 1000])
def test_wild_samples_seldom_make_a_crossing(rate_hz):
    assert false_crossings(rate_hz, trials=400) < 0.01


@pytest.mark.parametrize(("grace_s", "delay_s"), [(0.5, 0.12), (0, 0.019)])
def test_with_no_blink_excused_a_look_away_blanks_the_screen_at_once(lab, grace_s, delay_s):
    trial = "await rig.show(FIX)\nawait rig.gaze.hold(FIX, for_s=2, otherwise='broke')"
    animal = lab(trial, blink_grace_s=grace_s)
    animal.look(CENTRE, 0.4)
    blank = animal.until("show", AWAY)
    assert blank["t"] - animal.named("abort")[0]["t"] == pytest.approx(delay_s, abs=0.0015)


def test_a_task_that_forgets_that_the_eye_can_be_lost_is_refused(lab):
    with pytest.raises(UserError, match="NoneType"):
        lab("await rig.wait(1)\nrig.record(x=rig.gaze.position[0])")
    animal = lab("await rig.wait(0.1)\nrig.record(lost=rig.gaze.position is None)")
    assert animal.until("trial_end", LOST)["row"]["lost"] is True


REACH = """
hand = rig.joystick.turned(90, gain=2)
await rig.show(R, Stimulus("cursor").following(hand), mark="go")
await hand.acquire(R, within_s=1, otherwise=NO_CHOICE, name="reach")
await hand.hold(R, for_s=0.4, otherwise=BROKE_CHOICE)
rig.record(x=hand.position[0], cursor=rig.where(Stimulus("c", x_deg=1).following(hand))[0])
await rig.reward()
"""


def reach(angle_deg, size_deg=3):
    def place_at(t):
        u = min(max(t - 0.25, 0) / 0.3, 1)
        far = size_deg * u**3 * (10 - u * (15 - 6 * u))
        return far * cos(radians(angle_deg)), far * sin(radians(angle_deg))

    return place_at


def test_a_turned_joystick_is_judged_where_it_is_drawn_and_timed_from_its_start(lab):
    animal = lab(REACH, "joystick")
    row = play(animal, reach(-90), stick(animal))
    assert row["result"] == "completed"
    assert [row["reach_x_deg"], row["x"], row["cursor"]] == pytest.approx([3.1, 6, 7], abs=0.2)
    assert row["reach_rt_ms"] == pytest.approx(262, abs=15)
    animal = lab(REACH, "joystick")
    assert play(animal, reach(0), stick(animal))["result"] == "no_choice"


def test_a_noisy_joystick_that_creeps_over_the_edge_keeps_its_hold(lab):
    animal = lab(REACH, "joystick")
    row = play(animal, lambda t: (0, -1.2 - t), stick(animal))
    assert row["result"] == "completed"


def test_a_hand_that_was_already_moving_has_no_reaction_time():
    t = np.arange(-0.2, 1, 0.004)
    z = path(t, 0, [(0.3, 80)])
    samples = [(-inf, 0, 0), *zip(t, z.real, z.imag, strict=True)]
    assert movement_onset(samples, 0, 0.4) == pytest.approx(0.3, abs=0.01)
    assert movement_onset(samples, 0.36, 0.4) is None


def test_a_lost_joystick_is_a_rig_fault(lab):
    animal = lab(REACH, "joystick")
    animal.until("flip")
    animal.feed(Link(animal.setup.rig.joystick.x, False, "its stream ended"))
    assert animal.until("trial_end")["result"] == "rig_fault" and not animal.named("abort")


GAME = """
prey, end_s = Stimulus("prey").along([(8, 0), (8, 6)], 1), rig.time_s + 1
while rig.time_s < end_s:
    await rig.show(prey)
    (x, y), (px, py) = rig.joystick.position, rig.where(prey)
    if abs(x - px) + abs(y - py) < 1:
        return await rig.reward()
rig.abort("escaped")
"""


def test_a_game_passes_the_rehearsal_which_also_tries_its_win(lab):
    animal = lab(GAME, "joystick")
    assert play(animal, lambda t: (8, 3), stick(animal))["result"] == "completed"
    by_cursor = GAME.replace("rig.joystick.position", "rig.where(A.following(rig.joystick))")
    for game in (GAME, by_cursor):
        with pytest.raises(UserError, match="apple"):
            lab(game.replace("reward()", "reward(line='apple')"), "joystick")


def test_the_guides_game_can_be_won(lab):
    guide = (Path(__file__).parents[3] / "docs/guides/motion.md").read_text()
    game = re.findall("```python\n(.*?)```", guide, re.DOTALL)[-2]
    animal = lab(f"import math\nCURSOR, PREY = Stimulus('c'), Stimulus('p')\n{game}", "joystick")
    row = play(animal, lambda t: (12 * t, 0), stick(animal))
    assert row["outcome_s"] - row["start_s"] == pytest.approx(0.5, abs=0.04)


def test_a_trial_that_only_an_inputs_value_can_complete_runs(lab):
    trial = """
    rig.record(tried=True)
    while rig.input("grip").value < 1:
        await rig.wait(0.01)
    await rig.reward()
    """
    block = "yield Plan()\nwhile day.last['tried']: yield Plan()"
    animal = lab(trial, protocol='inputs = ["grip"]', block=block)
    animal.look(CENTRE, 0.1)
    assert not animal.named("outcome")
    animal.lever(1, "grip")
    assert animal.until("trial_end", CENTRE)["result"] == "completed"


MAPPING = """
keep = rig.operator.key("k").pressed()
for _ in range(2):
    await rig.first(keep)
    rig.mark("kept", x_deg=rig.operator.position[0])
    await rig.wait(0.1)
"""
KEYS = 'keys = { k = "Keep this place" }'


def test_no_key_is_lost_between_two_waits_for_it(lab):
    animal = lab(MAPPING, protocol=KEYS)
    for x_deg in (3.0, 4.0):
        animal.feed(Position("operator", animal.now, x_deg, 0))
        animal.feed(KeyPress("k", animal.now))
        animal.look(CENTRE, 0.02)
    assert animal.until("trial_end", CENTRE)["result"] == "completed"
    assert [each["values"] for each in animal.named("mark")] == [{"x_deg": 3}, {"x_deg": 4}]


def test_a_closed_console_is_a_rig_fault(lab):
    animal = lab(MAPPING, protocol=KEYS)
    animal.feed(Link("operator", False, "the console closed"))
    assert animal.results == ["rig_fault"]


@pytest.mark.parametrize(
    ("trial", "message"),
    [
        (MAPPING, "keys = { k ="),
        ("rig.operator.key('k').value", "only pressed"),
        ("rig.gaze.turned(0, gain=0)", "gain"),
        ("rig.mark('probe', trial=3)", "own column 'trial'"),
        ("rig.mark('probe', at=(1, 2))", "text or a number"),
        ("with rig.keep(rig.gaze.crosses(FIX), 'x'): pass", "only a state"),
        ("Slides('s', [FIX.moving(5)], 3)", "window would not move"),
        ("await rig.show(Slides('s', [Stimulus('a').moving(50)], 60))", "by the slide's end"),
        ("await rig.show(Slides('my slides', [FIX], 3))", "cannot name a column"),
        ("await rig.show(Slides('s', [Stimulus('i', 'image', source='no.png')], 3))", "no.png"),
    ],
)
def test_a_mistake_is_refused_before_the_session(lab, trial, message):
    with pytest.raises(UserError, match=message):
        lab(trial)


def test_each_slide_is_a_mark_with_its_light_and_its_dropped_frames(lab):
    trial = "await rig.show(Slides('pictures', [L, R], 6))\nawait rig.wait(0.3)"
    animal = lab(trial, rig={"screen.photodiode": "top_left"})
    animal.feed(Onset("light", 0, animal.now))
    flip_s = animal.until("flip", CENTRE)["t"]
    flip_s = round(flip_s * 60) / 60
    for slide in (0, 1):
        onset_s = flip_s + slide / 10
        animal.feed(SlideOnset(1, "pictures", slide, onset_s))
        animal.feed(Onset("light", 1 - slide, onset_s + 0.005))
        animal.look(CENTRE, 0.1)
    animal.feed(SlideDropped(1, "pictures", 1, animal.now, 8))
    animal.dropped = 8
    row = animal.until("trial_end", CENTRE)["row"]
    assert [each["values"]["slide"] for each in animal.named("mark")] == [0, 1]
    assert len(animal.named("light")) == 2 and not animal.named("alarm")
    assert row["pictures_light_s"] - row["pictures_s"] == pytest.approx(0.005, abs=1e-5)
    assert [(each["slide"], each["frames"]) for each in animal.named("slide_dropped")] == [(1, 8)]


def test_session_trials_runs_across_blocks(lab):
    block = """
    rows = day.session_trials
    while True:
        yield Plan(columns={"seen": len(rows), "before": rows[-1]["seen"] if rows else None})
    """
    animal = lab("pass", "touch", block=block, block_trials=2, blocks=3)
    animal.until("session_end")
    rows = [each["row"] for each in animal.named("trial_end")]
    assert [(row["seen"], row["before"]) for row in rows[1:]] == [(n + 1, n) for n in range(5)]


def test_gaze_is_recentred_beside_a_cursor_but_not_on_a_moving_target(lab):
    for scene, refused in (("FIX, L.following(rig.gaze)", ""), ("FIX.moving(1)", "is moving")):
        animal = lab(f"await rig.show({scene})\nawait rig.wait(1)")
        animal.look((1, 0), 0.3)
        said = animal.operate("recentre")
        assert refused in said and bool(said) == bool(refused)


def test_a_mark_between_two_waits_comes_when_the_first_ends(lab):
    trial = """
    await rig.show(FIX, mark="on")
    await rig.wait(0.3)
    rig.mark("probe")
    await rig.wait(0.1)
    await rig.show(mark="off")
    """
    row = play(lab(trial), lambda t: CENTRE)
    assert row["probe_s"] - row["on_s"] == pytest.approx(0.3, abs=0.001)
    assert row["off_s"] - row["on_s"] == pytest.approx(0.4, abs=0.001)
