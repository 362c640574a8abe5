"""One section of a page, or the reason why it is left out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVarTuple

import pandas as pd
from matplotlib.figure import Figure

from analysis.pages.style import as_svg, styled

Given = TypeVarTuple("Given")
Tables = Mapping[str, pd.DataFrame]  # by heading


class LeftOut(Exception):
    """A panel cannot be made from these data. The message says what is missing."""


@dataclass(frozen=True)
class Hyperlink:
    """A table's cell that leads somewhere."""

    text: str
    address: str


@dataclass(frozen=True)
class Content:
    """What a panel shows. Text is plain but for `code`. A blank line parts paragraphs."""

    caption: str = ""
    figure: Figure | None = None
    data: pd.DataFrame | None = None  # the numbers behind the figure: saved, not shown
    tables: Tables = field(default_factory=dict)  # shown under their titles
    warning: str = ""


@dataclass(frozen=True)
class Panel:
    name: str  # the stem of its files, and its anchor on the page
    title: str
    content: Content = field(default_factory=Content)
    svg: bytes = b""
    left_out: str = ""


def make_panel(name: str, title: str, make: Callable[[*Given], Content], *given: *Given) -> Panel:
    """Call `make(*given)` under the figure style. If it raises LeftOut, the panel says why.

    A figure gets a legend of whatever is labelled in it, and empty tables are dropped.
    """
    with styled():
        try:
            content = make(*given)
        except LeftOut as reason:
            return Panel(name, title, left_out=str(reason))
        tables = {heading: table for heading, table in content.tables.items() if len(table)}
        svg = as_svg(content.figure) if content.figure else b""
        return Panel(name, title, replace(content, tables=tables), svg)


def require(table: pd.DataFrame, *columns: str) -> None:
    """Leave the panel out unless each of these columns has values."""
    missing = [name for name in columns if name not in table or table[name].isna().all()]
    if missing:
        raise LeftOut(f"The data have no {' or '.join(missing)}.")
