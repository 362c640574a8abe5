"""Reward lines, and the syringe pump beside its simulator. The board is in `hardware.board`."""

from typing import TYPE_CHECKING

from hardware.reward.config import RewardConfig
from hardware.reward.dosing import Dosing

if TYPE_CHECKING:
    from hardware.reward.line import RewardLine


def open_reward(
    config: RewardConfig, dosing: Dosing | None, port: str | None = None
) -> "RewardLine":
    """Connect to one line. Without `dosing` every reward is refused, but `pulse` works."""
    # Imported late, so that reading a rig file loads neither pyserial nor liblsl.
    from hardware.wired import open_device
    from hardware.wiring import Wiring

    return open_device(Wiring(reward=config), "reward", {None: dosing}, port).lines[None]
