"""A bench's inputs that are not on the board, such as a joystick, published on real LSL."""

import os
from collections import deque
from collections.abc import Mapping

from hardware import lsl
from hardware.clock import now
from hardware.lsl_inputs import LslInputs
from hardware.wiring import SIMULATED_STREAM, InputConfig

_RATE_HZ = 500


class SimulatedStream:
    """One channel for each input, labelled with its name."""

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
