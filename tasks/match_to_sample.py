"""Delayed match-to-sample, with the timing of NIMH MonkeyLogic's example.

While the monkey fixates, a sample picture is shown and taken away. After a delay it chooses the
sample from two pictures. An error brings the same trial again, until it is put right. An aborted
trial goes back among the others, so that breaking fixation does not bring a second look.
"""

from collections.abc import Iterator
from itertools import permutations
from pathlib import PurePath
from typing import Self

from rig.task import (
    BROKE_CHOICE,
    BROKE_FIXATION,
    NO_CHOICE,
    Day,
    Field,
    FixationSettings,
    Option,
    Plan,
    Rig,
    Stimulus,
    fixate,
    model_validator,
)


class Settings(FixationSettings):
    images: tuple[str, ...] = Field(min_length=2)
    """The pictures' files, from the protocol's folder."""
    image_size_deg: float = Field(3.0, ge=0.1, le=30)
    """The size of each picture."""
    sample_s: float = Field(1.0, ge=0.01, le=10)
    """How long the sample is shown."""
    delay_s: float = Field(1.0, ge=0, le=60)
    """From the sample's end to the choice."""
    cue_offset_deg: float = Field(6.0, ge=1, le=40)
    cue_window_deg: float = Field(2.5, ge=0.25, le=30)
    choose_s: float = Field(2.0, ge=0.1, le=120)
    choice_hold_s: float = Field(0.5, ge=0, le=10)
    timeout_s: float = Field(0.7, ge=0, le=60)
    """The timeout after a wrong answer."""
    correction_trials: bool = True
    """Repeat a trial after a wrong answer."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({PurePath(file).stem for file in self.images}) < len(self.images):
            raise ValueError("two images have the same name: rename one")
        return self


def block(s: Settings, day: Day) -> Iterator[Plan]:
    pictures = [Stimulus(PurePath(file).stem, "image", source=file) for file in s.images]
    named = {each.name: each for each in pictures}
    deck = day.deal((*pair, sample) for pair in permutations(named, 2) for sample in pair)
    while True:
        correction = s.correction_trials and bool(day.trials) and not day.last["correct"]
        again = (day.last[column] for column in ("left", "right", "sample"))
        left, right, sample = again if correction else next(deck)
        options = Option(named[left], "left"), Option(named[right], "right")
        columns = {"sample": sample, "correction": correction}
        yield Plan(options, columns, on_abort="repeat" if correction else "later")


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    cues = plan.cues(s.cue_offset_deg, s.image_size_deg, s.cue_window_deg)
    match = next(cue for cue in cues if cue.name == plan.columns["sample"])
    sample = Stimulus("sample", "image", size_deg=s.image_size_deg, source=match.source)

    await fixate(rig, s)
    with rig.keep(rig.pointer.on(s.fixation), otherwise=BROKE_FIXATION):
        await rig.show(sample, mark="sample_on")
        await rig.wait(s.sample_s)
        await rig.show(s.fixation, mark="delay")
        await rig.wait(s.delay_s)
        await rig.show(*cues)

    cue = await rig.pointer.acquire(*cues, within_s=s.choose_s, otherwise=NO_CHOICE, correct=match)
    await rig.pointer.hold(cue, for_s=s.choice_hold_s, otherwise=BROKE_CHOICE)
    await rig.show()
    await (rig.reward() if cue == match else rig.punish(s.timeout_s))
