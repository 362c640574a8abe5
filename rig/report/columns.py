"""The columns that a task planned or recorded, over its trials."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.labels import counted, short
from analysis.pages import PALETTE, Content, LeftOut, quick_figure
from rig.report.behaviour import smoothed
from rig.report.session_data import SessionData
from rig.session.marks import COLUMNS as MARK_COLUMNS
from rig.session.measures import is_number

MANY_POINTS = 3000
"""Beyond this, a figure holds a picture of its points, so that the page stays small."""
_MAX_PLOTS = 9
_MAX_LABELS = 8
_SMOOTH_TRIALS = 20
_OF_A_WAIT = ("_rt_ms", "_x_deg", "_y_deg")


def over_trials(session: SessionData, first: str = "") -> Content:
    given = session.planned | session.recorded
    names = [name for name in session.own if name in given or not name.endswith(_OF_A_WAIT)]
    names.sort(key=lambda name: (name != first, name not in session.recorded, name in given))
    numbered = list(enumerate(session.completed, 1))
    series = {
        name: pd.Series(cells, dtype=object)
        for name in names
        if (cells := {n: row[name] for n, row in numbered if row.get(name) is not None})
    }
    if not series:
        raise LeftOut("No completed trial has any.")
    table = pd.DataFrame(
        [(name, len(cells), _described(cells)) for name, cells in series.items()],
        columns=["Column", "Trials", "Values"],
    )
    varied = [name for name, cells in series.items() if _worth_drawing(name, cells)]
    if not varied:
        return Content("Over the completed trials.", tables={"Values": table})
    drawn = varied[:_MAX_PLOTS]
    across = 2 if len(drawn) == 4 else min(len(drawn), 3)
    figure, all_axes = quick_figure(
        len(drawn), columns=across, width_in=10 / across, height_in=2.4, titled=True
    )
    for axes, name in zip(all_axes, drawn, strict=True):
        _draw(axes, series[name])
        axes.set(title=short(name, 30), xlabel="Completed trial", xlim=(0, len(numbered) + 1))
        axes.locator_params("x", nbins=4, integer=True)
    more = f" Not drawn: {', '.join(varied[_MAX_PLOTS:])}. `--by` puts a column first."
    return Content(
        "What the task recorded and planned, over the completed trials. A column of true and "
        f"false is shown as its share, over the {_SMOOTH_TRIALS} trials centred on each one."
        + (more if len(varied) > _MAX_PLOTS else ""),
        figure,
        tables={"Values": table},
    )


def _worth_drawing(name: str, cells: pd.Series) -> bool:
    distinct = cells.nunique()
    return distinct > 1 and (distinct <= _MAX_LABELS or (is_number(cells) and "seed" not in name))


def _described(cells: pd.Series) -> str:
    if is_number(cells) and cells.nunique() > _MAX_LABELS:
        low, middle, high = np.quantile(cells.to_numpy(float), [0, 0.5, 1])
        return f"From {low:.4g} to {high:.4g}, with a median of {middle:.4g}"
    counts = cells.value_counts()
    counts = counts.sort_index() if is_number(cells) else counts
    shown = [f"{short(value, 40)} ({count:,})" for value, count in counts[:_MAX_LABELS].items()]
    if len(counts) > _MAX_LABELS:
        shown.append(f"and {counted(len(counts) - _MAX_LABELS, 'other')}")
    return ", ".join(shown)


def _draw(axes: Axes, cells: pd.Series) -> None:
    x = cells.index.to_numpy()
    many = len(cells) > MANY_POINTS
    if all(type(cell) is bool for cell in cells):
        axes.plot(x, 100 * smoothed(cells.to_numpy(), _SMOOTH_TRIALS))
        axes.set(ylabel="True (%)", ylim=(-4, 104), yticks=[0, 50, 100])
    elif is_number(cells):
        size = 5 if len(cells) < 300 else 2.5
        axes.plot(x, cells.to_numpy(float), ".", markersize=size, rasterized=many)
        axes.locator_params("y", nbins=4, steps=[1, 2, 5, 10])
    else:
        rows, labels = pd.factorize(cells.astype(str), sort=True)
        axes.plot(x, rows, "|", color=PALETTE[0], markersize=4, rasterized=many)
        for row, label in enumerate(labels):
            axes.text(0, row, f"{short(label, 9)} ", ha="right", va="center", fontsize=9)
        axes.set(ylim=(len(labels) - 0.5, -0.5), yticks=[])


def marks(session: SessionData) -> Content:
    rows = []
    for name, made in pd.DataFrame(session.marks).groupby("mark", sort=False):
        values = [key for key in made.dropna(axis=1, how="all") if key not in MARK_COLUMNS]
        rows.append((name, len(made), made["attempt"].nunique(), ", ".join(values)))
    table = pd.DataFrame(rows, columns=["Mark", "Times made", "In attempts", "Its values"])
    return Content("marks.csv has a row for each time.", tables={"Marks": table})
