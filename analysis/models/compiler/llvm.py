"""A program as LLVM assembly: one loop over the steps, on vectors of LANES doubles.

    void run(parameters, sums, count, steps, inputs, state, shown)

`parameters` and `sums` have a vector each. `steps` has `count` rows of int32: the kind, and then
stimuli. `inputs` and `shown` have a row of doubles for each. `state` is room for the stimuli.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any

from analysis.models.compiler import LANES
from analysis.models.compiler.graph import Node
from analysis.models.compiler.symbols import Tape
from analysis.models.compiler.tracing import SHARED, Step

V, I, B = (f"<{LANES} x {kind}>" for kind in ("double", "i64", "i1"))  # noqa: E741
_INSTRUCTIONS = {"fabs", "floor", "ceil", "trunc", "nearbyint", "sqrt"}
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_SCORED = ("scored",)
_ROUNDS = 1.5 * 2**52  # added to a float, it leaves the nearest integer in the low bits


def _bits(value: float) -> int:
    return int(struct.unpack("<q", struct.pack("<d", value))[0])


def _all(value: float) -> str:
    return f"splat (double 0x{_bits(value) % 2**64:016X})"


class _Writer:
    """Lines of assembly. A method gives the name of its result."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declared: set[str] = set()

    def let(self, instruction: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return f"%v{len(self.lines) - 1}"

    def at(self, kind: str, pointer: str, index: int | str) -> str:
        return self.let(f"getelementptr {kind}, ptr {pointer}, i64 {index}")

    def load(self, pointer: str) -> str:
        return self.let(f"load {V}, ptr {pointer}, align 8")

    def store(self, value: str, pointer: str) -> None:
        self.lines.append(f"store {V} {value}, ptr {pointer}, align 8")

    def do(self, name: str, a: str, b: str) -> str:
        return self.let(f"f{name} contract nsz {V} {a}, {b}")

    def select(self, test: str, a: str, b: str, yes: str, no: str) -> str:
        return self.let(f"select {B} {self.let(f'fcmp {test} {V} {a}, {b}')}, {V} {yes}, {V} {no}")

    def integer(self, name: str, a: str, b: int) -> str:
        return self.let(f"{name} {I} {a}, splat (i64 {b})")

    def polynomial(self, x: str, coefficients: Sequence[float]) -> str:
        """A polynomial by Estrin's scheme, whose steps need not wait for each other."""
        terms = [_all(each) for each in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            odd = terms[-1:] if len(terms) % 2 else []
            terms = [self.do("add", low, self.do("mul", high, x)) for low, high in pairs] + odd
            x = self.do("mul", x, x)
        return terms[0]

    def exp(self, x: str) -> str:
        """exp on all lanes at once, unlike the C library's: 2^n exp(r), with |r| < 0.35."""
        shifted = self.do("add", self.do("mul", x, _all(1 / math.log(2))), _all(_ROUNDS))
        n, r = self.do("sub", shifted, _all(_ROUNDS)), x
        for part in (_LN2_HIGH, _LN2_LOW):
            r = self.do("sub", r, self.do("mul", n, _all(part)))
        biased = self.integer("add", self.let(f"bitcast {V} {shifted} to {I}"), 1023)
        power = self.let(f"bitcast {I} {self.integer('shl', biased, 52)} to {V}")
        y = self.do("mul", self.polynomial(r, [1 / math.factorial(i) for i in range(13)]), power)
        y = self.select("olt", x, _all(-708.0), _all(0.0), y)
        return self.select("ogt", x, _all(709.4), _all(math.inf), y)

    def normalised(self, x: str) -> tuple[str, str]:
        """m and log(x / m), where x / m is the power of 2 that brings m within root 2 of 1."""
        lowest = _bits(math.sqrt(0.5))
        bits = self.integer("add", self.let(f"bitcast {V} {x} to {I}"), _bits(1.0) - lowest)
        m = self.integer("add", self.integer("and", bits, 2**52 - 1), lowest)
        n = self.integer("or", self.integer("lshr", bits, 52), _bits(2.0**52))
        m, n = (self.let(f"bitcast {I} {each} to {V}") for each in (m, n))
        rest = self.do("mul", self.do("sub", n, _all(2.0**52 + 1023)), _all(math.log(2)))
        odd = self.select("oge", x, _all(0.0), _all(-math.inf), _all(math.nan))
        rest = self.select("oge", x, _all(2.0**-1022), rest, odd)
        return m, self.select("oeq", x, _all(math.inf), x, rest)

    def log(self, x: str) -> str:
        """By the series for log m = 2 atanh((m - 1) / (m + 1))."""
        m, rest = self.normalised(x)
        s = self.do("div", self.do("sub", m, _all(1.0)), self.do("add", m, _all(1.0)))
        series = self.polynomial(self.do("mul", s, s), [2 / (2 * i + 1) for i in range(10)])
        return self.do("add", rest, self.do("mul", s, series))

    def function(self, name: str, operands: Sequence[str]) -> str:
        if name in _INSTRUCTIONS:
            self.declared.add(f"declare {V} @llvm.{name}.v{LANES}f64({V})")
            return self.let(f"call {V} @llvm.{name}.v{LANES}f64({V} {operands[0]})")
        doubles = ", ".join(["double"] * len(operands))
        self.declared.add(f"declare double @{name}({doubles}) memory(none) nounwind willreturn")
        result = "poison"
        for lane in range(LANES):
            each = [f"double {self.let(f'extractelement {V} {x}, i32 {lane}')}" for x in operands]
            one = self.let(f"call double @{name}({', '.join(each)})")
            result = self.let(f"insertelement {V} {result}, double {one}, i32 {lane}")
        return result

    def operation(self, name: str, operands: Sequence[str]) -> str:
        if name in ("add", "sub", "mul", "div"):
            return self.do(name, *operands)
        if name in ("lt", "le", "eq"):
            return self.select(f"o{name}", operands[0], operands[1], _all(1.0), _all(0.0))
        if name == "where":
            return self.select("une", operands[0], _all(0.0), operands[1], operands[2])
        if name in ("exp", "log"):
            return self.exp(*operands) if name == "exp" else self.log(*operands)
        return self.function(name, operands)


class Assembly(_Writer):
    """The `text` of some kinds of step. `inputs` and `shown` say what those tables' columns are."""

    def __init__(self, tape: Tape, bodies: dict[int, Step]) -> None:
        super().__init__()
        self.tape = tape
        self.shown = list(bodies[max(bodies)].shown)
        results: list[Node] = []
        for body in bodies.values():
            results += [*body.updates.values(), *body.sums, *body.shown.values()]
            results.append(body.factor or tape.one)
        leaves = [tape.nodes[node] for node in tape.needed(results)]
        self.inputs = [_SCORED, *(leaf[1:] for leaf in leaves if leaf[0] == "input")]
        kept = [key for body in bodies.values() for key in body.updates]
        self.own = list(dict.fromkeys(key[1:] for key in kept if key[0] != SHARED))
        self.shared = {key[1:]: self.let(f"alloca {V}") for key in kept if key[0] == SHARED}
        self.sums = [self.let(f"alloca {V}") for _ in bodies[max(bodies)].sums]
        self.product = self.let(f"alloca {V}")
        used = sorted({leaf[1] for leaf in leaves if leaf[0] == "parameter"})
        self.parameters = {k: self.load(self.at(V, "%parameters", k)) for k in used}
        self.stimulus_size = LANES * len(self.own)  # in doubles of `state`
        self.text = self._whole_function(bodies)

    def place(self, column: int, name: str, slope: int | None) -> str:
        if column == SHARED:
            return self.shared[name, slope]
        stimulus = self.let(f"load i32, ptr {self.at('i32', '%step', column)}")
        stimulus = self.let(f"zext i32 {stimulus} to i64")
        start = self.at(f"[{len(self.own)} x {V}]", "%stimuli", stimulus)
        return self.at(V, start, self.own.index((name, slope)))

    def value(self, node: Node, values: dict[Node, str]) -> str:
        name, *parts = self.tape.nodes[node]
        if name == "constant":
            return _all(self.tape.constants[node])
        if name == "parameter":
            return self.parameters[parts[0]]
        if name == "state":
            return self.load(self.place(*parts))
        if name == "input":
            one = self.input(tuple(parts))
            first = self.let(f"insertelement {V} poison, double {one}, i32 0")
            every_lane = f"<{LANES} x i32> zeroinitializer"
            return self.let(f"shufflevector {V} {first}, {V} poison, {every_lane}")
        if name == "sloped":
            return values[parts[0]]
        return self.operation(name, [values[part] for part in parts])

    def input(self, what: tuple[Any, ...]) -> str:
        return self.let(f"load double, ptr {self.at('double', '%given', self.inputs.index(what))}")

    def score(self, sums: Sequence[Node], factor: Node, values: dict[Node, str]) -> None:
        for node in self.tape.needed([*sums, factor]):
            values[node] = values.get(node) or self.value(node, values)
        m, rest = self.normalised(self.do("mul", self.load(self.product), values[factor]))
        self.store(m, self.product)
        terms = [self.do("add", values[sums[0]], rest), *(values[node] for node in sums[1:])]
        for pointer, term in zip(self.sums, terms, strict=True):
            self.store(self.do("add", self.load(pointer), term), pointer)

    def body(self, kind: int, body: Step) -> None:
        values: dict[Node, str] = {}
        for node in self.tape.needed([*body.updates.values(), *body.shown.values()]):
            values[node] = self.value(node, values)
        if body.factor is not None:
            scored = self.let(f"fcmp une double {self.input(_SCORED)}, 0.0")
            self.lines.append(f"br i1 {scored}, label %score{kind}, label %store{kind}")
            self.lines.append(f"score{kind}:")
            self.score(body.sums, body.factor, dict(values))
            self.lines += [f"br label %store{kind}", f"store{kind}:"]
        for key, node in body.updates.items():
            self.store(values[node], self.place(*key))
        for i, node in enumerate(body.shown.values()):
            pointer = self.at("double", self.at(f"[{len(body.shown)} x double]", "%shown", "%t"), i)
            first = self.let(f"extractelement {V} {values[node]}, i32 0")
            self.lines.append(f"store double {first}, ptr {pointer}")

    def _whole_function(self, bodies: dict[int, Step]) -> str:
        for pointer in (*self.sums, *self.shared.values()):
            self.store(_all(0.0), pointer)
        self.store(_all(1.0), self.product)
        cases = " ".join(f"i32 {kind}, label %kind{kind}" for kind in bodies)
        self.lines.append(f"""
            %padded = getelementptr i8, ptr %state, i64 {8 * LANES - 1}
            %stimuli = call ptr @llvm.ptrmask.p0.i64(ptr %padded, i64 {-8 * LANES})
            br label %loop
        loop:
            %t = phi i64 [0, %entry], [%next, %done]
            %step = getelementptr [{1 + 2 * max(bodies)} x i32], ptr %steps, i64 %t
            %given = getelementptr [{len(self.inputs)} x double], ptr %inputs, i64 %t
            %kind = load i32, ptr %step
            switch i32 %kind, label %done [{cases}]""")
        for kind, body in bodies.items():
            self.lines.append(f"kind{kind}:")
            self.body(kind, body)
            self.lines.append("br label %done")
        self.lines.append("""
        done:
            %next = add i64 %t, 1
            %more = icmp slt i64 %next, %count
            br i1 %more, label %loop, label %end
        end:""")
        for i, pointer in enumerate(self.sums):
            total = self.load(pointer)
            total = total if i else self.do("add", total, self.log(self.load(self.product)))
            self.store(total, self.at(V, "%sums", i))
        head = (
            "define void @run(ptr noalias %parameters, ptr noalias %sums, i64 %count, ptr noalias "
            "%steps, ptr noalias %inputs, ptr noalias %state, ptr noalias %shown) nounwind {"
        )
        declared = ["declare ptr @llvm.ptrmask.p0.i64(ptr, i64)", *sorted(self.declared)]
        return "\n".join([*declared, head, "entry:", *self.lines, "ret void\n}"])
