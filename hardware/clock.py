"""The one clock that every time in a session is on."""

from pylsl import local_clock


def now() -> float:
    """Seconds on LSL's steady clock. Reading it loads no LSL configuration and opens no socket."""
    seconds: float = local_clock()
    return seconds
