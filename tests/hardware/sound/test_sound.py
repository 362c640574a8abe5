"""The noise rules, and what really comes out of a PulseAudio null sink."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from pydantic import ValidationError

from hardware.errors import DeviceError
from hardware.sound.config import SoundConfig, SoundLevel, check_noise
from hardware.sound.files import read_sound
from hardware.sound.speaker import Speaker
from tests.helpers.listening import until
from tests.helpers.support import lacking

LOUD = SoundConfig(driver="sounddevice", device="pulse", allow_noise=True)
LEVEL = SoundLevel(device="pulse", db_spl=86)
RATE_HZ = 44_100


@pytest.mark.parametrize(
    ("config", "level", "db_spl", "seconds", "message"),
    [
        (SoundConfig(driver="sounddevice", device="pulse"), LEVEL, 100, 0.3, "not enabled"),
        (LOUD, None, 100, 0.3, "uncalibrated"),
        (LOUD, SoundLevel(device="HDMI", db_spl=86), 100, 0.3, "is for 'HDMI'"),
        (LOUD, SoundLevel(device="pulse", db_spl=79), 100, 0.3, "full scale.*at least 80 dB"),
        (LOUD, LEVEL, 101, 0.3, "max_db_spl"),
        (LOUD, LEVEL, float("nan"), 0.3, "max_db_spl"),
        (LOUD, LEVEL, 100, 300, "max_noise_s"),
        (SoundConfig(), None, 120, 0.3, "max_db_spl"),
        (SoundConfig(), None, 100, 3, "max_noise_s"),
    ],
)
def test_noise_is_refused_with_the_remedy(config, level, db_spl, seconds, message):
    with pytest.raises(DeviceError, match=message):
        check_noise(config, level, db_spl, seconds)


def test_a_real_speaker_must_be_named():
    with pytest.raises(ValidationError, match="output's name"):
        SoundConfig(driver="sounddevice")


def test_a_simulated_speaker_needs_no_calibration_but_keeps_the_caps():
    speaker = Speaker(SoundConfig(), None, mute_noise=True)
    for _ in range(40):
        speaker.noise(100, 0.3)
    with pytest.raises(DeviceError, match="max_bursts_per_session"):
        speaker.noise(100, 0.3)
    with pytest.raises(DeviceError, match="up to 5 s"):
        speaker.tone(1000, 200)


@contextmanager
def process(command, env, **options):
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL, **options) as child:
        try:
            yield child
        finally:
            child.kill()


class Sink:
    """A sound server of the test's own, whose only output is a null sink."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.socket = folder, stack, folder / "socket"
        self.env = {
            **os.environ,
            **dict.fromkeys(["HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"], str(folder)),
            "PULSE_RUNTIME_PATH": str(folder / "run"),
            "PULSE_SERVER": f"unix:{self.socket}",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/none",
            "JACK_DEFAULT_SERVER": folder.name,
        }

    def start(self):
        self.socket.unlink(missing_ok=True)
        command = ["pulseaudio", "-n", "--exit-idle-time=60", "--use-pid-file=no", "--disable-shm"]
        command += ["-L", f"module-null-sink sink_name=booth rate={RATE_HZ} norewinds=1"]
        command += ["-L", f"module-native-protocol-unix socket={self.socket} auth-anonymous=1"]
        self.server = self.stack.enter_context(process(command, self.env))
        until(self.socket.exists)

    def player(self):
        """A Python of its own, since PortAudio picks its server once, on import."""
        command = [sys.executable, "-u", "-c", PLAYER]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        player = self.stack.enter_context(process(command, self.env, **pipes))

        def run(line):
            print(line, file=player.stdin, flush=True)
            return player.stdout.readline().strip()

        return run

    def record(self):
        """Start recording, and give a function that lists the sounds that have ended."""
        path = self.folder / "recording"
        command = ["parec", "-d", "booth.monitor", "--format=float32le", "--channels=1"]
        command += [f"--rate={RATE_HZ}", "--latency-msec=20"]
        with path.open("wb") as file:
            self.stack.enter_context(process(command, self.env, stdout=file))
        until(lambda: path.stat().st_size)

        def sounds():
            samples = np.fromfile(path, "<f4", count=path.stat().st_size // 4)
            loud = np.flatnonzero(np.abs(samples) > 1e-4)
            ends = np.flatnonzero(np.diff(loud, append=len(samples)) > RATE_HZ // 20)
            starts = np.r_[0, ends + 1]
            return [samples[loud[a] : loud[b] + 1] for a, b in zip(starts, ends, strict=False)]

        return sounds


PLAYER = f"""
import sys
from hardware.errors import DeviceError
from hardware.sound.speaker import Speaker
from hardware.sound.config import SoundConfig, SoundLevel
config, level, links = {LOUD!r}, {LEVEL!r}, []
for line in sys.stdin:
    try:
        print(eval(line))
    except DeviceError as error:
        print(error)
"""


@pytest.fixture
def sink():
    for program, package in [("pulseaudio", "pulseaudio"), ("parec", "pulseaudio-utils")]:
        if not shutil.which(program):
            lacking(f"the system package {package}")
    for pattern, package in [
        ("libportaudio.so.2", "libportaudio2"),
        ("alsa-lib/libasound_module_pcm_pulse.so", "libasound2-plugins"),
    ]:
        if not any(Path("/usr/lib").glob(f"*/{pattern}")):
            lacking(f"the system package {package}")
    # pytest's own folders can be too long for a socket's name.
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        sink = Sink(Path(folder), stack)
        sink.start()
        yield sink


def decibels(samples):
    return LEVEL.db_spl + 20 * np.log10(samples.std() / 0.05)


@pytest.mark.realtime
def test_only_calibrated_unmuted_noise_is_heard_and_it_has_the_set_length_and_level(sink):
    run, sounds = sink.player(), sink.record()
    run("(speaker := Speaker(config, None, mute_noise=False))")
    assert "uncalibrated" in run("speaker.noise(100, 0.3)")
    run("speaker.reference_noise(0.2)")
    until(lambda: len(sounds()) >= 1)

    run("speaker.close(), (speaker := Speaker(config, level, mute_noise=True))")
    # Sounds play in order, so once the tone is over the noise has had its chance.
    assert run("speaker.noise(100, 0.3), speaker.tone(1000, 0.1)") == "(None, None)"
    until(lambda: len(sounds()) >= 2)

    run("speaker.close(), (speaker := Speaker(config, level, mute_noise=False))")
    run("speaker.noise(100, 0.3)")
    until(lambda: len(sounds()) >= 3)

    _, tone, _ = heard = sounds()
    assert [len(sound) / RATE_HZ for sound in heard] == pytest.approx([0.2, 0.1, 0.3], abs=0.002)
    assert [decibels(sound) for sound in heard] == pytest.approx([86, 70, 100], abs=0.5)
    assert np.abs(np.fft.rfft(tone, RATE_HZ)).argmax() == pytest.approx(1000, abs=2)


@pytest.mark.realtime
def test_a_missing_output_is_named_and_a_lost_one_comes_back(sink):
    run = sink.player()
    other = "SoundConfig(driver='sounddevice', device='Booth 9')"
    message = run(f"Speaker({other}, None, mute_noise=False)")
    assert "'Booth 9'" in message
    assert "'pulse'" in message

    run("(speaker := Speaker(config, level, mute_noise=False)).start(links.append)")
    sink.server.kill()
    sink.server.wait()
    run("speaker.tone(1000, 0.1)")
    until(lambda: run("[link.up for link in links]") == "[False]")
    sink.start()
    until(lambda: run("[link.up for link in links]") == "[False, True]")
    sounds = sink.record()
    run("speaker.tone(1000, 0.1)")
    assert len(until(sounds)) == 1


def sine(hz, seconds, rate_hz):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * rate_hz)) / rate_hz)


@pytest.mark.parametrize(
    ("name", "subtype", "rate_hz", "channels"),
    [
        ("grå.WAV", "PCM_U8", 8000, 1),
        ("a.wav", "PCM_24", 96_000, 2),
        ("a.wav", "FLOAT", 48_000, 1),
        ("a.flac", "PCM_16", 22_050, 2),
        ("a.mp3", "MPEG_LAYER_III", 44_100, 1),
    ],
)
def test_a_sound_is_the_same_however_it_was_saved(tmp_path, name, subtype, rate_hz, channels):
    samples = np.tile(0.5 * sine(1000, 0.5, rate_hz)[:, None], channels)
    soundfile.write(tmp_path / name, samples, rate_hz, subtype)
    read = read_sound(str(tmp_path / name), RATE_HZ)[:, -1]
    assert (len(read) / RATE_HZ, read.std()) == pytest.approx((0.5, 0.354), abs=0.01)
    assert np.abs(np.fft.rfft(read, RATE_HZ)).argmax() == 1000


def test_a_file_that_cannot_be_played_is_refused_before_the_session(tmp_path):
    speaker = Speaker(SoundConfig(), None, mute_noise=True)
    (tmp_path / "text.wav").write_text("not a sound")
    soundfile.write(tmp_path / "long.wav", np.zeros(61 * 8000), 8000)
    soundfile.write(tmp_path / "loud.wav", 32767 * sine(100, 0.1, 8000), 8000, "FLOAT")
    problems = {"none": "No such", "text": "damaged", "long": "up to 60 s", "loud": "full scale"}
    for name, message in problems.items():
        with pytest.raises(DeviceError, match=f"{name}.wav.*{message}"):
            speaker.preload([str(tmp_path / f"{name}.wav")])


def test_a_file_that_would_not_be_heard_as_it_is_is_refused(tmp_path):
    speaker = Speaker(SoundConfig(), None, mute_noise=True)
    low, high = (0.5 * sine(hz, 1, 96_000) for hz in (1000, 30_000))
    soundfile.write(tmp_path / "high.wav", high, 96_000)
    soundfile.write(tmp_path / "pip.wav", np.r_[low, high[:4800], low], 96_000)
    soundfile.write(tmp_path / "clips.wav", 3 * low, 96_000, "FLOAT")
    soundfile.write(cut := tmp_path / "cut.wav", low, 96_000)
    cut.write_bytes(cut.read_bytes()[:9000])
    problems = {"high": "rate_hz", "pip": "rate_hz", "clips": "full scale", "cut": "cut short"}
    for name, message in problems.items():
        with pytest.raises(DeviceError, match=f"{name}.wav.*{message}"):
            speaker.preload([str(tmp_path / f"{name}.wav")])
    soundfile.write(tmp_path / "hiss.wav", np.random.default_rng(0).uniform(-1, 1, 48_000), 48_000)
    speaker.preload([str(tmp_path / "hiss.wav")])
    fast = Speaker(SoundConfig(rate_hz=96_000), None, mute_noise=True)
    fast.preload([str(tmp_path / "high.wav")])


@pytest.mark.realtime
def test_a_tone_behind_a_long_one_is_still_heard(sink):
    run, sounds = sink.player(), sink.record()
    run("(speaker := Speaker(config, level, mute_noise=False))")
    run("speaker.tone(1000, 0.7), speaker.tone(3000, 0.1)")
    until(lambda: sum(map(len, sounds())) > 0.79 * RATE_HZ)
    assert np.abs(np.fft.rfft(sounds()[-1][-2000:], RATE_HZ)).argmax() == pytest.approx(3000, abs=9)


def test_no_file_or_tone_can_pass_the_rigs_cap():
    played, quiet = [], LOUD.model_copy(update={"max_db_spl": 60, "driver": "simulated"})
    speaker = Speaker(quiet, LEVEL, mute_noise=False)
    speaker._card = SimpleNamespace(play=played.append)
    speaker.play("square wave.wav")
    speaker.tone(1000, 0.1)
    assert [played[0].gain, played[1].rms] == pytest.approx([LEVEL.rms(60)] * 2)


@pytest.mark.realtime
def test_a_file_is_heard_at_its_level_and_holds_up_no_tone(sink, tmp_path):
    soundfile.write(path := tmp_path / "call.wav", 0.5 * sine(3000, 1, 16_000), 16_000)
    run, sounds = sink.player(), sink.record()
    run(f"(speaker := Speaker(config, level, mute_noise=False)).preload([{str(path)!r}])")
    path.unlink()
    run(f"speaker.play({str(path)!r}), speaker.tone(1000, 0.1)")
    # The pieces are joined, since a busy computer can leave a gap.
    until(lambda: sum(map(len, sounds())) > 0.99 * RATE_HZ)
    heard = np.concatenate(sounds())
    power = np.abs(np.fft.rfft(heard, 4 * RATE_HZ)) ** 2
    tone, file = (power[4 * hz - 400 : 4 * hz + 400].sum() for hz in (1000, 3000))
    assert file / tone == pytest.approx(0.5**2 * 1 / 0.1, rel=0.15)
    assert decibels(heard[: RATE_HZ // 2]) > decibels(heard[-RATE_HZ // 2 :]) + 1
    assert decibels(heard[-RATE_HZ // 10 :]) == pytest.approx(70 - 6, abs=1)
