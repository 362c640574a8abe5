"""Training: reach one central target, by gaze or by touch, and stay on it for a reward."""

from collections.abc import Iterator
from typing import Literal

from rig.task import Day, Field, FixationSettings, Plan, Rig, fixate


class Settings(FixationSettings):
    shape: Literal["circle", "square", "bar"] = "circle"
    """A bar's window is the bar itself, with fixation_window_deg as a margin."""
    bar_width_deg: float = Field(40.0, ge=1, le=150)
    """The width, if it is a bar."""
    tone_hz: float = Field(2000.0, ge=100, le=20_000)
    """The pitch of the tone."""
    tone_s: float = Field(0.0, ge=0, le=5)
    """The length of a tone that comes with the reward. 0 for none."""


def block(s: Settings, day: Day) -> Iterator[Plan]:
    while True:
        yield Plan()


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    await fixate(rig, s, s.fixation._replace(shape=s.shape, width_deg=s.bar_width_deg))
    if s.tone_s:
        rig.tone(s.tone_hz, s.tone_s)
    await rig.reward()
