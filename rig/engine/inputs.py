"""What the engine takes, besides gaze samples."""

from typing import Any, Literal, NamedTuple

from hardware.signals import Delivery, Flip, Link, Touch

Action = Literal[
    "reward",
    "reward_up",
    "reward_down",
    "recentre",
    "undo_recentre",
    "pause",
    "resume",
    "end_trial",
    "end_block",
    "stop",
    "note",
    "confirm_stage",
    "set",
]


class Operator(NamedTuple):
    """A command. `set` takes a key and a value, and `note` its text as the value."""

    action: Action
    key: str = ""
    value: Any = None


class Tick(NamedTuple):
    """The clock has reached `Engine.due`."""


class Interrupt(NamedTuple):
    """Stop now, in a way that can be resumed."""

    detail: str


class Sabotage(NamedTuple):
    """An injected fault: the task's next attempt raises."""


Input = Flip | Touch | Delivery | Link | Operator | Tick | Interrupt | Sabotage

KINDS: dict[str, type[Input]] = {
    kind.__name__.lower(): kind
    for kind in (Flip, Touch, Delivery, Link, Operator, Tick, Interrupt, Sabotage)
}

Event = dict[str, Any]
"""A line of the journal: `event`, its time `t` in seconds since the session began, and more."""
