"""`report` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from rig.cli.options import Session


def report(
    session: Session,
    out: Annotated[
        Path | None, typer.Option(metavar="HTML", help="By default, report.html in the session.")
    ] = None,
) -> None:
    """Write a session's report, as one web page."""
    from rig.report import write_report

    print(f"Wrote {write_report(session, out)}")
