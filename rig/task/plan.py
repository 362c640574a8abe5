"""What a task decides before a trial, and what it knows when it does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

from hardware.scene import Stimulus

Cell = str | int | float | bool | None

_SIDES = {1: ("left", "right"), 2: ("left", "right"), 3: ("left", "centre", "right")}
_DIRECTIONS = {"left": (-1.0, 0.0), "centre": (0.0, 1.0), "right": (1.0, 0.0)}
BIAS_TRIALS = 20
_BIASED_SHARE = 0.75


class NotReady(Exception):
    """Raise this in `block` when the animal cannot be run yet. The message says what to do."""


class PastBlock(NamedTuple):
    """A block of this protocol in which the animal completed at least one trial."""

    session: int
    block: int
    stage: str
    completed: int
    correct: int


class Option(NamedTuple):
    """A stimulus on offer. Whether it pays is drawn before the trial, so a repeat is the same."""

    stimulus: Stimulus
    side: str
    p: float
    pays: bool


class Plan(NamedTuple):
    """One trial: its options from left to right, and more columns for its rows in trials.csv."""

    options: tuple[Option, ...] = ()
    columns: Mapping[str, Cell] = {}

    def cues(self, offset_deg: float, size_deg: float, window_deg: float) -> list[Stimulus]:
        """The options, sized, and placed this far left, right or (the `centre` one) up."""
        cues = []
        for option in self.options:
            x, y = _DIRECTIONS[option.side]
            cue = option.stimulus._replace(size_deg=size_deg, window_deg=window_deg)
            cues.append(cue.at(x * offset_deg, y * offset_deg))
        return cues

    def option(self, cue: Stimulus) -> Option | None:
        """The option that a stimulus stands for, if any."""
        for option in self.options:
            if option.stimulus.name == cue.name:
                return option
        return None

    def pays(self, cue: Stimulus) -> bool:
        """Whether choosing this cue is rewarded on this trial."""
        option = self.option(cue)
        return option is not None and option.pays


@dataclass(frozen=True)
class Day:
    """What `block` knows. Draw only from `random` and `subject_seed`, or resuming would differ."""

    subject: str
    subject_seed: int
    """The same on every day of an animal's life: for decks and pictures."""
    phase: str
    """What `choicerig subject set --phase` last recorded."""
    stage: str
    """The training stage, or nothing outside a curriculum."""
    past: Sequence[PastBlock]
    """The blocks before this one, today's included, oldest first."""
    random: Random
    """This block's own random stream."""
    folder: Path
    """The protocol file's folder, for finding the lab's images."""
    sides_to_correct: Sequence[str] = ()
    """The sides of the latest choices, while side-bias correction is on."""

    def plan(self, offers: Mapping[Stimulus, float], **columns: Cell) -> Plan:
        """Draw sides and outcomes for up to three stimuli, each with its reward probability."""
        if len(offers) not in _SIDES or len({each.name for each in offers}) < len(offers):
            raise ValueError("a plan offers one, two or three stimuli, each with its own name")
        if not all(0 <= p <= 1 for p in offers.values()):
            raise ValueError("a reward probability lies between 0 and 1")
        sides = list(_SIDES[len(offers)])
        self.random.shuffle(sides)
        if (neglected := self._neglected_side()) is not None:
            best = list(offers.values()).index(max(offers.values()))
            sides.remove(neglected)
            sides.insert(best, neglected)
            columns["bias_corrected"] = True
        options = [
            Option(stimulus, side, p, self.random.random() < p)
            for (stimulus, p), side in zip(offers.items(), sides, strict=False)
        ]
        return Plan(tuple(sorted(options, key=lambda each: _DIRECTIONS[each.side])), columns)

    def _neglected_side(self) -> str | None:
        if len(self.sides_to_correct) == BIAS_TRIALS:
            for favoured, other in (("left", "right"), ("right", "left")):
                if self.sides_to_correct.count(favoured) >= _BIASED_SHARE * BIAS_TRIALS:
                    return other
        return None
