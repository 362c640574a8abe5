"""A lab's own model, from one Python file. docs/guides/own-model.md describes the file."""

import ast
import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from analysis.errors import InputError
from analysis.models.comparisons import find_comparisons
from analysis.models.definition import START_VALUE, Memory, Model, Rule
from analysis.models.learner import Learner, model_error
from analysis.models.parameters import Parameter

_FIT_COLUMNS = {"model", "method", "n_trials", "loglik", "bic", "n_parameters", "flags"}
_FIT_COLUMNS |= {"subject", "session", "block", "schedule", "phase"}
_FIT_COLUMNS |= {"heldout_loglik", "p_equal", "settings"}


@dataclass(frozen=True)
class _FileRule(Rule):
    """A lab's rule. It is pickled as its file's text, since its functions belong to no module."""

    code: bytes = b""

    def __reduce__(self) -> tuple[Any, ...]:
        return _rule, (self.path, self.code)


def _rule(path: str, code: bytes) -> Rule:
    return _model(path, code).rule


def with_fresh_code(model: Model) -> Model:
    """The model with its file run anew, so that it shares no variable with any other copy."""
    if not isinstance(model.rule, _FileRule):
        return model
    return replace(model, rule=_model.__wrapped__(model.rule.path, model.rule.code).rule)


class ModelFile(str):
    """A model file's path, with the `code` to run whatever becomes of the file."""

    code: bytes


def load_model(path: Path, code: bytes | None = None) -> Model:
    """Check a model file, and read it unless its `code` is given."""
    try:
        code = path.read_bytes() if code is None else code
    except OSError as error:
        raise InputError(f"Cannot read the model file {path}: {error.strerror}.") from None
    return _model(str(path), code)


@functools.cache
def _model(path: str, code: bytes) -> Model:
    names: dict[str, Any] = {"__name__": "lab_model", "__file__": path, "NAME": Path(path).stem}
    names |= {"METHOD": "ml", "MEMORY": "session", "STATE": {}, "SHARED": {}}
    try:
        exec(compile(code, path, "exec"), names)
    except Exception as error:  # a lab's file may raise anything
        raise model_error(path, error) from error
    tree = ast.parse(code)
    nodes = list(ast.walk(tree))
    _check(path, names, nodes)
    rule = _FileRule(
        names["learn"],
        None if "probabilities" in names else names["preference"],
        names.get("probabilities"),
        state={"value": START_VALUE} | names["STATE"],
        shared=names["SHARED"],
        value=names.get("reported_value", "value"),
        path=path,
        comparisons=tuple(find_comparisons(path, tree, names)),
        code=code,
    )
    model = Model(
        name=names["NAME"],
        family="lab",
        method=names["METHOD"],
        parameters=names["PARAMETERS"],
        rule=rule,
        memory=names["MEMORY"],
        start_value=rule.state["value"],
        needs_sides=any(isinstance(node, ast.Attribute) and node.attr == "side" for node in nodes),
    )
    if not rule.reads_trial:
        _try_four_trials(model)
    return model


def _try_four_trials(model: Model) -> None:
    """Run the model briefly, so that most mistakes show now and not in the middle of a session."""
    middle = {n: (p.low + min(p.high, p.low + 2)) / 2 for n, p in model.parameters.items()}
    learner = Learner(model, middle)
    for chosen, reward in ((0, 1.0), (0, 0.0), (1, 1.0), (1, 0.0)):
        options = learner.offer("AB", "AB", (1, -1))
        try:
            learner.log_probabilities(options, lambda column: None)
            learner.learn(options, chosen, reward, lambda column: None)
        except InputError as error:
            # It may expect other names, or more options, than these.
            if not isinstance(error.__cause__, LookupError | ValueError):
                raise
            return


def _is_table(table: object, kind: Any) -> bool:
    return isinstance(table, dict) and all(
        isinstance(name, str) and name.isidentifier() and isinstance(value, kind)
        for name, value in table.items()
    )


def _is_shared(table: Any) -> bool:
    return _is_table(table, int | float | dict) and all(
        isinstance(key, str | int | float) and isinstance(value, int | float)
        for numbers in table.values()
        if isinstance(numbers, dict)
        for key, value in numbers.items()
    )


def _check(path: str, names: Mapping[str, Any], nodes: list[ast.AST]) -> None:
    def require(holds: object, remedy: str) -> None:
        if not holds:
            raise InputError(f"{path} is not a usable model: {remedy}.")

    parameters = names.get("PARAMETERS", ())
    state = names["STATE"]
    require(_is_table(parameters, Parameter), 'set PARAMETERS like {"alpha": RATE, "beta": WEIGHT}')
    require(_is_table(state, int | float), 'set STATE to starting numbers, like {"trace": 0.0}')
    for name in ("side", "name", "_key", "_last"):
        require(name not in state, f"every stimulus has a {name}, so take it out of STATE")
    require(_is_shared(names["SHARED"]), 'set SHARED to names and numbers, like {"bias": 0.0}')
    for name in parameters:
        taken = name in _FIT_COLUMNS or name in names["SHARED"] or name.endswith(("_low", "_high"))
        require(not taken, f"the name {name} is taken, so rename that parameter")
    require(isinstance(names["NAME"], str) and names["NAME"], "set NAME to some text")
    require(names["METHOD"] in ("ml", "map"), 'set METHOD to "ml" or "map"')
    require(names["MEMORY"] in get_args(Memory), 'set MEMORY to "block", "session" or "subject"')
    require(
        callable(names.get("probabilities", names.get("preference"))),
        "define preference(p, stimulus), or probabilities(p, options)",
    )
    require(callable(names.get("learn")), "define learn(p, chosen, others, reward)")
    require(
        not any(isinstance(node, ast.Global) for node in nodes),
        "keep what changes from trial to trial in SHARED or STATE, not in a global variable",
    )
