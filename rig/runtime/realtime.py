"""The main thread of a session in real time. It does all that is too slow for the deciding ones."""

import gc
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil

from rig.engine.inputs import Input, Sabotage
from rig.runtime.console_link import ConsoleLink
from rig.runtime.control import Control
from rig.runtime.devices import Devices
from rig.runtime.keeper import Keeper
from rig.runtime.keys import HELP, terminal_keys
from rig.session import table
from rig.session.recorder import Recorder
from rig.simulation import faults as injection
from rig.simulation.faults import Fault

_POLL_S = 0.02
_SWITCH_S = 0.0001


@contextmanager
def responsive() -> Iterator[None]:
    """Have this thread give way quickly to a deciding one, and collect garbage only when told."""
    switch_s = sys.getswitchinterval()
    gc.collect()
    gc.freeze()
    gc.disable()
    sys.setswitchinterval(_SWITCH_S)
    try:
        yield
    finally:
        sys.setswitchinterval(switch_s)
        gc.unfreeze()
        gc.enable()


def supervise(
    folder: Path,
    control: Control,
    recorder: Recorder,
    devices: Devices,
    keeper: Keeper,
    signalled: list[Input],
    *,
    console: bool,
    faults: Sequence[Fault],
) -> None:
    """Run until the session is over. `signalled` is filled by the signal handlers."""
    terminal = keeper.terminal
    with closing(ConsoleLink(folder)) as link, closing(control), terminal_keys() as typed:
        saboteur = _Saboteur(faults, folder, control, recorder, devices, keeper, link)
        keeper.fits.on_restart = lambda: control.note("restarted", process="fitter")
        with closing(saboteur):
            control.start()
            if typed:
                terminal.say(HELP)
            if console:
                link.open()
            while not control.over or control.events:
                time.sleep(_POLL_S)
                keys = typed() if typed else ""
                if keys == "o" and console and not terminal.taking_a_note:
                    link.open()
                commands, news = link.poll()
                while signalled:
                    control.feed(signalled.pop(0))
                for command in (*commands, *terminal.commands(keys)):
                    control.feed(command)
                if news:
                    control.note("console", detail=news)
                    terminal.say(f"The console {news}.")
                completed = False
                while control.events:
                    event = control.events.popleft()
                    keeper.watch(event)
                    completed |= event["event"] == "trial_end" and event["result"] == "completed"
                if completed:  # the interval is the one time when no decision can be pending
                    recorder.sync()
                    gc.collect()
                keeper.show()
                saboteur.strike()


class _Saboteur:
    """Injects each fault when its time comes."""

    def __init__(
        self,
        faults: Sequence[Fault],
        folder: Path,
        control: Control,
        recorder: Recorder,
        devices: Devices,
        keeper: Keeper,
        link: ConsoleLink,
    ) -> None:
        self._folder, self._control, self._recorder = folder, control, recorder
        self._devices, self._keeper, self._link = devices, keeper, link
        self._coming, self._start_s = sorted(faults), control.time_s
        self._lasting: list[tuple[float, ExitStack]] = []

    def strike(self) -> None:
        elapsed_s = self._control.time_s - self._start_s
        for end_s, undo in self._lasting:
            if elapsed_s >= end_s:
                undo.close()
        while self._coming and self._coming[0].at_s <= elapsed_s:
            _, kind, for_s = self._coming.pop(0)
            self._control.note("fault_injected", kind=kind, for_s=for_s)
            self._keeper.terminal.say(f"Injected: {kind}")
            self._lasting.append((elapsed_s + for_s, undo := ExitStack()))
            self._inject(kind, for_s, undo)

    def _inject(self, kind: str, for_s: float, undo: ExitStack) -> None:
        if kind in injection.PROCESS_FAULTS:
            name, _, how = kind.partition("_")
            child = self._keeper.fits.child if name == "fitter" else self._link.child
            pid = (
                vars(self._devices.display)["pid"]
                if name == "display"
                else child and child.process.pid
            )
            if pid:
                psutil.Process(pid).kill() if how == "dies" else psutil.Process(pid).suspend()
        elif kind == "task_raises":
            self._control.feed(Sabotage())
        elif kind == "disk_full":
            injection.fill_disk(self._recorder.journal)
        elif kind == "trials_locked":
            undo.enter_context(injection.locked(self._folder / table.NAME))
        elif kind == "clock_jump":
            undo.enter_context(injection.wall_clock_set_back())
        elif kind == "kill":
            psutil.Process(os.getpid()).kill()
        elif self._devices.bench:
            self._devices.bench.inject(kind, for_s)

    def close(self) -> None:
        for _, undo in reversed(self._lasting):
            undo.close()
