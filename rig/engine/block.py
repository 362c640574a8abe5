"""One block: the order of its plans, with those that were aborted and are to come again later."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from rig.engine import rows
from rig.engine.attempt import Trial
from rig.events import Row
from rig.task import Day, Plan, TaskSettings
from rig.task.loading import Task
from rig.task.plan import BIAS_TRIALS, TrialRows

NewDay = Callable[[Sequence[str], TrialRows], Day]
"""Makes a block's `Day` from its latest sides and its rows."""


@dataclass
class DrawnPlan:
    """A plan, its number among the block's plans, and whether its cues have been seen."""

    plan: Plan
    number: int
    cues_seen: bool = False


class Block:
    """Draws each of a block's plans from the task's generator, or from those that were put back.

    A generator cannot be copied. So the block logs all that happens to it, and `copy` does the
    same again to a new one.
    """

    def __init__(
        self, task: Task, settings: TaskSettings, new_day: NewDay, seed: str, sides: Iterable[str]
    ) -> None:
        self.task, self.settings, self.new_day, self._seed = task, settings, new_day, seed
        self.sides = deque(sides, maxlen=BIAS_TRIALS)
        """The sides of the latest choices, while side-bias correction is on."""
        self.rows: list[Row] = []
        """Its completed trials."""
        self.day = new_day(self.sides, TrialRows(self.rows))
        self.drawn: DrawnPlan | None = None
        self.log: list[int | Row | TaskSettings] = []
        """Each draw, as the number of trials that were to go; each attempt's row; and each edit."""
        self._first = settings.model_copy(), tuple(self.sides)
        self._random = Random(f"{seed}/pool")
        self._plans: Iterator[Plan] | None = None
        self._later: list[DrawnPlan] = []
        self._count = 0

    def copy(self, wrap: Callable[[TaskSettings], TaskSettings]) -> "Block":
        """A block at the same place, which can be run on without touching this one.

        `wrap` makes its own instance of the settings.
        """
        settings, sides = self._first
        copy = Block(self.task, wrap(settings), self.new_day, self._seed, sides)
        for entry in list(self.log):
            if isinstance(entry, int):
                copy.trial(entry)
            elif isinstance(entry, TaskSettings):
                copy.edit(entry)
            else:
                copy.record(entry)
        return copy

    def trial(self, to_go: int) -> Trial | None:
        """The trial to attempt, the same until it is over. None if the block has no more."""
        if self.drawn is None:
            self.log.append(to_go)
            self.drawn = self._draw(to_go)
            if self.drawn is None:
                return None
        day = self.day
        seed = f"{self._seed}/{self.drawn.number}"
        plan = self.drawn.plan
        return Trial(self.task, self.settings, plan, seed, day.model, day.last, bool(day.read))

    def _draw(self, to_go: int) -> DrawnPlan | None:
        """The next plan. One that was put back is as likely in each of the trials `to_go`.

        After an error the generator goes first, so that it can bring a correction. Only if the
        block has no room for another of its "later" plans is that plan dropped.
        """
        later = self._later
        after_error = bool(self.rows and self.rows[-1]["correct"] is False)
        draw = self._random.random() if later else 0.0
        if after_error or draw * to_go >= len(later):
            plan = next(self._plans, None) if self._plans else None
            if plan is None and not (self.rows or later):  # new, or all was skipped
                if self._plans:
                    self.day = self.new_day(self.sides, TrialRows(self.rows))
                self._plans = map(rows.checked, self.task.block(self.settings, self.day))
                plan = next(self._plans, None)
            if plan is not None and (to_go > len(later) or plan.on_abort != "later"):
                self._count += 1
                return DrawnPlan(plan, self._count - 1)
        return later.pop(self._random.randrange(len(later))) if later else None

    def record(self, row: Row) -> None:
        self.log.append(row)
        if row["result"] == "completed":
            self.drawn = None
            self.rows.append(rows.whole(row))
            if self.settings.side_bias_correction and "side" in row:
                self.sides.append(row["side"])
        elif drawn := self.drawn:
            drawn.cues_seen |= "cues_on_s" in row
            if row["result"] != "rig_fault" and drawn.plan.on_abort != "repeat":
                self.drawn = None
                if drawn.plan.on_abort == "later":
                    self._later.append(drawn)

    def edit(self, edited: TaskSettings) -> None:
        """Change the settings in place, because the task's generator holds that instance."""
        self.log.append(edited)
        vars(self.settings).update(vars(edited))
        if not edited.side_bias_correction:
            self.sides.clear()
