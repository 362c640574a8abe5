"""The end of a hold and its reward, played on a scratch core, only to warm the processor's caches.

That code runs once a trial, so it has always left the caches, and fetching it takes several times
as long as running it.
"""

from contextlib import closing
from random import Random

from hardware.scene import Stimulus
from rig.engine.attempt import Attempt
from rig.engine.core import Core
from rig.engine.inputs import Event
from rig.engine.setup import Setup
from rig.task import Plan, TaskSettings

_TARGET = Stimulus("target", window_deg=1.0)
_UNUSED = Random(0)


def dry_run(setup: Setup, s: TaskSettings) -> list[Event]:
    """The events of a reward that nobody gets. The session's own state is out of its reach."""
    core = Core(setup)
    core.row = {}
    attempt = Attempt(core, s, Plan(), _UNUSED, None)

    async def trial() -> None:
        await attempt.hold(_TARGET, for_s=0.1, otherwise="broke_choice")
        await attempt.reward(setup.dosing.min_ml)

    with closing(trial()) as steps:
        steps.send(None)
        core.point(0.2, 0.0, 0.0, "look")
        steps.send(None)
    return core.out
