"""Mapping a receptive field by hand.

A bar or a grating follows the operator's mouse over the console's mirror. Keys change its size and
angle, and keep a place as a mark. Meanwhile, each unbroken stretch of fixation earns the monkey a
drop. Nothing that it does takes the probe away.
"""

from collections.abc import Iterator
from math import inf

from rig.task import Day, Field, FixationSettings, Grating, Plan, Rig, Stimulus


class Settings(FixationSettings):
    first_size_deg: float = Field(3.0, ge=0.2, le=20)
    """The bar's length, or the grating's diameter, until a key changes it."""
    turn_deg: float = Field(15.0, ge=1, le=90)
    """How far one press of a key turns the probe."""
    cycles_per_deg: float = Field(1.0, ge=0.05, le=20)
    """The grating's spatial frequency."""
    drift_hz: float = Field(3.0, ge=0, le=30)
    """How fast the grating drifts."""
    map_s: float = Field(30.0, ge=0.1, le=600)
    """A trial's length. The next one goes on with the same probe."""
    pay_every_s: float = Field(1.5, ge=0.1, le=60)
    """The fixation that earns a drop."""


def block(s: Settings, day: Day) -> Iterator[Plan]:
    while True:
        yield Plan()


def probe(s: Settings, kind: str, size_deg: float, angle_deg: float) -> Stimulus:
    if kind == "bar":
        bar = Stimulus("probe", "rectangle", width_deg=size_deg / 6)
        return bar._replace(size_deg=size_deg, rotation_deg=angle_deg)
    grating = Grating("probe", cycles_per_deg=s.cycles_per_deg, drift_hz=s.drift_hz)
    return grating._replace(size_deg=size_deg, rotation_deg=angle_deg)


async def trial(rig: Rig, s: Settings, plan: Plan) -> None:
    kind = rig.last.get("probe", "bar")
    size, angle = rig.last.get("size_deg", s.first_size_deg), rig.last.get("angle_deg", 0)
    keys = {rig.operator.key(key).pressed(): key for key in "wsadgk"}
    looks, leaves = rig.gaze.enters(s.fixation), rig.gaze.leaves(s.fixation)

    await rig.show(probe(s, kind, size, angle).following(rig.operator), s.fixation)
    end_s, pay_s, drops = rig.time_s + s.map_s, inf, 0
    while rig.time_s < end_s:
        due = rig.after(max(0, min(pay_s, end_s) - rig.time_s))
        met = await rig.first(looks if pay_s == inf else leaves, due, *keys)
        if met is looks or met is leaves:
            pay_s = rig.time_s + s.pay_every_s if met is looks else inf
        elif met is due and pay_s > end_s:
            break
        elif met is due:
            await rig.give()
            pay_s, drops = rig.time_s + s.pay_every_s, drops + 1
        elif keys[met] == "k":
            x, y = rig.operator.position or (0, 0)
            rig.mark("kept", x_deg=x, y_deg=y, probe=kind, size_deg=size, angle_deg=angle)
        else:
            key = keys[met]
            size = round(min(20, max(0.2, size * {"w": 1.25, "s": 0.8}.get(key, 1))), 3)
            angle = (angle + {"a": s.turn_deg, "d": -s.turn_deg}.get(key, 0)) % 360
            if key == "g":
                kind = "grating" if kind == "bar" else "bar"
            await rig.show(probe(s, kind, size, angle).following(rig.operator), s.fixation)
    rig.record(probe=kind, size_deg=size, angle_deg=angle, drops=drops)
