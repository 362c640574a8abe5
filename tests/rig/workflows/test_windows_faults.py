"""What went wrong on Windows, brought about on any system."""

import csv
import io
import math
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from analysis.spreadsheet import write_csv
from rig.cli import main
from rig.errors import UserError
from rig.replay.exact import replay
from rig.session.summary import summarise
from tests.helpers.commands import succeed
from tests.helpers.lab_tasks import write_task
from tests.helpers.sessions import events, only_session, trials, virtual

RING = """
for n in count(1):
    yield Plan(columns={'x': 8 * math.cos(n * math.pi / 4), 'y': 8 * math.sin(n)})
"""
SHOW = "await rig.show(A.at(plan.columns['x'], plan.columns['y']))\nawait rig.reward()"


def ring(folder, trial=SHOW, more=""):
    return write_task(folder, trial, RING, pointer="touch", more=f"import math\n{more}")


def arguments(protocol, data):
    return "run", protocol, "--rig=virtual", "--subject=m", "--blocks=1", f"--data={data}"


def test_a_session_replays_where_cosines_differ_in_their_last_bit(tmp_path, monkeypatch):
    folder, cos = virtual(tmp_path, ring(tmp_path), blocks=1), math.cos
    monkeypatch.setattr(math, "cos", lambda angle: math.nextafter(cos(angle), 2))
    assert "exactly" in replay(folder)
    monkeypatch.setattr(math, "cos", lambda angle: cos(angle) * (1 + 1e-7))
    with pytest.raises(UserError, match="The replay differs"):
        replay(folder)


@pytest.mark.parametrize("command", ["replay", "report"])
def test_a_table_held_past_the_end_is_told_of_and_then_completed(tmp_path, monkeypatch, command):
    def held_by_excel(path, mode="r", *rest, real=Path.open, **options):
        if path.name == "trials.csv" and "a" in mode and path.read_text().count("\n") > 2:
            raise PermissionError(13, "Permission denied", str(path))
        return real(path, mode, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", held_by_excel)
        said = succeed(*arguments(ring(tmp_path), tmp_path))
    folder = only_session(tmp_path)
    assert len(trials(folder)) == 2
    assert "trials.csv is not complete" in said.partition("trials completed")[2]
    succeed(command, folder)
    assert len(trials(folder)) == 6


def test_a_session_runs_with_a_path_that_its_output_cannot_spell(tmp_path, monkeypatch):
    piped = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", piped)
    command = map(str, arguments(ring(tmp_path / "猿"), tmp_path / "猿"))
    monkeypatch.setattr(sys, "argv", ["choicerig", *command])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert summarise(only_session(tmp_path / "猿")).finished
    assert b"Session: " in piped.buffer.getvalue() and b"Saved in " in piped.buffer.getvalue()


@pytest.fixture
def break_signal(monkeypatch):
    """Where there is no SIGBREAK, another signal stands in. Unhandled, it is only counted."""
    if sys.platform != "win32":
        monkeypatch.setattr(signal, "SIGBREAK", signal.SIGUSR1, raising=False)
    unhandled = []
    before = signal.signal(signal.SIGBREAK, lambda number, frame: unhandled.append(number))
    yield unhandled
    signal.signal(signal.SIGBREAK, before)


def test_ctrl_break_stops_a_session_so_that_it_can_be_resumed(tmp_path, monkeypatch, break_signal):
    from rig.terminal import Terminal

    def say(terminal, text):
        if text.startswith("Session:"):
            signal.raise_signal(signal.SIGBREAK)

    monkeypatch.setattr(Terminal, "say", say)
    (end,) = events(virtual(tmp_path, ring(tmp_path), blocks=1), "session_end")
    assert (end["reason"], end["resumable"], break_signal) == ("interrupted", True, [])


def test_closing_the_terminal_is_a_break_with_time_to_stop(monkeypatch, break_signal):
    from hardware.desktop import terminal

    handlers, waits = [], []
    kernel32 = SimpleNamespace(SetConsoleCtrlHandler=lambda handler, add: handlers.append(handler))
    monkeypatch.setattr(terminal, "sleep", lambda s: waits.append((s, len(break_signal))))
    monkeypatch.setattr(terminal, "DLLS", SimpleNamespace(kernel32=kernel32))
    monkeypatch.setattr(terminal, "sys", SimpleNamespace(platform="win32"))
    terminal.treat_closing_as_break.__wrapped__()
    ctrl_c, ctrl_break, close = 0, 1, 2
    assert [handlers[0](ctrl_c), handlers[0](ctrl_break), waits] == [0, 0, []]
    assert handlers[0](close)
    assert waits == [(5, 1)]  # Windows ends the process as soon as the handler returns


def test_a_lone_carriage_return_stays_in_its_cell(tmp_path):
    protocol = ring(tmp_path, "rig.record(note='a\\rb')\nawait rig.reward()")
    folder = virtual(tmp_path, protocol, blocks=1)
    write_csv(pd.DataFrame({"n": range(6), "note": "a\rb"}), tmp_path / "derived.csv")
    for table in (folder / "trials.csv", tmp_path / "derived.csv"):
        with table.open(newline="") as file:
            assert [row["note"] for row in csv.DictReader(file)] == ["a\rb"] * 6
