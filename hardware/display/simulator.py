"""A display with no window, which flips at the configured rate."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from queue import Empty, SimpleQueue

from hardware.clock import now
from hardware.display import Display
from hardware.display.checks import check_drawable
from hardware.display.config import ScreenConfig
from hardware.display.frames import FrameClock
from hardware.display.loading import decode, sources_of
from hardware.display.movies import MovieReader
from hardware.display.pictures import PixelSource
from hardware.readers import start_reader
from hardware.scene import Scene, Stimulus, next_slides, onsets
from hardware.signals import Emit


@lru_cache(4096)
def _check_source(source: PixelSource) -> None:
    if source.stimulus.shape != "picture" and isinstance(decoded := decode(source), MovieReader):
        decoded.close()


class SimulatedDisplay(Display):
    """A display that refuses the stimuli that a window would refuse, and draws none."""

    def __init__(self, config: ScreenConfig) -> None:
        self.refresh_hz = config.refresh_hz
        self._config = config
        self._asked: SimpleQueue[tuple[int, Scene, float] | None] = SimpleQueue()
        self._closed = threading.Event()

    def start(self, emit: Emit) -> None:
        start_reader("display", lambda: self._run(emit), emit)

    def preload(self, stimuli: Iterable[Stimulus]) -> None:
        for stimulus in stimuli:
            check_drawable((stimulus,), self._config)
            for source in sources_of(stimulus, self._config):
                _check_source(source)

    def show(self, scene_id: int, scene: Scene) -> None:
        self._asked.put((scene_id, scene, now()))

    def close(self) -> None:
        self._closed.set()
        self._asked.put(None)

    def _run(self, emit: Emit) -> None:
        frames = FrameClock(self.refresh_hz)
        began: dict[object, float] = {}
        scene: Scene = ()
        scene_id, from_s, period_s, asked = 0, 0.0, 1 / self.refresh_hz, None
        while True:
            slides = next_slides(scene_id, scene, began, from_s, self.refresh_hz)
            with suppress(Empty):
                limit_s = max(0.0, slides[0].time_s - now()) if slides else None
                asked = asked or self._asked.get(timeout=limit_s)
            if self._closed.wait(max(0.0, frames.next_refresh_s() - now()) if asked else 0):
                return
            if slides and slides[0].time_s <= now() - (period_s / 2 if asked else 0):
                from_s = slides[0].time_s + period_s
                frames.flipped(scene_id, slides[0].time_s, slides[0].time_s)
                for each in slides:
                    emit(each)
            elif asked:
                (scene_id, scene, asked_s), from_s, asked = asked, now(), None
                began = onsets(began, scene, from_s)
                emit(frames.flipped(scene_id, asked_s, from_s))
