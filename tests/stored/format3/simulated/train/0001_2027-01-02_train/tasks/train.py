"""A long train of pulses in each trial."""

from itertools import count

from rig.task import *


class Settings(FixationSettings):
    pass


def block(s, day):
    for n in count(1):
        yield Plan(columns={"n": n})


async def trial(rig, s, plan):
    await fixate(rig, s)
    rig.pulse("laser", 0.005, count=10, hz=20)
    rig.mark("train", n=plan.columns["n"])
    await rig.wait(0.6)
    await rig.reward()
