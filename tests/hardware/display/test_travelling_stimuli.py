"""Stimuli that move, follow and slide: their places, and what the real window shows of them."""

import os
import signal
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ImageGrab

from hardware.clock import now
from hardware.display import ScreenConfig
from hardware.display.checks import check_drawable
from hardware.display.frames import DrawingMargin
from hardware.display.painting import paint
from hardware.display.record import Drawing, FrameRecord
from hardware.display.simulator import SimulatedDisplay
from hardware.errors import DeviceError
from hardware.scene import Grating, Movie, Slides, Stimulus, onsets
from hardware.signals import Flip, FramesDrawn, SlideDropped, SlideOnset
from tests.helpers.listening import Heard, until

SMALL = ScreenConfig(
    size_px=(320, 240), width_cm=38, distance_cm=40, refresh_hz=240, photodiode_px=8
)
SPOT = Stimulus("spot", "square", "red", 3)
HAND = SimpleNamespace(kind="joystick", rotation_deg=90, gain=2)


def numbered(count, on_frames=3, off_frames=0):
    """Slides whose place says which they are."""
    blue = SPOT._replace(colour="blue")
    return Slides("show", [blue.at(n % 20 - 10, -8) for n in range(count)], on_frames, off_frames)


def test_a_velocity_a_path_and_a_pointer_add_up():
    path = SPOT.along([(1, 1), (3, 1), (3, -5)], for_s=2)
    assert [path.place(t) for t in (-1, 0.5, 1.5, 9)] == [(1, 1), (2, 1), (3, -2), (3, -5)]
    assert SPOT.at(-1).moving(4, 2).place(0.5) == (1, 1)
    assert path.moving(1).following(HAND).place(9, (1, 0)) == pytest.approx((12, -3))


def test_a_new_colour_carries_on_and_a_new_course_or_other_slides_start_again():
    ramp = SPOT.moving(5)
    began = onsets({}, (ramp, numbered(3)), 1)
    assert set(onsets(began, (ramp._replace(colour="blue"), numbered(3)), 2).values()) == {1}
    assert set(onsets(began, (ramp.at(1), SPOT.moving(6), numbered(4)), 2).values()) == {2}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SPOT.along([(0, 0)], 1), "two or more"),
        (lambda: SPOT.along([1, 2], 1), "two or more"),
        (lambda: SPOT.along([(0, 0), (1, 1)], 0), "a time above 0"),
        (lambda: SPOT.moving(float("nan")), "degrees a second"),
        (lambda: SPOT.following("gaze"), "such as rig.gaze"),
        (lambda: Grating("g", hole=True), "plain Stimulus"),
        (lambda: Slides("s", [], 3), "one or more"),
        (lambda: Slides("s", [SPOT], 0.1), "whole numbers"),
        (lambda: Slides("s", ["a.png"], 3), "cannot show a str"),
        (lambda: Slides("s", [Movie("m")], 3), "cannot show a Movie"),
        (lambda: Slides("s", [SPOT.following(HAND)], 3), r"Slides\(...\).following"),
        (lambda: check_drawable((SPOT.along([(0, 0), (40, 0), (0, 0)], 1),), SMALL), "its path"),
        (lambda: check_drawable((Slides("s", [SPOT, SPOT.at(20)], 1).at(9),), SMALL), "reaches"),
    ],
)
def test_what_cannot_move_so_is_refused(make, message):
    with pytest.raises((ValueError, DeviceError), match=message):
        make()


@pytest.mark.parametrize("off_frames", [0, 2])
def test_1000_slides_have_3_frames_each_or_are_charged_a_drop(off_frames):
    show, random = numbered(1000, 3, off_frames), np.random.default_rng(1)
    record, on_screen, delayed = FrameRecord(heard := Heard()), [0], 0
    record.new_scene((show,), Flip(1, 0.0), 0, Drawing([0], {}, False))
    while (due := len(on_screen)) <= 1000 * show.period_frames:
        late = int(random.integers(1, 9)) if random.random() < 0.02 else 0
        # A stall may come before the frame is chosen, or between that and its flip.
        frames = record.frames((show,), due + late * int(random.integers(2)))
        on_screen += [on_screen[-1]] * late + frames
        delayed += late > 0
        record.redrawn(due + late, due + late, Drawing(frames, {}, False))
    slides = [show.slide_at(frame) for frame in on_screen]
    counts, charged = Counter(slides), {each.slide for each in heard.of(SlideDropped)}
    assert {counts[n] for n in range(1000) if n not in charged} == {3}
    assert delayed <= len(charged) <= 4 * delayed
    reported = [(each.slide, each.time_s) for each in heard.of(SlideOnset)]
    assert reported == [(n, slides.index(n)) for n in range(1000) if counts[n]]


def test_the_margin_follows_slow_drawing_and_a_compositor_but_not_one_stall():
    margin = DrawingMargin(60, waits=True)

    def misses(took_s, swap_s, frames=300):
        count = 0
        for _ in range(frames):
            spare_s = margin.seconds - took_s
            margin.learn(took_s, spare_s=spare_s, missed=spare_s < swap_s)
            count += spare_s < swap_s
        return count

    assert misses(0.001, 0.0005) == 0
    misses(0.05, 0.0005, frames=1)
    assert margin.seconds == pytest.approx(0.002)
    assert misses(0.004, 0.0005) <= 2
    assert misses(0.004, 0.0035) == 3
    assert margin.seconds == pytest.approx(0.008, abs=0.0002)


def test_the_simulated_screen_gives_each_onset_once_across_scenes():
    with closing(SimulatedDisplay(SMALL)) as display:
        display.start(heard := Heard())
        for scene in range(15):
            display.show(scene, (numbered(20, 2, 1),))
            heard.wait(Flip, scene=scene)
        heard.wait(SlideOnset, slide=19)
    assert [each.slide for each in heard.of(SlideOnset)] == list(range(20))
    assert heard.of(SlideOnset)[0].time_s == heard.of(Flip)[0].time_s


def centre_px(pixels, colour):
    rows, columns = np.nonzero((pixels == colour).all(axis=2))
    return (columns.mean() + 0.5 - 160, 120 - rows.mean() - 0.5) if len(rows) else None


@pytest.mark.realtime
@pytest.mark.xdist_group("travelling stimuli")
class TestTheWindow:
    screen = SMALL

    @staticmethod
    @contextmanager
    def circling(display):
        def move():
            while not done.wait(0.002):
                display.point("joystick", 3 * np.cos(9 * now()), 3 * np.sin(9 * now()))

        done = threading.Event()
        (thread := threading.Thread(target=move)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def test_the_screen_agrees_with_the_record_through_dropped_frames(self, opened):
        display, heard = opened
        show = numbered(1000)
        scene = (
            SPOT.at(-15, 15).moving(3, -0.1),
            SPOT._replace(colour="yellow").along([(20, -15), (20, 9), (15, -9)], 2),
            SPOT._replace(colour="lime").at(-14, 2).following(HAND),
            show,
        )
        grabs = []
        with self.circling(display):
            display.show(1, scene)
            heard.wait(Flip, scene=1)
            for _ in range(8):
                time.sleep(0.1)
                os.kill(display.pid, signal.SIGSTOP)
                time.sleep(0.05)
                whole = np.asarray(ImageGrab.grab(xdisplay=os.environ["DISPLAY"]))
                grabs.append((now(), whole[380:620, 640:960]))
                os.kill(display.pid, signal.SIGCONT)
            display.show(2, ())
            heard.wait(Flip, scene=2)
        reports = heard.of(FramesDrawn, scene=1)
        times_s = np.concatenate([each.times_s for each in reports])
        frames = np.concatenate([each.frames[3] for each in reports])
        places = [np.concatenate([each.places[n] for each in reports]) for n in range(3)]
        flashes_s = [each.time_s for each in heard.of(SlideOnset)]

        def agrees(pixels, flip):
            slide = show.slides[frames[flip] // 3][0]
            wanted = [*(each[flip] for each in places), slide.place(0)]
            colours = (255, 0, 0), (255, 255, 0), (0, 255, 0), (0, 0, 255)
            seen = [centre_px(pixels, colour) for colour in colours]
            lit = np.searchsorted(flashes_s, times_s[flip], "right") % 2
            off_px = np.subtract(seen, [SMALL.deg_to_px(*each) for each in wanted])
            return np.abs(off_px).max() <= 1 and pixels[-2, -2, 0] == 255 * lit

        for grab_s, pixels in grabs:
            last = times_s.searchsorted(grab_s) - 1
            # It may have been stopped between a flip and reading the clock.
            assert agrees(pixels, last) or agrees(pixels, last + 1)
        assert np.ptp(places[2], axis=0) == pytest.approx([12, 12], abs=1)
        # Nothing is left behind: on a typical flip, the ramp is where the clock puts it.
        behind_s = times_s - times_s[0] - (places[0][:, 0] + 15) / 3
        assert abs(np.median(behind_s[-20:])) < 1 / 240
        charged = {each.slide for each in heard.of(SlideDropped)}
        counts = Counter(frames // 3)
        assert {counts[n] for n in range(frames[-1] // 3) if n not in charged} == {3}
        assert sum(each.frames for each in heard.of(SlideDropped)) >= 8 * 11

    def test_a_hole_shows_only_what_is_under_the_pointer_as_it_is_painted(self, opened):
        display, heard = opened
        hole = Stimulus("hole", "bar", "blue", 4, width_deg=9, rotation_deg=30, hole=True)
        scene = SPOT._replace(size_deg=36), hole.following(HAND), SPOT._replace(colour="lime")
        display.point("joystick", 4, -3)
        display.show(3, scene)
        until(lambda: heard.of(Flip, scene=3))
        drawn = display.capture()[:-8]
        assert centre_px(drawn, (255, 0, 0)) == pytest.approx(SMALL.deg_to_px(6, 8), abs=1)
        assert centre_px(drawn, (0, 0, 0)) is None
        assert centre_px(drawn, (0, 255, 0)) == (0, 0)
        painted = paint((scene[0], hole.at(6, 8), scene[2]), SMALL)[:-8]
        assert (drawn != painted).any(axis=2).sum() < 0.15 * (drawn[..., 0] == 255).sum()
