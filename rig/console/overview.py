"""The main figures, and the log."""

import time
from contextlib import suppress
from dataclasses import replace
from html import escape
from math import inf
from pathlib import Path

from PyQt6.QtGui import QResizeEvent, QTextCursor

from hardware.errors import DeviceError
from rig.console import theme
from rig.console.state import LOG_LINES, ConsoleState
from rig.console.widgets import StyledFrame, TextBox, Tile, hbox
from rig.session.measures import as_clock
from rig.session.progress import success
from rig.session.summary import Summary
from rig.subjects.ledger import LedgerDay, read_ledger, rounded_up
from rig.subjects.registry import Subject, wall_clock
from rig.subjects.session_log import SessionLog

_REREAD_S = 10.0


class Figures(StyledFrame):
    """What an operator wants at a glance."""

    def __init__(self, folder: Path) -> None:
        self._subject = Subject(folder.resolve().parent)
        self._sessions: list[Summary] | None = None
        self._by_hand = LedgerDay(wall_clock().date())
        self._read_s = -inf
        names = ("Block", "Trial", "Correct", "Fluid", "Fluid today", "Reward size", "Time")
        self.tiles = {name: Tile(name) for name in names}
        super().__init__(hbox(*zip(self.tiles.values(), (7, 9, 8, 12, 11, 9, 8), strict=True)))

    def _today(self, state: ConsoleState) -> LedgerDay:
        """The ledger's day so far. It is read now and then, for top-ups entered meanwhile."""
        if time.monotonic() - self._read_s > _REREAD_S:
            self._read_s = time.monotonic()
            with suppress(OSError):  # the figures stay as they were until it can be read
                self._by_hand = read_ledger(self._subject, with_sessions=False).today
                if self._sessions is None:  # the animal is locked, so no other can be added
                    known = SessionLog(self._subject).known.values()
                    self._sessions = [each for each in known if each.id != state.setup.id]
        day = replace(self._by_hand)
        for by_day in (state.fluid, *(each.fluid for each in self._sessions or ())):
            if fluid := by_day.get(day.when):
                day.add(fluid.confirmed_ml, fluid.unknown_ml)
        return day

    def put(self, state: ConsoleState, now_s: float) -> None:
        s, tiles, dosing, fluid = state.settings, self.tiles, state.setup.dosing, state.answered
        blocks = max(s["blocks"], state.block)  # a new stage can add one
        tiles["Block"].put(str(state.block or "-"), f"{state.blocks_done} of {blocks} done")
        completed = state.results["completed"]
        tiles["Trial"].put(f"{state.trial}/{s['block_trials']}", f"{completed:,} completed")
        attempts = state.results.total() - state.results["rig_fault"]
        word, hits, among = success(state.correct, state.scored, completed, attempts)
        tiles["Correct"].heading.setText(word)
        tiles["Correct"].put(f"{hits / among:.0%}" if among else "-", f"{hits:,} of {among:,}")
        remark = f"{state.manual_ml:.2f} manual, cap {dosing.max_ml_per_session:g}"
        if fluid.unknown_ml:
            remark = f"{fluid.unknown_ml:.2f} of it unconfirmed"
        tiles["Fluid"].put(f"{fluid.confirmed_ml + fluid.unknown_ml:.2f} mL", remark)
        day = self._today(state)
        remark = "no weight on record" if day.minimum_ml_per_kg else "no minimum is set"
        if day.owed_ml is not None:
            remark = f"{rounded_up(day.owed_ml)} still owed" if day.owed_ml else "nothing is owed"
        tiles["Fluid today"].put(f"{day.total_ml:.2f} mL", remark)
        ml, seconds = s["reward_ml"], s["reward_s"]
        remark = ""
        with suppress(DeviceError):  # a task that sizes its own rewards may never use this size
            remark = f"flows {dosing.seconds(ml):.3g} s" if ml else f"{dosing.ml(seconds):.3g} mL"
        tiles["Reward size"].put(f"{ml:g} mL" if ml else f"{seconds:g} s", remark)
        limit = as_clock(60 * s["time_limit_min"])
        tiles["Time"].put(as_clock(now_s - state.gaps_s), f"limit {limit}")


class LogPanel(TextBox):
    """The latest news, commands and notes."""

    def __init__(self) -> None:
        super().__init__()
        self.setMaximumBlockCount(LOG_LINES)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self.moveCursor(QTextCursor.MoveOperation.End)  # a banner must not hide the latest line

    def put(self, state: ConsoleState) -> None:
        while state.log:
            line = state.log.popleft()
            self.appendHtml(
                f'<span style="color: {theme.MUTED}">{as_clock(line.t)}</span>&nbsp; '
                f'<span style="color: {theme.TONES[line.tone]}">{escape(line.text)}</span>'
            )
