"""Running a model's rule on symbols, to write down each kind of step as expressions."""

import builtins
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType, SimpleNamespace
from typing import Any

from analysis.errors import InputError
from analysis.models.arithmetic import log_softmax, where
from analysis.models.compiler.graph import Node
from analysis.models.compiler.symbols import STAND_INS, Symbol, Tape, Undecided
from analysis.models.definition import Model, Record, Varied
from analysis.models.learner import call, check_probabilities, model_error, record_class

# The kinds of step. A positive kind is a trial with that many options.
FORGET, NEW, RETURN = -2, -1, 0

# Where a number of the state is kept: in the stimulus that a column of the step names, or shared.
# Odd columns have the chosen stimulus and then the others, and even ones the table's order.
SHARED = 0
Variable = tuple[int, str, int | None]  # where, its name, and the parameter if it is a slope

_MOST_PATHS = 2000


class CannotCompile(Exception):
    """The rule does something that symbols cannot follow, so it has to run as Python."""


@dataclass
class Step:
    """What one kind of step does. `shown` is all that `predict` gives, by option and name."""

    updates: dict[Variable, Node]
    log_p: Node | None = None
    sums: Sequence[Node] = ()  # what a scored trial adds to the log-likelihood and its slopes
    factor: Node | None = None  # its log belongs to the first sum
    shown: dict[tuple[int | None, str], Node] = field(default_factory=dict)


class _SymbolDict(dict[Any, Any]):
    """A dict that takes a symbol as a key, by asking of each of its own whether it is that."""

    def _key(self, key: Any) -> Any:
        if not isinstance(key, Symbol):
            return key
        return next((own for own in self if key == own), None)

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(self._key(key))

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self._key(key))

    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(self._key(key), default)

    def __setitem__(self, key: Any, value: Any) -> None:
        if key not in self:
            raise KeyError("a table in SHARED has only the keys that it starts with")
        super().__setitem__(self._key(key), value)


def _refuse_change(*_: object) -> None:
    raise NameError("keep what changes from trial to trial in SHARED or STATE")


class _ConstantDict(_SymbolDict):
    __setitem__ = _refuse_change


class _ConstantList(list[Any]):
    append = extend = insert = _refuse_change


class _SymbolicTrial:
    def __init__(self, column: Callable[[str], Symbol]) -> None:
        self._column = column

    def __getitem__(self, name: str) -> Symbol:
        return self._column(name)

    __getattr__ = __getitem__


_MATH = SimpleNamespace(
    **{n: STAND_INS.get(each, each) if callable(each) else each for n, each in vars(math).items()}
)
_BUILTINS = {n: STAND_INS.get(x, x) if callable(x) else x for n, x in vars(builtins).items()}


@functools.lru_cache(maxsize=1024)
def _on_symbols(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy of a function that finds stand-ins where it looks for `math`, `max` and the like."""
    if not isinstance(function, FunctionType):
        return function

    def stand_in(value: Any) -> Any:
        if callable(value) and value.__hash__ and value in STAND_INS:
            return STAND_INS[value]
        if isinstance(value, FunctionType) and (
            value.__globals__ is function.__globals__ or value.__module__.startswith("analysis.")
        ):
            return lambda *arguments, **options: _on_symbols(value)(*arguments, **options)
        if isinstance(value, dict):
            return _ConstantDict({key: stand_in(each) for key, each in value.items()})
        if isinstance(value, list):
            return _ConstantList(value)
        return _MATH if value is math else value

    namespace = {name: stand_in(value) for name, value in function.__globals__.items()}
    namespace["__builtins__"] = _BUILTINS
    copy = FunctionType(
        function.__code__, namespace, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def flattened(shared: Mapping[str, Any]) -> dict[str, Any]:
    """The shared numbers, with each of a table's under a name like `q[A1]`."""
    flat: dict[str, Any] = {}
    for name, value in shared.items():
        is_table = isinstance(value, Mapping)
        flat |= {f"{name}[{key}]": value[key] for key in value} if is_table else {name: value}
    return flat


class Tracer:
    """Writes down the steps of one model."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.rule = model.rule
        self.tape = Tape()
        self._trial = _SymbolicTrial(functools.partial(self._leaf, "input", "column"))
        free = {name: self._leaf("parameter", k) for k, name in enumerate(model.parameters)}
        self._slots: dict[str, Any] = {}
        for name, slot in model.slots.items():
            if isinstance(slot, Varied):
                levels = [self._leaf("input", "level", slot.column, x) for x in slot.levels]
                parts = zip(levels, slot.names, strict=True)
                self._slots[name] = sum(applies * free[own] for applies, own in parts)
            else:
                self._slots[name] = free[slot] if isinstance(slot, str) else float(slot)

    def step(self, kind: int, shows: bool) -> Step:
        rule, lift = self.rule, self.tape.lift
        if kind == FORGET:
            return Step({(SHARED, n, None): lift(x) for n, x in flattened(rule.shared).items()})
        if kind == NEW:
            starts = {**rule.state, "value": self._leaf("input", "start")}
            return Step({(1, name, None): lift(starts[name]) for name in rule.state})
        if kind == RETURN:
            returns = rule.returns
            new_block = self._leaf("input", "new_block")
            assert returns
            return Step(self._run([1], lambda p, s: _on_symbols(returns)(p, *s, new_block))[1])

        chosen_first, in_order = range(1, 2 * kind, 2), range(2, 2 * kind + 1, 2)
        reward = self._leaf("input", "reward")
        learn = _on_symbols(rule.learn)
        (undefined,), updates = self._run(
            chosen_first, lambda p, s: call(learn, self._trial, p, s[0], s[1:], reward)
        )
        if kind == 1:
            log_p: Symbol | float = 0.0
        elif rule.probabilities:
            place = self._leaf("input", "place")
            given = self._probabilities(in_order)
            p_choice = given[0]
            for i, each in enumerate(given[1:], 1):
                p_choice = STAND_INS[where](place == i, each, p_choice)
            log_p = STAND_INS[math.log](p_choice)
        else:
            log_p = self._log_probabilities(chosen_first)[0]
        step = Step(updates, lift(log_p + undefined))
        if shows:
            step.shown = {key: lift(value) for key, value in self._shown(in_order).items()}
        return step

    def _shown(self, columns: Sequence[int]) -> dict[tuple[int | None, str], Any]:
        rule = self.rule
        if len(columns) == 1:
            chances: Sequence[Any] = [1.0]
        elif rule.probabilities:
            chances = self._probabilities(columns)
        else:
            chances = [STAND_INS[math.exp](each) for each in self._log_probabilities(columns)]
        shown: dict[tuple[int | None, str], Any]
        shown = {(None, n): self._leaf("state", SHARED, n, None) for n in flattened(rule.shared)}
        for i, (column, chance) in enumerate(zip(columns, chances, strict=True)):
            own = self._attributes(column)
            if callable(rule.value):
                value: Any = self._of_stimulus(rule.value, column)
            else:
                value = own[rule.value] if rule.value else math.nan
            shown |= {(i, name): own[name] for name in own if name not in ("side", "name")}
            shown |= {(i, "p"): chance, (i, "value"): value}
        return shown

    def _of_stimulus(self, function: Callable[..., float], column: int) -> Symbol:
        traced = _on_symbols(function)
        return self._read([column], lambda p, s: [call(traced, self._trial, p, *s)])[0]

    def _probabilities(self, columns: Sequence[int]) -> list[Symbol]:
        assert self.rule.probabilities
        given, check = _on_symbols(self.rule.probabilities), _on_symbols(check_probabilities)
        return self._read(columns, lambda p, s: check(call(given, self._trial, p, s), len(s)))

    def _log_probabilities(self, columns: Sequence[int]) -> list[Symbol]:
        if self.rule.log_probabilities:
            return self._read(columns, _on_symbols(self.rule.log_probabilities))
        assert self.rule.preference
        preferences = [self._of_stimulus(self.rule.preference, column) for column in columns]
        return list(STAND_INS[log_softmax](preferences))

    def _read(self, columns: Sequence[int], code: Callable[..., Sequence[Any]]) -> list[Symbol]:
        numbers, updates = self._run(columns, code, len(columns))
        for _, name, _ in updates:
            raise InputError(f"{self.rule.path}: only learn() may change {name}. Move that there.")
        return numbers

    def _leaf(self, *parts: Any) -> Symbol:
        return Symbol(self.tape, self.tape.node(*parts))

    def _attributes(self, column: int) -> dict[str, Symbol]:
        given = ("side", "name", *(self.model.evidence.names if self.model.evidence else ()))
        own = {name: self._leaf("state", column, name, None) for name in self.rule.state}
        return own | {name: self._leaf("input", "option", name, column) for name in given}

    def _run(
        self, columns: Sequence[int], code: Callable[[Record, list[Record]], Any], count: int = 0
    ) -> tuple[list[Symbol], dict[Variable, Node]]:
        """The `count` numbers that some code gives (or one zero), and the state that it changes.

        On a path where the code raises an error, the numbers are NaN.
        """
        tape, shared = self.tape, self.rule.shared
        variables = [(SHARED, name, None) for name in flattened(shared)]
        variables += [(column, name, None) for column in columns for name in self.rule.state]
        before = [tape.node("state", *variable) for variable in variables]
        attributes = [self._attributes(column) for column in columns]

        def once() -> list[Node]:
            leaves = (Symbol(tape, node) for node in before)
            held = {
                name: _SymbolDict({key: next(leaves) for key in x})
                if isinstance(x, Mapping)
                else next(leaves)
                for name, x in shared.items()
            }
            p = record_class(*self._slots, *shared)(self._slots | held)
            stimuli = [record_class(*own)(own) for own in attributes]
            numbers = code(p, stimuli)
            for name, given in self._slots.items():
                if getattr(p, name) is not given:
                    raise NameError(f"{name} is a parameter. Keep a number that changes in SHARED")
            after = list(flattened({name: getattr(p, name) for name in shared}).values())
            after += [getattr(each, name) for each in stimuli for name in self.rule.state]
            return [tape.lift(each) for each in (*after, *(numbers if count else [0]))]

        self._paths = 0
        merged = self._every_path(once, {}, [*before, *[tape.constant(math.nan)] * (count or 1)])
        changed = zip(variables, before, merged, strict=False)
        updates: dict[Variable, Node] = {v: new for v, old, new in changed if new != old}
        return [Symbol(tape, node) for node in merged[len(before) :]], updates

    def _every_path(
        self, once: Callable[[], list[Node]], assumed: dict[Node, bool], undefined: list[Node]
    ) -> list[Node]:
        self._paths += 1
        if self._paths > _MOST_PATHS or len(assumed) > 100:
            raise CannotCompile(f"{self.rule.path}: too many branches, or a loop of unknown length")
        self.tape.assumed = assumed
        try:
            return once()
        except Undecided as branch:
            (condition,) = branch.args
        except (ArithmeticError, LookupError, ValueError, AssertionError, UnboundLocalError):
            return undefined
        except (AttributeError, NameError) as error:
            raise model_error(self.rule.path, error) from error
        except Exception as error:  # a lab's model may raise anything
            raise CannotCompile(str(model_error(self.rule.path, error))) from error
        yes, no = (
            self._every_path(once, assumed | {condition: x}, undefined) for x in (True, False)
        )
        return [self.tape.where(condition, *pair) for pair in zip(yes, no, strict=True)]
