"""Pulses on the board's outputs: scheduling, tracking and cancelling them."""

from bisect import insort
from math import inf
from operator import itemgetter

from hardware.board import limits as board
from hardware.signals import Onset, PulseEnd
from rig import events as ev
from rig.engine.clock import Clock
from rig.engine.faults import Faults
from rig.engine.setup import Setup

_TIMEOUT_S = 5.0
"""How long after a train should have ended the board's report is waited for."""


class PulseRefused(ValueError):
    """A task asked for a pulse that the board could refuse."""


class PulseTimetable:
    """Checks one attempt's trains against the board's limits, by the task's own time.

    A real flip can come a little sooner than a rehearsed one. So a train that is up to `slack_s`
    too close to the one before it is put off by that much, and not refused.
    """

    def __init__(self, setup: Setup, slack_s: float) -> None:
        self._max_on_s = {name: each.max_on_s for name, each in setup.rig.outputs.items()}
        self._schedule = board.OutputSchedule(self._max_on_s)
        self._slack_s = slack_s
        self._step_s = self._due_s = -inf
        self._free_s: dict[str, float] = {}
        """When each output's trains so far will have ended."""
        self._free_before_step_s: dict[str, float] = {}
        self._sent: dict[str, list[tuple[float, float, ev.Pulse]]] = {}
        """Each output's unfinished trains: when each was booked to start, and when it was sent."""

    def book(self, name: str, time_s: float, train: board.Train) -> float:
        """Accept a train that the task asks for at `time_s`. Returns when its delay begins."""
        if time_s != self._step_s:
            self._step_s = time_s
            self._free_before_step_s = dict(self._free_s)
        due_s = max(self._due_s, time_s)
        try:
            board.check_train(name, self._max_on_s[name], train)
            early_s = self._free_before_step_s.get(name, -inf) - (due_s + train.delay_s)
            if early_s > 1e-9:
                due_s += early_s
                if due_s - time_s > self._slack_s:
                    raise ValueError(
                        f"a pulse of '{name}' can come {early_s:.4g} s before an earlier step's "
                        "has ended: wait for that one, or order one train with count and hz"
                    )
            self._schedule.add(name, due_s, train)
        except ValueError as error:
            raise PulseRefused(error) from None
        end_s = due_s + train.delay_s + train.length_s + board.MIN_GAP_S
        self._due_s = due_s
        self._free_s[name] = max(end_s, self._free_s.get(name, -inf))
        return due_s

    def send(self, order: ev.Pulse, now_s: float) -> None:
        """Set the delay of an order that was booked for its `t`, and is sent now.

        An order is late when the step before it was confirmed late, as after a blink. Each train
        then waits for any that it would run into. That can hold up one that this same step has
        already sent, which has not yet left the engine.
        """
        trains = self._sent.setdefault(order.name, [])
        insort(trains, (order.t + order.delay_s, now_s, order), key=itemgetter(0))
        order.delay_s = round(order.delay_s + max(0.0, order.t - now_s), 6)
        free_s = -inf
        for _, sent_s, each in trains.copy():
            each.delay_s = max(each.delay_s, round(free_s - sent_s, 6))
            free_s = sent_s + each.delay_s + each.train.length_s + board.MIN_GAP_S
            if free_s < now_s:
                del trains[0]


class PulseTracker:
    """Numbers the session's trains, and follows each until the board has said how it ended."""

    def __init__(self, clock: Clock, faults: Faults, board_name: str) -> None:
        self._clock, self._faults, self._board_name = clock, faults, board_name
        self._budgets: dict[str, board.DutyBudget] = {}
        self._cancelled: set[int] = set()
        self.count = 0
        self.unfinished: dict[int, ev.Pulse] = {}
        """The trains that wait or run, by number."""
        self.due = inf
        """When to call `mark_unknown`."""
        self.rested_s = -inf
        """From when every output's budget of time on is full again."""

    def order(self, order: ev.Pulse) -> None:
        """Send a train to the board."""
        now = self._clock.now
        if self._board_name in self._faults.lost_devices:  # possible only after the outcome
            self._clock.emit(ev.PulseEnded(now, 0, order.name, "refused", 0, 0.0))
            return
        self.count += 1
        order.pulse, self.unfinished[self.count] = self.count, order
        self._clock.emit(order)
        ends_s = now + (order.delay_s + order.train.length_s) * (1 + board.CLOCK_ERROR) + _TIMEOUT_S
        self.due = ends_s if self.due == inf else max(self.due, ends_s)

    def cancel(self) -> None:
        """Have the board drop every waiting train, and cut every running one."""
        fresh = [each for each in self.unfinished.values() if each.pulse not in self._cancelled]
        self._cancelled.update(each.pulse for each in fresh)
        for name in dict.fromkeys(each.name for each in fresh):
            self._clock.emit(ev.CancelPulses(self._clock.now, name))

    def on_onset(self, onset: Onset) -> None:
        """Record the board's timestamp of a train's first rise."""
        if order := self.unfinished.get(onset.number):
            self._clock.emit(ev.Started(onset.time_s, "pulse", order.pulse, order.name))

    def on_end(self, end: PulseEnd) -> None:
        """Record the board's report of how a train ended."""
        if order := self.unfinished.get(end.pulse):
            if end.status != "done" and end.pulse not in self._cancelled:
                why = end.detail or f"it was {end.status}"
                self._faults.invalidate_attempt("board", f"a pulse of '{order.name}' failed: {why}")
            self._close(ev.PulseEnded(end.time_s, end.pulse, order.name, *end[2:5]), end.on_s)

    def mark_unknown(self) -> None:
        """Record each unfinished train as unknown, since the board is lost or silent."""
        if self.unfinished and self._board_name not in self._faults.lost_devices:
            self._faults.invalidate_attempt("board", "it did not say how a pulse ended")
        self.cancel()
        for order in list(self.unfinished.values()):
            unknown = ev.PulseEnded(self._clock.now, order.pulse, order.name, "unknown", 0, 0.0)
            self._close(unknown, order.train.on_s)

    def _close(self, event: ev.PulseEnded, on_s: float) -> None:
        del self.unfinished[event.pulse]
        self._cancelled.discard(event.pulse)
        self._clock.emit(event)
        budget = self._budgets.get(event.name, board.DutyBudget(board.SCHEDULED_BUDGET_S))
        self._budgets[event.name] = budget = budget.spend(event.t - on_s, on_s)
        self.rested_s = max(self.rested_s, budget.full_s)
        if not self.unfinished:
            self.due = inf
