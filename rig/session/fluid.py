"""The one place where fluid is counted, for a session and for an animal's day alike."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(kw_only=True)
class Fluid:
    """Millilitres from a rig. A reward is unknown until its device confirms or refuses it."""

    confirmed_ml: float = 0.0
    unknown_ml: float = 0.0

    def order(self, ml: float) -> None:
        """Count a reward that is about to be sent."""
        self.add(unknown_ml=ml)

    def answer(self, ml: float, status: str) -> None:
        """Count the device's answer to an order. A refused reward is in neither figure."""
        if status != "unknown":
            self.add(ml if status == "confirmed" else 0.0, -ml)

    def add(self, confirmed_ml: float = 0.0, unknown_ml: float = 0.0) -> None:
        """Add to the figures. They are rounded, so that many small drops add up exactly."""
        self.confirmed_ml = round(self.confirmed_ml + confirmed_ml, 9)
        self.unknown_ml = round(self.unknown_ml + unknown_ml, 9)

    def in_words(self) -> str:
        unknown = f", and {self.unknown_ml:.2f} mL unknown" if self.unknown_ml else ""
        return f"{self.confirmed_ml:.2f} mL confirmed{unknown}"


def total(days: Iterable[Fluid]) -> Fluid:
    fluid = Fluid()
    for day in days:
        fluid.add(day.confirmed_ml, day.unknown_ml)
    return fluid
