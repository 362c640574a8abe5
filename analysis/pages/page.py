"""Writing panels as a page, and as a vector file and CSV files each."""

import base64
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from analysis.errors import InputError
from analysis.outputs import check_output
from analysis.pages.panels import Hyperlink, Panel
from analysis.spreadsheet import write_csv

_MANIFEST = ".choicerig-files"


def write_html(path: Path, html: str) -> None:
    """Write a page, unless that would replace a record."""
    check_output(path)
    try:
        path.write_bytes(html.encode())
    except OSError as error:
        raise _cannot_write(path, error) from None


def render_page(
    title: str, panels: Sequence[Panel], *, notes: Iterable[str] = (), banner: str = ""
) -> str:
    """HTML that needs no other file. `banner` is shown first, as for simulated data."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["base64"] = lambda svg: base64.b64encode(svg).decode()
    environment.filters["shown"] = _shown
    environment.filters["prose"] = _with_code
    environment.tests["numeric"] = pd.api.types.is_numeric_dtype
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(title=title, panels=panels, notes=list(notes), banner=banner)


def write_folder(
    folder: Path,
    title: str,
    panels: Sequence[Panel],
    *,
    notes: Iterable[str] = (),
    banner: str = "",
    inputs: Iterable[Path] = (),
) -> Path:
    """Write index.html, and each panel's NAME.svg, NAME.csv and NAME.TABLE.csv. Return the page."""
    page = folder / "index.html"
    outputs: dict[Path, bytes | pd.DataFrame] = {}
    for panel in panels:
        if panel.svg:
            outputs[folder / f"{panel.name}.svg"] = panel.svg
        if panel.content.data is not None:
            outputs[folder / f"{panel.name}.csv"] = panel.content.data
        for heading, table in panel.content.tables.items():
            if table is panel.content.data:
                continue
            slug = re.sub(r"[^a-z0-9]+", "-", heading.lower()).strip("-")[:60]
            while (path := folder / f"{panel.name}.{slug}.csv") in outputs:
                slug += "-"
            outputs[path] = table
    for path in outputs:
        check_output(path)
    manifest = folder / _MANIFEST
    try:
        # An earlier run's figure must not pass for this run's. Only our own files are removed.
        earlier = manifest.read_text("utf-8").splitlines() if manifest.exists() else []
        stale = [path for path in folder.glob("*") if path.name in earlier]
        for given in inputs:
            if any(path.exists() and path.samefile(given) for path in (page, *outputs, *stale)):
                raise InputError(f"Writing to {folder} would replace {given}. Choose another.")
        folder.mkdir(parents=True, exist_ok=True)
        for path in stale:
            path.unlink()
        manifest.write_text("\n".join(path.name for path in outputs), "utf-8")
        for path, output in outputs.items():
            if isinstance(output, bytes):
                path.write_bytes(output)
            else:
                write_csv(output, path)
    except OSError as error:
        raise _cannot_write(error.filename or folder, error) from None
    write_html(page, render_page(title, panels, notes=notes, banner=banner))
    return page


def _cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror}. Choose another path.")


def _with_code(text: str, pattern: str = "`([^`]+)`") -> Markup:
    """Text as HTML, with what is between backticks set as code."""
    return Markup(re.sub(pattern, r"<code>\1</code>", str(escape(text))))


def _shown(cell: object, column: object) -> str:
    if isinstance(cell, Hyperlink):
        return Markup('<a href="{}">{}</a>').format(cell.address, cell.text)
    if isinstance(cell, str):  # it may be a user's own text, so only our commands are code
        return _with_code(cell, "`((?:choicerig |--)[^`]+)`")
    if cell is None or (pd.api.types.is_scalar(cell) and pd.isna(cell)):
        return "\u2013"
    if not isinstance(cell, float):
        return str(cell)
    if column == "p":
        return "< 0.001" if cell < 0.001 else f"{cell:.3f}"
    if cell.is_integer() and abs(cell) < 1e15:
        return f"{cell:.0f}"
    if 100 <= abs(cell) < 1e15:
        return f"{cell:.1f}"
    return f"{cell:.4g}" if abs(cell) >= 1 else f"{cell:.3g}"
