"""The speaker, which applies the welfare rules to every sound."""

from collections.abc import Iterable
from math import sqrt

from hardware.errors import DeviceError
from hardware.signals import Emit
from hardware.sound import config as rules
from hardware.sound.config import SoundConfig, SoundLevel, check_noise, check_tone
from hardware.sound.files import Sound, SoundFile, read_sound

_UNCALIBRATED_TONE_RMS = 0.01  # 34 dB below the loudest noise
_MAX_REFERENCE_S = 30.0


class Speaker:
    """Plays sounds on the named output, or if simulated only checks them. No call waits for one.

    Tones and noise play one after another, over any file. With `mute_noise`, noise obeys every rule
    but is never heard.
    """

    def __init__(self, config: SoundConfig, level: SoundLevel | None, *, mute_noise: bool) -> None:
        self._config, self._level, self._mute = config, level, mute_noise
        self._card = None
        if config.driver != "simulated":
            from hardware.sound.card import SoundCard  # which needs PortAudio

            self._card = SoundCard(str(config.device), config.rate_hz)
        self._checked: set[str] = set()
        self._bursts = 0
        self._tone_rms = _UNCALIBRATED_TONE_RMS
        loudest_rms = rules.MAX_RMS
        if level is not None and level.device == config.device:
            loudest_rms = min(rules.MAX_RMS, level.rms(config.max_db_spl))
            self._tone_rms = min(loudest_rms, level.rms(config.tone_db_spl))
        # A sine at a file's full scale is as loud as a tone, and no file can pass the cap.
        self._file_gain = min(loudest_rms, sqrt(2) * self._tone_rms)

    def start(self, emit: Emit) -> None:
        """Send Link signals to `emit` when the output is lost, and when it is back."""
        if self._card:
            self._card.start(emit)

    def tone(self, hz: float, seconds: float) -> None:
        """Play a tone at the rig's tone level. DeviceError if `check_tone` refuses it."""
        check_tone(hz, seconds)
        self._play(Sound(hz, seconds, self._tone_rms))

    def noise(self, db_spl: float, seconds: float) -> None:
        """Play a burst. DeviceError if `check_noise` refuses it, or the session's cap is met."""
        check_noise(self._config, self._level, db_spl, seconds)
        if self._bursts >= self._config.max_bursts_per_session:
            raise DeviceError(
                f"This session has had its {self._bursts} noise bursts. The cap is "
                "max_bursts_per_session in the rig file's [sound] section."
            )
        self._bursts += 1
        if self._level is not None and not self._mute:
            self._play(Sound(None, seconds, self._level.rms(db_spl)))

    def preload(self, paths: Iterable[str]) -> None:
        """Check sound files and make them ready. This blocks, and raises DeviceError."""
        for path in dict.fromkeys(paths):
            if self._card:
                self._card.load(path)
            elif path not in self._checked:
                read_sound(path, self._config.rate_hz or rules.LEAST_RATE_HZ, resample=False)
                self._checked.add(path)

    def play(self, path: str) -> None:
        """Play a file, in place of any that is playing. An unreadable one is a lost link."""
        self._play(SoundFile(path, self._file_gain))

    def reference_noise(self, seconds: float) -> None:
        """Play the noise that a meter reads for `SoundLevel`. It needs no calibration."""
        if not 0 < seconds <= _MAX_REFERENCE_S:
            raise DeviceError(
                f"The reference noise lasts up to {_MAX_REFERENCE_S:g} s, not {seconds:g} s."
            )
        if not self._mute:
            self._play(Sound(None, seconds, rules.REFERENCE_RMS))

    def close(self) -> None:
        """Fall silent and release the output."""
        if self._card:
            self._card.close()

    def _play(self, sound: Sound | SoundFile) -> None:
        if self._card:
            self._card.play(sound)


def silent_speaker(config: SoundConfig | None) -> Speaker:
    """A stand-in for a rig's speaker, which refuses the files that it would."""
    simulated = (config or SoundConfig()).model_copy(update={"driver": "simulated"})
    return Speaker(simulated, None, mute_noise=True)
