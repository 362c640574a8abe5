"""The fit that is shown after each block of a running session.

Importing this module is cheap, so that the control process can unpickle a LiveFit.
"""

import functools
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from analysis.errors import InputError
from analysis.labels import counted

if TYPE_CHECKING:
    import pandas as pd

    from analysis.models import Model

_WIDTH = 100


@dataclass(frozen=True)
class LiveFit:
    """One block's fits. `rows` are those of `choicerig fit SESSION --method map`."""

    rows: list[dict[str, Any]]
    columns: list[str]
    ranking: list[str]  # the lowest BIC first
    estimated_reversal: float | None  # of the last block, by the ideal observer
    text: str


def warm_up(models: Sequence[str]) -> None:
    """Import, compile or load all that `refit` will need for these models."""
    import pandas as pd

    from analysis.models.likelihood import columns_read

    _resolved.cache_clear()
    trials: dict[str, Any]
    trials = {"left": "A", "right": "B", "choice": ["A", "B"], "outcome": ["reward", "none"]}
    for model in _resolved(*models):
        trials = dict.fromkeys(columns_read(model), 1) | trials
    refit(pd.DataFrame(trials), models)


@functools.cache
def _resolved(*models: str) -> list["Model"]:
    """The models, read once so that editing a file cannot change or recompile a session's fits."""
    from analysis.models import resolve

    return resolve(models)


def refit(trials: "pd.DataFrame", models: Sequence[str]) -> LiveFit:
    """Fit the models by MAP to one subject's rows of trials.csv so far, on one thread.

    Rows that cannot be fitted, such as none completed, give no fits and a `text` that says why.
    """
    from analysis.fitting import fit
    from analysis.fitting.settings import FitSettings, columns_for
    from analysis.models.history import encode
    from analysis.reversal import with_reversals

    chosen = _resolved(*models)
    resolved = {model.name: model for model in chosen}
    columns = ["subject", *columns_for(chosen, FitSettings(intervals=True))]
    try:
        trials = with_reversals(trials)
        why_unusable = encode(trials).why_unusable
        usable = [model for model in chosen if not why_unusable(model)] or chosen
        fits = fit(trials, usable, method="map", intervals=True, jobs=1, progress=False)
    except InputError as error:
        return LiveFit([], columns, [], None, _wrapped(f"No fit: {error}"))
    rows = fits.reindex(columns=columns).to_dict("records")
    ranked = sorted(rows, key=lambda row: math.inf if math.isnan(row["bic"]) else row["bic"])
    last = trials.iloc[-1]
    estimate = None if math.isnan(last["outcome_evidence"]) else float(last["outcome_evidence"])

    trials = counted(rows[0]["n_trials"], "trial")
    lines = [f"MAP fit of {trials}, with 95% intervals, best BIC first"]
    for rank, row in enumerate(ranked, 1):
        lines += _model_lines(rank, row, resolved[row["model"]], max(map(len, resolved)))
    if left_out := [model for model in chosen if model not in usable]:
        names = ", ".join(model.name for model in left_out)
        lines.append(_wrapped(f"Left out {names}: {why_unusable(left_out[0])}."))
    # Our sessions leave reversal_trial empty where the task has no reversal to estimate.
    if estimate is not None and last.notna().get("reversal_trial", True):
        lines.append(_reversal_line(last, estimate))
    return LiveFit(rows, columns, [row["model"] for row in ranked], estimate, "\n".join(lines))


def _model_lines(rank: int, row: dict[str, Any], model: "Model", name_width: int) -> list[str]:
    from analysis.fitting.group import REPEATS_PRIOR, UNCONSTRAINED

    lines = [f"{rank:>2}. {model.name:<{name_width}}  BIC {row['bic']:6.1f}"]
    for name in model.parameters if not math.isnan(row["bic"]) else ():
        value, low, high = (row[name + end] for end in ("", "_low", "_high"))
        part = f"  {name} {value:.2f} ({low:.2f} to {high:.2f})"
        if len(lines[-1] + part) > _WIDTH:
            lines.append(" " * 4)
        lines[-1] += part
    flags = [flag for flag in row["flags"].split("; ") if flag]
    loose = [flag for flag in flags if flag.endswith((REPEATS_PRIOR, UNCONSTRAINED))]
    remarks = [flag for flag in flags if flag not in loose]
    if loose:
        remarks.insert(0, f"the data do not yet constrain {', '.join(f.split()[0] for f in loose)}")
    return [*lines, _wrapped("; ".join(remarks), " " * 6)] if remarks else lines


def _reversal_line(last: "pd.Series", estimate: float) -> str:
    if float(last.get("reversal_trial", 0)) > last["trial"]:
        return f"Block {last['block']} ended before its reversal"
    line = f"Block {last['block']} reversal: estimated at trial {estimate:.1f}"
    if "reversal_trial" in last:
        line += f", true {str(last['reversal_trial']).removesuffix('.0')}"
    return f"{line}; the choices switched at {last['choice_evidence']:.1f}"


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=indent)
