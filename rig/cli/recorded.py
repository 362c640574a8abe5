"""The commands for a recorded session: `replay`, `view`, `report`, `align` and `export`."""

from pathlib import Path

from rig.cli.options import Data, DataOfRig, Edits, Session, argument, folder_or_animal, option
from rig.cli.output import check_csv, progress_bar, tell
from rig.errors import UserError

_LINE = option("--line NAME", "The recording's line to use, if several carry the sync pulses.")
_PARTIAL = option("--partial", "Accept a recording of under a quarter of the session.", False)


def replay(session: Session, edits: Edits) -> None:
    """Confirm every decision from the recorded inputs, or try other settings on them."""
    from rig.replay import exact, what_if
    from rig.session.summary import summarise

    print(exact.replay(session))
    if damage := summarise(session).damage:
        raise UserError(f"That is not the session as it was recorded: {damage}. Restore it.")
    if edits:
        print(*what_if.what_if(session, edits), sep="\n")


def view(
    session: Session,
    trial: int | None = option(
        "--trial N", "Begin at this row of trials.csv: its `attempt`.", min=1
    ),
    only: list[str] | None = option(
        "--only COLUMN=VALUE", "Only such attempts. It takes !=, < and > too."
    ),
    out: Path | None = option(
        "--out FILE", "Write a picture (.png, .jpg) or a movie (.mp4, .gif)."
    ),
    count: int = option("--count N", "How many attempts a movie shows.", 1, min=1),
) -> None:
    """Play a session's trials back."""
    from rig.console import view as viewing

    tests = " ".join(f'"{each}"' if " " in each else each for each in only or ())
    viewing.view(session, trial, tests, out, count)


def report(
    folder: Path = argument("FOLDER", "A session, an animal or the data folder."),
    out: Path | None = option("--out HTML", "By default, report.html in that folder."),
    by: str | None = option(
        "--by COLUMN",
        "For a session: show accuracy and reaction time by this column of trials.csv. "
        "By default, the protocol's plot_by.",
    ),
    rig: DataOfRig = None,
    data: Data = None,
) -> None:
    """Write one web page: of a session, of an animal's weeks, or of the whole colony today.

    Give an animal as its folder, or as its ID with --rig or --data.
    """
    from rig.report.folders import write_report_of

    print(f"Wrote {write_report_of(folder_or_animal(folder, rig, data), out, by)}")


def align(
    session: Session,
    recording: Path = argument(
        "RECORDING",
        "An Open Ephys or SpikeGLX folder, a Plexon, Blackrock, Neuralynx or Intan file, or a CSV "
        "with the sync line's rising edges in time_s.",
    ),
    out: Path = option("--out CSV", "The table to write.", ...),
    line: str | None = _LINE,
    partial: bool = _PARTIAL,
    marks: Path | None = option("--marks CSV", "Also write every mark, with its values."),
) -> None:
    """Write a session's trials with their times on a neural recorder's clock."""
    from rig.subjects.recovery import recover_all
    from rig.workflows.align import align_session, write_aligned, write_aligned_marks

    check_csv(out, recording)
    if marks:
        check_csv(marks, recording, "--marks")
        if marks.resolve() == out.resolve():
            raise UserError(f"--out and --marks are both {out}. Give each a file of its own.")
    tell(*recover_all([session]))
    with progress_bar("Reading") as progress:
        alignment = align_session(session, recording, line, progress, partial=partial)
    print(*alignment.summary(), *write_aligned(session, alignment, out), sep="\n")
    if marks:
        print(write_aligned_marks(session, alignment, marks))


def export(
    session: Session,
    nwb: Path = option("--nwb FILE", "The new file, ending in .nwb.", ...),
    recording: Path | None = option(
        "--recording PATH", "Put every time on this neural recording's clock, as align does."
    ),
    line: str | None = _LINE,
    partial: bool = _PARTIAL,
) -> None:
    """Write a session's trials, events, gaze, pupil size, inputs and subject as an NWB file."""
    from rig.workflows.align import align_session
    from rig.workflows.export import check_path, export_nwb

    if line is not None and recording is None:
        raise UserError("--line names a line of a neural recording. Give that with --recording.")
    check_path(nwb)
    with progress_bar("Reading the session") as progress:
        alignment = None
        if recording:
            alignment = align_session(session, recording, line, progress, partial=partial)
        losses = export_nwb(session, nwb, alignment, progress)
    said = alignment.summary() if alignment else []
    print(*said, *(f"Warning: {loss}" for loss in losses), f"Wrote {nwb}", sep="\n")


COMMANDS = replay, view, report, align, export
