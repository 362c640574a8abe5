"""What the operator is told when a session is over."""

from pathlib import Path

from analysis.errors import InputError
from analysis.labels import counted
from rig.session.folder import read_setup
from rig.session.recovery import is_recovered
from rig.session.summary import summarise
from rig.subjects import ledger, statement
from rig.subjects.registry import Subject
from rig.workflows.run_session import stopped


def print_summary(folder: Path, *, top_up: bool = True) -> None:
    """Print how the session went. One that stopped short is a UserError."""
    from rig.report import write_report  # only now: the control process stays small while it runs

    setup = read_setup(folder)
    summary = summarise(folder)
    results = dict(summary.results)
    completed, faults = results.pop("completed", 0), results.pop("rig_fault", 0)
    print(
        f"{counted(completed, 'trial')} completed, {counted(sum(results.values()), 'abort')}, "
        f"{counted(faults, 'rig fault')}, in {summary.duration_s / 60:.1f} min. "
        f"{summary.total_fluid.in_words()}."
    )
    if setup.rig.clock == "real":
        complaints = summary.timing.complaints()
        print(
            f"Timing was {'OUT OF' if complaints else 'within'} tolerance.", *complaints, sep="\n  "
        )
    if summary.proposal:
        print(statement.proposal(Subject(folder.parent), summary))
    if summary.finished and summary.detail:
        print(f"Ended early: {summary.detail}")
    print(f"Saved in {folder}")
    if not is_recovered(folder):
        print(
            "Warning: trials.csv is not complete, since it cannot be written. Every trial is in "
            "the journal. Close any program that has the table open, and complete it with:\n"
            f'  choicerig report "{folder}"'
        )
    if top_up:
        print(ledger.closing_line(Subject(folder.parent)), flush=True)
    try:
        print(f"Report: {write_report(folder)}")
    except (OSError, InputError) as error:
        print(f"The report was not written ({error}). Make it later with `choicerig report`.")
    if not summary.finished:
        raise stopped(folder, summary.detail)
