"""The console's window: its layout, its keys, and keeping it up to date."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import ceil, isfinite
from pathlib import Path
from textwrap import shorten

import numpy as np
from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QKeyEvent, QResizeEvent
from PyQt6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from analysis.journal import JournalReader
from hardware.clock import now
from rig import events as ev
from rig.console import theme
from rig.console.behaviour import BehaviourPanel, ChoiceCurve
from rig.console.fits import FitHistory
from rig.console.fits_panel import FitsPanel
from rig.console.keyboard import Keyboard
from rig.console.measures_panel import MeasuresPanel
from rig.console.mirror import TRAIL_S, Mirror
from rig.console.overview import Figures, LogPanel
from rig.console.settings import hints
from rig.console.settings_panel import SettingsPanel
from rig.console.state import ConsoleState, Line
from rig.console.tail import decode_shown, latest_gaze, latest_joystick, latest_levels
from rig.console.task_keys import TaskKeys
from rig.console.widgets import (
    LONGEST_MESSAGE,
    Banner,
    Card,
    button,
    fill,
    label,
    set_text,
    wrapping,
)
from rig.engine.inputs import FromOperator, Operator
from rig.engine.setup import Setup
from rig.runtime.keys import KEYS, SecondPress
from rig.session.kept_files import KeptFiles
from rig.session.measures import as_clock
from rig.subjects import blinding

_FRAME_MS = 50
_READING_S = 0.04
"""How long one frame may spend on a journal that is ahead of the console."""
_LEAST_READ_BYTES = 1 << 18
_REFRESH_S = 0.5
_ANSWER_S = 8.0
_BEEP_EVERY_S = 2.0
_WIDE_PX = 1150
_BUTTONS = {
    "r": "Reward",
    "-": "Smaller",
    "+": "Larger",
    "c": "Recentre",
    "u": "Undo",
    "p": "Pause",
    "t": "End after trial",
    "b": "End after block",
}
_SHORTCUT = (
    Qt.KeyboardModifier.ControlModifier
    | Qt.KeyboardModifier.AltModifier
    | Qt.KeyboardModifier.MetaModifier
)


class Window(QWidget):
    """It shows only what the journal says: a command has no effect here until it is there."""

    def __init__(
        self, folder: Path, setup: Setup, send: Callable[[FromOperator], None], booth: int = 0
    ) -> None:
        """`booth` counts the consoles that were already open, and picks this one's colour."""
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)  # keys may be for another
        self._colour = theme.BOOTHS[booth % len(theme.BOOTHS)]
        self._second_press = SecondPress()
        self._beep_at = 0.0
        # The system's bell may come out of the animal's speaker.
        self._muted = bool(setup.rig.sound and setup.rig.sound.driver != "simulated")
        self._folder = folder
        self._send = send
        self._journal = JournalReader(folder, decode_shown)
        self._history = FitHistory(folder, setup)
        self._hidden = blinding.fits_hidden(folder)
        self._refresh_at = 0.0
        self._plotted: int | None = None
        self._alerted = 0
        self._swapped = False
        self.state = ConsoleState(setup, folder)

        self._keys: dict[str, Callable[[], None]] = {
            **{key: partial(self._command, action) for key, action in KEYS.items()},
            "a": self.state.alarms.acknowledge,
            "e": self._turn_page,
            "h": self._hide_or_show_fits,
            "m": self._mute,
            "v": self._swap_panels,
            "z": self._zoom,
        }
        self._keyboard = Keyboard({*self._keys, *setup.protocol.keys})
        self.buttons: dict[str, QPushButton] = {}
        self.setWindowTitle(f"{setup.subject} on {setup.rig.name} - choicerig console")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._lay_out(setup)
        self.setFocus()
        self._put_fits()
        self._timer = QTimer(self)
        self._timer.timeout.connect(self.tick)
        self._timer.start(_FRAME_MS)
        self._opened_s = time.monotonic()

    def _button(self, key: str, text: str, style: str = "") -> QPushButton:
        self.buttons[key] = button("", partial(self._act, key), style)
        self._name_button(key, text)
        return self.buttons[key]

    def _name_button(self, key: str, text: str) -> None:
        shortcut = f"( {key} )" if key in "[]" else f"[{key.upper()}]"
        taken = key in self.state.setup.protocol.keys
        self.buttons[key].setText(text if taken else f"{text} {shortcut}")

    def _lay_out(self, setup: Setup) -> None:
        self._about = wrapping("muted")
        self.badge = label("SIMULATED", "simulated")
        name = label(f"{setup.subject} on {setup.rig.name}", "booth")
        name.setStyleSheet(f"background: {self._colour}")
        header = fill(QHBoxLayout(), name)
        if setup.simulated:
            header.addWidget(self.badge)
        header.addWidget(self._about, 1)
        tools = {"g": "Next block", "m": "Mute alarms", "v": "Other plots", "e": "Settings"}
        tool_row = fill(QHBoxLayout(), *(self._button(*each, "small") for each in tools.items()))
        self._header = fill(QHBoxLayout(), (header, 1), tool_row)
        steps = {"[": "Stage back", "]": "Stage forward"}
        self.stage = Banner("card", *(self._button(*each, "small") for each in steps.items()))

        self.alarm = Banner("alarm", self._button("a", "Seen"))
        self.warning = Banner(
            "warning", self._button("k", "Calibrate eye"), self._button("x", "Cancel the end")
        )
        self.proposal = Banner("proposal", self._button("s", "Confirm"))
        self.figures = Figures(self._folder)

        self.mirror = Mirror(self.state.screen, KeptFiles(self._folder, setup))
        screen = Card("", self.mirror)
        self.status = screen.heading
        self._last = label("", "muted", shrinks=True)
        self.status.setObjectName("title")
        screen.top.addWidget(self._button("z", "Zoom", "small"))
        self.task_keys = TaskKeys(self.mirror, self._send)
        fill(screen.body, self.task_keys, self._last)
        self.log = LogPanel()
        self.note = QLineEdit()
        self.note.setPlaceholderText("Note [N]: Enter keeps it")
        self.note.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.note.returnPressed.connect(self._keep_note)
        log_card = Card("Log", self.log)
        log_card.body.addWidget(self.note)
        self._live = fill(QVBoxLayout(), screen, log_card)

        self.curve = ChoiceCurve()
        self.habits = BehaviourPanel()
        self.fits = FitsPanel(self._button("h", "Hide fits", "small"), setup.session)
        plots = QWidget()
        self.measures = MeasuresPanel(setup.protocol.plot_by)
        self._panels = QStackedWidget()
        self._panels.addWidget(self.curve)
        self._panels.addWidget(self.measures)
        fill(QVBoxLayout(plots), (self._panels, 5), (self.habits, 4), (self.fits, 6), tight=True)
        self.fits.setVisible(bool(setup.protocol.models))
        self.settings = SettingsPanel(self.state, hints(self._folder, setup), self._send)
        self._pages = QStackedWidget()
        plots.setObjectName("page")
        self._panels.setMinimumHeight(165)
        self.habits.setMinimumHeight(120)
        self.fits.setMinimumHeight(170)
        plots.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        scroll = QScrollArea()  # a small window scrolls the plots, and does not crush them
        scroll.setWidget(plots)
        scroll.setWidgetResizable(True)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._pages.addWidget(scroll)
        self._pages.addWidget(self.settings)
        room = 6 if "operator" in setup.protocol.pointers else 2  # for the mouse to work in
        self._body = fill(QHBoxLayout(), (self._live, room), (self._pages, 3))

        self.answer = wrapping()
        giving, running = QHBoxLayout(), QHBoxLayout()
        for key, text in _BUTTONS.items():
            if "gaze" in setup.protocol.pointers or key not in "cu":
                row = running if key in "ptb" else giving
                row.addWidget(self._button(key, text, "reward" if key == "r" else ""))
        self._name_button("r", f"Reward {setup.subject}")
        self.buttons["r"].setStyleSheet(f"border: 2px solid {self._colour}")
        self._controls = fill(QHBoxLayout(), *((row, row.count()) for row in (giving, running)))

        whole = QVBoxLayout(self)
        # Whatever is to be shown, the window must not grow onto the animal's monitor.
        whole.setSizeConstraint(QVBoxLayout.SizeConstraint.SetNoConstraint)
        self.setMinimumSize(640, 480)
        whole.setContentsMargins(10, 8, 10, 8)
        fill(whole, self._header, self.alarm, self.warning, self.proposal, self.figures)
        fill(whole, self.stage, (self._body, 1), self.answer, self._controls)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        across, down = QBoxLayout.Direction.LeftToRight, QBoxLayout.Direction.TopToBottom
        wide = self.width() >= min(_WIDE_PX, 1.2 * self.height())
        for row, spare_px in ((self._header, 200), (self._controls, 30)):
            parts = (row.itemAt(place) for place in range(row.count()))
            needed_px = sum(part.sizeHint().width() for part in parts if part) + spare_px
            row.setDirection(across if self.width() >= needed_px else down)
        self._body.setDirection(across if wide else down)
        self._live.setDirection(down if wide else across)
        room = 2 if self.mirror.hasMouseTracking() else 1
        self._live.setStretch(0, room * (6 if wide else 3))
        self._live.setStretch(1, 3 if wide else 2)

    def _typing_in(self) -> QLineEdit | None:
        focused = self.focusWidget()
        return focused if isinstance(focused, QLineEdit) else None

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        assert event is not None
        key, stamp_s = event.text().lower(), event.timestamp() / 1000
        held = event.isAutoRepeat() or self._keyboard.is_repeat(key, stamp_s)
        if held or event.modifiers() & _SHORTCUT:
            return
        if event.key() == Qt.Key.Key_Escape:
            if not self._typing_in():
                self._pages.setCurrentIndex(0)
            if self._typing_in() is not self.note:
                self.settings.drop()
            self.setFocus()
        elif key and key.isprintable() and not self._typing_in():
            if self._keyboard.is_typing(key, stamp_s, time.monotonic() - self._opened_s):
                self._tell("Taken as typing, and ignored. For a note, press N first.")
            elif key in self.state.setup.protocol.keys:
                self.task_keys.press(key)
            elif key == "h" and self._hidden:
                self._tell("To see the fits, click Show fits. No key can undo the blinding.")
            else:
                self._act(key)
        self._refresh_at = 0.0

    def keyReleaseEvent(self, event: QKeyEvent | None) -> None:
        assert event is not None
        self._keyboard.release(event.text().lower(), event.timestamp() / 1000)

    def _tell(self, text: str) -> None:
        self.state.answer = Line(self._now_s(), text, "warning")

    def _act(self, key: str) -> None:
        if prompt := self._second_press.holds(key, time.monotonic()):
            self._tell(prompt)
        else:
            self._keys[key]()
        self._refresh_at = 0.0

    def _command(self, action: ev.Action) -> None:
        if action == "note":
            self.note.setFocus()
        else:
            self._send(Operator("resume" if action == "pause" and self.state.paused else action))

    def _keep_note(self) -> None:
        if text := self.note.text().strip():
            self._send(Operator("note", value=text))
        self.note.clear()
        self.setFocus()

    def _turn_page(self) -> None:
        self.setFocus()
        self._pages.setCurrentIndex(1 - self._pages.currentIndex())
        self.settings.refresh(None)

    def _swap_panels(self) -> None:
        self._swapped = not self._swapped
        self._plotted = None

    def _mute(self) -> None:
        self._muted = not self._muted
        if not self._muted:
            QApplication.beep()  # so that the operator knows whether it can be heard

    def _zoom(self) -> None:
        self.mirror.zoomed = not self.mirror.zoomed

    def _hide_or_show_fits(self) -> None:
        if not self.state.setup.protocol.models:
            return
        self._hidden = not self._hidden
        try:
            blinding.hide_fits(self._folder, self._hidden)
        except OSError as error:
            self.state.say(f"That holds for this window only: {error}", "bad")
        self._send(Operator("note", value=f"Fits were {'hidden' if self._hidden else 'shown'}"))
        self._put_fits()

    def tick(self) -> None:
        """Read what is new in the session's files, and show it."""
        state = self.state
        stop_at = time.monotonic() + _READING_S
        enough_bytes = self._journal.offset + _LEAST_READ_BYTES
        with suppress(OSError):  # another program may hold the file
            for event in self._journal:
                state.take(event)
                if isinstance(event, ev.TrialEnd | ev.Command | ev.Alarm | ev.SettingsChanged):
                    self._refresh_at = 0.0
                if self._journal.offset > enough_bytes and time.monotonic() > stop_at:
                    share = self._journal.offset / self._journal.path.stat().st_size
                    set_text(self.status, f"Catching up: {share:.0%}", theme.AMBER)
                    return
        opening = state.opening
        now_s = self._now_s()
        gaze = stick = np.zeros((0, 3))
        if opening and opening.gaze_hz and not state.end:
            gaze = latest_gaze(self._folder, opening.run, ceil(TRAIL_S * opening.gaze_hz))
        if opening and state.setup.rig.inputs:
            names = list(state.setup.rig.inputs)
            state.screen.levels |= latest_levels(self._folder, opening.run, names)
            if state.setup.rig.joystick and not state.end:
                stick = latest_joystick(self._folder, opening.run, state.setup, now_s - TRAIL_S)
        self.mirror.follow(now_s, gaze, stick)
        text, tone = state.status()
        set_text(self.status, text, theme.TONES[tone])
        if time.monotonic() >= self._refresh_at:
            self._refresh_at = time.monotonic() + _REFRESH_S
            self._refresh(now_s)

    def _now_s(self) -> float:
        state = self.state
        if state.opening and not state.end and state.setup.rig.clock == "real":
            return float(now() - state.opening.origin_s)
        return state.t

    def _refresh(self, now_s: float) -> None:
        state, setup = self.state, self.state.setup
        names = [each.name for each in setup.protocol.stages]
        stage = f"Stage {names.index(state.stage) + 1} of {len(names)}, {state.stage}"
        progress = ": ".join(filter(None, (stage, state.progress.in_words())))
        self.stage.put([progress] if setup.protocol.curriculum else [])
        about = setup.protocol.name, setup.phase, f"session {setup.session}"
        self._about.setText("  ·  ".join(filter(None, about)))
        dropped = state.tally.dropped_frames
        last = state.last_result and f"Last: {state.last_result}"
        self._last.setText(last + (f"  ·  dropped frames: {dropped}" if dropped else ""))
        self.figures.put(state, now_s)
        self.log.put(state)
        self._put_banners(now_s)

        editing = self._pages.currentWidget() is self.settings
        self._name_button("p", "Resume" if state.paused else "Pause")
        self._name_button("e", "Plots" if editing else "Settings")
        self._name_button("m", "Unmute alarms" if self._muted else "Mute alarms")
        waiting = self._second_press.waiting(time.monotonic())
        for key, text in {"g": "Next block", "t": _BUTTONS["t"], "b": _BUTTONS["b"]}.items():
            self._name_button(key, "Press again" if key == waiting else text)
        if editing:
            self.settings.refresh(self._typing_in())
        if state.answer and now_s - state.answer.t < _ANSWER_S:
            text, colour = state.answer.text, theme.TONES[state.answer.tone]
        else:
            text, colour = "", theme.TEXT
        if self._typing_in():
            text = f"The keys are off while you type: Esc turns them on.   {text}"
        elif not self.isActiveWindow():
            text = f"Click this window to use its keys.   {text}"
        elif self.settings.typed:
            text = f"Edits in Settings are not applied yet.   {text}"
        set_text(self.answer, shorten(text, LONGEST_MESSAGE), colour)

        if self._history.update():
            self._put_fits()
        if self._plotted != (attempts := state.results.total()):
            self._plotted = attempts
            estimated = {
                each.block: each.estimated_reversal
                for each in (() if self._hidden else self._history.rounds)
                if each.session == setup.session and isfinite(each.estimated_reversal)
            }
            tally = state.tally
            by_column = bool(setup.protocol.plot_by or (tally.columns and not tally.choosing))
            self._panels.setCurrentIndex(by_column != self._swapped)
            if by_column != self._swapped:
                self.measures.put(tally)
            else:
                self.curve.put(tally, state.settings["block_trials"], estimated)
            self.habits.put(state.results, state.tally)

    def _put_banners(self, now_s: float) -> None:
        state = self.state
        lines = []
        for alarm in state.alarms.unseen.values():
            times = f" ({alarm.times} times)" if alarm.times > 1 else ""
            lines.append(f"{as_clock(alarm.t)}  {alarm.text.rstrip('.')}{times}. {alarm.since}")
        self.alarm.put(lines)
        if lines and state.alarms.raised > self._alerted:
            self._alerted = state.alarms.raised
            QApplication.alert(self)
        if lines and not self._muted and time.monotonic() >= self._beep_at:
            self._beep_at = time.monotonic() + _BEEP_EVERY_S
            QApplication.beep()
        self.warning.put(state.warnings(now_s))
        by_gaze = "gaze" in state.setup.protocol.pointers
        self.buttons["k"].setVisible(by_gaze and state.paused and not state.calibrating)
        self.buttons["x"].setVisible(bool(state.end_after))

        trained = state.proposal == state.setup.protocol.leads_to
        text = f"Proposed: move from {state.stage} to {state.proposal}."
        if state.moving:
            text = f"The stage becomes {state.moving} after this trial."
        elif trained:
            text = f"Training is complete. Next time, run {state.proposal}."
        self.proposal.put([text] if state.proposal or state.moving else [])
        self.buttons["s"].setVisible(not (trained or state.moving))

    def _put_fits(self) -> None:
        self.buttons["h"].setText("Show fits" if self._hidden else "Hide fits [H]")
        if self._hidden:
            self.fits.put((), "Fits are hidden for this animal. They are still made and saved.")
        else:
            self.fits.put(self._history.rounds, "The first fit comes when a block ends.")
        self._plotted = None
