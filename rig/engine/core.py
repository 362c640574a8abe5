"""What the session and its attempts share: the clock, the devices' state, and the output."""

import types
from collections import deque
from collections.abc import Generator
from math import inf, nan
from typing import Any, NamedTuple

from hardware.scene import Scene
from hardware.signals import Delivery, Flip
from rig.engine import rows
from rig.engine.inputs import Event
from rig.engine.judges import Judge
from rig.engine.purse import Purse
from rig.engine.setup import Setup
from rig.engine.trace import Trace

_FLIP_PATIENCE_S = 3.0
_DELIVERY_PATIENCE_S = 5.0


class Stop(NamedTuple):
    """Why a session ends."""

    reason: str
    detail: str = ""
    resumable: bool = False


@types.coroutine
def _park() -> Generator[None, None, None]:
    yield


class Core:
    """Coroutines wait here with `wake`, and every input but an undecisive sample resumes them."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.out: list[Event] = []
        self.now = 0.0
        """When the latest input arrived."""
        self.wake_at = inf
        self.stop: Stop | None = None
        self.row: rows.Row | None = None
        """The row of the attempt under way."""
        self.down: dict[str, str] = {}
        self.fault = ""
        """What went wrong during this attempt, even if it has since come right."""

        self.scene: Scene = ()
        self.scenes = 0
        self.flip: Flip | None = None

        self.trace = Trace()
        self.judge: Judge | None = None
        self.unjudged: deque[tuple[float, float, float, str]] = deque()

        self.purse = Purse(setup.dosing)
        self.rewards = self.bursts = 0
        self.paying: Event | None = None
        self.paying_until = inf

    def emit(self, event: str, t: float | None = None, **fields: Any) -> Event:
        """Put out an event, stamped with the time of what it tells of."""
        record = {"event": event, "t": round(self.now if t is None else t, 6), **fields}
        self.out.append(record)
        if self.row is not None:
            rows.fold(self.row, record)
        return record

    async def wake(self, by: float = inf) -> None:
        """Wait for the next input, which is a tick if none comes before `by`."""
        self.wake_at = by
        await _park()

    def link(self, device: str, fault: str) -> None:
        """Note that a device is lost, or with no fault, that it is back."""
        if fault and device not in self.down:
            self.down[device] = fault
            self.fault = self.fault or f"{device}: {fault}"
            self.emit("alarm", kind="device", device=device, detail=fault)
            if device == "display":
                self.stop = self.stop or Stop("display", fault, resumable=True)
        elif not fault and self.down.pop(device, ""):
            self.emit("device_back", device=device)

    async def show(self, scene: Scene) -> float:
        """Order a scene, and return the time of its flip."""
        self.scenes += 1
        self.scene, self.flip = scene, None
        self.emit("show", scene=self.scenes, stimuli=[each._asdict() for each in scene])
        give_up = self.now + _FLIP_PATIENCE_S
        while "display" not in self.down:
            await self.wake(give_up)
            if (flip := self.flip) is not None and flip.scene == self.scenes:
                self.emit("flip", flip.time_s, scene=flip.scene, dropped=flip.dropped)
                return flip.time_s
            if self.now >= give_up:
                self.link("display", f"the screen did not flip for {_FLIP_PATIENCE_S:g} s")
        return self.now

    def point(self, t: float, x: float, y: float, kind: str) -> bool:
        """Give a sample to the judge. Returns whether that brought a verdict."""
        judge = self.judge
        if judge is not None:
            if not judge.see(t, x, y, kind):
                return False
            self.judge = None
        if self.row is not None:  # the next step may begin before this sample's stamp
            self.unjudged.append((t, x, y, kind))
        return judge is not None

    async def decide(self, judge: Judge) -> None:
        """Wait for a verdict, a fault or a stop."""
        while self.unjudged:
            if judge.see(*self.unjudged[0]):
                return
            self.unjudged.popleft()
        self.judge = judge
        touch = self.setup.protocol.pointer == "touch"
        while self.judge is judge and not (self.fault or self.stop):
            # A touchscreen is silent while nothing changes, so the clock has to end its steps.
            if touch and judge.see(self.now, nan, nan, "tick"):
                break
            await self.wake(judge.due if touch else inf)
        self.judge = None

    def pay(self, ml: float, *, manual: bool) -> float:
        """Order a reward, and return how long it flows. Only one is ever under way."""
        seconds = self.setup.dosing.seconds(ml)
        self.rewards += 1
        self.purse.spend(self.now, ml)
        self.paying = self.emit(
            "reward", reward=self.rewards, ml=ml, duration_s=round(seconds, 6), manual=manual
        )
        self.paying_until = self.now + seconds + _DELIVERY_PATIENCE_S
        return seconds

    def settle(self, delivery: Delivery) -> None:
        """Take the final word on the reward under way. It is never ordered again."""
        order = self.paying
        if order is None or order["reward"] != delivery.reward:
            return
        self.paying, self.paying_until = None, inf
        self.emit("delivery", **delivery._asdict(), ml=order["ml"], manual=order["manual"])
        if delivery.status == "refused":
            self.purse.refund()
        if delivery.status != "confirmed":
            detail = f"reward {delivery.reward} is {delivery.status}: {delivery.detail}"
            self.emit("alarm", kind="reward", detail=detail)

    async def paid(self) -> None:
        """Wait until no reward is under way."""
        while self.paying is not None:
            await self.wake()
