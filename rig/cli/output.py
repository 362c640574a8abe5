"""Where results may be written, and how they and the progress towards them read at a terminal."""

import io
import math
import shlex
import shutil
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis.labels import counted
from analysis.outputs import check_output
from rig.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from analysis.pages import Panel


def check_out(out: Path | None, *inputs: Path | str | None, flag: str = "--out") -> None:
    """Find out before the slow work whether a CSV file may be written here."""
    if out is None:
        return
    if out.exists() and any(path and Path(path).exists() and out.samefile(path) for path in inputs):
        raise UserError(f"{flag} would overwrite {out}, which holds data. Choose another file.")
    if out.is_dir() or not out.parent.is_dir():
        raise UserError(f"Cannot write {out}. Give {flag} a file name in a folder that exists.")
    if out.suffix.lower() in (".xlsx", ".xls"):
        csv = out.with_suffix(".csv")
        raise UserError(f"{flag} writes CSV, which spreadsheets open. Use {csv}.")
    check_output(out)


def check_csv(out: Path, recording: Path, flag: str = "--out") -> None:
    """The same, for a .csv file only, since a recording's files may have any other name."""
    check_out(out, recording, flag=flag)
    if out.suffix.lower() != ".csv":
        raise UserError(f"Cannot write {out}. Give {flag} a .csv file in a folder that exists.")


def check_folder(folder: Path) -> None:
    """Make the folder, and find out before the slow work whether it can be written in."""
    check_output(folder / "index.html")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(
            f"Cannot write in the folder {folder}: {error.strerror}. Choose another --out."
        ) from None


def tell(*notes: str) -> None:
    """Print on standard error, since standard output may be a table."""
    for note in notes:
        print(note, file=sys.stderr)


@contextmanager
def progress_bar(first: str) -> Iterator[Callable[[str, float], None]]:
    """Show a bar on a terminal. What it yields takes a step's name and the share that is done."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    hidden = not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, disable=hidden) as bar:
        work = bar.add_task(first, total=1)
        yield lambda name, done: bar.update(work, description=escape(name), completed=done)


def deliver(
    table: "pd.DataFrame", out: Path | None, for_reading: Callable[["pd.DataFrame"], str] | None
) -> None:
    """Write CSV to the file or else to standard output. A terminal gets the form for reading."""
    from analysis.spreadsheet import write_csv

    tell(*table.attrs.get("notes", ()))
    if out:
        write_csv(table, out)
        tell(f"Wrote {counted(len(table), 'row')} to {out}.")
    elif for_reading and sys.stdout.isatty():
        print(for_reading(table))
    else:
        text: Any = io.StringIO()
        write_csv(table, text)
        print(text.getvalue(), end="")


def aligned(table: "pd.DataFrame", **formats: Callable[[float], str]) -> str:
    return str(table.to_string(index=False, float_format="{:.1f}".format, formatters=formats))


def ranking_for_reading(table: "pd.DataFrame") -> str:
    shown = table.drop(columns="n_trials").rename(columns={"n_parameters": "k"})
    digits = {"share_won": 2, "exceedance": 3, "heldout_loglik": 4}
    return aligned(shown, **{name: f"{{:.{n}f}}".format for name, n in digits.items()})


def fits_for_reading(fits: "pd.DataFrame") -> str:
    """A paragraph per fit, since the table itself is far wider than a terminal."""
    columns = list(fits.columns)
    by = columns[: columns.index("model")]
    estimates = columns[columns.index("bic") + 1 : columns.index("n_parameters")]
    names = [name for name in estimates if not name.endswith(("_low", "_high"))]
    lines = []
    for row in fits.to_dict("records"):
        group = "".join(f"{name} {row[name]}, " for name in by)
        lines.append(
            f"{group}{row['model']} ({row['method']}): {counted(row['n_trials'], 'trial')}, "
            f"loglik {row['loglik']:.3f}, BIC {row['bic']:.1f}"
        )
        for name in (name for name in names if not math.isnan(row[name])):
            ends = [row[name + end] for end in ("_low", "_high") if name + end in row]
            known = ends and not math.isnan(ends[0])
            interval = "  (95%: {:.3f} to {:.3f})".format(*ends) if known else ""
            lines.append(f"    {name:<{max(map(len, names))}} {row[name]:8.3f}{interval}")
        if not math.isnan(row.get("p_equal", math.nan)):
            lines.append(f"    against one value for all levels: p = {row['p_equal']:.2g}")
        width = shutil.get_terminal_size().columns
        lines += textwrap.wrap(
            row["flags"], width, initial_indent="    ! ", subsequent_indent=" " * 6
        )
    return "\n".join(lines)


def posterior_for_reading(summary: "pd.DataFrame") -> str:
    """The groups' means, their differences and the SDs. Each unit's rows are in the CSV."""
    columns = ["subject", "parameter", "level", "name", "median", "hdi95_low", "hdi95_high"]
    shown = summary.filter([*columns, "p_above_zero", "effect_found"])
    shown = shown[~shown["level"].isin(["subject", "session"])].dropna(axis=1, how="all")
    return str(shown.to_string(index=False, float_format="{:.3f}".format, na_rep=""))


def write_page(
    out: Path,
    title: str,
    panels: Sequence["Panel"],
    notes: Sequence[str],
    banner: str,
    inputs: Sequence[Path | None],
    say: Callable[[str], None] = print,
) -> None:
    """Write a folder of panels. The page's last note says how to make it again."""
    from analysis.pages import write_folder

    command = shlex.join(["choicerig", *sys.argv[1:]])
    notes = [*notes, f"Made by choicerig {metadata.version('choicerig')}: {command}"]
    page = write_folder(out, title, panels, notes=notes, banner=banner, inputs=filter(None, inputs))
    say(f"Wrote {page}")


def simulated_banner(trials: "pd.DataFrame") -> str:
    """What a page says first, if any of these trials were simulated."""
    if "simulated" in trials and trials["simulated"].any():
        return "These results are from simulated animals, in whole or in part."
    return ""
