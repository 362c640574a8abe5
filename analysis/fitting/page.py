"""The page of `compare`: the ranking, parameters, simulated choices and recovery, for any table."""

from functools import partial
from itertools import product
from operator import call
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from analysis.fitting.by_group import fit, group_columns
from analysis.fitting.choice_curves import choice_curves
from analysis.fitting.inputs import encode_for_fit, model_for, split
from analysis.fitting.settings import FitSettings, Row
from analysis.fitting.simulation import GroupDesign, reward_chances
from analysis.labels import counted
from analysis.models import Model, Names, resolve
from analysis.pages import Content, LeftOut, Panel, make_panel
from analysis.pages.style import GREY, PALETTE, facets, look, new_figure
from analysis.parallel import map_work
from analysis.table import tidy

_BEST = 3  # how many models are simulated
_SHOWN = 20
# Each model plays about this many trials for each purpose, in whole groups.
_TRIALS, _FEWEST_RUNS, _MOST_RUNS = 40_000, 12, 40
_LONGEST_RUN = 4000
_Groups = list[tuple[GroupDesign, dict[str, Row]]]
_REAL: dict[str, Any] = {"color": "black", "lw": 2.2, "zorder": 3}


def comparison_panels(
    trials: pd.DataFrame, models: Names, fits: pd.DataFrame, ranking: pd.DataFrame, **options: Any
) -> list[Panel]:
    """The page for the `fits` of `fit` and their `ranking`, with the fit's own options."""
    trials = tidy(trials)
    by_name = {model.name: model for model in resolve(models)}
    best = [by_name[name] for name in ranking["model"][:_BEST]]
    running = {name: options.pop(name, None) for name in ("jobs", "scheduler")}
    groups = _fitted_groups(trials, fits, best, FitSettings(**options))
    own = _own_options(options, best[0]) | running
    parameters = partial(_parameters, trials, fits, best[0], own)
    return [
        make_panel("ranking", "Ranking", _ranking, ranking),
        make_panel("parameters", f"Parameters of {best[0].name}", parameters),
        make_panel("choices", "Choices, real and simulated", _choices, groups, best),
        make_panel("recovery", "Recovery on this design", _recovery, groups, best, running),
    ]


def _fitted_groups(
    trials: pd.DataFrame, fits: pd.DataFrame, best: list[Model], settings: FitSettings
) -> _Groups:
    """Each group on which the best models have fits, and those fits."""
    history, settings = encode_for_fit(trials, best, settings)
    chances = reward_chances(trials, history)
    groups = split(trials, group_columns(fits))[1]
    scored = [rows for rows in groups if history.scored[rows].any()]
    own = (fits[fits["model"] == m.name].to_dict("records") for m in best)
    found = []
    for rows, *fitted in zip(scored, *own, strict=True):
        if all(np.isfinite(row["loglik"]) for row in fitted):
            own_chances = None if chances is None else chances[rows]
            design = GroupDesign(history[rows], own_chances, settings)
            found.append((design, {row["model"]: row for row in fitted}))
    return found


def _ranking(ranking: pd.DataFrame) -> Content:
    table = ranking.head(_SHOWN)
    measures = {"BIC above the best": table["bic"] - table["bic"].min()}
    if "heldout_loglik" in table:
        measures["Held-out log-likelihood per trial"] = table["heldout_loglik"]
    figure, panes = new_figure(len(measures), width_in=5, height_in=0.6 + 0.24 * len(table))
    for axes, (title, values) in zip(panes, measures.items(), strict=True):
        axes.plot(values, range(len(table)), linestyle="", **look(0))
        axes.set(xlabel=title, ylim=(len(table) - 0.5, -0.5))
        axes.set_yticks(range(len(table)), table["model"])
        axes.grid(axis="y", color="0.92")
    caption = (
        f"{len(ranking)} models, of which at most {_SHOWN} are drawn, all on the same "
        f"{table['n_trials'].iloc[0]:,} trials. A lower BIC is better, and a gap above 10 is "
        "strong evidence. The ranking says which of these models is best, not that it is good: "
        "see the simulated choices below."
    )
    columns = ["rank", "model", "n_parameters", "loglik", "bic", "share_won", "exceedance"]
    shown = ranking.filter([*columns, "heldout_loglik"]).round({"exceedance": 3})
    return Content(caption, figure, ranking, {"All models": shown})


def _parameters(
    trials: pd.DataFrame, all_fits: pd.DataFrame, model: Model, options: dict[str, Any]
) -> Content:
    by = group_columns(all_fits)
    fits = fit(trials, model, by=by, intervals=True, **options)
    names = [name for name in fits if f"{name}_low" in fits]
    if not names:
        raise LeftOut(f"{model.name} has no free parameters.")
    labels = fits[by].astype(str).agg(" ".join, axis=1).str[:14] if by else ["all"]
    figure, panes = new_figure(len(names), columns=4, width_in=2.7, height_in=2.4)
    for axes, name in zip(panes, names, strict=True):
        axes.vlines(fits.index, fits[f"{name}_low"], fits[f"{name}_high"], PALETTE[0], lw=0.8)
        axes.plot(fits[name], linestyle="", markersize=5 if len(fits) < 40 else 2, **look(0))
        axes.set(title=name, xlim=(-0.6, len(fits) - 0.4))
        if len(fits) <= 8:
            axes.set_xticks(fits.index, labels, rotation=40, ha="right")
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.set_xlabel(f"{', '.join(by)}, in order")
    flagged = int((fits["flags"] != "").sum())
    return Content(
        f"Each {', '.join(by) or 'parameter'}'s estimate, with its 95% interval. "
        "parameters.csv has the fits of every model.",
        figure,
        all_fits,
        {"Estimates": fits.filter([*by, "n_trials", *names, "p_equal", "flags"])},
        f"Fits flagged: {flagged:,} of {len(fits):,}. See the table." if flagged else "",
    )


def _choices(groups: _Groups, best: list[Model]) -> Content:
    total = sum(len(design.history) for design, _ in groups)
    groups = groups[:: -(-total // (4 * _TRIALS))]
    repeats = range(min(max(_TRIALS // total, 1), _MOST_RUNS))
    curves = {"Real": choice_curves((design.history, design.chances) for design, _ in groups)}
    for model in best:
        runs, chances = [], []
        for (g, (design, fits)), r in product(enumerate(groups), repeats):
            varied = model_for(model, design.settings, design.history)
            values = [fits[model.name][name] for name in varied.parameters]
            runs.append(partial(design.simulate, varied, values, [g, r]))
            chances.append(design.chances)
        played = map_work(call, runs, jobs=1, progress=f"Simulating {model.name}")
        curves[model.name] = choice_curves(zip(played, chances, strict=True))
    data = pd.concat(curves, names=["source"]).reset_index(level=0)
    figure, panes = facets(data, "measure")
    for axes, measure, own in panes:
        for i, (source, curve) in enumerate(own.groupby("source", sort=False)):
            style = _REAL if source == "Real" else look(i - 1)
            axes.plot(curve["x"], curve["mean"], label=source, markersize=3, **style)
            if source == "Real":
                ends = (curve["mean"] + sign * 1.96 * curve["sem"] for sign in (-1, 1))
                axes.fill_between(curve["x"], *ends, color="0.85", lw=0)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set_title(measure)
        axes.set_xlabel("Trials back" if "Repeat" in measure else "Trial in block")
    borrowed = groups[0][0].chances is None or any(m.rule.reads_trial for m in best)
    caption = (
        "Each model chose for itself on the table's own trials, with each group's fitted "
        "parameters. Where its curve leaves the grey band (95%, counting trials as "
        "independent), it misses something that the animal does. A choice is a repeat if it is "
        "the one made so many trials back in the block, and that option is on offer. "
    )
    return Content(caption + (_BORROWED if borrowed else _DRAWN), figure, data)


def _recovery(whole: _Groups, best: list[Model], running: dict[str, Any]) -> Content:
    groups = [(design.shortened(_LONGEST_RUN), fits) for design, fits in whole]
    mean_length = np.mean([len(design.history) for design, _ in groups])
    count = int(np.clip(_TRIALS / mean_length, _FEWEST_RUNS, _MOST_RUNS))
    picked = [groups[i * len(groups) // count] for i in range(count)]
    first = best[0]
    plans = [(first, [first], True)]  # who plays, who is fitted, and whether parameters scatter
    if len(best) > 1:
        plans += [(model, best, False) for model in best]
    runs = [
        partial(design.recover, player, fits[player.name], fitters, scatters, [p, r])
        for p, (player, fitters, scatters) in enumerate(plans)
        for r, (design, fits) in enumerate(picked)
    ]
    running = running if count * mean_length > _TRIALS / 2 else running | {"jobs": 1}
    results = map_work(call, runs, progress="Recovering", **running)
    scattered = results[:count]
    points = [(n, x, rows[0].get(n)) for truth, rows in scattered for n, x in truth.items()]
    data = pd.DataFrame(points, columns=["parameter", "true", "recovered"])
    winners = [
        min(rows, key=lambda row: np.nan_to_num(row["bic"], nan=np.inf))["model"]
        for _, rows in results[count:]
    ]
    by_player = np.reshape(winners, (-1, count))
    wins = {model.name: (by_player == model.name).sum(axis=1) for model in best} if winners else {}
    confusion = pd.DataFrame({"played by": list(wins), **wins})
    tables = {f"Which model won by BIC, in {counted(count, 'run')} of each": confusion}
    caption = (
        f"{first.name} played {counted(count, 'group')} of this table, with parameters "
        "scattered about the fitted ones, and was fitted again. A parameter whose points leave the "
        "diagonal cannot be measured with this design. In the table each model played at its "
        "fitted parameters: where another wins, this design cannot tell the two apart."
    )
    if any(len(design.history) > _LONGEST_RUN for design, _ in whole):
        caption += f" Only a group's first {_LONGEST_RUN:,} trials were played."
    return Content(caption, _recovery_figure(data) if len(data) else None, data, tables)


_DRAWN = "Outcomes were drawn from the table's reward probabilities."
_BORROWED = (
    "Where a model chose otherwise than the animal, it got the outcome of the animal's last or "
    "next switch to that option. That is an approximation, so make little of small gaps."
)


def _own_options(options: dict[str, Any], model: Model) -> dict[str, Any]:
    """The options of a comparison, without those that are about other models' parameters."""
    own = dict(options)
    for name in own.keys() & {"vary", "fix", "bounds", "priors"}:
        own[name] = {key: x for key, x in own[name].items() if key in model.parameters}
    if FitSettings(**own).method_for(model) != "map":
        own.pop("priors", None)
    return own | ({"carry_over": True} if model.memory == "subject" else {})


def _recovery_figure(data: pd.DataFrame) -> Any:
    figure, panes = facets(data, "parameter", columns=4, width_in=2.7, height_in=2.6)
    for axes, name, own in panes:
        varies = (own[["true", "recovered"]].std() > 0).all()
        r = f", r = {own['true'].corr(own['recovered']):.2f}" if varies else ""
        axes.plot(own["true"], own["recovered"], linestyle="", alpha=0.7, **look(0))
        axes.axline((own["true"].mean(),) * 2, slope=1, color=GREY, lw=0.8)
        axes.set(title=f"{name}{r}", xlabel="True", ylabel="Recovered")
    return figure
