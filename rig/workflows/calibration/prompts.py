"""Questions at the terminal, or in the start window. Answers may also be piped in, a line each."""

import os
import sys
from collections.abc import Callable

import typer

from rig.errors import UserError

FROM_WINDOW = "CHOICERIG_FROM_WINDOW"
"""Set for a command that the start window runs. Each of its questions then ends with `WAITING`."""
WAITING, YES_OR_NO, PRESS_ENTER = "\x05", " [y/N] ", ", then press Enter. "


def line(prompt: str) -> str | None:
    """Ask for one line. Returns None once the input has ended."""
    try:
        text = input(prompt + WAITING if FROM_WINDOW in os.environ else prompt).strip()
    except EOFError:
        text = None
    if text is None or not sys.stdin.isatty():
        print(text or "")
    return text


def pause(prompt: str) -> None:
    """Wait for whoever is at the terminal."""
    attended = sys.stdin.isatty() or FROM_WINDOW in os.environ
    if attended and line(prompt + PRESS_ENTER) is None:
        raise UserError("The input ended.")


def ask(question: str) -> bool:
    """Ask for a yes or no. With nobody there, the answer is no."""
    if FROM_WINDOW in os.environ:
        return line(question + YES_OR_NO) == "yes"
    return sys.stdin.isatty() and typer.confirm(question)


def measurement(
    question: str, read: Callable[[str], float], repeat: Callable[[], None], usual: float | None
) -> float:
    """Ask what an instrument shows, until the answer can be read. No answer means `usual`."""
    while True:
        text = line(f"{question}, or r to repeat{f' [{usual:g}]' if usual else ''}: ")
        if not text and usual:
            return usual
        if text is None:
            raise UserError("The input ended before a reading was typed.")
        if text.lower() == "r":
            repeat()
            continue
        try:
            return read(text)
        except UserError as error:
            print(error)
