"""How a choice depends on the choices and rewards before it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from statsmodels.discrete.discrete_model import Logit

from analysis.arrays import Floats
from analysis.describe import intervals
from analysis.describe.by_column import correctness
from analysis.describe.intervals import ESTIMATE, draw
from analysis.models.history import ChoiceHistory, encode
from analysis.pages import GREY, Content, LeftOut, quick_figure
from analysis.psychometric import Z

_ROWS_PER_WEIGHT = 30  # With this many in a typical session, each session is fitted alone.
_RIDGE = 0.1  # keeps weights finite where the past decides every choice: a prior with SD 3.2


def _history(trials: pd.DataFrame) -> tuple[ChoiceHistory, NDArray[np.bool_], tuple[str, str]]:
    """The history, which of its outcomes were good, and what the good and bad ones are called."""
    if trials.empty:
        raise LeftOut("These trials have no choice. If a column holds it: --column choice=THEIRS")
    history = encode(trials)
    if not history.graded:
        return history, history.reward > 0, ("reward", "no reward")
    split = history.reward.mean()
    return history, history.reward > split, (f"outcome above {split:.3g}", "lower outcome")


def _earlier(trials: pd.DataFrame, history: ChoiceHistory, lags: int) -> Iterator[tuple[Any, Any]]:
    """For each lag: the row that far back in the same block and context, and the place in which
    each trial offers what was chosen then."""
    runs = [history.block, *([trials["context"].to_numpy()] if "context" in trials else [])]
    rows = pd.Series(np.arange(len(history))).groupby(runs, sort=False)
    for lag in range(1, lags + 1):
        then = rows.shift(lag, fill_value=-1).to_numpy()
        yield then, (history.offered == history.chosen[then, None]) & (then >= 0)[:, None]


def staying(trials: pd.DataFrame) -> Content:
    """The share of choices that repeat the last one, by its outcome."""
    history, good, names = _history(trials)
    then, again = next(_earlier(trials, history, 1))
    rows = trials[["subject", "session"]].assign(
        after=np.where(good[then], *names), value=history.of_chosen(again).astype(float)
    )[again.any(axis=1) & history.scored]
    if rows.empty:
        raise LeftOut("No trial offers what was chosen on the trial before it.")
    table = intervals.means(rows, ["after"], share=True)
    figure, (axes,) = quick_figure(width_in=5.5, height_in=3)
    draw(axes, table, "after", trials, names)
    axes.set(xlabel="After", ylabel="Stays (share)", ylim=(-0.04, 1.04))
    caption = (
        "The share of choices that repeat the one before, within a block and context. A trial "
        f"counts only if it offers that option beside another. {intervals.explained(trials)}"
    )
    return Content(caption, figure, table, {"Staying": table})


def weights(trials: pd.DataFrame, lags: int) -> Content:
    """A logistic regression of each choice on the last few, split by their outcomes."""
    history, good, names = _history(trials)
    terms = {}  # for each predictor, its value for each trial and place
    for lag, (then, again) in enumerate(_earlier(trials, history, lags), 1):
        terms[names[0], lag] = again & good[then, None]
        terms[names[1], lag] = again & ~good[then, None]
    if history.side is not None:
        terms["bias to the right", 0] = -history.side / 2
    elif len(history.labels) == 2:
        last = max(history.labels)
        terms[f"bias to {last}", 0] = history.label == history.labels.index(last)
    passed_over = np.arange(history.offered.shape[1]) != history.place[:, None]
    if history.count.max() == 2 and (correct := correctness(trials)):
        hit = correct[0].to_numpy()[:, None]
        answer = np.where(passed_over, hit == 0, hit == 1)
        right = history.offered[np.arange(len(history)), answer.argmax(axis=1)]
        then, again = next(_earlier(trials, history, 1))
        comparable = again.any(axis=1) & answer.any(axis=1)
        # Where a cue gives the answer anew on each trial, its sequence must not pass for a habit.
        if (right == right[then])[comparable].sum() < 0.6 * comparable.sum():
            terms["the right answer", 0] = answer
    # A row sets the option chosen against one passed over, which serves for any number of them.
    trial, other = np.nonzero(passed_over & (history.offered >= 0))
    x = np.column_stack(
        [1.0 * term[trial, history.place[trial]] - term[trial, other] for term in terms.values()]
    )
    rows = []
    for subject, own in trials.iloc[trial].groupby("subject", sort=False).indices.items():
        if (used := x[own].any(axis=0)).any() and len(own) > 2 * used.sum():
            session = history.session[trial[own]]
            fitted = zip(np.flatnonzero(used), *_fit(x[own][:, used], session), strict=True)
            rows += [(subject, *list(terms)[i], w, w - half, w + half) for i, w, half in fitted]
    table = pd.DataFrame(rows, columns=["subject", "term", "lag", *ESTIMATE])
    if not table["lag"].any():
        raise LeftOut("Too few trials offer what was chosen on the trials before them.")
    table = intervals.with_mean(table.sort_values(["subject", "term", "lag"]), ["term", "lag"])
    shown = [name for name in names if (table["term"] == name).any()]
    figure, all_axes = quick_figure(len(shown), width_in=4.5, height_in=3, titled=True)
    all_axes[-1].sharey(all_axes[0])
    for axes, name in zip(all_axes, shown, strict=True):
        draw(axes, table[table["term"] == name], "lag", trials, line="-")
        axes.axhline(0, color=GREY, linewidth=0.5)
        axes.set(title=f"Choices with {name}", xlabel="Trials ago", ylabel="Weight (log odds)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    caption = (
        f"A logistic regression of each choice on the last {lags} in its block and context. A "
        "weight is what an earlier choice adds to the log odds of choosing that option again."
    )
    return Content(f"{caption} {intervals.explained(trials)}", figure, table, {"Weights": table})


def _fit(x: Floats, session: NDArray[Any]) -> tuple[Floats, Floats]:
    """The weights, and half of each one's interval. Each row of `x` favours what was chosen.

    One fit over sessions that differ understates the weights, and fits of short ones are biased.
    """
    model = _logit(x)
    sessions = np.split(x, 1 + np.flatnonzero(np.diff(session)))
    rows = np.array([[len(own)] for own in sessions])
    if len(sessions) > 1 and np.median(rows) >= _ROWS_PER_WEIGHT * x.shape[1]:
        each = rows * [_logit(own).fit(disp=False, maxiter=100).params for own in sessions]
        fitted = each.sum(axis=0) / len(x)
        left_out = (each.sum(axis=0) - each) / (len(x) - rows)
    else:
        fitted = model.fit(disp=False, maxiter=100).params
        group = intervals.groups(session)
        # One Newton step from the whole fit stands for the fit without each group.
        rests = (_logit(x[group != each]) for each in np.unique(group))
        left_out = np.array([np.linalg.solve(m.hessian(fitted), m.score(fitted)) for m in rests])
    independent = Z * np.sqrt(np.diag(np.linalg.inv(-model.hessian(fitted))))
    return fitted, np.fmax(intervals.half_width(left_out), independent)


def _logit(x: Floats) -> Logit:
    """The regression, with the ridge as two made-up rows for each weight."""
    prior = np.sqrt(2 * _RIDGE) * np.eye(x.shape[1])
    rows = np.vstack([x, prior, -prior])
    return Logit(np.ones(len(rows)), rows, hasconst=False, check_rank=False)
