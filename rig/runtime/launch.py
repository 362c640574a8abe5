"""Start or resume a session, and see it to its end."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from hardware.clock import now
from hardware.display import has_screen
from hardware.display.simulator import SimulatedDisplay
from hardware.markers import MarkerOutlet
from rig.calibration import store
from rig.config.protocol import Protocol, Tasks
from rig.config.rigfile import RigFile
from rig.engine.engine import Engine
from rig.engine.inputs import Event, Input, Interrupt, Operator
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
from rig.session.recovery import settle
from rig.session.summary import Summary, summarise
from rig.simulation import faults as injection
from rig.simulation.animal import Animal
from rig.simulation.virtual import VirtualRig
from rig.subjects import registry
from rig.subjects.registry import Subject, wall_clock


@dataclass(frozen=True)
class Options:
    """How a session is attended."""

    console: bool = False
    confirm: Callable[[str], bool] = lambda question: False
    faults: Sequence[injection.Fault] = ()
    script: Sequence[tuple[float, Input]] = ()
    """In virtual time: inputs, such as an operator's commands, and when each arrives."""


def run(
    protocol: Protocol,
    tasks: Tasks,
    rig: RigFile,
    subject_id: str,
    seed: int | None = None,
    options: Options = Options(),
) -> Path:
    """Run a new session, and return its folder."""
    subject = (registry.simulated if rig.bench else registry.real)(rig.data, subject_id)
    seed = registry.new_seed() if seed is None else seed
    with subject.claimed():
        summaries = [_settled(folder) for folder in subject.sessions()]
        _ask_first(subject, protocol, summaries, options.confirm)
        setup = prepare.new_setup(
            protocol,
            rig,
            subject.id,
            seed=seed,
            subject_seed=subject.details().get("seed", seed),
            session=subject.last_session() + 1,
            calibrations=store.load(prepare.fitted_to(rig, protocol), subject),
        )
        return _conduct(prepare.with_history(setup, subject, summaries), tasks, subject, options)


def resume(folder: Path, options: Options = Options()) -> Path:
    """Carry on with an interrupted session."""
    folder = folder.resolve()
    setup, subject = session_folder.read_setup(folder), Subject(folder.parent)
    if folder not in subject.sessions() or subject.id != setup.subject:
        raise UserError(f"{folder} is not among {setup.subject}'s sessions. Move it back first.")
    with subject.claimed():
        if _settled(folder).finished:
            raise UserError(f"{folder.name} has ended. Start a new session with `choicerig run`.")
        if folder != subject.sessions()[-1]:
            raise UserError(f"{subject.id} has had a later session, so this one stays as it is.")
        late = setup.started.date() != wall_clock().date() and not setup.simulated
        if late and not options.confirm(f"It began on {setup.started:%Y-%m-%d}. Resume it today?"):
            raise UserError("Nothing was resumed. Add --yes to go ahead, or run a new session.")
        return _conduct(setup, session_folder.read_tasks(folder, setup), subject, options, folder)


def _settled(folder: Path) -> Summary:
    try:
        return settle(folder)
    except OSError as error:  # the journal still gives the right summary
        print(f"{folder.name} could not be brought up to date: {error}.")
        return summarise(folder)


def _ask_first(
    subject: Subject,
    protocol: Protocol,
    summaries: Sequence[Summary],
    confirm: Callable[[str], bool],
) -> None:
    questions = []
    if summaries and not summaries[-1].finished:
        print(
            f"{subject.id}'s last session was interrupted. To carry on with it instead:\n"
            f'  choicerig resume "{subject.sessions()[-1]}"'
        )
        questions.append("Leave it unfinished and start a new one?")
    today = [each for each in summaries if each.started.date() == wall_clock().date()]
    if protocol.once_a_day and any(each.blocks for each in today):
        questions.append(f"{subject.id} has already worked today. Run a second session?")
    for question in () if subject.simulated else questions:
        if not confirm(question):
            raise UserError(f"Nothing was started: '{question}' needs a yes. Add --yes to give it.")


def _conduct(
    setup: Setup, tasks: Tasks, subject: Subject, options: Options, folder: Path | None = None
) -> Path:
    rig, protocol = setup.rig, setup.protocol
    real_time = rig.clock == "real"
    console = options.console and real_time and has_screen()
    needs = prepare.rehearsed(setup, tasks)
    injection.check(
        options.faults, rig, protocol.pointer, fitter=bool(protocol.models), console=console
    )
    sessions = subject.sessions()
    life = prepare.life_of(setup, sessions) if setup.simulated else None
    earlier = [
        each
        for each in (sessions if protocol.fit_over == "history" else ())
        if each != folder and summarise(each).protocol == protocol.name
    ]
    terminal = Terminal(chatty=real_time)
    if setup.simulated:
        terminal.say(f"SIMULATED: rig {rig.name} is a bench, and its data are kept apart.")
    with closing(LiveFits(protocol.models, apart=real_time)) as fits:
        with ExitStack() as stack:
            devices = markers = None
            if real_time:
                terminal.say("Opening the devices...")
                devices = stack.enter_context(
                    open_devices(rig, protocol.pointer, setup.calibrations, setup.dosing, life)
                )
                devices.display.preload(needs.stimuli)
                source_id = rig.markers.source_id or f"{rig.name}-markers"
                markers = stack.enter_context(closing(MarkerOutlet(source_id)))
            else:
                SimulatedDisplay(rig.screen).preload(needs.stimuli)
            fits.wait_until_ready()

            signalled = stack.enter_context(_signals())
            if real_time:
                stack.enter_context(responsive())
            if folder is None:
                if not subject.exists:
                    subject.record("set", seed=setup.subject_seed)
                setup = setup.model_copy(update={"started": wall_clock()})
                folder = session_folder.create(subject.folder, setup, tasks)
            terminal.say(f"Session: {folder}")
            keeper = Keeper(folder, earlier, fits, terminal)
            opening = _opening(setup, folder, devices)
            engine = Engine(setup, tasks, _followed_by(folder, opening))
            gaze = devices.gaze if devices else None
            channels = (gaze.channel_labels, gaze.channel_dtype) if gaze else (("x", "y"), "f4")
            try:
                origin_s = opening["origin_s"] = now() - opening["t"] if real_time else 0.0
                recorder = stack.enter_context(closing(Recorder(folder, opening, *channels)))
                if devices and markers:
                    if devices.bench:
                        devices.bench.log_to(folder, origin_s)
                    control = Control(setup, engine, recorder, devices, markers, origin_s)
                    supervise(
                        *(folder, control, recorder, devices, keeper, signalled),
                        console=console,
                        faults=options.faults,
                    )
                    if control.failure:
                        raise control.failure
                else:
                    assert life is not None
                    _run_virtually(
                        engine, Animal(life), opening, recorder, keeper, signalled, options
                    )
            except OSError as error:
                raise UserError(
                    f"\aSTOPPED: the session cannot be written ({error.strerror or error}). Every "
                    "finished trial is on disk, and no reward is flowing. Free some space, then:\n"
                    f'  choicerig resume "{folder}"'
                ) from error
        for text in fits.finish():
            terminal.say(text)
    terminal.say("")
    _settled(folder)
    return folder


def _run_virtually(
    engine: Engine,
    animal: Animal,
    opening: Event,
    recorder: Recorder,
    keeper: Keeper,
    signalled: list[Input],
    options: Options,
) -> None:
    def watch(event: Event) -> None:
        keeper.watch(event)
        if event["event"] in ("trial_end", "block_end"):
            keeper.show()
        while signalled:
            world.schedule(world.now, signalled.pop(0))

    world = VirtualRig(engine, animal, opening, recorder, watch)
    for at, command in options.script:
        world.schedule(at, command)
    world.run()


def _followed_by(folder: Path, opening: Event) -> Iterator[Event]:
    yield from journal.read(folder)
    yield opening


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
