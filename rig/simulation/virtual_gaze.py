"""The simulated tracker in virtual time, with the gaze driver's own steps in place of LSL."""

from collections import deque
from collections.abc import Sequence
from math import ceil, floor, inf

import numpy as np

from hardware.gaze.cleaning import Cleaner
from hardware.gaze.profiles import decoder, pupil_channels
from hardware.gaze.stamps import OwnClock, SharedClock
from rig import events as ev
from rig.config.rigfile import RigFile
from rig.engine.engine import Engine
from rig.engine.gaze_rules import REST_S
from rig.session.recorder import Recorder
from rig.simulation.animal import Animal
from rig.simulation.eye import pupil_mm
from rig.simulation.faults import Fault
from rig.simulation.tracker import Sample, Tracker, channel_labels

_MOST_AT_ONCE = 2000


class VirtualGaze:
    """`now` is when the latest sample arrived. Each fault's time counts from `began_s`."""

    def __init__(
        self,
        rig: RigFile,
        animal: Animal,
        recorder: Recorder,
        began_s: float,
        faults: Sequence[Fault] = (),
    ) -> None:
        config, labels = rig.gaze, channel_labels(rig)
        assert config is not None
        self._animal, self._rate_hz, self.now = animal, config.rate_hz, began_s
        self._recorder, self._file = recorder, recorder.files["gaze"]
        self._frame = floor(began_s * config.rate_hz) + 1
        self._tracker = Tracker(rig, animal, began_s)
        self._faults = deque(each._replace(at_s=began_s + each.at_s) for each in sorted(faults))
        self.flawless = not (faults or rig.simulation.model_dump(exclude_defaults=True))
        self._decode = decoder(config, rig.screen, labels, "f8")
        pupils = pupil_channels(config, rig.screen, labels)
        self._clean = Cleaner(rig.screen, config.rate_hz, pupils).clean
        self._place = (OwnClock() if config.own_clock else SharedClock()).place
        self._sent: deque[Sample] = deque()

    def run(self, until_s: float, engine: Engine) -> bool:
        """Hand over each sample before `until_s`, but stop at one that decides something."""
        if not self.flawless:
            return self._run_with_flaws(until_s, engine)
        animal, rate_hz, decided = self._animal, self._rate_hz, False
        while not decided and (t := self._frame / rate_hz) < until_s:
            if t >= animal.next_s:
                animal.advance(t)
            # Samples that are made for after a decision go to waste.
            likely_end_s = max(engine.judge.horizon_s, t) + 2 / rate_hz
            if t < animal.eye.lands_s:
                likely_end_s = min(likely_end_s, animal.eye.lands_s + 2 * REST_S)
            count = min(_MOST_AT_ONCE, (min(until_s, animal.next_s, likely_end_s) - t) * rate_hz)
            decided = self._hand_over(max(1, ceil(count - 1e-6)), engine)
        self.now = (self._frame - 1) / rate_hz
        return decided

    def _hand_over(self, count: int, engine: Engine) -> bool:
        """The same for this many samples, during which the eye begins no move."""
        eye, samples = self._animal.eye, np.empty((4, count))
        samples[:2] = np.arange(self._frame, self._frame + count, 1.0) / self._rate_hz
        samples[2:] = eye.samples(samples[0]).astype("f4")
        taken, decided = engine.gaze_many(samples)
        _, t, x, y = samples[:, :taken]
        pupil, shut = pupil_mm(t), np.isnan(x)
        pupil[shut] = np.nan
        self._file.add_many(t, t, x, y, (x, y, pupil))
        self._frame += taken
        eye.noise.used += taken - int(np.count_nonzero(shut))
        return decided

    def _run_with_flaws(self, until_s: float, engine: Engine) -> bool:
        sent, faults, keep = self._sent, self._faults, self._file.add
        while True:
            while sent:
                stamp, raw = sent.popleft()
                t = self._place(stamp, self.now)
                x, y = keep(t, self.now, *self._clean(*self._decode(raw), raw), raw)
                if engine.gaze(self.now, t, x, y):
                    return True
            if (t := self._frame / self._rate_hz) >= until_s:
                return False
            while (faults[0].at_s if faults else inf) <= t:
                _, kind, for_s = faults.popleft()
                self._recorder.write([ev.FaultInjected(t, kind, for_s)])
                self._tracker.inject(kind, t, for_s)
            self._frame, self.now = self._frame + 1, t
            sent += self._tracker.capture_frame(t)
