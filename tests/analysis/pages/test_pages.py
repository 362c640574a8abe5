import xml.etree.ElementTree as ET

import pandas as pd
import pytest

from analysis.errors import InputError
from analysis.pages import Content, make_panel, new_figure, require, write_folder

TYPED = "=<b>$\\nope$ \u733f</b>"
DATA = pd.DataFrame({"group": [TYPED], "mean": [0.5]})


def plot():
    figure, (axes,) = new_figure()
    axes.plot([0, 1], label=TYPED)
    return Content(TYPED, figure, DATA, {"Means": DATA})


def test_typed_text_stays_text_in_the_page_the_figure_and_the_csv(tmp_path):
    page = write_folder(tmp_path, TYPED, [make_panel("a", TYPED, plot)], notes=[TYPED])
    html = page.read_text("utf-8")
    assert "<b>" not in html
    assert "&lt;b&gt;" in html
    assert html.count("src=") == html.count('src="data:image/svg+xml') == 1
    assert TYPED in ET.parse(tmp_path / "a.svg").getroot().itertext()
    assert pd.read_csv(tmp_path / "a.csv")["group"][0] == f"'{TYPED}"


def test_a_panel_left_out_is_named_and_only_its_own_old_files_go(tmp_path):
    write_folder(tmp_path, "Study", [make_panel("a", "Speed", plot)])
    (tmp_path / "a.mine.csv").write_text("kept")
    page = write_folder(tmp_path, "Study", [make_panel("a", "Speed", lambda: require(DATA, "rt"))])
    assert "Left out. The data have no rt." in page.read_text("utf-8")
    assert [path.name for path in tmp_path.glob("a.*")] == ["a.mine.csv"]


def test_an_input_is_never_written_over(tmp_path):
    (tmp_path / "a.csv").write_text("trials")
    with pytest.raises(InputError, match="would replace"):
        write_folder(tmp_path, "Study", [make_panel("a", "A", plot)], inputs=[tmp_path / "a.csv"])
    assert (tmp_path / "a.csv").read_text() == "trials"
