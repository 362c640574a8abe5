"""Table 1 and the behaviour in Figures 4 to 6 of Clarke et al. 2014.

See docs/guides/study-clarke2014.md.
"""

from collections.abc import Callable, Iterator
from functools import partial

from analysis.pages import Content, Panel, make_panel
from analysis.studies.clarke import behaviour, parameters, ranking, virtual
from analysis.studies.clarke.cohort import ClarkeCohort, Estimates, Period, overview
from analysis.studies.clarke.discriminations import AFTER, BEFORE, WHOLE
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
    return (make_panel(*each) for each in contents(ClarkeCohort(study)))


def contents(cohort: ClarkeCohort) -> Iterator[tuple[str, str, Callable[[], Content]]]:
    models = cohort.models  # first, so that a mistyped one costs no time
    yield "animals", "Animals and data", partial(overview, cohort)
    before, after = Period(cohort, BEFORE), Period(cohort, AFTER if cohort.has_surgery else WHOLE)
    figure_6: list[tuple[str, str, Callable[[Estimates], Content]]] = []
    for number, covariate in enumerate(parameters.covariates(cohort.study.subjects) or [None], 1):
        title = f"Figure 6. Correlations with {covariate or 'a covariate'}"
        make = partial(parameters.correlations, covariate=covariate)
        figure_6.append((f"fig6-covariate{number}", title, make))
    for period, plain, by_model in (
        (before, _BEFORE, _BEFORE_BY_MODEL),
        (after, _AFTER, (*_AFTER_BY_MODEL, *figure_6)),
    ):
        when = "" if period.name == WHOLE else f", {period.name}"
        for name, title, of_period in plain:
            yield name, title + when, partial(of_period, period)
        for number, model in enumerate(models, 1):
            estimates = Estimates(period, model)
            suffix = f"-model{number}" if number > 1 else ""
            for name, title, of_model in by_model:
                yield name + suffix, f"{title}{when} ({model.name})", partial(of_model, estimates)
