"""The commands that write a folder with a page of figures: `describe`, `study` and `plan`."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from rig.cli.fitting import SdPrior
from rig.cli.options import Edits, ProtocolName, option, read_pair, take_rig_edits
from rig.cli.output import check_folder, simulated_banner, tell, write_page
from rig.cli.tables import TrialSource
from rig.errors import UserError

if TYPE_CHECKING:
    from analysis.pages import Panel

Folder = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the page and files.")]
_STUDIES = {
    "costa2016": ("analysis.studies.costa", "Reversal learning, analysed as in Costa et al. 2016"),
    "clarke2014": ("analysis.studies.clarke", "Discrimination, analysed as in Clarke et al. 2014"),
}


def describe(
    source: TrialSource,
    out: Folder,
    by: str | None = option(
        "--by COLUMN", "For accuracy, reaction time and the psychometric curve."
    ),
    lags: int = option("--lags N", "How many trials the regression looks back.", 5, min=1, max=30),
) -> None:
    """Draw staying, choice history, accuracy, reaction time and a psychometric curve."""
    import analysis.describe

    trials = source.load(need_choices=False)
    check_folder(out)
    panels = list(analysis.describe.describe(trials, by, lags))
    tell(*(f"{panel.title}: left out. {panel.left_out}" for panel in panels if panel.left_out))
    title = "Behaviour, without a model"
    write_page(out, title, panels, trials.attrs["notes"], simulated_banner(trials), source.paths)


def study(
    paper: Annotated[
        Literal["costa2016", "clarke2014"], typer.Argument(help="Whose analyses to run.")
    ],
    source: TrialSource,
    out: Folder,
    subjects: Path | None = option(
        "--subjects CSV", "A table of subject, group and any covariates."
    ),
    model: list[str] | None = option(
        "--model NAME",
        "A model or a Python file to show the effects under. For clarke2014 it joins Table 1, and "
        "the default is Delta1C-LC, or Delta1C if the table has no sides.",
    ),
    sd_prior: SdPrior | None = option(
        "--sd-prior", "For clarke2014's SDs. The paper's is half-cauchy. Default: scaled."
    ),
    scheduler: str | None = option(
        "--scheduler ADDRESS", "A Dask scheduler to use instead of local cores."
    ),
) -> None:
    """Run a paper's analyses. Writes a page, and each figure as SVG and CSV."""
    from analysis.studies.study import Study
    from analysis.table.subjects import read_subjects

    if sd_prior and paper == "costa2016":
        raise UserError("costa2016 has no hierarchical fit. Leave out --sd-prior.")
    attempts = source.load(aborted=True)
    animals = read_subjects(subjects, attempts[attempts["result"] == "completed"])
    given = Study(attempts, animals, scheduler, tuple(model or ()), sd_prior or "scaled")
    notes = [
        f"Group {group}: {', '.join(members.index)}."
        for group, members in given.subjects.groupby("group", sort=False)
    ]
    if len(given.groups) == 1:
        notes.append("There is one group, so no groups are compared. --subjects gives groups.")
    tell(*notes)
    check_folder(out)

    module, title = _STUDIES[paper]
    panels: list[Panel] = []
    for panel in import_module(module).run(given):
        said = any(panel.content.warning == each.content.warning for each in panels)
        made = "made" if said else panel.content.warning or "made"
        state = f"left out. {panel.left_out}" if panel.left_out else made
        tell(f"{panel.title}: {state}")
        panels.append(panel)
    notes += attempts.attrs["notes"]
    write_page(out, title, panels, notes, simulated_banner(given.trials), [*source.paths, subjects])


def plan(
    protocol: ProtocolName,
    out: Folder,
    edits: Edits,
    cohort: str | None = option(
        "--cohort TOML",
        "A cohort file, costa2016 or clarke2014. By default the paper's example, or else 4 animals "
        "like the protocol's for 5 sessions.",
    ),
    animals: int | None = option("--animals N", "Each group's size.", min=1, max=100),
    sessions: int | None = option(
        "--sessions N", "For each animal. Lifts checks.sessions.", min=1, max=1000
    ),
    difference: list[str] | None = option(
        "--difference PARAMETER=SHIFT",
        "Compare the first group with a copy whose mean is shifted: a parameter, accuracy, rt_ms "
        "or fixation_aborts. In a protocol with a surgery, the shift comes with it. One that has "
        "no effect in the task is refused.",
    ),
    model: list[str] | None = option(
        "--model NAME", "A rival model, family or file. Default: the protocol's."
    ),
    keep_trials: bool = option("--keep-trials", "Save the cohort's trials, for `study`.", False),
    seed: int = option("--seed N", "The same seed gives the same plan.", 1, min=0),
    jobs: int | None = option("--jobs N", "Cores to use. Default: all.", min=1),
    scheduler: str | None = option(
        "--scheduler ADDRESS",
        "A Dask scheduler. Its workers need your task and model files at the same paths.",
    ),
) -> None:
    """Simulate a study: its cost to the animals, power, recovery and model confusion."""
    from pydantic import FiniteFloat, TypeAdapter

    from rig.config.protocol import load_protocol
    from rig.config.rigfile import load_rig
    from rig.workflows.planning import experiment
    from rig.workflows.planning.cohort import load_cohort, locate_cohort, resized, with_difference
    from rig.workflows.planning.panels import SUBJECTS, TRIALS, panels

    if any(key.partition(".")[0] == "animal" for key in edits):
        raise UserError("A plan's animals come from its cohort file. Change them there.")
    rig = load_rig("virtual", None, take_rig_edits(edits))
    loaded, tasks = load_protocol(protocol, edits)
    experiment.refuse_curriculum(loaded)
    path = locate_cohort(cohort, loaded)
    subjects = resized(load_cohort(path, loaded), animals, sessions)
    finite = TypeAdapter(FiniteFloat).validate_python
    form = "--difference PARAMETER=SHIFT, as in beta=-2.5"
    if shifts := dict(read_pair(each, form, finite) for each in difference or ()):
        subjects = with_difference(subjects, loaded, shifts)
    design = experiment.design(loaded, tasks, rig, subjects, model or (), seed)
    design.refuse_ineffective(shifts)
    check_folder(out)

    source = path or f"the [animal] of {loaded.name}"
    tell(f"SIMULATED animals, from {source}")
    results = experiment.run(
        design, keep_trials=keep_trials, jobs=jobs, scheduler=scheduler, say=tell
    )
    made = list(panels(results))
    for panel in made[:5]:
        print(f"\n{panel.title}{panel.left_out and f': left out. {panel.left_out}'}")
        for table in panel.content.tables.values():
            print(table.to_string(index=False, na_rep="-", float_format="{:.4g}".format))
        if not (panel.content.tables or panel.left_out):
            print(panel.content.caption)
        if panel.content.warning:
            print(panel.content.warning)
    print()
    notes = [f"Cohort: {path.name if path else source}. Seed: {seed}.", *design.description()]
    banner = "SIMULATED: every figure follows from the cohort's settings, not from animals."
    write_page(out, f"A plan for {loaded.name}", made, notes, banner, [path])
    if keep_trials and loaded.paper:
        print(
            f"To analyse the cohort:\n  choicerig study {loaded.study} "
            f'"{out / TRIALS}.csv" --subjects "{out / SUBJECTS}.csv" --out "{out / "study"}"'
        )


COMMANDS = describe, study, plan
