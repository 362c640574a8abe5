"""Reward devices, each beside its simulator."""

from typing import NamedTuple, Protocol

from hardware.errors import DeviceError
from hardware.reward.config import RewardConfig
from hardware.reward.dosing import Dosing
from hardware.signals import Emit

MAX_FLUSH_S = 30.0


class LightEdge(NamedTuple):
    """The photodiode's input changed at `time_s` on the host's clock, give or take `error_s`."""

    time_s: float
    high: bool
    error_s: float


class RewardDevice(Protocol):
    """A valve or pump that times its own rewards."""

    @property
    def identity(self) -> str:
        """What answered the handshake."""

    def start(self, emit: Emit) -> None:
        """Send Delivery and Link signals to `emit`, beginning with any that have waited."""

    def deliver(self, reward: int, ml: float) -> None:
        """Ask for a reward, without blocking or raising. One Delivery follows for each id.

        A reward asked for while another flows waits its turn. A repeated id is ignored,
        and so is anything asked for after `close`.
        """

    def code(self, code: int) -> None:
        """Put 0-255 on the TTL lines, without blocking. A syringe pump has no lines."""

    def pulse(self, ms: float) -> None:
        """Flow for this long, with no calibration, and wait. DeviceError unless confirmed."""

    def flush(self, seconds: float) -> None:
        """Flow for up to `MAX_FLUSH_S`, and wait."""

    def watch_light(self) -> bool:
        """Have the board time the photodiode's next edge. False if there is no photodiode."""

    def light_edge(self, timeout_s: float) -> LightEdge | None:
        """Wait for the first edge since `watch_light`. None if there was none in time."""

    def close(self) -> None:
        """Stop any flow and release the port. Rewards still owed a Delivery get it first."""


class RewardSimulator(Protocol):
    """A device that speaks the real one's bytes, with no I/O or clock of its own."""

    @property
    def total_ml(self) -> float:
        """All that has been started, less what was cut short."""

    def step(self, now_s: float, received: bytes) -> bytes:
        """Run up to `now_s`, take the host's bytes, and give the device's."""

    def take_deliveries(self) -> list[tuple[float, float, float]]:
        """The (time_s, duration_s, ml) of each flow that has started since the last call."""

    def flowing(self, now_s: float) -> bool:
        """Whether fluid is coming out."""

    def reset(self) -> None:
        """Lose power for a moment."""

    def lose_next_ack(self) -> None:
        """Give the next reward, but lose the answer to it."""


# The drivers are imported late, so that reading a rig file loads neither pyserial nor liblsl.


def open_reward(
    config: RewardConfig, dosing: Dosing | None, port: str | None = None
) -> RewardDevice:
    """Connect and shake hands. Without `dosing` every reward is refused, but `pulse` works."""
    from hardware.reward.board import Board
    from hardware.reward.newera import SyringePump

    # A rig file switched to "simulated" may still name the real device's port.
    port = port or (None if config.driver == "simulated" else config.port)
    if port is None:
        raise DeviceError("A simulated reward device must be given its simulator's port.")
    return (SyringePump if config.kind == "newera" else Board)(config, dosing, port)


def reward_simulator(config: RewardConfig) -> RewardSimulator:
    """The device at the other end of `open_reward`'s port."""
    from hardware.reward.board_simulator import BoardSimulator
    from hardware.reward.newera_simulator import SyringePumpSimulator

    return SyringePumpSimulator(config.address) if config.kind == "newera" else BoardSimulator()
