"""The probabilistic visual discriminations of Clarke et al. 2014 (J Neurosci 34:7663).

Each day the marmoset chooses between the same two pictures. One is usually rewarded and sometimes
punished, and the other the converse. The day after it meets the criterion, it gets a new pair.
Part of the way through the sequence, the task waits for the surgery to be recorded.
"""

from collections.abc import Iterator
from random import Random
from typing import Annotated, Literal, Self

from rig.task import (
    BROKE_CHOICE,
    NO_CHOICE,
    Day,
    Field,
    FixationSettings,
    NotReady,
    Plan,
    Rig,
    Stimulus,
    fixate,
    model_validator,
)


class Settings(FixationSettings):
    blocks: Literal[1] = 1
    """A session is one day's block."""
    sequence: tuple[Annotated[float, Field(gt=0.5, le=1)], ...] = Field((0.8,), min_length=1)
    """The correct picture's reward probability in each discrimination."""
    surgery_after: int = Field(0, ge=0)
    """The last discrimination before surgery. 0 for a study with none."""
    criterion_trials: int = Field(40, ge=1)
    """The trials that make a session full."""
    criterion_share: float = Field(0.9, gt=0.5, le=1)
    """The share correct, in one full session, that ends a discrimination."""
    images: tuple[tuple[str, str], ...] = ()
    """The lab's files, correct one first, for each discrimination. Without them, made-up ones."""
    cue_offset_deg: float = Field(12.0, ge=1, le=60)
    cue_size_deg: float = Field(12.0, ge=0.1, le=60)
    cue_window_deg: float = Field(8.5, ge=0.25, le=60)
    choose_s: float = Field(60.0, ge=0.1, le=600)
    choice_hold_s: float = Field(0.0, ge=0, le=10)
    punishment: Literal["noise", "timeout"] = "noise"
    """What follows a choice that does not pay."""
    noise_db_spl: float = Field(100.0, ge=40, le=110)
    """The level of the noise."""
    noise_s: float = Field(0.3, ge=0.02, le=2)
    """The length of the noise."""
    timeout_s: float = Field(5.0, ge=0, le=120)
    """The length of the timeout."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.images and len(self.images) != len(self.sequence):
            raise ValueError(f"images needs {len(self.sequence)} pairs, as many as sequence has")
        return self


def discrimination(s: Settings, day: Day) -> int:
    """The number of the discrimination that the animal is on today, from 1."""
    days = [past for past in day.past if past.stage == day.stage]
    if not days:
        return 1
    last = days[-1]
    full = last.completed >= s.criterion_trials
    return last.block + (full and last.correct / last.completed >= s.criterion_share)


def pictures(s: Settings, day: Day, number: int) -> list[Stimulus]:
    """The correct picture, then the other."""
    if s.images:
        files = zip("ab", s.images[number - 1], strict=True)
        return [Stimulus(f"D{number}{k}", "image", source=str(day.folder / f)) for k, f in files]
    name = f"{day.stage}{number}" if day.stage else f"D{number}"
    seed = f"{day.subject_seed}-{name}"
    letters = Random(seed).sample("ab", 2)
    return [Stimulus(name + k, "picture", source=f"{seed}/{k}") for k in letters]


def block(s: Settings, day: Day) -> Iterator[Plan]:
    number = discrimination(s, day)
    if day.stage:  # in training, each criterion met just brings a new pair
        p = s.sequence[(number - 1) % len(s.sequence)]
    elif number > len(s.sequence):
        raise NotReady(f"{day.subject} has finished all {len(s.sequence)} discriminations.")
    else:
        p = s.sequence[number - 1]
    if 0 < s.surgery_after < number and day.phase != "after_surgery":
        raise NotReady(
            f"{day.subject} has finished D{s.surgery_after} and waits for surgery. Afterwards, run "
            f"`choicerig subject set {day.subject} --phase after_surgery` with --rig or --data."
        )
    correct, wrong = pictures(s, day, number)
    phase = day.phase or ("before_surgery" if s.surgery_after else "")
    while True:
        yield day.plan({correct: p, wrong: round(1 - p, 9)}, block=number, phase=phase)


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    if rig.pointer.kind == "gaze":  # eyes cannot be lifted off, so they start from the centre
        await fixate(rig, s)

    cues = plan.cues(s.cue_offset_deg, s.cue_size_deg, s.cue_window_deg)
    await rig.show(*cues)
    cue = await rig.pointer.acquire(*cues, within_s=s.choose_s, otherwise=NO_CHOICE)
    await rig.pointer.hold(cue, for_s=s.choice_hold_s, otherwise=BROKE_CHOICE)
    await rig.show()

    if plan.pays(cue):
        await rig.reward()
    elif s.punishment == "noise":
        await rig.punish(s.noise_s, s.noise_db_spl)
    else:
        await rig.punish(s.timeout_s)
