"""The `[screen]` section of a rig file, and the geometry and colours that it describes."""

from difflib import get_close_matches
from math import atan, degrees, radians, tan
from typing import Annotated, Literal, Self

from PIL import ImageColor
from pydantic import Field, field_validator, model_validator

from hardware.section import Section

Pixels = Annotated[int, Field(ge=100, le=16384)]
Corner = Literal["top_left", "top_right", "bottom_left", "bottom_right", "none"]


def rgb(colour: str) -> tuple[int, int, int]:
    """Red, green and blue, from 0 to 255, of a CSS name or #rrggbb."""
    try:
        red, green, blue, *alpha = ImageColor.getrgb(colour)
        if not alpha and max(red, green, blue) <= 255:
            return red, green, blue
    except ValueError:
        pass
    near = get_close_matches(colour.lower(), ImageColor.colormap, n=1)
    hint = f"did you mean '{near[0]}'?" if near else "use a name such as 'grey', or '#rrggbb'"
    raise ValueError(f"unknown colour '{colour}': {hint}")


class ScreenConfig(Section):
    """The animal's screen. Its pixels are square, and the eye faces its centre."""

    driver: Literal["psychopy", "simulated"] = "psychopy"
    """`simulated` opens no window, and flips at `refresh_hz`."""
    size_px: tuple[Pixels, Pixels]
    """Width and height. In full screen, it must be the monitor's real size."""
    width_cm: float = Field(ge=3, le=300)
    """The width of the picture, without the frame."""
    distance_cm: float = Field(ge=3, le=300)
    """From the eye to the screen's centre."""
    monitor: int = Field(0, ge=0, le=15)
    """Which of the computer's monitors, from 0. A missing one is an error."""
    full_screen: bool | None = None
    """By default a real rig fills its monitor, and a bench gets a window beside the console."""
    refresh_hz: float = Field(60.0, ge=24, le=500)
    """On a real rig, the measured rate must be within 2% of this."""
    background: str = "black"
    """A CSS colour name, or `#rrggbb`."""
    gamma: float = Field(2.2, ge=1, le=3)
    """The monitor's light is a pixel's value to this power. Gratings are corrected for it. Use 1 if
    the graphics card already linearises the monitor."""
    photodiode: Corner = "bottom_right"
    """The corner of the patch that turns from black to white, or back, with every scene."""
    photodiode_px: int = Field(40, ge=4, le=400)
    """The side of that patch."""

    @field_validator("background")
    @classmethod
    def _know_colour(cls, colour: str) -> str:
        rgb(colour)
        return colour

    @model_validator(mode="after")
    def _keep_patch_in_its_corner(self) -> Self:
        if self.photodiode != "none" and 2 * self.photodiode_px > min(self.size_px):
            raise ValueError(
                "the photodiode patch reaches the screen's middle: lower photodiode_px"
            )
        return self

    @property
    def distance_px(self) -> float:
        return self.distance_cm * self.size_px[0] / self.width_cm

    @property
    def half_size_deg(self) -> tuple[float, float]:
        """The angles from the centre to the right and top edges."""
        return self.px_to_deg(self.size_px[0] / 2, self.size_px[1] / 2)

    def px_to_deg(self, x_px: float, y_px: float) -> tuple[float, float]:
        """Degrees from pixels, each axis by its own tangent. Both are from the centre, y up."""
        distance = self.distance_px
        return degrees(atan(x_px / distance)), degrees(atan(y_px / distance))

    def deg_to_px(self, x_deg: float, y_deg: float) -> tuple[float, float]:
        """The inverse of `px_to_deg`."""
        distance = self.distance_px
        return distance * tan(radians(x_deg)), distance * tan(radians(y_deg))
