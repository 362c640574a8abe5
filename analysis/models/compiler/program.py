"""A model's steps as one program: its likelihood and gradient, or what it holds on each trial."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from analysis.models.compiler.graph import Slopes
from analysis.models.compiler.llvm import Assembly
from analysis.models.compiler.symbols import Tape
from analysis.models.compiler.tracing import SHARED, Step, Tracer, Variable
from analysis.models.definition import Model

# A number of the state, wherever it is kept: whether it is shared, and its name.
_Name = tuple[bool, str]


def _name(variable: Variable) -> _Name:
    return variable[0] == SHARED, variable[1]


def likelihood_code(model: Model, kinds: Iterable[int]) -> Assembly:
    """The program that sums the scored trials' log-likelihood and its slope by each parameter."""
    tracer = Tracer(model)
    tape = tracer.tape
    steps = {kind: tracer.step(kind, shows=False) for kind in kinds}
    moved_by = _parameters_behind(tape, list(steps.values()))

    def of_leaf(leaf: tuple[Any, ...]) -> Slopes:
        if leaf[0] == "state":
            return {k: tape.node(*leaf[:3], k) for k in moved_by[_name(leaf[1:])]}
        return {leaf[1]: tape.one} if leaf[0] == "parameter" else {}

    for step in steps.values():
        updates = {v: new for v, new in step.updates.items() if _name(v) in moved_by}
        scores = [] if step.log_p is None else [step.log_p]
        slopes = tape.slopes([*updates.values(), *scores], of_leaf)
        step.updates = {}
        for (place, name, _), new in updates.items():
            step.updates[place, name, None] = new
            for k in moved_by[place == SHARED, name]:
                step.updates[place, name, k] = slopes[new].get(k, tape.zero)
        if step.log_p is not None:
            head, step.factor = tape.factored(step.log_p)
            gradient = [slopes[step.log_p].get(k, tape.zero) for k in range(len(model.parameters))]
            step.sums = [head, *gradient]
    return Assembly(tape, steps)


def _parameters_behind(tape: Tape, steps: Sequence[Step]) -> dict[_Name, list[int]]:
    """For each number of the state on which a choice depends, the parameters that can move it."""
    sources: defaultdict[_Name | int | None, set[_Name | int]] = defaultdict(set)
    results = [(_name(v), new) for step in steps for v, new in step.updates.items()]
    scores = [(None, step.log_p) for step in steps if step.log_p is not None]
    for name, result in (*results, *scores):
        for node in tape.needed([result]):
            leaf = tape.nodes[node]
            if leaf[0] in ("state", "parameter"):
                sources[name].add(leaf[1] if leaf[0] == "parameter" else _name(leaf[1:]))

    def behind(name: _Name | None) -> set[_Name | int]:
        found = set(sources[name])
        while more := {further for each in found for further in sources[each]} - found:
            found |= more
        return found

    names = [name for name in behind(None) if not isinstance(name, int)]
    return {name: sorted(k for k in behind(name) if isinstance(k, int)) for name in names}


def showing_code(model: Model, kinds: Sequence[int]) -> Assembly:
    """The program that gives each trial's log probability, and all the state that ever changes."""
    tracer = Tracer(model)
    steps = {kind: tracer.step(kind, shows=True) for kind in kinds}
    names = {name for kind, step in steps.items() if kind > 0 for _, name, _ in step.updates}
    names |= {"p", "value", *(model.evidence.names if model.evidence else ())}
    shown = [key for key in steps[max(kinds)].shown if key[1] in names and key[1][0] != "_"]
    nothing = tracer.tape.constant(float("nan"))
    for step in steps.values():
        if step.log_p is not None:
            state = {key: step.shown.get(key, nothing) for key in shown}
            step.shown = {(None, "log_p"): step.log_p, **state}
    return Assembly(tracer.tape, steps)
