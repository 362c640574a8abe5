"""Table 1 and the behaviour in Figures 4 to 6 of Clarke et al. 2014.

See docs/guides/study-clarke2014.md.
"""

from collections.abc import Callable, Iterator
from functools import partial

from analysis.pages import Content, Panel, make_panel
from analysis.studies.clarke import behaviour, parameters, ranking, virtual
from analysis.studies.clarke.cohort import BEFORE, WHOLE, ClarkeCohort, Estimates, Period, overview
from analysis.studies.study import Study

_BEFORE = (
    ("table1-before", "Model comparison", ranking.table_1),
    ("exceedance-before", "Exceedance", ranking.exceedance),
    ("fig4a-errors", "Figure 4A. Errors to criterion", behaviour.errors_to_criterion),
    ("fig4b-obeying", "Figure 4B. Obeying feedback", behaviour.observed_obeying),
)
_BEFORE_BY_MODEL = (("fig4c-hierarchical", "Figure 4C. Hierarchical fit", parameters.hierarchical),)
_AFTER = (
    ("table1", "Table 1. Model comparison", ranking.table_1),
    ("exceedance", "Exceedance", ranking.exceedance),
    ("n-back", "N-back regressions", ranking.n_back),
    ("fig5a-errors", "Figure 5A. Errors to criterion", behaviour.errors_to_criterion),
    ("fig5b-obeying", "Figure 5B. Obeying feedback", behaviour.observed_obeying),
    ("latencies", "Latencies", behaviour.latencies),
)
_AFTER_BY_MODEL = (
    ("own-fits", "Each animal's own fit", parameters.own_fits),
    ("fig5c-hierarchical", "Figure 5C. Hierarchical fit", parameters.hierarchical),
    ("fig5d-virtual", "Figure 5D. Virtual subjects", virtual.virtual_subjects),
    ("fig5e-predicted", "Figure 5E. Predicted obeying", behaviour.predicted_obeying),
    ("necessity", "Necessity and sufficiency", virtual.necessity),
)


def run(study: Study) -> Iterator[Panel]:
    """Each panel, made or left out: those before surgery, then those after it."""
    cohort = ClarkeCohort(study)
    models = cohort.models  # first, so that a mistyped one costs no time
    yield make_panel("animals", "Animals and data", overview, cohort)
    figure_6: list[tuple[str, str, Callable[[Estimates], Content]]] = []
    for number, covariate in enumerate(parameters.covariates(study.subjects) or [None], 1):
        title = f"Figure 6. Correlations with {covariate or 'a covariate'}"
        make = partial(parameters.correlations, covariate=covariate)
        figure_6.append((f"fig6-covariate{number}", title, make))
    for period, plain, by_model in (
        (Period(cohort, BEFORE), _BEFORE, _BEFORE_BY_MODEL),
        (Period(cohort, cohort.last_period), _AFTER, (*_AFTER_BY_MODEL, *figure_6)),
    ):
        when = "" if period.name == WHOLE else f", {period.name}"
        for name, title, of_period in plain:
            yield make_panel(name, title + when, of_period, period)
        for number, model in enumerate(models, 1):
            estimates = Estimates(period, model)
            suffix = f"-model{number}" if number > 1 else ""
            for name, title, of_model in by_model:
                yield make_panel(
                    name + suffix, f"{title}{when} ({model.name})", of_model, estimates
                )
