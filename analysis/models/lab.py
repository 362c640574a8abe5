"""A lab's own model, from one Python file. docs/models.md describes the file."""

import ast
import functools
import math
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any, get_args

import numba
import numpy as np

from analysis.errors import InputError
from analysis.models.definition import Memory, Model
from analysis.models.kernel import (
    OPENS_BLOCK,
    OPENS_SESSION,
    OPENS_SUBJECT,
    SIGNATURE,
    START_VALUE,
    Floats,
    Kernel,
    Trials,
    logistic_parts,
    side_of,
    softmax,
    stimulus_count,
)
from analysis.models.parameters import Parameter

_FORGETS_AT = {"block": OPENS_BLOCK, "session": OPENS_SESSION, "subject": OPENS_SUBJECT}
_FIT_COLUMNS = {"model", "method", "n_trials", "loglik", "bic", "n_parameters", "flags"}
_FIT_COLUMNS |= {"subject", "session", "block", "schedule", "phase"}


@dataclass(frozen=True)
class _Source:
    path: str
    code: bytes


def load_model(path: Path) -> Model:
    """Read and check a model file. Its likelihood is compiled when it is first needed."""
    try:
        return _model(_Source(str(path), path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read the model file {path}: {error.strerror}.") from None


@functools.cache
def _model(source: _Source) -> Model:
    names = _run(source)
    _check(source.path, names)
    nodes = ast.walk(ast.parse(source.code))
    model = Model(
        name=names["NAME"],
        family="lab",
        method=names["METHOD"],
        parameters=names["PARAMETERS"],
        slots=tuple(names["PARAMETERS"]),
        memory=names["MEMORY"],
        kernel=functools.partial(_kernel, source),
        learner=functools.partial(_Learner, source),
        needs_sides=any(isinstance(node, ast.Attribute) and node.attr == "side" for node in nodes),
        start_value=names["STATE"]["value"],
    )
    # Python explains a slip far better than the compiler does, so play a few trials first.
    middle = [(p.low + min(p.high, p.low + 2)) / 2 for p in model.parameters.values()]
    learner = _Learner(source, middle, 0)
    with _explained(source):
        for chosen, rewarded in ((0, True), (0, False), (1, True), (1, False)):
            learner.learn("ab", chosen, rewarded)
            learner.probabilities("ab")
    return model


@contextmanager
def _explained(source: _Source) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == source.path]
        where = f"{source.path}, line {lines[-1]}" if lines else source.path
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error


def _run(source: _Source) -> dict[str, Any]:
    names: dict[str, Any] = {
        "__name__": "lab_model",
        "__file__": source.path,
        "NAME": Path(source.path).stem,
        "METHOD": "ml",
        "MEMORY": "session",
        "STATE": {},
        "SHARED": {},
    }
    with _explained(source):
        exec(compile(source.code, source.path, "exec"), names)
    names["STATE"] = {"value": START_VALUE} | names["STATE"] if _is_state(names["STATE"]) else None
    return names


def _is_table(table: object, kind: Any) -> bool:
    return isinstance(table, dict) and all(
        isinstance(name, str) and name.isidentifier() and isinstance(value, kind)
        for name, value in table.items()
    )


def _is_state(table: object) -> bool:
    return _is_table(table, int | float)


def _check(path: str, names: Mapping[str, Any]) -> None:
    def require(holds: object, remedy: str) -> None:
        if not holds:
            raise InputError(f"{path} is not a usable model: {remedy}.")

    parameters = names.get("PARAMETERS", ())
    require(_is_table(parameters, Parameter), 'set PARAMETERS like {"alpha": RATE, "beta": WEIGHT}')
    require(names["STATE"], 'set STATE to names and starting numbers, like {"trace": 0.0}')
    require("side" not in names["STATE"], "every stimulus has a side, so take it out of STATE")
    require(_is_state(names["SHARED"]), 'set SHARED to names and numbers, like {"bias": 0.0}')
    for name in parameters:
        taken = name in _FIT_COLUMNS or name in names["SHARED"] or name.endswith(("_low", "_high"))
        require(not taken, f"the name {name} is taken, so rename that parameter")
    require(isinstance(names["NAME"], str) and names["NAME"], "set NAME to some text")
    require(names["METHOD"] in ("ml", "map"), 'set METHOD to "ml" or "map"')
    require(names["MEMORY"] in get_args(Memory), 'set MEMORY to "block", "session" or "subject"')
    require(callable(names.get("preference")), "define preference(p, stimulus)")
    require(callable(names.get("learn")), "define learn(p, chosen, others, reward)")


def _record(names: Sequence[str]) -> Callable[..., Any]:
    """A class that, like the compiled record, refuses a field that was not declared."""

    def fill(self: Any, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            setattr(self, name, float(value))

    return type("Declared", (), {"__slots__": tuple(names), "__init__": fill})


class _Learner:
    def __init__(self, source: _Source, slots: Sequence[float], block_trials: int) -> None:
        self.file = file = SimpleNamespace(**_run(source))
        self.start = dict(zip(file.PARAMETERS, slots, strict=True)) | file.SHARED
        self.new_stimulus = functools.partial(_record([*file.STATE, "side"]), file.STATE)
        self.p = _record(list(self.start))(self.start)
        self.stimuli: dict[str, Any] = {}

    def start_block(self, options: Sequence[str], new_session: bool) -> None:
        if _FORGETS_AT[self.file.MEMORY] <= (OPENS_SESSION if new_session else OPENS_BLOCK):
            self.p, self.stimuli = type(self.p)(self.start), {}
        elif self.file.MEMORY == "session":
            self.stimuli = {name: each for name, each in self.stimuli.items() if name in options}

    def probabilities(self, options: Sequence[str]) -> list[float]:
        return softmax([self.file.preference(self.p, each) for each in self._shown(options)])

    def learn(self, options: Sequence[str], chosen: int, rewarded: bool) -> None:
        others = self._shown(options)
        self.file.learn(self.p, others.pop(chosen), tuple(others), float(rewarded))

    def _shown(self, options: Sequence[str]) -> list[Any]:
        for index, name in enumerate(options):
            if name not in self.stimuli:
                self.stimuli[name] = self.new_stimulus()
            self.stimuli[name].side = float(side_of(index, len(options)))
        return [self.stimuli[name] for name in options]


@functools.cache
def _kernel(source: _Source) -> Kernel:
    names = _run(source)
    # Bounds are checked, since a slip such as others[1] would otherwise read stray memory.
    jit = numba.njit(error_model="numpy", boundscheck=True)
    for name, value in names.items():
        if isinstance(value, FunctionType) and value.__globals__ is names:
            names[name] = jit(value)
    try:
        return _with_gradient(_likelihood(names), [p.high for p in names["PARAMETERS"].values()])
    except Exception as error:  # Numba's errors have no common base
        text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        cause = next((x for x in text.splitlines() if x and not x.startswith("Failed in")), "")
        line = re.search(rf'{re.escape(Path(source.path).name)}", line (\d+)', text)
        raise InputError(
            f"{source.path}{f', line {line[1]}' if line else ''}: Numba cannot compile this model "
            f"({cause.strip()}). Use arithmetic, if, for, math and functions of the same file."
        ) from error


def _likelihood(names: Mapping[str, Any]) -> Callable[[Floats, Trials, Floats], float]:
    preference, learn, forgets_at = (
        names["preference"],
        names["learn"],
        _FORGETS_AT[names["MEMORY"]],
    )
    state = names["STATE"] | {"side": 0.0}
    stimulus_type = np.dtype([(name, "f8") for name in state])
    # The spare field keeps the record valid for a model without parameters.
    p_type = np.dtype([(name, "f8") for name in (*names["PARAMETERS"], *names["SHARED"], " ")])
    fresh = np.array(list(state.values()), dtype=float)
    fresh_shared = np.array([*names["SHARED"].values(), 0.0], dtype=float)
    width = len(fresh)

    def likelihood(slots: Floats, trials: Trials, trace: Floats) -> float:
        numbers = np.empty(stimulus_count(trials) * width)
        p_numbers = np.empty(len(slots) + len(fresh_shared))
        stimuli, p_record = numbers.view(stimulus_type), p_numbers.view(p_type)
        loglik = 0.0
        for t in range(len(trials)):
            trial, p = trials[t], p_record[0]
            i, j = trial["chosen"], trial["other"]
            if trial["opens"] >= forgets_at:
                for k in range(len(p_numbers)):
                    p_numbers[k] = slots[k] if k < len(slots) else fresh_shared[k - len(slots)]
            for s, start in ((i, trial["chosen_start"]), (j, trial["other_start"])):
                if not math.isnan(start):
                    for k in range(width):
                        numbers[s * width + k] = fresh[k]
                    numbers[s * width] = start
            chosen, other = stimuli[i], stimuli[j]
            chosen["side"], other["side"] = trial["side"], -trial["side"]
            head, denominator, _ = logistic_parts(preference(p, chosen) - preference(p, other))
            log_p = head - math.log(denominator)
            if len(trace):
                trace[t, 0], trace[t, 1], trace[t, 2] = log_p, chosen["value"], other["value"]
            if trial["scored"]:
                loglik += log_p
            learn(p, chosen, (other,), float(trial["rewarded"]))
        # The records are views that own nothing, so their arrays must live until here.
        return loglik if len(stimuli) and len(p_record) else math.nan

    jitted: Callable[[Floats, Trials, Floats], float] = numba.njit(error_model="numpy")(likelihood)
    return jitted


def _with_gradient(
    likelihood: Callable[[Floats, Trials, Floats], float], highs: list[float]
) -> Kernel:
    high = np.array(highs, dtype=float)

    def kernel(slots: Floats, trials: Trials, gradient: Floats, trace: Floats) -> float:
        loglik = likelihood(slots, trials, trace)
        for k in range(0 if len(trace) else len(slots)):
            value = slots[k]
            step = 1e-7 * max(abs(value), 0.01)
            slots[k] = value + step if value + step <= high[k] else value - step
            gradient[k] = (likelihood(slots, trials, trace) - loglik) / (slots[k] - value)
            slots[k] = value
        return loglik

    jitted: Kernel = numba.njit(SIGNATURE, error_model="numpy")(kernel)
    return jitted
