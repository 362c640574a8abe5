"""The main thread of a session in real time. It does all that is too slow for the deciding ones."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from hardware.desktop.terminal import terminal_keys
from hardware.pointers import OPERATOR
from hardware.priority import set_real_time
from hardware.signals import KeyPress, Link, Position
from rig import events as ev
from rig.engine.inputs import Input
from rig.keys import HELP
from rig.runtime.console_link import ConsoleLink
from rig.runtime.control import Control
from rig.runtime.output_writer import OutputWriter
from rig.session.heartbeat import Heartbeat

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
        set_real_time(False)
        sys.setswitchinterval(switch_s)
        gc.unfreeze()
        gc.enable()


def supervise(
    control: Control,
    writer: OutputWriter,
    link: ConsoleLink,
    signalled: list[Input],
    watch: Callable[[ev.Event], None],
    chores: Sequence[Callable[[], None]],
) -> None:
    """Run until the session is over. `signalled` is filled by the signal handlers.

    `watch` is given each event, and the `chores` are done every few milliseconds.
    """
    terminal = writer.terminal
    heartbeat = Heartbeat(writer.folder)
    writer.fits.on_restart = lambda: control.note(ev.Restarted(control.time_s, "fitter"))
    writer.fits.on_fit = writer.on_notice = control.feed
    with closing(control), terminal_keys() as typed:
        control.start()
        control.note(ev.Priority(control.time_s, set_real_time(True)))
        if typed:
            terminal.say(HELP)
        link.open()
        while not control.finished or control.events:
            link.wait(_POLL_S)
            keys = typed() if typed else ""
            if keys == "o" and not terminal.taking_a_note:
                link.open()
            was_lost = link.lost
            commands, status = link.poll()
            if link.lost != was_lost and OPERATOR.name in terminal.state.setup.protocol.pointers:
                why = f"the task needs the console, which {status}" if link.lost else ""
                control.feed(Link(OPERATOR.name, not link.lost, why))
            while signalled:
                control.feed(signalled.pop(0))
            for command in (*commands, *terminal.commands(keys)):
                if isinstance(command, Position | KeyPress):
                    command = command._replace(time_s=control.time_s)
                control.feed(command)
            if status:
                control.note(ev.ConsoleStatus(control.time_s, status))
                terminal.say(f"The console {status}.")
            _catch_up(control, writer, watch)
            heartbeat.beat(control.awake_s)
            for chore in chores:
                chore()


def _catch_up(control: Control, writer: OutputWriter, watch: Callable[[ev.Event], None]) -> None:
    completed = False
    while control.events:
        event = control.events.popleft()
        writer.watch(event)
        watch(event)
        completed |= isinstance(event, ev.TrialEnd) and event.result == "completed"
    if completed:  # the interval is the one time when no decision can be pending
        control.recorder.sync()
        gc.collect()
        set_real_time(True)  # a device that has reconnected has new threads
    writer.show()
