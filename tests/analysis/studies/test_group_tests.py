from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import AnovaRM, anova_lm

from analysis.errors import InputError
from analysis.studies.stats import group_tests, one_sample_tests
from analysis.table.subjects import read_subjects


def measurements(sizes, sessions=4, seed=0):
    """Noise, with an offset for each animal and no effect of anything else."""
    rng = np.random.default_rng(seed)
    rows = [
        (group, f"{group}{animal}", session, schedule, phase, offset + rng.normal())
        for group, size in sizes.items()
        for animal, offset in enumerate(rng.normal(size=size))
        for session, schedule, phase in product(range(sessions + animal), "xyz", "ar")
    ]
    return pd.DataFrame(rows, columns=["group", "subject", "session", "schedule", "phase", "v"])


def test_the_anova_by_animal_is_that_of_the_animals_means():
    data = measurements({"c": 4, "a": 4, "s": 3})
    tests = group_tests(data, "v", ["phase"]).set_index(["unit", "effect"]).loc["animal"]
    cells = data.groupby(["group", "subject", "phase"])["v"].mean().unstack()
    for effect, values in (("group", cells.mean(axis=1)), ("group x phase", cells.a - cells.r)):
        expected = stats.f_oneway(*(members for _, members in values.groupby("group")))
        assert tests.loc[effect, ["statistic", "p"]].tolist() == pytest.approx(list(expected))
    means = cells.mean(axis=1).reset_index(name="v")
    pairs = ols("v ~ C(group, Treatment('c'))", means).fit()
    assert tests.loc["a - c", ["estimate", "statistic", "p"]].tolist() == pytest.approx(
        [pairs.params.iloc[1], pairs.tvalues.iloc[1], pairs.pvalues.iloc[1]]
    )


def test_effect_sizes_and_intervals_are_the_textbook_ones():
    data = measurements({"c": 5, "a": 4})
    anova, pair = group_tests(data, "v", by_session=False).itertuples()
    c, a = (data[data["group"] == g].groupby("subject")["v"].mean() for g in "ca")
    expected = stats.ttest_ind(a, c)
    assert (pair.ci95_low, pair.ci95_high) == pytest.approx(tuple(expected.confidence_interval()))
    pooled_sd = np.sqrt((4 * c.var() + 3 * a.var()) / 7)
    assert pair.effect_size == pytest.approx((a.mean() - c.mean()) / pooled_sd)
    assert anova.effect_size == pytest.approx(expected.statistic**2 / (expected.statistic**2 + 7))
    assert one_sample_tests(data, "v")["effect_size"][0] == pytest.approx(c.mean() / c.std())


def test_within_effects_match_statsmodels():
    data = measurements({"c": 6})
    tests = group_tests(data, "v", ["schedule", "phase"], by_session=False)
    expected = AnovaRM(data, "v", "subject", ["schedule", "phase"], aggregate_func="mean").fit()
    assert tests["statistic"].tolist() == pytest.approx(expected.anova_table["F Value"].tolist())
    assert 1 <= tests["df1"][0] < 2


def test_the_anova_by_session_has_animals_as_fixed_effects_within_groups():
    data = measurements({"c": 2, "a": 2})
    sessions = data.groupby(["group", "subject", "session"])["v"].mean().reset_index()
    sessions["nth"] = sessions["subject"].str[1]
    expected = anova_lm(ols("v ~ C(group, Sum) * C(nth, Sum)", sessions).fit(), typ=3)
    found = group_tests(data, "v").query("unit == 'session'").iloc[0]
    assert [found.statistic, found.p] == pytest.approx(
        expected.loc["C(group, Sum)", ["F", "PR(>F)"]].tolist()
    )


def test_a_session_that_lacks_a_cell_does_not_bias_its_animal():
    data = measurements({"c": 3, "a": 3})
    data = data.assign(v=data["v"] / 100 + (data["schedule"] == "x"))
    lacking = (data["group"] == "a") & (data["schedule"] == "x") & (data["session"] > 1)
    tests = group_tests(data[~lacking], "v", ["schedule"])
    assert tests["estimate"].abs().max() < 0.05


def test_data_that_support_no_test_give_no_rows():
    data = measurements({"c": 1, "a": 1})
    assert set(group_tests(data, "v", ["phase"])["unit"]) == {"session"}
    assert group_tests(data.assign(v=1.0), "v", ["phase"]).empty
    assert group_tests(data.assign(v=np.nan), "v", ["phase"]).empty
    assert one_sample_tests(data, "v").empty


TRIALS = pd.DataFrame({"subject": ["007", "Bo", "NA"]})


@pytest.mark.parametrize("typed", ["lesion.", "LESION ", "\uff4cesion"])
def test_a_slip_in_typing_a_group_makes_no_new_group(tmp_path, typed):
    table = f"subject,group\n007,control\nBo,lesion\nNA,{typed}\n"
    (tmp_path / "s.csv").write_text(table, encoding="utf-8")
    groups = read_subjects(tmp_path / "s.csv", TRIALS)["group"]
    assert groups.tolist() == ["control", "lesion", "lesion"]


def test_the_subjects_table_gives_groups_with_the_controls_first(tmp_path):
    text = "Our animals\nAnimal ID;Group;5-HT\nbo ;OFC;1,5\n007;Control;2\nNA;ofc;\nother;x;1\n"
    (tmp_path / "s.csv").write_text(text)
    subjects = read_subjects(tmp_path / "s.csv", TRIALS)
    assert list(subjects["group"].items()) == [("007", "Control"), ("Bo", "OFC"), ("NA", "OFC")]
    assert subjects["5-HT"].tolist() == pytest.approx([2, 1.5, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,group\n7,a\nBo,a\nNA,b\n", "no row for 007. It lists 7, Bo, NA"),
        ("subject,group\n007,a\nBo,a\nNA,b\nBo,b\n", "row 5: Bo is listed twice"),
        ("subject,group\n007,a\nBo,\nNA,b\n", "row 3: the group is empty"),
        ("subject,weight\n007,1\n", "no 'group' column"),
        ("subject,group,group\n007,a,b\n", "same header"),
    ],
)
def test_a_faulty_subjects_table_is_refused(tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_subjects(tmp_path / "s.csv", TRIALS)
