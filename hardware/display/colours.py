"""Colours as users write them: a CSS name, or #rrggbb."""

from difflib import get_close_matches
from typing import Annotated

from PIL import ImageColor
from pydantic import AfterValidator


def rgb(colour: str) -> tuple[int, int, int]:
    """Red, green and blue, from 0 to 255."""
    try:
        red, green, blue, *alpha = ImageColor.getrgb(colour)
        if not alpha and max(red, green, blue) <= 255:
            return red, green, blue
    except ValueError:
        pass
    near = get_close_matches(colour.lower(), ImageColor.colormap, n=1)
    hint = f"did you mean '{near[0]}'?" if near else "use a name such as 'grey', or '#rrggbb'"
    raise ValueError(f"unknown colour '{colour}': {hint}")


def _check(colour: str) -> str:
    rgb(colour)
    return colour


Colour = Annotated[str, AfterValidator(_check)]
