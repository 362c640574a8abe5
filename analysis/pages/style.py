"""How every figure looks. Figures are made without pyplot, so they need no display."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which colour-blind readers can tell apart. Their yellow is too pale.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#767676"
_MARKERS = "os^Dv<>P"
_STYLE = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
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
    count: int = 1,
    *,
    columns: int = 3,
    width_in: float = 3.5,
    height_in: float = 2.9,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` axes in reading order, each of the given size."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    size = (max(width_in * columns, 5.0), height_in * rows + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey).flat)
    for spare in axes[count:]:
        spare.remove()
    for shown in axes[:count]:
        shown.tick_params(labelbottom=True, labelleft=True)
    return figure, axes[:count]


def look(index: int) -> dict[str, Any]:
    """The colour and marker of a series, so that colour is never the only cue."""
    return {"color": PALETTE[index % len(PALETTE)], "marker": _MARKERS[index % len(_MARKERS)]}


def legend(figure: Figure, columns: int = 4) -> None:
    """One legend above the figure, with each label once."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        fitting = int(figure.get_figwidth() / (0.7 + 0.085 * max(map(len, entries))))
        ncols = max(1, min(columns, fitting))
        figure.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=ncols)


def as_svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()
