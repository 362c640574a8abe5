"""The choice curve, aborts, side bias and reaction times."""

from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape
from itertools import groupby
from math import ceil
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QHBoxLayout, QSizePolicy, QWidget

from rig.console import theme
from rig.console.tally import SMOOTHING_TRIALS, Tally
from rig.console.widgets import Bars, Card, fill, wrapping
from rig.session.measures import result_name

_BIASED_SHARE = 0.75
_BLOCKS_SHOWN = 5

pg.setConfigOptions(antialias=True)


def canvas() -> Any:
    """A surface for plots that takes neither the keys nor the mouse."""
    made = pg.GraphicsLayoutWidget()
    made.setBackground(theme.CARD)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.setInteractive(False)
    made.setMinimumSize(100, 50)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    made.ci.setContentsMargins(0, 2, 4, 0)
    return made


def add_plot(surface: Any, row: int = 0, column: int = 0) -> Any:
    """Axes in the console's style."""
    plot = surface.addPlot(row, column, enableMenu=False)
    plot.hideButtons()
    plot.disableAutoRange()
    font = theme.small_font()
    for side in ("left", "bottom"):
        axis = plot.getAxis(side)
        axis.setPen(theme.EDGE)
        axis.setTextPen(theme.MUTED)
        axis.setStyle(tickFont=font, tickLength=3, maxTickLevel=0, hideOverlappingLabels=False)
    plot.getAxis("left").setWidth(34)
    plot.getAxis("bottom").setHeight(20)
    return plot


def name_axis(plot: Any, side: str, text: str) -> None:
    """Label an axis, and make room for that beside ticks as long as "False"."""
    axis = plot.getAxis(side)
    axis.enableAutoSIPrefix(False)
    axis.setLabel(escape(text), **{"color": theme.MUTED, "font-size": "11px"})
    if side == "left":
        axis.setWidth(54)
    else:
        axis.setHeight(36)
    axis.resizeEvent()  # pyqtgraph centres a label only then


def set_axis(plot: Any, side: str, low: float, high: float, padding: float = 0.08) -> None:
    """Fix an axis's range, with a tick at each end and one in the middle."""
    set_range = plot.setYRange if side == "left" else plot.setXRange
    set_range(low, high, padding=padding)
    ticks = [float(f"{at:.2g}") for at in (low, (low + high) / 2, high)]
    plot.getAxis(side).setTicks([[(at, f"{at:g}") for at in ticks]])


def _uprights(places: Sequence[float]) -> dict[str, Any]:
    return {"x": np.repeat(places, 2), "y": np.tile([0.0, 1.0], len(places)), "connect": "pairs"}


class ChoiceCurve(Card):
    """The latest blocks, side by side."""

    def __init__(self) -> None:
        super().__init__("", surface := canvas())
        self._key = wrapping("muted")
        self._key.setTextFormat(Qt.TextFormat.RichText)
        self.body.addWidget(self._key)
        self._plot = plot = add_plot(surface)
        set_axis(plot, "left", 0, 1, padding=0.14)
        name_axis(plot, "left", "Share")
        self._borders = plot.plot(pen=pg.mkPen(theme.EDGE))
        self._chance = plot.plot(pen=pg.mkPen(theme.MUTED))
        self._reversals = plot.plot(pen=pg.mkPen(theme.AMBER, style=Qt.PenStyle.DashLine))
        self._smoothed = plot.plot(pen=pg.mkPen(theme.BLUE, width=2))
        self._unpaid = plot.plot(pen=pg.mkPen(theme.MUTED))
        self._paid = plot.plot(pen=pg.mkPen(theme.GREEN))
        self.estimates = pg.ScatterPlotItem(symbol="t1", size=10, pen=None, brush=theme.PINK)
        plot.addItem(self.estimates)

    def put(self, tally: Tally, block_trials: int, estimated: Mapping[int, float]) -> None:
        """`estimated` has the fitted reversal trial of each block."""
        blocks = [list(run) for _, run in groupby(tally.curve, lambda point: point.block)]
        blocks = blocks[-_BLOCKS_SHOWN:]
        points = [point for block in blocks for point in block]
        x = np.array([point.number for point in points], float)
        joined = np.array([point is not block[-1] for block in blocks for point in block], bool)
        self._smoothed.setData(x, np.array([point.smoothed for point in points]), connect=joined)
        self._chance.setData(x, np.array([point.p for point in points], float), connect=joined)
        for item, paid, length in ((self._paid, True, 0.09), (self._unpaid, False, 0.04)):
            ours = [point for point in points if point.rewarded == paid]
            ends = [(1.04, 1.04 + length) if each.hit else (-0.04, -0.04 - length) for each in ours]
            places = np.repeat([point.number for point in ours], 2)
            item.setData(places, np.ravel(ends), connect="pairs")
        reversals = [point.number - 0.5 for point in points if point.reversal]
        self._reversals.setData(**_uprights(reversals))
        starts = [block[0].number - 0.5 for block in blocks]
        self._borders.setData(**_uprights(starts[1:]))
        marks = [
            block[0].number - block[0].trial + estimated[block[0].block] - 0.5
            for block in blocks
            if block[0].block in estimated and any(point.reversal for point in block)
        ]
        self.estimates.setData(marks, [0.05] * len(marks))
        # The plot leaves room for the rest of the block.
        ahead = min(80, max(0, block_trials - points[-1].trial)) if points else 0
        span = min(starts, default=0), x.max(initial=1) + ahead + 0.5
        self._plot.setXRange(*span, padding=0.005)
        names = [
            ((start + end) / 2, f"block {block[0].block}")
            for block, start, end in zip(blocks, starts, [*starts[1:], span[1]], strict=False)
            if end - start > 0.08 * np.ptp(span)
        ]
        self._plot.getAxis("bottom").setTicks([names])
        self._explain(tally.choosing, bool(reversals), bool(marks))

    def _explain(self, choosing: bool, reversals: bool, estimates: bool) -> None:
        choices = "Choices of the option that began the block better"
        self.heading.setText(choices if choosing else "Attempts completed")
        entries = (
            (True, theme.BLUE, "━", f"last {SMOOTHING_TRIALS} trials"),
            (choosing, theme.MUTED, "─", "its chance of reward"),
            (True, theme.GREEN, "┃", "rewarded"),
            (reversals, theme.AMBER, "╎", "reversal"),
            (estimates, theme.PINK, "▲", "estimated reversal"),
        )
        key = [
            f'<font color="{colour}">{mark}</font> {text}'
            for shown, colour, mark, text in entries
            if shown
        ]
        self._key.setText(" &nbsp; ".join(key))


class BehaviourPanel(QWidget):
    """Aborts by kind, side bias and reaction times, in a row."""

    def __init__(self) -> None:
        super().__init__()
        self._aborts, self._sides = Bars(), Bars()
        self._aborts_card = Card("Aborts", self._aborts)
        self._sides_card = Card("Side bias", self._sides)
        self._rt_card = Card("Reaction time", surface := canvas())
        self._rt_plot = add_plot(surface)
        self._rt_plot.hideAxis("left")
        self._rt_plot.enableAutoRange("y")
        name_axis(self._rt_plot, "bottom", "ms")
        self._histogram = pg.BarGraphItem(x0=[], x1=[], height=[], brush=theme.BLUE, pen=theme.CARD)
        self._rt_plot.addItem(self._histogram)
        row = fill(QHBoxLayout(self), tight=True)
        for card in (self._aborts_card, self._sides_card, self._rt_card):
            card.heading.setWordWrap(True)
            row.addWidget(card, 1)
        self.setMinimumHeight(120)
        self.setMaximumHeight(155)

    def put(self, results: Counter[str], tally: Tally) -> None:
        """Show the session as it stands."""
        failed = [(result, n) for result, n in results.most_common() if result != "completed"]
        self._aborts.clear()
        for result, count in failed:
            colour = theme.RED if result == "rig_fault" else theme.AMBER
            self._aborts.add(f"{result_name(result)}: {count}", count / failed[0][1], colour)
        if attempts := results.total() - results["rig_fault"]:
            share = 1 - results["completed"] / attempts
            self._aborts_card.heading.setText(f"Aborts: {share:.0%} of attempts")
        self._sides_card.setVisible(bool(tally.sides))
        if tally.sides:
            self._put_sides(tally)
        self._rt_card.setVisible(bool(tally.rts_ms))
        if tally.rts_ms:
            self._put_reaction_times(np.array(tally.rts_ms))

    def _put_sides(self, tally: Tally) -> None:
        latest = tally.latest_sides
        sides = ("left", "centre", "right") if tally.sides["centre"] else ("left", "right")
        self._sides.clear()
        for side in sides:
            share = latest.count(side) / len(latest)
            biased = share >= _BIASED_SHARE and len(latest) == latest.maxlen
            text = f"{side.title()}, last {latest.maxlen}: {share:.0%}"
            self._sides.add(text, share, theme.AMBER if biased else theme.BLUE, bold=biased)
        for side in sides:
            share = tally.sides[side] / tally.sides.total()
            self._sides.add(f"{side.title()}, session: {share:.0%}", share, theme.MUTED)

    def _put_reaction_times(self, rts_ms: np.ndarray) -> None:
        # A few very slow responses go in the last bin, so that they do not squash the others.
        top_ms = 400 * max(1, ceil(np.percentile(rts_ms, 95) / 400))
        counts, edges = np.histogram(rts_ms.clip(0, top_ms), 24, (0, top_ms))
        self._histogram.setOpts(x0=edges[:-1], x1=edges[1:], height=counts)
        set_axis(self._rt_plot, "bottom", 0, top_ms)
        self._rt_card.heading.setText(f"Reaction time: median {np.median(rts_ms):.0f} ms")
