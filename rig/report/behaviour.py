"""What the animal did: its choices in a bandit, its results by block and day, and its aborts."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from analysis.arrays import Floats
from analysis.pages import GREY, Content, LeftOut, look, quick_figure
from rig.report.session_data import SessionData
from rig.session.measures import result_name

_SMOOTH_TRIALS = 6
_BLOCKS_PER_ROW = 6
_MAX_ROWS = 4
_MAX_LABELS = 12


class _Block:
    """One block's choices among options with reward probabilities, and the option to follow."""

    def __init__(self, cells: dict[str, NDArray[np.generic]], places: list[str]) -> None:
        self.name = cells["block"][0]
        self.number = cells["number"].astype(float)
        names = np.column_stack([cells[place] for place in places])
        p = np.column_stack([cells[f"p_{each}"] for each in places]).astype(float)
        phase = cells["phase"]
        rows = np.arange(len(p))
        phases = np.split(rows, 1 + np.flatnonzero(phase[1:] != phase[:-1]))

        def steady(chances: Floats) -> bool:
            return all(np.ptp(chances[each]) == 0 for each in phases)

        first = int(np.nanargmax(p[0]))
        offered = names == names[0, first]
        column = offered.argmax(axis=1)
        self.followed: str | None = str(names[0, first])  # None for each trial's best
        always = offered.any(axis=1).all()
        if not (always and steady(p[rows, column])) and steady(p[:, first]):
            column, self.followed = np.full(len(p), first), f"the place {places[first]}"
        elif not always:
            column, self.followed = np.nanargmax(p, axis=1), None
        self.p = p[rows, column]
        chose = cells["choice"] == names[rows, column]
        self.curve = np.concatenate([smoothed(chose[each], _SMOOTH_TRIALS) for each in phases])
        chances = sorted(p[0][np.isfinite(p[0])], reverse=True)
        self.schedule = self.followed and "/".join(f"{100 * each:.3g}" for each in chances)


def smoothed(values: NDArray[np.generic], trials: int) -> Floats:
    """The mean of the trials centred on each one."""
    rolling = pd.Series(values, dtype=float).rolling(trials, center=True, min_periods=1)
    return np.asarray(rolling.mean())


def block_table(session: SessionData, title: str, hits: pd.Series) -> pd.DataFrame:
    """Over the trials of `hits`, each block's share of hits, of rewards and of left choices."""
    trials, blocks = session.trials.loc[hits.index], session.trial_blocks[hits.index]
    sides = trials["side"]
    left = (sides == "left").where(sides.notna() & sides.isin(["left", "right"]).any())
    flags = {f"{title}, %": hits, "Rewarded, %": trials["outcome"] == "reward", "Left, %": left}
    shares = 100 * pd.DataFrame(flags, dtype=float).groupby(blocks).mean()
    runs = trials.replace({"stage": {"": None}}).groupby(blocks)
    table = runs.agg(Block=("block", "first"), Stage=("stage", "first"), Trials=("trial", "size"))
    return table.join(shares.round(1))


def bandit_trials(session: SessionData) -> pd.DataFrame:
    """The completed trials on which the animal chose among several reward probabilities."""
    chances = session.trials.reindex(columns=[f"p_{place}" for place in session.places])
    return session.trials[(chances.notna().sum(axis=1) > 1) & session.trials["choice"].notna()]


def choices(session: SessionData) -> Content:
    trials = bandit_trials(session)
    cells = {name: each.to_numpy() for name, each in trials.fillna({"phase": ""}).items()}
    cells["number"] = np.arange(1, len(trials) + 1)
    runs = trials.groupby(session.trial_blocks[trials.index])
    parts = runs.indices.values()
    blocks = [_Block({k: v[part] for k, v in cells.items()}, session.places) for part in parts]
    per_row = max(_BLOCKS_PER_ROW, math.ceil(len(blocks) / _MAX_ROWS))
    rows = [blocks[start : start + per_row] for start in range(0, len(blocks), per_row)]
    figure, all_axes = quick_figure(len(rows), columns=1, width_in=10, height_in=2.3)
    widest = max(sum(len(block.p) for block in row) for row in rows)
    followed = [block.followed for block in blocks]
    label = "Choices of the " + ("option best at first" if any(followed) else "best option")
    for axes, row in zip(all_axes, rows, strict=True):
        _draw_blocks(axes, row, label)
        axes.set_xlim(row[0].number[0] - 1, row[0].number[0] + widest)
    table = block_table(session, "Correct", trials["correct"])
    table["Best at first"] = followed
    table["Schedule, %"] = [block.schedule for block in blocks]
    reversal = runs["reversal_trial"].first().astype(float)
    table["Reversal, trial"] = reversal.where(reversal <= runs["trial"].max())
    return Content(
        "The share of choices of the stimulus, or the place, that was best when the block began, "
        f"over {_SMOOTH_TRIALS} trials centred on each one, and never across a reversal. "
        "Where a block changes its stimuli, the curve follows each trial's best. "
        "Correct means that the option with the highest reward probability was chosen, whether "
        "or not it paid, unless the task names the right answer.",
        figure,
        tables={"Blocks": table.dropna(axis=1, how="all")},
    )


def _draw_blocks(axes: Axes, blocks: list[_Block], label: str) -> None:
    gap = np.full((3, 1), np.nan)
    x, p, curve = np.hstack([part for b in blocks for part in ([b.number, b.p, b.curve], gap)])
    axes.plot(x, p, "--", color=GREY, drawstyle="steps-mid", label="Its reward probability")
    axes.plot(x, curve, marker="o" if len(x) < 30 else "", label=label)
    starts = [block.number[0] - 0.5 for block in blocks]
    axes.vlines(starts[1:], -0.05, 1.15, color="black", linewidth=0.6)
    for start, block in zip(starts, blocks, strict=True) if len(blocks) <= _MAX_LABELS else ():
        axes.text(start, 1.06, f" Block {block.name}", fontsize=9)
    axes.set(xlabel="Choice in the session (trials)", ylabel="Share", ylim=(-0.05, 1.18))
    axes.set_yticks([0, 0.5, 1])
    axes.locator_params("x", integer=True)


def has_history(session: SessionData) -> bool:
    """Whether the animal has earlier sessions whose accuracy is comparable with this one's."""
    setup = session.setup
    scored = any(block.correct for block in (*setup.past, *session.summary.blocks))
    return bool(setup.past) and scored and not setup.protocol.curriculum


def history(session: SessionData) -> Content:
    blocks = pd.DataFrame([*session.setup.past, *session.summary.blocks])
    days = blocks.groupby("session").agg(
        {"correct": "sum", "completed": "sum", "block": ["first", "last"]}
    )
    correct = 100 * days["correct", "sum"] / days["completed", "sum"]
    figure, (axes,) = quick_figure(width_in=10, height_in=2.3)
    # A block that runs on for days, such as a discrimination, gets a line of its own.
    daily = (days["block", "first"] == days["block", "last"]).all()
    for _, run in correct.groupby(days["block", "first"] * daily):
        axes.plot(run.index, run, **look(0))
    axes.set(xlabel="Session", ylabel="Correct (%)", ylim=(0, 104))
    axes.locator_params("x", integer=True)
    return Content(
        "This animal's sessions of this protocol. Where a block, such as a discrimination, lasts "
        "for days, a line joins them.",
        figure,
    )


def aborts(session: SessionData) -> Content:
    attempts = session.attempts
    if attempts.empty:
        raise LeftOut("No attempt has ended.")
    failed = attempts[attempts["result"] != "completed"]
    if failed.empty:
        return Content("Every attempt was completed.")
    figure, (axes,) = quick_figure(width_in=10, height_in=2.6)
    end_min = session.summary.duration_s / 60
    rows = []
    kinds = sorted(failed["result"].value_counts().index, key=lambda kind: kind == "rig_fault")
    for index, result in enumerate(kinds):
        minutes = failed.loc[failed["result"] == result, "end_s"].to_numpy(float) / 60
        label, count = result_name(result), len(minutes)
        x, y = [0, *minutes, end_min], [*range(count + 1), count]
        marked = slice(1, -1, math.ceil(count / 15))
        axes.step(x, y, where="post", label=label, markevery=marked, **look(index))
        share = round(100 * count / len(session.trials), 1) if len(session.trials) else math.nan
        rows.append((label, count, share))
    axes.set(xlabel="Time in the session (min)", ylabel="Attempts so far (count)")
    axes.locator_params("y", integer=True)
    table = pd.DataFrame(rows, columns=["Result", "Attempts", "Per 100 completed trials"])
    caption = "Attempts that were not completed. A rig fault is not the animal's doing."
    return Content(caption, figure, tables={"By kind": table})
