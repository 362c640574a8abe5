"""A reader thread that raises anything makes its device lost at once, and logs the traceback."""

from contextlib import closing
from uuid import uuid4

import pytest

from hardware.board.driver import Board
from hardware.board.simulator import BoardSimulator
from hardware.display.simulator import SimulatedDisplay
from hardware.gaze import GazeConfig, open_gaze
from hardware.lsl_inputs import LslInputs
from hardware.signals import Link
from hardware.wiring import InputConfig, Wiring
from tests.helpers.foreign_tracker import ForeignTracker
from tests.helpers.listening import SCREEN, until
from tests.helpers.reward_bench import Signals, running

pytestmark = pytest.mark.realtime


def fail(*arguments):
    raise ZeroDivisionError("a bug")


@pytest.fixture
def heard():
    return Signals()


@pytest.fixture
def lost(heard, caplog):
    def lost():
        link = until(lambda: heard.of(Link), 5)[0]
        assert not link.up
        assert "ZeroDivisionError" in link.detail
        assert 'raise ZeroDivisionError("a bug")' in caplog.text
        return link.device

    return lost


@pytest.fixture
def stream():
    with closing(ForeignTracker(source_id := str(uuid4()), lambda n: [1, 1])):
        yield source_id


@pytest.mark.parametrize("where", ["driver", "listener"])
def test_a_serial_device_is_lost_and_then_reopened(heard, lost, monkeypatch, where):
    with (
        running(BoardSimulator()) as bench,
        closing(Board(Wiring(reward={}), {}, bench.port.url)) as board,
    ):
        if where == "driver":
            monkeypatch.setattr(board, "_handle_frame", fail)
        board.start(lambda signal: heard(signal) if isinstance(signal, Link) else fail())
        board.code(1)
        assert lost() == "reward"
        monkeypatch.undo()
        until(lambda: Link("reward", True) in heard)


def test_a_serial_device_is_lost_even_if_giving_it_up_fails_too(heard, lost, monkeypatch):
    with (
        running(BoardSimulator()) as bench,
        closing(Board(Wiring(reward={}), {}, bench.port.url)) as board,
    ):
        board.start(heard)
        monkeypatch.setattr(board, "_abandon", fail)
        monkeypatch.setattr(board, "_handle_frame", fail)
        assert lost() == "reward"


def test_an_lsl_input_is_lost(heard, lost, stream):
    config = InputConfig(source_id=stream, max_latency_ms=1000)
    with closing(LslInputs({"grip": config})) as inputs:
        inputs.start(heard, fail)
        assert lost() == "grip"


def test_the_tracker_is_lost(heard, lost, stream):
    config = GazeConfig(source_id=stream, max_latency_ms=500)
    with closing(open_gaze(config, SCREEN, None)) as gaze:
        gaze.start(fail, heard)
        assert lost() == "gaze"


def test_the_display_is_lost(heard, lost):
    with closing(SimulatedDisplay(SCREEN)) as display:
        display.start(lambda signal: heard(signal) if isinstance(signal, Link) else fail())
        display.show(1, ())
        assert lost() == "display"
