"""The rewards of an eye calibration: within the rig's caps, and in the animal's ledger."""

from queue import Empty, SimpleQueue

from hardware.clock import now
from hardware.reward.dosing import Dosing
from hardware.reward.line import RewardLine
from hardware.signals import Delivery
from rig.config.rigfile import RigFile
from rig.engine.dispenser import FluidBudget
from rig.subjects.ledger import record_calibration_reward
from rig.subjects.registry import Subject
from rig.subjects.reservoir import Reservoir

_DELIVERY_TIMEOUT_S = 3.0


class Rewards:
    """Gives rewards one at a time. Each is on disk as unknown before it is sent."""

    def __init__(
        self, line: RewardLine, dosing: Dosing, ml: float, subject: Subject, rig: RigFile
    ) -> None:
        self._line, self._ml, self._subject, self._rig = line, ml, subject, rig.name
        self._reservoir = Reservoir(rig)
        self._budget, self._seconds = FluidBudget(dosing), dosing.seconds(ml)
        self.deliveries: SimpleQueue[Delivery] = SimpleQueue()
        """For the device's reports, from any thread."""
        self._number = 0
        self.flowing = False

    def give(self) -> str:
        """Give a reward. Returns why it cannot, a warning that the reservoir is low, or nothing."""
        if self.flowing:
            return "No reward: one is still flowing."
        if self._budget.room_at(self._ml) > now():
            return "No reward: it would pass the cap per minute or per session."
        record_calibration_reward(self._subject, self._rig, self._ml, "ordered")
        self._budget.spend(now(), self._ml)
        self._number, self.flowing = self._number + 1, True
        self._line.deliver(self._number, self._ml)
        return self._reservoir.take(self._ml)

    def record_delivery(self, *, wait: bool = False) -> str:
        """Record a report that has come. Returns what went wrong, if anything did."""
        timeout_s = self._seconds + _DELIVERY_TIMEOUT_S
        try:
            _, status, detail = self.deliveries.get(wait and self.flowing, timeout_s)
        except Empty:
            return ""
        self.flowing = False
        if status != "unknown":
            record_calibration_reward(self._subject, self._rig, self._ml, status)
        if status == "refused":
            self._budget.refund()
        return "" if status == "confirmed" else f"A reward is {status}: {detail}."
