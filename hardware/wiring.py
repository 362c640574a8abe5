"""The rig file's reward lines, inputs, outputs and board, and how they fit together."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from hardware.board.limits import LIMITS
from hardware.board.pins import ANALOGUE, PINS, InputPin, OutputPin
from hardware.lsl import Channel, SourceId
from hardware.reward.config import LineConfig, RewardConfig
from hardware.section import Section

Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,31}$")]
"""Of a line, an input or an output. It becomes part of a column's name."""

SIMULATED_STREAM = "simulated"
"""As an input's `source_id`: the simulated animal publishes it."""

_DEVICES = ("gaze", "touch", "display", "sound", "reward", "board")


class InputConfig(Section):
    """An input, such as a lever. Give one of `pin`, `source_id` and `key`."""

    pin: InputPin | None = None
    """The board's pin for a lever, button, lick sensor or TTL signal. A8 to A11 are analogue."""
    source_id: SourceId | None = None
    """An LSL stream's `source_id`. Enter any value, and the error lists the streams seen."""
    key: str | None = Field(None, pattern=r"^[a-z0-9]+$")
    """A key held in the animal's window, for trying a task out. It makes the rig a bench."""

    channel: Channel = 0
    """LSL: the channel's position, from 0, or its label."""
    threshold: float | None = None
    """LSL: makes the channel digital, high from this value up. Left out, it is analogue."""
    down: Literal["low", "high"] | None = None
    """The level that means pressed. By default `high` on LSL, and `low` on a pin: pins have
    pull-ups, so a switch to GND reads low."""
    max_latency_ms: float | None = Field(None, ge=5, le=1000)
    """The longest that a change can take to arrive, with its bounces. A timeout waits this long for
    it. By default 30 on a digital pin, and otherwise 100. A stream takes the lowest of its
    inputs'."""

    @property
    def analogue(self) -> bool:
        """Whether it gives levels, and not just down and up."""
        return self.pin in ANALOGUE or (self.source_id is not None and self.threshold is None)

    @property
    def down_is_high(self) -> bool:
        return self.down == "high" if self.down else not self.pin

    @property
    def latency_s(self) -> float:
        """`max_latency_ms` or its default, in seconds."""
        default_ms = 30 if self.pin and not self.analogue else 100
        return (self.max_latency_ms or default_ms) / 1000

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.pin, self.source_id, self.key].count(None) != 2:
            raise ValueError("an input needs exactly one of pin, source_id and key")
        if not self.source_id and (self.channel != 0 or self.threshold is not None):
            raise ValueError("channel and threshold go only with source_id: remove them")
        if self.down and (self.analogue or self.key):
            raise ValueError("down goes only with a digital pin or a threshold: remove it")
        return self


class OutputConfig(Section):
    """A 5 V TTL output of the board, for `rig.pulse`."""

    pin: OutputPin
    """The board's pin: A4, or on a Mega also D34 to D36."""
    max_on_s: float = Field(ge=0.001, le=LIMITS["output"].max_pulse_s)
    """The longest pulse, or train from its first rise to its last fall. The board enforces it."""


class BoardConfig(Section):
    """The board, in a rig whose default reward line is a syringe pump."""

    driver: Literal["arduino", "simulated"] = "arduino"
    """`simulated` needs no port."""
    port: str | None = Field(None, min_length=1)
    """A device path, a pyserial URL, or usb:SERIALNUMBER."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.driver == "arduino" and self.port is None:
            raise ValueError('the board needs a port, such as port = "/dev/ttyACM0" or "COM3"')
        return self


class Wiring(Section):
    """The reward, input, output and board sections of a rig file. Every pin is on one board."""

    reward: RewardConfig
    rewards: dict[Name, LineConfig] = Field(default_factory=dict)
    inputs: dict[Name, InputConfig] = Field(default_factory=dict)
    outputs: dict[Name, OutputConfig] = Field(default_factory=dict)
    board: BoardConfig | None = None

    @property
    def lines(self) -> dict[str | None, LineConfig]:
        """Every reward line. The default one is under None."""
        return {None: self.reward} | self.rewards

    @property
    def the_board(self) -> BoardConfig | None:
        """The board, whether [board] or [reward] names it. A simulated default line has one."""
        if self.board or self.reward.driver == "newera":
            return self.board
        if self.reward.driver == "simulated":
            return BoardConfig(driver="simulated")
        return BoardConfig(port=self.reward.port)

    @property
    def devices(self) -> dict[str, BoardConfig | LineConfig]:
        """Everything with a serial port of its own, by its name in Link signals."""
        pumps = {self.device_of(k): line for k, line in self.lines.items() if not line.board_pin}
        return {**({self.board_name: self.the_board} if self.the_board else {}), **pumps}

    def device_of(self, line: str | None) -> str:
        """The name of the device that carries a line."""
        if line is None:
            return "reward"
        return self.board_name if self.rewards[line].board_pin else f"rewards.{line}"

    @property
    def board_name(self) -> str:
        """The board's name among `devices`. Whatever carries the default line is "reward"."""
        return "reward" if self.reward.board_pin else "board"

    @property
    def simulates_any(self) -> bool:
        """Whether a line, the board or an input is a stand-in for the real thing."""
        drivers = [part.driver for part in (*self.lines.values(), self.board) if part]
        return "simulated" in drivers or any(
            each.key or each.source_id == SIMULATED_STREAM for each in self.inputs.values()
        )

    def with_simulated(
        self, rewards: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]
    ) -> Self:
        """A copy in which a simulated board has those of these that the rig lacks.

        Inputs past the board's last pin come over LSL. Lines and outputs past it are left out.
        """
        if self.the_board is None or self.the_board.driver != "simulated":
            return self
        taken = {pin for _, pin in self.pins()}
        valves, levers, ttls = (
            (pin for pin in PINS[use] if pin not in taken)
            for use in ("solenoid", "input", "output")
        )
        lines, ins, outs = dict(self.rewards), dict(self.inputs), dict(self.outputs)
        streamed = InputConfig(source_id=SIMULATED_STREAM, threshold=0.5)
        for name in rewards:
            if name not in lines and (pin := next(valves, None)):
                lines[name] = LineConfig(simulates="solenoid", pin=pin)
        for name in inputs:
            if name not in ins:
                pin = next(levers, None)
                ins[name] = InputConfig(pin=pin) if pin else streamed
        for name in outputs:
            if name not in outs and (pin := next(ttls, None)):
                outs[name] = OutputConfig(pin=pin, max_on_s=LIMITS["output"].max_pulse_s)
        return self.model_copy(update={"rewards": lines, "inputs": ins, "outputs": outs})

    def without_unlisted(self, rewards: Sequence[str], inputs: Sequence[str]) -> Self:
        """A copy without the other real reward lines and LSL inputs, which may be switched off.

        Inputs on the board's pins stay, and so does whatever makes the rig a bench.
        """
        lines = {k: v for k, v in self.rewards.items() if k in rewards or v.driver == "simulated"}
        ins = {
            name: each
            for name, each in self.inputs.items()
            if name in inputs or each.source_id in (None, SIMULATED_STREAM)
        }
        return self.model_copy(update={"rewards": lines, "inputs": ins})

    def pins(self) -> Iterator[tuple[str, str]]:
        """Each section that uses a pin of the board, and that pin."""
        for name, line in self.lines.items():
            if line.board_pin:
                yield section_of(name), line.board_pin
        for table, parts in (("inputs", self.inputs), ("outputs", self.outputs)):
            for name, part in parts.items():
                if part.pin:
                    yield f"[{table}.{name}]", part.pin

    @model_validator(mode="after")
    def _check_wiring(self) -> Self:
        board = self.the_board
        if self.board and self.reward.driver in ("solenoid", "peristaltic"):
            raise ValueError("[reward] already gives the board's port: remove [board]")
        users: dict[str, str] = {}
        for section, pin in self.pins():
            if board is None:
                raise ValueError(f"{section} is on the board: add [board], with the board's port")
            if users.setdefault(pin, section) != section:
                raise ValueError(f"{users[pin]} and {section} are both on {pin}: set another pin")
        for name, line in self.lines.items():
            if board and line.board_pin:
                if (line.driver == "simulated") != (board.driver == "simulated"):
                    raise ValueError(
                        f"of {section_of(name)} and its board, only one is simulated: "
                        "simulate both or neither"
                    )
                if name and line.port and line.driver != "simulated" and line.port != board.port:
                    raise ValueError(f"{section_of(name)} is on the one board: remove its port")
        for name in self.inputs.keys() & _DEVICES:
            raise ValueError(f"'{name}' names a device: give [inputs.{name}] another name")
        return self


def section_of(line: str | None) -> str:
    """A reward line's section, as a rig file heads it."""
    return f"[rewards.{line}]" if line else "[reward]"
