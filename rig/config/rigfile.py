"""A rig file: the devices in one booth."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import AfterValidator, Field, model_validator

from hardware.display.config import ScreenConfig
from hardware.gaze.config import GazeConfig
from hardware.joystick import JoystickConfig
from hardware.lsl import LslConfig
from hardware.markers import MarkersConfig
from hardware.section import Section
from hardware.sound.config import SoundConfig
from hardware.touch.config import TouchConfig
from hardware.wiring import SIMULATED_STREAM, InputConfig, Wiring
from rig.config.files import locate, read_toml, set_key, validate
from rig.config.names import check_name
from rig.errors import UserError

_DISTORTIONS = {"offset_deg", "gain", "rotation_deg", "drift_deg_per_min"}


class SimulationConfig(Section):
    """Errors of the simulated tracker. Calibration corrects the first four, in real time only."""

    offset_deg: tuple[float, float] = (0.0, 0.0)
    """Added to x and y."""
    gain: tuple[float, float] = (1.0, 1.0)
    """Multiplies x and y."""
    rotation_deg: float = 0.0
    """Turns gaze about the centre."""
    drift_deg_per_min: tuple[float, float] = (0.0, 0.0)
    """How fast the offset grows, in x and y."""

    wild_per_s: float = Field(0.0, ge=0, le=30)
    """Single samples that fall anywhere on the screen."""
    dropouts_per_s: float = Field(0.0, ge=0, le=30)
    """Single samples with no eye."""
    landing_error_deg: float = Field(0.0, ge=-20, le=20)
    """Saccades land this far past their goal, or if negative short of it, and are corrected."""
    pixel_deg: float = Field(0.0, ge=0, le=2)
    """Positions are rounded to this."""
    rail_deg: float | None = Field(None, ge=-180, le=180)
    """What x and y read during a blink, in place of NaN."""
    zero_eye: bool = False
    """Channels 3 and 4 hold a second eye that is not tracked, and reads (0, 0)."""
    burst_ms: float = Field(0.0, ge=0, le=500)
    """Samples are sent this far apart, in bursts, and stamped as they are sent."""
    clock_drift_ppm: float = Field(0.0, ge=-500, le=500)
    """How much too fast the stamps run."""


class RigFile(Wiring):
    """A rig with any simulated device is a bench, on which no real animal runs."""

    name: Annotated[str, AfterValidator(check_name)]
    """The booth's name. Its calibrations are kept under it."""
    clock: Literal["real", "virtual"] = "real"
    """`virtual` runs without waiting, and needs every driver to be `simulated`."""
    data_dir: Path | None = None
    """The folder for all records. A real rig must name it, so that every login sees one history
    for each animal. `--data` overrides it."""
    screen: ScreenConfig
    gaze: GazeConfig | None = None
    touch: TouchConfig | None = None
    joystick: JoystickConfig | None = None
    sound: SoundConfig | None = None
    markers: MarkersConfig = MarkersConfig()
    lsl: LslConfig = LslConfig()
    simulation: SimulationConfig = SimulationConfig()

    @model_validator(mode="before")
    @classmethod
    def _never_simulate_by_omission(cls, data: Any) -> Any:
        if isinstance(data, dict):
            lines = data["rewards"] if isinstance(data.get("rewards"), dict) else {}
            sections = {f"rewards.{name}": line for name, line in lines.items()}
            for key, section in (sections | {k: data.get(k) for k in ("reward", "sound")}).items():
                if isinstance(section, dict) and "driver" not in section:
                    raise ValueError(f"[{key}] needs a driver")
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.clock == "virtual" and set(self._drivers()) != {"simulated"}:
            raise ValueError('with clock = "virtual", every driver must be "simulated"')
        distorted = self.simulation.model_dump(include=_DISTORTIONS, exclude_defaults=True)
        if self.clock == "virtual" and distorted:
            raise ValueError('[simulation] calls for a calibration, so it needs clock = "real"')
        if not str(self.data_dir).isprintable():
            raise ValueError("a backslash in data_dir was read as an escape: use single quotes")
        if self.touch and self.touch.driver == "window" and self.screen.driver == "simulated":
            raise ValueError('touch driver "window" needs a real window: change [screen] driver')
        if self.joystick:
            self.joystick.check(self.inputs)
            if "joystick" in self.inputs:
                raise ValueError("with [joystick], give [inputs.joystick] another name")
        return self

    def with_joystick(self) -> Self:
        """A copy in which a simulated board brings a joystick, if the rig has none."""
        if self.joystick or not (self.the_board and self.the_board.driver == "simulated"):
            return self
        joystick = JoystickConfig(x="joystick_x", y="joystick_y")
        axes = dict.fromkeys(joystick.axes, InputConfig(source_id=SIMULATED_STREAM))
        return self.model_copy(update={"joystick": joystick, "inputs": self.inputs | axes})

    @property
    def joystick_is_simulated(self) -> bool:
        """Whether the simulated animal holds its joystick."""
        if self.joystick is None:
            return False
        axis, board = self.inputs[self.joystick.x], self.the_board
        on_simulated_board = axis.pin and board and board.driver == "simulated"
        return bool(on_simulated_board) or axis.source_id == SIMULATED_STREAM

    def _drivers(self) -> list[str]:
        devices = (self.screen, self.gaze, self.touch, self.sound, self.board, *self.lines.values())
        return [device.driver for device in devices if device is not None]

    @property
    def bench(self) -> bool:
        """Whether any device is simulated."""
        return "simulated" in self._drivers() or self.simulates_any

    @property
    def data(self) -> Path:
        """The folder of subjects, sessions and calibrations."""
        return self.data_dir or user_data_path("choicerig", appauthor=False)


def load_rig(name: str, data: Path | None = None, edits: Mapping[str, Any] = {}) -> RigFile:
    """A bundled rig or a file. `data` overrides its data_dir, and `edits` any dotted key."""
    path = locate("rig", name)
    tables = read_toml(path)
    for key, value in edits.items():
        set_key(tables, key, value)
    rig = validate(RigFile, tables, str(path))
    # From the file's folder, so that every working directory sees the same history.
    folder = data or (rig.data_dir and path.parent / rig.data_dir.expanduser())
    if folder is None and not rig.bench:
        raise UserError(
            f"{path}: a real rig must name its data_dir, so that each animal has one history. "
            'Add data_dir = "..." above the first section.'
        )
    return rig.model_copy(update={"data_dir": folder and folder.expanduser().resolve()})
