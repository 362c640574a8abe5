"""The reaction times of a task's choice, and of each wait that it named."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.labels import short
from analysis.pages import Content, LeftOut, look, quick_figure
from rig.report.columns import MANY_POINTS
from rig.report.session_data import SessionData

_MAX_WAITS = 4
_MAX_GROUPS = 4
_QUARTILES = ["Wait", "Response", "Trials", "25%, ms", "Median, ms", "75%, ms"]


def timed(session: SessionData) -> dict[str, str]:
    """The waits that have reaction times, with their columns."""
    given = session.planned | session.recorded
    named = [name for name in session.own if name.endswith("_rt_ms") and name not in given]
    waits = {"choice": "rt_ms"} | {name.removesuffix("_rt_ms"): name for name in named}
    return {wait: name for wait, name in waits.items() if session.trials[name].notna().any()}


def reaction_times(session: SessionData) -> Content:
    seen = session.trials["cues_seen_before"].astype(bool)
    trials = session.trials[~seen]
    waits = {wait: name for wait, name in timed(session).items() if trials[name].notna().any()}
    if not waits:
        raise LeftOut("Every trial with a reaction time was a repeat whose cues had been seen.")
    drawn = min(len(waits), _MAX_WAITS)
    figure, all_axes = quick_figure(2 * drawn, columns=2, width_in=5, titled=len(waits) > 1)
    rows = []
    labels: dict[str, int] = {}
    for number, (wait, column) in enumerate(waits.items()):
        own = trials[trials[column].notna()]
        rt_ms = own[column].astype(float)
        split = own["side"] if wait == "choice" and own["side"].notna().all() else own[wait]
        groups = dict(list(rt_ms.groupby(split))) if split.nunique() <= _MAX_GROUPS else {}
        for response, times in [("all", rt_ms), *(groups.items() if len(groups) > 1 else ())]:
            rows.append((wait, response, len(times), *times.quantile([0.25, 0.5, 0.75]).round()))
        if number < drawn:
            pair = all_axes[2 * number : 2 * number + 2]
            _draw(pair, groups or {"all": rt_ms}, own[f"{wait}_s"] / 60, labels)
            for axes in pair if len(waits) > 1 else ():
                axes.set_title(short(wait, 40))
    repeats = f" Repeats left out, as their cues had been seen: {seen.sum():,}."
    return Content(
        "From the end of the step before the wait, such as the flip that showed the cues, to the "
        "start of the saccade, or to the touch, press or release. A timeout has none."
        + (repeats if seen.any() else ""),
        figure,
        tables={"Quartiles": pd.DataFrame(rows, columns=_QUARTILES)},
    )


def _draw(
    pair: list[Axes], groups: dict[str, pd.Series], minutes: pd.Series, labels: dict[str, int]
) -> None:
    """A histogram and a course. `labels` grows, so that a label has one look in every row."""
    spread, course = pair
    every = pd.concat(groups.values())
    bins = np.histogram_bin_edges(every, int(np.clip(math.sqrt(len(every)), 5, 40)))
    for label, rt_ms in groups.items():
        index = labels.setdefault(label, len(labels))
        style = look(index)
        counts = np.histogram(rt_ms, bins)[0]
        dashes = ("-", "--", ":", "-.")[index % 4]
        spread.stairs(counts, bins, color=style["color"], linewidth=1.5, linestyle=dashes)
        style |= {"markersize": 4 if len(every) < 300 else 2.5, "linestyle": ""}
        many = len(every) > MANY_POINTS
        course.plot(minutes[rt_ms.index], rt_ms, label=short(label, 30), rasterized=many, **style)
    spread.set(xlabel="Reaction time (ms)", ylabel="Trials (count)")
    spread.locator_params("y", nbins=6, integer=True)
    course.set(xlabel="Time in the session (min)", ylabel="Reaction time (ms)")
