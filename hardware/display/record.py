"""What each flip of a moving scene showed: its frames, its places and its slides."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hardware.scene import Point, Scene, SlideShow, onsets
from hardware.signals import DisplaySignal, Flip, FramesDrawn, SlideDropped, SlideOnset

_REPORT_S = 0.5
"""The flips of a moving scene are reported together, this often and as it ends."""


class Drawing(NamedTuple):
    """What is ready for the next flip. `frames` and `places` go by the index in the scene."""

    frames: list[int]
    places: dict[int, Point]
    late: bool
    """Whether a movie had no new frame for it, which counts as a dropped one."""


class FrameRecord:
    """Knows which frame each stimulus is on, and reports each flip to `send`."""

    def __init__(self, send: Callable[[DisplaySignal], None]) -> None:
        self._send = send
        self._scene: Scene = ()
        self._drawn = FramesDrawn(0, [], {}, {})
        """The scene's flips that have yet to be reported."""
        self._refresh = 0
        self._slide_frames: dict[object, int] = {}
        """The frame that is on the screen, of each slide show."""
        self.onsets: dict[object, int] = {}
        """The refresh on which each stimulus that is moving began."""

    def frames(self, scene: Scene, refresh: int) -> list[int]:
        """The frame that each stimulus is due to show on a refresh."""
        return [refresh - self.onsets.get(each.identity, refresh) for each in scene]

    def new_slides(self, scene: Scene, frames: Sequence[int]) -> Iterator[tuple[str, int]]:
        """The name and number of each slide that these frames would bring on."""
        for each, frame in zip(scene, frames, strict=True):
            if isinstance(each, SlideShow) and (slide := each.slide_at(frame)) is not None:
                before = self._slide_frames.get(each.identity)
                if before is None or each.slide_at(before) != slide:
                    yield each.name, slide

    def new_scene(self, scene: Scene, flip: Flip, refresh: int, drawing: Drawing) -> None:
        """Record a scene's first flip. All that is known of the last scene goes out before it."""
        self._report_drops(scene, flip.time_s, refresh, drawing.frames)
        self._report(flip.scene)
        self._send(flip)
        self._scene, self.onsets = scene, onsets(self.onsets, scene, refresh)
        self._add(flip.time_s, refresh, drawing)

    def redrawn(self, time_s: float, refresh: int, drawing: Drawing) -> None:
        """Record a later flip of the scene."""
        self._report_drops(self._scene, time_s, refresh, drawing.frames)
        self._add(time_s, refresh, drawing)

    def _add(self, time_s: float, refresh: int, drawing: Drawing) -> None:
        drawn = self._drawn
        for name, slide in self.new_slides(self._scene, drawing.frames):
            self._send(SlideOnset(drawn.scene, name, slide, time_s))
        self._refresh, self._slide_frames = refresh, _slide_frames(self._scene, drawing.frames)
        if not self.onsets:
            return
        drawn.times_s.append(time_s)
        for index, each in enumerate(self._scene):
            if each.moves:
                drawn.frames.setdefault(index, []).append(drawing.frames[index])
        for index, (x, y) in drawing.places.items():
            drawn.places.setdefault(index, []).append((round(x, 4), round(y, 4)))
        if time_s >= drawn.times_s[0] + _REPORT_S:
            self._report(drawn.scene)

    def _report(self, next_scene_id: int) -> None:
        if self._drawn.times_s:
            self._send(self._drawn)
        self._drawn = FramesDrawn(next_scene_id, [], {}, {})

    def _report_drops(self, scene: Scene, time_s: float, refresh: int, frames: list[int]) -> None:
        """Charge each missed refresh to the slide that was due, and to one that stayed instead.

        So a slide with no charge had exactly its frames.
        """
        shown = _slide_frames(scene, frames)
        for show in (each for each in self._scene if isinstance(each, SlideShow)):
            onset, held = self.onsets[show.identity], self._slide_frames[show.identity]
            wrong = [(due, held) for due in range(self._refresh + 1 - onset, refresh - onset)]
            late = shown.get(show.identity, refresh - onset)  # it was drawn for an earlier refresh
            if show.slide_at(late) != show.slide_at(refresh - onset):
                wrong.append((refresh - onset, late))
            hits = Counter(
                slide
                for due, up in wrong
                for slide in {due // show.period_frames, show.slide_at(up)}
                if slide is not None and slide < len(show.slides)
            )
            for slide, count in sorted(hits.items()):
                self._send(SlideDropped(self._drawn.scene, show.name, slide, time_s, count))


def _slide_frames(scene: Scene, frames: Sequence[int]) -> dict[object, int]:
    pairs = zip(scene, frames, strict=True)
    return {each.identity: frame for each, frame in pairs if isinstance(each, SlideShow)}
