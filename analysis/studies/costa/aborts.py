"""Signs of motivation: how often trials were aborted, and how fast fixation was acquired."""

import pandas as pd

from analysis.pages import Content, LeftOut, new_figure, require
from analysis.studies.costa.cohort import SESSION, CostaCohort
from analysis.studies.stats import stacked

_LATE_MS = 1000  # The paper's task waited 5 s for fixation, but its analysis allowed 1 s.


def abort_rates(cohort: CostaCohort) -> Content:
    # Every attempt of a session that completed a trial, with that session's task.
    sessions = cohort.all_trials.drop_duplicates(["subject", "session"])[SESSION]
    attempts = cohort.study.attempts.drop(columns=["group", "task"], errors="ignore")
    attempts = attempts.merge(sessions, on=["subject", "session"])
    result = attempts["result"]
    kinds = {"fixation errors": result.isin(["no_fixation", "broke_fixation"])}
    if "fixation_latency_ms" in attempts and attempts["fixation_latency_ms"].notna().any():
        late = (attempts["fixation_latency_ms"] > _LATE_MS) & (result != "rig_fault")
        kinds["fixation errors, 1 s limit"] = kinds["fixation errors"] | late
    kinds |= {"no choice": result == "no_choice", "broken choices": result == "broke_choice"}
    # A table that has none of a kind may never have recorded it, so that is not shown as 0%.
    absent = [kind for kind, rows in kinds.items() if not rows.any()]
    kinds = {kind: rows for kind, rows in kinds.items() if kind not in absent}
    if not kinds:
        raise LeftOut("The data have no aborted attempts.")
    marked = attempts[SESSION].assign(completed=result == "completed", **kinds)
    counts = marked.groupby(SESSION, sort=False).sum()
    rates = (100 * counts[list(kinds)].div(counts["completed"], axis=0)).reset_index()

    figure, panes = new_figure(len(kinds), columns=2, width_in=4.2, height_in=2.6)
    summaries = {}
    for axes, kind in zip(panes, kinds, strict=True):
        summaries[kind] = cohort.study.draw_means(axes, rates, kind, "task")
        axes.set(title=kind.capitalize(), ylabel="% of completed trials")
        axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    return Content(
        "A fixation error is a failure to acquire or to hold fixation. With the paper's 1 s limit, "
        "slower acquisitions count too. The paper's choice errors are 'no choice'. Rig faults "
        "count for nothing." + (f" Not in these data: {'; '.join(absent)}." if absent else ""),
        figure,
        stacked(summaries, "measure"),
        {"Tests": pd.concat([cohort.tests(rates, kind) for kind in kinds], ignore_index=True)},
    )


def fixation_latency(cohort: CostaCohort) -> Content:
    measure = "fixation_latency_ms"
    require(cohort.all_trials, measure)
    sessions = cohort.all_trials.groupby(SESSION, sort=False)[measure].mean().dropna().reset_index()
    figure, (axes,) = new_figure()
    summary = cohort.study.draw_means(axes, sessions, measure, "task")
    axes.set_ylabel("Time to fixation (ms)")
    return Content(
        "From the fixation point's onset to the first sample in its window, on completed trials.",
        figure,
        summary,
        {"Tests": cohort.tests(sessions, measure)},
    )
