"""Calibrate the joystick: the operator lets it rest, and then holds it at each of four stops."""

import time
from collections import deque
from contextlib import closing
from math import dist
from pathlib import Path

import numpy as np

from hardware import lsl
from hardware.errors import DeviceError
from hardware.joystick import Joystick, JoystickMap
from hardware.lsl_inputs import LslInputs
from hardware.planemap import Point, fit_plane
from hardware.signals import Link, Reading, Signal
from hardware.wired import open_device
from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.subjects.calibration_store import CalibrationStore
from rig.workflows.calibration import prompts

_STEPS = {
    "Let the stick rest": (0, 0),
    "Hold it as far right as it goes": (1, 0),
    "Hold it as far up (away from the animal) as it goes": (0, 1),
    "Hold it as far left as it goes": (-1, 0),
    "Hold it as far down as it goes": (0, -1),
}
_READ_S = 0.3
_MOST_ERROR, _MOST_NOISE = 0.25, 0.05
"""As shares of the stick's reach."""
_SPARE_TRAVEL = 1.15


def calibrate_joystick(rig: RigFile, reach_deg: float) -> Path:
    """Store a map that puts the stick's rest at the centre, and its stops `reach_deg` out."""
    assert rig.joystick is not None
    lsl.configure(rig.lsl)
    axes = {name: rig.inputs[name] for name in rig.joystick.axes}
    on_board = axes[rig.joystick.x].pin
    device = open_device(rig, rig.board_name, {}, None) if on_board else LslInputs(axes)
    heard: deque[Signal] = deque(maxlen=20_000)
    held = []
    with closing(device):
        device.start(heard.append)
        for step in _STEPS:
            if prompts.line(step + prompts.PRESS_ENTER) is None:
                raise UserError("The input ended, so nothing was saved.")
            heard.clear()
            time.sleep(_READ_S)
            held.append(_levels(Joystick(rig.joystick, None), heard.copy()))
    targets = [(reach_deg * x, reach_deg * y) for x, y in _STEPS.values()]
    calibration = _fit(held, targets, reach_deg)
    print(f"The stops are within {max(calibration.errors_deg):.1f} degrees of {reach_deg:g}.")
    readings = [(*to, *np.median(raw, 0).tolist()) for to, raw in zip(targets, held, strict=True)]
    return CalibrationStore(rig, "joystick").save(calibration, readings)


def _levels(uncalibrated: Joystick, heard: deque[Signal]) -> np.ndarray:
    """Rows of the two axes' levels."""
    samples = (uncalibrated.take(each) for each in heard if isinstance(each, Reading))
    levels = [(each.x_deg, each.y_deg) for each in samples if each]
    lost = [each.detail for each in heard if isinstance(each, Link) and not each.up]
    if lost or not levels:
        why = lost[0] if lost else "no samples arrive"
        raise DeviceError(f"The joystick was lost: {why}. Check it with `choicerig check`.")
    return np.array(levels)


def _fit(held: list[np.ndarray], targets: list[Point], reach_deg: float) -> JoystickMap:
    levels = np.array([np.median(each, axis=0) for each in held])
    rest = levels[0]
    plane = fit_plane(levels.tolist(), targets, tangent=False)
    weights = np.array([plane.x[:2], plane.y[:2]])
    # Exactly, since every reach starts from the rest.
    x, y = np.column_stack([weights, -weights @ rest]).tolist()
    errors = [dist(weights @ (raw - rest), to) for raw, to in zip(levels, targets, strict=True)]
    noise_deg = max((each @ weights.T).std(axis=0).max() for each in held)
    if max(errors) > _MOST_ERROR * reach_deg or noise_deg > _MOST_NOISE * reach_deg:
        raise DeviceError(
            "The readings did not follow the stick steadily to its four stops, so nothing was "
            "saved. Check both axes' wiring, and hold the stick still until the next prompt."
        )
    right, up, left, down = np.abs(levels[1:] - rest)
    corner = _SPARE_TRAVEL * (np.maximum(left, right) + np.maximum(up, down))
    limits = np.column_stack([rest - corner, rest + corner]).tolist()
    return JoystickMap(x=x, y=y, errors_deg=tuple(errors), limits=limits)
