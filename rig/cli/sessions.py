"""The commands that start or follow sessions: `open`, `demo`, `init`, `run`, `resume`, `watch`."""

from pathlib import Path
from typing import Annotated

import typer

from rig.cli import options as shared
from rig.cli.options import Data, Edits, Yes, argument, option
from rig.errors import UserError
from rig.session import log
from rig.workflows.calibration import prompts

Console = Annotated[bool, typer.Option(help="Open the operator's console, if there is a screen.")]
Seed = Annotated[int | None, typer.Option(min=0, help="The random seed. By default, a new one.")]
_FAULTS = option("--fault KIND@SECONDS[+LENGTH]", "Inject a fault into a bench.")

_DEMO = {
    "name": "demo",
    "blocks": 3,
    "block_trials": 8,
    "reversal_min": 4,
    "reversal_max": 6,
    "schedules": [0.9],
    "hold_min_s": 0.25,
    "hold_max_s": 0.35,
    "choice_hold_s": 0.2,
    "interval_s": 0.2,
    "acquire_s": 1.0,
    "models": ["FeedbackRL"],
    "animal.blinks_per_minute": 2,
    "animal.parameters": {"alpha_pos": 0.6, "alpha_neg": 0.5, "beta": 6},
}
_TRY_NEXT = """
What to try next. Run a technician's day in a window, on a simulated rig:
  choicerig open
Get rigs, protocols and tasks of your own to edit:
  choicerig init lab"""


@log.collecting()
def demo(data: Data = None, seed: Seed = None, console: Console = True) -> None:
    """Watch a simulated monkey work through three short blocks, with a fit after each."""
    from hardware.display import has_screen
    from rig.config.protocol import load_protocol
    from rig.config.rigfile import load_rig
    from rig.workflows import end_summary, launch

    edits = {}
    if not has_screen():
        print("There is no display, so the demo runs without its windows.")
        edits["screen.driver"] = "simulated"
    rig = load_rig("simulated", data, edits)
    protocol, tasks = load_protocol("costa2016", _DEMO)
    folder = launch.run(protocol, tasks, rig, "demo", seed, launch.RunOptions(console))
    advice = f'{_TRY_NEXT}\nPlay these trials back:\n  choicerig view "{folder}"'
    try:
        end_summary.print_summary(folder, top_up=False)
    except UserError as error:
        raise UserError(f"{error}\n{advice}") from None
    print(advice)


def open_lab(
    lab: Path | None = argument("LAB", "A folder made by init. Left out, the bundled bench.", None),
    data: Data = None,
) -> None:
    """Open the start window, to weigh, check, calibrate, run and top up without a terminal."""
    from hardware.display import has_screen
    from rig.console.app import load_qt
    from rig.start.lab import Lab

    files = Lab(lab, data)
    if not has_screen():
        raise UserError("There is no screen to open the window on. Run this from a desktop.")
    load_qt()
    from rig.start.window import open_window

    open_window(files)


def init(folder: Path = argument("DIR", "Your folder.")) -> None:
    """Copy editable rigs, protocols, tasks and cohorts into a folder. Nothing is overwritten."""
    from rig.config.files import copy_starter_files

    for path, copied in copy_starter_files(folder):
        print(f"{'wrote' if copied else 'kept '} {path}")
    print(
        f'\nTry one:\n  choicerig run "{folder / "protocols" / "costa2016.toml"}" '
        "--rig virtual --subject test --blocks 2\n"
        f'Or open the start window:\n  choicerig open "{folder}"'
    )


@log.collecting()
def run(
    protocol: shared.ProtocolName,
    rig: shared.RigName,
    edits: Edits,
    subject: str = option("--subject ID", "The animal's ID.", ...),
    blocks: int | None = option("--blocks N", "How many blocks to run.", min=1),
    seed: Seed = None,
    data: Data = None,
    console: Console = True,
    yes: Yes = False,
    faults: list[str] | None = _FAULTS,
) -> None:
    """Run a session. With --set, a key that begins `rig.` changes the rig file's value."""
    from hardware.display import loading_ahead
    from rig.config.rigfile import load_rig

    if blocks:
        edits["blocks"] = blocks
    booth = load_rig(rig, data, shared.take_rig_edits(edits))
    with loading_ahead(booth.screen):  # PsychoPy loads on another core, beside these imports
        from rig.workflows import keep_settings, launch

        options = launch.RunOptions(console, shared.confirmer(yes), faults or ())
        loaded, tasks, kept = keep_settings.load(protocol, edits, booth, subject)
        folder = launch.run(loaded, tasks, booth, subject, seed, options, kept)
    _finish(folder, yes)


def _finish(folder: Path, yes: bool) -> None:
    from rig.workflows import end_summary, keep_settings

    end_summary.print_summary(folder)
    # --yes is given before there are any edits, so it cannot agree to them.
    keep_settings.offer(folder, lambda question: not yes and prompts.ask(question))


@log.collecting()
def resume(
    session: shared.Session,
    edits: Edits,
    task: Path | None = option("--task FILE", "Go on with this version of the task."),
    console: Console = True,
    yes: Yes = False,
    faults: list[str] | None = _FAULTS,
) -> None:
    """Carry on with an interrupted session, at the same trial. --set gives a device's new port."""
    from rig.workflows import launch

    options = launch.RunOptions(console, shared.confirmer(yes), faults or ())
    _finish(launch.resume(session, options, edits, task), yes)


def watch(
    data: Path = argument("DATA", "The data folder."),
    port: int = option("--port N", "0 takes any free port.", 8350, min=0, max=65535),
    share: bool = option("--share", "Open it to the network, behind a random token.", False),
    alerts: Path | None = option("--alerts FILE", "An Apprise file: where to send alerts."),
    hour: int = option("--owed-after HOUR", "From when owed fluid is an alert.", 17, min=0, max=23),
) -> None:
    """Serve a live, read-only web page of the running sessions, and send alerts."""
    from hardware.priority import lower_priority

    try:
        from rig.watch.server import serve
    except ModuleNotFoundError as error:
        raise UserError(
            f"`watch` needs {error.name}. Install it with: pip install 'choicerig[watch]'"
        ) from None
    lower_priority()
    serve(data, port, share, alerts, hour)


COMMANDS = open_lab, demo, init, run, resume, watch
