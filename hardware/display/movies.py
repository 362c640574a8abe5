"""Decodes a movie in an FFmpeg process, a few frames ahead of the one that is shown."""

import re
import subprocess
import weakref
from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache, partial
from pathlib import Path
from typing import IO

import imageio_ffmpeg
import numpy as np

from hardware.clock import now
from hardware.display.pictures import premultiplied
from hardware.errors import DeviceError
from hardware.scene import Movie

_AHEAD = 4
_DECODE_WAIT_S = 0.002
_PROBLEMS = {
    rb"(?i)alpha_mode *: 1": "FFmpeg would drop its transparency: save it as a ProRes 4444 MOV",
    rb"Video: .*(arib-std-b67|smpte2084)": "it is HDR: save it as SDR",
    rb"(?m)^\[.*(partial file|ended prematurely|corrupt)": "it is cut short: copy it again",
}
"""What FFmpeg says of a file that it would play wrongly."""


def _command(path: str, side_px: int, *options: str) -> list[str]:
    """The command for steady frames of square pixels, with neither side over `side_px`."""
    scale = f"scale=w='min(iw*sar,{side_px}*min(1,dar))':h='ow/dar'"
    # A playlist among the lab's files must not make FFmpeg open an address.
    source = "-protocol_whitelist", "file", "-i", f"file:{path}"
    output = "-an", "-vf", scale, "-fps_mode", "cfr"
    return [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-nostats", *options, *source, *output]


@lru_cache(256)
def _probe(path: str, side_px: int) -> tuple[int, int, float]:
    """A movie's height, width and frame rate. This reads the whole file, but decodes one frame."""
    first = "-frames:v", "1", "-pix_fmt", "gray", "-f", "yuv4mpegpipe", "-"
    rest = "-an", "-c", "copy", "-f", "null", "-"
    result = subprocess.run([*_command(path, side_px), *first, *rest], capture_output=True)
    header = re.match(rb"YUV4MPEG2 W(\d+) H(\d+) F(\d+):(\d+).*\nFRAME", result.stdout)
    if not header:
        reason = "it is not a video" if Path(path).is_file() else "no such file"
        raise DeviceError(f"Cannot play the movie {path} ({reason}). Name an MP4 file.")
    for sign, flaw in _PROBLEMS.items():
        if re.search(sign, result.stderr):
            raise DeviceError(f"Cannot play the movie {path}, since {flaw}.")
    width, height, frames, seconds = map(int, header.groups())
    return height, width, frames / seconds


def _read(stream: IO[bytes], height: int, width: int) -> np.ndarray | None:
    if len(data := stream.read(4 * height * width)) < 4 * height * width:
        return None
    return premultiplied(np.frombuffer(data, np.uint8).reshape(height, width, 4))


def _end(decoder: "subprocess.Popen[bytes]") -> None:
    with decoder:
        decoder.kill()


class MovieReader:
    """Holds one frame in `pixels`, as premultiplied RGBA. To go back, it starts again."""

    def __init__(self, movie: Movie, side_px: int) -> None:
        height, width, self._fps = _probe(movie.source, side_px)
        self._command = _command(movie.source, side_px, "-stream_loop", "-1" if movie.loop else "0")
        self._worker = ThreadPoolExecutor(1, "movie")
        self.pixels = np.zeros((height, width, 4), np.uint8)
        self._index = self._frame = 0
        """The picture that was last taken from the decoder, and the frame that `pixels` is for."""
        self._open()

    def seek(self, frame: int, refresh_hz: float, *, hurry: bool = False) -> int:
        """Go to the picture for a frame of the screen, and return the frame that `pixels` is for.

        In a `hurry` that may be an earlier one, since a decoder that is behind is not waited for.
        """
        wanted = int(frame * self._fps / refresh_hz + 0.01)
        if wanted < self._index:
            self.close()
            self._open()
        give_up_s = now() + _DECODE_WAIT_S
        while self._index < wanted:
            if hurry and not wait([self._ahead[0]], max(0, give_up_s - now())).done:
                return self._frame
            if (pixels := self._ahead[0].result()) is None:
                break
            self._ahead.append(self._worker.submit(self._read))  # which pushes the first one out
            self._latest, self._index = pixels, self._index + 1
        self.pixels, self._frame = self._latest, frame
        return frame

    def close(self) -> None:
        self._ending()

    def _open(self) -> None:
        command = [*self._command, "-pix_fmt", "rgba", "-f", "rawvideo", "-"]
        decoder = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert decoder.stdout
        self._ending = weakref.finalize(self, _end, decoder)
        self._read = partial(_read, decoder.stdout, *self.pixels.shape[:2])
        self._ahead = deque((self._worker.submit(self._read) for _ in range(_AHEAD)), _AHEAD)
        self._latest, self._index, self._frame = self.pixels, -1, 0
        self.seek(0, 1)
