"""Stand-ins for numbers, and for the functions on them, that write down what is done with them."""

import hashlib
import math
import numbers
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from analysis.models import arithmetic
from analysis.models.compiler.graph import Graph, Node
from analysis.models.learner import parse_cell


class Undecided(BaseException):
    """The code has come to a branch whose condition is not yet assumed either way."""


def as_number(cell: float | str) -> float:
    """Text is a number of 48 bits to compiled code, which only asks whether two are equal."""
    if isinstance(cell, str):
        return int.from_bytes(hashlib.blake2b(cell.encode(), digest_size=6).digest()) + 0.5
    return float(cell)


class Tape(Graph):
    """A graph, with what a run of the code assumes and finds."""

    def __init__(self) -> None:
        super().__init__()
        self.assumed: dict[Node, bool] = {}
        self.calculated_with: set[Node] = set()

    def numeric_columns(self) -> list[str]:
        """The trial's columns that the code calculates with."""
        leaves = (self.nodes[node] for node in sorted(self.calculated_with))
        return [leaf[2] for leaf in leaves if leaf[:2] == ("input", "column")]

    def lift(self, value: Any) -> Node:
        if isinstance(value, Symbol):
            return value.node
        if isinstance(value, str) and not isinstance(parse_cell(value), str):
            raise NameError(f"{value!r} is read as a number, so write it without quotes")
        if not isinstance(value, numbers.Real | str):
            raise TypeError(f"a number is needed, not {value!r}")
        return self.constant(as_number(value if isinstance(value, str) else float(value)))


def _operator(name: str, swapped: bool = False) -> Callable[["Symbol", Any], "Symbol"]:
    def apply(self: "Symbol", other: Any) -> "Symbol":
        a, b = self.node, self.tape.lift(other)
        if name != "eq":
            self.tape.calculated_with |= {a, b}
        return Symbol(self.tape, self.tape.binary(name, *((b, a) if swapped else (a, b))))

    return apply


class Symbol:
    """A number that is not known yet. What it cannot follow raises TypeError."""

    __slots__ = ("node", "tape")

    def __init__(self, tape: Tape, node: Node) -> None:
        self.tape, self.node = tape, node

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __lt__, __gt__ = _operator("lt"), _operator("lt", True)
    __le__, __ge__ = _operator("le"), _operator("le", True)
    __eq__ = _operator("eq")  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]

    def __ne__(self, other: Any) -> Any:
        return 1 - (self == other)

    def __bool__(self) -> bool:
        if self.node in self.tape.constants:
            return bool(self.tape.constants[self.node])
        if self.node not in self.tape.assumed:
            raise Undecided(self.node)
        return self.tape.assumed[self.node]

    def __and__(self, other: Any) -> Any:
        return self._truth() * other

    def __or__(self, other: Any) -> Any:
        return _where(self._truth(), 1, other)

    def _truth(self) -> "Symbol":
        if self.tape.nodes[self.node][0] not in ("lt", "le", "eq"):
            raise TypeError("& and | compile only between comparisons")
        return self

    def __neg__(self) -> "Symbol":
        return 0 - self

    def __pos__(self) -> "Symbol":
        return self

    def __abs__(self) -> Any:
        return _sloped(_call("fabs", self), (self, _where(self < 0, -1, 1)))

    def __pow__(self, power: Any) -> Any:
        return _power(self, power)

    def __rpow__(self, base: Any) -> Any:
        return _power(base, self)

    def __floordiv__(self, other: Any) -> Any:
        return _call("floor", self / other)

    def __mod__(self, other: Any) -> Any:
        return self - other * (self // other)

    def __getattr__(self, name: str) -> Any:
        """NumPy's exp, log and so on look for a method of that name."""
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in _MATH:
            raise TypeError(f"{name} cannot be compiled")
        return partial(_MATH[name], self)


def _call(name: str, *operands: Any) -> Symbol:
    tape = next(each.tape for each in operands if isinstance(each, Symbol))
    nodes = [tape.lift(each) for each in operands]
    tape.calculated_with.update(nodes)
    return Symbol(tape, tape.node(name, *nodes))


def _sloped(value: Symbol, *slopes: tuple[Any, Any]) -> Symbol:
    return _call("sloped", value, *(part for pair in slopes for part in pair))


def _where(condition: Any, yes: Any, no: Any) -> Any:
    if not isinstance(condition, Symbol):
        return yes if condition else no
    tape = condition.tape
    return Symbol(tape, tape.where(condition.node, tape.lift(yes), tape.lift(no)))


def _finite(slope: Any) -> Any:
    """A root's slope at zero is infinite, and would spoil a gradient to which it adds nothing."""
    return _where(abs(slope) < math.inf, slope, 0)


def _power(base: Any, power: Any) -> Any:
    if not isinstance(power, Symbol) and power in (0, 1, 2, 3, 4):
        return math.prod([base] * int(power))
    value = _call("pow", base, power)
    log = _call("log", base) if isinstance(base, Symbol) else math.log(base) if base > 0 else 0
    return _sloped(value, (base, _finite(power * value / base)), (power, _finite(value * log)))


def _function(name: str, slope: Callable[[Symbol, Symbol], Any] | None = None) -> Any:
    """A function of the C library. Its slope is given by x and y, or else taken numerically."""

    def apply(x: Symbol) -> Symbol:
        y = _call(name, x)
        if slope:
            return _sloped(y, (x, slope(x, y)))
        step = 1e-5 * (abs(x) + 1e-3)
        rise = _call(name, x + step) - _call(name, x - step)
        return _sloped(y, (x, _finite(rise / (2 * step))))

    return apply


def _extreme(sign: int, *values: Any) -> Any:
    each = values[0] if len(values) == 1 else values
    return reduce(lambda a, b: _where(b > a if sign > 0 else b < a, b, a), each)


def _log_softmax(preferences: Sequence[Any]) -> list[Symbol]:
    if len(preferences) == 2:  # one of the two is exp(0), and exp is most of what a trial costs
        gap = preferences[0] - preferences[1]
        small, ahead = _call("exp", -abs(gap)), gap > 0
        share, log_total = 1 / (1 + small), _call("log", 1 + small)
        return [
            _sloped(_where(ahead, 0, gap) - log_total, (gap, _where(ahead, small, 1) * share)),
            _sloped(_where(ahead, -gap, 0) - log_total, (gap, _where(ahead, -1, -small) * share)),
        ]
    top = _extreme(1, preferences)
    parts = [_call("exp", each - top) for each in preferences]
    total = reduce(Symbol.__add__, parts)
    slopes = [(each, part * (1 / total)) for each, part in zip(preferences, parts, strict=True)]
    log_total = _sloped(top + _call("log", total), *slopes)
    return [each - log_total for each in preferences]


def _log_mixture(w: Any, *logs: Symbol) -> Any:
    if not isinstance(w, Symbol) and w in (0, 1):
        return logs[w == 0]
    tape = logs[0].tape
    (a, a_factor), (b, b_factor) = ([Symbol(tape, n) for n in tape.factored(x.node)] for x in logs)
    leads = _where(w == 1, 1, _where(w == 0, 0, a > b))
    # The cap binds only where the rest has no weight. There it keeps the slope by w finite.
    ratio = _call("exp", _extreme(-1, _where(leads, b - a, a - b), 230.0))
    first, second = a_factor * _where(leads, 1, ratio), b_factor * _where(leads, ratio, 1)
    total = w * first + (1 - w) * second
    first, second = first * (1 / total), second * (1 / total)
    slopes = (w, first - second), (logs[0], w * first), (logs[1], (1 - w) * second)
    return _sloped(_where(leads, a, b) + _call("log", total), *slopes)


def _stand_in(plain: Callable[..., Any], symbolic: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*arguments: Any, **options: Any) -> Any:
        inside = [x for a in arguments for x in (a if isinstance(a, list | tuple) else [a])]
        is_plain = options or not any(isinstance(each, Symbol) for each in inside)
        return plain(*arguments, **options) if is_plain else symbolic(*arguments)

    return apply


_log = _stand_in(math.log, _function("log", lambda x, y: 1 / x))
_NUMERICAL = "sin cos tan asin acos atan sinh cosh asinh acosh atanh erf erfc lgamma log2 log10"
_MATH: dict[str, Callable[..., Any]] = {
    **{name: _function(name) for name in _NUMERICAL.split()},
    **{name: partial(_call, name) for name in ("floor", "ceil", "trunc")},
    "exp": _function("exp", lambda x, y: y),
    "expm1": _function("expm1", lambda x, y: y + 1),
    "log": lambda x, *base: _log(x) / _log(*base) if base else _log(x),
    "log1p": _function("log1p", lambda x, y: 1 / (1 + x)),
    "sqrt": _function("sqrt", lambda x, y: _finite(0.5 / y)),
    "tanh": _function("tanh", lambda x, y: 1 - y * y),
    "pow": _power,
    "fabs": abs,
    "isnan": lambda x: x != x,
    "isfinite": lambda x: abs(x) < math.inf,
    "copysign": lambda x, sign: _where(sign < 0, -abs(x), abs(x)),
}


_SYMBOLIC: dict[Callable[..., Any], Callable[..., Any]] = {
    **{getattr(math, name): function for name, function in _MATH.items()},
    min: partial(_extreme, -1),
    max: partial(_extreme, 1),
    float: lambda x: x,
    int: _MATH["trunc"],
    round: partial(_call, "nearbyint"),
    arithmetic.log_mixture: _log_mixture,
    arithmetic.where: _where,
    arithmetic.log_softmax: _log_softmax,
}
STAND_INS = {plain: _stand_in(plain, symbolic) for plain, symbolic in _SYMBOLIC.items()}
