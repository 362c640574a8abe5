"""What the simulated animal has learned, and what it brings to a session."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from random import Random

from analysis.agent import RunningModel
from hardware.joystick import JoystickConfig, JoystickMap
from hardware.pointers import PointerName
from rig.config.protocol import AnimalConfig
from rig.engine.rows import option_columns
from rig.engine.setup import Setup
from rig.events import Row

_HIDDEN = re.compile(r"(p|pays)_.*|pays|reversal_trial|phase|correct|training")
"""The columns that only the experimenter knows."""


@dataclass(frozen=True)
class AnimalSpec:
    """All that makes an animal for one run. It can be sent to another process."""

    config: AnimalConfig
    pointer: PointerName
    seed: int
    session: int = 1
    block_trials: int = 80
    rewards: int = 0
    """How many it has ever had."""
    past: Sequence[Row] = ()
    """The attempts that it remembers, which must include all of today's."""
    joystick: tuple[JoystickConfig, JoystickMap] | None = None
    """The joystick that it holds, and its calibration."""

    def on_rig(self, setup: Setup) -> "AnimalSpec":
        """The same animal, holding the session's joystick if it has one."""
        if not (setup.rig.joystick and (joystick := setup.joystick())):
            return self
        return replace(self, joystick=(setup.rig.joystick, joystick.calibration))


class ChoicePolicy:
    """Choices have a stream of their own, one draw to a choice, so no abort can change them."""

    def __init__(self, spec: AnimalSpec) -> None:
        config = spec.config
        self._model = RunningModel(config.model, config.parameters, block_trials=spec.block_trials)
        self._random = Random(f"{spec.seed}/{spec.session}/choices")
        self._draw, self._today = self._random.random(), spec.session
        for row in spec.past:
            self.learn(row)

    def choose(self, options: Sequence[str], row: Row) -> int:
        """Pick among stimuli named from left to right, given the attempt's row so far."""
        self._model.start_block(row["session"], row["block"], row.get("block_trials"))
        bounds = accumulate(self._model.p_choice(*options, **_visible(row)))
        return min(sum(bound <= self._draw for bound in bounds), len(options) - 1)

    def learn(self, row: Row) -> None:
        """Take in an attempt. Only a completed trial teaches, even one with a single option."""
        if row["result"] == "completed" and row.get("choice") and (places := option_columns(row)):
            self._model.start_block(row["session"], row["block"], row.get("block_trials"))
            self._model.add(_visible(row))
            if row["session"] == self._today and len(places) > 1:
                self._draw = self._random.random()


def _visible(row: Row) -> Row:
    visible = dict(row)
    for column in _hidden_columns(*row):
        del visible[column]
    return visible


@lru_cache(maxsize=64)
def _hidden_columns(*columns: str) -> list[str]:
    return [each for each in columns if _HIDDEN.fullmatch(each)]
