"""An EyeLink's samples, through SR Research's pylink."""

import io
import time
from collections.abc import Generator, Iterator
from contextlib import redirect_stdout, suppress
from itertools import pairwise
from math import nan
from typing import Any

from hardware.clock import now
from hardware.display.config import ScreenConfig
from hardware.errors import DeviceError
from hardware.gaze.bridge import EyeFrame
from hardware.gaze.config import GazeConfig

_SAMPLE = 200
_MISSING = -32768
_HALF_MS_LATER = 0x0002
"""The flag of every other sample at 2000 Hz, since times are in whole milliseconds."""
_POLL_S = 0.0002
_TIMEOUT_S = 1.5
_UNATTENDED = 1 | 4 | 16384
"""The flags of the modes offline, recording and disconnected. Any other is the operator's."""
_STAMPS_FOR_RATE = 8


def frames(config: GazeConfig, screen: ScreenConfig) -> Generator[EyeFrame | None, None, None]:
    """Read an EyeLink, in screen pixels or for `pupil_cr` the camera's units. Both are y down."""
    try:
        with redirect_stdout(io.StringIO()):  # it prints its version
            import pylink

        connect = pylink.EyeLink
    except (ImportError, AttributeError):
        raise DeviceError(
            "needs SR Research's library. Run `pip install sr-research-pylink`, "
            "after `pip uninstall pylink` if that unrelated package is installed."
        ) from None
    width, height = screen.size_px
    try:
        tracker = connect(config.host)
        try:
            tracker.setOfflineMode()
            tracker.sendCommand(f"screen_pixel_coords = 0 0 {width - 1} {height - 1}")
            tracker.sendCommand("link_sample_data = LEFT,RIGHT,GAZE,PUPIL,AREA,STATUS")
            if code := tracker.startRecording(1, 1, 1, 0):
                raise RuntimeError(f"recording did not start, with code {code}")
            yield from _samples(tracker, raw=config.profile == "pupil_cr")
        finally:
            for step in (tracker.stopRecording, tracker.close):
                with suppress(RuntimeError):  # the link may be what failed
                    step()
    except RuntimeError as error:
        raise DeviceError(
            f"gets no samples ({str(error).strip()}). Start the EyeLink host program, close any "
            "other program that is connected to it, and check [gaze] host and the cable."
        ) from None


def _samples(tracker: Any, *, raw: bool) -> Iterator[EyeFrame | None]:
    """Yield samples. Their rate is measured: the host may state none, or Camera Setup change it."""
    stamps: set[float] = set()
    period_ms = 0.0
    heard_s = now()
    while now() - heard_s < _TIMEOUT_S:
        kind = tracker.getNextData()
        if kind == _SAMPLE:
            sample, heard_s = tracker.getFloatData(), now()
            ms = sample.getTime()
            if ms % 1 == 0 and sample.getFlags() & _HALF_MS_LATER:
                ms += 0.5
            if len(stamps) < _STAMPS_FOR_RATE:
                stamps.add(ms)
                period_ms = min((b - a for a, b in pairwise(sorted(stamps))), default=0.0)
                continue
            left, right = _measure(sample.getLeftEye(), raw), _measure(sample.getRightEye(), raw)
            yield EyeFrame(int(ms // period_ms), ms / 1000, left, right)
        elif not kind:
            time.sleep(_POLL_S)
            if now() - heard_s > _TIMEOUT_S / 2 and not tracker.getCurrentMode() & _UNATTENDED:
                stamps, heard_s = set(), now()
                yield None
    raise RuntimeError(f"none came for {_TIMEOUT_S:g} s")


def _measure(eye: Any, raw: bool) -> tuple[float, float, float]:
    if eye is None or (size := eye.getPupilSize()) <= 0:
        return nan, nan, nan
    x, y = eye.getRawPupil() if raw else eye.getGaze()
    return (nan, nan, size) if _MISSING in (x, y) else (x, y, size)
