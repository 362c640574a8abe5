"""Comparisons in a lab's model file that can never be true, such as `trial.outcome == 1`.

Python allows them, so without a refusal another model would be fitted than the one that was meant.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from analysis.errors import InputError

# The columns that hold the same words in every table.
_WORDS = {"outcome": ("reward", "none", "punishment"), "side": ("left", "centre", "right")}


class Comparison(NamedTuple):
    """A column of the trial, and a constant with which a file compares it."""

    line: int
    column: str
    constant: Any

    def refusal(self, path: str, possible: Sequence[Any]) -> InputError:
        return InputError(
            f"{path}, line {self.line}: {self.column} is never {self.constant!r}. "
            f"Compare it with one of {', '.join(map(repr, possible[:12]))}."
        )

    def check(self, path: str, cells: Sequence[float | str]) -> None:
        """Refuse a number for a column of words, or one of its words in another letter case.

        Any other word is allowed: it may be a condition that this animal has not had yet.
        """
        words = [cell for cell in cells if isinstance(cell, str)]
        if isinstance(self.constant, str):
            never = self.constant not in words and self.constant.lower() in map(str.lower, words)
        else:
            never = bool(words) and all(isinstance(cell, str) or cell != cell for cell in cells)
        if never:
            raise self.refusal(path, words)


def find_comparisons(path: str, tree: ast.AST, names: Mapping[str, Any]) -> Iterator[Comparison]:
    """Those of a file whose variables are `names`. One that suits no table at all is refused."""
    for line, field, constant in _with_constants(tree, names):
        if read := re.fullmatch(r"trial\.(\w+)|trial\['([^']+)'\]", field):
            comparison = Comparison(line, read[1] or read[2], constant)
            if (words := _WORDS.get(comparison.column)) and constant not in words:
                raise comparison.refusal(path, words)
            yield comparison
        elif re.fullmatch(r"(?!p\.)\w+\.side", field) and isinstance(constant, str):
            raise Comparison(line, field, constant).refusal(path, (1, 0, -1))


def _with_constants(tree: ast.AST, names: Mapping[str, Any]) -> Iterator[tuple[int, str, Any]]:
    """The line, text and constant of each expression that a function compares with one."""
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
        nodes = list(ast.walk(function))
        local = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        local += [n.arg for n in nodes if isinstance(n, ast.arg)]
        outer = {name: value for name, value in names.items() if name not in local}
        # A variable that is set just once stands for its value.
        assigned = {ast.unparse(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)}
        meaning = {name: value for name, value in assigned.items() if local.count(name) == 1}
        for pair in (pair for node in nodes for pair in _compared(node)):
            field, other = (meaning.get(ast.unparse(side), side) for side in pair)
            for constant in _constants(other, outer):
                yield pair[1].lineno, ast.unparse(field), constant


def _compared(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    """Each expression that a node compares, and with what."""
    if isinstance(node, ast.Match):
        patterns = (each for case in node.cases for each in ast.walk(case.pattern))
        return [(node.subject, x.value) for x in patterns if isinstance(x, ast.MatchValue)]
    if not isinstance(node, ast.Compare):
        return []
    left, right = node.left, node.comparators[0]
    if isinstance(node.ops[0], ast.In | ast.NotIn):  # which, in a text, looks for a part of it
        return [] if isinstance(right, ast.Constant) else [(left, right)]
    return [(left, right), (right, left)]


def _constants(expression: ast.expr, names: dict[str, Any]) -> list[Any]:
    """The words or numbers that an expression stands for, if it is constant."""
    if any(isinstance(node, ast.Call) for node in ast.walk(expression)):
        return []
    try:
        value = eval(ast.unparse(expression), names)
    except Exception:  # it needs a local variable
        return []
    values = value if isinstance(value, tuple | list | set) else [value]
    return [each for each in values if isinstance(each, str | int | float)]
