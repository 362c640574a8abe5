"""Detecting a change of orientation, with a lever.

The monkey presses a lever and fixates, and a grating comes on to one side. If the grating turns, it
must let go. On catch trials it does not turn, and the monkey must hold on. A staircase sets the
size of the turn. On a share of trials, an output is pulsed at that moment, to drive a laser.
"""

from collections.abc import Iterator
from math import exp

from rig.task import (
    BROKE_FIXATION,
    Day,
    Field,
    FixationSettings,
    Grating,
    Plan,
    Rig,
    fixate,
)


class Settings(FixationSettings):
    first_turn_deg: float = Field(30.0, ge=0.1, le=90)
    """The turn at which the staircase starts."""
    step: float = Field(1.1, ge=1, le=2)
    """A hit divides the turn by this, and a miss multiplies it by this three times."""
    catch_share: float = Field(0.2, ge=0, le=1)
    """The share of trials with no turn."""
    laser_share: float = Field(0.25, ge=0, le=1)
    """The share of trials with a laser pulse."""
    laser_pulse_s: float = Field(0.1, ge=0.001, le=5)
    """The length of the laser pulse."""
    grating_place_deg: tuple[float, float] = (6.0, -3.0)
    """The grating's x and y."""
    grating_size_deg: float = Field(4.0, ge=0.5, le=30)
    """The grating's diameter."""
    change_min_s: float = Field(0.5, ge=0, le=10)
    """The shortest time from the grating's onset to its turn."""
    change_max_s: float = Field(2.0, ge=0, le=10)
    """The longest time from the grating's onset to its turn."""
    respond_s: float = Field(0.8, ge=0.1, le=10)
    """The time allowed to release the lever."""


def block(s: Settings, day: Day) -> Iterator[Plan]:
    while True:
        level_deg = day.last.get("next_turn_deg", s.first_turn_deg)
        catch = day.random.random() < s.catch_share
        columns = {
            "staircase_deg": level_deg,
            "turn_deg": 0 if catch else level_deg,
            "laser_trial": day.random.random() < s.laser_share,
        }
        yield Plan(columns=columns, on_abort="skip")


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    lever, turn_deg = rig.input("lever"), plan.columns["turn_deg"]
    x, y = s.grating_place_deg
    before, after = (
        Grating("grating", size_deg=s.grating_size_deg, rotation_deg=angle).at(x, y)
        for angle in (0, turn_deg)
    )

    press = lever.down()
    if await rig.first(press, rig.after(s.acquire_s)) is not press:
        rig.abort("no_press")
    with rig.keep(lever.down(), otherwise="early_release"):
        await fixate(rig, s)
        with rig.keep(rig.pointer.on(s.fixation), otherwise=BROKE_FIXATION):
            await rig.show(s.fixation, before, mark="grating")
            await rig.wait(rig.random.uniform(s.change_min_s, s.change_max_s))
            await rig.show(s.fixation, after, mark="change")
    if plan.columns["laser_trial"]:
        rig.pulse("laser", s.laser_pulse_s)

    release, hold_on = lever.released(), rig.after(s.respond_s)
    right = release if turn_deg else hold_on
    with rig.keep(rig.pointer.on(s.fixation), otherwise=BROKE_FIXATION):
        met = await rig.first(release, hold_on, name="report", correct=right)

    # Catch trials and laser trials leave the staircase where it is.
    steps = 0 if plan.columns["laser_trial"] or not turn_deg else -1 if met is right else 3
    level_deg = plan.columns["staircase_deg"] * s.step**steps
    rig.record(next_turn_deg=round(min(90, max(0.1, level_deg)), 4))
    await (rig.reward() if met is right else rig.withhold())


def p_correct(plan: Plan) -> float:
    """For the simulated monkey: 10% false alarms, and a threshold near 8 degrees."""
    turn_deg = plan.columns["turn_deg"]
    return 1 - 0.9 * exp(-((turn_deg / 7) ** 2)) if turn_deg else 0.9
