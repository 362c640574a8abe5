"""Smooth pursuit of a step-ramp, after Rashbass 1961.

The monkey fixates. The point steps to one side, and at once sets off towards the other, so that it
crosses the centre as the eye begins to move. After a moment's grace, the eye must stay with it.
"""

from collections.abc import Iterator
from math import cos, radians, sin

from rig.task import Day, Field, FixationSettings, Plan, Rig, Stimulus, fixate


class Settings(FixationSettings):
    speeds_deg_s: tuple[float, ...] = Field((5, 10, 20), min_length=1)
    """The target's speeds. Each is paired with each direction."""
    directions_deg: tuple[float, ...] = Field((0, 180), min_length=1)
    """0 is rightwards, and 90 upwards."""
    crossing_s: float = Field(0.15, ge=0, le=1)
    """The target steps back as far as it travels in this time."""
    grace_s: float = Field(0.3, ge=0, le=2)
    """From the step until the eye must be in the target's window."""
    pursue_s: float = Field(0.7, ge=0.05, le=30)
    """How long the eye must then stay in the target's window."""
    target_window_deg: float = Field(3.0, ge=0.25, le=30)
    """The radius of the window, which moves with the target."""


def block(s: Settings, day: Day) -> Iterator[Plan]:
    ramps = [(speed, direction) for speed in s.speeds_deg_s for direction in s.directions_deg]
    for speed, direction in day.deal(ramps):
        yield Plan(columns={"speed_deg_s": speed, "direction_deg": direction}, on_abort="later")


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    speed, angle = plan.columns["speed_deg_s"], radians(plan.columns["direction_deg"])
    across, up = speed * cos(angle), speed * sin(angle)
    target = Stimulus("target", size_deg=s.fixation_size_deg, window_deg=s.target_window_deg)
    target = target.at(-s.crossing_s * across, -s.crossing_s * up).moving(across, up)

    await fixate(rig, s)
    await rig.show(target, mark="ramp")
    await rig.wait(s.grace_s)
    with rig.keep(rig.pointer.on(target), otherwise="lost_target"):
        await rig.wait(s.pursue_s)
    await rig.show(mark="ramp_end")
    await rig.reward()
