"""Training: an unearned reward every so often, so that the animal finds the spout."""

from collections.abc import Iterator

from rig.task import Day, Field, Plan, Rig, TaskSettings


class Settings(TaskSettings):
    tone_hz: float = Field(2000.0, ge=100, le=20_000)
    """The pitch of the tone."""
    tone_s: float = Field(0.0, ge=0, le=5)
    """The length of a tone that announces the reward. 0 for none."""
    jitter_s: float = Field(1.0, ge=0, le=120)
    """Up to this much is added to each interval, so that the reward cannot be timed."""


def block(s: Settings, day: Day) -> Iterator[Plan]:
    while True:
        yield Plan()


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    await rig.wait(rig.random.uniform(0, s.jitter_s))
    if s.tone_s:
        rig.tone(s.tone_hz, s.tone_s)
    await rig.reward()
