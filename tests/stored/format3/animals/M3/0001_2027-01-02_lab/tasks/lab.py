"""Hold fixation, release a lever, and get one of two juices with a pulse of light."""

from itertools import count

from rig.task import *

POINT = Stimulus("fixation", window_deg=2)


class Settings(FixationSettings):
    pass


def block(s, day):
    for n in count(1):
        yield Plan(columns={"n": n})


async def trial(rig, s, plan):
    await rig.show(POINT, mark="ready")
    await rig.pointer.acquire(POINT, within_s=2, otherwise=NO_FIXATION)
    with rig.keep(rig.joystick.on(POINT), otherwise="moved"):
        await rig.first(rig.input("lever").released(), rig.after(1), name="report")
    rig.mark("light", n=plan.columns["n"])
    rig.pulse("laser", 0.01, count=3, hz=20)
    await rig.reward(line="apple" if plan.columns["n"] % 2 else None)
