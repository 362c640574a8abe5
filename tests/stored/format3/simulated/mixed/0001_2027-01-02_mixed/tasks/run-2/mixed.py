"""A bandit by gaze that also uses touch, a joystick, slides, sounds and a laser."""

from layout import CIRCLE, HOME, SQUARE, probes

from rig.task import *


class Settings(FixationSettings):
    pass


def block(s, day):
    for row in day.conditions("rows.csv"):
        yield day.plan({CIRCLE: 0.3, SQUARE: 0.7}, **row)


async def trial(rig, s, plan):
    kind = plan.columns["kind"]
    rig.pulse("laser", 0.005, count=10, hz=20)
    rig.pulse("laser", 0.01, delay_s=0.9)
    await fixate(rig, s)
    if kind == "slides":
        await rig.show(Slides("probes", probes(3), 6, 2), s.fixation)
        await rig.wait(0.45)
    elif kind == "touch":
        rig.tone(440, 0.1)
        await rig.show(HOME, Stimulus("face", "image", source="face.png", y_deg=5))
        await rig.touch.acquire(HOME, within_s=3, otherwise="no_touch", name="press")
    else:
        rig.play("ding.wav")
        hand = rig.joystick.turned(30)
        await rig.show(HOME, Stimulus("cursor").following(hand))
        await hand.acquire(HOME, within_s=3, otherwise="no_reach", name="reach")
    cues = plan.cues(6, 2, 3)
    await rig.show(*cues)
    cue = await rig.gaze.acquire(*cues, within_s=1, otherwise=NO_CHOICE)
    error = rig.model.prediction_error(cue, plan.pays(cue)) if rig.model else None
    rig.record(prediction_error=error)
    rig.mark("chosen", shape=cue.name, x_deg=cue.x_deg, pays=plan.pays(cue), error=error)
    await rig.gaze.hold(cue, for_s=0.1, otherwise=BROKE_CHOICE)
    await (rig.reward() if plan.pays(cue) else rig.punish(0.2, noise_db_spl=80))
