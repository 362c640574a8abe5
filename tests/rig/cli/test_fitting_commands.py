import io
import sys

import pandas as pd
import pytest

import analysis
from analysis.live import refit
from rig.cli import main
from tests.analysis.table.test_lab_tables import RIGHT
from tests.helpers.players import MONKEY, play, play_two_step, play_with_laser


@pytest.fixture
def session(tmp_path):
    (tmp_path / "session.json").write_text("{}")
    play(blocks=3, length=40).assign(result="completed").to_csv(
        tmp_path / "trials.csv", index=False
    )
    return tmp_path


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command in this process, and give what it printed or the message it ended with."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["choicerig", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or capsys.readouterr().out

    return run


def table(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def test_fit_by_map_gives_exactly_the_live_numbers(run, session):
    live = refit(pd.read_csv(session / "trials.csv"), ["FeedbackRL"])
    assert table(run("fit", session, "--method", "map")).to_dict("records") == live.rows


def test_fit_passes_every_setting_on(run, session):
    printed = run(
        *("fit", session, "--by", "subject, Block", "--method", "map", "--bound", "beta=1,8"),
        *("--prior", "beta=gamma(2,3)", "--start-value", "0", "--no-carry-over", "--starts", "4"),
    )
    expected = analysis.fit(
        analysis.read_trials(session),
        by=["subject", "block"],
        method="map",
        bounds={"beta": (1, 8)},
        priors={"beta": "gamma(2,3)"},
        start_value=0,
        carry_over=False,
        starts=4,
        intervals=True,
    )
    assert table(printed).to_dict("records") == expected.to_dict("records")


@pytest.mark.parametrize(
    "at", ["alpha_pos=0.6 alpha_neg=0.3 beta=5", "beta = 5, alpha_pos=.6,alpha_neg=0.3"]
)
def test_at_scores_the_given_parameters(run, session, at):
    expected = analysis.fit(analysis.read_trials(session), at=MONKEY)
    assert table(run("fit", session, "--at", at)).to_dict("records") == expected.to_dict("records")


def test_a_terminal_gets_a_view_for_reading(run, session, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    lines = run("fit", session, "--model", "costa2016").splitlines()
    assert lines[0].startswith("subject m0, FeedbackRL (ml): 120 trials, loglik -")
    assert sum("(95%: " in line for line in lines) == 11


def test_reversals_and_compare_write_their_tables(run, session):
    out = session / "out.csv"
    run("reversals", session, "--out", out)
    assert out.read_text().startswith("subject,session,block,outcome_evidence,choice_evidence,")
    printed = run("compare", session, "--model", "costa2016", "--cells", "phases", "--out", out)
    ranking = pd.read_csv(out)
    assert [line.split()[1] for line in printed.splitlines()[1:]] == list(ranking["model"])
    assert list(ranking["share_won"]) == [1, 0, 0, 0]


@pytest.mark.parametrize("command", ["fit", "compare", "predict", "reversals"])
def test_an_output_never_replaces_an_input(run, session, command):
    trials = session / "trials.csv"
    before = trials.read_bytes()
    elsewhere = session / "lab" / "mine.csv"
    elsewhere.parent.mkdir()
    elsewhere.write_bytes(before)
    assert "would overwrite" in run(command, session, "--out", trials)
    assert "would overwrite" in run(command, session, "--out", session / "session.json")
    assert "would overwrite" in run(command, elsewhere, "--out", elsewhere)
    assert trials.read_bytes() == elsewhere.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "FeedbakRL"], "Did you mean FeedbackRL?"),
        (["--at", "alpha_pos=0,6 alpha_neg=0,3 beta=5"], "Cannot read 'alpha_pos=0,6'"),
        (["--at", "beta=1 beta=2"], "gives beta twice"),
        (["--bound", "beta=20"], "like --bound beta=0,20"),
        (["--cells", "phases", "--by", "block"], "Leave out --by"),
        (["--out", "no/such/folder/fits.csv"], "a folder that exists"),
        (["--vary", "beta"], "like --vary alpha=condition"),
        (["--hierarchical"], "needs several subjects"),
        (["--hierarchical", "--by", "block"], "leave out --by"),
        (["--sd-prior", "half-cauchy"], "--sd-prior is for --hierarchical"),
    ],
)
def test_a_mistake_ends_with_one_message(run, session, arguments, message):
    assert message in run("fit", session, *arguments)


@pytest.mark.parametrize("name", RIGHT)
def test_each_labs_table_gives_its_right_likelihood(run, reference_data, name):
    options, right = RIGHT[name]
    model = ("--model", "RescorlaWagner", "--at", "alpha=0.3 beta=5")
    fits = table(run("fit", reference_data / "tables" / name, *options.split(), *model))
    assert list(zip(fits["n_trials"], fits["loglik"].round(4), strict=True)) == right


def test_predict_gives_the_sources_own_rows(run, reference_data):
    predicted = table(run("predict", reference_data / "tables" / "missed_rows.csv"))
    assert len(predicted) == 12
    assert list(predicted.index[predicted["p_choice"] == ""] + 1) == [1, 4]


def test_predict_takes_its_model_and_settings_from_a_saved_fit(run, tmp_path):
    trials, fits = tmp_path / "lab.csv", tmp_path / "fits.csv"
    play_with_laser(0, length=100).replace("laser", "5 mW, left").to_csv(trials, index=False)
    options = ("--model", "RescorlaWagner", "--vary", "alpha=cond", "--start-value", "0")
    run("fit", trials, *options, "--fix", "beta=4", "--out", fits)
    (row,) = pd.read_csv(fits).to_dict("records")
    at = " ".join(f"{name}={row[name]}" for name in ("alpha[5 mW, left]", "alpha[sham]", "beta"))
    for given in (("--fits", fits), (*options, "--at", at), (*options, "--fix", "beta=4")):
        predicted = table(run("predict", trials, *given))
        assert predicted["log_p_choice"].sum() == pytest.approx(row["loglik"])
    assert "would overwrite" in run("predict", trials, "--fits", fits, "--out", fits)
    assert "not a table of fits" in run("predict", trials, "--fits", trials)


def test_compare_writes_a_page_on_which_the_planner_is_found_and_recovered(run, tmp_path):
    trials, out = tmp_path / "lab.csv", tmp_path / "page"
    played = play_two_step({"alpha": 0.5, "beta": 10, "w": 0.9, "stick": 0}, 300)
    played.assign(subject="<b>m1").to_csv(trials, index=False)
    run("compare", trials, "--model", "two-step", "--model", "Random", "--out", out, "--jobs", 1)
    page = (out / "index.html").read_text("utf-8")
    assert page.count("<img") == 4 and "&lt;b&gt;m1" in page and "<b>m1" not in page
    assert list(pd.read_csv(out / "ranking.csv")["model"]) == ["TwoStep", "Random"]
    rates = pd.read_csv(out / "recovery.csv").query("parameter == 'beta'")
    assert rates["true"].corr(rates["recovered"], method="spearman") > 0.6
    repeats = pd.read_csv(out / "choices.csv").query(
        "measure == 'Repeats after a reward' and x == 1"
    )
    real, planner, coin = repeats["mean"]
    assert abs(planner - real) < 0.1 < real - coin and coin == pytest.approx(0.5, abs=0.03)


def test_a_repeated_by_or_at_adds_to_the_first(run, session):
    apart = ("--by", "subject", "--by", "block", "--at", "alpha=0.3", "--at", "beta=4")
    together = ("--by", "subject,block", "--at", "alpha=0.3 beta=4")
    for command in ("fit", "predict"):
        start = (command, session, "--model", "RescorlaWagner")
        assert run(*start, *apart) == run(*start, *together)


def test_predict_asks_for_the_file_of_a_fitted_model_that_is_not_built_in(run, tmp_path):
    trials, fits = tmp_path / "lab.csv", tmp_path / "fits.csv"
    play_two_step({"alpha": 0.5, "beta": 10, "w": 0.9, "stick": 0}, 50).to_csv(trials, index=False)
    for others in ((), ("--model", "Random")):
        run("fit", trials, "--model", "two-step", *others, "--out", fits)
        assert "the same --model that you gave fit" in run("predict", trials, "--fits", fits)
    assert len(table(run("predict", trials, "--fits", fits, "--model", "two-step"))) == 50
