"""Scenes, and the kinds of stimulus that change with each frame. Frames count from 0."""

import hashlib
import operator
from collections.abc import Iterable, Mapping, Sequence
from math import ceil, cos, nan, radians, sin, sqrt
from typing import TYPE_CHECKING, TypeVar

from msgspec import msgpack

from hardware.signals import SlideOnset
from hardware.stimulus import Point as Point
from hardware.stimulus import Shape
from hardware.stimulus import Stimulus as Stimulus

if TYPE_CHECKING:
    import numpy as np

Time = TypeVar("Time")
_MOST_DOTS_PER_S = 1_200_000


class Dots(Stimulus, frozen=True, kw_only=True, tag="dots"):
    """A `Stimulus` of random dots in a circle, by the method of Roitman and Shadlen (2002)."""

    seed: int
    """The same seed gives the same dots, so draw a new one for each trial."""
    coherence: float = 1.0
    """The chance, from 0 to 1, that a dot moves on and is not placed afresh."""
    direction_deg: float = 0.0
    """0 is rightwards, and 90 upwards. `rotation_deg` adds to it."""
    speed_deg_s: float = 5.0
    """The speed of the dots that move on."""
    density: float = 16.7
    """Dots per square degree per second."""
    dot_deg: float = 0.1
    """A dot's side at the screen's centre, rounded to whole pixels."""
    sets: int | None = None
    """How many sets of dots take turns, a frame each. With 1, the same dots are on every frame."""
    round_up: bool = False
    """Raise the density to a whole number of dots on each frame. Set in sessions of format 2."""

    def __post_init__(self) -> None:
        self._require(
            ("circle",),
            size_deg=(0.1, 170),
            coherence=(0, 1),
            direction_deg=(-720, 720),
            speed_deg_s=(0, 1000),
            density=(0.01, _MOST_DOTS_PER_S / max(self.size_deg, 0.1) ** 2),
            dot_deg=(0.01, 1),
        )
        if not (isinstance(self.seed, int) and isinstance(self.sets, int | None)):
            raise self._error(f"seed={self.seed!r} and sets={self.sets!r}", "use whole numbers")
        if self.sets is not None:
            self._require(("circle",), sets=(1, 20))

    moves = True

    def sets_at(self, refresh_hz: float) -> int:
        """`sets`, or else the fewest frames that last 40 ms: 3 at 60 or 75 Hz, and 5 at 120."""
        return self.sets or ceil(round(refresh_hz) / 25)

    def positions(self, frame: int, refresh_hz: float) -> "np.ndarray":
        """Each dot's x and y on the screen, or NaN while it is outside the circle.

        A row is the same dot `sets_at(refresh_hz)` frames later.
        """
        from hardware.display.dots import dot_field  # a task need not load NumPy

        if frame < 0:
            raise ValueError(f"there is no frame {frame}: they count from 0")
        angle = radians(self.direction_deg + self.rotation_deg)
        sets = self.sets_at(refresh_hz)
        # Rounding the rate keeps the dots the same from day to day.
        wanted = self.density * self.size_deg**2 / round(refresh_hz)
        # The square grows round the circle until a whole number of dots has the right density.
        side = self.size_deg * (1 if self.round_up else sqrt(ceil(wanted) / wanted))
        step = self.speed_deg_s * sets / refresh_hz / side
        places = dot_field(self.seed, ceil(wanted), sets, self.coherence, step).at(frame)
        heading = complex(cos(angle), sin(angle))
        xy: np.ndarray = places * (side * heading) + complex(self.x_deg, self.y_deg)
        xy[abs(places) > self.size_deg / side / 2] = complex(nan, nan)
        return xy.view(float).reshape(-1, 2)


class Grating(Stimulus, frozen=True, tag="grating"):
    """A sine `Stimulus` in a circle or square. Unturned, its bars are upright and drift right."""

    colour: str = "grey"
    """Its mean, about which the light varies. Set `[screen] background` to the same."""
    cycles_per_deg: float = 1.0
    """Its spatial frequency."""
    contrast: float = 1.0
    """Michelson's, from 0 to 1."""
    phase: float = 0.0
    """In cycles. At 0 a light bar is on its centre, and at 0.25 a quarter of a cycle past it."""
    drift_hz: float = 0.0
    """Cycles per second."""
    sigma_deg: float = 0.0
    """With this, it is a Gabor patch: it fades into the background by a Gaussian of this SD."""

    def __post_init__(self) -> None:
        self._require(
            ("circle", "square"),
            cycles_per_deg=(0, 60),
            contrast=(0, 1),
            phase=(-10, 10),
            drift_hz=(-250, 250),
            sigma_deg=(0, 170),
        )

    @property
    def moves(self) -> bool:
        return self.drift_hz != 0 or self.travels

    def phase_at(self, frame: int, refresh_hz: float) -> float:
        """Its phase on a frame, from 0 to 1."""
        return (self.phase + self.drift_hz * frame / refresh_hz) % 1


class Movie(Stimulus, frozen=True, tag="movie"):
    """A `Stimulus` that plays the video file in `source`, fitted as an image is, without sound."""

    shape: Shape = "image"
    loop: bool = False
    """Start again at the end. Without this, its last frame stays."""

    def __post_init__(self) -> None:
        self._require(("image",))

    moves = True


class SlideShow(Stimulus, frozen=True, kw_only=True, tag="slides"):
    """What `Slides` makes. Its own place is added to each slide's, and `source` is their digest."""

    slides: tuple[tuple[Stimulus | Dots | Grating, ...], ...]
    on_frames: int
    off_frames: int = 0

    moves = True

    @property
    def period_frames(self) -> int:
        """The frames from one slide's onset to the next's."""
        return self.on_frames + self.off_frames

    def slide_at(self, frame: int) -> int | None:
        """Which slide, from 0, is up on a frame. None between slides, and after the last."""
        slide, within = divmod(frame, self.period_frames)
        return slide if slide < len(self.slides) and within < self.on_frames else None


def Slides(
    name: str,
    slides: Iterable[Stimulus | tuple[Stimulus, ...]],
    on_frames: int,
    off_frames: int = 0,
) -> SlideShow:
    """A stimulus that shows stimuli, or tuples of them, in turn, for exact numbers of frames.

    Each onset is a mark called `name`, whose `slide` counts from 0. It also changes the
    photodiode's patch. The slides keep to their timetable through dropped frames, and through later
    scenes that list them. After the last one, nothing is drawn.
    """

    def error(what: str) -> ValueError:
        return ValueError(f"the Slides '{name}' {what}")

    try:
        on_frames, off_frames = operator.index(on_frames), operator.index(off_frames)
    except TypeError:
        on_frames = 0
    if on_frames < 1 or off_frames < 0:
        raise error("need whole numbers of frames: on_frames from 1, and off_frames from 0")
    if isinstance(slides, Stimulus) or not (listed := list(slides)):
        raise error("need a list of one or more slides")
    every = tuple(tuple(each) if isinstance(each, tuple | list) else (each,) for each in listed)
    for part in (part for slide in every for part in slide):
        if not isinstance(part, Stimulus) or isinstance(part, Movie | SlideShow):
            raise error(f"cannot show a {type(part).__name__}: use a Stimulus, Dots or a Grating")
        if part.motion.pointer:
            raise error(f"cannot have '{part.name}' follow a pointer: use Slides(...).following")
        if part.travels and part.has_window:
            raise error(
                f"cannot move '{part.name}', whose window would not move with it: take the window "
                "away, or show it by itself"
            )
    encoded = msgpack.encode((every, on_frames, off_frames), enc_hook=str)
    digest = hashlib.blake2b(encoded, digest_size=8).hexdigest()
    return SlideShow(name, source=digest, slides=every, on_frames=on_frames, off_frames=off_frames)


AnyStimulus = Stimulus | Dots | Grating | Movie | SlideShow
"""The union that msgspec tells apart by `kind`."""
Scene = tuple[AnyStimulus, ...]
Places = Mapping[int, Point]
"""Centres of stimuli, by their index in the scene."""


def contents(stimuli: Iterable[Stimulus]) -> list[Stimulus]:
    """The stimuli, with each slide show replaced by all that is on its slides."""
    found: list[Stimulus] = []
    for each in stimuli:
        if isinstance(each, SlideShow):
            parts = (part for slide in each.slides for part in slide)
            found += (part.at(part.x_deg + each.x_deg, part.y_deg + each.y_deg) for part in parts)
        else:
            found.append(each)
    return found


def still_scene(
    scene: Scene, frames: Sequence[int], refresh_hz: float, places: Places
) -> list[tuple[int, Stimulus, int]]:
    """What is drawn when each stimulus is on its frame, with nothing that travels and no slides.

    Each part comes with its stimulus's index in the scene, and its own frame. `places` is needed
    only for a stimulus that follows a pointer.
    """
    parts: list[tuple[int, Stimulus, int]] = []
    for index, (each, frame) in enumerate(zip(scene, frames, strict=True)):
        x, y = places.get(index) or each.place(frame / refresh_hz)
        if not isinstance(each, SlideShow):
            parts.append((index, each.fixed_at((x, y)) if each.travels else each, frame))
        elif (slide := each.slide_at(frame)) is not None:
            frame %= each.period_frames
            for part in each.slides[slide]:
                dx, dy = part.place(frame / refresh_hz)
                parts.append((index, part.fixed_at((x + dx, y + dy)), frame))
    return parts


def onsets(
    before: Mapping[object, Time], scene: Iterable[Stimulus], flip: Time
) -> dict[object, Time]:
    """When each moving stimulus of a scene began, by `identity`, given that of the scene before."""
    return {each.identity: before.get(each.identity, flip) for each in scene if each.moves}


def frame_at(time_s: float, onset_s: float, refresh_hz: float) -> int:
    """The frame that is due at a time, of a stimulus whose first flip was at `onset_s`.

    A flip's own time gives that flip's frame, although its stamp may be a little early.
    """
    return max(0, int((time_s - onset_s) * refresh_hz + 0.25))


def next_slides(
    scene_id: int, scene: Scene, began: Mapping[object, float], from_s: float, refresh_hz: float
) -> list[SlideOnset]:
    """The first onsets on or after the flip at `from_s`, on a screen that drops no frames.

    `began` is what `onsets` gives. The list is empty when no slide is left.
    """
    due = []
    for each in scene:
        if isinstance(each, SlideShow):
            now = frame_at(from_s, began[each.identity], refresh_hz)
            if (wait := -now % each.period_frames) + now < each.period_frames * len(each.slides):
                due.append((wait, each.name, (now + wait) // each.period_frames))
    return [
        SlideOnset(scene_id, name, slide, from_s + wait / refresh_hz)
        for wait, name, slide in due
        if wait == min(due)[0]
    ]
