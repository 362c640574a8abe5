"""A real sound card, through sounddevice."""

import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardware.errors import DeviceError
from hardware.signals import Emit, Link
from hardware.sound.speaker import Sound

try:
    import sounddevice
except OSError as error:
    raise DeviceError(
        "Sound needs the PortAudio library. Install it (`sudo apt install libportaudio2`)."
    ) from error

_RAMP_S = 0.005
_BUFFER_S = 0.06
_CHUNK_S = 0.5
_STALE_TONE_S = 0.5
_RETRY_S = 0.5


def waveform(sound: Sound, rate_hz: float) -> NDArray[np.float32]:
    """The samples, with a short ramp at each end against clicks."""
    count = max(1, round(sound.seconds * rate_hz))
    if sound.hz is None:
        # Uniform noise has low peaks for its level, so even the loudest burst does not clip.
        wave = np.random.default_rng(0).uniform(-1, 1, count) * np.sqrt(3)
    else:
        wave = np.sin(2 * np.pi * sound.hz / rate_hz * np.arange(count)) * np.sqrt(2)
    ramp = np.linspace(0, 1, min(round(_RAMP_S * rate_hz), count // 2))
    wave[: len(ramp)] *= ramp
    wave[count - len(ramp) :] *= ramp[::-1]
    return np.asarray(sound.rms * wave, np.float32)


class SoundCard:
    """An Output. Its thread sleeps between sounds, and plays them in C, without the GIL.

    A callback stream would instead take the GIL from the decision loop for every buffer.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._emit: Emit = lambda signal: None
        self._sounds: SimpleQueue[tuple[Sound, float] | None] = SimpleQueue()
        self._closing = threading.Event()
        self._stream = self._open()
        waveform(Sound(None, 0.01, 0), 48_000)  # NumPy imports its generators on first use
        self._thread = threading.Thread(target=self._run, name="sound", daemon=True)
        self._thread.start()

    def start(self, emit: Emit) -> None:
        self._emit = emit

    def play(self, sound: Sound) -> None:
        self._sounds.put((sound, monotonic()))

    def close(self) -> None:
        self._closing.set()
        self._sounds.put(None)
        if self._thread is not threading.current_thread():
            self._thread.join(3.0)

    def _open(self) -> Any:
        try:
            found = sounddevice.query_devices(self._name, "output")
            return sounddevice.OutputStream(
                device=found["index"],
                channels=min(2, found["max_output_channels"]),
                dtype="float32",
                latency=_BUFFER_S,
            )
        except (ValueError, sounddevice.PortAudioError) as error:
            seen = [
                f"'{d['name']}'" for d in sounddevice.query_devices() if d["max_output_channels"]
            ]
            raise DeviceError(
                f"Cannot open the sound output '{self._name}' ({error}). Plug it in, close any "
                "program that holds it, or correct `device` in the rig file's [sound] section. "
                f"Outputs seen: {', '.join(seen) or 'none'}."
            ) from error

    def _run(self) -> None:
        while not self._closing.is_set() and (waiting := self._sounds.get()) is not None:
            sound, asked_s = waiting
            # Tones must not pile up behind a held key, and then signal nothing.
            if sound.hz is not None and monotonic() > asked_s + _STALE_TONE_S:
                continue
            try:
                self._play(sound)
            except sounddevice.PortAudioError as error:
                self._emit(Link("sound", False, f"'{self._name}' failed ({error}): check it"))
                self._reopen()
        self._stream.close()

    def _play(self, sound: Sound) -> None:
        stream = self._stream
        # Some systems drop what is still in the buffer at the stop, so that must be silence.
        tail = round(2 * _BUFFER_S * stream.samplerate)
        samples = np.pad(waveform(sound, stream.samplerate), (0, tail))
        frames = np.repeat(samples[:, None], stream.channels, axis=1)
        chunk = round(_CHUNK_S * stream.samplerate)
        stream.start()
        for first in range(0, len(frames), chunk):
            if self._closing.is_set():
                break
            stream.write(frames[first : first + chunk])
        stream.stop(ignore_errors=False)

    def _reopen(self) -> None:
        self._stream.close()
        while not self._closing.wait(_RETRY_S):
            try:
                self._stream = self._open()
            except DeviceError:
                continue
            with suppress(Empty):  # a punishment that comes late is for nothing that the animal did
                while True:
                    self._sounds.get_nowait()
            self._emit(Link("sound", True))
            return
