"""The `[gaze]` section of a rig file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hardware.lsl import SourceId
from hardware.section import Section

Channel = Annotated[int, Field(ge=0, strict=True)] | str
"""A channel's position, from 0, or its label."""


class GazeConfig(Section):
    """The eye tracker. The keys from `channels` to `lost_values` adjust the profile."""

    driver: Literal["lsl", "simulated"] = "lsl"
    source_id: SourceId | None = None
    profile: Literal["degrees", "eyelink", "tobii", "pupil_core", "custom"] = "degrees"
    eye: Literal["left", "right", "both"] = "both"
    """`both` is the mean of the eyes that are seen."""
    channels: tuple[Channel, ...] | None = None
    """x and y; or left x, left y, right x and right y."""
    units: Literal["degrees", "screen", "angle"] | None = None
    """For `custom`. `screen` is any unit linear on the screen, `angle` any linear in the angle."""
    flip_x: bool = False
    flip_y: bool = False
    valid_channel: Channel | None = None
    """The eye is lost while this channel is below `valid_min`."""
    valid_min: float = 0.6
    lost_values: tuple[float, ...] = ()
    """Values of x or y that stand for a lost eye. NaN always does."""
    may_repeat: bool = False
    """The tracker repeats a position for long stretches, so that is no sign of a frozen one."""
    own_clock: bool = False
    """The stamps are not on LSL's clock, so place them by when their samples arrive."""
    max_latency_ms: float = Field(100.0, ge=5, le=1000)
    """The age past which a sample no longer counts as the present."""
    rate_hz: float = Field(1000.0, ge=30, le=2000)
    """The simulator's rate. A real tracker's is measured."""

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        if self.driver == "lsl" and self.source_id is None:
            raise ValueError("the lsl driver needs the source_id of the tracker's stream")
        if self.driver == "simulated" and self.profile not in ("degrees", "custom"):
            raise ValueError("the simulated tracker sends degrees: set profile = 'degrees'")
        if self.profile == "custom" and (self.channels is None or self.units is None):
            raise ValueError("the custom profile needs channels and units")
        if self.profile != "custom" and self.units is not None:
            raise ValueError(f"the {self.profile} profile has its own units: remove the units key")
        if self.channels is not None and len(self.channels) not in (2, 4):
            raise ValueError("channels are [x, y], or [left x, left y, right x, right y]")
        two_eyes = (
            len(self.channels) == 4 if self.channels else self.profile in ("eyelink", "tobii")
        )
        if self.eye != "both" and not two_eyes:
            raise ValueError("these channels hold one position, so there is no eye to choose")
        return self

    @property
    def needs_calibration(self) -> bool:
        """Whether the tracker's units are not degrees."""
        return "degrees" not in (self.profile, self.units)

    @property
    def tangent(self) -> bool:
        """Whether the tracker is linear on the screen: `fit_plane`'s argument of this name."""
        return self.needs_calibration and self.units != "angle"
