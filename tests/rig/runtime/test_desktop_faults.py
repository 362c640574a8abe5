"""What the desktop can do to a running session."""

import os
import signal

import pytest

from rig.terminal import Terminal
from tests.helpers.desktops import xdotool
from tests.helpers.sessions import (
    BRISK,
    events,
    run_arguments,
    running,
    wait_for,
    wait_for_events,
)


@pytest.mark.realtime
@pytest.mark.linux
def test_a_hidden_window_is_the_rigs_fault_and_a_stuck_terminal_stops_no_command(tmp_path, xvfb):
    import termios

    def window(name):
        return [each for each in events(folder, name) if each["device"] == "window"]

    def take_the_terminal():
        os.setsid()
        os.close(os.open(os.ttyname(theirs), os.O_RDWR))

    ours, theirs = os.openpty()
    # With so long a hold, an attempt is under way whenever the window is hidden.
    edits = BRISK | {"acquire_s": 20, "hold_min_s": 10}
    edits |= {"hold_max_s": 10, "rig.gaze.max_latency_ms": 500, "rig.gaze.rate_hz": 250}
    arguments = run_arguments(tmp_path, edits)
    with running(arguments, stdin=theirs, stdout=theirs, preexec_fn=take_the_terminal) as session:
        folder = wait_for_events(tmp_path, "flip")
        termios.tcflow(theirs, termios.TCOOFF)
        xdotool("search", "--onlyvisible", "--name", "^choicerig$", "windowunmap")
        (alarm,) = wait_for(lambda: window("alarm"))
        wait_for(lambda: len(events(folder, "trial_end")) == len(events(folder, "trial_start")))
        for count, key in enumerate((b"p", b"+"), 1):
            os.write(ours, key)
            wait_for_events(tmp_path, "operator", count)
        xdotool("search", "--name", "^choicerig$", "windowmap")
        (back,) = wait_for(lambda: window("device_back"))
        termios.tcflow(theirs, termios.TCOON)
        session.send_signal(signal.SIGINT)
        shown = b""
        while b"Saved in" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b"ALARM: window: the animal's window is hidden" in shown and b"> pause" in shown
    last = events(folder, "trial_end")[-1]
    assert last["result"] == "rig_fault" or last["t"] < alarm["t"]  # on a busy computer
    assert not [e for e in events(folder, "trial_start") if alarm["t"] < e["t"] < back["t"]]


def test_function_keys_arrows_and_keys_with_alt_are_no_commands():
    linux_console, xterm = "\x1b[[B\x1b[[C", "\x1bOR\x1bOS\x1b[B\x1b[1;5C\x1b[2~"
    commands = Terminal(None).commands(f"{linux_console}{xterm}\x1brtt")
    assert [each.action for each in commands] == ["end_trial"]
