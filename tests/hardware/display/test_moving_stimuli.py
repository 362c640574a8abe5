"""Frames read back from the real window, against the public functions."""

import os
import signal
import threading
from contextlib import closing

import numpy as np
import pytest
from PIL import Image, ImageGrab
from scipy import ndimage
from scipy.spatial import KDTree

from hardware.clock import now
from hardware.display import loading, movies
from hardware.display.movies import MovieReader
from hardware.display.painting import paint
from hardware.display.pictures import pixel_source
from hardware.display.simulator import SimulatedDisplay
from hardware.errors import DeviceError
from hardware.scene import Dots, Grating, Movie, Stimulus, frame_at
from hardware.signals import Flip, FramesDrawn
from tests.helpers.listening import SCREEN, until
from tests.helpers.movies import ffmpeg

GREY = SCREEN.model_copy(update={"background": "#808080", "photodiode": "none"})
DOTS = Dots("d", "circle", "white", 16, 9, -4, seed=3, density=20, coherence=0.5, direction_deg=30)
PIXEL_DEG = 0.053


@pytest.fixture(scope="module")
def movie(tmp_path_factory):
    """One second at 20 frames a second. Its top half has the grey 10 n, and its bottom is red."""
    folder = tmp_path_factory.mktemp("movie")
    for n in range(20):
        frame = Image.new("RGB", (64, 32), "red")
        frame.paste((10 * n,) * 3, (0, 0, 64, 16))
        frame.save(folder / f"{n}.png")
    ffmpeg("-r", 20, "-i", folder / "%d.png", path := folder / "a film: é.mp4")
    return Movie("m", source=str(path), size_deg=10)


def degrees(rows, columns):
    x, y = np.add(columns, 0.5) - 512, 384 - np.add(rows, 0.5)
    return np.degrees(np.arctan(np.array([x, y]) / GREY.distance_px))


def dots_in(pixels):
    blobs, count = ndimage.label(pixels[..., 0] == 255)
    centres = ndimage.center_of_mass(blobs > 0, blobs, range(1, count + 1))
    return degrees(*np.transpose(centres)).T


def are_at(seen, wanted):
    """Two dots that touch make one blob, so a few may be off by a dot."""
    wanted = wanted[~np.isnan(wanted[:, 0])]
    off = np.r_[KDTree(seen).query(wanted)[0], KDTree(wanted).query(seen)[0]]
    return off.max() < 3 * PIXEL_DEG and np.quantile(off, 0.8) < 0.71 * PIXEL_DEG


@pytest.mark.realtime
@pytest.mark.xdist_group("moving stimuli")
class TestTheWindow:
    screen = GREY

    @pytest.fixture
    def display(self, opened):
        yield opened[0]
        opened[0].show(-1, ())
        opened[1].wait(Flip, scene=-1)
        opened[1].clear()

    def test_dots_are_where_the_function_says_at_the_set_coherence_and_speed(self, display):
        display.show(1, (DOTS,))
        seen = [dots_in(display.capture(n)) for n in range(18)]
        assert all(are_at(seen[n], DOTS.positions(n, 60)) for n in range(18))
        # From the pixels alone: pair each dot with one at the commonest step, 3 frames on.
        steps = np.vstack([(seen[n + 3][:, None] - seen[n]).reshape(-1, 2) for n in range(15)])
        steps = steps[np.hypot(*steps.T) < 1]
        commonest = steps[KDTree(steps).query_ball_point(steps, 0.05, return_length=True).argmax()]
        signal = steps[np.hypot(*(steps - commonest).T) < 2 * PIXEL_DEG] @ (1, 1j)
        assert len(signal) / sum(map(len, seen[:15])) == pytest.approx(0.5, abs=0.04)
        assert abs(signal.mean()) * 60 / 3 == pytest.approx(5, rel=0.02)
        assert np.angle(signal.mean(), deg=True) == pytest.approx(30, abs=1.5)

    @pytest.mark.parametrize("frame", [0, 7])
    def test_a_grating_has_its_phase_and_contrast_far_from_the_centre(self, display, frame):
        grating = Grating("g", size_deg=10, rotation_deg=25, cycles_per_deg=2, contrast=0.6)
        grating = grating._replace(phase=0.3, drift_hz=4).at(-18, 10)
        display.show(1, (grating,))
        light = (display.capture(frame)[..., 1] / 255) ** 2.2
        x, y = degrees(*np.indices(light.shape))
        inside = np.hypot(x + 18, y - 10) < 4.9
        along = ((x + 18) * np.cos(np.radians(25)) + (y - 10) * np.sin(np.radians(25)))[inside]
        waves = np.c_[np.ones_like(along), np.cos(4 * np.pi * along), np.sin(4 * np.pi * along)]
        mean, a, b = np.linalg.lstsq(waves, light[inside])[0]
        phase = np.arctan2(b, a) / 2 / np.pi % 1
        assert phase == pytest.approx(0.3 + 4 * frame / 60, abs=0.003)
        assert phase == pytest.approx(grating.phase_at(frame, 60), abs=0.003)
        assert (mean, np.hypot(a, b) / mean) == pytest.approx((light[0, 0], 0.6), abs=0.005)

    def test_a_movie_plays_upright_at_its_own_rate_and_holds_its_last_frame(self, display, movie):
        display.prepare([movie])
        display.show(1, (movie,))
        for frame, grey in {30: 100, 32: 100, 33: 110, 500: 190, 0: 0}.items():
            pixels = display.capture(frame)
            assert pixels[360, 512] == pytest.approx([grey] * 3, abs=3)
        assert pixels[410, 512] == pytest.approx((255, 0, 0), abs=5)
        assert tuple(pixels[300, 512]) == (128, 128, 128)

    def test_painting_without_a_window_gives_the_same_picture(self, display, movie):
        scene = (
            DOTS._replace(size_deg=10, dot_deg=0.3).at(-17, 12),
            Grating("g", size_deg=10, sigma_deg=2, rotation_deg=30, drift_hz=2).at(-5, 12),
            Grating("h", "square", "#406080", 6, 18, 12, rotation_deg=20),
            movie._replace(rotation_deg=10).at(-15),
            Stimulus("p", "picture", size_deg=7, source="7/a", rotation_deg=30),
            Stimulus("t", "text", "yellow", 2, 14, text="Größe\n+3", rotation_deg=15),
            Stimulus("l", "line", "red", 8, -15, -12, width_deg=1, rotation_deg=45),
            Stimulus("r", "rectangle", "blue", 2, 0, -12, width_deg=8, rotation_deg=-20),
        )
        display.show(1, scene)
        drawn, painted = display.capture(20), paint(scene, GREY, [20 / 60] * len(scene))
        x, y = degrees(*np.indices(drawn.shape[:2]))
        for each in scene:
            near = np.hypot(x - each.x_deg, y - each.y_deg) < 5.5
            ink = np.abs(drawn[near] - 128.0).sum()
            assert np.abs(drawn[near] - painted[near].astype(float)).sum() < 0.2 * ink, each.name
        rows, columns = np.nonzero((drawn == (255, 0, 0)).all(axis=2) & (y < -6))
        assert np.polyfit(*degrees(rows, columns), 1)[0] == pytest.approx(1, abs=0.05)

    def test_the_screen_keeps_moving_across_scenes_and_a_stall(self, display, opened):
        def frame_on_screen():
            """Which frame the X server holds, and the latest that it could be."""
            pixels = np.asarray(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]))[116:884, 288:1312]
            latest, seen = frame_at(now(), onset_s, 60) + 1, dots_in(pixels)
            return next(n for n in range(latest, -1, -1) if are_at(seen, DOTS.positions(n, 60)))

        display.show(1, (DOTS,))
        onset_s = opened[1].wait(Flip, scene=1)[0].time_s
        os.kill(display.pid, signal.SIGSTOP)
        stopped_s = now()
        until(lambda: now() > stopped_s + 0.5)
        os.kill(display.pid, signal.SIGCONT)
        until(lambda: frame_on_screen() >= 30)
        display.show(2, (Stimulus("f", colour="blue", x_deg=-10), DOTS))
        second = opened[1].wait(Flip, scene=2)[0]
        assert second.dropped >= 28
        reached = frame_at(second.time_s, onset_s, 60)
        assert frame_on_screen() > reached - 15  # unless the computer is busy, it is within a frame
        until(lambda: frame_on_screen() > reached + 3)

    def test_the_frame_that_is_reported_is_the_one_on_the_screen(self, display, opened):
        display.show(1, (Stimulus("f", colour="blue", x_deg=-10), DOTS))
        onset_s = opened[1].wait(Flip, scene=1)[0].time_s
        opened[1].wait(FramesDrawn)
        os.kill(display.pid, signal.SIGSTOP)
        stopped_s = now()
        until(lambda: now() > stopped_s + 0.2)
        pixels = np.asarray(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]))[116:884, 288:1312]
        os.kill(display.pid, signal.SIGCONT)
        display.show(2, ())
        opened[1].wait(Flip, scene=2)
        reports = opened[1].of(FramesDrawn, scene=1)
        times_s = np.concatenate([each.times_s for each in reports])
        frames = np.concatenate([each.frames[1] for each in reports])
        assert (times_s[0], frames[0]) == (onset_s, 0)
        last = times_s.searchsorted(stopped_s + 0.1) - 1
        # It may have been stopped between a flip and reading the clock.
        assert any(are_at(dots_in(pixels), DOTS.positions(n, 60)) for n in frames[last : last + 2])

    def test_a_prepared_image_is_not_read_again_when_it_is_shown(self, display, tmp_path):
        os.mkfifo(path := tmp_path / "once.png")
        Image.new("RGB", (9, 9), "blue").save(tmp_path / "blue.png")
        image = Stimulus("i", "image", size_deg=4, source=str(path))
        display.prepare([image])  # which returns, although the file has nothing in it yet
        display.show(1, (Stimulus("s", colour="red"),))
        assert tuple(display.capture()[384, 512]) == (255, 0, 0)
        path.write_bytes((tmp_path / "blue.png").read_bytes())
        path.unlink()
        display.show(2, (image._replace(name="other", rotation_deg=45),))
        assert tuple(display.capture()[384, 512]) == (0, 0, 255)


def test_a_day_of_new_images_stays_in_budget_and_frees_none_that_is_needed(monkeypatch):
    kept = set()

    class Texture:
        def __init__(self, pixels):
            kept.add(self)

        def free(self):
            kept.remove(self)

    monkeypatch.setattr(loading, "decode", lambda _: np.broadcast_to(np.uint8(0), (1024, 1024, 4)))
    loader, frame = loading.Loader(Texture, GREY), Stimulus("", "image", source="frame")
    first = loader.get(pixel_source(frame, GREY)).texture
    loader.showing((frame,))
    for trial, count in enumerate([4] * 100 + [80, 4]):
        images = [Stimulus("", "image", source=f"{trial} {n}") for n in range(count)]
        loader.prepare(images)
        while loader.busy:
            loader.upload_one()
        assert {first, *(loader.get(pixel_source(each, GREY)).texture for each in images)} <= kept
        assert len(kept) <= max(64, count + 1)


def test_a_looping_movie_starts_again_and_an_anamorphic_one_is_unsqueezed(movie, tmp_path):
    ffmpeg("-i", movie.source, "-vf", "scale=32:32,setsar=2", path := tmp_path / "squeezed.mov")
    with closing(MovieReader(Movie("m", source=str(path), loop=True), 1024)) as reader:
        reader.seek(60 + 15, 60)
        assert reader.pixels.shape == (32, 64, 4)
        assert reader.pixels[4, 4, :3] == pytest.approx([50] * 3, abs=3)


def test_a_movie_is_decoded_ahead_and_says_when_it_is_behind(movie, monkeypatch):
    threads, stalled, read = [], threading.Event(), movies._read

    def stalling(*args):
        if len(threads) == 4:
            stalled.wait()
        pixels = read(*args)
        threads.append(threading.current_thread())
        return pixels

    monkeypatch.setattr(movies, "_read", stalling)
    with closing(MovieReader(movie, 1024)) as reader:
        try:
            until(lambda: len(threads) == 4)
            assert [reader.seek(frame, 60, hurry=True) for frame in (6, 30)] == [6, 6]
            assert reader.pixels[4, 4, 0] == pytest.approx(20, abs=3)
        finally:
            stalled.set()
        assert reader.seek(30, 60) == 30
        assert reader.pixels[4, 4, 0] == pytest.approx(100, abs=3)
    assert threading.current_thread() not in threads


def test_what_cannot_be_shown_truly_is_refused_before_the_session(movie, tmp_path):
    (tmp_path / "cut.mp4").write_bytes(b"\0\0\0 ftypisom")
    display = SimulatedDisplay(GREY)
    display.preload([movie, DOTS, Grating("g"), Stimulus("t", "text", text="Größe +3")])
    for message, stimulus in {
        "no such file": Movie("m", source="missing.mp4"),
        "not a video": Movie("m", source=str(tmp_path / "cut.mp4")),
        "lighter than white": Grating("g", colour="white"),
        "too fine": Grating("g", cycles_per_deg=12),
        "too fast": Grating("g", drift_hz=30),
        "has no '猿'": Stimulus("t", "text", text="猿"),
    }.items():
        with pytest.raises(DeviceError, match=message):
            display.preload([stimulus])
