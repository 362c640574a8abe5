"""Check, before a session, the conditions tables that its blocks and stages will read."""

from collections.abc import Iterator
from contextlib import contextmanager

from analysis.labels import counted
from rig.config.protocol import Tasks
from rig.engine.schedule import Schedule
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.task import PastBlock
from rig.task.files import TaskFiles
from rig.task.loading import TASK_ERRORS
from rig.workflows.session_setup import rehearsed

_MOST_BLOCKS = 100
_PLAUSIBLE_COUNT = 100


def check_tables(setup: Setup, tasks: Tasks, files: TaskFiles) -> None:
    """Ask each block for its first plan, as if the animal had got every trial before it right."""
    for stage in setup.protocol.stages:
        task, past = tasks[stage.task], setup.past
        if not any(b".conditions" in each for each in (task.source, *task.helpers.values())):
            continue
        for done in range(min(stage.settings["blocks"], _MOST_BLOCKS)):
            later = setup.model_copy(update={"stage": stage.name, "past": past})
            schedule, known = Schedule(later, tasks, files), set(files.tables)
            schedule.blocks_done, trials = done, schedule.settings.block_trials
            try:
                schedule.trial()
            except UserError:
                raise
            except TASK_ERRORS:  # it needs what the animal really did, or the rehearsal will say
                break
            for name in files.tables.keys() - known:
                _check_counts(files, name, trials)
                if stage.name != setup.stage:  # it is rehearsed when it is confirmed
                    continue
                with _columns_in_errors(files, name):
                    if done:
                        schedule.rehearse(stage.name, schedule.settings)
                    else:  # the first block shows which other pointers the session will have
                        setup, _ = rehearsed(setup, tasks, files)
            past = (*past, PastBlock(setup.session, done + 1, stage.name, trials, trials))


def _check_counts(files: TaskFiles, name: str, block_trials: int) -> None:
    for row in files.tables[name]:
        if row.frequency > max(_PLAUSIBLE_COUNT, block_trials):
            raise UserError(
                f"{row.place}: a frequency of {row.frequency} would make the row come that many "
                f"times, in a block of {counted(block_trials, 'trial')}. If it is in Hz, rename "
                "the column, as frequency_hz. If it is a count, give smaller ones in the same "
                "proportions."
            )


@contextmanager
def _columns_in_errors(files: TaskFiles, name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        if isinstance(error.__cause__, KeyError):
            columns = ", ".join(map(repr, files.tables[name][0].cells))
            raise UserError(
                f"{error}. The columns of {name} are {columns}. They are named by its first row "
                "that is not empty or a one-cell title."
            ) from None
        raise
