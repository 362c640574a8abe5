"""Decide which condition was met or broken first, by each device's own timestamps."""

from bisect import bisect
from collections.abc import Callable, Sequence
from math import inf, nan
from operator import itemgetter

import numpy as np

from hardware.pointers import GAZE, JOYSTICK, KEY_PREFIX, OPERATOR, POINTERS, TOUCH
from hardware.signals import KeyPress, Position, Reading, Touch
from rig import events as ev
from rig.engine.clock import Clock
from rig.engine.faults import Faults
from rig.engine.gaze_rules import Entry, Exit, EyeState, Samples
from rig.engine.gaze_trace import GazeTrace
from rig.engine.setup import Setup
from rig.engine.watches import LOOK_BACK, KeyWatcher, Reports, ReportWatcher, Verdict, Watch
from rig.engine.windows import Crossing

_TOUCH_LAG_S = 0.05
"""The longest delay of a touch report. It is waited for only if another device is watched too."""
_REJUDGE_S = 0.01
"""How often a pointer that rests, and so reports nothing, is judged against a moving window."""
_INSTANT_S = 1e-9
_STEP_S, _SMOOTHING_S, _AFTER_S = 0.001, 0.02, 0.2
_SHARE_OF_PEAK = 0.05

_AddSample = Callable[[float, float, float], bool]


class Judge:
    """Keeps the animal's inputs during an attempt, and judges each `Watch` against them."""

    def __init__(self, setup: Setup, clock: Clock, faults: Faults, gaze_hz: float | None) -> None:
        self._clock, self._faults = clock, faults
        self.trace = GazeTrace()
        self._eye = EyeState(gaze_hz)
        self._lags_s = {name: each.latency_s for name, each in setup.rig.inputs.items()}
        self._histories: dict[str, Reports] = {name: [(-inf, 0.0)] for name in self._lags_s}
        for kind in POINTERS.values():
            if not (kind.is_eye or kind.name in setup.rig.inputs):
                rest = Touch(-inf, "up" if kind.presses else "move", 0.0, 0.0, nan, nan)
                self._histories[kind.name] = [(-inf, rest)]
        self._inputs = setup.rig.inputs
        if stick := setup.rig.joystick:
            self._lags_s[JOYSTICK.name] = self._lags_s[stick.x]
        self._last_histories = self._histories
        """Those of the attempt that last ended, for its reaction times."""
        self._presses_s: dict[str, list[float]] = {}
        """The unused presses of each key that this attempt has waited for."""
        self._gaze_watches: list[tuple[Watch, _AddSample]] = []
        """The watches on gaze that have no verdict yet, and what judges a sample for each."""
        self._devices_used: set[str] = set()
        self._next_touch = 1
        self.awaits_touch = False
        self.horizon_s = inf
        """The timestamp that gaze must pass for the present `race` to end."""

    def add_gaze_sample(self, t: float, x: float, y: float) -> bool:
        """Add a valid gaze sample. Returns whether the race may have ended."""
        self.trace.add(t, x, y)
        self._eye.add_sample(t, x, y)
        may_have_ended = t >= self.horizon_s
        for watch, add_sample in self._gaze_watches:
            if add_sample(t, x, y):
                self._decided(watch)
                may_have_ended = True
        return may_have_ended

    @property
    def steady(self) -> bool:
        """Whether no watch on gaze is part of the way to a verdict."""
        for watch, _ in self._gaze_watches:
            if watch.frame or not (watch.eye and watch.eye.steady):
                return False
        return True

    @property
    def about_to_cross(self) -> bool:
        """Whether the next gaze sample may confirm a crossing."""
        for watch, _ in self._gaze_watches:
            if type(watch.eye) is Crossing and watch.eye.under_way:
                return True
        return False

    def skim(self, t: Samples, x: Samples, y: Samples, acceptable: Samples) -> int:
        """While `steady`, take the first samples at once, and return how many.

        It takes those that are `acceptable` and can change nothing, except the last, which is left
        for `add_gaze_sample`.
        """
        acceptable &= t < self.horizon_s
        for watch, _ in self._gaze_watches:
            acceptable &= watch.eye and watch.eye.stays_steady(x, y)
        count = int(acceptable.argmin())
        count = max(0, (len(acceptable) if acceptable[count] else count) - 1)
        self.trace.add_many(t[:count], x[:count], y[:count])
        self._eye.skim(x[:count], y[:count])
        return count

    def _decided(self, watch: Watch) -> None:
        assert watch.eye is not None
        watch.time_s = watch.eye.time_s
        if isinstance(watch.eye, Entry):
            watch.place = watch.eye.x_deg, watch.eye.y_deg
        self._gaze_watches = [each for each in self._gaze_watches if each[0] is not watch]

    def add_report(self, signal: Touch | Position | Reading | KeyPress) -> None:
        """Add a report from an input, a key, or any pointer but the eye."""
        report: Touch | float
        match signal:
            case Touch():
                name, report = str(TOUCH.name), signal
            case Position(name, t, x, y):
                report = Touch(t, "move", x, y, nan, nan)
            case Reading(name, _, report):
                pass
            case KeyPress(key, t):
                self._presses_s.get(KEY_PREFIX + key, []).append(t)
                return
        history, late_s = self._histories[name], self._clock.now - signal.time_s
        if self._clock.row is None:
            del history[:-LOOK_BACK]
            self._next_touch = len(self._histories[TOUCH.name]) + (name == TOUCH.name)
        elif name in self._devices_used and late_s > self._lags_s.get(name, inf) + _INSTANT_S:
            self._faults.invalidate_attempt(name, f"its news came {1000 * late_s:.0f} ms late")
        history.append((signal.time_s, report))

    def position(self, pointer: str) -> ev.Point | None:
        """Where a pointer now is. None while the eye is lost, or no finger is down."""
        if POINTERS[pointer].is_eye:
            x, y = self.trace.samples[-2:] or (nan, nan)
            return (x, y) if x == x else None
        self._devices_used.add(pointer)
        return self.cursor(pointer)

    def cursor(self, pointer: str) -> ev.Point | None:
        """As `position`, for the display. It changes nothing, since a replay has no display."""
        report: Touch = self._histories[pointer][-1][1]
        return None if report.kind == "up" else report[2:4]

    def last_seen(self, pointer: str, t: float) -> ev.Point:
        """A pointer's last valid position up to a time, or the centre if it has had none."""
        if POINTERS[pointer].is_eye:
            return self.trace.last_seen(t)
        self._devices_used.add(pointer)
        history = self._histories[pointer]
        report: Touch = history[max(0, bisect(history, t, key=itemgetter(0)) - 1)][1]
        return report[2:4]

    def value(self, name: str) -> float:
        """An input's latest reading."""
        self._devices_used.add(name)
        return float(self._histories[name][-1][1])

    def movement_start(self, device: str, start_s: float, time_s: float) -> float | None:
        """When the movement began that met a wait of the last attempt, at `time_s`."""
        kind = POINTERS.get(device)
        if kind is None or not kind.streams or device in self._inputs:
            return time_s
        if not kind.is_eye:
            path = [(t, each.x_deg, each.y_deg) for t, each in self._last_histories[device]]
            return movement_onset(path, start_s, time_s)
        if self._eye.rate_hz:
            return self.trace.onset(start_s, time_s)
        return self.trace.departure(time_s - 1e-6)

    def end_attempt(self) -> None:
        """Drop the attempt's watches and reports, and keep only each device's present state."""
        self._last_histories = self._histories
        self._histories = {name: each[-LOOK_BACK:] for name, each in self._histories.items()}
        self._presses_s = {}
        self._gaze_watches, self.horizon_s = [], inf
        self._devices_used.clear()
        self._next_touch = len(self._histories[TOUCH.name])

    async def race(self, watches: Sequence[Watch], until_s: float, leave_s: float) -> Verdict:
        """Wait for the earliest verdict up to `until_s` to be final, or for the rig to fail.

        It is final once every other watch has been judged up to its stamp. If there is no verdict
        yet by `leave_s`, the race is left undecided, and a later one takes up its guards.
        """
        clock, faults = self._clock, self._faults
        self._begin(watches)
        self.awaits_touch = any(each.awaits_press for each in watches)
        resting = self._resting_pointers(watches)
        winner = None
        while not faults.failed:
            again_s = self._repeat_reports(resting) if resting else inf
            winner = self._earliest(watches, until_s)
            time_s = winner.time_s if winner else until_s
            if leave_s < inf and not winner:
                if clock.now >= leave_s:
                    break
                await clock.next_input(min(leave_s, again_s))
            elif (due_s := self._final_at(watches, time_s, winner)) > clock.now:
                await clock.next_input(min(due_s, again_s))
            else:
                for watch in watches:
                    watch.clear_s = time_s
                break
        if winner and isinstance(winner.reports, KeyWatcher):
            del winner.reports.presses_s[0]
        elif winner and winner.frame and winner.place:
            winner.place = winner.frame.on_screen(winner.time_s, *winner.place)
        self._gaze_watches = [each for each in self._gaze_watches if each[0].otherwise]
        self.horizon_s = inf
        self.awaits_touch = False
        samples = self.trace.samples
        if len(samples) > 3 and any(watch.eye for watch in watches):
            return Verdict(winner, samples[-3], graced=samples[-6] > until_s)
        return Verdict(winner, clock.now, graced=any(w.pointer is not TOUCH for w in watches))

    def _resting_pointers(self, watches: Sequence[Watch]) -> list[Reports]:
        """The reports of each pointer that a window could leave or reach while it says nothing."""
        pointers = (each.pointer for each in watches if each.frame and each.frame.moves)
        return [self._histories[kind.name] for kind in pointers if kind and not kind.streams]

    def _repeat_reports(self, histories: list[Reports]) -> float:
        """Report that these pointers are still where they were. Returns when to do so again."""
        now = self._clock.now
        for history in histories:
            t, report = history[-1]
            if now >= t + _REJUDGE_S:
                history.append((now, report._replace(kind="up" if report.kind == "up" else "move")))
        return min(history[-1][0] for history in histories) + _REJUDGE_S

    def _begin(self, watches: Sequence[Watch]) -> None:
        self._gaze_watches = []
        for watch in watches:
            device = watch.condition.device
            self._devices_used.add(device)
            if watch.pointer is GAZE:
                self._begin_gaze(watch)
            elif device.startswith(KEY_PREFIX):
                watch.reports = KeyWatcher(watch, self._presses_s.setdefault(device, []))
            elif not watch.reports:
                watch.reports = ReportWatcher(watch, self._histories[device])

    def _begin_gaze(self, watch: Watch) -> None:
        """Watch gaze. A new watcher first gets the samples between its start time and now."""
        if watch.time_s < inf:
            return
        samples, target, start_s = self.trace.samples, watch.condition.target, watch.start_s
        assert target is not None
        first = len(samples) if watch.eye else self.trace.after(start_s - _INSTANT_S)
        if isinstance(watch.eye, Exit):
            watch.eye.others = watch.others
        elif watch.condition.test == "crosses":
            watch.eye = Crossing(target, start_s, needed=2 if self._eye.rate_hz else 1)
            first = max(0, first - 3 * LOOK_BACK)
        elif watch.otherwise or watch.condition.test == "leaves":
            watch.eye = Exit(self._eye, target, watch.others, start_s, watch.blink_grace_s)
        else:
            watch.eye = Entry(self._eye, target, start_s, watch.fresh)
        rule, frame = watch.eye.add_sample, watch.frame
        add: _AddSample = (lambda t, x, y: rule(t, *frame.sample(t, x, y))) if frame else rule
        self._gaze_watches.append((watch, add))
        for i in range(first, len(samples), 3):
            if add(*samples[i : i + 3]):
                self._decided(watch)
                return

    def _earliest(self, watches: Sequence[Watch], until_s: float) -> Watch | None:
        """The watch that was met first. In a tie a guard wins, and then a timeout."""
        winner = None
        for watch in watches:
            if watch.reports:
                watch.reports.update()
            t = watch.time_s
            if t == inf or t > watch.end_s or t > until_s:
                continue
            in_time = watch.otherwise or t < until_s or t == watch.start_s
            if in_time and (winner is None or t < winner.time_s):  # guards are listed first
                winner = watch
        if self._next_touch < len(self._histories[TOUCH.name]):
            self._log_misses(watches, winner.time_s if winner else until_s)
        return winner

    def _log_misses(self, watches: Sequence[Watch], until_s: float) -> None:
        entries = [each for each in watches if each.awaits_press]
        history = self._histories[TOUCH.name]
        while (
            entries and self._next_touch < len(history) and history[self._next_touch][0] < until_s
        ):
            t, touch = history[self._next_touch]
            self._next_touch += 1
            if touch.kind == "down" and t > entries[0].start_s:
                self._clock.emit(ev.Miss(t, round(touch.x_deg, 3), round(touch.y_deg, 3)))

    def _final_at(self, watches: Sequence[Watch], time_s: float, winner: Watch | None) -> float:
        """When no earlier verdict can still arrive. Infinity while more gaze is needed."""
        self.horizon_s = inf
        due_s = -inf if winner else time_s
        for watch in watches:
            device = watch.condition.device
            eye = watch.eye
            up_to_s = min(time_s, watch.end_s)
            if watch.pointer is OPERATOR or isinstance(watch.reports, KeyWatcher):
                continue  # these are stamped as they arrive
            if eye is None:
                if self._histories[device][-1][0] < up_to_s:
                    shared = any(each.condition.device != device for each in watches)
                    due_s = max(due_s, up_to_s + self._lags_s.get(device, _TOUCH_LAG_S * shared))
            elif watch.time_s == inf:
                if winner and not winner.eye:  # a tie with another device must be seen
                    up_to_s += _INSTANT_S
                if eye.clear_until < up_to_s or (eye.clear_until == up_to_s and eye.due < inf):
                    self.horizon_s = min(self.horizon_s, up_to_s)
                    due_s = inf
        return due_s


def movement_onset(
    path: Sequence[tuple[float, float, float]], start_s: float, arrival_s: float
) -> float | None:
    """When a hand's speed last rose through 5% of its peak, before it first reached half of it.

    `path` has each sample's t, x and y. None if the hand was moving at `start_s`, or never was.
    """
    t, x, y = np.array(path).T
    times = np.arange(start_s, np.clip(t[-1], start_s, arrival_s + _AFTER_S), _STEP_S)
    before, after = (np.interp(times + by, t, x + 1j * y) for by in (-_SMOOTHING_S, _SMOOTHING_S))
    speed = abs(after - before)
    if arrival_s <= start_s or not speed.any():
        return None
    fast = np.argmax(speed >= speed.max() / 2)
    (slow,) = np.nonzero(speed[:fast] < _SHARE_OF_PEAK * speed.max())
    return float(times[slow[-1] + 1]) if len(slow) and times[slow[-1]] < arrival_s else None
