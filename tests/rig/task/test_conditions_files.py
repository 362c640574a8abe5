import csv
import datetime
import io
import zipfile
from random import Random

import openpyxl
import pytest

from rig.errors import UserError
from rig.task.files import TaskFiles

HEADER = "Condition\tFrequency\t\tBlock\tTiming File\t\tTaskObject#1\tTaskObject#2\r\n"


def read(folder, text):
    (folder / "c.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return TaskFiles(folder).table("c.txt")


def read_book(folder, *sheets, merged=(), stored=None, hidden=()):
    """`stored` is the result to store for its formula, as a spreadsheet would."""
    book, saved = openpyxl.Workbook(write_only=False), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet() if number else book.active
        sheet.sheet_state = "hidden" if number in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(folder / "c.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode()
            if stored is not None:
                kind = ' t="str"' if isinstance(stored, str) else ""
                xml = xml.replace("><f>", f"{kind}><f>").replace("<v />", "<v></v>")
                xml = xml.replace("<v/>", "<v></v>").replace("<v></v>", f"<v>{stored}</v>")
            new.writestr(name, xml)
    return TaskFiles(folder).table("c.xlsx")


def typed(rows):
    """So that 1, 1.0 and True differ."""
    return repr([dict(getattr(row, "cells", row)) for row in rows])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1st_cue,2nd_cue\na,b\n", [{"1st_cue": "a", "2nd_cue": "b"}]),
        ("cue,%coh,side\na,high,left\n", [{"cue": "a", "%coh": "high", "side": "left"}]),
        ("cue,side,\na,left,note\n", [{"cue": "a", "side": "left"}]),
        (",cue\nfirst,a\n", [{"cue": "a"}]),
        ("cue\nred circle\nblue square\n", [{"cue": "red circle"}, {"cue": "blue square"}]),
        ("a,b\n1,2\na,b\n3,4\n", [{"a": 1, "b": 2}, {"a": 3, "b": 4}]),
        ("Pilot,\n,\na,b\n1,x;y\n", [{"a": 1, "b": "x;y"}]),
        ("a\tb\tc\n1\t\t3\n", [{"a": 1, "b": None, "c": 3}]),
        ("id\n1.1\n1.10\n0.20\n", [{"id": 1.1}, {"id": "1.10"}, {"id": 0.2}]),
        ('seed,pair\n9007199254740993,"1,2"\n', [{"seed": 2**53 + 1, "pair": "1,2"}]),
        ("ml;laser\n0,5;WAHR\n1;FALSCH\n", [{"ml": 0.5, "laser": True}, {"ml": 1, "laser": False}]),
        ("laser\nVRAI\nFAUX\n", [{"laser": True}, {"laser": False}]),
        ("coh\n0.5\ncatch\n", [{"coh": 0.5}, {"coh": "catch"}]),
        ("cue\nred\xa0star\n", [{"cue": "red star"}]),
        ("to\nN\nS\n", [{"to": "N"}, {"to": "S"}]),
    ],
)
def test_a_table_gives_the_rows_that_were_meant(tmp_path, text, rows):
    assert typed(read(tmp_path, text)) == typed(rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n,laser\n1,yes\n2,no\n", "row 3: laser is 'no'.*1 and 0"),
        ("n,laser\n1,blue\n2,Off\n", "row 3: laser is 'Off'"),
        ("n,laser\n1,Y\n2,N\n", "row 2: laser is 'Y'"),
        ("n;laser\n1;TOSI\n2;EPÄTOSI\n", "row 3: laser is 'EPÄTOSI'"),
        ("n,laser\n1,TRUE\n2,#N/A\n", "row 3: laser is '#N/A'"),
        ("n;ml\n1;#NV\n", "row 2: ml is '#NV'"),
        ("n,laser\n1,TRUE\n2,FLASE\n", "row 3: laser is 'FLASE'"),
        ("n,laser\n1,1\n2,0\n3,-\n", "row 4: laser is '-'"),
        ("ml\n0.1\nn/a\n", "row 3: ml is 'n/a', which is not clearly a number"),
        *((f"n,mw\n1,5\n2,{none}\n", f"row 3: mw is '{none}'") for none in ("-", "NA", "None")),
        ("ml\n0.1\nabout 0.2\n", "row 3: ml is 'about 0.2'"),
        ("n\tml\n1\t0,15\n", "row 2: ml is '0,15'"),
        ("n;hz\n1;1.250\n", "row 2: hz is '1.250'"),
        ('n,hz\n1,"1,250.5"\n', "row 2: hz is '1,250.5'"),
        ("n,ml\n1,0,5\n", "row 2 has 3 cells under 2 headers"),
        ("cue,cue\na,b\n", "two columns named 'cue'"),
        ("Look,,Pay,\ncue,x,ml,line\na,1,2,b\n", "row 1 must name the columns"),
        ("1,2\n3,4\n", "row 1 must name the columns"),
        ('a,b\n1,"x\n2,y\n', "quote"),
        ("label,frequency\na,1\nb,2\nTotal,3\n", "row 4 is a row of totals"),
        ("a,b\n", "no conditions"),
        ("", "no conditions"),
        ("cue\ncafé\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_by_its_cell(tmp_path, text, message):
    with pytest.raises(UserError, match=f"c.txt.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("#REF!", "spreadsheet's error"),
        ("#DIV/0!", "spreadsheet's error"),
        ("#N/A", "spreadsheet's error"),
        ("=A2/10", "formula with no stored result"),
        (datetime.date(2027, 1, 2), "date"),
        (None, "merged"),
    ],
)
def test_a_workbook_cell_with_no_value_is_refused(tmp_path, cell, message):
    with pytest.raises(UserError, match=f"c.xlsx, row 3: ml .*{message}"):
        rows = [["n", "ml"], [1, 0.1], [2, cell]]
        read_book(tmp_path, rows, merged=[] if cell else ["B2:B3"])


@pytest.mark.parametrize(("stored", "value"), [(0.1, 0.1), ("", None)])
def test_a_formula_gives_its_stored_result(tmp_path, stored, value):
    rows = [["Pilot"], ["ml", "id", "n"], ["=1/10", "1.10", 1]]
    found = read_book(tmp_path, rows, merged=["A1:B1"], stored=stored)
    assert typed(found) == typed([{"ml": value, "id": "1.10", "n": 1}])


def test_a_workbook_may_have_notes_but_not_two_tables(tmp_path):
    table = [["x", "y"], [1, 2]]
    assert read_book(tmp_path, [["Notes"], ["Pilot"]], table, [])[0].cells == {"x": 1, "y": 2}
    wider = [["x", "y", "z"], [7, 8, 9]]
    with pytest.raises(UserError, match=r"several sheets.*Hide"):
        read_book(tmp_path, table, wider)
    assert read_book(tmp_path, table, wider, hidden=[1])[0].cells == {"x": 1, "y": 2}


def test_a_stray_cell_in_a_sheets_far_corner_is_refused_at_once(tmp_path):
    book = openpyxl.Workbook()
    book.active["XFD1048576"] = " "
    book.save(tmp_path / "c.xlsx")
    with pytest.raises(UserError, match="spans over"):
        TaskFiles(tmp_path).table("c.xlsx")


def test_monkeylogics_repeated_tabs_are_one_separator(tmp_path):
    lines = '1\t\t3\t1 2\tdms\tfix(0,0)\t\t"pic(A,-4,0)"\t\r\n\r\n2\t1\t2\t\t\tdms\tfix(0,0)\r\n'
    first, second = read(tmp_path, HEADER + lines)
    assert list(first.cells.values()) == [1, 3, "1 2", "dms", "fix(0,0)", "pic(A,-4,0)"]
    assert list(second.cells.values()) == [2, 1, 2, "dms", "fix(0,0)", None]
    assert (first.frequency, second.place) == (3, "c.txt, row 4")


@pytest.mark.parametrize("line", ["1\t\t1\tdms\tfix(0,0)", "1\t1\t1\t2\tdms\tfix(0,0)\tpic(A,0,0)"])
def test_a_monkeylogic_row_whose_cells_do_not_line_up_is_refused(tmp_path, line):
    with pytest.raises(UserError, match=r"row 2 has \d cells under 6 headers"):
        read(tmp_path, HEADER + line)


NAMES = ["cue", "1st_cue", "%coh", "x (deg)", "größe", "a, b", "猿", "#"]
LABELS = [
    "red circle",
    "a,b",
    "a;b",
    'the "big" one',
    "two\nlines",
    "007",
    "NA",
    "é",
    "1_0",
    "#fff",
]
KINDS = [
    lambda random: random.randint(-999, 10 ** random.randint(1, 14)),
    lambda random: random.randint(-999, 999) + random.choice([0.5, 0.25, 0.0625]),
    lambda random: random.random() < 0.5,
    lambda random: random.choice(LABELS),
]


@pytest.mark.parametrize("form", [",", ";", "\t", "xlsx"])
def test_random_tables_read_back_as_they_were_written(tmp_path, form):
    for seed in range(25 if form == "xlsx" else 200):
        random = Random(seed)
        kinds = {name: random.choice(KINDS) for name in random.sample(NAMES, random.randint(2, 5))}
        rows = [{k: kinds[k](random) for k in kinds} for _ in range(random.randint(1, 6))]
        random.choice(rows)[random.choice([*kinds])] = None
        grid = [[*kinds], *([*row.values()] for row in rows)]
        grid.insert(random.randint(0, len(grid)), [])
        grid[:0] = [["My conditions"]] * (len(rows) > 1 and random.random() < 0.5)
        if form == "xlsx":
            found = read_book(tmp_path, grid)
        else:
            if form == ";":
                grid = [
                    [str(c).replace(".", ",") if type(c) is float else c for c in r] for r in grid
                ]
            text = io.StringIO(random.choice(["", "\ufeff"]))
            text.read()
            quoting = random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
            csv.writer(text, delimiter=form, quoting=quoting).writerows(grid)
            found = read(tmp_path, text.getvalue())
        assert typed(found) == typed(rows), seed
