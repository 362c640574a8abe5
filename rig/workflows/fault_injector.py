"""Inject each `--fault` into a running bench session when its time comes."""

from collections.abc import Sequence
from contextlib import ExitStack

import psutil

from hardware.display.remote import RemoteDisplay
from rig import events as ev
from rig.engine.inputs import TaskFault
from rig.runtime.console_link import ConsoleLink
from rig.runtime.control import Control
from rig.runtime.output_writer import OutputWriter
from rig.session import table
from rig.simulation import faults as injection
from rig.simulation.faults import Fault


class FaultInjector:
    """Begins and ends faults. Call `inject_due` often, from the main thread."""

    def __init__(
        self, faults: Sequence[Fault], control: Control, writer: OutputWriter, link: ConsoleLink
    ) -> None:
        self._control, self._writer, self._link = control, writer, link
        self._coming = sorted(faults)
        self._start_s = control.time_s
        self._lasting: list[tuple[float, ExitStack]] = []

    def inject_due(self) -> None:
        """Begin the faults that are due, and end those that have lasted long enough."""
        elapsed_s = self._control.time_s - self._start_s
        for end_s, undo in self._lasting:
            if elapsed_s >= end_s:
                undo.close()
        while self._coming and self._coming[0].at_s <= elapsed_s:
            _, kind, for_s = self._coming.pop(0)
            self._control.note(ev.FaultInjected(self._control.time_s, kind, for_s))
            self._writer.terminal.say(f"Injected: {kind}")
            self._lasting.append((elapsed_s + for_s, undo := ExitStack()))
            self._inject(kind, for_s, undo)

    def _inject(self, kind: str, for_s: float, undo: ExitStack) -> None:
        control = self._control
        if kind in injection.PROCESS_FAULTS:
            name, _, how = kind.partition("_")
            if pid := self._pid(name):
                psutil.Process(pid).kill() if how == "dies" else psutil.Process(pid).suspend()
        elif kind == "task_raises":
            control.feed(TaskFault())
        elif kind == "disk_full":
            injection.fill_disk(control.recorder.journal)
        elif kind == "trials_locked":
            undo.enter_context(injection.locked(self._writer.folder / table.NAME))
        elif kind == "clock_jump":
            undo.enter_context(injection.wall_clock_set_back())
        elif kind == "kill":
            psutil.Process().kill()
        elif control.devices.bench:
            control.devices.bench.inject(kind, for_s)

    def _pid(self, name: str) -> int | None:
        display = self._control.devices.display
        if name == "display":
            return display.pid if isinstance(display, RemoteDisplay) else None
        child = self._writer.fits.child if name == "fitter" else self._link.child
        return child.process.pid if child else None

    def close(self) -> None:
        """End what is still going on."""
        for _, undo in reversed(self._lasting):
            undo.close()
