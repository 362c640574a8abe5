"""Calibrate a tracker or a touchscreen: open the devices, take the points, and store the map."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from hardware.clock import now
from hardware.errors import DeviceError
from hardware.planemap import PlaneMap, Point, manual_plane
from hardware.reward.dosing import Dosing, dosing
from hardware.reward.line import RewardLine
from hardware.scene import Scene, Stimulus
from hardware.signals import Delivery, Flip, Link, Signal, Touch
from rig.config.calibrations import Calibrations, value
from rig.config.protocol import AnimalConfig
from rig.config.rigfile import RigFile
from rig.engine.dispenser import FluidBudget
from rig.errors import UserError
from rig.runtime.devices import Devices, open_devices
from rig.simulation.choice_policy import AnimalSpec
from rig.subjects import registry
from rig.subjects.calibration_store import CalibrationStore
from rig.subjects.ledger import record_calibration_reward
from rig.subjects.registry import Subject
from rig.subjects.reservoir import Reservoir
from rig.workflows.calibration.calibrator import Calibrator, NoWindow, WindowLink
from rig.workflows.calibration.points import Points
from rig.workflows.calibration.procedure import PointPlan, Procedure

_STEP_S = 0.02
_REWARD_ML = 0.1
_DELIVERY_TIMEOUT_S = 3.0
_EYE_REACH_DEG = 10.0
_SCREEN_SHARE = 0.8
_GRID = ((0, 0), (-1, 1), (1, -1), (1, 1), (-1, -1), (0, 1), (0, -1), (-1, 0), (1, 0))
"""The centre, the corners, then the edges."""


@dataclass(frozen=True)
class CalibrationOptions:
    points: int
    repeats: int
    size_deg: float
    reach_deg: float | None = None
    reward_ml: float | None = None
    automatic: bool = False
    unattended: bool = False
    """Open no window, and save as soon as the points are taken."""
    seed: int | None = None


class Rewards:
    """Gives one at a time, within the rig's caps. Each is in the ledger before it is sent."""

    def __init__(self, rig: RigFile, subject: Subject, ml: float | None) -> None:
        self.doses = dosing(rig.reward, value(CalibrationStore(rig, "valve").usable()))
        self._ml = ml or min(max(_REWARD_ML, self.doses.min_ml), self.doses.max_ml)
        self._timeout_s = self.doses.seconds(self._ml) + _DELIVERY_TIMEOUT_S
        self._subject, self._rig = subject, rig.name
        self._budget, self._reservoir = FluidBudget(self.doses), Reservoir(rig)
        self.deliveries: SimpleQueue[Delivery] = SimpleQueue()
        """For the device's reports, from any thread."""
        self._number = 0
        self.confirmed_ml = 0.0
        self.flowing = False

    def give(self, line: RewardLine) -> str:
        """Give a reward. Returns why it cannot, a warning that the reservoir is low, or nothing."""
        if self.flowing:
            return "No reward: one is still flowing."
        if self._budget.room_at(self._ml) > now():
            return "No reward: it would pass the cap per minute or per session."
        record_calibration_reward(self._subject, self._rig, self._ml, "ordered")
        self._budget.spend(now(), self._ml)
        self._number, self.flowing = self._number + 1, True
        line.deliver(self._number, self._ml)
        return self._reservoir.take(self._ml)

    def record_delivery(self, *, wait: bool = False) -> str:
        """Record a report that has come. Returns what went wrong, if anything did."""
        try:
            _, status, detail = self.deliveries.get(wait and self.flowing, self._timeout_s)
        except Empty:
            return ""
        self.flowing = False
        if status != "unknown":
            record_calibration_reward(self._subject, self._rig, self._ml, status)
        if status == "confirmed":
            self.confirmed_ml += self._ml
        if status == "refused":
            self._budget.refund()
        return "" if status == "confirmed" else f"A reward is {status}: {detail}."


def set_eye(rig: RigFile, subject: Subject, offset: Point | None, gain: Point | None) -> Path:
    """Store an offset and gain as typed. No device is opened."""
    assert rig.gaze is not None
    if rig.gaze.units in ("screen", "angle") and (offset is None or gain is None):
        raise UserError("This tracker's units are its own, so give both --offset and --gain.")
    plane = manual_plane(offset or (0, 0), gain or (1, 1), tangent=rig.gaze.tangent)
    with subject.locked():
        _begin_records(subject)
        return CalibrationStore(rig, "eye", subject).save(plane)


def calibrate_eye(rig: RigFile, subject: Subject, options: CalibrationOptions) -> Path:
    """Take the animal through rewarded targets, and store the map."""
    assert rig.gaze is not None
    _require_real_screen(rig, rig.gaze.driver)
    guess = value(CalibrationStore(rig, "eye", subject).usable())
    if guess is None and rig.gaze.units not in ("screen", "angle"):  # it is in rough degrees
        guess = manual_plane((0, 0), (1, 1), tangent=rig.gaze.tangent)
    plan = eye_plan(rig, options, guess)
    with subject.locked():
        return _calibrate(rig, plan, options, subject)


def eye_plan(rig: RigFile, options: CalibrationOptions, guess: PlaneMap | None) -> PointPlan:
    """The targets of an eye calibration, and how they are to be taken."""
    assert rig.gaze is not None
    targets = _targets(rig, options, _EYE_REACH_DEG)
    automatic = options.automatic or options.unattended or rig.gaze.driver == "simulated"
    return PointPlan("gaze", targets, rig.gaze.tangent, options.repeats, automatic, guess)


def calibrate_touch(rig: RigFile, options: CalibrationOptions) -> Path:
    assert rig.touch is not None
    _require_real_screen(rig, rig.touch.driver)
    plan = PointPlan("touch", _targets(rig, options, 90.0), True, options.repeats, automatic=True)
    return _calibrate(rig, plan, options)


def _require_real_screen(rig: RigFile, driver: str) -> None:
    if driver != "simulated" and rig.screen.driver == "simulated":
        raise UserError('A simulated screen shows no targets. Set [screen] driver = "psychopy".')


def _begin_records(subject: Subject) -> None:
    if not subject.exists:  # a bench's subject, at its first use
        subject.record("set", seed=registry.new_seed())


def _targets(rig: RigFile, options: CalibrationOptions, usual_deg: float) -> list[Point]:
    room = [edge - options.size_deg / 2 for edge in rig.screen.half_size_deg]
    x, y = (options.reach_deg or round(min(usual_deg, _SCREEN_SHARE * each), 1) for each in room)
    if x > room[0] or y > room[1] or min(x, y) < 2:
        raise UserError(
            f"Targets of {options.size_deg:g} degrees fit up to {min(room):.1f} degrees from this "
            "screen's centre, and must reach at least 2. Lower --reach-deg or --size-deg."
        )
    return [(across * x, up * y) for across, up in _GRID[: options.points]]


def save_points(rig: RigFile, points: Points, subject: Subject | None) -> Path:
    """Store an animal's eye calibration or, with no animal, the touchscreen's."""
    readings = ((*points.targets[each.point], *each.raw) for each in points.readings)
    store = CalibrationStore(rig, "eye" if subject else "touch", subject)
    return store.save(points.result(), readings)


def _calibrate(
    rig: RigFile, plan: PointPlan, options: CalibrationOptions, subject: Subject | None = None
) -> Path:
    ml = options.reward_ml
    rewards = Rewards(rig, subject, ml) if subject and ml != 0 else None
    dosings: dict[str | None, Dosing] = {None: rewards.doses} if rewards else {}
    seed = registry.new_seed() if options.seed is None else options.seed
    spec = AnimalSpec(AnimalConfig(), plan.pointer, seed) if rig.bench else None
    procedure = Procedure(plan)
    print("Opening the devices...", flush=True)
    opened = open_devices(
        rig, [plan.pointer], Calibrations(), dosings, spec, calibrating=True, console=True
    )
    with opened as devices, ExitStack() as stack:
        window = None
        if subject:
            _begin_records(subject)
        if rewards:  # closing the port would cut a reward short
            stack.callback(rewards.record_delivery, wait=True)
        if not options.unattended:
            title = f"Eye calibration of {subject.id}" if subject else "Touch calibration"
            window = stack.enter_context(closing(WindowLink(rig, f"{title} on {rig.name}", plan)))
        _until_saved(procedure, options.size_deg, devices, rewards, window)
    points, errors = procedure.points, procedure.points.errors_deg()
    print("      x     y  taken  error")
    for n, (x, y) in enumerate(plan.targets):
        error = f"{errors[n]:.2f}" if n in errors else "-"
        print(f"{n + 1} {x:5.1f} {y:5.1f} {points.count(n):4}/{plan.repeats} {error:>6}")
    print(points.error_line())
    return save_points(rig, points, subject)


def _until_saved(
    procedure: Procedure,
    size_deg: float,
    devices: Devices,
    rewards: Rewards | None,
    window: WindowLink | None,
) -> None:
    """Run the calibration on this thread. The drivers' threads only fill queues."""
    heard: SimpleQueue[Signal] = SimpleQueue()
    samples: SimpleQueue[tuple[float, float, float]] = SimpleQueue()
    scenes: list[Scene] = []
    dots = {
        place: Stimulus(f"point {n + 1}", size_deg=size_deg).at(*place)
        for n, place in enumerate(procedure.plan.targets)
    }
    window_takes_touches = not (devices.gaze or devices.touch)

    def show(place: Point | None) -> None:
        scenes.append(() if place is None else (dots[place],))
        devices.display.show(len(scenes) - 1, scenes[-1])

    def from_display(signal: Signal) -> None:
        if isinstance(signal, Flip) and devices.bench:
            devices.bench.see(signal.time_s, scenes[signal.scene])
        if window_takes_touches or not isinstance(signal, Touch):
            heard.put(signal)

    def from_reward(signal: Signal) -> None:
        if rewards and isinstance(signal, Delivery):
            rewards.deliveries.put(signal)
        else:
            heard.put(signal)

    devices.display.preload(dots.values())
    devices.display.start(from_display)
    devices.wired.start(from_reward)
    if devices.gaze:
        devices.gaze.start(lambda t, x, y, _: samples.put((t, x, y)), heard.put)
    if devices.touch:
        devices.touch.start(heard.put)
    give = partial(rewards.give, devices.wired.lines[None]) if rewards else lambda: ""
    calibrator = Calibrator(procedure, show, give, window)
    while True:
        time.sleep(_STEP_S)
        while not samples.empty():
            procedure.samples.append(samples.get())
        while not heard.empty():
            _take_signal(procedure, heard.get(), scenes)
        if rewards and (problem := rewards.record_delivery()):
            procedure.messages.append(problem)
        procedure.given_ml = rewards.confirmed_ml if rewards else 0.0
        try:
            if calibrator.step(now(), flowing=bool(rewards and rewards.flowing)):
                return
        except NoWindow as error:
            if not procedure.plan.automatic:
                raise UserError(f"{error} To calibrate without it, add --yes.") from None
            print(f"{error} Going on without it.", flush=True)
            calibrator.window = None


def _take_signal(procedure: Procedure, signal: Signal, scenes: list[Scene]) -> None:
    match signal:
        case Flip(scene, time_s) if scene == len(scenes) - 1 and scenes[scene]:
            procedure.shown(time_s)
        case Touch(time_s, "down", _, _, raw_x, raw_y):
            procedure.press(time_s, (raw_x, raw_y))
        case Link("display", False, detail):
            raise DeviceError(f"Nothing was saved: {detail}. Run `choicerig check`.")
        case Link(device, False, detail):
            procedure.messages.append(f"ALARM: {device}: {detail}")
        case Link(device):
            procedure.messages.append(f"The {device} device is back.")
