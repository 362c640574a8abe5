"""Questions at the terminal, or in the start window. Answers may also be piped in, a line each."""

import os
import sys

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
