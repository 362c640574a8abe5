"""Pixels read back from the real window, against light that is computed here."""

from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from hardware.display import ScreenConfig
from hardware.display.painting import paint
from hardware.scene import Grating, Movie, Stimulus
from tests.helpers.capture import open_capturable
from tests.helpers.movies import ffmpeg

pytestmark = [pytest.mark.realtime, pytest.mark.xdist_group("true pixels")]

WIDTH, HEIGHT, GAMMA = 1400, 600, 2.4
SCREEN = ScreenConfig(
    size_px=(WIDTH, HEIGHT),
    width_cm=52,
    distance_cm=57,
    background="#808080",
    photodiode="none",
    gamma=GAMMA,
)
X, Y = np.meshgrid(
    np.degrees(np.arctan((np.arange(WIDTH) + 0.5 - WIDTH / 2) / SCREEN.distance_px)),
    np.degrees(np.arctan((HEIGHT / 2 - 0.5 - np.arange(HEIGHT)) / SCREEN.distance_px)),
)
GREY = (128 / 255) ** GAMMA


@pytest.fixture(scope="module")
def window(xvfb_server):
    def shown(*scene, frame=0):
        display.show(1, scene)
        return display.capture(frame)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", xvfb_server)
        with closing(open_capturable(SCREEN)) as display:
            yield shown


@pytest.fixture(params=["window", "viewer"])
def shown(request):
    if request.param == "window":
        return request.getfixturevalue("window")
    return lambda *scene, frame=0: paint(scene, SCREEN, [frame / 60] * len(scene))


def modulation(grating):
    """What a grating adds to its mean, as a share of that mean."""
    x, y, angle = X - grating.x_deg, Y - grating.y_deg, np.radians(grating.rotation_deg)
    along = x * np.cos(angle) + y * np.sin(angle)
    wave = np.cos(2 * np.pi * (grating.cycles_per_deg * along - grating.phase))
    fading = np.exp(-(x * x + y * y) / 2 / (grating.sigma_deg or np.inf) ** 2)
    return grating.contrast * wave * fading * (np.hypot(x, y) <= grating.size_deg / 2)


def assert_shows(pixels, light):
    """Each pixel is one of the two levels around its light, but for a few on an aperture's edge."""
    error = pixels[..., 1] - 255 * light.clip(0) ** (1 / GAMMA)
    assert np.count_nonzero(abs(error) > 1.01) < 10


@pytest.mark.parametrize("colour", ["#808080", "#303030"])
def test_gratings_have_the_contrast_that_was_asked_for(shown, colour):
    contrasts = 0.003, 0.005, 0.01, 0.02, 0.05, 0.1, 0.3, 1
    gratings = [
        Grating("g", "circle", colour, 4, 5 * n - 18, contrast=contrast, rotation_deg=15 * n)
        for n, contrast in enumerate(contrasts)
    ]
    light, measured = (shown(*gratings)[..., 1] / 255) ** GAMMA, []
    for each in gratings:
        inside = np.hypot(X - each.x_deg, Y) < 1.9
        wave = modulation(each._replace(contrast=1))[inside]
        amplitude, mean = np.polyfit(wave, light[inside], 1)
        measured.append(amplitude / mean)
    print("ratios", np.round(np.divide(measured, contrasts), 4))
    assert measured == pytest.approx(contrasts, rel=0.05)


def test_a_plaid_is_the_sum_of_its_gratings(shown):
    first = Grating("a", size_deg=8, contrast=0.5, rotation_deg=30, drift_hz=3)
    second = Grating("b", size_deg=8, contrast=0.4, rotation_deg=150, cycles_per_deg=2)
    wanted = GREY * (1 + modulation(first._replace(phase=0.25)) + modulation(second))
    assert_shows(shown(first, second, frame=5), wanted)


def test_a_flanked_gabor_is_the_sum_of_the_three_wherever_the_point_is_listed(shown):
    gabor = Grating("g", size_deg=8, sigma_deg=1, cycles_per_deg=1.5)
    above, target, below = gabor.at(0, 3.9), gabor._replace(contrast=0.02), gabor.at(0, -3.9)
    wanted = GREY * (1 + modulation(above) + modulation(target) + modulation(below))
    unseen_point = Stimulus("point", colour="#808080", x_deg=-9)
    assert_shows(shown(above, unseen_point, target, below), wanted)


def test_a_gabor_fades_into_what_is_under_it(shown):
    pedestal = Stimulus("p", "square", "#505050", 10)
    gabor = Grating("g", colour="#505050", size_deg=8, sigma_deg=1, contrast=0.7)
    under = (shown(pedestal)[..., 1] / 255) ** GAMMA
    assert_shows(shown(pedestal, gabor), under * (1 + modulation(gabor)))


def test_a_plaid_has_its_own_mean_on_another_ground_and_a_disc_hides_a_surround(shown):
    first = Grating("a", colour="#606060", size_deg=8, contrast=0.5)
    second = first._replace(rotation_deg=90)
    mean = np.where(np.hypot(X, Y) <= 4, (96 / 255) ** GAMMA, GREY)
    assert_shows(shown(first, second), mean * (1 + modulation(first) + modulation(second)))
    centre, disc = second._replace(size_deg=3), Stimulus("d", colour="#606060", size_deg=3)
    middle = np.s_[275:325, 675:725]
    assert_shows(shown(first, disc, centre)[middle], (mean * (1 + modulation(centre)))[middle])


@pytest.mark.parametrize("kind", [Stimulus, Movie])
def test_a_picture_over_the_whole_screen_keeps_every_pixel(shown, kind, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
    Image.fromarray(noise).save(path := tmp_path / "noise.png", compress_level=0)
    across, up = SCREEN.half_size_deg
    whole = kind("i", "image", size_deg=2 * up, width_deg=2 * across, source=str(path))
    assert abs(shown(whole) - noise.astype(int)).max() <= 1


def test_large_text_has_sharp_edges(shown):
    row = shown(Stimulus("t", "text", size_deg=20, text="I"))[HEIGHT // 2, :, 0]
    assert row.max() == 255
    assert np.count_nonzero((row > 128) & (row < 255)) <= 4


@pytest.mark.parametrize("name", ["clear.gif", "clear.mov"])
def test_a_movie_keeps_its_transparency(shown, name, tmp_path):
    frame = Image.new("RGBA", (32, 32), (0, 255, 0, 0))
    frame.paste((255, 0, 0, 255), (0, 0, 16, 32))
    frame.save(tmp_path / "clear.gif")
    frame.save(tmp_path / "clear.png")
    ffmpeg("-i", tmp_path / "clear.png", "-c:v", "png", tmp_path / "clear.mov")
    row = shown(Movie("m", size_deg=8, source=str(tmp_path / name)))[HEIGHT // 2]
    assert row[[650, 750]].tolist() == [[255, 0, 0], [128, 128, 128]]
    assert row[:, 1].max() <= 128  # the hidden green tints no edge


def test_a_small_mirror_shows_no_false_bars_in_a_fine_grating():
    assert np.ptp(paint((Grating("g", size_deg=8, cycles_per_deg=6),), SCREEN, width_px=350)) == 0
