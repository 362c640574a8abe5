"""Where the animal looked, touched or moved the joystick."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from numpy.typing import NDArray

from analysis.labels import counted
from analysis.pages import PALETTE, Content, LeftOut, look, quick_figure
from rig import events as ev
from rig.report.session_data import SessionData
from rig.session import samples
from rig.session.readings import read_joystick

_CELLS_ACROSS = 160
_TIME_BINS = 60
_MAX_WINDOWS = 40
_MAX_PATHS, _PATH_POINTS = 200, 300
Floats = NDArray[np.floating[Any]]


def gaze_chunks(session: SessionData) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Arrival times, x and y, as they were judged, in pieces of a bounded size."""
    for opening in session.events(ev.Opening):
        file = samples.path(session.folder, "gaze", opening.run)
        for records, x, y in samples.gaze_chunks(file, session.events(ev.GazeOffset)):
            yield np.array(records["received"]), x, y


def gaze(session: SessionData) -> Content:
    half_x, half_y = map(float, session.setup.rig.screen.half_size_deg)
    cell_deg = 2 * half_x / _CELLS_ACROSS
    cells_up = math.ceil(2 * half_y / cell_deg)
    bin_s = max(1.0, session.summary.duration_s / _TIME_BINS)
    edges_s = bin_s * np.arange(1, _TIME_BINS)
    places = np.zeros((cells_up, _CELLS_ACROSS))
    received, lost = np.zeros((2, _TIME_BINS))
    for at, x, y in gaze_chunks(session):
        for counts, times in ((received, at), (lost, at[~(np.isfinite(x) & np.isfinite(y))])):
            counts += np.diff(np.searchsorted(times, edges_s), prepend=0, append=len(times))
        # This is np.histogram2d, in a fraction of the time.
        seen = (np.abs(x) < half_x) & (np.abs(y) < half_y)
        rows, columns = (y[seen] + half_y) / cell_deg, (x[seen] + half_x) / cell_deg
        cells = np.ravel_multi_index((rows.astype(int), columns.astype(int)), places.shape, "clip")
        places += np.bincount(cells, minlength=places.size).reshape(places.shape)
    total = received.sum()
    if not total:
        raise LeftOut("No gaze samples were recorded.")

    figure, (course, screen) = quick_figure(2, width_in=5, height_in=3.5)
    if places.any():
        percent = 100 * places / total  # a log scale leaves 0 blank
        image = screen.imshow(
            percent,
            cmap="Blues",
            norm=LogNorm(percent.max() / 1e4, percent.max()),
            origin="lower",
            extent=(-half_x, half_x, -half_y, cells_up * cell_deg - half_y),
            interpolation="none",
        )
        bar = figure.colorbar(
            image, label="Samples in the cell (%)", format="%g", shrink=0.8, fraction=0.2
        )
        bar.minorticks_off()  # they take longer to draw than all the rest
    _draw_screen(screen, session)
    minutes = (np.arange(_TIME_BINS) + 0.5) * bin_s / 60
    course.plot(minutes, 100 * lost / np.where(received, received, np.nan), marker=".")
    course.set(xlabel="Time in the session (min)", ylabel="Samples with the eye lost (%)")
    course.set_ylim(bottom=0)
    caption = (
        f"All {total:,.0f} samples, intervals included, as they were judged. The eye was lost in "
        f"{lost.sum() / total:.1%} of them, and off the screen in "
        f"{(total - lost.sum() - places.sum()) / total:.1%}."
    )
    if moves := session.events(ev.GazeOffset):
        x_deg, y_deg = moves[-1].offset_deg
        caption += (
            f" Recentring and drift correction moved the gaze {counted(len(moves), 'time')}, and "
            f"left it offset by ({x_deg:.2f}, {y_deg:.2f}) degrees."
        )
    return Content(caption, figure)


def read_touches(session: SessionData) -> pd.DataFrame:
    """Every report of the touchscreen: t, x_deg, y_deg, and kind (down, move or up)."""
    rows = []
    for opening in session.events(ev.Opening):
        reports = samples.read(samples.path(session.folder, "touch", opening.run)).tolist()
        rows += [(t, x, y, samples.TOUCH_KINDS[int(raw[-1])]) for t, _, x, y, raw in reports]
    return pd.DataFrame(rows, columns=["t", "x_deg", "y_deg", "kind"])


def touches(session: SessionData) -> Content:
    presses = read_touches(session).query("kind == 'down'")
    if presses.empty:
        raise LeftOut("The screen was never touched.")
    misses = [(each.x_deg, each.y_deg) for each in session.events(ev.Miss)]
    figure, (axes,) = quick_figure(width_in=6, height_in=4.4)
    many: dict[str, Any] = {"linestyle": "", "rasterized": len(presses) > 2000}
    axes.plot(presses["x_deg"], presses["y_deg"], label="Press", alpha=0.5, **many, **look(0))
    if misses:
        axes.plot(*zip(*misses, strict=True), "x", label="Miss", color="black", **many)
    _draw_screen(axes, session)
    return Content(
        f"Presses: {len(presses)}. Misses, which are presses outside every window while a target "
        f"waited: {len(misses)}.",
        figure,
    )


def joystick(session: SessionData) -> Content:
    path = read_joystick(session.folder, session.setup)
    rows = [row for row in session.rows if row["result"] != "rig_fault"]
    if not (len(path) and rows):
        raise LeftOut("No attempt has joystick samples.")
    drawn = rows[:: math.ceil(len(rows) / _MAX_PATHS)]
    lines: dict[str, list[Floats]] = {"Completed": [], "Aborted": []}
    for row in drawn:
        end_s = row.get("outcome_s") or row["end_s"]
        first, last = path[:, 0].searchsorted([row["start_s"], end_s])
        places = path[first : last : 1 + (last - first) // _PATH_POINTS, 1:]
        label = "Completed" if row["result"] == "completed" else "Aborted"
        lines[label] += [places, np.full((1, 2), np.nan)]
    figure, (axes,) = quick_figure(width_in=6, height_in=4.4)
    for (label, parts), colour in zip(lines.items(), (PALETTE[0], "black"), strict=True):
        if parts:
            axes.plot(*np.concatenate(parts).T, label=label, color=colour, lw=0.7, alpha=0.6)
    _draw_screen(axes, session)
    return Content(
        f"The stick's path in {len(drawn):,} of {counted(len(rows), 'attempt')}, up to the "
        "outcome. These are the hand's own movements, so under a rotation they end beside the "
        "targets.",
        figure,
    )


def _draw_screen(axes: Axes, session: SessionData) -> None:
    step = math.ceil(len(session.windows) / _MAX_WINDOWS) or 1
    windows, some = session.windows[::step], " (a sample)" if step > 1 else ""
    for dashed, label in ((False, "A target's window"), (True, "An unseen target's window")):
        outlines = [each.window_outline() for each, unseen in windows if unseen == dashed]
        if points := [p for each in outlines for p in (*each, each[0], (math.nan, math.nan))]:
            line, colour = "--" if dashed else "-", PALETTE[1 + dashed]
            axes.plot(*np.transpose(points), line, label=label + some, color=colour, lw=1)
    half_x, half_y = session.setup.rig.screen.half_size_deg
    axes.set(xlim=(-half_x, half_x), ylim=(-half_y, half_y), aspect="equal")
    axes.set(xlabel="Horizontal (degrees)", ylabel="Vertical (degrees)")
