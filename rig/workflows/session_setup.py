"""Work out a session's setup from the protocol, the rig and the animal's records."""

import platform
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from analysis.models import resolve, resolve_one
from hardware.pointers import POINTERS
from hardware.reward.dosing import dosing
from hardware.wiring import SIMULATED_STREAM, InputConfig
from rig.config.calibrations import Calibrations, value
from rig.config.protocol import Protocol, Tasks, departures, paper_task
from rig.config.rigfile import RigFile
from rig.engine.branches import TaskRequirements
from rig.engine.rows import option_columns
from rig.engine.schedule import Schedule, fixed_model
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.session import log
from rig.session.folder import stored_setup
from rig.session.summary import at_start
from rig.session.table import read_rows
from rig.simulation.choice_policy import AnimalSpec, ChoicePolicy
from rig.subjects import calibration_store
from rig.subjects.history import History
from rig.subjects.registry import wall_clock
from rig.task.files import TaskFiles

_BLOCKS_WITH_ROWS = 100
_SOFTWARE = ("choicerig", "psychopy", "pylsl", "pyserial", "numpy", "numba", "pandas", "pydantic")


def rig_for_protocol(rig: RigFile, protocol: Protocol) -> RigFile:
    """The rig as this protocol uses it. A bench makes the lines and pins that it lacks."""
    if "joystick" in protocol.pointers:
        rig = rig.with_joystick()
    for pointer in protocol.pointers:
        if pointer in rig.inputs:
            raise UserError(f"{protocol.name} uses the {pointer}: rename [inputs.{pointer}].")
        if POINTERS[pointer].has_section and getattr(rig, pointer) is None:
            other = "touch" if pointer == "gaze" else "gaze"
            raise UserError(
                f"{protocol.name} runs on {pointer}, and rig {rig.name} has no "
                f"[{pointer}] section. Add one, or use --set pointer={other}."
            )
    inputs = [name for name in protocol.inputs if name not in protocol.pointers]
    inputs += rig.joystick.axes if rig.joystick else ()
    rig = rig.with_simulated(protocol.rewards, inputs, protocol.outputs)
    rig = rig.without_unlisted(protocol.rewards, inputs)
    listed = {"rewards": protocol.rewards, "inputs": inputs, "outputs": protocol.outputs}
    if lacking := [f"[{k}.{n}]" for k in listed for n in listed[k] if n not in getattr(rig, k)]:
        raise UserError(
            f"{protocol.name} needs {' and '.join(lacking)}, which rig {rig.name} does not have. "
            "Add that to the rig file: docs/guides/board.md shows how."
        )
    if rig.reward.driver != "simulated" or rig.reward.simulates:
        return rig
    by_time = protocol.stages[0].settings["reward_s"] is not None
    reward = rig.reward.model_copy(update={"simulates": "peristaltic" if by_time else "solenoid"})
    return rig.model_copy(update={"reward": reward})


def new_setup(
    protocol: Protocol,
    rig: RigFile,
    subject_id: str,
    *,
    seed: int,
    subject_seed: int,
    calibrations: Calibrations | None = None,
) -> Setup:
    """The setup of an animal with no history."""
    rig = rig_for_protocol(rig, protocol)
    calibrations = calibrations or Calibrations()
    dosings = {k: dosing(line, value(calibrations.of_line(k)), k) for k, line in rig.lines.items()}
    return Setup(
        subject=subject_id,
        session=1,
        started=wall_clock(),
        simulated=rig.bench,
        seed=seed,
        subject_seed=subject_seed,
        stage=protocol.stages[0].name,
        rig=rig,
        protocol=protocol,
        departures=tuple(departures(protocol)),
        paper_task=paper_task(protocol),
        calibrations=calibrations,
        dosing=dosings.pop(None),
        lines=dosings,
        software={name: version(name) for name in _SOFTWARE}
        | {"python": platform.python_version(), "system": platform.platform()},
    )


def next_setup(
    protocol: Protocol, tasks: Tasks, rig: RigFile, history: History, files: TaskFiles, seed: int
) -> Setup:
    """The setup of an animal's next session. This writes nothing."""
    subject = history.subject
    setup = new_setup(
        protocol,
        rig,
        subject.id,
        seed=seed,
        subject_seed=subject.details().get("seed", seed),
        calibrations=calibration_store.load(rig_for_protocol(rig, protocol), subject),
    )
    return _with_codes(with_history(with_fixed_models(setup, files), history), tasks, history)


def _with_protocol(setup: Setup, **changes: Any) -> Setup:
    return setup.model_copy(update={"protocol": setup.protocol.model_copy(update=changes)})


def with_history(setup: Setup, history: History) -> Setup:
    """Put the animal at its place in the protocol."""
    protocol = setup.protocol
    ours = history.of(protocol.name)
    stage = ours[-1].stage if ours else setup.stage
    blocks = history.blocks(protocol.name)
    older = (each._replace(last={}) for each in blocks[:-_BLOCKS_WITH_ROWS])
    place = {
        "session": history.last_number + 1,
        "stage": protocol.stage((protocol.curriculum and history.stage_set()) or stage).name,
        "phase": history.subject.details().get("phase", ""),
        "past": (*older, *blocks[-_BLOCKS_WITH_ROWS:]),
    }
    return setup.model_copy(update=place)


def _with_codes(setup: Setup, tasks: Tasks, history: History) -> Setup:
    """Give the marks and reward lines the event codes that they last had for this animal."""
    sessions = history.of(setup.protocol.name)
    tables = [each.codes for each in sessions]
    if sessions and not tables[-1] and (folder := history.folder(sessions[-1])):
        with suppress(OSError, ValueError):  # summaries before format 3 have no codes
            tables.append(at_start(stored_setup(folder)).codes)
    earlier = {key: code for table in tables for key, code in table.items() if code}
    sources = (each for task in tasks.values() for each in (task.source, *task.helpers.values()))
    codes = setup.protocol.codes.completed(setup.protocol.rewards, sources, earlier)
    for key, code in codes.table().items():
        if earlier.get(key, code) != code:
            log.tell(f"Warning: the event code of {key} was {earlier[key]}, and is now {code}.")
    return _with_protocol(setup, codes=codes)


def with_fixed_models(setup: Setup, files: TaskFiles) -> Setup:
    """Read each model's file once, so that the task, the fitter and the animal have one version."""
    protocol, animal = setup.protocol, setup.protocol.animal
    used = [*protocol.models, animal.model] if setup.simulated else protocol.models
    fixed = {name: fixed_model(name, files) for name in used}
    models = tuple(fixed[name] for name in protocol.models)
    steer = protocol.steer and fixed[protocol.steer]
    animal = animal.model_copy(update={"model": fixed.get(animal.model, animal.model)})
    return _with_protocol(setup, models=models, steer=steer, animal=animal)


def rehearsed(
    setup: Setup, tasks: Tasks, files: TaskFiles | None = None
) -> tuple[Setup, TaskRequirements]:
    """Find now whatever would otherwise fail in front of the animal.

    The setup gains what the task turns out to use: other pointers, or a bench's analogue inputs.
    """
    protocol, rig = setup.protocol, setup.rig
    full = rig.with_joystick()
    spare = {name for name, kind in POINTERS.items() if not kind.has_section or getattr(full, name)}
    spare -= {*protocol.pointers, *rig.inputs}

    def using(pointers: set[str]) -> Setup:
        listed = _with_protocol(setup, other_pointers=(*protocol.other_pointers, *sorted(pointers)))
        used = rig
        if "joystick" in listed.protocol.pointers:
            used = rig.with_joystick()
        elif rig.joystick:  # its stream may then be switched off
            used = rig.without_unlisted(protocol.rewards, protocol.inputs)
            used = used.model_copy(update={"joystick": None})
        return listed.model_copy(update={"rig": used})

    schedule = Schedule(using(spare), tasks, files)
    needs = schedule.rehearse(setup.stage, schedule.settings)
    if protocol.models:
        resolve(protocol.models)
    if setup.simulated:
        policy = ChoicePolicy(AnimalSpec(protocol.animal, protocol.pointer, setup.seed))
        for row in needs.rows:
            if row["choice"] and (options := [row[each] for each in option_columns(row)]):
                policy.choose(options, row)
                policy.learn(row)
        digital = (name for name in needs.analogue if not rig.inputs[name].analogue)
        streams = dict.fromkeys(digital, InputConfig(source_id=SIMULATED_STREAM))
        rig = rig.model_copy(update={"inputs": rig.inputs | streams})
    return using(spare & needs.devices), needs


def animal_remembers(protocol: Protocol) -> bool:
    """Whether the simulated animal keeps what it has learned from one session to the next."""
    return resolve_one(protocol.animal.model).memory == "subject"


def animal_spec(setup: Setup, history: History) -> AnimalSpec:
    """The simulated animal as its sessions have left it, today's included if it is resumed."""
    protocol = setup.protocol
    earlier = history.present(protocol.name, before=setup.session)
    relived = list(earlier) if animal_remembers(protocol) else []
    relived += [history.folders[setup.id]] if setup.id in history.folders else []
    return AnimalSpec(
        protocol.animal,
        protocol.pointer,
        setup.seed,
        setup.session,
        protocol.stage(setup.stage).settings["block_trials"],
        rewards=sum(each.rewards for each in history.sessions),
        past=[row for folder in relived for row in read_rows(folder)],
    ).on_rig(setup)
