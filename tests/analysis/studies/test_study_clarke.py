import math
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from typer.testing import CliRunner

from analysis.errors import InputError
from analysis.hierarchical import sampling
from analysis.models import MODELS
from analysis.pages import LeftOut
from analysis.studies import clarke
from analysis.studies.clarke import behaviour, parameters, ranking, virtual
from analysis.studies.clarke.cohort import (
    AFTER,
    BEFORE,
    WHOLE,
    ClarkeCohort,
    Estimates,
    Period,
    overview,
)
from analysis.studies.lagged import lagged
from rig.cli import app
from tests.helpers.clarke_cohort import CONTROL, cohort, marmoset, study_of

# The better stimulus is in capitals. The second day of A ends on a false punishment.
BY_HAND = [
    (1, 1, "A+ A- a+ a- A+"),
    (2, 1, "A+ A+ A+ A+ A-"),
    (3, 2, "b- b- B+ B+ b+"),
]


def by_hand(days=BY_HAND):
    rows = []
    for session, block, day in days:
        for letter, sign in day.split():
            pair = (f"good {letter.upper()}", f"bad {letter.upper()}")
            rows.append((session, block, *pair, 0.8, 0.2, pair[letter.islower()], int(sign == "+")))
    columns = ["session", "block", "left", "right", "p_left", "p_right", "choice", "outcome"]
    return pd.DataFrame(rows, columns=columns).assign(subject="m")


def period_of(trials, name=AFTER, **options):
    return Period(ClarkeCohort(study_of(trials, **options)), name)


def row_of(table, **where):
    (row,) = table[(table[list(where)] == pd.Series(where)).all(axis=1)].itertuples()
    return row


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(virtual, "RUNS", 4)
    monkeypatch.setattr(virtual, "MAX_SESSIONS", 5)
    monkeypatch.setattr(sampling, "EFFORTS", (sampling.Effort(20),))
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)


@pytest.fixture
def no_sampler(monkeypatch):
    monkeypatch.setattr(sampling, "find_spec", lambda name: None)


@pytest.fixture(scope="module")
def small():
    return cohort(0, animals=2, blocks=(3, 4, 5, 6), days=1)


def test_errors_include_the_last_session_and_leave_out_an_unfinished_discrimination():
    content = behaviour.errors_to_criterion(period_of(by_hand(), WHOLE))
    table = content.tables["Discriminations"]
    assert table[["sessions", "errors", "finished"]].values.tolist() == [
        [2, 2, True],
        [1, 3, False],
    ]
    assert set(content.data["value"]) == {2}
    assert "Not finished, and so left out: m D2" in content.warning.replace("'", "")


def test_a_short_perfect_session_does_not_finish_a_discrimination():
    days = [*BY_HAND, (4, 2, "B+ B+")]
    assert not ClarkeCohort(study_of(by_hand(days))).discriminations["finished"].iloc[-1]


def test_obeying_runs_across_days_but_not_discriminations():
    table = behaviour.obeying(period_of(by_hand(), WHOLE).trials).set_index("feedback")
    assert table[["obeyed", "trials"]].T.to_dict("list") == {
        "true reward": [7 / 8, 8],
        "false punishment": [1, 1],
        "false reward": [1, 1],
        "true punishment": [2 / 3, 3],
    }


def test_feedback_that_never_came_is_missing_and_not_zero():
    table = behaviour.obeying(period_of(by_hand([(1, 1, "A+ A+ a- A+")]), WHOLE).trials)
    assert set(table["feedback"]) == {"true reward", "true punishment"}


def test_an_animal_that_lacks_a_kind_of_feedback_is_left_out_of_the_tests_that_need_it(small):
    misleading = (small["rewarded"] == 1) & (small["p_chosen"] < 0.5)
    trials = small[~(misleading & (small["subject"] == "c1"))]
    tests = behaviour.observed_obeying(period_of(trials)).tables["Follow-up tests"]
    assert row_of(tests, feedback="reward", effect="group x veracity").n == 3
    assert row_of(tests, feedback="punishment", effect="group x veracity").n == 4


def test_a_correct_column_counts_only_if_it_follows_the_stimulus():
    trials = by_hand().drop(columns=["p_left", "p_right"])
    better = trials["choice"].str.startswith("good").map({True: "Yes", False: "no"})
    assert list(
        ClarkeCohort(study_of(trials.assign(correct=better))).discriminations["errors"]
    ) == [2, 3]
    with pytest.raises(LeftOut, match="which stimulus was better"):
        behaviour.errors_to_criterion(period_of(trials.assign(correct=trials["outcome"]), WHOLE))


def test_only_the_last_discrimination_before_surgery_is_fitted_however_phases_are_spelled(small):
    phases = {"before_surgery": "Pre-op", "after_surgery": "POST"}
    trials = small.assign(phase=small["phase"].map(phases))
    assert set(period_of(trials, BEFORE).trials["discrimination"]) == {"D4"}
    assert set(period_of(trials, AFTER).trials["discrimination"]) == {"D5", "D6"}


def test_a_table_that_may_mean_something_else_is_questioned(small):
    def warning(trials):
        return overview(ClarkeCohort(study_of(trials))).warning

    assert warning(small) == ""
    assert "160 trials with a phase" in warning(
        small.assign(phase=small["phase"].mask(small["block"] == 3, "recovery"))
    )
    assert "--stimuli named" in warning(by_hand().drop(columns=["left", "right"]))
    assert "several blocks" in warning(by_hand([(1, 1, "A+ a-"), (2, 2, "A+ a-")]))
    assert "better stimulus changes" in warning(by_hand().assign(p_right=[0.2, 0.9, 0.2] * 5))


def test_table_1_pools_bic_as_the_paper_does(small):
    table = ranking.table_1(period_of(small)).tables["Models"].set_index("model")
    assert len(table) == 33
    assert list(table["rank"]) == sorted(table["rank"])
    assert table.loc["Random", "BIC"] == pytest.approx(2 * 320 * math.log(2))
    excess = table["BIC"] - table["BIC, control"] - table["BIC, lesion"]
    assert excess.to_numpy() == pytest.approx(table["n_parameters"].to_numpy() * 4 * math.log(2))


def test_the_n_back_logit_agrees_with_an_ordinary_regression():
    trials = period_of(cohort(1, animals=1, blocks=(5, 6), days=3)).trials.query("subject == 'c1'")
    chose_a = trials["choice"].str.endswith("a") * 2 - 1
    past = pd.DataFrame({"outcome": chose_a * (2 * trials["rewarded"] - 1), "choice": chose_a})
    design = pd.concat([past.groupby(trials["block"]).shift(lag) for lag in (1, 2, 3)], axis=1)
    expected = sm.Logit((chose_a > 0).to_numpy(), design.fillna(0).to_numpy()).fit(disp=False).llf
    signed = np.hstack([each[:, :3] for each in lagged(trials, "stimulus")])
    assert ranking.logit_loglik(signed) == pytest.approx(expected, abs=1e-3)
    assert ranking.logit_loglik(np.ones((500, 2))) == pytest.approx(0, abs=0.1)


def test_planted_differences_are_found_after_surgery_and_not_before(no_sampler):
    lesion = CONTROL | {"tau_rp": 0.15, "c": 3.0, "d_lc": 0.1}
    trials = cohort(0, lesion, animals=6, spread=0.05, slower_ms=400, blocks=(4, 5, 6), days=4)
    before, after = period_of(trials, BEFORE), period_of(trials)
    pair = {"effect": "lesion - control"}
    obeying = [
        row_of(behaviour.observed_obeying(each).tables["Follow-up tests"], feedback=kind, **pair)
        for each, kind in ((before, "false punishment"), (after, "false punishment"))
    ]
    assert obeying[0].p > 0.05 > obeying[1].p
    assert obeying[1].estimate < 0
    latency = row_of(behaviour.latencies(after).tables["Tests"], **pair)
    assert latency.p < 0.01
    assert latency.estimate == pytest.approx(400, abs=150)

    estimates = Estimates(after, MODELS["Delta1C-LC"])
    tests = parameters.own_fits(estimates).tables["Tests"]
    assert row_of(tests, measure="c").estimate > 0 > row_of(tests, measure="d_lc").estimate
    assert row_of(tests, measure="c").p < 0.01
    drawn = behaviour.predicted_obeying(estimates).data
    means = drawn[drawn["subject"].isna()].pivot(
        index=["group", "level"], columns="measure", values="value"
    )
    assert (means["obeyed"] - means["predicted"]).abs().mean() < 0.04


def test_the_default_prior_keeps_a_difference_in_a_rate_that_the_papers_erases(monkeypatch):
    monkeypatch.setattr(sampling, "EFFORTS", (sampling.Effort(150, 0.8),))
    rng, animals = np.random.default_rng(0), []
    for number, rate in enumerate([0.05, 0.07, 0.09, 0.48, 0.5, 0.52]):
        truth = CONTROL | {"tau_rp": rate, "c": 0, "d_lc": 0}
        own = marmoset(truth, truth, rng, blocks=range(5, 9), days=5)
        animals.append(own.assign(subject=f"m{number}", group="lesion" if rate > 0.1 else "sham"))

    def found(**options):
        estimates = Estimates(period_of(pd.concat(animals), **options), MODELS["Delta1"])
        return row_of(estimates.posterior.differences, parameter="tau_rp").mean

    scaled, papers = found(), found(sd_prior="half-cauchy")
    assert scaled == pytest.approx(0.43, abs=0.15) and papers < scaled / 2


def test_a_planted_change_in_errors_to_criterion_is_found():
    trials = cohort(0, CONTROL | {"c": 1.0}, animals=4, blocks=(2, 4, 5, 6))
    tests = behaviour.errors_to_criterion(period_of(trials)).tables["Tests"]
    change = row_of(tests, measure="change", effect="lesion - control")
    assert change.estimate > 0
    assert change.p < 0.05


def test_with_nothing_planted_the_tests_keep_their_error_rate():
    pool = period_of(cohort(5, CONTROL, animals=30, spread=0.2, blocks=(5,), days=4))
    table, rng, p = behaviour.obeying(pool.trials), np.random.default_rng(0), []
    for _ in range(120):
        drawn = rng.choice(pool.groups.index, 6, replace=False)
        groups = table["subject"].map(dict(zip(drawn, "aaabbb", strict=True)))
        tests = pool.cohort.tests(
            table.assign(group=groups).dropna(), "obeyed", ["valence", "veracity"]
        )
        p += list(tests.loc[tests["effect"].str.startswith("group"), "p"])
    assert 0.02 < np.mean(np.array(p) < 0.05) < 0.09


def test_a_virtual_coin_flipper_is_censored_and_a_learner_is_not():
    flipper = virtual.play(MODELS["Random"], 100, {})
    assert flipper["censored"].all()
    assert flipper["errors"].mean() == pytest.approx(5 * 15, abs=2)
    assert flipper["obeyed"].mean() == pytest.approx(0.5, abs=0.05)
    learner = virtual.play(MODELS["Delta1S"], 100, {"tau_rp": 0.05, "beta": 50})
    assert not learner["censored"].any()
    assert learner["errors"].mean() < 8


def test_the_parameters_that_differ_are_necessary_and_sufficient(small, no_sampler, monkeypatch):
    monkeypatch.setattr(virtual, "RUNS", 60)
    means = pd.DataFrame([CONTROL, CONTROL | {"d_lc": 6.0}], ["control", "lesion"])
    monkeypatch.setattr(Estimates, "by_group", means)
    content = virtual.necessity(Estimates(period_of(small), MODELS["Delta1C-LC"]))
    shares = content.data.query("measure == 'errors'").set_index("varied")["percent_of_all"]
    assert shares.round().to_dict() == {
        "all": 100,
        "only reinforcement": 0,
        "only stimulus stickiness": 0,
        "only side stickiness": 100,
        "all but reinforcement": 100,
        "all but stimulus stickiness": 100,
        "all but side stickiness": 0,
    }
    assert "had not met the criterion after 5 sessions" in content.warning


def test_correlations_agree_with_scipy_and_with_a_regression_on_group():
    x, y = np.random.default_rng(0).normal(size=(2, 8)) + np.repeat([0, 3], 4)
    points, group = pd.DataFrame({"covariate": x, "value": y}), np.repeat([0, 1], 4)
    assert parameters.pearson(points, np.zeros(8)) == pytest.approx(tuple(stats.pearsonr(x, y)))
    regression = sm.OLS(y, np.column_stack([x, group, np.ones(8)])).fit()
    assert parameters.pearson(points, group)[1] == pytest.approx(regression.pvalues[0])


def test_the_command_makes_every_panel_and_flags_an_unreliable_fit(small, tmp_path):
    small.drop(columns="group").to_csv(tmp_path / "trials.csv", index=False)
    (tmp_path / "animals.csv").write_text(
        "subject,group,<b>$D2$,weight,sex\n"
        "l1,=ofc,3,1,f\nl2,=ofc,4,2 kg,m\nc1,sham,9,3,f\nc2,sham,,4,m"
    )
    files = [tmp_path / "trials.csv", "--subjects", tmp_path / "animals.csv", "--out", tmp_path]
    done = CliRunner().invoke(
        app, ["study", "clarke2014", *map(str, files)], catch_exceptions=False
    )
    assert done.exit_code == 0
    page = (tmp_path / "index.html").read_text("utf-8")
    assert page.count("Left out.") == 1
    assert "weight is &#39;2 kg&#39; for l2" in page
    assert "<b>" not in page
    assert page.count("This hierarchical fit is unreliable") == 2
    assert page.count("rests on a hierarchical fit that is unreliable") == 4
    figures = list(tmp_path.glob("*.svg"))
    assert len(figures) == 15
    assert all(len(pd.read_csv(figure.with_suffix(".csv"))) for figure in figures)
    assert set(pd.read_csv(tmp_path / "fig6-covariate1.correlations.csv")["n"]) == {3}
    assert "'=ofc - sham" in (tmp_path / "fig5c-hierarchical.differences.csv").read_text()


def made(trials, **options):
    with mock.patch("analysis.pages.panels.as_svg"):  # drawing is slow
        panels = list(clarke.run(study_of(trials, **options)))
    return {panel.name: panel.left_out or panel.content for panel in panels}


def test_a_table_with_no_phase_sides_or_groups_gets_what_it_can(small):
    contents = made(small[["subject", "block", "choice", "outcome"]].query("block > 4"))
    assert [name for name, content in contents.items() if not isinstance(content, str)] == [
        *("animals", "table1", "exceedance", "n-back", "fig5b-obeying", "own-fits"),
        *("fig5c-hierarchical", "fig5d-virtual", "fig5e-predicted"),
    ]
    assert "Delta1C stands in" in contents["animals"].caption
    assert "Left out Delta1C-LC" in contents["table1"].warning


def test_without_the_sampler_the_rest_is_made_from_each_animals_own_fit(small, no_sampler):
    contents = made(small.query("block == 5"), models=("FeedbackRL", "Random"))
    assert "bayes extra" in contents["fig5c-hierarchical"]
    assert "own MAP fit of FeedbackRL" in contents["necessity"].caption
    assert "no parameters" in contents["fig5c-hierarchical-model2"]
    assert "No trial is from before surgery" in contents["fig4b-obeying"]
    assert len(contents["table1"].tables["Models"]) == 34


@pytest.mark.parametrize(
    ("model", "message"), [("Delta1C-LC", "side"), ("Delta1CLC", "Did you mean"), ("all", "family")]
)
def test_an_unusable_model_is_refused_before_any_work(small, model, message):
    study = study_of(small[["subject", "block", "session", "choice", "outcome"]], models=(model,))
    with pytest.raises(InputError, match=message):
        next(clarke.run(study))
