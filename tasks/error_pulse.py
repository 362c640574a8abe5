"""A reversal bandit that pulses an output when an outcome surprises the live model.

The monkey chooses between two shapes, and the better one changes with each block. The protocol's
`steer` model is fitted to its choices after each block. From the first fit on, an outcome with a
large prediction error comes with a pulse, to drive a stimulator.
"""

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

SHAPES = Stimulus("circle", "circle", "orange"), Stimulus("square", "square", "deepskyblue")


class Settings(FixationSettings):
    p_better: float = Field(0.8, gt=0.5, le=1)
    """The better cue's reward probability."""
    large_error: float = Field(0.5, ge=0, le=1)
    """A prediction error beyond this, of either sign, brings a pulse."""
    pulse_s: float = Field(0.1, ge=0.001, le=5)
    """The length of the pulse."""
    cue_offset_deg: float = Field(6.0, ge=1, le=40)
    cue_size_deg: float = Field(2.0, ge=0.1, le=30)
    cue_window_deg: float = Field(3.0, ge=0.25, le=30)
    choose_s: float = Field(1.0, ge=0.1, le=120)
    choice_hold_s: float = Field(0.5, ge=0, le=10)


def block(s: Settings, day: Day) -> Iterator[Plan]:
    better, worse = SHAPES[::-1] if len(day.past) % 2 else SHAPES
    while True:
        yield day.plan({better: s.p_better, worse: round(1 - s.p_better, 9)})


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    await fixate(rig, s)

    cues = plan.cues(s.cue_offset_deg, s.cue_size_deg, s.cue_window_deg)
    await rig.show(*cues)
    cue = await rig.pointer.acquire(*cues, within_s=s.choose_s, otherwise=NO_CHOICE)

    # Read before the hold, so that nothing stands between the hold's end and the reward.
    error = rig.model.prediction_error(cue, plan.pays(cue)) if rig.model else None
    rig.record(prediction_error=error)
    await rig.pointer.hold(cue, for_s=s.choice_hold_s, otherwise=BROKE_CHOICE)

    if error is not None and abs(error) > s.large_error:
        rig.pulse("stimulator", s.pulse_s)
    await (rig.reward() if plan.pays(cue) else rig.withhold())
