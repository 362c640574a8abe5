import numpy as np
import pandas as pd
import pytest

from hardware.scene import Stimulus
from rig.engine.gaze_rules import Exit, EyeState
from rig.events import name_of
from tests.helpers.engine_harness import AWAY, CENTRE, LEFT, LOST, RIGHT, EngineHarness


def fixating(**how):
    animal = EngineHarness(hold_min_s=0.6, hold_max_s=0.6, **how)
    animal.until("fixation_on", AWAY)
    animal.until("fixation_acquired", CENTRE)
    return animal


@pytest.mark.parametrize("rate_hz", [60, 1000, 2000])
@pytest.mark.parametrize("latency_s", [0, 0.05])
def test_holds_end_on_the_first_sample_stamped_past_them(rate_hz, latency_s):
    animal = EngineHarness(rate_hz=rate_hz, latency_s=latency_s, hold_min_s=0.6, hold_max_s=0.6)
    row = animal.complete()
    fixation, cue = animal.named("held")
    assert row["result"] == "completed"
    assert 0 <= fixation["t"] - row["fixation_acquired_s"] - 0.6 + 2e-6 <= 1 / rate_hz + 4e-6
    assert 0 <= cue["t"] - row["choice_s"] - 0.5 + 2e-6 <= 1 / rate_hz + 4e-6
    assert row["outcome_s"] - cue["t"] == pytest.approx(latency_s, abs=1e-5)


@pytest.mark.parametrize(("entry_s", "result"), [(0.98, "completed"), (1.02, "no_choice")])
def test_a_late_tracker_does_not_shorten_the_time_to_choose(entry_s, result):
    animal = EngineHarness(latency_s=0.05)
    on = animal.to_cues()["t"]
    animal.look(CENTRE, on + entry_s - animal.t)
    assert (animal.results or [animal.until("trial_end", LEFT)["result"]]) == [result]


def test_gaze_from_before_the_point_appeared_does_not_acquire_it():
    animal = EngineHarness(latency_s=0.05)
    on = animal.until("fixation_on", CENTRE)["t"]
    animal.look(CENTRE, 0.03)
    assert animal.t < on
    assert animal.until("trial_end", AWAY)["result"] == "no_fixation"
    assert animal.named("abort")[0]["t"] == pytest.approx(on + 5)


@pytest.mark.parametrize(
    ("path", "survives"),
    [
        ([(AWAY, 0.01)], True),
        ([(AWAY, 0.05)], False),
        ([(LOST, 0.3)], True),
        ([(LOST, 0.6)], False),
        ([(AWAY, 0.09), (LOST, 0.2), (AWAY, 0.09)], True),
        ([(AWAY, 0.04), (CENTRE, 0.005), (LOST, 0.2)], True),
        ([(AWAY, 0.2), (LOST, 0.1)], False),
        ([(LOST, 0.05), (AWAY, 0.35)], False),
    ],
)
def test_the_grace_covers_blinks_and_noise_but_not_looks(path, survives):
    animal = fixating()
    for place, for_s in path:
        animal.look(place, for_s)
    animal.look(CENTRE, 0.7)
    assert animal.results == ([] if survives else ["broke_fixation"])


def test_no_hold_completes_during_a_blink():
    animal = fixating()
    animal.look(CENTRE, 0.5)
    animal.look(LOST, 0.3)
    assert not animal.named("held")
    animal.look(CENTRE, 0.002)
    assert animal.named("held")[0]["graced"]


def test_a_blink_does_not_cover_a_switch_to_the_other_cue():
    animal = EngineHarness()
    animal.to_cues()
    for place, for_s in [(CENTRE, 0.2), (LEFT, 0.1), (LOST, 0.1), (RIGHT, 0.04), (LEFT, 0.5)]:
        animal.look(place, for_s)
    assert animal.results == ["broke_choice"]
    assert not animal.named("outcome")


def test_leaving_while_the_cues_wait_for_their_flip_breaks_fixation():
    animal = fixating(latency_s=0.05)
    animal.until("held", CENTRE)
    assert animal.until("trial_end", LEFT)["result"] == "broke_fixation"
    assert not animal.named("choice")


def test_an_abort_repeats_the_same_trial_after_one_blank_frame():
    animal = EngineHarness()
    animal.to_cues()
    first = animal.until("trial_end", CENTRE)["row"]
    again = animal.complete()
    assert (first["result"], first["attempt"], again["attempt"]) == ("no_choice", 1, 2)
    assert [again[key] for key in ("trial", "left", "right")] == [1, first["left"], first["right"]]
    assert (first["cues_seen_before"], again["cues_seen_before"]) == (False, True)
    assert again["fixation_on_s"] - first["end_s"] == pytest.approx(1 / 60, abs=1e-5)


def test_backward_and_equal_stamps_are_survived():
    animal = fixating(rate_hz=250)
    for _ in range(20):
        animal.look(CENTRE, 0.02)
        animal.sample(AWAY, step_s=0, stamp_s=-0.08)
        animal.sample(CENTRE, step_s=0)
    animal.until("cues_on", CENTRE)
    assert not animal.results


def test_real_blinks_do_not_break_a_hold(reference_data):
    verdicts = []
    for file in sorted((reference_data / "gaze").glob("*.csv")):
        gaze = pd.read_csv(file)
        runs = (gaze.label_mn != gaze.label_mn.shift()).cumsum()
        for _, blink in gaze[gaze.label_mn == 5].groupby(runs):
            t, x, y = gaze.iloc[blink.index[0] - 3 : blink.index[-1] + 4, :3].to_numpy().T
            # These viewers were free to look elsewhere under the lid: take that step out.
            opened = np.cumsum(np.isnan(x)) > 0
            x, y = (each - np.where(opened, each[-1], each[0]) for each in (x, y))
            eye = EyeState(1 / np.median(np.diff(t)))
            leaving = Exit(eye, Stimulus("point", window_deg=2), [], t[0], blink_grace_s=0.5)
            samples = zip(t, x, y, strict=True)
            left = any(eye.add_sample(*sample) or leaving.add_sample(*sample) for sample in samples)
            assert np.nanmax(np.hypot(x, y)) > 8
            verdicts.append(not left and leaving.due > t[-1])
    assert len(verdicts) == 9
    assert all(verdicts)


FAULTS = {
    "no gaze samples": lambda animal: animal.look(None, 0.6),
    "gap": lambda animal: animal.look(None, 0.1),
    "frozen": lambda animal: animal.look((-6.0, 0.0), 0.6, noise=0),
    "late": lambda animal: [animal.look(None, 0.2), animal.look(LEFT, 0.1, stamp_s=-0.19)],
    "future": lambda animal: animal.look(LEFT, 0.01, stamp_s=5),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_tracker_neither_pays_nor_blames_the_animal(fault):
    animal = EngineHarness()
    animal.to_cues()
    animal.look(CENTRE, 0.2)
    animal.look(LEFT, 0.45)
    FAULTS[fault](animal)
    animal.look(AWAY, 0.1)
    (end,) = animal.named("trial_end")
    assert end["result"] == "rig_fault"
    assert fault in end["row"]["fault"]
    assert len(animal.named("alarm")) == len(animal.named("trial_start")) == 1
    assert animal.complete()["trial"] == 1
    assert len(animal.named("device_back")) == 1


def test_a_profile_may_opt_out_of_the_frozen_fault():
    animal = EngineHarness(rig={"gaze.may_repeat": True})
    animal.look(CENTRE, 2.0, noise=0)
    assert animal.named("cues_on")


def test_a_lost_eye_is_not_a_fault():
    assert EngineHarness().until("trial_end", LOST)["result"] == "no_fixation"


def test_warming_up_for_a_reward_changes_nothing():
    plain, warmed = EngineHarness(), EngineHarness()
    for animal in (plain, warmed):
        animal.until("fixation_acquired", CENTRE)
    assert list(map(name_of, warmed.engine.warm_up("on"))) == ["held", "outcome", "reward"]
    assert name_of(warmed.engine.warm_up("crosses")[-1]) == "show"
    for animal in (plain, warmed):
        animal.complete()
        animal.complete()
    assert warmed.events == plain.events
    hand = EngineHarness("clarke2014")
    hand.until("cues_on")
    assert name_of(hand.engine.warm_up("enters")[-1]) == "reward"


@pytest.mark.parametrize("seed", range(6))
def test_many_samples_at_once_decide_as_they_do_one_by_one(seed):
    random, rate_hz = np.random.default_rng(seed), (120, 500, 1000)[seed % 3]
    places = np.array([CENTRE, CENTRE, LEFT, RIGHT, AWAY, LOST, (1.95, 0)])
    xy = places[random.integers(7, size=150)].repeat(random.integers(1, 0.9 * rate_hz, 150), 0)
    xy += random.normal(0, 0.05, xy.shape)
    t = np.arange(len(xy)) / rate_hz
    at = t + 0.002
    for flaw in range(5):  # wild, repeated, stepped back, in the future, and late
        where = random.integers(1, len(t), 6)
        (xy, xy, t, t, t)[flaw][where] = (
            9,
            xy[where - 1],
            t[where] - 0.01,
            t[where] + 0.1,
            t[where] - 0.2,
        )[flaw]
    samples = np.array([at, t, *xy.T])

    def play(take):
        animal, taken = EngineHarness(rate_hz=rate_hz, drift_correction_deg=1), 0
        while taken < len(at):
            animal.t = at[taken]
            animal.sample(None, step_s=0)
            due_s = min([animal.engine.due, *(each[0] for each in animal.coming), at[taken] + 0.2])
            taken += take(animal.engine, samples[:, taken : max(taken + 1, at.searchsorted(due_s))])
            animal._collect()
        return animal

    singly = play(lambda engine, many: [engine.gaze(*many[:, 0].tolist())] and 1)
    together = play(lambda engine, many: engine.gaze_many(many)[0])
    assert together.events == singly.events
    assert len(set(singly.results)) >= 3
