import subprocess
import sys
import time
from contextlib import ExitStack, closing
from math import isnan, nan

import numpy as np
import psutil
import pytest
from pydantic import ValidationError

from hardware.errors import DeviceError
from hardware.gaze import GazeConfig, eyelink, open_gaze, openiris
from hardware.signals import Link
from tests.helpers.listening import SCREEN, Heard, until
from tests.helpers.tracker_stand_ins import FAKE_PYLINK, EyeLinkStandIn, OpenIrisStandIn

pytestmark = pytest.mark.realtime
BOTH = pytest.mark.parametrize("kind", [OpenIrisStandIn, EyeLinkStandIn])


@pytest.fixture
def start(monkeypatch):
    def start(kind, eye=lambda t: (3, 2), **how):
        tracker = stack.enter_context(closing(kind(eye, **how)))
        monkeypatch.setenv("FAKE_EYELINK_PORT", str(tracker.port))
        return tracker

    monkeypatch.syspath_prepend(FAKE_PYLINK)
    with ExitStack() as stack:
        yield start


@BOTH
def test_a_bridge_follows_the_frame_clock_and_outlives_restarts(start, kind):
    tracker, samples, heard = start(kind), [], Heard()
    with closing(open_gaze(GazeConfig(**tracker.keys()), SCREEN, None, raw=True)) as gaze:
        gaze.start(lambda *sample: samples.append(sample), heard)
        frame_at, lost_at = (gaze.channel_labels.index(each) for each in ("frame", "lost_frames"))
        first_frame = 43_000 if kind is EyeLinkStandIn else 0

        def next_samples(count):
            before = len(samples)
            until(lambda: len(samples) >= before + count)
            return samples[before : before + count]

        def check(got):
            late_s = [t - tracker.true_s(raw[frame_at] - first_frame) for t, _, _, raw in got]
            assert 0 <= np.median(late_s) < 0.01
            assert np.median(np.abs(np.diff(late_s))) < 2e-6
            gain = OpenIrisStandIn.PX_PER_DEG if kind is OpenIrisStandIn else 1
            assert np.median([each[1:3] for each in got], 0) / gain == pytest.approx([3, 2], 0.02)
            assert got[-1][3][gaze.pupil_channels[1]] >= 80

        check(next_samples(100))
        tracker.skip = 7
        next_samples(100)
        first, last = samples[0][3], (got := samples[:])[-1][3]
        assert (
            last[lost_at] - first[lost_at] == last[frame_at] - first[frame_at] + 1 - len(got) >= 7
        )

        tracker.eye, eye = lambda t: (nan, nan), tracker.eye
        until(lambda: isnan(samples[-1][1]))
        tracker.close()
        tracker.eye = eye
        tracker.start()
        until(lambda: not isnan(samples[-1][1]))
        check(next_samples(200)[100:])
        assert not heard

        gaze._bridge._child.process.terminate()
        heard.wait(Link, up=True)
        check(next_samples(100))
        pid = gaze._bridge._child.process.pid
    assert not psutil.pid_exists(pid)
    until(lambda: kind is EyeLinkStandIn or not tracker.clients or not tracker.running)
    assert tracker.running


@BOTH
def test_a_tracker_that_is_off_is_named(start, kind):
    tracker = start(kind)
    tracker.close()
    with pytest.raises(DeviceError, match=r"bridge to 127.0.0.1 gets no .* Start .* host"):
        open_gaze(GazeConfig(**tracker.keys()), SCREEN, None, raw=True)


def test_dual_purkinje_tracking_takes_the_first_reflection_from_the_fourth(start):
    config = GazeConfig(**start(OpenIrisStandIn).keys(), profile="dual_purkinje", eye="right")
    with closing(openiris.frames(config, SCREEN)) as frames:
        frame = next(frames)
    assert frame.right[:2] == pytest.approx((-6, 4), abs=0.3)
    assert frame.tracker_s == pytest.approx(7.049 + frame.number / 500)


def test_an_eyelink_at_2000_hz_has_half_milliseconds_and_is_stopped_afterwards(start):
    tracker = start(EyeLinkStandIn, rate_hz=2000)
    with closing(eyelink.frames(GazeConfig(**tracker.keys(), profile="pupil_cr"), SCREEN)) as each:
        frames = [next(each) for _ in range(20)]
    assert np.diff([frame.tracker_s for frame in frames]) == pytest.approx(0.0005)
    assert set(np.diff([frame.number for frame in frames])) == {1}
    assert frames[0].right == pytest.approx((600, -400, 900), abs=20)
    until(lambda: tracker.requests[-1] == b"stop")


@pytest.mark.parametrize(
    "spoil",
    [
        None,
        lambda reply: reply["Left"].update(FrameNumber=0, Seconds=0),
        lambda reply: reply.pop("Left"),
    ],
    ids=["closed", "tracking stops", "unreadable"],
)
def test_openiris_is_never_left_answering_a_closed_port(start, spoil):
    tracker = start(OpenIrisStandIn, rate_hz=50)
    with closing(openiris.frames(GazeConfig(**tracker.keys()), SCREEN)) as frames:
        next(frames)
        if spoil:
            tracker.spoil = spoil
            with pytest.raises(DeviceError):
                list(frames)
    time.sleep(0.1)
    assert tracker.running


def test_openiris_outlives_a_killed_controller(start):
    tracker = start(OpenIrisStandIn, rate_hz=50)
    script = f"""
import functools, time
from hardware import lsl
from hardware.gaze import GazeConfig, bridge, openiris
from tests.helpers.listening import SCREEN
lsl.configure()
config = GazeConfig(**{tracker.keys()})
running = bridge.Bridge(config, functools.partial(openiris.frames, config, SCREEN))
print(running._child.process.pid, flush=True)
time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as controller:
        bridge = psutil.Process(int(controller.stdout.readline()))
        controller.kill()
    until(lambda: not tracker.clients or not tracker.running)
    time.sleep(0.1)
    assert tracker.running
    until(lambda: not bridge.is_running() or bridge.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.parametrize("crop", [(0, 0), (130, 150)])
@pytest.mark.parametrize(
    ("profile", "lost", "seen"),
    [
        ("dual_purkinje", "P1", False),
        ("dual_purkinje", "P4", False),
        ("pupil_cr", "P1", False),
        ("pupil_cr", "P4", True),
    ],
)
def test_a_purkinje_image_that_is_not_found_is_a_lost_eye(start, crop, profile, lost, seen):
    def spoil(reply):
        p1, _, _, p4 = reply["Right"]["CRs"]
        p4.update(X=crop[0] + 400 + 100, Y=crop[1] - 100)
        if lost == "P1":
            p1.update(X=crop[0] - 100, Y=crop[1] - 100)

    tracker = start(OpenIrisStandIn)
    tracker.spoil = spoil
    with closing(openiris.frames(GazeConfig(**tracker.keys(), profile=profile), SCREEN)) as frames:
        frame = next(frames)
    assert np.isfinite(frame.right[:2]).tolist() == [seen, seen]
    assert np.isfinite(frame.left).all()


def test_an_eyelink_is_left_in_camera_setup_until_its_operator_is_done(start, monkeypatch):
    monkeypatch.setattr(eyelink, "_TIMEOUT_S", 0.3)
    tracker = start(EyeLinkStandIn)
    with closing(eyelink.frames(GazeConfig(**tracker.keys()), SCREEN)) as frames:
        next(frames)
        tracker.mode, before, ends_s = tracker.SETUP, len(tracker.requests), time.monotonic() + 0.7
        while time.monotonic() < ends_s:
            next(frames)
        assert (tracker.mode, tracker.requests[before:]) == (tracker.SETUP, [])
        tracker.mode = tracker.IDLE
        with pytest.raises(DeviceError):  # on which the bridge starts it recording again
            list(frames)


def test_an_eyelink_that_states_no_rate_has_it_measured(start):
    tracker = start(EyeLinkStandIn, rate_hz=250)
    tracker.states_rate = False
    with closing(eyelink.frames(GazeConfig(**tracker.keys()), SCREEN)) as frames:
        assert set(np.diff([next(frames).number for _ in range(10)])) == {1}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"driver": "openiris"}, "needs host"),
        ({"driver": "eyelink"}, "needs host"),
        ({"driver": "openiris", "host": "127.0.0.1:9003"}, "with no port"),
        ({"driver": "eyelink", "host": "127.0.0.1", "port": 4000}, "only with the openiris"),
        ({"driver": "openiris", "host": "127.0.0.1", "profile": "degrees"}, "pupil_cr or dual"),
        ({"source_id": "eye", "host": "127.0.0.1"}, "host needs driver"),
    ],
)
def test_a_bridge_has_no_default_address_and_no_stray_keys(keys, message):
    with pytest.raises(ValidationError, match=message):
        GazeConfig(**keys)


def test_a_stored_bridge_section_reads_back():
    config = GazeConfig(driver="openiris", host="127.0.0.1")
    assert config.needs_calibration
    assert GazeConfig.model_validate_json(config.model_dump_json()) == config
