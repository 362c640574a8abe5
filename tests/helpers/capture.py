"""Lets a test read back the pixels that the real display process draws."""

from unittest.mock import patch

import numpy as np

from hardware.display import open_display, remote, server
from hardware.display.movies import MovieReader


def open_capturable(config):
    """A bench's window, with a `capture` of the present frame or of a given one."""
    with patch.object(remote, "serve", _serve):
        display = open_display(config, bench=True)

    def capture(frame=None):
        with display._asking:
            display._post(("capture", frame))
            return display._reply(remote._REPLY_S)

    display.capture = capture
    return display


def _serve(*arguments):
    handle, seek = server._Server._handle_request, MovieReader.seek

    def handle_or_capture(self, request):
        if request[0] != "capture":
            return handle(self, request)
        frames = self._record.frames(self._scene, self._clock.frame)
        if request[1] is not None:
            frames = [request[1]] * len(frames)
        with patch.object(MovieReader, "seek", lambda *where, **_: seek(*where, hurry=False)):
            self._draw(frames, self._patch_lit)
        # Not every driver can read the front buffer.
        return self._replies.send(np.asarray(self._window._win._getFrame(buffer="back")))

    server._Server._handle_request = handle_or_capture
    server.serve(*arguments)
