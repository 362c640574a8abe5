"""See one run of a session through, in real or virtual time."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from hardware.clock import now
from hardware.display import has_screen
from hardware.display.simulator import SimulatedDisplay
from hardware.errors import DeviceError
from hardware.markers import MarkerOutlet
from rig.check.preflight import before_session
from rig.config.protocol import Tasks
from rig.engine.engine import Engine
from rig.engine.inputs import Event, Input, Interrupt, Operator
from rig.engine.rehearsal import Needs
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.runtime import prepare
from rig.runtime.control import Control
from rig.runtime.devices import Devices, open_devices
from rig.runtime.fits import LiveFits
from rig.runtime.keeper import Keeper
from rig.runtime.realtime import responsive, supervise
from rig.runtime.terminal import Terminal
from rig.session import folder as session_folder
from rig.session import journal
from rig.session.recorder import Recorder
from rig.session.summary import summarise
from rig.simulation import faults as injection
from rig.simulation.animal import Animal
from rig.simulation.mind import Life
from rig.simulation.virtual import VirtualRig
from rig.subjects.ledger import closing_line
from rig.subjects.registry import Subject, wall_clock


@dataclass(frozen=True)
class Options:
    """How a session is attended."""

    console: bool = False
    confirm: Callable[[str], bool] = lambda question: False
    faults: Sequence[injection.Fault] = ()
    script: Sequence[tuple[float, Input]] = ()
    """In virtual time: inputs, such as an operator's commands, and when each arrives."""


@dataclass(frozen=True)
class _Run:
    opening: Event
    engine: Engine
    recorder: Recorder
    keeper: Keeper
    signalled: list[Input]


_Begin = Callable[[Devices | None], AbstractContextManager[_Run]]


def conduct(
    setup: Setup, tasks: Tasks, subject: Subject, options: Options, folder: Path | None = None
) -> Path:
    """Run a new session, or with its `folder` the rest of one. The caller holds the subject."""
    rig, protocol = setup.rig, setup.protocol
    console = options.console and rig.clock == "real" and has_screen()
    needs = prepare.rehearsed(setup, tasks)
    injection.check(
        options.faults, rig, protocol.pointer, fitter=bool(protocol.models), console=console
    )
    life = prepare.life_of(setup, subject.sessions()) if setup.simulated else None
    if setup.simulated:
        print(f"SIMULATED: rig {rig.name} is a bench, and its data are kept apart.")
    with closing(LiveFits(protocol.models, apart=rig.clock == "real")) as fits:
        begin = partial(_begin, setup, tasks, subject, folder, fits)
        if life and rig.clock == "virtual":
            keeper = _in_virtual_time(setup, needs, life, begin, options.script)
        else:
            keeper = _in_real_time(setup, needs, life, begin, console, options.faults)
        keeper.finish()
    return keeper.folder


def _in_real_time(
    setup: Setup,
    needs: Needs,
    life: Life | None,
    begin: _Begin,
    console: bool,
    faults: Sequence[injection.Fault],
) -> Keeper:
    rig = setup.rig
    print("Opening the devices...", flush=True)
    with (
        open_devices(
            rig, setup.protocol.pointer, setup.calibrations, setup.dosing, life
        ) as devices,
        closing(MarkerOutlet(rig.markers.source_id or f"{rig.name}-markers")) as markers,
    ):
        devices.display.preload(needs.stimuli)
        with responsive(), begin(devices) as run:
            origin_s = run.opening["origin_s"]
            if devices.bench:
                devices.bench.log_to(run.keeper.folder, origin_s)
            control = Control(setup, run.engine, run.recorder, devices, markers, origin_s)
            supervise(control, run.keeper, run.signalled, console=console, faults=faults)
            if control.failure:
                raise control.failure
    return run.keeper


def _in_virtual_time(
    setup: Setup, needs: Needs, life: Life, begin: _Begin, script: Sequence[tuple[float, Input]]
) -> Keeper:
    def watch(event: Event) -> None:
        run.keeper.watch(event)
        if event["event"] in ("trial_end", "block_end"):
            run.keeper.show()
        while run.signalled:
            world.schedule(world.now, run.signalled.pop(0))

    SimulatedDisplay(setup.rig.screen).preload(needs.stimuli)
    with begin(None) as run:
        world = VirtualRig(run.engine, Animal(life), run.opening, run.recorder, watch)
        for at, command in script:
            world.schedule(at, command)
        world.run()
    return run.keeper


@contextmanager
def _begin(
    setup: Setup,
    tasks: Tasks,
    subject: Subject,
    folder: Path | None,
    fits: LiveFits,
    devices: Devices | None,
) -> Iterator[_Run]:
    """Make the last checks, and only then put anything on disk."""
    terminal = Terminal(chatty=devices is not None)
    for warning in before_session(setup, devices):
        terminal.say(f"Warning: {warning}")
    fits.wait_until_ready()
    earlier = [
        each
        for each in (subject.sessions() if setup.protocol.fit_over == "history" else ())
        if each != folder and summarise(each).protocol == setup.protocol.name
    ]
    with _signals() as signalled:
        if folder is None:
            if "seed" not in subject.details():
                subject.record("set", seed=setup.subject_seed)
            setup = setup.model_copy(update={"started": wall_clock()})
            folder = session_folder.create(subject.folder, setup, tasks)
        terminal.say(f"Session: {folder}")
        keeper = Keeper(folder, earlier, fits, terminal)
        opening = _opening(setup, folder, devices)
        engine = Engine(setup, tasks, chain(journal.read(folder), [opening]))
        gaze = devices.gaze if devices else None
        channels = (gaze.channel_labels, gaze.channel_dtype) if gaze else (("x", "y"), "f4")
        opening["origin_s"] = now() - opening["t"] if devices else 0.0
        try:
            with closing(Recorder(folder, opening, *channels)) as recorder:
                yield _Run(opening, engine, recorder, keeper, signalled)
        except (OSError, DeviceError) as error:
            terminal.say(closing_line(subject))
            why = str(error)
            if isinstance(error, OSError):
                why = f"the session cannot be written ({error.strerror}). Free some space"
            raise stopped(folder, why) from error


def stopped(folder: Path, why: str) -> UserError:
    """The error for a session that can be resumed."""
    return UserError(
        f"\aSTOPPED: {why.rstrip('.')}.\nEvery finished trial is on disk. Carry on with:\n"
        f'  choicerig resume "{folder}"'
    )


def _opening(setup: Setup, folder: Path, devices: Devices | None) -> Event:
    """The record that opens a run. Session time goes on through a gap, by the wall clock."""
    rig, pointer = setup.rig, setup.protocol.pointer
    if devices:
        gaze_hz = devices.gaze.rate_hz if devices.gaze else None
        refresh_hz, reward = devices.display.refresh_hz, devices.reward.identity
    else:
        gaze_hz = rig.gaze.rate_hz if rig.gaze and pointer == "gaze" else None
        refresh_hz, reward = rig.screen.refresh_hz, "virtual"
    runs = sum(1 for _ in journal.read(folder, *journal.OPENINGS))
    facts: dict[str, object] = {"run": runs + 1, "pointer": pointer, "gaze_hz": gaze_hz}
    facts |= {"refresh_hz": refresh_hz, "reward_device": reward}
    if not runs:
        return journal.host_record("session_start", 0.0, **facts)
    last_s = summarise(folder).duration_s
    by_the_wall_s = (wall_clock() - setup.started).total_seconds() if devices else 0.0
    gap_s = max(1.0, by_the_wall_s - last_s)  # even if the wall clock was set back
    return journal.host_record("resumed", last_s + gap_s, gap_s=gap_s, **facts)


@contextmanager
def _signals() -> Iterator[list[Input]]:
    """Ctrl-C ends the session. Being told to quit, or losing the terminal, interrupts it."""
    signalled: list[Input] = []

    def handle(number: int, frame: object) -> None:
        name = signal.Signals(number).name
        signalled.append(Operator("stop") if name == "SIGINT" else Interrupt(f"it received {name}"))

    numbers = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    ignored = [number for number in numbers if signal.getsignal(number) == signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in numbers if number not in ignored}
    try:
        yield signalled
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
