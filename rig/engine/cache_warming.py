"""The end of a wait and what follows it, played in a scratch world to warm the processor's caches.

That code runs once a trial, so it has always left the caches, and fetching it takes several times
as long as running it.
"""

from contextlib import closing
from dataclasses import replace

from hardware.scene import Stimulus
from hardware.signals import Touch
from rig.engine.attempt import Attempt, Trial
from rig.engine.setup import Setup
from rig.engine.world import LiveWorld
from rig.events import Event, PointerTest
from rig.task import Plan, Rig

_TARGET = Stimulus("target", window_deg=1.0)


def warm_up(setup: Setup, trial: Trial, test: PointerTest) -> list[Event]:
    """The events of a reward or a scene that nobody gets. The session is out of its reach.

    A reward follows a hold `on` a target or a press that `enters` one, and a scene a crossing.
    """

    async def play(rig: Rig, *_: object) -> None:
        if test == "on":
            await rig.gaze.hold(_TARGET, for_s=0.1, otherwise="broke_choice")
        elif test == "enters":
            await rig.touch.acquire(_TARGET, within_s=1.0, otherwise="no_choice")
        else:
            await rig.first(rig.gaze.crosses(_TARGET), rig.after(1.0))
            await rig.show(_TARGET.at(0))
        await rig.reward(setup.dosing.min_ml)

    world = LiveWorld(setup, refresh_hz=60.0, gaze_hz=None)
    world.clock.row = {"reward_ml": 0.0}
    world.judge.add_gaze_sample(-0.1, 2.0, 0.0)
    scratch = trial._replace(task=replace(trial.task, trial=play), plan=Plan())
    with closing(Attempt(world, setup, scratch).run()) as steps:
        steps.send(None)
        world.clock.now = 0.2
        if test == "enters":
            world.judge.add_report(Touch(0.2, "down", 0.0, 0.0, 0.0, 0.0))
        else:
            world.judge.add_gaze_sample(0.2, 0.0, 0.0)
        steps.send(None)
    return world.clock.out[1:]
