"""How every figure looks. Figures are made without pyplot, so they need no display."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from analysis.labels import short

# Okabe and Ito's colours, which colour-blind readers can tell apart. Their yellow is too pale.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#767676"
_MARKERS = "os^Dv<>P"
_LEFT_IN, _BOTTOM_IN, _GAP_IN, _TITLE_IN, _LEGEND_ROW_IN = 0.8, 0.55, 0.15, 0.35, 0.22
_STYLE = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titley": 1.0,  # or else every tick is measured, to keep the title clear of it
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "legend.frameon": False,
    "lines.markersize": 5,
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "choicerig",  # the same figure gives the same file
    "text.parse_math": False,  # a $ in a user's label is a $
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(
    count: int = 1, columns: int = 3, width_in: float = 3.5, height_in: float = 2.9, **share: Any
) -> tuple[Figure, list[Axes]]:
    """`count` axes in reading order, each of the given size. `share` is sharex or sharey."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    size = (max(width_in * columns, 5.0), height_in * rows + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **share).flat)
    for spare in axes[count:]:
        spare.remove()
    for shown in axes[:count]:
        shown.tick_params(labelbottom=True, labelleft=True)
    return figure, axes[:count]


def facets(
    table: pd.DataFrame, by: str | list[str], *, sort: bool = False, **layout: Any
) -> tuple[Figure, list[tuple[Axes, Any, pd.DataFrame]]]:
    """A `new_figure` with axes for each group of a table, and each one's axes, key and rows."""
    groups = table.groupby(by, sort=sort)
    figure, panes = new_figure(groups.ngroups, **layout)
    return figure, [(axes, key, rows) for axes, (key, rows) in zip(panes, groups, strict=True)]


def quick_figure(
    count: int = 1,
    *,
    columns: int = 3,
    width_in: float = 3.5,
    height_in: float = 2.9,
    titled: bool = False,
) -> tuple[Figure, list[Axes]]:
    """`new_figure` for axes whose ticks are short, such as numbers.

    Its margins are fixed, so no text is measured and it is drawn in a third of the time.
    """
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    top_in = _TITLE_IN if titled else _GAP_IN
    across, up = width_in - _LEFT_IN - _GAP_IN, height_in - _BOTTOM_IN - top_in
    width, height = width_in * columns, height_in * rows + _LEGEND_ROW_IN
    figure = Figure(figsize=(width, height))
    grid = figure.add_gridspec(rows, columns)
    figure.subplots_adjust(
        left=_LEFT_IN / width,
        right=1 - _GAP_IN / width,
        bottom=_BOTTOM_IN / height,
        top=1 - (top_in + _LEGEND_ROW_IN) / height,
        wspace=width_in / across - 1,
        hspace=height_in / up - 1,
    )
    all_axes = [figure.add_subplot(grid[index]) for index in range(count)]
    for axes in all_axes:
        axes.xaxis.set_label_coords(0.5, -0.3 / up)
        axes.yaxis.set_label_coords(-0.55 / across, 0.5)
    return figure, all_axes


def look(index: int) -> dict[str, Any]:
    """The colour and marker of a series, so that colour is never the only cue."""
    return {"color": PALETTE[index % len(PALETTE)], "marker": _MARKERS[index % len(_MARKERS)]}


def label_ticks(axes: Axes, labels: Sequence[object]) -> None:
    """Put labels at 0, 1, 2, ... along the x axis, slanted if they would collide."""
    texts = [short(label, 20) for label in labels]
    crowded = len(texts) * max(map(len, texts)) > 40
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if crowded else {}
    axes.set_xticks(range(len(texts)), texts, **slant)
    axes.set_xlim(-0.5, len(texts) - 0.5)


def _legend(figure: Figure) -> None:
    """One legend above the figure, with each label once."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return
    columns = max(1, int(figure.get_figwidth() / (0.7 + 0.085 * max(map(len, entries)))))
    place: dict[str, Any] = {"loc": "outside upper center"}
    if not figure.get_layout_engine():  # fixed margins have room for one row
        place = {"loc": "upper center", "borderaxespad": 0}
        more_in = _LEGEND_ROW_IN * (math.ceil(len(entries) / columns) - 1)
        share = figure.get_figheight() / (figure.get_figheight() + more_in)
        figure.set_figheight(figure.get_figheight() + more_in)
        margins = figure.subplotpars
        figure.subplots_adjust(bottom=margins.bottom * share, top=margins.top * share)
    figure.legend(entries.values(), entries.keys(), ncols=columns, **place)


def as_svg(figure: Figure) -> bytes:
    _legend(figure)
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()
