"""The live fits, read from fits.csv as it grows: the models' ranking, and one's parameters."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import ceil, inf, isfinite, nan
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QGridLayout, QHBoxLayout, QVBoxLayout, QWidget

from rig.console import theme
from rig.console.behaviour import add_plot, canvas, set_axis
from rig.console.widgets import Bars, Card, fill, label, set_text, wrapping
from rig.engine.setup import Setup
from rig.live_fits import NAME
from rig.session.progress import read_fit_rows
from rig.subjects import blinding
from rig.subjects.history import read_history
from rig.subjects.registry import Subject

_PLOTTED = 60
_IN_A_ROW = 5


class BlockFit(NamedTuple):
    """One model's fit after one block. `bic` is infinite if it failed."""

    session: int
    block: int
    model: str
    trials: float
    estimated_reversal: float
    bic: float
    parameters: dict[str, list[float]]
    """Each one's value, and its 95% interval."""
    flags: str


def _read_fits(folder: Path, session: int) -> Iterator[BlockFit]:
    for row in read_fit_rows(folder / NAME):
        with suppress(KeyError, ValueError):  # as a spreadsheet may have saved it
            parameters = {
                name: [float(row[name + end] or nan) for end in ("", "_low", "_high")]
                for name in row
                if f"{name}_low" in row and isfinite(float(row[name] or nan))
            }
            yield BlockFit(
                session,
                block=int(row["block"]),
                model=row["model"],
                trials=float(row.get("n_trials") or nan),
                estimated_reversal=float(row.get("estimated_reversal") or nan),
                bic=bic if isfinite(bic := float(row["bic"] or nan)) else inf,
                parameters=parameters,
                flags=row.get("flags", ""),
            )


class FitHistory:
    """The fits so far, oldest first. If they are over the animal's history, so are these."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        self._folder, self._session = folder, setup.session
        self._bytes_read = 0
        self._earlier: list[BlockFit] = []
        if setup.protocol.fit_over == "history":  # today's fit may come only as the session ends
            history = read_history(Subject(folder.parent))
            days = history.present(setup.protocol.name, before=setup.session)
            for day in list(days)[-_PLOTTED:]:
                self._earlier += _read_fits(day, days[day])
        self.fits = self._earlier

    def update(self) -> bool:
        """Read the file again if it has grown, and return whether it had."""
        with suppress(OSError):
            size = (self._folder / NAME).stat().st_size
            if size != self._bytes_read and (fits := [*_read_fits(self._folder, self._session)]):
                self.fits, self._bytes_read = self._earlier + fits, size
                return True
        return False


class FitsPanel(Card):
    """It plots the best model, until the operator clicks on one."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        super().__init__("Fits")
        self._session = setup.session
        self.history = FitHistory(folder, setup)
        self.hidden = blinding.fits_hidden(folder)
        self._ranked: list[BlockFit] = []
        self._chosen = ""
        self.heading.setWordWrap(True)
        self.ranking = Bars()
        self.ranking.setFixedWidth(210)
        self.ranking.clicked.connect(lambda index: self._draw(self._ranked[index.row()].model))
        key = label("BIC above the best (click to plot)", "muted", shrinks=True)
        left = fill(QVBoxLayout(), key, (self.ranking, 1))
        self._plots: list[_Parameter] = []
        self._grid = QGridLayout()
        self._flags = wrapping()
        right = fill(QVBoxLayout(), (self._grid, 1), self._flags)
        self._results = QWidget()
        fill(QHBoxLayout(self._results), left, (right, 1), tight=True)
        self.body.addWidget(self._results, 1)

    def reversals(self) -> dict[int, float]:
        """The estimated reversal trial of each of this session's blocks, unless fits are hidden."""
        today = (fit for fit in self.history.fits if fit.session == self._session)
        known = (fit for fit in today if isfinite(fit.estimated_reversal))
        return {} if self.hidden else {fit.block: fit.estimated_reversal for fit in known}

    def refresh(self) -> None:
        """Show the fits, or say why not."""
        self._results.setVisible(bool(self.history.fits) and not self.hidden)
        if self.hidden:
            self.heading.setText("Fits are hidden for this animal. They are still made and saved.")
        elif self.history.fits:
            self._draw(self._chosen)
        else:
            self.heading.setText("The first fit comes when a block ends.")

    def _draw(self, chosen: str) -> None:
        self._chosen = chosen
        fits = self.history.fits
        after = fits[-1].session, fits[-1].block
        latest = {fit.model: fit for fit in fits if (fit.session, fit.block) == after}
        self._ranked = sorted(latest.values(), key=lambda fit: fit.bic)
        last = latest.get(chosen, self._ranked[0])
        gaps = [fit.bic - self._ranked[0].bic for fit in self._ranked]
        furthest = max([10.0, *filter(isfinite, gaps)])
        self.ranking.clear()
        for fit, gap in zip(self._ranked, gaps, strict=True):
            figure, share = (f"+{gap:.1f}", gap / furthest) if isfinite(gap) else ("failed", 0)
            self.ranking.add(f"{fit.model}: {figure}", share, theme.PINK, bold=fit is last)

        course = [fit for fit in fits if fit.model == last.model][-_PLOTTED:]
        unit = "block" if course[0].session == self._session else "session"
        ticks = [str(getattr(fit, unit)) for fit in course]
        extent = f"{last.trials:,.0f} trials to {unit} {ticks[-1]}"
        self.heading.setText(f"{last.model} by {unit}, with 95% intervals: {extent}")
        set_text(self._flags, last.flags, theme.AMBER)
        self._flags.setVisible(bool(last.flags))
        names = sorted(last.parameters)
        self._plots += [_Parameter() for _ in names[len(self._plots) :]]
        for plot in self._plots:
            plot.hide()
        for place, (plot, name) in enumerate(zip(self._plots, names, strict=False)):
            plot.put(name, ticks, np.array([fit.parameters.get(name, [nan] * 3) for fit in course]))
            self._grid.addWidget(plot, *divmod(place, _IN_A_ROW))
            plot.show()


class _Parameter(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._title = label(shrinks=True)
        self._title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        surface = canvas()
        surface.setMinimumSize(60, 40)
        self._plot = add_plot(surface)
        self._whiskers = self._plot.plot(pen=pg.mkPen(theme.PINK))
        self._line = self._plot.plot(pen=theme.TEXT, symbolPen=None, symbolBrush=theme.TEXT)
        fill(QVBoxLayout(self), self._title, (surface, 1), tight=True).setSpacing(0)

    def put(self, name: str, ticks: Sequence[str], table: np.ndarray) -> None:
        """`table` has a row for each tick: the value, and its interval."""
        value, low, high = table[-1]
        interval = f"{low:.2f} to {high:.2f}" if low <= high else "no interval"
        self._title.setText(f"{name} {value:.2f}\n{interval}")
        finite = table[np.isfinite(table)]
        bottom, top = min(0.0, finite.min()), max(finite.max(), 0.01)
        x = np.arange(len(table))
        # An interval with no end runs off the plot.
        ends = table[:, 1:].clip(2 * bottom - top, 2 * top - bottom)
        self._whiskers.setData(np.repeat(x, 2), ends.ravel(), connect="pairs")
        self._line.setData(x, table[:, 0], connect="finite", symbolSize=5)
        set_axis(self._plot, "left", bottom, top)
        self._plot.setXRange(-0.5, len(x) - 0.5, padding=0)
        self._plot.getAxis("bottom").setTicks([list(enumerate(ticks))[:: -ceil(len(x) / 5)]])
