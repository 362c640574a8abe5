"""The board and syringe pumps of one rig, opened together and addressed by name."""

from collections.abc import Mapping
from contextlib import ExitStack

from hardware.board.driver import Board
from hardware.errors import DeviceError
from hardware.reward.dosing import Dosing
from hardware.reward.line import RewardDevice
from hardware.reward.newera import SyringePump
from hardware.signals import Emit
from hardware.wiring import BoardConfig, Wiring


class WiredDevices:
    """A rig's open board and pumps. `ports` has each simulator's port, by its device's name.

    A line that `dosings` lacks refuses every reward.
    """

    def __init__(
        self, wiring: Wiring, dosings: Mapping[str | None, Dosing], ports: Mapping[str, str]
    ) -> None:
        with ExitStack() as stack:
            self.devices = {}
            for name in wiring.devices:
                self.devices[name] = open_device(wiring, name, dosings, ports.get(name))
                stack.callback(self.devices[name].close)
            self._stack = stack.pop_all()
        self.lines = {k: line for each in self.devices.values() for k, line in each.lines.items()}
        self.board = next((each for each in self.devices.values() if isinstance(each, Board)), None)

    def start(self, emit: Emit) -> None:
        """Send Delivery, Link, Reading and Onset signals to `emit`, and start the sync line."""
        for device in self.devices.values():
            device.start(emit)

    def close(self) -> None:
        """Stop every flow and output, and release the ports."""
        self._stack.close()


def open_device(
    wiring: Wiring, name: str, dosings: Mapping[str | None, Dosing | None], port: str | None
) -> RewardDevice:
    """One of `wiring.devices`. A port that is given takes the place of the rig file's."""
    config = wiring.devices[name]
    # A rig file switched to "simulated" may still name the real device's port.
    port = port or (None if config.driver == "simulated" else config.port)
    if port is None:
        raise DeviceError("A simulated reward device must be given its simulator's port.")
    if isinstance(config, BoardConfig):
        return Board(wiring, dosings, port)
    line = next(line for line in wiring.lines if wiring.device_of(line) == name)
    return SyringePump(name, line, config, dosings.get(line), port)
