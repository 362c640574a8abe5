"""Decodes stimuli on a thread, and keeps the textures that are made of them within a budget."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from hardware.display.config import ScreenConfig
from hardware.display.movies import MovieReader
from hardware.display.pictures import PixelSource, pixel_source, pixels_of, premultiplied
from hardware.scene import Movie, Scene, Stimulus, contents

BUDGET_BYTES = 256 << 20
_LEAST_BYTES = BUDGET_BYTES // 512
_MOVIE_BYTES = BUDGET_BYTES // 8
"""What a movie counts as, for the decoder that it keeps open."""


@dataclass
class Loaded:
    """A stimulus that can be drawn. Its `texture` is what the loader's `upload` made."""

    texture: Any
    reader: MovieReader | None
    size_bytes: int


@lru_cache(64)  # a slide show may have thousands
def sources_of(stimulus: Stimulus, screen: ScreenConfig) -> list[PixelSource]:
    """All that must be loaded for a stimulus."""
    sources = (pixel_source(each, screen) for each in contents([stimulus]))
    return list(dict.fromkeys(filter(None, sources)))


def decode(source: PixelSource) -> np.ndarray | MovieReader:
    """Do the slow part of loading. Raises DeviceError for a file that cannot be shown."""
    if isinstance(source.stimulus, Movie):
        return MovieReader(source.stimulus, source.size_px)
    return premultiplied(pixels_of(source))


class Loader:
    """A cache of textures, which frees the least recently used. Only the drawing thread uses it."""

    def __init__(self, upload: Callable[[np.ndarray], Any], screen: ScreenConfig) -> None:
        self._upload, self._screen = upload, screen
        self._worker = ThreadPoolExecutor(1, "loader")
        self._decoding: dict[PixelSource, Future[np.ndarray | MovieReader]] = {}
        self._loaded: dict[PixelSource, Loaded] = {}
        self._prepared: set[PixelSource] = set()
        self._shown: set[PixelSource] = set()

    @property
    def busy(self) -> bool:
        """Whether anything has yet to be uploaded."""
        return bool(self._decoding)

    def prepare(self, stimuli: Iterable[Stimulus]) -> None:
        """Begin to load these, and keep them until the next call."""
        self._prepared = self._begin(stimuli)

    def load(self, stimulus: Stimulus) -> None:
        """Load this now. Raises DeviceError for a file that cannot be shown."""
        for source in sources_of(stimulus, self._screen):
            self.get(source)

    def showing(self, scene: Scene) -> None:
        """Keep this scene's textures, and rewind any movie that has left the screen."""
        # Slides that were not prepared may yet be loaded in time.
        before, self._shown = self._shown, self._begin(scene)
        for source in before - self._shown:
            if isinstance(source.stimulus, Movie) and source in self._loaded:
                self._free(source)
                self._decoding[source] = self._worker.submit(decode, source)

    def upload_one(self) -> bool:
        """Make a texture of one thing that has been decoded. False if there is none."""
        for source, decoding in self._decoding.items():
            if decoding.done():
                if decoding.exception():  # showing it will raise this again
                    del self._decoding[source]
                else:
                    self.get(source)
                return True
        return False

    def get(self, source: PixelSource) -> Loaded:
        """The texture of this source. If it was not prepared in time, this waits for it."""
        if (loaded := self._loaded.pop(source, None)) is None:
            decoding = self._decoding.pop(source, None)
            decoded = decoding.result() if decoding and not decoding.cancel() else decode(source)
            if isinstance(decoded, MovieReader):
                loaded = Loaded(self._upload(decoded.pixels), decoded, _MOVIE_BYTES)
            else:
                loaded = Loaded(self._upload(decoded), None, max(decoded.nbytes, _LEAST_BYTES))
            self._make_room(loaded.size_bytes)
        self._loaded[source] = loaded
        return loaded

    def _begin(self, stimuli: Iterable[Stimulus]) -> set[PixelSource]:
        sources = [source for each in stimuli for source in sources_of(each, self._screen)]
        for source in sources:
            if source not in self._loaded and source not in self._decoding:
                self._decoding[source] = self._worker.submit(decode, source)
        return set(sources)

    def _make_room(self, size_bytes: int) -> None:
        over = size_bytes + sum(each.size_bytes for each in self._loaded.values()) - BUDGET_BYTES
        for source in list(self._loaded):
            if over > 0 and source not in self._prepared and source not in self._shown:
                over -= self._loaded[source].size_bytes
                self._free(source)

    def _free(self, source: PixelSource) -> None:
        loaded = self._loaded.pop(source)
        loaded.texture.free()
        if loaded.reader:
            self._worker.submit(loaded.reader.close)
