"""Passive viewing of pictures, or of sparse noise to map a receptive field.

Once the monkey looks at the point, a run of slides begins, and goes on whatever it does. Each
unbroken stretch of fixation earns a drop. Every slide's onset is a mark, whose `slide` counts along
the names in the column `shown`.
"""

from collections.abc import Iterator
from random import Random
from typing import Literal

from rig.task import NO_FIXATION, Day, Field, FixationSettings, Plan, Rig, Slides, Stimulus


class Settings(FixationSettings):
    stimuli: Literal["pictures", "noise"] = "pictures"
    """Sparse noise is one black or white square at a time, on a grid."""
    pictures: int = Field(20, ge=1, le=1000)
    """How many different pictures there are."""
    grid: int = Field(8, ge=1, le=30)
    """How many squares of noise there are on a side."""
    size_deg: float = Field(8.0, ge=0.5, le=90)
    """The side of a picture, or of the whole grid."""
    place_deg: tuple[float, float] = (0.0, 0.0)
    """The x and y of the picture's or the grid's centre."""
    slides: int = Field(100, ge=1, le=2000)
    """Slides in a trial."""
    on_frames: int = Field(6, ge=1, le=1000)
    """How long each slide is up."""
    off_frames: int = Field(6, ge=0, le=1000)
    """How long the blank after each slide lasts."""
    view_s: float = Field(20.0, ge=0.1, le=600)
    """A trial's length. Allow for all its slides, at your screen's refresh rate."""
    pay_every_s: float = Field(1.0, ge=0.1, le=60)
    """The fixation that earns a drop."""


def block(s: Settings, day: Day) -> Iterator[Plan]:
    while True:
        yield Plan(columns={"stimuli": s.stimuli})


def pictures(s: Settings) -> list[Stimulus]:
    names = [f"picture_{n}" for n in range(s.pictures)]
    return [Stimulus(name, "picture", size_deg=s.size_deg, source=name) for name in names]


def noise(s: Settings) -> list[Stimulus]:
    side = s.size_deg / s.grid
    places = [(n - (s.grid - 1) / 2) * side for n in range(s.grid)]
    return [
        Stimulus(f"{colour}_{column}_{row}", "square", colour, side).at(x, y)
        for colour in ("black", "white")
        for column, x in enumerate(places)
        for row, y in enumerate(places)
    ]


def shuffled(deck: list[Stimulus], count: int, random: Random) -> list[Stimulus]:
    """Each slide is shown once before any is repeated."""
    rounds = range(count // len(deck) + 1)
    return [each for _ in rounds for each in random.sample(deck, len(deck))][:count]


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    deck = pictures(s) if plan.columns["stimuli"] == "pictures" else noise(s)
    shown = shuffled(deck, s.slides, rig.random)
    slides = Slides("slides", shown, s.on_frames, s.off_frames).at(*s.place_deg)
    rig.record(shown=" ".join(each.name for each in shown))

    await rig.show(s.fixation)
    await rig.gaze.acquire(s.fixation, within_s=s.acquire_s, otherwise=NO_FIXATION)
    await rig.show(slides, s.fixation)
    end_s, drops = rig.time_s + s.view_s, 0
    while rig.time_s < end_s:
        back, paid = rig.gaze.enters(s.fixation), rig.after(s.pay_every_s)
        if await rig.first(back, rig.after(end_s - rig.time_s)) is not back:
            break
        if await rig.first(rig.gaze.leaves(s.fixation), paid) is paid:
            await rig.give()
            drops += 1
    rig.record(drops=drops)
