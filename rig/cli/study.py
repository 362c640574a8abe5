"""`choicerig study`: a paper's analyses, as a page of figures."""

import tempfile
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from rig.cli.tables import Columns, Paths, PoolSimulated, Stimuli, Training, load
from rig.errors import UserError


class Paper(StrEnum):
    COSTA = "costa2016"
    CLARKE = "clarke2014"


_STUDIES = {
    Paper.COSTA: ("analysis.studies.costa", "Reversal learning, analysed as in Costa et al. 2016"),
    Paper.CLARKE: ("analysis.studies.clarke", "Discrimination, analysed as in Clarke et al. 2014"),
}


def study(
    paper: Annotated[Paper, typer.Argument(help="Whose analyses to run.")],
    paths: Paths,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the page and files.")],
    subjects: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="A table of subject, group and any covariates."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="For clarke2014: the model of the hierarchical fit."),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler to use instead of local cores."),
    ] = None,
    column: Columns = None,
    stimuli: Stimuli = None,
    training: Training = False,
    pool_simulated: PoolSimulated = False,
) -> None:
    """Run a paper's analyses. Writes a page, and each figure as SVG and CSV."""
    from analysis.pages import write_folder
    from analysis.studies.study import Study
    from analysis.studies.subjects import read_subjects

    if model and paper == Paper.COSTA:
        raise UserError("costa2016 always fits the paper's five models. Leave out --model.")
    attempts = load(paths, column, stimuli, training, pool_simulated, aborted=True)
    completed = attempts[attempts["result"] == "completed"]
    given = Study(attempts, read_subjects(subjects, completed), scheduler, tuple(model or ()))
    notes = [
        f"Group {group}: {', '.join(members.index)}."
        for group, members in given.subjects.groupby("group", sort=False)
    ]
    if len(given.groups) == 1:
        notes.append("There is one group, so no groups are compared. --subjects gives groups.")
    for note in notes:
        typer.echo(note, err=True)
    simulated = "simulated" in given.trials and given.trials["simulated"].any()
    _check_writable(out)

    module, title = _STUDIES[paper]
    panels = []
    for panel in import_module(module).run(given):
        state = f"left out. {panel.left_out}" if panel.left_out else panel.content.warning or "made"
        typer.echo(f"{panel.title}: {state}", err=True)
        panels.append(panel)
    page = write_folder(
        out,
        title,
        panels,
        notes=[*notes, *attempts.attrs["notes"]],
        banner="These results are from simulated animals, in whole or in part."
        if simulated
        else "",
        inputs=[*paths, *([subjects] if subjects else [])],
    )
    typer.echo(f"Wrote {page}")


def _check_writable(folder: Path) -> None:
    """Find out before the fits, which take minutes."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(
            f"Cannot write in the folder {folder}: {error.strerror}. Choose another --out."
        ) from None
