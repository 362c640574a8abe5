"""What is left in a reward line's reservoir. No device senses flow, so it is counted."""

from contextlib import suppress
from math import inf

from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.subjects.calibration_store import CalibrationStore

_LOW_SHARE = 0.1


class Reservoir:
    """A count in a file of the rig's, so that all animals share it and a session sees a refill."""

    def __init__(self, rig: RigFile, line: str | None = None) -> None:
        self._size_ml = rig.lines[line].reservoir_ml or 0.0
        driver = rig.lines[line].driver
        self._file = CalibrationStore(rig, "valve", line=line).folder / f"reservoir-{driver}.txt"
        self._name = f"{line or 'reward'} reservoir"
        option = f" --line {line}" if line else ""
        self._remedy = f"Fill it, and run `choicerig refill{option}` on this rig."
        self._alarmed_at_ml = inf

    def left_ml(self) -> float | None:
        """What is left by the count, or None if nothing has been counted."""
        with suppress(OSError, ValueError):
            return min(float(self._file.read_bytes()), self._size_ml)
        return None

    def refill(self, ml: float | None = None) -> float:
        """Record that it now holds this much, or is full. Returns what it holds."""
        if not self._size_ml:
            raise UserError(f"The {self._name} has no size. Set reservoir_ml in the rig file.")
        if ml is not None and not 0 <= ml <= self._size_ml:
            raise UserError(f"The {self._name} holds from 0 to {self._size_ml:g} mL. Check --ml.")
        ml = self._size_ml if ml is None else round(ml, 6)
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.write_text(f"{ml}\n", encoding="ascii")
        return ml

    def take(self, ml: float) -> str:
        """Count fluid that was given. Returns an alarm as it becomes low, and again when empty."""
        if not self._size_ml:
            return ""
        left = self.left_ml()
        left = max(0.0, round((self._size_ml if left is None else left) - ml, 6))
        with suppress(OSError):  # a reward must not fail for want of its count
            self.refill(left)
        passed = next((each for each in (0, _LOW_SHARE * self._size_ml) if left <= each), inf)
        newly_low = passed < self._alarmed_at_ml
        self._alarmed_at_ml = passed
        state = f"has about {left:.3g} mL left" if left else "is empty by its count"
        return f"The {self._name} {state}. {self._remedy}" if newly_low else ""

    def warning(self, needed_ml: float) -> str:
        """Why it may not last for a session that gives this much, or nothing. It has a size."""
        if (left := self.left_ml()) is None:
            return f"No refill of the {self._name} is known, so it counts as full. {self._remedy}"
        if left >= needed_ml and left > _LOW_SHARE * self._size_ml:
            return ""
        needs = f", and this session may give {needed_ml:.4g} mL" if needed_ml else ""
        return f"The {self._name} has about {left:.4g} mL left{needs}. {self._remedy}"
