"""Order rewards, count them against the fluid caps, and record each device's answer."""

from collections import deque
from collections.abc import Mapping
from math import inf

from hardware.reward.dosing import Dosing
from hardware.signals import Delivery
from rig import events as ev
from rig.engine.clock import Clock
from rig.engine.faults import Faults

_TIMEOUT_S = 5.0
_MINUTE_S = 60.0
_ROUNDING = 1e-9


class FluidBudget:
    """What the caps still allow. A reward counts from its order, unless the device refuses it."""

    def __init__(self, dosing: Dosing) -> None:
        self._dosing = dosing
        self._recent: deque[tuple[float, float]] = deque()
        self.total_ml = self._recent_ml = 0.0

    def spend(self, t: float, ml: float) -> None:
        while self._recent and self._recent[0][0] + _MINUTE_S <= t:
            self._recent_ml -= self._recent.popleft()[1]
        self._recent.append((t, ml))
        self.total_ml += ml
        self._recent_ml += ml

    def refund(self) -> None:
        """The last reward did not flow."""
        _, ml = self._recent.pop()
        self.total_ml -= ml
        self._recent_ml -= ml

    def room_at(self, ml: float) -> float:
        """From when this much fits under the caps: infinity if it never will."""
        room = self._dosing.max_ml_per_minute + _ROUNDING - ml
        if room < 0 or self.total_ml + ml > self._dosing.max_ml_per_session + _ROUNDING:
            return inf
        if self._recent_ml <= room:  # so that a reward does not wait for a walk through the minute
            return -inf
        for t, spent in reversed(self._recent):
            room -= spent
            if room < 0:
                return t + _MINUTE_S
        return -inf


class RewardDispenser:
    """Orders rewards, one at a time. None is ever ordered twice.

    A named line has its own caps, and the default line's caps hold for all lines together.
    """

    def __init__(self, clock: Clock, faults: Faults, dosings: Mapping[str | None, Dosing]) -> None:
        self._clock, self._faults, self._dosings = clock, faults, dosings
        self._budgets = {line: FluidBudget(dosing) for line, dosing in dosings.items()}
        self._latest: ev.Reward | None = None
        self.order: ev.Reward | None = None
        """The reward under way."""
        self.due = inf
        """When to stop waiting for its answer."""

    def room_at(self, needs: Mapping[str | None, float]) -> float:
        """From when these mL fit under each line's caps: infinity if they never will."""
        return max(
            self._budgets[line].room_at(min(ml, self._dosings[line].max_ml_per_minute))
            for line, ml in needs.items()
        )

    async def wait_until_ready(self, line: str | None) -> None:
        """Wait until no reward is under way, and none has passed a cap per minute."""
        while self.order is not None:
            await self._clock.next_input()
        while self._clock.now < (room_s := self._within_caps_at(line)) < inf:
            if self._faults.stop:
                return
            await self._clock.next_input(room_s)

    def give(self, ml: float, line: str | None) -> float:
        """Order what a task gives, and return how long it flows.

        A trial begins only when there is room for what it is expected to give. If it gives more,
        the animal still gets it, and so one reward may pass a cap. A second may not.
        """
        if self._within_caps_at(line) <= self._clock.now:
            return self.order_reward(ml, line, manual=False)
        self._faults.alarm("reward", f"a cap has been passed, so {ml:g} mL more was not given")
        return self._dosings[line].seconds(ml)

    def _within_caps_at(self, line: str | None) -> float:
        room_s = self._budgets[None].room_at(0.0)
        return max(room_s, self._budgets[line].room_at(0.0)) if line else room_s

    def order_reward(self, ml: float, line: str | None, *, manual: bool) -> float:
        """Order a reward, and return how long it flows."""
        now = self._clock.now
        seconds = self._dosings[line].seconds(ml)
        number = self._latest.reward + 1 if self._latest else 1
        self.order = self._clock.emit(ev.Reward(now, number, ml, round(seconds, 6), manual, line))
        self.count_fluid(self.order)
        self.due = now + seconds + _TIMEOUT_S
        return seconds

    def count_fluid(self, event: ev.Reward | ev.Delivered) -> None:
        """Count an order or a refusal, as it happens or from the journal."""
        if isinstance(event, ev.Reward):
            self._latest = event
            for line in {None, event.line}:
                self._budgets[line].spend(event.t, event.ml)
        elif event.status == "refused" and self._latest:
            for line in {None, self._latest.line}:
                self._budgets[line].refund()

    def on_delivery(self, delivery: Delivery) -> None:
        """Record the device's answer for the reward under way."""
        order = self.order
        number, status, detail = delivery
        if order is None or order.reward != number:
            return
        self.order, self.due = None, inf
        answer = ev.Delivered(self._clock.now, number, status, detail, order.ml, order.manual)
        self.count_fluid(self._clock.emit(answer))
        if status != "confirmed":
            self._faults.alarm("reward", f"reward {number} is {status}: {detail}")

    def mark_unknown(self) -> None:
        """Stop waiting for an answer that is overdue."""
        if self.order:
            self.on_delivery(Delivery(self.order.reward, "unknown", "the device did not answer"))

    async def wait_until_idle(self) -> None:
        while self.order is not None:
            await self._clock.next_input()
