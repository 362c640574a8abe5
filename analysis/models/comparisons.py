"""Comparisons in a lab's model file that can never be true, such as `trial.outcome == 1`.

Python allows them, so without a refusal another model would be fitted than the one that was meant.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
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
            never = bool(words) and all(cell in words or cell != cell for cell in cells)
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
        stored = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        assigned = {ast.unparse(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)}
        # A variable that is set just once stands for its value.
        meaning = {name: value for name, value in assigned.items() if stored.count(name) == 1}
        local = {*stored, *(n.arg for n in nodes if isinstance(n, ast.arg))}
        outer = {name: value for name, value in names.items() if name not in local}
        for node in (node for node in nodes if isinstance(node, ast.Compare)):
            sides = [meaning.get(ast.unparse(x), x) for x in (node.left, node.comparators[0])]
            for field, other in (sides, sides[::-1]):
                if isinstance(node.ops[0], ast.In | ast.NotIn) and not hasattr(other, "elts"):
                    continue  # it may be a search within a text
                for text in map(ast.unparse, getattr(other, "elts", [other])):
                    with suppress(ValueError):  # it is no constant
                        constant = outer[text] if text in outer else ast.literal_eval(text)
                        if isinstance(constant, str | int | float):
                            yield node.lineno, ast.unparse(field), constant
