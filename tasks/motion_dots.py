"""Random-dot motion discrimination, after Roitman and Shadlen 2002.

The monkey fixates, two targets come on, and after a wait that it cannot predict, so do the dots.
It reports their direction by looking at the target on that side: as soon as it likes or, with fixed
viewing, when the point goes off. Coherences are dealt from a list, or follow a staircase.
"""

from collections.abc import Iterator
from itertools import product
from math import exp
from typing import Annotated

from rig.task import (
    BROKE_CHOICE,
    BROKE_FIXATION,
    NO_CHOICE,
    Day,
    Dots,
    Field,
    FixationSettings,
    Plan,
    Rig,
    Stimulus,
    fixate,
)


class Settings(FixationSettings):
    coherences: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(min_length=1)
    """The coherences to show."""
    staircase: bool = False
    """Start at the highest coherence, and go a step down when right and three up when wrong."""
    step: float = Field(1.1, gt=1, le=2)
    """The factor of one step."""
    viewing_s: float = Field(0.0, ge=0, le=10)
    """How long the dots must be watched. With 0, the monkey answers when it is ready."""
    mean_wait_s: float = Field(0.7, ge=0.01, le=5)
    """The mean wait before the dots. The wait is exponential, and at most four times this."""
    aperture_deg: float = Field(5.0, ge=1, le=30)
    """The diameter of the patch of dots."""
    speed_deg_s: float = Field(5.0, ge=0, le=100)
    """The speed of the dots."""
    target_offset_deg: float = Field(10.0, ge=1, le=40)
    target_window_deg: float = Field(3.5, ge=0.25, le=30)
    choose_s: float = Field(5.0, ge=0.1, le=120)
    choice_hold_s: float = Field(0.2, ge=0, le=10)
    timeout_s: float = Field(1.0, ge=0, le=60)
    """The timeout after a wrong answer."""


def block(s: Settings, day: Day) -> Iterator[Plan]:
    for coherence, direction in day.deal(product(s.coherences, ("left", "right"))):
        if s.staircase:
            coherence = day.last.get("next_coherence") or max(s.coherences)
        seed = day.random.getrandbits(31)
        columns = {"coherence": coherence, "direction": direction, "dots_seed": seed}
        yield Plan(columns=columns, on_abort="skip" if s.staircase else "later")


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    coherence, rightwards = plan.columns["coherence"], plan.columns["direction"] == "right"
    left, right = (
        Stimulus(side, colour="red", x_deg=x * s.target_offset_deg, window_deg=s.target_window_deg)
        for side, x in (("left", -1), ("right", 1))
    )
    dots = Dots(
        "dots",
        size_deg=s.aperture_deg,
        coherence=coherence,
        direction_deg=0 if rightwards else 180,
        speed_deg_s=s.speed_deg_s,
        seed=plan.columns["dots_seed"],
    )

    await fixate(rig, s)
    with rig.keep(rig.pointer.on(s.fixation), otherwise=BROKE_FIXATION):
        await rig.show(s.fixation, left, right)
        await rig.wait(s.mean_wait_s * min(4, rig.random.expovariate(1)))
        await rig.show(dots, s.fixation, left, right, mark="motion")
        if s.viewing_s:
            await rig.wait(s.viewing_s)
            await rig.show(left, right, mark="go")

    answer = right if rightwards else left
    chosen = await rig.pointer.acquire(
        left, right, within_s=s.choose_s, otherwise=NO_CHOICE, name="choice", correct=answer
    )
    with rig.keep(rig.pointer.on(chosen), otherwise=BROKE_CHOICE):
        await rig.show(chosen)
        await rig.wait(s.choice_hold_s)

    if s.staircase:
        steps = -1 if chosen == answer else 3
        rig.record(next_coherence=round(min(1, max(0.001, coherence * s.step**steps)), 6))
    await (rig.reward() if chosen == answer else rig.punish(s.timeout_s))


def p_correct(plan: Plan) -> float:
    """For the simulated monkey: a Weibull curve close to the paper's accuracies."""
    return 1 - 0.5 * exp(-((plan.columns["coherence"] / 0.074) ** 1.3))
