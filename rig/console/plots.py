"""The plots of behaviour: the choice curve, measures by a column, aborts, sides and speed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from html import escape
from itertools import groupby
from math import ceil
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QSizePolicy

from rig.console import theme
from rig.console.tally import SMOOTHING_TRIALS, Tally
from rig.console.widgets import Bars, Card, Label, StyledFrame, button, hbox
from rig.events import Cell
from rig.session.measures import MAX_LEVELS, by_column, is_number, result_name, score

_BIASED_SHARE = 0.75
_BLOCKS_SHOWN = 5
_LABEL_CHARACTERS = 36
"""Along one axis, all labels together."""

pg.setConfigOptions(antialias=True)


class Plot(pg.PlotWidget):  # type: ignore[misc]
    """Axes in the console's style, which take neither the keys nor the mouse."""

    def __init__(self, **names: str) -> None:
        """`left` and `bottom` name the axes."""
        super().__init__(background=theme.CARD, enableMenu=False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setInteractive(False)
        self.setMinimumSize(60, 40)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.plotItem.layout.setContentsMargins(1, 3, 5, 1)
        self.hideButtons()
        font = theme.small_font()
        for axis in map(self.getAxis, ("left", "bottom")):
            axis.setPen(theme.EDGE)
            axis.setTextPen(theme.MUTED)
            axis.setStyle(tickFont=font, tickLength=3, maxTickLevel=0, hideOverlappingLabels=False)
        self.getAxis("left").setWidth(34)
        self.getAxis("bottom").setHeight(20)
        for side, name in names.items():
            self.name_axis(side, name)

    def name_axis(self, side: str, text: str) -> None:
        """Label an axis, and make room for that beside ticks as long as "False"."""
        axis = self.getAxis(side)
        axis.enableAutoSIPrefix(False)
        axis.setLabel(escape(text), **{"color": theme.MUTED, "font-size": "11px"})
        if side == "left":
            axis.setWidth(54)
        else:
            axis.setHeight(36)
        axis.resizeEvent()  # pyqtgraph centres a label only then

    def set_axis(self, side: str, low: float, high: float, padding: float = 0.08) -> None:
        """Fix an axis's range, with a tick at each end and one in the middle."""
        set_range = self.setYRange if side == "left" else self.setXRange
        set_range(low, high, padding=padding)
        ticks = [float(f"{at:.2g}") for at in (low, (low + high) / 2, high)]
        self.getAxis(side).setTicks([[(at, f"{at:g}") for at in ticks]])

    def along(self, side: str, name: str, values: Sequence[Cell]) -> list[Any]:
        """Where each value goes on an axis, which is labelled to suit."""
        self.name_axis(side, name)
        if is_number(values):
            self.getAxis(side).setTicks(None)
            return list(values)
        labels = sorted({str(value) for value in values})
        width = max(1, _LABEL_CHARACTERS // len(labels)) if side == "bottom" else 5
        self.getAxis(side).setTicks([[(n, label[:width]) for n, label in enumerate(labels)]])
        return [labels.index(str(value)) for value in values]


def _uprights(places: Sequence[float]) -> dict[str, Any]:
    return {"x": np.repeat(places, 2), "y": np.tile([0.0, 1.0], len(places)), "connect": "pairs"}


class ChoiceCurve(Card):
    """The latest blocks, side by side."""

    def __init__(self) -> None:
        self._plot = plot = Plot(left="Share")
        self._key = Label("", "muted", wraps=True)
        self._key.setTextFormat(Qt.TextFormat.RichText)
        super().__init__("", plot, self._key)
        plot.set_axis("left", 0, 1, padding=0.14)
        self._borders = plot.plot(pen=theme.EDGE)
        self._chance = plot.plot(pen=theme.MUTED)
        self._reversals = plot.plot(pen=pg.mkPen(theme.AMBER, style=Qt.PenStyle.DashLine))
        self._smoothed = plot.plot(pen=pg.mkPen(theme.BLUE, width=2))
        self._unpaid = plot.plot(pen=theme.MUTED)
        self._paid = plot.plot(pen=theme.GREEN)
        self.estimates = pg.ScatterPlotItem(symbol="t1", size=10, pen=None, brush=theme.PINK)
        plot.addItem(self.estimates)

    def put(self, tally: Tally, block_trials: int, estimated: Mapping[int, float]) -> None:
        """`estimated` has the fitted reversal trial of each block."""
        blocks = [list(run) for _, run in groupby(tally.curve, lambda point: point.row["block"])]
        blocks = blocks[-_BLOCKS_SHOWN:]
        points = [point for block in blocks for point in block]
        x = np.array([point.number for point in points], float)
        joined = np.array([point is not block[-1] for block in blocks for point in block], bool)
        self._smoothed.setData(x, np.array([point.smoothed for point in points]), connect=joined)
        self._chance.setData(x, np.array([point.p for point in points], float), connect=joined)
        for item, paid, length in ((self._paid, True, 0.09), (self._unpaid, False, 0.04)):
            ours = [point for point in points if (point.row.get("outcome") == "reward") == paid]
            ends = [(1.04, 1.04 + length) if each.hit else (-0.04, -0.04 - length) for each in ours]
            places = np.repeat([point.number for point in ours], 2)
            item.setData(places, np.ravel(ends), connect="pairs")
        reversals = [each for each in points if each.row["trial"] == each.row.get("reversal_trial")]
        self._reversals.setData(**_uprights([point.number - 0.5 for point in reversals]))
        starts = [block[0].number - 0.5 for block in blocks]
        self._borders.setData(**_uprights(starts[1:]))
        marks = [
            point.number - point.row["trial"] + estimated[point.row["block"]] - 0.5
            for point in reversals
            if point.row["block"] in estimated
        ]
        self.estimates.setData(marks, [0.05] * len(marks))
        # The plot leaves room for the rest of the block.
        ahead = min(80, max(0, block_trials - points[-1].row["trial"])) if points else 0
        span = min(starts, default=0), x.max(initial=1) + ahead + 0.5
        self._plot.setXRange(*span, padding=0.005)
        names = [
            ((start + end) / 2, f"block {block[0].row['block']}")
            for block, start, end in zip(blocks, starts, [*starts[1:], span[1]], strict=False)
            if end - start > 0.08 * np.ptp(span)
        ]
        self._plot.getAxis("bottom").setTicks([names])

        choices = "Choices of the option that began the block better"
        self.heading.setText(choices if tally.choosing else "Attempts completed")
        entries = (
            (True, theme.BLUE, "━", f"last {SMOOTHING_TRIALS} trials"),
            (tally.choosing, theme.MUTED, "─", "its chance of reward"),
            (True, theme.GREEN, "┃", "rewarded"),
            (reversals, theme.AMBER, "╎", "reversal"),
            (marks, theme.PINK, "▲", "estimated reversal"),
        )
        key = [
            f'<font color="{colour}">{mark}</font> {text}'
            for shown, colour, mark, text in entries
            if shown
        ]
        self._key.setText(" &nbsp; ".join(key))


class MeasuresPanel(Card):
    """Accuracy and reaction time by a column, and any column over trials."""

    def __init__(self, tally: Tally, by: str | None) -> None:
        self._tally = tally
        self._chosen = {"by": by, "over": None}
        self.buttons = {key: button("", partial(self._next, key), "small") for key in self._chosen}
        self._plots = Plot(), Plot(), Plot()
        super().__init__("By a column", hbox(*self._plots), tools=self.buttons.values())
        self.points = []
        for plot in self._plots:
            plot.getViewBox().setDefaultPadding(0.15)
            self.points.append(plot.plot(symbolSize=5, symbolPen=None, symbolBrush=theme.BLUE))

    def _columns(self, key: str) -> list[str]:
        """The columns with few values or numbers, the likeliest to be wanted first."""
        names = [*self._tally.columns, "block", "side", "choice", "rt_ms"]
        values = {name: {row.get(name) for row in self._tally.rows} - {None} for name in names}
        usable = [n for n, v in values.items() if v and (is_number(v) or len(v) <= MAX_LEVELS)]
        if key == "over":
            recorded = self._tally.recorded
            usable.sort(key=lambda name: (name not in recorded, not is_number(values[name])))
        return sorted(usable, key=lambda name: len(values[name]) < 2) or ["block"]

    def _next(self, key: str) -> None:
        columns = self._columns(key)
        now = self._chosen[key] or columns[0]
        following = columns.index(now) + 1 if now in columns else 0
        self._chosen[key] = columns[following % len(columns)]
        self.refresh()

    def refresh(self) -> None:
        rows = list(self._tally.rows)
        by, over = (name or self._columns(key)[0] for key, name in self._chosen.items())
        self.buttons["by"].setText(f"By {by} ▸".replace("&", "&&"))
        self.buttons["over"].setText(f"Over trials: {over} ▸".replace("&", "&&"))
        hit = score(rows)
        levels = by_column(rows, by, hit)
        shares = {each.value: each.hits / each.scored for each in levels if each.scored}
        self._draw(0, by, hit.title, shares)
        self._plots[0].set_axis("left", 0, 1)
        rts_ms = {each.value: each.median_rt_ms for each in levels if each.median_rt_ms}
        self._draw(1, by, "Reaction time, ms", rts_ms)
        self._plots[1].set_axis("left", 0, 100 * ceil(max(rts_ms.values(), default=1) / 90))
        self._plots[1].setVisible(bool(rts_ms))
        numbered = enumerate(rows, self._tally.completed - len(rows) + 1)
        course = {n: row[over] for n, row in numbered if row.get(over) is not None}
        self._draw(2, "Completed trial", over, course)

    def _draw(self, number: int, across: str, up: str, points: dict[Any, Any]) -> None:
        x = self._plots[number].along("bottom", across, list(points))
        y = self._plots[number].along("left", up, list(points.values()))
        joined = is_number(points) and len(points) <= MAX_LEVELS
        self.points[number].setData(x, y, pen=theme.BLUE if joined else None)


class BehaviourPanel(StyledFrame):
    """Aborts by kind, side bias and reaction times, in a row."""

    def __init__(self) -> None:
        self._aborts, self._sides = Bars(), Bars()
        self._rt_plot = Plot(bottom="ms")
        self._rt_plot.hideAxis("left")
        self._histogram = pg.BarGraphItem(x0=[], x1=[], height=[], brush=theme.BLUE, pen=theme.CARD)
        self._rt_plot.addItem(self._histogram)
        self._aborts_card = Card("Aborts", self._aborts)
        self._sides_card = Card("Side bias", self._sides)
        self._rt_card = Card("Reaction time", self._rt_plot)
        super().__init__(hbox((self._aborts_card, 1), (self._sides_card, 1), (self._rt_card, 1)))
        self.setMinimumHeight(120)
        self.setMaximumHeight(155)

    def put(self, results: Counter[str], tally: Tally) -> None:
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

        self._rt_card.setVisible(bool(tally.rts_ms))
        if rts_ms := list(tally.rts_ms):
            # A few very slow responses go in the last bin, so that they do not squash the others.
            top_ms = 400 * max(1, ceil(np.percentile(rts_ms, 95) / 400))
            counts, edges = np.histogram(np.clip(rts_ms, 0, top_ms), 24, (0, top_ms))
            self._histogram.setOpts(x0=edges[:-1], x1=edges[1:], height=counts)
            self._rt_plot.set_axis("bottom", 0, top_ms)
            self._rt_card.heading.setText(f"Reaction time: median {np.median(rts_ms):.0f} ms")
