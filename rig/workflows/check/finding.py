"""The result of checking one part of a rig."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One result. A warning or failure names its remedy, and a simulated part is never `ok`."""

    status: Literal["ok", "simulated", "not measured", "warning", "FAILED"]
    text: str


def passed(driver: str, text: str) -> Finding:
    """Nothing is wrong with a device, or with its stand-in."""
    return Finding("simulated" if driver == "simulated" else "ok", text)
