"""A model's compiled log-likelihood on given trials, with its plain Python as the authority."""

import ctypes
import functools
import hashlib
import math
import pickle
import threading
from collections.abc import Hashable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from analysis.arrays import Floats
from analysis.errors import InputError
from analysis.models.compiler import LANES, machine, program
from analysis.models.compiler.llvm import Assembly
from analysis.models.compiler.tracing import FORGET, NEW, CannotCompile
from analysis.models.definition import Model
from analysis.models.history import ChoiceHistory
from analysis.models.interpreter import Interpreted, Shown, Values
from analysis.models.lab import with_fresh_code
from analysis.models.learner import ModelError
from analysis.models.steps import StepTable

_DIFFERS = "its compiled code does not give the likelihood that its Python does"


class Kernel:
    """A compiled function, and the arguments that stay the same: see `compiler.llvm`."""

    def __init__(self, run: Any, steps: Any, inputs: Floats, state_size: int) -> None:
        self.run, self.state_size = run, state_size
        self._arrays = steps, inputs  # kept alive, since only their addresses are passed
        self._fixed = len(steps), steps.ctypes.data, inputs.ctypes.data
        # The kernel as compiled code takes it, which holds only in this process.
        self.addresses = (ctypes.cast(run, ctypes.c_void_p).value or 0, *self._fixed, state_size)

    def __call__(self, values: Values, shown: Floats | None = None) -> Floats:
        """The sums by lane, at one set of parameters or at one for each lane."""
        count = np.shape(values)[-1]
        sums = 1 + count  # the log-likelihood, and its slopes
        room = np.empty((count + sums + self.state_size // LANES + 1, LANES))
        room[:count].T[:] = values
        at = room.ctypes.data
        size = 8 * LANES
        shown_at = None if shown is None else shown.ctypes.data
        self.run(at, at + count * size, *self._fixed, at + (count + sums) * size, shown_at)
        return room[count : count + sums].copy()


_compiling = threading.Lock()
_compiled: dict[tuple[Any, ...], Assembly | str] = {}


def _code(model: Model, kinds: tuple[int, ...], shows: bool) -> Assembly | str:
    """A model's machine code for these kinds of step, or why it has none."""
    key = (model.rule, model.evidence, *model.slots.items(), *model.parameters, kinds, shows)
    write = program.showing_code if shows else program.likelihood_code
    with _compiling:
        if key not in _compiled:
            try:
                # Tracing may leave symbols in a file's own variables, so it gets a copy.
                code = write(with_fresh_code(model), kinds)
                machine.load(code.text)
                _compiled[key] = code
            except InputError:
                raise
            except CannotCompile as reason:
                _compiled[key] = str(reason)
            except Exception as error:  # a fault of the compiler or of LLVM costs only speed
                _compiled[key] = f"the compiler failed with {error!r:.200}"
        return _compiled[key]


class Likelihood:
    """A model's log-likelihood on a history, with its exact gradient.

    Call it with the parameters in the order of `model.parameters`. It can be pickled, and several
    threads can call it at once. Parameters are not checked: keep them inside their `.low` and
    `.high`. State starts afresh at the history's first trial. `known_steps` lets the likelihoods
    of one history share what they have in common.

    The compiler cannot follow all of Python, and cannot always tell. So a lab's compiled model is
    checked against its Python: at two starting points, at the first call, and by `check`.
    """

    def __init__(
        self, model: Model, history: ChoiceHistory, known_steps: dict[Any, StepTable] | None = None
    ) -> None:
        self._given = model, history
        self._python = Interpreted(model, history)
        self.model, self.history = model, self._python.history
        known_steps = {} if known_steps is None else known_steps
        # Without carry-over the stimuli are new in each block, and what is shared lasts the day.
        forgets = model.memory if model.rule.shared else None
        memory = "block" if model.memory == "session" and not model.carry_over else model.memory
        if (key := (self.history, memory, forgets, bool(model.rule.returns))) not in known_steps:
            known_steps[key] = StepTable(*key)
        self._steps = known_steps[key]
        self._difference: str | None = None
        self._showing: Kernel | None = None
        self._has_been_checked = self._shows_wrongly = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Likelihood, self._given, {"_difference": self._difference}

    def __call__(self, values: Values) -> tuple[float, Floats]:
        if not self._has_been_checked:
            self.check(values)
        sums = self.kernel(values)[:, 0]
        self.raise_pending_error()
        return float(sums[0]), sums[1:]

    def at_each(self, rows: Floats) -> Floats:
        """The log-likelihood alone, at each row of parameters."""
        if self.why_slow:
            return np.array([self._python.loglik(row) for row in rows])
        count, k = rows.shape
        batches = np.resize(rows, (-(-count // LANES), LANES, k))
        return np.ravel([self.kernel(batch)[0] for batch in batches])[:count]

    def check(self, values: Values) -> bool:
        """Whether what has been in use is right at these parameters. If not, Python takes over."""
        self._has_been_checked = True
        if not self.model.rule.path or self.why_slow or self._agrees(self.kernel, values):
            return True
        self._difference = _DIFFERS
        del self.kernel
        return False

    @functools.cached_property
    def answers(self) -> dict[Any, Any]:
        """What checks have found, kept so that a repeated fit need not run them again."""
        model = self.model
        trials = pickle.dumps([getattr(self.history, each.name) for each in fields(self.history)])
        settings = (*model.slots.items(), *model.parameters, model.start_value, model.carry_over)
        return _answers(model.rule, *settings, hashlib.sha256(trials).digest())

    def _agrees(self, kernel: Kernel, values: Values) -> bool:
        if (point := tuple(values)) not in self.answers:
            self.answers[point] = self._python.loglik(values)
        expected = self.answers[point]
        sums = kernel(values)[:, 0]
        has_slopes = np.isfinite(sums).all() or not np.isfinite(expected)
        return bool(has_slopes) and _agree(expected, sums[0], len(self.history))

    def raise_pending_error(self) -> None:
        """Raise a Ctrl-C or a refusal that came while machine code was calling Python."""
        if self._python.interruption:
            raise self._python.interruption

    def compile(self) -> Assembly | str:
        """The machine code, or why there is none."""
        return _code(self.model, self._steps.kinds, shows=False)

    @functools.cached_property
    def kernel(self) -> Kernel:
        """The compiled model if it passes its first checks, and else the Python in its place."""
        code = self._difference or self.compile()
        if not isinstance(code, str):
            kernel = self._with_inputs(code)
            points = _starting_points(self.model) if self.model.rule.path else []
            if all(self._agrees(kernel, point) for point in points):
                return kernel
            self._refuse_text_as_numbers(code, points)
            code = next(filter(None, map(self.why_undefined, points)), _DIFFERS)
        self._difference = code
        return Kernel(machine.Run(self._fallback.run), self._steps.table, np.empty((1, 1)), 0)

    @functools.cached_property
    def _fallback(self) -> Interpreted:
        """The model as Python, with its own copy of the file, once it is known not to leak."""
        _refuse_leaking_state(self.model, self.history)
        self._python.model = with_fresh_code(self.model)
        return self._python

    @property
    def why_slow(self) -> str | None:
        """Why the model has to run as Python, if it has to."""
        _ = self.kernel  # making it finds out
        return self._difference

    def why_undefined(self, values: Values) -> str | None:
        """The error that the model gives as Python, which says more than a NaN."""
        try:
            self._python.log_p(values)
        except ModelError as error:
            return str(error)
        return None

    def trace(self, values: Values) -> Shown:
        """All that the model holds on each trial, before the update."""
        shown = self._trace(values)
        forced = self._given[1].count == 1
        shown[None, "log_p"][forced], shown[0, "p"][forced] = 0, 1
        return shown

    def _trace(self, values: Values) -> Shown:
        """A lab's compiled model is used only if, the first time, it shows all that Python does."""
        code = _code(self.model, self._steps.kinds, shows=True)
        if isinstance(code, str) or self._shows_wrongly:
            return self._fallback.shown(values)
        is_first = self._showing is None
        self._showing = self._showing or self._with_inputs(code)
        table = np.empty((len(self._steps.table), len(code.shown)))
        self._showing(values, table)
        shown = dict(zip(code.shown, table.take(self._steps.trials, axis=0).T, strict=True))
        if is_first and self.model.rule.path:
            self._refuse_text_as_numbers(code, [values])
            expected = self._fallback.shown(values)
            self._shows_wrongly = not all(
                np.allclose(numbers, expected[key], rtol=1e-9, atol=1e-9, equal_nan=True)
                for key, numbers in shown.items()
            )
            return expected if self._shows_wrongly else shown
        return shown

    def _refuse_text_as_numbers(self, code: Assembly, points: Sequence[Values]) -> None:
        for column in code.tape.numeric_columns():
            texts = [x for x in self._steps.cells(column, self.model)[1] if isinstance(x, str)]
            if texts and all(self.why_undefined(point) for point in points):
                raise InputError(
                    f"{self.model.name} calculates with the column {column!r}, which holds the "
                    f"text {texts[0][:40]!r}. Put numbers there, or leave those rows out."
                )

    def _with_inputs(self, code: Assembly) -> Kernel:
        steps = self._steps
        inputs = np.empty((len(steps.table), len(code.inputs)))
        for i, what in enumerate(code.inputs):
            inputs[:, i] = steps.input(what, self.model)
        size = code.stimulus_size * steps.stimulus_count
        return Kernel(machine.load(code.text), steps.table, inputs, size)


@functools.lru_cache(maxsize=5000)
def _answers(*key: Hashable) -> dict[Any, Any]:
    return {}


def _starting_points(model: Model) -> list[list[float]]:
    """Two sets of moderate parameters, one in each half of every range, with no two alike."""
    points: list[list[float]] = [[], []]
    for i, parameter in enumerate(model.parameters.values()):
        low, high = max(parameter.low, -5), min(parameter.high, 5)
        if low >= high:
            low, high = parameter.low, min(parameter.high, parameter.low + 10)
        share = 0.1 + 0.35 * ((0.3 + 0.618 * i) % 1)
        points[i % 2].append(low + share * (high - low))
        points[1 - i % 2].append(high - share * (high - low))
    return points


def _agree(one: float, other: float, trials: int) -> bool:
    """Whether two log-likelihoods differ only by rounding, or are both undefined."""
    if not (math.isfinite(one) and math.isfinite(other)):
        return math.isfinite(one) == math.isfinite(other)
    return abs(one - other) <= 1e-10 + 1e-15 * trials * abs(one)


def _refuse_leaking_state(model: Model, history: ChoiceHistory) -> None:
    """Refuse a model whose likelihood depends on what was run before."""
    python = Interpreted(with_fresh_code(model), history)
    point, other_point = _starting_points(model)
    first, second = python.loglik(point), python.loglik(point)
    Interpreted(python.model, history[: (len(history) + 1) // 2]).loglik(other_point)
    if not all(_agree(first, x, len(history)) for x in (second, python.loglik(point))):
        raise InputError(
            f"{model.rule.path} gives another likelihood each time that it is run on the "
            "same trials. Keep what changes from trial to trial in SHARED or STATE, which start "
            "afresh for each fit, and draw no random numbers."
        )


def columns_read(model: Model) -> list[str]:
    """The table's columns that a model reads on a trial of two options, as far as can be told."""
    code = _code(model, (FORGET, NEW, 2), shows=False) if model.rule.reads_trial else ""
    inputs = [] if isinstance(code, str) else code.inputs
    return [what[1] for what in inputs if what[0] == "column"]
