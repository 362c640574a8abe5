"""Every setting of the stage's task, to read and to edit. The engine does the validating."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtWidgets import QLineEdit, QWidget

from rig.console import theme
from rig.console.settings import as_typed, as_value, hints
from rig.console.state import ConsoleState
from rig.console.widgets import Card, Label, Scroller, StyledFrame, button, grid
from rig.engine.commands import edits_of
from rig.engine.inputs import Operator
from rig.task import FixationSettings, TaskSettings


class SettingsPanel(Card):
    """A box shows the value that the next trial will have, unless it has been typed in."""

    def __init__(self, state: ConsoleState, folder: Path, send: Callable[[Operator], None]) -> None:
        self._scroll = Scroller()
        heading = "Settings: Enter applies edits, Esc drops them"
        super().__init__(heading, self._scroll, tools=[button("Apply", self._submit, "small")])
        self._state = state
        self._hints = hints(folder, state.setup)
        self._send = send
        self._stage: str | None = None
        self._asked = False
        self._refusals: dict[str, str] = {}
        self.typed: set[str] = set()
        """The settings whose boxes hold edits that have not been accepted."""
        self.boxes: dict[str, QLineEdit] = {}
        self.remarks: dict[str, Label] = {}

    def _build(self) -> None:
        shared = TaskSettings.model_fields, FixationSettings.model_fields
        own_first = sorted(self._state.settings, key=lambda key: [key in each for each in shared])
        self.boxes = {key: QLineEdit() for key in own_first}
        self.remarks = {key: Label(wraps=True) for key in own_first}
        cells: list[QWidget] = []
        for key, box in self.boxes.items():
            box.setFixedWidth(130)
            box.textEdited.connect(lambda _, key=key: self.typed.add(key))
            box.returnPressed.connect(partial(self._submit, key))
            cells += Label(key), box, self.remarks[key]
        rows = grid(cells, across=3)
        rows.setColumnStretch(2, 1)
        rows.setRowStretch(len(self.boxes), 1)
        self._scroll.setWidget(StyledFrame(rows, "rows", (0, 4, 8, 4)))
        self._stage = self._state.stage
        self.drop()

    def drop(self) -> None:
        self.typed, self._refusals = set(), {}

    def _submit(self, focused: str = "") -> None:
        """Send the edits as one, since they may be valid only together."""
        keys = self.typed or {focused}
        edits = {key: as_value(box.text()) for key, box in self.boxes.items() if key in keys}
        if edits:
            self._asked = True
            self._state.last_edit = None  # until the engine answers
            key, value = next(iter(edits.items())) if len(edits) == 1 else ("", edits)
            self._send(Operator("set", key, value))

    def refresh(self, typing_in: QWidget | None) -> None:
        """Show the values, and the engine's answer to the latest edit."""
        state = self._state
        # A new stage waits for the typing to end, or the rest of it would be taken as commands.
        if self._stage != state.stage and typing_in not in self.boxes.values():
            self._build()
        if self._asked and (answer := state.last_edit):
            self._asked = False
            keys = edits_of(answer.key, answer.value).keys()
            self._refusals = dict.fromkeys(keys, answer.refused.removeprefix("the settings: "))
            if not answer.refused:
                self.typed -= keys
                if typing_in and typing_in in self.boxes.values() and not self.typed:
                    typing_in.clearFocus()
                    typing_in = None
        for key, box in self.boxes.items():
            text = as_typed(state.edits.get(key, state.settings.get(key)))
            if box is not typing_in and key not in self.typed and box.text() != text:
                box.setText(text)
                box.setCursorPosition(0)
            self.remarks[key].put(*self._remark(key))

    def _remark(self, key: str) -> tuple[str, str]:
        """What to say beside a box, and in which colour."""
        state = self._state
        now, hint = state.settings.get(key), self._hints.get(state.stage, {}).get(key, "")
        if refusal := self._refusals.get(key):
            return f"Refused: {refusal}", theme.RED
        if key in self.typed:
            return f"Not applied yet: press Enter. {hint}", theme.AMBER
        if key in state.edits:
            return f"From the next trial. Now {as_typed(now) or 'empty'}.", theme.AMBER
        if now != (was := state.setup.protocol.stage(state.stage).settings.get(key)):
            return f"Changed from {as_typed(was) or 'empty'}. {hint}", theme.GREEN
        return hint, theme.MUTED
