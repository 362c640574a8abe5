"""The rig file's lines, inputs, outputs and board."""

import pytest
from pydantic import ValidationError

from hardware.reward.dosing import dosing
from hardware.wiring import Wiring

VALVE = {"driver": "solenoid", "port": "COM3"}
SYRINGE = {"driver": "newera", "port": "COM4", "syringe_diameter_mm": 26.59}


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"outputs": {"laser": {"pin": "D11", "max_on_s": 5}}}, "output pins: use A4"),
        ({"outputs": {"laser": {"pin": "A4", "max_on_s": 11}}}, "less than or equal to 10"),
        ({"rewards": {"a": {"driver": "peristaltic", "pin": "A5"}}}, "peristaltic pins: use D12"),
        ({"rewards": {"a": {"driver": "solenoid"}}}, r"\[reward\] and \[rewards.a\] .* D11"),
        ({"rewards": {"a": {"pin": "A5"}}}, "only one is simulated"),
        ({"rewards": {"a": VALVE | {"pin": "A5", "port": "COM9"}}}, "remove its port"),
        ({"board": {"port": "COM3"}}, r"remove \[board\]"),
        ({"reward": SYRINGE, "inputs": {"lever": {"pin": "A3"}}}, r"add \[board\]"),
        ({"inputs": {"lever": {"pin": "A3", "key": "space"}}}, "exactly one"),
        ({"inputs": {"lever": {"pin": "A3", "threshold": 1}}}, "only with source_id"),
        ({"inputs": {"gaze": {"pin": "A3"}}}, "names a device"),
        ({"reward": SYRINGE | {"syringe_ml": 0.06, "max_ml_per_reward": 1}}, "syringe holds"),
    ],
)
def test_wiring_that_cannot_work_is_refused_with_its_cause(sections, message):
    with pytest.raises(ValidationError, match=message):
        Wiring(**{"reward": VALVE} | sections)


def test_a_syringe_pump_can_have_a_board_beside_it_and_pins_are_read_as_typed():
    wiring = Wiring(
        reward=SYRINGE,
        board={"port": "COM3"},
        rewards={"apple": {"driver": "solenoid", "pin": 22}},
        inputs={"lever": {"pin": "a3"}},
    )
    assert {name: each.port for name, each in wiring.devices.items()} == {
        "board": "COM3",
        "reward": "COM4",
    }
    assert [pin for _, pin in wiring.pins()] == ["D22", "A3"]
    assert not wiring.simulates_any
    assert wiring.with_simulated(["pear"], ["lick"], ["laser"]) == wiring


def test_a_simulated_board_makes_what_a_protocol_lists():
    wiring = Wiring(reward={}, inputs={"lever": {"pin": "D30"}})
    made = wiring.with_simulated(["a", "b"], ["lever", "lick"], ["laser"])
    assert [pin for _, pin in made.pins()] == ["D11", "A5", "D22", "D30", "A3", "A4"]
    assert Wiring.model_validate_json(made.model_dump_json()) == made


@pytest.mark.parametrize(
    ("keys", "most_ml"),
    [({"syringe_ml": 55}, 55), ({"syringe_ml": 55, "max_ml_per_session": 40}, 40), ({}, 27.765)],
)
def test_a_session_may_give_no_more_than_the_syringe_holds(keys, most_ml):
    assert dosing(Wiring(reward=SYRINGE | keys).reward, None).max_ml_per_session == most_ml


def test_an_analogue_pin_may_be_as_late_as_any_other_stream():
    inputs = Wiring(reward={}, inputs={"lever": {"pin": "A3"}, "stick": {"pin": "A8"}}).inputs
    assert [each.latency_s for each in inputs.values()] == [0.03, 0.1]
