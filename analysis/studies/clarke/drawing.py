"""What this study's figures have in common."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from analysis.studies.costa.drawing import Looks, draw_means


def draw_animals(
    axes: Axes, animals: pd.DataFrame, measure: str, x: str, levels: Sequence[str], styles: Looks
) -> pd.DataFrame:
    """Draw a table with a row per animal and level. Give back all that was drawn: the animals'
    values, then the groups' means, which have no subject."""
    animals = animals.dropna(subset=measure)
    summary = draw_means(axes, animals, measure, x, levels, styles)
    dots = animals[["group", "subject", x, measure]].rename(columns={measure: "mean"})
    drawn = pd.concat([dots, summary], ignore_index=True)
    return drawn.rename(columns={x: "level", "mean": "value"}).assign(measure=measure)[
        ["measure", "level", "group", "subject", "value", "sem", "n"]
    ]
