"""A probe follows the operator's mouse while slides run, and a key keeps its place."""

from itertools import count

from rig.task import *


class Settings(FixationSettings):
    pass


def block(s, day):
    for n in count(1):
        yield day.plan({Stimulus("a", "circle", "orange"): 0.8, Stimulus("b", "square"): 0.2})


async def trial(rig, s, plan):
    squares = [Stimulus(f"square_{n}", "square", size_deg=1).at(n - 2, 5) for n in range(5)]
    probe = Grating("probe", size_deg=3, drift_hz=2).following(rig.operator)
    await rig.show(Slides("squares", squares, 8, 2), probe, s.fixation)
    key = rig.operator.key("m").pressed()
    if await rig.first(key, rig.after(0.9)) is key:
        x, y = rig.operator.position or (0, 0)
        rig.mark("kept", x_deg=x, y_deg=y)
    cues = plan.cues(6, 2, 3)
    await rig.show(*cues)
    cue = await rig.gaze.acquire(*cues, within_s=1.5, otherwise=NO_CHOICE)
    await (rig.reward() if plan.pays(cue) else rig.withhold())
