"""Calibrate the speaker against a sound level meter."""

import time
from collections.abc import Callable
from contextlib import closing
from math import log10
from pathlib import Path

from hardware.errors import DeviceError
from hardware.signals import Signal
from hardware.sound.config import MAX_RMS, REFERENCE_RMS, SoundLevel
from hardware.sound.speaker import Speaker
from rig.config.rigfile import RigFile
from rig.errors import UserError
from rig.subjects import parsing
from rig.subjects.calibration_store import CalibrationStore
from rig.workflows.calibration import prompts

_SIMULATED_DB = 82.0
_UNITS = dict.fromkeys(("db", "db spl", "dbspl", "dba", "dbc", "dbz", "db(a)", "db(c)"), 1.0)


def calibrate_sound(rig: RigFile, seconds: float, confirm: Callable[[str], bool]) -> Path:
    """Play the reference noise until a reading is typed, and store that."""
    config = rig.sound
    assert config is not None
    real = config.driver != "simulated"
    question = "This plays noise. Is the animal out of the room, and the meter where its head goes?"
    heard: list[Signal] = []

    def play() -> None:
        print(f"Playing the reference noise for {seconds:g} s.", flush=True)
        speaker.reference_noise(seconds)
        time.sleep(seconds if real else 0)
        if heard:
            raise DeviceError(f"The output '{config.device}' failed. Check it, and try again.")

    with closing(Speaker(config, None, mute_noise=False)) as speaker:
        if real and not confirm(question):
            raise UserError("Nothing was played. Once the animal is out, answer yes or add --yes.")
        speaker.start(heard.append)
        play()
        db_spl = prompts.measurement(
            "The meter's reading in dB SPL",
            lambda text: parsing.amount(text, "the meter's reading", _UNITS, 30, 120),
            play,
            None if real else _SIMULATED_DB,
        )
    loudest = db_spl + 20 * log10(MAX_RMS / REFERENCE_RMS)
    print(f"At this volume the speaker reaches {loudest:.1f} dB SPL. Do not move the knob.")
    if loudest < config.max_db_spl:
        print(f"For {config.max_db_spl:g} dB, turn the amplifier up and calibrate again.")
    level = SoundLevel(device=config.device or "simulated", db_spl=db_spl)
    return CalibrationStore(rig, "sound").save(level)
