"""Any task's accuracy and reaction time by a column, and any column over trials."""

from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import Any

from rig.console import theme
from rig.console.behaviour import add_plot, canvas, name_axis, set_axis
from rig.console.tally import Tally
from rig.console.widgets import Card, button, fill
from rig.events import Cell
from rig.session.measures import MAX_LEVELS, by_column, is_number, score

_LABEL_CHARACTERS = 36
"""Along one axis, all labels together."""


class MeasuresPanel(Card):
    """A click on a button takes the next column."""

    def __init__(self, tally: Tally, by: str | None) -> None:
        super().__init__("By a column", surface := canvas())
        self._tally = tally
        self._chosen = {"by": by, "over": None}
        self.buttons = {key: button("", partial(self._next, key), "small") for key in self._chosen}
        fill(self.top, *self.buttons.values())
        self._plots = [add_plot(surface, 0, column) for column in range(3)]
        self.points = []
        for plot in self._plots:
            plot.enableAutoRange()
            plot.vb.setDefaultPadding(0.15)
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
        """Show the latest trials."""
        rows = list(self._tally.rows)
        by, over = (name or self._columns(key)[0] for key, name in self._chosen.items())
        self.buttons["by"].setText(f"By {by} ▸".replace("&", "&&"))
        self.buttons["over"].setText(f"Over trials: {over} ▸".replace("&", "&&"))
        hit = score(rows)
        levels = by_column(rows, by, hit)
        shares = {each.value: each.hits / each.scored for each in levels if each.scored}
        self._draw(0, by, hit.title, shares)
        set_axis(self._plots[0], "left", 0, 1)
        rts_ms = {each.value: each.median_rt_ms for each in levels if each.median_rt_ms}
        self._draw(1, by, "Reaction time, ms", rts_ms)
        set_axis(self._plots[1], "left", 0, 100 * ceil(max(rts_ms.values(), default=1) / 90))
        self._plots[1].setVisible(bool(rts_ms))
        numbered = enumerate(rows, self._tally.completed - len(rows) + 1)
        course = {n: row[over] for n, row in numbered if row.get(over) is not None}
        self._draw(2, "Completed trial", over, course)

    def _draw(self, number: int, across: str, up: str, points: dict[Any, Any]) -> None:
        plot = self._plots[number]
        x = _along(plot, "bottom", across, list(points))
        y = _along(plot, "left", up, list(points.values()))
        joined = is_number(points) and len(points) <= MAX_LEVELS
        self.points[number].setData(x, y, pen=theme.BLUE if joined else None)


def _along(plot: Any, side: str, name: str, values: Sequence[Cell]) -> list[Any]:
    """Where each value goes on an axis, which is labelled to suit."""
    name_axis(plot, side, name)
    if is_number(values):
        plot.getAxis(side).setTicks(None)
        return list(values)
    labels = sorted({str(value) for value in values})
    width = max(1, _LABEL_CHARACTERS // len(labels)) if side == "bottom" else 5
    plot.getAxis(side).setTicks([[(n, label[:width]) for n, label in enumerate(labels)]])
    return [labels.index(str(value)) for value in values]
