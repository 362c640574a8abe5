"""A device that the protocol does not use stops nothing."""

import pytest

from hardware.errors import DeviceError
from rig.config.protocol import load_protocol
from rig.config.rigfile import load_rig
from rig.runtime import devices
from rig.workflows import launch, session_setup
from tests.helpers.sessions import BRISK, NO_WINDOW, completed

QUICK = BRISK | {"blocks": 1, "block_trials": 3, "reversal_min": 2, "reversal_max": 2}
ABSENT = {
    "inputs.grip.source_id": "switched-off",
    "rewards.milk.driver": "newera",
    "rewards.milk.port": "unplugged",
    "rewards.milk.syringe_diameter_mm": 26.59,
}


def bench(data, edits):
    edits = {key.removeprefix("rig."): value for key, value in NO_WINDOW.items()} | edits
    return load_rig("simulated", data, edits | {"gaze.rate_hz": 250, "gaze.max_latency_ms": 500})


@pytest.fixture
def no_speaker(monkeypatch):
    def refuse(*arguments, **options):
        raise DeviceError("Cannot open the sound output.")

    monkeypatch.setattr(devices, "Speaker", refuse)


@pytest.mark.realtime
def test_a_session_runs_without_the_stream_pump_and_speaker_that_it_does_not_use(
    tmp_path, no_speaker, caplog
):
    folder = launch.run(*load_protocol("costa2016", QUICK), bench(tmp_path, ABSENT), "m", 1)
    assert len(completed(folder)) == 3
    assert "[inputs.grip]" in (folder / "log.txt").read_text()


@pytest.mark.realtime
def test_a_task_that_plays_a_sound_still_needs_the_speaker(tmp_path, no_speaker):
    with pytest.raises(DeviceError, match="sound output"):
        launch.run(*load_protocol("clarke2014", {"models": []}), bench(tmp_path, {}), "m", 1)


def test_what_is_listed_or_on_the_boards_pins_stays(tmp_path):
    rig = bench(tmp_path, ABSENT | {"inputs.lick.pin": "A3"})
    for listed, kept in [([], {"lick"}), (["grip"], {"lick", "grip"})]:
        protocol, _ = load_protocol("costa2016", {"inputs": listed})
        assert set(session_setup.rig_for_protocol(rig, protocol).inputs) == kept
