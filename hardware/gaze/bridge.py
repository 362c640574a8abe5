"""A process that reads a tracker in its own protocol, and publishes it on LSL."""

import os
import signal
import sys
import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

from hardware import lsl
from hardware.child import spawn
from hardware.clock import now
from hardware.errors import DeviceError
from hardware.gaze.config import GazeConfig
from hardware.gaze.stamps import OwnClock

LABELS = (
    *("left_x", "left_y", "right_x", "right_y", "left_pupil", "right_pupil"),
    *("tracker_s", "frame", "lost_frames"),
)
_START_S = 30.0
_RETRY_S = 0.2
_LONGEST_LOSS_S = 1.0
_DISCONNECT_S = 8.0
"""The longest that disconnecting from a tracker takes: OpenIris may answer only once a second."""


class EyeFrame(NamedTuple):
    """One picture of the eyes. Each eye is x, y and pupil size, with NaN for what is not seen."""

    number: int
    tracker_s: float
    left: tuple[float, float, float]
    right: tuple[float, float, float]


Connect = Callable[[], Generator[EyeFrame | None, None, None]]
"""Connects to a tracker and yields its frames, or None while it waits, until a `DeviceError`."""


class Bridge:
    """The handle of a running bridge. Make it on a thread that outlives it."""

    def __init__(self, config: GazeConfig, connect: Connect) -> None:
        self.source_id = config.source_id or f"choicerig-{config.driver}-{os.getpid()}"
        config = config.model_copy(update={"source_id": self.source_id})
        self._spawn = partial(spawn, _serve, connect, config, lsl.current(), grace_s=_DISCONNECT_S)
        self._child = self._spawn()
        pipe = self._child.pipe
        try:
            problem = pipe.recv() if pipe.poll(_START_S) else "got no answer from the tracker."
        except EOFError:
            problem = "crashed: see the error above."
        if problem:
            self.close()
            raise DeviceError(f"The {config.driver} bridge to {config.host} {problem}")

    def restart_if_dead(self) -> None:
        """Start the process again, if it has died."""
        if not self._child.process.is_alive():
            self._child = self._spawn()

    def close(self) -> None:
        """Disconnect from the tracker, and end the process."""
        self._child.pipe.close()
        self._child.stop(wait_s=_DISCONNECT_S)


def _serve(pipe: Connection, connect: Connect, config: GazeConfig, settings: lsl.LslConfig) -> None:
    for each in signal.Signals:
        if each.name in ("SIGTERM", "SIGHUP"):  # so that the tracker is disconnected cleanly
            signal.signal(each, lambda *_: sys.exit())
    lsl.configure(settings)
    pylsl = lsl.library()
    info = pylsl.StreamInfo(config.driver, "Gaze", len(LABELS), 0, "double64", config.source_id)
    info.set_channel_labels(list(LABELS))
    push = pylsl.StreamOutlet(info).push_sample
    reported = False
    lost = 0
    check_s = 0.0
    while not pipe.poll():  # nothing is sent to a bridge, so its pipe is ready only once closed
        clock, last = OwnClock(), None
        try:
            with closing(connect()) as stream:
                for frame in stream:
                    arrived_s = now()
                    if frame and not (last and frame.number == last.number):
                        if last and 0 < frame.tracker_s - last.tracker_s < _LONGEST_LOSS_S:
                            lost += max(0, frame.number - last.number - 1)
                        number, tracker_s, left, right = last = frame
                        push(
                            [*left[:2], *right[:2], left[2], right[2], tracker_s, number, lost],
                            clock.place(tracker_s, arrived_s) - config.delay_ms / 1000,
                        )
                    if arrived_s >= check_s:
                        if pipe.poll():
                            return
                        check_s = arrived_s + _RETRY_S / 2
                        if not reported:
                            pipe.send("")
                            reported = True
        except DeviceError as error:
            if not reported:
                pipe.send(str(error))
                reported = True
        time.sleep(_RETRY_S)
