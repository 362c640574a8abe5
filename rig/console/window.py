"""The console's window: its layout, its keys, and keeping it up to date."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path

from PyQt6 import QtWidgets
from PyQt6.QtCore import Qt, QTimerEvent
from PyQt6.QtGui import QKeyEvent, QResizeEvent
from PyQt6.QtWidgets import QApplication, QBoxLayout, QLineEdit, QPushButton, QSizePolicy

from analysis.journal import JournalReader
from hardware.clock import now
from hardware.pointers import OPERATOR, POINTERS
from hardware.signals import KeyPress, Position
from rig import events as ev
from rig.console import theme
from rig.console.fits import FitsPanel
from rig.console.keyed_window import SHORTCUT, KeyedWindow
from rig.console.mirror import Mirror
from rig.console.overview import Figures, LogPanel
from rig.console.plots import BehaviourPanel, ChoiceCurve, MeasuresPanel
from rig.console.screen_state import TRAIL_S
from rig.console.settings_panel import SettingsPanel
from rig.console.state import ConsoleState, Line
from rig.console.tail import decode_shown, latest_levels, read_paths
from rig.console.widgets import Banner, Card, Label, Scroller, StyledFrame, button, grid, hbox, vbox
from rig.engine.inputs import FromOperator, Operator
from rig.engine.setup import Setup
from rig.keys import KEYS, TWICE, SecondPress
from rig.subjects import blinding

_FRAME_MS = 50
_READING_S = 0.04
"""How long one frame may spend on a journal that is ahead of the console."""
_LEAST_READ_BYTES = 1 << 18
_REFRESH_S = 0.5
_ANSWER_S = 8.0
_LONGEST_ANSWER = 400
_BEEP_EVERY_S = 2.0
_WIDE_PX = 1150
_SIZES = {"-": "Smaller", "+": "Larger"}
_RECENTRING = {"c": "Recentre", "u": "Undo"}
_RUNNING = {"p": "Pause", "t": "End after trial", "b": "End after block"}
_STEPS = {"[": "Stage back", "]": "Stage forward"}
_ANSWERS = {"k": "Calibrate eye", "x": "Cancel the end"}
_TOOLS = {"g": "Next block", "m": "Mute alarms", "v": "Other plots", "e": "Settings"}


class Window(KeyedWindow):
    """It shows only what the journal says: a command has no effect here until it is there."""

    def __init__(
        self, folder: Path, setup: Setup, send: Callable[[FromOperator], None], booth: int = 0
    ) -> None:
        """`booth` counts the consoles that were already open, and picks this one's colour."""
        self._colour = theme.BOOTHS[booth % len(theme.BOOTHS)]
        name = Label(f"{setup.subject} on {setup.rig.name}", "booth")
        name.setStyleSheet(f"background: {self._colour}")
        super().__init__(f"{name.text()} - choicerig console", name, setup.simulated)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)  # keys may be for another
        self._second_press = SecondPress()
        self._beep_at = 0.0
        # The system's bell may come out of the animal's speaker.
        self._muted = bool(setup.rig.sound and setup.rig.sound.driver != "simulated")
        self._folder = folder
        self._send = send
        self._journal = JournalReader(folder, decode_shown)
        self._refresh_at = 0.0
        self._plotted = 0
        self._alerted = 0
        self._swapped = False
        self._uses_eye = any(POINTERS[name].is_eye for name in setup.protocol.pointers)
        self.state = ConsoleState(setup, folder)
        self.mirror = Mirror(self.state.screen, folder)

        self._keys: dict[str, Callable[[], None]] = {
            **{key: partial(self._command, action) for key, action in KEYS.items()},
            "a": self.state.alarms.acknowledge,
            "e": self._turn_page,
            "h": self._hide_or_show_fits,
            "m": self._mute,
            "v": self._swap_panels,
            "z": self.mirror.zoom,
        }
        self.buttons: dict[str, QPushButton] = {}
        self._lay_out(setup)
        self.setFocus()
        self._put_fits()
        self.startTimer(_FRAME_MS)

    def _buttons(self, texts: dict[str, str], style: str = "") -> list[QPushButton]:
        for key, text in texts.items():
            self.buttons[key] = button("", partial(self._act, key), style)
            self._name_button(key, text)
        return [self.buttons[key] for key in texts]

    def _name_button(self, key: str, text: str) -> None:
        shortcut = f"( {key} )" if key in "[]" else f"[{key.upper()}]"
        taken = key in self.state.setup.protocol.keys
        self.buttons[key].setText(text if taken else f"{text} {shortcut}")

    def _lay_out(self, setup: Setup) -> None:
        about = filter(None, (setup.protocol.name, setup.phase, f"session {setup.session}"))
        self.about.setText("  ·  ".join(about))
        self._header = hbox((self.names, 1), hbox(*self._buttons(_TOOLS, "small")))
        self.stage = Banner("card", *self._buttons(_STEPS, "small"))
        self.alarm = Banner("alarm", *self._buttons({"a": "Seen"}))
        self.warning = Banner("warning", *self._buttons(_ANSWERS))
        self.proposal = Banner("proposal", *self._buttons({"s": "Confirm"}))
        self.figures = Figures(self._folder)

        self.log = LogPanel()
        self.note = QLineEdit()
        self.note.setPlaceholderText("Note [N]: Enter keeps it")
        self.note.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.note.returnPressed.connect(self._keep_note)
        self._live = vbox(self._mirror_card(setup), Card("Log", self.log, self.note))
        self.settings = SettingsPanel(self.state, self._folder, self._send)
        self._pages = QtWidgets.QStackedWidget()
        self._pages.addWidget(Scroller(self._plots_page(setup)))
        self._pages.addWidget(self.settings)
        room = 6 if self.mirror.hasMouseTracking() else 2  # for the mouse to work in
        self._body = hbox((self._live, room), (self._pages, 3))

        self.answer = Label(wraps=True)
        giving = self._buttons({"r": f"Reward {setup.subject}"}, "reward")
        giving += self._buttons(_SIZES | (_RECENTRING if self._uses_eye else {}))
        running = self._buttons(_RUNNING)
        self._controls = hbox((hbox(*giving), len(giving)), (hbox(*running), len(running)))
        self.buttons["r"].setStyleSheet(f"border: 2px solid {self._colour}")
        top = self._header, self.alarm, self.warning, self.proposal, self.figures, self.stage
        self.stack(*top, (self._body, 1), self.answer, self._controls)

    def _mirror_card(self, setup: Setup) -> Card:
        """With the operator's part in the task. The controller stamps what that sends."""
        if OPERATOR.name in setup.protocol.pointers:
            self.mirror.setMouseTracking(True)
            self.mirror.setCursor(Qt.CursorShape.CrossCursor)
            self.mirror.pointed.connect(lambda x, y: self._send(Position(OPERATOR.name, 0.0, x, y)))
        task_keys = []
        for key, meaning in setup.protocol.keys.items():
            text = f"{meaning.replace('&', '&&')} [{key.upper()}]"
            task_keys.append(button(text, partial(self._send, KeyPress(key, 0.0)), "small"))
            task_keys[-1].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._last = Label("", "muted", shrinks=True)
        zoom = self._buttons({"z": "Zoom"}, "small")
        card = Card("", self.mirror, grid(task_keys, across=3), self._last, tools=zoom)
        self.status = card.heading
        self.status.setObjectName("title")
        return card

    def _plots_page(self, setup: Setup) -> StyledFrame:
        self.curve = ChoiceCurve()
        self.measures = MeasuresPanel(self.state.tally, setup.protocol.plot_by)
        self.habits = BehaviourPanel()
        self.fits = FitsPanel(self._folder, setup)
        self.fits.top.add(*self._buttons({"h": "Hide fits"}, "small"))
        panels = vbox((self.curve, 5), (self.measures, 5), (self.habits, 4), (self.fits, 6))
        page = StyledFrame(panels, "page")
        page.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        for panel in (self.curve, self.measures, self.fits):
            panel.setMinimumHeight(168)  # a small window scrolls the plots, and does not crush them
        self.fits.setVisible(bool(setup.protocol.models))
        return page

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
        if event is None or self.is_held(event) or event.modifiers() & SHORTCUT:
            return
        key, task_keys = event.text().lower(), self.state.setup.protocol.keys
        if event.key() == Qt.Key.Key_Escape:
            if not self._typing_in():
                self._pages.setCurrentIndex(0)
            if self._typing_in() is not self.note:
                self.settings.drop()
            self.setFocus()
        elif key and key.isprintable() and not self._typing_in():
            if self.is_typing(event, key in self._keys or key in task_keys):
                self._tell("Taken as typing, and ignored. For a note, press N first.")
            elif key in task_keys:
                self._send(KeyPress(key, 0.0))
            elif key == "h" and self.fits.hidden:
                self._tell("To see the fits, click Show fits. No key can undo the blinding.")
            else:
                self._act(key)
        self._refresh_at = 0.0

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
        self.settings.refresh(None)  # at once, or fast typing would be taken as commands

    def _swap_panels(self) -> None:
        self._swapped = not self._swapped
        self._put_plots()

    def _mute(self) -> None:
        self._muted = not self._muted
        if not self._muted:
            QApplication.beep()  # so that the operator knows whether it can be heard

    def _hide_or_show_fits(self) -> None:
        if not self.state.setup.protocol.models:
            return
        hidden = self.fits.hidden = not self.fits.hidden
        try:
            blinding.hide_fits(self._folder, hidden)
        except OSError as error:
            self.state.say(f"That holds for this window only: {error}", "bad")
        self._send(Operator("note", value=f"Fits were {'hidden' if hidden else 'shown'}"))
        self._put_fits()

    def timerEvent(self, event: QTimerEvent | None) -> None:
        """Read what is new in the session's files, and show it."""
        state = self.state
        stop_at = time.monotonic() + _READING_S
        enough_bytes = self._journal.offset + _LEAST_READ_BYTES
        with suppress(OSError):  # another program may hold the file
            for record in self._journal:
                state.take(record)
                if isinstance(record, ev.TrialEnd | ev.Command | ev.Alarm | ev.SettingsChanged):
                    self._refresh_at = 0.0
                if self._journal.offset > enough_bytes and time.monotonic() > stop_at:
                    share = self._journal.offset / self._journal.path.stat().st_size
                    self.status.put(f"Catching up: {share:.0%}", theme.AMBER)
                    return
        now_s = self._now_s()
        if state.opening:
            run, since_s = state.opening.run, now_s - TRAIL_S
            state.screen.see(read_paths(self._folder, run, state.setup, (since_s, inf)), since_s)
            state.screen.levels |= latest_levels(self._folder, run, list(state.setup.rig.inputs))
        self.mirror.put(state.screen, now_s)
        text, tone = state.status()
        self.status.put(text, theme.TONES[tone])
        if time.monotonic() >= self._refresh_at:
            self._refresh_at = time.monotonic() + _REFRESH_S
            self._refresh(now_s)

    def _now_s(self) -> float:
        state = self.state
        if state.opening and not state.end and state.setup.rig.clock == "real":
            return float(now() - state.opening.origin_s)
        return state.t

    def _refresh(self, now_s: float) -> None:
        state = self.state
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
        for key in TWICE:
            self._name_button(key, "Press again" if key == waiting else (_TOOLS | _RUNNING)[key])
        if editing:
            self.settings.refresh(self._typing_in())
        answer = state.answer if now_s - state.answer.t < _ANSWER_S else Line(now_s, "")
        text = answer.text[:_LONGEST_ANSWER]
        if self._typing_in():
            text = f"The keys are off while you type: Esc turns them on.   {text}"
        elif not self.isActiveWindow():
            text = f"Click this window to use its keys.   {text}"
        elif self.settings.typed:
            text = f"Edits in Settings are not applied yet.   {text}"
        self.answer.put(text, theme.TONES[answer.tone])

        if self.fits.read():
            self._put_fits()
        if self._plotted != (attempts := state.results.total()):
            self._plotted = attempts
            self._put_plots()

    def _put_plots(self) -> None:
        state, tally = self.state, self.state.tally
        by_column = bool(state.setup.protocol.plot_by or (tally.columns and not tally.choosing))
        self.curve.setHidden(measuring := by_column != self._swapped)
        self.measures.setVisible(measuring)
        if measuring:
            self.measures.refresh()
        else:
            self.curve.put(tally, state.settings["block_trials"], self.fits.reversals())
        self.habits.put(state.results, tally)

    def _put_banners(self, now_s: float) -> None:
        state = self.state
        self.stage.put(state.stage_lines())
        self.alarm.put(lines := [str(each) for each in state.alarms.unseen.values()])
        if lines and state.alarms.raised > self._alerted:
            self._alerted = state.alarms.raised
            QApplication.alert(self)
        if lines and not self._muted and time.monotonic() >= self._beep_at:
            self._beep_at = time.monotonic() + _BEEP_EVERY_S
            QApplication.beep()
        self.warning.put(state.warnings(now_s))
        self.buttons["k"].setVisible(self._uses_eye and state.paused and not state.calibrating)
        self.buttons["x"].setVisible(bool(state.end_after))
        self.proposal.put(state.proposal_lines())
        trained = state.proposal == state.setup.protocol.leads_to
        self.buttons["s"].setVisible(not (trained or state.moving))

    def _put_fits(self) -> None:
        self.buttons["h"].setText("Show fits" if self.fits.hidden else "Hide fits [H]")
        self.fits.refresh()
        self._put_plots()
