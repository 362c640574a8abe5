"""The operator's keys."""

from math import inf

from rig.events import Action

KEYS: dict[str, Action] = {
    "r": "reward",
    "+": "reward_up",
    "=": "reward_up",
    "-": "reward_down",
    "c": "recentre",
    "u": "undo_recentre",
    "k": "calibrate",
    "p": "pause",
    "t": "end_trial",
    "b": "end_block",
    "n": "note",
    "s": "confirm_stage",
    "[": "stage_back",
    "]": "stage_forward",
    "g": "next_block",
    "x": "cancel_end",
}
"""The same in the console and the terminal. While paused, `p` resumes."""

HELP = (
    "Keys: r reward, + - its size, c recentre, u undo that, p pause or resume, n note,\n"
    "      k calibrate the eye while paused,\n"
    "      s confirm a stage, [ ] a stage back or forward, gg the next block,\n"
    "      tt end after this trial, bb after this block, x cancel that, Ctrl-C end now"
)

TWICE = {"t": "end after this trial", "b": "end after this block", "g": "begin the next block"}
"""The keys that need a second press, and what each then does."""
_SECOND_PRESS_S, _TYPED_S = 3.0, 0.3


class SecondPress:
    """Holds back the first press of a key in `TWICE`, so that no stray key ends a session."""

    def __init__(self) -> None:
        self._key, self._pressed_s = "", -inf
        self._armed = False

    def waiting(self, now_s: float) -> str:
        """The key whose second press is awaited, if any."""
        return self._key if self._armed and now_s - self._pressed_s < _SECOND_PRESS_S else ""

    def holds(self, key: str, now_s: float) -> str:
        """Take any press. Returns what to tell the operator if it is held back, or else ""."""
        held = key in TWICE and key != self.waiting(now_s)
        # Straight after another key, it is part of a word, such as "better".
        self._armed = held and (key == self._key or now_s - self._pressed_s > _TYPED_S)
        self._key, self._pressed_s = key, now_s
        return f"Press {key.upper()} again to {TWICE[key]}." if held else ""
