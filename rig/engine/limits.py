"""What a task may ask of this rig. The same checks serve the rehearsal and the real trial."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations
from math import isfinite
from typing import TypeVar

import msgspec

from hardware.display.checks import check_drawable
from hardware.display.config import ScreenConfig
from hardware.pointers import KEY_PREFIX, POINTERS
from hardware.scene import Scene, Stimulus
from hardware.sound.config import SoundConfig, check_noise, check_tone
from hardware.wiring import InputConfig
from rig.config.calibrations import value
from rig.config.files import suggest
from rig.engine.rows import as_cells
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.events import Cell, Condition, plain
from rig.task import TaskSettings

T = TypeVar("T")
_STATES = ("on", "down", "up", "above", "below")
_MARK_COLUMNS = ("block", "trial", "attempt", "mark", "time_s")


def seconds(value: float) -> float:
    """A length of time. One that has already passed is none."""
    if not isfinite(value):
        raise ValueError(f"{value} is not a time in seconds")
    return max(0.0, float(value))


def word(name: str) -> str:
    """The name of a wait or a mark, which becomes part of a column's."""
    if not (isinstance(name, str) and name.isidentifier()):
        raise ValueError(f"{name!r} cannot name a column: use letters, digits and _")
    return name


def reward_ml(
    setup: Setup, s: TaskSettings, ml: float | None = None, line: str | None = None
) -> float:
    """The size of a reward that the line can give."""
    dosing = setup.dosing if line is None else _section(setup, "rewards", setup.lines, line)
    ml = s.reward_ml if ml is None else float(ml)
    if ml is None:
        assert s.reward_s is not None
        ml = round(dosing.ml(s.reward_s), 9)
    dosing.seconds(ml)
    return ml


def check_no_empty_cell(setup: Setup, columns: Mapping[str, object]) -> None:
    """Refuse a size of None that may be an empty cell. Older sessions paid the default for it."""
    if setup.format > 2 and (empty := [name for name in columns if columns[name] is None]):
        raise ValueError(
            f"the reward's size is None, and the plan has no value for {', '.join(empty)}. Fill "
            "in the size or, for the protocol's, leave out `ml`, as in `rig.reward()`"
        )


def _section(setup: Setup, table: str, known: Mapping[str, T], name: str) -> T:
    if name not in known:
        raise UserError(
            f"The task uses '{name}', and rig {setup.rig.name} has no [{table}.{name}] in use."
            f'{suggest(str(name), known)} List it in the protocol: {table} = ["{name}"]. '
            "A real rig also needs that section."
        )
    return known[name]


def check_output(setup: Setup, name: str) -> None:
    """Refuse an output that the rig does not have."""
    _section(setup, "outputs", setup.rig.outputs, name)


def check_input(setup: Setup, name: str) -> InputConfig:
    """Refuse an input that the rig does not have."""
    if name.startswith(KEY_PREFIX):
        raise ValueError("an operator's key has only pressed()")
    return _section(setup, "inputs", setup.rig.inputs, name)


def check_pointer(setup: Setup, name: str) -> None:
    """Refuse a pointer that the session does not read."""
    if name != setup.protocol.pointer and name not in setup.protocol.pointers:
        remedy = f'add other_pointers = ["{name}"] to the protocol'
        if name in setup.rig.inputs:
            remedy = f"'{name}' in the protocol's inputs is a plain input, so remove or rename it"
        raise UserError(f"The task uses {name} too: {remedy}.")


def mark_values(values: Mapping[str, object]) -> dict[str, Cell]:
    """A mark's values, which become columns of marks.csv."""
    for name in values.keys() & _MARK_COLUMNS:
        raise ValueError(f"marks.csv has its own column '{name}': give the value another name")
    return as_cells(values)


def check_wait(setup: Setup, conditions: tuple[Condition, ...], correct: Condition | None) -> None:
    """Refuse a wait that could not be judged."""
    if not conditions or not (correct is None or correct in conditions):
        raise ValueError("rig.first needs conditions, and `correct` must be that very one of them")
    for each in conditions:
        _check_condition(setup, each)
    if len(conditions) > 1:
        _check_windows(
            tuple(each.target for each in conditions if each.test == "enters" and each.target)
        )


def check_guard(setup: Setup, condition: Condition) -> None:
    """Refuse a guard that could not be judged."""
    _check_condition(setup, condition)
    if condition.test not in _STATES:
        raise ValueError(f"only a state can be kept: {', '.join(_STATES)}")


def _check_condition(setup: Setup, condition: Condition) -> None:
    if not isinstance(condition, Condition):
        raise TypeError(f"{condition!r} is not a condition, such as rig.after(1) or lever.up()")
    device, target = condition.device, condition.target
    if device in POINTERS and (target or device not in setup.rig.inputs):
        if not (isinstance(target, Stimulus) and (target.has_window or target.shape == "bar")):
            raise ValueError("a target is a Stimulus with a window_deg")
        _check_types((target,))
        check_pointer(setup, device)
    elif device.startswith(KEY_PREFIX) and condition.test == "pressed":
        if (key := device.removeprefix(KEY_PREFIX)) not in setup.protocol.keys:
            raise UserError(
                f"The task waits for the key '{key}': list it in the protocol, with a label for "
                f'its button, as in keys = {{ {key} = "Keep this place" }}.'
            )
    elif device:
        analogue = check_input(setup, device).analogue
        levels = condition.test in ("above", "below")
        if not isfinite(condition.level):
            raise ValueError(f"{condition.level} is not a level")
        if analogue != levels and setup.rig.clock == "real" and not (levels and setup.simulated):
            kind = "analogue: use above or below" if analogue else "only ever down or up"
            raise ValueError(f"the input '{device}' is {kind}")


def check_speaker(setup: Setup) -> SoundConfig:
    """Refuse any sound on a rig that has no speaker."""
    if setup.rig.sound is None:
        raise UserError(
            f"The task plays a sound, and rig {setup.rig.name} has no [sound] section. Add one, "
            "or change the protocol's settings so that it needs none."
        )
    return setup.rig.sound


def check_sound(setup: Setup, for_s: float, *, hz: float = 0, db_spl: float | None = None) -> None:
    """Refuse a tone, or with a level a noise, that may not be played."""
    speaker = check_speaker(setup)
    if db_spl is None:
        check_tone(hz, for_s)
    else:
        check_noise(speaker, value(setup.calibrations.sound), db_spl, for_s)


@lru_cache(maxsize=256)
def check_scene(scene: Scene, screen: ScreenConfig) -> None:
    """Refuse stimuli that the screen cannot show whole and true, and windows that overlap."""
    _check_types(scene)
    check_drawable(scene, screen)
    _check_windows(scene)


@lru_cache(maxsize=256)
def _check_types(scene: Scene) -> None:
    """A field of the wrong type would give a line of the journal that cannot be read back."""
    for each in scene:
        if not isinstance(each, Stimulus):
            raise TypeError(f"{each!r} is not a Stimulus")
        try:
            msgspec.json.decode(msgspec.json.encode([each], enc_hook=plain), type=Scene)
        except msgspec.ValidationError as error:
            why = str(error).replace("$[0].", "")
            raise TypeError(f"the stimulus {each.name!r} has a wrong value: {why}") from None


@lru_cache(maxsize=256)
def _check_windows(scene: Scene) -> None:
    for one, other in combinations((each for each in scene if not each.travels), 2):
        if one.overlaps(other):
            raise UserError(
                f"The windows of '{one.name}' and '{other.name}' overlap. Make them smaller, or "
                "move the stimuli apart."
            )
