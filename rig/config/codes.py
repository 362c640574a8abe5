"""A protocol's [codes]: which number the board strobes for each event."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from hardware.section import Section
from rig import events as ev

Code = Annotated[int, Field(ge=0, le=255)]
"""0 is never sent."""

_MARK = re.compile(rb"""\b(?:mark|Slides)\s*[=(]\s*["'](\w+)["']""")


class CodesConfig(Section):
    """The number that the board sends for each event. A code of 0 is not sent."""

    bits: int = Field(8, ge=4, le=8)
    """How many code lines reach the recorder. Wire that many, from D2 up, and the strobe."""
    trial_number: bool = True
    """Send the attempt's number after each `trial_end`, in the top eighth of the codes."""

    trial_start: Code = 1
    fixation_on: Code = 2
    fixation_acquired: Code = 3
    cues_on: Code = 4
    choice: Code = 5
    outcome: Code = 6
    abort: Code = 7
    trial_end: Code = 8
    reward: Code = 9
    manual_reward: Code = 10
    """For a reward that the operator gave."""
    mark: Code = 11
    """For a mark with no code of its own."""
    rewards: dict[str, Code] = Field(default_factory=dict)
    """A code for each named reward line, as in `{ apple = 21 }`."""
    marks: dict[str, Code] = Field(default_factory=dict)
    """A code for each mark, as in `{ go = 20 }`."""

    @property
    def base(self) -> int:
        """Of the trial number's digits."""
        return 1 << (self.bits - 3)

    @property
    def first_digit(self) -> int:
        """The code for the digit 0, and one more than an event's can be."""
        return (1 << self.bits) - self.base * self.trial_number

    def digits(self, number: int) -> list[int]:
        """The codes that spell a trial number, highest digit first."""
        if not (number and self.trial_number):
            return []
        return [*self.digits(number // self.base), self.first_digit + number % self.base]

    def table(self) -> dict[str, int]:
        """Every event's code, by its key in the section."""
        table = self.model_dump(exclude={"bits", "trial_number", "rewards", "marks"})
        table |= {f"rewards.{line}": code for line, code in self.rewards.items()}
        return table | {f"marks.{mark}": code for mark, code in self.marks.items()}

    def completed(
        self, lines: Iterable[str], sources: Iterable[bytes], earlier: Mapping[str, int] = {}
    ) -> Self:
        """A copy with a code for each line, and for each mark that the sources spell out.

        One that is in `earlier`, a `table` of former days, keeps its code if that is still free.
        The others take codes that have never been used, and only then those that have.
        """
        table = self.table()
        marks = (mark.decode() for source in sources for mark in _MARK.findall(source))
        keys = [*(f"rewards.{line}" for line in lines), *(f"marks.{mark}" for mark in marks)]
        wanting = [key for key in dict.fromkeys(keys) if key not in table]
        free = [code for code in range(1, self.first_digit) if code not in table.values()]
        for key in wanting:
            if earlier.get(key) in free:
                table[key] = earlier[key]
                free.remove(earlier[key])
        free.sort(key=lambda code: code in earlier.values())
        table |= zip([key for key in wanting if key not in table], free, strict=False)

        def section(prefix: str) -> dict[str, int]:
            return {k.removeprefix(prefix): v for k, v in table.items() if k.startswith(prefix)}

        return self.model_copy(update={"rewards": section("rewards."), "marks": section("marks.")})

    @model_validator(mode="after")
    def _check(self) -> Self:
        owners: dict[int, str] = {}
        for key, code in self.table().items():
            if code >= self.first_digit:
                remedy = ", or set trial_number = false" if code < 1 << self.bits else ""
                raise ValueError(
                    f"{key} = {code} does not fit: with {self.bits} bits, use at most "
                    f"{self.first_digit - 1}{remedy}"
                )
            if code and owners.setdefault(code, key) != key:
                raise ValueError(
                    f"{owners[code]} and {key} are both {code}: change one, or set it to 0 for none"
                )
        return self


class EventCodes:
    """A protocol's table in use: the codes of each event, and the name of each code."""

    def __init__(self, config: CodesConfig) -> None:
        self._config = config
        self._table = config.table()
        self._names = {code: name for name, code in self._table.items()}
        kinds = ev.kinds(ev.Event)
        self._by_kind = {kinds[name]: code for name, code in self._table.items() if name in kinds}

    def of(self, event: ev.Event) -> Sequence[int]:
        """What to strobe for an event. The trial number follows its end, to delay nothing."""
        code = self._by_kind.get(type(event))
        if code is None:
            return ()
        digits = []
        match event:
            case ev.Reward(manual=True):
                code = self._config.manual_reward
            case ev.Reward():
                code = self._table.get(f"rewards.{event.line or ''}", code)
            case ev.Mark():
                code = self._table.get(f"marks.{event.name}", code)
            case ev.TrialEnd():
                digits = self._config.digits(event.row["attempt"])
        return [code, *digits] if code else digits

    def name(self, code: int) -> str:
        """A code's key in the table."""
        return self._names.get(code, "trial_number")
