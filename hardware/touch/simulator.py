"""Touchscreens made of software, which speak the real bytes. They have no port and no clock."""

import re
import struct
from abc import ABC, abstractmethod
from math import inf

from hardware.display.config import ScreenConfig
from hardware.touch import elo, microtouch
from hardware.touch.config import TouchConfig
from hardware.touch.packets import ReportState

_RESTART_S = 0.5
_MICROTOUCH_REPLIES = {b"FT": b"0", b"MS": b"0", b"OI": b"A30100"}


class TouchSimulator(ABC):
    """A panel whose nominal range covers the picture exactly."""

    _range: tuple[int, int]
    _report_bytes: int

    def __init__(self, config: TouchConfig, screen: ScreenConfig) -> None:
        self._screen = screen
        self._at_7n2 = config.framing == "7N2"
        self._report_s = 10 * self._report_bytes / config.baud
        self._finger: tuple[int, int] | None = None
        self._changes: list[tuple[ReportState, int, int]] = []
        self._next_report_s = -inf
        self._pending = self._waking_reply = b""
        self._is_set_up = self._restarting = False
        self._wakes_s: float | None = None

    @abstractmethod
    def _answer(self, now_s: float) -> bytes:
        """Take the whole commands from `_pending`, and reply to them."""

    @abstractmethod
    def _report(self, state: ReportState, x: int, y: int) -> bytes:
        """One position's bytes."""

    def press(self, x_deg: float, y_deg: float) -> None:
        """Put a finger down, or slide the one that is down. Beyond the edge it touches nothing."""
        pixels = self._screen.deg_to_px(x_deg, y_deg)
        shares = [at / side + 0.5 for at, side in zip(pixels, self._screen.size_px, strict=True)]
        if not all(0 <= share <= 1 for share in shares):
            self.release()
            return
        low, high = self._range
        x, y = (round(low + share * (high - low)) for share in shares)
        if self._finger is None:
            self._changes.append(("first", x, y))
        self._finger = x, y

    def release(self) -> None:
        if self._finger is not None:
            self._changes.append(("lifted", *self._finger))
            self._finger = None

    def reset(self) -> None:
        """Cut the power briefly: the panel is deaf for half a second, and forgets its setup."""
        self._restarting, self._is_set_up = True, False
        self._pending = self._waking_reply = b""

    def step(self, now_s: float, received: bytes) -> bytes:
        """Take what the host has sent, and give what the panel sends back by `now_s`."""
        if self._restarting:
            self._restarting, self._wakes_s = False, now_s + _RESTART_S
        if self._wakes_s is not None:
            if now_s < self._wakes_s:
                return b""
            self._wakes_s = None
            self._changes = [("first", *self._finger)] if self._finger else []
            return self._waking_reply
        self._pending += received
        if self._at_7n2:  # nothing that is sent at 8N1 makes sense to it
            self._at_7n2 = b"\x81\xd0\xce\xb8\xb1\x8d" not in self._pending  # PN81
            self._pending = self._pending[-16:]
            return microtouch.as_7n2(microtouch.command(b"0")) * received.count(0x8D)
        sent = self._answer(now_s)
        # A real panel follows a reply with its next report at once, however busy the host is.
        if self._finger and not self._changes and (sent or now_s >= self._next_report_s):
            self._changes.append(("held", *self._finger))
        for change in self._changes:
            sent += self._report(*change)
            self._next_report_s = now_s + self._report_s
        self._changes = []
        return sent


class _EloSimulator(TouchSimulator):
    _range = elo.Elo.nominal_range
    _report_bytes = elo.LENGTH

    def _answer(self, now_s: float) -> bytes:
        replies = b""
        while len(self._pending) >= elo.LENGTH:
            packet = self._pending[: elo.LENGTH]
            whole = packet == elo.frame(packet[1:9])
            self._pending = self._pending[elo.LENGTH if whole else 1 :]
            if packet == elo.IDENTIFY:
                replies += elo.frame(b"I20\x80\x02\x01")
            if whole:
                replies += elo.frame(b"A0000" if packet[1:2] in b"iM" else b"A2000")
        return replies

    def _report(self, state: ReportState, x: int, y: int) -> bytes:
        status = {"first": 1, "held": 2, "lifted": 4}[state]
        return elo.frame(b"T" + struct.pack("<BHH", status, x, y))


class _MicroTouchSimulator(TouchSimulator):
    """An older controller, which reports in decimal format until it is set up."""

    _range = microtouch.MicroTouch.nominal_range
    _report_bytes = 5

    def _answer(self, now_s: float) -> bytes:
        done, end, self._pending = self._pending.rpartition(b"\r")
        replies = b""
        for text in re.findall(rb"\x01([^\x01\r]+)\r", done + end):
            if text == b"R":
                self._wakes_s, self._waking_reply = now_s + _RESTART_S, microtouch.command(b"0")
                break
            self._is_set_up |= text == b"FT"
            replies += microtouch.command(_MICROTOUCH_REPLIES.get(text, b"1"))
        return replies

    def _report(self, state: ReportState, x: int, y: int) -> bytes:
        if not self._is_set_up:
            return microtouch.command(b"%03d,%03d" % (x * 999 // 16383, y * 999 // 16383))
        return bytes([0x80 if state == "lifted" else 0xC0, x % 128, x // 128, y % 128, y // 128])


def touch_simulator(config: TouchConfig, screen: ScreenConfig) -> TouchSimulator:
    """A simulator of the make that `config` names."""
    return (_EloSimulator if config.panel == "elo" else _MicroTouchSimulator)(config, screen)
