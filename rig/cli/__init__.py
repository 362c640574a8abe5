"""The `choicerig` command. Command modules import what is slow inside their functions."""

import atexit
import gc
import io
import sys
from collections.abc import Callable

import typer

from analysis.errors import InputError
from hardware.errors import DeviceError
from rig.cli import devices, figures, fitting, recorded, sessions, subjects, tables
from rig.cli.options import with_option_groups
from rig.errors import UserError


def _group(text: str, *commands: Callable[..., None]) -> typer.Typer:
    """Each command is called by the first word of its function's name."""
    group = typer.Typer(
        help=text, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for command in commands:
        group.command(command.__name__.partition("_")[0])(with_option_groups(command))
    return group


_ON_THE_RIG = *sessions.COMMANDS, devices.check, devices.refill
_AFTERWARDS = *recorded.COMMANDS, *fitting.COMMANDS, tables.convert, *figures.COMMANDS
_ABOUT = "Run animal decision experiments, simulate them, and fit learning models."
app = _group(_ABOUT, *_ON_THE_RIG, *_AFTERWARDS)
app.add_typer(_group("Calibrate the eye or a device.", *devices.CALIBRATIONS), name="calibrate")
app.add_typer(
    _group("Register animals, and keep their fluid ledger.", *subjects.COMMANDS), name="subject"
)


def main() -> None:
    """Run a command. A user's mistake gives one message and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows lacks most of Unicode
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(50_000)  # at the usual 700, the collector takes a tenth of a long command
    atexit.register(gc.freeze)  # or the last collection adds 0.2 s to every command
    try:
        app()
    except (UserError, InputError, DeviceError) as error:
        sys.exit(f"choicerig: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(
            f"choicerig: cannot use {error.filename}: {error.strerror}. Check the path, its "
            "permissions and the free space."
        )
