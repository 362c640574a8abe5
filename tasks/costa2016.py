"""The saccade reversal bandit of Costa et al. 2016 (Neuron 92:505).

The monkey holds a central point, then chooses between two coloured shapes by looking at one and
holding it. One shape pays more often than the other. Once in each block, at a trial that it cannot
predict, the two swap. Each block brings another pair, dealt from the animal's own deck.
"""

from collections.abc import Iterator
from itertools import count, islice, permutations
from random import Random
from typing import Self

from rig.task import (
    BROKE_CHOICE,
    NO_CHOICE,
    Day,
    Field,
    FixationSettings,
    Plan,
    Rig,
    Stimulus,
    fixate,
    model_validator,
)

PAIRS = [
    (Stimulus(f"{one}_circle", "circle", one), Stimulus(f"{other}_square", "square", other))
    for one, other in permutations(["red", "green", "blue"], 2)
]
Schedule = float | tuple[float, float]
Card = tuple[Stimulus, Stimulus, Schedule]  # better at first, worse at first, and how they pay


class Settings(FixationSettings):
    schedules: tuple[Schedule, ...] = Field((0.8, 0.7, 0.6), min_length=1, max_length=10)
    """The better cue's reward probabilities, each over 0.5 and at most 1: the worse cue has the
    rest. A pair gives both, so [[0.5, 0], [1, 0.6]] is blocks of 50/0 and of 100/60."""
    reverse: bool = True
    """Whether the cues swap in each block."""
    reversal_min: int = Field(30, ge=2)
    """The earliest first trial of the swapped mapping."""
    reversal_max: int = Field(50, ge=2)
    """The latest first trial of the swapped mapping."""
    cue_offset_deg: float = Field(6.0, ge=1, le=40)
    """From the centre to each cue."""
    cue_size_deg: float = Field(2.0, ge=0.1, le=30)
    """A cue's diameter or side."""
    cue_window_deg: float = Field(3.0, ge=0.25, le=30)
    """The radius of a cue's window."""
    choose_s: float = Field(1.0, ge=0.1, le=120)
    """The time allowed to enter a cue's window."""
    choice_hold_s: float = Field(0.5, ge=0, le=10)
    """How long the chosen cue must be held."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for place, schedule in enumerate(self.schedules):
            high, low = chances(schedule)
            if not 0 <= low < high <= 1:
                raise ValueError(f"schedules.{place} = {schedule}: write it like 0.8 or [0.5, 0]")
        if self.reverse and not self.reversal_min <= self.reversal_max <= self.block_trials:
            raise ValueError("reversal_min, reversal_max and block_trials must rise in that order")
        if self.fixation_window_deg + self.cue_window_deg > self.cue_offset_deg:
            raise ValueError("the fixation and cue windows overlap: make one of them smaller")
        return self


def chances(schedule: Schedule) -> tuple[float, float]:
    """The reward probabilities of the better cue and of the worse."""
    return schedule if isinstance(schedule, tuple) else (schedule, round(1 - schedule, 9))


def deal(schedules: tuple[Schedule, ...], seed: int) -> Iterator[Card]:
    """Deal whole decks of block types for ever, and never the same pair twice running."""
    random, last = Random(f"{seed}/deck"), -1
    while True:
        piles = [[(*two, s) for two in ((a, b), (b, a)) for s in schedules] for a, b in PAIRS]
        while left := sum(map(len, piles)):
            sizes = [0 if pair == last else len(pile) for pair, pile in enumerate(piles)]
            if 2 * max(sizes) > left:  # any other pair now would force this one to repeat later
                last = sizes.index(max(sizes))
            else:
                last = random.choices(range(len(piles)), sizes)[0]
            better, worse, schedule = piles[last].pop(random.randrange(len(piles[last])))
            yield better, worse, schedule


def block(s: Settings, day: Day) -> Iterator[Plan]:
    better, worse, schedule = next(islice(deal(s.schedules, day.subject_seed), len(day.past), None))
    high, low = chances(schedule)
    reversal = day.random.randint(s.reversal_min, s.reversal_max) if s.reverse else None
    phase = "acquisition"
    for number in count(1):
        if number == reversal:
            better, worse, phase = worse, better, "reversal"
        yield day.plan({better: high, worse: low}, phase=phase, reversal_trial=reversal)


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    await fixate(rig, s)

    cues = plan.cues(s.cue_offset_deg, s.cue_size_deg, s.cue_window_deg)
    await rig.show(*cues)
    cue = await rig.pointer.acquire(*cues, within_s=s.choose_s, otherwise=NO_CHOICE)
    await rig.pointer.hold(cue, for_s=s.choice_hold_s, otherwise=BROKE_CHOICE)

    if plan.pays(cue):
        await rig.reward()
    else:
        await rig.withhold()
