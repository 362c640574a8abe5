"""The code for Windows, against stand-ins for its libraries that follow their documentation."""

import struct
from ctypes import sizeof
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from hardware import priority
from hardware.desktop import terminal, win32
from hardware.desktop.layout import Area, misplacement, obstruction
from hardware.desktop.terminal import console_keys
from hardware.desktop.win32 import Win32Window

OPERATORS, ANIMALS = Area(0, 0, 1920, 1080), Area(-1024, 0, 1024, 768)
OURS, VIEW, OTHER = 11, 12, 13
DOWN, UPDATE, UP, CAPTURE_LOST = 0x246, 0x245, 0x247, 0x24C


def put(reference, value):
    """Fill an argument that was passed by reference."""
    if isinstance(value, tuple):
        reference._obj[:] = value
    else:
        reference._obj.value = value
    return 1


@pytest.fixture
def window(monkeypatch):
    """Full screen on a monitor to the left of the main one, under one other window."""
    monkeypatch.setattr(win32, "monitors", lambda display: [OPERATORS, ANIMALS])
    made = Win32Window()
    made.dlls, made.display, made.height, made.touches = MagicMock(), None, 768, []
    made._hwnd, made._view_hwnd, made._event_handlers, made._view_event_handlers = (
        OURS,
        VIEW,
        {},
        {},
    )
    monkeypatch.setattr(win32, "DLLS", made.dlls)
    made.on_touch = lambda *touch: made.touches.append(touch)
    made.facts = facts = SimpleNamespace(
        frame=(0, 0, 1920, 1040), style=0, cloaked=(), iconic=(), input=True, count=0
    )
    user32, kernel32 = made.dlls.user32, made.dlls.kernel32
    user32.GetWindow = lambda hwnd, _: {OURS: OTHER}.get(hwnd.value, 0)
    user32.GetWindowLongW = lambda hwnd, _: facts.style
    user32.IsIconic = lambda hwnd: hwnd.value in facts.iconic
    user32.GetWindowRect = lambda hwnd, rect: put(rect, (-1024, 0, 0, 768))
    user32.GetThreadDesktop.return_value = 4
    user32.GetUserObjectInformationW = lambda _, __, out, *___: put(out, facts.input)
    user32.ScreenToClient = lambda _, point: put(point, (point._obj[0] + 1024, point._obj[1]))
    user32.GetPointerInfo = lambda _, info: struct.pack_into("Q", info._obj, 80, facts.count) or 1
    kernel32.QueryPerformanceCounter = lambda out: put(out, 50_000_000)
    kernel32.QueryPerformanceFrequency = lambda out: put(out, 10_000_000)
    made.dlls.dwmapi.DwmGetWindowAttribute = lambda hwnd, what, out, _: put(
        out, {9: facts.frame, 14: hwnd.value in facts.cloaked}[what]
    )
    made.take_touches()
    return made


def send(window, message, finger, x=0, y=0):
    place = (y & 0xFFFF) << 16 | x & 0xFFFF
    assert window._view_event_handlers[message](message, 0x2016 << 16 | finger, place) == 0


def test_a_touch_is_reported_as_it_lands_with_the_panels_own_time(window):
    assert sizeof(win32.PointerInfo) == 96
    window.facts.count = 49_880_000
    send(window, DOWN, 7, -1000, 68)
    assert window.touches == [("down", 24, 700, pytest.approx(0.012))]
    window.facts.count = 0  # a driver need not give one
    send(window, UPDATE, 7, -990, 68)
    send(window, UP, 7, -990, 68)
    send(window, UPDATE, 7, -900, 68)  # a pen that hovers
    assert window.touches[1:] == [("move", 34, 700, None), ("up", 34, 700, None)]


def test_a_resting_hand_hides_no_touch_and_a_lost_capture_ends_one(window):
    for message, finger, x in [(DOWN, 1, -900), (DOWN, 2, -100), (UPDATE, 1, -890), (UP, 1, -890)]:
        send(window, message, finger, x)
    send(window, CAPTURE_LOST, 2, OTHER)
    assert [touch[:2] for touch in window.touches] == [("down", 124), ("down", 924), ("up", 924)]


def test_neither_showing_nor_touching_it_takes_the_keyboard(window):
    window.set_visible(True)
    window.activate()
    user32 = window.dlls.user32
    assert user32.SetWindowLongW.call_args.args[2] & 0x08000000  # WS_EX_NOACTIVATE
    assert user32.SetWindowPos.call_args.args[-1] & 0x10  # SWP_NOACTIVATE
    assert [window._event_handlers[message](message, 0, 0) for message in (0x21, 0x24B)] == [3, 3]


@pytest.mark.parametrize(
    ("facts", "why"),
    [
        ({}, ""),
        ({"frame": (-400, 500, -20, 700)}, "covers"),
        ({"frame": (-400, 500, -20, 700), "cloaked": [OTHER]}, ""),
        ({"frame": (-1024, 0, 1920, 1080), "style": 0x80020}, ""),
        ({"iconic": [OURS]}, "hidden"),
        ({"cloaked": [OURS]}, "hidden"),
        ({"input": False}, "hidden"),
    ],
    ids=["clear", "pop-up", "suspended app", "overlay", "minimised", "other desktop", "password"],
)
def test_a_window_that_cannot_be_seen_is_known(window, facts, why):
    vars(window.facts).update(facts)
    state = window.state()
    trouble = misplacement(state, ANIMALS, full_screen=True) or obstruction(state)
    assert why in trouble and bool(why) == bool(trouble)


def test_priority_and_timers_are_raised_and_priority_is_given_back(monkeypatch):
    monkeypatch.setattr(priority, "DLLS", dlls := MagicMock())
    assert priority._set_high_priority(True) and priority._set_high_priority(False)
    assert [call.args[1] for call in dlls.kernel32.SetPriorityClass.call_args_list] == [0x80, 0x20]
    dlls.winmm.timeBeginPeriod.assert_called_once_with(1)
    assert list(dlls.kernel32.SetProcessInformation.call_args.args[2]._obj) == [1, 5, 0]


def key(virtual_key, scan_code, character="\0"):
    """The two INPUT_RECORDs of a key that is pressed and let go."""
    fields = 1, virtual_key, scan_code, ord(character), 0
    return b"".join(struct.pack("<HxxiHHHHI", 1, down, *fields) for down in (1, 0))


def test_only_keys_that_type_something_reach_the_session_and_a_click_selects_nothing(monkeypatch):
    # The scan codes of Insert, Delete, Down, F3, F8 and F9 spell "RSP=BC".
    special = b"".join(map(key, (0x2D, 0x2E, 0x28, 0x72, 0x77, 0x78), b"RSP=BC"))
    mouse = struct.pack("<HxxhhIII", 2, 1, 1, 1, ord("r") << 16, 0)
    records = special + mouse + key(0x30, 0x0B, "à") + key(0x50, 0x19, "p")
    monkeypatch.setattr(terminal, "DLLS", dlls := MagicMock())
    kernel32 = dlls.kernel32
    kernel32.GetStdHandle.return_value = 8
    kernel32.GetConsoleMode = lambda _, mode: put(mode, 0x1F7)
    kernel32.GetNumberOfConsoleInputEvents = lambda _, count: put(count, len(records) // 20)
    kernel32.ReadConsoleInputW = lambda _, buffer, *__: setattr(buffer, "raw", records)
    with console_keys() as typed:
        assert typed() == "àp"
    assert [call.args[1] for call in kernel32.SetConsoleMode.call_args_list] == [0x1B7, 0x1F7]
