"""What an attempt records of each wait: its columns, the choice, and whether it was correct."""

from collections.abc import Iterable, Iterator, Sequence

from hardware.scene import Stimulus
from rig import events as ev
from rig.engine import rows
from rig.engine.watches import Watch
from rig.task import Plan
from rig.task.plan import places_by_x

_WORDS = {"after": "timeout", "leaves": "left", "crosses": "crossed"}


class Responses:
    """One attempt's waits, and the columns that it has used."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._kinds = dict.fromkeys(plan.columns, "the plan")
        self._chose = False
        self._by_plan: bool | None = None
        self._as_told: bool | None = None
        self.reactions: dict[str, Watch] = {}
        """The responses to time once their movements have been seen whole, by column."""

    @property
    def correct(self) -> bool | None:
        """Whether every wait with `correct=` was met. With none, whether the best was chosen."""
        return self._by_plan if self._as_told is None else self._as_told

    def claim(self, kind: str, columns: Iterable[str], *, once: bool = False) -> None:
        """Refuse a column that would mix two things."""
        for column in columns:
            rows.check_column(column)
            if column in self._kinds and (once or self._kinds[column] != kind):
                raise ValueError(
                    f"the column '{column}' is already filled by {self._kinds[column]}, and "
                    "cannot be changed: use another name"
                )
            self._kinds[column] = kind

    def begin(self, watching: ev.Watching, name: str, *, finished: bool) -> None:
        """Name a wait, and say whether it is the trial's choice."""
        targets = entered(watching.conditions)
        options = [target for target in targets if self._plan.option(target)]
        if name == "choice" or (options and not name and not finished):
            if self._chose:
                raise ValueError(
                    "a trial has one choice, and this is its second: give this wait a name, as "
                    'in name="second"'
                )
            self._chose, name = True, "choice"
            if len({each.name for each in options}) == len(self._plan.options):
                # The task has the last word on where its options are.
                placed = {place: each.name for each, place in places_by_x(options).items()}
                if placed != {each.side: each.stimulus.name for each in self._plan.options}:
                    watching.places = placed
        elif name:
            ends = ("", "_s", "_rt_ms", "_x_deg", "_y_deg")
            self.claim("a wait", [name + end for end in ends], once=True)
        watching.name = name

    def end(self, watching: ev.Watching, met: Watch) -> Iterator[ev.Event]:
        """The events of a wait that has been met."""
        condition, name, t = met.condition, watching.name, met.time_s
        if watching.correct is not None:
            right = watching.conditions[watching.correct] is condition
            self._as_told = right and self._as_told is not False
        targets = entered(watching.conditions)
        target = None if condition.test in _WORDS else condition.target
        word = target.name if target else _WORDS.get(condition.test, condition.test)
        if name and condition.device:
            self.reactions["rt_ms" if name == "choice" else f"{name}_rt_ms"] = met
        if name == "choice":
            if target:
                yield self._choice(t, target, targets)
            elif condition.device or not targets:
                yield ev.Choice(t, word, "")
            return
        if target:
            yield (ev.FixationAcquired if word == "fixation" else ev.TargetAcquired)(t, word)
        if name or (condition.device and not target):
            place = [round(each, 3) for each in met.place] if target and met.place else []
            yield ev.Response(t, name, word, condition.device, *place)

    def _choice(self, t: float, target: Stimulus, targets: Sequence[Stimulus]) -> ev.Choice:
        if option := self._plan.option(target):
            offered = {each.p for each in self._plan.options if each.p is not None}
            self._by_plan = option.p == max(offered) if len(offered) > 1 else None
            targets = [each for each in targets if self._plan.option(each)]
        side = places_by_x(targets)[target]
        if side.startswith("option_") or len(targets) < len(self._plan.options):
            side = places_by_x([target])[target]
        return ev.Choice(t, target.name, side)


def entered(conditions: Iterable[ev.Condition]) -> list[Stimulus]:
    """The targets that these conditions wait for a pointer to reach."""
    return [each.target for each in conditions if each.target and each.test not in _WORDS]
