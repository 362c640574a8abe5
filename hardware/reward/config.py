"""The rig file's [reward] section."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from hardware.section import Section

Kind = Literal["solenoid", "peristaltic", "newera"]


class Caps(NamedTuple):
    """The most fluid that may be given."""

    max_ml_per_reward: float
    max_ml_per_minute: float
    max_ml_per_session: float


_VALVE_DEFAULTS, _VALVE_LIMITS = Caps(0.5, 6.0, 300.0), Caps(2.0, 30.0, 1500.0)
_PUMP_DEFAULTS, _PUMP_LIMITS = Caps(1.5, 12.0, 200.0), Caps(5.0, 30.0, 1500.0)


class RewardConfig(Section):
    """What gives the fluid, and how much it may give."""

    driver: Literal["solenoid", "peristaltic", "newera", "simulated"] = "simulated"
    simulates: Kind | None = None
    """The device that driver "simulated" stands in for. Left out, the protocol decides."""
    port: str | None = Field(None, min_length=1)
    """A device path, a pyserial URL, or usb:SERIALNUMBER."""

    max_ml_per_reward: float | None = Field(None, gt=0)
    max_ml_per_minute: float | None = Field(None, gt=0)
    max_ml_per_session: float | None = Field(None, gt=0)

    syringe_diameter_mm: float | None = Field(None, ge=1, le=50)
    """New Era: the inside diameter, from which the pump works out every volume."""
    rate_ml_per_minute: float = Field(6.0, ge=0.1, le=100)
    """New Era: how fast it pumps."""
    baud: Literal[1200, 2400, 9600, 19200] = 19200
    """New Era: as set on the pump."""
    address: int = Field(0, ge=0, le=99)
    """New Era: as set on the pump."""

    @property
    def kind(self) -> Kind:
        """The real device that this is, or that it simulates."""
        return (self.simulates or "solenoid") if self.driver == "simulated" else self.driver

    @property
    def caps(self) -> Caps:
        """The caps that were set, and this kind of device's defaults for the rest."""
        default = _VALVE_DEFAULTS if self.kind == "solenoid" else _PUMP_DEFAULTS
        session = self.max_ml_per_session or default.max_ml_per_session
        minute = self.max_ml_per_minute or default.max_ml_per_minute
        reward = self.max_ml_per_reward or min(default.max_ml_per_reward, minute, session)
        return Caps(reward, minute, session)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.driver != "simulated":
            if self.simulates is not None:
                raise ValueError("'simulates' goes only with driver = \"simulated\": remove it")
            if self.port is None:
                raise ValueError(
                    f"driver '{self.driver}' needs a port, such as port = \"/dev/ttyACM0\", "
                    '"COM3" or "usb:SERIALNUMBER"'
                )
        if self.driver == "newera" and self.syringe_diameter_mm is None:
            raise ValueError("driver 'newera' needs syringe_diameter_mm, the inside diameter")
        limits = _VALVE_LIMITS if self.kind == "solenoid" else _PUMP_LIMITS
        for name, cap, limit in zip(Caps._fields, self.caps, limits, strict=True):
            if cap > limit:
                raise ValueError(
                    f"{name} = {cap:g} is too much for a {self.kind}: use at most {limit:g} mL"
                )
            if cap < self.caps.max_ml_per_reward:
                raise ValueError(f"{name} = {cap:g} is below max_ml_per_reward: raise it")
        return self
