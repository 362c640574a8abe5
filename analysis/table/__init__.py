"""Trial tables: our session folders and any lab's file, brought to one tidy form.

A tidy table has a row per completed trial, in recorded order. It always has `subject`, `session`,
`block`, `trial`, `choice`, `rewarded`, `outcome` and `source_row`.
docs/reference/table-formats.md lists the rest.
"""

from analysis.table.blocks import block_starts
from analysis.table.headers import find_column, option_columns
from analysis.table.offering import offers
from analysis.table.outcomes import rewards
from analysis.table.reading import read_trials
from analysis.table.tidying import every_source_row, stimulus_rule, tidy

__all__ = [
    "block_starts",
    "every_source_row",
    "find_column",
    "offers",
    "option_columns",
    "read_trials",
    "rewards",
    "stimulus_rule",
    "tidy",
]
