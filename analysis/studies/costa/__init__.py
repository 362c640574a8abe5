"""The behavioural analyses of Costa et al. 2016, Figures 2 to 7. See docs/study-costa2016.md."""

from collections.abc import Iterator
from functools import partial

from analysis.pages import Panel, make_panel
from analysis.studies.costa import aborts, choices, lags, learning, matching, speed
from analysis.studies.costa.cohort import Cohort, overview
from analysis.studies.study import Study

_PANELS = (
    ("animals", "Animals and data", overview),
    ("fig2ab-choice-curves", "Figure 2A-B. Choice curves", choices.choice_curves),
    ("fig2c-accuracy", "Figure 2C. Accuracy by schedule and phase", choices.accuracy),
    ("fig2d-lagged-regression", "Figure 2D. Weight of past outcomes", lags.lagged_regression),
    ("fig3ab-model-comparison", "Figure 3A-B. Model comparison", learning.four_models),
    ("fig3c-predictions", "Figure 3C. Predicted choice curves", choices.predicted_curves),
    ("fig3d-predicted-observed", "Figure 3D. Predicted against observed", choices.agreement),
    ("fig4ab-learning-rates", "Figure 4A-B. Learning rates", learning.learning_rates),
    ("fig4cd-consistency", "Figure 4C-D. Choice consistency", learning.consistency),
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
)


def run(study: Study) -> Iterator[Panel]:
    """Each panel in the paper's order, made or left out."""
    cohort = Cohort(study)
    for name, title, make in _PANELS:
        yield make_panel(name, title, partial(make, cohort))
