import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from math import radians, tan

import numpy as np
import pytest
from PIL import Image, ImageGrab

from hardware.clock import now
from hardware.display import has_screen, open_display, remote
from hardware.display.light import measure_light
from hardware.display.pictures import picture
from hardware.errors import DeviceError
from hardware.scene import Stimulus
from hardware.signals import Flip, Link, Touch
from tests.helpers.desktops import xdotool
from tests.helpers.listening import SCREEN, Heard, until

pytestmark = pytest.mark.realtime

GREY = SCREEN.model_copy(update={"background": "#404040"})


def column(x_deg):
    return 512 + tan(radians(x_deg)) * 40 * 1024 / 38


def row(y_deg):
    return 384 - tan(radians(y_deg)) * 40 * 1024 / 38


class TestOneWindow:
    screen = GREY

    @pytest.fixture
    def display(self, opened):
        return opened[0]

    @pytest.fixture
    def heard(self, opened):
        opened[0].show(-1, ())
        until(lambda: opened[1].of(Flip, scene=-1))
        opened[1].clear()
        return opened[1]

    @pytest.fixture
    def window(self, opened):
        return xdotool("search", "--name", "^choicerig$")

    @pytest.mark.parametrize(
        ("stimulus", "filled"),
        [
            (Stimulus("s", "circle", "red", 6, -20, 3), np.pi / 4),
            (Stimulus("s", "square", "red", 4, 6, -12), 1),
            (Stimulus("s", "bar", "red", 2, 0, 5, width_deg=44), 1),
        ],
    )
    def test_shapes_are_true_to_degrees(self, display, stimulus, filled):
        display.preload([stimulus.at(0)])
        display.show(1, (stimulus,))
        pixels = display.capture()
        rows, columns = np.nonzero((pixels == (255, 0, 0)).all(axis=2))
        x, y, up = stimulus.x_deg, stimulus.y_deg, stimulus.size_deg / 2
        across = stimulus.width_deg / 2 or up
        box = columns.min(), columns.max() + 1, rows.min(), rows.max() + 1
        wanted = column(x - across), column(x + across), row(y + up), row(y - up)
        assert box == pytest.approx(wanted, abs=1)
        assert len(rows) / (box[1] - box[0]) / (box[3] - box[2]) == pytest.approx(filled, abs=0.02)
        assert tuple(pixels[0, 0]) == (64, 64, 64)

    def test_pictures_and_images_are_upright_and_in_place(self, display, tmp_path):
        Image.new("RGB", (100, 50), (10, 200, 90)).save(tmp_path / "wide.png")
        wide = Stimulus("w", "image", size_deg=8, source=str(tmp_path / "wide.png"))
        art = Stimulus("p", "picture", size_deg=10, source="7/a")
        display.preload([wide, art])
        display.show(1, (art.at(-15), art.at(15), wide))
        shot = Image.fromarray(display.capture())
        for x in (-15, 15):
            drawn = shot.crop((column(x - 5), row(5), column(x + 5), row(-5))).resize((256, 256))
            assert np.abs(np.asarray(drawn, int) - picture("7/a")).mean() < 8
        assert shot.getpixel((column(3.5), row(1.5))) == (10, 200, 90)
        assert shot.getpixel((column(0), row(3))) == (64, 64, 64)

    def test_a_missing_image_is_refused_and_the_window_lives_on(self, display, heard):
        with pytest.raises(DeviceError, match=r"nowhere\.png"):
            display.preload([Stimulus("i", "image", source="nowhere.png")])
        display.show(1, ())
        assert heard.wait(Flip, scene=1)

    def test_the_screen_itself_shows_the_scene_and_a_changed_patch(self, display, heard):
        patches = []
        for scene_id, colour in enumerate([(255, 0, 0), (0, 0, 255), (0, 0, 255)]):
            display.show(scene_id, (Stimulus("s", "square", f"rgb{colour}", 4),))
            heard.wait(Flip, scene=scene_id)
            shot = ImageGrab.grab(xdisplay=os.environ["DISPLAY"])
            x, y = shot.width // 2, shot.height // 2
            assert shot.getpixel((x, y)) == colour
            patches.append(shot.getpixel((x + 490, y + 360))[0])
        assert patches in ([0, 255, 0], [255, 0, 255])

    def test_a_burst_of_scenes_flips_once_each_in_order_a_frame_apart(self, display, heard):
        assert (display.waits_for_refresh, display.refresh_hz) == (False, 60)
        asked_s = now()
        for scene_id in range(20):
            display.show(scene_id, ())
        flips = heard.wait(Flip, 20)
        assert [flip.scene for flip in flips] == list(range(20))
        assert asked_s < flips[0].time_s < flips[-1].time_s < now()
        assert min(b.time_s - a.time_s for a, b in pairwise(flips)) >= 1 / 60

    def test_a_stall_counts_as_dropped_frames(self, display, heard):
        os.kill(display.pid, signal.SIGSTOP)
        display.show(1, ())
        asked_s = now()
        until(lambda: now() > asked_s + 0.1)
        os.kill(display.pid, signal.SIGCONT)
        assert heard.wait(Flip)[0].dropped >= 5

    def test_an_instant_click_and_a_drag_are_reported(self, heard, window):
        before_s = now()
        xdotool("mousemove", "--window", window, int(column(-20)), int(row(10)), "click", 1)
        xdotool("click", 4, "mousedown", 1, "mousemove", "--window", window, 512, 384, "mouseup", 1)
        touches = heard.wait(Touch, 5)
        assert [touch.kind for touch in touches] == ["down", "up", "down", "move", "up"]
        assert touches[0][2:4] == pytest.approx((-20, 10), abs=0.1)
        assert touches[-1][2:4] == pytest.approx((0, 0), abs=0.1)
        assert {type(value) for value in touches[0]} == {float, str}  # which a journal can hold
        assert before_s < touches[0].time_s <= touches[-1].time_s < now()

    def test_no_key_closes_the_window(self, display, heard, window):
        xdotool("windowfocus", window, "key", "Escape", "q", "ctrl+q", "alt+F4")
        xdotool("mousemove", "--window", window, 9, 9, "click", 1)
        heard.wait(Touch, 2)
        display.show(1, ())
        assert heard.wait(Flip)
        assert not heard.of(Link)

    def test_emit_may_call_back_into_the_display(self, display, heard, monkeypatch):
        monkeypatch.setattr(heard, "append", lambda flip: heard.extend([display.capture(), flip]))
        display.show(1, ())
        assert heard.wait(Flip)


@pytest.mark.parametrize(
    ("fault", "ping_s", "detail"), [("SIGKILL", 60, "ended"), ("SIGSTOP", 0.05, "hangs")]
)
def test_a_dead_or_hung_display_is_reported_and_blocks_nothing(
    xvfb, fault, ping_s, detail, capfd, monkeypatch
):
    monkeypatch.setattr(remote, "_PING_S", ping_s)  # a death must be seen with no ping at all
    with closing(open_display(SCREEN, bench=True)) as display:
        os.kill(display.pid, getattr(signal, fault))
        for scene_id in range(20_000):  # far more than a pipe holds
            display.show(scene_id, (Stimulus("s"),))
        display.start(heard := Heard())
        [link] = heard.wait(Link, device="display", up=False)
        assert detail in link.detail
        with pytest.raises(DeviceError, match="ended"):
            display.preload([Stimulus("s")])
    assert capfd.readouterr() == ("", "")


def test_a_screen_that_would_give_wrong_results_is_refused(xvfb):
    cases = {
        "do not wait": {"full_screen": False},
        "1600 x 1000": {},
        "this computer has 1": {"monitor": 1},
    }

    def refuse(message):
        with pytest.raises(DeviceError, match=message):
            open_display(SCREEN.model_copy(update=cases[message]), bench=False)

    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(refuse, cases))


def test_no_screen_or_no_opengl_names_the_remedy(xvfb, monkeypatch):
    command = ["Xvfb", "-displayfd", "1", "-extension", "GLX", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
            assert has_screen()
            with pytest.raises(DeviceError, match="libgl1"):
                open_display(SCREEN, bench=True)
        finally:
            server.terminate()
    monkeypatch.delenv("DISPLAY")
    with pytest.raises(DeviceError, match="xvfb-run"):
        open_display(SCREEN, bench=True)


def test_a_real_rig_whose_flips_do_not_wait_runs_once_a_photodiode_has_measured_them(
    xvfb, monkeypatch
):
    # A busy computer would make the light seem uneven. Its limits have a test of their own.
    monkeypatch.setattr(remote, "require_light", lambda *args: measure_light(*args)[:3])

    seen = []

    def photodiode():
        """It looks at the patch on the X server's screen."""
        patch = ImageGrab.grab((1290, 860, 1291, 861), xdisplay=xvfb).getpixel((0, 0))
        if not seen or patch != seen[-1][0]:
            seen.append((patch, now()))
        return [time_s for _, time_s in seen]

    config = SCREEN.model_copy(update={"full_screen": False})
    with closing(open_display(config, bench=False, photodiode=photodiode)) as display:
        assert min(display.light_delay_ms) > 0
        display.start(heard := Heard())
        display.show(99, ())
        assert [flip.scene for flip in heard.wait(Flip)] == [99]
