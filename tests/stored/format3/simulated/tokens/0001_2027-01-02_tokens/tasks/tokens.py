"""Learning from gains and losses of tokens, after Taswell et al. 2018.

Each block brings four new pictures, which add tokens or take them away. The monkey chooses between
two at a time. Its tokens are shown throughout each trial, and never fall below zero. Every few
trials they are cashed, for a drop of juice each.
"""

from collections.abc import Iterator
from itertools import permutations

from rig.task import (
    BROKE_CHOICE,
    NO_CHOICE,
    Day,
    Field,
    FixationSettings,
    Option,
    Plan,
    Rig,
    Stimulus,
    fixate,
)


class Settings(FixationSettings):
    worths: tuple[int, ...] = Field((2, 1, -1, -2), min_length=2, max_length=8)
    """The tokens that each picture adds."""
    p_applied: float = Field(1.0, ge=0, le=1)
    """The chance that a choice changes the tokens. The stochastic version has 0.75."""
    cash_trials: tuple[int, int] = (4, 7)
    """The fewest and most trials from one cashing to the next."""
    feedback_s: float = Field(0.5, ge=0, le=10)
    """How long the result of a choice is shown."""
    drop_gap_s: float = Field(0.2, ge=0, le=5)
    """The pause between drops."""
    cue_offset_deg: float = Field(6.0, ge=1, le=40)
    cue_size_deg: float = Field(4.0, ge=0.1, le=30)
    cue_window_deg: float = Field(3.0, ge=0.25, le=30)
    choose_s: float = Field(1.0, ge=0.1, le=120)
    choice_hold_s: float = Field(0.5, ge=0, le=10)


def on_screen(tokens: int) -> list[Stimulus]:
    """The tokens, in rows of 16 under the pictures."""
    places = [(1.2 * (n % 16) - 9, -6 - 1.2 * (n // 16)) for n in range(tokens)]
    return [Stimulus(f"token_{n + 1}", colour="gold").at(*at) for n, at in enumerate(places)]


def block(s: Settings, day: Day) -> Iterator[Plan]:
    names = [f"picture_{len(day.past) + 1}_{n + 1}" for n in range(len(s.worths))]
    pictures = [Stimulus(name, "picture", source=f"{day.subject_seed}-{name}") for name in names]
    worths = dict(zip(pictures, day.random.sample(s.worths, len(names)), strict=True))
    for left, right in day.deal(permutations(pictures, 2)):
        # The last row is all that is carried on, so a resume or a new day loses nothing.
        to_go = day.last.get("trials_to_cash") or day.random.randint(*s.cash_trials)
        columns = {"tokens_before": day.last.get("tokens", 0), "trials_to_cash": max(0, to_go - 1)}
        columns |= {"worth_left": worths[left], "worth_right": worths[right]}
        yield Plan((Option(left, "left"), Option(right, "right")), columns)


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    tokens = plan.columns["tokens_before"]
    await fixate(rig, s, beside=on_screen(tokens))

    cues = plan.cues(s.cue_offset_deg, s.cue_size_deg, s.cue_window_deg)
    await rig.show(*cues, *on_screen(tokens))
    cue = await rig.pointer.acquire(*cues, within_s=s.choose_s, otherwise=NO_CHOICE)
    await rig.pointer.hold(cue, for_s=s.choice_hold_s, otherwise=BROKE_CHOICE)

    worths = plan.columns["worth_left"], plan.columns["worth_right"]
    worth = worths[cues.index(cue)]
    change = worth if rig.random.random() < s.p_applied else 0
    tokens = max(0, tokens + change)
    await rig.show(*on_screen(tokens), mark="feedback")
    await rig.wait(s.feedback_s)

    # Each drop is recorded as it is given, so after a crash the next trial pays what is owed.
    cashed = 0 if plan.columns["trials_to_cash"] else tokens
    drops = cashed + rig.last.get("drops_owed", 0)
    rig.record(tokens=tokens - cashed, cashed=cashed, drops_owed=drops)
    rig.record(graded_outcome=change, chose_better=worth == max(worths))
    await (rig.reward() if drops else rig.withhold())
    for left in reversed(range(drops)):
        rig.record(drops_owed=left)
        await rig.show(*on_screen(tokens - cashed + left))
        if left:
            await rig.wait(s.drop_gap_s)
            await rig.give()
