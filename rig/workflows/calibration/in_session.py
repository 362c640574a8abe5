"""Recalibrate the eye while a session is paused.

Targets and rewards go through the engine, so they are journalled, capped and replayed. Raw gaze is
read back from the session's file, so the threads that decide do nothing extra.
"""

import logging
from functools import partial
from pathlib import Path

from hardware.planemap import PlaneMap, Point
from rig import events as ev
from rig.engine.inputs import CalibrationResult, CalibrationTarget, Operator
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.runtime.control import Control
from rig.session import samples
from rig.subjects.registry import Subject
from rig.workflows.calibration import pointer
from rig.workflows.calibration.calibrator import Calibrator, WindowLink
from rig.workflows.calibration.points import shifted
from rig.workflows.calibration.procedure import Procedure

_OPTIONS = pointer.CalibrationOptions(points=9, repeats=1, size_deg=0.5)


class Recalibration:
    """Follows a run's events, and takes a calibration whenever the engine has agreed to one."""

    def __init__(self, setup: Setup, control: Control, folder: Path, run: int) -> None:
        self._rig, self._control, self._subject = setup.rig, control, Subject(folder.parent)
        self._title = f"Eye calibration of {setup.subject} on {setup.rig.name}"
        self._file = samples.path(folder, "gaze", run)
        self._calibrator: Calibrator | None = None
        self._wanted = False
        self._samples_read = 0
        self._target_scene: int | None = None
        self._flowing = False

    def watch(self, event: ev.Event) -> None:
        procedure = self._calibrator.procedure if self._calibrator else None
        match event:
            case ev.Command(action="calibrate", refused=""):
                self._wanted = True
            case ev.Reward() | ev.Delivered():
                self._flowing = isinstance(event, ev.Reward)
                if procedure and isinstance(event, ev.Delivered) and event.status == "confirmed":
                    procedure.given_ml += event.ml
            case ev.Show():
                self._target_scene = event.scene if event.stimuli else None
            case ev.Flipped() if procedure and event.scene == self._target_scene:
                procedure.shown(event.t)
            case ev.Command(action="reward") if procedure and event.refused:
                procedure.messages.append(f"No reward: {event.refused}.")
            case ev.Alarm() if procedure:
                procedure.messages.append(f"ALARM: {event.detail}")

    def step(self) -> None:
        """Bring the calibration up to the present. No failure of it can stop the session."""
        if not self._wanted or self._control.finished:
            return
        try:
            calibrator = self._calibrator = self._calibrator or self._begin()
            records = samples.mapped(self._file)[self._samples_read :]
            self._samples_read += len(records)
            for t, raw in zip(records["t"].tolist(), records["raw"].tolist(), strict=True):
                calibrator.procedure.samples.append((t, *self._decode(raw)))
            if not calibrator.step(self._control.time_s, flowing=self._flowing):
                return
            points = calibrator.procedure.points
            path = pointer.save_points(self._rig, points, self._subject)
            plane = points.result().model_dump(mode="json")
            result = CalibrationResult(f"Calibrated, as {path.name}. {points.error_line()}", plane)
        except UserError as error:
            result = CalibrationResult(str(error))
        except Exception as error:
            logging.getLogger(__name__).info("The calibration failed", exc_info=True)
            result = CalibrationResult(f"The calibration failed, and nothing was saved: {error}")
        self.close()
        self._control.feed(result)

    def _begin(self) -> Calibrator:
        control = self._control
        assert control.devices.gaze is not None
        self._decode = control.devices.gaze.decoder(None)
        self._samples_read = len(samples.mapped(self._file))
        in_use, offset_deg = control.eye_calibration
        guess = shifted(in_use or PlaneMap(), (0.0, 0.0), offset_deg)
        plan = pointer.eye_plan(self._rig, _OPTIONS, guess)
        window = WindowLink(self._rig, self._title, plan)
        give = partial(control.feed, Operator("reward"))  # a refusal comes back as an event
        return Calibrator(Procedure(plan), self._show, give, window)

    def _show(self, place: Point | None) -> None:
        self._target_scene = None
        self._control.feed(CalibrationTarget(place, _OPTIONS.size_deg))

    def close(self) -> None:
        if self._calibrator and self._calibrator.window:
            self._calibrator.window.close()
        self._calibrator, self._wanted = None, False
