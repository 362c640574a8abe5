"""When the console cannot be shown, the operator is told why, once."""

import json
from contextlib import closing

import pytest

from hardware.desktop.layout import CONSOLE_PX, Area, bench_area
from rig.config.rigfile import load_rig
from rig.console.app import serve
from rig.console.desktop import place
from rig.replay.exact import replay
from rig.runtime.console_link import ConsoleLink
from tests.helpers.sessions import SHORT, virtual, wait_for

LEFT, RIGHT = Area(0, 0, 1920, 1080), Area(1920, 0, 1024, 768)


@pytest.fixture
def folder(tmp_path):
    made = virtual(tmp_path, blocks=1, **SHORT)
    yield made
    replay(made)


def last_word(folder):
    with closing(ConsoleLink(serve, folder)) as link:
        link.open()
        news = wait_for(lambda: link.poll()[1])
        assert link.child is None
    return news


def test_it_never_opens_over_a_full_screen_animal_on_the_only_monitor(folder, xvfb):
    setup = json.loads((folder / "session.json").read_text())
    setup["rig"]["clock"] = "real"
    setup["rig"]["screen"] |= {"driver": "psychopy", "full_screen": True}
    (folder / "session.json").write_text(json.dumps(setup))
    assert "the only monitor is the animal's" in last_word(folder)


@pytest.mark.parametrize("library", ["libxcb-cursor.so.0", "libEGL.so.1"])
def test_a_system_library_that_does_not_load_is_named(folder, xvfb, tmp_path, monkeypatch, library):
    (tmp_path / library).touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    news = last_word(folder)
    assert library in news and "apt install" in news


def test_a_console_that_keeps_dying_is_given_up(folder, xvfb):
    with closing(ConsoleLink(serve, folder)) as link:
        link.open()
        told = []
        while link.child and len(told) < 10:
            link.child.process.kill()
            told.append(wait_for(lambda: link.poll()[1]))
    assert len(told) == 4 and "keeps failing" in told[-1]


def test_it_opens_on_the_monitor_that_is_not_the_animals():
    rig = load_rig("simulated")
    assert not place([LEFT, RIGHT], RIGHT, rig).overlaps(RIGHT)
    assert place([LEFT, RIGHT], LEFT, rig) == RIGHT


def test_mirrored_monitors_count_as_one():
    rig = load_rig("simulated", edits={"screen.full_screen": True})
    assert place([LEFT, Area(0, 0, 1024, 768)], LEFT, rig) is None


def test_a_real_animals_monitor_is_not_shared_even_with_a_window(tmp_path):
    real = {"gaze.driver": "lsl", "gaze.source_id": "eye", "screen.full_screen": False}
    rig = load_rig("simulated", tmp_path, real)
    rig = rig.model_copy(
        update={
            "touch": None,
            "sound": None,
            "reward": rig.reward.model_copy(update={"driver": "solenoid"}),
        }
    )
    assert place([LEFT], LEFT, rig) is None


@pytest.mark.parametrize(("width", "scale"), [(1920, 1), (1920, 1.25), (1366, 1), (3840, 2)])
def test_on_a_benchs_only_monitor_it_is_beside_the_animals_window(width, scale):
    rig, monitor = load_rig("simulated"), Area(0, 0, width, 1080)
    window = bench_area(rig.screen.size_px, monitor, CONSOLE_PX)
    console = place([Area(0, 0, round(width / scale), round(1080 / scale))], monitor, rig, scale)
    assert window.x + window.width <= scale * console.x
    assert console.width >= 640 and scale * (console.x + console.width) <= width
    assert window.width == min(1024, width - 888)
