"""Economic choice between two juices, after Padoa-Schioppa and Assad 2006.

While the monkey fixates, an offer appears on each side: the colour of its squares gives the juice,
and their number the amount. After a delay the point goes off, and two targets come on. The monkey
looks at one, and gets that offer.
"""

from collections.abc import Iterator
from typing import Annotated

from rig.task import (
    BROKE_CHOICE,
    BROKE_FIXATION,
    NO_CHOICE,
    Day,
    Field,
    FixationSettings,
    Plan,
    Rig,
    Stimulus,
    fixate,
)

Amount = Annotated[int, Field(ge=0, le=12)]
COLOURS = {"A": "red", "B": "deepskyblue"}
LINES = {"A": "juice_a", "B": None}  # B comes from the rig's default line


class Settings(FixationSettings):
    reward_ml: float = Field(ge=0.001, le=5)
    """The amount of juice that one square stands for."""
    offers: tuple[tuple[Amount, Amount], ...] = Field(min_length=1)
    """Amounts of B and of A, the juice that is preferred."""
    offer_min_s: float = Field(1.0, ge=0, le=10)
    """The shortest time for which the offers are shown before the go signal."""
    offer_max_s: float = Field(2.0, ge=0, le=10)
    """The longest time for which the offers are shown before the go signal."""
    target_offset_deg: float = Field(7.0, ge=1, le=40)
    target_window_deg: float = Field(3.5, ge=0.25, le=30)
    choose_s: float = Field(2.0, ge=0.1, le=120)
    choice_hold_s: float = Field(0.75, ge=0, le=10)


def squares(target: Stimulus, amount: int) -> list[Stimulus]:
    """An offer, in columns of three on the far side of its target."""
    juice, outwards = target.name, 1 if target.x_deg > 0 else -1
    places = [(2 + 1.5 * (n // 3), (0, 1.5, -1.5)[n % 3]) for n in range(amount)]
    return [
        Stimulus(f"{juice}{n + 1}", "square", COLOURS[juice]).at(target.x_deg + outwards * x, y)
        for n, (x, y) in enumerate(places)
    ]


def block(s: Settings, day: Day) -> Iterator[Plan]:
    targets = [Stimulus("A"), Stimulus("B")]
    for b, a in day.deal(s.offers):
        yield day.plan(targets, on_abort="later", offer=f"{b}B:{a}A", amount_A=a, amount_B=b)


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    amounts = {juice: plan.columns[f"amount_{juice}"] for juice in COLOURS}
    targets = plan.cues(s.target_offset_deg, s.fixation_size_deg, s.target_window_deg)
    offers = [square for each in targets for square in squares(each, amounts[each.name])]

    await fixate(rig, s)
    with rig.keep(rig.pointer.on(s.fixation), otherwise=BROKE_FIXATION):
        await rig.show(s.fixation, *offers, mark="offer_on")
        await rig.wait(rig.random.uniform(s.offer_min_s, s.offer_max_s))
        await rig.show(*targets, *offers, mark="go")

    target = await rig.pointer.acquire(*targets, within_s=s.choose_s, otherwise=NO_CHOICE)
    await rig.pointer.hold(target, for_s=s.choice_hold_s, otherwise=BROKE_CHOICE)

    juice, amount = target.name, amounts[target.name]
    rig.record(chose_B=juice == "B")
    await (rig.reward(amount * s.reward_ml, LINES[juice]) if amount else rig.withhold())
