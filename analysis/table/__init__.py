"""Trial tables: our session folders and any lab's file, brought to one tidy form.

A tidy table has a row per completed trial, in recorded order. It always has `subject`, `session`,
`block`, `trial`, `choice`, `rewarded` and `outcome`; docs/tables.md lists the rest.
"""

from analysis.table.blocks import block_starts
from analysis.table.headers import find_column
from analysis.table.reading import read_trials
from analysis.table.tidying import StimulusRule, stimulus_rule, tidy

__all__ = ["StimulusRule", "block_starts", "find_column", "read_trials", "stimulus_rule", "tidy"]
