"""Training: one target appears on either side, and reaching it is always rewarded."""

from collections.abc import Iterator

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
)

TARGET = Stimulus("target", "square", "white")


class Settings(FixationSettings):
    fixate_first: bool = True
    """Whether the central point comes before the target."""
    cue_offset_deg: float = Field(6.0, ge=1, le=60)
    cue_size_deg: float = Field(2.0, ge=0.1, le=60)
    cue_window_deg: float = Field(3.0, ge=0.25, le=60)
    choose_s: float = Field(1.0, ge=0.1, le=600)
    choice_hold_s: float = Field(0.3, ge=0, le=10)


def block(s: Settings, day: Day) -> Iterator[Plan]:
    while True:
        yield day.plan({TARGET: 1.0})


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    if s.fixate_first:
        await fixate(rig, s)

    (cue,) = plan.cues(s.cue_offset_deg, s.cue_size_deg, s.cue_window_deg)
    await rig.show(cue)
    await rig.pointer.acquire(cue, within_s=s.choose_s, otherwise=NO_CHOICE)
    await rig.pointer.hold(cue, for_s=s.choice_hold_s, otherwise=BROKE_CHOICE)
    await rig.reward()
