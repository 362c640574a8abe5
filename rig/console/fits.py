"""The live fits, read from fits.csv as it grows: the models' ranking, and one's parameters."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import ceil, inf, isfinite, nan
from pathlib import Path

import numpy as np
from PyQt6.QtCore import Qt

from analysis.labels import counted
from rig.console import theme
from rig.console.plots import Plot
from rig.console.widgets import Bars, Card, Label, Scroller, StyledFrame, grid, hbox, vbox
from rig.engine.setup import Setup
from rig.live_fits import NAME
from rig.session.progress import read_fit_rows
from rig.subjects import blinding
from rig.subjects.history import read_history
from rig.subjects.registry import Subject

_PLOTTED = 60


class BlockFit:
    """One model's fit after one block, from its row. `bic` is infinite if it failed."""

    def __init__(self, session: int, row: dict[str, str]) -> None:
        self.session = session
        self.block = int(row["block"])
        self.model = row["model"]
        self.trials = float(row.get("n_trials") or nan)
        self.estimated_reversal = float(row.get("estimated_reversal") or nan)
        self.bic = bic if isfinite(bic := float(row["bic"] or nan)) else inf
        self.flags = row.get("flags", "")
        self.parameters = {
            name: [float(row[name + end] or nan) for end in ("", "_low", "_high")]
            for name in row
            if f"{name}_low" in row and isfinite(float(row[name] or nan))
        }
        """Each one's value, and its 95% interval."""


def _read_fits(folder: Path, session: int) -> Iterator[BlockFit]:
    for row in read_fit_rows(folder / NAME):
        with suppress(KeyError, ValueError):  # as a spreadsheet may have saved it
            yield BlockFit(session, row)


class FitsPanel(Card):
    """It plots the best model, until the operator clicks on one."""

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
        """Oldest first. If the models are fitted over the animal's history, so are these."""
        self.hidden = blinding.fits_hidden(folder)
        self._ranked: list[BlockFit] = []
        self._chosen = ""
        self.ranking = Bars()
        self.ranking.setFixedWidth(210)
        self.ranking.clicked.connect(lambda index: self._draw(self._ranked[index.row()].model))
        key = Label("BIC above the best (click to plot)", "muted", shrinks=True)
        self._plots, self._flags = Scroller(), Label(wraps=True)
        right = vbox((self._plots, 1), self._flags)
        self._results = StyledFrame(hbox(vbox(key, (self.ranking, 1)), (right, 1)))
        super().__init__("Fits", self._results)

    def read(self) -> bool:
        """Read the file again if it has grown, and return whether it had."""
        with suppress(OSError):
            size = (self._folder / NAME).stat().st_size
            if size != self._bytes_read and (fits := [*_read_fits(self._folder, self._session)]):
                self.fits, self._bytes_read = self._earlier + fits, size
                return True
        return False

    def reversals(self) -> dict[int, float]:
        """The estimated reversal trial of each of this session's blocks, unless fits are hidden."""
        today = (fit for fit in self.fits if fit.session == self._session)
        known = (fit for fit in today if isfinite(fit.estimated_reversal))
        return {} if self.hidden else {fit.block: fit.estimated_reversal for fit in known}

    def refresh(self) -> None:
        self._results.setVisible(bool(self.fits) and not self.hidden)
        if self.hidden:
            self.heading.setText("Fits are hidden for this animal. They are still made and saved.")
        elif self.fits:
            self._draw(self._chosen)
        else:
            self.heading.setText("The first fit comes when a block ends.")

    def _draw(self, chosen: str) -> None:
        self._chosen = chosen
        after = self.fits[-1].session, self.fits[-1].block
        latest = {fit.model: fit for fit in self.fits if (fit.session, fit.block) == after}
        self._ranked = sorted(latest.values(), key=lambda fit: fit.bic)
        last = latest.get(chosen, self._ranked[0])
        gaps = [fit.bic - self._ranked[0].bic for fit in self._ranked]
        furthest = max([10.0, *filter(isfinite, gaps)])
        self.ranking.clear()
        for fit, gap in zip(self._ranked, gaps, strict=True):
            figure, share = (f"+{gap:.1f}", gap / furthest) if isfinite(gap) else ("failed", 0)
            self.ranking.add(f"{fit.model}: {figure}", share, theme.PINK, bold=fit is last)

        course = [fit for fit in self.fits if fit.model == last.model][-_PLOTTED:]
        unit = "block" if course[0].session == self._session else "session"
        ticks = [str(getattr(fit, unit)) for fit in course]
        extent = f"{counted(last.trials, 'trial')} to {unit} {ticks[-1]}"
        self.heading.setText(f"{last.model} by {unit}, with 95% intervals: {extent}")
        self._flags.put(last.flags, theme.AMBER)
        self._flags.setVisible(bool(last.flags))
        plots = (_parameter(name, course, ticks) for name in sorted(last.parameters))
        self._plots.setWidget(StyledFrame(grid(plots, across=5), "rows"))


def _parameter(name: str, course: Sequence[BlockFit], ticks: Sequence[str]) -> StyledFrame:
    table = np.array([fit.parameters.get(name, [nan] * 3) for fit in course])
    value, low, high = table[-1]
    interval = f"{low:.2f} to {high:.2f}" if low <= high else "no interval"
    title = Label(f"{name} {value:.2f}\n{interval}", wraps=True)
    title.setAlignment(Qt.AlignmentFlag.AlignCenter)
    finite = table[np.isfinite(table)]
    bottom, top = min(0.0, finite.min()), max(finite.max(), 0.01)
    plot, x = Plot(), np.arange(len(table))
    # An interval with no end runs off the plot.
    ends = table[:, 1:].clip(2 * bottom - top, 2 * top - bottom)
    plot.plot(np.repeat(x, 2), ends.ravel(), connect="pairs", pen=theme.PINK)
    plot.plot(x, table[:, 0], pen=theme.TEXT, symbolPen=None, symbolBrush=theme.TEXT, symbolSize=5)
    plot.set_axis("left", bottom, top)
    plot.setXRange(-0.5, len(x) - 0.5, padding=0)
    plot.getAxis("bottom").setTicks([list(enumerate(ticks))[:: -ceil(len(x) / 5)]])
    return StyledFrame(vbox(title, (plot, 1), gap=0))
