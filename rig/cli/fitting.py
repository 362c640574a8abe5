"""The commands `fit`, `compare`, `predict` and `reversals`."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from rig.cli import output
from rig.cli.options import option, read_pairs
from rig.cli.tables import TrialSource
from rig.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

SdPrior = Literal["scaled", "half-cauchy"]
_MODELS = "A model, costa2016, clarke2014, extended, all, or a Python file. Repeatable."
_OUT = option("--out CSV", "Write the table here, in full precision.")
_BY = option("--by COL,COL", 'Fit each group afresh. Default: subject. --by "" fits all as one.')
_JOBS = option("--jobs N", "Cores to use. Default: all.")
_pooled = functools.partial(option, panel="The hierarchical fit")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, {})}


def _low_and_high(text: str) -> tuple[float, float]:
    low, high = re.split("[,:]", text)
    return float(low), float(high)


def _parameter_values(flag: str, texts: list[str] | None) -> dict[str, float]:
    """Read "k=v k=v", with spaces, commas or semicolons between. A k may be `alpha[low dose]`."""
    words = re.findall(r"(?:\[[^]]*]|[^\s;])+", re.sub(r"\s*=\s*", "=", " ".join(texts or ())))
    pairs = [part for word in words for part in re.split(r",(?=\D|$)(?![^[]*])", word) if part]
    return read_pairs(pairs, f'{flag} "alpha=0.3 beta=5"', float)


def _model_settings(
    method: Literal["ml", "map"] | None = option(
        "--method", "Default: map for Clarke's models, and else ml."
    ),
    vary: list[str] | None = option(
        "--vary PARAM=COLUMN", "A value for each of the column's levels, over one history."
    ),
    fix: list[str] | None = option(
        '--fix "k=v k=v"', "Hold parameters. They keep their columns, and cost no BIC."
    ),
    bound: list[str] | None = option(
        "--bound NAME=LOW,HIGH", "Narrow a range, or widen a weight's: beta=0,20."
    ),
    prior: list[str] | None = option(
        "--prior NAME=PRIOR", "For map: beta(a,b), gamma(shape,scale), normal(mean,sd) or flat."
    ),
    start: float | None = option("--start-value V", "A new stimulus's value. Default: 0.5."),
    afresh: bool = option("--no-carry-over", "Start every block of a Costa model afresh.", False),
) -> dict[str, Any]:
    """Those that were given, as the keyword options of `analysis.fit`."""
    return _given(
        method=method,
        vary=read_pairs(vary, "--vary alpha=condition"),
        fix=_parameter_values("--fix", fix),
        bounds=read_pairs(bound, "--bound beta=0,20", _low_and_high),
        priors=read_pairs(prior, '--prior "beta=gamma(2,3)"'),
        start_value=start,
        carry_over=False if afresh else None,
    )


def _joined_by(by: list[str] | None = _BY) -> str | None:
    return ",".join(by) if by else None


ModelSettings = Annotated[dict[str, Any], _model_settings]
By = Annotated[str | None, _joined_by]


@dataclass(frozen=True)
class SearchOptions:
    """Which groups of trials are fitted, and with what effort."""

    by: By
    cells: Literal["phases", "schedules"] | None = option(
        "--cells", "In place of --by: per session and schedule, by phase or whole."
    )
    starts: int | None = option(
        "--starts N", "Starts of the search. Default: 5 per parameter, and at least 20."
    )
    jobs: int | None = _JOBS
    scheduler: str | None = option(
        "--scheduler ADDRESS", "Run on the workers of this Dask scheduler."
    )

    def __post_init__(self) -> None:
        if self.cells and self.by is not None:
            raise UserError("--cells sets the groups itself. Leave out --by.")

    @property
    def groups(self) -> str:
        return "subject" if self.by is None else self.by

    @property
    def effort(self) -> dict[str, Any]:
        return _given(starts=self.starts, jobs=self.jobs, scheduler=self.scheduler)

    def fit(self, trials: "pd.DataFrame", models: list[str], **options: Any) -> "pd.DataFrame":
        from analysis import fitting

        options |= self.effort
        if self.cells:
            return fitting.fit_cells(trials, models, phases=self.cells == "phases", **options)
        return fitting.fit(trials, models, by=self.groups, **options)


def _check_early(models: list[str], out: Path | None, *inputs: Path | None) -> None:
    """Catch what can be caught before a large table is read."""
    from analysis.models import resolve

    output.check_out(out, *inputs, *models)
    resolve(models)


def fit(
    source: TrialSource,
    *,
    models: list[str] | None = option("--model NAME", f"{_MODELS} Default: FeedbackRL."),
    search: SearchOptions,
    settings: ModelSettings,
    at: list[str] | None = option('--at "k=v k=v"', "Score these parameters, and fit nothing."),
    out: Path | None = _OUT,
    hierarchical: bool = _pooled("--hierarchical", "Sample subjects and groups together.", False),
    unit: Literal["subject", "session"] | None = _pooled(
        "--unit", "session: pool each animal's sessions, and compare --by."
    ),
    subjects: Path | None = _pooled(
        "--subjects CSV", "Each subject's group. Default: a group column."
    ),
    sd_prior: SdPrior | None = _pooled("--sd-prior", "The prior on the SD. Default: scaled."),
    draws: int | None = _pooled("--draws N", "Draws in each of 4 chains."),
    seed: int | None = _pooled("--seed N", "The seed. Default: 0."),
) -> None:
    """Fit learning models to trials, with 95% intervals."""
    models = models or ["FeedbackRL"]
    _check_early(models, out, *source.paths, subjects)
    pooling = _given(unit=unit, subjects=subjects, sd_prior=sd_prior, draws=draws, seed=seed)
    if hierarchical:
        if search.cells or at is not None or len(models) > 1:
            raise UserError(
                "--hierarchical samples one model. Give one --model, and no --cells or --at."
            )
        table = _fit_hierarchical(source, models[0], search.by, settings, search.effort | pooling)
        output.deliver(table, out, output.posterior_for_reading)
        if out:
            print(output.posterior_for_reading(table))
        return
    for name in pooling:
        raise UserError(f"--{name.replace('_', '-')} is for --hierarchical. Add that, or drop it.")
    if at is not None:
        if search.cells:
            raise UserError("--at scores groups, not --cells. Leave one of them out.")
        settings["at"] = _parameter_values("--at", at)
    fits = search.fit(source.load(), models, intervals=True, **settings)
    if flagged := int((fits["flags"] != "").sum()):
        fits.attrs["notes"] += (f"Fits flagged: {flagged:,} of {len(fits):,}. See flags.",)
    output.deliver(fits, out, output.fits_for_reading)


def _fit_hierarchical(
    source: TrialSource, model: str, by: str | None, options: dict[str, Any], how: dict[str, Any]
) -> "pd.DataFrame":
    from analysis.fitting.settings import FitSettings
    from analysis.hierarchical import Posterior, SessionFit, fit_hierarchical, fit_sessions
    from analysis.table.subjects import read_subjects

    fitted: Posterior | SessionFit
    subjects = how.pop("subjects", None)
    if how.pop("unit", None) == "session":
        if subjects:
            raise UserError("--unit session compares within each animal. Leave out --subjects.")
        fitted = fit_sessions(source.load(), model, by=by, **options, **how)
    elif by not in (None, "subject"):
        raise UserError(
            "To compare whole sessions by a column, add --unit session. For a condition that "
            "changes within sessions, leave out --by and use --vary."
        )
    elif len(groups := read_subjects(subjects, trials := source.load())["group"]) < 2:
        raise UserError(
            "--hierarchical needs several subjects, and the table has one. To pool its sessions, "
            "add --unit session. If it has more, name their column with --column subject=THEIRS."
        )
    else:
        fitted = fit_hierarchical(trials, model, groups=groups, **options, **how)
    table = fitted.table(FitSettings(**options).for_predicting())
    table.attrs["notes"] = fitted.notes
    return table


def compare(
    source: TrialSource,
    *,
    models: list[str] | None = option("--model NAME", f"{_MODELS} Default: all."),
    search: SearchOptions,
    settings: ModelSettings,
    folds: int | None = option(
        "--folds K", "Add each model's log-likelihood on held-out sessions."
    ),
    out: Path | None = option("--out CSV|DIR", "A file for the ranking, or a folder for a page."),
) -> None:
    """Rank models by BIC, held-out likelihood, share won and exceedance probability."""
    from analysis.comparison import rank_models

    models = models or ["all"]
    folder = out if out and (out.is_dir() or not (out.suffix or out.exists())) else None
    _check_early(models, None if folder else out, *source.paths)
    if folder and search.cells:
        raise UserError("The page is for --by groups. With --cells, give --out a CSV file's name.")
    trials = source.load()
    fits = search.fit(trials, models, flags=False, folds=folds, **settings)
    table = rank_models(fits, ["subject", "session"] if search.cells else None)
    unit = "subject,session" if search.cells else search.groups
    table.attrs["notes"] += (f"Wins and exceedance are counted by {unit or 'all trials as one'}.",)
    if out and not folder:
        output.deliver(table, out, None)
    else:
        output.tell(*table.attrs["notes"])
    print(output.ranking_for_reading(table))
    if folder:
        from analysis.fitting.page import comparison_panels

        panels = comparison_panels(trials, models, fits, table, **settings | search.effort)
        notes = [*trials.attrs["notes"], *table.attrs["notes"]]
        banner = output.simulated_banner(trials)
        inputs = [path for path in source.paths if path.is_file()]
        output.write_page(folder, "Model comparison", panels, notes, banner, inputs, output.tell)


def predict(
    source: TrialSource,
    *,
    model: str | None = option(
        "--model NAME", "A model or a Python file. Default: that of --fits, or FeedbackRL."
    ),
    fits: Path | None = option("--fits CSV", "From fit --out. Default: fit each subject now."),
    at: list[str] | None = option('--at "k=v k=v"', "Use these parameters."),
    out: Path | None = _OUT,
    by: By,
    settings: ModelSettings,
    jobs: int | None = _JOBS,
) -> None:
    """Write a model's values and prediction errors, with a row for each row of the source."""
    from analysis import fitting
    from analysis.fitting.prediction import read_fits
    from analysis.models import MODELS, resolve_one
    from analysis.table import every_source_row

    if at is not None:
        settings["at"] = _parameter_values("--at", at)
    if fits and (settings or by is not None):
        raise UserError("--fits has its own groups, parameters and settings. Leave the others out.")
    fitted = read_fits(fits) if fits else None
    names = ["FeedbackRL"] if fitted is None else list(fitted["model"].unique())
    if model is None and names[0] not in MODELS:
        raise UserError(
            f"{fits} has fits of {names[0]}, which comes from a model file. Give predict the same "
            "--model that you gave fit, as in --model my_model.py."
        )
    if model is None and len(names) > 1:
        raise UserError(f"{fits} has several models. Choose one, as in --model {names[0]}.")
    model = model or names[0]
    output.check_out(out, *source.paths, fits, model)
    chosen = resolve_one(model)
    trials = source.load(aborted=True)
    if fitted is None:
        groups = "subject" if by is None else by
        fitted = fitting.fit(trials, [model], by=groups, jobs=jobs, **settings)
        output.tell(*fitted.attrs["notes"], output.fits_for_reading(fitted.head(10)))
    table = fitting.predict(trials, chosen, fitted)
    notes = [note for note in table.attrs["notes"] if note not in trials.attrs["notes"]]
    table = every_source_row(table, trials)
    table.attrs = {"notes": notes}
    output.deliver(table, out, None)


def reversals(source: TrialSource, out: Path | None = _OUT) -> None:
    """Estimate when each block reversed, from the outcomes and from the choices."""
    from analysis import reversal

    output.check_out(out, *source.paths)
    output.deliver(reversal.reversals(source.load()), out, output.aligned)


COMMANDS = fit, compare, predict, reversals
