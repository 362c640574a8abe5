"""A real sound card, through sounddevice."""

import threading
from collections import deque
from functools import lru_cache
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hardware.errors import DeviceError
from hardware.readers import start_reader
from hardware.signals import Emit, Link
from hardware.sound.config import LEAST_RATE_HZ
from hardware.sound.files import Sound, SoundFile, read_sound

try:
    import sounddevice
except OSError as error:
    raise DeviceError(
        "Sound needs the PortAudio library. Install it (`sudo apt install libportaudio2`)."
    ) from error

_RAMP_S = 0.005
_BUFFER_S = 0.06
_CHUNK_S = 0.5
_MIX_S = 0.02
_KEPT_FILES = 16
_RETRY_S = 0.5

_Asked = Sound | SoundFile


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
    """A sound output, whose thread sleeps between sounds and plays them in C, without the GIL.

    A callback stream would instead take the GIL from the decision loop for every buffer.
    """

    def __init__(self, name: str, rate_hz: int | None) -> None:
        self._name, self._rate_hz = name, rate_hz
        self._has_files = False
        self._emit: Emit = lambda signal: None
        self._sounds: SimpleQueue[_Asked | None] = SimpleQueue()
        self._read = lru_cache(_KEPT_FILES)(read_sound)
        self._closing = threading.Event()
        self._stream = self._open()
        waveform(Sound(None, 0.01, 0), 48_000)  # NumPy imports its generators on first use
        self._thread = start_reader("sound", self._run, lambda lost: self._emit(lost))

    def start(self, emit: Emit) -> None:
        self._emit = emit

    def load(self, path: str) -> None:
        self._has_files = True
        self._read(path, round(self._stream.samplerate))

    def play(self, sound: Sound | SoundFile) -> None:
        self._sounds.put(sound)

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
                samplerate=self._rate_hz or max(found["default_samplerate"], LEAST_RATE_HZ),
                channels=min(2, found["max_output_channels"]),
                dtype="float32",
                latency=_BUFFER_S,
            )
        except (ValueError, sounddevice.PortAudioError) as error:
            devices = sounddevice.query_devices()
            seen = [f"'{each['name']}'" for each in devices if each["max_output_channels"]]
            raise DeviceError(
                f"Cannot open the sound output '{self._name}' ({error}). Plug it in, close any "
                "program that holds it, or correct `device` or `rate_hz` in the rig file's "
                f"[sound] section. Outputs seen: {', '.join(seen) or 'none'}."
            ) from error

    def _run(self) -> None:
        while not self._closing.is_set() and (first := self._sounds.get()) is not None:
            try:
                self._play(first)
            except sounddevice.PortAudioError as error:
                self._emit(Link("sound", False, f"'{self._name}' failed ({error}): check it"))
                self._reopen()
        self._stream.close()

    def _play(self, first: _Asked) -> None:
        """Play until nothing is left. `made` is what remains of a tone or noise."""
        stream, waiting = self._stream, deque([first])
        rate_hz = stream.samplerate
        made = file = np.zeros((0, 1), np.float32)
        gain = 0.0
        # Some systems drop what is still in the buffer at the stop, so that must be silence.
        silence = 0
        while not self._closing.is_set() and silence < 2 * _BUFFER_S * rate_hz:
            while not self._sounds.empty():
                if (asked := self._sounds.get()) is not None:
                    waiting.append(asked)
            for sound in list(waiting):
                if isinstance(sound, SoundFile):
                    file, gain = self._samples(sound.path), sound.gain
                elif len(made):
                    continue
                else:
                    made = waveform(sound, rate_hz)[:, None]
                waiting.remove(sound)
            # Short writes let a file in at once. Long ones are safer from gaps.
            alone = len(made) and not (len(file) or self._has_files)
            count = min(len(made), int(_CHUNK_S * rate_hz)) if alone else int(_MIX_S * rate_hz)
            silence = 0 if len(made) or len(file) else silence + count
            frames = np.zeros((count, 2), np.float32)
            frames[: len(made)] += made[:count]
            frames[: len(file)] += gain * file[:count]
            made, file = made[count:], file[count:]
            if stream.stopped:
                stream.start()
            stream.write(frames.clip(-1, 1) if stream.channels == 2 else frames.mean(axis=1))
        stream.stop(ignore_errors=False)

    def _samples(self, path: str) -> NDArray[np.float32]:
        try:
            return self._read(path, round(self._stream.samplerate))
        except DeviceError as error:
            self._emit(Link("sound", False, str(error)))
            self._emit(Link("sound", True))
            return np.zeros((0, 1), np.float32)

    def _reopen(self) -> None:
        self._stream.close()
        while not self._closing.wait(_RETRY_S):
            try:
                self._stream = self._open()
            except DeviceError:
                continue
            while not self._sounds.empty():  # a late punishment is for nothing that the animal did
                self._sounds.get()
            self._emit(Link("sound", True))
            return
