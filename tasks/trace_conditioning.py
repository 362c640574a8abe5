"""Pavlovian trace conditioning, which asks nothing of the monkey.

A picture is shown and taken away. After a gap, the trace, juice comes with that picture's own
probability, whatever the monkey does. Its licks during the trace show what it expects. So does its
pupil, whose size is kept with every gaze sample and comes with the session's export.
"""

from collections.abc import Iterator
from typing import Annotated

from rig.task import Day, Field, Plan, Rig, Stimulus, TaskSettings


class Settings(TaskSettings):
    probabilities: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(min_length=1)
    """The probability of juice after each picture."""
    cue_size_deg: float = Field(6.0, ge=0.1, le=30)
    cue_s: float = Field(0.5, ge=0.01, le=30)
    """How long the picture is shown."""
    trace_s: float = Field(1.5, ge=0.1, le=30)
    """From the picture's end to the outcome."""
    jitter_s: float = Field(3.0, ge=0, le=120)
    """Up to this much is added to each interval, so that the picture cannot be timed."""


def block(s: Settings, day: Day) -> Iterator[Plan]:
    for number, p in day.deal(enumerate(s.probabilities, 1)):
        yield Plan(columns={"cue": f"cue_{number}", "p_juice": p})


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    name, p = plan.columns["cue"], plan.columns["p_juice"]
    cue = Stimulus(name, "picture", size_deg=s.cue_size_deg, source=f"trace-conditioning/{name}")

    await rig.wait(rig.random.uniform(0, s.jitter_s))
    await rig.show(cue, mark="cue_on")
    await rig.wait(s.cue_s)
    await rig.show(mark="trace")

    # The trial counts as correct if the monkey licks just when juice is likely. It pays either way.
    end_s, licks = rig.time_s + s.trace_s, 0
    lick, no_lick = rig.input("lick").pressed(), rig.after(s.trace_s)
    met = await rig.first(lick, no_lick, name="first_lick", correct=lick if p >= 0.5 else no_lick)
    while met is lick:
        licks += 1
        met = await rig.first(lick, rig.after(end_s - rig.time_s))

    rig.record(licks=licks)
    await (rig.reward() if rig.random.random() < p else rig.withhold())
