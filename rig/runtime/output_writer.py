"""The slow work that follows the engine's events: trials.csv, fits, and the terminal."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rig import events as ev
from rig.engine.inputs import Interrupt, Notice, Operator
from rig.live_fits import LiveFits
from rig.session import journal
from rig.session.table import TrialsFile
from rig.simulation.stuck import StuckAnimal
from rig.subjects.blinding import fits_hidden
from rig.subjects.reservoir import Reservoir
from rig.terminal import Terminal


class OutputWriter:
    """Follows the journal. None of its failures can stop a session."""

    def __init__(
        self, folder: Path, earlier: Sequence[Path], fits: LiveFits, terminal: Terminal
    ) -> None:
        self.folder, self._earlier = folder, earlier
        self._table = TrialsFile(folder)
        self._warned = False
        self._last_move: object = None
        self.fits, self.terminal = fits, terminal
        rig = terminal.state.setup.rig
        self._reservoirs = {line: Reservoir(rig, line) for line in rig.lines}
        self.on_notice: Callable[[Notice | Operator | Interrupt], None] = lambda notice: None
        self._stuck = StuckAnimal(terminal.state.setup)
        self._write(None)
        for event in journal.read(folder, ev.Event):
            terminal.state.take(event)
        fits.catch_up(earlier, folder)

    def watch(self, event: ev.Event) -> None:
        """Handle an event that has been journalled."""
        self.terminal.watch(event)
        if isinstance(event, ev.TrialEnd):
            self._write(event)
            if stop := self._stuck.check(event.row):
                self.on_notice(stop)
        elif isinstance(event, ev.BlockEnd):
            self.fits.ask(self._earlier, self.folder, event.block)
        elif isinstance(event, ev.Reward) and (low := self._reservoirs[event.line].take(event.ml)):
            self.on_notice(Notice("reservoir", low))
        elif isinstance(event, ev.Proposal | ev.Planned):
            self._auto_advance()

    def _auto_advance(self) -> None:
        """Confirm each proposal once, as a command, so that it is rehearsed and replays."""
        state = self.terminal.state
        protocol, move = state.setup.protocol, (state.stage, state.proposal)
        is_new = move != self._last_move and state.proposal not in (None, protocol.leads_to)
        self._last_move = move
        if protocol.auto_advance and is_new:
            self.on_notice(Operator("confirm_stage", "auto_advance"))

    def show(self) -> None:
        """Show the fits that have come, and the status."""
        self._tell(self.fits.poll())
        self.terminal.refresh()

    def finish(self) -> None:
        """Wait for the last fits, once the session is over."""
        self._tell(self.fits.finish())
        self.terminal.say("")

    def _tell(self, fits: Sequence[str]) -> None:
        for text in fits:
            self.terminal.say("A fit is in, and hidden." if fits_hidden(self.folder) else text)

    def _write(self, event: ev.TrialEnd | None) -> None:
        try:
            self._table.add(event.row) if event else self._table.rebuild()
            self._warned = False
        except OSError:
            if not self._warned:
                self.terminal.say("trials.csv cannot be written now. It will catch up later.")
            self._warned = True
