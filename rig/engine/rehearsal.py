"""Try a block's trials before an animal does, to learn what they need and what they get wrong."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat

from analysis.errors import InputError
from hardware.errors import DeviceError
from hardware.scene import contents
from rig import events as ev
from rig.engine import branches, limits, rows
from rig.engine.attempt import Attempt, Trial
from rig.engine.block import Block
from rig.engine.branches import BranchOptions, EndlessBranch, ScriptedWorld, TaskRequirements
from rig.engine.pulses import PulseRefused
from rig.engine.setup import Setup
from rig.errors import UserError
from rig.task import NotReady, Plan, TaskSettings
from rig.task.loading import TASK_ERRORS
from rig.task.plan import TrialRows

FirstRow = Callable[[Plan], ev.Row]

_LIKELY_BRANCHES, _MAX_BRANCHES = 8, 200
_OTHER_DRAWS = 8
_PLANS_SEARCHED = 100
_MAX_ROWS = 500
_LONGEST_TRIAL_STEPS = 40_000
"""Enough for a trial that shows a new scene on every frame for minutes."""


@dataclass
class BranchWalker(BranchOptions):
    """Runs a trial along its branches."""

    endless: EndlessBranch | None = None
    """Where the first endless branch was stopped."""
    exhausted: bool = False
    """Whether the latest run tried every branch."""

    def is_dead_end(self, trial: Trial) -> bool:
        """Whether a trial comes again when it aborts, and nothing can complete it."""
        if trial.plan.on_abort == "skip" or self.run(trial, 1) or self.run(trial, _MAX_BRANCHES):
            return False
        return self.exhausted

    def run(self, trial: Trial, count: int) -> ev.Row | None:
        """Try this many branches, the likeliest first. Returns the first row that was completed."""
        scripts = deque[tuple[int, ...]]([()])
        completed = None
        steps = 0
        for _ in range(count):
            if not scripts or steps > 4 * branches.MAX_STEPS:
                break
            world = ScriptedWorld(self, script := scripts.popleft())
            attempt = Attempt(world, self.setup, trial)
            try:
                branches.run_through(attempt.run())
            except EndlessBranch as error:
                self.endless = self.endless or error
            else:
                self.needs.add(TaskRequirements(dict(world.given)))
                if attempt.finished and completed is None:
                    reactions = attempt.responses.reactions
                    completed = world.row | dict.fromkeys(reactions, 1000 * branches.RESPONSE_S)
            steps += world.steps
            for turn, ways in enumerate(world.ways[len(script) : count], len(script)):
                usual = (0,) * (turn - len(script))
                scripts += [(*script, *usual, way) for way in range(1, ways)]
        self.exhausted = not (scripts or self.endless or self.unscripted_row)
        return completed


def preview(setup: Setup, trial: Trial) -> TaskRequirements:
    """What the coming trial may show and give. Errors are left for the attempt to raise."""
    needs = TaskRequirements({})
    with suppress(Exception, SystemExit):
        BranchWalker(setup, needs).run(trial, _LIKELY_BRANCHES)
    return needs


def rehearse(setup: Setup, block: Block, s: TaskSettings, first_row: FirstRow) -> TaskRequirements:
    """Try a new block's first trials, giving `s` to each. A failure is a UserError.

    The first is tried with every branch and outcome. If the task deals a deck or reads a
    conditions table, its trials go on until each item may have come up.
    """
    done, day = block.rows, block.day
    with _as_user_error(block):
        needs = TaskRequirements({None: limits.reward_ml(setup, s)}, done)
        while len(done) < min(_MAX_ROWS, max(2, sum(day.read.values()), *day.decks)):
            if (trial := block.trial(_MAX_ROWS)) is None:
                break
            trial = trial._replace(settings=s)
            row = _try(BranchWalker(setup, needs, failures=not done), trial, block)
            block.record(first_row(trial.plan) | row | {"trial": len(done) + 1})
    _check_carried_state(block)
    return needs


def rehearse_rest(
    setup: Setup, block: Block, s: TaskSettings, first_row: FirstRow
) -> TaskRequirements:
    """Try the trials that a block which is under way has yet to give. A failure is a UserError."""
    walker, tried = BranchWalker(setup, TaskRequirements({})), dict[object, ev.Row]()
    to_go = block.settings.block_trials - len(block.rows)
    with _as_user_error(block):
        for left in range(to_go, max(0, to_go - _MAX_ROWS), -1):
            if (trial := block.trial(left)) is None:
                break
            if (key := rows.plan_key(trial.plan)) not in tried:
                tried[key] = _try(walker, trial._replace(settings=s), block)
            block.record(first_row(trial.plan) | tried[key] | {"trial": len(block.rows) + 1})
    return walker.needs


def _try(walker: BranchWalker, trial: Trial, block: Block) -> ev.Row:
    """Try one trial: with `walker.failures` in every way, and otherwise in its likely ones."""
    row, dead_end = None, False
    variants = list(_variants(trial)) if walker.failures else [(trial, _LIKELY_BRANCHES)]
    for variant, count in variants:
        row = (completed := walker.run(variant, count)) or row
        dead_end = dead_end or (not completed and walker.is_dead_end(variant))
    for variant, _ in islice(_variants(trial), _OTHER_DRAWS):  # its own draw may have aborted it
        row = row or walker.run(variant, 1)
    if row is None and walker.unscripted_row:  # as in a game that no script wins
        row = walker.unscripted_row | {"result": "completed"}
    if row is None and walker.endless:
        row = replace(walker, max_steps=_LONGEST_TRIAL_STEPS).run(trial, 1)
    needs = walker.needs
    for name in {each.file for each in contents(needs.stimuli) if each.file} | needs.sounds:
        block.day.files.find(name)
    if row is None:
        message = f"No branch of the trial in {trial.task.path.name} completes it."
        if walker.endless:
            where = trial.task.describe_error(walker.endless).partition(" raised")[0]
            message += f" {where} is in a loop that never ends."
        raise UserError(message)
    if dead_end:
        name = trial.task.path.name
        raise UserError(
            f"With some draws, nothing completes the trial in {name}. {branches.DEAD_END}"
        )
    if needs.pulses:
        _try_quickest(replace(walker, needs=TaskRequirements({}), quickest=True), variants)
    return row


def _try_quickest(walker: BranchWalker, variants: list[tuple[Trial, int]]) -> None:
    """Check pulses with an animal that responds at once, which puts them closest together."""
    for variant, count in variants:
        try:
            walker.run(variant, count)
        except PulseRefused as error:
            raise UserError(
                f"{variant.task.describe_error(error)} (if the animal is quick)"
            ) from None
        except TASK_ERRORS:
            continue


def _variants(trial: Trial) -> Iterator[tuple[Trial, int]]:
    """A trial with other draws, and how many branches of each to try."""
    for number in range(_OTHER_DRAWS):
        yield trial._replace(seed=str(number)), 1
    for pays in (False, True) if trial.plan.options else (True,):
        options = tuple(option._replace(pays=pays) for option in trial.plan.options)
        yield trial._replace(plan=trial.plan._replace(options=options)), _MAX_BRANCHES


@contextmanager
def _as_user_error(block: Block) -> Iterator[None]:
    """Turn any failure into a UserError that names the task's line and the table's row."""
    try:
        yield
    except (UserError, DeviceError, InputError, NotReady) as error:
        raise UserError(_at_row(block) + str(error)) from None
    except TASK_ERRORS as error:
        raise UserError(_at_row(block) + block.task.describe_error(error)) from error


def _at_row(block: Block) -> str:
    """The row of a conditions table that the plan was made from, or that was last dealt."""
    day = block.day
    plan = block.drawn and block.drawn.plan
    tables = [row for name in day.read for row in day.files.table(name)]
    dealt = [row for row in tables if day.dealt and row.cells is day.dealt[0]]
    same = [row for row in tables if plan and row.cells.items() <= plan.columns.items()]
    return "".join(f"{row.place}: " for row in (same or dealt)[:1])


def _check_carried_state(rehearsed: Block) -> None:
    """Draw a "later" plan again, after another history. It must come out the same.

    Such a plan is made once, so a value that it carries from the trial before it would go stale.
    No trial of these histories is an error, since a correction may depend on the trial before it.
    """
    if len(rehearsed.rows) < 2:
        return
    done = [row | {"correct": None if row["correct"] is None else True} for row in rehearsed.rows]
    history = list(islice(chain(done, repeat(done[-1])), _PLANS_SEARCHED))
    for place, plan in enumerate(_plans(rehearsed, history)):
        if place >= 2 and plan.on_abort == "later":
            *earlier, last = history[:place]
            for other_last in (None, _shifted(last)):
                for other in islice(_plans(rehearsed, [*earlier, other_last]), place, None):
                    _compare(rehearsed, plan, other)
            return


def _plans(block: Block, history: Sequence[ev.Row | None]) -> Iterator[Plan]:
    """A new block's plans, if its attempts left these rows. None stands for an abort."""
    done: list[ev.Row] = []
    plans = block.task.block(block.settings, block.new_day((), TrialRows(done)))
    with suppress(*TASK_ERRORS):  # these histories are made up, so a failure shows nothing
        for row, plan in zip([*history, None], plans, strict=False):
            yield rows.checked(plan)
            if row is not None:
                done.append(row)


def _shifted(row: ev.Row) -> ev.Row:
    """A row in which each of the task's own numbers is different."""
    numbers = (k for k, v in row.items() if type(v) in (int, float) and k not in rows.COLUMNS)
    return row | {column: row[column] + 1 for column in numbers}


def _compare(block: Block, plan: Plan, other: Plan) -> None:
    ours, theirs = rows.planned_cells(plan), rows.planned_cells(other)
    for column in (each for each in ours if ours[each] != theirs.get(each)):
        raise UserError(
            f"In {block.task.path.name}, a plan's '{column}' depends on the trials before it, and "
            'its on_abort is "later". After an abort it would come again with a value that is out '
            "of date. Read the last row in `trial`, as rig.last, in place of day.last in `block`. "
            'Or use on_abort="repeat" or "skip".'
        )
