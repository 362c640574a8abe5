"""The board in virtual time: what it refuses, and the sync pulses and codes that it makes."""

from collections.abc import Callable, Sequence
from math import inf
from random import Random

from hardware.board import wire
from hardware.board.limits import LIMITS, DutyBudget, check_train
from hardware.board.trains import SimulatedTrains
from hardware.board.wire import REFUSALS, Refusal
from hardware.signals import Onset, PulseEnd
from rig import events as ev
from rig.config.codes import EventCodes
from rig.engine.setup import Setup


class VirtualBoard:
    """`tell` gets each train's Onset and PulseEnd. Step `trains` whenever it is due."""

    def __init__(
        self, setup: Setup, start_s: float, tell: Callable[[Onset | PulseEnd], None]
    ) -> None:
        self._rig, self._tell, self.trains = setup.rig, tell, SimulatedTrains(tell)
        self._is_fitted = self._rig.the_board is not None
        self._limits = {k: LIMITS[v.kind] for k, v in self._rig.lines.items() if v.board_pin}
        self._budgets = {line: DutyBudget(each.budget_s) for line, each in self._limits.items()}
        self._codes, self._lines_clear_s = EventCodes(setup.protocol.codes), -inf
        random = Random(f"{setup.subject} {setup.session} {setup.seed} {start_s}")
        self._sync_gaps_s = wire.sync_gaps_s(random.randrange(1, 1 << 32))
        self._sync_s = start_s + next(self._sync_gaps_s)

    def deliver(self, now_s: float, order: ev.Reward) -> str:
        """Charge a reward to its line's budget, or return why the board refuses it."""
        if order.line not in self._limits:  # a syringe pump
            return ""
        if order.duration_s > self._limits[order.line].max_pulse_s:
            return REFUSALS[Refusal.LENGTH]
        if not self._budgets[order.line].allows(now_s, order.duration_s):
            return REFUSALS[Refusal.DUTY]
        self._budgets[order.line] = self._budgets[order.line].spend(now_s, order.duration_s)
        return ""

    def pulse(self, now_s: float, order: ev.Pulse) -> None:
        """Take an order for a train."""
        try:
            check_train(order.name, self._rig.outputs[order.name].max_on_s, order.train)
        except ValueError as error:
            self._tell(PulseEnd(order.pulse, now_s, "refused", 0, 0.0, str(error)))
        else:
            self.trains.order(now_s, order.pulse, order.name, order.train)

    def cancel_pulses(self, now_s: float, output: str) -> None:
        """End an output's trains. One that was due at this very moment has already risen."""
        while self.trains.next_s <= now_s:
            self.trains.step(now_s)
        self.trains.cancel(now_s, output)

    def records(self, now_s: float, events: Sequence[ev.Event]) -> list[ev.Event]:
        """The sync pulses since the last call, and the codes that these events strobe."""
        records: list[ev.Event] = []
        if not self._is_fitted:
            return records
        while self._sync_s <= now_s:
            records.append(ev.Sync(round(self._sync_s, 6)))
            self._sync_s += next(self._sync_gaps_s)
        for event in events:
            for code in self._codes.of(event):
                strobe_s = max(now_s, self._lines_clear_s) + wire.CODE_SETUP_S
                self._lines_clear_s = strobe_s + 2 * wire.STROBE_S
                records.append(ev.Code(round(strobe_s, 6), code, self._codes.name(code)))
        return records
