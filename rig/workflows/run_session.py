"""See one run of a session through, in real or virtual time."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from analysis.models.lab import ModelFile
from hardware import lsl
from hardware.clock import now
from hardware.desktop.terminal import queued_output, treat_closing_as_break
from hardware.display import has_screen
from hardware.display.simulator import SimulatedDisplay
from hardware.errors import DeviceError
from hardware.markers import MarkerOutlet
from hardware.sound.speaker import silent_speaker
from rig import events as ev
from rig.config.protocol import Tasks
from rig.engine.branches import TaskRequirements
from rig.engine.engine import Engine
from rig.engine.inputs import Input, Interrupt, Operator
from rig.engine.setup import RULES, Setup
from rig.errors import UserError
from rig.live_fits import LiveFits
from rig.runtime.console_link import ConsoleLink, Serve
from rig.runtime.control import Control
from rig.runtime.devices import Devices, open_devices
from rig.runtime.loader import FileLoader, from_files
from rig.runtime.output_writer import OutputWriter
from rig.runtime.realtime import responsive, supervise
from rig.session import folder as session_folder
from rig.session import journal, log
from rig.session.kept_files import FileKeeper
from rig.session.recorder import Recorder
from rig.session.state import SessionState
from rig.simulation import faults as injection
from rig.simulation.animal import Animal
from rig.simulation.choice_policy import AnimalSpec
from rig.simulation.tracker import channel_labels
from rig.simulation.virtual import VirtualRig
from rig.simulation.virtual_gaze import VirtualGaze
from rig.subjects.history import History
from rig.subjects.ledger import closing_line
from rig.subjects.registry import wall_clock
from rig.task.files import TaskFiles
from rig.terminal import Terminal
from rig.workflows import session_setup
from rig.workflows.calibration.in_session import Recalibration
from rig.workflows.check.preflight import before_session
from rig.workflows.fault_injector import FaultInjector

_MARKERS_AHEAD_S = 1.0
"""A recorder has at least this long to find the marker stream before the first trial."""
_LONG_SESSION_TRIALS = 1000
_SETTLE_S = 0.2
"""Each device has this long to give its state."""


@dataclass(frozen=True)
class RunOptions:
    """How a session is attended."""

    console: bool = False
    confirm: Callable[[str], bool] = lambda question: False
    faults: Sequence[str] = ()
    """To inject into a bench, as they are typed after --fault."""
    script: Sequence[tuple[float, Input]] = ()
    """In virtual time: inputs, such as an operator's commands, and when each arrives."""


@dataclass
class SessionRun:
    """A new session or, with its `folder`, the rest of one. The caller holds the subject."""

    setup: Setup
    tasks: Tasks
    files: TaskFiles
    history: History
    options: RunOptions
    folder: Path | None = None

    def run(self) -> Path:
        """Returns the session's folder."""
        self._faults = [injection.parse(each) for each in self.options.faults]
        self.setup, needs = session_setup.rehearsed(self.setup, self.tasks, self.files)
        rig, protocol = self.setup.rig, self.setup.protocol
        console = self.options.console and rig.clock == "real" and has_screen()
        if "operator" in protocol.pointers and not (console or rig.bench):
            raise UserError(
                f"{protocol.name} is worked with the operator's mouse and keys, so it needs the "
                "console. Run it from the desktop, without --no-console."
            )
        needs.stimuli = dict.fromkeys(from_files(needs.stimuli, self.files.find))
        needs.sounds = {str(self.files.find(name)) for name in needs.sounds}
        fitter = bool(protocol.models)
        injection.check(self._faults, rig, protocol.pointer, fitter=fitter, console=console)
        spec = session_setup.animal_spec(self.setup, self.history) if self.setup.simulated else None
        if spec:
            log.tell(f"SIMULATED: rig {rig.name} is a bench, and its data are kept apart.")
        self._fits = LiveFits(protocol.models, protocol.steer, apart=_fits_apart(self.setup))
        with closing(self._fits):
            if spec and rig.clock == "virtual":
                self._in_virtual_time(needs, spec)
            else:
                self._in_real_time(needs, spec, _serve_console if console else None)
            self._writer.finish()
        return self._writer.folder

    def _in_real_time(
        self, needs: TaskRequirements, spec: AnimalSpec | None, console: Serve | None
    ) -> None:
        setup, rig, faults = self.setup, self.setup.rig, self._faults
        print("Opening the devices...", flush=True)
        lsl.configure(rig.lsl)
        with (
            queued_output(),
            closing(MarkerOutlet(rig.markers.source_id or f"{rig.name}-markers")) as markers,
            open_devices(
                rig,
                setup.protocol.pointers,
                setup.calibrations,
                setup.dosings,
                spec,
                console=console is not None,
                needs_sound=needs.speaker,
            ) as devices,
        ):
            devices.display.preload(needs.stimuli)
            if devices.speaker:
                devices.speaker.preload(needs.sounds)
            with responsive(), self._begun(devices, markers.age_s) as (opening, engine, recorder):
                writer, signalled, origin_s = self._writer, self._signalled, opening.origin_s
                if devices.bench:
                    devices.bench.log_to(writer.folder, origin_s)
                control = Control(setup, engine, recorder, devices, markers, self._keeper, origin_s)
                with (
                    closing(Recalibration(setup, control, writer.folder, opening.run)) as eye,
                    closing(ConsoleLink(console, writer.folder)) as link,
                    closing(FaultInjector(faults, control, writer, link)) as injector,
                ):
                    chores = eye.step, injector.inject_due
                    supervise(control, writer, link, signalled, eye.watch, chores)
                if control.failure:
                    raise control.failure

    def _in_virtual_time(self, needs: TaskRequirements, spec: AnimalSpec) -> None:
        def arrive(signal: Input) -> None:
            world.schedule(world.now, signal)

        def watch(event: ev.Event) -> None:
            self._writer.watch(event)
            if isinstance(event, ev.TrialEnd | ev.BlockEnd):
                self._writer.show()
            elif isinstance(event, ev.Planned):
                loader.preload(event)
            elif isinstance(event, ev.Show):
                loader.scene(event)
            elif isinstance(event, ev.Play):
                loader.sound(event)
            while self._signalled:
                arrive(self._signalled.pop(0))

        rig = self.setup.rig
        SimulatedDisplay(rig.screen).preload(needs.stimuli)
        silent_speaker(rig.sound).preload(needs.sounds)
        with self._begun(None, 0.0) as (opening, engine, recorder):
            loader = FileLoader(self._keeper, rig, None, arrive)
            animal = Animal(spec)
            gaze = None
            if opening.gaze_hz:
                gaze = VirtualGaze(rig, animal, recorder, opening.t, self._faults)
            world = VirtualRig(self.setup, engine, animal, opening, recorder, watch, gaze)
            self._fits.on_fit = self._writer.on_notice = arrive
            self._writer.show()
            for at, command in self.options.script:
                world.schedule(at, command)
            world.run()

    @contextmanager
    def _begun(
        self, devices: Devices | None, markers_age_s: float
    ) -> Iterator[tuple[ev.Opening, Engine, Recorder]]:
        """Make the last checks, and only then put anything on disk."""
        setup, folder, history = self.setup, self.folder, self.history
        subject, protocol = history.subject, setup.protocol
        terminal = Terminal(SessionState(setup), chatty=devices is not None)
        for warning in before_session(setup, devices):
            terminal.say(f"Warning: {warning}")
        if devices or not self._fits.child:  # in virtual time, a fitter that is apart catches up
            self._fits.wait_until_ready()
        whole = protocol.fit_over == "history"
        earlier = list(history.present(protocol.name, before=setup.session)) if whole else []
        with _signals() as self._signalled, ExitStack() as stack:
            if folder is None:
                if "seed" not in subject.details():
                    subject.record("set", seed=setup.subject_seed)
                setup = setup.model_copy(update={"started": wall_clock()})
                folder = session_folder.create(subject.folder, setup, self.tasks)
            history.note_run(setup)
            terminal.say(f"Session: {folder}")
            self._writer = OutputWriter(folder, earlier, self._fits, terminal)
            opening = _opening(terminal.state, devices)
            opening.lead_in_s = max(_SETTLE_S, _MARKERS_AHEAD_S - markers_age_s)
            log.write_to(folder, opening.run)
            self._keeper = files = FileKeeper(folder, setup, opening.run)
            stack.callback(files.close)
            for model in (*protocol.models, protocol.animal.model):
                if isinstance(model, ModelFile):
                    files.keep(model, model.code)
            for name in self.files.tables:  # those that the rehearsal met, so not between trials
                files.table(name)
            engine = Engine(setup, self.tasks, opening, journal.read(folder, ev.Event), files)
            channels = channel_labels(setup.rig), "f4"
            if devices and devices.gaze:
                channels = devices.gaze.channel_labels, devices.gaze.channel_dtype
            opening.origin_s = now() - opening.t if devices else 0.0
            terminal.state.take(opening)
            try:
                with closing(Recorder(folder, setup, opening, *channels)) as recorder:
                    yield opening, engine, recorder
            except (OSError, DeviceError) as error:
                terminal.say(closing_line(subject))
                why = str(error)
                if isinstance(error, OSError):
                    why = f"the session cannot be written ({error.strerror}). Free some space"
                raise stopped(folder, why) from error


def _opening(state: SessionState, devices: Devices | None) -> ev.Opening:
    """The record that opens the next run. Session time goes on through a gap, by the wall clock."""
    rig, protocol = state.setup.rig, state.setup.protocol
    if devices:
        gaze_hz = devices.gaze.rate_hz if devices.gaze else None
        refresh_hz, reward = devices.display.refresh_hz, devices.wired.devices["reward"].identity
    else:
        gaze_hz = rig.gaze.rate_hz if rig.gaze and "gaze" in protocol.pointers else None
        refresh_hz, reward = rig.screen.refresh_hz, "virtual"
    facts: dict[str, Any] = {"pointer": protocol.pointer, "gaze_hz": gaze_hz}
    facts |= {"refresh_hz": refresh_hz, "reward_device": reward}
    facts |= {"rules": RULES, "release": version("choicerig")}
    if state.opening is None:
        return ev.SessionStart(0.0, run=1, **facts)
    by_the_wall_s = (wall_clock() - state.setup.started).total_seconds() if devices else 0.0
    gap_s = max(1.0, by_the_wall_s - state.t)  # even if the wall clock was set back
    return ev.Resumed(state.t + gap_s, run=state.opening.run + 1, gap_s=gap_s, **facts)


def _fits_apart(setup: Setup) -> bool:
    """Whether to fit in another process. In virtual time, that pays only for a long session.

    There a fit that steers must come before the next block, and a model file be checked first.
    """
    protocol = setup.protocol
    settings = protocol.stage(setup.stage).settings
    if setup.rig.clock == "real":
        return True
    if protocol.steer or any(name.endswith(".py") for name in protocol.models):
        return False
    return bool(settings["blocks"] * settings["block_trials"] >= _LONG_SESSION_TRIALS)


def _serve_console(pipe: Connection, folder: Path) -> None:
    from rig.console.app import serve  # only in its own process

    serve(pipe, folder)


def stopped(folder: Path, why: str) -> UserError:
    """The error for a session that can be resumed."""
    return UserError(
        f"\aSTOPPED: {why.rstrip('.')}.\nEvery finished trial is on disk. Carry on with:\n"
        f'  choicerig resume "{folder}"'
    )


@contextmanager
def _signals() -> Iterator[list[Input]]:
    """Ctrl-C ends the session. Being told to quit, or losing the terminal, interrupts it."""
    signalled: list[Input] = []

    def handle(name: str, *_: object) -> None:
        signalled.append(Operator("stop") if name == "SIGINT" else Interrupt(f"it received {name}"))

    treat_closing_as_break()
    with ExitStack() as stack:
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, partial(handle, name)))
        yield signalled
