"""Self-contained HTML pages of figures and tables, for studies and session reports.

A page is a list of panels. Each is made by a function that returns `Content`, or raises `LeftOut`
when its data are missing:

    def accuracy(trials) -> Content:
        figure, (axes,) = new_figure()
        ...
        return Content("What is shown, and how.", figure=figure, data=plotted)

    write_folder(folder, "A title", [make_panel("accuracy", "Accuracy", accuracy, trials)])
"""

from analysis.pages.page import render_page, write_folder, write_html
from analysis.pages.panels import Content, Hyperlink, LeftOut, Panel, Tables, make_panel, require
from analysis.pages.style import GREY, PALETTE, facets, label_ticks, look, new_figure, quick_figure
