"""The simulated board, pumps and LSL inputs of a bench, and a log of what they really did."""

import json
import os
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hardware import lsl
from hardware.board.simulator import BoardSimulator
from hardware.clock import now
from hardware.lsl_inputs import LslInputs
from hardware.reward.newera_simulator import SyringePumpSimulator
from hardware.wiring import SIMULATED_STREAM, BoardConfig, InputConfig, Wiring

FLOW_LOG, PIN_LOG = "bench.jsonl", "bench-pins.jsonl"
_RATE_HZ = 500


class SimulatedStream:
    """Inputs that are not on the board, on real LSL. Each has a channel with its name."""

    def __init__(self, inputs: Mapping[str, InputConfig]) -> None:
        self.source_id = f"simulated-inputs-{os.getpid()}"
        pylsl = lsl.library()
        info = pylsl.StreamInfo(
            "choicerig inputs", "Misc", len(inputs), _RATE_HZ, "double64", self.source_id
        )
        info.set_channel_labels(list(inputs))
        self._outlet, self._inputs, self._sample_s = pylsl.StreamOutlet(info), inputs, now()
        self._levels = {name: self._level(name, 0.0) for name in inputs}
        self._changes: deque[tuple[float, str, float]] = deque()

    def set(self, name: str, value: float, time_s: float) -> None:
        """Move an input from this time on. Times must not go back."""
        self._changes.append((time_s, name, self._level(name, value)))

    def step(self, now_s: float) -> None:
        """Publish every sample up to this time."""
        while self._sample_s <= now_s:
            while self._changes and self._changes[0][0] <= self._sample_s:
                _, name, level = self._changes.popleft()
                self._levels[name] = level
            self._outlet.push_sample(list(self._levels.values()), self._sample_s)
            self._sample_s += 1 / _RATE_HZ

    def _level(self, name: str, value: float) -> float:
        config = self._inputs[name]
        if config.threshold is None:
            return value
        return config.threshold + (0.5 if bool(value) == config.down_is_high else -0.5)


def open_streams(inputs: Mapping[str, InputConfig], simulated: str | None) -> LslInputs:
    """Connect the inputs that are on LSL. `simulated` is the source_id of a bench's stream."""
    labelled = {
        name: each.model_copy(update={"channel": name, "source_id": simulated or each.source_id})
        for name, each in inputs.items()
        if each.source_id == SIMULATED_STREAM
    }
    return LslInputs({**inputs, **labelled})


class SimulatedWiring:
    """`devices` has a simulator for each of the rig's simulated devices, by name."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._log: tuple[Path, float] | None = None
        self.devices: dict[str, BoardSimulator | SyringePumpSimulator] = {}
        self.board: BoardSimulator | None = None
        for name, config in wiring.devices.items():
            if config.driver != "simulated":
                continue
            if isinstance(config, BoardConfig):
                self.devices[name] = self.board = BoardSimulator()
            else:
                self.devices[name] = SyringePumpSimulator(config.address)
        self._lines = {(wiring.device_of(k), v.board_pin): k for k, v in wiring.lines.items()}
        self._names: dict[object, str | None] = {v.pin: k for k, v in wiring.outputs.items()}
        self._names |= {v.board_pin: k for k, v in wiring.lines.items()}
        for each in wiring.inputs.values():
            if self.board and each.pin and not each.analogue:
                self.board.set_pin(each.pin, not each.down_is_high)
        streamed = {k: v for k, v in wiring.inputs.items() if v.source_id == SIMULATED_STREAM}
        self.stream = SimulatedStream(streamed) if streamed else None

    def log_to(self, folder: Path, origin_s: float) -> None:
        """Write down what happens from now on, on the session's clock."""
        self._log = folder, origin_s

    def set_input(self, name: str, value: float, time_s: float) -> None:
        """Move an input, if it is simulated: 1 is down and 0 up, or for an analogue pin, volts."""
        config = self._wiring.inputs[name]
        if self.stream and config.source_id == SIMULATED_STREAM:
            self.stream.set(name, value, time_s)
        elif self.board and config.pin:
            if config.analogue:
                time_s = self.board.set_volts(config.pin, value, time_s)
            else:
                time_s = self.board.set_pin(config.pin, bool(value) == config.down_is_high, time_s)
            self._write(PIN_LOG, time_s, input=name, value=value)

    def take_rewards(self) -> int:
        """Log what the devices have done since the last call, and count the flows."""
        flows = [(name, flow) for name, each in self.devices.items() for flow in each.take_flows()]
        for name, (time_s, duration_s, ml, pin) in flows:
            self._write(FLOW_LOG, time_s, duration_s=duration_s, ml=ml, line=self._lines[name, pin])
        while self.board and self.board.acts:
            kind, time_s, what, duration_s = self.board.acts.popleft()
            self._write(PIN_LOG, time_s, **{kind: self._names.get(what, what)}, for_s=duration_s)
        return len(flows)

    def _write(self, log: str, time_s: float, **fields: Any) -> None:
        if self._log:
            folder, origin_s = self._log
            with suppress(OSError), (folder / log).open("a", encoding="utf-8") as file:
                file.write(json.dumps({"t": time_s - origin_s} | fields) + "\n")
