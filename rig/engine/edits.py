"""Try an edit of the settings against the trials that will really come, and say when it applies."""

from typing import Any, NamedTuple

from rig.engine.branches import TaskRequirements
from rig.engine.rehearsal import rehearse, rehearse_rest
from rig.engine.schedule import Schedule
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.task import TaskSettings


class TriedEdit(NamedTuple):
    """What the task needs with the edited settings, and those that reach a trial only later."""

    needs: TaskRequirements
    with_next_plan: set[str]
    """No trial reads these, but the present block's generator still does."""
    with_next_block: set[str]


def try_edit(setup: Setup, schedule: Schedule, stage: str, settings: TaskSettings) -> TriedEdit:
    """Rehearse a new block, and the rest of the present one. A failure is a UserError."""
    by_trial = set(TaskSettings.model_fields)  # the engine reads its own for each trial
    by_plan, by_block = set[str](), set[str]()
    in_trials = _tracking_reads(settings, by_trial)
    fresh = schedule.new_block(stage, _tracking_reads(settings, by_block))
    needs = rehearse(setup, fresh, in_trials, schedule.first_row)
    if stage != schedule.stage.name or not schedule.in_block:  # a new block begins at once
        return TriedEdit(needs, set(), set())

    edited = schedule.block.copy(lambda first: _tracking_reads(first, by_plan))
    edited.edit(settings)
    by_plan.clear()
    try:
        needs.add(rehearse_rest(setup, edited, in_trials, schedule.first_row))
    except UserError as error:
        unedited = schedule.block.copy(TaskSettings.model_copy)
        try:
            rehearse_rest(setup, unedited, unedited.settings, schedule.first_row)
            edit_is_to_blame = True
        except UserError:  # the rehearsed animal never errs, and may go where no real one does
            edit_is_to_blame = len(unedited.rows) > len(edited.rows)
        if edit_is_to_blame:
            raise UserError(f"a trial that is still to come in this block fails: {error}") from None
    return TriedEdit(needs, by_plan - by_trial, by_block - by_plan - by_trial)


def _tracking_reads(settings: TaskSettings, names: set[str]) -> TaskSettings:
    """A copy that adds the name of each setting that is read to `names`."""

    class Tracking(type(settings), defer_build=True):  # type: ignore[misc,call-arg]
        def __getattribute__(self, name: str) -> Any:
            names.add(name)
            return super().__getattribute__(name)

    copy = settings.model_copy()
    object.__setattr__(copy, "__class__", Tracking)
    return copy
