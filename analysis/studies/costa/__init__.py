"""The analyses of Costa et al. 2016, Figures 2 to 7. See docs/guides/study-costa2016.md."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from analysis.pages import Content, Panel, make_panel
from analysis.studies.costa import aborts, choices, lags, learning, matching, speed
from analysis.studies.costa.cohort import CostaCohort, overview, papers_prediction
from analysis.studies.costa.rivals import Rivals, per_animal, under_each_model
from analysis.studies.study import Study

_PANELS: list[tuple[str, str, Callable[..., Content]]] = [
    ("animals", "Animals and data", overview),
    ("fig2ab-choice-curves", "Figure 2A-B. Choice curves", choices.choice_curves),
    ("fig2c-accuracy", "Figure 2C. Accuracy by schedule and phase", choices.accuracy),
    ("fig2d-lagged-regression", "Figure 2D. Weight of past outcomes", lags.lagged_regression),
    ("fig3ab-model-comparison", "Figure 3A-B. Model comparison", learning.four_models),
    ("fig3-per-animal", "Model comparison per animal", per_animal),
    ("fig3c-predictions", "Figure 3C. Predicted choice curves", choices.predicted_curves),
    ("fig3d-predicted-observed", "Figure 3D. Predicted against observed", choices.agreement),
    ("fig4ab-learning-rates", "Figure 4A-B. Learning rates", learning.learning_rates),
    ("fig4cd-consistency", "Figure 4C-D. Choice consistency", learning.consistency),
    ("fig4-each-model", "The effects under each model", under_each_model),
    ("fig5ab-speed-accuracy", "Figure 5A-B. Speed and accuracy", speed.speed_accuracy),
    ("fig5c-correlation", "Figure 5C. Speed-accuracy correlation", speed.correlation),
    ("fig6ab-matched-curves", "Figure 6A-B. Curves at matched speeds", matching.matched_curves),
    ("fig6c-matched-accuracy", "Figure 6C. Accuracy at matched speeds", matching.matched_accuracy),
    ("fig7ac-pearce-hall", "Figure 7A-C. Pearce-Hall parameters", learning.pearce_hall),
    (
        "fig7d-pearce-hall-bic",
        "Figure 7D. Pearce-Hall against Rescorla-Wagner",
        learning.two_models,
    ),
    ("aborts", "Aborted trials", aborts.abort_rates),
    ("fixation-latency", "Time to acquire fixation", aborts.fixation_latency),
]
_OF_RIVALS = (per_animal, under_each_model)
_OF_SPEED = (speed.speed_accuracy, speed.correlation)
_OF_A_PREDICTION = (choices.predicted_curves, choices.agreement, *_OF_SPEED)
_WARNED_OF_A_BETTER_MODEL = (overview, learning.learning_rates, learning.consistency)


def run(study: Study) -> Iterator[Panel]:
    """Each panel in the paper's order, made or left out."""
    cohort = CostaCohort(study)
    rivals = Rivals(cohort)
    predictions = [papers_prediction(cohort), *map(rivals.prediction, rivals.shown)]
    for name, title, make in _PANELS:
        if make in _OF_A_PREDICTION:
            yield make_panel(name, title, make, cohort, predictions[0])
            if make not in _OF_SPEED or "rt_ms" in study.trials:
                for number, rival in enumerate(predictions[1:], 2):
                    titled = f"{title} ({rival.model})"
                    yield make_panel(f"{name}-model{number}", titled, make, cohort, rival)
            continue
        panel = make_panel(name, title, make, rivals if make in _OF_RIVALS else cohort)
        if make in _WARNED_OF_A_BETTER_MODEL:
            warning = f"{panel.content.warning} {rivals.warning}".strip()
            panel = replace(panel, content=replace(panel.content, warning=warning))
        yield panel
