"""The board's firmware in Python, with valves and pumps of known flow attached."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil, inf
from typing import Literal, NamedTuple

from hardware.board import wire
from hardware.board.limits import LIMITS, MAX_DELAY_S, DutyBudget, Train, check_train
from hardware.board.pins import ANALOGUE, LIGHT, PINS, TIMED, UNO_PINS, WATCHED, use_of
from hardware.board.trains import OnEdge, SimulatedTrains
from hardware.board.wire import Frame, Refusal
from hardware.reward.dosing import SIMULATED_CURVES, Flow
from hardware.signals import Onset, PulseEnd

_REFUSAL_CODES = {why: code for code, why in wire.REFUSALS.items()}


class BoardAction(NamedTuple):
    """Something that the board did. A pulse or a flow is added when it ends."""

    kind: Literal["pulse", "valve", "code", "sync"]
    time_s: float
    what: str | int
    """The pin, the code or the count."""
    duration_s: float


class _Pulse(NamedTuple):
    pin: str
    id: int
    start_s: float
    seconds: float


@dataclass
class _WatchedPin:
    reported: bool
    state: Literal["quiet", "changing", "settling"] = "quiet"
    first_s: float = 0.0
    last_s: float = 0.0


class BoardSimulator:
    """A board that speaks the real one's bytes, with no I/O or clock of its own.

    `acts` holds its latest actions, for the caller to take. `on_edge` gets every edge of a valve,
    pump or output. It has a photodiode once `set_pin` has given that pin a level.
    """

    def __init__(self, *, mega: bool = True, on_edge: OnEdge | None = None) -> None:
        self.on_edge = on_edge
        self.acts: deque[BoardAction] = deque(maxlen=1000)
        self._pins = (*TIMED, *WATCHED, *ANALOGUE) if mega else (*UNO_PINS, LIGHT)
        self._mega = mega
        self.loses_next_ack = False
        """Set this to have it give the next reward, but lose the answer to it."""
        self._levels: dict[str, bool] = {}
        self._flows: list[Flow] = []
        self._high: dict[str, _Pulse] = {}
        self._rose_s: dict[str, float] = {}
        self._volts = dict.fromkeys(ANALOGUE, 0.0)
        self._trains = SimulatedTrains(self._emit, self._edge)
        self._out: list[Frame] = []
        self._now_s = 0.0
        self.reset()

    def step(self, now_s: float, received: bytes) -> bytes:
        """Run up to `now_s`, take the host's bytes, and return the device's."""
        frames = self._parser.feed(received)
        if frames:  # they may have come at any time since the last step
            self._host_timeout_s = now_s + wire.HOST_SILENCE_S
        self._run_to(now_s)
        for frame in frames:
            self._handle_command(frame)
            self._run_to(now_s)
        out, self._out = self._out, []
        return b"".join(frame.encode() for frame in out)

    def set_pin(self, pin: str, high: bool, time_s: float = 0.0) -> float:
        """Drive an input from this time, or from the last step if that is later. Returns when."""
        self._run_to(time_s)
        if (watched := self._watched.get(pin)) and high != self._level(pin):
            watched.last_s = self._now_s
            if watched.state == "quiet":
                watched.state, watched.first_s = "changing", self._now_s
        self._levels[pin] = high
        return self._now_s

    def set_volts(self, pin: str, volts: float, time_s: float = 0.0) -> float:
        """Drive an analogue pin, as `set_pin` does a digital one."""
        self._run_to(time_s)
        self._volts[pin] = volts
        return self._now_s

    def take_flows(self) -> list[Flow]:
        """Each flow that has started since the last call."""
        taken, self._flows = self._flows, []
        return taken

    def reset(self) -> None:
        """Lose power for a moment."""
        self._stop_all()
        self._parser = wire.FrameParser()
        self._out = [Frame(wire.BOOTED, 0, wire.VERSION)]
        self._booted_s = self._now_s
        self._budgets = {pin: DutyBudget(LIMITS[use_of(pin)].budget_s) for pin in TIMED}
        self._trains = SimulatedTrains(self._emit, self._edge)
        self._last_id: int | None = None
        self._host_timeout_s = inf
        self._lines_clear_s = -inf

    def _level(self, pin: str) -> bool:
        return self._levels.get(pin, True)

    def _micros(self, time_s: float) -> int:
        return round((time_s - self._booted_s) * 1e6) % wire.WRAP_US

    def _stamp(self, kind: bytes, number: int, time_s: float) -> None:
        self._out.append(Frame(kind, number, self._micros(time_s)))

    def _run_to(self, end_s: float) -> None:
        while True:
            due_s, act = min(self._timers(), key=lambda timer: timer[0])
            self._now_s = max(self._now_s, min(due_s, end_s))
            if due_s > end_s:
                return
            act()

    def _timers(self) -> list[tuple[float, Callable[[], None]]]:
        host_is_silent = self._host_timeout_s == inf
        timers: list[tuple[float, Callable[[], None]]] = [
            (self._host_timeout_s, self._on_host_timeout),
            *[(p.start_s + p.seconds, partial(self._end, p)) for p in self._high.values()],
            (self._trains.next_s, lambda: self._trains.step(self._now_s)),
            (self._sample_s, self._sample),
        ]
        for pin, watched in self._watched.items():
            if watched.state != "quiet":
                fresh = watched.state == "changing" and self._level(pin) != watched.reported
                due_s = watched.last_s + (wire.SPIKE_S if fresh else wire.SETTLE_S)
                timers.append((due_s, partial(self._debounce, pin, fresh)))
        timers.append((self._strobe_s, self._strobe))
        timers.append((inf if host_is_silent else self._sync_s, self._sync))
        return timers

    def _handle_command(self, frame: Frame) -> None:
        kind, number, value = frame
        if kind == wire.HELLO:
            self._stop_all()
            self._last_id = number
            self._timing: dict[bytes, Frame] = {}
            self._max_s = {pin: LIMITS[use_of(pin)].max_pulse_s for pin in TIMED}
            model = wire.IS_MEGA if self._mega else 0
            light = wire.HAS_LIGHT if LIGHT in self._levels else 0
            self._out.append(Frame(wire.WELCOME, number, wire.VERSION | model | light))
        elif self._last_id is None:
            self._out.append(Frame(wire.BOOTED, 0, wire.VERSION))
        elif kind == wire.PULSE:
            self._order(frame, (number - self._last_id) & 0xFFFF)
        elif kind in (wire.START_TIME, wire.REPEATS):
            self._timing[kind] = frame
        elif kind == wire.CANCEL and number < len(TIMED):
            self._trains.cancel(self._now_s, TIMED[number])
        elif kind == wire.PING:
            self._stamp(wire.PONG, number, self._now_s)
        elif kind == wire.STOP:
            self._stop_all()
        elif kind == wire.CODE:
            self._code = value & 0xFF
            self._strobe_s = max(self._now_s, self._lines_clear_s) + wire.CODE_SETUP_S
        elif kind == wire.WATCH:
            self._watch(value)
        elif kind == wire.SYNC:
            self._syncs, self._sync_gaps_s = 0, wire.sync_gaps_s(value)
            self._sync_s = self._now_s + next(self._sync_gaps_s) if value else inf
        elif kind == wire.CAP and number < len(TIMED):
            self._max_s[TIMED[number]] = min(self._max_s[TIMED[number]], value / 1e6)
        if wire.ANSWERS.get(kind) == wire.SET and self._last_id is not None:
            self._out.append(Frame(wire.SET, number, value))

    def _order(self, frame: Frame, ahead: int) -> None:
        if ahead == 0:
            return None
        if ahead > wire.ID_WINDOW:
            return self._refuse(frame.id, Refusal.BAD_ID)
        self._last_id, timing, self._timing = frame.id, self._timing, {}
        number, seconds = frame.value >> 28, frame.value % wire.HAS_REPEATS / 1e6
        if number >= len(TIMED) or (pin := TIMED[number]) not in self._pins:
            return self._refuse(frame.id, Refusal.NO_PIN)
        if use_of(pin) != "output":
            if frame.value & (wire.HAS_START | wire.HAS_REPEATS):
                return self._refuse(frame.id, Refusal.TIME)
            return self._begin(_Pulse(pin, frame.id, self._now_s, seconds))
        train, wait_s = Train(seconds), 0.0
        if frame.value & wire.HAS_START:
            start = timing.get(wire.START_TIME, Frame(b"", -1))
            ahead_us = wire.signed_us(start.value - self._micros(self._now_s))
            wait_s = max(0, ahead_us / 1e6)
            if start.id != frame.id or wait_s > MAX_DELAY_S + 1:
                return self._refuse(frame.id, Refusal.TIME)
        if frame.value & wire.HAS_REPEATS:
            if wire.REPEATS not in timing or ahead > 1:
                return self._refuse(frame.id, Refusal.TIME)
            _, count, period = timing[wire.REPEATS]
            hz = wire.PERIODS_PER_S / max(1, period) if count > 1 else None
            train = Train(seconds, 0, count, hz)
        try:
            check_train(pin, self._max_s[pin], train, rounding_s=1e-6 if train.count > 1 else 0)
        except ValueError:
            return self._refuse(frame.id, Refusal.LENGTH)
        return self._trains.order(self._now_s, frame.id, pin, train._replace(delay_s=wait_s))

    def _refuse(self, number: int, why: int) -> None:
        self._out.append(Frame(wire.REFUSED, number, why))

    def _emit(self, signal: Onset | PulseEnd) -> None:
        if isinstance(signal, Onset):
            self._stamp(wire.OPENED, signal.number, signal.time_s)
        elif signal.status == "refused":
            self._refuse(signal.pulse, _REFUSAL_CODES[signal.detail])
        else:
            on_us = ceil(signal.on_s * 1e6 - 1e-3)
            kind = wire.DONE if signal.status == "done" else wire.CUT
            self._out.append(Frame(kind, signal.pulse, on_us))

    def _edge(self, pin: str, high: bool, time_s: float) -> None:
        if high:
            self._rose_s[pin] = time_s
        else:
            rose_s, is_output = self._rose_s[pin], use_of(pin) == "output"
            high_s = round(time_s - rose_s, 6)
            self.acts.append(BoardAction("pulse" if is_output else "valve", rose_s, pin, high_s))
        if self.on_edge:
            self.on_edge(pin, high, time_s)

    def _begin(self, pulse: _Pulse) -> None:
        pin, budget = pulse.pin, self._budgets[pulse.pin]
        if pin in self._high:
            return self._refuse(pulse.id, Refusal.BUSY)
        if not 0 < pulse.seconds <= self._max_s[pin]:
            return self._refuse(pulse.id, Refusal.LENGTH)
        if not budget.allows(self._now_s, pulse.seconds):
            return self._refuse(pulse.id, Refusal.DUTY)
        self._budgets[pin], self._high[pin] = budget.spend(self._now_s, pulse.seconds), pulse
        ml = SIMULATED_CURVES[use_of(pin)].ml(1000 * pulse.seconds)
        self._flows.append(Flow(pulse.start_s, pulse.seconds, ml, pin))
        self._edge(pin, True, pulse.start_s)
        return self._stamp(wire.OPENED, pulse.id, pulse.start_s)

    def _end(self, pulse: _Pulse) -> None:
        del self._high[pulse.pin]
        whole = self._now_s >= pulse.start_s + pulse.seconds
        high_s = pulse.seconds if whole else self._now_s - pulse.start_s
        self._edge(pulse.pin, False, self._now_s)
        if self.loses_next_ack:
            self.loses_next_ack = False
            return
        self._out.append(Frame(wire.DONE if whole else wire.CUT, pulse.id, round(high_s * 1e6)))

    def _on_host_timeout(self) -> None:
        self._host_timeout_s = inf
        self._stop_pulses()

    def _stop_pulses(self) -> None:
        for pulse in list(self._high.values()):
            self._end(pulse)
        for pin in PINS["output"]:
            self._trains.cancel(self._now_s, pin, refund=False)

    def _stop_all(self) -> None:
        self._stop_pulses()
        self._watch(0)
        self._sync_s = self._strobe_s = inf

    def _watch(self, bits: int) -> None:
        self._pairs = [pair for pair in (0, 1) if self._mega and bits >> wire.FIRST_PAIR + pair & 1]
        self._sample_s = self._now_s + wire.SAMPLE_S if self._pairs else inf
        pins = [pin for i, pin in enumerate(WATCHED) if bits >> i & 1]
        self._watched = {pin: _WatchedPin(self._level(pin)) for pin in pins if pin in self._pins}
        for pin in self._watched:
            self._report(pin, self._now_s)

    def _sample(self) -> None:
        self._sample_s += wire.SAMPLE_S
        for pair in self._pairs:
            volts = [self._volts[pin] for pin in ANALOGUE[2 * pair : 2 * pair + 2]]
            self._out.append(wire.samples_frame(pair, volts, self._micros(self._now_s)))

    def _report(self, pin: str, time_s: float) -> None:
        self._watched[pin].reported = self._level(pin)
        self._stamp(wire.EDGE, WATCHED.index(pin) << 1 | self._level(pin), time_s)

    def _debounce(self, pin: str, fresh: bool) -> None:
        watched = self._watched[pin]
        if self._level(pin) != watched.reported:
            self._report(pin, watched.first_s if fresh else watched.last_s)
        watched.state = "settling" if fresh else "quiet"

    def _strobe(self) -> None:
        self._strobe_s = inf
        self._lines_clear_s = self._now_s + 2 * wire.STROBE_S
        self.acts.append(BoardAction("code", self._now_s, self._code, wire.STROBE_S))
        self._stamp(wire.CODED, self._code, self._now_s)

    def _sync(self) -> None:
        self._syncs, self._sync_s = self._syncs + 1, self._now_s + next(self._sync_gaps_s)
        self.acts.append(BoardAction("sync", self._now_s, self._syncs, wire.SYNC_S))
        self._stamp(wire.SYNCED, self._syncs & 0xFFFF, self._now_s)
