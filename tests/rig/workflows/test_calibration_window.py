"""The calibration's real window, worked with a mouse and keys, alone and in a paused session."""

import json
import os
import time
from math import dist

import numpy as np
import psutil
import pytest
from PIL import ImageColor, ImageGrab

from hardware.planemap import PlaneMap
from rig.config.rigfile import load_rig
from rig.console import theme
from rig.replay.exact import replay
from rig.session import samples
from rig.subjects import calibration_store, registry
from rig.subjects.ledger import read_ledger
from tests.helpers.console_driver import session
from tests.helpers.desktops import xdotool
from tests.helpers.sessions import BRISK, NO_WINDOW, events, flows, running, wait_for

pytestmark = [pytest.mark.realtime, pytest.mark.usefixtures("xvfb")]
BOOTH = NO_WINDOW | {"rig.gaze.rate_hz": 250, "rig.gaze.max_latency_ms": 1000}


def calibration_window():
    """Wait for it, and give it the keyboard."""
    window = wait_for(lambda: xdotool("search", "--onlyvisible", "--name", "^Eye calibration of m"))
    xdotool("windowfocus", "--sync", window)
    time.sleep(0.8)  # keys that come as it opens are taken for typing
    return window


def lit_point():
    """Where on the desktop the target that is showing is drawn, if one is."""
    pixels = np.asarray(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]))[..., :3]
    ys, xs = np.nonzero((pixels == ImageColor.getrgb(theme.BLUE)).all(axis=2))
    return (int(np.median(xs)), int(np.median(ys))) if len(xs) > 400 else None


def on_the_centre(folder):
    """Whether the central dot is up, and a tracker 4 degrees out has the eye resting on it."""
    raw = samples.read(folder / "gaze.bin")["raw"][-60:, :2]
    return events(folder, "show")[-1]["stimuli"] and (abs(raw - (4, 0)) < 0.7).all()


def saved_and_given(data):
    subject = registry.find(data, "m")
    saved = calibration_store.load(load_rig("simulated", data), subject).eye
    return saved, sum(day.confirmed_ml + day.unknown_ml for day in read_ledger(subject).days)


def test_the_command_needs_no_terminal_to_show_a_point_reward_adjust_and_save(tmp_path):
    edits = [f"--set={key}={json.dumps(value)}" for key, value in BOOTH.items()]
    arguments = ["calibrate", "eye", "--rig=simulated", "--subject=m", "--data", tmp_path, *edits]
    with running(arguments) as process:
        calibration_window()
        xdotool("key", "a", "Return", "1")
        centre = wait_for(lambda: time.sleep(0.6) or lit_point())
        xdotool("key", "n")
        wait_for(lambda: dist(lit_point() or centre, centre) > 50)
        xdotool("mousemove", *centre, "click", 1)
        wait_for(lambda: dist(lit_point() or (0, 0), centre) < 20)
        xdotool("key", "r", "Right", "Right", "X", "Return")
        assert process.wait(60) == 0, process.stdout.read()
        assert "taken  error\n1   0.0   0.0    0/" in process.stdout.read()
    saved, given_ml = saved_and_given(tmp_path)
    assert saved.value.apply(1, 1) == pytest.approx((1.05 * 1.5, 1))
    assert given_ml >= 0.1


def test_a_paused_session_is_recalibrated_and_replays_and_the_next_keeps_the_map(tmp_path):
    edits = BRISK | BOOTH | {"acquire_s": 0.5, "rig.simulation.offset_deg": [4, 0]}
    with session(tmp_path, edits | {"animal.noise_deg": 0.05}) as console:
        folder = console.folder
        console.press("p")
        wait_for(lambda: len(events(folder, "trial_start")) == len(events(folder, "trial_end")))
        assert not console.press("k")["refused"]
        psutil.Process(int(xdotool("getwindowpid", calibration_window()))).kill()
        assert "died" in wait_for(lambda: events(folder, "calibration_end"))[0]["detail"]

        assert not console.press("k")["refused"]
        assert "being calibrated" in console.press("p")["refused"]
        calibration_window()
        xdotool("key", "a", "1", "sleep", 0.6)
        wait_for(lambda: on_the_centre(folder))
        xdotool("key", "c", "space", "Return")
        end = wait_for(lambda: events(folder, "calibration_end")[1:])[0]
        assert not console.press("p")["refused"]
        wait_for(lambda: events(folder, "choice"))
        console.controller.send_signal(2)

    saved, given_ml = saved_and_given(tmp_path)
    assert saved.value == PlaneMap(**end["plane"]) and dist(saved.value.apply(4, 0), (0, 0)) < 1
    began_s = next(e["t"] for e in events(folder, "operator") if e["action"] == "calibrate")
    assert not [each for each in events(folder, "trial_start") if began_s < each["t"] < end["t"]]
    assert [each for each in events(folder, "reward") if began_s < each["t"] < end["t"]]
    assert given_ml == pytest.approx(sum(flow["ml"] for flow in flows(folder)), abs=1e-3)
    gaze = samples.read(folder / "gaze.bin")
    shift_deg = gaze["x_deg"] - gaze["raw"][:, 0]
    assert np.nanmax(abs(shift_deg[gaze["t"] < end["t"] - 0.1])) < 0.01
    assert np.nanmedian(shift_deg[gaze["t"] > end["t"]]) == pytest.approx(-4, abs=1)
    assert "exactly" in replay(folder)
