"""How labels are sorted and shortened, and counts worded, for pages and the console alike."""

import re
from math import atan2


def counted(count: float, noun: str, plural: str = "") -> str:
    """A count with its noun, as in "1 abort" and "1,200 aborts"."""
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def short(label: object, most: int) -> str:
    """A user's text, cut to fit a figure."""
    text = "".join(each if each.isprintable() else " " for each in str(label))
    return text if len(text) <= most else f"{text[: most - 1]}\u2026"


def label_order(label: object) -> tuple[float, str]:
    """What sorts cue_2 before cue_10, and offers such as 1B:3A by their ratio."""
    offer = re.fullmatch(r"(\d{1,9})\D*:(\d{1,9})\D*", str(label))
    ratio = atan2(int(offer[1]), int(offer[2])) if offer else 0.0
    return ratio, re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(label))
