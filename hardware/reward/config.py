"""The rig file's [reward] and [rewards.NAME] sections."""

from math import inf, pi
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from hardware.board.pins import PINS, check_pin, pin_name
from hardware.section import Section

Kind = Literal["solenoid", "peristaltic", "newera"]


class Caps(NamedTuple):
    """The most fluid that may be given."""

    max_ml_per_reward: float
    max_ml_per_minute: float
    max_ml_per_session: float


_VALVE_DEFAULTS, _VALVE_LIMITS = Caps(0.5, 6.0, 300.0), Caps(2.0, 30.0, 1500.0)
_PUMP_DEFAULTS, _PUMP_LIMITS = Caps(1.5, 12.0, 200.0), Caps(5.0, 30.0, 1500.0)
_SHORT_STROKE_MM = 50


class LineConfig(Section):
    """A reward line: what gives the fluid, and how much it may give."""

    _NEED_A_PORT: ClassVar[tuple[str, ...]] = ("newera",)

    driver: Literal["solenoid", "peristaltic", "newera", "simulated"] = "simulated"
    """A valve or a DC pump on the board, a New Era syringe pump, or a simulator."""
    simulates: Kind | None = None
    """The device that driver "simulated" stands in for. Left out, the protocol decides."""
    port: str | None = Field(None, min_length=1)
    """A path (`/dev/ttyACM0`, `COM3`), a pyserial URL, or `usb:SERIALNUMBER`, which survives
    replugging. The error for a missing port lists those seen, with their serial numbers."""
    pin: Annotated[str, BeforeValidator(pin_name)] | None = None
    """The board's pin that drives it. By default D11 for a valve, and D12 for a pump."""

    max_ml_per_reward: float | None = Field(None, gt=0)
    """By default 0.5 for a valve and 1.5 for a pump. At most 2 and 5."""
    max_ml_per_minute: float | None = Field(None, gt=0)
    """By default 6 for a valve and 12 for a pump, and at most 30. It is lowered where a slow device
    would reach the firmware's limit on open time first."""
    max_ml_per_session: float | None = Field(None, gt=0)
    """By default 300 for a valve and 200 for a pump. At most 1500."""
    reservoir_ml: float | None = Field(None, gt=0)
    """What the full reservoir holds. Its level is counted from the last `choicerig refill`."""

    syringe_diameter_mm: float | None = Field(None, ge=1, le=50)
    """New Era, required: the inside diameter, from which the pump works out every volume."""
    syringe_ml: float | None = Field(None, gt=0, le=1500)
    """New Era: what you fill it with. It caps the session, since a pump may not notice an empty
    syringe. By default, what a 50 mm stroke holds: 28 mL for a 26.59 mm syringe."""
    rate_ml_per_minute: float = Field(6.0, ge=0.1, le=100)
    """New Era: how fast it pumps. At 6, a reward of 5 s is 0.5 mL."""
    baud: Literal[1200, 2400, 9600, 19200] = 19200
    """New Era: as set on the pump."""
    address: int = Field(0, ge=0, le=99)
    """New Era: as set on the pump."""

    @property
    def kind(self) -> Kind:
        """The real device that this is, or that it simulates."""
        return (self.simulates or "solenoid") if self.driver == "simulated" else self.driver

    @property
    def board_pin(self) -> str | None:
        """The board's pin that drives it. None for a syringe pump."""
        return None if self.kind == "newera" else self.pin or PINS[self.kind][0]

    @property
    def holds_ml(self) -> float:
        """What it can give before it runs dry, since a pump may not notice an empty syringe."""
        if self.kind != "newera" or not (self.syringe_ml or self.syringe_diameter_mm):
            return inf
        bore_mm2 = pi * (self.syringe_diameter_mm or 0) ** 2 / 4
        return self.syringe_ml or round(bore_mm2 * _SHORT_STROKE_MM / 1000, 3)

    @property
    def caps(self) -> Caps:
        """The caps that were set, and this kind of device's defaults for the rest."""
        default = _VALVE_DEFAULTS if self.kind == "solenoid" else _PUMP_DEFAULTS
        session = min(self.max_ml_per_session or default.max_ml_per_session, self.holds_ml)
        minute = self.max_ml_per_minute or default.max_ml_per_minute
        reward = self.max_ml_per_reward or min(default.max_ml_per_reward, minute, session)
        return Caps(reward, minute, session)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.driver != "simulated" and self.simulates is not None:
            raise ValueError("'simulates' goes only with driver = \"simulated\": remove it")
        if self.driver in self._NEED_A_PORT and self.port is None:
            raise ValueError(
                f"driver '{self.driver}' needs a port, such as port = \"/dev/ttyACM0\", "
                '"COM3" or "usb:SERIALNUMBER"'
            )
        if self.pin is not None:
            if self.kind == "newera":
                raise ValueError("a syringe pump is not on the board: remove pin")
            check_pin(self.kind, self.pin)
        if self.syringe_ml and self.driver in ("solenoid", "peristaltic"):
            raise ValueError(f"a {self.kind} has no syringe: use max_ml_per_session")
        if self.holds_ml < (self.max_ml_per_reward or 0):
            raise ValueError("max_ml_per_reward is more than the syringe holds: set syringe_ml")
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


class RewardConfig(LineConfig):
    """The default reward line. If it is on the board, its `port` is the board's."""

    _NEED_A_PORT = ("solenoid", "peristaltic", "newera")
