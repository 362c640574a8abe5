"""The window of `choicerig view`, which plays a session's attempts back."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from imageio_ffmpeg import write_frames
from PyQt6.QtCore import QElapsedTimer, Qt, QTimer
from PyQt6.QtGui import QImage, QKeyEvent
from PyQt6.QtWidgets import QLineEdit
from rich.console import Console
from rich.progress import track

from rig.console import theme
from rig.console.keyed_window import KeyedWindow
from rig.console.mirror import Mirror
from rig.console.playback import Playback
from rig.console.screen_state import TRAIL_S, ScreenState
from rig.console.timeline import Timeline
from rig.console.widgets import Card, Label, TextBox, button, hbox
from rig.engine.rows import COLUMNS
from rig.errors import UserError
from rig.events import Row

_FRAME_MS = 16
_STEP_S = 0.01
_SPEEDS = (1.0, 0.5, 0.25, 0.1, 4.0, 2.0)
_KEY = Qt.Key
_COLOURS = {"attempt": theme.TEXT, "abort": theme.AMBER, "fault": theme.RED}
_PALETTE = "split[a][b];[a]palettegen=stats_mode=diff[p];[b][p]paletteuse=dither=none"
_MP4 = {"codec": "libx264", "pix_fmt_out": "yuv420p", "quality": 8}
_GIF = {"codec": "gif", "pix_fmt_out": "pal8", "quality": None, "output_params": ["-vf", _PALETTE]}
_FRAMES_PER_S = 25
_GROWTH_PX = 16  # about a line, and a size that the movie's codec can divide
_UNLISTED = ("subject", "session", "protocol", "simulated", "training", "block_trials", "attempt")


class Viewer(KeyedWindow):
    """Shows one moment of the attempt given to `open`. Without `controls`, it is for pictures."""

    def __init__(self, playback: Playback, only: str = "", *, controls: bool = True) -> None:
        setup = playback.setup
        title = f"{setup.subject}, session {setup.session} - choicerig view"
        name = Label(f"{setup.subject}  ·  {setup.protocol.name}", "title")
        super().__init__(title, name, setup.simulated)
        self._playback = playback
        self.shown = playback.matching(only)
        self._speed = 0
        self._stopwatch = QElapsedTimer()
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._advance)

        self.answer = Label(shrinks=True)
        self.mirror = Mirror(ScreenState(setup), playback.folder)
        screen = Card("", self.mirror)
        self.ending = screen.heading
        self.ending.setObjectName("")
        self.cells = TextBox()
        body = hbox((screen, 3), (Card("Its row", self.cells), 1))
        self.timeline = Timeline()
        self.timeline.scrubbed.connect(self._scrub)

        self.filter = QLineEdit(only)
        self.filter.setPlaceholderText("Filter [/], such as: correct=false rt_ms>300")
        self.filter.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.filter.returnPressed.connect(self._apply_filter)
        named: dict[int, tuple[str, Callable[[], None]]] = {
            _KEY.Key_Space: ("Play [Space]", self._play_or_pause),
            _KEY.Key_S: ("Speed 1 [S]", self._change_speed),
            _KEY.Key_Up: ("Previous [↑]", partial(self._seek, -1)),
            _KEY.Key_Down: ("Next [↓]", partial(self._seek, 1)),
            _KEY.Key_A: ("Next abort [A]", partial(self._seek, 1, "abort")),
            _KEY.Key_F: ("Next fault [F]", partial(self._seek, 1, "fault")),
            _KEY.Key_Z: ("Zoom [Z]", self.mirror.zoom),
        }
        self.buttons = {key: button(*each) for key, each in named.items()}
        self._keys = {key: action for key, (_, action) in named.items()} | {
            _KEY.Key_Left: lambda: self._scrub(self.t - _STEP_S),
            _KEY.Key_Right: lambda: self._scrub(self.t + _STEP_S),
            _KEY.Key_Slash: self.filter.setFocus,
            _KEY.Key_Escape: self.setFocus,
        }
        bottom = (hbox(*self.buttons.values(), (self.filter, 1)), self.answer) if controls else ()
        self.stack(self.names, (body, 1), Card("Timeline", self.timeline), *bottom)
        self.resize(*(1200, 740) if controls else (960, 640))

    def open(self, index: int) -> None:
        """Show an attempt: from its start while playing, and otherwise as it was decided."""
        self.index, self.clip = index, self._playback.clip(index)
        row = self.clip.row
        total = len(self._playback.rows)
        passing = f"  ·  the filter keeps {len(self.shown):,}" if len(self.shown) < total else ""
        self.about.setText(
            f"  session {row['session']}  ·  attempt {row['attempt']:,} of {total:,}  ·  "
            f"block {row['block']}, trial {row['trial']}{passing}"
        )
        self.ending.put(self.clip.ending(), _COLOURS[_kind(row)])
        self.cells.setPlainText(_listed(row))
        self.timeline.put(self.clip)
        self.answer.clear()
        self.move_to(self.clip.span_s[0] if self._timer.isActive() else self.clip.decided_s)

    def move_to(self, t: float, trail_s: float = TRAIL_S) -> None:
        """Show this moment, with so much of the gaze and the joystick before it."""
        self.t = t = min(max(t, self.clip.span_s[0]), self.clip.span_s[1])
        self.mirror.put(self.clip.at(t, trail_s), t)
        self.timeline.move_to(t)

    def fit_rows(self, indices: Sequence[int]) -> None:
        """Grow until each of these attempts' rows shows whole, since a picture cannot scroll."""
        self.cells.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        bar = self.cells.verticalScrollBar()
        for index in reversed(indices):
            self.open(index)
            self.grab()  # this lays the window out
            while bar and (hidden_lines := bar.maximum()):
                self.resize(self.width(), self.height() + _GROWTH_PX * hidden_lines)
                self.grab()

    def write_movie(self, indices: Sequence[int], out: Path) -> None:
        form = _GIF if out.suffix.lower() == ".gif" else _MP4
        frame = self.grab()
        size = frame.width(), frame.height()
        writer = write_frames(
            str(out.resolve()), size, "rgba", fps=_FRAMES_PER_S, ffmpeg_log_level="error", **form
        )
        with closing(writer):
            writer.send(None)
            for index in track(indices, "Drawing", console=Console(stderr=True), transient=True):
                self.open(index)
                for t in np.arange(*self.clip.span_s, 1 / _FRAMES_PER_S).tolist():
                    self.move_to(t)
                    image = self.grab().toImage().convertToFormat(QImage.Format.Format_RGBA8888)
                    if bits := image.constBits():
                        writer.send(bits.asstring(image.sizeInBytes()))

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() in self._keys:
            self._keys[event.key()]()

    def _play_or_pause(self) -> None:
        playing = not self._timer.isActive()
        self._timer.start(_FRAME_MS) if playing else self._timer.stop()
        self._stopwatch.start()
        self.buttons[_KEY.Key_Space].setText(f"{'Pause' if playing else 'Play'} [Space]")
        if playing and self.t in (self.clip.decided_s, self.clip.span_s[1]):
            self.move_to(self.clip.span_s[0])

    def _advance(self) -> None:
        passed_s = self._stopwatch.restart() / 1000
        if self.t < self.clip.span_s[1]:
            self.move_to(self.t + _SPEEDS[self._speed] * passed_s)
        elif any(index > self.index for index in self.shown):
            self._seek(1)
        else:
            self._play_or_pause()

    def _scrub(self, t: float) -> None:
        if self._timer.isActive():
            self._play_or_pause()
        self.move_to(t)

    def _change_speed(self) -> None:
        self._speed = (self._speed + 1) % len(_SPEEDS)
        self.buttons[_KEY.Key_S].setText(f"Speed {_SPEEDS[self._speed]:g} [S]")

    def _seek(self, way: int, what: str = "attempt") -> None:
        rows = self._playback.rows
        for index in self.shown[::way]:
            if way * (index - self.index) > 0 and what in ("attempt", _kind(rows[index])):
                self.open(index)
                return
        which = "later" if way > 0 else "earlier"
        self.answer.put(f"There is no {which} {what}.", theme.AMBER)

    def _apply_filter(self) -> None:
        try:
            if not (shown := self._playback.matching(self.filter.text())):
                raise UserError("No attempt passes that filter.")
        except UserError as error:
            self.answer.put(str(error), theme.AMBER)
            return
        self.shown = shown
        self.open(self.index if self.index in shown else shown[0])
        self.setFocus()


def _kind(row: Row) -> str:
    return {"completed": "attempt", "rig_fault": "fault"}.get(row["result"], "abort")


def _listed(row: Row) -> str:
    """The cells that say something, with the task's own first and the times last."""
    keys = [key for key, cell in row.items() if key not in _UNLISTED and cell not in (None, "")]
    keys.sort(key=lambda key: (key.endswith("_s"), key in COLUMNS))
    cells = (round(row[key], 4) if isinstance(row[key], float) else row[key] for key in keys)
    return "\n".join(f"{key}: {cell}" for key, cell in zip(keys, cells, strict=True))
