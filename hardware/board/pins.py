"""What each pin of the board is for, as the firmware fixes it. No setting changes a pin's use."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

Use = Literal["solenoid", "peristaltic", "output", "input", "analogue"]

PINS: dict[Use, tuple[str, ...]] = {
    "solenoid": ("D11", "A5", "D22", "D23"),
    "peristaltic": ("D12", "D24", "D25", "D26"),
    "output": ("A4", "D34", "D35", "D36"),
    "input": ("A3", "D30", "D31", "D32"),
    "analogue": ("A8", "A9", "A10", "A11"),
}
"""The four pins with each use, those of the Uno first."""
UNO_PINS = ("D11", "A5", "D12", "A4", "A3")
"""An Uno has these. A Mega 2560 has them in the same places, and all the others."""
TIMED = (*PINS["solenoid"], *PINS["peristaltic"], *PINS["output"])
"""The pins that give pulses, in the order of their numbers on the wire."""
LIGHT = "A0"
WATCHED = (*PINS["input"], LIGHT)
"""The pins whose edges are stamped, in the order of their numbers on the wire."""
ANALOGUE = PINS["analogue"]
"""A Mega's pins that are sampled, in pairs."""


def use_of(pin: str) -> Use:
    """What this pin is for."""
    return next(use for use, pins in PINS.items() if pin in pins)


def pin_name(typed: object) -> str:
    """A pin as the docs write it, from "a3", "D11", "11" or 11."""
    name = str(typed).strip().upper()
    return f"D{name}" if name.isdigit() else name


def check_pin(use: Use, typed: object) -> str:
    """The pin's name, if it has this use. An input may also be analogue."""
    pin = pin_name(typed)
    if pin in PINS[use] or (use == "input" and pin in ANALOGUE):
        return pin
    uno = [each for each in PINS[use] if each in UNO_PINS]
    analogue = f", or its analogue pins {', '.join(ANALOGUE)}" if use == "input" else ""
    raise ValueError(
        f"{pin} is not one of the board's {use} pins: use {' or '.join(uno)}, "
        f"or on a Mega also {', '.join(PINS[use][len(uno) :])}{analogue}"
    )


InputPin = Annotated[str, BeforeValidator(lambda typed: check_pin("input", typed))]
OutputPin = Annotated[str, BeforeValidator(lambda typed: check_pin("output", typed))]
