"""Tables as labs keep them, and the ambiguous ones."""

import numpy as np
import pandas as pd
import pytest

from analysis.errors import InputError
from analysis.spreadsheet import as_text, write_csv
from analysis.table import find_column, read_trials, stimulus_rule, tidy

CORE = ["subject", "session", "block", "trial", "choice", "rewarded"]
CLEAN = """subject,session,block,trial,choice,outcome,rt_ms
007,9,1,1,a,1,200.5
007,9,1,2,b,0,310
007,10,1,1,b,1,190
NA,1,1,1,a,0,250
"""
NAMED = "left,right,choice,outcome\nx,y,x,1\ny,x,x,0\nx,y,y,1\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text.encode())
        return read_trials(tmp_path / name, **options)

    return read


def notes(trials):
    return "\n".join(trials.attrs["notes"])


def test_a_clean_table_keeps_its_order_and_its_subjects_as_text(read):
    assert read(CLEAN).to_dict("list") == {
        "subject": ["007", "007", "007", "NA"],
        "session": [9, 9, 10, 1],
        "block": [1, 1, 1, 1],
        "trial": [1, 2, 1, 1],
        "choice": ["a", "b", "b", "a"],
        "rewarded": [1, 0, 1, 0],
        "outcome": ["reward", "none", "reward", "none"],
        "rt_ms": [200.5, 310, 190, 250],
        "source_row": [1, 2, 3, 4],
        "result": ["completed"] * 4,
    }


SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": 'Choice and outcome by trial, "pilot\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "padding": CLEAN.replace(",", " , "),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "headers": CLEAN.replace("subject", "Subj ID").replace("outcome", "REWARD"),
    "label case": CLEAN.replace("1,1,b", "1,1, B"),
    "floats": CLEAN.replace("9,1,2,b,0", "9.0,1.0,2.0,b,0.0"),
    "wide digits": CLEAN.replace("007,9,1,2,b,0", "\uff10\uff107,\uff19,1,2,b,\uff10\uff0e0"),
    "totals": CLEAN + "Total,29,4,5,3,2,950.5\n",
    "header again": CLEAN.replace("NA,", CLEAN.splitlines()[0] + "\nNA,"),
    "missed": CLEAN + "NA,1,1,2,,,\nNA,1,1,3,NaN,0,\nNA,1,1,4,No response,0,\nTotal,,,,,2,\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_labs_save_it_reads_as_the_clean_one(read, form):
    pd.testing.assert_frame_equal(read(SAVED[form]), read(CLEAN))


def test_a_workbook_reads_as_the_clean_table(read, tmp_path):
    clean = read(CLEAN)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["pilot"]}).to_excel(book, sheet_name="notes")
        clean.drop(columns="rewarded").to_excel(book, startrow=2, startcol=1, index=False)
    pd.testing.assert_frame_equal(read_trials(tmp_path / "book.xlsx"), clean)


@pytest.mark.parametrize(
    ("good", "bad", "outcome"),
    [
        ("+1", "-1", "punishment"),
        ("25", "\u221225", "punishment"),
        ("TRUE", "false", "none"),
        ("Win", "Loss", "punishment"),
        ("Rewarded", "No reward", "none"),
        ("reward", "None", "none"),
        ("0,085", "0", "none"),
    ],
)
def test_outcome_codings_are_read_and_reported(read, good, bad, outcome):
    trials = read(f"choice;outcome\na;{good}\nb;{bad}\n;\nb;\n")
    assert trials[["rewarded", "outcome"]].to_numpy().tolist() == [[1, "reward"], [0, outcome]]
    assert "as reward" in notes(trials)
    assert "1 row left out" in notes(trials)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("choice,outcome\na,1\nb,2\na,1\n", "row 3: outcomes are coded 1 and 2"),
        ("title\n\nchoice,outcome\na,0\n\nb,5\nb,5\na,10\n", "row 8: outcomes are graded"),
        ("choice,outcome\na,0\nb,1\na,-999\n", "row 4: outcomes are graded"),
        ("choice,outcome\na,correct\n", "row 2: the outcome 'correct'"),
        ("choice,outcome\na,1\nb,\n", "row 3: a choice was made but there is no outcome"),
        ("choice,outcome\na,1\nb,1\nc,0\n", "row 4: the choice 'c' is never rewarded"),
        ("choice,outcome\n" + "a,1\nb,1\n" * 10 + "aa,1\n", "row 22: the choice 'aa'"),
        ("choice,outcome\na,1\n#N/A,1\n#REF!,1\n", "row 4: choice is '#REF!'"),
        ("left,centre,right,choice,outcome\na,b,b,a,1\n", "row 2: centre and right are both"),
        ("choice,outcome\n" + "".join(f"{i},1\n" for i in range(101)), "at most 100 options"),
        ("trial,choice,outcome\n1,a,0\n2,b,1\n1,a,1\n", "row 4: duplicate trial.*row 2"),
        ("trial,choice,outcome\n1,a,0\n10,b,1\n2,a,1\n", "row 4.*go backward"),
        ("subject,choice,outcome\nm,a,0\n,b,1\n", "row 3: subject is empty"),
        ("left,right,choice,outcome\na,b,c,1\n", "row 2: the choice 'c'"),
        ("left,right,side,choice,outcome\na,b,right,a,1\n", "row 2: side is 'right'"),
        ("choice,outcome,rewarded\na,1,0\n", "row 2: 'outcome' and 'rewarded' disagree"),
        ("choice,outcome,p_chosen\na,1,-3\n", "row 2.*not a probability"),
        ("choice,outcome\na,0,5\n", "row 2: there are more cells than headers"),
        ("choice,Choice ,outcome\na,b,1\n", "more than one column could be 'choice'"),
        ("result,choice,outcome\ncompleted,a,1\ndone,a,1\n", "row 3: the result 'done'"),
        ("block,choice,outcome\n1,a,1\nNaN,a,1\n", "row 3: block is empty"),
        ("block,choice,outcome\n#REF!,a,1\n" + "1,a,1\n" * 20, "row 2: block is '#REF!'"),
        ("subject,choice,outcome\nNaN,a,1\n" + "1,a,1\n" * 20, "row 2: subject is 'NaN'"),
        ("picked,outcome\na,1\n", "no 'choice' column.*picked.*--column choice="),
        ("choice,outcome\n,1\n", "no completed choices"),
        ("choice,outcome\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause_and_row(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_files_that_are_no_tables_are_refused(tmp_path):
    for name in ("picture.png", "broken.xlsx"):
        (tmp_path / name).write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\n")
    for name in ("picture.png", "broken.xlsx", "absent.csv", "absent.nwb"):
        with pytest.raises(InputError, match=r"Save it|Check the path"):
            read_trials(tmp_path / name)


def test_more_than_ten_million_rows_are_refused_unparsed(read):
    with pytest.raises(InputError, match="limit of 10,000,000 rows"):
        read("choice,outcome\n" + "?\n" * 10_000_001)


def test_columns_can_be_mapped_over_one_of_our_names(read):
    text = "Picked Cue,choice,Juice mL\na,left,1\nb,left,0\n"
    trials = read(text, columns={"choice": "picked cue", "Reward": "Juice mL"})
    assert trials["choice"].tolist() == ["a", "b"]
    assert trials["choice_as_given"].tolist() == ["left", "left"]
    with pytest.raises(InputError, match="our name comes first"):
        read(text, columns={"Picked Cue": "choice"})


def test_other_columns_pass_through_and_are_found_however_typed(read):
    trials = read("choice;outcome;Dose mg;cage;run\na;1;0,5;007;1_2\nb;0;1;12;3_4\n")
    assert trials[find_column(trials, "dose_MG")].tolist() == [0.5, 1]
    assert trials["cage"].tolist() == ["007", "12"]
    assert trials["run"].tolist() == ["1_2", "3_4"]


@pytest.mark.parametrize("cells", [("0.25", "1.43"), ("250", '"1,430"'), ("250", "1430")])
def test_reaction_times_become_milliseconds(read, cells):
    trials = read("choice,outcome,RT\na,1,{}\nb,0,{}\n".format(*cells))
    assert trials["rt_ms"].tolist() == pytest.approx([250, 1430])


def test_sides_and_probabilities_follow_from_what_was_on_offer(read):
    trials = read("left,right,p_left,p_right,choice,outcome\nx,y,80,20,R,1\ny,x,20,80,R,0\n")
    assert trials["choice"].tolist() == ["y", "x"]
    assert trials["side"].tolist() == ["right", "right"]
    assert trials["p_chosen"].tolist() == [0.2, 0.8]
    assert trials["p_unchosen"].tolist() == [0.8, 0.2]


def test_the_stimulus_rule_is_reported_and_an_override_lasts(read):
    assert stimulus_rule(read(CLEAN)) == "per-block"
    assert stimulus_rule(read(NAMED)) == "named"
    overridden = read(NAMED, stimuli="per-block")
    assert "per-block" in notes(overridden)
    joined = pd.concat([overridden, read(CLEAN, stimuli="per-block")])
    assert stimulus_rule(tidy(joined)) == "per-block"
    with pytest.raises(InputError, match="--stimuli"):
        tidy(pd.concat([read(NAMED), read(CLEAN)]))


def test_interleaved_subjects_keep_their_blocks_whole(read):
    trials = read("subject,choice,outcome\nm,a,1\nn,a,0\nm,b,0\nn,b,1\n")
    assert trials["subject"].tolist() == ["m", "m", "n", "n"]
    assert trials["trial"].tolist() == [1, 2, 1, 2]


def test_files_without_a_subject_are_one_subject_each_with_their_own_coding(tmp_path):
    (tmp_path / "Ann.csv").write_text("choice,outcome\na,1\nb,0\n")
    (tmp_path / "Bo.csv").write_text("Choice;Reward\n1;-25\n2;25\n")
    trials = read_trials(sorted(tmp_path.iterdir()))
    assert trials["subject"].tolist() == ["Ann", "Ann", "Bo", "Bo"]
    assert trials["rewarded"].tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("name", "count"),
    [("synthetic_trials.csv", 992), ("hbayesdm_prl.txt", 1800), ("macaque_trials.csv", 42480)],
)
def test_tidying_a_dataframe_matches_reading_its_file(reference_data, name, count):
    trials = read_trials(reference_data / name)
    raw = pd.read_csv(reference_data / name, sep="\t" if name.endswith("txt") else ",")
    assert len(trials) == count
    pd.testing.assert_frame_equal(tidy(raw)[CORE], trials[CORE])
    assert tidy(trials) is trials
    stripped = trials.copy()
    stripped.attrs = {}
    pd.testing.assert_frame_equal(tidy(stripped), trials)


def test_tidy_notices_what_was_done_to_a_tidy_table(read):
    trials = read(CLEAN)
    part = trials[trials["subject"] == "007"]
    assert tidy(part) is part
    with pytest.raises(InputError, match="duplicate trial"):
        tidy(pd.concat([trials, trials]))
    with pytest.raises(InputError, match="backward"):
        tidy(trials[::-1])
    with pytest.raises(InputError, match="disagree"):
        tidy(trials.assign(rewarded=1))
    three = tidy(
        trials.assign(
            subject="m",
            session=1,
            trial=range(4),
            choice=list("abcb"),
            outcome="reward",
            rewarded=1,
        )
    )
    assert three["option_3"].tolist() == ["c"] * 4
    with pytest.raises(InputError, match="no trials"):
        tidy(trials[:0])


def test_tidy_takes_the_types_that_notebooks_make():
    raw = pd.DataFrame(
        {
            "subject": pd.Categorical([7, 7, 7]),
            "choice": [1.0, np.nan, 2.0],
            "reward": [True, False, False],
        }
    )
    assert tidy(raw)[["subject", "choice", "rewarded"]].to_numpy().tolist() == [
        ["7", "1", 1],
        ["7", "2", 0],
    ]
    assert list(raw.columns) == ["subject", "choice", "reward"]


def test_text_that_looks_like_a_formula_is_written_as_text_and_read_back(read, tmp_path):
    assert [as_text(cell) for cell in ("=1+1", "@x", "-a", "-1.5", "a=b")] == [
        *("'=1+1", "'@x", "'-a", "-1.5", "a=b")
    ]
    trials = read("subject,choice,outcome,=note\n=cmd(),+a,1,-2\n")
    write_csv(trials, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "subject,session,block,trial,choice,rewarded,outcome,'=note,source_row,result",
        "'=cmd(),1,1,1,'+a,1,reward,-2,1,completed",
    ]
    assert read_trials(tmp_path / "out.csv")[CORE].equals(trials[CORE])
    with pytest.raises(InputError, match="Cannot write"):
        write_csv(trials, tmp_path / "absent" / "out.csv")
