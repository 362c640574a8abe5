"""The reward board's firmware in Python, with a valve and a pump of known flow attached."""

from typing import NamedTuple

from hardware.reward import wire
from hardware.reward.dosing import SIMULATED_CURVES
from hardware.reward.wire import Frame, Refusal

_KINDS = {output.command: kind for kind, output in wire.OUTPUTS.items()}


class _Pulse(NamedTuple):
    kind: str
    id: int
    start_s: float
    seconds: float


class BoardSimulator:
    """A RewardSimulator. It has a photodiode once `light` is set to True or False."""

    def __init__(self) -> None:
        self.total_ml = 0.0
        self.light: bool | None = None
        self.last_code: int | None = None
        self._deliveries: list[tuple[float, float, float]] = []
        self._now_s = 0.0
        self._pulse: _Pulse | None = None
        self._lose_ack = False
        self._out: list[Frame] = []
        self._budget_s: dict[str, float] = {}
        self.reset()

    def step(self, now_s: float, received: bytes) -> bytes:
        for kind, output in wire.OUTPUTS.items():
            earned_s = max(0, now_s - self._now_s) * output.budget_s / 60
            self._budget_s[kind] = min(output.budget_s, self._budget_s[kind] + earned_s)
        self._now_s = now_s
        frames = self._parser.feed(received)
        if frames:
            self._heard_s = now_s
        self._run_timers()
        for frame in frames:
            self._obey(frame)
        out, self._out = self._out, []
        return b"".join(frame.encode() for frame in out)

    def take_deliveries(self) -> list[tuple[float, float, float]]:
        taken, self._deliveries = self._deliveries, []
        return taken

    def flowing(self, now_s: float) -> bool:
        return self._pulse is not None and now_s < self._pulse.start_s + self._pulse.seconds

    def reset(self) -> None:
        self._close(self._now_s)
        self._parser = wire.Parser()
        self._out = [Frame(wire.BOOTED, 0, wire.VERSION)]
        self._budget_s = {kind: output.budget_s for kind, output in wire.OUTPUTS.items()}
        self._last_id: int | None = None
        self._answer: Frame | None = None
        self._heard_s = self._now_s
        self._coded_s: float | None = None
        self._watch: tuple[int, float, bool] | None = None

    def lose_next_ack(self) -> None:
        self._lose_ack = True

    def _run_timers(self) -> None:
        if self._pulse is not None:
            end_s = min(
                self._pulse.start_s + self._pulse.seconds, self._heard_s + wire.HOST_SILENCE_S
            )
            if self._now_s >= end_s:
                self._finish(end_s)
        if self._coded_s is not None and self._now_s >= self._coded_s:
            self._coded_s = None
            self._out.append(Frame(wire.CODED, 0, self.last_code or 0))
        if self._watch is not None and self.light not in (None, self._watch[2]):
            watch_id, since_s, was_high = self._watch
            micros = round((self._now_s - since_s) * 1e6) % (1 << 31)
            self._out.append(Frame(wire.EDGE, watch_id, micros | (not was_high) << 31))
            self._watch = None

    def _obey(self, frame: Frame) -> None:
        if frame.kind == wire.HELLO:
            self._finish(self._now_s)
            self._last_id, self._answer = frame.id, None
            self._out.append(Frame(wire.WELCOME, frame.id, wire.VERSION))
        elif self._last_id is None:
            self._out.append(Frame(wire.BOOTED, 0, wire.VERSION))
        elif frame.kind == wire.PING:
            self._out.append(Frame(wire.PONG, frame.id))
        elif frame.kind == wire.STOP:
            self._finish(self._now_s)
        elif frame.kind == wire.CODE:
            self.last_code, self._coded_s = frame.value & 0xFF, self._now_s + 2 * wire.STROBE_S
        elif frame.kind == wire.LIGHT:
            self._watch = None if self.light is None else (frame.id, self._now_s, self.light)
            self._out.append(Frame(wire.WATCHING, frame.id, self.light is not None))
        elif frame.kind in _KINDS:
            self._open(_KINDS[frame.kind], frame, (frame.id - self._last_id) & 0xFFFF)

    def _open(self, kind: str, frame: Frame, ahead: int) -> None:
        if self._pulse is not None and frame.id == self._pulse.id:
            return
        if self._answer is not None and frame.id == self._answer.id:
            self._out.append(self._answer)
            return
        if not 1 <= ahead <= wire.ID_WINDOW:
            self._out.append(Frame(wire.REFUSED, frame.id, Refusal.BAD_ID))
            return
        self._last_id, seconds = frame.id, frame.value / 1e6
        if self._pulse is not None:
            self._acknowledge(Frame(wire.REFUSED, frame.id, Refusal.BUSY))
        elif not 0 < seconds <= wire.OUTPUTS[kind].max_pulse_s:
            self._acknowledge(Frame(wire.REFUSED, frame.id, Refusal.LENGTH))
        elif seconds > self._budget_s[kind]:
            self._acknowledge(Frame(wire.REFUSED, frame.id, Refusal.DUTY))
        else:
            self._budget_s[kind] -= seconds
            self._pulse = _Pulse(kind, frame.id, self._now_s, seconds)
            ml = SIMULATED_CURVES[kind].ml(1000 * seconds)
            self.total_ml += ml
            self._deliveries.append((self._now_s, seconds, ml))

    def _close(self, end_s: float) -> Frame | None:
        pulse, self._pulse = self._pulse, None
        if pulse is None:
            return None
        if end_s >= pulse.start_s + pulse.seconds:
            return Frame(wire.DONE, pulse.id, round(pulse.seconds * 1e6))
        curve, open_s = SIMULATED_CURVES[pulse.kind], end_s - pulse.start_s
        self.total_ml -= curve.ml(1000 * pulse.seconds) - curve.ml(1000 * open_s)
        return Frame(wire.CUT, pulse.id, round(open_s * 1e6))

    def _finish(self, end_s: float) -> None:
        if (answer := self._close(end_s)) is not None:
            self._acknowledge(answer)

    def _acknowledge(self, answer: Frame) -> None:
        self._answer = answer
        if not self._lose_ack:
            self._out.append(answer)
        self._lose_ack = False
